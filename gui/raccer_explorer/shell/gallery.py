"""Captioned states to pick from."""

from collections.abc import Sequence

from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent

from raccer_explorer.paint.decisions import Tile, draw_tile, tile_areas
from raccer_explorer.paint.pen import Pen, inset
from raccer_explorer.shell.controls import Canvas

ENTER_KEYS = (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Space)


class Gallery(Canvas):
    """A click or Enter picks a tile. In one that `selects`, arrows pick too, and the mark stays."""

    picked = Signal(int)

    def __init__(self, name: str, selects: bool = False) -> None:
        super().__init__()
        self.tiles: Sequence[Tile] = ()
        self.current = 0
        self._aspect, self._selects = 1.0, selects
        self._hovered: int | None = None
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus if selects else Qt.FocusPolicy.TabFocus)
        self.setMouseTracking(True)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setAccessibleName(f"{name}. Arrows move, and Enter picks.")

    def show_tiles(self, tiles: Sequence[Tile], aspect: float = 1.0) -> None:
        self.tiles, self._aspect, self.current = tiles, aspect, 0
        self.update()

    def areas(self) -> list[QRectF]:
        return tile_areas(self.area(), len(self.tiles), self._aspect)[0] if self.tiles else []

    def draw(self, pen: Pen, area: QRectF) -> None:
        theme = pen.theme
        for place, (tile, box) in enumerate(zip(self.tiles, self.areas(), strict=True)):
            if place == self.current and (self._selects or self.hasFocus()):
                edge = theme.ink if self.hasFocus() else theme.accent
                pen.box(inset(box, 1), line=edge, radius=8, width=2)
            elif place == self._hovered:
                pen.box(inset(box, 1), line=theme.faint, radius=8)
            draw_tile(pen, box, tile)

    def _place_at(self, point: QPointF) -> int | None:
        return next((place for place, box in enumerate(self.areas()) if box.contains(point)), None)

    def _hover(self, place: int | None) -> None:
        if place != self._hovered:
            self._hovered = place
            self.update()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._hover(self._place_at(self.point(event)))

    def leaveEvent(self, event: QEvent) -> None:
        self._hover(None)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if (place := self._place_at(self.point(event))) is not None:
            self.current = place
            self.update()
            self.picked.emit(place)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        count, key = len(self.tiles), Qt.Key
        columns = tile_areas(self.area(), max(1, count), self._aspect)[1]
        steps: dict[int, int] = {key.Key_Right: 1, key.Key_Left: -1}
        steps |= {key.Key_Down: columns, key.Key_Up: -columns}
        if not count or event.key() not in (*steps, *ENTER_KEYS):
            super().keyPressEvent(event)
            return
        self.current = (self.current + steps.get(event.key(), 0)) % count
        self.update()
        if self._selects or event.key() in ENTER_KEYS:
            self.picked.emit(self.current)
