"""Tables and bar charts that compare methods."""

import math
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from statistics import fmean

from PySide6.QtCore import QPointF, QRectF

from raccer.study.answers import Analysis
from raccer.study.pack import RATINGS
from raccer.text.metrics import METRICS, Summary
from raccer.whynot.registry import described_method
from raccer_explorer.explain.painting import method_title
from raccer_explorer.paint.pen import CENTRE, RIGHT, Pen, text_width
from raccer_explorer.paint.plots import Axes
from raccer_explorer.paint.tables import Cell, Table
from raccer_explorer.paint.theme import SMALL

TABLE_LINE = 24
RATING_SCALE = "Mean rating, from 1 to 5"


def methods_table(rows: Sequence[Sequence[str]], methods: Sequence[str] = ()) -> Table:
    """The first row is the header. `methods` give their colours to its titles."""
    colours = ["", *(described_method(method).colour for method in methods)]
    return Table(rows[1:], [Cell(*each) for each in zip_longest(rows[0], colours, fillvalue="")])


def draw_metric_bars(
    pen: Pen, area: QRectF, summaries: Mapping[str, Summary], columns: int, size: int = SMALL
) -> None:
    """A small chart for each metric, with a named bar for each method."""
    theme, rows = pen.theme, math.ceil(len(METRICS) / columns)
    width, height = (area.width() + 18) / columns, area.height() / rows
    left = max(text_width(method_title(method, short=True), size) for method in summaries) + 7
    line_height = min(38.0, (height - 30) / len(summaries))
    for place, metric in enumerate(METRICS):
        row, column = divmod(place, columns)
        line = QRectF(area.x() + column * width, area.y() + row * height, width - 18, 22)
        pen.text(line, metric.label, None, size + 1, True)
        line = QRectF(line.x(), line.bottom(), line.width(), line_height)
        means = {method: summary.means[metric.field] for method, summary in summaries.items()}
        most = max([1.0, *(mean for mean in means.values() if mean is not None)])
        for method, mean in means.items():
            pen.text(line, method_title(method, short=True), theme.muted, size)
            pen.text(line, "–" if mean is None else f"{mean:.2f}", None, size, align=RIGHT)
            length = max(4.0, line.width() - left - size * 2.8)
            bar = QRectF(line.x() + left, line.center().y() - 5, length, 10)
            pen.box(bar, theme.cell, radius=3)
            if mean is not None and mean > 0:
                bar.setWidth(length * mean / most)
                pen.box(bar, theme.method(method), radius=min(3, bar.width() / 2))
            line.translate(0, line_height)


def draw_ratings(pen: Pen, area: QRectF, analysis: Analysis, size: int = SMALL) -> None:
    """The paper's Figure 3: a bar for each rating and each method."""
    groups = {method: group for method, group in analysis.groups.items() if group.size}
    axes = Axes(area, (0, len(RATINGS)), (0, 5), size)
    axes.area.adjust(0, 6, size, -8)
    axes.draw(pen, "", RATING_SCALE, x_ticks=False)
    width = 0.76 / max(2, len(groups))
    for place, rating in enumerate(RATINGS):
        start, end = axes.at(place, 0), axes.at(place + 1, 0)
        below = QRectF(start.x() - 6, start.y() + 3, end.x() - start.x() + 12, 17)
        pen.text(below, rating, None, size, align=CENTRE)
        for order, (method, group) in enumerate(groups.items()):
            left = place + 0.5 + (order - len(groups) / 2) * width
            top = axes.at(left, fmean(group.scores[rating]))
            _draw_bar(pen, QRectF(top, axes.at(left + width * 0.88, 0)), method, order)
    _draw_groups(pen, area, analysis, size)


def draw_rating_rows(pen: Pen, area: QRectF, analysis: Analysis, size: int = SMALL) -> None:
    """The same bars lying down, for where the ratings' names do not fit side by side."""
    groups = {method: group for method, group in analysis.groups.items() if group.size}
    labels = max(text_width(rating, size) for rating in RATINGS) + 8
    frame = area.adjusted(labels, 0, -6, -4 * size - 14)
    unit, pitch = frame.width() / 5, frame.height() / len(RATINGS)
    for tick in range(6):
        x = frame.left() + tick * unit
        pen.line([QPointF(x, frame.top()), QPointF(x, frame.bottom())], pen.theme.border)
        label = QRectF(x - 10, frame.bottom(), 20, size + 6)
        pen.text(label, str(tick), pen.theme.muted, size, align=CENTRE)
    scale = QRectF(frame.left(), frame.bottom() + size + 5, frame.width(), size + 6)
    pen.text(scale, RATING_SCALE, pen.theme.muted, size, align=CENTRE)
    height = 0.76 * pitch / max(2, len(groups))
    for place, rating in enumerate(RATINGS):
        row = QRectF(area.left(), frame.top() + place * pitch, labels - 6, pitch)
        pen.text(row, rating, None, size, align=RIGHT)
        for order, (method, group) in enumerate(groups.items()):
            top = row.center().y() + (order - len(groups) / 2) * height
            length = fmean(group.scores[rating]) * unit
            _draw_bar(pen, QRectF(frame.left(), top, length, height * 0.85), method, order)
    _draw_groups(pen, area, analysis, size)


def _draw_groups(pen: Pen, area: QRectF, analysis: Analysis, size: int) -> None:
    """The legend, along the foot."""
    titles = {
        method: f"{method_title(method, short=True)} (n = {group.size})"
        for method, group in analysis.groups.items()
        if group.size
    }
    widths = [text_width(title, size) + size + 12 for title in titles.values()]
    left = area.center().x() - sum(widths) / 2 + 4
    for order, ((method, title), width) in enumerate(zip(titles.items(), widths, strict=True)):
        _draw_bar(pen, QRectF(left, area.bottom() - 9 - size / 2, size, size), method, order)
        pen.text(QRectF(left + size + 4, area.bottom() - 18, width, 18), title, None, size)
        left += width


def _draw_bar(pen: Pen, bar: QRectF, method: str, order: int) -> None:
    """Solid, striped, empty or half-toned, so that the bars differ in grey too."""
    colour = pen.theme.method(method)
    pen.box(bar, pen.theme.tint(colour, (1, 0.15, 0, 0.5)[order]), colour, 1, 1.2)
    if order != 1:
        return
    if bar.width() > bar.height():
        xs = (bar.left() + along for along in range(4, int(bar.width()), 4))
        stripes = [(QPointF(x, bar.top()), QPointF(x, bar.bottom())) for x in xs]
    else:
        ys = (bar.bottom() - along for along in range(4, int(bar.height()), 4))
        stripes = [(QPointF(bar.left(), y), QPointF(bar.right(), y)) for y in ys]
    for stripe in stripes:
        pen.line(stripe, colour, 1.2)
