"""A pack's figures, and the plot of its answers."""

from pathlib import Path

from PySide6.QtCore import QRectF

from raccer.core.errors import InputError
from raccer.core.jobs import Job
from raccer.storage.disk import make_folder
from raccer.study.answers import Analysis
from raccer.study.building import FIGURES
from raccer.study.pack import LABELS, PREDICTED, Pack, Screen, screens
from raccer_explorer.export.files import Look, saving
from raccer_explorer.paint.layout import SIZES, Figure, FigureOptions, plot, sheet
from raccer_explorer.paint.pen import Pen
from raccer_explorer.papers.agent_figures import tiles_figure
from raccer_explorer.papers.paint_charts import draw_rating_rows, draw_ratings
from raccer_explorer.papers.paint_study import screen_tiles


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
