"""The timeline as a control: scrub it, zoom it, and hover or pick a cell of its map."""

import math

from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent, QPainter, QPixmap, QWheelEvent

from raccer.simulate.episodes import Change
from raccer_explorer.paint.pen import Pen
from raccer_explorer.paint.theme import SMALL
from raccer_explorer.review.lanes import Lanes, whole_span
from raccer_explorer.review.scene import Cell, Timeline
from raccer_explorer.review.timeline import draw_changes, draw_lanes, draw_playhead
from raccer_explorer.shell.controls import Canvas

LEAST_SPAN = 12
ZOOM = 1.5
SNAP = 4
"""How far, in pixels, the pointer may miss a narrow cell that meets the goal."""


class TimelineView(Canvas):
    sought = Signal(int)
    hovered = Signal(object)
    """The Change under the pointer, or None."""
    picked = Signal(object)
    """A Change."""

    def __init__(self) -> None:
        super().__init__()
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setMouseTracking(True)
        self.setAccessibleName(
            "Timeline. Left and right step, up and down pick an action, and Enter plays it here."
        )
        self.timeline: Timeline | None = None
        self.span: range | None = None
        """The steps on show, or None for all."""
        self.hold = 1
        """Of a change in a cell that was not tried."""
        self.pointed: Change | None = None
        self._changes: tuple[Change, ...] = ()
        self._position = 0
        self._row: int | None = None
        self._still: tuple[object, QPixmap] | None = None

    def show_timeline(self, timeline: Timeline | None) -> None:
        if timeline is None or self.timeline is None or timeline.actions != self.timeline.actions:
            self.span = self.pointed = self._row = None
        self.timeline, self._still = timeline, None
        self.update()

    def show_place(self, position: float, changes: tuple[Change, ...]) -> None:
        """A zoomed timeline follows a playhead that leaves it."""
        step = min(int(position), len(self.timeline.actions) if self.timeline else 0)
        if (step, changes) != (self._position, self._changes):
            if (
                self.span
                and step != self._position
                and not self.span.start <= step <= self.span.stop
            ):
                self._show_span(step - len(self.span) // 4, len(self.span))
            self._position, self._changes = step, changes
            self.update()

    def lanes(self) -> Lanes:
        assert self.timeline is not None
        return Lanes(self.area(), self.timeline, SMALL, self.span)

    def cell_centre(self, step: int, action: int) -> QPointF:
        lanes = self.lanes()
        y = lanes.row(lanes.map, action).center().y()
        return QPointF(lanes.x(step + 0.5), y) * self.magnification

    def draw(self, pen: Pen, area: QRectF) -> None:
        if self.timeline is None:
            return
        lanes = self.lanes()
        pen.painter.drawPixmap(QPointF(), self._lanes_picture(pen, lanes, self.timeline))
        draw_changes(pen, lanes, self._changes)
        if self.pointed is not None and (self.pointed,) != self._changes:
            draw_changes(pen, lanes, [self.pointed], dashed=True)
        draw_playhead(pen, lanes, self._position)
        if self.hasFocus():
            pen.box(lanes.map.adjusted(-2, -1, 2, 1), line=pen.theme.faint, radius=3)

    def _lanes_picture(self, pen: Pen, lanes: Lanes, timeline: Timeline) -> QPixmap:
        """Thousands of cells are too slow to draw for every frame of play."""
        ratio = self.devicePixelRatioF()
        key = (self.size(), ratio, self.magnification, self.span, pen.theme)
        if self._still is None or self._still[0] != key:
            picture = QPixmap(self.size() * ratio)
            picture.setDevicePixelRatio(ratio * self.magnification)
            picture.fill(pen.theme.card)
            with QPainter(picture) as painter:
                draw_lanes(Pen(painter, pen.theme), lanes, timeline)
            self._still = key, picture
        return self._still[1]

    def _change_at(self, step: int, action: int) -> Change | None:
        if self.timeline is None or not 0 <= step < len(self.timeline.actions):
            return None
        cell = self.timeline.cell_at(step, action)
        change = (
            Change(step, action, self.hold)
            if cell is None
            else Change(cell.trial.step, cell.trial.action, cell.trial.steps)
        )
        repeats = set(self.timeline.actions[change.step : change.end]) == {action}
        return None if repeats and not (cell and cell.trial.met) else change

    def _change_under(self, point: QPointF) -> Change | None:
        if self.timeline is None or (action := (lanes := self.lanes()).action_at(point)) is None:
            return None
        position = lanes.position_at(point)

        def distance(cell: Cell) -> float:
            return abs(cell.trial.step + cell.width / 2 - position) * lanes.pitch

        met = [c for c in self.timeline.cells if c.trial.met and c.trial.action == action]
        if (nearest := min(met, key=distance, default=None)) and distance(nearest) <= SNAP:
            return Change(nearest.trial.step, nearest.trial.action, nearest.trial.steps)
        return self._change_at(math.floor(position), action)

    def _point_at(self, change: Change | None) -> None:
        if change != self.pointed:
            self.pointed = change
            self.hovered.emit(change)
            self.update()

    def _seek(self, step: int) -> None:
        assert self.timeline is not None
        self.sought.emit(max(0, min(step, len(self.timeline.actions))))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self.timeline is None:
            return
        if (change := self._change_under(self.point(event))) is not None:
            self.picked.emit(change)
        else:
            self._seek(math.floor(self.lanes().position_at(self.point(event))))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self.timeline is not None and event.buttons():
            if self.pointed is None:
                self._seek(math.floor(self.lanes().position_at(self.point(event))))
        else:
            self._point_at(self._change_under(self.point(event)))
            shape = Qt.CursorShape
            self.setCursor(shape.PointingHandCursor if self.pointed else shape.ArrowCursor)

    def leaveEvent(self, event: QEvent) -> None:
        self._point_at(None)

    def wheelEvent(self, event: QWheelEvent) -> None:
        if self.timeline is not None:
            lanes = self.lanes()
            if abs(event.angleDelta().x()) > abs(event.angleDelta().y()):
                shift = round(event.angleDelta().x() / 120 * len(lanes.span) / 8)
                self._show_span(lanes.span.start - shift, len(lanes.span))
            else:
                around = lanes.position_at(event.position() / self.magnification)
                self.zoom(ZOOM ** (event.angleDelta().y() / 120), around)

    def zoom(self, factor: float, around: float) -> None:
        span = self.lanes().span
        length = max(LEAST_SPAN, (math.floor if factor > 1 else math.ceil)(len(span) / factor))
        self._show_span(round(around - (around - span.start) * length / len(span)), length)

    def _show_span(self, first: int, length: int) -> None:
        assert self.timeline is not None
        steps = len(whole_span(self.timeline))
        first = max(0, min(first, steps - length))
        self.span = range(first, first + length) if length < steps else None
        self.update()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key, timeline = Qt.Key, self.timeline
        if timeline is None:
            super().keyPressEvent(event)
            return
        steps, rows = len(timeline.actions), len(timeline.action_names)
        moves: dict[int, int] = {key.Key_Left: -1, key.Key_Right: 1, key.Key_Home: -steps}
        moves |= {key.Key_End: steps, key.Key_PageUp: -10, key.Key_PageDown: 10}
        zooms: dict[int, float] = {key.Key_Plus: ZOOM, key.Key_Equal: ZOOM, key.Key_Minus: 1 / ZOOM}
        if event.key() in moves:
            self._seek(self._position + moves[event.key()])
        elif event.key() in (key.Key_Up, key.Key_Down):
            down = event.key() == key.Key_Down
            self._row = down - 1 if self._row is None else self._row + (1 if down else -1)
            self._row %= rows
        elif event.key() in zooms:
            self.zoom(zooms[event.key()], self._position)
        elif event.key() in (key.Key_Return, key.Key_Enter) and self.pointed is not None:
            self.picked.emit(self.pointed)
            return
        else:
            super().keyPressEvent(event)
            return
        if self._row is not None:
            self.pointed = self._change_at(min(self._position, steps - 1), self._row)
            self.update()
