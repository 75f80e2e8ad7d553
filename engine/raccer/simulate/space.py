"""Situations by number, each put to the agent once. The why-not searches step these in batches."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Hashable, Sequence
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raccer.core.agent import Agent, Memory, memory_key, softmax
from raccer.core.arrays import Floats, Ints
from raccer.core.choices import Action, Actions, Choices
from raccer.core.jobs import SECONDS_BETWEEN_YIELDS, Job, Pace, Progress, finish
from raccer.core.world import EpisodeState, Outcome, State, World

ENDED = 0
"""The number of "the episode is over". It leads only to itself, and the agent plays nothing."""
UNKNOWN = -1
STEPPING = Progress("Stepping", 0, 1)
LONG_STATE = 64
SPREAD = 0x9E3779B97F4A7C15F39CC0605CEDC835
"""An odd multiplier, which spreads a draw over the 128 bits of a generator's state."""


class StateSpace(ABC):
    states: Sequence[State]
    scores: Floats
    """(states, choices): the agent's."""
    policy: Floats
    """(states, choices): the softmax of the scores over the temperature."""
    greedy: NDArray[Any]
    """The agent's own actions: (states,), or (states, parts). It is −1 or NaN for ENDED."""
    is_random: bool
    """Whether chance has been seen to play a part. If not, one run is as good as many."""
    is_deterministic: bool
    """Whether chance is known to play none, from a listing or a declaration."""

    @abstractmethod
    def number(self, state: State) -> int: ...

    @abstractmethod
    def chance(self, number: int, action: int, successor: int) -> float:
        """Of one transition. Where it is not listed, its share of the draws so far."""

    @abstractmethod
    def successors(self, numbers: Ints, actions: Ints, uniform: Floats) -> Ints:
        """Where each choice leads from each state, given a draw from 0 to 1. All broadcast."""

    def stepping(self, numbers: Ints, actions: Ints, uniform: Floats) -> Job[Ints]:
        """`successors` as a job."""
        yield STEPPING
        return self.successors(numbers, actions, uniform)

    def action(self, number: int) -> Action:
        own = self.greedy[number].tolist()
        return tuple(own) if isinstance(own, list) else int(own)


class _States(Sequence[State]):
    """A replayed world's state is its whole history, so it is kept as its parent and the rest."""

    def __init__(self) -> None:
        self.tails: list[State] = [()]
        self._parents: dict[int, int] = {}

    def shorten(self, number: int, parent: int) -> None:
        state, before = self.tails[number], self[parent]
        if len(state) > len(before) and state[: len(before)] == before:
            self.tails[number], self._parents[number] = state[len(before) :], parent

    def __len__(self) -> int:
        return len(self.tails)

    def __getitem__(self, number: Any) -> Any:
        if number not in self._parents:
            return self.tails[number]
        tail: State = ()
        while number in self._parents:
            tail, number = self.tails[number] + tail, self._parents[number]
        return self.tails[number] + tail

    def several(self, numbers: list[int]) -> list[State]:
        return list(map((self if self._parents else self.tails).__getitem__, numbers))


