"""Step 3: watch the search, weigh the alternatives, see the risk."""

from PySide6.QtCore import QRectF, Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QStackedLayout, QTabBar

from raccer_explorer.explain.alternatives import AlternativesList, WeightSliders
from raccer_explorer.explain.inquiry import Inquiry
from raccer_explorer.explain.paint_answers import NO_AGENT, draw_message
from raccer_explorer.explain.risk import Endings, Trial
from raccer_explorer.explain.tree.inspector import Inspector
from raccer_explorer.explain.tree.timeline import Timeline
from raccer_explorer.explain.tree.view import TreeView
from raccer_explorer.paint.pen import Pen
from raccer_explorer.shell.controls import Canvas, Card, button, column, fix_size, panel, row
from raccer_explorer.shell.empty_state import BUTTON_ROOM, OfferingCanvas
from raccer_explorer.shell.stage import Stage
from raccer_explorer.shell.transport import Transport

PAGES = {"search": "3  Watch the search", "alternatives": "Alternatives", "risk": "Risk"}
INSPECTOR_WIDTH = 250


class NoTree(OfferingCanvas):
    """What stands where there is no tree, with a button for the next step."""

    def __init__(self, stage: Stage, inquiry: Inquiry) -> None:
        super().__init__(stage, inquiry)
        self.another = button("Try another state", stage.randomise, "primary")
        self.another.setParent(self)
        inquiry.changed.connect(self._offer_another)
        self._offer_another()

    @property
    def _settled_without_search(self) -> bool:
        result = self._inquiry.results.get(self._inquiry.method)
        settled = result is not None and result.status in ("impossible", "already")
        return settled and self._stage.agent is not None

    def _offer_another(self) -> None:
        self.another.setVisible(self._settled_without_search and self.next_step.isHidden())

    def words(self) -> tuple[str, str]:
        inquiry = self._inquiry
        result = inquiry.results.get(inquiry.method)
        if self._stage.agent is None:
            saved = "A saved answer", "The search cannot be shown without its agent."
            return NO_AGENT if result is None else saved
        if not inquiry.asked:
            return "The search grows its tree here", ""
        if self._settled_without_search:
            return "This needed no search", ""
        if inquiry.outlook.fault or (result is not None and result.status != "found"):
            return "There is no search to show", ""
        return "Getting ready…", ""

    def draw(self, pen: Pen, area: QRectF) -> None:
        offering = self.another.isVisible() or self.next_step.isVisible()
        draw_message(pen, area, *self.words(), room_below=BUTTON_ROOM * offering)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        size, middle = self.another.sizeHint(), self.rect().center()
        self.another.resize(size)
        self.another.move(middle.x() - size.width() // 2, middle.y() + size.height() // 2)


def _draw_divider(pen: Pen, area: QRectF) -> None:
    pen.box(area, pen.theme.border, radius=0)


class WatchCard(Card):
    run_wanted = Signal(object)
    """A Run to play on the answer's card, or None for the answer itself."""

    def __init__(self, stage: Stage, inquiry: Inquiry) -> None:
        self._inquiry, playback = inquiry, inquiry.playback
        self.tabs, self.transport = QTabBar(expanding=False), Transport(playback)
        self.tree, self.timeline = TreeView(stage, inquiry), Timeline(playback)
        self.inspector, self.no_tree = Inspector(stage, inquiry), NoTree(stage, inquiry)
        self.inspector.setMinimumWidth(INSPECTOR_WIDTH)
        divider = Canvas(_draw_divider)
        fix_size(divider, width=1)
        tree = column((self.tree, 1), self.timeline, gap=0)
        self._search = QStackedLayout()
        self._search.addWidget(self.no_tree)
        self._search.addWidget(panel(row((tree, 3), divider, (self.inspector, 1), gap=9)))
        self.alternatives, self.weights = AlternativesList(stage, inquiry), WeightSliders(inquiry)
        self.trial = Trial(stage, inquiry)
        self._pages = QStackedLayout()
        pages = (
            self._search,
            column((self.alternatives, 1), self.weights),
            column((Endings(stage, inquiry), 1)),
        )
        for title, page in zip(PAGES.values(), pages, strict=True):
            self.tabs.addTab(title)
            self._pages.addWidget(panel(page))
        super().__init__(row(self.tabs, None, self.transport, self.trial), (self._pages, 1))
        self.body.setContentsMargins(12, 4, 12, 6)
        self.tabs.currentChanged.connect(self._turn_page)
        self.tree.looked_at.connect(self.inspector.show_node)
        self.alternatives.run_wanted.connect(self.run_wanted)
        self.trial.tried.connect(self.run_wanted)
        self.weights.edited.connect(lambda settings: inquiry.configure(inquiry.method, settings))
        playback.replaced.connect(self._refresh)
        self._turn_page(0)

    def placeholder(self) -> tuple[str, str]:
        return self.no_tree.words()

    def _turn_page(self, place: int) -> None:
        page = list(PAGES)[place]
        self._pages.setCurrentIndex(place)
        self.transport.setVisible(page == "search")
        self.trial.setVisible(page == "risk")
        if page != "search" and self._inquiry.playback.replay is not None:
            self._inquiry.playback.skip_to_end()
        self.run_wanted.emit(None)
        self._refresh()

    def _refresh(self) -> None:
        self._search.setCurrentIndex(self._inquiry.playback.replay is not None)
