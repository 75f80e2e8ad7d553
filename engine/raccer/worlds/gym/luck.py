"""Every generator within an environment's reach, and how to read, set and seed it."""

import ctypes
import random
import sys
import threading
from collections import deque
from collections.abc import Collection, Hashable, Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from types import ModuleType
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from gymnasium import Space

from raccer.core.world import WorldError

Source: TypeAlias = Any
"""numpy's Generator or RandomState, Python's Random, or torch's Generator."""
STUCK_SECONDS = 5.0
"""How long one environment may keep the global generators from the others."""
_ALWAYS_THERE = {"random": random._inst, "numpy": np.random.mtrand._rand}


def is_source_type(kind: type) -> bool:
    is_torch = (kind.__module__, kind.__name__) == ("torch._C", "Generator")
    return is_torch or issubclass(kind, np.random.Generator | np.random.RandomState | random.Random)


def sources_in(values: Iterable[Any], depth: int) -> Iterator[Source]:
    for value in values:
        if is_source_type(type(value)):
            yield value
        elif not depth or callable(value) or isinstance(value, ModuleType | Space):
            continue
        elif isinstance(value, list | tuple | deque):
            yield from sources_in(value, depth - 1)
        elif isinstance(value, dict):
            yield from sources_in(value.values(), depth - 1)
        elif hasattr(value, "__dict__"):
            yield from sources_in(vars(value).values(), depth - 1)


def global_sources() -> dict[str, Source]:
    """By library. Only code that has imported torch can draw from it."""
    torch = sys.modules.get("torch")
    # While another thread imports it, reading its generator crashes the process.
    if torch is None or getattr(torch.__spec__, "_initializing", False):
        return _ALWAYS_THERE
    return {**_ALWAYS_THERE, "torch": torch.default_generator}


def position(source: Source) -> Hashable:
    """Changes exactly when something is drawn."""
    if isinstance(source, np.random.Generator):
        return _memory(source.bit_generator).raw
    if isinstance(source, np.random.RandomState):
        return _memory(source).raw, _memory(source._bit_generator).raw
    if isinstance(source, random.Random):
        return _memory(source).raw, getattr(source, "gauss_next", None)
    state: bytes = source.get_state().numpy().tobytes()
    return state


@lru_cache(maxsize=64)
def _memory(generator: object) -> ctypes.Array[ctypes.c_char]:
    """The object's own bytes hold its state. Asking for that takes a hundred times as long.

    They are only ever read, and only while the object is alive.
    """
    header = object.__basicsize__
    size = type(generator).__basicsize__ - header
    return (ctypes.c_char * size).from_address(id(generator) + header)


def _state_of(source: Source) -> Any:
    if isinstance(source, np.random.Generator):
        return source.bit_generator
    if isinstance(source, np.random.RandomState):
        return _in_lists(source.get_state(legacy=False))
    if isinstance(source, random.Random):
        return source.getstate()
    return position(source)


def _in_lists(state: Any) -> Any:
    """numpy sets a state from lists faster than from arrays."""
    if isinstance(state, dict):
        return {key: _in_lists(value) for key, value in state.items()}
    return state.tolist() if isinstance(state, np.ndarray) else state


def _set_state(source: Source, state: Any) -> None:
    if isinstance(source, np.random.Generator):
        rewire(source, state)
    elif isinstance(source, random.Random):
        source.setstate(state)
    elif isinstance(source, np.random.RandomState):
        source.set_state(state)
    else:
        torch = sys.modules["torch"]
        source.set_state(torch.frombuffer(bytearray(state), dtype=torch.uint8))


def _reseed(source: Source, seed: int) -> None:
    if isinstance(source, np.random.RandomState | random.Random):
        source.seed(seed % 2**32)
    else:
        source.manual_seed(seed)


def rewire(rng: np.random.Generator, bits: np.random.BitGenerator) -> None:
    """In place, since any part of an environment may hold the generator."""
    np.random.Generator.__init__(rng, bits)


class _AnySeed(np.random.SeedSequence):
    """For a generator whose state is set at once. Real seeding would be most of a copy's time."""

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> Any:
        if self.spawn_key:
            return super().generate_state(n_words, dtype)
        return np.zeros(n_words, dtype)


_ANY_SEED = _AnySeed(0)


def _copied_stream(stream: np.random.BitGenerator) -> np.random.BitGenerator:
    twin = type(stream)(_ANY_SEED)
    twin.state = stream.state
    return twin


