"""A figure is a size and a drawing routine."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from PySide6.QtCore import QRectF

from raccer.types.jobs import Job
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


class FigureChoice(NamedTuple):
    """A layout that a workspace offers in the export dialog."""

    title: str
    make: Callable[[Sequence[int]], Job[Figure]]
    """Takes the places of the ticked options."""
    options: Sequence[tuple[str, bool]] = ()
    """The name of each option, and whether it starts ticked."""
    table: Sequence[Sequence[str]] = ()
    """The figure's numbers, header first, to copy as text."""
    animated: bool = False
    """Whether it is meant as a GIF."""
