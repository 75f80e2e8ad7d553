"""An environment as its wrappers and the task inside them, behind Gymnasium's interface."""

import copy
import inspect
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.wrappers import TimeLimit

from raccer.core.errors import InputError
from raccer.core.world import failure
from raccer.storage.old_gym import Wrapper as OldWrapper
from raccer.storage.old_gym import has_info

Env = gymnasium.Env[Any, Any]

LIBRARIES = (
    *("gymnasium", "minigrid", "highway_env", "ale_py", "stable_baselines3", "raccer"),
    *("builtins", "typing", "abc"),
)
RECORDERS = {
    "gymnasium": (
        *("Autoreset", "HumanRendering", "OrderEnforcing", "PassiveEnvChecker"),
        *("RecordEpisodeStatistics", "RecordVideo", "RenderCollection"),
    ),
    "stable_baselines3": ("Monitor",),
}
"""These wrappers check or record, and change nothing within an episode."""
MASK = "action_mask"
"""The key of `info` that says which actions are allowed."""
WITH_SPACES = """import gymnasium

class {name}WithSpaces({name}):
    observation_space = gymnasium.spaces.Box(-float("inf"), float("inf"), shape=(4,))
    action_space = gymnasium.spaces.Discrete(2)"""


def layers(env: Env) -> Iterator[Env]:
    """From the outermost wrapper to the environment itself."""
    while isinstance(env, gymnasium.Wrapper):
        yield env
        env = env.env
    yield env


def parts(env: Env) -> list[Any]:
    """The objects whose attributes make up the state: the layers, and what `Adapted` holds."""
    found: list[Any] = list(layers(env))
    return [*found, *layers(found[-1].inner)] if isinstance(found[-1], Adapted) else found


def package_of(kind: type) -> str:
    return kind.__module__.partition(".")[0]


def is_recorder(layer: Env) -> bool:
    return type(layer).__name__ in RECORDERS.get(package_of(type(layer)), ())


def wrappers(env: Env) -> list[Any]:
    """Those that change what the agent sees or what happens, outermost first."""
    outer = list(layers(env))[:-1]
    return [layer for layer in outer if not is_recorder(layer) and type(layer) is not TimeLimit]


def has_own_step(wrapper: Any) -> bool:
    """Whether it does more than map an observation, an action or a reward."""
    return bool(type(wrapper).step.__module__ != "gymnasium.core")


def simplified(env: Env) -> tuple[Env, int | None]:
    """Relinks `env` without its recorders, and takes out a TimeLimit that no wrapper can notice.

    The world keeps that limit itself, so that a typed state has the whole of it.
    """
    *outer, kept = layers(env)
    staying: list[Any] = []
    limits = []
    for layer in outer:
        noticed = any(has_own_step(w) or package_of(type(w)) not in LIBRARIES for w in staying)
        if type(layer) is TimeLimit and not noticed:
            limits.append(layer._max_episode_steps)
        elif not is_recorder(layer):
            staying.append(layer)
    for wrapper in reversed(staying):
        wrapper.env, kept = kept, wrapper
    return kept, min(limits, default=None)


def user_classes(env: Env) -> list[type]:
    kinds = [kind for part in parts(env) for kind in type(part).__mro__]
    return [kind for kind in kinds if package_of(kind) not in LIBRARIES]


def offered(env: Env, name: str) -> Any:
    """The attribute of the outermost layer that has it, or None."""
    found = (getattr(part, name, None) for part in parts(env))
    return next((value for value in found if value is not None), None)


def looks_like_environment(thing: Any) -> bool:
    return all(callable(getattr(thing, method, None)) for method in ("reset", "step"))


class _Modern:
    """Gymnasium's `reset` and `step`, from either form of each."""

    inner: Any

    def _reset(self, seed: int | None) -> tuple[Any, dict[str, Any]]:
        if all(takes(layer.reset, "seed") for layer in layers(self.inner)):
            result = self.inner.reset(seed=seed)
        else:
            if callable(getattr(self.inner, "seed", None)):
                self.inner.seed(seed)
            result = self.inner.reset()
        return result if has_info(result) else (result, {})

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


