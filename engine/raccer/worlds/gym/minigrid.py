"""MiniGrid, whose observation and hash do not identify its state."""

from types import MappingProxyType
from typing import Any

import gymnasium
import numpy as np

from raccer.core.arrays import Floats
from raccer.core.errors import InputError
from raccer.core.rollouts import GOAL, TIME_LIMIT
from raccer.core.world import Reading
from raccer.worlds.gym.adapter import FAILED, Adapter
from raccer.worlds.gym.layers import Env, layers
from raccer.worlds.gym.restoring import CLOCK, CONSTANT_TYPES
from raccer.worlds.gym.runs import Run

MAX_CELLS = 64 * 64
MAX_LAYOUT_DRAWS = 100_000
NOT_STATE = ("grid", "step_count", "_np_random", "_np_random_seed", "_raccer_sampler", CLOCK)
DIRECTIONS = ("right", "down", "left", "up")


class MiniGrid(Adapter):
    endings = MappingProxyType({GOAL: True, FAILED: False, TIME_LIMIT: False})
    samples_per_action = 5
    checked_episodes = 3
    reads_core = True
    has_distances = False
    subject = "it "

    def __init__(self, env: Env) -> None:
        super().__init__(env)
        if self.core.width * self.core.height > MAX_CELLS:
            raise InputError(f"A MiniGrid is limited to {MAX_CELLS:,} cells.")
        self.names_endings = True  # Every task is a subclass, and pays only for its mission.
        self.deterministic = "dynamicobstacles" not in type(self.core).__module__

    def prepare(self, env: Env) -> None:
        _limit_layout_draws(env.unwrapped)

    def summary(self, time_limit: int | None) -> tuple[str, ...]:
        return (
            "Carry out the mission. Sooner earns more, up to 1.",
            "LEFT and RIGHT turn, and FORWARD moves.",
            "The agent sees only the lit cells.",
        )

    def clock(self, core: Any) -> tuple[float, float]:
        return core.step_count, core.max_steps

    def ending(self, core: Any, reward: float) -> str:
        return GOAL if reward > 0 else FAILED

    def readings(self, core: Any, numbers: Floats) -> tuple[Reading, ...]:
        column, row = core.agent_pos
        return (
            Reading("position", f"row {row}, column {column}"),
            Reading("facing", DIRECTIONS[core.agent_dir]),
            Reading("ahead", _named(core.grid.get(*core.front_pos))),
            Reading("carrying", _named(core.carrying)),
            Reading("mission", str(core.mission)),
        )

    def clause(self, reading: Reading) -> str:
        verbs = {"position": "stood in", "facing": "faced", "carrying": "carried"}
        if reading.name == "ahead":
            return f"had {reading.text} ahead"
        return f"{verbs.get(reading.name, 'were told to')} {reading.text}"

    def fingerprint(self, run: Run) -> bytes | None:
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
            return None
        return repr((cells, others)).encode()


def _limit_layout_draws(core: Any) -> None:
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
            raise InputError("This MiniGrid has no room for what its arguments ask for.")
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
