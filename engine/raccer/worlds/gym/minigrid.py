"""MiniGrid, whose observation and hash do not identify its state."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

import gymnasium
import numpy as np

from raccer.core.arrays import Floats
from raccer.core.errors import InputError
from raccer.core.rollouts import GOAL, TIME_LIMIT, Rollout
from raccer.core.world import Reading, State
from raccer.worlds.gym.general import FAILED, GeneralWorld
from raccer.worlds.gym.layers import Env, layers
from raccer.worlds.gym.making import MAX_STEPS
from raccer.worlds.gym.replay_rollouts import ReplayRollout
from raccer.worlds.gym.runs import Run
from raccer.worlds.gym.snapshots import CONSTANT_TYPES, Snapshot

MAX_CELLS = 64 * 64
MAX_LAYOUT_DRAWS = 100_000
NOT_STATE = ("grid", "step_count", "_np_random", "_np_random_seed", "_raccer_sampler")
DIRECTIONS = ("right", "down", "left", "up")


class MiniGrid(GeneralWorld):
    samples_per_action = 5
    checked_episodes = 3
    endings: Mapping[str, bool | None] = MappingProxyType(
        {GOAL: True, FAILED: False, TIME_LIMIT: False}
    )
    summary = (
        "Carry out the mission. Sooner earns more, up to 1.",
        "LEFT and RIGHT turn, and FORWARD moves.",
        "The agent sees only the lit cells.",
    )

    def _make_ready(self, env: Env) -> None:
        if self._core.width * self._core.height > MAX_CELLS:
            raise InputError(f"A MiniGrid is limited to {MAX_CELLS:,} cells.")
        _limit_layout_draws(self._core, self.name)
        self.feature_ranges = None  # Its numbers are codes, with no distance between them.

    def _note_keys(self, keys: Any) -> None:
        pass

    def _set_time_limit(self, truncates: bool) -> None:
        with self._visiting((0,)) as run:
            self.time_limit = min(self._recipe.time_limit or MAX_STEPS, run.core.max_steps)

    def rollout(self, seed: int, state: State | None = None) -> Rollout:
        # The library truncates by itself, and BabyAI's limit differs from seed to seed.
        return ReplayRollout(self, seed, state, self._recipe.time_limit or MAX_STEPS)

    def _is_cut_short(self, run: Run) -> bool:
        return bool(run.truncated) and run.core.step_count < run.core.max_steps

    def ending_of(self, run: Run) -> str:
        return (GOAL if run.reward > 0 else FAILED) if run.terminated else TIME_LIMIT

    def features(self, state: State) -> Floats:
        return self.situation(state).moment.observation.astype(np.float64).ravel()

    def readings(self, state: State) -> tuple[Reading, ...]:
        with self._visiting(state) as run:
            core = run.core
            column, row = core.agent_pos
            return (
                Reading("position", f"row {row}, column {column}"),
                Reading("facing", DIRECTIONS[core.agent_dir]),
                Reading("ahead", _named(core.grid.get(*core.front_pos))),
                Reading("carrying", _named(core.carrying)),
                Reading("mission", str(core.mission)),
            )

    def _clause(self, reading: Reading) -> str:
        verbs = {"position": "stood in", "facing": "faced", "carrying": "carried"}
        if reading.name == "ahead":
            return f"had {reading.text} ahead"
        return f"{verbs.get(reading.name, 'were told to')} {reading.text}"

    def describe_change(self, before: State, after: State) -> str:
        same = self.readings(before) == self.readings(after)
        return ("" if same else "it ") + super().describe_change(before, after)

    def _essence(self, run: Run, snapshot: Snapshot) -> bytes:
        """Without the clock, and however the numbers happen to be stored."""
        cells = [cell and _thing(cell) for cell in run.core.grid.grid]
        try:
            others = [
                _plain(value)
                for layer in layers(run.env)
                for name, value in sorted(vars(layer).items())
                if name not in NOT_STATE
            ]
        except _Unfamiliar:
            return snapshot.content
        return repr((cells, others)).encode()

    def realistic(self, state: State) -> bool:
        return True  # Every state was reached by playing.


def _limit_layout_draws(core: Any, name: str) -> None:
    """The library looks for a free cell for ever, even if there is none."""
    lay_out, draw = core._gen_grid, core._rand_int
    left: int | None = None

    def limited_lay_out(width: int, height: int) -> None:
        nonlocal left
        left = MAX_LAYOUT_DRAWS
        try:
            lay_out(width, height)
        finally:
            left = None

    def counted_draw(low: int, high: int) -> Any:
        nonlocal left
        if left is not None and (left := left - 1) < 0:
            raise InputError(f"{name} has no room for what its arguments ask for.")
        return draw(low, high)

    core._gen_grid, core._rand_int = limited_lay_out, counted_draw


def _named(thing: Any) -> str:
    if thing is None:
        return "nothing"
    if thing.type == "door":
        state = "a locked" if thing.is_locked else "an open" if thing.is_open else "a closed"
        return f"{state} {thing.color} door"
    plain = {"wall": "a wall", "goal": "the goal", "lava": "lava"}
    return plain.get(thing.type, f"a {thing.color} {thing.type}")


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
