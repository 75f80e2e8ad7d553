"""Gymnasium's classic control tasks, simulated by their own code."""

from collections.abc import Sequence
from math import atan2, hypot, pi
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raccer.core.arrays import Floats
from raccer.core.errors import InputError
from raccer.core.world import Outcome, State
from raccer.english import in_words
from raccer.worlds.gym.base import FieldWorld
from raccer.worlds.gym.making import Env, Recipe

MAX_SPEED = 1_000.0
"""For a speed that the environment leaves unbounded."""


class ControlWorld(FieldWorld):
    deterministic = True

    def __init__(self, recipe: Recipe, env: Env) -> None:
        super().__init__(recipe, env)
        self.feature_ranges = self._ranges(self._core.observation_space)

    def _read(self, core: Any) -> State:
        return tuple(map(float, core.state))

    def _write(self, state: State) -> None:
        self._core.state = np.array(state, dtype=np.float64)
        self._core.steps_beyond_terminated = None

    def _unwrapped_observations(self, states: Sequence[State]) -> NDArray[Any]:
        return np.array([self.features(state) for state in states], dtype=np.float32)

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

    def picture(self, state: State) -> NDArray[np.uint8] | None:
        with self._lock:
            self._write(state)
            return self._rendered()


class CartPole(ControlWorld):
    action_names = ("LEFT", "RIGHT")
    field_names = ("cart position", "cart velocity", "pole angle", "pole angular velocity")


class MountainCar(ControlWorld):
    action_names = ("LEFT", "COAST", "RIGHT")
    field_names = ("position", "velocity")


class Acrobot(ControlWorld):
    """The state has two angles. The observation and the features have their cosines and sines."""

    action_names = ("CLOCKWISE", "COAST", "ANTICLOCKWISE")
    field_names = ("upper angle", "lower angle", "upper angular velocity", "lower angular velocity")

    def __init__(self, recipe: Recipe, env: Env) -> None:
        super().__init__(recipe, env)
        self.deterministic = not self._core.torque_noise_max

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
