"""Each page of the Agent workspace as a figure."""

from collections.abc import Mapping, Sequence
from functools import partial

from PySide6.QtCore import QRectF

from raccer.behaviour.episodes import Episode
from raccer.core.world import World
from raccer.reporting.summary import Summary
from raccer_explorer.drawing.agent.charts import TABLE_LINE, draw_metric_bars, draw_table
from raccer_explorer.drawing.agent.choices import Picture, Tile, draw_move
from raccer_explorer.drawing.agent.policy_map import LEGEND_HEIGHT, MapScene, draw_map
from raccer_explorer.drawing.agent.timeline import draw_timeline
from raccer_explorer.drawing.pen import Pen
from raccer_explorer.drawing.states import aspect_of
from raccer_explorer.figures.figure import TYPE, Figure
from raccer_explorer.figures.old_panels import WIDTH, Panel, panel_figure

HEADING = 28


def headed(heading: str, width: float, height: float, picture: Picture) -> Figure:
    def draw(pen: Pen, area: QRectF) -> None:
        pen.text(QRectF(area.x(), area.y(), width, 20), heading, None, TYPE + 1, True)
        picture(pen, area.adjusted(0, HEADING, 0, 0))

    return Figure(width, height + HEADING, draw)


def map_figure(heading: str, scene: MapScene) -> Figure:
    world = scene.world
    width = min(WIDTH, max(400, world.columns * 70))
    height = min(WIDTH, width * world.rows / world.columns) + LEGEND_HEIGHT
    return headed(heading, width, height, partial(draw_map, scene=scene))


def timeline_figure(heading: str, world: World, episode: Episode, has_values: bool) -> Figure:
    picture = partial(
        draw_timeline, world=world, episode=episode, has_values=has_values, place=None
    )
    return headed(heading, WIDTH, 330, picture)


def steps_figure(heading: str, world: World, episode: Episode, first: int, count: int) -> Figure:
    tiles = []
    for place in range(first, min(first + count, len(episode.moves))):
        state, move = episode.choices[place].state, episode.moves[place]
        picture = partial(draw_move, world=world, state=state, action=move.action)
        title = f"{place + 1}. {world.action_names[move.action]}"
        tiles.append(Tile(title, picture, "your move" if move.by_user else ""))
    return tiles_figure(heading, tiles, aspect_of(world, episode.choices[0].state))


def tiles_figure(heading: str, tiles: Sequence[Tile], aspect: float, columns: int = 4) -> Figure:
    panels = [Panel(tile.title, tile.picture, "", tile.caption) for tile in tiles]
    return panel_figure(heading, panels, aspect, columns)


def table_figure(heading: str, rows: Sequence[Sequence[str]], methods: Sequence[str]) -> Figure:
    picture = partial(draw_table, rows=rows, methods=methods, size=TYPE)
    width = min(WIDTH, 180 + 110 * len(rows[0][1:]))
    return headed(heading, max(380, width), TABLE_LINE * len(rows), picture)


def metrics_figure(heading: str, summaries: Mapping[str, Summary]) -> Figure:
    picture = partial(draw_metric_bars, summaries=summaries, columns=2, size=TYPE - 1)
    return headed(heading, WIDTH, 4 * (32 + 19 * len(summaries)), picture)
