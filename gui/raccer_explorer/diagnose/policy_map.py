"""The policy map, beside the layout that it follows."""

import time
from functools import partial

from msgspec.structs import replace
from PySide6.QtCore import QRectF, Qt, QTimer
from PySide6.QtWidgets import QGridLayout, QPushButton

from raccer.api.demos import Subject, page_about
from raccer.core.agent import Agent
from raccer.core.board import BoardWorld
from raccer.core.english import counted
from raccer.core.jobs import Job, Progress, as_job
from raccer.core.world import State
from raccer.diagnosis.policy_map import Audit, PolicyMap, auditing, policy_map
from raccer.simulate.graph import why_not_listed
from raccer.text.wording import percent
from raccer_explorer.diagnose.map_view import MapView
from raccer_explorer.diagnose.paint_policy_map import LEGEND_HEIGHT, MapScene, draw_map, map_slide
from raccer_explorer.explain.state_card import StateCard
from raccer_explorer.paint.decisions import draw_move, draw_scores, score_name
from raccer_explorer.paint.layout import Figure, FigureChoice, FigureOptions, Part, offer, sheet
from raccer_explorer.paint.pen import Pen
from raccer_explorer.paint.states import presenter_of
from raccer_explorer.papers.page import Page
from raccer_explorer.shell.controls import (
    Canvas,
    Card,
    NextStep,
    button,
    clear,
    column,
    fix_size,
    label,
    literal,
    panel,
    row,
)
from raccer_explorer.shell.jobs import POLL_MS
from raccer_explorer.shell.workspace import AppState, Shown

MAPPING, AUDIT = "policy map", "map audit"
PAUSE_SECONDS = 0.1


def _auditing_after_a_pause(
    world: BoardWorld, agent: Agent, choices: PolicyMap
) -> Job[dict[int, Audit] | None]:
    """The pause lets the next edit of a drag cancel the audit before it slows a frame."""
    time.sleep(PAUSE_SECONDS)
    yield Progress("Waiting", 0, 1)
    return (yield from auditing(world, agent, choices))


class MapPage(Page):
    title = "Policy map"
    purpose = "What the agent would do in every cell. Click one to explain it."
    channels = (MAPPING, AUDIT)

    def __init__(self, app: AppState) -> None:
        super().__init__(app)
        self.build, self.view = StateCard(app.stage, app.inquiry), MapView()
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
        left = panel(column((self.build, 1), ask))
        left.setMinimumWidth(286)
        cell = Card(self.cell_title, (self._cell, 1), self.cell_words)
        self.lay_out(row((left, 23), (Card(heading, (self.view, 1)), 53), (cell, 24)))
        # The cell's card is redrawn one frame after the map, so that the map appears sooner.
        self._next_frame = QTimer(self, singleShot=True, interval=POLL_MS)
        self._next_frame.timeout.connect(self._describe_cell)
        self.view.pointed.connect(self._describe_cell)
        self.view.picked.connect(self._explain_cell)
        app.stage.state_changed.connect(self.outdate)

    def forget(self) -> None:
        self.view.map.outdate()

    def refresh(self, agent: Agent) -> None:
        stage = self.app.stage
        if (world := presenter_of(stage.world).board) is None:
            self.cover.say(
                "The map needs a board",
                f"{stage.world.name} has no cells to put the agent in.",
                step=NextStep(
                    "Show the highlights",
                    lambda: self.app.workspace_wanted.emit("Highlights", None),
                ),
            )
            return
        if self.view.scene is not None and self.view.scene.world is not world:
            self.view.map.set(None)
        job = as_job(partial(policy_map, world, agent, stage.state))
        mapped = partial(self._mapped, world, agent, stage.state)
        self.app.jobs.start(MAPPING, job, mapped, on_error=self._failed)

    def _failed(self, error: Exception) -> None:
        """The board stays, so that the edit that caused it can be changed."""
        self.view.map.set(None)
        for words in (self.verdict, self.answer, self.cell_title, self.cell_words):
            words.clear()
        self.update()
        self.app.jobs.failed.emit(error)

    def _mapped(self, world: BoardWorld, agent: Agent, layout: State, choices: PolicyMap) -> None:
        here = world.agent_cell(layout)
        self.view.cell = here if here in choices and here is not None else min(choices, default=0)
        lit = world.action_names.index(self._lit) if self._lit in world.action_names else None
        self._show(MapScene(world, layout, choices, agent.has_values, {}, lit))
        self.verdict.setText("Checking against optimal play…")
        self.app.jobs.start(AUDIT, _auditing_after_a_pause(world, agent, choices), self._audited)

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

    def _explain_cell(self) -> None:
        """Asks about the highlighted action if there is one, or else about the optimal one."""
        scene, cell = self.view.map.current, self.view.cell
        if scene is None:
            return
        choice, audit = scene.choices[cell], scene.audits.get(cell)
        wishes = (scene.lit, audit.best if audit and audit.worse else None)
        target = next((wish for wish in wishes if wish not in (None, choice.action)), None)
        self.app.take_to_explain(choice.state, target)

    def shown(self, view: str = "") -> Shown | None:
        scene, agent = self.view.map.current, self.app.stage.agent
        if scene is None or agent is None:
            return None
        page = replace(page_about("map", scene.world, agent, scene.layout), target=scene.lit)
        return Shown(map_slide(scene, agent.name), page, subject=Subject(scene.world, agent))

    def figures(self) -> list[FigureChoice]:
        scene, agent = self.view.map.current, self.app.stage.agent
        if scene is None or agent is None:
            return []
        heading = f"What {agent.name} plays in each cell"
        if scene.lit is not None:
            heading = f"When does {agent.name} play {self._lit}?"
        return [offer("The policy map", partial(map_figure, heading, scene))]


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
