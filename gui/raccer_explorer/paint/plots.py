"""Small plots."""

import math
from collections.abc import Sequence

from PySide6.QtCore import QPointF, QRectF

from raccer_explorer.paint.pen import CENTRE, RIGHT, Pen, text_width
from raccer_explorer.paint.theme import SMALL

Span = tuple[float, float]


def span_of(values: Sequence[float]) -> Span:
    """The range of some values, with a little room."""
    low, high = min(values, default=0.0), max(values, default=1.0)
    room = (high - low) * 0.08 or 0.05
    return low - room, high + room


def ticks(span: Span, most: int) -> list[float]:
    rough = (span[1] - span[0]) / max(1, most)
    unit = 10 ** math.floor(math.log10(rough))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)
    counts = range(math.ceil(span[0] / step), math.floor(span[1] / step + 1e-9) + 1)
    return [round(count * step, 10) for count in counts]


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:g}".replace("-", "−")


class Axes:
    """A frame with a title above, a label below and light rules. `at` maps data into it."""

    def __init__(self, area: QRectF, x: Span, y: Span, size: int = SMALL) -> None:
        self.outer, self.x, self.y, self.size = area, x, y, size
        self._y_ticks = ticks(y, max(2, int(area.height() / (size * 3.6))))
        left = max((text_width(_number(tick), size) for tick in self._y_ticks), default=0) + 8
        self.area = area.adjusted(left, size * 2, -size * 1.5, -size * 3)

    def at(self, x: float, y: float) -> QPointF:
        across = (x - self.x[0]) / (self.x[1] - self.x[0])
        up = (y - self.y[0]) / (self.y[1] - self.y[0])
        area = self.area
        return QPointF(area.left() + across * area.width(), area.bottom() - up * area.height())

    def draw(self, pen: Pen, x_label: str, y_label: str, x_ticks: bool = True) -> None:
        theme, area, outer, line = pen.theme, self.area, self.outer, self.size * 1.4
        pen.text(
            QRectF(outer.left(), outer.top(), outer.width(), line), y_label, theme.muted, self.size
        )
        for tick in self._y_ticks:
            start = self.at(self.x[0], tick)
            pen.line([start, self.at(self.x[1], tick)], theme.border)
            label = QRectF(outer.left(), start.y() - line / 2, area.left() - outer.left() - 5, line)
            pen.text(label, _number(tick), theme.muted, self.size, align=RIGHT)
        pen.line([area.bottomLeft(), area.bottomRight()], theme.faint)
        for tick in ticks(self.x, max(2, int(area.width() / (self.size * 6)))) if x_ticks else ():
            label = QRectF(self.at(tick, 0).x() - 40, area.bottom() + 2, 80, line)
            if label.center().x() + text_width(_number(tick), self.size) / 2 <= outer.right():
                pen.text(label, _number(tick), theme.muted, self.size, align=CENTRE)
        below = QRectF(area.left(), outer.bottom() - line, area.width(), line)
        pen.text(below, x_label, theme.muted, self.size, align=CENTRE)
