"""Answers that trade the three properties against each other: a list, and a chart of it."""

from collections.abc import Sequence

from PySide6.QtCore import QPointF, QRectF

from raccer.documents.results import Alternative, Result
from raccer.text.wording import route, short_percent
from raccer_explorer.paint.pen import CENTRE, LEFT, RIGHT, Pen
from raccer_explorer.paint.plots import Axes, span_of
from raccer_explorer.paint.theme import BODY, SMALL

Way = Result | Alternative
HEADER = ("Point at one to play it", "Actions", "Works", "Own way", "Loss")
NUMBER_WIDTH = 62
LIST_SHARE = 0.62
ROWS = 7
"""The header, and the longest list."""


def way_area(area: QRectF, place: int, count: int) -> QRectF:
    """Place −1 is the header."""
    height = min(36.0, area.height() / max(ROWS, count + 1))
    width = area.width() * (LIST_SHARE if count > 1 else 1)
    return QRectF(area.x(), area.y() + (place + 1) * height, width, height)


def way_points(area: QRectF, ways: Sequence[Way]) -> list[QPointF]:
    """Where each is in the chart. A single answer has no chart."""
    if len(ways) < 2:
        return []
    axes = _axes(area, ways)
    return [axes.at(len(way.actions), 100 * _works(way)) for way in ways]


def draw_alternatives(
    pen: Pen,
    area: QRectF,
    names: Sequence[str],
    ways: Sequence[Way],
    colour: str,
    lit: int | None = None,
) -> None:
    """The first of `ways` is the answer."""
    theme, count = pen.theme, len(ways)
    _draw_row(pen, way_area(area, -1, count), HEADER, theme.muted, SMALL)
    for place, way in enumerate(ways):
        line = way_area(area, place, count)
        if place == lit:
            pen.box(line, theme.tint(colour))
        cells = (
            f"{place + 1}.  {route(names, way.actions)}",
            str(len(way.actions)),
            short_percent(_works(way)),
            short_percent(1 - (way.fidelity or 0)),
            f"{way.loss or 0:.2f}",
        )
        _draw_row(pen, line, cells, None, BODY, bold=place == 0)
    if count == 1:
        alone = "The search met no other path that is shorter, surer or more like the agent."
        pen.text(way_area(area, 1, count).adjusted(6, 0, 0, 0), alone, theme.muted, SMALL)
        return
    _axes(area, ways).draw(pen, "Actions (larger dots are more like the agent)", "Works, %")
    for place, at in reversed(list(enumerate(way_points(area, ways)))):
        solid, radius = place == (lit or 0), 8 + 6 * (1 - (ways[place].fidelity or 0))
        pen.dot(at, radius, colour if solid else theme.card, colour, 1.5)
        number = QRectF(at.x() - 8, at.y() - 8, 16, 16)
        pen.text(number, str(place + 1), theme.card if solid else colour, 11, True, CENTRE)


def _works(way: Way) -> float:
    return 1 - (way.uncertainty or 0)


def _axes(area: QRectF, ways: Sequence[Way]) -> Axes:
    chances = [100 * _works(way) for way in ways]
    longest = max(len(way.actions) for way in ways)
    plot = area.adjusted(area.width() * LIST_SHARE + 20, 0, 0, 0)
    return Axes(plot, (0, longest + 2), span_of([*chances, min(chances) - 5, 100]))


def _draw_row(
    pen: Pen, line: QRectF, cells: Sequence[str], colour: str | None, size: int, bold: bool = False
) -> None:
    pen.line([line.bottomLeft(), line.bottomRight()], pen.theme.border)
    first, *numbers = cells
    pen.paragraph(
        line.adjusted(6, 0, -len(numbers) * NUMBER_WIDTH, 0), first, colour, size, bold, LEFT
    )
    for place, cell in enumerate(reversed(numbers)):
        pen.text(line.adjusted(0, 0, -6 - place * NUMBER_WIDTH, 0), cell, colour, size, bold, RIGHT)
