"""What a file of data unpacks to, as a tree of bounded size and depth."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

MAX_STEPS = 3_000_000
"""Instructions, parts of keys and values, over all the pickles of a file."""
MAX_NUMBERS = 100_000_000
MAX_DEPTH = 40


class TooLarge(Exception):
    """Its text completes "FILE …"."""


class Budget:
    """A pickle can refer to one value many times, so its length does not bound the work."""

    def __init__(self) -> None:
        self.steps, self.numbers = MAX_STEPS, MAX_NUMBERS

    def spend(self, steps: int = 0, numbers: int = 0) -> None:
        self.steps -= steps
        self.numbers -= numbers
        if self.steps < 0:
            raise TooLarge(f"is over the limit of {MAX_STEPS:,} separate items")
        if self.numbers < 0:
            raise TooLarge(f"unpacks to over the limit of {MAX_NUMBERS:,} numbers")


class Instance(dict[Any, Any]):
    """The attributes and items of an object whose class was not loaded."""

    module = ""
    name = ""


@dataclass(eq=False, repr=False, slots=True)
class Inert:
    """Stands for a class, a function or the result of a call, while the pickle is being read."""

    module: str
    name: str
    arguments: tuple[Any, ...] = ()
    state: Any = None
    items: dict[Any, Any] = field(default_factory=dict)
    memo_key: int | None = None


class _Copy(NamedTuple):
    value: Any
    steps: int
    numbers: int
    height: int


def bounded_tree(root: Any) -> Any:
    """A copy with its cycles cut and its tuples as lists, which is safe to walk.

    A value that is held many times is copied once, and counted each time.
    """
    budget = Budget()
    copies: dict[int, _Copy] = {}

    def copied(value: Any, depth: int) -> tuple[Any, int]:
        """The copy, and how deeply it is nested."""
        if isinstance(value, np.ndarray):
            budget.spend(numbers=value.size)
        if not isinstance(value, _CONTAINERS):
            return value, 0
        known = copies.get(id(value))
        if depth + (known.height if known else 1) > MAX_DEPTH:
            raise TooLarge(f"is nested more than {MAX_DEPTH} deep")
        if known is not None:
            budget.spend(known.steps, known.numbers)
            return known.value, known.height
        copies[id(value)] = _Copy(None, 0, 0, 0)  # What a member finds if it refers back to it.
        steps, numbers = budget.steps, budget.numbers
        items: Any = value
        if isinstance(value, Inert):
            items = value.items or (value.state if isinstance(value.state, dict) else {})
        budget.spend(len(items))
        members = [copied(m, depth + 1) for m in (items.values() if type(items) is dict else items)]
        copy: Any = [member for member, _ in members]
        if isinstance(value, Inert):
            copy = Instance(zip(items, copy, strict=True))
            copy.module, copy.name = value.module, value.name
        elif isinstance(value, dict):
            copy = dict(zip(items, copy, strict=True))
        height = 1 + max((height for _, height in members), default=0)
        copies[id(value)] = _Copy(copy, steps - budget.steps, numbers - budget.numbers, height)
        return copy, height

    return copied(root, 0)[0]


_CONTAINERS = (list, tuple, dict, Inert)
