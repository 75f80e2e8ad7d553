"""The window: a bar of commands above the workspaces."""

import os
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, cast

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import (
    QCloseEvent,
    QDragEnterEvent,
    QDropEvent,
    QIcon,
    QKeyEvent,
    QKeySequence,
    QResizeEvent,
    QShortcut,
)
from PySide6.QtWidgets import QStackedLayout, QWidget

from raccer.agents import READERS
from raccer.core.errors import InputError
from raccer.storage.user_code import is_python_file
from raccer_assets import SPRITES
from raccer_explorer.explain.workspace import ExplainWorkspace
from raccer_explorer.shell.controls import (
    GAP,
    NextStep,
    button,
    column,
    magnify,
    panel,
    pop_up,
)
from raccer_explorer.shell.dialogs import ConsentDialog, Notice, choose_file, dropped_paths
from raccer_explorer.shell.jobs import STALL_SECONDS
from raccer_explorer.shell.workspace import AppState, Document, Shown, Workspace
from raccer_explorer.window.documents import DEMO, Documents, code_in_document, document_format
from raccer_explorer.window.help import HelpDialog
from raccer_explorer.window.opening import AGENT_PATTERNS, Opener, main_file, may_be_agent
from raccer_explorer.window.top_bar import Selectors, TopBar

if TYPE_CHECKING:
    from raccer_explorer.demos.workspace import DemosWorkspace
    from raccer_explorer.window.presentation import Presentation

TABS = {
    "Explain": "explain.workspace:ExplainWorkspace",
    "Review": "review.workspace:ReviewWorkspace",
    "Diagnose": "diagnose.workspace:DiagnoseWorkspace",
    "Demos": "demos.workspace:DemosWorkspace",
}
UNDER_MORE = {
    "Digits": "papers.digits:DigitsWorkspace",
    "Highlights": "papers.highlights:HighlightsWorkspace",
    "Scoreboard": "papers.scoreboard:ScoreboardWorkspace",
    "Study": "papers.study:StudyWorkspace",
}
WORKSPACES = TABS | UNDER_MORE
"""Each is imported when it is first shown, so that none delays the first paint."""
OPENED_IN = {"raccer-review": "Review", DEMO: "Demos"}
OPENED_IN |= dict.fromkeys(("raccer-diagnosis", "raccer-comparison"), "Diagnose")
"""The workspace for each format of document but explanations."""
STALLED = (
    f"There has been no progress for {STALL_SECONDS} seconds: something is slow to load, or the "
    "world or the agent is stuck. You can wait, choose another world, or close the window."
)
KINDS = (
    f"Agents, Python files, saved work and demos (*.py *.jsonl {AGENT_PATTERNS});;"
    "Saved work and demos (*.json *.jsonl);;All files (*)"
)
NOTHING_TO_ADD = "There is no result on screen to add yet."
KEYS = {
    "F1": "This page",
    "Ctrl+1, Ctrl+2, …": "Another workspace",
    "Ctrl+O, Ctrl+S": "Open, save",
    "Ctrl+E": "Export a figure",
    "Ctrl+D": "Add what is on screen to your demo",
    "F5, Esc": "Present, and leave",
    "Ctrl+Q": "Quit",
}
LEAST_SIZE = QSize(1270, 600)
"""Fixed, or a magnified window could not go back to its earlier size in one step."""
DESIGN_SIZE = QSize(1360, 740)
MAGNIFICATIONS = (1, 1.25, 1.5, 2)
"""For windows that hold the design size so many times. They are few, as restyling is slow."""


