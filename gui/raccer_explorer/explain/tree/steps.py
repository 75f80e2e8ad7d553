"""Beside the tree: a node's board, the algorithm's line, and that line's arithmetic."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from PySide6.QtCore import QRectF

from raccer_explorer.paint.pen import RIGHT, SMALLEST_TYPE, Pen, text_height, text_width
from raccer_explorer.paint.theme import BODY, SMALL

TIGHTEST_ROW, LOOSEST_ROW = 14.0, 24.0
OUTLINE_WIDTH = 92.0
LEAST_BOARD, LARGEST_BOARD = 76.0, 230.0
HINT = "Point at a node to see it, click to open it, and scroll to zoom."
TEXT_AND_TABLE = 182.0
"""The height kept under the board, the same in every phase so that the board stays put."""


class Line(NamedTuple):
    """Of an algorithm."""

    name: str
    detail: str


class Narration(NamedTuple):
    text: str
    formula: str = ""
    header: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()
    lit_row: int | None = None
    node: int | None = None
    """The node that it is about."""
    caption: str = ""
    facts: Sequence[str] = ()
    """What stands beside the board in place of the algorithm."""


def draw_step(
    pen: Pen,
    area: QRectF,
    narration: Narration,
    outline: Sequence[Line],
    phase: int | None,
    colour: str,
    draw_node: Callable[[QRectF], None],
    aspect: float,
) -> QRectF:
    """`draw_node` draws the narration's node, of this `aspect`. Returns the room left over."""
    area, theme = QRectF(area), pen.theme
    height = min(LARGEST_BOARD, max(LEAST_BOARD, area.height() - TEXT_AND_TABLE - 18))
    width = min(height * aspect, area.width() - OUTLINE_WIDTH - 10)
    top = _take(area, max(LEAST_BOARD, width / aspect))
    draw_node(QRectF(top.x(), top.y(), width, top.height()))
    beside = top.adjusted(width + 10, 0, 0, 0)
    if narration.facts:
        for fact in narration.facts:
            if beside.height() >= 14:
                _take(beside, pen.paragraph(beside, fact, theme.muted, SMALL) + 3)
    else:
        _draw_outline(pen, beside, outline, phase, colour, detailed=False)
    pen.text(_take(area, 21), narration.caption, theme.muted, SMALL)
    _draw_arithmetic(pen, area, narration, colour)
    return area


def draw_overview(
    pen: Pen,
    area: QRectF,
    narration: Narration,
    outline: Sequence[Line],
    phase: int | None,
    colour: str,
) -> None:
    area = QRectF(area)
    pen.text(_take(area, 22), "Each iteration", None, BODY, True)
    row = min(LOOSEST_ROW + 2, area.height() / 12)
    _draw_outline(pen, _take(area, row * len(outline)), outline, phase, colour, detailed=True)
    _take(area, 8)
    _draw_arithmetic(pen, area, narration, colour)
    hint = text_height(HINT, area.width(), SMALL)
    if narration.rows and area.height() >= hint + 4:
        pen.paragraph(area.adjusted(0, area.height() - hint, 0, 0), HINT, pen.theme.muted, SMALL)


def _take(area: QRectF, height: float) -> QRectF:
    """Cut a strip off the top."""
    strip = QRectF(area.x(), area.y(), area.width(), height)
    area.setTop(strip.bottom())
    return strip


def _draw_outline(
    pen: Pen, area: QRectF, outline: Sequence[Line], phase: int | None, colour: str, detailed: bool
) -> None:
    theme, height = pen.theme, min(LOOSEST_ROW + 2, area.height() / len(outline))
    indent = 16 + max(text_width(line.name, BODY, True) for line in outline) + 6
    for place, (name, detail) in enumerate(outline):
        strip, now = _take(area, height), place == phase
        if now:
            pen.box(strip.adjusted(0, 1, 0, -1), theme.tint(colour), radius=6)
        pen.text(strip.adjusted(4, 0, 0, 0), "▸" if now else f"{place + 1}", theme.muted, SMALL - 1)
        ink = colour if now else None if detailed else theme.muted
        pen.text(strip.adjusted(16, 0, 0, 0), name, ink, BODY, now)
        if detailed:
            pen.text(strip.adjusted(indent, 0, 0, 0), detail, theme.muted, SMALL)


def _draw_arithmetic(pen: Pen, area: QRectF, narration: Narration, colour: str) -> None:
    kept = TIGHTEST_ROW * min(4, len(narration.rows))
    for text, bold in ((narration.text, False), (narration.formula, True)):
        if text and area.height() - kept >= TIGHTEST_ROW:
            # A line that is a little too long shrinks, which leaves the table its rows.
            if text_width(text, SMALL - 1, bold) <= area.width():
                pen.text(_take(area, 17), text, None, SMALL, bold)
            else:
                height = min(text_height(text, area.width(), SMALL, bold), area.height() - kept)
                pen.paragraph(_take(area, height), text, None, SMALL, bold)
                _take(area, 2)
    if narration.rows:
        _take(area, 3)
        _draw_table(pen, area, narration, colour)


def _draw_table(pen: Pen, area: QRectF, narration: Narration, colour: str) -> None:
    theme, header = pen.theme, [narration.header] if narration.header else []
    rows = list(enumerate(narration.rows))
    most = max(2, int(area.height() // TIGHTEST_ROW) - len(header))
    left_out = len(rows) - most + 1 if len(rows) > most else 0
    if left_out:
        rows = sorted(sorted(rows, key=lambda row: row[0] != narration.lit_row)[: most - 1])
    height = min(LOOSEST_ROW, area.height() / (len(header) + len(rows) + bool(left_out)))
    size = SMALL if height >= 15 else SMALLEST_TYPE + 1
    _, *columns = zip(*header, *narration.rows, strict=True)
    share = (area.width() - 60) / len(columns)
    widths = [
        min(share + 20, max(text_width(c, size, True) for c in cells) + 2) for cells in columns
    ]
    names = max(text_width(cells[0], size, True) for cells in (*header, *narration.rows)) + 2
    gap = max(5.0, (area.width() - 10 - names - sum(widths)) / len(widths))
    for place, cells in [*((-1, cells) for cells in header), *rows]:
        strip, lit = _take(area, height), place == narration.lit_row
        if lit:
            pen.box(strip, theme.tint(colour), radius=5)
        ink = colour if lit else theme.muted if place < 0 else None
        strip.adjust(5, 0, -5, 0)
        for text, width in zip(cells[:0:-1], widths[::-1], strict=True):
            cell = QRectF(strip.right() - width, strip.y(), width, height)
            pen.text(cell, text, ink, size, lit, RIGHT)
            strip.setRight(cell.left() - gap)
        pen.text(strip, cells[0], ink, size, lit)
    if left_out:
        pen.text(
            _take(area, height).adjusted(5, 0, 0, 0), f"and {left_out} more", theme.muted, size
        )
