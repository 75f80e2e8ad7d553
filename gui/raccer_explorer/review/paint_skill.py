"""Each step's cost and luck, as bars from one line and on one scale."""

from PySide6.QtCore import QPointF, QRectF

from raccer.text.reviews import number
from raccer_explorer.paint.pen import CENTRE, RIGHT, Pen, text_width
from raccer_explorer.review.lanes import Lanes
from raccer_explorer.review.scene import Timeline

LEAST_BAR = 0.4
"""Lower bars, in pixels, are left out."""


def draw_skill(pen: Pen, lanes: Lanes, lane: QRectF, timeline: Timeline) -> None:
    """A cost is solid and hangs from the line. Luck is hollow, and bad luck hangs from the cost."""
    theme, size, costs, luck = pen.theme, lanes.size, timeline.costs, timeline.luck
    _draw_title(pen, lanes.title_of(lane), size)
    up = max(*luck, 0)
    down = max(cost - min(0, chance) for cost, chance in zip(costs, luck, strict=True))
    scale = (lane.height() - 4) / (up + down) if up + down > 1e-9 else 0.0
    zero = lane.top() + 2 + up * scale if scale else lane.center().y()
    pen.line([QPointF(lane.left(), zero), QPointF(lanes.x(len(costs)), zero)], theme.faint)
    marks = [(zero, 0.0), (lane.top() + 2, up), (lane.bottom() - 2, -down)]
    for y, value in marks:
        if y == zero or (scale and abs(y - zero) >= 1.3 * size):
            middle = max(lane.top() + size * 0.3, min(y, lane.bottom() - size * 0.3))
            label = lanes.label_of(QRectF(0, middle - size / 2, 0, size))
            pen.text(label, _signed(value), theme.muted, size, align=RIGHT)
    width = max(1.5, min(lanes.pitch * 0.72, size * 1.4))
    for step in range(lanes.span.start, min(lanes.span.stop, len(costs))):
        left = lanes.x(step) + min(lanes.pitch - width, size) / 2
        foot = zero + costs[step] * scale
        bars = (
            (zero, -costs[step], False),
            (zero if luck[step] > 0 else foot, luck[step], True),
        )
        for start, value, is_luck in bars:
            if abs(value) * scale >= LEAST_BAR:
                bar = QRectF(left, start, width, -value * scale).normalized()
                _draw_bar(pen, bar, is_luck)
                words = QRectF(bar.right() + 2, bar.center().y() - size / 2, 0, size)
                words.setWidth(text_width(_signed(value), size) + 2)
                if bar.height() >= size * 0.8 and words.right() <= lanes.x(step + 1) + 2:
                    pen.text(words, _signed(value), None, size, align=CENTRE)


def _signed(value: float) -> str:
    return "+" * (value > 0) + number(value)


def _draw_bar(pen: Pen, bar: QRectF, is_luck: bool) -> None:
    theme = pen.theme
    if is_luck:
        pen.box(bar, theme.tint(theme.purple, 0.2), theme.purple, radius=0)
    else:
        pen.box(bar, theme.bad, radius=0)


def _draw_title(pen: Pen, area: QRectF, size: int) -> None:
    """It is also the key."""
    titles = ("Cost of each choice, against the best one", "Good or bad luck in its outcome")
    if sum(text_width(text, size) + 2.2 * size for text in titles) > area.width():
        titles = ("Cost of its choice", "Luck")
    for text, is_luck in zip(titles, (False, True), strict=True):
        swatch = QRectF(area.left(), area.center().y() - size * 0.4, size * 0.7, size * 0.8)
        _draw_bar(pen, swatch, is_luck)
        area = area.adjusted(size * 1.1, 0, 0, 0)
        pen.text(area, text, pen.theme.muted, size)
        area = area.adjusted(text_width(text, size) + size, 0, 0, 0)
