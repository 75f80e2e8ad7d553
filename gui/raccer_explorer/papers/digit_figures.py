"""The figures of the Digits workspace."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QColor, QImage, QPaintEngine, QPainter

from raccer.core.arrays import Floats
from raccer.digits.datasets import DIGITS, Pixels
from raccer.digits.results import DIGIT_METRICS, ENCODERS, TERMS, DigitResult, Encoder, Scene, View
from raccer.whynot.registry import EXACT, PROTOTYPE
from raccer_explorer.paint.layout import Figure, FigureOptions, caption, sheet
from raccer_explorer.paint.panels import Panel, panels
from raccer_explorer.paint.pen import CENTRE, RIGHT, Pen, fitted, inset
from raccer_explorer.paint.tables import Cell, Table, draw_table, table
from raccer_explorer.paint.theme import SMALL
from raccer_explorer.papers import digit_figures as digits
from raccer_explorer.papers.digit_inquiry import DigitRun

FRAMES = 40


def comparison_figure(run: DigitRun, step: int, options: FigureOptions) -> Figure:
    """At a step of the search. Its frames go from the start to the answers."""
    last, first_read = run.last_step, run.reading[0]

    is_narrow = options.size.is_narrow
    original = Panel(
        "Original", partial(digits.draw_digit, pixels=run.original), "", f"Read as {first_read}"
    )

    def pair(encoder: Encoder, at: int) -> list[Panel]:
        result, view = run.results.get(encoder) if at == last else None, run.frames[at][encoder]
        image = result.counterfactual if result else view.image
        read = (result.probabilities if result else view.probabilities).argmax()
        changed = partial(digits.draw_digit, pixels=image)
        difference = partial(digits.draw_difference, before=run.original, after=image)
        title, colour = digits.TITLES[encoder], digits.COLOUR_OF[encoder]
        return [
            Panel(title, changed, "", f"Read as {read}", colour),
            Panel("Its change", difference, colour=colour),
        ]

    def shown(at: int) -> list[Panel]:
        """In a column, each encoder has a row that begins with the original."""
        first, second = (pair(encoder, at) for encoder in ENCODERS)
        return [original, *first, *[original] * is_narrow, *second]

    steps = np.unique(np.geomspace(1, last + 1, FRAMES).round().astype(int) - 1).tolist()
    moments = [(shown(at), 2000 if at == last else 140) for at in steps]
    parts = [panels(shown(step), aspect=1, least_width=80, moments=moments)]
    if step == last:
        rows, colours = metrics_table(run), [digits.COLOUR_OF[each] for each in ENCODERS]
        down = Table(rows[1:], ["", *map(Cell, rows[0][1:], colours)])
        header, *across = zip(["", *rows[0][1:]], *rows[1:], strict=True)
        parts.append(table(down if is_narrow else Table(across, header)))
    key = caption("In a change, strong blue is added ink and pale orange is removed ink.", True)
    return sheet(options, f"The digit is read as {first_read}. Why not {run.target}?", *parts, key)


def maps_figure(run: DigitRun, step: int, options: FigureOptions) -> Figure:
    def picture(encoder: Encoder, history: Sequence[View], pen: Pen, area: QRectF) -> None:
        digits.draw_map(pen, area, history, run.target, pen.theme.named(digits.COLOUR_OF[encoder]))

    shown = [
        Panel(
            digits.TITLES[encoder],
            partial(picture, encoder, [frame[encoder] for frame in run.frames[: step + 1]]),
            colour=digits.COLOUR_OF[encoder],
        )
        for encoder in ENCODERS
    ]
    maps = [panels(shown, aspect=1, largest=320)]
    if options.size.is_narrow:
        maps = [panels([panel], aspect=1.5, largest=320) for panel in shown]
    key = caption("Specks are images. ○ start, ● now, ◆ prototype.", muted=True)
    return sheet(options, f"The way to the digit {run.target} in the code space", *maps, key)


def metrics_table(run: DigitRun) -> list[list[str]]:
    columns = [digits.metric_texts(run.results.get(encoder)) for encoder in ENCODERS]
    rows = [[cells[0][0], *(value for _, value in cells)] for cells in zip(*columns, strict=True)]
    return [["Metric", *(digits.TITLES[encoder] for encoder in ENCODERS)], *rows]


TITLES = {"supervised": "Supervised autoencoder", "plain": "Plain autoencoder"}
COLOUR_OF = {"supervised": PROTOTYPE.colour, "plain": EXACT.colour}
"""Each encoder borrows a method's colour."""
MAP_POINTS = 700


def _rgb(colour: str) -> NDArray[np.float64]:
    shade = QColor(colour)
    return np.array([shade.red(), shade.green(), shade.blue()], dtype=np.float64)


def _draw_shades(pen: Pen, area: QRectF, shades: Floats) -> None:
    """Square pixels, which in a vector file are shapes and not a bitmap."""
    painter, square = pen.painter, fitted(area, 1)
    colours, side = np.ascontiguousarray(shades.round(), dtype=np.uint8), len(shades)
    if painter.paintEngine().type() == QPaintEngine.Type.Raster:
        image = QImage(colours.tobytes(), side, side, 3 * side, QImage.Format.Format_RGB888)
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, False)
        painter.drawImage(square, image.copy())
        return
    painter.fillRect(square, QColor(pen.theme.cell))
    with pen.moved(square.topLeft(), square.width() / side):
        for row, column in np.argwhere(
            np.abs(shades - _rgb(pen.theme.cell)).max(axis=2) > 4
        ).tolist():
            # A little overlap, or viewers show seams.
            cell = QRectF(column, row, min(1.1, side - column), min(1.1, side - row))
            painter.fillRect(cell, QColor(*colours[row, column].tolist()))


