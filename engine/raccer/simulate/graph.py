"""Every state that can be reached from one, with the exact chance of each transition."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, cast

import numpy as np

from raccer.core.agent import Agent, softmax
from raccer.core.arrays import Floats, Ints
from raccer.core.board import BoardWorld
from raccer.core.errors import InputError
from raccer.core.jobs import Job, Progress
from raccer.core.world import Outcome, State, World
from raccer.simulate.space import ENDED, StateSpace

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MAX_STATES = 20_000
LISTING_BATCH = 16
SCORING_BATCH = 512
SUM_TOLERANCE = 1e-6
DENSE_ENTRIES = 20_000


class TransitionTable(NamedTuple):
    """Many pairs of a state and an action have the same outcomes, and share a row.

    States are sorted, so that results do not depend on which state the listing began with.
    """

    states: list[State]
    """The first is `()`, for ENDED."""
    row_of: Ints
    """(states, actions)"""
    transitions: "csr_array[np.float64]"
    """(rows, states): the chance of each successor."""
    rewards: Floats
    """(rows,): the expected reward."""
    endings: dict[str, Floats]
    """By name, (rows,): the chance that the episode ends that way."""


class TooManyStates(NamedTuple):
    expanded: list[State]
    """The states whose outcomes were listed before the limit was passed."""


def why_not_listed(world: World) -> str:
    if not world.lists_outcomes:
        return f"{world.name} does not list all of its transitions"
    return f"more than {MAX_STATES:,} states can be reached from here"


class Rows:
    """A table that is being listed. Its states are numbered as they are met."""

    def __init__(self, start: State, actions: int) -> None:
        self.states: list[State] = [(), start]
        self.row_of = [0] * actions
        self._successors, self._chances, self._ends, self._rewards = [ENDED], [1.0], [0, 1], [0.0]
        self._endings: list[tuple[str, int, float]] = []

    def number(self, state: State) -> int:
        """For a state that was not met before."""
        self.states.append(state)
        return len(self.states) - 1

    def add(self, successors: Iterable[int], chances: Iterable[float], reward: float) -> int:
        self._successors += successors
        self._chances += chances
        self._ends.append(len(self._chances))
        self._rewards.append(reward)
        return len(self._rewards) - 1

    def note_ending(self, name: str, row: int, chance: float) -> None:
        self._endings.append((name, row, chance))

    def table(self) -> TransitionTable:
        from scipy.sparse import csr_array  # Slow to import, so not before the first paint.

        order = sorted(range(len(self.states)), key=self.states.__getitem__)
        columns, shape = np.argsort(order)[self._successors], (len(self._rewards), len(order))
        transitions = csr_array((np.array(self._chances), columns, self._ends), shape=shape)
        transitions.sum_duplicates()
        transitions.eliminate_zeros()
        endings = {name: np.zeros(shape[0]) for name in {name for name, _, _ in self._endings}}
        for name, row, chance in self._endings:
            endings[name][row] += chance
        states, rows = [self.states[n] for n in order], np.reshape(self.row_of, (shape[1], -1))
        return TransitionTable(states, rows[order], transitions, np.array(self._rewards), endings)


RowFinder = Callable[[State, int], int]
"""The row of a state and an action, which it adds if that is new."""


class ListsItself(ABC):
    """A world that knows a faster way to its rows than through `outcomes`."""

    @abstractmethod
    def row_finder(self, rows: Rows) -> RowFinder: ...

    @abstractmethod
    def least_states(self) -> int:
        """A cheap lower estimate of the states that can be reached."""


def is_too_large(world: World) -> bool:
    """Whether that shows before any state is listed."""
    return isinstance(world, ListsItself) and world.least_states() > MAX_STATES


def _row_finder(world: World, rows: Rows) -> RowFinder:
    numbers = {rows.states[1]: 1}
    known: dict[tuple[Outcome, ...], int] = {}

    def number(state: State) -> int:
        return numbers.get(state) or numbers.setdefault(state, rows.number(state))

    def row_of(state: State, action: int) -> int:
        if (row := known.get(outcomes := tuple(world.outcomes(state, action)))) is None:
            if not isinstance(world, BoardWorld):
                _check_outcomes(world, state, action, outcomes)
            row = known[outcomes] = rows.add(
                [ENDED if outcome.ended else number(outcome.state) for outcome in outcomes],
                [float(outcome.probability) for outcome in outcomes],
                sum(outcome.reward * outcome.probability for outcome in outcomes),
            )
            for outcome in outcomes:
                if outcome.ended:
                    rows.note_ending(world.ending(outcome), row, outcome.probability)
        return row

    return row_of


def listing(world: World, start: State) -> Job[TransitionTable | TooManyStates]:
    """For a world that lists its outcomes."""
    if is_too_large(world):
        return TooManyStates([start])
    actions = range(len(world.action_names))
    rows, done = Rows(start, len(actions)), 1
    row_of = world.row_finder(rows) if isinstance(world, ListsItself) else _row_finder(world, rows)
    while batch := rows.states[done : done + LISTING_BATCH]:
        rows.row_of += [row_of(state, action) for state in batch for action in actions]
        done += len(batch)
        if len(rows.states) > MAX_STATES + 1:
            return TooManyStates(rows.states[1:done])
        yield Progress("Listing the states", done, len(rows.states))
    return rows.table()


def _check_outcomes(world: World, state: State, action: int, outcomes: Sequence[Outcome]) -> None:
    chances = [float(outcome.probability) for outcome in outcomes]
    if not all(0 <= chance <= 1 + SUM_TOLERANCE for chance in chances):
        fault = f"the chances {chances[:8]}, and each must be from 0 to 1"
    elif abs(sum(chances) - 1) > SUM_TOLERANCE:
        fault = f"chances that sum to {sum(chances):.7g}, not 1. Give each Outcome its probability"
    elif not all(math.isfinite(outcome.reward) for outcome in outcomes):
        fault = "a reward that is not finite"
    else:
        return
    raise InputError(
        f"For {world.action_names[action]} in the state {world.write_state(state)}, the method "
        f"outcomes of {world.name} gives {fault}."
    )


class Matrix(Protocol):
    def __matmul__(self, other: Floats, /) -> Floats: ...


def quickest(matrix: "csr_array[np.float64]") -> Matrix:
    """Dense if it is small, since a small sparse product spends most of its time on checks."""
    return cast(Matrix, matrix.toarray() if math.prod(matrix.shape) <= DENSE_ENTRIES else matrix)


class StateGraph(StateSpace):
    """The attributes that it shares with TransitionTable are described there."""

    states: list[State]

    def __init__(self, table: TransitionTable, scores: Floats) -> None:
        self.states, self.row_of, self.transitions, self.rewards, self.endings = table
        self.numbers = {state: number for number, state in enumerate(self.states)}
        self.is_random = self.transitions.nnz > self.transitions.shape[0]
        self.is_deterministic = not self.is_random
        self.scores, self.temperature = scores, 1.0
        self.policy, self.greedy = softmax(scores), scores.argmax(axis=1)
        self.policy[ENDED], self.greedy[ENDED] = 0, -1
        self.cache: dict[object, Any] = {}
        """Tables that serve every state of the graph, kept by whoever works them out."""
        self._forwards = [self.transitions[rows].T.tocsr() for rows in self.row_of.T]
        self._pushers = list(map(quickest, self._forwards))

    def at_temperature(self, temperature: float) -> "StateGraph":
        if temperature == self.temperature:
            return self
        other: StateGraph | None = self.cache.get("at another temperature")
        if other is None or other.temperature != temperature:
            other = copy.copy(self)
            other.temperature, other.cache = temperature, {}
            other.policy = softmax(self.scores / temperature)
            other.policy[ENDED] = 0
            self.cache["at another temperature"] = other
        return other

    def chance(self, number: int, action: int, successor: int) -> float:
        row = self.row_of[number, action]
        entries = slice(*self.transitions.indptr[row : row + 2])
        matches = self.transitions.indices[entries] == successor
        return float(self.transitions.data[entries][matches].sum())

    def number(self, state: State) -> int:
        return self.numbers[state]

    def point_mass(self, number: int) -> Floats:
        chances = np.zeros(len(self.states))
        chances[number] = 1
        return chances

    def push(self, chances: Floats, action: int) -> Floats:
        """Where a distribution, or each column of several, is after one action."""
        return self._pushers[action] @ chances

    def expected(self, values: Floats) -> Floats:
        """(states, actions): the mean of `values` over the successors."""
        return np.asarray(self.transitions @ values)[self.row_of]

    def successors(self, numbers: Ints, actions: Ints, uniform: Floats) -> Ints:
        draws = self.row_of[numbers, actions] + uniform * (1 - 1e-9)
        return self.transitions.indices[self._cumulative.searchsorted(draws, "right")].astype(
            np.intp
        )

    @cached_property
    def _cumulative(self) -> Floats:
        """Cumulative chances, in which row i covers i to i + 1."""
        starts, lengths = self.transitions.indptr, np.diff(self.transitions.indptr)
        total = np.concatenate([[0.0], np.cumsum(self.transitions.data)])
        cumulative: Floats = total[1:] - np.repeat(
            total[starts[:-1]] - range(len(lengths)), lengths
        )
        cumulative[starts[1:] - 1] = np.arange(1, len(starts))
        return cumulative

    def distances_from(self, start: int) -> Floats:
        """The fewest actions that can lead to each state, or inf."""
        distances = np.full(len(self.states), np.inf)
        frontier, steps = self.point_mass(start), 0
        while frontier.any():
            distances[frontier > 0] = steps
            frontier = ((self._any_action @ frontier > 0) & np.isinf(distances)).astype(float)
            steps += 1
        distances[ENDED] = np.inf
        return distances

    @cached_property
    def _any_action(self) -> Matrix:
        return quickest(sum(self._forwards[1:], self._forwards[0]))

    def likelier_route(self, route: list[int], actions: Sequence[int]) -> list[int]:
        """The likeliest run between the two ends of `route`, or itself if none is likelier."""

        def chance(run: list[int]) -> float:
            return math.prod(map(self.chance, run, actions, run[1:]))

        known = chance(route)
        if known > 0.5:
            return route
        best = [route[0], *self.likeliest_route(route[0], actions, route[-1])]
        return best if chance(best) > known * (1 + 1e-9) else route

    def likeliest_route(self, start: int, actions: Sequence[int], end: int) -> list[int]:
        """The state after each action, on the likeliest run from `start` to `end`."""
        chances = [self.point_mass(start)]
        for action in actions[:-1]:
            step = self._forwards[action]
            best = np.zeros(len(self.states))
            targets = np.repeat(np.arange(len(best)), np.diff(step.indptr))
            np.maximum.at(best, targets, step.data * chances[-1][step.indices])
            chances.append(best)
        route = [end]
        for action, before in zip(actions[:0:-1], chances[:0:-1], strict=True):
            step = self._forwards[action]
            entries = slice(step.indptr[route[-1]], step.indptr[route[-1] + 1])
            sources = step.indices[entries]
            route.append(int(sources[(step.data[entries] * before[sources]).argmax()]))
        return route[::-1]


def scoring(table: TransitionTable, world: World, agent: Agent) -> Job[StateGraph]:
    states = table.states
    scores = [np.zeros((1, len(world.action_names)))]
    for first in range(1, len(states), SCORING_BATCH):
        scores.append(agent.scores(world, states[first : first + SCORING_BATCH]))
        yield Progress("Asking the agent", first, len(states))
    return StateGraph(table, np.concatenate(scores))
