"""What a plot shows, as plain values. `plot_view` puts one in the window, or in a figure.

A mark's colour is the name of one of the theme's colours, such as "bad", or "#rrggbb". A strength
below 1 tints it. A mark with a name is in the legend.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from raccer_explorer.paint.theme import Theme

Span = tuple[float, float]
Numbers = NDArray[np.float64]
Symbol = Literal["dot", "ring", "cross", "triangle", "square", "diamond"]

EVERYWHERE: Span = (-math.inf, math.inf)


def numbers(*values: ArrayLike) -> list[Numbers]:
    """As flat arrays of one length. What is not finite is NaN, which is not drawn."""
    arrays = np.broadcast_arrays(*(np.asarray(each, float) for each in values))
    return [np.where(np.isfinite(each), each, np.nan).ravel() for each in arrays]


@dataclass(frozen=True, eq=False)
class Mark:
    _: KW_ONLY
    colour: str = "ink"
    strength: float = 1.0
    name: str = ""
    notes: Sequence[str] = ()
    """What to say of each point or box under the pointer, in place of its values."""

    def shade(self, theme: Theme) -> str:
        return theme.tint(theme.named(self.colour), self.strength)

    @cached_property
    def points(self) -> list[Numbers]:
        """The x and the y of all that the axes must take in."""
        return numbers((), ())


@dataclass(frozen=True, eq=False)
class Curve(Mark):
    """A NaN breaks it, so one curve can hold many lines."""

    x: ArrayLike
    y: ArrayLike
    dashed: bool = False
    width: float = 1.6

    @cached_property
    def points(self) -> list[Numbers]:
        return numbers(self.x, self.y)


@dataclass(frozen=True, eq=False)
class Band(Mark):
    x: ArrayLike
    low: ArrayLike
    high: ArrayLike

    @cached_property
    def points(self) -> list[Numbers]:
        x, low, high = numbers(self.x, self.low, self.high)
        return [np.r_[x, x[::-1]], np.r_[low, high[::-1]]]


@dataclass(frozen=True, eq=False)
class Dots(Mark):
    x: ArrayLike
    y: ArrayLike
    symbol: Symbol = "dot"
    size: ArrayLike = 7
    """In pixels, for all or for each."""

    @cached_property
    def points(self) -> list[Numbers]:
        return numbers(self.x, self.y)


@dataclass(frozen=True, eq=False)
class Boxes(Mark):
    """Bars, upright or lying, and the cells of a map."""

    left: ArrayLike
    right: ArrayLike
    bottom: ArrayLike
    top: ArrayLike

    @cached_property
    def sides(self) -> list[Numbers]:
        return numbers(self.left, self.right, self.bottom, self.top)

    @cached_property
    def points(self) -> list[Numbers]:
        return [np.concatenate(self.sides[:2]), np.concatenate(self.sides[2:])]


@dataclass(frozen=True, eq=False)
class Region(Mark):
    """A ground behind other marks. It does not widen the axes, and its sides may be infinite."""

    x: Span = EVERYWHERE
    y: Span = EVERYWHERE


@dataclass(frozen=True, eq=False)
class Label(Mark):
    """Text that is centred on a point."""

    x: float
    y: float
    text: str


def histogram(values: ArrayLike, edges: ArrayLike, colour: str = "faint", name: str = "") -> Boxes:
    """`edges` are as from `numpy.histogram_bin_edges`, so that several can share them."""
    counts, sides = np.histogram(numbers(values)[0], numbers(edges)[0])
    left, right, gap = sides[:-1], sides[1:], np.diff(sides) * 0.05
    notes = [
        f"{number(low)} to {number(high)}: {count:,} {name}".strip()
        for low, high, count in zip(left, right, counts, strict=True)
    ]
    return Boxes(left + gap, right - gap, 0, counts, colour=colour, name=name, notes=notes)


def cells(chosen: ArrayLike, colour: str, strength: float = 1.0, name: str = "") -> Boxes:
    """The true cells of a table. Each spans x from its column to the next, and y about its row."""
    edges = np.diff(np.asarray(chosen, np.int8), axis=1, prepend=0, append=0)
    (rows, left), (_, right) = np.nonzero(edges > 0), np.nonzero(edges < 0)
    return Boxes(left, right, rows - 0.5, rows + 0.5, colour=colour, strength=strength, name=name)


@dataclass(frozen=True, eq=False)
class Lane:
    """Marks on one y axis. The later ones are in front."""

    title: str
    marks: Sequence[Mark]
    y: Span | None = None
    """By default, all of its marks."""
    rows: Sequence[str] = ()
    """Names for y = 0, 1, … from the top down, in place of numbers."""
    height: float = 1.0
    """Its share, among lanes."""

    @cached_property
    def whole(self) -> Span:
        if self.rows:
            return -0.5, len(self.rows) - 0.5
        return self.y or _extent(self.marks, 1, 0.08)


class Spot(NamedTuple):
    """A place in a plot, in the units of its axes, and the point or the box that is there."""

    lane: int
    x: float
    y: float
    mark: Mark | None = None
    item: int = 0
    """Which of the mark's points or boxes."""


