"""The numbered choices among which the searches choose, for each kind of action space."""

import math
import re
from collections.abc import Sequence
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np
from msgspec import Struct

from raccer.core.arrays import Floats
from raccer.core.english import action_name, in_words
from raccer.core.errors import InputError

Action: TypeAlias = int | tuple[int | float, ...]
"""What a world is given: an index, or a number for each part or dimension."""
Choice: TypeAlias = int | tuple[float, ...]
"""An index among the choices or, in a Box, any offset to the agent's own action."""
Op = Literal["<", ">", "="]

OWN = 0
"""The choice that leaves the agent's action as it is, where an action has several parts."""
OWN_LABEL = "its own action"
MOST_CHOICES = 1_000
PUSH_SCORE = -2.0
JITTER = 0.02
"""Of half a dimension's range: the deviation of the noise on each action under other luck."""


class Actions(Struct, frozen=True, tag="discrete", tag_field="kind"):
    """A Discrete space, whose choices are its actions."""

    names: tuple[str, ...]

    @property
    def outputs(self) -> int:
        """How many numbers a policy gives for one observation."""
        return len(self.names)

    def decided(self, outputs: Floats, noise: Floats | None) -> tuple[Sequence[Action], Floats]:
        """The agent's own actions and its scores of the choices. Gumbel noise samples."""
        return (outputs if noise is None else outputs + noise).argmax(axis=1).tolist(), outputs

    def action(self, choice: Choice, own: Action) -> Action:
        return choice

    def holds(self, action: Action) -> bool:
        return action in range(len(self.names))

    def label(self, choice: Choice) -> str:
        assert isinstance(choice, int)
        return action_name(self.names, choice)

    def check(self) -> None:
        """For one that was read from a file."""
        if not self.names:
            raise InputError("there are no actions")

    def read_choice(self, given: str | int) -> int:
        """From its name, in any letter case, or its index."""
        return index_of(self.names, given, "action")


class Parts(Struct, frozen=True, dict=True, tag="parts", tag_field="kind"):
    """A MultiDiscrete or MultiBinary space. A choice sets one part, and values count from 0."""

    parts: tuple[str, ...]
    sizes: tuple[int, ...]

    @cached_property
    def settings(self) -> list[tuple[int, int]]:
        """The part and the value of each choice after OWN."""
        return [(part, value) for part, size in enumerate(self.sizes) for value in range(size)]

    @cached_property
    def names(self) -> tuple[str, ...]:
        return ("own", *(f"{self.parts[part]}={value}" for part, value in self.settings))

    @property
    def outputs(self) -> int:
        return sum(self.sizes)

    def decided(self, outputs: Floats, noise: Floats | None) -> tuple[Sequence[Action], Floats]:
        cuts = np.cumsum(self.sizes)[:-1]
        drawn = np.split(outputs if noise is None else outputs + noise, cuts, axis=1)
        values = np.column_stack([part.argmax(axis=1) for part in drawn])
        scores = [part - part.max(axis=1, keepdims=True) for part in np.split(outputs, cuts, 1)]
        return list(map(tuple, values.tolist())), np.hstack([np.zeros((len(outputs), 1)), *scores])

    def action(self, choice: Choice, own: Action) -> Action:
        assert isinstance(choice, int) and isinstance(own, tuple)
        if choice == OWN:
            return own
        part, value = self.settings[choice - 1]
        return (*own[:part], value, *own[part + 1 :])

    def holds(self, action: Action) -> bool:
        if not isinstance(action, tuple) or len(action) != len(self.sizes):
            return False
        return all(value in range(size) for value, size in zip(action, self.sizes, strict=True))

    def label(self, choice: Choice) -> str:
        assert isinstance(choice, int)
        if choice == OWN:
            return OWN_LABEL
        part, value = self.settings[choice - 1]
        return f"{'part ' * self.parts[part].isdigit()}{self.parts[part]} set to {value}"

    def check(self) -> None:
        sizes_fit = min(self.sizes, default=0) > 0 and sum(self.sizes) <= MOST_CHOICES
        if len(self.parts) != len(self.sizes) or not sizes_fit:
            raise InputError(f"each part needs a size, and all of them at most {MOST_CHOICES:,}")

    def choice(self, part: int, value: float) -> int:
        if (part, value) not in self.settings:
            raise InputError(
                f"Part {part} cannot be {value:g}. The choices are {', '.join(self.names[1:])}."
            )
        return self.settings.index((part, int(value))) + 1

    def read_choice(self, given: str | int) -> int:
        """Also from PART=VALUE, with the part's name or index."""
        name, equals, value = str(given).rpartition("=")
        if not equals:
            return index_of(self.names, given, "choice")
        return self.choice(index_of(self.parts, name, "part"), finite_number(value))


