"""Files that a document names, written so that sharing it gives away none of the user's folders.

A file in or below the document's folder is named from there, and any other by its name alone. Where
it really lies is noted in the data folder, so that this computer finds it again.
"""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from raccer.core.errors import InputError
from raccer.documents.questions import AgentName, WorldName
from raccer.storage.disk import data_folder, make_folder, read_text, write_bytes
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
