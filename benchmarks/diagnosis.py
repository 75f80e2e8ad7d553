"""Whether a diagnosis finds planted flaws and, given the zoo, how its rules do on the landers.

python benchmarks/diagnosis.py [--count N] [--jobs N] [--world NAME] [ZOO]

A finding points at a flaw if it names an input that sets the flaw off, and if its conditions hold,
in at least half of its failures, at a step where the flawed agent departs from the good one.
"""

import argparse
import resource
import time
from pathlib import Path

import numpy as np

import raccer
from raccer.agents.rules import holding

FRESH_SEEDS = range(10_000, 10_200)


def one_hot(actions, count):
    return 5.0 * np.eye(count)[np.asarray(actions, int)]


def balancing(seen):
    return one_hot(seen @ [0.1, 0.5, 10, 2] > 0, 2)


def numb_to_the_right(seen):
    """It does not feel the pole turn once the cart is right of the middle."""
    return balancing(np.where(seen[:, :1] > 0.04, seen * [1, 1, 1, 0], seen))


def rocking(seen):
    return one_hot(2 * (seen[:, 1] >= 0), 3)


def braking(seen):
    """It fears speed on the way back."""
    return np.where(seen[:, 1:] < -0.015, one_hot([2], 3), rocking(seen))


def swinging(seen):
    angle, spin = np.arctan2(seen[:, 1], seen[:, 0]), seen[:, 2]
    pumping = -np.sign(spin + 1e-9) * (spin**2 / 2 + 15 * (seen[:, 0] - 1))
    return np.clip(np.where(seen[:, 0] > 0.85, -12 * angle - 2.5 * spin, pumping), -2, 2)[:, None]


def weak_on_one_side(seen):
    """Its motor has a fifth of its strength where the sine is positive."""
    return swinging(seen) * np.where(seen[:, 1:2] > 0, 0.2, 1)


def pumping(seen):
    return one_hot(2 * (seen[:, 5] > 0), 3)


def idle_when_fast(seen):
    """It lets go of the acrobot once its first link swings quickly."""
    return np.where(np.abs(seen[:, 4:5]) > 1.5, one_hot([1], 3), pumping(seen))


def pushing(seen):
    return np.where(seen[:, 1:] < 0, -1.0, 1.0)


def timid_uphill(seen):
    """It brakes right of the valley's floor."""
    return np.where(seen[:, :1] > -0.45, -1.0, pushing(seen))


def cautious(seen):
    return one_hot(seen[:, 0] < 17, 2)


def greedy_at_twenty(seen):
    return one_hot((seen[:, 0] < 17) | (seen[:, 0] == 20), 2)


def blind_when_fast(seen):
    """It always pushes left once the cart rolls quickly to the left."""
    return np.where(seen[:, 1:2] < -0.3, one_hot([0], 2), balancing(seen))


def table_with(world, flawed, action):
    """The optimal table, and one that plays `action` in the `flawed` states."""
    states = np.arange(world.spaces.observation.n)
    good = raccer.load_agent("optimal", world).policy(states)
    wrong = np.isin(states, flawed)
    return good, np.where(wrong[:, None], one_hot([action], good.shape[1]), good)


def planted():
    """For each flaw: its world, the good and the flawed agent, and the inputs that set it off."""
    lake, taxi = raccer.load_world("FrozenLake-v1"), raccer.load_world("Taxi-v4")
    yield "LEFT beside the last hole", lake, *table_with(lake, [13], 0), (0, 1)
    yield "SOUTH in one cell", taxi, *table_with(taxi, range(260, 280), 0), (0, 1)
    cart = raccer.load_world("CartPole-v1", max_episode_steps=200)
    yield "numb to the right", cart, balancing, numb_to_the_right, (0, 3)
    yield "brakes at speed", raccer.load_world("MountainCar-v0"), rocking, braking, (1,)
    yield "weak on one side", raccer.load_world("Pendulum-v1"), swinging, weak_on_one_side, (1,)
    # These five played no part in the design of the search.
    cliff = raccer.load_world("CliffWalking-v1", max_episode_steps=50)
    yield "DOWN in one cell", cliff, *table_with(cliff, [30], 2), (0, 1)
    yield "idle when fast", raccer.load_world("Acrobot-v1"), pumping, idle_when_fast, (4,)
    car = raccer.load_world("MountainCarContinuous-v0", max_episode_steps=300)
    yield "timid uphill", car, pushing, timid_uphill, (0,)
    yield "hits at twenty", raccer.load_world("Blackjack-v1"), cautious, greedy_at_twenty, (0,)
    yield "blind when fast", cart, balancing, blind_when_fast, (1,)


def points_at(finding, world, good, agent, inputs):
    if finding.kind == "input":
        return finding.trails.inputs[0] in inputs
    if not any(each.index in inputs for each in finding.conditions):
        return False
    hits = []
    for seed in finding.seeds[:10]:
        episode = raccer.play(world, agent, seed)
        right = good.decisions(world, episode.states[:-1]).actions
        departs = ~np.isclose(right, episode.actions, atol=1e-3).reshape(episode.steps, -1).all(
            axis=1
        )
        hits.append((holding(finding.conditions, episode.inputs[:-1]) & departs).any())
    return np.mean(hits) >= 0.5


def timed_diagnosis(world, agent, options):
    began, worked = time.perf_counter(), time.process_time()
    diagnosis = raccer.diagnose(world, agent, range(options.count), seconds=None, jobs=options.jobs)
    cost = f"{time.perf_counter() - began:.0f} s"
    if options.jobs == 1:
        cost += f", {time.process_time() - worked:.0f} s of processor time"
    return diagnosis, cost


def find_flaws(options):
    for flaw, world, *policies, inputs in planted():
        if options.world not in world.name:
            continue
        good, agent = (raccer.load_agent(policy, world) for policy in policies)
        diagnosis, cost = timed_diagnosis(world, agent, options)
        leading = diagnosis.findings[:2]
        found = any(points_at(each, world, good, agent, inputs) for each in leading)
        print(f"{world.name}, {flaw}: {'found' if found else 'MISSED'} ({cost})")
        print(f"  {diagnosis.failures} failures", *leading, sep="\n  ", flush=True)


def check_landers(options):
    world = raccer.load_world("LunarLander-v3")
    for algorithm in ("a2c", "dqn"):
        file = options.zoo / f"{algorithm}-LunarLander-v2" / "LunarLander-v2.zip"
        agent = raccer.load_agent(file, world)
        diagnosis, cost = timed_diagnosis(world, agent, options)
        print(f"\n{agent.name} ({cost})\n{diagnosis}", flush=True)
        for finding in [each for each in diagnosis.findings if each.rule][:1]:
            ruled = raccer.load_agent(file, world, rule=finding.rule)
            old, new = raccer.compare(world, agent, ruled, FRESH_SEEDS, jobs=options.jobs).agents
            print(f"On 200 seeds that it never played: from {old.endings} to {new.endings}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("zoo", nargs="?", type=Path)
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--world", default="", help="only the flaw that is planted there")
    options = parser.parse_args()
    find_flaws(options)
    if options.zoo:
        check_landers(options)
    print(f"Most memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")
