"""Boards of sprites, and the way that the agent took across one."""

import math
from collections.abc import Collection, Iterable, Sequence

from PySide6.QtCore import QLineF, QPointF, QRectF

from raccer.core.board import BoardWorld
from raccer.core.world import State
from raccer_explorer.paint.board_marks import draw_may_grow, draw_run
from raccer_explorer.paint.pen import Pen, fitted, inset
from raccer_explorer.paint.sprites import draw_sprite as draw_sprite


class Grid:
    """Where a board's cells lie in an area."""

    def __init__(self, world: BoardWorld, area: QRectF) -> None:
        self.world = world
        self.area = fitted(area, world.columns / world.rows)
        self.side = self.area.width() / world.columns

    def cell(self, cell: int) -> QRectF:
        row, column = divmod(cell, self.world.columns)
        corner = self.area.topLeft() + QPointF(column, row) * self.side
        return inset(QRectF(corner.x(), corner.y(), self.side, self.side), self.side * 0.03)

    def cell_at(self, point: QPointF) -> int | None:
        if not self.side:
            return None
        offset = (point - self.area.topLeft()) / self.side
        row, column = math.floor(offset.y()), math.floor(offset.x())
        inside = 0 <= row < self.world.rows and 0 <= column < self.world.columns
        return row * self.world.columns + column if inside else None

    def draw_ground(self, pen: Pen) -> None:
        for cell in range(self.world.rows * self.world.columns):
            fill = pen.theme.soil if cell in self.world.fertile_cells else pen.theme.cell
            pen.box(self.cell(cell), fill, radius=self.side * 0.1)
        for first, second in self.world.fences:
            across = QLineF(self.cell(first).center(), self.cell(second).center())
            half = QPointF(across.dy(), across.dx()) / 2
            pen.line(
                [across.center() - half, across.center() + half], pen.theme.ink, self.side / 14
            )

    def outline(self, pen: Pen, cells: Iterable[int], colour: str, dashed: bool = False) -> None:
        width = max(1.2, self.side / 20)
        for cell in cells:
            area = inset(self.cell(cell), width / 2)
            if dashed:
                corners = [area.topLeft(), area.topRight(), area.bottomRight(), area.bottomLeft()]
                pen.line([*corners, corners[0]], colour, width, dashed=True)
            else:
                pen.box(area, line=colour, radius=self.side * 0.1, width=width)


def draw_board(
    pen: Pen,
    area: QRectF,
    world: BoardWorld,
    state: State,
    since: Sequence[State] = (),
    colour: str | None = None,
) -> None:
    """`since` holds the states that led here. What differs from its first is marked."""
    grid, colour = Grid(world, area), colour or pen.theme.accent
    grid.draw_ground(pen)
    for cell, kind in world.pieces(state):
        draw_sprite(pen, grid.cell(cell), kind)
    if since:
        grid.outline(pen, sorted(world.changed_cells(since[0], state)), colour)


def draw_board_journey(
    pen: Pen,
    area: QRectF,
    world: BoardWorld,
    states: Sequence[State],
    position: float,
    colour: str,
    actions: Sequence[int] = (),
    may_grow: Collection[int] = (),
) -> None:
    """A run through `states`, `position` actions in. Between two states, things move and grow.

    With its `actions`, events are marked. At its end, so are the cells of `may_grow`.
    """
    done = min(int(position), len(states) - 1)
    part = position - done
    grid = Grid(world, area)
    if part <= 0 or done + 1 == len(states):
        draw_board(pen, area, world, states[done])
        if done and (cell := world.agent_cell(states[done])) is not None:
            marked = {cell} if actions else world.changed_cells(states[0], states[done])
            grid.outline(pen, sorted(marked), colour)
    else:
        grid.draw_ground(pen)
        _draw_change(pen, grid, states[done], states[done + 1], part * part * (3 - 2 * part))
    if done + 1 == len(states):
        crossed = {world.agent_cell(state) for state in states}.union(
            *(map(world.changed_cells, states, states[1:]) if may_grow else ())
        )
        draw_may_grow(pen, grid, may_grow, crossed)
    draw_run(pen, grid, states[: done + 1], actions, colour)


def _draw_change(pen: Pen, grid: Grid, before: State, after: State, part: float) -> None:
    world = grid.world
    old, new = world.pieces(before), world.pieces(after)
    for piece in dict.fromkeys(old + new):
        if piece.kind != world.mover:
            size = 1.0 if piece in old and piece in new else part if piece in new else 1 - part
            draw_sprite(pen, inset(grid.cell(piece.cell), grid.side * (1 - size) / 2), piece.kind)
    start, end = world.agent_cell(before), world.agent_cell(after)
    if start is not None and end is not None:
        shift = (grid.cell(end).center() - grid.cell(start).center()) * part
        if start == end:
            shift = QPointF(math.sin(part * 4 * math.pi) * grid.side * 0.07, 0)
        draw_sprite(pen, grid.cell(start).translated(shift), world.mover)
