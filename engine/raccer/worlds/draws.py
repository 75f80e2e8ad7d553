"""Luck in the built-in worlds: each step has the same draws, whatever is played."""

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np

from raccer.core.rollouts import SteppedRollout
from raccer.core.world import Outcome, State, World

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

    def _outcome(self, action: int) -> Outcome:
        block, row = divmod(self.steps, BLOCK_STEPS)
        return self._drawn_step(self._state, action, _block(self._luck, block, self._width)[row])
