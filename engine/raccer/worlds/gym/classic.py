"""Gymnasium's classic control tasks: one step by their own code, and many by their equations."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from itertools import chain, repeat
from math import atan2, degrees, hypot, pi
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from raccer.core.arrays import Bools, Floats, Ints
from raccer.core.english import in_words
from raccer.core.errors import InputError
from raccer.core.rollouts import GOAL
from raccer.core.world import Outcome, State
from raccer.worlds.gym.adapter import rendered
from raccer.worlds.gym.fields import FieldWorld
from raccer.worlds.gym.layers import Env
from raccer.worlds.gym.making import Recipe
from raccer.worlds.gym.spaces import Layout
from raccer.worlds.gym.tasks import ACROBOT, CART_POLE, MOUNTAIN_CAR, REACHING

MAX_SPEED = 1_000.0
"""For a speed that the environment leaves unbounded."""
LEAST_BATCH = 4
"""Fewer states are stepped faster one by one."""


ACROBOT_GRAVITY = 9.8


class Batch(NamedTuple):
    states: Floats
    rewards: Floats
    ended: Bools


def cart_pole(env: Any, states: Floats, actions: Ints) -> Batch:
    """The frictionless cart and pole of Barto, Sutton and Anderson."""
    angle, spin = states[:, 2], states[:, 3]
    sine, cosine = np.sin(angle), np.cos(angle)
    push = np.where(actions == 1, env.force_mag, -env.force_mag)
    drive = (push + env.polemass_length * spin**2 * sine) / env.total_mass
    inertia = env.length * (4 / 3 - env.masspole * cosine**2 / env.total_mass)
    turning = (env.gravity * sine - cosine * drive) / inertia
    sliding = drive - env.polemass_length * turning * cosine / env.total_mass
    reached = states.copy()
    reached[:, 1::2] += env.tau * np.column_stack([sliding, turning])
    speeds = states if env.kinematics_integrator == "euler" else reached
    reached[:, 0::2] += env.tau * speeds[:, 1::2]
    off_track = np.abs(reached[:, 0]) > env.x_threshold
    fell = off_track | (np.abs(reached[:, 2]) > env.theta_threshold_radians)
    rewards = np.where(fell, -1.0, 0.0) if env._sutton_barto_reward else np.ones(len(states))
    return Batch(reached, rewards, fell)


def mountain_car(env: Any, states: Floats, actions: Ints) -> Batch:
    pull = (actions - 1) * env.force - env.gravity * np.cos(3 * states[:, 0])
    speed = np.clip(states[:, 1] + pull, -env.max_speed, env.max_speed)
    place = np.clip(states[:, 0] + speed, env.min_position, env.max_position)
    speed[(place == env.min_position) & (speed < 0)] = 0
    arrived = (place >= env.goal_position) & (speed >= env.goal_velocity)
    return Batch(np.column_stack([place, speed]), np.full(len(states), -1.0), arrived)


def acrobot(env: Any, states: Floats, actions: Ints) -> Batch:
    """One fourth-order Runge-Kutta step, without torque noise."""
    torque, start = np.asarray(env.AVAIL_TORQUE)[actions], np.ascontiguousarray(states.T)
    slopes = [_acrobot_rates(env, start, torque)]
    for span in (env.dt / 2, env.dt / 2, env.dt):
        slopes.append(_acrobot_rates(env, start + span * slopes[-1], torque))
    reached = start + env.dt / 6 * (slopes[0] + 2 * slopes[1] + 2 * slopes[2] + slopes[3])
    angles, fastest = reached[:2], np.array([[env.MAX_VEL_1], [env.MAX_VEL_2]])
    angles -= 2 * pi * np.round(angles / (2 * pi))
    reached[2:] = np.clip(reached[2:], -fastest, fastest)
    raised = -np.cos(angles[0]) - np.cos(angles[0] + angles[1]) > 1
    return Batch(reached.T, np.where(raised, 0.0, -1.0), raised)


def _acrobot_rates(env: Any, state: Floats, torque: Floats) -> Floats:
    """The double pendulum of Sutton and Barto's book, or of Sutton's 1996 paper."""
    upper, lower, upper_spin, lower_spin = state
    length, mass, centre = env.LINK_LENGTH_1, env.LINK_MASS_2, env.LINK_COM_POS_2
    coupling = mass * length * centre
    aligned, bent = coupling * np.cos(lower), coupling * np.sin(lower)
    lower_inertia = mass * centre**2 + env.LINK_MOI
    upper_inertia = env.LINK_MASS_1 * env.LINK_COM_POS_1**2 + env.LINK_MOI + mass * length**2
    whole, shared = upper_inertia + lower_inertia + 2 * aligned, lower_inertia + aligned
    lower_load = mass * centre * ACROBOT_GRAVITY * np.sin(upper + lower)
    upper_weight = (env.LINK_MASS_1 * env.LINK_COM_POS_1 + mass * length) * ACROBOT_GRAVITY
    swing = bent * lower_spin * (lower_spin + 2 * upper_spin)
    whole_load = upper_weight * np.sin(upper) + lower_load - swing
    net = torque + shared / whole * whole_load - lower_load
    if env.book_or_nips != "nips":
        net -= bent * upper_spin**2
    lower_rate = net / (lower_inertia - shared**2 / whole)
    upper_rate = -(shared * lower_rate + whole_load) / whole
    return np.array([upper_spin, lower_spin, upper_rate, lower_rate])


class ControlWorld(FieldWorld):
    deterministic = True
    endings: Mapping[str, bool | None] = REACHING

    def __init__(self, recipe: Recipe, env: Env) -> None:
        super().__init__(recipe, env)
        self.feature_ranges = self._ranges(Layout(self._core.observation_space).widths)
        self._equations_hold = self.deterministic and self._equations_agree()

    @abstractmethod
    def _advanced(self, states: Floats, actions: Ints) -> Batch: ...

    def _equations_agree(self) -> bool:
        """With the environment's own step, which another version or a user may have changed."""
        rng = np.random.default_rng(0)
        low, high = np.clip(self._bounds(), -4, 4)
        states = rng.uniform(low, high, size=(24, len(low)))
        actions = rng.integers(len(self.action_names), size=len(states))
        own = super().step_many(states.tolist(), actions.tolist(), rng)
        batch = self._advanced(states, actions)
        return all(np.allclose(batch[i], [o[i] for o in own], 0, 1e-9) for i in range(len(batch)))

    def step_many(
        self, states: Sequence[State], actions: Sequence[int], rng: np.random.Generator
    ) -> list[Outcome]:
        if len(states) < LEAST_BATCH or not self._equations_hold:
            return super().step_many(states, actions, rng)
        reached, rewards, ended = self._advanced(self._matrix(states), np.asarray(actions))
        rows = zip(*reached.T.tolist(), strict=True)
        fields = zip(rows, rewards.tolist(), ended.tolist(), repeat(1.0))
        return list(map(tuple.__new__, repeat(Outcome), fields))  # Skips a Python call for each.

    def _matrix(self, states: Sequence[State]) -> Floats:
        width = len(self.field_names)
        numbers = np.fromiter(chain.from_iterable(states), np.float64, len(states) * width)
        return numbers.reshape(-1, width)

    def ending(self, outcome: Outcome) -> str:
        return GOAL

    def _read(self, core: Any) -> State:
        return tuple(map(float, core.state))

    def _write(self, state: State) -> None:
        self._core.state = np.array(state, dtype=np.float64)
        self._core.steps_beyond_terminated = None

    def _unwrapped_observations(self, states: Sequence[State]) -> NDArray[Any]:
        return self._matrix(states).astype(np.float32)

    def _bounds(self) -> tuple[Floats, Floats]:
        space = self._core.observation_space
        return np.maximum(space.low, -MAX_SPEED), np.minimum(space.high, MAX_SPEED)

    def step(self, state: State, action: int, rng: np.random.Generator) -> Outcome:
        with self._lock:
            self._write(state)
            self._core.np_random = rng
            _, reward, ended, _, _ = self._core.step(action)
            return Outcome(self._read(self._core), float(reward), bool(ended))

    def checked(self, numbers: Sequence[float]) -> State:
        if len(numbers) != len(self.field_names):
            raise InputError(
                f"A state of {self.name} has {len(self.field_names)} numbers "
                f"({in_words(self.field_names)}), not {len(numbers)}."
            )
        for name, value, low, high in zip(self.field_names, numbers, *self._bounds(), strict=True):
            # The bounds are single precision.
            if not float(low) - 1e-5 <= value <= float(high) + 1e-5:
                unit = " radians" if name.endswith("angle") else ""
                raise InputError(
                    f"The {name} is from {low:.4g} to {high:.4g}{unit}, not {value:g}."
                )
        return tuple(numbers)

    def show_state(self, state: State) -> str:
        return ", ".join(f"{name} {text}" for name, text in self.readings(state))

    def picture(self, state: State) -> NDArray[np.uint8] | None:
        with self._lock:
            self._write(state)
            return rendered(self._core)


