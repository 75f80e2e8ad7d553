"""Opening and saving explanations, recent files, and the last work."""

from pathlib import Path

from PySide6.QtCore import QObject, QSettings, QTimer

from raccer.api.reopening import Reopened, reopen
from raccer.core.errors import InputError
from raccer.core.jobs import as_job
from raccer.formats.documents import Explanation
from raccer.storage.disk import data_folder, make_folder
from raccer_explorer.state.app_state import LOADING, AppState

RECENT_FILES = 8
AUTOSAVE_MS = 400


def last_work_path() -> Path:
    return data_folder() / "last-work.json"


class Documents(QObject):
    def __init__(self, app: AppState) -> None:
        super().__init__()
        self._app = app
        self._settings = QSettings(str(data_folder() / "explorer.ini"), QSettings.Format.IniFormat)
        self._kept: Explanation | None = None
        self._warned = False
        self._autosave = QTimer(self, singleShot=True, interval=AUTOSAVE_MS)
        self._autosave.timeout.connect(self.keep)
        app.inquiry.changed.connect(self._autosave.start)

    def recent(self) -> list[Path]:
        names = self._settings.value("recent", [], list)
        return [Path(name) for name in names] if isinstance(names, list) else []

    def _remember(self, path: Path) -> None:
        paths = dict.fromkeys([path.absolute(), *self.recent()])
        self._settings.setValue("recent", [str(each) for each in paths][:RECENT_FILES])
        self._settings.sync()

    def open(self, path: Path) -> None:
        world = self._app.stage.world

        def show(opened: Reopened) -> None:
            self.show(opened)
            self._remember(path)

        job = as_job(lambda: reopen(Explanation.open(path), path.parent, world))
        self._app.jobs.start(LOADING, job, show)

    def restore(self) -> None:
        """The last work, or failing that, the question that the window starts with."""
        app = self._app
        job = as_job(lambda: reopen(Explanation.open(last_work_path()), None))

        def start_afresh(error: Exception) -> None:
            app.inquiry.ask()
            if last_work_path().exists():
                app.warned.emit(f"Your last work could not be restored. {error}")

        app.jobs.start(LOADING, job, self._resume, on_error=start_afresh)

    def _resume(self, opened: Reopened) -> None:
        self.show(opened)
        if not opened.explanation.results:
            self._app.inquiry.ask()

    def show(self, opened: Reopened) -> None:
        app = self._app
        app.stage.select(opened.world, opened.agent, opened.explanation.state)
        app.inquiry.show_saved(opened.explanation)
        app.explain_wanted.emit()
        if opened.warning:
            app.warned.emit(opened.warning)

    def save(self, path: Path) -> None:
        explanation = self._app.inquiry.explanation()
        if explanation is None:
            raise InputError("There is nothing to save until an agent is chosen.")
        explanation.save(path)
        self._remember(path)
        self._app.noticed.emit(f"Saved {path}")

    def close(self) -> None:
        """Keep the work once more. Nothing that winds down afterwards may replace it."""
        self.keep()
        self._autosave.blockSignals(True)

    def keep(self) -> None:
        """Store the work, to come back to after closing or a crash."""
        self._autosave.stop()
        explanation = self._app.inquiry.explanation()
        # What shows while a document loads must not replace the work before it.
        if explanation is None or explanation == self._kept or self._app.jobs.busy(LOADING):
            return
        self._kept = explanation
        try:
            make_folder(data_folder())
            explanation.save(last_work_path())
        except InputError as error:
            if not self._warned:
                self._app.warned.emit(f"Your work will not be restored at the next start. {error}")
            self._warned = True
