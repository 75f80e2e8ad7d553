"""The return and the chance of a bad ending, if an action is played once and the agent goes on."""

from time import perf_counter
from typing import NamedTuple

import numpy as np

from raccer.core.agent import Agent
from raccer.core.arrays import Floats
from raccer.core.jobs import Job, Progress
from raccer.core.rollouts import TIME_LIMIT, Rollout
from raccer.core.settings import Settings
from raccer.core.world import State, World
from raccer.simulate.graph import StateGraph, quickest
from raccer.simulate.intervals import Interval, mean_interval, wilson_interval
from raccer.simulate.space import ENDED

LABEL = "Playing each action"
DEFAULT_RUNS = 200
ENOUGH_STEPS = 60_000
"""Long episodes get fewer runs than the default. Steps are counted, so that results repeat."""
RUNS_AT_ONCE = 4


class Consequence(NamedTuple):
    action: str
    expected_return: float
    bad_ending: float | None
    """Its chance, or None if the world calls no ending bad."""
    return_interval: Interval | None = None
    bad_ending_interval: Interval | None = None
    """95% limits, where they were estimated from runs."""
    runs: int | None = None
    """How many runs that took, or None if the figures are exact."""


def _bad_endings(world: World) -> set[str]:
    return {name for name, good in world.endings.items() if good is False}


def exact_consequences(
    graph: StateGraph, world: World, state: State
) -> Job[tuple[Consequence, ...]]:
    key = (Consequence, world.horizon)
    if key not in graph.cache:
        graph.cache[key] = yield from _by_row(graph, world)
    returns, risks = graph.cache[key][graph.row_of[graph.number(state)]].T.tolist()
    return tuple(
        Consequence(name, value, min(1.0, risk) if _bad_endings(world) else None)
        for name, value, risk in zip(world.action_names, returns, risks, strict=True)
    )


def _by_row(graph: StateGraph, world: World) -> Job[Floats]:
    """(rows, 2): the return and the chance of a bad ending, by backward induction."""
    bad = _bad_endings(world)
    at_once = np.column_stack([graph.rewards, np.zeros(len(graph.rewards))])
    for name in bad & graph.endings.keys():
        at_once[:, 1] += graph.endings[name]
    played = graph.row_of[np.arange(len(graph.states)), graph.greedy]
    transitions, own = quickest(graph.transitions[played]), at_once[played]
    later = np.zeros((len(graph.states), 2))
    later[:, 1], later[ENDED] = TIME_LIMIT in bad, 0
    for done in range(1, world.horizon):
        later = own + transitions @ later
        if done % 8 == 0:
            yield Progress(LABEL, done, world.horizon)
    values: Floats = at_once + graph.transitions @ later
    return values


def simulating(
    world: World, agent: Agent, state: State, settings: Settings
) -> Job[tuple[Consequence, ...]]:
    """Every action meets the same draws, so that their differences are not luck."""
    wanted = max(2, settings.simulations or DEFAULT_RUNS)
    seeds = np.random.default_rng(settings.seed).integers(2**31, size=wanted).tolist()
    actions, bad = range(len(world.action_names)), _bad_endings(world)
    deadline, steps = perf_counter() + settings.seconds, 0
    returns: list[float] = []
    failures: list[bool] = []
    estimate: tuple[Consequence, ...] | None = None
    while (done := len(returns) // len(actions)) < wanted:
        batch = seeds[done : done + (1 if world.deterministic else RUNS_AT_ONCE)]
        runs: list[Rollout] = []
        progress = Progress(LABEL, done, wanted, None, estimate)
        for seed in batch:
            for action in actions:
                runs.append(world.rollout(seed, state))
                runs[-1].step(action)
                yield progress
        while going := [run for run in runs if not run.ending]:
            for run, action in zip(
                going, agent.scores_in(going).argmax(axis=1).tolist(), strict=True
            ):
                run.step(action)
                yield progress
        returns += [run.total for run in runs]
        failures += [run.ending in bad for run in runs]
        steps += sum(run.steps for run in runs)
        estimate = _estimate(world, returns, failures)
        enough = settings.simulations is None and steps > ENOUGH_STEPS and done
        if world.deterministic or enough or perf_counter() > deadline:
            break
    assert estimate is not None
    return estimate


def _estimate(world: World, returns: list[float], failures: list[bool]) -> tuple[Consequence, ...]:
    count, estimates = len(world.action_names), []
    for action, name in enumerate(world.action_names):
        totals = np.array(returns[action::count])
        risk = float(np.mean(failures[action::count])) if _bad_endings(world) else None
        each = Consequence(name, float(totals.mean()), risk)
        if len(totals) > 1:
            limits = None if risk is None else wilson_interval(risk, len(totals))
            each = Consequence(*each[:3], mean_interval(totals), limits, len(totals))
        estimates.append(each)
    return tuple(estimates)