@dataclass(frozen=True, eq=False)
class Plot:
    """Lanes on one x axis. Keep it while it holds, since a figure keeps its drawing with it."""

    lanes: Sequence[Lane]
    x_title: str = ""
    x: Span | None = None
    """By default, all of its marks."""
    x_names: Mapping[float, str] | None = None
    """In place of numbers."""
    whole_x: bool = False
    """Whether x is counted, as steps are."""
    zooms_y: bool = False
    """As a scatter should."""
    describe: Callable[[Spot], str] | None = None
    """What to say under the pointer, in place of the values."""
    first_x: Span | None = None
    """The part that the window shows until the user moves it. By default, the whole."""
    drawings: dict[object, object] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def whole(self) -> Span:
        marks = [mark for lane in self.lanes for mark in lane.marks]
        return self.x or _extent(marks, 0, 0.04 if self.zooms_y else 0.01)

    @cached_property
    def legends(self) -> list[list[Mark]]:
        """For each lane, the marks that bring a new name."""
        first: dict[str, tuple[Lane, Mark]] = {}
        for lane in self.lanes:
            for mark in lane.marks:
                first.setdefault(mark.name, (lane, mark))
        named = [each for name, each in first.items() if name]
        return [[mark for home, mark in named if home is lane] for lane in self.lanes]

    def words_at(self, spot: Spot) -> str:
        if self.describe is not None:
            return self.describe(spot)
        lane, mark = self.lanes[spot.lane], spot.mark
        if mark is not None and mark.notes:
            return mark.notes[spot.item]
        x, y = spot.x, spot.y
        if isinstance(mark, Curve | Dots):
            x, y = (float(each[spot.item]) for each in mark.points)
        across = f"{self.x_title} {number(math.floor(x) if self.whole_x else x)}"
        up = lane.rows[min(round(y), len(lane.rows) - 1)] if lane.rows else number(y)
        lines = mark.name if mark else "", across, f"{lane.title} {up}"
        return "\n".join(line.strip() for line in lines if line)


def _extent(marks: Sequence[Mark], axis: int, margin: float) -> Span:
    values = np.concatenate([np.empty(0), *(mark.points[axis] for mark in marks)])
    if not len(values := values[np.isfinite(values)]):
        return 0.0, 1.0
    low, high = float(values.min()), float(values.max())
    room = (high - low) * margin or max(0.5, abs(high) * margin)
    stands_on_zero = low == 0 and any(isinstance(mark, Boxes) for mark in marks)
    return low if stands_on_zero else low - room, high + room


def number(value: float, digits: int = 3) -> str:
    text = f"{value:,.0f}" if 10**digits <= abs(value) < 1e9 else f"{value + 0.0:.{digits}g}"
    return text.replace("-", "−")