def draw_digit(pen: Pen, area: QRectF, pixels: Pixels) -> None:
    paper = _rgb(pen.theme.cell)
    _draw_shades(pen, area, paper + pixels.clip(0, 1)[..., None] * (_rgb(pen.theme.ink) - paper))


def draw_difference(pen: Pen, area: QRectF, before: Pixels, after: Pixels) -> None:
    """Added ink is strong and removed ink is pale, so the two differ in grey as well."""
    change, paper = (after - before).clip(-1, 1)[..., None], _rgb(pen.theme.cell)
    added, removed = _rgb(pen.theme.accent), _rgb(pen.theme.tint(pen.theme.orange, 0.5))
    _draw_shades(pen, area, paper + np.abs(change) * (np.where(change > 0, added, removed) - paper))


def draw_neighbours(pen: Pen, area: QRectF, scene: Scene, colour: str) -> None:
    images = [scene.prototype, *scene.neighbours]
    pitch = (area.width() + 4) / len(images)
    for place, image in enumerate(images):
        square = fitted(QRectF(area.x() + place * pitch, area.y(), pitch - 4, area.height()), 1)
        draw_digit(pen, square, image)
        if place == 0:
            pen.box(square, line=colour, radius=0, width=1.5)


def draw_probabilities(pen: Pen, area: QRectF, chances: Floats, target: int, colour: str) -> None:
    pitch, floor = area.width() / DIGITS, area.bottom() - 16
    for digit, chance in enumerate(chances.tolist()):
        left, aimed = area.x() + digit * pitch, digit == target
        height = max(1.5, chance * (area.height() - 31))
        bar = QRectF(left + 2, floor - height, pitch - 4, height)
        pen.box(bar, colour if aimed else pen.theme.faint, radius=min(2, height / 2))
        shade = colour if aimed else pen.theme.muted
        pen.text(QRectF(left, floor, pitch, 16), str(digit), shade, SMALL, aimed, CENTRE)
        if chance == chances.max():
            above = QRectF(
                min(max(area.x(), left + pitch / 2 - 19), area.right() - 38), bar.top() - 15, 38, 14
            )
            pen.text(above, f"{chance:.0%}", shade, SMALL - 1, align=CENTRE)


def draw_terms(pen: Pen, area: QRectF, history: Sequence[View], steps: int, colour: str) -> None:
    """Each loss term's present value, and its curve so far, each on its own scale."""
    terms, line = np.array([view.terms for view in history]), area.height() / len(TERMS)
    for place, name in enumerate(TERMS):
        strip, course = (
            QRectF(area.x(), area.y() + place * line, area.width(), line),
            terms[:, place],
        )
        pen.text(strip, name, pen.theme.muted, SMALL)
        pen.text(
            strip, f"{course[-1]:,.{0 if course[-1] >= 100 else 1}f}", None, SMALL, align=RIGHT
        )
        plot, top = strip.adjusted(100, 3, -52, -3), course.max() or 1.0
        points = [
            QPointF(
                plot.x() + plot.width() * step / max(1, steps),
                plot.bottom() - plot.height() * value / top,
            )
            for step, value in enumerate(course.tolist())
        ]
        pen.line(points, colour, 1.2)


def draw_map(pen: Pen, area: QRectF, history: Sequence[View], target: int, colour: str) -> None:
    scene, theme = history[0].scene, pen.theme
    way = np.array([view.point for view in history])
    bounds = np.vstack([scene.points, way[:1], scene.prototype_point])
    low, extent, inner = bounds.min(axis=0), np.ptp(bounds, axis=0) + 1e-9, inset(area, 10)

    def places(points: Floats) -> list[QPointF]:
        shares = ((np.atleast_2d(points) - low) / extent).clip(0, 1).tolist()
        return [
            QPointF(inner.x() + x * inner.width(), inner.bottom() - y * inner.height())
            for x, y in shares
        ]

    pen.box(area, theme.tint(theme.faint, 0.1), radius=6)
    every = max(1, len(scene.points) // MAP_POINTS)
    points, labels = scene.points[::every], scene.labels[::every]
    pen.specks(places(points[labels != target]), theme.tint(theme.faint, 0.8), 2.5)
    pen.specks(places(points[labels == target]), theme.tint(colour, 0.55), 3.5)
    named: list[QPointF] = []
    for digit in sorted(np.unique(scene.labels).tolist(), key=lambda digit: digit != target):
        [at] = places(scene.points[scene.labels == digit].mean(axis=0))
        if any((at - other).manhattanLength() < 18 for other in named):
            continue
        named.append(at)
        shade = colour if digit == target else theme.muted
        pen.text(QRectF(at.x() - 10, at.y() - 10, 20, 20), str(digit), shade, 15, True, CENTRE)
    for at in places(scene.neighbour_points):
        pen.dot(at, 3, theme.card, colour, 1.3)
    pen.diamond(places(scene.prototype_point)[0], 7, colour)
    trail = places(way)
    pen.line(trail, theme.ink, 1.6)
    pen.dot(trail[0], 4, theme.card, theme.ink, 1.5)
    pen.dot(trail[-1], 4, theme.ink)


def metric_texts(result: DigitResult | None) -> list[tuple[str, str]]:
    if result is None:
        return [(label, "–") for label in ("Valid", *(metric.label for metric in DIGIT_METRICS))]
    values = [
        (metric.label, metric.text(getattr(result, metric.field))) for metric in DIGIT_METRICS
    ]
    return [("Valid", "yes" if result.valid else "no"), *values]


def draw_digit_metrics(pen: Pen, area: QRectF, result: DigitResult | None) -> None:
    rows = [[name, Cell(text, "bad" * (text == "no"))] for name, text in metric_texts(result)]
    draw_table(pen, area, Table(rows))
