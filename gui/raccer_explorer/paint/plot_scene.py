"""A plot as pyqtgraph's items. This is slow to import, so only `plot_view` does, when it must.

All text is drawn by a `Pen` or an axis, since pyqtgraph's own labels would read a name as HTML.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyqtgraph as pg
import shiboken6
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPainterPath, QPen, QPicture, QTransform
from PySide6.QtWidgets import QGraphicsItem, QGraphicsScene, QGraphicsView

from raccer_explorer.paint.pen import CENTRE, LEFT, SMALLEST_TYPE, Pen, text_width
from raccer_explorer.paint.plots import (
    Band,
    Boxes,
    Curve,
    Dots,
    Label,
    Lane,
    Mark,
    Plot,
    Region,
    Span,
    Spot,
    number,
    numbers,
)
from raccer_explorer.paint.theme import Theme, font

REACH = 10
"""How near the pointer must be to a point, in pixels."""
SHORT_CURVE, LONG_CURVE = 30, 400
THICKENING = ((0, -0.35), (-0.3, 0.25), (0.3, 0.25))
"""Qt is slow to smooth a wide line. So on screen a curve with more points than a short one is a
thin line, drawn at each of these shifts. A long one is drawn once."""
LEAST_ROW = 9
"""The height in pixels at which a row has its name."""
MOST_ZOOM = 10_000
NARROW = 36
"""In units of the type's size. A narrower plot has each lane's title above it, not beside it."""


def _ring() -> QPainterPath:
    path = QPainterPath()
    for radius in (0.5, 0.38):
        path.addEllipse(QPointF(), radius, radius)
    return path


SYMBOLS = {
    "dot": "o",
    "ring": _ring(),
    "cross": "x",
    "triangle": "t1",
    "square": "s",
    "diamond": "d",
}


def _stroke(colour: str, width: float = 1.0, dashed: bool = False) -> QPen:
    pen = QPen(QColor(colour), width)
    pen.setCapStyle(Qt.PenCapStyle.FlatCap)
    pen.setJoinStyle(Qt.PenJoinStyle.RoundJoin)
    if dashed:
        pen.setDashPattern([5 / width, 3.5 / width])
    return pen


def _ticks(span: Span, most: float, whole: bool = False) -> list[float]:
    """Round numbers, and at least two of them where they need not be whole."""
    rough = (span[1] - span[0]) / max(1.5, most)
    unit = 10.0 ** math.floor(math.log10(rough))
    steps = [unit * factor for factor in (10, 5, 2, 1, 0.5, 0.2)]
    for step in steps[sum(step >= rough for step in steps) - 1 :]:
        step = max(step, 1) if whole else step
        counts = range(math.ceil(span[0] / step - 1e-9), math.floor(span[1] / step + 1e-9) + 1)
        if len(counts) > 1:
            break
    return [count * step for count in counts]


class _Axis(pg.AxisItem):  # type: ignore[misc]
    """Its labels never crowd each other."""

    names: Sequence[tuple[float, str]] = ()
    whole, pitch = False, 40.0

    def tickValues(self, low: float, high: float, size: float) -> list[tuple[float, list[float]]]:
        low, high = sorted((low, high))
        if not self.names:
            return [(1, _ticks((low, high), size / self.pitch, self.whole))]
        within = [value for value, _ in self.names if low <= value <= high]
        return [(1, within[:: max(1, math.ceil(len(within) * self.pitch / max(1, size)))])]

    def tickStrings(self, values: list[float], scale: float, spacing: float) -> list[str]:
        names = dict(self.names)
        return [names[value] if names else number(value, 6) for value in values]

    def mapToDevice(self, point: QPointF) -> QPointF:
        """A figure's scene has no view to ask, and an axis is laid out in pixels anyway."""
        return point

    def set_look(self, theme: Theme, size: int) -> None:
        self.setPen(_stroke(theme.faint))
        self.setTextPen(_stroke(theme.muted))
        self.setStyle(
            tickFont=font(size), tickLength=3, tickAlpha=255, hideOverlappingLabels=3 * size
        )


