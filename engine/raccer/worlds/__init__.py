"""The built-in worlds, and Gymnasium's environments as worlds."""

from typing import Any

from raccer.types.errors import InputError
from raccer.types.world import World
from raccer.worlds.as_gymnasium import register_built_in_worlds
from raccer.worlds.builtin import BUILT_IN, built_in_world

register_built_in_worlds()


def load_world(name: str, /, **arguments: Any) -> World:
    """A built-in world with some rules changed, or a Gymnasium environment with its arguments."""
    if name.lower() in BUILT_IN:
        return built_in_world(name.lower(), arguments)
    raise InputError(f"There is no world {name!r}. Built in: {', '.join(BUILT_IN)}.")
