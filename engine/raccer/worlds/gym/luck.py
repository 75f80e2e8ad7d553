"""Every source of randomness that an environment draws from, and how to set it."""

import dis
import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import BuiltinMethodType, FunctionType, MethodType, ModuleType
from typing import Any, Self

import numpy as np

from raccer.core.world import WorldError

Source = np.random.Generator | np.random.RandomState | random.Random
SOURCE_TYPES = (np.random.Generator, np.random.RandomState, random.Random)
GlobalState = tuple[Any, Any]
"""Of the modules `random` and `np.random`."""
STUCK_SECONDS = 5.0
"""How long one environment may keep the global generators from the others."""


class _AnySeed(np.random.SeedSequence):
    """For a generator whose state is set at once. Real seeding would be most of a copy's time."""

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> Any:
        if self.spawn_key:
            return super().generate_state(n_words, dtype)
        return np.zeros(n_words, dtype)


_ANY_SEED = _AnySeed(0)


def copied(rng: np.random.Generator) -> np.random.Generator:
    """Goes on as `rng` would. Several times faster than a deep copy."""
    bits = type(rng.bit_generator)(_ANY_SEED)
    bits.state = rng.bit_generator.state
    return np.random.Generator(bits)


def other_luck(luck: int) -> np.random.Generator:
    """Its draws are not those of any episode's seed."""
    return np.random.default_rng([luck, 0, 2])


def rewire(rng: np.random.Generator, bits: np.random.BitGenerator) -> None:
    """In place, since any part of an environment may hold the generator."""
    np.random.Generator.__init__(rng, bits)


def _state_of(source: Source) -> Any:
    if isinstance(source, np.random.Generator):
        return source.bit_generator
    if isinstance(source, random.Random):
        return source.getstate()
    return _in_lists(source.get_state(legacy=False))


def _set_state(source: Source, state: Any) -> None:
    if isinstance(source, np.random.Generator):
        rewire(source, state)
    elif isinstance(source, random.Random):
        source.setstate(state)
    else:
        source.set_state(state)


def _comparable(source: Source) -> object:
    state = _state_of(source)
    if not isinstance(state, np.random.BitGenerator):
        return state
    return state.state if isinstance(state, np.random.PCG64) else _in_lists(state.state)


def _in_lists(state: Any) -> Any:
    """Unlike arrays, lists can be compared with ==, and numpy sets a state from them faster."""
    if isinstance(state, dict):
        return {key: _in_lists(value) for key, value in state.items()}
    return state.tolist() if isinstance(state, np.ndarray) else state


def _copied_legacy(source: np.random.RandomState | random.Random) -> Source:
    twin: Source = random.Random(0)
    if isinstance(source, np.random.RandomState):
        twin = np.random.RandomState(type(source._bit_generator)(_ANY_SEED))
    _set_state(twin, _state_of(source))
    return twin


class Luck:
    """The generators of one run of an environment."""

    def __init__(self, uses_globals: bool) -> None:
        self.sources: list[Source] = []
        """Those that the environment and its wrappers hold."""
        self.uses_globals = uses_globals
        self._globals: GlobalState | int = 0
        """A number is a seed that has not been drawn from yet."""

    def seed(self, seed: int, bits: np.random.BitGenerator) -> None:
        """All of numpy's Generators share the one stream `bits`."""
        self._globals = seed
        for place, source in enumerate(self.sources):
            if isinstance(source, np.random.Generator):
                rewire(source, bits)
            else:
                source.seed((seed + place + 1) % 2**32)

    def saved(self) -> tuple[Any, list[tuple[Source, Any]]]:
        """To be restored after `seed`, which leaves the streams that it replaces as they are."""
        return self._globals, [(source, _state_of(source)) for source in self.sources]

    def restore(self, saved: tuple[Any, list[tuple[Source, Any]]]) -> None:
        self._globals, states = saved
        for source, state in states:
            _set_state(source, state)

    def position(self) -> object:
        """Changes exactly when something is drawn."""
        return id(self._globals), [_comparable(source) for source in self.sources]

    def copy(self) -> Self:
        twin = type(self)(self.uses_globals)
        twin._globals = self._globals
        streams: dict[int, np.random.BitGenerator] = {}
        for source in self.sources:
            if not isinstance(source, np.random.Generator):
                twin.sources.append(_copied_legacy(source))
            elif (stream := streams.get(id(source.bit_generator))) is not None:
                twin.sources.append(np.random.Generator(stream))
            else:
                twin.sources.append(rng := copied(source))
                streams[id(source.bit_generator)] = rng.bit_generator
        return twin

    @contextmanager
    def in_globals(self) -> Iterator[None]:
        """Puts this run's luck into `random` and `np.random`, and then the caller's back."""
        with _GLOBALS.held():
            callers = _global_state()
            if isinstance(self._globals, int):
                random.seed(self._globals)
                np.random.seed(self._globals % 2**32)  # noqa: NPY002
                before = _global_state()
            else:
                _set_global_state(before := self._globals)
            try:
                yield
            finally:
                if (after := _global_state()) != before:
                    self._globals = after
                _set_global_state(callers)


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


class GlobalsWatch:
    """Tells whether anything drew from the global generators, and puts them back."""

    drew = False

    def __enter__(self) -> Self:
        with _GLOBALS.held():
            self._before = _global_state()
        return self

    def __exit__(self, *error: object) -> None:
        with _GLOBALS.held():
            self.drew = _global_state() != self._before
            _set_global_state(self._before)


def _global_state() -> GlobalState:
    return random.getstate(), _in_lists(np.random.get_state(legacy=False))  # noqa: NPY002


def _set_global_state(state: GlobalState) -> None:
    random.setstate(state[0])
    np.random.set_state(state[1])  # noqa: NPY002


def mentions_globals(kind: type) -> bool:
    """Whether a method of the class names a global generator, which it may use only rarely."""
    generators = [getattr(module.random, "__self__", None) for module in (random, np.random)]
    methods = [method for method in vars(kind).values() if isinstance(method, FunctionType)]
    owners = (getattr(value, "__self__", None) for m in methods for value in _globals_named(m))
    return any(owner is generator for owner in owners for generator in generators)


def _globals_named(method: FunctionType) -> Iterator[Any]:
    """What its dotted names stand for, such as `np`, `np.random` and `np.random.rand`."""
    value = None
    for instruction in dis.get_instructions(method):
        if instruction.opname == "LOAD_GLOBAL":
            value = method.__globals__.get(instruction.argval)
        elif instruction.opname in ("LOAD_ATTR", "LOAD_METHOD") and isinstance(value, ModuleType):
            value = vars(value).get(instruction.argval)
        else:
            value = None
        if isinstance(value, MethodType | BuiltinMethodType):
            yield value
