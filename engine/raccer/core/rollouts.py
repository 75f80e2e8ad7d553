"""An episode in progress, which can be branched under the same luck or under other luck."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from raccer.core.arrays import Bools
from raccer.core.choices import Action

if TYPE_CHECKING:
    from raccer.core.world import Outcome, State, World

ENDED_UNNAMED = "ended"
TIME_LIMIT = "time limit"
CUT_OFF = "cut off"
MOST_STEPS = 10_000
"""An episode with no time limit is cut off here."""
GOAL = "goal"


class Rollout(ABC):
    """Use one from one thread at a time. Several may be open at once."""

    steps = 0
    total = 0.0
    """The rewards so far."""
    ending = ""
    """One of the world's `endings` once the episode is over, the time limit included."""
    setbacks = 0
    """The lives or points that were lost so far, in a world that has a `setback`."""
    drew = False
    """Whether a step has drawn from a generator within reach, since the luck was last changed."""

    @property
    @abstractmethod
    def state(self) -> "State":
        """The present state, also after the end. It may cost more than `observation`."""

    @property
    @abstractmethod
    def observation(self) -> NDArray[Any]:
        """As a row of `World.observe`."""

    @property
    def action_mask(self) -> Bools | None:
        """As a row of `World.action_masks`."""
        return None

    @property
    def key(self) -> Hashable | None:
        """Equal for forks under the same luck that have the same future. None if unknown."""
        return None

    @abstractmethod
    def step(self, action: Action) -> float:
        """Play an action, and return its reward."""

    @abstractmethod
    def fork(self, luck: int | None = None) -> "Rollout":
        """A copy that goes on under the same luck, or with fresh draws seeded by `luck`."""


class SteppedRollout(Rollout):
    """Through `World.step`. Each step has its own generator, so no action shifts later draws."""

    def __init__(self, world: "World", seed: int, state: "State | None") -> None:
        self._world, self._luck = world, (0, seed)
        self._state = world.start(np.random.default_rng(seed)) if state is None else state

    @property
    def state(self) -> "State":
        return self._state

    @property
    def observation(self) -> NDArray[Any]:
        row: NDArray[Any] = self._world.observe([self._state])[0]
        return row

    @property
    def action_mask(self) -> Bools | None:
        masks = self._world.action_masks([self._state])
        return None if masks is None else masks[0]

    @property
    def key(self) -> Hashable:
        return self.steps, self._state

    def _outcome(self, action: int) -> "Outcome":
        rng = np.random.default_rng([*self._luck, self.steps, 1])
        return self._world.step(self._state, action, rng)

    def step(self, action: Action) -> float:
        outcome = self._outcome(action)
        self.drew = not self._world.deterministic
        self._state = outcome.state
        self.steps += 1
        self.total += outcome.reward
        if outcome.ended:
            self.ending = self._world.ending(outcome)
        elif self.steps >= self._world.horizon:
            self.ending = self._world.timeout
        return outcome.reward

    def fork(self, luck: int | None = None) -> Self:
        twin = object.__new__(type(self))  # A tenth of the time of copy.copy.
        vars(twin).update(vars(self))
        if luck is not None:
            twin._luck = (1, luck)
        return twin
