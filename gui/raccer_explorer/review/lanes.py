"""Where the lanes of a timeline lie, and which step and action are under a point."""

import math

from PySide6.QtCore import QPointF, QRectF

from raccer_explorer.paint.pen import text_width
from raccer_explorer.review.scene import Timeline

LEAST_STEPS = 6
"""A shorter episode leaves room on the right, rather than stretch its cells."""
TALLEST_MAP_ROW = 4.5
"""In units of the type's size, as are the heights below."""
TITLE, AXIS, KEY, NAMED_ROW, SKILL = 1.55, 1.5, 1.5, 1.7, 4.6


def whole_span(timeline: Timeline) -> range:
    return range(max(LEAST_STEPS, len(timeline.actions)))


class Lanes:
    """From the top: what it played, cost and luck, the what-if map, the steps and the key.

    Where the first lane has no room, it is None, and the map marks what was played instead.
    """

    def __init__(
        self, area: QRectF, timeline: Timeline, size: int, span: range | None = None
    ) -> None:
        self.area, self.size, self.span = area, size, span or whole_span(timeline)
        self.rows = rows = len(timeline.action_names)
        widest = max(text_width(name, size) for name in timeline.action_names)
        margin = min(area.width() / 4, max(widest, text_width("Luck", size)) + size * 0.7)
        self.left, self.width = area.left() + margin, max(1.0, area.width() - margin - size)
        self.pitch = self.width / len(self.span)
        self.named = self.pitch >= widest + 5
        """Whether a step is wide enough for its action's name, so that one row shows them all."""

        room = area.height() / size - AXIS - KEY - TITLE
        skill = min(SKILL, max(3.0, room - 1.3 * rows - 5)) if timeline.costs else 0.0
        room -= skill + TITLE * bool(skill)
        played = NAMED_ROW if self.named else rows * min(2.2, max(1.08, room / rows * 0.3))
        if room - played - TITLE < 1.15 * rows:
            played = 0.0
        room -= played + TITLE * bool(played)
        grid = max(1.0, min(room, TALLEST_MAP_ROW * rows))
        if skill:
            skill += min(SKILL, room - grid)

        self._top = area.top()
        self.played = self._lane(played) if played else None
        self.skill = self._lane(skill) if skill else None
        self.map = self._lane(grid)
        self.axis = QRectF(self.left, self._top + 1, self.width, AXIS * size)
        self.key = QRectF(self.left, self.axis.bottom(), self.width + size, KEY * size - 1)
        self.top = (self.played or self.skill or self.map).top()

    def _lane(self, height: float) -> QRectF:
        lane = QRectF(self.left, self._top + TITLE * self.size, self.width, height * self.size)
        self._top = lane.bottom()
        return lane

    def title_of(self, lane: QRectF) -> QRectF:
        height = TITLE * self.size
        return QRectF(lane.left(), lane.top() - height, lane.width() + self.size, height)

    def label_of(self, row: QRectF) -> QRectF:
        width = self.left - self.area.left() - self.size * 0.5
        return QRectF(self.area.left(), row.top(), width, row.height())

    def x(self, step: float) -> float:
        """Of the start of a step, kept within the lanes."""
        return self.left + min(self.width, max(0.0, (step - self.span.start) * self.pitch))

    def row(self, lane: QRectF, action: int) -> QRectF:
        height = lane.height() / self.rows
        return QRectF(lane.left(), lane.top() + action * height, lane.width(), height)

    def block(self, row: QRectF, first: float, last: float, least: float = 0) -> QRectF:
        """The steps from `first` up to `last` in a row, with a gap around them if there is room."""
        left, width = self.x(first), self.x(last) - self.x(first)
        gap = 0.6 if self.pitch * (last - first) >= 5 else 0.0
        grown = max(0.0, least - width) / 2
        above = min(1.0, row.height() / 12)
        return QRectF(left, row.top(), width, row.height()).adjusted(
            gap - grown, above, grown - gap, -above
        )

    def position_at(self, point: QPointF) -> float:
        return self.span.start + (point.x() - self.left) / self.pitch

    def action_at(self, point: QPointF) -> int | None:
        """The row of the map that is under a point."""
        if not self.map.contains(point):
            return None
        return min(
            self.rows - 1, math.floor((point.y() - self.map.top()) / self.map.height() * self.rows)
        )
