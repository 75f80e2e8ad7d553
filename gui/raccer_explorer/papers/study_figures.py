"""What a participant of the study sees, a pack's figures, and the plot of its answers."""

from functools import partial
from pathlib import Path
from statistics import fmean

import numpy as np
from PySide6.QtCore import QRectF

from raccer.core.errors import InputError
from raccer.core.jobs import Job
from raccer.storage.disk import make_folder
from raccer.study.answers import Analysis
from raccer.study.building import FIGURES
from raccer.study.pack import (
    LABELS,
    PREDICTED,
    RATINGS,
    TARGETS,
    Pack,
    Screen,
    screens,
    state_of,
    study_world,
)
from raccer.whynot.registry import described_method
from raccer_explorer.export.files import Look, saving
from raccer_explorer.paint.decisions import draw_move
from raccer_explorer.paint.layout import SIZES, Figure, FigureOptions, Picture, plot, sheet
from raccer_explorer.paint.panels import Panel, panels
from raccer_explorer.paint.pen import Pen, draw_message, fitted
from raccer_explorer.paint.plot_view import draw_plot
from raccer_explorer.paint.plots import Boxes, Lane, Plot
from raccer_explorer.paint.states import presenter_of


def screen_figure(screen: Screen) -> Figure:
    size = SIZES["column" if screen.lesson is None else "page"]
    return sheet(
        FigureOptions(size), screen.title, panels(screen_panels(screen), 1, 90, largest=300)
    )


def ratings_plot(analysis: Analysis, lying: bool = False) -> Plot:
    """The paper's Figure 3. The methods' bars differ in strength, so that they do in grey too."""
    groups = {method: group for method, group in analysis.groups.items() if group.size}
    width, marks = 0.76 / max(2, len(groups)), []
    for order, (name, group) in enumerate(groups.items()):
        method, means = described_method(name), [fmean(group.scores[each]) for each in RATINGS]
        start = np.arange(len(RATINGS)) + (order - len(groups) / 2) * width
        across, along = (start, start + 0.9 * width), (0, means)
        marks.append(
            Boxes(
                *(along if lying else across),
                *(across if lying else along),
                colour=method.colour,
                strength=(1, 0.35, 0.65, 0.18)[order],
                name=f"{method.short_title} (n = {group.size})",
                notes=[f"{each}: {mean:.2f}" for each, mean in zip(RATINGS, means, strict=True)],
            )
        )
    if lying:
        return Plot([Lane("", marks, rows=RATINGS)], "Mean rating, from 1 to 5", (0, 5.1))
    names: dict[float, str] = dict(enumerate(RATINGS))
    return Plot(
        [Lane("Mean, 1 to 5", marks, (0, 5.1))], x=(-0.5, len(RATINGS) - 0.5), x_names=names
    )


def ratings_figure(analysis: Analysis, options: FigureOptions) -> Figure:
    if not any(group.size for group in analysis.groups.values()):
        raise InputError("Nobody finished and passed the checks, so there are no ratings to plot.")
    bars = ratings_plot(analysis, lying := options.size.is_narrow)
    part = plot(lambda pen, area, size: draw_plot(pen, area, bars, size), 1 if lying else 2.6)
    return sheet(options, "How the explanations were rated", part)


def saving_pack_figures(pack: Pack, folder: Path) -> Job[None]:
    shown = screens(pack)
    names = [
        f"learn-{label.lower()}-{place + 1}"
        for label, part in zip(LABELS, pack.parts, strict=True)
        for place in range(len(part.lessons))
    ]
    named = dict(zip(names, (screen for screen in shown if screen.lesson), strict=True))
    named |= {screen.question: screen for screen in shown if screen.question in PREDICTED}
    for name, screen in named.items():
        path = make_folder(folder / FIGURES) / f"{name}.png"
        yield from saving(screen_figure(screen), path, Look(dpi=192))


def _draw_already(pen: Pen, area: QRectF, target: str) -> None:
    draw_message(pen, fitted(area, 1), "No change needed", f"It plays {target} here already.")


def screen_panels(screen: Screen) -> list[Panel]:
    """They look the same whichever method made them."""
    world, lesson = study_world(), screen.lesson
    if lesson is None:
        boards = [screen.board] if screen.board else []
        return [Panel("", partial(presenter_of(world).draw, state=state_of(b))) for b in boards]
    state, action = state_of(lesson.state), world.read_action(lesson.action)
    picture: Picture = partial(draw_move, world=world, state=state, action=action)
    tiles = [Panel(f"It plays {lesson.action}", picture)]
    for target, board in zip(TARGETS, lesson.counterfactuals, strict=True):
        if board is None:
            picture = partial(_draw_already, target=target)
        else:
            picture = partial(presenter_of(world).draw, state=state_of(board), before=state)
        tiles.append(Panel(f"It would {target}", picture))
    return tiles
