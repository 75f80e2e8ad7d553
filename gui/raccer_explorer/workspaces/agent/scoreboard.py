"""The methods over many sampled states: means, plots and the worst cases."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import QRectF
from PySide6.QtWidgets import QCheckBox, QProgressBar

from raccer.api.evaluating import evaluating
from raccer.api.methods import METHODS
from raccer.api.models import stored_model
from raccer.core.agent import Agent
from raccer.core.jobs import Job, Progress
from raccer.core.settings import Settings
from raccer.core.world import World
from raccer.english import counted
from raccer.evaluation.sampling import sampling_states
from raccer.formats.rows import Row
from raccer.reporting.summary import Summary, summarize, summary_rows
from raccer_explorer.controls import (
    Canvas,
    Card,
    button,
    column,
    label,
    panel,
    row,
    tip,
    whole_field,
)
from raccer_explorer.drawing.agent.charts import draw_metric_bars, draw_table
from raccer_explorer.drawing.agent.choices import Tile, draw_move
from raccer_explorer.drawing.answers import method_title
from raccer_explorer.drawing.pen import Pen
from raccer_explorer.drawing.states import aspect_of
from raccer_explorer.figures.agent.layouts import metrics_figure, states_figure, table_figure
from raccer_explorer.figures.figure import FigureChoice, offer
from raccer_explorer.state.app_state import AppState
from raccer_explorer.views.agent.gallery import Gallery
from raccer_explorer.views.agent.placeholder import Placeholder
from raccer_explorer.workspaces.agent.page import Page, drop_down

CHANNEL = "scoreboard"
MAX_STATES = 200
WORST = 5


def _scoring(
    world: World, agent: Agent, count: int, methods: Sequence[str], settings: Settings
) -> Job[None]:
    """The window sees only the latest event, so each one carries all the rows so far."""
    states = yield from sampling_states(world, agent, count, settings.seed)
    rows: tuple[Row, ...] = ()
    for progress in evaluating(world, agent, states, methods, settings):
        if isinstance(progress.detail, Row):
            rows += (progress.detail,)
        yield progress._replace(detail=rows)


def worst_cases(rows: Sequence[Row], method: str) -> list[Row]:
    """Failures, then the highest losses. A question with no possible answer is nobody's fault."""
    hopeless = {(each.state, each.target) for each in rows if each.result.status == "impossible"}
    own = [
        each
        for each in rows
        if each.result.method == method
        and each.result.status in ("found", "not-found", "error")
        and (each.state, each.target) not in hopeless
    ]
    return sorted(own, key=lambda each: (bool(each.result.valid), -(each.result.loss or 0)))[:WORST]