class MainWindow(QWidget):
    closed = Signal()

    def __init__(self, app: AppState) -> None:
        super().__init__()
        self.app = app
        self.setWindowTitle("RACCER Explorer")
        self.setWindowIcon(QIcon(str(SPRITES / "icon.svg")))
        self.setAcceptDrops(True)
        self.setMinimumSize(LEAST_SIZE)
        self.explain = ExplainWorkspace(app)
        self.inquiry = self.explain.inquiry
        self.documents = Documents(app, self.inquiry)
        self.workspaces: dict[str, Workspace] = {"Explain": self.explain}
        self.workspace: Workspace = self.explain
        self.presentation: Presentation | None = None
        self._state_before_presenting: Qt.WindowState | None = None
        self.opener = Opener(self, app, self.inquiry)
        self.selectors = Selectors(app, self.opener)
        self._bar = TopBar(list(TABS), list(UNDER_MORE), self.selectors, self._commands())
        self.tabs = self._bar.tabs
        self._pages, self._modes = QStackedLayout(), QStackedLayout(self)
        self._pages.addWidget(self.explain)
        body = column((self._pages, 1))
        body.setContentsMargins(GAP, GAP, GAP, GAP)
        self._modes.addWidget(panel(column(self._bar, (body, 1), gap=0)))
        self.notice = Notice(self)

        self._bar.chosen.connect(self.show_workspace)
        self._bar.help_wanted.connect(self.show_help)
        app.workspace_wanted.connect(self._send)
        app.open_wanted.connect(self.open)
        self.show_workspace("Explain")
        self._connect_messages()
        self._add_shortcuts()
        self.explain.ask.bars.setFocus()

    def _commands(self) -> list[QWidget]:
        hint = "Add this as a page of your demo (Ctrl+D)"
        self.add_button = button("Add page", self.add_page, hint=hint)
        self.present_button = button("Present", self.toggle_presentation, hint="Full screen (F5)")
        self.open_button = button(
            "Open", self._offer_files, hint="An agent, or saved work (Ctrl+O)"
        )
        self.save_button = button("Save", self._choose_where_to_save, hint="Ctrl+S")
        self.export_button = button("Export", self.export, hint="A figure, or slides (Ctrl+E)")
        files = (self.open_button, self.save_button, self.export_button)
        return [self.add_button, self.present_button, *files]

    def _connect_messages(self) -> None:
        app, say = self.app, self.notice.say
        change = NextStep("Change…", self.selectors.show_assumptions)
        app.noticed.connect(say)
        app.warned.connect(lambda message: say(message, bad=True))
        app.assumed.connect(lambda message: say(message, remedy=change))
        app.stage.kept.autosave.failed.connect(
            lambda cause: say(f"Your world will not be in the list next time. {cause}", bad=True)
        )
        app.jobs.failed.connect(self.report)
        app.jobs.stalled.connect(self._report_stall)
        app.jobs.recovered.connect(self._withdraw_stall)
        app.stage.selection_changed.connect(self.notice.withdraw)
        self.documents.code_withheld.connect(
            lambda path: say(
                "This is your last work as it was saved. To go on with it, its code has to run.",
                remedy=NextStep("Go on…", partial(self.open, path)),
            )
        )

    def _add_shortcuts(self) -> None:
        keys: dict[str, Callable[[], object]] = {
            "Ctrl+O": self._choose_what_to_open,
            "Ctrl+S": self._choose_where_to_save,
            "Ctrl+D": self.add_page,
            "Ctrl+E": self.export,
            "Ctrl+Q": self.close,
            "F1": self.show_help,
            "F5": self.toggle_presentation,
        }
        for number, name in enumerate(WORKSPACES, 1):
            keys[f"Ctrl+{number}"] = partial(self.show_workspace, name)
        for key, act in keys.items():
            QShortcut(QKeySequence(key), self).activated.connect(act)

    @property
    def demos(self) -> "DemosWorkspace":
        return cast("DemosWorkspace", self._built("Demos"))

    def _built(self, name: str) -> Workspace:
        if name not in self.workspaces:
            self.workspaces[name] = resolve_name(f"raccer_explorer.{WORKSPACES[name]}")(self.app)
            self._pages.addWidget(self.workspaces[name])
        return self.workspaces[name]

    def show_workspace(self, name: str) -> None:
        self.workspace = self._built(name)
        self._bar.mark(name)
        self._pages.setCurrentWidget(self.workspace)
        self.selectors.setVisible(self.workspace.uses_stage)
        self.app.jobs.bring_to_front(name)
        self.add_button.setEnabled(name != "Demos")
        if self.presenting:
            self._show_presentation()

    def show_help(self) -> None:
        keys = {"In this workspace": self.workspace.keys, "Everywhere": KEYS}
        HelpDialog(self, keys).open()

    def _send(self, name: str, request: object) -> None:
        self.show_workspace(name)
        if request is not None:
            self.workspace.receive(request)

    def report(self, error: BaseException) -> None:
        if isinstance(error, InputError):
            self.notice.say(str(error), bad=True)
        else:
            message = f"Something went wrong, but you can go on. {type(error).__name__}: {error}"
            self.notice.say(message, bad=True, details="".join(traceback.format_exception(error)))

    def _report_stall(self) -> None:
        what = self.selectors.loading
        self.notice.say(f"{what} is slow or stuck. {STALLED}" if what else STALLED, bad=True)

    def _withdraw_stall(self) -> None:
        if self.notice.text.text().endswith(STALLED):
            self.notice.dismiss()

    def _trying(self, act: Callable[..., object], *arguments: object) -> None:
        try:
            act(*arguments)
        except InputError as error:
            self.report(error)

    def open(self, path: Path) -> None:
        """An agent, a Python file, a document, a demo, or what the present workspace takes."""
        self._trying(self._open, path)

    def _open(self, path: Path) -> None:
        if self.workspace.open_file(path):
            return
        if not os.path.exists(path):  # noqa: PTH110  Path.exists raises in a locked folder.
            raise InputError(f"Cannot read {path}: there is no such file, or it is locked away.")
        if path.is_dir():
            choose_file(self, "Open", KINDS, self.open, folder=path)
        elif is_python_file(str(path)):
            self.opener.open_code(path)
        elif kind := document_format(path):
            self._open_document(path, kind)
        elif may_be_agent(path):
            self.opener.offer_worlds(str(path.absolute()))
        else:
            raise InputError(
                f"{path.name} is not a kind of file that opens here. Drop an agent "
                f"({', '.join(READERS)}), a .py file, saved work or a demo."
            )

    def _open_document(self, path: Path, kind: str) -> None:
        show = partial(self._trying, self._show_document, path, kind)
        if code := code_in_document(path, kind, self.app.stage):
            purpose = "play" if kind == DEMO else "answer again"
            lead = f"{path.name} needs this Python code to {purpose}."
            ConsentDialog(self, lead, code, partial(show, True), partial(show, False)).open()
        else:
            show(False)

    def _show_document(self, path: Path, kind: str, trusted: bool) -> None:
        if kind in OPENED_IN:
            self.show_workspace(OPENED_IN[kind])
            self.workspace.open_document(path, trusted)
            self.documents.remember(path)
        else:
            self.documents.open(path, trusted)

    def _choose_what_to_open(self) -> None:
        choose_file(self, "Open", KINDS, self.open)

    def _document(self) -> Document | None:
        return (self.documents if self.workspace is self.explain else self.workspace).document()

    def _choose_where_to_save(self) -> None:
        if (document := self._document()) is None:
            self.notice.say("This page has nothing to save.")
            return

        def save(path: Path) -> None:
            # More results may have come while the dialog was open.
            self._trying(self.documents.save, path, self._document() or document)

        choose_file(self, f"Save {document.title}", "JSON (*.json)", save, document.file_name)

    def _offer_files(self) -> None:
        if recent := [(path.name, partial(self.open, path)) for path in self.documents.recent()]:
            other = "An agent, or saved work…\tCtrl+O", self._choose_what_to_open
            pop_up(self.open_button, [other, *recent])
        else:
            self._choose_what_to_open()

    def add_page(self) -> None:
        from raccer_explorer.window.presentation import capture

        if self.workspace is self.demos:
            self.demos.duplicate_page()
        else:
            view = self.presentation.view if self.presenting and self.presentation else ""
            add = partial(self._trying, self._add)
            capture(self.workspace, self.app.jobs, "adding a page", add, view)

    def _add(self, shown: Shown | None) -> None:
        if shown is None or shown.page is None:
            self.notice.say(NOTHING_TO_ADD)
        else:
            self.demos.add(shown, shown.page)

    def export(self) -> None:
        if exports := self.workspace.exports():
            pop_up(self.export_button, exports.items())
        elif choices := self.workspace.figures():
            from raccer_explorer.export.dialog import ExportDialog

            ExportDialog(self, self.app, choices).open()
        else:
            self.notice.say("This page has nothing to export yet.")

    @property
    def presenting(self) -> bool:
        return self._state_before_presenting is not None

    def toggle_presentation(self) -> None:
        if self._state_before_presenting is None:
            self._state_before_presenting = self.windowState()
            self.setWindowState(Qt.WindowState.WindowFullScreen)
            self._show_presentation()
        else:
            self._modes.setCurrentIndex(0)
            self.setWindowState(self._state_before_presenting)
            self._state_before_presenting = None

    def _show_presentation(self) -> None:
        if (page := self.workspace.presentation()) is None:
            from raccer_explorer.window.presentation import Presentation

            page = self.presentation = self.presentation or Presentation(self.app.jobs)
            if self.workspace is self.explain and not self.inquiry.asked:
                self.inquiry.ask()
            self.presentation.present(self.workspace)
        if self._modes.indexOf(page) < 0:
            self._modes.addWidget(page)
        self.notice.withdraw()
        self._modes.setCurrentWidget(page)
        page.setFocus()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape and self.presenting:
            self.toggle_presentation()
        elif event.key() == Qt.Key.Key_Escape:
            self.notice.dismiss()
        else:
            super().keyPressEvent(event)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if dropped_paths(event):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        paths = dropped_paths(event)
        if paths and not self.opener.open_together(paths):
            self.open(main_file(paths))

    def resizeEvent(self, event: QResizeEvent) -> None:
        room = min(self.width() / DESIGN_SIZE.width(), self.height() / DESIGN_SIZE.height())
        magnify(self, max(scale for scale in MAGNIFICATIONS if scale <= max(1, room)))
        self.notice.settle()

    def closeEvent(self, event: QCloseEvent) -> None:
        self.documents.close()
        self.app.stage.kept.autosave.flush()
        for workspace in self.workspaces.values():
            workspace.keep()
        self.closed.emit()
