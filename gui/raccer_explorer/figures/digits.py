"""The figures of the Digits workspace."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from PySide6.QtCore import QRectF

from raccer.digits.results import ENCODERS, Encoder, View
from raccer_explorer.drawing import digits
from raccer_explorer.drawing.pen import Pen
from raccer_explorer.figures.figure import Figure, FigureOptions
from raccer_explorer.figures.panels import Panel, panels
from raccer_explorer.figures.sheet import beside, caption, sheet, stack
from raccer_explorer.figures.tables import Table, table
from raccer_explorer.state.digit_inquiry import DigitRun

FRAMES = 40


def comparison_figure(run: DigitRun, step: int, options: FigureOptions) -> Figure:
    """At a step of the search. Its frames go from the start to the answers."""
    last, first_read = run.last_step, run.frames[0][ENCODERS[0]].probabilities.argmax()

    def row(encoder: Encoder, at: int) -> list[Panel]:
        result, view = run.results.get(encoder) if at == last else None, run.frames[at][encoder]
        image = result.counterfactual if result else view.image
        read = (result.probabilities if result else view.probabilities).argmax()
        original = partial(digits.draw_digit, pixels=run.original)
        changed = partial(digits.draw_digit, pixels=image)
        difference = partial(digits.draw_difference, before=run.original, after=image)
        return [
            Panel("Original", original, caption=f"Read as {first_read}"),
            Panel(
                digits.TITLES[encoder], changed, "", f"Read as {read}", digits.COLOUR_OF[encoder]
            ),
            Panel("The change", difference),
        ]

    steps = np.unique(np.geomspace(1, last + 1, FRAMES).round().astype(int) - 1).tolist()
    rows = [
        panels(
            row(encoder, step),
            aspect=1,
            least_width=80,
            moments=[(row(encoder, at), 2000 if at == last else 140) for at in steps],
            largest=120,
        )
        for encoder in ENCODERS
    ]
    parts = [stack(*rows)]
    if step == last:
        numbers = table(Table(metrics_table(run), [digits.COLOUR_OF[each] for each in ENCODERS]))
        parts = [*parts, numbers] if options.size.is_narrow else [beside(parts[0], numbers, 0.58)]
    key = caption("In the change, strong blue is added ink and pale orange is removed ink.", True)
    return sheet(options, f"It reads a {first_read}. Why not a {run.target}?", *parts, key)


def maps_figure(run: DigitRun, step: int, options: FigureOptions) -> Figure:
    def picture(encoder: Encoder, history: Sequence[View], pen: Pen, area: QRectF) -> None:
        digits.draw_map(pen, area, history, run.target, pen.theme.method(digits.COLOUR_OF[encoder]))

    shown = [
        Panel(
            digits.TITLES[encoder],
            partial(picture, encoder, [frame[encoder] for frame in run.frames[: step + 1]]),
            method=digits.COLOUR_OF[encoder],
        )
        for encoder in ENCODERS
    ]
    return sheet(
        options,
        f"The way to a {run.target} in the code space",
        panels(shown, aspect=1, largest=320),
        caption("Each speck is an image.  ○ start   ● the search's image   ◆ prototype", True),
    )


def metrics_table(run: DigitRun) -> list[list[str]]:
    columns = [digits.metric_texts(run.results.get(encoder)) for encoder in ENCODERS]
    rows = [[cells[0][0], *(value for _, value in cells)] for cells in zip(*columns, strict=True)]
    return [["Metric", *(digits.TITLES[encoder] for encoder in ENCODERS)], *rows]
