"""Files that a document names, written so that sharing it gives away none of the user's folders.

A file in or below the document's folder is named from there, and any other by its name alone. Where
it really lies is noted in the data folder, so that this computer finds it again.
"""

import hashlib
import os
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from raccer.core.errors import InputError
from raccer.documents.questions import AgentName, WorldName
from raccer.storage.disk import data_folder, make_folder, read_bytes, read_text, write_bytes
from raccer.storage.user_code import is_python_file, split_source

Names = tuple[WorldName, AgentName]


def portable(world: WorldName, agent: AgentName, folder: Path | None) -> Names:
    """The names to write into a document in `folder`, or into one whose place is unknown."""

    def shortened(file: str) -> str:
        path = Path(file)
        if not path.is_absolute():
            return file
        inside = folder is not None and path.is_relative_to(folder.absolute())
        name = path.relative_to(folder.absolute()).as_posix() if folder and inside else path.name
        with suppress(InputError):  # Then it is found only beside the document.
            if _noted(name, agent) != file:
                make_folder(_note_path(name, agent).parent)
                write_bytes(_note_path(name, agent), file.encode(errors="replace"))
        return name

    return with_files(world, agent, shortened)


def located(world: WorldName, agent: AgentName, folder: Path) -> Names:
    """The names that were read from a document in `folder`, with their files found again."""

    def found(file: str) -> str:
        for path in (_noted(file, agent), str(folder.absolute() / file)):
            with suppress(OSError, ValueError):
                if Path(path).is_file():
                    return path
        return _noted(file, agent) or file

    return with_files(world, agent, found)


def _note_path(name: str, agent: AgentName) -> Path:
    key = hashlib.sha256(f"{agent.checksum} {name}".encode(errors="replace")).hexdigest()
    return data_folder() / "places" / key[:24]


def _noted(name: str, agent: AgentName) -> str:
    try:
        return read_text(_note_path(name, agent), limit_mb=1)
    except InputError:
        return ""


def with_files(world: WorldName, agent: AgentName, change: Callable[[str], str]) -> Names:
    """The names, with `change` applied to every text in them that could name a file."""

    def value(given: Any) -> Any:
        if isinstance(given, list):
            return list(map(value, given))
        if not isinstance(given, str):
            return given
        file = split_source(given)[0] if is_python_file(given) else given
        return given.replace(file, change(file), 1) if Path(file).suffix else given

    def values(arguments: dict[str, Any]) -> dict[str, Any]:
        return {key: value(given) for key, given in arguments.items()}

    return (
        WorldName(value(world.name), values(world.arguments)),
        replace(agent, source=value(agent.source), arguments=values(agent.arguments)),
    )


LIMIT_MB = 40
"""For all the files of one demo together."""
MOST_FILES = 500
_NAME = re.compile(r"[0-9a-f]{16}(/(?!\.+(/|$))[^/\\:\x00]{1,255}){1,2}")

Files = Mapping[str, bytes]


def bundle_of(name: str, files: Files) -> dict[str, bytes]:
    """The file of this name, and its companions."""
    folder = name.partition("/")[0] + "/"
    return {each: files[each] for each in files if each.startswith(folder)} if name in files else {}


def check(files: Files) -> None:
    """For those that were read from a demo. A name then vouches for its content."""
    if len(files) > MOST_FILES:
        raise InputError(f"it holds {len(files):,} files, and the limit is {MOST_FILES}")
    for name in files:
        if not _NAME.fullmatch(name):
            raise InputError(f"{name[:80]!r} is no name for a file inside a demo")
    for folder, name in {name.partition("/")[0]: name for name in files}.items():
        if _digest({_inner(n): held for n, held in bundle_of(name, files).items()}) != folder:
            raise InputError(f"its copy of {_inner(name)} is damaged")


def attached(file: str, files: dict[str, bytes], companions: Iterable[Path] = ()) -> str:
    """Add a file to `files`, and give its name there. Other text is given back as it is."""
    if file in files or not os.path.isfile(file):  # noqa: PTH113  Path.is_file may raise.
        return file
    path = Path(file).absolute()
    contents = {
        re.sub(r"[\\:]", "-", each.relative_to(path.parent).as_posix()): read_bytes(each, LIMIT_MB)
        for each in (path, *(companion.absolute() for companion in companions))
    }
    folder = _digest(contents)
    files.update({f"{folder}/{name}": content for name, content in contents.items()})
    if not path.is_relative_to(_copies()):
        with suppress(InputError):  # Then this computer uses a copy too.
            make_folder(_origin_note(folder).parent)
            write_bytes(_origin_note(folder), str(path.parent).encode(errors="replace"))
    return f"{folder}/{next(iter(contents))}"


def unpacked(name: str, files: Files) -> str:
    """A path with the content of this attachment. Other text is given back as it is.

    The original is used while it is unchanged, because a Python file may need its neighbours.
    """
    if not (bundle := bundle_of(name, files)):
        return name
    folder = name.partition("/")[0]
    with suppress(InputError):
        origin = Path(read_text(_origin_note(folder), limit_mb=1))
        if all(_holds(origin / _inner(each), content) for each, content in bundle.items()):
            return str(origin / _inner(name))
    for each, content in bundle.items():
        if not _holds(copy := _copies() / each, content):
            make_folder(copy.parent)
            write_bytes(copy, content)
    return str(_copies() / name)


def _digest(contents: Files) -> str:
    lines = (f"{hashlib.sha256(contents[name]).hexdigest()} {name}\n" for name in sorted(contents))
    return hashlib.sha256("".join(lines).encode(errors="replace")).hexdigest()[:16]


def _inner(name: str) -> str:
    return name.partition("/")[2]


def _holds(path: Path, content: bytes) -> bool:
    with suppress(InputError):
        return read_bytes(path, LIMIT_MB) == content
    return False


def _copies() -> Path:
    return data_folder().absolute() / "demo-files"


def _origin_note(folder: str) -> Path:
    return data_folder() / "places" / f"demo-{folder}"
