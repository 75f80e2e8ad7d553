"""Boards of sprites, and the way that the agent took across one."""

import math
import threading
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from functools import cache, lru_cache
from itertools import pairwise
from typing import NamedTuple
from weakref import ref

from PySide6.QtCore import QLineF, QPointF, QRectF
from PySide6.QtGui import QImage, QPainter
from PySide6.QtSvg import QSvgRenderer

from raccer.core.board import BoardWorld
from raccer.core.world import State
from raccer.text.events import Event, events
from raccer_assets import SPRITES
from raccer_explorer.paint.pen import CENTRE, SMALLEST_TYPE, Pen, fitted, inset, text_width
from raccer_explorer.paint.theme import LIGHT, Theme

LEGIBLE_SIDE = 26
"""Cells narrower than this carry no text."""
VISIBLE_SIDE = 9
"""In pixels. In a thumbnail with smaller cells the agent has a ring, so that it can be found."""
LONG_RUN = 20
"""A longer run has no counts on its board, where they would pile up. `draw_key` gives them."""
RECENT_STEPS = 5
"""Of a long run, only these last steps show what grew or changed by itself."""
AHEAD_STRENGTH = 0.4
KEY_LINE = 16
_KEY_WORDS = {"idle": "no effect"}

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


class Grid:
    """Where a board's cells lie in an area."""

    def __init__(self, world: BoardWorld, area: QRectF) -> None:
        self.world = world
        self.area = fitted(area, world.columns / world.rows)
        self.side = self.area.width() / world.columns
        self._left, self._top = self.area.x(), self.area.y()

    def cell(self, cell: int) -> QRectF:
        row, column = divmod(cell, self.world.columns)
        side, gap = self.side, self.side * 0.03
        left, top = self._left + column * side + gap, self._top + row * side + gap
        return QRectF(left, top, side - 2 * gap, side - 2 * gap)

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


def draw_board(pen: Pen, grid: Grid, state: State) -> None:
    grid.draw_ground(pen)
    for cell, kind in grid.world.pieces(state):
        draw_sprite(pen, grid.cell(cell), kind)


@lru_cache(maxsize=64)
def board_bitmap(
    board: ref[BoardWorld], state: State, width: int, height: int, theme: Theme
) -> QImage:
    """The board is held weakly, so that the cache keeps no world alive."""
    image = QImage(max(1, width), max(1, height), QImage.Format.Format_ARGB32_Premultiplied)
    image.fill(0)
    world = board()
    assert world is not None
    grid = Grid(world, QRectF(image.rect()))
    with QPainter(image) as painter:
        draw_board(pen := Pen(painter, theme), grid, state)
        if grid.side < VISIBLE_SIDE and (at := world.agent_cell(state)) is not None:
            pen.dot(grid.cell(at).center(), grid.side / 2 + 1.5, None, theme.agent, 1.2)
    return image


class Journey(NamedTuple):
    """One moment of a run."""

    states: Sequence[State]
    position: float
    """How many actions are done. Between two states, things on a board move and grow."""
    actions: Sequence[int] = ()
    """With them, a board marks what happened."""
    may_grow: Collection[int] = ()
    """Cells to mark at the end."""


def draw_board_journey(pen: Pen, grid: Grid, journey: Journey, colour: str) -> None:
    """The way ahead of a short run is drawn faintly."""
    world, (states, position, actions, may_grow) = grid.world, journey
    done = min(int(position), len(states) - 1)
    part = position - done
    if part <= 0 or done + 1 == len(states):
        draw_board(pen, grid, states[done])
        if done and (cell := world.agent_cell(states[done])) is not None:
            marked = {cell} if actions else world.changed_cells(states[0], states[done])
            grid.outline(pen, sorted(marked), colour)
    else:
        _draw_change(pen, grid, states[done], states[done + 1], part * part * (3 - 2 * part))
    if done + 1 == len(states):
        _draw_may_grow(pen, grid, may_grow, states)
    elif len(states) <= LONG_RUN + 1:
        draw_way(pen, grid, _legs(world, states, ()), pen.theme.tint(colour, AHEAD_STRENGTH))
    _draw_run(pen, grid, states[: done + 1], actions, colour)


def _draw_change(pen: Pen, grid: Grid, before: State, after: State, part: float) -> None:
    world = grid.world
    old, new = world.pieces(before), world.pieces(after)
    grid.draw_ground(pen)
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


def _draw_run(
    pen: Pen, grid: Grid, states: Sequence[State], actions: Sequence[int], colour: str
) -> None:
    """Without `actions`, only the way can be drawn."""
    happened = _marked_events(grid.world, states, actions)
    draw_way(pen, grid, _legs(grid.world, states, happened), colour)
    marks = [event for step in happened for event in step if event.kind != "moved"]
    for step, after in zip(happened, states[1:], strict=False):
        if step and step[0].kind == "slipped" and step[0].cell != grid.world.agent_cell(after):
            marks.remove(step[0])
    for event, count in Counter(marks).items():
        _draw_event(pen, grid, event, count if len(happened) <= LONG_RUN else 1, colour)


