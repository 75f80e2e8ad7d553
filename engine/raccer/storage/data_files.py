"""The data in a file that pickle, numpy, torch, safetensors or json wrote. No code in it is run."""

import io
import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
from numpy.typing import NDArray

from raccer.core.errors import InputError
from raccer.storage.disk import MEGABYTE, read_bytes
from raccer.storage.pickles import (
    Budget,
    PickleReader,
    TooLarge,
    bounded_tree,
    checked_shape,
    read_torch_archive,
    stored_numbers,
)

LIMIT_MB = 256
"""Of a file, and of all that it unpacks to."""
JSON_LIMIT_MB = 64
MAX_MEMBERS = 10_000
LFS_POINTER = b"version https://git-lfs"


def read_data(path: Path, limit_mb: int) -> bytes:
    """Refuses what a clone or a download leaves in place of the file that was wanted."""
    content = read_bytes(path, limit_mb)
    opening = content[:200].lstrip()
    if opening.startswith(LFS_POINTER):
        raise InputError(
            f"{path.name} is a Git LFS pointer, not the file itself. Run `git lfs install` and "
            "`git lfs pull` in its repository, or download the file from the repository's website."
        )
    if opening.lower().startswith((b"<!doctype html", b"<html")):
        raise InputError(f"{path.name} is a web page. Download the raw file that the page shows.")
    return content


@contextmanager
def reading(path: Path, advice: str = "Copy or save it again.") -> Iterator[None]:
    """Turn a failure to parse into a message. zipfile, zlib, json and numpy have many kinds."""
    try:
        yield
    except InputError:
        raise
    except TooLarge as error:
        raise InputError(f"{path.name} {error}. Save only what is needed, as arrays.") from None
    except RecursionError:
        raise InputError(f"{path.name} is nested too deeply.") from None
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path.name} is damaged: its JSON fails at line {error.lineno}: {error.msg}."
        ) from None
    except Exception:
        raise InputError(
            f"{path.name} is damaged, cut short or in a format that cannot be read. {advice}"
        ) from None


def read_saved(path: Path) -> Any:
    """A tree of bounded size, as from `bounded_tree`. The content tells the format."""
    content = read_data(path, LIMIT_MB)
    with reading(path, "Save it again with torch.save, np.save or pickle.dump, uncompressed."):
        if path.suffix.lower() == ".json":
            return bounded_tree(parsed_json(content))
        if path.suffix.lower() == ".safetensors":
            return _safetensors(content)
        return parsed(content)


def parsed(content: bytes) -> Any:
    budget = Budget()
    if not content.startswith(b"PK"):
        return bounded_tree(_array_or_pickle(content, budget))
    with opened_zip(content) as archive:
        names = archive.namelist()
        for name in names:
            if name.endswith("/data.pkl") and name.count("/") == 1:
                return bounded_tree(read_torch_archive(archive, name, budget))
        if not all(name.endswith(".npy") for name in names):
            raise ValueError("it is some other zip")
        return bounded_tree({n[:-4]: _array_or_pickle(archive.read(n), budget) for n in names})


def parsed_json(content: bytes) -> Any:
    if len(content) > JSON_LIMIT_MB * MEGABYTE:
        raise TooLarge(f"is over the limit of {JSON_LIMIT_MB} MB for JSON")
    Budget().spend(content.count(b",") + content.count(b"["))
    return json.loads(content)


class _BoundedZip(zipfile.ZipFile):
    def read(self, name: str | zipfile.ZipInfo, pwd: bytes | None = None) -> bytes:
        """Stops at the stated size. zipfile would first unpack all that a false one hides."""
        member = name if isinstance(name, zipfile.ZipInfo) else self.getinfo(name)
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError("its compression has no bound")
        with self.open(member) as stream:
            return stream.read(member.file_size)


def opened_zip(content: bytes) -> zipfile.ZipFile:
    if content.count(b"PK\x01\x02") > MAX_MEMBERS:
        raise TooLarge(f"is over the limit of {MAX_MEMBERS:,} members")
    archive = _BoundedZip(io.BytesIO(content))
    if len(set(archive.namelist())) < len(archive.namelist()):
        raise ValueError("two members have one name")
    if sum(member.file_size for member in archive.infolist()) > LIMIT_MB * MEGABYTE:
        raise TooLarge(f"unpacks to over the limit of {LIMIT_MB} MB")
    return archive


def _array_or_pickle(content: bytes, budget: Budget) -> Any:
    stream, npy = io.BytesIO(content), np.lib.format
    if content.startswith(npy.MAGIC_PREFIX):
        is_short = npy.read_magic(stream) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_short else npy.read_array_header_2_0
        shape, by_column, kind = read_header(stream)
        if not kind.hasobject:
            budget.spend(numbers=prod(checked_shape(shape)))
            flat = np.frombuffer(content, kind, prod(shape), stream.tell())
            return flat.reshape(shape, order="F" if by_column else "C") if shape else flat.item()
    return PickleReader(stream, budget).load_file()


def _safetensors(content: bytes) -> dict[str, NDArray[Any]]:
    """In no particular order, which the format does not keep."""
    tensors, budget = {}, Budget()
    for name, tensor in safetensors.deserialize(content):
        budget.spend(numbers=prod(tensor["shape"]))
        kind = {"BF16": "bfloat16", "BOOL": "b1"}.get(written := tensor["dtype"])
        kind = kind or f"{written[0].lower()}{int(written[1:]) // 8}"
        tensors[name] = stored_numbers(tensor["data"], kind).reshape(tensor["shape"])
    return tensors


def as_array(value: Any) -> NDArray[Any] | None:
    """An array of numbers from one, or from nested lists. None from anything else."""
    leaf = value
    for _ in range(32):
        if not isinstance(leaf, list | tuple) or not leaf:
            break
        leaf = leaf[0]
    if not isinstance(leaf, int | float | np.number | np.ndarray):
        return None
    if isinstance(value, list | tuple) and not _only_numbers(value):
        return None  # One long text among many numbers would make every cell that wide.
    try:
        array = np.asarray(value)
    except ValueError:
        return None
    return array if array.dtype.kind in "fiub" else None


def _only_numbers(members: Any) -> bool:
    return all(
        isinstance(member, int | float | np.number)
        or (isinstance(member, np.ndarray) and member.dtype.kind in "fiub")
        or (isinstance(member, list | tuple) and _only_numbers(member))
        for member in members
    )