class Pushes(Struct, frozen=True, dict=True, tag="box", tag_field="kind"):
    """A Box. A choice pushes one dimension up or down by half its range."""

    parts: tuple[str, ...]
    """The names of the dimensions."""
    low: tuple[float | None, ...]
    high: tuple[float | None, ...]
    """None where there is no bound."""
    half_ranges: tuple[float, ...]
    """Without bounds, 1 until the simulator has measured the agent's play."""

    @cached_property
    def names(self) -> tuple[str, ...]:
        shown = (f"action {part}" if part.isdigit() else part for part in self.parts)
        return ("own", *(f"{way} {part}" for part in shown for way in ("more", "less")))

    @cached_property
    def bounds(self) -> tuple[Floats, Floats]:
        low = [-math.inf if bound is None else bound for bound in self.low]
        return np.array(low), np.array([math.inf if each is None else each for each in self.high])

    @property
    def outputs(self) -> int:
        return len(self.parts)

    def decided(self, outputs: Floats, noise: Floats | None) -> tuple[Sequence[Action], Floats]:
        """The outputs are the actions. A policy that samples has used the noise itself."""
        scores = np.full((len(outputs), len(self.names)), PUSH_SCORE)
        scores[:, OWN] = 0
        return list(map(tuple, outputs.tolist())), scores

    def offset(self, choice: Choice) -> tuple[float, ...]:
        if isinstance(choice, tuple):
            if len(choice) != len(self.parts):
                raise InputError(f"An offset has {len(self.parts)} numbers, not {len(choice)}.")
            return choice
        part, down = divmod(choice - 1, 2)
        halves = enumerate(self.half_ranges)
        return tuple((-half if down else half) if at == part else 0.0 for at, half in halves)

    def action(self, choice: Choice, own: Action) -> Action:
        if choice == OWN:
            return own
        low, high = self.bounds
        return tuple(np.minimum(np.maximum(np.add(own, self.offset(choice)), low), high).tolist())

    def holds(self, action: Action) -> bool:
        return isinstance(action, tuple) and len(action) == len(self.parts)

    def label(self, choice: Choice) -> str:
        """As in "more left hip, +0.6" or, of several, "left hip +0.6 and right knee −0.3"."""
        pushes = self.pushes(choice)
        if len(pushes) == 1:
            [(name, amount)] = pushes
            return f"{'more' if amount.startswith('+') else 'less'} {name}, {amount}"
        return in_words(list(map(" ".join, pushes))) or OWN_LABEL

    def pushes(self, choice: Choice) -> list[tuple[str, str]]:
        """Each dimension that it moves and by how much, the largest share of a range first."""
        offset = self.offset(choice)
        order = np.argsort(-np.abs(offset) / self.half_ranges, kind="stable").tolist()
        return [
            (action_name(self.parts, part), f"{offset[part]:+.2g}".replace("-", "−"))
            for part in order
            if offset[part]
        ]

    def check(self) -> None:
        sizes = {len(each) for each in (self.parts, self.low, self.high, self.half_ranges)}
        if len(sizes) > 1 or min(self.half_ranges, default=0) <= 0:
            raise InputError("each dimension needs a name, two bounds and a range")

    def size(self, choice: Choice) -> float:
        """The largest offset, in half ranges."""
        offsets = zip(self.offset(choice), self.half_ranges, strict=True)
        return max(abs(offset) / half for offset, half in offsets)

    def read_choice(self, given: str | int) -> Choice:
        """Also from a push such as `left hip+0.5`."""
        match = re.fullmatch(r"(.+?)\s*([-+]\s*[\d.]+(?:e[-+]?\d+)?)\s*", plain_minus(given))
        if match is None:
            return index_of(self.names, given, "choice")
        part, amount = index_of(self.parts, match[1], "dimension"), finite_number(match[2])
        return tuple(amount if at == part else 0.0 for at in range(len(self.parts)))


Choices: TypeAlias = Actions | Parts | Pushes


def action_text(choices: Choices, action: Action) -> str:
    """As in "MAIN", or "main 0.52, side −0.1"."""
    if isinstance(action, int):
        return action_name(choices.names, action)
    assert not isinstance(choices, Actions)
    names = (f"part {part} at" if part.isdigit() else part for part in choices.parts)
    values = (f"{value:z.2g}".replace("-", "−") for value in action)
    return ", ".join(map(" ".join, zip(names, values, strict=True)))


def index_of(names: Sequence[str], given: str | int, noun: str) -> int:
    """From a name, in any letter case, or an index."""
    text = str(given).strip().casefold()
    for spellings in (names, range(len(names))):
        for index, spelling in enumerate(spellings):
            if text == str(spelling).casefold():
                return index
    raise InputError(
        f"There is no {noun} {given!r}. Choose from {', '.join(names)}, or 0 to {len(names) - 1}."
    )


def plain_minus(given: object) -> str:
    return str(given).replace("−", "-")


def finite_number(text: str) -> float:
    try:
        if math.isfinite(number := float(plain_minus(text).replace(" ", ""))):
            return number
    except ValueError:
        pass
    raise InputError(f"{text.strip()!r} is not a finite number.")
