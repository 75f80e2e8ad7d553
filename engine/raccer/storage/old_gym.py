"""What `import gym` gives a user's file where that package is not installed.

It is Gymnasium, with the parts of the old interface that Gymnasium has dropped.
"""

import sys
from types import SimpleNamespace
from typing import Any

import gymnasium
import numpy as np


def __getattr__(name: str) -> Any:
    return getattr(gymnasium, name)


class Generator(np.random.Generator):
    """Also with the methods of a RandomState, which `gym` gave at first."""

    def randint(self, low: Any, high: Any = None, size: Any = None, dtype: Any = int) -> Any:
        return self.integers(low, high, size, dtype)

    def rand(self, *shape: int) -> Any:
        return self.random(shape or None)

    def randn(self, *shape: int) -> Any:
        return self.standard_normal(shape or None)

    def random_sample(self, size: Any = None) -> Any:
        return self.random(size)


def _np_random(seed: int | None = None) -> tuple[Generator, int]:
    rng, used = gymnasium.utils.seeding.np_random(seed)
    return Generator(rng.bit_generator), used


class Env(gymnasium.Env[Any, Any]):
    reward_range = (-np.inf, np.inf)

    @property
    def np_random(self) -> np.random.Generator:
        if self._np_random is None:
            self._np_random, _ = _np_random()
        return self._np_random

    @np_random.setter
    def np_random(self, value: np.random.Generator) -> None:
        self._np_random = value

    def seed(self, seed: int | None = None) -> list[int]:
        self._np_random, used = _np_random(seed)
        return [used]


class Wrapper(gymnasium.Wrapper[Any, Any, Any, Any]):
    """It passes on whichever form of `reset` and `step` the environment inside has."""

    takes_four_values = False
    """Set on a class that has failed with Gymnasium's five."""

    def __init__(self, env: Any) -> None:
        is_old = isinstance(env, Env | FourValues) or getattr(env, "takes_four_values", False)
        super().__init__(FourValues(env) if self.takes_four_values and not is_old else env)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "env":
            raise AttributeError(name)
        if isinstance(self.env, gymnasium.Wrapper) and not hasattr(self.env, name):
            return self.env.get_wrapper_attr(name)
        return getattr(self.env, name)

    def reset(self, **options: Any) -> Any:
        return self.env.reset(**options)


class ObservationWrapper(Wrapper):
    def reset(self, **options: Any) -> Any:
        first = self.env.reset(**options)
        return (
            (self.observation(first[0]), first[1]) if has_info(first) else self.observation(first)
        )

    def step(self, action: Any) -> Any:
        observation, *rest = self.env.step(action)
        return self.observation(observation), *rest


class RewardWrapper(Wrapper):
    def step(self, action: Any) -> Any:
        observation, reward, *rest = self.env.step(action)
        return observation, self.reward(reward), *rest


class ActionWrapper(Wrapper):
    def step(self, action: Any) -> Any:
        return self.env.step(self.action(action))


class FourValues(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Shows an environment of today to a wrapper of the old kind."""

    _seed: int | None = None

    def seed(self, seed: int | None = None) -> None:
        self._seed = seed

    def reset(self) -> Any:  # type: ignore[override]
        seed, self._seed = self._seed, None
        return self.env.reset(seed=seed)[0]

    def step(self, action: Any) -> Any:
        observation, reward, terminated, truncated, info = self.env.step(action)
        if truncated:
            info = {**info, "TimeLimit.truncated": not terminated}
        return observation, reward, terminated or truncated, info


def has_info(result: Any) -> bool:
    """Whether this result of `reset` is an observation and an info."""
    return isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)


core = sys.modules[__name__]
utils = SimpleNamespace(
    seeding=SimpleNamespace(np_random=_np_random, RandomNumberGenerator=Generator),
    EzPickle=gymnasium.utils.EzPickle,
    colorize=gymnasium.utils.colorize,
)


def aliases() -> dict[str, Any]:
    """By the names under which they are imported."""
    same = {
        "gym" + name.removeprefix("gymnasium"): module
        for name, module in list(sys.modules.items())
        if name.startswith("gymnasium.")
    }
    return same | {
        "gym": core,
        "gym.core": core,
        "gym.utils": utils,
        "gym.utils.seeding": utils.seeding,
    }