def _legs(
    world: BoardWorld, states: Sequence[State], happened: Sequence[Sequence[Event]]
) -> list[tuple[int, int, bool]]:
    return [
        (start, end, number < len(happened) and happened[number][0].kind != "moved")
        for number, (start, end) in enumerate(pairwise(map(world.agent_cell, states)))
        if start is not None and end is not None and start != end
    ]


def _marked_events(
    world: BoardWorld, states: Sequence[State], actions: Sequence[int]
) -> list[list[Event]]:
    steps = [events(world, *step) for step in zip(states, actions, states[1:], strict=False)]
    old = len(steps) - RECENT_STEPS if len(steps) > LONG_RUN else 0
    return [
        [event for event in step if number >= old or event.kind not in ("grew", "changed")]
        for number, step in enumerate(steps)
    ]


def draw_key(
    pen: Pen,
    area: QRectF,
    world: BoardWorld,
    states: Sequence[State],
    actions: Sequence[int],
    colour: str,
) -> None:
    """The marks of a run, the most frequent first, in as many lines as fit."""
    marks = [e for step in _marked_events(world, states, actions) for e in step]
    counts = Counter(event.kind for event in marks if event.kind != "moved").most_common()
    labels = {kind: _KEY_WORDS.get(kind, kind) + f" ×{n}" * (n > 1) for kind, n in counts}
    at, size = area.topLeft(), SMALLEST_TYPE + 1
    for kind, text in labels.items():
        width = KEY_LINE + 2 + text_width(text, size)
        if at.x() > area.left() and at.x() + width > area.right():
            at = QPointF(area.left(), at.y() + KEY_LINE)
        if at.y() + KEY_LINE > area.bottom() + 0.5:
            break
        _draw_symbol(pen, at + QPointF(KEY_LINE, KEY_LINE) / 2, kind, colour)
        left = at.x() + KEY_LINE + 2
        pen.text(QRectF(left, at.y(), area.right() - left, KEY_LINE), text, None, size)
        at += QPointF(width + 10, 0)


def _draw_symbol(pen: Pen, at: QPointF, kind: str, colour: str) -> None:
    radius, theme = KEY_LINE * 0.42, pen.theme
    across, down = QPointF(radius, 0), QPointF(0, radius)
    if kind == "blocked":
        pen.line([at - across * 0.6, at + across * 0.4], theme.bad, 1.6)
        pen.line([at + across * 0.4 - down * 0.8, at + across * 0.4 + down * 0.8], theme.bad, 2.2)
    elif kind in ("slipped", "fell"):
        pen.line(_zigzag(at - across, at + across, radius * 0.5, 4), theme.orange, 1.4)
    else:
        _draw_badge(pen, at, radius, kind, colour)


def _draw_may_grow(pen: Pen, grid: Grid, cells: Collection[int], run: Sequence[State]) -> None:
    """Where the run marks a cell, or words would not fit, a question mark stands for them."""
    changed = map(grid.world.changed_cells, run, run[1:]) if cells else ()
    crossed = set(map(grid.world.agent_cell, run)).union(*changed)
    for cell in cells:
        area = grid.cell(cell)
        worded = grid.side >= LEGIBLE_SIDE and cell not in crossed
        if not worded or grid.side >= 1.5 * LEGIBLE_SIDE:
            pen.marks.add("dashes")
            grid.outline(pen, [cell], pen.theme.good, dashed=True)
        if worded:
            size = round(min(15, max(SMALLEST_TYPE, grid.side * 0.25)))
            for word, shift in (("may", -0.55), ("grow", 0.5)):
                line = inset(area, -2).translated(0, shift * size)
                pen.text(line, word, pen.theme.good, size, True, CENTRE)
        else:
            small = grid.side * (0.42 if cell in crossed else 0.8)
            spot = QRectF(area.right() - small, area.top(), small, small)
            if cell not in crossed:
                spot.moveCenter(area.center())
            if small >= SMALLEST_TYPE:
                pen.text(spot, "?", pen.theme.good, round(small), True, CENTRE)


def _unit(way: QPointF) -> QPointF:
    return way / math.hypot(way.x(), way.y())


def _right_of(way: QPointF) -> QPointF:
    return QPointF(-way.y(), way.x())


def _zigzag(start: QPointF, end: QPointF, swing: float, turns: int) -> list[QPointF]:
    across = _right_of(_unit(end - start)) * swing
    bends = (
        start + (end - start) * ((turn + 0.5) / turns) + across * (-1) ** turn
        for turn in range(turns)
    )
    return [start, *bends, end]


