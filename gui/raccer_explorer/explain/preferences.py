"""What the agent makes of the present state, whichever action is asked about."""

import math
from collections import Counter
from contextlib import suppress
from functools import partial
from time import perf_counter
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QObject, Signal

from raccer.api.explaining import explanation_of
from raccer.core.agent import Agent
from raccer.core.board import BoardWorld
from raccer.core.choices import Actions, Pushes
from raccer.core.errors import InputError
from raccer.core.jobs import Job, Progress, as_job
from raccer.core.settings import Settings
from raccer.core.world import Reading, State, World
from raccer.documents.explanations import Explanation
from raccer.simulate.consequences import Consequence, finding_consequences
from raccer.simulate.graph_cache import CACHED_LISTINGS, CACHED_STATES, state_graph
from raccer.text.wording import ties_note
from raccer.whynot.judging import impossible_targets
from raccer.whynot.problem import Problem
from raccer_explorer.paint.states import presenter_of
from raccer_explorer.shell.jobs import Jobs, Priority, ShownValue
from raccer_explorer.shell.selection import Stage

LISTING_SECONDS = 5.0
LARGEST_GRAPH = 2_000
"""In states. With larger ones, too few fit the cache to be of use."""


def dragged_states(world: BoardWorld, state: State) -> list[State]:
    """With each piece that is the only one of its kind in each other cell, the nearest first."""
    pieces = world.pieces(state)
    counts, moves = Counter(kind for _, kind in pieces), []
    for origin, kind in pieces:
        if counts[kind] == 1 and kind in world.tools:
            row, column = divmod(origin, world.columns)
            for cell in range(world.rows * world.columns):
                distance = abs(cell // world.columns - row) + abs(cell % world.columns - column)
                with suppress(InputError):
                    moves.append((distance, world.place(state, kind, cell, origin)))
    return [moved for _, moved in sorted(moves)]


def listing_ahead(world: BoardWorld, agent: Agent, state: State) -> Job[None]:
    """Fills the cache with the graphs that a drag would need, so that its answers come sooner.

    It stops before the cache would drop one of these graphs to hold the next.
    """
    deadline = perf_counter() + LISTING_SECONDS
    present = yield from state_graph(world, agent, state)
    if present is None or len(present.states) > LARGEST_GRAPH:
        return
    graphs = [present]
    for done, moved in enumerate(states := dragged_states(world, state)):
        yield Progress("Listing ahead", done, len(states))
        held = sum(len(graph.states) for graph in graphs) + LARGEST_GRAPH
        if held >= CACHED_STATES or len(graphs) >= CACHED_LISTINGS or perf_counter() > deadline:
            return
        if not any(moved in graph.numbers for graph in graphs):
            if (graph := (yield from state_graph(world, agent, moved))) is None:
                return
            graphs.append(graph)


UNCHOSEN = "0 = 0"
"""The target where actions have parts, until one is chosen."""
LOOK, SLOWER, AHEAD = "preferences", "consequences", "listing ahead"


class Situation(NamedTuple):
    question: Explanation
    """With the agent's policy. Its target is arbitrary, and it has no results."""
    readings: tuple[Reading, ...] = ()
    ties: str = ""


def _situation(world: World, question: Explanation) -> Situation:
    ties = "" if question.parts else ties_note(world, np.array(question.policy))
    return Situation(question, world.readings(question.state), ties)


def first_target(world: World) -> int | str:
    """One that is valid, until the agent's own action shows which is worth asking about."""
    return 0 if isinstance(world.choices, Actions) else UNCHOSEN


def next_best_target(question: Explanation) -> int | str:
    """The agent's runner-up or, in a Box, its first dimension a quarter of the range away."""
    choices, own, policy = question.choices, question.own_action or (), question.policy
    if isinstance(choices, Pushes):
        low, high = shown_range(choices, 0, own[0])
        up = own[0] < (low + high) / 2
        return beyond(choices, 0, own[0], own[0] + (high - low) / 4 * (1 if up else -1))
    others = [
        c for c in range(len(policy)) if choices.action(c, question.action) != question.action
    ]
    best = max(others, key=policy.__getitem__, default=len(policy) - 1)
    return best if isinstance(choices, Actions) else choices.names[best]


def shown_range(choices: Pushes, part: int, own: float) -> tuple[float, float]:
    """A dimension's bounds. Where it has none, some room beyond the agent's own value."""
    low, high, half = choices.low[part], choices.high[part], choices.half_ranges[part]
    return min(0, own) - half if low is None else low, max(0, own) + half if high is None else high


def round_step(low: float, high: float) -> float:
    return float(10 ** math.floor(math.log10((high - low) / 19 or 1)))


def beyond(choices: Pushes, part: int, own: float, value: float) -> str:
    """The target that a dimension lies past a round value near this one, and within its bounds."""
    low, high = shown_range(choices, part, own)
    step = round_step(low, high)
    value = min(max(round(value / step) * step, low + step), high - step)
    return f"{choices.parts[part]}{'>' if value > own else '<'}{value:z.6g}"


def _looking(problem: Problem) -> Job[Situation]:
    world, agent = problem.world, problem.agent
    if not np.isfinite(agent.scores(world, [problem.state]).max()):
        raise InputError(f"The agent {agent.name} gives scores that are NaN or infinite here.")
    yield from problem.settling_temperature()
    return _situation(world, explanation_of(problem, ()))


class Preferences(QObject):
    changed = Signal()
    seen = Signal()
    """The policy of a new state is known."""
    failed = Signal()

    def __init__(self, stage: Stage, jobs: Jobs) -> None:
        super().__init__()
        self._stage, self._jobs = stage, jobs
        self.situation = ShownValue[Situation](self, self.changed.emit)
        self.impossible = ShownValue[dict[int, str]](self, self.changed.emit)
        """Why, for each action that no path leads the agent to play."""
        self.consequences = ShownValue[tuple[Consequence, ...]](self, self.changed.emit)
        self.fault = ""
        """Why the agent could not be asked about this state."""
        self._problem: Problem | None = None
        self._has_slower_facts = False
        self._start_later = partial(jobs.start, priority=Priority.LATER, workspace="Explain")

    def forget(self) -> None:
        """For another world or agent, of which nothing earlier may stay on screen."""
        self._jobs.cancel(LOOK, SLOWER, AHEAD)
        self._problem = None
        for each in (self.situation, self.impossible, self.consequences):
            each.set(None)

    def look(self, settings: Settings) -> None:
        stage = self._stage
        self._jobs.cancel(LOOK, SLOWER, AHEAD)
        self.fault, self._has_slower_facts = "", False
        if stage.agent is None:
            self.forget()
            return
        for each in (self.situation, self.impossible, self.consequences):
            each.outdate()
        problem = self._problem = Problem(
            stage.world, stage.agent, stage.state, first_target(stage.world), settings
        )
        self._jobs.start(LOOK, _looking(problem), self._seen, on_error=self._failed)

    def show_saved(self, question: Explanation) -> None:
        """Its policy stands, so that it can be shown without its agent."""
        world = self._stage.world
        self.look(question.settings)
        self.situation.set(Situation(question))
        self._jobs.start(LOOK, as_job(lambda: _situation(world, question)), self._seen)

    def find_slower_facts(self) -> None:
        """The impossible targets and then the consequences, unless they are known or under way."""
        if self._problem is not None and not (self._has_slower_facts or self._jobs.busy(SLOWER)):
            self._start_later(SLOWER, _finding_impossible(self._problem), self._show_impossible)

    def stop(self) -> None:
        self._jobs.cancel(SLOWER, AHEAD)

    def _seen(self, situation: Situation) -> None:
        self.situation.set(situation)
        self.seen.emit()
        self.changed.emit()

    def _failed(self, error: Exception) -> None:
        self.forget()
        self.fault = str(error) or type(error).__name__
        self.failed.emit()
        self.changed.emit()
        if not isinstance(error, InputError):
            self._jobs.failed.emit(error)

    def _show_impossible(self, impossible: dict[int, str]) -> None:
        problem = self._problem
        assert problem is not None
        self.impossible.set(impossible)
        job = finding_consequences(problem.world, problem.agent, problem.state, problem.settings)
        self._start_later(SLOWER, job, self._show_consequences, self._show_estimate)
        self.changed.emit()

    def _show_estimate(self, progress: Progress) -> None:
        if isinstance(progress.detail, tuple) and progress.detail != self.consequences.current:
            self.consequences.set(progress.detail)
            self.changed.emit()

    def _show_consequences(self, consequences: tuple[Consequence, ...]) -> None:
        self.consequences.set(consequences)
        self._has_slower_facts, stage = True, self._stage
        if (board := presenter_of(stage.world).board) and stage.agent is not None:
            # If the agent fails in a state that nobody has asked about, that is no news.
            job, ignore = listing_ahead(board, stage.agent, stage.state), lambda _: None
            self._jobs.start(AHEAD, job, ignore, on_error=ignore, priority=Priority.IDLE)
        self.changed.emit()


def _finding_impossible(problem: Problem) -> Job[dict[int, str]]:
    graph, limit = (yield from problem.graph()), problem.settings.max_actions
    return impossible_targets(graph, problem.world, problem.state, limit) if graph else {}