class Adapted(_Modern, gymnasium.Env[Any, Any]):
    """An environment written for `gym`, or in its manner."""

    def __init__(self, inner: Any) -> None:
        self.inner = inner
        self.observation_space = _converted(inner, "observation_space")
        self.action_space = _converted(inner, "action_space")
        self.metadata = dict(getattr(inner, "metadata", None) or {})

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "inner":
            raise AttributeError(name)
        return getattr(self.inner, name)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        return self._reset(seed)


class AdaptedWrappers(_Modern, gymnasium.Wrapper[Any, Any, Any, Any]):
    """Around wrappers written for `gym`, so that the environment inside them is still known."""

    inner = property(lambda self: self.env)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        return self._reset(seed)


class Modernising:
    """Makes environments with Gymnasium's interface. A spare one's step shows what they need."""

    def __init__(self, make: Callable[[], Any]) -> None:
        self._make = make
        self._is_current: bool | None = None

    def __call__(self) -> Env:
        if self._is_current is None:
            if not user_classes(spare := self._made()):
                self._is_current = True
                return spare
            self._is_current = _is_current(spare)
        env = self._made()
        if self._is_current:
            return env
        return AdaptedWrappers(env) if isinstance(env, gymnasium.Wrapper) else Adapted(env)

    def _made(self) -> Env:
        env: Env = self._make()
        if not looks_like_environment(env):
            raise InputError(f"That gives {type(env).__name__}, and not an environment.")
        return env


def _is_current(env: Any) -> bool:
    if not isinstance(env, gymnasium.Env):
        return False
    own_spaces = [getattr(env, name, None) for name in ("action_space", "observation_space")]
    if not all(isinstance(space, spaces.Space) for space in own_spaces):
        return False
    old = [type(w) for w in layers(env) if isinstance(w, OldWrapper) and not w.takes_four_values]
    method = "reset"
    try:
        if all(
            takes(layer.reset, "seed") and takes(layer.reset, "options") for layer in layers(env)
        ):
            if not has_info(first := env.reset(seed=0)):
                return False
            method = "step"
            return len(env.step(_allowed_action(env, first[1]))) == 5
        if old:
            AdaptedWrappers(env).reset(seed=0)
            env.step(_allowed_action(env, {}))
    except Exception as error:
        if isinstance(error, OSError) or not old:
            raise failure(type(env).__name__, method, error) from error
        for kind in old:
            kind.takes_four_values = True
    return False


def _allowed_action(env: Any, info: dict[str, Any]) -> Any:
    space = copy.deepcopy(env.action_space)
    if not isinstance(space, spaces.Discrete):
        space.seed(0)
        return space.sample()
    masks = offered(env, "action_masks")
    return int(space.start + np.argmax(masks() if callable(masks) else info.get(MASK, 0)))


def takes(method: Any, name: str) -> bool:
    parameters = _parameters(getattr(method, "__func__", method))
    return name in parameters or any(p.kind == p.VAR_KEYWORD for p in parameters.values())


@lru_cache(maxsize=64)
def _parameters(function: Any) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(function).parameters


def own_globals(kind: type) -> dict[str, Any]:
    """Of the module in which a class was written, which may go by another's name by now."""
    methods = (value for value in vars(kind).values() if inspect.isfunction(value))
    return next((m.__globals__ for m in methods if m.__module__ == kind.__module__), {})


def _converted(env: Any, attribute: str) -> spaces.Space[Any]:
    try:
        return _space(getattr(env, attribute))
    except (AttributeError, TypeError):
        name = type(env).__name__
        raise InputError(
            f"{name} needs an {attribute}. Add these lines to its file, with its own sizes, and "
            f"name the new class:\n\n{WITH_SPACES.format(name=name)}"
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
