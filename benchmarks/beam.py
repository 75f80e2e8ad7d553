"""The beam search beside RACCER's, at the default budget and at ten times that; first answers.

python benchmarks/beam.py SHARED [--every N] [--every-tenfold N]
"""

import argparse
import csv
import json
import tracemalloc
from pathlib import Path
from statistics import fmean, median
from time import perf_counter

import gymnasium
import numpy as np
from threadpoolctl import threadpool_limits

import raccer
from raccer.api.explaining import answering
from raccer.text.metrics import table_text
from raccer.whynot.problem import Problem

DEFAULT, TENFOLD = raccer.Settings(), raccer.Settings(iterations=3_000, budget=200_000)
TRACED_QUERIES = 4


def counting_steps(world):
    """Makes the world count its simulator steps, in the list that is returned."""
    count, step, step_many = [0], world.step, world.step_many

    def one(*arguments):
        count[0] += 1
        return step(*arguments)

    def many(states, *arguments):
        before, outcomes = count[0], step_many(states, *arguments)
        count[0] = before + len(states)
        return outcomes

    world.step, world.step_many = one, many
    return count


def holds_in_gymnasium(name, agent, state, target, actions):
    env = gymnasium.make(name).unwrapped
    env.reset(seed=0)
    env.state = np.array(state)
    steps = [env.step(action) for action in actions]
    return (
        not any(step[2] for step in steps) and agent.policy(steps[-1][0][None]).argmax() == target
    )


def compared(world, agent, steps, queries, method, settings):
    """Each query is a state, a target and the best loss known, or None."""
    steps[0], results = 0, []
    for state, target, _ in queries:
        [result] = raccer.explain(world, agent, state, target, method, settings).results
        assert not result.actions or holds_in_gymnasium(
            world.name, agent, world.read_state(state), target, result.actions
        )
        results.append(result)
    mean_steps = steps[0] / len(queries)
    slowest = sorted(range(len(queries)), key=lambda place: -results[place].seconds)
    tracemalloc.start()
    for place in slowest[: TRACED_QUERIES if settings is DEFAULT else 1]:
        raccer.explain(world, agent, *queries[place][:2], method, settings)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    known = [(r.loss, best) for r, (*_, best) in zip(results, queries, strict=True) if best]
    found = [result.loss for result in results if result.loss is not None]
    near = sum(loss is not None and loss <= best + 1e-3 for loss, best in known)
    return [
        f"{len(found)} of {len(queries)}",
        f"{sum(loss is not None for loss, _ in known)} / {near} of {len(known)}" if known else "–",
        str(sum(result.proved for result in results)),
        f"{fmean(found):.3f}" if found else "–",
        f"{mean_steps:,.0f}",
        f"{fmean(result.seconds for result in results):.2f}",
        f"{peak / 2**20:.0f}",
    ]


def question_sets(shared):
    """The reference queries, then agents and states that the search was not developed on."""
    with (shared / "reference/classic/queries.csv").open() as file:
        rows = list(csv.DictReader(file))
    for name, source in dict.fromkeys((row["world"], row["agent"]) for row in rows):
        world = raccer.load_world(name)
        queries = [
            (row["state"], int(row["target"]), float(row["best_loss"] or 0))
            for row in rows
            if row["world"] == name
        ]
        yield f"{name}, DQN", world, raccer.load_agent(shared / source, world), queries
    for name, kind in (("MountainCar-v0", "ppo"), ("CartPole-v1", "a2c")):
        world = raccer.load_world(name)
        agent = raccer.load_agent(shared / f"zoo/{kind}-{name}/{name}.zip", world)
        queries = [(*question, None) for question in from_play(world, agent, 20, 100)]
        yield f"{name}, {kind.upper()}", world, agent, queries


def from_play(world, agent, count, latest):
    rng = np.random.default_rng(0)
    for seed in range(count):
        run = world.rollout(seed)
        state = run.state
        for _ in range(rng.integers(latest)):
            run.step(agent.action(world, state))
            if run.ending:
                break
            state = run.state
        others = np.delete(range(len(world.action_names)), agent.action(world, state))
        yield state, int(rng.choice(others))


def first_answer_row(name, arguments, source, latest, count=12):
    """Only questions whose first answer has up to three actions are counted."""
    world = raccer.load_world(name, **arguments)
    agent, times = raccer.load_agent(source, world), []
    for state, target in from_play(world, agent, count, latest):
        problem = Problem(world, agent, state, target, raccer.Settings(max_actions=3))
        if any(progress.best for progress in answering(problem, "beam")):
            fresh = raccer.load_world(name, **arguments)  # Nothing that was played is cached.
            problem = Problem(fresh, raccer.load_agent(source, fresh), state, target, DEFAULT)
            fresh.observe([state])
            started = perf_counter()
            next(progress for progress in answering(problem, "beam") if progress.best)
            times.append(perf_counter() - started)
    return [name, f"{len(times)} of {count}", f"{median(times):.2f}", f"{max(times):.2f}"]


def main(shared, every, every_tenfold):
    rows = [["Agent", "Search", "Answers", "Known / best", "Proved", "Loss", "Steps", "s", "MB"]]
    for title, world, agent, queries in question_sets(shared):
        steps = counting_steps(world)
        for label, settings, stride in (("", DEFAULT, every), (" ×10", TENFOLD, every_tenfold)):
            for method in ("raccer", "beam"):
                cells = compared(world, agent, steps, queries[::stride], method, settings)
                rows.append([title, method + label, *cells])
    print(table_text(rows, "markdown"), flush=True)
    highway = shared / "zoo/dqn-highway-fast-v0"
    config = {"config": json.loads((highway / "config.json").read_text())}
    rows = [
        ["World", "Within three actions", "Median s to the first answer", "Worst"],
        first_answer_row(
            "LunarLander-v3", {}, shared / "zoo/a2c-LunarLander-v2/LunarLander-v2.zip", 150
        ),
        first_answer_row("highway-fast-v0", config, highway / "highway.zip", 15),
    ]
    print(table_text(rows, "markdown"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("shared", type=Path)
    parser.add_argument("--every", type=int, default=1, help="Take every Nth query.")
    parser.add_argument("--every-tenfold", type=int, default=5, help="At ten times the budget.")
    with threadpool_limits(1):
        main(**vars(parser.parse_args()))
