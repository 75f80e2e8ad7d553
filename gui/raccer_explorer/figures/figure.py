"""A figure is a size and a drawing routine."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from PySide6.QtCore import QRectF

from raccer.core.jobs import Job
from raccer_explorer.drawing.pen import Pen

MARGIN = 10
TYPE = 14
"""With a figure at most about 560 wide, this stays legible at the width of one column."""


class Frame(NamedTuple):
    draw: Callable[[Pen, QRectF], object]
    milliseconds: int


class Figure(NamedTuple):
    """The size is in pixels at 96 DPI, without the margin. It may be drawn in any thread."""

    width: float
    height: float
    draw: Callable[[Pen, QRectF], object]
    frames: Sequence[Frame] = ()
    """For a GIF. Without any, the GIF is a still."""


class Size(NamedTuple):
    """Where a figure will be shown. Lengths are in pixels at 96 DPI, without the margin."""

    width: float
    height: float | None
    """Fixed for a slide. On paper, the figure takes what it needs."""
    type_size: int
    """Of ordinary text. Small print may be one less, and no smaller."""


SIZES = {
    "column": Size(3.3 * 96 - 2 * MARGIN, None, 11),
    "page": Size(6.9 * 96 - 2 * MARGIN, None, 12),
    "slide": Size(1280 - 2 * MARGIN, 720 - 2 * MARGIN, 24),
}


class FigureOptions(NamedTuple):
    size: Size = SIZES["page"]
    title: str | None = None
    """None for the layout's own, and "" for none."""
    captions: bool = True
    table: bool = True
    ticked: Sequence[int] = ()
    """The places of the layout's own options that are ticked."""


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
