"""A pack's figures, and the plot of its answers."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QRectF

from raccer.core.errors import InputError
from raccer.core.jobs import Job
from raccer.storage.disk import make_folder
from raccer.study.answers import Analysis
from raccer.study.building import FIGURES
from raccer.study.pack import (
    LABELS,
    PREDICTED,
    TARGETS,
    Pack,
    Screen,
    screens,
    state_of,
    study_world,
)
from raccer_explorer.export.files import Look, saving
from raccer_explorer.paint.decisions import Picture, Tile, draw_move
from raccer_explorer.paint.layout import SIZES, Figure, FigureOptions, plot, sheet
from raccer_explorer.paint.pen import Pen, draw_message, fitted
from raccer_explorer.paint.states import draw_state
from raccer_explorer.papers.agent_figures import tiles_figure
from raccer_explorer.papers.paint_charts import draw_rating_rows, draw_ratings


def screen_figure(screen: Screen) -> Figure:
    tiles = screen_tiles(screen)
    if screen.lesson is None:
        board = plot(lambda pen, area, _: tiles[0].picture(pen, area), aspect=1)
        return sheet(FigureOptions(SIZES["column"]), screen.title, board)
    return tiles_figure(screen.title, tiles, FigureOptions())


def ratings_figure(analysis: Analysis, options: FigureOptions) -> Figure:
    if not any(group.size for group in analysis.groups.values()):
        raise InputError("Nobody finished and passed the checks, so there are no ratings to plot.")
    is_narrow = options.size.is_narrow

    def draw(pen: Pen, area: QRectF, size: int) -> None:
        (draw_rating_rows if is_narrow else draw_ratings)(pen, area, analysis, size - 1)

    return sheet(options, "How the explanations were rated", plot(draw, 1 if is_narrow else 2.6))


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


def screen_tiles(screen: Screen) -> list[Tile]:
    world, lesson = study_world(), screen.lesson
    if lesson is None:
        boards = [screen.board] if screen.board else []
        return [Tile("", partial(draw_state, world=world, state=state_of(b))) for b in boards]
    state, action = state_of(lesson.state), world.read_action(lesson.action)
    picture: Picture = partial(draw_move, world=world, state=state, action=action)
    tiles = [Tile(f"It plays {lesson.action}", picture)]
    for target, board in zip(TARGETS, lesson.counterfactuals, strict=True):
        if board is None:
            picture = partial(_draw_already, target=target)
        else:
            picture = partial(draw_state, world=world, state=state_of(board), since=[state])
        tiles.append(Tile(f"It would {target}", picture))
    return tiles
