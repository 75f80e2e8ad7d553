"""LunarLander and BipedalWalker. Box2D cannot be copied, so a state is replayed from its reset."""

from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from types import MappingProxyType
from typing import Any, NamedTuple

from raccer.core.choices import Action
from raccer.core.rollouts import GOAL, TIME_LIMIT
from raccer.core.world import State
from raccer.worlds.gym.adapter import CRASHED, FELL, Adapter
from raccer.worlds.gym.layers import Env
from raccer.worlds.gym.pictures import Picture
from raccer.worlds.gym.restoring import ByReplay, Restorer, Snapshot
from raccer.worlds.gym.runs import Run, Setup

PUSHES = ("ApplyLinearImpulse", "ApplyForceToCenter", "ApplyTorque")
FIELDS = ("prev_shaping", "wind_idx", "torque_idx")
"""What a step changes outside Box2D, besides the generator and the legs' contacts."""
MAX_FRAMES = 20_000
FADE = 0.15
"""What one drawn frame takes from the life of a spark of exhaust."""
SPARK_STEPS = 8

Call = tuple[int, tuple[Any, ...]]
"""A place among the controls, and the arguments."""


class Frame(NamedTuple):
    """One step: its calls into Box2D, and how it left the environment."""

    calls: list[Call]
    fields: dict[str, Any]
    contacts: list[bool | None]
    generator: dict[str, Any]
    following: dict[tuple[Action, int], "Frame"]
    """By the action and the draw of each step that was recorded after it."""


class Box2DTask(Adapter):
    hidden_draws = "kept"
    checked_episodes = 2

    def fast_restorer(self, setup: Setup, env: Env) -> Restorer | None:
        is_bare = env is env.unwrapped  # A wrapper may keep something of each step.
        return ByTape(setup, self) if is_bare and self.is_library else None

    @abstractmethod
    def controls(self, core: Any) -> list[Callable[..., object]]:
        """All by which a step acts on Box2D. The first moves its world on."""

    @abstractmethod
    def recorded(self, core: Any, play: Callable[[], None]) -> list[Call]: ...


class ByTape(ByReplay):
    """Replays Box2D alone, by the calls that the same steps made before, in a third of the time."""

    def __init__(self, setup: Setup, task: Box2DTask) -> None:
        super().__init__(setup, task.pool_size, task.reuses)
        self._task, self._frames = task, 0
        self._tapes: dict[float, dict[tuple[Action, int], Frame]] = {}

    def run_towards(self, state: State, snapshot: Snapshot | None = None) -> Run:
        run, codes = super().run_towards(state), self.setup.codes
        if len(run.history) > 1 or len(state) == 1:
            return run
        if self._frames > MAX_FRAMES:
            self._tapes, self._frames = {}, 0
        following, frames = self._tapes.setdefault(state[0], {}), []
        # The last step is a real one, which gives the observation and the reward.
        for step in codes.steps(state[: -codes.stride]):
            if (frame := following.get(step)) is None:
                break
            frames.append(frame)
            following = frame.following
        if frames:
            self._fast_forward(run.core, frames)
            run.history = list(codes.after(state, len(frames)))
        for step in codes.steps(state[: -codes.stride], len(run.history)):
            reached = state[: len(run.history) + codes.stride]
            calls = self._task.recorded(run.core, partial(run.play_on, reached))
            if not run.terminated:
                following = following.setdefault(step, _frame(run.core, calls)).following
                self._frames += 1
        return run

    def _fast_forward(self, core: Any, frames: list[Frame]) -> None:
        controls, listener = self._task.controls(core), core.world.contactListener
        core.world.contactListener = None  # It is Python, and is called for every contact.
        for frame in frames:
            for control, arguments in frame.calls:
                controls[control](*arguments)
        core.world.contactListener = listener
        vars(core).update(frames[-1].fields)
        core.np_random.bit_generator.state = frames[-1].generator
        for leg, contact in zip(core.legs, frames[-1].contacts, strict=True):
            leg.ground_contact = contact


def _frame(core: Any, calls: list[Call]) -> Frame:
    fields = {name: vars(core)[name] for name in FIELDS if name in vars(core)}
    contacts = [getattr(leg, "ground_contact", None) for leg in core.legs]
    return Frame(calls, fields, contacts, core.np_random.bit_generator.state, {})


