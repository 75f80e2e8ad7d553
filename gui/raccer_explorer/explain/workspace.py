"""The Explain workspace."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QHideEvent, QKeyEvent, QKeySequence, QResizeEvent, QShortcut, QShowEvent

from raccer.core.english import action_name
from raccer.text.headline import place_in_episode
from raccer.text.metrics import METRICS
from raccer_explorer.explain.answer_card import AnswerCard
from raccer_explorer.explain.answers_row import AnswerRow
from raccer_explorer.explain.metrics_table import MetricsTable
from raccer_explorer.explain.question_card import AskCard
from raccer_explorer.explain.search_card import PAGES, WatchCard
from raccer_explorer.explain.state_card import BuildCard
from raccer_explorer.explain.top_row import Heading
from raccer_explorer.export.figure import FigureChoice
from raccer_explorer.shell.app_state import AppState
from raccer_explorer.shell.controls import GAP, Card, button, column, label, magnification_of, row
from raccer_explorer.shell.workspace import Shown, Workspace

if TYPE_CHECKING:
    from raccer_explorer.explain.past_card import PastCard

LEFT_WIDTH = 300
UPPER, LOWER = 56, 44
"""Shares of the height."""
ASK_HEADING, ASK_ACTION = 12, 7
UNFOLDED_WIDTH = 470
UNFOLDED_ROW = 42


class ExplainWorkspace(Workspace):
    def __init__(self, app: AppState) -> None:
        super().__init__(app)
        stage, inquiry = app.stage, app.inquiry
        self.heading = Heading(stage, inquiry)
        self.build, self.ask = BuildCard(stage, inquiry), AskCard(stage, inquiry)
        self.watch, self.answers = WatchCard(stage, inquiry), AnswerRow(stage, inquiry)
        self.headline, self.answer = self.heading.headline, self.answers.leading
        self._left = column(self.build, self.ask)
        self._left.addStrut(LEFT_WIDTH)
        self._right = column((self.watch, UPPER), (self.answers, LOWER))
        body = row((self._left, 23), (self._right, 77))
        self.setLayout(column(self.heading, (body, 1), gap=GAP // 2))
        stage.selection_changed.connect(self._share_height)
        self._share_height()
        self.past: PastCard | None = None
        stage.state_changed.connect(self._offer_past)

        self.paper_metrics = MetricsTable(stage, inquiry, of_paper=True)
        self.fold = button("Fold", self._fold_metrics, "link", "Esc")
        title = row(label("The paper's eight metrics", "title"), None, self.fold)
        self._unfolded = Card(title, (self.paper_metrics, 1), gap=2)
        self._unfolded.setObjectName("sheet")
        self._unfolded.setParent(self)
        self._unfolded.hide()
        self.answers.unfold.clicked.connect(self._toggle_metrics)

        self.watch.run_wanted.connect(self.answers.show_run)
        keys: dict[str | QKeySequence.StandardKey, Callable[[], object]] = {
            QKeySequence.StandardKey.Undo: stage.undo,
            QKeySequence.StandardKey.Redo: stage.redo,
            "R": stage.randomise,
            "Ctrl+Return": inquiry.ask,
        }
        for key, act in keys.items():
            QShortcut(QKeySequence(key), self).activated.connect(act)

    @property
    def rivals(self) -> list[AnswerCard]:
        """The cards beside the leading one."""
        return self.answers.shown_cards()[1:]

    def figures(self) -> list[FigureChoice]:
        from raccer_explorer.explain.figures.choices import (
            explanation_choices,  # Not for the first paint.
        )

        stage, inquiry = self.app.stage, self.app.inquiry
        explanation, replay = inquiry.explanation(), inquiry.current_replay
        if explanation is None or (not explanation.results and replay is None):
            return []
        methods = [inquiry.lineup[result.method] for result in explanation.results]
        on_screen, remarks = inquiry.shown_methods, self._remarks()
        return explanation_choices(
            stage.world, stage.agent, explanation, replay, methods, on_screen, remarks
        )

    def _remarks(self) -> str:
        """What the screen says of the question, beyond its results."""
        inquiry, origin, past = self.app.inquiry, self.app.origin, self.past
        remarks = []
        if second := inquiry.opinion.failure(inquiry.method):
            remarks.append(f"{inquiry.lineup[second.method].title} found none either.")
        remarks.append(self.headline.effect)
        if origin is not None:
            remarks.append(place_in_episode(origin.seed, origin.step))
        if past is not None and past.review is not None and past.review.rescues:
            target = action_name(self.app.stage.world.action_names, inquiry.target)
            remarks.append(f"Looking back, {past.answer.text()} would have led to {target} here.")
        return " ".join(filter(None, remarks))

    def shown(self, view: str = "") -> Shown | None:
        from raccer_explorer.explain.presenting import shown_question

        return shown_question(self.app, view or list(PAGES)[self.watch.tabs.currentIndex()])

    def keyPressEvent(self, event: QKeyEvent) -> None:
        escape = event.key() == Qt.Key.Key_Escape
        if escape and self._unfolded.isVisible():
            self._fold_metrics()
        elif escape and self.app.inquiry.running:
            self.app.inquiry.stop()
        else:
            super().keyPressEvent(event)

    def showEvent(self, event: QShowEvent) -> None:
        self.app.inquiry.outlook.set_on_show(True)

    def hideEvent(self, event: QHideEvent) -> None:
        if self.isHidden():  # Behind another workspace, rather than minimised or presenting.
            self.app.inquiry.outlook.set_on_show(False)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._place_unfolded()

    def _offer_past(self) -> None:
        """For a state from an episode. It imports the review, so it is not made at the start."""
        if self.past is None and self.app.origin is not None:
            from raccer_explorer.explain.past_card import PastCard

            self.past = PastCard(self.app)
            self._right.insertWidget(1, self.past)

    def _share_height(self) -> None:
        """A few actions leave their room to the state."""
        asking = min(LOWER, ASK_HEADING + ASK_ACTION * len(self.app.stage.world.action_names))
        self._left.setStretchFactor(self.build, UPPER + LOWER - asking)
        self._left.setStretchFactor(self.ask, asking)

    def _place_unfolded(self) -> None:
        """Above the plain metrics, which stay in view."""
        scale, room = magnification_of(self), self.watch.geometry()
        width = round(UNFOLDED_WIDTH * scale)
        height = min(room.height(), round(UNFOLDED_ROW * scale * (len(METRICS) + 2)))
        place = QRect(0, 0, width, height)
        place.moveBottomRight(room.bottomRight())
        self._unfolded.setGeometry(place)

    def _toggle_metrics(self) -> None:
        self._place_unfolded()
        self._unfolded.setVisible(self._unfolded.isHidden())
        self._unfolded.raise_()

    def _fold_metrics(self) -> None:
        self._unfolded.hide()
        self.answers.unfold.setFocus()