class SimulatedSpace(StateSpace):
    """Grows as the world is played. The arrays keep spare rows beyond the last state.

    Two situations are the same if the world's states are, and so are the agent's memories.
    """

    states: _States

    def __init__(self, world: World, agent: Agent, choices: Choices, temperature: float) -> None:
        self._world, self._agent, self._choices = world, agent, choices
        self._temperature, self._is_discrete = temperature, isinstance(choices, Actions)
        self.is_random, self.is_deterministic = False, world.deterministic
        self.states = _States()
        self.scores = self.policy = np.zeros((1, len(choices.names)))
        self.greedy = (
            np.full(1, -1)
            if isinstance(choices, Actions)
            else np.full((1, len(choices.parts)), np.nan)
        )
        self._fixed = np.full(self.scores.shape, ENDED)
        """(states, choices): the successor where the step drew nothing, or UNKNOWN."""
        self._drawn: dict[tuple[int, int], dict[float, int]] = defaultdict(dict)
        """Where the step drew: the successor under each draw."""
        self._numbers: dict[Hashable, int] = {}
        self._memories: list[Memory] = [None]
        """What the agent remembers once it has seen each state, if it has a memory."""
        self._unscored: list[State] = []
        self._rng, self._pace, self._steps_at_once = np.random.default_rng(0), Pace(), 1

    def number(self, state: State) -> int:
        self._memories[ENDED] = self._agent.memory_in(state)
        [number] = self._numbered([ENDED], [Outcome(tuple(state), 0.0, False)])
        self._ask_agent()
        return number

    def chance(self, number: int, action: int, successor: int) -> float:
        drawn = list(self._drawn[number, action].values()) or [self._fixed[number, action]]
        return drawn.count(successor) / len(drawn)

    def successors(self, numbers: Ints, actions: Ints, uniform: Floats) -> Ints:
        return finish(self.stepping(numbers, actions, uniform))

    def stepping(self, numbers: Ints, actions: Ints, uniform: Floats) -> Job[Ints]:
        reached: Ints = self._fixed[numbers, actions]
        if (is_open := reached == UNKNOWN).any():
            zeros = np.zeros_like(reached)
            parents, played = (zeros + numbers)[is_open], (zeros + actions)[is_open]
            if self.is_deterministic:
                found = yield from self._step_together(parents.tolist(), played.tolist())
                self._fixed[parents, played] = found
            else:
                draws = (zeros + uniform)[is_open].tolist()
                found = yield from self._step_each(parents.tolist(), played.tolist(), draws)
            reached[is_open] = found
            self._ask_agent()
        return reached

    def _step_together(self, parents: list[int], choices: list[int]) -> Job[list[int]]:
        """In slices that are sized to take a few milliseconds, however slow the world is."""
        found: list[int] = []
        while (done := len(found)) < len(parents):
            part, started = slice(done, done + self._steps_at_once), perf_counter()
            some, actions = parents[part], choices[part]
            outcomes = self._world.step_many(
                self.states.several(some),
                actions if self._is_discrete else list(map(self._action_of, some, actions)),
                self._rng,
            )
            found += self._numbered(some, outcomes)
            rate = len(some) / max(perf_counter() - started, 1e-6)
            self._steps_at_once = max(1, int(rate * SECONDS_BETWEEN_YIELDS))
            yield STEPPING
        return found

    def _step_each(
        self, parents: list[int], choices: list[int], draws: list[float]
    ) -> Job[list[int]]:
        """Equal draws give the world equal generators. No step is played twice with the same."""
        found, generator = [], self._rng.bit_generator
        unused: Any = {**generator.state, "has_uint32": 0, "uinteger": 0}
        for parent, choice, draw in zip(parents, choices, draws, strict=True):
            if self.is_random:
                number = self._drawn[parent, choice].get(draw, UNKNOWN)
            else:
                number = int(self._fixed[parent, choice])
            if number == UNKNOWN:
                unused["state"]["state"] = int(draw * 2**53) * SPREAD % 2**128
                generator.state = unused
                action = choice if self._is_discrete else self._action_of(parent, choice)
                outcome = self._world.step(self.states[parent], action, self._rng)
                [number] = self._numbered([parent], [outcome])
                self.is_random = self.is_random or generator.state != unused
                if self.is_random:
                    self._drawn[parent, choice][draw] = number
                else:
                    self._fixed[parent, choice] = number
                if self._pace.due():
                    yield STEPPING
            found.append(number)
        return found

    def _action_of(self, number: int, choice: int) -> Action:
        return self._choices.action(choice, self.action(number))

    def _numbered(self, parents: list[int], outcomes: list[Outcome]) -> list[int]:
        identity, tails, remembers = self._world.identity, self.states.tails, self._agent.remembers
        numbers, numbered, new = [], self._numbers.setdefault, len(tails)
        for parent, (state, _, ended, _) in zip(parents, outcomes, strict=True):
            if ended:
                numbers.append(ENDED)
                continue
            key = identity(state)
            if remembers:
                key = key, memory_key(self._memories[parent])
            numbers.append(number := numbered(key, new))
            if number == new:
                tails.append(state)
                new += 1
                if key is not state and len(state) > LONG_STATE:
                    self.states.shorten(number, parent)
                if remembers:
                    state = EpisodeState(state, 0, 0, self._agent.checksum, self._memories[parent])
                self._unscored.append(state)
        return numbers

    def _ask_agent(self) -> None:
        """About all new states in one call, so that its rounding does not depend on the clock."""
        if not self._unscored:
            return
        count, decided = len(self.states), self._agent.decisions(self._world, self._unscored)
        if count > len(self.greedy):
            self.scores, self.policy = (_longer(each, count) for each in (self.scores, self.policy))
            self.greedy, self._fixed = _longer(self.greedy, count), _longer(self._fixed, count)
        new = slice(count - len(self._unscored), count)
        self.scores[new], self.greedy[new] = decided.scores, decided.actions
        self.policy[new], self._fixed[new] = softmax(decided.scores / self._temperature), UNKNOWN
        if self._agent.remembers:
            self._memories += decided.memories
        self._unscored = []


def _longer(rows: NDArray[Any], more: int) -> NDArray[Any]:
    return np.concatenate([rows, np.empty((more, *rows.shape[1:]), rows.dtype)])
