"""Every table: in a view, in a figure and on a slide."""

import math
from collections.abc import Collection, Sequence
from functools import lru_cache, partial
from itertools import accumulate
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF

from raccer.text.metrics import Row
from raccer.whynot.registry import Method
from raccer_explorer.paint.layout import BLANK, Figure, FigureOptions, Part, stack, wrapped_height
from raccer_explorer.paint.pen import CENTRE, LEFT, RIGHT, SMALLEST_TYPE, Pen, text_width
from raccer_explorer.paint.theme import SMALL

CELL_GAP, PADDING = 10, 5
MOST_SPARE = 70
"""In a figure, columns stand no further apart than this, so that the eye can follow a row."""
TALLEST_ROW = 46
LEAST_BAR, BAR_HEIGHT = 36, 8
LONGEST_UNBROKEN = 18
"""A cell with more characters may break between its words."""

Span = tuple[float, float]
"""A column's left edge and width."""


class Cell(NamedTuple):
    text: str = ""
    colour: str = ""
    """The name of one of the theme's colours, such as "good"."""
    bold: bool = False
    note: str = ""
    """Small print below. A label's note runs on under the cells that have none."""
    bar: float | None = None
    """A share from 0 to 1, drawn before the text."""


class Table(NamedTuple):
    rows: Sequence[Sequence[str | Cell]]
    """Each begins with its label."""
    header: Sequence[str | Cell] = ()
    lit: Collection[int] = ()
    """Rows that are bold, on a ground of `colour`. They are the last to be left out."""
    colour: str = "accent"
    ruled: bool = True
    least_column: float = 0
    """Keeps the columns still while their values change."""

    def __hash__(self) -> int:
        """Views draw an equal table in every frame, so what is measured of it is cached."""
        return hash((*map(tuple, self.rows), tuple(self.header)))

    def columns(self, chosen: Sequence[int]) -> "Table":
        """The labels, and these columns."""
        header, *rows = ([row[c] for c in (0, *chosen) if row] for row in (self.header, *self.rows))
        return self._replace(rows=rows, header=header)


def method_cell(method: Method) -> Cell:
    return Cell(method.short_title, method.colour)


def metrics_table(methods: Sequence[Method], rows: Sequence[Row]) -> Table:
    """A column for each method, with the best of each row in bold."""
    body: list[list[str | Cell]] = [
        [
            row.label,
            *(Cell(text, bold=best) for text, best in zip(row.texts, row.best, strict=True)),
        ]
        for row in rows
    ]
    return Table(body, ["", *map(method_cell, methods)])


@lru_cache(maxsize=32)
def _styled(table: Table) -> list[list[Cell]]:
    """The header, if there is one, and the rows, with each cell's colour and weight settled."""

    def styled(row: int, column: int, given: str | Cell) -> Cell:
        cell, lit = Cell(given) if isinstance(given, str) else given, row in table.lit
        usual = table.colour if lit else "muted" if row < 0 or column == 0 else "ink"
        return cell._replace(colour=cell.colour or usual, bold=cell.bold or lit or row < 0)

    rows = enumerate([table.header, *table.rows], -1)
    return [[styled(row, *each) for each in enumerate(cells)] for row, cells in rows if cells]


@lru_cache(maxsize=64)
def column_widths(table: Table, size: int, wrapped: bool = False) -> list[float]:
    """What each column needs. If `wrapped`, the header and long cells break between words."""

    def need(row: int, column: int, cell: Cell) -> float:
        breaks = wrapped and ((table.header and not row) or len(cell.text) > LONGEST_UNBROKEN)
        pieces = cell.text.split() if breaks else [cell.text]
        width = max((text_width(piece, size, cell.bold) + 1 for piece in pieces), default=0)
        if column:
            least = 0 if wrapped else table.least_column
            width = max(width, least, text_width(cell.note, _note_size(size)))
        return width + (cell.bar is not None) * (LEAST_BAR + CELL_GAP)

    return [
        max(need(row, column, cell) for row, cell in enumerate(cells))
        for column, cells in enumerate(zip(*_styled(table), strict=True))
    ]


def table_width(table: Table, size: int = SMALL, wrapped: bool = False) -> float:
    needs = column_widths(table, size, wrapped)
    return sum(needs) + CELL_GAP * (len(needs) - 1) + 2 * _inset(table)


def _inset(table: Table) -> float:
    """Room for the ground of lit rows. A table without rules keeps it while none is lit."""
    return 4 if table.lit or not table.ruled else 0


