"""What all worlds made from a Gymnasium environment share."""

import os
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from raccer.core.arrays import Floats
from raccer.core.world import World
from raccer.worlds.gym.layers import Env
from raccer.worlds.gym.making import Recipe
from raccer.worlds.gym.spaces import Layout

SEEDS = 2**31
UNBOUNDED = 1e30
"""Environments write "no bound" as infinity or as the largest float32."""
SPREAD_STEPS = 400


class GymWorld(World):
    remake: tuple[Callable[..., World], tuple[Any, ...]]
    """How a worker makes this world again."""

    def __init__(self, recipe: Recipe, env: Env) -> None:
        self.name, self.arguments = recipe.name, recipe.arguments
        self.time_limit = recipe.time_limit or self.time_limit
        self._layout = Layout(env.observation_space)
        self.observation_space = self._layout.space
        self.observation_categories = self._layout.categories
        self.first_action = int(getattr(env.action_space, "start", 0))
        self._recipe, self._env = recipe, env
        self._core: Any = env.unwrapped

    def __reduce__(self) -> tuple[Any, ...]:
        return self.remake

    def flat_observation(self, observation: NDArray[Any]) -> Floats:
        return self._layout.numbers(observation)

    def _ranges(self, widths: Floats) -> Floats:
        """The distance between each feature's bounds, or its spread in random play."""
        if (widths >= UNBOUNDED).any():
            rng = np.random.default_rng(0)
            features = [self.features(state := self.start(rng))]
            for action in rng.integers(len(self.action_names), size=SPREAD_STEPS).tolist():
                masks = self.action_masks([state])
                allowed = action if masks is None or masks[0, action] else int(masks[0].argmax())
                outcome = self.step(state, allowed, rng)
                state = self.start(rng) if outcome.ended else outcome.state
                features.append(self.features(state))
            widths = np.where(widths < UNBOUNDED, widths, np.ptp(features, axis=0))
        return np.where(widths > 0, widths, 1.0)


def draws_pictures(core: Any) -> bool:
    return "rgb_array" in core.metadata.get("render_modes", ())


def keep_pygame_off_screen() -> None:
    """Pictures are drawn from any thread, and SDL must leave Ctrl-C alone."""
    os.environ.setdefault("SDL_VIDEODRIVER", "offscreen")
    os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")


def rendered(core: Any) -> NDArray[np.uint8] | None:
    if not draws_pictures(core):
        return None
    keep_pygame_off_screen()
    mode, core.render_mode = core.render_mode, "rgb_array"
    try:
        frame = core.render()
    except (gymnasium.error.DependencyNotInstalled, ImportError, NotImplementedError):
        return None
    finally:
        core.render_mode = mode
    return np.array(frame[..., :3], dtype=np.uint8, order="C") if np.ndim(frame) == 3 else None
