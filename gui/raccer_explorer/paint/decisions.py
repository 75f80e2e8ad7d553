"""One decision: its action marked on the board, and the scores behind it."""

import math

from PySide6.QtCore import QPointF, QRectF

from raccer.core.agent import softmax
from raccer.core.board import DIRECTIONS, BoardWorld
from raccer.core.world import State, World
from raccer.diagnosis.policy_map import Choice
from raccer_explorer.paint.board import Grid
from raccer_explorer.paint.pen import CENTRE, SMALLEST_TYPE, Pen, fitted, text_width
from raccer_explorer.paint.states import presenter_of, readings_height
from raccer_explorer.paint.tables import Cell, Table, draw_table
from raccer_explorer.paint.theme import BODY

READINGS_HEIGHT = 0.3
"""The room that a tile has for them, as a share of its width."""
MOST_FOR_READINGS, GAP = 0.5, 4
"""The share of a tile's height that they may take, and the gap above them."""
LEAST_WIDTH_FOR_READINGS = 110
_ARROW = ((0.5, 0), (0, 0.33), (0, 0.09), (-0.48, 0.09), (-0.48, -0.09), (0, -0.09), (0, -0.33))
"""Its corners, along and across the way that it points."""


def signed(value: float, decimals: int = 1) -> str:
    return f"{round(value, decimals) + 0.0:.{decimals}f}".replace("-", "−")


def way_of(world: BoardWorld, action: int) -> QPointF | None:
    if action >= len(world.moves):
        return None
    down, right = DIRECTIONS[world.moves[action]]
    return QPointF(right, down)


def draw_arrow(pen: Pen, centre: QPointF, way: QPointF, length: float, colour: str) -> None:
    x, y, across, down = centre.x(), centre.y(), way.x() * length, way.y() * length
    pen.polygon(
        [QPointF(x + a * across - b * down, y + a * down + b * across) for a, b in _ARROW], colour
    )


def draw_move(pen: Pen, area: QRectF, world: World, state: State, action: int | None) -> None:
    """A picture over its readings, or a board with an arrow for a move and else a tag."""
    presenter = presenter_of(world)
    readings = presenter.hides_readings(state) and presenter.readings(state)
    if readings and area.width() >= LEAST_WIDTH_FOR_READINGS:
        height = min(readings_height(readings, area.width()), MOST_FOR_READINGS * area.height())
        below = QRectF(area.x(), 0, area.width(), height)
        area = fitted(area.adjusted(0, 0, 0, -height - GAP), presenter.aspect(state))
        presenter.draw_readings(pen, below.translated(0, area.bottom() + GAP), state)
    presenter.draw(pen, area, state)
    if action is None or (board := presenter.board) is None:
        return
    if (cell := board.agent_cell(state)) is None:
        return
    grid = Grid(board, area)
    centre, colour = grid.cell(cell).center(), pen.theme.accent
    if (way := way_of(board, action)) is not None:
        reach = 0.72 if board.neighbour(cell, action) != cell else 0.3
        draw_arrow(pen, centre + way * grid.side * reach, way, grid.side * 0.5, colour)
        return
    grid.outline(pen, [cell], colour)
    name, size = world.action_names[action], max(SMALLEST_TYPE, round(grid.side * 0.18))
    tag = QRectF(0, 0, text_width(name, size, True) + size * 0.7, size * 1.35)
    above = -1 if cell >= board.columns else 1
    tag.moveCenter(centre + QPointF(0, above * (grid.side + tag.height()) * 0.46))
    tag.moveLeft(max(grid.area.left(), min(tag.left(), grid.area.right() - tag.width())))
    pen.box(tag, colour, radius=size * 0.35)
    pen.text(tag, name, pen.theme.card, size, True, CENTRE)


def draw_scores(pen: Pen, area: QRectF, world: World, choice: Choice, heading: str) -> None:
    """A row for each action: its share of the softmax as a bar, and its score."""
    rows: list[list[str | Cell]] = [
        [name, Cell(f"{share:.0%}", bar=share), signed(score, 2) if score > -math.inf else "masked"]
        for name, share, score in zip(
            world.action_names, softmax(choice.scores).tolist(), choice.scores.tolist(), strict=True
        )
    ]
    draw_table(pen, area, Table(rows, ["", "Confidence", heading], [choice.action]), BODY)


def score_name(has_values: bool) -> str:
    return "Q-value" if has_values else "Logit"


def tile_aspect(world: World, state: State) -> float:
    """Width over height of what `draw_move` draws, with room for readings under a picture.

    Call it in a job, where it loads the state's picture at once.
    """
    presenter = presenter_of(world)
    aspect = presenter.aspect(state)
    if not (presenter.hides_readings(state) and presenter.readings(state)):
        return aspect
    return 1 / (1 / aspect + READINGS_HEIGHT)
