"""Reads the data in a pickle. Nothing that it names is imported or called.

Python's own unpickler is not used: even with its imports blocked, a small file can crash it or keep
it busy for years. This one counts its work, and gives a tree of bounded size and depth.
"""

import io
import pickletools
from collections.abc import Hashable
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raccer.agents.formats.bounds import MAX_DEPTH, Budget, Inert, TooLarge, bounded_tree

NUMBER_TYPES = ("f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "b1")


def read_pickle(content: bytes) -> Any:
    """Numbers, text, arrays, lists, dicts and Instances. A damaged one raises any exception."""
    return bounded_tree(PickleReader(io.BytesIO(content), Budget()).load())


def _python_2_text(stream: io.BytesIO) -> str:
    return stream.readline().rstrip(b"\r\n")[1:-1].decode("unicode_escape")


_INSTRUCTIONS: dict[bytes, tuple[str, Any]] = {
    opcode.code.encode("latin-1"): (opcode.name, opcode.arg and opcode.arg.reader)
    for opcode in pickletools.opcodes
} | {b"S": ("STRING", _python_2_text)}
_LITERALS = frozenset(
    name
    for name, _ in _INSTRUCTIONS.values()
    if any(kind in name for kind in ("INT", "FLOAT", "STRING", "UNICODE", "BYTE"))
) | {"LONG", "LONG1", "LONG4"}
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}


