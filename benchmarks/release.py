"""The why-not searches here and in another checkout: their seeded results, and their times.

python benchmarks/release.py OTHER_CHECKOUT [ROUNDS]

For a release: mkdir old && git archive 2c02466 | tar -x -C old
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from time import process_time

import gymnasium
import numpy as np

SIMULATED = {"simulations": 10, "fidelity": "mean"}
ON_BOARDS = [("raccer", {}), ("raccer", SIMULATED), ("exact", {}), ("beam", {"budget": 1_000})]
IN_REPLAY = [("raccer", {"iterations": 20}), ("beam", {"budget": 100, "max_actions": 8})]


class Rope(gymnasium.Env):
    """A user's environment, which is replayed. Action 1 climbs, unless it slips."""

    observation_space = gymnasium.spaces.Box(-99, 99, (1,))
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, slip=0.0):
        self.slip = slip

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.height = 0
        return np.float32([0]), {}

    def step(self, action):
        if not (self.slip and self.np_random.random() < self.slip):
            self.height += 2 * action - 1
        return np.float32([self.height]), 0.0, abs(self.height) > 8, False, {}


def climber(seen):
    return (seen - 3.5) * [1, -1]


def with_the_swing(seen):
    return np.outer(seen[:, 1], [-100, 0, 100])


CASES = {
    "gridworld": ("gridworld", {}, "careful", 4, ON_BOARDS),
    "frozen-lake": ("frozen-lake", {}, "trained", 12, ON_BOARDS),
    "MountainCar": ("MountainCar-v0", {}, with_the_swing, 3, [("raccer", {}), ("beam", {})]),
    "replayed": (f"{__file__}:Rope", {}, climber, 12, IN_REPLAY),
    "replayed, random": (f"{__file__}:Rope", {"slip": 0.2}, climber, 2, IN_REPLAY),
}


def measure():
    """Through the public interface alone, so that it runs on any release."""
    import raccer

    figures = {}
    for case, (source, arguments, policy, count, searches) in CASES.items():
        for method, options in searches:
            world, rng = raccer.load_world(source, **arguments), np.random.default_rng(0)
            states = [world.start(rng) for _ in range(count)]
            # For the imports.
            warm = raccer.Settings(iterations=1, budget=1, temperature=1)
            raccer.explain(world, raccer.load_agent(policy, world), states[0], 0, method, warm)
            agent, settings = raccer.load_agent(policy, world), raccer.Settings(**options)
            # This needs no search, only the automatic temperature, which is found once.
            started = process_time()
            raccer.explain(world, agent, states[0], agent.action(world, states[0]))
            figures[f"{case} | before the first"] = 1000 * (process_time() - started), []
            started = process_time()
            results = [
                raccer.explain(world, agent, state, target, method, settings).results[0]
                for state in states
                for target in range(len(world.action_names))
            ]
            milliseconds = 1000 * (process_time() - started) / len(results)
            answers = [(each.status, each.actions) for each in results]
            title = f"{method}, 10 runs" if options is SIMULATED else method
            figures[f"{case} | {title}"] = milliseconds, answers
    print(json.dumps(figures))


def measured_in(checkout):
    paths = os.pathsep.join(str(checkout / part) for part in ("engine", "assets"))
    environment = os.environ | {"PYTHONPATH": paths, "OMP_NUM_THREADS": "1"}
    return json.loads(subprocess.check_output([sys.executable, __file__], env=environment))


def main(other, count=3):
    here = Path(__file__).resolve().parents[1]
    # In turn, since two processes slow each other unevenly. Each row is the best of its rounds.
    rounds = [[measured_in(Path(other).resolve()), measured_in(here)] for _ in range(int(count))]
    print("| World | Search | There, ms | Here, ms | Same answers |")
    print("| --- | --- | ---: | ---: | ---: |")
    for case in rounds[0][0]:
        there, here = (min(pair[side][case] for pair in rounds) for side in (0, 1))
        same = sum(old == new for old, new in zip(there[1], here[1], strict=True))
        answers = f"{same} of {len(here[1])}" if here[1] else ""
        print(f"| {case} | {there[0]:.1f} | {here[0]:.1f} | {answers} |")


if __name__ == "__main__":
    main(*sys.argv[1:]) if sys.argv[1:] else measure()