class _Unmeasured:
    """Its lane clips it. pyqtgraph would measure its bounds in pixels at each move of a drag."""

    lane_bounds = QRectF()

    def boundingRect(self) -> QRectF:
        return self.lane_bounds

    def viewTransformChanged(self) -> None:
        pass


class _Boxes(_Unmeasured, pg.BarGraphItem):  # type: ignore[misc]
    pass


class _Curve(_Unmeasured, pg.PlotCurveItem):  # type: ignore[misc]
    shifts: Sequence[tuple[float, float]] = ((0, 0),)

    def paint(self, painter: QPainter, *others: object) -> None:
        placed = painter.transform()
        if self.opts["pen"].isCosmetic():
            for shift in self.shifts:
                painter.setTransform(placed * QTransform.fromTranslate(*shift))
                super().paint(painter, *others)
        else:  # In a figure, a cosmetic pen would stay as thin at any resolution.
            painter.resetTransform()
            painter.strokePath(placed.map(self.getPath()), self.opts["pen"])


def _item(mark: Mark, theme: Theme, whole: QRectF, in_figure: bool) -> Any:
    colour, (x, y) = mark.shade(theme), mark.points
    filled = {"pen": pg.mkPen(None), "brush": pg.mkBrush(colour)}
    known = np.isfinite(x) & np.isfinite(y)
    if isinstance(mark, Region):
        across = np.clip(mark.x, whole.left(), whole.right())
        up = np.clip(mark.y, whole.top(), whole.bottom())
        return _Boxes(x0=across[:1], x1=across[1:], y0=up[:1], y1=up[1:], **filled)
    if not known.any():
        return None
    if isinstance(mark, Curve):
        thin = len(x) > SHORT_CURVE and not in_figure
        width = min(1.0, mark.width) if thin else mark.width * (0.75 if in_figure else 1)
        stroke = _stroke(colour, width, mark.dashed)
        stroke.setCosmetic(not in_figure)
        curve = _Curve(x, y, pen=stroke, connect="finite", antialias=True)
        if thin and mark.width > 1 and len(x) <= LONG_CURVE:
            curve.shifts = THICKENING
        return curve
    if isinstance(mark, Band):
        band = pg.QtWidgets.QGraphicsPathItem(pg.arrayToQPath(x[known], y[known]))
        band.setPen(filled["pen"])
        band.setBrush(filled["brush"])
        return band
    if isinstance(mark, Dots):
        sizes = numbers(mark.size, x)[0][known]
        # The cache is a pixmap, which would be a bitmap in a figure.
        style = {"symbol": SYMBOLS[mark.symbol], "antialias": True, "useCache": not in_figure}
        return pg.ScatterPlotItem(x[known], y[known], size=sizes, **style, **filled)
    assert isinstance(mark, Boxes)
    left, right, bottom, top = np.nan_to_num(mark.sides)
    return _Boxes(x0=left, x1=right, y0=bottom, y1=top, **filled)


class _Overlay(QGraphicsItem):
    """What is drawn in pixels, over the lanes."""

    def __init__(self, draw: Callable[[QPainter, QRectF], None]) -> None:
        super().__init__()
        self._draw = draw
        self.setZValue(1)
        self.setFlag(QGraphicsItem.GraphicsItemFlag.ItemUsesExtendedStyleOption)
        self.setAcceptedMouseButtons(Qt.MouseButton.NoButton)

    def boundingRect(self) -> QRectF:
        return QRectF(0, 0, 1e4, 1e4)

    def paint(self, painter: QPainter, option: Any, *_: object) -> None:
        self._draw(painter, option.exposedRect)


