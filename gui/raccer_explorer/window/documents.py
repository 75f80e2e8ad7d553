"""What a saved file is and needs; opening and saving explanations; and the last work."""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace
from PySide6.QtCore import QObject, QSettings, Signal

from raccer.agents import code_in_agent
from raccer.api.demos import code_in
from raccer.api.explaining import asking_again
from raccer.api.reopening import Subject, code_needed, reopen, with_weights
from raccer.core.errors import InputError
from raccer.core.jobs import Job
from raccer.documents.demos import read_demo
from raccer.documents.explanations import Explanation
from raccer.documents.paths import located
from raccer.documents.questions import AgentName, WorldName
from raccer.documents.reviews import Review
from raccer.documents.stored import format_of, read_each
from raccer.storage.disk import data_folder, make_folder, writing
from raccer_explorer.explain.inquiry import Inquiry
from raccer_explorer.shell.edits import Autosave, Write, remove_abandoned_writes
from raccer_explorer.shell.selection import Selection, Stage, ready
from raccer_explorer.shell.workspace import LOADING, AppState, Document
from raccer_explorer.window.agent_files import is_world
from raccer_explorer.window.opening import may_be_agent

RECENT_FILES = 8
DEMO = "raccer-demo"
ANY_VERSION = 2**31


def document_format(path: Path) -> str:
    """Empty for any other file. JSON may also hold a Q-table, which may be a list, or large."""
    try:
        kind = format_of(path) if path.suffix.lower() == ".json" or not may_be_agent(path) else ""
    except InputError:
        with suppress(OSError), path.open("rb") as stream:
            if b'"raccer-' in stream.read(200):
                raise
        return ""
    return kind if kind.startswith("raccer-") else ""


class _Names(Struct):
    world: WorldName
    agent: AgentName


def code_in_document(path: Path, kind: str, stage: Stage) -> list[str]:
    """Nothing if its world and agent are on the stage already. A demo has its own."""
    if kind == DEMO:
        return code_in(read_demo(path).pages)
    try:
        names = read_each(path, kind, ANY_VERSION, _Names, Review.LIMIT_MB)[0]
    except InputError:
        return []  # Opening it, untrusted, says what is wrong.
    world, agent = located(names.world, names.agent, path.parent)
    staged = is_world(stage.world, world.name, world.arguments)
    same_agent = stage.agent is not None and stage.agent.checksum == agent.checksum
    if staged and (same_agent or not code_in_agent(agent.source, agent.arguments)):
        return []
    return code_needed(world, agent)


def last_work_path() -> Path:
    return data_folder() / "last-work.json"


class Documents(QObject):
    code_withheld = Signal(Path)
    """The last work is on show as it was saved, because restoring it whole would run code."""

    def __init__(self, app: AppState, inquiry: Inquiry) -> None:
        super().__init__()
        self._app, self._inquiry = app, inquiry
        self._settings = QSettings(str(data_folder() / "explorer.ini"), QSettings.Format.IniFormat)
        self._last_written: Explanation | None = None
        self._closed = False
        self._may_replace = False
        """Whether the last-work file is known to hold nothing that would be lost with it."""
        self.autosave = Autosave(self._last_work, self)
        self.autosave.failed.connect(self._warn_of)
        inquiry.changed.connect(self.autosave.note_edit)

    def recent(self) -> list[Path]:
        names = self._settings.value("recent", [], list)
        return [Path(name) for name in names] if isinstance(names, list) else []

    def remember(self, path: Path) -> None:
        if path != last_work_path():
            paths = dict.fromkeys([path.absolute(), *self.recent()])
            self._settings.setValue("recent", [str(each) for each in paths][:RECENT_FILES])
            self._settings.sync()

    def open(self, path: Path, trusted: bool = False) -> None:
        self._open(path, trusted, lambda *_: self.remember(path), None)

    def _open(
        self,
        path: Path,
        trusted: bool,
        then: Callable[[Explanation, Subject], object],
        on_error: Callable[[Exception], object] | None,
    ) -> None:
        app = self._app
        world, agent = app.stage.world, app.stage.agent

        def load() -> Job[tuple[Explanation, Subject, Selection]]:
            saved = Explanation.open(path)
            opened, state = reopen(saved, path.parent, world, agent, trusted), saved.fact
            if opened.agent is not None:
                state = (yield from asking_again(opened.world, opened.agent, saved)).state
            return saved, opened, ready(opened.world, opened.agent, state)

        def show(loaded: tuple[Explanation, Subject, Selection]) -> None:
            saved, opened, selection = loaded
            app.stage.select(*selection)
            self._inquiry.show_saved(saved)
            app.show_workspace("Explain")
            if opened.warning:
                app.warned.emit(opened.warning)
            then(saved, opened)

        app.load(f"Opening {path.name}", load(), show, on_error)

    def restore(self) -> None:
        """The last work, or failing that, the question that the window starts with."""
        self._open(last_work_path(), False, self._resume, self._start_afresh)

    def _resume(self, saved: Explanation, opened: Subject) -> None:
        self._may_replace = True
        if not saved.results:
            self._inquiry.ask()
        if opened.agent is None and code_needed(saved.world, saved.agent):
            self.code_withheld.emit(last_work_path())

    def _start_afresh(self, error: Exception) -> None:
        self._inquiry.ask()
        try:
            self._set_aside(error)
        except InputError as failure:
            self._warn_of(str(failure))

    def _set_aside(self, reason: Exception) -> None:
        """Rename a last-work file that could not be restored. A newer release may yet open it."""
        path = last_work_path()
        with writing(path):
            if path.exists():
                stamp = datetime.now().astimezone().strftime("%Y-%m-%d-%H%M%S-%f")
                kept = path.rename(path.with_stem(f"{path.stem}-{stamp}"))
                self._app.warned.emit(
                    f"Your last work could not be restored, and is kept as {kept}. {reason}"
                )
        self._may_replace = True

    def document(self) -> Document | None:
        if (explanation := self._inquiry.explanation()) is None:
            return None
        agent = with_weights(explanation.agent, self._app.stage.world)
        return Document(
            "the explanation", "explanation.json", replace(explanation, agent=agent).save
        )

    def save(self, path: Path, document: Document) -> None:
        document.save(path)
        self.remember(path)
        self._app.noticed.emit(f"Saved {path}")

    def close(self) -> None:
        """Keep the work once more. Nothing that winds down afterwards may replace it."""
        self.autosave.flush()
        self._closed = True
        remove_abandoned_writes()

    def _last_work(self) -> Write | None:
        # An unfinished search is left out, so that the next start runs it again.
        explanation = self._inquiry.explanation(unfinished=False)
        # What shows while a document loads must not replace the work before it.
        if (
            self._closed
            or self._app.jobs.busy(LOADING)
            or explanation in (None, self._last_written)
        ):
            return None
        assert explanation is not None
        self._last_written = explanation

        def write() -> None:
            make_folder(data_folder())
            if not self._may_replace:
                self._check_unrestored()
            explanation.save(last_work_path())

        return write

    def _check_unrestored(self) -> None:
        """The window started with a file or a question, so the last work has not been read."""
        try:
            Explanation.open(last_work_path())
        except InputError as error:
            self._set_aside(error)
        self._may_replace = True

    def _warn_of(self, failure: str) -> None:
        self._app.warned.emit(
            f"Your work will not be restored at the next start. {failure} Save still works, and "
            "the environment variable RACCER_HOME can name another data folder."
        )
