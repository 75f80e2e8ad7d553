"""highway-env, with its vehicles in metres and seconds."""

from functools import cached_property
from importlib import import_module
from math import ceil
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raccer.core.arrays import Floats
from raccer.core.world import Reading, State
from raccer.worlds.gym.adapter import keep_pygame_off_screen, rendered
from raccer.worlds.gym.general import GeneralWorld
from raccer.worlds.gym.layers import Env, wrappers
from raccer.worlds.rules import signed

LANE_METRES = 4.0
MOTION = ("presence", "x", "y", "vx")


class Highway(GeneralWorld):
    checked_episodes, checked_steps = 1, 2  # A step takes tens of milliseconds.
    readings_in_a_line = 4
    hidden_draws = "kept"

    def _make_ready(self, env: Env) -> None:
        view = self._core.observation_type
        is_table = type(view).__name__ == "KinematicObservation" and not wrappers(env)
        self._columns: list[str] = list(view.features) if is_table else []
        self._is_scaled = is_table and view.normalize
        self._scales = dict(view.features_range or {}) if self._is_scaled else {}
        self._is_clipped = self._is_scaled and view.clip
        self._reads_as_road = is_table and not view.absolute and set(MOTION) <= set(self._columns)
        if is_table:
            self._vehicles = ["own car", *(f"car {n}" for n in range(1, view.vehicles_count))]
            names = (f"{car} {column}" for car in self._vehicles for column in self._columns)
            self.observation_names = tuple(names)
        self._frequency = self._core.config["policy_frequency"]
        self._duration = self._core.config.get("duration")

    def _set_time_limit(self, truncates: bool) -> None:
        super()._set_time_limit(truncates=True)
        goal = "Drive without a crash."
        if self._duration and not self._recipe.time_limit:
            # The environment ends the episode itself, and its clock adds up rounding errors.
            self.time_limit = ceil(self._duration * self._frequency) + (self._frequency != 1)
            goal = f"Drive for {self._duration:g} seconds without a crash."
        rewards = self._core.config
        liked = ["speed"] * (rewards.get("high_speed_reward", 0) > 0)
        liked += ["keeping right"] * (rewards.get("right_lane_reward", 0) > 0)
        self.summary = (
            goal,
            *([f"It is rewarded for {' and for '.join(liked)}."] if liked else []),
            f"An action lasts {1 / self._frequency:.2g} s.",
        )

    @cached_property
    def feature_ranges(self) -> Floats | None:  # type: ignore[override]
        if self._is_scaled:  # From −1 to 1, though its space says that it has no bounds.
            return np.full(len(self._layout.names), 2.0)
        return super().feature_ranges

    def _rendered(self, core: Any) -> NDArray[np.uint8] | None:
        keep_pygame_off_screen()
        core.config["offscreen_rendering"] = True
        core.viewer = import_module("highway_env.envs.common.graphics").EnvViewer(core)
        core.viewer.enabled = True  # It would draw black under SDL's dummy driver.
        try:
            return rendered(core)
        finally:
            core.viewer = None

    def readings(self, state: State) -> tuple[Reading, ...]:
        """A line for each vehicle, from the observation alone."""
        if not self._reads_as_road:
            return super().readings(state)
        table = self.features(state).reshape(len(self._vehicles), -1).tolist()
        own, *others = [dict(zip(self._columns, row, strict=True)) for row in table]
        lane = round(self._unscaled(own, "y") / LANE_METRES) + 1
        speed = f"{self._unscaled(own, 'vx'):.0f} m/s{self._or_more(own, 'vx')}"
        texts = [f"lane {lane} at {speed}", *map(self._other_car, others)]
        return tuple(map(Reading, self._vehicles, texts))

    def _other_car(self, car: dict[str, float]) -> str:
        if not car["presence"]:
            return "none"
        ahead, faster = self._unscaled(car, "x"), round(self._unscaled(car, "vx"))
        lanes = round(self._unscaled(car, "y") / LANE_METRES)
        where = f"{abs(ahead):.0f} m{self._or_more(car, 'x')} {'ahead' if ahead >= 0 else 'behind'}"
        lane = f"{abs(lanes)} {'right' if lanes > 0 else 'left'}" if lanes else "same lane"
        speed = f"{signed(faster)} m/s" if faster else "same speed"
        return f"{where} ({lane}, {speed})"

    def _unscaled(self, car: dict[str, float], column: str) -> float:
        low, high = self._scales.get(column, (-1, 1))
        return float(low + (car[column] + 1) / 2 * (high - low))

    def _or_more(self, car: dict[str, float], column: str) -> str:
        return " or more" * (self._is_clipped and column in self._scales and abs(car[column]) == 1)

    def _clause(self, reading: Reading) -> str:
        if reading.name == "own car":
            return f"it drove in {reading.text}"
        gone = reading.text == "none"
        return f"{reading.name} were gone" if gone else super()._clause(reading)
