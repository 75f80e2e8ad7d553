"""Reads the data in a pickle, torch's included. Nothing that it names is imported or called.

Python's own unpickler is not used: even with its imports blocked, a small file can crash it or keep
it busy for years. This one counts its work, and gives a tree of bounded size and depth.
"""

import io
import pickletools
import zipfile
from collections.abc import Hashable
from dataclasses import dataclass, field
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

MAX_STEPS = 3_000_000
"""Instructions, parts of keys and values, over all the pickles of a file."""
MAX_NUMBERS = 100_000_000
MAX_DEPTH = 40


class TooLarge(Exception):
    """Its text completes "FILE …"."""


class Budget:
    """A pickle can refer to one value many times, so its length does not bound the work."""

    def __init__(self) -> None:
        self.steps, self.numbers = MAX_STEPS, MAX_NUMBERS

    def spend(self, steps: int = 0, numbers: int = 0) -> None:
        self.steps -= steps
        self.numbers -= numbers
        if self.steps < 0:
            raise TooLarge(f"is over the limit of {MAX_STEPS:,} separate items")
        if self.numbers < 0:
            raise TooLarge(f"unpacks to over the limit of {MAX_NUMBERS:,} numbers")


class Instance(dict[Any, Any]):
    """The attributes and items of an object whose class was not loaded."""

    module = ""
    name = ""


@dataclass(eq=False, repr=False, slots=True)
class Inert:
    """Stands for a class, a function or the result of a call, while the pickle is being read."""

    module: str
    name: str
    arguments: tuple[Any, ...] = ()
    state: Any = None
    items: dict[Any, Any] = field(default_factory=dict)
    memo_key: int | None = None


class _Copy(NamedTuple):
    value: Any
    steps: int
    numbers: int
    height: int


def bounded_tree(root: Any) -> Any:
    """A copy with its cycles cut and its tuples as lists, which is safe to walk.

    A value that is held many times is copied once, and counted each time.
    """
    budget = Budget()
    copies: dict[int, _Copy] = {}

    def copied(value: Any, depth: int) -> tuple[Any, int]:
        """The copy, and how deeply it is nested."""
        if isinstance(value, np.ndarray):
            budget.spend(numbers=value.size)
        if not isinstance(value, _CONTAINERS):
            return value, 0
        known = copies.get(id(value))
        if depth + (known.height if known else 1) > MAX_DEPTH:
            raise TooLarge(f"is nested more than {MAX_DEPTH} deep")
        if known is not None:
            budget.spend(known.steps, known.numbers)
            return known.value, known.height
        copies[id(value)] = _Copy(None, 0, 0, 0)  # What a member finds if it refers back to it.
        steps, numbers = budget.steps, budget.numbers
        items: Any = value
        if isinstance(value, Inert):
            items = value.items or (value.state if isinstance(value.state, dict) else {})
        budget.spend(len(items))
        members = [copied(m, depth + 1) for m in (items.values() if type(items) is dict else items)]
        copy: Any = [member for member, _ in members]
        if isinstance(value, Inert):
            copy = Instance(zip(items, copy, strict=True))
            copy.module, copy.name = value.module, value.name
        elif isinstance(value, dict):
            copy = dict(zip(items, copy, strict=True))
        height = 1 + max((height for _, height in members), default=0)
        copies[id(value)] = _Copy(copy, steps - budget.steps, numbers - budget.numbers, height)
        return copy, height

    return copied(root, 0)[0]


