"""Saves and restores the attributes of an environment and its wrappers.

A deep copy would lose the state of an EzPickle environment, and its closures would still refer to
the original. These pickles never leave the process.
"""

import io
import pickle
from functools import lru_cache
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

import gymnasium
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils import EzPickle

from raccer.worlds.gym.layers import Env, parts
from raccer.worlds.gym.luck import SOURCE_TYPES, Luck, Source

CONSTANT_TYPES = (gymnasium.Space, EnvSpec, type, FunctionType, ModuleType)
SPECIAL_TYPES = (gymnasium.Env, EzPickle, *SOURCE_TYPES)

Attributes = list[dict[str, Any]]
"""Those of each part of an environment."""


class Snapshot(NamedTuple):
    content: bytes
    """Without the generators, so that equal situations have equal content."""
    constants: list[Any]
    """What is kept by reference, and not copied."""
    luck: Luck


class Unsaveable(Exception):
    pass


@lru_cache(maxsize=1024)
def _is_plain(kind: type) -> bool:
    return not issubclass(kind, CONSTANT_TYPES + SPECIAL_TYPES)


class _Saver(pickle.Pickler):
    """A constant's id is its place from 0 up, and a generator's is from −1 down."""

    def __init__(self, stream: io.BytesIO, constants: list[Any]) -> None:
        super().__init__(stream)
        self.constants = constants
        self.sources: list[Source] = []
        self._places = {id(constant): place for place, constant in enumerate(constants)}

    def persistent_id(self, value: Any) -> int | None:
        kind: type = type(value)
        if (place := self._places.get(id(value))) is not None or _is_plain(kind):
            return place
        if isinstance(value, SOURCE_TYPES):
            self.sources.append(value)
            place = -len(self.sources)
        elif isinstance(value, EzPickle):
            raise TypeError("copies of an EzPickle object lose their state")
        elif isinstance(value, CONSTANT_TYPES):
            self.constants.append(value)
            place = len(self.constants) - 1
        else:
            return None
        self._places[id(value)] = place
        return place


class _Loader(pickle.Unpickler):
    def __init__(self, snapshot: Snapshot, luck: Luck) -> None:
        super().__init__(io.BytesIO(snapshot.content))
        self._objects = [*snapshot.constants, *reversed(luck.sources)]

    def persistent_load(self, place: int) -> Any:
        return self._objects[place]


class Snapshots:
    def __init__(self, env: Env) -> None:
        self._parts = parts(env)
        # A transition table never changes, and takes milliseconds to copy.
        table = getattr(env.unwrapped, "P", None)
        self._constants = [*self._parts, *([table] if isinstance(table, dict) else [])]

    def save(self, luck: Luck) -> Snapshot:
        """Also tells `luck` of every generator that the environment holds."""
        saver = _Saver(stream := io.BytesIO(), list(self._constants))
        try:
            saver.dump([vars(part) for part in self._parts])
            luck.sources = saver.sources
            return Snapshot(stream.getvalue(), saver.constants, luck.copy())
        except Exception as error:
            raise Unsaveable(str(error)) from None

    def load(self, snapshot: Snapshot) -> tuple[Attributes, Luck]:
        luck = snapshot.luck.copy()
        return _Loader(snapshot, luck).load(), luck

    def install(self, attributes: Attributes) -> None:
        for part, own in zip(self._parts, attributes, strict=True):
            part.__dict__ = own
