"""Both encoders' searches for a digit: their drawings, plots, figures and slide."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor, QImage, QPaintEngine, QPainter

from raccer.core.arrays import Floats
from raccer.core.jobs import Job, Progress, relayed
from raccer.digits.api import compare_encoders
from raccer.digits.datasets import DIGITS, Pixels
from raccer.digits.results import ENCODERS, TERMS, DigitResult, Encoder, Scene, View, metric_rows
from raccer.text.wording import short_percent
from raccer.whynot.registry import EXACT, PROTOTYPE
from raccer_explorer.paint.layout import (
    Composed,
    Figure,
    FigureOptions,
    Moment,
    Part,
    Slide,
    caption,
    sheet,
)
from raccer_explorer.paint.panels import Panel, panels
from raccer_explorer.paint.pen import CENTRE, Pen, fitted
from raccer_explorer.paint.plot_view import draw_plot
from raccer_explorer.paint.plots import Curve, Dots, Label, Lane, Mark, Plot
from raccer_explorer.paint.tables import Cell, Table, table
from raccer_explorer.paint.theme import SMALL

FRAMES = 40
SECONDS, EASING = 6.0, 2.5
TITLES = {"supervised": "Supervised autoencoder", "plain": "Plain autoencoder"}
COLOUR_OF = {"supervised": PROTOTYPE.colour, "plain": EXACT.colour}
"""Each encoder borrows a method's colour."""
TERM_COLOURS = ("ink", "accent", "orange", "good", "pink")
MAP_POINTS = 700


class DigitRun:
    """Every step of both searches. The worker appends, and the window reads."""

    def __init__(self, original: Pixels, target: int) -> None:
        self.original, self.target = original, target
        self.frames: list[dict[Encoder, View]] = []
        self.results: dict[Encoder, DigitResult] = {}
        self.step = 0

    @property
    def last_step(self) -> int:
        return max(0, len(self.frames) - 1)

    @property
    def reading(self) -> tuple[int, float]:
        """The digit that the classifier reads in the original, and its probability."""
        chances = self.frames[0][ENCODERS[0]].probabilities
        return int(chances.argmax()), float(chances.max())

    def history(self, encoder: Encoder, step: int) -> list[View]:
        return [frame[encoder] for frame in self.frames[: step + 1]]

    def state(self, encoder: Encoder, step: int) -> tuple[Pixels, Floats]:
        """The image and its probabilities. At the last step, they are the answer's."""
        if step == self.last_step and (result := self.results.get(encoder)):
            return result.counterfactual, result.probabilities
        view = self.frames[step][encoder]
        return view.image, view.probabilities

    def seek(self, step: int) -> None:
        self.step = max(0, min(step, self.last_step))

    def recording(self, closest: bool) -> Job[dict[Encoder, DigitResult]]:
        def keep(progress: Progress) -> Progress:
            if isinstance(progress.detail, dict):
                self.frames.append(progress.detail)
            return progress

        return relayed(compare_encoders(self.original, self.target, closest), keep)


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
            pen.text(above, short_percent(chance), shade, SMALL - 1, align=CENTRE)


def terms_plot(history: Sequence[View]) -> Plot:
    """The terms differ a thousandfold, so each is shown as a share of its own largest value."""
    steps, terms = np.arange(len(history)), np.array([view.terms for view in history])
    curves = [
        Curve(
            steps,
            100 * values / (values.max() or 1),
            dashed=place % 2 == 1,
            colour=TERM_COLOURS[place],
            name=name,
            notes=[f"{name} at step {step}: {value:,.1f}" for step, value in enumerate(values)],
        )
        for place, (name, values) in enumerate(zip(TERMS, terms.T, strict=True))
    ]
    return Plot([Lane("", curves, (-3, 103))], "Step", whole_x=True)