_CONTAINERS = (list, tuple, dict, Inert)
NUMBER_TYPES = ("f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "b1")
LEGACY_MAGIC = 0x1950A86A20F9469CFC6C
"""The first pickle in a file from before torch 1.6."""
STORAGES = {
    "DoubleStorage": "f8",
    "FloatStorage": "f4",
    "HalfStorage": "f2",
    "BFloat16Storage": "bfloat16",
    "LongStorage": "i8",
    "IntStorage": "i4",
    "ShortStorage": "i2",
    "CharStorage": "i1",
    "ByteStorage": "u1",
    "BoolStorage": "b1",
}


def read_pickle(content: bytes) -> Any:
    """Numbers, text, arrays, lists, dicts and Instances. A damaged one raises any exception."""
    return bounded_tree(PickleReader(io.BytesIO(content), Budget()).load_file())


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
    """Tensors are views of storages, which are filled once the pickle has been read."""

    def __init__(self, stream: io.BytesIO, budget: Budget, is_nested: bool = False) -> None:
        self.stream, self.budget, self._is_nested = stream, budget, is_nested
        self.storages: dict[str, tuple[NDArray[Any], str]] = {}

    def load_file(self) -> Any:
        """A plain pickle, or the series of pickles and storages in torch's legacy format."""
        first = self.load()
        if type(first) is int and first == LEGACY_MAGIC:
            _version, _system, first, keys = (self.load() for _ in range(4))
            for key in keys:
                storage, kind = self.storages[key]
                self.stream.read(8)
                self.fill(key, self.stream.read(storage.nbytes // (1 + (kind == "bfloat16"))))
        if self.storages:
            raise ValueError("the numbers of a tensor are missing")
        return first

    def fill(self, key: str, content: bytes) -> None:
        storage, kind = self.storages.pop(key)
        storage[:] = stored_numbers(content, kind).reshape(storage.shape)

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
                stack.append(self._called(function, arguments))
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
                stack.append(self._persistent(stack.pop()))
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

    def _persistent(self, reference: Any) -> Any:
        match reference:
            case ("module", Inert() as kind, *_):
                return kind
            case ("storage", Inert() as kind, str(key), _, int(size), *_) if size >= 0:
                if key not in self.storages:
                    self.budget.spend(numbers=size)
                    code = STORAGES[kind.name]
                    self.storages[key] = np.zeros(size, code.replace("bfloat16", "f4")), code
                return self.storages[key][0]
        raise ValueError("it refers to data outside itself")

    def _called(self, function: Inert, arguments: tuple[Any, ...]) -> Any:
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
            case "_rebuild_tensor_v2" | "_rebuild_tensor", (storage, int(offset), size, steps, *_):
                shape, width = checked_shape(size), storage.itemsize
                strides = [step * width for step in checked_shape(steps)]
                last = offset + sum((n - 1) * step for n, step in zip(shape, steps, strict=True))
                if prod(shape) and not 0 <= offset <= last < storage.size:
                    raise ValueError("a tensor lies outside its storage")
                return np.ndarray(shape, storage.dtype, storage, offset * width, strides)
            case "_rebuild_parameter" | "_rebuild_parameter_with_state", (tensor, *_):
                return tensor
            case "_load_from_bytes", (content,) if not self._is_nested:  # From pickle.dump.
                self.budget.spend(numbers=len(content) // 8)
                stream = io.BytesIO(
                    content.encode("latin-1") if isinstance(content, str) else bytes(content[:])
                )
                return PickleReader(stream, self.budget, is_nested=True).load_file()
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


def stored_numbers(content: bytes, kind: str) -> NDArray[Any]:
    """`kind` is a numpy type's code or "bfloat16", which is the upper half of a float32."""
    if kind == "bfloat16":
        content, kind = (np.frombuffer(content, "<u2").astype("<u4") << 16).tobytes(), "f4"
    numbers: NDArray[Any] = np.frombuffer(content, f"<{kind}")
    return numbers


def read_torch_archive(archive: zipfile.ZipFile, pickle_name: str, budget: Budget) -> Any:
    """`pickle_name` is its member FOLDER/data.pkl."""
    folder, names = pickle_name.removesuffix("data.pkl"), archive.namelist()
    if f"{folder}constants.pkl" in names:
        return Inert("torch.jit", "TorchScript")
    if f"{folder}byteorder" in names and archive.read(f"{folder}byteorder") != b"little":
        raise ValueError("it is from a big-endian machine")
    reader = PickleReader(io.BytesIO(archive.read(pickle_name)), budget)
    saved = reader.load()
    for key in list(reader.storages):
        reader.fill(key, archive.read(f"{folder}data/{key}"))
    return saved
