"""What the workspaces of the papers share."""

from collections.abc import Callable, Sequence
from itertools import zip_longest
from typing import TypeVar

from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QComboBox, QLayout

from raccer.core.agent import Agent
from raccer.core.jobs import Job
from raccer.core.world import State, World
from raccer.whynot.problem import needs_plain_play
from raccer.whynot.registry import described_method
from raccer_explorer.explain.painting import NO_AGENT
from raccer_explorer.paint.layout import Figure, FigureOptions, caption, sheet
from raccer_explorer.paint.panels import Observations, Panel, panels
from raccer_explorer.paint.tables import Cell, Table, table
from raccer_explorer.shell.controls import NextStep, Placeholder, column, panel
from raccer_explorer.shell.jobs import Jobs
from raccer_explorer.shell.workspace import AppState, Workspace

T = TypeVar("T")

MOST_LISTED = 8
"""States on a page, where each stands above its observation. The other sizes hold half."""


class AgentWorkspace(Workspace):
    """It runs jobs only while it is visible, and refreshes itself when it is next shown."""

    channel: str
    """Of the job that is cancelled when it is hidden."""

    def __init__(self, app: AppState) -> None:
        super().__init__(app)
        self._outdated = True
        app.stage.selection_changed.connect(self.outdate)

    def lay_out(self, layout: QLayout) -> None:
        self.cover = Placeholder(panel(layout))
        self.setLayout(column(self.cover))

    def forget(self) -> None:
        """Drop all that depends on the world or the agent."""

    def refresh(self, agent: Agent) -> None:
        """Fill it again, after `forget`."""

    def outdate(self) -> None:
        self.app.jobs.cancel(self.channel)
        self.forget()
        self._outdated = not self.isVisible()
        if self._outdated:
            return
        if (agent := self.app.stage.agent) is None:
            self.cover.say(
                *NO_AGENT, step=NextStep("Choose an agent", self.app.stage.agent_wanted.emit)
            )
        elif obstacle := needs_plain_play(self.app.stage.world, agent):
            why = f"It compares a fixed list of actions, state by state, and {obstacle}."
            self.cover.say("This page does not apply", why)
        else:
            self.cover.show_content()
            self.refresh(agent)

    def work(self, job: Job[T], cover: Placeholder, then: Callable[[T], object]) -> None:
        again = NextStep("Try again", self.outdate)
        run_under(cover, self.app.jobs, self.channel, job, then, again)

    def showEvent(self, event: QShowEvent) -> None:
        if self._outdated:
            self.outdate()

    def hideEvent(self, event: QHideEvent) -> None:
        if self.app.jobs.busy(self.channel):
            self.app.jobs.cancel(self.channel)
            self._outdated = True


def run_under(
    cover: Placeholder,
    jobs: Jobs,
    channel: str,
    job: Job[T],
    then: Callable[[T], object],
    after_failure: NextStep,
) -> None:
    """`cover` shows the job's progress or its failure in place of the content."""

    def finished(result: T) -> None:
        cover.show_content()
        then(result)

    def failed(error: Exception) -> None:
        cover.say("That did not work", str(error), step=after_failure)
        jobs.failed.emit(error)

    cover.say("Getting ready…")
    jobs.start(channel, job, finished, cover.show_progress, failed)


def drop_down(name: str) -> QComboBox:
    box = QComboBox()
    box.setAccessibleName(name)
    return box


def methods_table(rows: Sequence[Sequence[str]], methods: Sequence[str] = ()) -> Table:
    """The first row is the header. `methods` give their colours to its titles."""
    colours = ["", *(described_method(method).colour for method in methods)]
    return Table(rows[1:], [Cell(*each) for each in zip_longest(rows[0], colours, fillvalue="")])


def table_figure(title: str, content: Table, note: str, options: FigureOptions) -> Figure:
    notes = [caption(note, muted=True)] if note else []
    return sheet(options, title, table(content, optional=False), *notes)


def states_figure(
    title: str,
    world: World,
    shown: Sequence[Panel],
    states: Sequence[State],
    options: FigureOptions,
    key: str = "",
) -> Figure:
    """A gallery. `key` explains its words to a reader who has not seen the window."""
    seen = Observations(world, states)
    if not seen.is_board:
        is_page = options.size.height is None and not options.size.is_narrow
        shown = [
            panel._replace(picture=seen.picture(state), lines=seen.lines(state))
            for panel, state in zip(shown[: MOST_LISTED // (2 - is_page)], states, strict=False)
        ]
    if len(shown) < len(states):
        key += f" These are the first {len(shown)} of {len(states)}."
    grid = panels(shown, seen.aspect, least_width=90 if seen.is_board else 125)
    return sheet(options, title, seen.keyed(grid, "", key.strip()))
