"""Versioned JSON: how every document is written, read back and shown."""

import json
import math
import re
from collections.abc import Callable, Iterator
from functools import singledispatch
from pathlib import Path
from typing import Any, ClassVar, Self, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from raccer.core.errors import InputError
from raccer.documents.paths import Names, located, portable
from raccer.storage.disk import MEGABYTE, first_bytes, read_bytes, write_bytes

LARGEST_MB = 64
"""Of a document of any format. A demo holds agents and pictures."""
SMALL_MB = 4
"""Of a study or a world."""
_NOT_SPACE = re.compile(r"\S")
_FORMAT_FIRST = re.compile(rb'\s*\{\s*"format"\s*:\s*"(raccer-[a-z-]+)"')

T = TypeVar("T")


class Stored:
    """Saving and opening, for a Struct that names a `world` and some agents."""

    __slots__ = ()
    FORMAT: ClassVar[str]
    VERSION: ClassVar[int]
    LIMIT_MB: ClassVar[int] = LARGEST_MB
    AGENTS: ClassVar[tuple[str, ...]] = ("agent",)
    """The fields that hold an `AgentName`."""

    def to_json(self, folder: Path | None = None) -> str:
        """The document's text. Files are named as from its `folder`, or without their folders."""
        return json_text(self.FORMAT, self.VERSION, self._renamed(portable, folder)._fields())

    def save(self, path: str | Path) -> None:
        """Write it to the file `path`, replacing any file there whole or not at all."""
        write_json(Path(path), self.to_json(Path(path).parent), self.LIMIT_MB)

    @classmethod
    def open(cls, path: str | Path) -> Self:
        """Read the file `path`, of this release or an earlier one. No world or agent is loaded."""
        return _only(Path(path), cls.open_all(path))

    @classmethod
    def open_all(cls, path: str | Path) -> list[Self]:
        """Read a file of one document or of several, as `raccer review --count --json` prints."""
        path = Path(path)
        documents = read_each(path, cls.FORMAT, cls.VERSION, cls, cls.LIMIT_MB)
        try:
            return [each.checked()._renamed(located, path.parent) for each in documents]
        except InputError as error:
            raise InputError(f"{path.name} cannot be used: {error}") from None

    def checked(self) -> Self:
        """For one that was read from a file: raises if its fields do not fit each other."""
        return self

    def _fields(self) -> dict[str, Any]:
        fields: dict[str, Any] = msgspec.to_builtins(self, enc_hook=plain_value)
        return fields

    def _renamed(self: Any, rename: Callable[..., Names], folder: Path | None) -> Any:
        named = {each: rename(self.world, getattr(self, each), folder) for each in self.AGENTS}
        agents = {each: agent for each, (_, agent) in named.items()}
        return replace(self, world=named["agent"][0], **agents)

    def _repr_html_(self) -> str | None:
        return as_html(self)


@singledispatch
def as_text(document: object) -> str:
    """What `print` shows. The sentences lie in a higher layer, so `raccer` registers them."""
    return repr(document)


@singledispatch
def as_html(document: object) -> str | None:
    """What a notebook shows, registered in the same way."""
    return None


def json_text(name: str, version: int, fields: dict[str, Any]) -> str:
    """The format comes first, where `format_of` looks for it."""
    document = {"format": name, "version": version} | fields | {"version": version}
    return json.dumps(_with_finite_numbers(document), separators=(",", ":"))


def write_json(path: Path, text: str, limit_mb: int, advice: str = "") -> None:
    """Refuses what would be too large to open again."""
    if len(text) >= limit_mb * MEGABYTE:
        raise InputError(
            f"{path.name} is not saved: it would be over the limit of {limit_mb} MB, and could not "
            f"be opened again. {advice}".strip()
        )
    write_bytes(path, f"{text}\n".encode())


def plain_value(value: Any) -> Any:
    """numpy's numbers and arrays, which a user's world may put in its states and arguments."""
    return value.tolist()


def _with_finite_numbers(fields: Any) -> Any:
    """JSON has no infinity. In an observation it is written as text, which reads back as it."""
    if isinstance(fields, dict):
        return {
            name: [str(n) if isinstance(n, float) and not math.isfinite(n) else n for n in value]
            if name == "observation" and isinstance(value, tuple)
            else _with_finite_numbers(value)
            for name, value in fields.items()
        }
    if isinstance(fields, list | tuple) and fields and isinstance(fields[0], dict):
        return list(map(_with_finite_numbers, fields))
    return fields


class _Header(Struct):
    format: str = ""
    version: int = 0


def format_of(path: Path) -> str:
    """Where the format comes first, as it is written, the rest is not read."""
    if found := _FORMAT_FIRST.match(first_bytes(path)):
        return found[1].decode()
    return _shaped(path, next(_parsed(path, LARGEST_MB)), _Header).format


def read_versioned(
    path: Path, name: str, version: int, shape: type[T], limit_mb: int = SMALL_MB
) -> T:
    return _only(path, read_each(path, name, version, shape, limit_mb))


def _only(path: Path, documents: list[T]) -> T:
    if len(documents) > 1:
        raise InputError(f"{path.name} holds {len(documents)} documents, and this takes one.")
    return documents[0]


def read_each(path: Path, name: str, version: int, shape: type[T], limit_mb: int) -> list[T]:
    """The documents of a file that may hold several, one after another."""
    return [_versioned(path, fields, name, version, shape) for fields in _parsed(path, limit_mb)]


def _versioned(path: Path, fields: object, name: str, version: int, shape: type[T]) -> T:
    header = _shaped(path, fields, _Header)
    if header.format != name or header.version < 1:
        raise InputError(f'{path.name} lacks "format": "{name}" and a "version".')
    if header.version > version:
        raise InputError(
            f"{path.name} is {name} version {header.version}, from a newer release. This one reads "
            f"up to version {version}. Upgrade raccer-explorer to open it."
        )
    return _shaped(path, fields, shape)


def _parsed(path: Path, limit_mb: int) -> Iterator[object]:
    content, decoder = read_bytes(path, limit_mb), json.JSONDecoder(parse_int=_whole_number)
    try:
        text, at = content.decode(json.detect_encoding(content), "surrogatepass").rstrip(), 0
        while not at or at < len(text):
            start = _NOT_SPACE.search(text, at)
            fields, at = decoder.raw_decode(text, start.start() if start else at)
            yield fields
    except ValueError as error:
        raise InputError(f"{path.name} is not valid JSON: {error}") from None
    except RecursionError:
        raise InputError(f"{path.name} is nested too deeply.") from None


def _whole_number(digits: str) -> int | float:
    """numpy holds no integer past 64 bits, so a larger one is read as a float."""
    return int(digits) if len(digits) < 21 and -(2**63) <= int(digits) < 2**64 else float(digits)


def _shaped(path: Path, fields: object, shape: type[T]) -> T:
    try:
        content = msgspec.convert(fields, shape, strict=False)
        # Being lenient lets in NaN and broken text, and then it could not be saved again.
        plain = _with_finite_numbers(msgspec.to_builtins(content))
        json.dumps(plain, allow_nan=False, ensure_ascii=False).encode()
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path.name} cannot be used: {error}") from None
    return content
