"""Saves and restores the attributes of an environment and its wrappers.

A deep copy would lose the state of an EzPickle environment, and its closures would still refer to
the original. These pickles never leave the process.
"""

import io
import pickle
from functools import lru_cache
from types import FunctionType, ModuleType
from typing import Any, NamedTuple, NoReturn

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


def _by_reference(place: int) -> NoReturn:
    """Only its name is pickled. The loader looks the place up instead of calling it."""
    raise NotImplementedError


class _Table:
    """Stands in for a transition table, which never changes and takes milliseconds to copy."""


class _Saver(pickle.Pickler):
    """A constant is saved as its place from 0 up, and a generator as its place from −1 down."""

    def __init__(self, stream: io.BytesIO, constants: list[Any], places: dict[int, int]) -> None:
        super().__init__(stream)
        self.constants, self._places = constants, places
        self.sources: list[Source] = []

    def reducer_override(self, value: Any) -> Any:
        """Unlike `persistent_id`, this is not called for numbers, text and plain containers."""
        if (place := self._places.get(id(value))) is not None:
            return _by_reference, (place,)
        kind: type = type(value)
        if _is_plain(kind) or value is _by_reference:
            return NotImplemented
        if isinstance(value, SOURCE_TYPES):
            self.sources.append(value)
            return _by_reference, (-len(self.sources),)
        if isinstance(value, EzPickle):
            raise TypeError("copies of an EzPickle object lose their state")
        if isinstance(value, CONSTANT_TYPES):
            self.constants.append(value)
            return _by_reference, (len(self.constants) - 1,)
        return NotImplemented


class _Loader(pickle.Unpickler):
    def __init__(self, snapshot: Snapshot, luck: Luck) -> None:
        super().__init__(io.BytesIO(snapshot.content))
        self._objects = [*snapshot.constants, *reversed(luck.sources)]

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == (__name__, _by_reference.__name__):
            return self._objects.__getitem__
        return super().find_class(module, name)


class Snapshots:
    def __init__(self, env: Env) -> None:
        self._parts = parts(env)
        self._table, self._stand_in = getattr(env.unwrapped, "P", None), _Table()
        self._constants = [*self._parts, self._table]
        originals = (*self._parts, self._stand_in)
        self._places = {id(original): place for place, original in enumerate(originals)}

    def _attributes_of(self, part: Any) -> dict[str, Any]:
        own: dict[str, Any] = vars(part)
        if not isinstance(self._table, dict):
            return own
        return {name: self._stand_in if v is self._table else v for name, v in own.items()}

    def save(self, luck: Luck) -> Snapshot:
        """Also tells `luck` of every generator that the environment holds."""
        saver = _Saver(stream := io.BytesIO(), list(self._constants), self._places)
        try:
            saver.dump([self._attributes_of(part) for part in self._parts])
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
