"""Rescues of the zoo's continuous agents and of Pong, checked in plain Gymnasium.

python benchmarks/continuous.py SHARED [NAME ...] [--count 8] [--runs 50] [--cpu]

The plain loop plays the same agent, through its `policy`. tests/agents checks that against the
library's own `predict`.
"""

import argparse
import resource
import runpy
from functools import partial
from itertools import count, islice
from pathlib import Path
from statistics import median
from time import perf_counter, process_time

import gymnasium
import numpy as np

import raccer
from raccer.core.goals import met_at_end
from raccer.core.jobs import finish
from raccer.reviews.reviewer import reviewing
from raccer.simulate.episodes import playing
from raccer.text.reviews import changes_label

AGENTS = {
    "bipedal": ("BipedalWalker-v3", "ppo-BipedalWalker-v3/BipedalWalker-v3.zip"),
    "walker": ("Walker2d-v4", "trpo-Walker2d-v3/Walker2d-v3.zip"),
    "hopper": ("Hopper-v4", "tqc-Hopper-v3/Hopper-v3.zip"),
    "lander": (
        "LunarLanderContinuous-v3",
        "a2c-LunarLanderContinuous-v2/LunarLanderContinuous-v2.zip",
    ),
}
JITTER = 0.02


def plain_run(name, agent, review, rng=None):
    """Whether the surest rescue meets its goal: under the same luck, or with `rng` under other."""
    (change,), episode, env = review.rescues[0].changes, review.episode, gymnasium.make(name)
    seen, _ = env.reset(seed=episode.seed)
    space, last = env.action_space, getattr(review.goal_value, "step", None)
    for step in count():
        if step < change.step:
            action = np.array(episode.actions[step])
        else:
            if step == change.step and rng is not None:
                env.unwrapped.np_random = rng
            action = agent.policy(seen[None])[0]
            action = np.clip(
                action + np.array(change.offset) * (step < change.end), space.low, space.high
            )
            if rng is not None:
                action = action + JITTER * (space.high - space.low) / 2 * rng.normal(
                    size=space.shape
                )
        seen, reward, terminated, truncated, _ = env.step(
            np.clip(action, space.low, space.high).astype(space.dtype)
        )
        if step + 1 == last or terminated or truncated:
            lasted = (
                step + 1 == last or not terminated or (name.startswith("Biped") and reward > -100)
            )
            return lasted if last else terminated and reward == 100
    return False


def plain_rate(name, agent, clock):
    env, steps, began = gymnasium.make(name), 0, clock()
    while steps < 2_000:
        seen, over = env.reset(seed=steps)[0], False
        while not over:
            seen, _, *ends, _ = env.step(agent.policy(seen[None])[0].astype(np.float32))
            steps, over = steps + 1, any(ends)
    return steps / (clock() - began)


def timed(job, clock):
    """The review, and the seconds to its first rescue and to its end."""
    began, firsts = clock(), []

    def watch(progress):
        if not firsts and isinstance(progress.detail, raccer.Review) and progress.detail.rescues:
            firsts.append(clock() - began)

    review = finish(job, watch)
    return review, (firsts or [clock() - began])[0], clock() - began


def describe(review, first, whole):
    line = f"  {review.episode.seed:3} ({review.episode.steps:4} steps): "
    line += f"{first:4.1f} s, {whole:4.1f} s  "
    for rescue in review.rescues[:1]:
        line += f"{changes_label(review.choices, rescue.changes)}: {rescue.verdict}"
        if rescue.chance is not None:
            line += (
                f", {rescue.chance:.2f} against {rescue.chance_without:.2f} on {rescue.runs} runs"
            )
    return line + review.status * (not review.rescues) + "; stopped" * (not review.complete)


def continuous(options, name, path):
    world = raccer.load_world(name)
    agent, clock = raccer.load_agent(options.shared / "zoo" / path, world), options.clock
    play, began = partial(playing, world, agent, keep_states=False), clock()
    steps = sum(finish(play(seed)).steps for seed in range(3))
    print(f"{name}: {steps / (clock() - began):,.0f} steps a second", end="")
    print(f", and {plain_rate(name, agent, clock):,.0f} in plain Gymnasium")
    episodes = (finish(play(seed)) for seed in options.seeds or count())
    failures = (each for each in episodes if not world.endings.get(each.ending))
    times, chances, replayed = [], [], 0
    for episode in islice(failures, options.count):
        review, *seconds = timed(reviewing(world, agent, episode, scope=options.scope), clock)
        times.append(seconds)
        line = describe(review, *seconds)
        for rescue in review.rescues[:1]:
            ended = (rescue.ending, rescue.total, len(rescue.actions))
            assert met_at_end(review.goal_value, review.endings, *ended)
            replayed += plain_run(name, agent, review)
            chances.append(rescue.chance or 0)
            if options.runs:
                rngs = np.random.default_rng(777).spawn(options.runs)
                line += f"; again {np.mean([plain_run(name, agent, review, r) for r in rngs]):.2f}"
        print(line, flush=True)
    print(
        f"  {len(chances)} of {len(times)} rescued, {replayed} replay, and "
        f"{sum(chance >= 0.8 for chance in chances)} have a chance of 0.8 or more. Medians: "
        f"{median(t[0] for t in times):.1f} s to a rescue, "
        f"{median(t[1] for t in times):.1f} s in all"
    )


def pong(options):
    path = options.shared / "zoo/a3c-Pong/pong.py"
    world, make = raccer.load_world(f"{path}:make"), runpy.run_path(path)["make"]
    agent = raccer.load_agent(f"{path}:agent", world)
    print("Pong: the first lost point of each seed")
    for seed in options.seeds or range(options.count):
        episode = finish(playing(world, agent, seed, to_setback_from=0, keep_states=False))
        if episode.ending == world.setback:
            review, *seconds = timed(reviewing(world, agent, episode), options.clock)
            line = describe(review, *seconds)
            for rescue in review.rescues[:1]:
                (env := make()).reset(seed=seed)
                line += f"; replays: {min(env.step(action)[1] for action in rescue.actions) >= 0}"
            print(line, flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path, help="the folder that holds zoo/")
    parser.add_argument("names", nargs="*", help=f"of {', '.join(AGENTS)} and pong; all by default")
    parser.add_argument("--count", type=int, default=8, help="failures of each agent")
    parser.add_argument("--seeds", type=int, nargs="+")
    parser.add_argument("--runs", type=int, default=50, help="fresh runs in plain Gymnasium")
    parser.add_argument("--scope", choices=("surest", "rescues", "map"), default="map")
    parser.add_argument("--cpu", action="store_true", help="CPU time, for a busy machine")
    options = parser.parse_args()
    options.clock = process_time if options.cpu else perf_counter
    for name in options.names or [*AGENTS, "pong"]:
        pong(options) if name == "pong" else continuous(options, *AGENTS[name])
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")


if __name__ == "__main__":
    main()
