"""The files that a document names, and those that travel inside a demo.

Sharing a document gives away none of the user's folders. A file in or below the document's folder
is named from there, and any other by its name alone. Where it really lies is noted in the data
folder, so that this computer finds it again.

In a demo, a file and its companions, such as an agent's statistics, form a bundle: a folder that is
named by a digest of all that it holds.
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
from raccer.storage.disk import data_folder, make_folder, read_bytes, write_bytes

Names = tuple[WorldName, AgentName]
Files = Mapping[str, bytes]

LIMIT_MB = 40
"""For all the files of one demo together."""
MOST_FILES = 500
_NAME = re.compile(r"[0-9a-f]{16}(/(?!\.+(/|$))[^/\\:\x00]{1,255}){1,2}")
_LABELS = ("world_title", "action_names", "observation_names")
"""Arguments that are never files, whatever they look like."""
_CODE = re.compile(r"\s*(.+?\.py)(:.*)", re.IGNORECASE | re.DOTALL)
_CALL = re.compile(r"\s*[\w.:]+\(.*", re.DOTALL)
_QUOTED = re.compile(r"""(["'])(.*?)\1""")


def with_files(world: WorldName, agent: AgentName, change: Callable[[str], str]) -> Names:
    """The names, with `change` applied to every text in them that could name a file or a folder.

    Such a text may lie at any depth of the arguments, before `:name`, or in the quotes of a call.
    """

    def path(text: str) -> str:
        could_be = Path(text).suffix or text.startswith("./") or _NAME.fullmatch(text)
        return change(text) if could_be or _is_whole_path(text) else text

    def call(text: str) -> str:
        return _QUOTED.sub(lambda found: f"{found[1]}{path(found[2])}{found[1]}", text)

    def value(given: Any) -> Any:
        if isinstance(given, dict):
            return {value(k): each if k in _LABELS else value(each) for k, each in given.items()}
        if isinstance(given, list | tuple):
            return (list if isinstance(given, list) else tuple)(map(value, given))
        if not isinstance(given, str | os.PathLike):
            return given
        text = os.fspath(given)
        if code := _CODE.fullmatch(text):
            return path(code[1]) + call(code[2])
        return call(text) if _CALL.fullmatch(text) and text.rstrip().endswith(")") else path(text)

    own_name = {key: each for key, each in agent.arguments.items() if key == "name"}
    return (
        WorldName(value(world.name), value(world.arguments)),
        replace(agent, source=value(agent.source), arguments=value(agent.arguments) | own_name),
    )


def file_names(world: WorldName, agent: AgentName) -> list[str]:
    """Every text in them that could name a file."""
    names: list[str] = []

    def note(name: str) -> str:
        names.append(name)
        return name

    with_files(world, agent, note)
    return names


def _is_whole_path(text: str) -> bool:
    """A topic such as /robot/speed, or a row of a map, only looks like one."""
    path = Path(os.path.expanduser(text) if text.startswith("~/") else text)  # noqa: PTH111
    places = [path, *path.parents][:-1]
    return path.is_absolute() and (bool(path.suffix) or any(map(os.path.exists, places)))


def portable(world: WorldName, agent: AgentName, folder: Path | None) -> Names:
    """The names to write into a document in `folder`, or into one whose place is unknown."""
    home = None if folder is None else Path(os.path.abspath(folder))  # noqa: PTH100
    names: dict[str, str] = {}
    outside: dict[str, str] = {}
    for file in filter(_is_whole_path, dict.fromkeys(file_names(world, agent))):
        path = Path(os.path.abspath(Path(file).expanduser()))  # noqa: PTH100
        if inside := home is not None and path.is_relative_to(home):
            name = path.relative_to(home or "").as_posix()
        else:
            name = f"folder-{len(outside) + 1}" if os.path.isdir(path) else path.name  # noqa: PTH112
            name = f"{len(outside) + 1}/{name}" if name in {*names.values()} else name
        names[file] = name = name if Path(name).suffix else f"./{name}"
        if not inside:
            outside[name] = str(path)
    if outside:
        agent = replace(agent, place=_key(sorted(outside.items())))
    for file, name in names.items():
        _note(_note_name(name, agent, None), outside.get(name, file))
        if name in outside:
            _note(_note_name(name, agent, home), outside[name])
    return with_files(world, agent, lambda file: names.get(file, file))


def located(world: WorldName, agent: AgentName, folder: Path) -> Names:
    """The names that were read from a document in `folder`, with their files found again.

    A file beside the document comes first, unless the document was saved right there about another.
    """
    home = Path(os.path.abspath(folder))  # noqa: PTH100

    def found(name: str) -> str:
        elsewhere = _noted(_note_name(name, agent, None))
        places = (_noted(_note_name(name, agent, home)), str(home / name), elsewhere)
        is_there = os.path.exists if name.startswith("./") else os.path.isfile
        return next(filter(is_there, places), elsewhere or name)

    return with_files(world, replace(agent, place=""), found)


def _key(value: object) -> str:
    return hashlib.sha256(str(value).encode(errors="replace")).hexdigest()[:24]


def _note_name(name: str, agent: AgentName, home: Path | None) -> str:
    """With no `home`, the note holds wherever the document is moved."""
    return _key(f"{agent.checksum}{agent.place}{home or ''} {name}")


def _note(name: str, place: str) -> None:
    """Remember where a file lies. If that fails, it is looked for as on any other computer."""
    if _noted(name) != place:
        with suppress(InputError):
            write_bytes(make_folder(data_folder() / "places") / name, os.fsencode(place))


def _noted(name: str) -> str:
    try:
        return os.fsdecode(read_bytes(data_folder() / "places" / name, limit_mb=1))
    except InputError:
        return ""


def bundle_of(name: str, files: Files) -> dict[str, bytes]:
    """The file of this name, and its companions."""
    folder = name.partition("/")[0] + "/"
    return {each: files[each] for each in files if each.startswith(folder)} if name in files else {}


def check_files(files: Files) -> None:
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
        _note(f"demo-{folder}", str(path.parent))
    return f"{folder}/{next(iter(contents))}"


def unpacked(name: str, files: Files) -> str:
    """A path with the content of this attachment. Other text is given back as it is.

    The original is used while it is unchanged, because a Python file may need its neighbours.
    """
    if not (bundle := bundle_of(name, files)):
        return name
    if (origin := _noted(f"demo-{name.partition('/')[0]}")) and all(
        _holds(Path(origin, _inner(each)), content) for each, content in bundle.items()
    ):
        return str(Path(origin, _inner(name)))
    for each, content in bundle.items():
        if not _holds(copy := _copies() / each, content):
            write_bytes(make_folder(copy.parent) / copy.name, content)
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
