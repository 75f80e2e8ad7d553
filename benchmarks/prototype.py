"""The prototype method on agents: python benchmarks/prototype.py [FOLDER]

FOLDER holds gridworld/trained.zip and frozen-lake/trained.zip, the RACCER authors' agents.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import torch

from raccer.agents import load_agent
from raccer.api.models import stored_model
from raccer.batch.sampling import labelled_states
from raccer.core.jobs import finish
from raccer.core.settings import Settings
from raccer.text.metrics import table_text
from raccer.whynot.methods.prototype import search
from raccer.whynot.problem import Problem
from raccer.whynot.training.prototype import train
from raccer.worlds import load_world

BUNDLED = {"gridworld": ("careful", "hasty", "novice"), "frozen-lake": ("trained", "novice")}
HEADER = ["Agent", "Queries", "Valid", "At K = 5", "Realistic", "Reachable", "Sparsity", "Median s"]
SEED = 1
"""Not the seed of training, so that the states come from other episodes."""


def measure(world_name: str, source: str | Path, count: int) -> list[str]:
    world = load_world(world_name)
    agent = load_agent(source, world)
    weights = stored_model("prototype", world, agent) or finish(train(world, agent, 0))
    rng = np.random.default_rng(SEED)
    features, actions = finish(labelled_states(world, agent, rng))
    found, seconds, at_once = [], [], 0
    for row in rng.permutation(len(features))[:count]:
        state = world.from_features(features[row].tolist())
        for target in sorted(set(actions.tolist()) - {actions[row]}):
            events, started = [], time.perf_counter()
            query = Problem(world, agent, state, target, Settings())
            result = finish(search(query, weights), events.append)
            seconds.append(time.perf_counter() - started)
            if result.valid:
                found.append(result)
                at_once += events[-1].total == events[0].total
    return [
        f"{world_name}, {agent.name}",
        str(len(seconds)),
        f"{len(found) / len(seconds):.1%}",
        f"{at_once / len(seconds):.0%}",
        f"{np.mean([result.realistic for result in found]):.0%}",
        f"{np.mean([bool(result.actions) for result in found]):.0%}",
        f"{np.mean([result.sparsity for result in found]):.2f}",
        f"{np.median(seconds):.3f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--states", type=int, default=40)
    given = parser.parse_args()
    torch.set_num_threads(1)
    agents = [(world, agent) for world, names in BUNDLED.items() for agent in names]
    if given.folder:
        agents += [
            (f"{world}-published", given.folder / world / "trained.zip") for world in BUNDLED
        ]
    print(table_text([HEADER, *(measure(*pair, given.states) for pair in agents)], "markdown"))


if __name__ == "__main__":
    main()
