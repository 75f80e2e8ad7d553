"""Gymnasium's classic control tasks: one step by their own code, and many by their equations."""

from collections.abc import Sequence
from itertools import chain, repeat
from math import atan2, degrees, hypot, pi
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from raccer.core.arrays import Bools, Floats, Ints
from raccer.core.choices import Action
from raccer.core.english import in_words
from raccer.core.errors import InputError
from raccer.core.world import Outcome, State
from raccer.worlds.gym.adapter import REACHING, STAYING_UP, UNJUDGED, Adapter
from raccer.worlds.gym.base import FieldWorld
from raccer.worlds.gym.layers import Env
from raccer.worlds.gym.making import Factory
from raccer.worlds.gym.pictures import Picture
from raccer.worlds.gym.spaces import Layout

MAX_VALUE = 1_000.0
"""For a speed or an angle that the environment leaves unbounded."""
LEAST_BATCH = 4
"""Fewer states are stepped faster one by one."""
ACROBOT_GRAVITY = 9.8


class Batch(NamedTuple):
    states: Floats
    rewards: Floats
    ended: Bools


class Control(Adapter):
    """Its equations read their constants from the environment, so a changed one is respected."""

    endings = REACHING
    deterministic = True
    hidden_draws = "none"
    fields: tuple[str, ...] = ()
    """The numbers of a state, where they are not those of an observation."""
    angles = 0
    """How many of the first fields are seen as a cosine and a sine."""

    def advanced(self, states: Floats, actions: Ints) -> Batch | None:
        return None

    def write(self, state: State) -> None:
        self.core.state = np.array(state, dtype=np.float64)

    def bounds(self) -> tuple[Floats, Floats]:
        space = self.core.observation_space
        return np.maximum(space.low, -MAX_VALUE), np.minimum(space.high, MAX_VALUE)

    def seen(self, states: Floats) -> Floats:
        if not (count := self.angles):
            return states
        seen = np.empty((len(states), states.shape[1] + count))
        seen[:, 0 : 2 * count : 2] = np.cos(states[:, :count])
        seen[:, 1 : 2 * count : 2] = np.sin(states[:, :count])
        seen[:, 2 * count :] = states[:, count:]
        return seen

    def typed(self, numbers: Sequence[float]) -> Sequence[float]:
        """A state may be typed as its observation."""
        if not self.angles or len(numbers) != len(self.observations):
            return numbers
        pairs = [numbers[at : at + 2] for at in range(0, 2 * self.angles, 2)]
        if any(abs(hypot(*pair) - 1) > 0.02 for pair in pairs):
            raise InputError(
                "An observation starts with the cosine and the sine of each angle here, and these "
                f"belong to no angle. Or give the {in_words(self.fields)}."
            )
        return [*(atan2(sine, cosine) for cosine, sine in pairs), *numbers[2 * self.angles :]]


class ControlWorld(FieldWorld):
    _adapter: Control

    def __init__(self, factory: Factory, env: Env, adapter: Control, limit: int | None) -> None:
        super().__init__(factory, env, adapter, limit)
        self.field_names = adapter.fields or adapter.observations
        self.deterministic, self.summary = adapter.deterministic, adapter.summary(limit)
        self.feature_ranges = self._ranges(Layout(self._core.observation_space).widths)
        self._equations_hold = self.deterministic and self._equations_agree()

    def _equations_agree(self) -> bool:
        """With the environment's own step, which another version or a user may have changed."""
        rng = np.random.default_rng(0)
        low, high = np.clip(self._adapter.bounds(), -4, 4)
        states = rng.uniform(low, high, size=(24, len(low)))
        actions = [self._actions.random(rng) for _ in states]
        if (batch := self._adapter.advanced(states, np.asarray(actions))) is None:
            return False
        own = super().step_many(states.tolist(), actions, rng)
        return all(np.allclose(batch[i], [o[i] for o in own], 0, 1e-9) for i in range(len(batch)))

    def step_many(
        self, states: Sequence[State], actions: Sequence[Action], rng: np.random.Generator
    ) -> list[Outcome]:
        if len(states) < LEAST_BATCH or not self._equations_hold:
            return super().step_many(states, actions, rng)
        batch = self._adapter.advanced(self._matrix(states), np.asarray(actions))
        assert batch is not None
        rows = zip(*batch.states.T.tolist(), strict=True)
        fields = zip(rows, batch.rewards.tolist(), batch.ended.tolist(), repeat(1.0))
        return list(map(tuple.__new__, repeat(Outcome), fields))  # Skips a Python call for each.

    def _matrix(self, states: Sequence[State]) -> Floats:
        width = len(self.field_names)
        numbers = np.fromiter(chain.from_iterable(states), np.float64, len(states) * width)
        return numbers.reshape(-1, width)

    def ending(self, outcome: Outcome) -> str:
        return self._adapter.ending(self._core, outcome.reward)

    def _read(self, core: Any) -> State:
        return tuple(map(float, core.state))

    def _write(self, state: State) -> None:
        self._adapter.write(state)

    def _unwrapped_observations(self, states: Sequence[State]) -> NDArray[Any]:
        return self._adapter.seen(self._matrix(states)).astype(np.float32)

    def features(self, state: State) -> Floats:
        row: Floats = self._adapter.seen(self._matrix([state]))[0]
        return row

    def step(self, state: State, action: Action, rng: np.random.Generator) -> Outcome:
        given = self._actions.given(self._actions.checked(action))
        with self._lock:
            self._adapter.write(state)
            self._core.np_random = rng
            _, reward, ended, _, _ = self._core.step(given)
            return Outcome(self._read(self._core), float(reward), bool(ended))

    def checked(self, numbers: Sequence[float]) -> State:
        numbers = self._adapter.typed(numbers)
        if len(numbers) != len(self.field_names):
            raise InputError(
                f"A state of {self.name} has {len(self.field_names)} numbers "
                f"({in_words(self.field_names)}), not {len(numbers)}."
            )
        for name, value, low, high in zip(
            self.field_names, numbers, *self._adapter.bounds(), strict=True
        ):
            # The bounds are single precision.
            if not float(low) - 1e-5 <= value <= float(high) + 1e-5:
                unit = " radians" if name.endswith("angle") else ""
                raise InputError(
                    f"The {name} is from {low:.4g} to {high:.4g}{unit}, not {value:g}."
                )
        return tuple(numbers)

    def show_state(self, state: State) -> str:
        return ", ".join(f"{name} {text}" for name, text in self.readings(state))

    def picture(self, state: State) -> Picture | None:
        with self._lock:
            self._adapter.write(state)
            return self._adapter.rendered(self._core)


