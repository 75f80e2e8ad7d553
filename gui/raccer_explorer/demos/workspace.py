"""The Demos workspace: a lecture's pages, to put in order, caption, present and export."""

from collections.abc import Callable
from datetime import datetime
from functools import partial
from pathlib import Path
from types import MappingProxyType

from PySide6.QtGui import QImage, QKeySequence, QShortcut, QShowEvent
from PySide6.QtWidgets import QLineEdit, QMenu, QWidget

from raccer.api.demos import Library, gathered, problem_of, state_of
from raccer.api.reopening import Subject
from raccer.core.english import in_words
from raccer.core.errors import InputError
from raccer.core.jobs import Job, Progress
from raccer.documents.demos import LONGEST_TITLE, QUESTION_VIEWS, Demo, Page, demo_files, read_demo
from raccer.documents.paths import LIMIT_MB, Files
from raccer.simulate.episodes import replaying
from raccer.storage.disk import check_writable
from raccer.whynot.problem import stored_target
from raccer_explorer.demos.model import UNTITLED, Drafts, OpenDemo, Preparer, is_draft, latest_draft
from raccer_explorer.demos.pages import exporting_demo
from raccer_explorer.demos.views import TITLE_TOO_LONG, DemoShow, PageCard, PageEditor, PageStrip
from raccer_explorer.export.files import Look, format_of
from raccer_explorer.shell.controls import (
    GlyphButton,
    button,
    column,
    fix_size,
    literal,
    menu_button,
    row,
)
from raccer_explorer.shell.dialogs import choose_file
from raccer_explorer.shell.selection import first_state, ready
from raccer_explorer.shell.workspace import AppState, Document, ReviewRequest, Shown, Workspace

EXPORTS = {"PDF slides…": "pdf", "Numbered images (PNG)…": "png", "Numbered drawings (SVG)…": "svg"}
MOST_LISTED = 20


