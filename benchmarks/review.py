"""How fast and how good reviews are.

python benchmarks/review.py [SHARED]          built-in worlds, scaling, and two lander crashes
python benchmarks/review.py SHARED --lander   all 16 crashes, measured again in plain Gymnasium
python benchmarks/review.py SHARED --highway  all nine crashes
python benchmarks/review.py SHARED --all      all of the above
python benchmarks/review.py SHARED --lander --scope surest --once    as with --count

continuous.py has the walkers, the continuous lander and Pong.
"""

import argparse
import csv
import json
import tracemalloc
from pathlib import Path
from statistics import median
from time import perf_counter, process_time

import gymnasium
import numpy as np

import raccer
from raccer.core.jobs import finish
from raccer.reviews.reviewer import reviewing
from raccer.text.reviews import changes_label

HIGHWAY_CRASHES = (6, 9, 10, 12, 13, 17, 19, 21, 24)
FRESH_RUNS = 200


def timed(world, agent, episode, options, scope="map"):
    """The review; the seconds to its first rescue, its surest and its end; its longest gap."""
    clock = process_time if options.cpu else perf_counter
    began = last = clock()
    leaders, longest = [], 0.0

    def watch(progress):
        nonlocal last, longest
        now = clock()
        longest, last = max(longest, now - last), now
        if isinstance(progress.detail, raccer.Review) and progress.detail.rescues:
            changes = progress.detail.rescues[0].changes
            if not leaders or leaders[-1][0] != changes:
                leaders.append((changes, now - began))

    settings = raccer.Settings(seconds=options.seconds or raccer.Settings().seconds)
    review = finish(reviewing(world, agent, episode, None, settings, scope=scope), watch)
    whole = clock() - began
    if not leaders or leaders[-1][0] != review.rescues[0].changes:
        leaders.append((None, whole))
    return review, leaders[0][1], leaders[-1][1], whole, longest


def built_in(options):
    print("Whole reviews of seeds 0 to 19 that miss their goal, after a first one has warmed up")
    for name, agents in (("gridworld", "novice hasty careful"), ("frozen-lake", "novice trained")):
        world = raccer.load_world(name)
        for agent_name in agents.split():
            agent = raccer.load_agent(agent_name, world)
            episodes = [raccer.play(world, agent, seed) for seed in range(20)]
            first = timed(world, agent, episodes[0], options)[3]
            runs = [timed(world, agent, episode, options) for episode in episodes]
            seconds = [run[3] for run in runs if run[0].status != "already"]
            print(
                f"  {name} {agent_name}: median {median(seconds):.3f} s, slowest "
                f"{max(seconds):.3f} s, of {len(seconds)}; the first took {first:.3f} s"
            )


class Corridor(raccer.World):
    """Walk to the end, and stop there. It counts its steps, and lists nothing."""

    name, action_names = "corridor", ("WALK", "STOP")
    endings = {"goal": True, "fell": False, "time limit": False}  # noqa: RUF012

    def __init__(self, length):
        self.length, self.time_limit, self.simulated = length, length + 50, 0

    def start(self, rng):
        return (0,)

    def checked(self, numbers):
        return (int(numbers[0]),)

    def step(self, state, action, rng):
        self.simulated += 1
        after = state[0] + (action == 0 and rng.random() < 0.999)
        ended = after > self.length or (action == 1 and after == self.length)
        return raccer.Outcome((int(after),), -1.0, ended)

    def ending(self, outcome):
        return "goal" if outcome.state[0] == self.length else "fell"


def scaling():
    print("An episode, and one ten times as long")
    walker = raccer.Agent("walker", "", "", lambda seen: np.tile([1.0, 0.0], (len(seen), 1)))
    for length in (200, 2_000):
        world = Corridor(length)
        episode = raccer.play(world, walker, 0)
        world.simulated, began = 0, process_time()
        raccer.review(world, walker, episode)
        seconds, simulated = process_time() - began, world.simulated
        tracemalloc.start()
        raccer.review(world, walker, episode)
        peak = tracemalloc.get_traced_memory()[1] / 2**20
        tracemalloc.stop()
        print(
            f"  {episode.steps} steps: {simulated:,} simulated in {seconds:.2f} s, "
            f"{1e6 * seconds / simulated:.0f} µs each, peak {peak:.1f} MB"
        )


def replayed(env, seed, actions):
    """The last reward and info of a plain Gymnasium loop, which must end with the last action."""
    env.reset(seed=seed)
    *earlier, (_, reward, terminated, truncated, info) = map(env.step, actions)
    assert (terminated or truncated) and not any(step[2] or step[3] for step in earlier)
    return reward, info