class Lanes:
    """Fills a scene with a plot. Its boxes and axes are kept from one plot to the next."""

    def __init__(self, scene: QGraphicsScene, in_figure: bool, moved: Callable[[], object]) -> None:
        self._scene, self._in_figure, self._moved = scene, in_figure, moved
        self.boxes: list[Any] = []
        self._y_axes: list[_Axis] = []
        self._items: dict[Mark, tuple[Any, Any]] = {}
        self._items_theme: Theme | None = None
        self.plot = Plot(())
        self.frames: list[QRectF] = []
        self.cursor: float | None = None
        self.steered = in_figure
        """Whether the part in view was chosen, so that a plot's `first_x` no longer applies."""
        self._x_axis, self._overlay = _Axis("bottom"), _Overlay(self._draw_overlay)
        # An index would keep a deleted item whose bounds had changed, and crash on it.
        scene.setItemIndexMethod(QGraphicsScene.ItemIndexMethod.NoIndex)
        scene.addItem(self._x_axis)
        scene.addItem(self._overlay)

    def _add_lane(self) -> None:
        box, axis = pg.ViewBox(enableMenu=False, defaultPadding=0), _Axis("left")
        box.disableAutoRange()
        for item in (box, axis):
            self._scene.addItem(item)
        axis.linkToView(box)
        if not self.boxes:
            self._x_axis.linkToView(box)
        box.sigRangeChangedManually.connect(lambda _: self.look_at(box.viewRange()[0]))
        self.boxes.append(box)
        self._y_axes.append(axis)

    def show(self, plot: Plot, theme: Theme, size: int, area: QRectF) -> None:
        """What was zoomed to stays in view."""
        kept = self.boxes[0].viewRange() if self.steered and self.zoomed else None
        first = plot.first_x if plot.first_x and not self.steered else plot.whole
        self.plot, self._theme, self._size, self._area = plot, theme, size, area
        while len(self.boxes) < len(plot.lanes):
            self._add_lane()
        for place, (box, axis) in enumerate(zip(self.boxes, self._y_axes, strict=True)):
            for item in (box, axis):
                item.setVisible(place < len(plot.lanes))
        self._arrange()  # Only now, since a hidden axis takes no width.
        for lane, box in zip(plot.lanes, self.boxes, strict=False):
            (left, right), (bottom, top) = plot.whole, lane.whole
            least_x = min(right - left, 4) if plot.whole_x else (right - left) / MOST_ZOOM
            box.setLimits(xMin=left, xMax=right, yMin=bottom, yMax=top)
            box.setLimits(minXRange=least_x, minYRange=(top - bottom) / MOST_ZOOM)
            box.invertY(bool(lane.rows))
            box.setMouseEnabled(x=True, y=plot.zooms_y)
            y = kept[1] if kept and plot.zooms_y else lane.whole
            box.setRange(xRange=kept[0] if kept else first, yRange=y)
        self._fill()
        self._overlay.update()

    def _fill(self) -> None:
        """The items of marks that stay are kept."""
        plot, old, self._items = self.plot, self._items, {}
        restyled, self._items_theme = self._items_theme != self._theme, self._theme
        for lane, box in zip(plot.lanes, self.boxes, strict=False):
            (left, right), (bottom, top) = plot.whole, lane.whole
            whole = QRectF(left, bottom, right - left, top - bottom)
            for depth, mark in enumerate(lane.marks):
                stays = mark in old and old[mark][0] is box and not isinstance(mark, Region)
                if stays and not restyled:
                    item = old.pop(mark)[1]
                elif (item := _item(mark, self._theme, whole, self._in_figure)) is None:
                    continue
                else:
                    box.addItem(item, ignoreBounds=True)
                item.prepareGeometryChange()
                item.lane_bounds = whole
                item.setZValue(depth)
                self._items[mark] = box, item
        for box, item in old.values():
            box.removeItem(item)
            # Left to the collector, it could be deleted in any thread.
            shiboken6.delete(item)

    def _arrange(self) -> None:
        plot, size, area = self.plot, self._size, self._area
        lanes, line = plot.lanes, size * 1.5
        beside = len(lanes) > 1 and area.width() >= NARROW * size
        widest = max((text_width(lane.title, size) for lane in lanes), default=0)
        self._titles = min(widest + 2, size * 7.5) if beside else 0.0
        labels = max((self._label_width(lane) for lane in lanes), default=0) + 10
        left, right = self._titles + labels, area.width() - size * 1.4
        legends = plot.legends
        if beside:
            legends = [[mark for marks in legends for mark in marks]] + [[]] * (len(lanes) - 1)
        keys = [
            self._arrange_legend(marks, 0 if beside else text_width(lane.title, size) + size / 2)
            for lane, marks in zip(lanes, legends, strict=True)
        ]
        above = [
            max([line * bool(lane.title and not beside), *(box.bottom() for box, _ in key)])
            for lane, key in zip(lanes, keys, strict=True)
        ]
        above = [height + size * (0.4 if height else 0.75) for height in above]
        self._title_above = not beside
        bottom = area.height() - line - 3 - (line if plot.x_title and not beside else 0)
        heights = _heights(lanes, max(1.0, bottom - sum(above)))
        self.frames, top = [], 0.0
        self._legend: list[tuple[QRectF, Mark]] = []
        parts = zip(lanes, heights, above, keys, self.boxes, self._y_axes, strict=False)
        for lane, height, gap, key, box, axis in parts:
            self._legend += [
                (entry.translated(0, top + size * 0.3 * bool(top)), mark) for entry, mark in key
            ]
            frame = QRectF(left, top + gap, max(1.0, right - left), height)
            self.frames.append(frame)
            top = frame.bottom()
            box.setGeometry(frame)
            row_type = max(
                SMALLEST_TYPE, min(size - 1, int(frame.height() / max(1, len(lane.rows))))
            )
            axis.names = [(row, _shortened(name)) for row, name in enumerate(lane.rows)]
            axis.pitch = LEAST_ROW - 0.5 if lane.rows else size * (2.2 if beside else 3.2)
            axis.set_look(self._theme, row_type if lane.rows else size)
            axis.setWidth(labels)
            axis.setGeometry(QRectF(left - labels + 1, frame.top(), labels, frame.height()))
        axis = self._x_axis
        axis.names, axis.whole = list((plot.x_names or {}).items()), plot.whole_x
        axis.pitch = max((text_width(name, size) + 2 for _, name in axis.names), default=size * 5)
        axis.set_look(self._theme, size)
        axis.setVisible(bool(lanes))
        axis.setHeight(line + 3)
        axis.setGeometry(QRectF(left, top - 1, max(1.0, right - left), line + 3))

    def _label_width(self, lane: Lane) -> float:
        if lane.rows:
            return max(
                text_width(_shortened(name), max(SMALLEST_TYPE, self._size - 1))
                for name in lane.rows
            )
        ticks = _ticks(lane.whole, 40 if self.plot.zooms_y else 6)
        return max((text_width(number(tick, 6), self._size) for tick in ticks), default=0.0)

    def _arrange_legend(self, marks: Sequence[Mark], indent: float) -> list[tuple[QRectF, Mark]]:
        """In rows that end at the right. The first leaves `indent` free for a title."""
        size, right = self._size, self._area.width()
        rows: list[list[tuple[float, Mark]]] = [[]]
        for mark in marks:
            width = min(
                right, text_width(mark.name, size) + size * (3 if isinstance(mark, Curve) else 2.2)
            )
            taken = sum(each for each, _ in rows[-1]) + (indent if len(rows) == 1 else 0)
            if taken + width > right:
                rows.append([])
            rows[-1].append((width, mark))
        places = []
        for place, entries in enumerate(rows):
            left = right - sum(width for width, _ in entries)
            for width, mark in entries:
                places.append((QRectF(left, place * size * 1.5, width, size * 1.5), mark))
                left += width
        return places

    @property
    def zoomed(self) -> bool:
        return any(
            not np.allclose(seen, whole, rtol=0, atol=(whole[1] - whole[0]) * 1e-6)
            for lane, box in zip(self.plot.lanes, self.boxes, strict=False)
            for seen, whole in zip(box.viewRange(), (self.plot.whole, lane.whole), strict=True)
        )

    def look_at(self, x: Span) -> None:
        self.steered = True
        for box in self.boxes[: len(self.plot.lanes)]:
            box.setXRange(*x)
        self._moved()

    def look_at_whole(self) -> None:
        for lane, box in zip(self.plot.lanes, self.boxes, strict=False):
            box.setYRange(*lane.whole)
        self.look_at(self.plot.whole)

    def to_pixels(self, lane: int) -> QTransform:
        (left, right), (bottom, top) = self.boxes[lane].viewRange()
        if self.plot.lanes[lane].rows:
            bottom, top = top, bottom
        frame = self.frames[lane]
        across, up = frame.width() / (right - left), frame.height() / (bottom - top)
        return QTransform(across, 0, 0, up, frame.left() - left * across, frame.top() - top * up)

    def spot_at(self, point: QPointF) -> Spot | None:
        """Dots come before boxes, and those before curves."""
        lanes = [n for n, frame in enumerate(self.frames) if frame.contains(point)]
        if not lanes:
            return None
        transform, marks = self.to_pixels(lanes[0]), self.plot.lanes[lanes[0]].marks
        at = transform.inverted()[0].map(point)
        found: list[tuple[int, float, Mark, int]] = []
        for mark in reversed(marks):
            if isinstance(mark, Boxes):
                left, right, bottom, top = mark.sides
                within = (left <= at.x()) & (at.x() <= right)
                within &= (at.y() - bottom) * (at.y() - top) <= 0
                found += [(1, 0.0, mark, item) for item in np.flatnonzero(within)[:1]]
            elif isinstance(mark, Curve | Dots) and len(mark.points[0]):
                x, y = mark.points
                away = np.hypot((x - at.x()) * transform.m11(), (y - at.y()) * transform.m22())
                item = int(np.nan_to_num(away, nan=np.inf).argmin())
                if away[item] <= REACH:
                    found.append((0 if isinstance(mark, Dots) else 2, away[item], mark, item))
        if not found:
            return Spot(lanes[0], at.x(), at.y())
        _, _, mark, item = min(found, key=lambda each: each[:2])
        return Spot(lanes[0], at.x(), at.y(), mark, int(item))

    def show_cursor(self, x: float | None) -> None:
        for each in (self.cursor, x):
            if each is not None and self.frames:
                left = self.to_pixels(0).map(QPointF(each, 0)).x() - 3
                self._overlay.update(QRectF(left, 0, 6, self._area.height()))
        self.cursor = x

    def _draw_overlay(self, painter: QPainter, exposed: QRectF) -> None:
        pen = Pen(painter, self._theme)
        for place, frame in enumerate(self.frames):
            if place < len(self.frames) - 1:
                pen.line([frame.bottomLeft(), frame.bottomRight()], pen.theme.border)
            self._draw_labels(pen, place)
        if self.cursor is not None and self.frames:
            draw_cursor(pen, self.frames, self.to_pixels(0).map(QPointF(self.cursor, 0)).x())
        for box, mark in self._legend:
            if box.intersects(exposed):
                _draw_entry(pen, box, mark, self._size)
        if self._title_above or exposed.left() < self._titles:
            self._draw_titles(pen)

    def _draw_titles(self, pen: Pen) -> None:
        size, plot, muted, line = self._size, self.plot, pen.theme.muted, self._size * 1.5
        for place, (lane, frame) in enumerate(zip(plot.lanes, self.frames, strict=True)):
            if self._title_above:
                top = self.frames[place - 1].bottom() + size * 0.3 if place else 0
                pen.text(QRectF(0, top, self._area.width(), line), lane.title, muted, size)
            else:
                beside = QRectF(0, frame.top() - 3, self._titles, frame.height() + 6)
                pen.paragraph(beside, lane.title, muted, size, align=LEFT)
        if self.frames and plot.x_title:
            last = self.frames[-1]
            if self._title_above:
                below = QRectF(last.left(), last.bottom() + line + 2, last.width(), line)
                pen.text(below, plot.x_title, muted, size, align=CENTRE)
            else:
                beside = QRectF(0, last.bottom() + 3, self._titles, line)
                pen.text(beside, plot.x_title, muted, size)

    def _draw_labels(self, pen: Pen, place: int) -> None:
        frame, size, lane = self.frames[place], self._size, self.plot.lanes[place]
        for mark in lane.marks:
            if isinstance(mark, Label):
                at = self.to_pixels(place).map(QPointF(mark.x, mark.y))
                if frame.adjusted(-1, -1, 1, 1).contains(at):
                    box = QRectF(at.x() - 200, at.y() - size, 400, 2 * size)
                    pen.text(box, mark.text, mark.shade(pen.theme), size, True, CENTRE)