class CartPole(ControlWorld):
    action_names = CART_POLE.actions
    field_names = CART_POLE.observations
    endings = CART_POLE.endings

    def __init__(self, recipe: Recipe, env: Env) -> None:
        super().__init__(recipe, env)
        core = self._core
        self.summary = (
            f"Keep the pole up for {self.horizon:,} steps, by pushing the cart.",
            "A fall costs 1." if core._sutton_barto_reward else "Each step earns 1.",
            f"It fails past {degrees(core.theta_threshold_radians):.3g}°, or "
            f"{core.x_threshold:g} from the centre.",
        )

    def _advanced(self, states: Floats, actions: Ints) -> Batch:
        return cart_pole(self._core, states, actions)

    def ending(self, outcome: Outcome) -> str:
        return "fell"


class MountainCar(ControlWorld):
    action_names = MOUNTAIN_CAR.actions
    field_names = MOUNTAIN_CAR.observations

    def __init__(self, recipe: Recipe, env: Env) -> None:
        super().__init__(recipe, env)
        self.summary = (
            f"Reach the flag, at position {self._core.goal_position:g}.",
            "A step costs 1.",
            "The engine is weak, so the car must swing to gain speed.",
        )

    def _advanced(self, states: Floats, actions: Ints) -> Batch:
        return mountain_car(self._core, states, actions)


