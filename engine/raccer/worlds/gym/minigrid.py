"""MiniGrid, whose observation and hash do not identify its state."""

from collections.abc import Callable
from math import inf
from typing import Any

import gymnasium
import numpy as np

from raccer.core.errors import InputError
from raccer.core.world import State
from raccer.worlds.gym.base import active_wrappers
from raccer.worlds.gym.making import Env, Recipe
from raccer.worlds.gym.replay import ReplayWorld, Situation
from raccer.worlds.gym.snapshots import CONSTANT_TYPES, Snapshot

MAX_CELLS = 64 * 64
MAX_LAYOUT_DRAWS = 100_000
CLOCKS = ("step_count", "_np_random", "_np_random_seed")


class MiniGrid(ReplayWorld):
    samples_per_action = 5

    def __init__(self, recipe: Recipe, env: Env) -> None:
        core: Any = env.unwrapped
        if core.width * core.height > MAX_CELLS:
            raise InputError(f"A MiniGrid is limited to {MAX_CELLS:,} cells.")
        self._layers = [*active_wrappers(env), core]
        self._draws_left = inf
        core._rand_int = self._rationed(core._rand_int)
        super().__init__(recipe, env)
        self.time_limit = recipe.time_limit or core.max_steps
        # The library's random tasks draw in every step. Other people's may do so rarely.
        authors = {type(layer).__module__.partition(".")[0] for layer in self._layers}
        self.deterministic = not self._drew_in_check and authors <= {"minigrid", "gymnasium"}
        self._has_features, self.feature_ranges = False, None

    def _rationed(self, draw: Callable[[int, int], int]) -> Callable[[int, int], int]:
        """The library looks for a free cell for ever, even if there is none."""

        def rationed(low: int, high: int) -> int:
            self._draws_left -= 1
            if self._draws_left < 0:
                raise InputError(f"{self.name} has no room for what its arguments ask for.")
            return draw(low, high)

        return rationed

    def _reset(self, seed: int) -> tuple[Situation, np.random.Generator]:
        self._draws_left = MAX_LAYOUT_DRAWS
        try:
            return super()._reset(seed)
        finally:
            self._draws_left = inf

    def _names(self, count: int) -> tuple[str, ...]:
        if count > len(self._core.actions) or self._env.action_space is not self._core.action_space:
            return super()._names(count)
        return tuple(action.name.upper() for action in self._core.actions)[:count]

    def _essence(self, snapshot: Snapshot) -> bytes:
        """Without the clock, and however the numbers happen to be stored."""
        cells = [cell and _thing(cell) for cell in self._core.grid.grid]
        try:
            others = [
                _plain(value)
                for layer in self._layers
                for name, value in sorted(vars(layer).items())
                if name not in CLOCKS and name != "grid"
            ]
        except _Unfamiliar:
            return snapshot.content
        return repr((cells, others)).encode()

    def realistic(self, state: State) -> bool:
        return True  # Every state was reached by playing.


def _thing(thing: Any) -> tuple[Any, ...]:
    return thing.encode(), thing.contains and _thing(thing.contains)


def _plain(value: Any) -> Any:
    if value is None or isinstance(value, int | float | str):
        return value
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, (*CONSTANT_TYPES, gymnasium.Env)):
        return None
    if hasattr(value, "can_overlap"):
        return _thing(value), _plain(value.cur_pos)
    if isinstance(value, dict):
        return [(key, _plain(item)) for key, item in value.items()]
    raise _Unfamiliar


class _Unfamiliar(Exception):
    """Such as the progress of a BabyAI instruction. Only the whole snapshot is sure to hold it."""