def _heights(lanes: Sequence[Lane], room: float) -> list[float]:
    """By their shares. The others give up some room if every row can then be named."""
    shares = np.array([lane.height for lane in lanes], float)
    heights = room * shares / (shares.sum() or 1)
    needed = np.array([len(lane.rows) * LEAST_ROW for lane in lanes])
    short = heights < needed
    if short.any() and (rest := room - needed[short].sum()) > 0.6 * heights[~short].sum() > 0:
        heights = np.where(short, needed, heights * rest / heights[~short].sum())
    return list(heights.tolist())


def _shortened(name: str) -> str:
    return name if len(name) <= 18 else f"{name[:14]}…{name[-3:]}"


def _draw_entry(pen: Pen, box: QRectF, mark: Mark, size: int) -> None:
    """Of the legend."""
    left = box.right() - min(text_width(mark.name, size) + 1, box.width() - size * 1.5)
    pen.text(QRectF(QPointF(left, box.top()), box.bottomRight()), mark.name, None, size)
    at = QPointF(left - size * 1.1, box.center().y())
    colour, half = mark.shade(pen.theme), QPointF(size * 0.75, 0)
    if isinstance(mark, Curve):
        pen.painter.setPen(_stroke(colour, 1.6, mark.dashed))
        pen.painter.drawLine(at - half, at + half)
    elif isinstance(mark, Dots):
        symbol = SYMBOLS[mark.symbol]
        with pen.moved(at + half / 2, size * 0.7):
            pg.graphicsItems.ScatterPlotItem.drawSymbol(
                pen.painter, symbol, 1, pg.mkPen(None), pg.mkBrush(colour)
            )
    else:
        pen.box(QRectF(at.x() - 1, at.y() - size * 0.4, size * 0.8, size * 0.8), colour, radius=2)


def draw_cursor(pen: Pen, frames: Sequence[QRectF], x: float) -> None:
    if frames[0].left() - 0.5 <= x <= frames[0].right() + 0.5:
        for frame in frames:
            pen.line([QPointF(x, frame.top()), QPointF(x, frame.bottom())], pen.theme.accent, 1.6)


class Drawing(NamedTuple):
    """Strokes and text that any thread can play, at any scale."""

    picture: QPicture
    frames: list[QRectF]


def recorded(plot: Plot, theme: Theme, size: int, area: QRectF) -> Drawing:
    scene, picture = pg.GraphicsScene(), QPicture()
    lanes = Lanes(scene, True, lambda: None)
    try:
        lanes.show(plot, theme, size, area)
        scene.prepareForPaint()
        with QPainter(picture) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            scene.render(painter, area, area)
        return Drawing(picture, lanes.frames)
    finally:
        shiboken6.delete(scene)


def graphics_view() -> QGraphicsView:
    view: QGraphicsView = pg.GraphicsView(background=None)
    view.setRenderHint(QPainter.RenderHint.Antialiasing)
    view.setStyleSheet("background: transparent")
    view.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    return view
