"""The marks that a search tree is drawn with, and the key that explains them."""

from collections.abc import Callable
from functools import lru_cache

from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QImage, QPaintEngine, QPainter

from raccer.core.board import BoardWorld
from raccer.core.world import State, World
from raccer.whynot.tree import SearchTree, TreeKind
from raccer_explorer.explain.tree.fan import TYPE
from raccer_explorer.paint.board import Grid
from raccer_explorer.paint.pen import Pen, inset, text_width
from raccer_explorer.paint.sprites import draw_sprite
from raccer_explorer.paint.states import draw_state
from raccer_explorer.paint.theme import Theme

SHADES = 6
LEGIBLE_CELL = 9
"""In pixels. In smaller cells the agent has a ring, so that it can be found."""
KEY_LINE = 15.0
_KEY_MARK, _KEY_GAP = 17.0, 9.0

Mark = Callable[[Pen, QPointF], None]


def shade(theme: Theme, colour: str, merit: float | None) -> str:
    """From grey for a merit of 0 towards `colour` for 1. None is a branch not yet evaluated."""
    level = round((merit or 0) * (SHADES - 1)) / (SHADES - 1)
    return _between(theme.tint(theme.faint, 0.8), theme.tint(colour, 0.72), level)


@lru_cache(maxsize=256)
def _between(first: str, second: str, share: float) -> str:
    pairs = zip(bytes.fromhex(first[1:]), bytes.fromhex(second[1:]), strict=True)
    return "#" + bytes(round(a + (b - a) * share) for a, b in pairs).hex()


def draw_chance(pen: Pen, at: QPointF) -> None:
    pen.dot(at, 2.8, pen.theme.ink, pen.theme.card, 0.8)


def draw_node(pen: Pen, at: QPointF, colour: str) -> None:
    pen.dot(at, 2.7, pen.theme.card, colour, 1.4)


def draw_answer(pen: Pen, at: QPointF) -> None:
    pen.diamond(at, 4.4, pen.theme.good)


def draw_cut(pen: Pen, at: QPointF) -> None:
    for slope in (QPointF(2.6, 2.6), QPointF(2.6, -2.6)):
        pen.line([at - slope, at + slope], pen.theme.bad, 1.3)


def draw_wedge(pen: Pen, apex: QPointF, base: QPointF, half: QPointF, colour: str) -> None:
    pen.polygon([apex, base + half, base - half], pen.theme.tint(colour, 0.5))


def draw_small_state(pen: Pen, frame: QRectF, world: World, state: State) -> None:
    """On screen a board comes from a cache of bitmaps. In a vector file it stays shapes."""
    area, painter = inset(frame, 2), pen.painter
    if isinstance(world, BoardWorld) and painter.paintEngine().type() == QPaintEngine.Type.Raster:
        to_device = painter.deviceTransform()
        pixels = to_device.mapRect(area)
        size, corner = pixels.size().toSize(), pixels.topLeft().toPoint()
        # Whole pixels keep the bitmap sharp.
        target = to_device.inverted()[0].mapRect(QRectF(corner, size))
        painter.drawImage(target, _bitmap(world, state, size.width(), size.height(), pen.theme))
    else:
        draw_state(pen, area, world, state, numbered=False)


@lru_cache(maxsize=64)
def _bitmap(world: BoardWorld, state: State, width: int, height: int, theme: Theme) -> QImage:
    image = _ground(world, width, height, theme).copy()
    grid = Grid(world, QRectF(image.rect()))
    with QPainter(image) as painter:
        pen = Pen(painter, theme)
        for cell, kind in world.pieces(state):
            draw_sprite(pen, grid.cell(cell), kind)
        if grid.side < LEGIBLE_CELL and (at := world.agent_cell(state)) is not None:
            pen.dot(grid.cell(at).center(), grid.side / 2 + 1.5, None, theme.agent, 1.2)
    return image


@lru_cache(maxsize=8)
def _ground(world: BoardWorld, width: int, height: int, theme: Theme) -> QImage:
    image = QImage(max(1, width), max(1, height), QImage.Format.Format_ARGB32_Premultiplied)
    image.fill(0)
    with QPainter(image) as painter:
        Grid(world, QRectF(image.rect())).draw_ground(Pen(painter, theme))
    return image


def has_estimated_chances(world: World) -> bool:
    return not (world.lists_outcomes or world.deterministic)


class Key:
    """Wraps to the width that it is given."""

    def __init__(
        self, tree: SearchTree, target: str, width: float, selecting: bool, estimated: bool = False
    ) -> None:
        chance = "chance (≈ partial sample)" if estimated else "chance"
        self._method = tree.method
        sampled = tree.kind is TreeKind.UCT
        entries: list[tuple[Mark, str]] = [
            (self._best_path, "best"),
            *([(self._selected_path, "selected")] if selecting else []),
            (self._widths, "more visits" if sampled else "more tries"),
            (self._shades, "lower loss" if sampled else "lower bound"),
            (self._node, "state" if sampled else "sequence"),
            (draw_chance, chance) if sampled else (draw_cut, "cut"),
            (self._wedge, "folded nodes"),
            (draw_answer, f"plays {target}"),
        ]
        self._entries: list[tuple[Mark, str, QRectF]] = []
        x = y = 0.0
        for mark, words in entries:
            lead = 10 if mark in (self._node, draw_chance, draw_cut, draw_answer) else _KEY_MARK
            text = min(text_width(words, TYPE) + 1, width - lead - 3)
            if x and x + lead + 3 + text > width:
                x, y = 0.0, y + KEY_LINE
            self._entries.append((mark, words, QRectF(x + lead + 3, y, text, KEY_LINE)))
            x += lead + 3 + text + _KEY_GAP
        self.height = y + KEY_LINE

    def draw(self, pen: Pen, corner: QPointF) -> None:
        for mark, words, place in self._entries:
            area = place.translated(corner)
            mark(pen, QPointF(area.left() - 8, area.center().y()))
            pen.text(area, words, pen.theme.muted, TYPE)

    def _best_path(self, pen: Pen, at: QPointF) -> None:
        pen.line([at - QPointF(10, 0), at + QPointF(3, 0)], pen.theme.method(self._method), 3)

    def _selected_path(self, pen: Pen, at: QPointF) -> None:
        pen.line([at - QPointF(10, 0), at + QPointF(3, 0)], pen.theme.orange, 3)

    def _widths(self, pen: Pen, at: QPointF) -> None:
        for left, width in ((-11, 1.0), (-6, 2.6), (-1, 5.0)):
            step = QRectF(at.x() + left, at.y() - width / 2, 5.5, width)
            pen.box(step, pen.theme.faint, radius=0)

    def _shades(self, pen: Pen, at: QPointF) -> None:
        for place in range(3):
            colour = shade(pen.theme, pen.theme.method(self._method), place / 2)
            pen.box(QRectF(at.x() - 11 + 5 * place, at.y() - 2.5, 5.5, 5), colour, radius=0)

    def _node(self, pen: Pen, at: QPointF) -> None:
        draw_node(pen, at, pen.theme.muted)

    def _wedge(self, pen: Pen, at: QPointF) -> None:
        colour = shade(pen.theme, pen.theme.method(self._method), 1)
        draw_wedge(pen, at - QPointF(12, 0), at + QPointF(4, 0), QPointF(0, 4.5), colour)
