"""A board to click, drag and type on."""

from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent

from raccer.core.board import ERASE
from raccer.core.errors import InputError
from raccer_explorer.paint.board import Grid
from raccer_explorer.paint.pen import Pen
from raccer_explorer.paint.states import draw_state, presenter_of
from raccer_explorer.shell.controls import Canvas
from raccer_explorer.shell.stage import Stage

_ARROWS = {
    Qt.Key.Key_Right: (0, 1),
    Qt.Key.Key_Down: (1, 0),
    Qt.Key.Key_Left: (0, -1),
    Qt.Key.Key_Up: (-1, 0),
}


class BoardEditor(Canvas):
    """A click uses the tool. A drag moves the piece under it, or else paints with the tool."""

    refused = Signal(str)
    tool_wanted = Signal(int)

    def __init__(self, stage: Stage) -> None:
        super().__init__()
        self._stage = stage
        self.tool = ""
        self._cursor = 0
        self._cursor_shown = False
        self._pressed: int | None = None
        self._held: tuple[str, int] | None = None
        self._stroke_tool = ""
        self._stroke_edited = self._dragged = False
        self.refused_cell: int | None = None
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAccessibleName(
            "Board. Arrows move, Enter places, Delete erases, digits pick a tool."
        )
        self._placing = False
        stage.state_changed.connect(self._state_changed)

    def _state_changed(self) -> None:
        """A change from elsewhere, such as an undo or a world that has loaded, ends the stroke."""
        if not self._placing:
            self._held = self._pressed = None
        if board := presenter_of(self._stage.world).board:
            self._cursor %= board.rows * board.columns
        self.withdraw_refusal()

    def withdraw_refusal(self) -> None:
        self.refused_cell = None
        self.update()

    def _grid(self) -> Grid | None:
        board = presenter_of(self._stage.world).board
        return None if board is None else Grid(board, self.area())

    def cell_centre(self, cell: int) -> QPointF:
        grid = self._grid()
        return grid.cell(cell).center() if grid else QPointF()

    def draw(self, pen: Pen, area: QRectF) -> None:
        draw_state(pen, area, self._stage.world, self._stage.state, numbered=False)
        if grid := self._grid():
            if self.hasFocus() and self._cursor_shown:
                grid.outline(pen, [self._cursor], pen.theme.ink, dashed=True)
            if self.refused_cell is not None:
                grid.outline(pen, [self.refused_cell], pen.theme.bad)

    def _place(self, tool: str, cell: int, origin: int | None = None) -> bool:
        world, before = presenter_of(self._stage.world).board, self._stage.state
        assert world is not None
        try:
            if tool not in world.tools:
                raise InputError("Nothing can be erased in this world. Drag pieces instead.")
            state = world.place(before, tool, cell, origin)
        except InputError as error:
            self.refused_cell = cell
            self.refused.emit(str(error))
            self.update()
            return False
        self._placing = True
        self._stage.edit(state, continued=self._stroke_edited)
        self._placing = False
        self._stroke_edited |= state != before
        return True

    def mousePressEvent(self, event: QMouseEvent) -> None:
        grid = self._grid()
        self._pressed = cell = grid.cell_at(self.point(event)) if grid else None
        if grid is None or cell is None:
            return
        self._cursor, self._cursor_shown = cell, False
        self._stroke_edited = self._dragged = False
        self._stroke_tool = ERASE if event.button() == Qt.MouseButton.RightButton else self.tool
        pieces = grid.world.pieces(self._stage.state)
        kinds = [kind for at, kind in pieces if at == cell and kind in grid.world.tools]
        self._held = (kinds[-1], cell) if kinds and self._stroke_tool != ERASE else None
        if self._held is None:
            self._place(self._stroke_tool, cell)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        grid = self._grid()
        cell = grid.cell_at(self.point(event)) if grid else None
        if self._pressed is None or cell is None or cell == self._pressed:
            return
        self._pressed, self._dragged = cell, True
        if self._held is None:
            self._place(self._stroke_tool, cell)
        elif grid is not None:
            kind, origin = self._held
            others = {at for at, other in grid.world.pieces(self._stage.state) if other != kind}
            # Passing over another piece must not knock it off the board.
            replaces = (
                cell in others and cell in grid.world.fertile_cells and kind != grid.world.mover
            )
            if not replaces and self._place(kind, cell, origin):
                self._held = kind, cell

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self._held is not None and self._pressed is not None and not self._dragged:
            self._place(self._stroke_tool, self._pressed)
        self._held = self._pressed = None

    def keyPressEvent(self, event: QKeyEvent) -> None:
        grid, key = self._grid(), event.key()
        if grid is None:
            super().keyPressEvent(event)
            return
        self._stroke_edited = False
        rows, columns = grid.world.rows, grid.world.columns
        if key in _ARROWS:
            down, right = _ARROWS[Qt.Key(key)]
            row, column = divmod(self._cursor, columns)
            self._cursor = (row + down) % rows * columns + (column + right) % columns
        elif key in (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Space):
            self._place(self.tool, self._cursor)
        elif key in (Qt.Key.Key_Delete, Qt.Key.Key_Backspace):
            self._place(ERASE, self._cursor)
        elif Qt.Key.Key_1 <= key < Qt.Key.Key_1 + len(grid.world.tools):
            self.tool_wanted.emit(key - Qt.Key.Key_1)
        else:
            super().keyPressEvent(event)
            return
        self._cursor_shown = True
        self.update()