class CartPole(Control):
    actions = ("LEFT", "RIGHT")
    observations = ("cart position", "cart velocity", "pole angle", "pole angular velocity")
    endings = STAYING_UP

    def summary(self, time_limit: int | None) -> tuple[str, ...]:
        core, long = self.core, f" for {time_limit:,} steps" if time_limit else ""
        return (
            f"Keep the pole up{long}, by pushing the cart.",
            "A fall costs 1." if core._sutton_barto_reward else "Each step earns 1.",
            f"It fails past {degrees(core.theta_threshold_radians):.3g}°, or "
            f"{core.x_threshold:g} from the centre.",
        )

    def write(self, state: State) -> None:
        self.core.state = np.array(state, dtype=np.float64)
        self.core.steps_beyond_terminated = None

    def advanced(self, states: Floats, actions: Ints) -> Batch:
        """The frictionless cart and pole of Barto, Sutton and Anderson."""
        env = self.core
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


class MountainCar(Control):
    actions = ("LEFT", "COAST", "RIGHT")
    observations = ("position", "velocity")

    def summary(self, time_limit: int | None) -> tuple[str, ...]:
        return (
            f"Reach the flag, at position {self.core.goal_position:g}.",
            "A step costs 1.",
            "The engine is weak, so the car must swing to gain speed.",
        )

    def advanced(self, states: Floats, actions: Ints) -> Batch:
        env = self.core
        pull = (actions - 1) * env.force - env.gravity * np.cos(3 * states[:, 0])
        speed = np.clip(states[:, 1] + pull, -env.max_speed, env.max_speed)
        place = np.clip(states[:, 0] + speed, env.min_position, env.max_position)
        speed[(place == env.min_position) & (speed < 0)] = 0
        arrived = (place >= env.goal_position) & (speed >= env.goal_velocity)
        return Batch(np.column_stack([place, speed]), np.full(len(states), -1.0), arrived)


class ContinuousMountainCar(Control):
    actions = ("force",)
    observations = MountainCar.observations

    def summary(self, time_limit: int | None) -> tuple[str, ...]:
        return (
            f"Reach the flag, at position {self.core.goal_position:g}: +100.",
            "A step costs a tenth of the force squared.",
            "The engine is weak, so the car must swing to gain speed.",
        )

    def write(self, state: State) -> None:
        """The environment keeps double precision after its reset, and single after a step."""
        single = np.array(state, dtype=np.float32)
        self.core.state = single if tuple(single.tolist()) == tuple(state) else np.array(state)


class Pendulum(Control):
    actions = ("torque",)
    observations = ("cos angle", "sin angle", "angular velocity")
    fields, angles = ("angle", "angular velocity"), 1
    endings = UNJUDGED

    def summary(self, time_limit: int | None) -> tuple[str, ...]:
        return (
            "Swing the pendulum up, and keep it there.",
            "Each step costs its angle from the top, squared.",
            "Speed and torque cost a little too.",
        )

    def write(self, state: State) -> None:
        self.core.state, self.core.last_u = np.array(state, dtype=np.float64), None

    def bounds(self) -> tuple[Floats, Floats]:
        high = np.array([MAX_VALUE, self.core.max_speed])
        return -high, high


class Acrobot(Control):
    actions = ("CLOCKWISE", "COAST", "ANTICLOCKWISE")
    fields = ("upper angle", "lower angle", "upper angular velocity", "lower angular velocity")
    observations = (*(f"{f} {angle}" for angle in fields[:2] for f in ("cos", "sin")), *fields[2:])
    angles = 2

    def __init__(self, env: Env) -> None:
        super().__init__(env)
        self.deterministic = not self.core.torque_noise_max

    def summary(self, time_limit: int | None) -> tuple[str, ...]:
        return (
            "Swing the free end above the line.",
            "A step costs 1.",
            "Only the middle joint has a motor.",
        )

    def bounds(self) -> tuple[Floats, Floats]:
        high = np.array([pi, pi, self.core.MAX_VEL_1, self.core.MAX_VEL_2])
        return -high, high

    def advanced(self, states: Floats, actions: Ints) -> Batch:
        """One fourth-order Runge-Kutta step, without torque noise."""
        env = self.core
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