def copied(source: Source) -> Source:
    """Goes on as `source` would. Several times faster than a deep copy."""
    if isinstance(source, np.random.Generator):
        return type(source)(_copied_stream(source.bit_generator))
    twin: Source
    if isinstance(source, np.random.RandomState):
        twin = np.random.RandomState(type(source._bit_generator)(_ANY_SEED))
    else:
        twin = random.Random(0) if isinstance(source, random.Random) else type(source)()
    _set_state(twin, _state_of(source))
    return twin


class Saved(NamedTuple):
    seed: int
    globals: dict[str, Any]
    states: list[tuple[Source, Any]]
    shares_streams: bool


class Luck:
    """The generators of one run of an environment.

    Copies share the streams of numpy's Generators until one is about to draw. Most steps of a
    search draw from a stream of their own, and so copy none.
    """

    def __init__(self) -> None:
        self.sources: list[Source] = []
        """Those that the environment and its wrappers hold."""
        self._seed, self._shares_streams = 0, False
        self.globals: dict[str, Any] = {}
        """The states of the global generators that it has drawn from. Replaced, never changed."""

    def seed(self, seed: int, bits: np.random.BitGenerator) -> None:
        """All of numpy's Generators draw from the one stream `bits`."""
        self._seed, self.globals, self._shares_streams = seed, {}, False
        for place, source in enumerate(self.sources):
            if isinstance(source, np.random.Generator):
                rewire(source, bits)
            else:
                _reseed(source, seed + place + 1)

    def saved(self) -> Saved:
        """To be restored after `seed`, which leaves the streams that it replaces as they are."""
        states = [(source, _state_of(source)) for source in self.sources]
        return Saved(self._seed, self.globals, states, self._shares_streams)

    def restore(self, saved: Saved) -> None:
        self._seed, self.globals, states, self._shares_streams = saved
        for source, state in states:
            _set_state(source, state)

    def position(self) -> object:
        self.unshare()  # A stream's copy has another position.
        return self.globals, [position(source) for source in self.sources]

    def copy(self) -> Self:
        twin = type(self)()
        twin._seed, twin.globals = self._seed, self.globals
        twin.sources = [
            type(source)(source.bit_generator)
            if isinstance(source, np.random.Generator)
            else copied(source)
            for source in self.sources
        ]
        self._shares_streams = twin._shares_streams = True
        return twin

    def unshare(self) -> None:
        """Before anything that may draw."""
        if self._shares_streams:
            generators = [each for each in self.sources if isinstance(each, np.random.Generator)]
            streams = {
                shared: _copied_stream(shared) for shared in {g.bit_generator for g in generators}
            }
            for generator in generators:
                rewire(generator, streams[generator.bit_generator])
            self._shares_streams = False

    @contextmanager
    def in_globals(self, names: Collection[str]) -> Iterator[None]:
        """Puts this run's luck into these global generators, and then the caller's back."""
        with _GLOBALS.held():
            sources = {name: source for name, source in global_sources().items() if name in names}
            callers = [(source, _state_at(source, position(source))) for source in sources.values()]
            for name, source in sources.items():
                if name in self.globals:
                    _set_state(source, self.globals[name])
                else:
                    _reseed(source, self._seed)
            before = {name: position(source) for name, source in sources.items()}
            try:
                yield
            finally:
                drawn = {n: _state_of(s) for n, s in sources.items() if position(s) != before[n]}
                if drawn:
                    self.globals = self.globals | drawn
                for source, state in callers:
                    _set_state(source, state)


@lru_cache(maxsize=3)
def _state_at(source: Source, position: Hashable) -> Any:
    """The caller's generators seldom move between two steps, and numpy's state is slow to read."""
    return _state_of(source)


class _Turns:
    """A lock that is taken away from a thread that is stuck, so that other worlds go on."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._holder: object | None = None

    @contextmanager
    def held(self) -> Iterator[None]:
        turn = object()
        with self._changed:
            while (holder := self._holder) is not None:
                if not self._changed.wait(STUCK_SECONDS) and self._holder is holder:
                    break
            self._holder = turn
        try:
            yield
        finally:
            with self._changed:
                if kept := self._holder is turn:
                    self._holder = None
                    self._changed.notify_all()
        if not kept:
            raise WorldError(
                f"A step that uses the global random generators took over {STUCK_SECONDS:g} s, "
                "and another took them over. Draw from self.np_random instead."
            )


_GLOBALS = _Turns()


@contextmanager
def keeping_globals() -> Iterator[None]:
    """Puts back the global generators, which a user's code often seeds as it is loaded."""
    with _GLOBALS.held():
        before = [(source, _state_of(source)) for source in global_sources().values()]
    try:
        yield
    finally:
        with _GLOBALS.held():
            for source, state in before:
                _set_state(source, state)
