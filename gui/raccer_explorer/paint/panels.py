"""Rows of captioned pictures, which most layouts are."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF

from raccer_explorer.paint.layout import (
    GAP,
    Figure,
    FigureOptions,
    Frame,
    Optional,
    Part,
    Picture,
    Size,
    stack,
    wrapped_height,
)
from raccer_explorer.paint.pen import RIGHT, TOP_CENTRE, Pen, text_width
from raccer_explorer.paint.tables import Table, column_widths, ruled, table

LARGEST_ON_PAPER = 175
"""The side of a square picture. One of another shape may have the same area."""
SMALLEST_ON_SLIDE = 64
WANTED_ON_SLIDE = 125
"""The height of all rows' pictures. The type gets smaller before they do."""
PICTURE_SHARE = 0.94
"""Of a panel's width, so that two boards side by side do not read as one."""
MARK_WIDTH = 9


class Line(NamedTuple):
    """A named value under a picture."""

    name: str
    text: str
    changed: bool = False


class Panel(NamedTuple):
    title: str
    picture: Picture
    headline: str = ""
    caption: str = ""
    method: str = ""
    """Whose colour the title and the changed lines take."""
    lines: Sequence[Line] = ()


Moment = tuple[Sequence[Panel], int]
"""The panels in one frame of an animation, and its milliseconds."""


def panels(
    shown: Sequence[Panel],
    aspect: float | None,
    least_width: float = 125,
    moments: Sequence[Moment] = (),
    numbers: Table | None = None,
    largest: float = LARGEST_ON_PAPER,
) -> Part:
    """Panels of one size in even rows.

    `aspect` is their pictures' width over height, or None if they have only lines. On paper, a row
    holds as many as can be `least_width` wide. `numbers` has a column for each panel but the first,
    and stands right under them if they fill one row.
    """

    def lay_out(options: FigureOptions, columns: int | None = None) -> Figure:
        versions = [shown, *(each for each, _ in moments)]
        has_captions = any(panel.headline or panel.caption for each in versions for panel in each)
        if not options.captions:
            versions = [[p._replace(headline="", caption="") for p in each] for each in versions]
        grid_of = partial(_Grid, versions, aspect, largest, options)
        least = _least(shown, aspect, least_width, options.size.type_size)
        grid = grid_of(columns) if columns else _best_grid(shown, grid_of, least, options.size)
        frames = [
            Frame(partial(grid.draw, each), milliseconds)
            for each, (_, milliseconds) in zip(versions[1:], moments, strict=True)
        ]
        optional: frozenset[Optional] = frozenset(["captions"] if has_captions else [])
        return Figure(
            grid.width, grid.height, partial(grid.draw, versions[0]), frames, "", optional
        )

    def lay_out_with_numbers(content: Table, options: FigureOptions) -> Figure:
        size, width = options.size.type_size, (options.size.width + GAP) / len(shown) - GAP
        needs = column_widths(Table(content.rows[1:]), size)
        fits = max(needs) <= width and _least(shown, aspect, least_width, size) <= width
        if not (options.table and fits):
            return stack(Part(lay_out, 1), table(content)).lay_out(options)
        spans = [(place * (width + GAP), width) for place in range(len(shown))]
        under = ruled(content, spans, size, under_panels=True)._replace(
            optional=frozenset(["table"])
        )
        row = Part(partial(lay_out, columns=len(shown)), 1)
        return stack(row, Part(lambda _: under)).lay_out(options)

    return Part(lay_out if numbers is None else partial(lay_out_with_numbers, numbers), 1)


def _line_width(line: Line, size: int, broken: bool = False) -> float:
    """A `broken` line has its value below its name."""
    name, text = text_width(line.name, size), text_width(line.text, size, True)
    return MARK_WIDTH + 4 + (max(name, text) if broken else name + text + 4)


def _lines_width(shown: Iterable[Panel], size: int, broken: bool = False) -> float:
    lines = {line for panel in shown for line in panel.lines}
    return max((_line_width(line, size, broken) for line in lines), default=0)


def _least(shown: Sequence[Panel], aspect: float | None, least_width: float, size: int) -> float:
    """The narrowest that a panel should be. A wide picture needs more width to be as legible."""
    return max(least_width * max(1.0, aspect or 1.0) ** 0.25, _lines_width(shown, size - 1))


def _best_grid(
    shown: Sequence[Panel], grid_of: Callable[[int], "_Grid"], least: float, size: Size
) -> "_Grid":
    """On paper, the fewest rows. On a slide, the largest pictures that fit."""
    (width, room, type_size), count = size, len(shown)
    lines_width = _lines_width(shown, type_size - 1, broken=True)
    if room is None:
        # A fact and its answer stand side by side, however wide their pictures are.
        pair = 2 if lines_width <= (width - GAP) / 2 else 1
        most = max(pair, int((width + GAP) / (least + GAP)))
        return grid_of(math.ceil(count / math.ceil(count / most)))
    counts = sorted({math.ceil(count / rows) for rows in range(1, count + 1)})
    grids = [grid_of(columns) for columns in counts]
    legible = [g for g in grids if g.cell >= max(SMALLEST_ON_SLIDE, lines_width)] or grids[:1]
    return max(legible, key=lambda g: (min(0, round(room - g.height)), g.picture, g.columns))


