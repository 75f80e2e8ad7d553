"""The agent's action, confidence and value in every cell."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QColor

from raccer.core.board import BoardWorld
from raccer.core.english import counted
from raccer.core.world import State
from raccer.diagnosis.policy_map import Audit, Choice, PolicyMap
from raccer_explorer.paint.board import Grid, draw_sprite
from raccer_explorer.paint.decisions import draw_arrow, score_name, signed, way_of
from raccer_explorer.paint.layout import Moment, Slide
from raccer_explorer.paint.pen import CENTRE, RIGHT, SMALLEST_TYPE, Pen, inset, text_width
from raccer_explorer.paint.theme import BODY, SMALL

LEGEND_HEIGHT = 42
ROOM_FOR_VALUES = 38
"""In a smaller cell, only the action and the confidence fit."""


class MapScene(NamedTuple):
    world: BoardWorld
    layout: State
    choices: PolicyMap
    has_values: bool
    audits: Mapping[int, Audit]
    lit: int | None
    """The action of "When does it play …?"."""


def map_grid(world: BoardWorld, area: QRectF) -> Grid:
    return Grid(world, area.adjusted(0, 0, 0, -LEGEND_HEIGHT))


def draw_map(pen: Pen, area: QRectF, scene: MapScene, size: int = SMALL) -> None:
    """`size` is that of the legend's type."""
    world, theme = scene.world, pen.theme
    grid = map_grid(world, area)
    grid.draw_ground(pen)
    for cell, choice in scene.choices.items():
        if choice.action == scene.lit:
            pen.box(inset(grid.cell(cell), 1), theme.tint(theme.accent, 0.2), radius=grid.side / 10)
            grid.outline(pen, [cell], theme.accent)
    for cell, kind in world.pieces(scene.layout):
        box = grid.cell(cell)
        if cell in scene.choices:
            box = QRectF(box.topLeft(), box.size() * 0.34).translated(2, 2)
        if kind != world.mover:
            draw_sprite(pen, box, kind)
    for cell, choice in scene.choices.items():
        box = grid.cell(cell)
        colour = theme.ink if scene.lit in (None, choice.action) else theme.muted
        _draw_choice(pen, box, world, choice, colour)
        if (audit := scene.audits.get(cell)) is not None:
            radius = max(4.5, box.width() * 0.1)
            corner = box.topRight() + QPointF(-1, 1) * radius * 1.4
            if audit.stuck:
                _draw_flaw(pen, corner, radius, stuck=True)
            if audit.worse:
                _draw_flaw(pen, corner + QPointF(0, box.height() * 0.53), radius, stuck=False)
    legend = QRectF(area.x(), grid.area.bottom() + 4, area.width(), LEGEND_HEIGHT - 4)
    _draw_legend(pen, legend, scene, size)


def _draw_choice(pen: Pen, box: QRectF, world: BoardWorld, choice: Choice, colour: str) -> None:
    side = box.width()
    has_room = side >= ROOM_FOR_VALUES
    centre = box.center() - QPointF(0, side * (0.11 if has_room else 0.05))
    if (way := way_of(world, choice.action)) is not None:
        draw_arrow(pen, centre, way, side * (0.32 if has_room else 0.5), colour)
    else:
        name, size = world.action_names[choice.action], max(SMALLEST_TYPE, round(side * 0.16))
        name = name if text_width(name, size, True) <= side else name[:2]
        line = QRectF(box.x(), centre.y() - size * 0.8, side, size * 2)
        pen.text(line, name, colour, size, True, CENTRE)
    if has_room:
        line = QRectF(box.x(), box.y() + side * 0.56, side, side * 0.26)
        size = max(SMALLEST_TYPE, round(side * 0.14))
        pen.text(line, signed(choice.value), pen.theme.muted, size, align=CENTRE)
    bar = QRectF(box.x() + side * 0.16, box.y() + side * 0.85, side * 0.68, max(2, side * 0.05))
    pen.painter.fillRect(bar, QColor(pen.theme.border))
    bar.setWidth(bar.width() * choice.confidence)
    pen.painter.fillRect(bar, QColor(colour))


def _draw_flaw(pen: Pen, at: QPointF, radius: float, stuck: bool) -> None:
    """A crossed disc for stuck, a triangle for worse than optimal."""
    if not stuck:
        corners = ((0, -1), (1.05, 0.85), (-1.05, 0.85))
        pen.polygon([at + QPointF(x, y) * radius for x, y in corners], pen.theme.orange)
        return
    pen.dot(at, radius, pen.theme.bad)
    for arm in (QPointF(0.4, 0.4) * radius, QPointF(0.4, -0.4) * radius):
        pen.line([at - arm, at + arm], pen.theme.card, radius * 0.28)


def _draw_legend(pen: Pen, area: QRectF, scene: MapScene, size: int) -> None:
    line = QRectF(area.x(), area.y(), area.width(), area.height() / 2)
    key = f"Arrow or name: action.  Number: {score_name(scene.has_values)}.  Bar: confidence."
    pen.text(line, key, pen.theme.muted, size, align=CENTRE)
    if not scene.audits:
        return
    line.translate(0, line.height())
    marks = {False: "worse than optimal", True: "gets stuck"}
    left = line.center().x() - sum(text_width(text, size) + 30 for text in marks.values()) / 2
    for stuck, text in marks.items():
        _draw_flaw(pen, QPointF(left + 10, line.center().y()), 6, stuck)
        width = text_width(text, size) + 10
        pen.text(QRectF(left + 20, line.y(), width, line.height()), text, pen.theme.muted, size)
        left += width + 20


MAP_KEY_WIDTH = 240


def map_slide(scene: MapScene, agent_name: str) -> Slide:
    names = scene.world.action_names
    counts = Counter(choice.action for choice in scene.choices.values())

    def draw(pen: Pen, area: QRectF, _: Moment) -> None:
        draw_map(pen, area.adjusted(0, 0, -MAP_KEY_WIDTH - 20, 0), scene, SMALL)
        height = min(36, area.height() / (len(names) + 2))
        line = QRectF(area.right() - MAP_KEY_WIDTH, area.y(), MAP_KEY_WIDTH - 30, height)
        pen.text(line.adjusted(8, 0, 0, 0), "It plays", pen.theme.muted, BODY + 1)
        for action, name in enumerate(names):
            line.translate(0, height)
            if lit := action == scene.lit:
                pen.box(line, pen.theme.tint(pen.theme.accent), pen.theme.accent)
            inner, cells = line.adjusted(8, 0, -8, 0), f"in {counted(counts[action], 'cell')}"
            pen.text(inner, name, None, BODY + 2, lit)
            pen.text(inner, cells if counts[action] else "nowhere", None, BODY + 2, lit, RIGHT)

    if scene.lit is None:
        return Slide(f"What {agent_name} plays in each cell", draw)
    return Slide(f"When does {agent_name} play {names[scene.lit]}?", draw)