def codes_plot(history: Sequence[View], target: int, colour: str) -> Plot:
    """The search's way among the codes of known digits, on their two principal axes."""
    scene, (across, up) = history[0].scene, np.transpose([view.point for view in history])
    every = max(1, len(scene.points) // MAP_POINTS)
    points, labels = scene.points[::every], scene.labels[::every]
    marks: list[Mark] = []
    for chosen, shade, size in ((labels != target, "faint", 2.5), (labels == target, colour, 3.5)):
        x, y = points[chosen].T
        notes = [f"A known {digit}" for digit in labels[chosen]]
        marks.append(Dots(x, y, size=size, colour=shade, strength=0.65, notes=notes))
    named: list[Floats] = []
    for digit in sorted(np.unique(scene.labels).tolist(), key=lambda digit: digit != target):
        at = scene.points[scene.labels == digit].mean(axis=0)
        if all(np.abs((at - other) / np.ptp(points, axis=0)).sum() > 0.1 for other in named):
            named.append(at)
            marks.append(
                Label(at[0], at[1], str(digit), colour=colour if digit == target else "ink")
            )
    (x, y), prototype = scene.neighbour_points.T, scene.prototype_point.ravel()
    marks += [
        Dots(x, y, "ring", 6, colour=colour),
        Dots(prototype[0], prototype[1], "diamond", 12, colour=colour, notes=["The prototype"]),
        Curve(across, up),
        Dots(across[0], up[0], "ring", 8, notes=["The start"]),
        Dots(across[-1], up[-1], "dot", 8, notes=["Now"]),
    ]
    return Plot([Lane("", marks)], zooms_y=True)


def comparison_figure(run: DigitRun, step: int, options: FigureOptions) -> Figure:
    """At a step of the search. Its frames go from the start to the answers."""
    last, first_read = run.last_step, run.reading[0]

    is_narrow = options.size.is_narrow
    original = Panel(
        "Original", partial(draw_digit, pixels=run.original), "", f"Read as {first_read}"
    )

    def pair(encoder: Encoder, at: int) -> list[Panel]:
        image, chances = run.state(encoder, at)
        changed = partial(draw_digit, pixels=image)
        difference = partial(draw_difference, before=run.original, after=image)
        title, colour = TITLES[encoder], COLOUR_OF[encoder]
        return [
            Panel(title, changed, "", f"Read as {chances.argmax()}", colour),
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
        rows, colours = comparison_rows(run), [COLOUR_OF[each] for each in ENCODERS]
        down = Table(rows[1:], ["", *map(Cell, rows[0][1:], colours)])
        header, *across = zip(["", *rows[0][1:]], *rows[1:], strict=True)
        parts.append(table(down if is_narrow else Table(across, header)))
    key = caption("In a change, strong blue is added ink and pale orange is removed ink.", True)
    return sheet(options, f"The digit is read as {first_read}. Why not {run.target}?", *parts, key)


def maps_figure(run: DigitRun, step: int, options: FigureOptions) -> Figure:
    def panel(encoder: Encoder) -> Panel:
        codes = codes_plot(run.history(encoder, step), run.target, COLOUR_OF[encoder])
        draw = partial(draw_plot, plot=codes, size=options.size.type_size)
        return Panel(TITLES[encoder], draw, colour=COLOUR_OF[encoder])

    shown = list(map(panel, ENCODERS))
    maps = [panels(shown, aspect=1, largest=320)]
    if options.size.is_narrow:
        maps = [panels([panel], aspect=1.5, largest=320) for panel in shown]
    key = caption("Specks are images. ○ start, ● now, ◆ prototype.", muted=True)
    return sheet(options, f"The way to the digit {run.target} in the code space", *maps, key)


def comparison_rows(run: DigitRun) -> list[list[str]]:
    results = [run.results.get(encoder) for encoder in ENCODERS]
    return [["Metric", *(TITLES[encoder] for encoder in ENCODERS)], *metric_rows(results)]


def digits_slide(run: DigitRun) -> Slide:
    last, first = run.last_step, run.frames[0][ENCODERS[0]].probabilities

    def panel(title: str, colour: str, image: Pixels, chances: Floats) -> Panel:
        def draw(pen: Pen, area: QRectF) -> None:
            draw_digit(pen, QRectF(area.x(), area.y(), area.width(), area.width()), image)
            bars = area.adjusted(0, area.width(), 0, 0)
            draw_probabilities(pen, bars, chances, run.target, pen.theme.named(colour))

        return Panel(title, draw, f"Read as {chances.argmax()}", colour=colour)

    def at(moment: Moment) -> Part:
        step = min(int(moment.position), last)
        shown = [panel(TITLES[each], COLOUR_OF[each], *run.state(each, step)) for each in ENCODERS]
        return panels([panel("Original", "ink", run.original, first), *shown], aspect=0.75)

    title = f"The digit is read as {first.argmax()}. Why not {run.target}?"
    return Slide(title, Composed(at), last, SECONDS, EASING, long_step=10)
