"""An environment as its wrappers and the task inside them."""

from collections.abc import Iterator
from typing import Any

import gymnasium

from raccer.worlds.gym.old_api import Adapted

Env = gymnasium.Env[Any, Any]

LIBRARIES = ("gymnasium", "minigrid", "highway_env", "raccer", "builtins", "typing", "abc")
PASSIVE_WRAPPERS = {
    "gymnasium": (
        "Autoreset",
        "HumanRendering",
        "OrderEnforcing",
        "PassiveEnvChecker",
        "RecordEpisodeStatistics",
        "RecordVideo",
        "RenderCollection",
        "TimeLimit",
    ),
    "stable_baselines3": ("Monitor",),
}
"""They check, record or count, and change nothing within an episode."""


def layers(env: Env) -> Iterator[Env]:
    """From the outermost wrapper to the environment itself."""
    while isinstance(env, gymnasium.Wrapper):
        yield env
        env = env.env
    yield env


def parts(env: Env) -> list[Any]:
    """The objects whose attributes make up the state: the layers, and what an adapter holds."""
    found: list[Any] = list(layers(env))
    return [*found, found[-1].inner] if isinstance(found[-1], Adapted) else found


def package_of(kind: type) -> str:
    return kind.__module__.partition(".")[0]


def is_passive(layer: Env) -> bool:
    return type(layer).__name__ in PASSIVE_WRAPPERS.get(package_of(type(layer)), ())


def wrappers(env: Env) -> list[Any]:
    """Those that change what the agent sees or what happens, outermost first."""
    return [layer for layer in list(layers(env))[:-1] if not is_passive(layer)]


def without_passive_wrappers(env: Env) -> Env:
    """Relinks `env` itself. The world keeps the time limit, so that searches can ignore it."""
    kept: Env = env.unwrapped
    for wrapper in reversed(wrappers(env)):
        wrapper.env, kept = kept, wrapper
    return kept


def declared_time_limit(env: Env) -> int | None:
    limits = [vars(layer).get("_max_episode_steps") for layer in list(layers(env))[:-1]]
    return min(filter(None, limits), default=None)


def user_classes(env: Env) -> list[type]:
    kinds = [kind for part in parts(env) for kind in type(part).__mro__]
    return [kind for kind in kinds if package_of(kind) not in LIBRARIES]


def offered(env: Env, name: str) -> Any:
    """The attribute of the outermost layer that has it, or None."""
    found = (getattr(part, name, None) for part in parts(env))
    return next((value for value in found if value is not None), None)
