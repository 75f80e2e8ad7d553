"""Environments written for `gym`, or in its manner, behind Gymnasium's interface."""

import inspect
from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

import gymnasium
import numpy as np
from gymnasium import spaces

from raccer.core.errors import InputError
from raccer.core.world import failure

_IS_CURRENT: WeakKeyDictionary[type, bool] = WeakKeyDictionary()


def looks_like_environment(thing: Any) -> bool:
    return all(callable(getattr(thing, method, None)) for method in ("reset", "step"))


class Adapted(gymnasium.Env[Any, Any]):
    """Takes either form of `reset`, of `step` and of `render`, in any mixture."""

    def __init__(self, inner: Any) -> None:
        self.inner = inner
        self.action_space = _converted(inner, "action_space")
        self.observation_space = _converted(inner, "observation_space")
        self._takes_seed = _takes(inner.reset, "seed")
        self._takes_mode = _takes(getattr(inner, "render", self.close), "mode")
        described = getattr(inner, "metadata", None) or {}
        modes = described.get("render_modes") or described.get("render.modes") or []
        self.metadata = {**described, "render_modes": list(modes)}

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "inner":
            raise AttributeError(name)
        return getattr(self.inner, name)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        if not self._takes_seed and callable(getattr(self.inner, "seed", None)):
            self.inner.seed(seed)
        result = self.inner.reset(seed=seed) if self._takes_seed else self.inner.reset()
        return result if _has_info(result) else (result, {})

    def step(self, action: Any) -> Any:
        result: Any = tuple(self.inner.step(action))
        if len(result) == 5:
            return result
        if len(result) not in (3, 4):
            raise TypeError("it must return (observation, reward, terminated, truncated, info)")
        observation, reward, done = result[:3]
        info = result[3] if len(result) == 4 else {}
        cut = bool(done and isinstance(info, dict) and info.get("TimeLimit.truncated"))
        return observation, reward, bool(done) and not cut, cut, info

    def render(self) -> Any:
        if self._takes_mode:
            return self.inner.render(mode="rgb_array")
        self.inner.render_mode = "rgb_array"
        return self.inner.render()


def is_current(kind: type, make: Callable[[], Any]) -> bool:
    """Whether a class follows Gymnasium's interface, which one step of a spare instance shows."""
    if kind.__module__.startswith(("gymnasium.", "minigrid.", "highway_env.", "raccer.")):
        return True
    if kind not in _IS_CURRENT:
        _IS_CURRENT[kind] = _is_current(make())
    return _IS_CURRENT[kind]


def _is_current(env: Any) -> bool:
    if not isinstance(env, gymnasium.Env):
        return False
    own_spaces = [getattr(env, name, None) for name in ("action_space", "observation_space")]
    if not all(isinstance(space, spaces.Space) for space in own_spaces):
        return False
    if not isinstance(env.action_space, spaces.Discrete):
        return True  # It is refused for its actions.
    if not (_takes(env.reset, "seed") and _takes(env.reset, "options")):
        return False
    method = "reset"
    try:
        if not _has_info(env.reset(seed=0)):
            return False
        method = "step"
        allowed = env.action_masks() if hasattr(env, "action_masks") else [True]
        return len(env.step(int(env.action_space.start + np.argmax(allowed)))) == 5
    except Exception as error:
        raise failure(type(env).__name__, method, error) from error


def _takes(method: Any, name: str) -> bool:
    parameters = inspect.signature(method).parameters
    return name in parameters or any(p.kind == p.VAR_KEYWORD for p in parameters.values())


def _has_info(result: Any) -> bool:
    return isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)


def _converted(env: Any, attribute: str) -> spaces.Space[Any]:
    try:
        return _space(getattr(env, attribute))
    except (AttributeError, TypeError):
        raise InputError(
            f"{type(env).__name__} needs an {attribute} from gymnasium.spaces, such as Discrete(4)."
        ) from None


def _space(old: Any) -> spaces.Space[Any]:
    """By the name of its class, so that `gym` need not be installed."""
    if isinstance(old, spaces.Space):
        return old
    match type(old).__name__:
        case "Discrete":
            return spaces.Discrete(old.n, start=getattr(old, "start", 0))
        case "Box":
            return spaces.Box(old.low, old.high, old.shape, old.dtype)
        case "MultiDiscrete":
            return spaces.MultiDiscrete(old.nvec)
        case "MultiBinary":
            return spaces.MultiBinary(old.n)
        case "Tuple":
            return spaces.Tuple(map(_space, old.spaces))
        case "Dict":
            return spaces.Dict([(key, _space(part)) for key, part in old.spaces.items()])
    raise TypeError(old)
