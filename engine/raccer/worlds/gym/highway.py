"""highway-env, with its vehicles in metres and seconds."""

from importlib import import_module
from math import inf
from typing import Any

import numpy as np

from raccer.core.arrays import Floats
from raccer.core.world import Reading
from raccer.worlds.gym.adapter import Adapter
from raccer.worlds.gym.layers import Env, wrappers
from raccer.worlds.gym.pictures import Picture, keep_pygame_off_screen
from raccer.worlds.rules import signed

LANE_METRES = 4.0
MOTION = ("presence", "x", "y", "vx")
DRAWING_TASKS = ("intersection_env", "lane_keeping_env")
"""These add vehicles or noise as they go. The others draw only in their reset."""


class Highway(Adapter):
    hidden_draws = "kept"
    step_cost = 100
    checked_episodes, checked_steps = 1, 2
    readings_in_a_line = 4

    def __init__(self, env: Env) -> None:
        super().__init__(env)
        core, view = self.core, self.core.observation_type
        self.deterministic = not type(core).__module__.endswith(DRAWING_TASKS)
        named = getattr(core.action_type, "actions", None)
        steers = [getattr(core.action_type, way, False) for way in ("longitudinal", "lateral")]
        pedals = (name for name, has in zip(("throttle", "steering"), steers, strict=True) if has)
        self.actions = tuple(named.values() if isinstance(named, dict) else pedals)
        is_table = type(view).__name__ == "KinematicObservation" and not wrappers(env)
        self._columns: list[str] = list(view.features) if is_table else []
        self._is_scaled = is_table and view.normalize
        self._scales = dict(view.features_range or {}) if self._is_scaled else {}
        self._is_clipped = self._is_scaled and view.clip
        self._reads_as_road = is_table and not view.absolute and set(MOTION) <= set(self._columns)
        if is_table:
            self._vehicles = ["own car", *(f"car {n}" for n in range(1, view.vehicles_count))]
            names = (f"{car} {column}" for car in self._vehicles for column in self._columns)
            self.observations = tuple(names)

    def clock(self, core: Any) -> tuple[float, float] | None:
        """Its clock adds up rounding errors, and may then take one more step to run out."""
        duration, frequency = core.config.get("duration"), core.config["policy_frequency"]
        return (core.time, duration + (frequency != 1) / frequency / 2) if duration else None

    def summary(self, time_limit: int | None) -> tuple[str, ...]:
        config = self.core.config
        seconds = 1 / config["policy_frequency"]
        duration = min(config.get("duration") or inf, (time_limit or inf) * seconds)
        long = f" for {duration:g} seconds" if duration < inf else ""
        liked = ["speed"] * (config.get("high_speed_reward", 0) > 0)
        liked += ["keeping right"] * (config.get("right_lane_reward", 0) > 0)
        return (
            f"Drive{long} without a crash.",
            *([f"It is rewarded for {' and for '.join(liked)}."] if liked else []),
            f"An action lasts {seconds:.2g} s.",
        )

    def widths(self, of_space: Floats) -> Floats:
        """Scaled numbers are from −1 to 1, though their space says that it has no bounds."""
        return np.full(len(of_space), 2.0) if self._is_scaled else of_space

    def rendered(self, core: Any) -> Picture | None:
        keep_pygame_off_screen()
        core.config["offscreen_rendering"] = True
        core.viewer = import_module("highway_env.envs.common.graphics").EnvViewer(core)
        core.viewer.enabled = True  # It would draw black under SDL's dummy driver.
        try:
            return super().rendered(core)
        finally:
            core.viewer = None

    def readings(self, core: Any, numbers: Floats) -> tuple[Reading, ...] | None:
        """A line for each vehicle, from the observation alone."""
        if not self._reads_as_road:
            return None
        table = numbers.reshape(len(self._vehicles), -1).tolist()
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

    def clause(self, reading: Reading) -> str | None:
        if reading.name == "own car":
            return f"it drove in {reading.text}"
        return f"{reading.name} were gone" if reading.text == "none" else None
