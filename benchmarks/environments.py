"""Times worlds beside plain Gymnasium, and prints Markdown rows.

python benchmarks/environments.py          steps, branches, batches and pictures
python benchmarks/environments.py ZOO      also a default search in each environment (minutes)

ZOO holds agents from github.com/DLR-RM/rl-trained-agents, as dqn-CartPole-v1/CartPole-v1.zip.
Taxi's agent is `optimal`. MiniGrid's is a fixed random network, which never plays some actions,
so its queries include the slowest kind: those with no answer to stop at.
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import fmean
from typing import Any

import gymnasium
import numpy as np
from threadpoolctl import threadpool_limits

import raccer
from raccer.batch.sampling import sampling_states
from raccer.core.jobs import finish
from raccer.simulate.returns import estimated_return

ZOO = ("dqn-CartPole-v1", "a2c-CartPole-v1", "dqn-Acrobot-v1", "ppo-MountainCar-v0")
TAXIS = ({}, {"is_rainy": True})
GRIDS = ("Empty-5x5", "DoorKey-5x5", "Dynamic-Obstacles-5x5")
EPISODES = {
    # The action that is held, the steps that are played, and the episodes that are timed.
    "Taxi-v4": (0, 100, 50),
    "MountainCar-v0": (0, 100, 50),
    "MiniGrid-DoorKey-5x5-v0": (0, 100, 10),
    "LunarLander-v3": (0, 50, 50),
    "highway-fast-v0": (4, 8, 3),
    "Pendulum-v1": ((0.5,), 100, 20),
    "LunarLanderContinuous-v3": ((0.2, 0.0), 50, 20),
    "BipedalWalker-v3": ((0.0,) * 4, 50, 10),
    "Walker2d-v5": ((0.0,) * 6, 50, 10),
    "ALE/Breakout-v5": (1, 500, 2),
}
BATCH = 60_000


def milliseconds(work: Callable[[int], object], times: int) -> float:
    began = time.process_time()
    for number in range(times):
        work(number)
    return 1_000 * (time.process_time() - began) / times


def print_row(*cells: str | float) -> None:
    texts = (cell if isinstance(cell, str) else f"{cell:.3g}" for cell in cells)
    print(f"| {' | '.join(texts)} |", flush=True)


def time_episodes(name: str, action: Any, steps: int, times: int) -> None:
    world, env = raccer.load_world(name), gymnasium.make(name)
    given = np.float32(action) if isinstance(action, tuple) else action

    def plain(seed: int) -> None:
        env.reset(seed=seed)
        for _ in range(steps):
            env.step(given)

    def played(seed: int, states: list[Any] | None = None) -> Any:
        rollout = world.rollout(seed)
        while rollout.steps < steps and not rollout.ending:
            rollout.step(action)
            if states is not None:
                states.append(rollout.state)
        return rollout

    last = played(0, states := [])
    has_pictures = world.picture(states[0]) is not None
    print_row(
        name,
        str(steps),
        milliseconds(plain, times) / steps,
        milliseconds(played, times) / steps,
        milliseconds(lambda luck: last.fork(luck).step(action), times),
        milliseconds(lambda step: world.picture(states[step]), len(states)) if has_pictures else "",
    )


def time_batches(name: str) -> None:
    world, rng = raccer.load_world(name), np.random.default_rng(0)
    states = [world.start(rng) for _ in range(600)]
    actions = rng.integers(len(world.action_names), size=len(states)).tolist()

    def batched(_: int) -> None:
        world.observe([outcome.state for outcome in world.step_many(states, actions, rng)])

    singly = milliseconds(lambda n: world.step(states[n], actions[n], rng), len(states))
    print_row(name, singly * BATCH / 1_000, milliseconds(batched, BATCH // len(states)) / 10)


def random_network(world: raccer.World) -> Any:
    weights = np.random.default_rng(0).normal(size=(7 * 7 * 3, len(world.action_names)))
    return lambda images: images.reshape(len(images), -1) @ weights / 50


def time_searches(
    name: str, arguments: dict[str, Any], label: str, source: Any, count: int
) -> None:
    world = raccer.load_world(name, **arguments)
    agent = raccer.load_agent(random_network(world) if source is None else source, world)
    results = []
    for state in finish(sampling_states(world, agent, count, seed=0)):
        for target in set(range(len(world.action_names))) - {agent.action(world, state)}:
            # Loaded anew, so that no query gains from what another has cached.
            fresh = raccer.load_world(name, **arguments)
            results += raccer.explain(fresh, agent, state, target).results
    seconds = [result.seconds for result in results]
    print_row(
        " ".join([name, *arguments]),
        label,
        f"{finish(estimated_return(world, agent)).mean:.4g}",
        f"{sum(result.status == 'found' for result in results)} of {len(results)}",
        fmean(seconds),
        max(seconds),
    )


def print_head(*titles: str) -> None:
    print()
    print_row(*titles)
    print_row("---", *["---:"] * (len(titles) - 1))


def main(zoo: Path | None) -> None:
    threadpool_limits(1)
    print_head("World", "Steps", "Gymnasium step, ms", "Our step, ms", "Branch, ms", "Picture, ms")
    for name, sizes in EPISODES.items():
        time_episodes(name, *sizes)
    print_head("World", f"{BATCH:,} steps singly, s", "In batches of 600, s")
    for name in ("CartPole-v1", "MountainCar-v0", "Acrobot-v1"):
        time_batches(name)
    if zoo is None:
        return
    print_head("World", "Agent", "Mean return", "Found", "Mean seconds", "Most seconds")
    for folder in ZOO:
        algorithm, _, name = folder.partition("-")
        time_searches(name, {}, f"Zoo {algorithm.upper()}", zoo / folder / f"{name}.zip", 10)
    for arguments in TAXIS:
        time_searches("Taxi-v4", arguments, "Value iteration", "optimal", 5)
    for grid in GRIDS:
        time_searches(f"MiniGrid-{grid}-v0", {}, "Random network", None, 2)


if __name__ == "__main__":
    if len(sys.argv) > 2 or "--help" in sys.argv:
        raise SystemExit(__doc__)
    main(Path(sys.argv[1]) if len(sys.argv) == 2 else None)
