"""Tables with a column for each method: the metrics, and what the agent sees."""

import math
from collections.abc import Collection, Sequence
from functools import partial
from itertools import accumulate
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF, Qt

from raccer.core.world import Reading
from raccer.text.metrics import Row
from raccer.whynot.registry import Method
from raccer_explorer.paint.pen import RIGHT, Pen, text_width
from raccer_explorer.paint.layout import Figure, FigureOptions, Part, blank, stack, wrapped_height
from raccer_explorer.paint.pen import CENTRE, LEFT, RIGHT, Pen, text_width
from raccer_explorer.paint.theme import BODY, SMALL, Theme

HEADER_HEIGHT = 22
TALLEST_ROW = 46
CHANGE_HEIGHT, STACKED_LINE = 19, 15
LEAST_COLUMN = 52
"""Wider than "no way", so that it stands apart and columns stay put between answers."""
COLUMN_GAP = 8
LONGEST_TITLE = 96


class Heading(NamedTuple):
    title: str
    colour: str | None = None


def heading_of(method: Method, theme: Theme) -> Heading:
    return Heading(method.short_title, theme.named(method.colour))


def metric_area(area: QRectF, place: int, count: int) -> QRectF:
    height = min(TALLEST_ROW, (area.height() - HEADER_HEIGHT) / max(1, count))
    return QRectF(area.x(), area.y() + HEADER_HEIGHT + place * height, area.width(), height)


def metrics_width(headings: Sequence[Heading], rows: Sequence[Row]) -> float:
    return _label_width(rows) + sum(_column_needs(headings))


def draw_metrics(
    pen: Pen,
    area: QRectF,
    headings: Sequence[Heading],
    rows: Sequence[Row],
    explained: bool = False,
) -> None:
    """The best of a row is bold. If `explained`, each row's meaning stands under it."""
    scale = min(1.0, area.width() / metrics_width(headings, rows))
    inner = QRectF(0, 0, area.width() / scale, area.height() / scale)
    edges = _edges(inner.width(), _label_width(rows), _column_needs(headings))
    with pen.moved(area.topLeft(), scale):
        _draw_headings(pen, edges, headings)
        for place, row in enumerate(rows):
            line = metric_area(area, place, len(rows)).translated(-area.topLeft())
            line = QRectF(0, line.y() / scale, inner.width(), line.height() / scale)
            pen.line([line.topLeft(), line.topRight()], pen.theme.border)
            if explained:
                below = QRectF(0, line.center().y(), line.width(), 16)
                pen.text(below, row.meaning, pen.theme.muted, SMALL - 1)
                line = QRectF(0, line.center().y() - 17, line.width(), 17)
            label = QRectF(0, line.y(), edges[0], line.height())
            pen.text(label, row.label, None if explained else pen.theme.muted, SMALL)
            for column, (text, best) in enumerate(zip(row.texts, row.best, strict=True)):
                pen.text(_cell(edges, column, line), text, None, BODY, best, RIGHT)


def change_rows(now: Sequence[Reading], answers: Sequence[Sequence[Reading]]) -> list[list[str]]:
    """Name, present value, and each answer's value, which is empty where it is the same."""
    return [
        [name, text, *(_if_changed(answer, place, text) for answer in answers)]
        for place, (name, text) in enumerate(now)
    ]


def change_height(
    width: float, headings: Sequence[Heading], rows: Sequence[Sequence[str]]
) -> float:
    """The least height of a row. Values too long to stand side by side get a line each."""
    stacked = sum(_change_needs(headings, rows)) > width
    return CHANGE_HEIGHT + (STACKED_LINE * (len(headings) - 1) if stacked else 0)


def draw_changes(
    pen: Pen,
    area: QRectF,
    headings: Sequence[Heading],
    rows: Sequence[Sequence[str]],
    row_height: float,
    shown: range | None = None,
) -> None:
    """Of `change_rows`. What changed is bold, and what did not says so."""
    theme, width = pen.theme, area.width()
    names, *needs = _change_needs(headings, rows)
    stacked = names + sum(needs) > width
    edges = _edges(width, names, needs)
    with pen.moved(area.topLeft()):
        _draw_headings(pen, [0, width] if stacked else edges, headings[:1] if stacked else headings)
        for place in range(len(rows)) if shown is None else shown:
            name, present, *answers = rows[place]
            line = QRectF(0, HEADER_HEIGHT + place * row_height, width, row_height)
            pen.line([line.topLeft(), line.topRight()], theme.border)
            cells = [_cell(edges, column, line) for column in range(len(headings))]
            if stacked:
                left, step = min(names, width / 3), (row_height - 4) / len(headings)
                cells = [
                    QRectF(left, line.y() + 2 + step * n, width - left, step)
                    for n in range(len(headings))
                ]
            labels = [QRectF(0, cell.y(), cells[0].x(), cell.height()) for cell in cells]
            pen.text(labels[0], name, None if any(answers) else theme.muted, SMALL)
            pen.text(cells[0], present, theme.muted, SMALL, align=RIGHT)
            for column, text in enumerate(answers, 1):
                colour = headings[column].colour if text else theme.faint
                pen.text(cells[column], text or "same", colour, SMALL, bool(text), RIGHT)
                if stacked:
                    pen.text(labels[column], headings[column].title, colour, SMALL - 2)


def _change_needs(headings: Sequence[Heading], rows: Sequence[Sequence[str]]) -> list[float]:
    columns = zip(["", *(heading.title for heading in headings)], *rows, strict=True)
    return [
        max(text_width(text, SMALL, place > 1) for text in texts) + COLUMN_GAP
        for place, texts in enumerate(columns)
    ]


def _if_changed(answer: Sequence[Reading], place: int, present: str) -> str:
    text = answer[place].text if place < len(answer) else "–"
    return "" if text == present else text


def _label_width(rows: Sequence[Row]) -> float:
    return max(text_width(row.label, SMALL) for row in rows) + 2


def _column_needs(headings: Sequence[Heading]) -> list[float]:
    widths = (min(LONGEST_TITLE, text_width(heading.title, SMALL, True)) for heading in headings)
    return [max(width, LEAST_COLUMN) + COLUMN_GAP for width in widths]


def _edges(width: float, labels: float, needs: Sequence[float]) -> list[float]:
    """Where each column starts, and where the last ends. All share the room to spare."""
    spare = max(0.0, width - labels - sum(needs)) / (len(needs) + 1)
    return list(accumulate((need + spare for need in needs), initial=labels + spare))


def _cell(edges: Sequence[float], column: int, line: QRectF) -> QRectF:
    left = edges[column] + COLUMN_GAP / 2
    return QRectF(left, line.y(), edges[column + 1] - left, line.height())


def _draw_headings(pen: Pen, edges: Sequence[float], headings: Sequence[Heading]) -> None:
    line = QRectF(0, 0, edges[-1], HEADER_HEIGHT)
    for column, (title, colour) in enumerate(headings):
        pen.text(_cell(edges, column, line), title, colour or pen.theme.muted, SMALL, True, RIGHT)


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
