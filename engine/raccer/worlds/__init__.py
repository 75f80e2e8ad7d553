"""The built-in worlds, and Gymnasium's environments as worlds."""

from collections.abc import Mapping
from typing import Any

import gymnasium

from raccer.core.errors import InputError
from raccer.core.world import World
from raccer.worlds.as_gymnasium import register_built_in_worlds
from raccer.worlds.builtin import BUILT_IN, built_in_world
from raccer.worlds.gym import LIVE, live_world, registered_world
from raccer.worlds.gym.making import (
    Env,
    find_spec,
    imported,
    is_trusted,
    similar_ids,
    wrapper_names,
)

register_built_in_worlds()


def load_world(source: str | Env, /, **arguments: Any) -> World:
    """A built-in world with some rules changed, or a Gymnasium environment with its arguments.

    `source` is a name, an id, `module:Id`, `module:WorldSubclass` or a live environment.
    """
    if isinstance(source, gymnasium.Env) and not arguments:
        return live_world(source)
    if not isinstance(source, str):
        raise InputError("A world is a name with arguments, or one Gymnasium environment alone.")
    if LIVE in arguments:
        raise InputError(f"This {source} was an object in Python, and no name can bring it back.")
    module, colon, name = source.strip().rpartition(":")
    if colon:
        found = getattr(imported(module), name, None)
        if isinstance(found, type) and issubclass(found, World):
            return _own_world(found, source, arguments)
    for key, entry in BUILT_IN.items():
        if name.lower() in (key, entry.gymnasium_id.lower()):
            return built_in_world(key, arguments)
    if (spec := find_spec(name)) is not None:
        return registered_world(f"{module}{colon}{spec.id}", spec, arguments)
    guess = f" Did you mean {' or '.join(similar)}?" if (similar := similar_ids(name)) else ""
    raise InputError(
        f"There is no world {name!r}.{guess} Give a Gymnasium id, module:Id, or one of "
        f"{', '.join(BUILT_IN)}."
    )


def _own_world(kind: type[World], name: str, arguments: Mapping[str, Any]) -> World:
    try:
        world = kind(**arguments)
    except TypeError as error:
        raise InputError(f"{name} cannot be made: {error}") from None
    world.name, world.arguments = name, arguments
    return world


def imports_code(name: str, arguments: Mapping[str, Any]) -> bool:
    """Whether loading this world would import a module that its name or arguments choose."""
    return ":" in name or not all(map(is_trusted, wrapper_names(arguments)))
