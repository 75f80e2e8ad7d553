"""The window: a bar of commands above the workspaces."""

import traceback
from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import (
    QCloseEvent,
    QDragEnterEvent,
    QDropEvent,
    QIcon,
    QKeySequence,
    QResizeEvent,
    QShortcut,
)
from PySide6.QtWidgets import QFrame, QMenu, QPushButton, QStackedLayout, QTabBar, QWidget

from raccer.agents import READERS
from raccer.core.errors import InputError
from raccer.formats.documents import format_of
from raccer_assets import SPRITES
from raccer_explorer.controls import GAP, button, column, literal, magnify, panel, row
from raccer_explorer.dialogs import choose_file
from raccer_explorer.state import demos
from raccer_explorer.state.app_state import AppState
from raccer_explorer.state.demo_player import DemoPlayer
from raccer_explorer.views.banners import DemoBar, Notice
from raccer_explorer.window.documents import Documents
from raccer_explorer.window.export_dialog import ExportDialog
from raccer_explorer.window.selectors import Selectors
from raccer_explorer.workspaces.base import Workspace
from raccer_explorer.workspaces.explain import ExplainWorkspace

if TYPE_CHECKING:
    from raccer_explorer.window.presentation import Presentation

WORKSPACES = tuple(
    name
    for name in ("Explain", "Review", "Agent", "Digits")
    if find_spec(f"raccer_explorer.workspaces.{name.lower()}")
)
"""Each is the class <Name>Workspace in `workspaces.<name>`, imported when it is first shown."""
DOCUMENTS = "Explanations and demos (*.json)"
LEAST_SIZE = QSize(1120, 600)
"""Fixed, or a magnified window could not go back to its earlier size in one step."""
DESIGN_SIZE = QSize(1360, 740)
MAGNIFICATIONS = (1, 1.25, 1.5, 2)
"""For windows that hold the design size so many times. They are few, as restyling is slow."""


