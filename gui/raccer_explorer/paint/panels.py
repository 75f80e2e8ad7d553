"""Rows of captioned pictures, which most figures, slides and galleries are."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import PureWindowsPath
from typing import NamedTuple

from PySide6.QtCore import QRectF

from raccer.api.reopening import SavedWorld
from raccer.core.world import State, World
from raccer.storage.user_code import is_python_file
from raccer_explorer.paint.board import Journey
from raccer_explorer.paint.layout import (
    GAP,
    Figure,
    FigureOptions,
    Frame,
    Part,
    Picture,
    Size,
    keyed,
    stack,
    wrapped_height,
)
from raccer_explorer.paint.pen import CHIP_HEIGHT, TOP_CENTRE, TOP_LEFT, Pen, text_width
from raccer_explorer.paint.states import compared, presenter_of
from raccer_explorer.paint.tables import (
    Cell,
    Table,
    TableGrid,
    column_widths,
    ruled,
    table,
    table_width,
)
from raccer_explorer.paint.theme import BODY

LARGEST_ON_PAPER = 175
"""The side of a square picture. One of another shape may have the same area."""
SMALLEST_PICTURE = 56
PICTURE_SHARE = 0.96
"""Of a panel's width, so that two boards side by side do not read as one."""
LEAST_WORDS = 9
"""The width of words that stand beside their picture, in units of the type's size."""
MOST_LINES, MOST_LINES_WITHOUT_PICTURE = 10, 16
EXCERPT_LINES = 6
"""Under a picture, where there are too many to list all."""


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
    colour: str = ""
    """The name of the theme's colour that the title and the changed lines take."""
    lines: Sequence[Line] = ()
    badge: Cell | None = None

    def table(self) -> Table:
        return Table(
            [[line.name, line.text] for line in self.lines],
            lit={place for place, line in enumerate(self.lines) if line.changed},
            colour=self.colour or "accent",
            ruled=False,
        )


TimedPanels = tuple[Sequence[Panel], int]
"""The panels in one frame of an animation, and its milliseconds."""


