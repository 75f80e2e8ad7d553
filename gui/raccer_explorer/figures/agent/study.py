"""A pack's figures, and the plot of its answers."""

from functools import partial
from pathlib import Path

from raccer.core.errors import InputError
from raccer.core.jobs import Job
from raccer.storage.disk import make_folder
from raccer.study.analysis import Analysis
from raccer.study.building import FIGURES
from raccer.study.pack import LABELS, Pack
from raccer.study.script import PREDICTED, Screen, screens
from raccer_explorer.drawing.agent.charts import draw_ratings
from raccer_explorer.drawing.agent.study import screen_tiles
from raccer_explorer.figures.agent.layouts import headed, tiles_figure
from raccer_explorer.figures.figure import Figure
from raccer_explorer.figures.files import Look, saving
from raccer_explorer.figures.old_panels import WIDTH


def screen_figure(screen: Screen) -> Figure:
    tiles = screen_tiles(screen)
    if screen.lesson is None:
        return headed(screen.title, 260, 260, tiles[0].picture)
    return tiles_figure(screen.title, tiles, 1.0, 3)


def ratings_figure(analysis: Analysis) -> Figure:
    if not any(group.size for group in analysis.groups.values()):
        raise InputError("Nobody finished and passed the checks, so there are no ratings to plot.")
    picture = partial(draw_ratings, analysis=analysis)
    return headed("How the explanations were rated", WIDTH + 20, 270, picture)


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
