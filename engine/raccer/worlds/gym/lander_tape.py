"""A quicker way back to a lander's state: Box2D alone, given the pushes that were recorded."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from raccer.core.world import State
from raccer.worlds.gym.runs import Run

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
