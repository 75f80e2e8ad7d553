"""The worlds that the user has drawn or edited. Each has a title, and a file in the data folder."""

import hashlib
import itertools
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from weakref import WeakSet

import msgspec
from PySide6.QtCore import QObject, Signal

from raccer.core.errors import InputError
from raccer.core.world import World
from raccer.documents.questions import WorldName
from raccer.documents.stored import read_versioned
from raccer.storage.disk import data_folder, make_folder, write_bytes, writing
from raccer.worlds import WORLD_TITLE
from raccer_explorer.shell.edits import Autosave, Write

FORMAT, VERSION = "raccer-world", 1


def title_in(arguments: Mapping[str, Any]) -> str:
    return str(arguments.get(WORLD_TITLE, ""))


def untitled(arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in arguments.items() if key != WORLD_TITLE}


def _folder() -> Path:
    return data_folder() / "worlds"


def _path(title: str) -> Path:
    return _folder() / f"{hashlib.sha256(title.encode(errors='replace')).hexdigest()[:16]}.json"


class KeptWorlds(QObject):
    """Only the user's edits change one. A document's world of the same title never replaces it."""

    changed = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.worlds: dict[str, WorldName] = {}
        self._unsaved: set[str] = set()
        self._versions: WeakSet[World] = WeakSet()
        """Those of the kept worlds that undo and redo can lead to."""
        self.autosave = Autosave(self._snapshot, self)
        with suppress(OSError):
            for path in _folder().glob("*.json"):
                with suppress(InputError):  # It is left as it is, for a release that reads it.
                    world = read_versioned(path, FORMAT, VERSION, WorldName)
                    self.worlds[title_in(world.arguments)] = world

    def holds(self, world: World) -> bool:
        return self.worlds.get(title_in(world.arguments)) == WorldName.of(world)

    def title_for(self, world: World, kind: str) -> str:
        """For an edit of this world: its own title unless another world has that, or a new one."""
        if self.holds(world):
            return title_in(world.arguments)
        return self.unused_title(title_in(world.arguments) or f"My {kind}")

    def unused_title(self, stem: str) -> str:
        titles = itertools.chain([stem], (f"{stem} {number}" for number in itertools.count(2)))
        return next(t for t in titles if t not in self.worlds and not self._on_disk(t))

    def _on_disk(self, title: str) -> bool:
        """Another window may have kept it since this one started."""
        with suppress(OSError):
            return title not in self._unsaved and _path(title).exists()
        return False

    def keep(self, world: World, edited: World | None = None) -> None:
        """If it has a title. If it was made from a kept world, undo leads back to that."""
        if not title_in(world.arguments):
            return
        if edited is not None and self.holds(edited):
            self._versions.add(edited)
        self._versions.add(world)
        self.follow(world)

    def follow(self, world: World) -> None:
        """This world has come on show, perhaps by undo."""
        if world in self._versions and not self.holds(world):
            self.worlds[title := title_in(world.arguments)] = WorldName.of(world)
            self._note(title)

    def remove(self, title: str) -> None:
        if self.worlds.pop(title, None) is not None:
            self._note(title)

    def _note(self, title: str) -> None:
        self._unsaved.add(title)
        self.autosave.note_edit()
        self.changed.emit()

    def _snapshot(self) -> Write | None:
        edits = {_path(title): self.worlds.get(title) for title in self._unsaved}
        self._unsaved = set()

        def write() -> None:
            make_folder(_folder())
            for path, world in edits.items():
                if world is None:
                    with writing(path):
                        path.unlink(missing_ok=True)
                else:
                    fields = {"format": FORMAT, "version": VERSION, **msgspec.to_builtins(world)}
                    write_bytes(path, msgspec.json.encode(fields))

        return write if edits else None
