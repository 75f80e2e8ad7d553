"""The return and the chance of a bad ending, if a choice is played once and the agent goes on."""

from collections.abc import Sequence
from time import perf_counter
from typing import NamedTuple

import numpy as np

from raccer.core.agent import Agent
from raccer.core.arrays import Floats
from raccer.core.choices import Action, Pushes
from raccer.core.errors import InputError
from raccer.core.jobs import Job, Pace, Progress, Work, finish, relayed
from raccer.core.settings import Settings
from raccer.core.world import EpisodeState, State, World
from raccer.simulate.branches import Branch, Simulator
from raccer.simulate.graph import StateGraph, quickest
from raccer.simulate.graph_cache import state_graph
from raccer.simulate.intervals import Interval, mean_interval, wilson_interval
from raccer.simulate.look_alikes import LookAlikes, may_hide_draws, played_to
from raccer.simulate.space import ENDED
from raccer.simulate.values import backups, own_rows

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
    """How many runs that took: None if the figures are exact, and 1 if there is no other luck."""


def consequences(
    world: World,
    agent: Agent,
    state: str | Sequence[float] | float,
    settings: Settings | None = None,
) -> tuple[Consequence, ...]:
    """What to expect if the agent played each action once, and then went on to the end.

    Args:
        world: From `load_world`, or your own `World`.
        agent: From `load_agent`.
        state: The state's numbers, or text that the world reads. One of an `Episode`'s states
            has only the time that was left.
        settings: Where transitions are not listed, `simulations` is the number of runs for each
            action, `seed` seeds them, and `seconds` stops them early.

    Returns:
        A `Consequence` for each of the world's `action_names`.
    """
    return finish(
        finding_consequences(world, agent, world.read_state(state), settings or Settings())
    )


def finding_consequences(
    world: World, agent: Agent, state: State, settings: Settings
) -> Job[tuple[Consequence, ...]]:
    """Where it simulates, the detail of its progress is the estimate so far, or None."""
    clock = state.step if isinstance(state, EpisodeState) else 0
    if clock >= world.horizon:
        raise InputError("The episode is already over in this state.")
    origins = _Origins(Simulator(world, agent), state, settings)
    yield from relayed(origins.preparing(), lambda _: Progress(LABEL, 0, 1))
    takes_runs = origins.look_alikes or agent.sampled or agent.remembers or settings.simulations
    if not takes_runs and (graph := (yield from state_graph(world, agent, state))):
        return (yield from _exact(graph, world, state, world.horizon - clock))
    return (yield from _simulating(origins, settings))


def _bad_endings(world: World) -> set[str]:
    bad = {name for name, good in world.possible_endings.items() if good is False}
    return bad - {world.setback}


def _exact(
    graph: StateGraph, world: World, state: State, left: int
) -> Job[tuple[Consequence, ...]]:
    if graph.cache.get(Consequence, [None])[0] != (left, world.timeout):
        graph.cache[Consequence] = (left, world.timeout), (yield from _by_row(graph, world, left))
    returns, risks = graph.cache[Consequence][1][graph.row_of[graph.number(state)]].T.tolist()
    return tuple(
        Consequence(name, value, min(1.0, risk) if _bad_endings(world) else None)
        for name, value, risk in zip(world.action_names, returns, risks, strict=True)
    )


def _by_row(graph: StateGraph, world: World, left: int) -> Job[Floats]:
    """(rows, 2): the return and the chance of a bad ending."""
    bad, played = _bad_endings(world), own_rows(graph)
    at_once = np.column_stack([graph.rewards, np.zeros(len(graph.rewards))])
    for name in bad & graph.endings.keys():
        at_once[:, 1] += graph.endings[name]
    later = np.zeros((len(graph.states), 2))
    later[:, 1], later[ENDED] = world.timeout in bad, 0
    series = backups(quickest(graph.transitions[played]), at_once[played], later)
    for done, backup in zip(range(1, left), series, strict=False):
        later = backup.by_state
        if backup.settled:
            break
        if done % 8 == 0:
            yield Progress(LABEL, done, left)
    values: Floats = at_once + graph.transitions @ later
    return values


