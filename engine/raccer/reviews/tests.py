"""What a search or a review is looking for."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from raccer.core.arrays import Bools, Floats, Ints


class Transitions(NamedTuple):
    """Where a batch of runs has got to. A search fills in only `greedy`."""

    greedy: Ints
    """What the agent plays in the state reached, or −1 if the episode is over."""
    endings: Sequence[str] = ()
    """The name of each run's ending, or "" if it goes on."""
    returns: Floats | None = None


class Goal(Protocol):
    def met(self, steps: Transitions) -> Bools: ...


@dataclass(frozen=True)
class Plays:
    """The agent's own choice is this action."""

    action: int

    def met(self, steps: Transitions) -> Bools:
        return np.equal(steps.greedy, self.action)


@dataclass(frozen=True)
class EndsIn:
    endings: tuple[str, ...]

    def met(self, steps: Transitions) -> Bools:
        return np.array([ending in self.endings for ending in steps.endings], dtype=bool)


@dataclass(frozen=True)
class ReturnAtLeast:
    least: float

    def met(self, steps: Transitions) -> Bools:
        assert steps.returns is not None
        return steps.returns >= self.least - 1e-9
