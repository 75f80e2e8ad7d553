"""The figures of the Digits workspace."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from PySide6.QtCore import QRectF

from raccer.digits.results import ENCODERS, Encoder, View
from raccer_explorer.drawing import digits
from raccer_explorer.drawing.pen import CENTRE, Pen
from raccer_explorer.figures.figure import TYPE, Figure, Frame
from raccer_explorer.figures.old_panels import WIDTH, Panel, panel_figure
from raccer_explorer.state.digit_inquiry import DigitRun

SIDE, GAP, HEADING = 116, 8, 24
FRAMES = 40


def comparison_figure(run: DigitRun) -> Figure:
    """At the playhead's step. Its frames go from the start to the answers."""
    row_height = HEADING + SIDE + 26
    last = run.last_step

    def draw(pen: Pen, area: QRectF, step: int = run.step) -> None:
        for place, encoder in enumerate(ENCODERS):
            top, colour = area.y() + place * row_height, pen.theme.method(digits.COLOUR_OF[encoder])
            result, view = (
                run.results.get(encoder) if step == last else None,
                run.frames[step][encoder],
            )
            image = result.counterfactual if result else view.image
            chances = result.probabilities if result else view.probabilities
            pen.text(
                QRectF(area.x(), top, WIDTH, HEADING), digits.TITLES[encoder], colour, TYPE, True
            )
            squares = [
                QRectF(area.x() + n * (SIDE + GAP), top + HEADING, SIDE, SIDE) for n in range(3)
            ]
            digits.draw_digit(pen, squares[0], run.original)
            digits.draw_digit(pen, squares[1], image)
            digits.draw_difference(pen, squares[2], run.original, image)
            first = run.frames[0][encoder].probabilities.argmax()
            captions = (f"Read as {first}", f"Read as {chances.argmax()}", "The change")
            for square, caption in zip(squares, captions, strict=True):
                pen.text(
                    QRectF(square.x(), square.bottom(), SIDE, 20), caption, None, TYPE, align=CENTRE
                )
            table = QRectF(squares[2].right() + 14, top + HEADING, 0, SIDE + 10)
            table.setRight(area.right())
            digits.draw_digit_metrics(pen, table, result, TYPE - 1)

    steps = np.unique(np.geomspace(1, last + 1, FRAMES).round().astype(int) - 1).tolist()
    frames = [Frame(partial(draw, step=step), 2000 if step == last else 140) for step in steps]
    return Figure(WIDTH, 2 * row_height - 4, draw, frames)


def maps_figure(run: DigitRun) -> Figure:
    def picture(encoder: Encoder, history: Sequence[View], pen: Pen, area: QRectF) -> None:
        digits.draw_map(pen, area, history, run.target, pen.theme.method(digits.COLOUR_OF[encoder]))

    panels = [
        Panel(
            digits.TITLES[encoder],
            partial(picture, encoder, [frame[encoder] for frame in run.frames[: run.step + 1]]),
            caption="○ start   ● now   ◆ prototype",
            method=digits.COLOUR_OF[encoder],
        )
        for encoder in ENCODERS
    ]
    return panel_figure(f"The way to a {run.target} in the code space", panels, 1, 2, side=WIDTH)


def metrics_table(run: DigitRun) -> list[list[str]]:
    columns = [digits.metric_texts(run.results.get(encoder)) for encoder in ENCODERS]
    rows = [[cells[0][0], *(value for _, value in cells)] for cells in zip(*columns, strict=True)]
    return [["Metric", *(digits.TITLES[encoder] for encoder in ENCODERS)], *rows]
