"""The growing search tree, to zoom, pan, hover over and open."""

import time

import pyqtgraph as pg
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent, QMouseEvent, QPainter, QResizeEvent, QTransform
from PySide6.QtWidgets import QGraphicsView

from raccer.core.replay import Replay
from raccer.core.tree import ROOT
from raccer_explorer import theme
from raccer_explorer.controls import magnification_of
from raccer_explorer.drawing.answers import draw_message
from raccer_explorer.drawing.pen import Pen
from raccer_explorer.drawing.tree import TreeDrawing
from raccer_explorer.drawing.tree_layout import TreeLayout
from raccer_explorer.state.playback import Playback
from raccer_explorer.state.stage import Stage

ROW_PIXELS = 11
RELAYOUT_SECONDS = 0.6
"""While a slow search still runs, the layout catches up with it this often."""
WHOLE = QRectF(0, 0, 1, 1)


class TreeView(pg.GraphicsView):  # type: ignore[misc]
    """The layout fills a ViewBox's unit square, and is drawn in pixels, so type keeps its size."""

    looked_at = Signal(object)
    """The node under the pointer, else the selected one, else None."""

    def __init__(self, stage: Stage, playback: Playback) -> None:
        super().__init__(background=None)
        self._stage, self._playback = stage, playback
        self.selected: int | None = None
        self.drawing: TreeDrawing | None = None
        self._hovered: int | None = None
        self._whole: Replay | None = None
        self._layout: TreeLayout | None = None
        self._laid_out_at = 0.0
        self._opened: set[int] = set()
        self._closed: set[int] = set()
        self._pressed_at = QPointF()
        # pyqtgraph's own export, in its menu, fails on this Qt.
        self.box = pg.ViewBox(enableMenu=False, invertY=True, defaultPadding=0)
        self.box.setLimits(xMin=0, xMax=1, yMin=0, yMax=1, minXRange=0.05, minYRange=0.05)
        self.box.sigRangeChanged.connect(self.redraw)
        self.setCentralItem(self.box)
        self.setViewportUpdateMode(QGraphicsView.ViewportUpdateMode.FullViewportUpdate)
        self.setAccessibleName("Search tree. Arrows walk it, Enter opens a node, + and − zoom.")
        self.setMinimumSize(200, 100)
        playback.replaced.connect(self._reset)
        playback.moved.connect(self.redraw)
        self._reset()

    @property
    def magnification(self) -> float:
        return magnification_of(self)

    def redraw(self) -> None:
        self.viewport().update()

    def _reset(self) -> None:
        replay = self._playback.replay
        self._whole = Replay(replay.tree) if replay else None
        self._layout = self.drawing = self.selected = self._hovered = None
        self._opened, self._closed = set(), set()
        self.box.setRange(WHOLE)
        self.looked_at.emit(None)
        self.redraw()

    def _current_layout(self, whole: Replay, step: int) -> TreeLayout:
        layout, now = self._layout, time.monotonic()
        outgrown = layout is not None and layout.step < step
        overdue = self._playback.finished or now > self._laid_out_at + RELAYOUT_SECONDS
        if (
            layout is None
            or (layout.step < whole.last_step and overdue)
            or (outgrown and not layout.step)
        ):
            rows = int(self.height() / self.magnification / ROW_PIXELS)
            layout = TreeLayout(whole, rows, self._opened, self._closed, self.selected)
            self._layout, self._laid_out_at = layout, now
        return layout

    def drawBackground(self, painter: QPainter, rect: QRectF) -> None:
        painter.fillRect(rect, QColor(theme.current().card))

    def drawForeground(self, painter: QPainter, rect: QRectF) -> None:
        scale, replay = self.magnification, self._playback.replay
        painter.setWorldTransform(QTransform.fromScale(scale, scale))
        pen = Pen(painter, theme.current())
        window = QRectF(0, 0, self.viewport().width() / scale, self.viewport().height() / scale)
        if replay is None or self._whole is None:
            draw_message(pen, window, "", "There is no search to show yet.")
            return
        seen = self.box.viewRect()
        width, height = window.width() / seen.width(), window.height() / seen.height()
        area = QRectF(-seen.x() * width, -seen.y() * height, width, height)
        layout = self._current_layout(self._whole, replay.step)
        self.drawing = TreeDrawing(replay, layout, area, self._stage.world.action_names, window)
        marked = [n for n in (self.selected, self._hovered) if n is not None and n < replay.nodes]
        self.drawing.draw(pen, marked, self._playback.stepping)

    def _node_at(self, point: QPointF) -> int | None:
        return self.drawing.node_near(point / self.magnification) if self.drawing else None

    def _look(self, hovered: int | None) -> None:
        self._hovered = hovered
        self.looked_at.emit(self.selected if hovered is None else hovered)
        self.redraw()

    def select(self, node: int | None) -> None:
        self.selected = node
        if node is not None and self.drawing is not None and node not in self.drawing.nodes:
            self._layout = None
        self._look(None)

    def _toggle(self, node: int) -> None:
        replay = self._playback.replay
        if replay is None or self._layout is None or node == ROOT or node >= replay.nodes:
            return
        if node in self._layout.open:
            self._opened = {n for n in self._opened if node not in replay.tree.path(n)}
            self._closed.add(node)
        elif replay.descendants[node]:
            self._closed.discard(node)
            self._opened.add(node)
        else:
            return
        self._layout = None
        self.redraw()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._pressed_at = event.position()
        super().mousePressEvent(event)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        if (event.position() - self._pressed_at).manhattanLength() < 5:
            node = self._node_at(event.position())
            is_open = self._layout is not None and node in self._layout.open
            if node is not None and (not is_open or node == self.selected):
                self._toggle(node)
            self.select(node)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if self._node_at(event.position()) is None:
            self.box.setRange(WHOLE)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        super().mouseMoveEvent(event)
        if (node := self._node_at(event.position())) != self._hovered:
            self._look(node)

    def leaveEvent(self, event: QEvent) -> None:
        self._look(None)

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        self._layout = None
        super().resizeEvent(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        replay, key = self._playback.replay, event.key()
        zoom = {Qt.Key.Key_Plus: 0.8, Qt.Key.Key_Equal: 0.8, Qt.Key.Key_Minus: 1.25}
        if key in zoom:
            self.box.scaleBy((zoom[Qt.Key(key)],) * 2)
        elif key in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and self.selected is not None:
            self._toggle(self.selected)
        elif key == Qt.Key.Key_Escape and self.selected is not None:
            self.select(None)
        elif replay is not None and Qt.Key.Key_Left <= key <= Qt.Key.Key_Down:
            self.select(self._walked(replay, Qt.Key(key)))
        else:
            event.ignore()

    def _walked(self, replay: Replay, key: Qt.Key) -> int:
        tree, node = replay.tree, self.selected
        if node is None or node >= replay.nodes:
            return ROOT
        if key == Qt.Key.Key_Right:
            return (
                tree.edge_nodes[tree.node_edges[node][0]][0] if replay.descendants[node] else node
            )
        if node == ROOT or key == Qt.Key.Key_Left:
            return tree.parent(node) if node != ROOT else ROOT
        sibling = node + (1 if key == Qt.Key.Key_Down else -1)
        related = ROOT < sibling < replay.nodes and tree.parent(sibling) == tree.parent(node)
        return sibling if related else node
