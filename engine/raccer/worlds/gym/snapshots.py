"""Saves and restores the attributes of an environment and its wrappers.

A deep copy would repeat the original's random draws, and would lose the state of an EzPickle
environment. These pickles never leave the process.
"""

import io
import pickle
import random
from functools import lru_cache
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils import EzPickle

from raccer.core.errors import InputError
from raccer.worlds.gym.making import Env, layers

GENERATOR = -1
CONSTANT_TYPES = (gymnasium.Space, EnvSpec, type, FunctionType, ModuleType)
SPECIAL_TYPES = (gymnasium.Env, EzPickle, np.random.Generator, np.random.RandomState, random.Random)


class Snapshot(NamedTuple):
    content: bytes
    constants: list[Any]
    """What is kept by reference, and not copied."""


@lru_cache(maxsize=1024)
def _is_plain(kind: type) -> bool:
    return not issubclass(kind, CONSTANT_TYPES + SPECIAL_TYPES)


class _Saver(pickle.Pickler):
    def __init__(self, stream: io.BytesIO, constants: list[Any]) -> None:
        super().__init__(stream)
        self.constants = constants
        self._places = {id(constant): place for place, constant in enumerate(constants)}

    def persistent_id(self, value: Any) -> int | None:
        kind: type = type(value)
        if (place := self._places.get(id(value))) is not None or _is_plain(kind):
            return place
        if isinstance(value, np.random.Generator):
            return GENERATOR
        if isinstance(value, np.random.RandomState | random.Random):
            raise TypeError("it is a random generator of its own, so draw from self.np_random")
        if isinstance(value, EzPickle):
            raise TypeError("it is an EzPickle object, whose copies lose their state")
        if not isinstance(value, CONSTANT_TYPES):
            return None
        self.constants.append(value)
        return len(self.constants) - 1


class _Loader(pickle.Unpickler):
    def __init__(self, snapshot: Snapshot, rng: np.random.Generator) -> None:
        super().__init__(io.BytesIO(snapshot.content))
        self._constants = [*snapshot.constants, rng]

    def persistent_load(self, place: int) -> Any:
        return self._constants[place]


class Snapshots:
    def __init__(self, env: Env, name: str) -> None:
        self._layers, self._name = list(layers(env)), name
        # A transition table never changes, and takes milliseconds to copy.
        table = getattr(env.unwrapped, "P", None)
        self._constants = [*self._layers, *([table] if isinstance(table, dict) else [])]

    def save(self) -> Snapshot:
        try:
            return self._pickled([vars(layer) for layer in self._layers])
        except Exception as error:
            raise InputError(
                f"The state of {self._name} cannot be saved, because of its attribute "
                f"{self._culprit()}: {error}. Write a raccer.World for it instead."
            ) from None

    def _pickled(self, value: Any) -> Snapshot:
        saver = _Saver(stream := io.BytesIO(), list(self._constants))
        saver.dump(value)
        return Snapshot(stream.getvalue(), saver.constants)

    def _culprit(self) -> str:
        for layer in self._layers:
            for name, value in vars(layer).items():
                try:
                    self._pickled(value)
                except Exception:
                    return f"{type(layer).__name__}.{name}"
        return "unknown"

    def restore(self, snapshot: Snapshot, rng: np.random.Generator) -> None:
        """Every numpy Generator in the environment becomes `rng`."""
        for layer, attributes in zip(self._layers, _Loader(snapshot, rng).load(), strict=True):
            layer.__dict__ = attributes
        self._layers[-1].np_random = rng
