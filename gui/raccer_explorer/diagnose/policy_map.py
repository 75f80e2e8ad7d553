"""The policy map, beside the layout that it follows."""

import time
from functools import partial

from msgspec.structs import replace
from PySide6.QtCore import QPointF, QRectF, Qt, QTimer, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent, QShowEvent
from PySide6.QtWidgets import QGridLayout, QPushButton, QWidget

from raccer.api.demos import page_about
from raccer.api.reopening import Subject
from raccer.core.agent import Agent
from raccer.core.board import DIRECTIONS, BoardWorld
from raccer.core.english import counted
from raccer.core.jobs import Job, Progress, as_job
from raccer.core.world import State
from raccer.diagnosis.policy_map import Audit, PolicyMap, auditing, policy_map
from raccer.simulate.graph import why_not_listed
from raccer.text.wording import percent
from raccer_explorer.diagnose.paint_policy_map import (
    MapScene,
    draw_map,
    map_grid,
    map_part,
    map_slide,
    map_title,
)
from raccer_explorer.explain.state_card import StateCard
from raccer_explorer.paint.decisions import draw_move, draw_scores, score_name
from raccer_explorer.paint.layout import FigureChoice, offer, sheet
from raccer_explorer.paint.pen import Pen, dim
from raccer_explorer.paint.states import presenter_of
from raccer_explorer.shell.controls import (
    Canvas,
    Card,
    button,
    clear,
    column,
    fix_size,
    label,
    literal,
    panel,
    row,
)
from raccer_explorer.shell.jobs import POLL_MS, Priority, ShownValue
from raccer_explorer.shell.workspace import AppState, Shown

WORKSPACE = "Diagnose"
MAPPING, AUDIT = "policy map", "map audit"
PAUSE_SECONDS = 0.1


def _auditing_after_a_pause(
    world: BoardWorld, agent: Agent, choices: PolicyMap
) -> Job[dict[int, Audit] | None]:
    """The pause lets the next edit of a drag cancel the audit before it slows a frame."""
    time.sleep(PAUSE_SECONDS)
    yield Progress("Waiting", 0, 1)
    return (yield from auditing(world, agent, choices))


class MapView(Canvas):
    pointed = Signal()
    """At `cell`."""
    picked = Signal(object, object)
    """A cell's state, and the action to ask about there or None."""

    def __init__(self) -> None:
        super().__init__()
        self.map: ShownValue[MapScene] = ShownValue(self, self.update)
        self.cell = 0
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setMouseTracking(True)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setAccessibleName("Policy map. Arrows move, and Enter explains the cell.")

    @property
    def scene(self) -> MapScene | None:
        """The map on screen, which follows an edit by a moment."""
        return self.map.shown

    def cell_centre(self, cell: int) -> QPointF:
        return (
            map_grid(self.scene.world, self.area()).cell(cell).center() if self.scene else QPointF()
        )

    def draw(self, pen: Pen, area: QRectF) -> None:
        if self.scene is not None:
            dim(pen, self.map.dimmed)
            draw_map(pen, area, self.scene)
            grid, colour = map_grid(self.scene.world, area), pen.theme.ink
            box = grid.cell(self.cell).adjusted(-1, -1, 1, 1)
            pen.box(box, line=colour, radius=grid.side / 10, width=2.5 if self.hasFocus() else 1.2)

    def _point_at(self, cell: int | None) -> bool:
        if self.scene is None or cell is None or cell not in self.scene.choices:
            return False
        if cell != self.cell:
            self.cell = cell
            self.update()
            self.pointed.emit()
        return True

    def _pick(self) -> None:
        """Asks about the highlighted action, or a rule's, or else about the optimal one."""
        if (scene := self.map.current) is not None:
            choice, audit = scene.choices[self.cell], scene.audits.get(self.cell)
            ruled = scene.rule_action if self.cell in scene.marked else None
            wishes = (scene.lit, ruled, audit.best if audit and audit.worse else None)
            target = next((wish for wish in wishes if wish not in (None, choice.action)), None)
            self.picked.emit(choice.state, target)

    def show_scene(self, scene: MapScene) -> None:
        """With the pointer on the agent's own cell."""
        here = scene.world.agent_cell(scene.layout)
        self.cell = (
            here if here is not None and here in scene.choices else min(scene.choices, default=0)
        )
        self.map.set(scene)
        self.update()

    def _cell_under(self, event: QMouseEvent) -> int | None:
        scene = self.scene
        return map_grid(scene.world, self.area()).cell_at(self.point(event)) if scene else None

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._point_at(self._cell_under(event))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self._point_at(self._cell_under(event)):
            self._pick()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key = Qt.Key
        arrows = (key.Key_Right, key.Key_Down, key.Key_Left, key.Key_Up)
        if self.scene is not None and event.key() in arrows:
            world = self.scene.world
            down, right = list(DIRECTIONS.values())[arrows.index(key(event.key()))]
            row, column = divmod(self.cell, world.columns)
            for far in range(1, max(world.rows, world.columns)):
                y, x = (row + down * far) % world.rows, (column + right * far) % world.columns
                if self._point_at(y * world.columns + x):
                    break
        elif event.key() in (key.Key_Return, key.Key_Enter, key.Key_Space):
            if self._point_at(self.cell):
                self._pick()
        else:
            super().keyPressEvent(event)