class Acrobot(ControlWorld):
    """The state has two angles. The observation and the features have their cosines and sines."""

    action_names = ACROBOT.actions
    field_names = ("upper angle", "lower angle", "upper angular velocity", "lower angular velocity")
    summary = (
        "Swing the free end above the line.",
        "A step costs 1.",
        "Only the middle joint has a motor.",
    )

    def __init__(self, recipe: Recipe, env: Env) -> None:
        super().__init__(recipe, env)
        self.deterministic = not self._core.torque_noise_max
        self._equations_hold &= self.deterministic

    def _advanced(self, states: Floats, actions: Ints) -> Batch:
        return acrobot(self._core, states, actions)

    def _unwrapped_observations(self, states: Sequence[State]) -> NDArray[Any]:
        matrix = self._matrix(states)
        seen = np.empty((len(matrix), 6), dtype=np.float32)
        seen[:, 0:4:2], seen[:, 1:4:2] = np.cos(matrix[:, :2]), np.sin(matrix[:, :2])
        seen[:, 4:] = matrix[:, 2:]
        return seen

    def _bounds(self) -> tuple[Floats, Floats]:
        high = np.array([pi, pi, self._core.MAX_VEL_1, self._core.MAX_VEL_2])
        return -high, high

    def features(self, state: State) -> Floats:
        upper, lower, *speeds = state
        return np.array([np.cos(upper), np.sin(upper), np.cos(lower), np.sin(lower), *speeds])

    def checked(self, numbers: Sequence[float]) -> State:
        if len(numbers) == 6:
            pairs = (numbers[0:2], numbers[2:4])
            if any(abs(hypot(*pair) - 1) > 0.02 for pair in pairs):
                raise InputError(
                    f"An observation of {self.name} starts with the cosine and the sine of each "
                    "angle, and these belong to no angle. Or give the two angles and two speeds."
                )
            numbers = [*(atan2(sine, cosine) for cosine, sine in pairs), *numbers[4:]]
        return super().checked(numbers)
