"""The agent's action, confidence and value in every cell: in a view, a figure and a slide."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from itertools import compress
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QColor

from raccer.agents.rules import holding
from raccer.core.agent import Agent
from raccer.core.board import BoardWorld
from raccer.core.english import counted
from raccer.core.jobs import Job
from raccer.core.world import State, World
from raccer.diagnosis.policy_map import Audit, Choice, PolicyMap, auditing, policy_map
from raccer.documents.diagnoses import Finding
from raccer.simulate.episodes import playing
from raccer_explorer.paint.board import Grid, draw_sprite
from raccer_explorer.paint.decisions import draw_arrow, score_name, signed, way_of
from raccer_explorer.paint.layout import Composed, Figure, FigureOptions, Part, Slide, beside
from raccer_explorer.paint.pen import CENTRE, SMALLEST_TYPE, Pen, inset, text_width
from raccer_explorer.paint.tables import Table, table
from raccer_explorer.paint.theme import SMALL

LEGEND_HEIGHT = 42
MAP_CELL = 72
"""The largest side of a cell on paper."""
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
    marked: Collection[int] = ()
    """The cells where a finding's conditions hold."""
    rule_action: int | None = None
    """What a rule plays in those cells. With None, they are the starts that fail more."""

    @property
    def lit_cells(self) -> list[int]:
        return [
            c for c, choice in self.choices.items() if choice.action == self.lit or c in self.marked
        ]


def mapping_finding(
    world: World, agent: Agent, finding: Finding | None, seeds: Sequence[int]
) -> Job[MapScene | None]:
    """The board of one of the failures, where a finding first holds or else near its end."""
    if not isinstance(world, BoardWorld) or agent.remembers or not seeds:
        return None
    conditions, names = finding.conditions if finding else (), dict(enumerate(world.inputs.names))
    if any(names.get(each.index) != each.name for each in conditions):
        return None  # A stored finding is about inputs that this world does not have.
    episode = yield from playing(world, agent, seeds[0])
    assert episode.inputs is not None
    step = (
        int(holding(conditions, episode.inputs[:-1]).argmax()) if conditions else episode.steps - 1
    )
    layout = tuple(episode.states[step])
    choices = policy_map(world, agent, layout)
    if not choices:
        return None
    inputs = [world.inputs.read(row) for row in world.observe([c.state for c in choices.values()])]
    marked = list(compress(choices, holding(conditions, np.array(inputs)))) if conditions else []
    action = finding.action if finding else None
    audits = (yield from auditing(world, agent, choices)) or {}
    return MapScene(world, layout, choices, agent.has_values, audits, None, marked, action)


def map_grid(world: BoardWorld, area: QRectF) -> Grid:
    return Grid(world, area.adjusted(0, 0, 0, -LEGEND_HEIGHT))


def draw_map(pen: Pen, area: QRectF, scene: MapScene, size: int = SMALL) -> None:
    """`size` is that of the legend's type."""
    world, theme = scene.world, pen.theme
    grid = map_grid(world, area)
    grid.draw_ground(pen)
    for cell in scene.lit_cells:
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
    line.translate(0, line.height())
    flaws = {"worse than optimal": False, "gets stuck": True}
    marks: dict[str, bool | None] = {}
    if scene.marked and scene.rule_action is not None:
        marks[f"the rule plays {scene.world.choices.label(scene.rule_action)}"] = None
    elif scene.marked:
        marks["more starts fail"] = None
    for text, stuck in flaws.items():
        if any(audit.stuck if stuck else audit.worse for audit in scene.audits.values()):
            marks[text] = stuck
    left = line.center().x() - sum(text_width(text, size) + 30 for text in marks) / 2
    for text, flaw in marks.items():
        if flaw is None:
            box = QRectF(left + 4, line.center().y() - 6, 12, 12)
            pen.box(box, pen.theme.tint(pen.theme.accent, 0.2), pen.theme.accent, 2, 1.5)
        else:
            _draw_flaw(pen, QPointF(left + 10, line.center().y()), 6, flaw)
        width = text_width(text, size) + 10
        pen.text(QRectF(left + 20, line.y(), width, line.height()), text, pen.theme.muted, size)
        left += width + 20


def map_part(scene: MapScene) -> Part:
    def lay_out(room: FigureOptions) -> Figure:
        width, height, size = room.size
        side = min(MAP_CELL, width / max(scene.world.columns, scene.world.rows))
        draw = partial(draw_map, scene=scene, size=size - 1)
        return Figure(width, height or side * scene.world.rows + LEGEND_HEIGHT, draw)

    return Part(lay_out, 1)


def map_title(scene: MapScene, agent_name: str) -> str:
    if scene.lit is None:
        return f"What {agent_name} plays in each cell"
    return f"When does {agent_name} play {scene.world.action_names[scene.lit]}?"


def map_slide(scene: MapScene, agent_name: str) -> Slide:
    counts = Counter(choice.action for choice in scene.choices.values())
    rows = [
        [name, f"in {counted(counts[action], 'cell')}" if counts[action] else "nowhere"]
        for action, name in enumerate(scene.world.action_names)
    ]
    played = table(Table(rows, ["It plays", ""], () if scene.lit is None else [scene.lit]))
    return Slide(
        map_title(scene, agent_name), Composed(lambda _: beside(map_part(scene), played, 0.7))
    )
