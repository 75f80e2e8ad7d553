"""A demo's pages as thumbnails, to pick, drag into order, duplicate and delete."""

from collections.abc import Callable

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QImage, QKeyEvent, QMouseEvent, QPainter, QWheelEvent

from raccer_explorer.demos.model import OpenDemo
from raccer_explorer.paint.pen import CENTRE, Pen, inset
from raccer_explorer.paint.theme import SMALL
from raccer_explorer.shell.controls import Canvas, fix_size

WIDTH, HEIGHT, LABEL, GAP = 144, 81, 20, 10
PITCH = WIDTH + GAP
DRAG_PIXELS = 8
_KEY = Qt.Key


class PageStrip(Canvas):
    """`face` gives a page's title and its thumbnail, if that is ready."""

    def __init__(self, opened: OpenDemo, face: Callable[[int], tuple[str, QImage | None]]) -> None:
        super().__init__()
        self._opened, self._face = opened, face
        self._scrolled = 0.0
        self._press: float | None = None
        self._drop: int | None = None
        fix_size(self, height=HEIGHT + LABEL + 12)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAccessibleName("Pages. Arrows pick one, Ctrl and an arrow move it, Delete deletes.")
        opened.changed.connect(lambda: self._reveal(opened.place))

    @property
    def _count(self) -> int:
        return len(self._opened.demo.pages)

    def page_area(self, place: int) -> QRectF:
        return QRectF(3 + place * PITCH - self._scrolled, 3, WIDTH, HEIGHT)

    def _place_at(self, x: float) -> int:
        return max(0, min(self._count - 1, int((x + self._scrolled) // PITCH)))

    def _scroll_to(self, offset: float) -> None:
        self._scrolled = max(0.0, min(offset, self._count * PITCH - self.area().width()))
        self.update()

    def _reveal(self, place: int) -> None:
        """With a part of each neighbour, which a click then brings into view."""
        least = (place + 1.5) * PITCH - self.area().width()
        self._scroll_to(min(max(self._scrolled, least), (place - 0.5) * PITCH))

    def resizeEvent(self, event: object) -> None:
        self._scrolled = 0.0
        self._reveal(self._opened.place)

    def draw(self, pen: Pen, area: QRectF) -> None:
        theme = pen.theme
        pen.painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        for place in range(self._place_at(0), min(self._count, self._place_at(area.width()) + 1)):
            box, (title, image) = self.page_area(place), self._face(place)
            pen.box(box, theme.card, radius=4)
            if image is None:
                pen.text(box, "…", theme.muted, align=CENTRE)
            else:
                pen.painter.drawImage(inset(box, 2), image)
            shown = place == self._opened.place
            width = (3 if self.hasFocus() else 2) if shown else 1
            pen.box(box, None, theme.accent if shown else theme.border, 4, width)
            line = QRectF(box.x(), box.bottom() + 2, WIDTH, LABEL)
            pen.text(
                line, f"{place + 1}  {title}", None if shown else theme.muted, SMALL - 1, shown
            )
        if self._drop is not None and self._drop != self._opened.place:
            box = self.page_area(self._drop)
            x = box.right() + GAP / 2 if self._drop > self._opened.place else box.x() - GAP / 2
            x = max(2.0, x)
            pen.line([QPointF(x, box.top()), QPointF(x, box.bottom())], theme.accent, 4)
        if (whole := self._count * PITCH) > area.width():
            share = area.width() / whole
            bar = QRectF(self._scrolled * share, area.bottom() - 4, area.width() * share, 4)
            pen.box(bar, theme.faint, radius=2)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._press = self.point(event).x()
        self._opened.go_to(self._place_at(self._press))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        x = self.point(event).x()
        if self._press is not None and (
            self._drop is not None or abs(x - self._press) > DRAG_PIXELS
        ):
            self._drop = self._place_at(x)
            self._reveal(self._drop)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        drop, self._press, self._drop = self._drop, None, None
        if drop is not None:
            self._opened.move_to(drop)
        self.update()

    def wheelEvent(self, event: QWheelEvent) -> None:
        self._scroll_to(self._scrolled - event.angleDelta().y() - event.angleDelta().x())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        opened, key = self._opened, event.key()
        places: dict[int, int] = {_KEY.Key_Left: opened.place - 1, _KEY.Key_Right: opened.place + 1}
        places |= {_KEY.Key_Home: 0, _KEY.Key_End: self._count - 1}
        if key in places and event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            opened.move_to(places[key])
        elif key in places:
            opened.go_to(places[key])
        elif key == _KEY.Key_Delete:
            opened.delete()
        else:
            event.ignore()
