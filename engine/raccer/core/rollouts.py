"""An episode in progress, which can be branched under the same luck or under other luck."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from typing import Any

from numpy.typing import NDArray

from raccer.core.arrays import Bools
from raccer.core.choices import Action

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
    def state(self) -> tuple[float, ...]:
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
