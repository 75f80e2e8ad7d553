"""Every state that can be reached from one, with exact transition chances."""

import math
import threading
from array import array
from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Protocol, cast

import numpy as np

from raccer.properties.space import ENDED, StateSpace
from raccer.types.agent import Agent, softmax
from raccer.types.arrays import Floats, Ints
from raccer.types.jobs import Job, Progress
from raccer.types.world import State, World

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MAX_STATES = 20_000
CACHED_STATES = 12_000
CACHED_GRAPHS = 64
SCORING_BATCH = 512
DENSE_ENTRIES = 20_000


class Matrix(Protocol):
    def __matmul__(self, other: Floats, /) -> Floats: ...


def quickest(matrix: "csr_array[np.float64]") -> Matrix:
    """A small sparse product spends most of its time on checks."""
    return cast(Matrix, matrix.toarray() if math.prod(matrix.shape) <= DENSE_ENTRIES else matrix)


class StateGraph(StateSpace):
    """Many (state, action) pairs have the same spread of outcomes, so each spread is kept once.

    States are sorted, so that results do not depend on which state the graph was built from.
    """

    def __init__(
        self,
        states: list[State],
        spread_of: Ints,
        spreads: "csr_array[np.float64]",
        rewards: Floats,
        scores: Floats,
    ) -> None:
        self.states = states
        self.numbers = {state: number for number, state in enumerate(states)}
        self.spread_of = spread_of
        """(states, actions): a row of `spreads`."""
        self.spreads = spreads
        """(spreads, states): the chance of each successor."""
        self.rewards = rewards
        """(spreads,): the expected reward."""
        self.policy, self.greedy = softmax(scores), scores.argmax(axis=1)
        self.policy[ENDED], self.greedy[ENDED] = 0, -1
        self._forwards = [spreads[rows].T.tocsr() for rows in spread_of.T]
        self._pushers = list(map(quickest, self._forwards))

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
        return np.asarray(self.spreads @ values)[self.spread_of]

    def sample(self, numbers: Ints, actions: Ints, rng: np.random.Generator) -> Ints:
        draws = self.spread_of[numbers, actions] + rng.random(len(actions)) * (1 - 1e-9)
        return self.spreads.indices[self._ladder.searchsorted(draws, "right")].astype(np.intp)

    @cached_property
    def _ladder(self) -> Floats:
        """Cumulative chances, in which spread i covers i to i + 1."""
        starts, lengths = self.spreads.indptr, np.diff(self.spreads.indptr)
        total = np.concatenate([[0.0], np.cumsum(self.spreads.data)])
        ladder: Floats = total[1:] - np.repeat(total[starts[:-1]] - range(len(lengths)), lengths)
        ladder[starts[1:] - 1] = np.arange(1, len(starts))
        return ladder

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


_recent: list[tuple[World, Agent, StateGraph]] = []
_recent_lock = threading.Lock()


def state_graph(world: World, agent: Agent, state: State) -> Job[StateGraph | None]:
    """A graph that holds `state`, or None if the world lists no transitions or is too large."""
    if not world.lists_outcomes or world.least_states(state) > MAX_STATES:
        return None
    with _recent_lock:
        for entry in _recent:
            if entry[0] is world and entry[1] is agent and state in entry[2].numbers:
                _recent.remove(entry)
                _recent.insert(0, entry)
                return entry[2]
    graph = yield from _explore(world, agent, state)
    if graph is not None:
        with _recent_lock:
            _recent.insert(0, (world, agent, graph))
            sizes = np.cumsum([len(entry[2].states) for entry in _recent])
            del _recent[np.clip(sizes.searchsorted(CACHED_STATES), 1, CACHED_GRAPHS) :]
    return graph


def why_no_graph(world: World) -> str:
    if not world.lists_outcomes:
        return f"{world.name} does not list all of its transitions"
    return f"more than {MAX_STATES:,} states can be reached from here"


def _explore(world: World, agent: Agent, start: State) -> Job[StateGraph | None]:
    from scipy.sparse import csr_array  # Slow to import, so not before the window's first paint.

    actions = range(len(world.action_names))
    states: list[State] = [(), start]
    numbers = {start: 1}
    known_spreads: dict[Hashable, int] = {}
    successors, chances, ends = array("q", [ENDED]), array("d", [1.0]), [0, 1]
    rewards, spread_of = [0.0], [0] * len(actions)
    done = 1
    while done < len(states):
        for action in actions:
            row = known_spreads.setdefault(world.spread_key(states[done], action), len(rewards))
            if row == len(rewards):
                rewards.append(0.0)
                for state, reward, ended, chance in world.outcomes(states[done], action):
                    number = ENDED if ended else numbers.setdefault(state, len(states))
                    if number == len(states):
                        states.append(state)
                    successors.append(number)
                    chances.append(chance)
                    rewards[row] += reward * chance
                ends.append(len(successors))
            spread_of.append(row)
        done += 1
        if len(states) > MAX_STATES + 1:
            return None
        if done % 16 == 0:
            yield Progress("Listing the states", done, len(states))

    order = sorted(range(len(states)), key=states.__getitem__)
    states = [states[number] for number in order]
    spreads = csr_array(
        (np.array(chances), np.argsort(order)[successors], ends), shape=(len(rewards), len(states))
    )
    spreads.sum_duplicates()
    spreads.eliminate_zeros()
    scores = [np.zeros((1, len(actions)))]
    for first in range(1, len(states), SCORING_BATCH):
        scores.append(agent.scores(world, states[first : first + SCORING_BATCH]))
        yield Progress("Asking the agent", first, len(states))
    rows = np.reshape(spread_of, (len(states), -1))[order]
    return StateGraph(states, rows, spreads, np.array(rewards), np.concatenate(scores))
