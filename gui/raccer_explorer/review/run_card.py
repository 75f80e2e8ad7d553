"""A card with one run: its picture, the agent's scores, and a button."""

from collections.abc import Mapping

from PySide6.QtCore import QEvent, QRectF, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent
from PySide6.QtWidgets import QPushButton, QSizePolicy

from raccer.core.english import counted
from raccer.core.world import World
from raccer_explorer.paint.pen import CENTRE, Pen, inset
from raccer_explorer.paint.theme import BODY, SMALL, TITLE
from raccer_explorer.review.paint_runs import (
    draw_heading,
    draw_run,
    draw_scores,
    score_tiles,
    step_words,
)
from raccer_explorer.review.scene import Run
from raccer_explorer.shell.controls import Canvas, Card, fix_size, row, tip

CAPTION_HEIGHT = 15
ARROWS: dict[int, str] = {
    Qt.Key.Key_Right: "right",
    Qt.Key.Key_Down: "down",
    Qt.Key.Key_Left: "left",
    Qt.Key.Key_Up: "up",
}


class RunCard(Card):
    played = Signal(int)
    """An action that the user takes over with."""
    steered = Signal(str)
    """A direction."""

    def __init__(self, action_button: QPushButton) -> None:
        super().__init__(gap=4)
        self.title = self.message = ""
        self.world: World | None = None
        self.run: Run | None = None
        self.endings: Mapping[str, bool | None] = {}
        self.position, self.step, self.given = 0.0, 0, 0
        self._heading, self._words = Canvas(self._draw_heading), Canvas(self._draw_words)
        self.picture, self.scores = _Picture(self), _Scores(self)
        for canvas, height in ((self._heading, 20), (self.scores, 38), (self._words, 28)):
            fix_size(canvas, height=height)
        self.body.addWidget(self._heading)
        self.body.addWidget(self.picture, 1)
        self.body.addLayout(row((self._words, 1), action_button))
        self.body.addWidget(self.scores)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Expanding)

    def show_run(self, title: str, run: Run | None, message: str = "") -> None:
        """`message` takes the place of a run that is missing."""
        if (title, message) != (self.title, self.message) or run is not self.run:
            self.title, self.run, self.message = title, run, message
            self.update()

    def show_place(self, position: float, step: int) -> None:
        """The picture shows `position`. The scores and the words are those of `step`."""
        if position != self.position:
            self.picture.update()
        if step != self.step:
            self.scores.update()
            self._words.update()
        self.position, self.step = position, step

    @property
    def words(self) -> str:
        if self.run is None or self.world is None:
            return ""
        return step_words(self.run, self.step, self.world.action_names, self.given)

    def _draw_heading(self, pen: Pen, area: QRectF) -> None:
        if self.run is None:
            pen.text(area, self.title, None, TITLE, True)
        else:
            draw_heading(pen, area, TITLE, self.title, self.run, self.endings)

    def _draw_words(self, pen: Pen, area: QRectF) -> None:
        changed = self.run is not None and self.run.is_changed(self.step)
        pen.text(area, self.words, pen.theme.accent if changed else None, BODY, changed)


class _Picture(Canvas):
    def __init__(self, card: RunCard) -> None:
        super().__init__()
        self._card = card
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAccessibleName("The run. Arrows and digits take over.")

    def draw(self, pen: Pen, area: QRectF) -> None:
        card = self._card
        if card.run is None or card.world is None:
            pen.paragraph(inset(area, 12), card.message, pen.theme.muted, align=CENTRE)
        else:
            if card.position >= card.run.steps:
                when = f"How it ends, after {counted(card.run.steps, 'step')}"
                line = QRectF(area.left(), area.top(), area.width(), CAPTION_HEIGHT)
                pen.text(line, when, pen.theme.muted, SMALL)
            picture = inset(area, 2).adjusted(0, CAPTION_HEIGHT, 0, 0)
            draw_run(pen, picture, card.world, card.run, card.position, numbered=True)
        if self.hasFocus():
            pen.box(inset(area, 0.5), line=pen.theme.faint)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in ARROWS:
            self._card.steered.emit(ARROWS[event.key()])
        else:
            super().keyPressEvent(event)


class _Scores(Canvas):
    def __init__(self, card: RunCard) -> None:
        super().__init__()
        self._card = card
        self._lit: int | None = None
        self.setMouseTracking(True)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setToolTip(
            tip(
                "The agent's score for each action, with its share of the softmax as a bar. "
                "Click one, or press its number from 1, to take over and play it at this step."
            )
        )

    def tiles(self) -> dict[int, QRectF]:
        card = self._card
        if card.run is None or card.world is None:
            return {}
        return score_tiles(self.area(), card.run, card.step, card.world.action_names)

    def draw(self, pen: Pen, area: QRectF) -> None:
        card = self._card
        if card.run is not None and card.world is not None:
            draw_scores(pen, area, card.run, card.step, card.world.action_names, self._lit)

    def _action_under(self, event: QMouseEvent) -> int | None:
        under = (a for a, tile in self.tiles().items() if tile.contains(self.point(event)))
        return next(under, None)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._lit = self._action_under(event)
        self.update()

    def leaveEvent(self, event: QEvent) -> None:
        self._lit = None
        self.update()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if (action := self._action_under(event)) is not None:
            self._card.played.emit(action)
