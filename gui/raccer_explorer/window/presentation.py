"""Full screen and large type, driven by the space bar, the arrows or a clicker."""

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QKeyEvent, QResizeEvent
from PySide6.QtWidgets import QStackedLayout, QWidget

from raccer.reporting.headline import question
from raccer_explorer.controls import Canvas, Card, column, fix_size, magnify, panel, row
from raccer_explorer.drawing.pen import CENTRE, LEFT, RIGHT, Pen
from raccer_explorer.drawing.states import draw_state
from raccer_explorer.state.app_state import AppState
from raccer_explorer.state.demo_player import DemoPlayer
from raccer_explorer.theme import SMALL, TITLE
from raccer_explorer.views.alternatives import AlternativesList
from raccer_explorer.views.answer_card import AnswerCard
from raccer_explorer.views.inspector import Inspector
from raccer_explorer.views.risk import Endings, Trial
from raccer_explorer.views.timeline import Timeline
from raccer_explorer.views.tree_view import TreeView

DESIGN_WIDTH, DESIGN_HEIGHT = 940, 520
KEYS = "Space, ← →: one step     ↑ ↓: one iteration     B: better answer     K: play     Esc: leave"
DEMO_KEYS = "Space, ← →: turn the page     Esc: leave"
_KEY = Qt.Key


class Presentation(QWidget):
    """The Explain workspace's own views, magnified."""

    def __init__(self, app: AppState, demos: DemoPlayer) -> None:
        super().__init__()
        self._app, self._demos = app, demos
        stage, inquiry = app.stage, app.inquiry
        self._heading, self._fact = Canvas(self._draw_heading), Canvas(self._draw_fact)
        self._foot, self._timeline = Canvas(self._draw_foot), Timeline(inquiry.playback)
        self._tree, self._inspector = TreeView(stage, inquiry), Inspector(stage, inquiry)
        self._tree.looked_at.connect(self._inspector.show_node)
        fix_size(self._heading, height=48)
        fix_size(self._foot, height=16)
        self._answer = AnswerCard(stage, inquiry)
        left = column((Card(self._fact), 2), (self._answer, 3))
        self.trial, alternatives = Trial(stage, inquiry), AlternativesList(stage, inquiry)
        self.trial.tried.connect(self._answer.show_run)
        alternatives.run_wanted.connect(self._answer.show_run)
        tree = column((self._tree, 1), self._timeline)
        self._views: dict[str, QWidget] = {
            "search": panel(row((tree, 2), (self._inspector, 1), gap=24)),
            "alternatives": alternatives,
            "risk": panel(column((Endings(stage, inquiry), 1), row(None, self.trial, None))),
        }
        self._stack = QStackedLayout()
        for view in self._views.values():
            self._stack.addWidget(view)
        layout = column(self._heading, (row((left, 21), (Card(self._stack), 79)), 1), self._foot)
        layout.setContentsMargins(16, 8, 16, 6)
        self.setLayout(layout)
        for child in self.findChildren(QWidget):
            child.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        inquiry.changed.connect(self.update)
        demos.changed.connect(self._follow_demo)
        self._follow_demo()

    @property
    def _view(self) -> str:
        demo = self._demos.demo
        return "search" if demo is None else demo.steps[self._demos.place].view

    def _follow_demo(self) -> None:
        self._stack.setCurrentWidget(self._views[self._view])
        self.update()

    def resizeEvent(self, event: QResizeEvent) -> None:
        scale = max(1.0, min(self.width() / DESIGN_WIDTH, self.height() / DESIGN_HEIGHT))
        magnify(self, scale)

    def _draw_heading(self, pen: Pen, area: QRectF) -> None:
        explanation = self._app.inquiry.explanation()
        if self._demos.demo is not None:
            pen.paragraph(area, self._demos.caption, None, 17, align=LEFT)
        elif explanation is not None:
            pen.text(area, question(explanation), None, 24, True, CENTRE)

    def _draw_fact(self, pen: Pen, area: QRectF) -> None:
        stage, chosen = self._app.stage, self._app.inquiry.chosen
        title = "" if chosen is None else f"It plays {stage.world.action_names[chosen]}"
        pen.text(QRectF(0, 0, area.width(), 20), title, None, TITLE, True)
        draw_state(pen, area.adjusted(0, 24, 0, 0), stage.world, stage.state)

    def _draw_foot(self, pen: Pen, area: QRectF) -> None:
        demo, keys = self._demos.demo, KEYS
        if demo is not None:
            keys = f"{demo.title}: {self._demos.place + 1} of {len(demo.steps)}     {DEMO_KEYS}"
        pen.text(
            area.adjusted(area.width() * 0.46, 0, 0, 0),
            keys,
            pen.theme.muted,
            SMALL - 1,
            align=RIGHT,
        )

    def _advance(self, direction: int) -> None:
        """In a demo the clicker turns its pages. Otherwise it steps through the search."""
        inquiry = self._app.inquiry
        if self._demos.demo is not None:
            self._demos.move(direction)
        elif not inquiry.asked:
            inquiry.ask()
        elif direction > 0 and inquiry.playback.at_end:
            inquiry.playback.seek(0)
        else:
            inquiry.playback.step(direction)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key, playback = event.key(), self._app.inquiry.playback
        if key in (_KEY.Key_Space, _KEY.Key_Right, _KEY.Key_PageDown):
            self._advance(1)
        elif key in (_KEY.Key_Backspace, _KEY.Key_Left, _KEY.Key_PageUp):
            self._advance(-1)
        elif key in (_KEY.Key_Down, _KEY.Key_Up):
            playback.step(1 if key == _KEY.Key_Down else -1, long=True)
        elif key == _KEY.Key_B:
            playback.next_better()
        elif key == _KEY.Key_K:
            playback.toggle()
        elif key == _KEY.Key_Home:
            playback.seek(0)
        elif key == _KEY.Key_End:
            playback.skip_to_end()
        else:
            super().keyPressEvent(event)