def landing_chance(env, agent, episode, changes):
    """In plain Gymnasium, with a fresh generator from the first change on."""
    held = {step: change.action for change in changes for step in range(change.step, change.end)}
    landings = 0
    for run in range(FRESH_RUNS):
        seen, _ = env.reset(seed=episode.seed)
        step, over = 0, False
        while not over:
            if step == changes[0].step:
                env.unwrapped.np_random = np.random.default_rng([run, 777])
            action = episode.actions[step] if step < changes[0].step else held.get(step)
            action = int(agent.policy(seen[None]).argmax()) if action is None else action
            seen, reward, terminated, truncated, _ = env.step(action)
            step, over = step + 1, terminated or truncated
        landings += terminated and reward == 100
    return landings / FRESH_RUNS


def lander(options, count):
    world, env = raccer.load_world("LunarLander-v3"), gymnasium.make("LunarLander-v3")
    agent = raccer.load_agent(options.shared / "zoo/a2c-LunarLander-v2/LunarLander-v2.zip", world)
    with (options.shared / "reference/lander-crashes.csv").open() as stream:
        reference = {int(row["seed"]): row["smallest_step"] for row in csv.DictReader(stream)}
    seeds = options.seeds or list(reference)[:count]
    print("LunarLander: seconds to the first rescue, the surest and the end")
    runs, chances, matches = [], [], []
    for seed in seeds:
        episode = raccer.play(world, agent, seed)
        runs.append(run := timed(world, agent, episode, options, options.scope))
        review, line = run[0], "  {:3}: {:5.2f} {:5.2f} {:5.1f}  ".format(seed, *run[1:4])
        if not review.rescues:
            print(line, review.status)
            continue
        surest, smallest = review.rescues[0], review.rescues[-1]
        assert all(replayed(env, seed, each.actions)[0] == 100 for each in review.rescues)
        if options.again:
            chances.append(landing_chance(env, agent, episode, surest.changes))
        if reference.get(seed) and options.scope != "surest":
            matches.append(
                [(c.steps, c.step) for c in smallest.changes] == [(1, int(reference[seed]))]
            )
        print(
            f"{line}{changes_label(world.choices, surest.changes)}, {surest.chance} against "
            f"{surest.chance_without}{f', again {chances[-1]}' if chances else ''}; "
            f"{smallest.kind} {changes_label(world.choices, smallest.changes)}"
            f"{'' if review.complete else '; stopped'}",
            flush=True,
        )
    print(
        f"  {sum(bool(run[0].rescues) for run in runs)} of {len(runs)} rescued; "
        f"{sum(chance >= 0.8 for chance in chances)} of {len(chances)} with 0.8 or more on "
        f"{FRESH_RUNS} fresh runs; smallest as in the file for {sum(matches)} of {len(matches)}\n"
        f"  medians: first rescue {median(run[1] for run in runs):.2f} s, surest "
        f"{median(run[2] for run in runs):.2f} s, end {median(run[3] for run in runs):.1f} s; "
        f"all together {sum(run[3] for run in runs):.0f} s; "
        f"longest gap between yields {1000 * max(run[4] for run in runs):.0f} ms"
    )


def highway(options):
    folder = options.shared / "zoo/dqn-highway-fast-v0"
    config = json.loads((folder / "config.json").read_text())
    world = raccer.load_world("highway-fast-v0", config=config)
    agent = raccer.load_agent(folder / "highway.zip", world)
    env, averted = gymnasium.make("highway-fast-v0", config=config), 0
    print("highway-fast-v0: seconds to the first rescue and the end")
    for seed in (seeds := options.seeds or HIGHWAY_CRASHES):
        episode = raccer.play(world, agent, seed)
        review, first, _, whole, _ = timed(world, agent, episode, options, "surest")
        line = f"  {seed:3}: {first:5.1f} {whole:5.1f}  {episode.steps} steps, "
        for rescue in review.rescues[:1]:
            averted += not replayed(env, seed, rescue.actions)[1]["crashed"]
            line += f"{changes_label(world.choices, rescue.changes)}, chance {rescue.chance}"
        print(line, flush=True)
    print(f"  {averted} of {len(seeds)} averted, replayed in plain Gymnasium")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("shared", nargs="?", type=Path, help="the folder of zoo/ and reference/")
    parser.add_argument("--lander", action="store_true")
    parser.add_argument("--highway", action="store_true")
    parser.add_argument("--all", action="store_true")
    parser.add_argument("--seeds", type=int, nargs="+", help="other seeds than the listed crashes")
    parser.add_argument("--seconds", type=float, help="by default 30")
    parser.add_argument(
        "--scope", choices=("surest", "rescues", "map"), default="rescues", help="how far each goes"
    )
    parser.add_argument("--once", dest="again", action="store_false", help="skip the fresh runs")
    parser.add_argument("--cpu", action="store_true", help="CPU time, for a busy machine")
    options = parser.parse_args()
    if (options.all or options.lander or options.highway) and options.shared is None:
        parser.error("the lander and the highway need the shared folder")
    if options.all or options.lander:
        lander(options, None)
    if options.all or options.highway:
        highway(options)
    if not (options.lander or options.highway):
        built_in(options)
        scaling()
        if options.shared is not None and not options.all:
            lander(options, 2)


if __name__ == "__main__":
    main()
