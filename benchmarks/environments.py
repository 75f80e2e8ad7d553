"""Times a default search in Gymnasium's environments, and prints Markdown rows.

python benchmarks/environments.py ZOO

ZOO holds agents from github.com/DLR-RM/rl-trained-agents, as dqn-CartPole-v1/CartPole-v1.zip.
Taxi's agent is solved here. MiniGrid's is a fixed random network, which never plays some actions,
so its queries include the slowest kind: those with no answer to stop at.
"""

import sys
from pathlib import Path
from statistics import fmean
from typing import Any

import gymnasium
import numpy as np
from threadpoolctl import threadpool_limits

import raccer
from raccer.core.jobs import finish
from raccer.dynamics.returns import mean_return
from raccer.evaluation.sampling import sample_states

ZOO = ("dqn-CartPole-v1", "a2c-CartPole-v1", "dqn-Acrobot-v1", "ppo-MountainCar-v0")
TAXIS = ({}, {"is_rainy": True}, {"fickle_passenger": True})
GRIDS = ("Empty-5x5", "DoorKey-5x5", "Dynamic-Obstacles-5x5")


def solved_taxi(arguments: dict[str, Any]) -> np.ndarray:
    table = gymnasium.make("Taxi-v4", **arguments).unwrapped.P
    values = np.zeros((500, 6))
    for _ in range(60):
        best = values.max(axis=1).tolist()
        for state, row in table.items():
            values[state] = [
                sum(p * (reward + 0.95 * best[to] * (not end)) for p, to, reward, end in outcomes)
                for outcomes in row.values()
            ]
    return values


def random_network(world: raccer.World) -> Any:
    weights = np.random.default_rng(0).normal(size=(7 * 7 * 3, len(world.action_names)))
    return lambda images: images.reshape(len(images), -1) @ weights / 50


def report(name: str, arguments: dict[str, Any], label: str, source: Any, states: int) -> None:
    world = raccer.load_world(name, **arguments)
    agent = raccer.load_agent(random_network(world) if source is None else source, world)
    results = []
    for state in sample_states(world, agent, states, seed=0):
        for target in set(range(len(world.action_names))) - {agent.action(world, state)}:
            # Loaded anew, so that no query gains from what another has cached.
            fresh = raccer.load_world(name, **arguments)
            results += raccer.explain(fresh, agent, state, target).results
    seconds = [result.seconds for result in results]
    cells = [
        " ".join([name, *arguments]),
        label,
        f"{finish(mean_return(world, agent, 20, seed=0)):.4g}",
        f"{sum(result.status == 'found' for result in results)} of {len(results)}",
        f"{fmean(seconds):.3f}",
        f"{max(seconds):.3f}",
    ]
    print(f"| {' | '.join(cells)} |", flush=True)


def main(zoo: Path) -> None:
    threadpool_limits(1)
    print("| World | Agent | Mean return | Found | Mean seconds | Most seconds |")
    print("| --- | --- | ---: | ---: | ---: | ---: |")
    for folder in ZOO:
        algorithm, _, name = folder.partition("-")
        report(name, {}, f"Zoo {algorithm.upper()}", zoo / folder / f"{name}.zip", 10)
    for arguments in TAXIS:
        report("Taxi-v4", arguments, "Value iteration", solved_taxi(arguments), 5)
    for grid in GRIDS:
        report(f"MiniGrid-{grid}-v0", {}, "Random network", None, 2)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        raise SystemExit(__doc__)
    main(Path(sys.argv[1]))
