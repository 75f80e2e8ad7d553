"""Each page of the Agent workspace as a figure."""

import math
from collections.abc import Mapping, Sequence
from functools import partial

from raccer.reporting.metrics import METRICS
from raccer.reporting.summary import Summary
from raccer_explorer.drawing.agent.charts import draw_metric_bars
from raccer_explorer.drawing.agent.choices import Tile
from raccer_explorer.drawing.agent.policy_map import LEGEND_HEIGHT, MapScene, draw_map
from raccer_explorer.figures.figure import Figure, FigureOptions
from raccer_explorer.figures.panels import Panel, panels
from raccer_explorer.figures.sheet import Part, caption, sheet
from raccer_explorer.figures.tables import Table, table

MAP_CELL = 72
"""The largest side of a cell on paper."""


def map_figure(title: str, scene: MapScene, options: FigureOptions) -> Figure:
    world = scene.world

    def lay_out(room: FigureOptions) -> Figure:
        width, height, size = room.size
        side = min(MAP_CELL, width / max(world.columns, world.rows))
        draw = partial(draw_map, scene=scene, size=size - 1)
        return Figure(width, height or side * world.rows + LEGEND_HEIGHT, draw)

    return sheet(options, title, Part(lay_out, 1))


def tiles_figure(
    title: str, tiles: Sequence[Tile], aspect: float, options: FigureOptions, key: str = ""
) -> Figure:
    """`key` explains the tiles' words to a reader who has not seen the window."""
    shown = [Panel(tile.title, tile.picture, "", tile.caption) for tile in tiles]
    grid = panels(shown, aspect, least_width=90 if aspect == 1 else 130)
    return sheet(options, title, grid, caption(key, muted=True))


def table_figure(
    title: str, rows: Sequence[Sequence[str]], methods: Sequence[str], options: FigureOptions
) -> Figure:
    return sheet(options, title, table(Table(rows, methods), optional=False))


def metrics_figure(title: str, summaries: Mapping[str, Summary], options: FigureOptions) -> Figure:
    def lay_out(room: FigureOptions) -> Figure:
        width, height, size = room.size
        columns = 2 if room.size.is_narrow else 4
        needed = math.ceil(len(METRICS) / columns) * (30 + (size + 4) * len(summaries))
        draw = partial(draw_metric_bars, summaries=summaries, columns=columns, size=size - 1)
        return Figure(width, max(needed, min(height or 0, 1.8 * needed)), draw)

    return sheet(options, title, Part(lay_out, 1))
