"""Each page of the Agent workspace as a figure."""

import math
from collections.abc import Mapping, Sequence
from functools import partial

from raccer.core.world import State, World
from raccer.text.metrics import METRICS, Summary
from raccer_explorer.diagnose.paint_policy_map import LEGEND_HEIGHT, MapScene, draw_map
from raccer_explorer.paint.decisions import Tile
from raccer_explorer.paint.layout import SIZES, Figure, FigureOptions, Part, sheet
from raccer_explorer.paint.panels import Observations, Panel, panels
from raccer_explorer.paint.tables import table
from raccer_explorer.papers.paint_charts import draw_metric_bars, methods_table

MOST_LISTED = 8
"""States on a page, where each stands above its observation. The other sizes hold half."""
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


def tiles_figure(title: str, tiles: Sequence[Tile], options: FigureOptions) -> Figure:
    """Of square pictures."""
    shown = [Panel(tile.title, tile.picture, "", tile.caption) for tile in tiles]
    return sheet(options, title, panels(shown, aspect=1, least_width=90))


def states_figure(
    title: str,
    world: World,
    tiles: Sequence[Tile],
    states: Sequence[State | None],
    options: FigureOptions,
    key: str = "",
    since: State | None = None,
) -> Figure:
    """A gallery, with the state of each tile that has one. What differs `since` is marked.

    `key` explains the tiles' words to a reader who has not seen the window.
    """
    seen = Observations(world, [state for state in states if state is not None])
    shown = [Panel(tile.title, tile.picture, "", tile.caption) for tile in tiles]
    notes = [key]
    if not seen.is_board:
        most = MOST_LISTED if options.size == SIZES["page"] else MOST_LISTED // 2
        shown = [
            panel
            if state is None
            else panel._replace(picture=seen.picture(state), lines=seen.lines(state, since))
            for panel, state in zip(shown[:most], states, strict=False)
        ]
        notes += [f"These are the first {most} of {len(tiles)}."] * (len(tiles) > most)
    grid = panels(shown, seen.aspect, least_width=90 if seen.is_board else 125)
    return sheet(options, title, seen.keyed(grid, "the original state", " ".join(notes)))


def table_figure(
    title: str, rows: Sequence[Sequence[str]], methods: Sequence[str], options: FigureOptions
) -> Figure:
    return sheet(options, title, table(methods_table(rows, methods), optional=False))


def metrics_figure(title: str, summaries: Mapping[str, Summary], options: FigureOptions) -> Figure:
    def lay_out(room: FigureOptions) -> Figure:
        width, height, size = room.size
        columns = 2 if room.size.is_narrow else 4
        needed = math.ceil(len(METRICS) / columns) * (30 + (size + 4) * len(summaries))
        draw = partial(draw_metric_bars, summaries=summaries, columns=columns, size=size - 1)
        return Figure(width, max(needed, min(height or 0, 1.8 * needed)), draw)

    return sheet(options, title, Part(lay_out, 1))
