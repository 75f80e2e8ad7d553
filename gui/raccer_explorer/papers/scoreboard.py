"""The methods over many sampled states: their means, and the worst cases."""

from collections.abc import Sequence
from functools import partial
from time import monotonic
from typing import NamedTuple

from PySide6.QtCore import QRectF
from PySide6.QtWidgets import QCheckBox, QProgressBar

from raccer.api.evaluating import evaluating
from raccer.api.explaining import second_opinion_for
from raccer.api.models import stored_model
from raccer.batch.sampling import sampling_states
from raccer.core.agent import Agent
from raccer.core.english import action_name, counted
from raccer.core.jobs import Job, Progress, relayed
from raccer.core.settings import Settings
from raccer.core.world import World
from raccer.documents.rows import Row
from raccer.text.metrics import METRICS, Summary, summarize, summary_rows
from raccer.whynot.problem import Problem
from raccer.whynot.registry import Method, described_method
from raccer_explorer.paint.decisions import draw_move, tile_aspect
from raccer_explorer.paint.layout import FigureChoice, offer
from raccer_explorer.paint.panels import Panel
from raccer_explorer.paint.pen import Pen
from raccer_explorer.paint.tables import Cell, Table, draw_table
from raccer_explorer.papers.workspaces import (
    AgentWorkspace,
    drop_down,
    methods_table,
    states_figure,
    table_figure,
)
from raccer_explorer.shell.controls import (
    Canvas,
    Card,
    Gallery,
    NextStep,
    Placeholder,
    button,
    column,
    grid,
    label,
    literal,
    panel,
    row,
    tip,
    whole_field,
)
from raccer_explorer.shell.jobs import after_torch
from raccer_explorer.shell.workspace import AppState

CHANNEL = "scoreboard"
MAX_STATES = 200
BOXES_IN_A_ROW = 5
WORST = 5
REDRAW_SECONDS = 0.5
"""Summing up takes longer with each row, so the table does not follow every one."""


class Standings(NamedTuple):
    """All the rows so far, since the window sees only a job's latest progress."""

    rows: tuple[Row, ...]
    summaries: dict[str, Summary]
    shared: int
    """The questions that the means are of."""
    aspect: float


def left_unticked(problem: Problem, methods: Sequence[Method]) -> Job[dict[str, str]]:
    """By name, why a method that applies is not run unless the user asks for it."""
    second, reasons = (yield from second_opinion_for(problem)), {}
    for method in methods:
        if method.unsupported(problem.world, problem.agent):
            continue
        if method.learned and not stored_model(method.name, problem.world, problem.agent):
            reasons[method.name] = "It trains a model first."
        elif method.proves and method is not second:
            reasons[method.name] = f"{second.title} suits this world better."
    return reasons


def compared(rows: Sequence[Row]) -> tuple[dict[str, Summary], int]:
    """Each method's counts, with its means over the questions that all answered, and how many.

    Over its own answers, a method that gives up on hard questions would look the best. One that
    answered nothing has no means, and takes no part.
    """
    answered: dict[str, set[object]] = {}
    for each in rows:
        if each.result.status == "found":
            answered.setdefault(each.result.method, set()).add((each.state, each.target))
    shared = set.intersection(*answered.values()) if answered else set()
    fair = summarize(each for each in rows if (each.state, each.target) in shared)
    nothing = dict.fromkeys(metric.field for metric in METRICS)
    return {
        method: summary._replace(means=fair[method].means if method in fair else nothing)
        for method, summary in summarize(rows).items()
    }, len(shared)


def scoring(
    world: World, agent: Agent, count: int, methods: Sequence[Method], settings: Settings
) -> Job[Standings]:
    """Each event's detail is the latest `Standings`, or None before the first row."""
    states = yield from sampling_states(world, agent, count, settings.seed)
    aspect = tile_aspect(world, states[0])
    rows: list[Row] = []
    standings: Standings | None = None
    due = 0.0

    def with_standings(progress: Progress) -> Progress:
        nonlocal standings, due
        if isinstance(progress.detail, Row):
            rows.append(progress.detail)
        if len(rows) > len(standings.rows if standings else ()) and monotonic() >= due:
            standings = Standings(tuple(rows), *compared(rows), aspect)
            due = monotonic() + REDRAW_SECONDS
        return progress._replace(detail=standings)

    job = relayed(evaluating(world, agent, states, methods, settings), with_standings)
    trains = any(m.learned and not stored_model(m.name, world, agent) for m in methods)
    yield from after_torch(job) if trains or any(m.needs_torch for m in methods) else job
    return Standings(tuple(rows), *compared(rows), aspect)