class _Origins:
    """Where each run begins: in the state or, if that hides earlier draws, in a look-alike."""

    def __init__(self, simulator: Simulator, state: State, settings: Settings) -> None:
        self.simulator, self._state, self._settings = simulator, state, settings
        self.wanted = max(2, settings.simulations or DEFAULT_RUNS)
        self._lucks = (
            np.random.default_rng(settings.seed).integers(2**31, size=self.wanted).tolist()
        )
        self.look_alikes: list[int] = []
        self.are_twins = False
        """Whether there are look-alikes, and all are in the same situation."""
        self._actions: list[Action] = []
        self._pace = Pace()

    def preparing(self) -> Work[None]:
        world, state = self.simulator.world, self._state
        if not may_hide_draws(world):
            return
        if (history := world.history(state)) is not None:
            seed, played, steps = *history, len(history[1])
        elif isinstance(state, EpisodeState):
            seed, played, steps = state.seed, (), state.step
        else:
            return
        search = LookAlikes(world, self._actions, self._settings.seed)
        branch = self.simulator.start(seed)
        search.see(rollout := branch.rollout)
        for step in range(steps):
            if rollout.ending:
                return
            self._actions.append((branch.play(played[step]) if played else branch.step()).action)
            search.see(rollout)
            if self._pace.due():
                yield
        if rollout.state == state:  # Else it was reached under other luck.
            differ = yield from search.differing(rollout)
            self.are_twins = differ is False
            if differ:
                self.look_alikes = yield from search.finding(rollout.steps, self.wanted)
                self.wanted = min(self.wanted, len(self.look_alikes))

    def branch(self, run: int, progress: Progress) -> Job[Branch]:
        simulator, luck = self.simulator, self._lucks[run]
        if not self.look_alikes:
            return simulator.resume(self._state, luck)
        playing = played_to(simulator.world, self.look_alikes[run], self._actions, self._pace)
        rollout = yield from relayed(playing, lambda _: progress)
        rollout.total = 0.0
        return Branch(simulator, rollout, luck, simulator.agent.memory_in(self._state)).fork(luck)


def _simulating(origins: _Origins, settings: Settings) -> Job[tuple[Consequence, ...]]:
    """Every choice meets the same draws, so that their differences are not luck."""
    simulator, pace = origins.simulator, Pace()
    world, choices = simulator.world, range(len(simulator.choices.names))
    varies = (
        bool(origins.look_alikes) or simulator.agent.sampled or isinstance(world.choices, Pushes)
    )
    is_exact = world.deterministic and not varies
    deadline, steps = perf_counter() + settings.seconds, 0
    ended: list[tuple[float, str]] = []
    estimate: tuple[Consequence, ...] | None = None
    while (done := len(ended) // len(choices)) < origins.wanted:
        progress, branches = Progress(LABEL, done, origins.wanted, None, estimate), []
        for run in range(done, min(origins.wanted, done + (RUNS_AT_ONCE if done else 1))):
            origin = yield from origins.branch(run, progress)
            for choice in choices:
                branches.append(origin.fork())
                branches[-1].step(choice)
                yield progress
        for _ in simulator.to_the_end(branches):
            steps += world.traits.step_cost
            if pace.due():
                yield progress
        ended += [(branch.rollout.total, branch.rollout.ending) for branch in branches]
        estimate = _estimate(world, ended, is_exact)
        varies = varies or any(branch.rollout.drew for branch in branches)
        enough = settings.simulations is None and steps > ENOUGH_STEPS and done
        if is_exact or not (varies or origins.are_twins) or enough or perf_counter() > deadline:
            break
    assert estimate is not None
    return estimate


def _estimate(
    world: World, ended: list[tuple[float, str]], is_exact: bool
) -> tuple[Consequence, ...]:
    count, bad, estimates = len(world.action_names), _bad_endings(world), []
    for choice, name in enumerate(world.action_names):
        totals = np.array([total for total, _ in ended[choice::count]])
        risk = (
            float(np.mean([ending in bad for _, ending in ended[choice::count]])) if bad else None
        )
        if not np.isfinite(totals).all():
            raise InputError(f"{world.name} gave a reward that is not finite.")
        each = Consequence(name, float(totals.mean()), risk, runs=None if is_exact else len(totals))
        if len(totals) > 1:
            limits = None if risk is None else wilson_interval(risk, len(totals))
            each = each._replace(return_interval=mean_interval(totals), bad_ending_interval=limits)
        estimates.append(each)
    return tuple(estimates)
