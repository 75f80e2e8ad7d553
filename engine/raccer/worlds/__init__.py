"""The built-in worlds, and Gymnasium's environments as worlds."""

import inspect
import os
from collections.abc import Mapping
from typing import Any

from gymnasium.envs.registration import EnvSpec

from raccer.core.errors import InputError
from raccer.core.world import World, failure
from raccer.storage.user_code import Project, beside_its_data, is_python_file, split_source
from raccer.worlds.builtin import BUILT_IN, built_in_world, register_built_in_worlds
from raccer.worlds.files import choices, definition, environments_in, loaded, only_name
from raccer.worlds.gym import LIVE, live_world, registered_world
from raccer.worlds.gym.layers import looks_like_environment
from raccer.worlds.gym.making import (
    DETERMINISTIC,
    code_in,
    declares_determinism,
    find_spec,
    projects_of,
    suggestion,
)
from raccer.worlds.gym.spaces import ACTION_NAMES, given_names

__all__ = ["LIVE", "WORLD_TITLE", "code_in_world", "environments_in", "imports_code", "load_world"]

WORLD_TITLE = "world_title"
LONGEST_TITLE = 60

register_built_in_worlds()


def load_world(source: Any, /, **arguments: Any) -> World:
    """A built-in world with some rules changed, or an environment with its arguments.

    Args:
        source: A built-in world's name, a Gymnasium id, `FILE.py`, `FILE.py:Name`, `module:Name`,
            or an environment or a VecEnv, which is copied. `Name` is a class, an id, or a function
            that makes an environment. Naming a file or a module runs its code.
        **arguments: The rules of a built-in world, or an environment's own arguments and any of
            `wrapper`, `max_episode_steps`, `deterministic`, `action_names` and
            `observation_names`. With `world_title`, the window lists it under that name.
    """
    if (title := arguments.pop(WORLD_TITLE, None)) is not None:
        if not (title := str(title).strip()).isprintable() or len(title) > LONGEST_TITLE:
            raise InputError(f"A world's name is one line of at most {LONGEST_TITLE} characters.")
        world = load_world(source, **arguments)
        world.arguments = {**world.arguments, WORLD_TITLE: title}
        return world
    if isinstance(source, os.PathLike):
        source = str(source)
    if not isinstance(source, str):
        if isinstance(source, type) or not looks_like_environment(source):
            raise InputError("A world is a name with arguments, or one Gymnasium environment.")
        return live_world(source, arguments)
    if LIVE in arguments:
        raise InputError(f"This {source} was an object in Python, and no name can bring it back.")
    if not _names_code(source):
        return _named_world("", source.strip(), arguments)
    place, name = split_source(source)
    module = loaded(place)
    name = name or only_name(module, place)
    found, projects = definition(module, name), projects_of(module)
    if isinstance(found, EnvSpec):
        exact = found.id if found.id.lower() == name.lower() else name
        return registered_world(f"{place}:{exact}", found, arguments, projects)
    if found is not None:
        world = _own_world(found, f"{place}:{name}", arguments, projects)
        world.fingerprint = "".join(project.fingerprint for project in projects)
        return world
    if is_python_file(place) and find_spec(name) is None:
        raise InputError(f"There is no environment {name!r}. {choices(module, place)}")
    return _named_world(f"{place}:", name, arguments, projects)


def _named_world(
    prefix: str, name: str, arguments: Mapping[str, Any], projects: tuple[Project, ...] = ()
) -> World:
    for key, entry in BUILT_IN.items():
        if name.lower() in (key, entry.gymnasium_id.lower()):
            return built_in_world(key, arguments)
    if (spec := find_spec(name)) is not None:
        return registered_world(f"{prefix}{spec.id}", spec, arguments, projects)
    raise InputError(
        f"There is no world {name!r}.{suggestion(name)} Give a Gymnasium id, FILE.py, "
        f"module:Name, or one of {', '.join(BUILT_IN)}."
    )


def _own_world(
    kind: type[World], name: str, arguments: Mapping[str, Any], projects: tuple[Project, ...]
) -> World:
    own = {ACTION_NAMES, DETERMINISTIC} - (
        {DETERMINISTIC} & inspect.signature(kind).parameters.keys()
    )
    try:
        options = {key: value for key, value in arguments.items() if key not in own}
        world = beside_its_data(projects, lambda: kind(**options))
    except InputError:
        raise
    except TypeError as error:
        raise InputError(f"{name} cannot be made: {error}") from None
    except Exception as error:
        raise failure(name, "__init__", error) from error
    if not hasattr(world, "action_names"):
        raise InputError(f"{name} needs action_names, with a name for each action.")
    if (names := arguments.get(ACTION_NAMES)) is not None:
        world.action_names = given_names(names, len(world.action_names), ACTION_NAMES)
    if DETERMINISTIC in own and declares_determinism(arguments):
        world.deterministic = True
    world.name, world.arguments = name, arguments
    return world


def _names_code(name: str) -> bool:
    return ":" in name or is_python_file(name)


def code_in_world(name: str, arguments: Mapping[str, Any]) -> list[str]:
    """All that loading this world would run, by name."""
    return [name] * _names_code(name) + code_in(arguments)


def imports_code(name: str, arguments: Mapping[str, Any]) -> bool:
    """Whether loading this world would run a file or a module that its name or arguments choose."""
    return bool(code_in_world(name, arguments))