def _note_size(size: int) -> int:
    return max(SMALLEST_TYPE, size - 1)


def _spans(table: Table, width: float, size: int) -> list[Span]:
    """Columns with bars take the room to spare. Without any, it goes between the columns."""
    needs = column_widths(table, size)
    if (spare := width - table_width(table, size)) < 0:
        least = column_widths(table, size, wrapped=True)
        squeeze = min(1.0, -spare / max(1.0, sum(needs) - sum(least)))
        needs = [most - (most - low) * squeeze for most, low in zip(needs, least, strict=True)]
    room = width - 2 * _inset(table)
    free = max(1.0, room - CELL_GAP * (len(needs) - 1))
    bars = [any(c.bar is not None for c in cells) for cells in zip(*_styled(table), strict=True)]
    if spare > 0 and any(bars):
        needs = [need + bar * spare / sum(bars) for need, bar in zip(needs, bars, strict=True)]
    needs = [need * min(1.0, free / max(1.0, sum(needs))) for need in needs]
    gap = (room - sum(needs)) / max(1, len(needs) - 1)
    lefts = accumulate((need + gap for need in needs), initial=_inset(table))
    return list(zip(lefts, needs, strict=False))


class TableGrid:
    """A table laid out for a width, and perhaps to fill a height.

    Where rows do not fit, the last line counts those left out. With `spans`, the columns are given
    and their cells are centred.
    """

    def __init__(
        self,
        table: Table,
        width: float,
        size: int = SMALL,
        height: float | None = None,
        tallest: float = TALLEST_ROW,
        spans: Sequence[Span] = (),
    ) -> None:
        is_tight = not spans and table_width(table, size) > width + 0.5
        self.table, self.width, self.size = table, width, max(SMALLEST_TYPE, size - is_tight)
        self._spans = spans or _spans(table, width, self.size)
        self._align = CENTRE if spans else RIGHT
        self._cells = dict(enumerate(_styled(table), -bool(table.header)))
        heights = {row: self._least_height(cells) for row, cells in self._cells.items()}
        self._least_heights, self.left_out = dict(heights), 0
        if height is None:
            padding = dict.fromkeys(heights, float(PADDING if table.ruled else 1))
        else:
            self._leave_out(heights, height)
            spare = max(0.0, height - sum(heights.values()))
            padding = {-1: min(PADDING + 2, spare / len(heights))} if table.header else {}
            each = (spare - sum(padding.values())) / max(1, len(heights) - len(padding))
            padding = {r: min(each, max(0, tallest - h)) for r, h in heights.items()} | padding
        tops = list(accumulate((heights[row] + padding[row] for row in heights), initial=0.0))
        self.height = tops[-1]
        self.strips = {
            row: QRectF(0, top, width, bottom - top)
            for row, top, bottom in zip(heights, tops, tops[1:], strict=False)
        }
        """Where each row that is shown lies, from the table's corner. The header is −1."""

    def row_at(self, y: float) -> int | None:
        rows = (row for row, strip in self.strips.items() if strip.top() <= y < strip.bottom())
        return next((row for row in rows if 0 <= row < len(self.table.rows)), None)

    def _least_height(self, cells: Sequence[Cell]) -> float:
        text = max(
            wrapped_height(cell.text or " ", max(1.0, width), self.size, cell.bold)
            for cell, (_, width) in zip(cells, self._spans, strict=True)
        )
        return text - 1 + any(cell.note for cell in cells) * (_note_size(self.size) + 3)

    def _leave_out(self, heights: dict[int, float], room: float) -> None:
        count, excess = len(self.table.rows), sum(heights.values()) - room
        if excess <= 0.5 or count < 3:
            return
        last = heights[count] = self.size + 2
        for row in sorted(range(count), key=lambda row: (row in self.table.lit, -row))[:-1]:
            if excess + last > 0.5:
                excess -= heights.pop(row)
                self.left_out += 1

    def draw(self, pen: Pen, area: QRectF, visible: QRectF | None = None) -> None:
        """Of a long table that scrolls, only the rows in `visible` are drawn."""
        theme, table = pen.theme, self.table
        for place, (row, strip) in enumerate(self.strips.items()):
            strip = strip.translated(area.topLeft())
            if visible is not None and not visible.intersects(strip):
                continue
            if table.ruled and place:
                pen.line([strip.topLeft(), strip.topRight()], theme.border, 0.8)
            if row in table.lit:
                ground = theme.tint(theme.named(table.colour), 0.11)
                pen.box(strip.adjusted(0, 0.5, 0, -0.5), ground, radius=3)
            if row in self._cells:
                self._draw_row(pen, strip, self._cells[row], self._least_heights[row] + 1)
            else:
                strip.adjust(_inset(table), 0, 0, 0)
                pen.text(strip, f"and {self.left_out:,} more", theme.muted, self.size)

    def _draw_row(self, pen: Pen, strip: QRectF, cells: Sequence[Cell], height: float) -> None:
        small = _note_size(self.size)
        foot = any(cell.note for cell in cells) * (small + 3)
        top = strip.center().y() - height / 2
        boxes = [QRectF(strip.x() + x, top, width, height - foot) for x, width in self._spans]
        noted = [box for box, cell in zip(boxes[1:], cells[1:], strict=True) if cell.note]
        for column, (box, cell) in enumerate(zip(boxes, cells, strict=True)):
            align, colour = self._align if column else LEFT, pen.theme.named(cell.colour)
            pen.paragraph(box, cell.text, colour, self.size, cell.bold, align)
            if cell.bar is not None:
                self._draw_bar(pen, box, column, cell)
            if cell.note:
                note = QRectF(box.x(), box.bottom(), box.width(), foot)
                if not column:
                    note.setRight(noted[0].left() - 4 if noted else strip.right())
                pen.text(note, cell.note, pen.theme.muted, small, align=align)

    def _draw_bar(self, pen: Pen, box: QRectF, column: int, cell: Cell) -> None:
        texts = (row[column].text for row in self._cells.values() if row[column].bar is not None)
        length = box.width() - max(text_width(text, self.size, True) for text in texts) - 6
        bar = QRectF(box.x(), box.center().y() - BAR_HEIGHT / 2, max(2.0, length), BAR_HEIGHT)
        pen.box(bar, pen.theme.border, radius=BAR_HEIGHT / 2)
        if cell.bar:
            bar.setWidth(max(2.0, bar.width() * min(1.0, cell.bar)))
            colour = "faint" if cell.colour == "ink" and not cell.bold else cell.colour
            pen.box(bar, pen.theme.named(colour), radius=min(BAR_HEIGHT, bar.width()) / 2)


