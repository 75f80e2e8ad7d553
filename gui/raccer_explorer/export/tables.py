"""Tables in figures. A table that is too wide goes on below itself; its type never shrinks."""

import math
from collections.abc import Collection, Sequence
from functools import partial
from itertools import accumulate
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF, Qt

from raccer_explorer.export.figure import Figure, FigureOptions
from raccer_explorer.export.sheet import Part, blank, stack, wrapped_height
from raccer_explorer.paint.pen import CENTRE, LEFT, RIGHT, Pen, text_width

CELL_GAP = 10
MOST_SPARE = 70
"""Columns stand no further apart than this, so that the eye can follow a row."""


class Table(NamedTuple):
    rows: Sequence[Sequence[str]]
    """The header first. Each row begins with its label."""
    methods: Sequence[str] = ()
    """Whose colour each column's title takes."""
    bold: Collection[tuple[int, int]] = ()
    """The (row, column) of cells that stand out."""

    def columns(self, chosen: Sequence[int]) -> "Table":
        """The labels, and these columns."""
        kept = [0, *chosen]
        return Table(
            [[row[column] for column in kept] for row in self.rows],
            [self.methods[column - 1] for column in chosen if self.methods],
            {(row, kept.index(column)) for row, column in self.bold if column in kept},
        )


def table(content: Table, optional: bool = True) -> Part:
    """`optional` is False where the table is the figure, and so cannot be left out."""

    def lay_out(options: FigureOptions) -> Figure:
        if optional and not options.table:
            return blank("table")
        pieces = _pieces(content, options.size.width, options.size.type_size - 1)
        figure = stack(*(Part(partial(_spread, piece)) for piece in pieces)).lay_out(options)
        return figure._replace(optional=frozenset(["table"] if optional else []))

    return Part(lay_out)


def column_widths(content: Table, size: int, wrapped: bool = False) -> list[float]:
    """What each column needs. If `wrapped`, the header and the labels break between words."""

    def need(row: int, column: int, cell: str) -> float:
        pieces = cell.split() if wrapped and (row == 0 or len(cell) > 18) else [cell]
        bold = row == 0 or (row, column) in content.bold
        return max((text_width(piece, size, bold) + 1 for piece in pieces), default=0)

    return [
        max(need(row, column, cell) for row, cell in enumerate(cells))
        for column, cells in enumerate(zip(*content.rows, strict=True))
    ]


def _fits(needs: Sequence[float], width: float) -> bool:
    return sum(needs) + CELL_GAP * (len(needs) - 1) <= width


def _pieces(content: Table, width: float, size: int) -> list[Table]:
    needs = column_widths(content, size, wrapped=True)
    count = len(needs) - 1
    for pieces in range(1, count + 1):
        each = math.ceil(count / pieces)
        groups = [range(first, min(first + each, count + 1)) for first in range(1, count + 1, each)]
        if each == 1 or all(_fits([needs[c] for c in (0, *group)], width) for group in groups):
            return [content.columns(group) for group in groups]
    return [content]


def _spread(content: Table, options: FigureOptions) -> Figure:
    width, _, size = options.size
    if not _fits(column_widths(content, size), width):
        size -= 1
    needs, gaps = column_widths(content, size), len(content.rows[0]) - 1
    if not _fits(needs, width):
        least = column_widths(content, size, wrapped=True)
        lacking = sum(needs) + CELL_GAP * gaps - width
        squeeze = lacking / (sum(needs) - sum(least)) if _fits(least, width) else 1.0
        needs = [most - (most - low) * squeeze for most, low in zip(needs, least, strict=True)]
        excess = min(1.0, (width - CELL_GAP * gaps) / sum(needs))
        needs = [need * excess for need in needs]
    spare = min(MOST_SPARE, (width - sum(needs)) / max(1, gaps))
    lefts = accumulate((need + spare for need in needs), initial=0.0)
    return ruled(content, list(zip(lefts, needs, strict=False)), size)


def ruled(
    content: Table, spans: Sequence[tuple[float, float]], size: int, under_panels: bool = False
) -> Figure:
    """`spans` are each column's left edge and width. Under panels, their titles are its header."""
    rows = list(enumerate(content.rows))[1 if under_panels else 0 :]

    def is_bold(row: int, column: int) -> bool:
        return row == 0 or (row, column) in content.bold

    heights = [
        5 + max(
            wrapped_height(cell or " ", max(1.0, spans[column][1]), size, is_bold(row, column))
            for column, cell in enumerate(cells)
        )
        for row, cells in rows
    ]  # fmt: skip

    def draw(pen: Pen, area: QRectF) -> None:
        theme, top = pen.theme, area.top()
        for (row, cells), height in zip(rows, heights, strict=True):
            if row:
                rule = theme.muted if row == 1 else theme.border
                pen.line([QPointF(area.left(), top), QPointF(area.right(), top)], rule, 0.7)
            for column, (cell, (left, width)) in enumerate(zip(cells, spans, strict=True)):
                colour = theme.muted if column == 0 else None
                if row == 0 and column and content.methods:
                    colour = theme.method(content.methods[column - 1])
                align: Qt.AlignmentFlag = CENTRE if under_panels else RIGHT
                box = QRectF(area.left() + left, top, width, height)
                pen.paragraph(
                    box, cell, colour, size, is_bold(row, column), align if column else LEFT
                )
            top += height
        pen.line([area.bottomLeft(), area.bottomRight()], theme.muted, 0.7)

    return Figure(sum(spans[-1]), sum(heights), draw)
