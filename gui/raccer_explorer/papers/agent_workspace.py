"""The Agent workspace: which states are worth asking about, and whether the answers help."""

from pathlib import Path

from PySide6.QtWidgets import QStackedLayout, QTabBar

from raccer.study.pack import FILE_NAME
from raccer_explorer.diagnose.compare import ComparePage
from raccer_explorer.diagnose.policy_map import MapPage
from raccer_explorer.paint.layout import FigureChoice
from raccer_explorer.paint.states import presenter_of
from raccer_explorer.papers.highlights import HighlightsPage
from raccer_explorer.papers.page import Page
from raccer_explorer.papers.scoreboard import ScoreboardPage
from raccer_explorer.papers.study import StudyPage
from raccer_explorer.shell.controls import column, label, row
from raccer_explorer.shell.workspace import AppState, Shown, Workspace


class AgentWorkspace(Workspace):
    def __init__(self, app: AppState) -> None:
        super().__init__(app)
        self.map = MapPage(app)
        self.highlights, self.compare = HighlightsPage(app), ComparePage(app)
        self.scoreboard, self.study = ScoreboardPage(app), StudyPage(app)
        self.pages: tuple[Page, ...] = (
            self.map,
            self.highlights,
            self.compare,
            self.scoreboard,
            self.study,
        )
        self.tabs, self._stack = QTabBar(expanding=False), QStackedLayout()
        self.tabs.setUsesScrollButtons(False)
        self._purpose = label(self.map.purpose, "muted")
        heading = row(self.tabs, None, self._purpose)
        heading.setContentsMargins(0, 0, 6, 0)
        self.setLayout(column(heading, (self._stack, 1), gap=6))
        for page in self.pages:
            self.tabs.addTab(page.title)
            self._stack.addWidget(page)
        self.tabs.currentChanged.connect(self._turn_page)
        self.map.highlights_wanted.connect(self._show_highlights)
        app.stage.selection_changed.connect(self._pass_over_map)
        self._pass_over_map()

    def _pass_over_map(self) -> None:
        """A world that is no board has no map, so turn to Highlights."""
        if self.page is self.map and presenter_of(self.app.stage.world).board is None:
            self._show_highlights()

    def _show_highlights(self) -> None:
        self.tabs.setCurrentIndex(self.pages.index(self.highlights))

    @property
    def page(self) -> Page:
        return self.pages[self.tabs.currentIndex()]

    def _turn_page(self, place: int) -> None:
        self._stack.setCurrentIndex(place)
        self._purpose.setText(self.page.purpose)

    def shown(self, view: str = "") -> Shown | None:
        return self.map.shown() if self.page is self.map else None

    def figures(self) -> list[FigureChoice]:
        return self.page.figures()

    def open_file(self, path: Path) -> bool:
        if path.name != FILE_NAME and not (path / FILE_NAME).is_file():
            return False
        self.tabs.setCurrentIndex(self.pages.index(self.study))
        self.study.open_pack(path if path.is_dir() else path.parent)
        return True