def draw_table(
    pen: Pen, area: QRectF, table: Table, size: int = SMALL, tallest: float = TALLEST_ROW
) -> None:
    """Fills a view from its top. A table that cannot wrap to the width is scaled down."""
    if not table.rows or area.isEmpty():
        return
    scale = min(1.0, area.width() / table_width(table, max(SMALLEST_TYPE, size - 1), wrapped=True))
    grid = TableGrid(table, area.width() / scale, size, area.height() / scale, tallest)
    with pen.moved(area.topLeft(), scale):
        grid.draw(pen, QRectF())


def table(content: Table, optional: bool = True) -> Part:
    """For a figure, where type never shrinks: a table that is too wide goes on below itself.

    `optional` is False where the table is the figure, and so cannot be left out.
    """

    def lay_out(options: FigureOptions) -> Figure:
        if optional and not options.keeps("table"):
            return BLANK
        pieces = _pieces(content, options.size.width, options.size.type_size - 1)
        return stack(*(Part(partial(_spread, piece)) for piece in pieces)).lay_out(options)

    return Part(lay_out)


def _pieces(content: Table, width: float, size: int) -> list[Table]:
    count = len(column_widths(content, size)) - 1
    for each in range(count, 0, -1):
        each = math.ceil(count / math.ceil(count / each))
        firsts = range(1, count + 1, each)
        pieces = [content.columns(range(first, min(first + each, count + 1))) for first in firsts]
        if each == 1 or all(table_width(p, size, wrapped=True) <= width for p in pieces):
            return pieces
    return [content]


def _spread(content: Table, options: FigureOptions) -> Figure:
    width, _, size = options.size
    if all(cell.bar is None for row in _styled(content) for cell in row):
        gaps = len(column_widths(content, size)) - 1
        width = min(width, table_width(content, size) + gaps * (MOST_SPARE - CELL_GAP))
    return ruled(TableGrid(content, width, size))


def ruled(grid: TableGrid) -> Figure:
    """With the rules that a printed table has below its header and at its foot."""

    def draw(pen: Pen, area: QRectF) -> None:
        grid.draw(pen, area)
        if grid.table.ruled and grid.table.rows:
            for y in (grid.strips[0].top(), grid.height):
                ends = [area.topLeft() + QPointF(x, y) for x in (0, grid.width)]
                pen.line(ends, pen.theme.muted, 0.7)

    return Figure(grid.width, grid.height, draw)
