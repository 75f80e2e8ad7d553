"""States: a board of sprites, a world's own picture, or failing both, its numbers."""

import math
import threading
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from itertools import groupby

from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QImage, QPaintEngine, QPainter
from PySide6.QtSvg import QSvgRenderer

from raccer.types.board import BoardWorld
from raccer.types.world import State, World
from raccer_assets import SPRITES
from raccer_explorer.drawing.pen import CENTRE, RIGHT, Pen, fitted, inset, text_width
from raccer_explorer.theme import DARK, LIGHT, SMALL, Theme

# Figures are also drawn in worker threads, and a renderer is not safe to share.
_rendering = threading.Lock()


@cache
def _renderer(kind: str, agent: str, ice: str) -> QSvgRenderer:
    drawing = (SPRITES / f"{kind}.svg").read_text("utf-8")
    return QSvgRenderer(drawing.replace(LIGHT.agent, agent).replace(LIGHT.ice, ice).encode())


def draw_sprite(pen: Pen, area: QRectF, kind: str) -> None:
    if area.width() >= 1:
        with _rendering:
            _renderer(kind, pen.theme.agent, pen.theme.ice).render(pen.painter, area)


def aspect_of(world: World, state: State) -> float:
    """Width over height of a state's drawing."""
    if isinstance(world, BoardWorld):
        return world.columns / world.rows
    picture = _picture(world, state)
    return picture.width() / picture.height() if picture else 1.0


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

    def draw_trail(self, pen: Pen, states: Sequence[State], colour: str) -> None:
        """An arrow along the cells that the agent passed through."""
        cells = [
            cell for cell, _ in groupby(map(self.world.agent_cell, states)) if cell is not None
        ]
        if len(cells) < 2:
            return
        points = [self.cell(cell).center() for cell in cells]
        way = points[-1] - points[-2]
        way *= self.side / math.hypot(way.x(), way.y())
        tip, side = points[-1] - way * 0.36, QPointF(way.y(), -way.x()) * 0.15
        base = tip - way * 0.24
        pen.dot(points[0], self.side * 0.11, colour)
        pen.line([*points[:-1], base], colour, self.side * 0.075)
        pen.polygon([tip, base + side, base - side], colour)


def draw_state(
    pen: Pen,
    area: QRectF,
    world: World,
    state: State,
    since: Sequence[State] = (),
    colour: str | None = None,
    numbered: bool = True,
) -> None:
    """`since` holds the states that led here. What differs from its first is marked."""
    if not isinstance(world, BoardWorld):
        _draw_picture(pen, area, world, state, numbered)
        return
    grid, colour = Grid(world, area), colour or pen.theme.accent
    grid.draw_ground(pen)
    for cell, kind in world.pieces(state):
        draw_sprite(pen, grid.cell(cell), kind)
    if since:
        grid.outline(pen, sorted(world.changed_cells(since[0], state)), colour)


def draw_journey(
    pen: Pen, area: QRectF, world: World, states: Sequence[State], position: float, colour: str
) -> None:
    """A run through `states`, `position` actions in. Between two states, things move and grow."""
    done = min(int(position), len(states) - 1)
    part = position - done
    if not isinstance(world, BoardWorld):
        _draw_picture(pen, area, world, states[min(round(position), len(states) - 1)])
        return
    grid = Grid(world, area)
    if part <= 0 or done + 1 == len(states):
        draw_state(pen, area, world, states[done], states[:done], colour)
    else:
        grid.draw_ground(pen)
        _draw_change(pen, grid, states[done], states[done + 1], part * part * (3 - 2 * part))
    grid.draw_trail(pen, states[: done + 1], colour)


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


@lru_cache(maxsize=48)
def _picture(world: World, state: State) -> QImage | None:
    pixels = world.picture(state)
    if pixels is None:
        return None
    height, width, _ = pixels.shape
    return QImage(pixels.tobytes(), width, height, 3 * width, QImage.Format.Format_RGB888).copy()


def _draw_picture(
    pen: Pen, area: QRectF, world: World, state: State, numbered: bool = True
) -> None:
    picture = _picture(world, state)
    frame = fitted(area, aspect_of(world, state))
    if picture is None:
        pen.box(frame, pen.theme.cell)
        names = world.field_names if len(world.field_names) == len(state) else [""] * len(state)
        pairs = zip(names, state, strict=True)
        text = ",  ".join(f"{name} {number:.4g}".strip() for name, number in pairs)
        pen.paragraph(inset(frame, 6), text[:400], size=SMALL, align=CENTRE)
        return
    # A painter that shrinks a picture by much drops its thin lines. A vector file keeps them all.
    device, engine = pen.painter.deviceTransform(), pen.painter.paintEngine()
    width = max(1, round(device.mapRect(frame).width()))
    if width < picture.width() and engine.type() == QPaintEngine.Type.Raster:
        picture = picture.scaledToWidth(width, Qt.TransformationMode.SmoothTransformation)
    pen.painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
    pen.painter.drawImage(frame, picture)
    if numbered and len(world.field_names) == len(state):
        look = LIGHT if picture.pixelColor(0, 0).lightness() > 127 else DARK
        _draw_numbers(pen, frame, world.field_names, state, look)
    pen.box(frame, line=pen.theme.border, radius=0)


def _draw_numbers(pen: Pen, frame: QRectF, names: Sequence[str], state: State, look: Theme) -> None:
    """In a corner, if they fit. States that differ only in speed have the same picture."""
    size = round(min(SMALL, max(9, frame.width() / 20)))
    line = size + 2
    width = max(text_width(f"{name}  −0.0000", size) for name in names)
    if width + 8 > frame.width() or line * len(names) > frame.height() * 0.42:
        return
    for place, (name, number) in enumerate(zip(names, state, strict=True)):
        strip = QRectF(frame.x() + 4, frame.y() + 2 + place * line, width, line)
        pen.text(strip, name, look.muted, size)
        text = f"{number:z.4f}" if abs(number) < 10 else f"{number:.4g}"
        pen.text(strip, text.replace("-", "−"), look.ink, size, align=RIGHT)
