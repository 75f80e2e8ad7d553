"""LunarLander. Box2D cannot be copied, so every state is replayed from its reset."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from raccer.core.world import State
from raccer.worlds.gym.adapter import rendered
from raccer.worlds.gym.general import GeneralWorld
from raccer.worlds.gym.layers import Env
from raccer.worlds.gym.restoring import ByReplay
from raccer.worlds.gym.runs import Run

FADE = 0.15
"""What one drawn frame takes from the life of a spark of exhaust."""
SPARK_STEPS = 8


class Lander(GeneralWorld):
    checked_episodes = 2
    pool_size = 256
    hidden_draws = "kept"
    summary = (
        "Land between the flags: +100. A crash costs 100.",
        "Being near, slow and level earns more.",
        "MAIN costs 0.3 a step, and a side engine 0.03.",
    )

    def _make_ready(self, env: Env) -> None:
        # A wrapper may keep something of each step. Those that change nothing are gone by now.
        self._tapes = env is env.unwrapped and not self._setup.has_user_code
        self._tape: tuple[int, list[Frame]] = (-1, [])
        """The seed and the steps of the episode that was last replayed."""

    def run_in(self, state: State) -> Run:
        """A review replays one episode thousands of times, and a tape takes a third as long."""
        if not (self._tapes and isinstance(self.restorer, ByReplay)):
            return super().run_in(state)
        run = self.restorer.run_towards(state)
        if len(run.history) > 1:
            run.play_on(state)
            return run
        seed, tape = self._tape
        frames = []
        for frame, code in zip(tape if seed == state[0] else (), state[1:], strict=False):
            if frame.code != code:
                break
            frames.append(frame)
        if len(frames) < 2:
            frames = []
        elif not wind_on(run, frames):
            self._tapes = False  # This version of the library keeps more than a tape holds.
            return super().run_in(state)
        if len(run.history) < len(state):
            self._tape = int(state[0]), frames + recorded(run, state)
        return run

    def _run_to_film(self, state: State) -> Run:
        return self.run_in(state[: max(1, len(state) - SPARK_STEPS)])

    def _play_on_film(self, run: Run, state: State) -> None:
        """The library makes sparks only with a render mode, and fades them only as it draws."""
        if len(state) - len(run.history) > SPARK_STEPS:
            run.core._clean_particles(True)
            run.play_on(state[:-SPARK_STEPS])
        run.core.render_mode = "rgb_array"
        while len(run.history) < len(state):
            run.play_on(state[: len(run.history) + 1])
            _fade(run.core, FADE)
            run.core._clean_particles(False)
        run.core.render_mode = None

    def _rendered(self, core: Any) -> NDArray[np.uint8] | None:
        _fade(core, -FADE)
        return rendered(core)


def _fade(core: Any, amount: float) -> None:
    for spark in core.particles:
        spark.ttl -= amount


PUSHES = ("ApplyLinearImpulse", "ApplyForceToCenter", "ApplyTorque")
FIELDS = ("prev_shaping", "wind_idx", "torque_idx")
"""What a step changes outside Box2D, besides the generator."""

Call = tuple[str, tuple[Any, ...]]


class Frame(NamedTuple):
    """One step: its calls into Box2D, and how it left the environment."""

    code: int
    calls: list[Call]
    fields: dict[str, Any]
    generator: dict[str, Any]
    seen: bytes


def recorded(run: Run, state: State) -> list[Frame]:
    """Play on to this state."""
    core, frames = run.core, []
    calls: list[Call] = []

    def note(name: str, call: Callable[..., object], *arguments: Any) -> None:
        calls.append((name, arguments))
        call(*arguments)

    watched = [*((core.lander, name) for name in PUSHES), (core.world, "Step")]
    for owner, name in watched:
        vars(owner)[name] = partial(note, name, getattr(owner, name))
    try:
        while len(run.history) < len(state):
            calls = []
            run.play_on(state[: len(run.history) + 1])
            fields = {name: vars(core)[name] for name in FIELDS if name in vars(core)}
            generator = core.np_random.bit_generator.state
            frames.append(Frame(run.history[-1], calls, fields, generator, run.seen.tobytes()))
    finally:
        for owner, name in watched:
            del vars(owner)[name]
    return frames


def wind_on(run: Run, frames: list[Frame]) -> bool:
    """From the reset, through two frames or more. Tells whether it came out as recorded.

    The last step is a real one, which gives the observation and the reward.
    """
    core, (*skipped, last) = run.core, frames
    methods = {name: getattr(core.lander, name) for name in PUSHES} | {"Step": core.world.Step}
    for frame in skipped:
        for name, arguments in frame.calls:
            methods[name](*arguments)
    vars(core).update(skipped[-1].fields)
    core.np_random.bit_generator.state = skipped[-1].generator
    run.history += [frame.code for frame in skipped]
    run.play_on((*run.history, last.code))
    return bool(run.seen.tobytes() == last.seen)