class MainWindow(QWidget):
    closed = Signal()

    def __init__(self, app: AppState) -> None:
        super().__init__()
        self.app, self.documents, self.demos = app, Documents(app), DemoPlayer(app)
        self.setWindowTitle("RACCER Explorer")
        self.setWindowIcon(QIcon(str(SPRITES / "icon.svg")))
        self.setAcceptDrops(True)
        self.setMinimumSize(LEAST_SIZE)
        self.explain = ExplainWorkspace(app)
        self.workspaces: dict[str, Workspace] = {"Explain": self.explain}
        self.presentation: Presentation | None = None
        self._state_before_presenting = self.windowState()

        self.tabs, self.selectors, self.demo_bar = (
            QTabBar(expanding=False),
            Selectors(app),
            DemoBar(),
        )
        for name in WORKSPACES:
            self.tabs.addTab(name)
        self.tabs.setUsesScrollButtons(False)
        self._pages, self._modes = QStackedLayout(), QStackedLayout(self)
        self._pages.addWidget(self.explain)
        body = column(self.demo_bar, (self._pages, 1))
        body.setContentsMargins(GAP, GAP, GAP, GAP)
        self._modes.addWidget(panel(column(self._command_bar(), (body, 1), gap=0)))
        self.notice = Notice(self)

        self.tabs.currentChanged.connect(lambda place: self.show_workspace(WORKSPACES[place]))
        app.explain_wanted.connect(lambda: self.show_workspace("Explain"))
        app.review_wanted.connect(self._review)
        app.noticed.connect(self.notice.say)
        app.warned.connect(lambda message: self.notice.say(message, bad=True))
        app.jobs.failed.connect(self.report)
        app.stage.selection_changed.connect(self.notice.withdraw)
        self.demos.changed.connect(self._show_demo)
        self.demos.view_wanted.connect(self.explain.watch.show_page)
        self.demo_bar.moved.connect(self.demos.move)
        self.demo_bar.ended.connect(self.demos.end)
        self._add_shortcuts()
        self.explain.ask.bars.setFocus()

    def _command_bar(self) -> QWidget:
        self.demos_button = self._menu_button("Demos", self._list_demos)
        self.open_button = self._menu_button("Open", self._list_files)
        self.present_button = button("Present", self.toggle_presentation, hint="Full screen (F5)")
        self.save_button = button(
            "Save", self._choose_where_to_save, hint="Save the explanation (Ctrl+S)"
        )
        self.export_button = button("Export figure", self.export, hint="Ctrl+E")
        commands = (self.demos_button, self.present_button, self.open_button, self.save_button)
        bar, layout = (
            QFrame(),
            row(self.tabs, None, self.selectors, None, *commands, self.export_button, gap=6),
        )
        layout.setContentsMargins(GAP, 6, GAP, 6)
        bar.setObjectName("bar")
        bar.setLayout(layout)
        return bar

    def _menu_button(self, text: str, fill: Callable[[QMenu], None]) -> QPushButton:
        widget = button(text, lambda: None, "menu")
        menu = QMenu(widget)
        menu.aboutToShow.connect(menu.clear)
        menu.aboutToShow.connect(lambda: fill(menu))
        widget.setMenu(menu)
        return widget

    def _add_shortcuts(self) -> None:
        keys: dict[str, Callable[[], object]] = {
            "Ctrl+O": self._choose_what_to_open,
            "Ctrl+S": self._choose_where_to_save,
            "Ctrl+E": self.export,
            "Ctrl+Q": self.close,
            "F5": self.toggle_presentation,
        }
        for number, name in enumerate(WORKSPACES, 1):
            keys[f"Ctrl+{number}"] = partial(self.show_workspace, name)
        for key, act in keys.items():
            QShortcut(QKeySequence(key), self).activated.connect(act)

    @property
    def workspace(self) -> Workspace:
        return self.workspaces[WORKSPACES[self.tabs.currentIndex()]]

    def show_workspace(self, name: str) -> None:
        if name not in self.workspaces:
            module = import_module(f"raccer_explorer.workspaces.{name.lower()}")
            self.workspaces[name] = getattr(module, f"{name}Workspace")(self.app)
            self._pages.addWidget(self.workspaces[name])
        self.tabs.setCurrentIndex(WORKSPACES.index(name))
        self._pages.setCurrentWidget(self.workspace)
        self.selectors.setVisible(self.workspace.uses_stage)
        if name != "Explain":
            self.demos.end()

    def _review(self, request: object) -> None:
        self.show_workspace("Review")
        self.workspace.receive(request)

    def report(self, error: BaseException) -> None:
        if isinstance(error, InputError):
            self.notice.say(str(error), bad=True)
        else:
            message = f"Something went wrong, but you can go on. {type(error).__name__}: {error}"
            self.notice.say(message, bad=True, details="".join(traceback.format_exception(error)))

    def _trying(self, act: Callable[[Path], object], path: Path) -> None:
        try:
            act(path)
        except InputError as error:
            self.report(error)

    def open(self, path: Path) -> None:
        """An explanation, a demo, an agent, or a file that the present workspace takes."""
        self._trying(self._open, path)

    def _open(self, path: Path) -> None:
        if self.workspace.open_file(path):
            return
        if path.suffix.lower() in READERS:
            self.selectors.choose_agent(path)
        elif format_of(path) == demos.FORMAT:
            self.show_workspace("Explain")
            self.demos.start(path)
        elif format_of(path) == "raccer-review":
            self.show_workspace("Review")
            self.workspace.open_document(path, trusted=False)
        else:
            self.demos.end()
            self.documents.open(path)

    def _choose_what_to_open(self) -> None:
        choose_file(self, "Open", DOCUMENTS, self.open)

    def _choose_where_to_save(self) -> None:
        save = partial(self._trying, self.documents.save)
        choose_file(self, "Save the explanation", DOCUMENTS, save, "explanation.json")

    def _list_files(self, menu: QMenu) -> None:
        menu.addAction("Open a file…\tCtrl+O", self._choose_what_to_open)
        menu.addSeparator()
        for path in self.documents.recent():
            menu.addAction(literal(path.name), partial(self.open, path))

    def _list_demos(self, menu: QMenu) -> None:
        for path in demos.demo_files():
            try:
                title = demos.read_demo(path).title
            except InputError:
                title = path.name  # Choosing it tells what is wrong.
            menu.addAction(literal(title), partial(self.open, path))
        menu.addSeparator()
        menu.addAction("Open your own…", self._choose_what_to_open)

    def _show_demo(self) -> None:
        if (demo := self.demos.demo) is None:
            self.demo_bar.hide()
        else:
            self.demo_bar.show_step(
                demo.title, self.demos.place + 1, len(demo.steps), self.demos.caption
            )

    def export(self) -> None:
        if choices := self.workspace.figures():
            ExportDialog(self, self.app, choices).open()
        else:
            self.notice.say("This page has nothing to export yet.")

    def toggle_presentation(self) -> None:
        if self.presentation is None:
            from raccer_explorer.window.presentation import Presentation

            self.presentation = Presentation(self.app, self.demos)
            self.presentation.left.connect(self.toggle_presentation)
            self._modes.addWidget(self.presentation)
        if self._modes.currentIndex():
            self._modes.setCurrentIndex(0)
            self.setWindowState(self._state_before_presenting)
        else:
            self._state_before_presenting = self.windowState()
            self._modes.setCurrentIndex(1)
            self.setWindowState(Qt.WindowState.WindowFullScreen)
            self.presentation.setFocus()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if any(url.isLocalFile() for url in event.mimeData().urls()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        if files := [url.toLocalFile() for url in event.mimeData().urls() if url.isLocalFile()]:
            self.open(Path(files[0]))

    def resizeEvent(self, event: QResizeEvent) -> None:
        room = min(self.width() / DESIGN_SIZE.width(), self.height() / DESIGN_SIZE.height())
        magnify(self, max(scale for scale in MAGNIFICATIONS if scale <= max(1, room)))
        self.notice.settle()

    def closeEvent(self, event: QCloseEvent) -> None:
        self.documents.close()
        self.closed.emit()
