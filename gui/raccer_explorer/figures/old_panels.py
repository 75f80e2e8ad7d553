"""Rows of captioned states, which most layouts are."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from PySide6.QtCore import QRectF

from raccer_explorer.drawing.pen import CENTRE, TOP_CENTRE, Pen, text_height
from raccer_explorer.figures.figure import TYPE, Figure

WIDTH = 540
GAP = 14
HEADING = 24


class Panel(NamedTuple):
    title: str
    picture: Callable[[Pen, QRectF], object]
    headline: str = ""
    caption: str = ""
    method: str = ""
    """Whose colour the title takes."""


def column_count(panels: int, aspect: float, most: int) -> int:
    """Wide pictures get fewer, but a fact and its answer always stand side by side."""
    most = max(min(2, most), round(most / max(1.0, aspect * 0.75)))
    return math.ceil(panels / math.ceil(panels / most))


def panel_figure(
    heading: str, panels: Sequence[Panel], aspect: float, most_columns: int, side: float = 170
) -> Figure:
    """Panels of one size in even rows. `aspect` is their pictures' width over height."""
    columns = column_count(len(panels), aspect, most_columns)
    width = min(side * max(1.0, aspect), (WIDTH + GAP) / columns - GAP)
    size = TYPE if width > 120 else TYPE - 1
    rows = [panels[first : first + columns] for first in range(0, len(panels), columns)]
    picture = width / aspect

    def words(panel: Panel) -> float:
        return text_height(panel.headline, width, size, True) + text_height(
            panel.caption, width, size
        )

    heights = [HEADING + picture + 4 + max(map(words, panels)) for panels in rows]
    whole_width = columns * (width + GAP) - GAP
    top = text_height(heading, whole_width, TYPE + 1, True) + 6 if heading else 0

    def draw(pen: Pen, area: QRectF) -> None:
        pen.paragraph(area, heading, None, TYPE + 1, True)
        y = area.top() + top
        for members, height in zip(rows, heights, strict=True):
            for place, panel in enumerate(members):
                cell = QRectF(area.left() + place * (width + GAP), y, width, height)
                colour = pen.theme.method(panel.method) if panel.method else None
                pen.text(
                    QRectF(cell.x(), y, width, HEADING - 2), panel.title, colour, size, True, CENTRE
                )
                panel.picture(pen, QRectF(cell.x(), y + HEADING, width, picture))
                cell.setTop(y + HEADING + picture + 4)
                used = pen.paragraph(cell, panel.headline, None, size, True, TOP_CENTRE)
                below = cell.adjusted(0, used, 0, 0)
                pen.paragraph(below, panel.caption, pen.theme.muted, size, align=TOP_CENTRE)
            y += height + GAP

    return Figure(whole_width, top + sum(heights) + GAP * (len(rows) - 1), draw)
