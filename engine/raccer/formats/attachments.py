"""Files that travel inside a demo, such as a user's agent. Each is named by its content."""

import hashlib
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from raccer.core.errors import InputError
from raccer.storage.disk import data_folder, make_folder, read_bytes, read_text, write_bytes

LIMIT_MB = 40
"""For all the files of one demo together."""
NAME = re.compile(r"[0-9a-f]{16}/(?!\.+$)[^/\\:\x00]{1,200}")

Files = Mapping[str, bytes]


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def attached(file: str, files: dict[str, bytes]) -> str:
    """Add a file to `files`, and give its name there. Other text is given back as it is."""
    if file in files or not os.path.isfile(file):  # noqa: PTH113  Path.is_file may raise.
        return file
    path = Path(file).absolute()
    content = read_bytes(path, LIMIT_MB)
    name = digest(content) + "/" + re.sub(r"[\\:]", "-", path.name)[-200:]
    files[name] = content
    if not path.is_relative_to(_copies().absolute()):
        with suppress(InputError):  # Then this computer uses a copy too.
            make_folder(_origin_note(content).parent)
            write_bytes(_origin_note(content), str(path).encode(errors="replace"))
    return name


def unpacked(name: str, files: Files) -> str:
    """A path with the content of this attachment. Other text is given back as it is.

    The original is used while it is unchanged, because a Python file may need its neighbours.
    """
    if (content := files.get(name)) is None:
        return name
    copy = _copies().absolute() / digest(content) / name.partition("/")[2]
    with suppress(InputError, ValueError):
        original = Path(read_text(_origin_note(content), limit_mb=1))
        if original.name == copy.name and read_bytes(original, LIMIT_MB) == content:
            return str(original)
    with suppress(InputError):
        if read_bytes(copy, LIMIT_MB) == content:
            return str(copy)
    write_bytes(make_folder(copy.parent) / copy.name, content)
    return str(copy)


def _copies() -> Path:
    return data_folder() / "demo-files"


def _origin_note(content: bytes) -> Path:
    return data_folder() / "places" / f"demo-{digest(content)}"
