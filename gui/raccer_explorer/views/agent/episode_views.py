"""An episode's board, which takes the arrow keys, and its timeline, which scrubs."""

from collections.abc import Callable

from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent

from raccer.behaviour.episodes import Episode
from raccer_explorer.controls import Canvas
from raccer_explorer.drawing.agent.timeline import timeline_axes
from raccer_explorer.drawing.pen import Pen, inset

_ARROWS: dict[int, str] = {
    Qt.Key.Key_Right: "right",
    Qt.Key.Key_Down: "down",
    Qt.Key.Key_Left: "left",
    Qt.Key.Key_Up: "up",
}


class _Focusable(Canvas):
    def __init__(self, draw: Callable[[Pen, QRectF], object], name: str) -> None:
        super().__init__(draw)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAccessibleName(name)

    def inner(self) -> QRectF:
        return inset(self.area(), 5)

    def draw(self, pen: Pen, area: QRectF) -> None:
        super().draw(pen, self.inner())
        if self.hasFocus():
            pen.box(inset(area, 0.5), line=pen.theme.muted, radius=8)


class PlayBoard(_Focusable):
    steered = Signal(str)
    """A direction."""

    def __init__(self, draw: Callable[[Pen, QRectF], object]) -> None:
        super().__init__(draw, "The episode. Arrows and digits play an action.")

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in _ARROWS:
            self.steered.emit(_ARROWS[event.key()])
        else:
            super().keyPressEvent(event)


class StepTimeline(_Focusable):
    sought = Signal(int)
    stepped = Signal(int)

    def __init__(self, draw: Callable[[Pen, QRectF], object]) -> None:
        super().__init__(draw, "Timeline. Left and right step, Home and End jump.")
        self.episode: Episode | None = None
        self.setCursor(Qt.CursorShape.PointingHandCursor)

    def step_centre(self, place: float) -> QPointF:
        assert self.episode is not None
        return timeline_axes(self.inner(), self.episode)[1].at(place + 1, 0)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self.episode is not None:
            first, second = self.step_centre(0).x(), self.step_centre(1).x()
            self.sought.emit(round((self.point(event).x() - first) / (second - first or 1)))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key = Qt.Key
        if event.key() in (key.Key_Left, key.Key_Right):
            self.stepped.emit(1 if event.key() == key.Key_Right else -1)
        elif self.episode is not None and event.key() in (key.Key_Home, key.Key_End):
            self.sought.emit(0 if event.key() == key.Key_Home else len(self.episode.choices))
        else:
            super().keyPressEvent(event)
