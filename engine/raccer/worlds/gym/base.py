"""What all worlds made from a Gymnasium environment share."""

import os
import threading
from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from raccer.core.arrays import Floats
from raccer.core.world import World
from raccer.worlds.gym.making import Env, Recipe, layers

SEEDS = 2**31
PASSIVE_WRAPPERS = (
    gymnasium.wrappers.OrderEnforcing,
    gymnasium.wrappers.PassiveEnvChecker,
    gymnasium.wrappers.TimeLimit,
    gymnasium.wrappers.RecordEpisodeStatistics,
)
UNBOUNDED = 1e30
"""Environments write "no bound" as infinity or as the largest float32."""
SPREAD_STEPS = 400


class GymWorld(World):
    def __init__(self, recipe: Recipe, env: Env) -> None:
        self.name, self.arguments = recipe.name, recipe.arguments
        self.time_limit = recipe.time_limit or self.time_limit
        self.observation_categories = _categories(env.observation_space)
        self._recipe, self._env = recipe, env
        self._core: Any = env.unwrapped
        self._lock = threading.RLock()
        """There is one environment, and every use of it starts by setting its state."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _remade, (type(self), self._recipe)

    def _as_array(self, observation: Any) -> NDArray[Any]:
        if isinstance(observation, Mapping) and "image" in observation and "mission" in observation:
            observation = observation["image"]  # MiniGrid's mission is text.
        elif isinstance(observation, Mapping | tuple) and not self.observation_categories:
            observation = spaces.flatten(self._env.observation_space, observation)
        return np.array(observation)

    def _rendered(self) -> NDArray[np.uint8] | None:
        if self._core.render_mode != "rgb_array":
            return None
        # Pictures are drawn off screen, from any thread, and SDL must leave Ctrl-C alone.
        os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
        os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")
        os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
        try:
            return np.array(self._core.render(), dtype=np.uint8, order="C")
        except (gymnasium.error.DependencyNotInstalled, ImportError):
            return None

    def _ranges(self, space: spaces.Box) -> Floats:
        """Each feature's bounds, or its spread in random play where it has none."""
        widths = (space.high.astype(np.float64) - space.low).ravel()
        if (widths >= UNBOUNDED).any():
            rng = np.random.default_rng(0)
            states = [self.start(rng)]
            for action in rng.integers(len(self.action_names), size=SPREAD_STEPS).tolist():
                outcome = self.step(states[-1], action, rng)
                states.append(self.start(rng) if outcome.ended else outcome.state)
            spread = np.ptp([self.features(state) for state in states], axis=0)
            widths = np.where(widths < UNBOUNDED, widths, spread)
        return np.where(widths > 0, widths, 1.0)


def _remade(kind: type[GymWorld], recipe: Recipe) -> GymWorld:
    return kind(recipe, recipe.make())


def _categories(space: spaces.Space[Any]) -> tuple[int, ...] | None:
    if isinstance(space, spaces.MultiDiscrete) and not space.start.any():
        return tuple(space.nvec.ravel().tolist())
    parts = space.spaces if isinstance(space, spaces.Tuple) else (space,)
    sizes = [int(part.n) for part in parts if isinstance(part, spaces.Discrete) and not part.start]
    return tuple(sizes) if len(sizes) == len(parts) else None


def active_wrappers(env: Env) -> list[Env]:
    """Those that change what the agent sees or what happens, outermost first."""
    return [layer for layer in list(layers(env))[:-1] if not isinstance(layer, PASSIVE_WRAPPERS)]
