"""A plot in the window, where it zooms and pans, and the same plot in a figure."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TYPE_CHECKING, cast

from PySide6.QtCore import QCoreApplication, QEvent, QObject, QPointF, QRectF, Qt, QTimer, Signal
from PySide6.QtGui import QBrush, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QGraphicsView, QLabel, QPushButton, QSizePolicy, QWidget

from raccer_explorer.paint import theme
from raccer_explorer.paint.pen import CENTRE, Pen
from raccer_explorer.paint.plots import Plot, Span, Spot
from raccer_explorer.paint.theme import BODY, SMALL

if TYPE_CHECKING:
    from raccer_explorer.paint.plot_scene import Drawing, Lanes

CLICK_PIXELS = 5
KEPT_DRAWINGS = 4
PATIENCE_SECONDS = 5.0
_EVENT, _KEY = QEvent.Type, Qt.Key
_REDRAWN = (_EVENT.Show, _EVENT.Resize, _EVENT.PaletteChange, _EVENT.FontChange)
_PLAYING = threading.Lock()
"""A picture is read from a buffer that it holds."""


class PlotView(QWidget):
    """The wheel, + and − zoom. A drag pans. The button, or 0, returns to the whole."""

    clicked = Signal(object)
    """With a `Spot`."""
    pointed = Signal(object)
    """With a `Spot`, or None."""
    scrubbed = Signal(float)
    """The cursor was dragged to this x."""

    def __init__(self, name: str, waiting: str = "") -> None:
        """`waiting` is said while there is no plot."""
        super().__init__()
        self.setAccessibleName(name)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.plot: Plot | None = None
        self.waiting = waiting
        self.graphics: QGraphicsView | None = None
        self._lanes: Lanes | None = None
        self._cursor: float | None = None
        self._pressed: QPointF | None = None
        self._holds_cursor = False
        self.readout = QLabel(self, textFormat=Qt.TextFormat.PlainText, margin=5)
        self.readout.setObjectName("popup")
        self.readout.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.whole = QPushButton("Show all", self, autoDefault=False)
        self.whole.setProperty("role", "link")
        for control in (self.readout, self.whole):
            control.hide()
        self.whole.clicked.connect(self.show_whole)

    def show_plot(self, plot: Plot | None, afresh: bool = False) -> None:
        """What was zoomed to stays in view, unless it is shown `afresh`."""
        self.plot = plot
        if afresh and self._lanes is not None:
            self._lanes.steered = False
        self._refresh()

    def show_cursor(self, x: float | None) -> None:
        self._cursor = x
        if self._lanes is not None:
            self._lanes.show_cursor(x)

    def show_whole(self) -> None:
        if self._lanes is not None:
            self._lanes.look_at_whole()

    def look_at(self, x: Span) -> None:
        if self._lanes is not None:
            self._lanes.look_at(x)

    @property
    def span(self) -> Span:
        """The part of the x axis that is in view."""
        if self._lanes is None or not self._lanes.frames:
            return self.plot.whole if self.plot else (0.0, 1.0)
        low, high = self._lanes.boxes[0].viewRange()[0]
        return low, high

    def place_of(self, x: float, y: float, lane: int = 0) -> QPointF:
        """In this widget, once it shows its plot."""
        assert self._lanes is not None
        return self._lanes.to_pixels(lane).map(QPointF(x, y))

    def _build(self) -> None:
        from raccer_explorer.paint.plot_scene import Lanes, graphics_view

        if self.graphics is None:
            self.graphics = graphics_view()
            self.graphics.setParent(self)
            self.graphics.lower()
            self.graphics.viewport().installEventFilter(self)
            self._lanes = Lanes(self.graphics.scene(), False, self._moved)
            self._lanes.cursor = self._cursor
            self._refresh()

    def _refresh(self) -> None:
        self.update()
        if self.graphics is None or self._lanes is None:
            return
        # A hidden view still lets go of its last plot, which may hold a whole world.
        if self.plot is not None and not self.isVisible():
            return
        self.graphics.setGeometry(self.rect())
        self.graphics.setVisible(self.plot is not None)
        size = round(SMALL * max(BODY, self.font().pixelSize()) / BODY)
        self._lanes.show(self.plot or Plot(()), theme.current(), size, QRectF(self.rect()))
        self._place_button()

    def _moved(self) -> None:
        self.readout.hide()
        self._place_button()

    def _place_button(self) -> None:
        assert self._lanes is not None
        self.whole.setVisible(zoomed := self._lanes.zoomed)
        if zoomed:
            self.whole.adjustSize()
            corner = self._lanes.frames[0].topRight().toPoint()
            self.whole.move(corner.x() - self.whole.width(), corner.y())

    def event(self, event: QEvent) -> bool:
        if event.type() in _REDRAWN and hasattr(self, "whole"):
            self._refresh()
        return super().event(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.plot is None:
            with QPainter(self) as painter:
                pen = Pen(painter, theme.current())
                pen.paragraph(QRectF(self.rect()), self.waiting, pen.theme.muted, align=CENTRE)
        elif self.graphics is None:
            # So pyqtgraph is imported after a first paint, and only if a plot is seen.
            QTimer.singleShot(0, self, self._build)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == _EVENT.Leave:
            self._point_at(None)
        elif isinstance(event, QMouseEvent) and self._lanes is not None:
            at, left = event.position(), event.button() == Qt.MouseButton.LeftButton
            if event.type() == _EVENT.MouseMove:
                if self._pressed and (at - self._pressed).manhattanLength() > CLICK_PIXELS:
                    self._pressed = None
                self._point_at(None if event.buttons() else at)
                if self._holds_cursor and event.buttons():
                    if not self._pressed and (spot := self._lanes.spot_at(at)):
                        self.scrubbed.emit(spot.x)
                    return True
            elif event.type() != _EVENT.MouseButtonRelease:
                self._pressed = at if left else None
                self._holds_cursor = left and self._is_on_cursor(at)
                self.setFocus()
            elif left and self._pressed and (spot := self._lanes.spot_at(at)):
                # Later, since the answer may replace items that the scene is still using.
                QTimer.singleShot(0, self, lambda: self._pass_on_click(spot))
        return False

    def _pass_on_click(self, spot: Spot) -> None:
        if self.plot is not None:  # It may have gone since the click.
            self.clicked.emit(spot)

    def _is_on_cursor(self, at: QPointF) -> bool:
        if self._cursor is None or self.plot is None:
            return False
        return abs(self.place_of(self._cursor, 0).x() - at.x()) <= CLICK_PIXELS

    def _point_at(self, at: QPointF | None) -> None:
        spot: Spot | None = self._lanes.spot_at(at) if at and self._lanes else None
        words = self.plot.words_at(spot) if spot and self.plot else ""
        if at and words:
            readout = self.readout
            readout.setText(words)
            readout.adjustSize()
            x, y = round(at.x()) + 14, round(at.y()) - readout.height() - 8
            x = x if x + readout.width() <= self.width() else x - readout.width() - 28
            readout.move(max(0, x), max(0, y))
        self.readout.setVisible(bool(words))
        self.pointed.emit(spot)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == _KEY.Key_0:
            self.show_whole()
        elif event.key() in (_KEY.Key_Plus, _KEY.Key_Equal, _KEY.Key_Minus):
            (low, high), scale = self.span, 1.5 if event.key() == _KEY.Key_Minus else 1 / 1.5
            middle = (low + high) / 2 if self._cursor is None else self._cursor
            self.look_at((middle - (middle - low) * scale, middle + (high - middle) * scale))
        else:
            event.ignore()


def draw_plot(
    pen: Pen, area: QRectF, plot: Plot, size: int = SMALL, cursor: float | None = None
) -> None:
    """The whole plot, as strokes and text. Any thread may call it."""
    from raccer_explorer.paint.plot_scene import draw_cursor, recorded

    room = QRectF(0, 0, area.width(), area.height())
    key = (room.width(), room.height(), size, pen.theme)
    if (drawing := cast("Drawing | None", plot.drawings.get(key))) is None:
        drawing = _on_the_window_s_thread(lambda: recorded(plot, pen.theme, size, room))
        if len(plot.drawings) >= KEPT_DRAWINGS:
            plot.drawings.clear()
        plot.drawings[key] = drawing
    with pen.moved(area.topLeft()):
        # Qt scales a picture by the resolution of the device that it is played on.
        scale = drawing.picture.logicalDpiX() / pen.painter.device().logicalDpiX()
        with _PLAYING, pen.moved(QPointF(), scale):
            # It records only changes from a new painter's pen and brush.
            pen.painter.setPen(QPen())
            pen.painter.setBrush(QBrush())
            pen.painter.drawPicture(0, 0, drawing.picture)
        if cursor is not None and drawing.frames:
            (low, high), frame = plot.whole, drawing.frames[0]
            x = frame.left() + (cursor - low) / (high - low) * frame.width()
            draw_cursor(pen, drawing.frames, x)


def _on_the_window_s_thread(make: Callable[[], "Drawing"]) -> "Drawing":
    """Qt's scenes belong there. If that thread handles no events, it uses no scene either."""
    application = QCoreApplication.instance()
    assert application is not None
    if application.thread().isCurrentThread() or not application.thread().loopLevel():
        return make()
    future: Future[Drawing] = Future()

    def answer() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(make())
            except Exception as error:
                future.set_exception(error)

    QTimer.singleShot(0, application, answer)
    wait([future], PATIENCE_SECONDS)
    return make() if future.cancel() else future.result()
