"""Autosave for demos. Each one that is edited gets a draft of its own in the data folder."""

import os
import threading
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from PySide6.QtCore import QObject, QTimer, Signal

from raccer.core.errors import InputError
from raccer.core.jobs import as_job
from raccer.documents.demos import Demo, demo_files, own_folder
from raccer.storage.disk import make_folder
from raccer_explorer.demos.model import OpenDemo
from raccer_explorer.shell.jobs import Jobs

AUTOSAVE_MS = 700
PREFIX, SAVING = "draft-", "autosaving the demo"


def is_draft(path: Path) -> bool:
    return path.name.startswith(PREFIX) and path.absolute().parent == own_folder().absolute()


def latest_draft() -> Path | None:
    return max(filter(is_draft, demo_files()), key=_stamp, default=None)


def _stamp(path: Path) -> tuple[int, int]:
    with suppress(OSError):
        status = os.stat(path)  # noqa: PTH116
        return status.st_mtime_ns, status.st_size
    return 0, 0


class Drafts(QObject):
    """It replaces only a draft that it has read or written itself, and that is still as it was."""

    failed = Signal(str)

    def __init__(self, opened: OpenDemo, jobs: Jobs) -> None:
        super().__init__()
        self._opened, self._jobs = opened, jobs
        self.path: Path | None = None
        self._known_stamp = (0, 0)
        self._unsaved: Demo | None = None
        self._warned = False
        self._writing = threading.Lock()
        self._timer = QTimer(self, singleShot=True, interval=AUTOSAVE_MS)
        self._timer.timeout.connect(self._save_in_job)
        opened.edited.connect(self._note_edit)

    def begin(self, path: Path | None) -> None:
        """Before another demo is shown, which was read from `path`."""
        self.flush()
        self._unsaved = None
        self.path = path if path is not None and is_draft(path) else None
        self._known_stamp = _stamp(self.path) if self.path else (0, 0)

    def flush(self) -> None:
        self._timer.stop()
        try:
            self._save()
        except InputError as error:
            self._warn(error)

    def _note_edit(self) -> None:
        self._unsaved = self._opened.demo
        self._timer.start()

    def _save_in_job(self) -> None:
        self._jobs.start(SAVING, as_job(self._save), lambda _: None, on_error=self._warn)

    def _save(self) -> None:
        with self._writing:
            if (demo := self._unsaved) is None:
                return
            path = self.path
            if path is None or _stamp(path) != self._known_stamp:
                moment = datetime.now().astimezone().strftime("%Y-%m-%d-%H%M%S-%f")
                path = make_folder(own_folder()) / f"{PREFIX}{moment}.json"
            demo.save(path)
            self.path, self._known_stamp = path, _stamp(path)
            if self._unsaved is demo:
                self._unsaved = None

    def _warn(self, error: Exception) -> None:
        if not self._warned:
            self.failed.emit(f"This demo is not being autosaved. {error} Save it with Ctrl+S.")
        self._warned = True