class DemosWorkspace(Workspace):
    """It begins with the latest draft or, if there is none, with the bundled course."""

    uses_stage = False
    keys = MappingProxyType(
        {
            "← →": "Another page",
            "Ctrl+← →": "On the thumbnails: move the page",
            "Enter": "Edit the caption. Shift+Enter begins a new line",
            ", .": "Set the page's step",
        }
    )

    def __init__(self, app: AppState) -> None:
        super().__init__(app)
        self.opened = opened = OpenDemo()
        self.preparer, self.drafts = Preparer(opened, app.jobs), Drafts(opened)
        self._source: Path | None = None
        self._show: DemoShow | None = None
        self._chosen = False
        """Whether the user has opened or begun a demo, so that the course should not replace it."""
        self.editor = PageEditor(opened, self.preparer)
        self.strip = PageStrip(opened, self._face)
        self.card = PageCard(opened, self.preparer, self.editor, self._explore)
        self.name = QLineEdit(maxLength=LONGEST_TITLE)
        self.name.setAccessibleName("The demo's title")
        fix_size(self.name, width=340)
        self.others = menu_button("Other demos", self._list_demos)
        self.consent = button("Run its code…", self._reopen, "primary")
        self.duplicate = button("Duplicate page", self.duplicate_page, hint="Ctrl+D")
        self.add_text = button("Text page", self._add_text, hint="Add a page of text alone")
        self.delete = button("Delete page", opened.delete, hint="Delete")
        self.undo = GlyphButton("undo", "Undo (Ctrl+Z)", opened.history.undo)
        self.redo = GlyphButton("redo", "Redo", opened.history.redo)
        edits = (self.add_text, self.duplicate, self.delete, self.undo, self.redo)
        heading = row(self.name, self.others, self.consent, None, *edits)
        self.setLayout(column(heading, (row((self.editor, 72), (self.card, 28)), 1), self.strip))

        self.name.textEdited.connect(opened.rename)
        opened.changed.connect(self._refresh)
        self.preparer.changed.connect(self.strip.update)
        self.preparer.refused.connect(self._report)
        self.drafts.autosave.failed.connect(
            lambda why: app.warned.emit(
                f"This demo is not being autosaved. {why} Save it with Ctrl+S."
            )
        )
        self.editor.refused.connect(app.warned)
        self.name.inputRejected.connect(lambda: app.warned.emit(TITLE_TOO_LONG))
        QShortcut(QKeySequence.StandardKey.Undo, self).activated.connect(opened.history.undo)
        QShortcut(QKeySequence.StandardKey.Redo, self).activated.connect(opened.history.redo)
        self._refresh()
        self._resume()

    def _resume(self) -> None:
        if (draft := latest_draft()) is not None:
            try:
                self.open_document(draft, trusted=False)
            except InputError as error:
                self.app.warned.emit(f"Your last demo is left as it is, in {draft}. {error}")

    def showEvent(self, event: QShowEvent) -> None:
        if not self._chosen and not self.opened.demo.pages:
            self.open_document(demo_files()[0], trusted=False)
            self._chosen = False
        self.editor.setFocus()

    def _report(self, fault: str) -> None:
        """An audience is not told of faults in pages that it has not reached."""
        if self.isVisible():
            self.app.warned.emit(fault)

    def _face(self, place: int) -> tuple[str, QImage | None]:
        ready, page = self.preparer.ready(place), self.opened.demo.pages[place]
        title = page.title or self.preparer.prepared(place).slide.title
        if ready and (ready.prepared.stands_in or ready.prepared.untrue):
            title = f"✕ {title}"
        return title, ready.thumbnail if ready else None

    def _refresh(self) -> None:
        opened = self.opened
        if self.name.text() != opened.demo.title:
            self.name.setText(opened.demo.title)
        for widget in (self.duplicate, self.delete):
            widget.setEnabled(opened.page is not None)
        self.undo.setEnabled(opened.history.canUndo())
        self.redo.setEnabled(opened.history.canRedo())
        self.consent.setVisible(bool(self.preparer.library.withheld_code(opened.demo.pages)))

    def _list_demos(self, menu: QMenu) -> None:
        self.drafts.autosave.flush()
        menu.addAction("A new demo", self.begin_afresh)
        menu.addSeparator()
        files = demo_files()
        drafts = sorted(filter(is_draft, files), reverse=True)[:MOST_LISTED]
        for path in [*(each for each in files if not is_draft(each)), *drafts]:
            menu.addAction(literal(_listed_as(path)), partial(self.app.open_wanted.emit, path))

    def begin_afresh(self) -> None:
        self._begin(Demo(UNTITLED), None, trusted=False)

    def open_document(self, path: Path, trusted: bool) -> None:
        self.drafts.autosave.flush()
        self._begin(gathered(read_demo(path), path.parent), path, trusted)

    def _begin(self, demo: Demo, path: Path | None, trusted: bool) -> None:
        self._source, self._chosen = path, True
        self.preparer.begin(Library(trusted))
        self.drafts.open(demo, path)

    def _reopen(self) -> None:
        self.drafts.autosave.flush()
        self.app.open_wanted.emit(self.drafts.path or self._source)

    def add(self, shown: Shown, page: Page) -> None:
        """The page that was captured from `shown`."""
        if not (self._chosen or self.opened.history.canUndo()):
            self.begin_afresh()
        files, subject = self.opened.demo.used_files(), shown.subject
        held = set(files)
        page = self.app.originals.packed(page, files, subject.world if subject else None)
        if subject is not None:
            self.preparer.library.lend(page, subject, shown.tree)
        self.opened.add(page, files)
        added = f"Added as page {self.opened.place + 1} of “{self.opened.demo.title}”, under Demos."
        if new := [Path(name).name for name in files if name not in held]:
            added += f" The demo now holds a copy of {in_words(new[:MOST_LISTED])}."
        warning = _left_behind(page, subject)
        told = " ".join(filter(None, [added, shown.lacking, warning]))
        (self.app.warned if warning else self.app.noticed).emit(told)

    def duplicate_page(self) -> None:
        if self.opened.page is not None:
            self._insert(self.opened.page)

    def _add_text(self) -> None:
        if self._insert(Page(view="text")):
            self.editor.edit_words(title=True)

    def _insert(self, page: Page) -> bool:
        try:
            self.opened.add(page, {})
        except InputError as error:
            self.app.warned.emit(str(error))
            return False
        return True

    def _explore(self) -> None:
        if (page := self.opened.page) is not None:
            job = _loading(self.app, page, self.opened.demo.files, self.preparer.library)
            self.app.load("Loading the page", job, lambda show: show())

    def document(self) -> Document | None:
        demo = self.opened.demo
        return Document("the demo", "demo.json", demo.save) if demo.pages else None

    def presentation(self) -> QWidget:
        self._show = self._show or DemoShow(self.opened, self.preparer)
        return self._show

    def exports(self) -> dict[str, Callable[[], object]]:
        def choose(suffix: str) -> None:
            kinds = f"{suffix.upper()} (*.{suffix})"
            choose_file(self, "Export", kinds, self._export, f"slides.{suffix}")

        offered = EXPORTS.items() if self.opened.demo.pages else ()
        return {title: partial(choose, suffix) for title, suffix in offered}

    def _export(self, path: Path) -> None:
        app, demo = self.app, self.opened.demo
        try:
            is_one_file = format_of(path) == "pdf"
            check_writable(path)
        except InputError as error:
            app.warned.emit(str(error))
            return

        def report(notes: list[str]) -> None:
            saved = f"Saved {path}." if is_one_file else f"Saved the pages in {path.parent}."
            (app.warned if notes else app.noticed).emit(" ".join([saved, *notes]))

        app.noticed.emit("Exporting the slides…")
        job = exporting_demo(demo, self.preparer.library, path, Look())
        app.jobs.start(f"exporting {path}", job, report)

    def keep(self) -> None:
        self.drafts.autosave.flush()