class ScoreboardPage(Page):
    """Its run is the user's own order, so it goes on while the page is hidden."""

    title = "Scoreboard"
    purpose = "How well each method explains this agent, over many states."

    def __init__(self, app: AppState) -> None:
        super().__init__(app)
        self.rows: Sequence[Row] = ()
        self.worst: list[Row] = []
        self.summaries: dict[str, Summary] = {}
        self.count = whole_field(1, MAX_STATES, 10)
        self.count.setAccessibleName("States to sample")
        self.methods = {name: QCheckBox(method.title) for name, method in METHODS.items()}
        self.run = button("Run", self._run_or_stop, "primary")
        self.run.setMinimumWidth(80)
        self.status, self._bar = label(role="muted"), QProgressBar(textVisible=False)
        self._bar.setFixedWidth(120)
        self._table, self._plots = Canvas(self._draw_table), Canvas(self._draw_plots)
        self.gallery, self.worst_of = Gallery("Worst cases"), drop_down("Method")
        self.worst_of.setMinimumWidth(170)
        controls = row(
            *(label("States", "muted"), self.count, *self.methods.values(), self.run),
            *(None, self.status, self._bar),
            gap=12,
        )
        hint = label("Click one to explain it.", "muted")
        heading = row(label("Worst cases of", "title"), self.worst_of, None, hint)
        right = column((Card((self._plots, 1)), 1), (Card(heading, (self.gallery, 1), gap=2), 1))
        table = Card(label("Means over the answers found", "title"), (self._table, 1))
        self._waiting = Placeholder(panel(row((table, 31), (right, 69))))
        self.lay_out(column(Card(controls), (self._waiting, 1)))
        self.worst_of.activated.connect(self._show_worst)
        self.gallery.picked.connect(self._explain)

    def forget(self) -> None:
        self._clear()
        self._stop("")

    def _clear(self) -> None:
        self.rows, self.worst, self.summaries = (), [], {}
        self.gallery.show_tiles(())

    def refresh(self, agent: Agent) -> None:
        world = self.app.stage.world
        for name, box in self.methods.items():
            reason = METHODS[name].unsupported(world)
            untrained = METHODS[name].learned and not stored_model(name, world, agent)
            box.setEnabled(not reason)
            box.setChecked(not (reason or untrained))
            box.setToolTip(tip(reason or ("It trains a model first." if untrained else "")))

    def _run_or_stop(self) -> None:
        world, agent, jobs = self.app.stage.world, self.app.stage.agent, self.app.jobs
        methods = [name for name, box in self.methods.items() if box.isChecked()]
        if jobs.busy(CHANNEL):
            self._stop(f"Stopped after {counted(len(self.rows), 'answer')}")
        elif not methods:
            self.status.setText("Tick at least one method.")
        elif agent is not None:
            self._clear()
            self.worst_of.clear()
            for name in methods:
                self.worst_of.addItem(method_title(name), name)
            self.run.setText("Stop")
            self._bar.show()
            self._waiting.say("Getting ready…")
            self.count.interpretText()
            job = _scoring(world, agent, self.count.value(), methods, self.app.inquiry.settings)
            jobs.start(
                CHANNEL, job, lambda _: self._stop(self._extent()), self._advance, self._fail
            )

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
            self._waiting.say(
                "Press Run",
                "States are sampled from play. Each method is then asked about every action that "
                "the agent does not choose, with the settings of Explain.",
            )

    def _fail(self, error: Exception) -> None:
        self._stop("")
        self.app.jobs.failed.emit(error)

    def _advance(self, progress: Progress) -> None:
        self.status.setText(f"{progress.label}: {progress.done:,} of {progress.total:,}")
        self._bar.setValue(100 * progress.done // max(1, progress.total))
        if not isinstance(progress.detail, tuple) or not progress.detail:
            self._waiting.show_progress(progress)
        elif progress.detail is not self.rows:
            self.rows, self.summaries = progress.detail, summarize(progress.detail)
            self._waiting.show_content()
            self._table.update()
            self._plots.update()
            self._show_worst()

    def _show_worst(self) -> None:
        world, worst = self.app.stage.world, worst_cases(self.rows, self.worst_of.currentData())
        if worst == self.worst:
            return
        self.worst, tiles = worst, []
        for state, target, result in worst:
            caption = "not valid" if result.status == "found" else result.status.replace("-", " ")
            if result.valid:
                caption = "found" if result.loss is None else f"loss {result.loss:.2f}"
            picture = partial(draw_move, world=world, state=state, action=None)
            tiles.append(Tile(f"Why not {world.action_names[target]}?", picture, caption))
        self.gallery.show_tiles(tiles, aspect_of(world, self.rows[0].state))

    def _explain(self, place: int) -> None:
        state, target, result = self.worst[place]
        if not METHODS[result.method].learned:
            self.app.inquiry.configure(result.method, self.app.inquiry.settings)
        self.app.take_to_explain(state, target)

    def table(self) -> list[list[str]]:
        titles = [method_title(method, short=True) for method in self.summaries]
        return [["", *titles], *summary_rows(self.summaries)]

    def _draw_table(self, pen: Pen, area: QRectF) -> None:
        if self.summaries:
            draw_table(pen, area, self.table(), list(self.summaries), 12)

    def _draw_plots(self, pen: Pen, area: QRectF) -> None:
        if self.summaries:
            draw_metric_bars(pen, area, self.summaries, 4)

    def figures(self) -> list[FigureChoice]:
        world, agent = self.app.stage.world, self.app.stage.agent
        if agent is None or not self.rows:
            return []
        heading, table = f"Explaining {agent.name}: {self._extent()}", self.table()
        choices = [
            offer("The metrics as plots", partial(metrics_figure, heading, self.summaries), table),
            offer(
                "The metrics as a table",
                partial(table_figure, heading, table, [*self.summaries]),
                table,
            ),
        ]
        if self.worst:
            title = f"Worst cases of {self.worst_of.currentText()}"
            states = [row.state for row in self.worst]
            gallery = partial(states_figure, title, world, self.gallery.tiles, states)
            choices.append(offer("The worst cases", gallery))
        return choices
