"""The policy map, to point at and click."""

from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent

from raccer.core.board import DIRECTIONS
from raccer_explorer.diagnose.paint_policy_map import MapScene, draw_map, map_grid
from raccer_explorer.paint.pen import Pen, dim
from raccer_explorer.shell.controls import Canvas
from raccer_explorer.shell.jobs import Lingering


class MapView(Canvas):
    pointed = Signal()
    picked = Signal()
    """Both signals refer to `cell`."""

    def __init__(self) -> None:
        super().__init__()
        self.map: Lingering[MapScene] = Lingering(self, self.update)
        self.cell = 0
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setMouseTracking(True)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setAccessibleName("Policy map. Arrows move, and Enter explains the cell.")

    @property
    def scene(self) -> MapScene | None:
        """The map on screen, which follows an edit by a moment."""
        return self.map.shown

    def cell_centre(self, cell: int) -> QPointF:
        return (
            map_grid(self.scene.world, self.area()).cell(cell).center() if self.scene else QPointF()
        )

    def draw(self, pen: Pen, area: QRectF) -> None:
        if self.scene is not None:
            dim(pen, self.map.dimmed)
            draw_map(pen, area, self.scene)
            grid, colour = map_grid(self.scene.world, area), pen.theme.ink
            box = grid.cell(self.cell).adjusted(-1, -1, 1, 1)
            pen.box(box, line=colour, radius=grid.side / 10, width=2.5 if self.hasFocus() else 1.2)

    def _point_at(self, cell: int | None) -> bool:
        if self.scene is None or cell is None or cell not in self.scene.choices:
            return False
        if cell != self.cell:
            self.cell = cell
            self.update()
            self.pointed.emit()
        return True

    def _cell_under(self, event: QMouseEvent) -> int | None:
        scene = self.scene
        return map_grid(scene.world, self.area()).cell_at(self.point(event)) if scene else None

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._point_at(self._cell_under(event))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self._point_at(self._cell_under(event)):
            self.picked.emit()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key = Qt.Key
        arrows = (key.Key_Right, key.Key_Down, key.Key_Left, key.Key_Up)
        if self.scene is not None and event.key() in arrows:
            world = self.scene.world
            down, right = list(DIRECTIONS.values())[arrows.index(key(event.key()))]
            row, column = divmod(self.cell, world.columns)
            for far in range(1, max(world.rows, world.columns)):
                y, x = (row + down * far) % world.rows, (column + right * far) % world.columns
                if self._point_at(y * world.columns + x):
                    break
        elif event.key() in (key.Key_Return, key.Key_Enter, key.Key_Space):
            if self._point_at(self.cell):
                self.picked.emit()
        else:
            super().keyPressEvent(event)
