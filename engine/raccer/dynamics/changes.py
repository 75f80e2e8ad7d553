"""Tells whether a user's world or agent has changed since its states were listed."""

import hashlib
import pickle
from collections.abc import Sequence
from typing import Any

from raccer.core.world import State, World

PROBED_STATES = 200


def attribute_digest(world: World) -> bytes:
    """Of the data on the world and on its classes. What cannot be pickled counts by identity."""
    digest = hashlib.sha256()
    for owner in (world, *type(world).__mro__):
        if owner is World:
            break
        for name, value in vars(owner).items():
            if not name.startswith("__"):
                digest.update(name.encode() + _content(value))
    return digest.digest()


def _content(value: Any) -> bytes:
    try:
        return str(id(value)).encode() if callable(value) else pickle.dumps(value)
    except Exception:
        return str(id(value)).encode()


def probed_states(states: Sequence[State]) -> Sequence[State]:
    return states[:: -(-len(states) // PROBED_STATES)]


def probe(world: World, states: Sequence[State]) -> list[object]:
    """Some transitions, which also show a change in a global or a closure."""
    actions = range(len(world.action_names))
    return [tuple(world.outcomes(state, action)) for state in states for action in actions]
