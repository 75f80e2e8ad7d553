"""One sequence of actions, played many times in the world's simulator."""

from collections import Counter
from collections.abc import Callable, Hashable
from typing import NamedTuple

import numpy as np

from raccer.core.agent import softmax
from raccer.core.jobs import Job, Progress
from raccer.core.world import State
from raccer.documents.results import EndState, plain_numbers
from raccer.whynot.judging import ENDINGS
from raccer.whynot.problem import Problem
from raccer.whynot.scoring import DECIMALS
from raccer.whynot.tree import Actions, Terms

LEAST_RUNS = 10


class _Run(NamedTuple):
    path: list[State]
    """The state after each action that the episode survived."""
    situations: tuple[Hashable, ...]
    agreement: float
    action: int | None
    """What the agent plays after the last action, or None if the episode ended."""


class Sample(NamedTuple):
    terms: Terms
    runs: int | None
    """None if nothing was random, so that one run told all."""
    path: list[State]
    """Of the commonest run that succeeds, or failing that, that gets furthest."""
    endings: tuple[EndState, ...]


def sampling(
    problem: Problem,
    actions: Actions,
    count: int,
    rng: np.random.Generator,
    out_of_time: Callable[[], bool],
) -> Job[Sample]:
    runs: list[_Run] = []
    unused, is_random = rng.bit_generator.state, True
    while is_random and len(runs) < count and not (len(runs) >= LEAST_RUNS and out_of_time()):
        runs.append(
            (yield from _playing(problem, actions, rng, Progress("Checking", len(runs), count)))
        )
        is_random = not problem.world.deterministic and rng.bit_generator.state != unused
    succeeded = problem.is_goal(
        np.array([-1 if run.action is None else run.action for run in runs])
    )
    costs = [
        len(actions) / problem.settings.max_actions,
        round(1 - float(np.mean([run.agreement for run in runs])), DECIMALS),
        round(1 - float(succeeded.mean()), DECIMALS),
    ]
    ends = Counter(_end(run) for run in runs)
    routes = Counter(run.situations for run in runs)
    _, shown = max(
        zip(succeeded, runs, strict=True),
        key=lambda pair: (
            pair[0],
            len(pair[1].path),
            ends[_end(pair[1])],
            routes[pair[1].situations],
        ),
    )
    examples = {_end(run): run for run in reversed(runs)}
    endings = tuple(
        _end_state(examples[end], times / len(runs)) for end, times in ends.most_common(ENDINGS)
    )
    terms = Terms(costs[0], costs[1], costs[2], float(np.dot(costs, problem.settings.weights)))
    return Sample(terms, len(runs) if is_random else None, shown.path, endings)


def _playing(
    problem: Problem, actions: Actions, rng: np.random.Generator, progress: Progress
) -> Job[_Run]:
    world, states = problem.world, [problem.state]
    for action in actions:
        yield progress
        outcome = world.step(states[-1], action, rng)
        if outcome.ended:
            break
        states.append(outcome.state)
    scores, survived = problem.agent.scores(world, states), len(states) > len(actions)
    played = actions[: len(states)]
    liked = softmax(scores / problem.settings.temperature)[range(len(played)), played]
    by_product = problem.settings.fidelity == "product"
    agreement = liked.prod() * survived if by_product else liked.sum() / len(actions)
    situations = tuple(map(world.identity, states[1:]))
    return _Run(states[1:], situations, agreement, int(scores[-1].argmax()) if survived else None)


def _end(run: _Run) -> Hashable:
    return () if run.action is None else run.situations[-1:]


def _end_state(run: _Run, chance: float) -> EndState:
    return EndState(chance, None if run.action is None else plain_numbers(run.path[-1]), run.action)