def _listed_as(path: Path) -> str:
    try:
        title = read_demo(path).title
        changed = datetime.fromtimestamp(path.stat().st_mtime).astimezone()
    except (InputError, OSError):
        return path.name  # Choosing it tells what is wrong.
    return f"{title} (autosaved {changed:%d %b, %H:%M})" if is_draft(path) else title


def _left_behind(page: Page, subject: Subject | None) -> str:
    if subject is not None and subject.agent is not None and not subject.agent.source:
        return "Its agent is a live object, so a saved demo keeps only its results."
    if large := [name for name in page.file_names() if Path(name).is_absolute()]:
        return (
            f"{Path(large[0]).name} does not fit in the {LIMIT_MB} MB of files that a "
            "demo can hold. Send it along, in the demo's folder."
        )
    return ""


def _loading(app: AppState, page: Page, files: Files, library: Library) -> Job[Callable[[], None]]:
    """Gives what shows the page in the workspace that it came from."""
    yield Progress("Loading", 0, 1)
    subject = library.subject(page, files)
    world, agent = subject.world, subject.needed_agent()
    state, request = state_of(page, world) or first_state(world), None
    target = None if page.target is None else stored_target(world, page.target)
    if page.view in QUESTION_VIEWS:
        state = (yield from problem_of(page, subject)).state
    elif page.view == "review":
        review = yield from library.reviewing(page, subject)
        episode = yield from replaying(world, agent, review.episode)
        state, request = episode.start, ReviewRequest(episode, review.goal_value)
    selection = ready(world, agent, state)

    def show() -> None:
        app.stage.select(*selection)
        if request is not None:
            app.take_to_review(request)
        elif page.view == "diagnosis":
            app.show_workspace("Diagnose")
        else:
            method = next(iter(page.methods), None)
            app.take_to_explain(state, target, method=method, settings=page.settings)

    return show
