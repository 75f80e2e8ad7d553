"""A pad to draw a digit on."""

import numpy as np
from PIL import Image, ImageDraw
from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QMouseEvent

from raccer.digits.datasets import Pixels
from raccer_explorer.paint.pen import CENTRE, Pen, fitted
from raccer_explorer.papers.paint_digits import draw_digit
from raccer_explorer.shell.controls import Canvas

SIDE = 280
STROKE = 22


class DigitPad(Canvas):
    """Shows a given digit until the user draws, and then the user's own strokes."""

    started = Signal()
    drawn = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self._given: Pixels | None = None
        self._sheet = Image.new("L", (SIDE, SIDE))
        self._last: QPointF | None = None
        self.setCursor(Qt.CursorShape.CrossCursor)
        self.setAccessibleName("Drawing pad")

    def show_digit(self, digit: Pixels | None) -> None:
        self._given, self._sheet = digit, Image.new("L", (SIDE, SIDE))
        self.update()

    def _ink(self) -> Pixels:
        return np.asarray(np.divide(np.asarray(self._sheet), 255), dtype=np.float32)

    def draw(self, pen: Pen, area: QRectF) -> None:
        draw_digit(pen, area, self._ink() if self._given is None else self._given)
        if self._given is None and self._sheet.getbbox() is None:
            pen.text(area, "Draw here", pen.theme.muted, align=CENTRE)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._given = self._last = None
        self.started.emit()
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        square = fitted(self.area(), 1)
        at = (self.point(event) - square.topLeft()) * SIDE / max(1.0, square.width())
        start, brush = at if self._last is None else self._last, ImageDraw.Draw(self._sheet)
        brush.line((start.x(), start.y(), at.x(), at.y()), 255, STROKE)
        brush.circle((at.x(), at.y()), STROKE / 2 - 0.5, 255)
        self._last = at
        self.update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._last = None
        if self._sheet.getbbox() is not None:
            self.drawn.emit(self._ink())