def draw_way(pen: Pen, grid: Grid, legs: Sequence[tuple[int, int, bool]], colour: str) -> None:
    """Each leg is (from, to, whether by accident), and has its own head, so they can be counted."""
    side, both_ways = grid.side, {(end, start) for start, end, _ in legs}
    for number, (start, end, accident) in enumerate(legs):
        first, last = grid.cell(start).center(), grid.cell(end).center()
        way = _unit(last - first) * side
        lane = _right_of(way) * (0.14 if (start, end) in both_ways else 0)
        final = end == legs[-1][1]
        tail = first + lane + way * (0.36 if start == legs[-1][1] else 0)
        tip = last + lane - way * (0.36 if final else 0.05)
        head = 0.24 if number == len(legs) - 1 else 0.19
        base, wing = tip - way * head, _right_of(way) * head * 0.62
        ink = pen.theme.orange if accident else colour
        pen.marks.add("zigzag" if accident else "arrow")
        shaft = _zigzag(tail, base, side * 0.07, 4) if accident else [tail, base]
        pen.line(shaft, ink, max(1.0, side * (0.05 if accident else 0.07)))
        pen.polygon([tip, base + wing, base - wing], ink)
    if legs and legs[0][0] != legs[-1][1]:
        pen.dot(grid.cell(legs[0][0]).center(), side * 0.11, colour)


def _draw_event(pen: Pen, grid: Grid, event: Event, count: int, colour: str) -> None:
    theme, side, cell = pen.theme, grid.side, grid.cell(event.cell)
    width = max(1.0, side * 0.06)
    if event.direction is not None:
        way = QPointF(event.direction[1], event.direction[0]) * side
        start, edge, across = cell.center() + way * 0.26, cell.center() + way * 0.46, _right_of(way)
        ink = theme.orange if event.kind == "slipped" else theme.bad
        if event.kind == "blocked":
            pen.line([start, edge], ink, width)
            pen.line([edge - across * 0.22, edge + across * 0.22], ink, width * 1.4)
        else:
            skid = _zigzag(start, cell.center() + way * 0.66, side * 0.12, 4)
            pen.line([point + across * 0.24 for point in skid], ink, width * 0.8)
        _draw_count(pen, cell.center() + way * 0.3 - across * 0.3, side, count, ink)
        return
    radius = side * (0.24 if event.kind == "chopped" else 0.17)
    # Each kind has its own corner, since one cell can be chopped, grow again and be waited on.
    right, down = {"chopped": (-1, -1), "grew": (1, -1), "idle": (-1, 1)}.get(event.kind, (1, 1))
    at = cell.center() + QPointF(right, down) * (cell.width() / 2 - radius)
    ink = _draw_badge(pen, at, radius, event.kind, colour)
    _draw_count(pen, at - QPointF(right * (radius + side * 0.2), 0), side, count, ink)


def _draw_badge(pen: Pen, at: QPointF, radius: float, kind: str, colour: str) -> str:
    """Returns the colour that it took."""
    theme = pen.theme
    ink = {"grew": theme.good, "slipped": theme.orange, "changed": theme.orange}.get(kind, colour)
    pen.dot(at, radius, theme.card, ink, max(0.8, radius * 0.14))
    if kind == "chopped":
        draw_sprite(pen, inset(QRectF(at, at), -radius * 0.78), "axe")
    else:
        for stroke in _BADGES[kind]:
            pen.line([at + QPointF(x, y) * radius for x, y in stroke], ink, max(0.8, radius * 0.24))
    return ink


_BADGES: dict[str, list[list[tuple[float, float]]]] = {
    "grew": [[(-0.5, 0), (0.5, 0)], [(0, -0.5), (0, 0.5)]],
    "idle": [[(-0.25, -0.4), (-0.25, 0.4)], [(0.25, -0.4), (0.25, 0.4)]],
    "picked up": [[(0, 0.5), (0, -0.5)], [(-0.4, -0.1), (0, -0.5), (0.4, -0.1)]],
    "dropped off": [[(0, -0.5), (0, 0.5)], [(-0.4, 0.1), (0, 0.5), (0.4, 0.1)]],
    "changed": [[(0, -0.5), (0, 0.1)], [(0, 0.5), (0, 0.52)]],
    "slipped": [[(-0.5, 0.2), (-0.2, -0.3), (0.2, 0.3), (0.5, -0.2)]],
}
"""The strokes of each round badge, in units of its radius."""


def _draw_count(pen: Pen, at: QPointF, side: float, count: int, colour: str) -> None:
    if count > 1 and side >= LEGIBLE_SIDE:
        text, size = f"×{count}", round(max(SMALLEST_TYPE, side * 0.2))
        area = QRectF(0, 0, text_width(text, size, True) + 3, size * 1.15)
        area.moveCenter(at)
        pen.box(area, pen.theme.card, radius=size / 3)
        pen.text(area, text, colour, size, True, CENTRE)
