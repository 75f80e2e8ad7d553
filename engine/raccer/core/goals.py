"""What a search or a review is looking for. A goal is a value, and its text reads back as it."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from raccer.core.arrays import Bools, Floats
from raccer.core.choices import (
    Action,
    Actions,
    Choices,
    Op,
    Parts,
    finite_number,
    index_of,
    plain_minus,
)
from raccer.core.errors import InputError

ROUNDING = 1e-9
NEARLY = 0.05
"""Of half its range: how near a continuous dimension must be, to count as equal to a value."""


@dataclass(frozen=True)
class Plays:
    """The agent's own action is this one."""

    action: int
    text: str

    def met(self, actions: Sequence[Action] | NDArray[Any]) -> Bools:
        return np.equal(actions, self.action)


@dataclass(frozen=True)
class PlaysPart:
    """One part or dimension of the agent's own action is below, above or at a value."""

    part: int
    op: Op
    value: float
    text: str
    tolerance: float = 0.0

    def met(self, actions: Sequence[Action] | NDArray[Any]) -> Bools:
        excess: Floats = np.asarray(actions, dtype=float)[:, self.part] - self.value
        if self.op == "=":
            return np.less_equal(np.abs(excess), self.tolerance)
        return np.greater(excess, 0) if self.op == ">" else np.less(excess, 0)


Target: TypeAlias = Plays | PlaysPart
"""What a why-not question asks about."""


def read_target(choices: Choices, given: str | int) -> Target:
    """An action's name or index or, where actions have parts, NAME>VALUE, NAME<VALUE or =."""
    if isinstance(choices, Actions):
        action = choices.read_choice(given)
        return Plays(action, choices.names[action])
    if (match := re.fullmatch(r"(.+?)([<>=])([^<>=]+)", str(given))) is None:
        raise InputError(
            f"An action has several parts here, so a target is NAME>VALUE, NAME<VALUE or "
            f"NAME=VALUE, not {given!r}. The names are {', '.join(choices.parts)}."
        )
    part, value = index_of(choices.parts, match[1], "part"), finite_number(match[3])
    op: Op = ">" if match[2] == ">" else "<" if match[2] == "<" else "="
    text = f"{choices.parts[part]}{op}{_written(value)}"
    if not isinstance(choices, Parts):
        return PlaysPart(part, op, value, text, NEARLY * choices.half_ranges[part])
    if op == "=":
        choices.choice(part, value)
    return PlaysPart(part, op, value, text)


@dataclass(frozen=True)
class EndsIn:
    endings: tuple[str, ...]

    @property
    def text(self) -> str:
        return " or ".join(self.endings)


@dataclass(frozen=True)
class Returns:
    bar: float
    strictly: bool = False

    @property
    def least(self) -> float:
        """The least return that meets it, allowing for the rounding of a sum."""
        margin = ROUNDING * max(1.0, abs(self.bar))
        return self.bar + (margin if self.strictly else -margin)

    @property
    def text(self) -> str:
        return f"return{'>' if self.strictly else '>='}{_written(self.bar)}"


@dataclass(frozen=True)
class Lasts:
    """Nothing bad has ended the episode before this step."""

    step: int

    @property
    def text(self) -> str:
        return f"lasts>={self.step}"


@dataclass(frozen=True)
class PlaysAt:
    target: Target
    step: int

    @property
    def text(self) -> str:
        return f"plays={self.target.text}@{self.step}"


@dataclass(frozen=True)
class Satisfies:
    name: str
    function: Callable[[Any], object] | None = None
    """Takes an `Episode`. A stored review keeps only the name."""

    @property
    def text(self) -> str:
        return f"function {self.name}"


Goal: TypeAlias = EndsIn | Returns | Lasts | PlaysAt | Satisfies
"""What a review asks of an episode."""
Endings: TypeAlias = Mapping[str, bool | None]
"""Each way that an episode can end: True if it is good, False if bad, None if neither."""


def met_at_end(goal: Goal, endings: Endings, ending: str, total: float, steps: int) -> bool:
    """False for a goal that the end of an episode does not decide."""
    match goal:
        case EndsIn():
            return ending in goal.endings
        case Returns():
            return total >= goal.least
        case Lasts():
            return steps >= goal.step or endings.get(ending) is not False
    return False


def read_goal(endings: Endings, choices: Choices, given: str | Callable[[Any], object]) -> Goal:
    if callable(given):
        return Satisfies(getattr(given, "__name__", type(given).__name__), given)
    text = " ".join(plain_minus(given).replace("≥", ">=").split())
    if match := re.fullmatch(r"return ?>(=?) ?(.*)", text, re.IGNORECASE):
        try:
            return Returns(finite_number(match[2]), strictly=not match[1])
        except InputError:
            raise InputError(
                f"The goal return>=R needs a finite number for R, such as 200, not {match[2]!r}."
            ) from None
    if match := re.fullmatch(r"lasts ?>= ?([0-9]{1,9})", text, re.IGNORECASE):
        return Lasts(int(match[1]))
    if match := re.fullmatch(r"plays ?= ?(.+?) ?@ ?([0-9]{1,9})", text, re.IGNORECASE):
        return PlaysAt(read_target(choices, match[1]), int(match[2]))
    known = {_plain(name): name for name in endings}
    whole = _plain(text)
    names = [whole] if whole in known else re.split(r" or | ?[,|] ?", whole)
    if not all(name in known for name in names):
        raise InputError(
            f"{given!r} is no goal here. A goal is an ending ({', '.join(endings)}), return>=R, "
            "return>R, lasts>=STEP, or plays=ACTION@STEP with steps from 0."
        )
    return EndsIn(tuple(known[name] for name in names))


def _plain(name: str) -> str:
    return re.sub("[-_]", " ", name.casefold())


def _written(number: float) -> str:
    return repr(float(number)).removesuffix(".0")
