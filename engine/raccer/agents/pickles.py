"""Reads the numbers in a pickle without importing or calling anything that it names."""

import io
import pickle
import pickletools
from typing import Any, Self

import numpy as np

from raccer.core.arrays import Floats

MAX_INSTRUCTIONS = 20_000
NUMBER_TYPES = ("f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "b1")


class Inert:
    """Stands for every class and function, and only keeps what it is given."""

    arguments: tuple[Any, ...]
    state: Any = None

    def __new__(cls, *arguments: Any, **_: Any) -> Self:
        made = super().__new__(cls)
        made.arguments = arguments
        return made

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __setitem__(self, key: Any, value: Any) -> None:
        """Pickles fill an ordered dictionary this way."""


class _Reader(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type[Inert]:
        # A class of its own each time, because a pickle can set attributes on what it finds.
        return type(name, (Inert,), {})


def read_pickle(content: bytes) -> Any:
    """A damaged pickle can raise nearly any exception."""
    # The unpickler allocates whatever a length or a memo index asks for, so those are read first.
    for count, (instruction, value, _) in enumerate(pickletools.genops(content)):
        is_index = instruction.name.endswith("PUT")
        if count > MAX_INSTRUCTIONS or (is_index and int(value or 0) > MAX_INSTRUCTIONS):
            raise ValueError("it holds too many objects")
    return _Reader(io.BytesIO(content)).load()


def pickled_numbers(value: Any) -> Floats:
    """A number, or what numpy wrote for an array or a scalar."""
    if isinstance(value, int | float):
        return np.array(value, dtype=np.float64)
    shape, by_column = (), False
    match type(value).__name__:
        case "_reconstruct":
            _, shape, kind, by_column, content = value.state
        case "_frombuffer":
            content, kind, shape, order, *_ = value.arguments
            by_column = order == "F"
        case "scalar":
            kind, content = value.arguments
        case _:
            raise ValueError("it holds something else where numbers belong")
    if (code := kind.arguments[0]) not in NUMBER_TYPES:
        raise ValueError("it holds an array that is not of numbers")
    flat = np.frombuffer(content, (">" if kind.state[1] == ">" else "<") + code)
    return flat.reshape(shape, order="F" if by_column else "C").astype(np.float64)
