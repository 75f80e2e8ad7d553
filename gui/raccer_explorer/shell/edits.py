"""What keeps the user's edits safe: undo, and autosave."""

import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Generic, TypeVar

from PySide6.QtCore import QObject, QTimer, Signal
from PySide6.QtGui import QUndoCommand, QUndoStack

from raccer.core.errors import InputError
from raccer.storage.disk import data_folder

T = TypeVar("T")
Write = Callable[[], object]

UNDO_DEPTH = 200
AUTOSAVE_MS = 500
"""From the first edit that is not saved. Later edits do not put the save off."""
_STARTED = time.time()


class _Edit(QUndoCommand, Generic[T]):
    def __init__(self, before: T, after: T, show: Callable[[T], object]) -> None:
        super().__init__()
        self.before, self.after, self._show = before, after, show
        self._pushed = False

    def undo(self) -> None:
        self._show(self.before)

    def redo(self) -> None:
        if self._pushed:
            self._show(self.after)
        self._pushed = True


class History(QUndoStack, Generic[T]):
    """Undo for a value that is replaced whole. `show` puts back an earlier or a later one."""

    def __init__(self, show: Callable[[T], object], parent: QObject | None = None) -> None:
        super().__init__(parent, undoLimit=UNDO_DEPTH)
        self._show = show
        self._merging: tuple[Hashable, int] | None = None

    def record(self, before: T, after: T, continued: bool = False, merge: Hashable = None) -> None:
        """Note an edit, which the caller shows itself.

        It is undone along with the one before if it is `continued`, as the rest of a drag is, or
        if both have the same `merge`, such as the name of the field that is being typed in.
        """
        merges = continued or (merge is not None and self._merging == (merge, self.index()))
        if merges and self.canUndo() and not self.canRedo():
            self._edits()[-1].after = after
        elif not continued or self.canRedo():
            self.push(_Edit(before, after, self._show))
        self._merging = merge, self.index()

    def past(self) -> list[T]:
        """What undo leads back through, the latest first."""
        return [edit.before for edit in reversed(self._edits())]

    def keep_latest(self, count: int) -> None:
        """Forget all other edits, so that what they hold is freed."""
        kept = [(edit.before, edit.after) for edit in self._edits()[self.index() - count :]]
        self.clear()
        for before, after in kept:
            self.record(before, after)

    def _edits(self) -> list[_Edit[T]]:
        commands = (self.command(place) for place in range(self.index()))
        return [command for command in commands if isinstance(command, _Edit)]


class Autosave(QObject):
    """Saves at a steady pace while edits go on, in a thread of its own that no job holds up.

    `snapshot` is called on the window's thread. It gives what writes the work as it is then, or
    None if there is nothing to write.
    """

    failed = Signal(str)
    """Only the first failure is told."""

    def __init__(self, snapshot: Callable[[], Write | None], parent: QObject | None = None) -> None:
        super().__init__(parent)
        self._snapshot = snapshot
        self._writer = ThreadPoolExecutor(1, thread_name_prefix="autosave")
        self._writing: Future[None] | None = None
        self._warned = False
        self._timer = QTimer(self, singleShot=True, interval=AUTOSAVE_MS)
        self._timer.timeout.connect(self._save)

    def note_edit(self) -> None:
        if not self._timer.isActive():
            self._timer.start()

    def flush(self) -> None:
        """Save now, and wait until it is on disk."""
        self._timer.stop()
        if self._writing is not None:
            self._writing.result()
        if (write := self._snapshot()) is not None:
            self._write(write)

    def _save(self) -> None:
        if self._writing is not None and not self._writing.done():
            self._timer.start()
        elif (write := self._snapshot()) is not None:
            self._writing = self._writer.submit(self._write, write)

    def _write(self, write: Write) -> None:
        try:
            write()
        except InputError as error:
            if not self._warned:
                self._warned = True
                self.failed.emit(str(error))


def remove_abandoned_writes() -> None:
    """The unfinished files that a killed program left in the data folder."""
    with suppress(OSError):
        for part in data_folder().rglob(".*.part"):
            with suppress(OSError):
                if part.stat().st_mtime < _STARTED:
                    part.unlink()
