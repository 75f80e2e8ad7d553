"""Every state that can be reached from one, with the exact chance of each transition."""

import copy
import math
from array import array
from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, cast

import numpy as np

from raccer.core.agent import Agent, softmax
from raccer.core.arrays import Floats, Ints
from raccer.core.errors import InputError
from raccer.core.jobs import Job, Progress
from raccer.core.world import Outcome, State, World
from raccer.simulate.space import ENDED, StateSpace

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MAX_STATES = 20_000
SUM_TOLERANCE = 1e-6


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


def listing(world: World, start: State) -> Job[TransitionTable | TooManyStates]:
    """For a world that lists its outcomes."""
    if world.least_states(start) > MAX_STATES:
        return TooManyStates([start])
    from scipy.sparse import csr_array  # Slow to import, so not before the window's first paint.

    actions = range(len(world.action_names))
    states: list[State] = [(), start]
    numbers = {start: 1}
    known_rows: dict[Hashable, int] = {}
    successors, chances, ends = array("q", [ENDED]), array("d", [1.0]), [0, 1]
    rewards, row_of = [0.0], [0] * len(actions)
    finals: list[tuple[str, int, float]] = []
    done = 1
    while done < len(states):
        for action in actions:
            row = known_rows.setdefault(world.outcomes_key(states[done], action), len(rewards))
            if row == len(rewards):
                expected = 0.0
                for outcome in (outcomes := world.outcomes(states[done], action)):
                    state, reward, ended, chance = outcome
                    number = ENDED if ended else numbers.setdefault(state, len(states))
                    if ended:
                        finals.append((world.ending(outcome), row, chance))
                    elif number == len(states):
                        states.append(state)
                    successors.append(number)
                    chances.append(chance)
                    expected += reward * chance
                if not world.sealed:
                    check_outcomes(world, states[done], action, outcomes)
                rewards.append(expected)
                ends.append(len(successors))
            row_of.append(row)
        done += 1
        if len(states) > MAX_STATES + 1:
            return TooManyStates(states[1:done])
        if done % 16 == 0:
            yield Progress("Listing the states", done, len(states))

    order = sorted(range(len(states)), key=states.__getitem__)
    transitions = csr_array(
        (np.array(chances), np.argsort(order)[successors], ends), shape=(len(rewards), len(states))
    )
    transitions.sum_duplicates()
    transitions.eliminate_zeros()
    endings = {name: np.zeros(len(rewards)) for name in {name for name, _, _ in finals}}
    for name, row, chance in finals:
        endings[name][row] += chance
    rows = np.reshape(row_of, (len(states), -1))[order]
    return TransitionTable(
        [states[number] for number in order], rows, transitions, np.array(rewards), endings
    )


def check_outcomes(world: World, state: State, action: int, outcomes: Sequence[Outcome]) -> None:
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


if TYPE_CHECKING:
    from scipy.sparse import csr_array

SCORING_BATCH = 512
DENSE_ENTRIES = 20_000


class Matrix(Protocol):
    def __matmul__(self, other: Floats, /) -> Floats: ...


def quickest(matrix: "csr_array[np.float64]") -> Matrix:
    """A small sparse product spends most of its time on checks."""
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