class PickleReader:
    def __init__(self, stream: io.BytesIO, budget: Budget) -> None:
        self.stream, self.budget = stream, budget

    def load(self) -> Any:
        """The next pickle in the stream. It may hold cycles and Inerts."""
        stream, budget = self.stream, self.budget
        stack: list[Any] = []
        marked: list[list[Any]] = []
        memo: dict[int, Any] = {}
        while True:
            name, read = _INSTRUCTIONS[stream.read(1)]
            value: Any = read and read(stream)
            budget.steps -= 1
            if budget.steps < 0:
                budget.spend()
            if name in _LITERALS:
                stack.append(value)
            elif name in ("MEMOIZE", "BINPUT", "LONG_BINPUT", "PUT"):
                key = len(memo) if value is None else value
                if not 0 <= key < 2**31 - 1:
                    raise ValueError("a memo's index is out of range")
                memo[key] = stack[-1]
                if type(stack[-1]) is Inert:
                    stack[-1].memo_key = key
            elif name in ("BINGET", "LONG_BINGET", "GET"):
                stack.append(memo[value])
            elif name in _CONSTANTS:
                stack.append(_CONSTANTS[name])
            elif name == "MARK":
                marked.append(stack)
                stack = []
            elif name in ("TUPLE", "LIST", "DICT", "FROZENSET", "SETITEMS", "APPENDS", "ADDITEMS"):
                members, stack = stack, marked.pop()
                self._collect(name, members, stack)
            elif name == "POP_MARK" or (name == "POP" and not stack):
                stack = marked.pop()
            elif name in ("INST", "OBJ"):
                stack = marked.pop()
                stack.append(Inert("", "instance"))
            elif name == "BUILD":
                state, target = stack.pop(), stack[-1]
                if isinstance(target, Inert):
                    stack[-1] = self._built(target, state)
                    if target.memo_key is not None:
                        memo[target.memo_key] = stack[-1]
            elif name == "STOP":
                return stack.pop()
            else:
                self._apply(name, value, stack)

    def _apply(self, name: str, value: Any, stack: list[Any]) -> None:
        match name:
            case "TUPLE1" | "TUPLE2" | "TUPLE3":
                stack[-int(name[-1]) :] = [tuple(stack[-int(name[-1]) :])]
            case "REDUCE" | "NEWOBJ" | "NEWOBJ_EX":
                if name == "NEWOBJ_EX":
                    stack.pop()
                arguments, function = stack.pop(), stack.pop()
                if not (isinstance(function, Inert) and isinstance(arguments, tuple)):
                    raise ValueError("it calls what is no function")
                stack.append(self.called(function, arguments))
            case "EMPTY_LIST" | "EMPTY_SET":
                stack.append([])
            case "EMPTY_DICT":
                stack.append({})
            case "SETITEM":
                self._collect("SETITEMS", [stack.pop(-2), stack.pop()], stack)
            case "APPEND":
                self._collect("APPENDS", [stack.pop()], stack)
            case "GLOBAL":
                stack.append(Inert(*value.split(" ", 1)))
            case "STACK_GLOBAL":
                if not all(isinstance(part, str) for part in stack[-2:]):
                    raise ValueError("a name is not text")
                stack[-2:] = [Inert(stack[-2][:200], stack[-1][:200])]
            case "BINPERSID":
                stack.append(self.persistent(stack.pop()))
            case "POP":
                stack.pop()
            case "DUP":
                stack.append(stack[-1])
            case "PROTO" | "FRAME" | "READONLY_BUFFER":
                pass
            case _:
                raise ValueError(f"it uses the instruction {name}")

    def _collect(self, name: str, members: list[Any], stack: list[Any]) -> None:
        if name in ("TUPLE", "FROZENSET", "LIST"):
            stack.append(members if name == "LIST" else tuple(members))
        elif name in ("DICT", "SETITEMS"):
            if name == "DICT":
                stack.append({})
            items = stack[-1].items if isinstance(stack[-1], Inert) else stack[-1]
            if not isinstance(items, dict):
                raise ValueError("it sets an item of what is no dict")
            for key, value in zip(members[::2], members[1::2], strict=True):
                items[self._key(key, 0)] = value
        elif isinstance(stack[-1], list):  # A deque's members, such as a replay buffer's, are left.
            stack[-1].extend(members)

    def _key(self, key: Any, depth: int) -> Hashable:
        """A named tuple or an enum becomes a tuple. Hashing the result takes bounded time."""
        if isinstance(key, Inert) and key.arguments:
            key = key.arguments
        if isinstance(key, tuple):
            if depth == MAX_DEPTH:
                raise TooLarge(f"is nested more than {MAX_DEPTH} deep")
            self.budget.spend(len(key))
            return tuple([self._key(part, depth + 1) for part in key])
        if isinstance(key, str | bytes):
            self.budget.spend(len(key) // 32)
        elif isinstance(key, int) and key.bit_length() > 64:
            return object()  # Many such numbers can share one hash.
        elif not isinstance(key, int | float | None):
            return object()
        plain: Hashable = key
        return plain

    def persistent(self, reference: Any) -> Any:
        raise ValueError("it refers to data outside itself")

    def called(self, function: Inert, arguments: tuple[Any, ...]) -> Any:
        """What a call would have given, for the few that make data."""
        match function.name, arguments:
            case "scalar", (Inert() as kind, content):
                return self._numbers(content, kind, (), "C")
            case "_frombuffer", (content, kind, shape, order, *axes):
                if order == "K" and axes:
                    return self._numbers(content, kind, shape, "C").transpose(axes[0])
                return self._numbers(content, kind, shape, order)
            case "encode", (str(text), "latin1"):
                return text
            case ("OrderedDict", (list(pairs),)):
                self.budget.spend(len(pairs))
                return {self._key(key, 0): value for key, value in pairs}
            case "defaultdict" | "OrderedDict" | "dict", _:
                return {}
            case "_reconstructor", (Inert() as kind, _, content):  # Protocols 0 and 1.
                items = content if isinstance(content, dict) else {}
                parts = content if isinstance(content, tuple) else ()
                return Inert(kind.module, kind.name, parts, items=items)
        return Inert(function.module, function.name, arguments)

    def _built(self, target: Inert, state: Any) -> Any:
        match target.name, state:
            case "_reconstruct", (_, shape, Inert() as kind, by_column, content):
                if isinstance(content, list):
                    return self._nested(content, shape)
                return self._numbers(content, kind, shape, "F" if by_column else "C")
            case "NumpyArrayWrapper", dict():  # joblib writes the array's bytes after it.
                if state.get("numpy_array_alignment_bytes") is not None:
                    self.stream.read(self.stream.read(1)[0])
                kind, shape = state["dtype"], checked_shape(state["shape"])
                content = self.stream.read(prod(shape) * int(kind.arguments[0][1:]))
                return self._numbers(content, kind, shape, state["order"])
        target.state = state
        return target

    def _nested(self, members: list[Any], shape: Any) -> Any:
        """An array of objects, as lists."""
        if prod(checked_shape(shape)) != len(members):
            raise ValueError("an array has the wrong length")
        self.budget.spend(len(members) * len(shape))
        for size in reversed(shape if members else ()):
            members = [members[first : first + size] for first in range(0, len(members), size)]
        return members[0] if members else []

    def _numbers(self, content: Any, kind: Inert, shape: Any, order: Any) -> Any:
        """An array, a Python number if it has no axes, or None if it is not of numbers."""
        code = kind.arguments[0]
        if not isinstance(code, str) or code not in NUMBER_TYPES:
            return None
        self.budget.spend(numbers=len(content) // int(code[1:]))
        if isinstance(content, str):
            content = content.encode("latin-1")
        byte_order = ">" if kind.state[1] == ">" else "<"
        flat: NDArray[Any] = np.frombuffer(content, byte_order + code)
        return flat.reshape(checked_shape(shape), order=order) if shape else flat.item()


def checked_shape(shape: Any) -> tuple[int, ...]:
    if len(shape) > 32 or not all(type(size) is int and 0 <= size < 2**32 for size in shape):
        raise ValueError("an array has no proper shape")
    return tuple(shape)
