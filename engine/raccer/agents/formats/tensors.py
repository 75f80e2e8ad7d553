"""What `torch.save` wrote, with its tensors as arrays. torch itself is not imported."""

import io
import zipfile
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raccer.agents.formats.bounds import Budget, Inert
from raccer.agents.formats.pickles import PickleReader, checked_shape

LEGACY_MAGIC = 0x1950A86A20F9469CFC6C
"""The first pickle in a file from before torch 1.6."""
TORCHSCRIPT = "TorchScript"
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


def stored_numbers(content: bytes, kind: str) -> NDArray[Any]:
    """`kind` is a numpy type's code or "bfloat16", which is the upper half of a float32."""
    if kind == "bfloat16":
        content, kind = (np.frombuffer(content, "<u2").astype("<u4") << 16).tobytes(), "f4"
    numbers: NDArray[Any] = np.frombuffer(content, f"<{kind}")
    return numbers


class TensorReader(PickleReader):
    """Tensors are views of storages, which are filled once the pickle has been read."""

    def __init__(self, stream: io.BytesIO, budget: Budget, is_nested: bool = False) -> None:
        super().__init__(stream, budget)
        self.storages: dict[str, tuple[NDArray[Any], str]] = {}
        self._is_nested = is_nested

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

    def persistent(self, reference: Any) -> Any:
        match reference:
            case ("module", Inert() as kind, *_):
                return kind
            case ("storage", Inert() as kind, str(key), _, int(size), *_) if size >= 0:
                if key not in self.storages:
                    self.budget.spend(numbers=size)
                    code = STORAGES[kind.name]
                    self.storages[key] = np.zeros(size, code.replace("bfloat16", "f4")), code
                return self.storages[key][0]
        return super().persistent(reference)

    def called(self, function: Inert, arguments: tuple[Any, ...]) -> Any:
        match function.name, arguments:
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
                return TensorReader(stream, self.budget, is_nested=True).load_file()
        return super().called(function, arguments)


def read_torch_archive(archive: zipfile.ZipFile, pickle_name: str, budget: Budget) -> Any:
    """`pickle_name` is its member FOLDER/data.pkl."""
    folder, names = pickle_name.removesuffix("data.pkl"), archive.namelist()
    if f"{folder}constants.pkl" in names:
        return Inert("torch.jit", TORCHSCRIPT)
    if f"{folder}byteorder" in names and archive.read(f"{folder}byteorder") != b"little":
        raise ValueError("it is from a big-endian machine")
    reader = TensorReader(io.BytesIO(archive.read(pickle_name)), budget)
    saved = reader.load()
    for key in list(reader.storages):
        reader.fill(key, archive.read(f"{folder}data/{key}"))
    return saved