class _Grid:
    """Where the panels lie. Every frame of an animation has the same grid."""

    def __init__(
        self,
        versions: Sequence[Sequence[Panel]],
        aspect: float | None,
        largest: float,
        options: FigureOptions,
        columns: int,
    ) -> None:
        self.width, room, size = options.size
        self.columns, self.cell = columns, (self.width + GAP) / columns - GAP
        self.size = size if self.cell >= 10 * size else size - 1
        self.small = size - 1
        lines = {line for each in versions for panel in each for line in panel.lines}
        self.broken = {line.name for line in lines if _line_width(line, self.small) > self.cell}
        starts = range(0, len(versions[0]), columns)
        rows = [[p for each in versions for p in each[start : start + columns]] for start in starts]
        self.headings = [max(map(self._heading, {p.title for p in row})) for row in rows]
        self.feet = [max(map(self._foot, row)) for row in rows]
        words = sum(self.headings) + sum(self.feet) + GAP * (len(rows) - 1)
        self.picture = self.picture_width = 0.0
        if aspect is not None:
            allowed = largest / math.sqrt(aspect)
            if room is not None:
                wanted = max(SMALLEST_ON_SLIDE, WANTED_ON_SLIDE / len(rows)) / math.sqrt(aspect)
                allowed = max(wanted, (room - words) / len(rows))
            filled = PICTURE_SHARE if columns > 1 else 1
            self.picture = min(filled * self.cell / aspect, allowed)
            self.picture_width = self.picture * aspect
        needed = _lines_width((p for row in rows for p in row), self.small)
        self.lines_width = min(self.cell, max(needed + 20, min(self.picture_width, needed + 70)))
        if aspect is None:
            self.lines_width = min(self.cell, needed + 40)
        self.height = words + self.picture * len(rows)

    def _heading(self, title: str) -> float:
        return wrapped_height(title, self.cell, self.size, True) + 3 if title else 0

    def _words(self, panel: Panel) -> tuple[float, float]:
        return (
            wrapped_height(panel.headline, self.cell, self.size, True),
            wrapped_height(panel.caption, self.cell, self.size),
        )

    def _line_height(self, line: Line) -> float:
        return (self.small + 3) * (2 if line.name in self.broken else 1)

    def _lines_height(self, panel: Panel) -> float:
        return sum(map(self._line_height, panel.lines)) + 6 if panel.lines else 0

    def _foot(self, panel: Panel) -> float:
        return 4 + self._lines_height(panel) + sum(self._words(panel))

    def draw(self, shown: Sequence[Panel], pen: Pen, area: QRectF) -> None:
        top = area.top()
        for row, (heading, foot) in enumerate(zip(self.headings, self.feet, strict=True)):
            for place, panel in enumerate(shown[row * self.columns : (row + 1) * self.columns]):
                left = area.left() + place * (self.cell + GAP)
                self._draw_panel(pen, QRectF(left, top, self.cell, heading), panel)
            top += heading + self.picture + foot + GAP

    def _draw_panel(self, pen: Pen, heading: QRectF, panel: Panel) -> None:
        theme, middle = pen.theme, heading.center().x()
        colour = theme.method(panel.method) if panel.method else None
        pen.paragraph(heading, panel.title, colour, self.size, True, TOP_CENTRE)
        top = heading.bottom()
        if self.picture:
            left = middle - self.picture_width / 2
            panel.picture(pen, QRectF(left, top, self.picture_width, self.picture))
        top += self.picture + 4
        strip = QRectF(middle - self.lines_width / 2, top, self.lines_width, 0)
        if panel.lines and not self.picture:
            card = strip.adjusted(0, -2, 0, self._lines_height(panel) - 4)
            pen.box(card, line=theme.faint, radius=4)
            strip.adjust(2, 0, -2, 0)
        for line in panel.lines:
            strip.setHeight(self._line_height(line))
            _draw_line(pen, strip, line, colour or theme.accent, self.small)
            strip.translate(0, strip.height())
        top += self._lines_height(panel)
        headline, caption = self._words(panel)
        box = QRectF(heading.left(), top, self.cell, headline)
        pen.paragraph(box, panel.headline, None, self.size, True, TOP_CENTRE)
        box = QRectF(heading.left(), top + headline, self.cell, caption)
        pen.paragraph(box, panel.caption, theme.muted, self.size, align=TOP_CENTRE)


def _draw_line(pen: Pen, strip: QRectF, line: Line, colour: str, size: int) -> None:
    """A change has a pointer and bold type as well as a colour, so that it shows in grey."""
    name = QRectF(strip.left() + MARK_WIDTH - 1, strip.top(), strip.width() - MARK_WIDTH, size + 3)
    value = name.translated(0, strip.height() - name.height())
    if line.changed:
        pen.box(strip.adjusted(0, 0.5, 0, -0.5), pen.theme.tint(colour, 0.1), radius=2)
        tip = QPointF(strip.left() + 6, name.center().y())
        pen.polygon([tip, tip + QPointF(-4, -3), tip + QPointF(-4, 3)], colour)
    pen.text(value, line.text, colour if line.changed else None, size, line.changed, RIGHT)
    pen.text(name, line.name, None if line.changed else pen.theme.muted, size)