class MapPane(QWidget):
    """It runs jobs only while it is visible, and maps again when it is next shown."""

    def __init__(self, app: AppState) -> None:
        super().__init__()
        self.app, self._outdated = app, True
        self.build, self.view = StateCard(app.stage), MapView()
        self.actions_asked: list[QPushButton] = []
        self._action_grid, self._lit = QGridLayout(), ""
        self.answer, self.verdict = label(role="muted", wrap=True), label(role="muted")
        self.cell_title, self.cell_words = label(role="title"), label(wrap=True)
        self.cell_words.setAlignment(Qt.AlignmentFlag.AlignTop)
        for words, lines in ((self.answer, 2), (self.cell_words, 4)):
            fix_size(words, height=(words.fontMetrics().height() + 1) * lines)
        self._cell = Canvas(self._draw_cell)
        ask = Card(label("2  Ask “when does it play …?”", "title"), self._action_grid, self.answer)
        heading = row(label("3  Read the map", "title"), None, self.verdict)
        left, cell = (
            column((self.build, 1), ask),
            column(self.cell_title, (self._cell, 1), self.cell_words),
        )
        sides = panel(left), panel(cell)
        for side, width in zip(sides, (286, 200), strict=True):
            fix_size(side, width)
        self.setLayout(row(sides[0], (Card(heading, (row((self.view, 1), sides[1]), 1)), 1)))
        # The cell's card is redrawn one frame after the map, so that the map appears sooner.
        self._next_frame = QTimer(self, singleShot=True, interval=POLL_MS)
        self._next_frame.timeout.connect(self._describe_cell)
        self.view.pointed.connect(self._describe_cell)
        self.view.picked.connect(app.take_to_explain)
        app.stage.state_changed.connect(self._outdate)

    def showEvent(self, event: QShowEvent) -> None:
        if self._outdated:
            self._outdate()

    def _outdate(self) -> None:
        stage, agent = self.app.stage, self.app.stage.agent
        self.app.jobs.cancel(MAPPING, AUDIT)
        self.view.map.outdate()
        self._outdated = not self.isVisible()
        if self._outdated or agent is None or (world := presenter_of(stage.world).board) is None:
            return
        if self.view.scene is not None and self.view.scene.world is not world:
            self.view.map.set(None)
        job = as_job(partial(policy_map, world, agent, stage.state))
        mapped = partial(self._mapped, world, agent, stage.state)
        self.app.jobs.start(MAPPING, job, mapped, on_error=self._failed, priority=Priority.NOW)

    def _failed(self, error: Exception) -> None:
        """The board stays, so that the edit that caused it can be changed."""
        self.view.map.set(None)
        for words in (self.verdict, self.answer, self.cell_title, self.cell_words):
            words.clear()
        self.update()
        self.app.jobs.failed.emit(error)

    def _mapped(self, world: BoardWorld, agent: Agent, layout: State, choices: PolicyMap) -> None:
        lit = world.action_names.index(self._lit) if self._lit in world.action_names else None
        self.view.show_scene(scene := MapScene(world, layout, choices, agent.has_values, {}, lit))
        self._show(scene)
        self.verdict.setText("Checking against optimal play…")
        job = _auditing_after_a_pause(world, agent, choices)
        self.app.jobs.start(AUDIT, job, self._audited, workspace=WORKSPACE)

    def _show(self, scene: MapScene) -> None:
        self.view.map.set(scene)
        names = scene.world.action_names
        if len(self.actions_asked) != len(names):
            self._make_buttons(len(names))
        played = [choice.action for choice in scene.choices.values()]
        for action, widget in enumerate(self.actions_asked):
            widget.setText(literal(f"{names[action]} · {played.count(action)}"))
            widget.setChecked(action == scene.lit)
        if scene.lit is None:
            self.answer.setText("Pick an action to light the cells where the agent plays it.")
        else:
            share = f"{played.count(scene.lit) or 'none'} of the {counted(len(played), 'cell')}"
            self.answer.setText(f"It plays {self._lit} in {share} where it can stand.")
        self.view.update()
        if not self._next_frame.isActive():
            self._next_frame.start()

    def _make_buttons(self, count: int) -> None:
        clear(self._action_grid)
        self.actions_asked = [button("", partial(self._light, action)) for action in range(count)]
        for action, widget in enumerate(self.actions_asked):
            widget.setCheckable(True)
            self._action_grid.addWidget(widget, *divmod(action, 2))

    def _light(self, action: int) -> None:
        if (scene := self.view.map.current) is not None:
            lit = None if action == scene.lit else action
            self._lit = "" if lit is None else scene.world.action_names[lit]
            self._show(scene._replace(lit=lit))

    def _audited(self, audits: dict[int, Audit] | None) -> None:
        assert self.view.scene is not None
        if audits is None:
            self.verdict.setText(f"Not checked: {why_not_listed(self.view.scene.world)}")
            return
        worse, stuck = sum(a.worse for a in audits.values()), sum(a.stuck for a in audits.values())
        flaws = f"Worse than optimal in {counted(worse, 'cell')}, stuck in {stuck or 'none'}"
        self.verdict.setText(flaws if worse or stuck else "✓ Optimal in every cell")
        self._show(self.view.scene._replace(audits=audits))

    def _describe_cell(self) -> None:
        scene, cell = self.view.scene, self.view.cell
        if scene is None or cell not in scene.choices:
            return
        names, choice, audit = scene.world.action_names, scene.choices[cell], scene.audits.get(cell)
        down, across = divmod(cell, scene.world.columns)
        self.cell_title.setText(f"Row {down + 1}, column {across + 1}")
        words = f"It plays {names[choice.action]}."
        if audit is not None and audit.worse:
            words += f" {names[audit.best]} would earn {audit.regret:.2f} more."
        elif audit is not None:
            words += " That step is optimal."
        if audit is not None and audit.stuck:
            words += f" It gets stuck from here: its chance to finish is {percent(audit.finish)}."
        self.cell_words.setText(words)
        self._cell.update()

    def _draw_cell(self, pen: Pen, area: QRectF) -> None:
        scene = self.view.scene
        if scene is None or (choice := scene.choices.get(self.view.cell)) is None:
            return
        world = scene.world
        height = min(area.width() * world.rows / world.columns, area.height() * 0.6)
        draw_move(pen, QRectF(0, 0, area.width(), height), world, choice.state, choice.action)
        draw_scores(
            pen, area.adjusted(0, height + 8, 0, 0), world, choice, score_name(scene.has_values)
        )

    def shown(self) -> Shown | None:
        scene, agent = self.view.map.current, self.app.stage.agent
        if scene is None or agent is None:
            return None
        page = replace(page_about("map", scene.world, agent, scene.layout), target=scene.lit)
        return Shown(map_slide(scene, agent.name), page, subject=Subject(scene.world, agent))

    def figures(self) -> list[FigureChoice]:
        scene, agent = self.view.map.current, self.app.stage.agent
        if scene is None or agent is None:
            return []
        title = map_title(scene, agent.name)
        return [offer("The policy map", lambda options: sheet(options, title, map_part(scene)))]
