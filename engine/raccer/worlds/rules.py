"""What the built-in worlds share: adjustable rules, and draws that no action shifts."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Annotated, Any, TypeVar

import msgspec
import numpy as np
from msgspec import Meta, Struct

from raccer.core.errors import InputError
from raccer.core.world import Outcome, State, SteppedRollout, World

Size = Annotated[int, Meta(ge=3, le=12)]
Chance = Annotated[float, Meta(ge=0, le=1)]
Reward = Annotated[float, Meta(ge=-1000, le=1000)]


class Rules(Struct, frozen=True, kw_only=True):
    size: Size = 5


R = TypeVar("R", bound=Rules)


def changed_rules(rules: R, changes: Mapping[str, Any]) -> R:
    values = msgspec.structs.asdict(rules)
    for name in changes.keys() - values.keys():
        raise InputError(f"This world has no rule {name!r}. Its rules: {', '.join(values)}.")
    try:
        return msgspec.convert(values | dict(changes), type(rules), strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"Bad rule: {str(error).replace('$.', '')}.") from None


def place_names(*pieces: str) -> list[str]:
    return [f"{piece} {axis}" for piece in pieces for axis in ("row", "column")]


def moved_cell(cell: int, axis: int, value: float, side: int) -> int | None:
    """With its row or its column set to a value from 1, or None if that is off the board."""
    if value not in range(1, side + 1):
        return None
    row, column = divmod(cell, side)
    return row * side + int(value) - 1 if axis else (int(value) - 1) * side + column


def signed(reward: float) -> str:
    return f"{reward:+g}".replace("-", "−") if reward else "0"


def costs_or_earns(reward: float) -> str:
    return f"costs {-reward:g}" if reward < 0 else f"earns {reward:g}" if reward else "is free"


BLOCK_STEPS = 32

DrawnStep = Callable[[State, int, Sequence[float]], Outcome]
"""The outcome of an action, given that step's uniform draws."""


@lru_cache(maxsize=1024)
def _block(luck: tuple[int, int], number: int, width: int) -> list[list[float]]:
    rng = np.random.default_rng([*luck, number, 1])
    draws: list[list[float]] = rng.random((BLOCK_STEPS, width)).tolist()
    return draws


class FixedDrawsRollout(SteppedRollout):
    def __init__(
        self, world: World, seed: int, state: State | None, step: DrawnStep, draws_per_step: int
    ) -> None:
        super().__init__(world, seed, state)
        self._drawn_step, self._width = step, draws_per_step

    def _outcome(self, action: Any) -> Outcome:
        self.drew = True
        block, row = divmod(self.steps, BLOCK_STEPS)
        return self._drawn_step(self._state, action, _block(self._luck, block, self._width)[row])