def _calls_of(methods: list[tuple[Any, str]], play: Callable[[], None]) -> list[Call]:
    calls: list[Call] = []

    def note(place: int, method: Callable[..., object], *arguments: Any) -> None:
        calls.append((place, arguments))
        method(*arguments)

    for place, (owner, name) in enumerate(methods):
        vars(owner)[name] = partial(note, place, getattr(owner, name))
    try:
        play()
    finally:
        for owner, name in methods:
            del vars(owner)[name]
    return calls


class Lander(Box2DTask):
    # The first leg is the one on the right of the picture.
    observations = (
        *("x", "height", "x speed", "y speed", "angle", "spin"),
        *("right leg down", "left leg down"),
    )
    endings = MappingProxyType({"landed": True, CRASHED: False, TIME_LIMIT: False})
    pool_size = 256
    steps_before_picture = SPARK_STEPS

    def __init__(self, env: Env) -> None:
        super().__init__(env)
        self.actions = (
            ("main", "side") if self.core.continuous else ("IDLE", "LEFT", "MAIN", "RIGHT")
        )

    def summary(self, time_limit: int | None) -> tuple[str, ...]:
        return (
            "Come to rest anywhere: +100. A crash costs 100.",
            "Being near the flags, slow and level earns more.",
            "The main engine fires above 0, and a side engine beyond ±0.5."
            if self.core.continuous
            else "MAIN costs 0.3 a step, and a side engine 0.03.",
        )

    def ending(self, core: Any, reward: float) -> str:
        return "landed" if reward > 0 else CRASHED

    def _methods(self, core: Any) -> list[tuple[Any, str]]:
        return [(core.world, "Step"), *((core.lander, name) for name in PUSHES)]

    def controls(self, core: Any) -> list[Callable[..., object]]:
        return [getattr(owner, name) for owner, name in self._methods(core)]

    def recorded(self, core: Any, play: Callable[[], None]) -> list[Call]:
        return _calls_of(self._methods(core), play)

    def play_to_picture(self, run: Run, state: State) -> None:
        """The library makes sparks only with a render mode, and fades them only as it draws."""
        codes, core = run.setup.codes, run.core
        last = codes.count(state)
        if last - codes.count(run.history) > SPARK_STEPS:
            core._clean_particles(True)
            run.play_on(codes.after(state, last - SPARK_STEPS))
        core.render_mode = "rgb_array"
        for steps in range(codes.count(run.history) + 1, last + 1):
            run.play_on(codes.after(state, steps))
            _fade(core, FADE)
            core._clean_particles(False)
        core.render_mode = None

    def rendered(self, core: Any) -> Picture | None:
        _fade(core, -FADE)
        return super().rendered(core)


def _fade(core: Any, amount: float) -> None:
    for spark in core.particles:
        spark.ttl -= amount


class Walker(Box2DTask):
    """It walks to the right, so its left leg is the far one, which is drawn first."""

    actions = ("left hip", "left knee", "right hip", "right knee")
    observations = (
        *("hull angle", "hull spin", "x speed", "y speed"),
        *(
            f"{side} {part}"
            for side in ("left", "right")
            for part in ("hip angle", "hip speed", "knee angle", "knee speed", "foot down")
        ),
        *(f"lidar {ray}" for ray in range(1, 11)),
    )
    endings = MappingProxyType({GOAL: True, TIME_LIMIT: True, FELL: False})
    deterministic = survival = True
    reuses = False
    step_cost = 3
    pool_size = 64

    def summary(self, time_limit: int | None) -> tuple[str, ...]:
        return (
            "Walk to the far end, which earns about 300 on the way.",
            "A fall costs 100.",
            "Each motor costs a little, by its torque.",
        )

    def ending(self, core: Any, reward: float) -> str:
        return FELL if reward == -100 else GOAL

    def controls(self, core: Any) -> list[Callable[..., object]]:
        kind = type(core.joints[0])
        setters = (kind.motorSpeed.fset, kind.maxMotorTorque.fset)
        return [core.world.Step, *(partial(s, joint) for joint in core.joints for s in setters)]

    def recorded(self, core: Any, play: Callable[[], None]) -> list[Call]:
        moved = _calls_of([(core.world, "Step")], play)
        motors = [n for j in core.joints for n in (j.motorSpeed, j.GetMaxMotorTorque())]
        return [*((place, (value,)) for place, value in enumerate(motors, 1)), *moved]

    def rendered(self, core: Any) -> Picture | None:
        core.lidar_render = 2 * len(core.lidar)  # Else a ray sweeps from one picture to the next.
        return super().rendered(core)
