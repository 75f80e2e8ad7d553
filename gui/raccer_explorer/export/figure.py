"""A figure is a size and a drawing routine."""

from collections.abc import Callable, Collection, Sequence
from typing import Literal, NamedTuple

from PySide6.QtCore import QRectF

from raccer.core.errors import InputError
from raccer.core.jobs import Job, as_job
from raccer_explorer.paint.pen import Pen

MARGIN = 6

Picture = Callable[[Pen, QRectF], object]
Optional = Literal["captions", "table"]


class Frame(NamedTuple):
    draw: Picture
    milliseconds: int


class Figure(NamedTuple):
    """The size is in pixels at 96 DPI, without the margin. It may be drawn in any thread."""

    width: float
    height: float
    draw: Picture
    frames: Sequence[Frame] = ()
    """For a GIF. Without any, the GIF is a still."""
    title: str = ""
    """The layout's own title, even if the options replaced it."""
    optional: frozenset[Optional] = frozenset()
    """What this layout has that the options can leave out."""


class Size(NamedTuple):
    """Where a figure will be shown. Lengths are in pixels at 96 DPI, without the margin."""

    width: float
    height: float | None
    """Fixed for a slide. On paper, the figure takes what it needs."""
    type_size: int
    """Of ordinary text. Small print may be one less. 10 pixels print as 7.5 pt."""

    @property
    def is_narrow(self) -> bool:
        return self.width < 400


SIZES = {
    "column": Size(3.3 * 96 - 2 * MARGIN, None, 11),
    "page": Size(6.9 * 96 - 2 * MARGIN, None, 12),
    "slide": Size(1280 - 2 * MARGIN, 720 - 2 * MARGIN, 14),
}


def check_among(what: str, name: str, known: Collection[str]) -> None:
    if name not in known:
        raise InputError(f"This figure's {what} is one of {', '.join(known)}, not {name!r}.")


def size_named(name: str) -> Size:
    check_among("size", name.lower(), SIZES)
    return SIZES[name.lower()]


class FigureOptions(NamedTuple):
    size: Size = SIZES["page"]
    title: str | None = None
    """None for the layout's own, and "" for none."""
    captions: bool = True
    table: bool = True
    ticked: Sequence[int] = ()
    """The places of the layout's own options that are ticked."""
    paper_metrics: bool = False
    """Whether an explanation's table has the paper's eight rows in place of the plain ones."""
    remarks: str = ""
    """Sentences to follow an explanation's answer, of what its document does not hold."""

    def within(self, width: float, height: float | None) -> "FigureOptions":
        return self._replace(size=self.size._replace(width=width, height=height))


Layout = Callable[[FigureOptions], Figure]


class FigureChoice(NamedTuple):
    """A layout that a workspace offers in the export dialog."""

    title: str
    make: Callable[[FigureOptions], Job[Figure]]
    options: Sequence[tuple[str, bool]] = ()
    """The name of each option, and whether it starts ticked."""
    table: Sequence[Sequence[str]] = ()
    """The figure's numbers, header first, to copy as text."""
    animated: bool = False
    """Whether it is meant as a GIF."""


def offer(
    title: str, layout: Layout, table: Sequence[Sequence[str]] = (), animated: bool = False
) -> FigureChoice:
    """A choice for a layout that needs no search. It is laid out off the window's thread."""
    return FigureChoice(title, lambda options: as_job(lambda: layout(options)), (), table, animated)
