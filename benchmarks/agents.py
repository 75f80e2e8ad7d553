"""The bundled agents' exact returns beside the optimum, over random starts.

python benchmarks/agents.py
"""

from functools import lru_cache

import numpy as np

import raccer
from raccer.core.jobs import finish
from raccer.simulate.graph_cache import state_graph
from raccer.simulate.values import greedy_performance, optimal_action_values
from raccer.text.metrics import table_text

STARTS = 5_000
AGENTS = (
    ("gridworld", {}, "careful"),
    ("gridworld", {"wall_reward": -1}, "hasty"),
    ("gridworld", {}, "novice"),
    ("frozen-lake", {}, "trained"),
    ("frozen-lake", {}, "novice"),
)


@lru_cache(maxsize=16)
def values(graph, limit):
    return np.array([optimal_action_values(graph, limit).max(1), *greedy_performance(graph, limit)])


def row(name, rules, agent_name):
    world, rng, starts = raccer.load_world(name, **rules), np.random.default_rng(0), []
    agent = raccer.load_agent(agent_name, world)
    for state in (world.start(rng) for _ in range(STARTS)):
        graph = finish(state_graph(world, agent, state))
        starts.append(values(graph, world.time_limit)[:, graph.number(state)])
    best, earned, finished = np.mean(starts, axis=0)
    return [f"{name}, {agent_name}", f"{finished:.2%}", f"{earned:.3f}", f"{best:.3f}"]


if __name__ == "__main__":
    header = ["Agent", "Finishes", "Mean return", "Optimal"]
    print(table_text([header, *(row(*agent) for agent in AGENTS)], "markdown"))
