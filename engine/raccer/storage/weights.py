"""Trained models as safetensors files, which hold no code."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import safetensors.numpy
from numpy.typing import NDArray

from raccer.core.errors import InputError
from raccer.storage.disk import read_bytes, write_bytes

VERSION = 1
LIMIT_MB = 256


@dataclass(frozen=True, eq=False)
class Weights:
    kind: str
    """What the tensors are: "agent", "ganterfactual", "prototype" or "digits"."""
    tensors: Mapping[str, NDArray[Any]]
    notes: Mapping[str, str] = field(default_factory=dict)
    """How they were made and what they fit."""

    def checksum(self) -> str:
        digest = hashlib.sha256()
        for name in sorted(self.tensors):
            digest.update(self.tensors[name].tobytes())
        return digest.hexdigest()


def write_weights(path: Path, weights: Weights) -> None:
    header = {**weights.notes, "format": f"raccer-{weights.kind}", "version": str(VERSION)}
    # The library writes an array's memory as it lies, so a transposed view must be copied.
    tensors = {name: tensor.copy(order="C") for name, tensor in weights.tensors.items()}
    write_bytes(path, safetensors.numpy.save(tensors, header))


def weights_notes(path: Path) -> dict[str, str]:
    """The header of any safetensors file. Empty if it has none, or cannot be read."""
    try:
        if path.is_file():
            with safetensors.safe_open(path, "numpy") as file:
                return dict(file.metadata() or {})
    except (safetensors.SafetensorError, OSError):
        pass
    return {}


def read_weights(path: Path, kind: str) -> Weights:
    content = read_bytes(path, LIMIT_MB)
    try:
        tensors = safetensors.numpy.load(content)
    except (safetensors.SafetensorError, KeyError, ValueError) as error:
        raise InputError(f"{path.name} is damaged, or is no safetensors file: {error}") from None
    notes = weights_notes(path)
    if notes.pop("format", None) != f"raccer-{kind}":
        raise InputError(f"{path.name} was not made by `raccer train {kind}`.")
    if (version := notes.pop("version", None)) != str(VERSION):
        raise InputError(
            f"{path.name} has format version {version}, and this release reads up to {VERSION}. "
            "Upgrade raccer-explorer."
        )
    return Weights(kind, tensors, notes)