def worst_cases(rows: Sequence[Row], method: str) -> list[Row]:
    """A method's failures, then its highest losses. Questions proved impossible are left out."""
    hopeless = {(each.state, each.target) for each in rows if each.result.status == "impossible"}
    own = [
        each
        for each in rows
        if each.result.method == method
        and each.result.status in ("found", "not-found", "error")
        and (each.state, each.target) not in hopeless
    ]
    return sorted(own, key=lambda each: (bool(each.result.valid), -(each.result.loss or 0)))[:WORST]


class ScoreboardWorkspace(AgentWorkspace):
    """The user starts a run, so unlike other pages' work it goes on while the page is hidden."""

    channel = "scoreboard methods"

    def __init__(self, app: AppState) -> None:
        super().__init__(app)
        self.rows: Sequence[Row] = ()
        self.worst: list[Row] = []
        self.summaries: dict[str, Summary] = {}
        self.count = whole_field(1, MAX_STATES, 10)
        self.count.setAccessibleName("States to sample")
        self.methods: dict[str, QCheckBox] = {}
        self._boxes, self._aspect = grid(12), 1.0
        self.run = button("Run", self._run_or_stop, "primary")
        self.run.setMinimumWidth(80)
        self.status, self._bar = label(role="muted"), QProgressBar(textVisible=False)
        self._bar.setFixedWidth(120)
        self._table, self._basis = Canvas(self._draw_table), label(role="muted", wrap=True)
        self.gallery, self.worst_of = Gallery("Worst cases"), drop_down("Method")
        self.worst_of.setMinimumWidth(170)
        controls = row(
            *(label("States", "muted"), self.count, self._boxes, self.run),
            *(None, self.status, self._bar),
            gap=12,
        )
        hint = label("Click one to explain it.", "muted")
        heading = row(label("Worst cases of", "title"), self.worst_of, None, hint)
        means = Card(label("How the methods did", "title"), self._basis, (self._table, 1))
        worst = Card(heading, (self.gallery, 1), gap=2)
        self.waiting = Placeholder(panel(row((means, 1), (worst, 1))))
        self.lay_out(column(Card(controls), (self.waiting, 1)))
        self.worst_of.activated.connect(self._show_worst)
        self.gallery.picked.connect(self._explain)
        app.catalogue.added.connect(self._offer)
        for method in app.catalogue.all():
            self._offer(method.name)

    def _offer(self, name: str, why_unticked: str = "") -> None:
        """Give a method its tick box, as it applies to the present world."""
        method = self.app.catalogue[name]
        if (box := self.methods.get(name)) is None:
            box = QCheckBox(literal(method.title))
            self._boxes.addWidget(box, *divmod(len(self.methods), BOXES_IN_A_ROW))
            self.methods[name] = box
        refusal = method.unsupported(self.app.stage.world, self.app.stage.agent)
        box.setEnabled(not refusal)
        box.setChecked(not (refusal or why_unticked))
        box.setToolTip(tip(refusal or why_unticked))

    def forget(self) -> None:
        self._clear()
        self._stop("")

    def _clear(self) -> None:
        self.rows, self.worst, self.summaries = (), [], {}
        self.gallery.show_tiles(())

    def refresh(self, agent: Agent) -> None:
        stage = self.app.stage
        problem = Problem(stage.world, agent, stage.state, 0, stage.settings)
        self.work(left_unticked(problem, self.app.catalogue.all()), self.cover, self._tick)

    def _tick(self, unticked: dict[str, str]) -> None:
        for name in self.methods:
            self._offer(name, unticked.get(name, ""))

    def _run_or_stop(self) -> None:
        world, agent, jobs = self.app.stage.world, self.app.stage.agent, self.app.jobs
        catalogue = self.app.catalogue
        methods = [catalogue[name] for name, box in self.methods.items() if box.isChecked()]
        if jobs.busy(CHANNEL):
            self._stop(f"Stopped after {counted(len(self.rows), 'answer')}")
        elif not methods:
            self.status.setText("Tick at least one method.")
        elif agent is not None:
            self._clear()
            self.worst_of.clear()
            for method in methods:
                self.worst_of.addItem(method.title, method.name)
            self.run.setText("Stop")
            self._bar.show()
            self.waiting.say("Getting ready…")
            self.count.interpretText()
            job = scoring(world, agent, self.count.value(), methods, self.app.stage.settings)
            jobs.start(CHANNEL, job, self._finish, self._advance, self._fail)

    def _finish(self, standings: Standings) -> None:
        self._show(standings)
        self._stop(self._extent())

    def _extent(self) -> str:
        questions = len({(each.state, each.target) for each in self.rows})
        states = len({each.state for each in self.rows})
        return f"{counted(questions, 'question')} on {counted(states, 'state')}"

    def _stop(self, status: str) -> None:
        self.app.jobs.cancel(CHANNEL)
        self.run.setText("Run")
        self.status.setText(status)
        self._bar.hide()
        if not self.rows:
            self.waiting.say(
                "No scores yet",
                "States are sampled from play. Each method is then asked about every action that "
                "the agent does not choose, with the settings of Explain.",
                step=NextStep("Run the ticked methods", self._run_or_stop),
            )

    def _fail(self, error: Exception) -> None:
        self._stop("")
        self.app.jobs.failed.emit(error)

    def _advance(self, progress: Progress) -> None:
        self.status.setText(f"{progress.label}: {progress.done:,} of {progress.total:,}")
        self._bar.setValue(100 * progress.done // max(1, progress.total))
        if not isinstance(progress.detail, Standings):
            self.waiting.show_progress(progress)
        elif progress.detail.rows is not self.rows:
            self._show(progress.detail)

    def _show(self, standings: Standings) -> None:
        self.rows, self.summaries, shared, self._aspect = standings
        self._basis.setText(self._basis_text(shared))
        self.waiting.show_content()
        self._table.update()
        self._show_worst()

    def _show_worst(self) -> None:
        world, worst = self.app.stage.world, worst_cases(self.rows, self.worst_of.currentData())
        if worst == self.worst:
            return
        self.worst, tiles = worst, []
        for state, target, result in worst:
            outcome = "not valid" if result.status == "found" else result.status.replace("-", " ")
            if result.valid:
                outcome = "found" if result.loss is None else f"loss {result.loss:.2f}"
            picture = partial(draw_move, world=world, state=state, action=None)
            title = f"Why not {action_name(world.action_names, target)}?"
            tiles.append(Panel(title, picture, caption=outcome))
        self.gallery.show_tiles(tiles, self._aspect)

    def _explain(self, place: int) -> None:
        state, target, result = self.worst[place]
        self.app.take_to_explain(state, target, method=result.method)

    def table(self) -> list[list[str]]:
        titles = [described_method(method).short_title for method in self.summaries]
        return [["", *titles], *summary_rows(self.summaries)]

    def _with_bars(self) -> Table:
        """Each mean is a bar, on the scale of its row."""
        (header, *body), metrics = self.table(), {metric.label: metric for metric in METRICS}
        rows = []
        for name, *texts in body:
            cells = list(map(Cell, texts))
            if name in metrics:
                means = [each.means[metrics[name].field] for each in self.summaries.values()]
                most = max([1.0, *filter(None, means)])
                cells = [
                    Cell(text, described_method(method).colour, bar=max(0, mean or 0) / most)
                    for text, method, mean in zip(texts, self.summaries, means, strict=True)
                ]
            rows.append([Cell(name), *cells])
        return methods_table([header], [*self.summaries])._replace(rows=rows)

    def _basis_text(self, shared: int) -> str:
        answering = [each for each in self.summaries.values() if each.statuses["found"]]
        who = "all methods" if len(answering) == len(self.summaries) else "all methods with answers"
        who = who if len(self.summaries) > 1 else "it"
        return f"The metrics are means over the {counted(shared, 'question')} that {who} answered."

    def _draw_table(self, pen: Pen, area: QRectF) -> None:
        if self.summaries:
            draw_table(pen, area, self._with_bars())

    def figures(self) -> list[FigureChoice]:
        world, agent = self.app.stage.world, self.app.stage.agent
        if agent is None or not self.rows:
            return []
        heading, rows = f"Explaining {agent.name}: {self._extent()}", self.table()
        choices = [
            offer(name, partial(table_figure, heading, content, self._basis.text()), rows)
            for name, content in (
                ("The metrics as bars", self._with_bars()),
                ("The metrics as a table", methods_table(rows, [*self.summaries])),
            )
        ]
        if self.worst:
            title = f"Worst cases of {self.worst_of.currentText()}"
            states = [row.state for row in self.worst]
            gallery = partial(states_figure, title, world, self.gallery.tiles, states)
            choices.append(offer("The worst cases", gallery))
        return choices
