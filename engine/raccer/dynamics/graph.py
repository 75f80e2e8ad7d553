"""A table of transitions together with the agent's policy in each of its states."""

import copy
import math
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol, cast

import numpy as np

from raccer.core.agent import Agent, softmax
from raccer.core.arrays import Floats, Ints
from raccer.core.jobs import Job, Progress
from raccer.core.world import State, World
from raccer.dynamics.space import ENDED, StateSpace
from raccer.dynamics.transitions import TransitionTable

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

    def __init__(self, table: TransitionTable, scores: Floats) -> None:
        self.states, self.row_of, self.transitions, self.rewards, self.endings = table
        self.numbers = {state: number for number, state in enumerate(self.states)}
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

    def sample(self, numbers: Ints, actions: Ints, rng: np.random.Generator) -> Ints:
        return self.successors(numbers, actions, rng.random(len(actions)))

    def successors(self, numbers: Ints, actions: Ints, uniform: Floats) -> Ints:
        """What each pair of a state and an action leads to, given a draw from 0 to 1."""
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
