"""What a method answers."""

import math
from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
from msgspec import Struct
from msgspec.structs import force_setattr

from raccer.core.choices import Action
from raccer.core.world import Numbers

Status = Literal["found", "not-found", "impossible", "already", "unsupported", "error"]


class Alternative(Struct, frozen=True, kw_only=True):
    """An answer that no other one found beats on all of reachability, fidelity and uncertainty."""

    actions: tuple[int, ...]
    path: tuple[Numbers, ...]
    reachability: float
    fidelity: float
    uncertainty: float
    loss: float


class EndState(Struct, frozen=True):
    """One way that a sequence of actions can turn out."""

    chance: float
    state: Numbers | None
    """None if the episode ended."""
    action: Action | None
    """What the agent plays there."""


class Result(Struct, frozen=True, kw_only=True):
    """One method's answer. A metric that has no meaning is None."""

    method: str
    status: Status
    proved: bool = False
    actions: tuple[int, ...] = ()
    counterfactual: Numbers | None = None
    valid: bool | None = None
    realistic: bool | None = None
    proximity: float | None = None
    sparsity: float | None = None
    reachability: float | None = None
    fidelity: float | None = None
    uncertainty: float | None = None
    loss: float | None = None
    seconds: float = 0.0
    note: str = ""
    path: tuple[Numbers, ...] = ()
    """The state after each action, on the way to the counterfactual."""
    uncertainty_interval: tuple[float, float] | None = None
    """95% limits, where the uncertainty was estimated from runs."""
    gap: float | None = None
    """How much lower the least loss could still be, after an exact search."""
    endings: tuple[EndState, ...] = ()
    alternatives: tuple[Alternative, ...] = ()
    observation: Numbers | None = ()
    """What the agent sees in the counterfactual. None for an image, and empty if not recorded."""
    advice: str = ""
    """What the user could try next. The note holds only facts."""
    gives: Literal["path", "state"] | None = None
    """Whether the method searched for a way, or for a state. None is filled in by its name."""
    runs: int | None = None
    """How many runs the metrics were counted over. None if they are exact."""
    unfinished: bool = False
    """Whether the search was stopped before its end, by the clock or by the user."""

    def __post_init__(self) -> None:
        if self.proximity is not None and math.isnan(self.proximity):
            force_setattr(self, "proximity", None)
        if self.gives is None:
            force_setattr(self, "gives", gives_by_name(self.method))


def gives_by_name(method: str) -> Literal["path", "state"]:
    """What a stored result means if it does not say."""
    return "state" if method in ("ganterfactual", "prototype") else "path"


def plain_numbers(values: Iterable[Any]) -> Numbers:
    """Python's own numbers in place of numpy's, which JSON does not take."""
    numbers = tuple(values)
    if set(map(type, numbers)) <= {int, float}:
        return numbers
    return tuple(each.item() if isinstance(each, np.generic) else each for each in numbers)