def panels(
    shown: Sequence[Panel],
    aspect: float | None,
    least_width: float = 125,
    moments: Sequence[TimedPanels] = (),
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
        if has_captions and not options.keeps("captions"):
            versions = [[p._replace(headline="", caption="") for p in each] for each in versions]
        grid_of = partial(PanelGrid, versions, aspect, largest, options)
        if columns:
            grid = grid_of(columns)
        elif options.size.height is None:
            grid = grid_of(_columns_on_paper(shown, aspect, least_width, options))
        else:
            grid = _largest_grid(shown, grid_of, options)
        frames = [
            Frame(partial(grid.draw, each), milliseconds)
            for each, (_, milliseconds) in zip(versions[1:], moments, strict=True)
        ]
        return Figure(grid.width, grid.height, partial(grid.draw, versions[0]), frames)

    def lay_out_with_numbers(content: Table, options: FigureOptions) -> Figure:
        width, _, size = options.size
        cell, body = (width + GAP) / len(shown) - GAP, content._replace(header=())
        size -= cell < 10 * size
        needs = column_widths(body, size)[1:]
        fits_under = cell >= max(*needs, _least_panel_width(shown, aspect, least_width, size))
        if not (fits_under and options.keeps("table")):
            return stack(Part(lay_out, 1), table(content)).lay_out(options)
        spans = [
            (place * (cell + GAP) + (cell - need) / 2, need) for place, need in enumerate(needs, 1)
        ]
        under = ruled(TableGrid(body, width, size, spans=[(0, spans[0][0] - 4), *spans]))
        row = Part(partial(lay_out, columns=len(shown)), 1)
        return stack(row, Part(lambda _: under), gap=GAP / 2).lay_out(options)

    return Part(lay_out if numbers is None else partial(lay_out_with_numbers, numbers), 1)


def _lines_width(shown: Iterable[Panel], size: int, wrapped: bool = False) -> float:
    return max((table_width(p.table(), size, wrapped) for p in shown if p.lines), default=0)


def _least_panel_width(
    shown: Sequence[Panel], aspect: float | None, least_width: float, size: int
) -> float:
    """The narrowest that a panel should be. A wide picture needs more width to be as legible."""
    return max(least_width * max(1.0, aspect or 1.0) ** 0.25, _lines_width(shown, size - 1))


def _columns_on_paper(
    shown: Sequence[Panel], aspect: float | None, least_width: float, options: FigureOptions
) -> int:
    """For the fewest rows. A fact and its answer stand side by side, however wide they are."""
    (width, _, size), count = options.size, len(shown)
    pair = 2 if _lines_width(shown, size - 1, wrapped=True) <= (width - GAP) / 2 else 1
    most = max(
        pair, int((width + GAP) / (_least_panel_width(shown, aspect, least_width, size) + GAP))
    )
    return math.ceil(count / math.ceil(count / most))


def grid_in(area: QRectF, shown: Sequence[Panel], aspect: float, size: int = BODY) -> "PanelGrid":
    """The grid that fills a view."""
    options = FigureOptions(Size(area.width(), area.height(), size))
    return _largest_grid(shown, partial(PanelGrid, [shown], aspect, math.inf, options), options)


def _largest_grid(
    shown: Sequence[Panel], grid_of: Callable[..., "PanelGrid"], options: FigureOptions
) -> "PanelGrid":
    """Of the grids that fit a slide or a view, the one with the largest pictures."""
    (_, room, size), count = options.size, len(shown)
    counts = sorted({math.ceil(count / rows) for rows in range(1, count + 1)})
    grids = [grid_of(columns) for columns in counts]
    if options.least_pictures and count > 3:
        grids += [grid_of(columns, sideways=True) for columns in counts[:-1]]
    least = max(SMALLEST_PICTURE, _lines_width(shown, size - 1, wrapped=True))
    legible = [grid for grid in grids if grid.words_width >= least] or grids[:1]

    def merit(grid: PanelGrid) -> tuple[float, ...]:
        is_tall = grid.picture * grid.rows >= options.least_pictures
        weighed = grid.picture * (1.25 if is_tall else 1)
        return min(0, round((room or 0) - grid.height)), weighed, grid.columns

    return max(legible, key=merit)


class PanelGrid:
    """Where panels lie. Every frame of an animation has the same grid.

    A panel's words stand below its picture, or `sideways`, to its right.
    """

    def __init__(
        self,
        versions: Sequence[Sequence[Panel]],
        aspect: float | None,
        largest: float,
        options: FigureOptions,
        columns: int,
        sideways: bool = False,
    ) -> None:
        self.width, room, size = options.size
        starts = range(0, len(versions[0]), columns)
        rows = [[p for each in versions for p in each[start : start + columns]] for start in starts]
        self.columns, self.rows, self._sideways = columns, len(rows), sideways and bool(aspect)
        self.cell = self.words_width = (self.width + GAP) / columns - GAP
        self.size, self.small = size - (self.cell < 10 * size), size - 1
        gaps, self._aspect = GAP * (len(rows) - 1), aspect or 1
        wanted = max(SMALLEST_PICTURE, options.least_pictures / len(rows))
        widest = self.cell * (PICTURE_SHARE if columns > 1 else 1)
        if self._sideways:
            widest = self.cell - GAP - LEAST_WORDS * size
            self.picture = min(widest / self._aspect, max(wanted, ((room or 0) - gaps) / len(rows)))
            self.words_width = self.cell - GAP - self.picture * self._aspect if widest > 0 else 0
        needed = _lines_width((panel for row in rows for panel in row), self.small)
        self._lines_width = min(self.words_width - self._sideways * GAP, needed + 40)
        self._headings = [max(map(self._heading, {p.title for p in row})) for row in rows]
        words = [
            heading + max(map(self._foot, row))
            for heading, row in zip(self._headings, rows, strict=True)
        ]
        if self._sideways:
            self._heights = [max(self.picture, each) for each in words]
        else:
            allowed = largest / math.sqrt(self._aspect)
            if room is not None:
                allowed = max(wanted, (room - sum(words) - gaps) / len(rows))
            self.picture = min(widest / self._aspect, allowed) if aspect else 0
            self._heights = [self.picture + each for each in words]
        self.height = sum(self._heights) + gaps

    def _height(self, text: str, bold: bool = False) -> float:
        return wrapped_height(text, max(1.0, self.words_width), self.size, bold)

    def _heading(self, title: str) -> float:
        return self._height(title, True) + 3 if title else 0

    def _lines(self, panel: Panel) -> TableGrid:
        return TableGrid(panel.table(), self._lines_width, self.small)

    def _foot(self, panel: Panel) -> float:
        lines = self._lines(panel).height + 4 if panel.lines else 0
        badge = CHIP_HEIGHT + 3 if panel.badge else 0
        return 4 + lines + self._height(panel.headline, True) + self._height(panel.caption) + badge

    def box(self, area: QRectF, place: int) -> QRectF:
        row, column = divmod(place, self.columns)
        left, top = column * (self.cell + GAP), sum(self._heights[:row]) + row * GAP
        return QRectF(left, top, self.cell, self._heights[row]).translated(area.topLeft())

    def draw(self, shown: Sequence[Panel], pen: Pen, area: QRectF) -> None:
        for place, panel in enumerate(shown):
            box, heading = self.box(area, place), self._headings[place // self.columns]
            picture = QRectF(box.x(), box.y(), self.picture * self._aspect, self.picture)
            words = box.adjusted(box.width() - self.words_width, 0, 0, 0)
            if not self._sideways:
                picture.translate((box.width() - picture.width()) / 2, heading)
            align = TOP_LEFT if self._sideways else TOP_CENTRE
            colour = pen.theme.named(panel.colour or "ink")
            pen.paragraph(words, panel.title, colour, self.size, True, align)
            if self.picture:
                panel.picture(pen, picture)
            words.setTop(4 + (box.y() + heading if self._sideways else picture.bottom()))
            self._draw_words(pen, words, panel)

    def _draw_words(self, pen: Pen, words: QRectF, panel: Panel) -> None:
        align = TOP_LEFT if self._sideways else TOP_CENTRE

        def take(height: float, width: float = words.width()) -> QRectF:
            left = 0 if self._sideways else (words.width() - width) / 2
            strip = QRectF(words.x() + left, words.y(), width, height)
            words.setTop(strip.bottom())
            return strip

        def draw_lines() -> None:
            lines = self._lines(panel)
            strip = take(lines.height + 4, lines.width)
            if not self.picture:
                pen.box(strip.adjusted(0, -2, 0, -2), line=pen.theme.faint, radius=4)
            if lines.table.lit:
                pen.marks.add("changed line")
            lines.draw(pen, strip)

        # Right below the pictures, the lines of a row stand level, whatever their words' length.
        if panel.lines and not self._sideways:
            draw_lines()
        for text, colour in ((panel.headline, None), (panel.caption, pen.theme.muted)):
            bold = colour is None
            pen.paragraph(take(self._height(text, bold)), text, colour, self.size, bold, align)
        if (badge := panel.badge) is not None:
            width = min(words.width(), text_width(badge.text, self.small, True) + 16)
            chip = take(CHIP_HEIGHT + 3, width).translated(0, 2)
            pen.chips(chip, [(badge.text, pen.theme.named(badge.colour))], self.small)
        if panel.lines and self._sideways:
            draw_lines()


class Observations:
    """How panels show a world's states: each as a picture, above what the agent sees by name.

    Every state lists the same readings. Of very many, those that change are preferred.
    """

    def __init__(self, world: World, states: Sequence[State]) -> None:
        self.world, self._presenter = world, presenter_of(world)
        self.is_board = self._presenter.board is not None
        seen = [] if self.is_board else [self._presenter.readings(state) or () for state in states]
        self._names = [name for name, _ in seen[0]] if seen else []
        pictured = self._presenter.has_picture(states[0]) or not self._names
        self.aspect = self._presenter.aspect(states[0]) if pictured else None
        """None if the world has no pictures."""
        # The first reading is usually the agent's own, which the others are relative to.
        steady = [p > 0 and len(set(each)) == 1 for p, each in enumerate(zip(*seen, strict=False))]
        changing_first = sorted(range(len(steady)), key=steady.__getitem__)
        most = MOST_LINES if len(self._names) <= MOST_LINES else EXCERPT_LINES
        self._places = sorted(changing_first[: most if pictured else MOST_LINES_WITHOUT_PICTURE])

    def picture(self, state: State, before: State | None = None, colour: str = "accent") -> Picture:
        return partial(self._presenter.draw, state=state, before=before, colour=colour)

    def journey(self, journey: Journey, colour: str) -> Picture:
        return partial(self._presenter.draw_journey, journey=journey, colour=colour)

    def lines(self, state: State, before: State | None = None) -> list[Line]:
        """While the state is loading, its lines have no values."""
        if not self._places:
            return []
        old, new = map(self._presenter.readings, (before or state, state))
        if old is None or new is None:
            return [Line(self._names[place], "") for place in self._places]
        rows = compared(old, new)
        shown = (rows[place] for place in self._places if place < len(rows))
        return [Line(row.name, row.after, row.changed) for row in shown]

    def keyed(self, part: Part, reference: str, notes: str = "") -> Part:
        """With `notes`, and what its marks mean. States are compared with `reference`."""
        meanings = {
            "arrow": "Arrows are the agent's moves.",
            "zigzag": "Zigzags are slips.",
            "outline": f"On a board without a path, outlined cells differ from {reference}.",
            "dashes": "In a dashed cell, something may grow.",
            "changed line": f"Bold values differ from {reference}.",
        }
        return keyed(part, meanings, f"{notes} {'' if self.is_board else self._task()}".strip())

    def _task(self) -> str:
        # A world in a Python file is named by its path, which is no business of a reader's.
        world, listed, count = self.world, len(self._places), len(self._names)
        name = PureWindowsPath(world.name).name if is_python_file(world.name) else world.name
        if isinstance(world, SavedWorld):
            return f"{name} could not be loaded, so states show as their saved numbers."
        task = f"{name}: {world.summary[0]}" if world.summary else f"The world is {name}."
        some = f"{listed} of the {count} values" if listed < count else "the values"
        return f"{task} Listed are {some} that the agent sees." if listed else task
