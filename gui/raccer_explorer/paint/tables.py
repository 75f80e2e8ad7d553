"""Tables with a column for each method: the metrics, and what the agent sees."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from PySide6.QtCore import QRectF

from raccer.core.world import Reading
from raccer.text.metrics import Row
from raccer.whynot.registry import Method
from raccer_explorer.paint.pen import RIGHT, Pen, text_width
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
