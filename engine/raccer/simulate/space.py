"""States by number, each scored by the agent once."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Hashable

import numpy as np

from raccer.core.agent import Agent, softmax
from raccer.core.arrays import Floats, Ints
from raccer.core.world import State, World

ENDED = 0
"""The number of "the episode is over". It leads only to itself, and the agent plays nothing."""


class StateSpace(ABC):
    states: list[State]
    policy: Floats
    """(states, actions): the softmax of the agent's scores."""
    greedy: Ints
    """(states,): the agent's action, or −1."""

    @abstractmethod
    def number(self, state: State) -> int: ...

    @abstractmethod
    def chance(self, number: int, action: int, successor: int) -> float:
        """Of one transition. Where it is not listed, its share of the draws so far."""

    @abstractmethod
    def sample(self, numbers: Ints, actions: Ints, rng: np.random.Generator) -> Ints:
        """One random successor for each pair of a state and an action."""


class SimulatedSpace(StateSpace):
    """Grows as the world is played. The arrays keep spare rows beyond the last state."""

    def __init__(self, world: World, agent: Agent, temperature: float = 1.0) -> None:
        self._world, self._agent, self._temperature = world, agent, temperature
        self._drawn: dict[tuple[int, int], list[int]] = defaultdict(list)
        self._numbers: dict[Hashable, int] = {}
        self.states = [()]
        self.policy = np.zeros((1, len(world.action_names)))
        self.greedy = np.full(1, -1)

    def number(self, state: State) -> int:
        known = len(self.states)
        number = self._register(state)
        self._score_from(known)
        return number

    def sample(self, numbers: Ints, actions: Ints, rng: np.random.Generator) -> Ints:
        known = len(self.states)
        successors = []
        for number, action in zip(numbers.tolist(), actions.tolist(), strict=True):
            if number != ENDED:
                outcome = self._world.step(self.states[number], action, rng)
                drawn = self._drawn[number, action]
                number = ENDED if outcome.ended else self._register(outcome.state)
                drawn.append(number)
            successors.append(number)
        self._score_from(known)
        return np.array(successors)

    def chance(self, number: int, action: int, successor: int) -> float:
        drawn = self._drawn.get((number, action), [])
        return drawn.count(successor) / max(1, len(drawn))

    def _register(self, state: State) -> int:
        number = self._numbers.setdefault(self._world.identity(state), len(self.states))
        if number == len(self.states):
            self.states.append(state)
        return number

    def _score_from(self, first: int) -> None:
        count = len(self.states)
        if count > len(self.greedy):
            self.policy = np.pad(self.policy, ((0, count), (0, 0)))
            self.greedy = np.pad(self.greedy, (0, count), constant_values=-1)
        if count > first:
            scores = self._agent.scores(self._world, self.states[first:])
            self.policy[first:count] = softmax(scores / self._temperature)
            self.greedy[first:count] = scores.argmax(axis=1)
