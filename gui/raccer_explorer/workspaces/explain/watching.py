"""Step 3: watch the search, weigh the alternatives, see the risk."""

from functools import cached_property
from typing import TYPE_CHECKING

from PySide6.QtCore import QRectF, Signal
from PySide6.QtWidgets import QStackedLayout, QTabBar

from raccer.reporting import wording
from raccer_explorer.controls import Canvas, Card, column, fix_size, panel, row
from raccer_explorer.drawing.answers import NO_AGENT, draw_message
from raccer_explorer.drawing.pen import Pen
from raccer_explorer.drawing.tree import draw_legend
from raccer_explorer.state.inquiry import Inquiry
from raccer_explorer.state.stage import Stage
from raccer_explorer.views.alternatives import AlternativesList, WeightSliders
from raccer_explorer.views.inspector import Inspector
from raccer_explorer.views.risk import Endings, Trial
from raccer_explorer.views.timeline import Timeline
from raccer_explorer.views.transport import Transport

if TYPE_CHECKING:
    from raccer_explorer.views.tree_view import TreeView

PAGES = {"search": "3  Watch the search", "alternatives": "Alternatives", "risk": "Risk"}


class WatchCard(Card):
    run_wanted = Signal(object)
    """A Run to play on the answer's card, or None for the answer itself."""

    def __init__(self, stage: Stage, inquiry: Inquiry) -> None:
        self._stage, self._inquiry = stage, inquiry
        playback = inquiry.playback
        self.tabs, self.transport = QTabBar(expanding=False), Transport(playback)
        self.inspector, self._placeholder = (
            Inspector(stage, inquiry),
            Canvas(self._draw_placeholder),
        )
        self._tree_area = QStackedLayout()
        self._tree_area.addWidget(self._placeholder)
        self.timeline, self._legend = Timeline(playback), Canvas(self._draw_legend)
        fix_size(self._legend, height=16)
        self.inspector.setMinimumWidth(245)
        self.alternatives, self.weights = AlternativesList(stage, inquiry), WeightSliders(inquiry)
        self.trial = Trial(stage, inquiry)
        self._pages = QStackedLayout()
        tree = column((panel(self._tree_area), 1), self._legend, self.timeline, gap=1)
        for title, page in zip(
            PAGES.values(),
            (
                row((tree, 3), (self.inspector, 1), gap=14),
                column((self.alternatives, 1), self.weights),
                column((Endings(stage, inquiry), 1)),
            ),
            strict=True,
        ):
            self.tabs.addTab(title)
            self._pages.addWidget(panel(page))
        heading = row(self.tabs, None, self.transport, self.trial)
        super().__init__(heading, (self._pages, 1))
        self.body.setContentsMargins(12, 4, 12, 6)
        self.tabs.currentChanged.connect(self._turn_page)
        self.alternatives.run_wanted.connect(self.run_wanted)
        self.trial.tried.connect(self.run_wanted)
        self.weights.edited.connect(lambda settings: inquiry.configure(inquiry.method, settings))
        inquiry.changed.connect(self._refresh)
        playback.replaced.connect(self._refresh)
        self._turn_page(0)

    @cached_property
    def tree(self) -> "TreeView":
        """Made after the first paint, which importing pyqtgraph would delay by a fifth."""
        from raccer_explorer.views.tree_view import TreeView

        view = TreeView(self._stage, self._inquiry.playback)
        view.looked_at.connect(self.inspector.show_node)
        self._tree_area.addWidget(view)
        self._refresh()
        return view

    def show_page(self, name: str) -> None:
        self.tabs.setCurrentIndex(list(PAGES).index(name))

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
        self._tree_area.setCurrentIndex(self._inquiry.playback.replay is not None)
        self._placeholder.update()
        self._legend.update()

    def placeholder(self) -> tuple[str, str]:
        """What stands where there is no tree."""
        inquiry = self._inquiry
        result, explanation = inquiry.shown_result(inquiry.method), inquiry.explanation()
        if result is not None and explanation is not None and result.status != "found":
            return wording.headline(explanation, result), result.note
        if self._stage.agent is None:
            saved = "A saved answer", "The search cannot be shown without its agent."
            return NO_AGENT if result is None else saved
        if inquiry.asked:
            return "Getting ready…", ""
        return "Pick an action to ask about", "The search will grow its tree here."

    def _draw_placeholder(self, pen: Pen, area: QRectF) -> None:
        draw_message(pen, area, *self.placeholder())

    def _draw_legend(self, pen: Pen, area: QRectF) -> None:
        if self._inquiry.playback.replay is not None:
            target = self._stage.world.action_names[self._inquiry.target]
            draw_legend(pen, area, self._inquiry.method, target)
