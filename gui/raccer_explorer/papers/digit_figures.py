"""The figures of the Digits workspace."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from PySide6.QtCore import QRectF

from raccer.digits.results import ENCODERS, Encoder, View
from raccer_explorer.paint.layout import Figure, FigureOptions, caption, sheet
from raccer_explorer.paint.panels import Panel, panels
from raccer_explorer.paint.pen import Pen
from raccer_explorer.paint.tables import Cell, Table, table
from raccer_explorer.papers import paint_digits as digits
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
