"""Step 3: watch the search, weigh the alternatives, see the risk."""

import numpy as np
from PySide6.QtCore import QEvent, QRectF, Qt, Signal
from PySide6.QtGui import QKeyEvent, QKeySequence, QMouseEvent, QShortcut, QShowEvent
from PySide6.QtWidgets import QStackedLayout, QTabBar, QWidget

from raccer.core.agent import Agent
from raccer.core.jobs import Job, Progress
from raccer.core.world import State
from raccer.documents.questions import own_text
from raccer.simulate.branches import Simulator
from raccer.text import wording
from raccer.text.metrics import CERTAINTY, FIDELITY, LENGTH
from raccer.text.wording import promise
from raccer_explorer.explain.answer_cards import Walk, next_step
from raccer_explorer.explain.figures.answers import endings
from raccer_explorer.explain.inquiry import Inquiry
from raccer_explorer.explain.painting import NO_AGENT, Way, certainty_of, fidelity_of, way_numbers
from raccer_explorer.explain.searches import Answer
from raccer_explorer.explain.settings_form import WeightControls
from raccer_explorer.explain.terms import ExplainedCanvas
from raccer_explorer.explain.tree.view import Inspector, Timeline, TreeView
from raccer_explorer.paint.layout import Composed, Moment
from raccer_explorer.paint.pen import Pen, dim
from raccer_explorer.paint.plot_view import PlotView
from raccer_explorer.paint.plots import Dots, Label, Lane, Plot, Spot
from raccer_explorer.paint.tables import Cell, Table, TableGrid
from raccer_explorer.paint.theme import BODY, SMALL
from raccer_explorer.shell.controls import (
    Canvas,
    Card,
    NextStep,
    Placeholder,
    button,
    column,
    fix_size,
    label,
    panel,
    row,
)
from raccer_explorer.shell.jobs import Priority
from raccer_explorer.shell.playhead import Transport
from raccer_explorer.shell.selection import Stage

PAGES = {"search": "3  Watch the search", "alternatives": "Alternatives", "risk": "Risk"}
INSPECTOR_WIDTH = 250
TALLEST_ROW = 36


class AlternativesList(ExplainedCanvas):
    """The answer first, and then the paths that beat it in something."""

    run_wanted = Signal(object)
    """The Walk of the answer that is pointed at, or None."""

    def __init__(self, inquiry: Inquiry) -> None:
        super().__init__()
        self._inquiry = inquiry
        self.answers: list[Way] = []
        self.chart = PlotView("The alternatives, by length and certainty")
        self.chart.hide()
        self.chart.pointed.connect(self._point_in_chart)
        self._answer: Answer | None = None
        self._lit: int | None = None
        self.setMouseTracking(True)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setAccessibleName("Alternatives. Up and down play each.")
        inquiry.changed.connect(self._refresh)

    def _refresh(self) -> None:
        self.update()
        if self.isVisible() and (answer := self._inquiry.path_answer().shown) is not self._answer:
            result, self._answer, self._lit = answer.result if answer else None, answer, None
            self.answers = [result, *result.alternatives] if result and result.actions else []
            self.chart.setVisible(len(self.answers) > 1)
            self.chart.show_plot(self._plot() if self.answers else None)
            self.chart.show_whole()

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh()

    def row_area(self, place: int) -> QRectF:
        return self._grid().strips.get(place, QRectF())

    def _routes(self) -> list[str]:
        if (answer := self._answer) is None:
            return []
        routes = (wording.way(answer.question, each.actions) for each in self.answers)
        return [f"{place}.  {route}" for place, route in enumerate(routes, 1)]

    def _colour(self) -> str:
        return self._inquiry.catalogue[self._answer.result.method if self._answer else ""].colour

    def _grid(self) -> TableGrid:
        rows = [
            [
                Cell(text, "" if place == self._lit else "ink", bold=place == 0)
                for text in (route, *way_numbers(way).values())
            ]
            for place, (route, way) in enumerate(zip(self._routes(), self.answers, strict=True))
        ]
        header = ("Point at one to play it", *way_numbers(self.answers[0]))
        table, area = Table(rows, header, {self._lit or 0}, self._colour()), self.area()
        return TableGrid(table, area.width(), BODY, area.height(), TALLEST_ROW)

    def _plot(self) -> Plot:
        ways, colour = self.answers, self._colour()
        x, y = [len(way.actions) for way in ways], [100 * certainty_of(way) for way in ways]
        sizes = [17 + 12 * fidelity_of(way) for way in ways]
        marks = [
            Dots(x, y, "dot", sizes, colour=colour, strength=0.25, notes=self._routes()),
            *(Label(*at, str(n), colour=colour) for n, at in enumerate(zip(x, y, strict=True), 1)),
        ]
        room = max(5.0, (100 - min(y)) * 0.15)
        lane = Lane(f"{CERTAINTY.title}, %", marks, (min(y) - room, 100 + room))
        title = f"{LENGTH.title} (larger dots have more {FIDELITY.title.lower()})"
        return Plot([lane], title, (0, max(x) + 1), whole_x=True, zooms_y=True)

    def draw(self, pen: Pen, area: QRectF) -> None:
        if not self.answers:
            return
        dim(pen, self._inquiry.path_answer().dimmed)
        (grid := self._grid()).draw(pen, area)
        if len(self.answers) == 1:
            alone = (
                "The search met no other path with fewer actions, more certainty or more fidelity."
            )
            below = QRectF(4, grid.height, area.width() - 4, TALLEST_ROW)
            pen.text(below, alone, pen.theme.muted, SMALL)

    def _light(self, place: int | None) -> None:
        if place != self._lit and self._answer is not None:
            self._lit, way = place, None if place is None else self.answers[place]
            self.run_wanted.emit(
                way and Walk(way.actions, way.path, promise(self._answer.question, way))
            )
            self.update()

    def _point_in_chart(self, spot: Spot | None) -> None:
        self._light(spot.item if spot and isinstance(spot.mark, Dots) else None)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self.answers:
            self._light(self._grid().row_at(self.point(event).y()))

    def leaveEvent(self, event: QEvent) -> None:
        self._light(None)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if self.answers and event.key() in (Qt.Key.Key_Up, Qt.Key.Key_Down):
            step = 1 if event.key() == Qt.Key.Key_Down else -1
            self._light(((self._lit or 0) + step) % len(self.answers))
        else:
            super().keyPressEvent(event)


def _trying(answer: Answer, agent: Agent, state: State, luck: int) -> Job[tuple[Walk, bool]]:
    """One run of the answer's path, and whether it worked."""
    world, question, actions = answer.world, answer.question, answer.result.actions
    branch, path = Simulator(world, agent).resume(state, luck), []
    for done, action in enumerate(actions):
        yield Progress("Playing the path", done, len(actions))
        branch.step(action)
        path.append(branch.state)
        if branch.rollout.ending:
            return Walk(actions, path, "✕ This time the episode ended."), False
    played = agent.action(world, branch.state)
    worked, name = question.is_met(played), own_text(question.choices, played, question.goal)
    caption = f"{'✓' if worked else '✕'} This time it plays {name}."
    return Walk(actions, path, caption), worked


class Trial(QWidget):
    """Plays the path at random, and counts how often it works."""

    tried = Signal(object)
    """The Walk."""

    def __init__(self, stage: Stage, inquiry: Inquiry) -> None:
        super().__init__()
        self._stage, self._inquiry = stage, inquiry
        self._answer: Answer | None = None
        self._tries: list[bool] = []
        self._rng = np.random.default_rng()
        self.tally = label(role="muted")
        self.try_it = button("Try it", self._try, "primary", "Play the path once, at random.")
        self.setLayout(row(self.tally, self.try_it))
        inquiry.changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        held = self._inquiry.path_answer()
        if held.current is not self._answer:
            self._answer, self._tries = held.current, []
            self.tally.clear()
        self.try_it.setEnabled(bool(held.shown and held.shown.result.actions and self._stage.agent))

    def _try(self) -> None:
        """Each has a channel of its own, so that quick clicks all count."""
        agent, answer, luck = self._stage.agent, self._answer, int(self._rng.integers(2**31))

        def show(tried: tuple[Walk, bool]) -> None:
            if answer is self._answer:
                self._tries.append(tried[1])
                self.tally.setText(f"It worked in {sum(self._tries)} of {len(self._tries)}")
                self.tried.emit(tried[0])

        if agent is not None and answer is not None:
            job = _trying(answer, agent, self._stage.state, luck)
            self._inquiry.jobs.start(f"trial {luck}", job, show, priority=Priority.NOW)


def _draw_divider(pen: Pen, area: QRectF) -> None:
    pen.box(area, pen.theme.border, radius=0)


class SearchCard(Card):
    run_wanted = Signal(object)
    """A Walk to play on the answer's card, or None for the answer itself."""
    export_wanted = Signal()

    def __init__(self, stage: Stage, inquiry: Inquiry) -> None:
        self._stage, self._inquiry, playback = stage, inquiry, inquiry.playback
        self.tabs = QTabBar(expanding=False)
        self.transport = Transport(playback, "a whole iteration")
        hint = "Skip to the next Select whose leaf is then expanded (N)"
        self.expansion = button("Next to expand", playback.next_to_expand, hint=hint)
        self.transport.add_button(self.expansion)
        for key, jump in (("N", playback.next_to_expand), ("B", playback.next_better)):
            QShortcut(QKeySequence(key), self.transport).activated.connect(jump)
        self.tree, self.timeline = TreeView(playback), Timeline(playback)
        self.inspector = Inspector(playback)
        self.inspector.setMinimumWidth(INSPECTOR_WIDTH)
        divider = Canvas(_draw_divider)
        fix_size(divider, width=1)
        self.fit = button("Fit", self.tree.fit, "link", "Show the whole tree again (Esc)")
        hint = "The tree as it grows, or as a still"
        self.export = button("Export…", lambda: self.export_wanted.emit(), "link", hint)
        tree = column((self.tree, 1), row((self.timeline, 1), self.fit, self.export, gap=4), gap=0)
        self.no_tree = Placeholder(panel(row((tree, 3), divider, (self.inspector, 1), gap=9)))
        self.alternatives, self.weights = AlternativesList(inquiry), WeightControls(inquiry)
        ways = row((self.alternatives, 3), (self.alternatives.chart, 2), gap=16)
        self._endings, self.trial = ExplainedCanvas(self._draw_endings), Trial(stage, inquiry)
        self._endings.setAccessibleName("The likeliest end states")
        self._no_ways, self._no_endings = Placeholder(panel(ways)), Placeholder(self._endings)
        self._pages = QStackedLayout()
        pages = self.no_tree, panel(column((self._no_ways, 1), self.weights)), self._no_endings
        for title, page in zip(PAGES.values(), pages, strict=True):
            self.tabs.addTab(title)
            self._pages.addWidget(page)
        super().__init__(row(self.tabs, None, self.transport, self.trial), (self._pages, 1))
        self.body.setContentsMargins(12, 4, 12, 6)
        self.tabs.currentChanged.connect(self._turn_page)
        self.tree.carried.connect(self.inspector.show_carried)
        self.tree.looked_at.connect(self.inspector.show_node)
        self.alternatives.run_wanted.connect(self.run_wanted)
        self.trial.tried.connect(self.run_wanted)
        playback.replaced.connect(self._refresh)
        inquiry.changed.connect(self._refresh)
        self._turn_page(0)
        self._refresh()

    def _turn_page(self, place: int) -> None:
        page = list(PAGES)[place]
        self._pages.setCurrentIndex(place)
        self.transport.setVisible(page == "search")
        self.trial.setVisible(page == "risk")
        if page != "search" and self._inquiry.playback.replay is not None:
            self._inquiry.playback.skip_to_end()
        self.run_wanted.emit(None)

    def _refresh(self) -> None:
        inquiry, step = self._inquiry, next_step(self._stage, self._inquiry)
        if inquiry.playback.replay is None:
            self._say_why_no_tree(step)
        else:
            self.no_tree.show_content()
        answer = inquiry.path_answer().shown
        if answer and answer.result.actions:
            self._no_ways.show_content()
        else:
            self._no_ways.say("", "Paths that beat the answer in one respect show here.", step=step)
        if answer and answer.result.endings:
            self._no_endings.show_content()
            self._endings.update()
        else:
            self._no_endings.say("", "The ways that a path can turn out show here.", step=step)

    def _say_why_no_tree(self, step: NextStep | None) -> None:
        inquiry, say = self._inquiry, self.no_tree.say
        result = inquiry.results.get(inquiry.method)
        if self._stage.agent is None:
            saved = "A saved answer", "The search cannot be shown without its agent."
            say(*(NO_AGENT if result is None else saved), step=step)
        elif not inquiry.asked:
            say("The search for a counterfactual grows its tree here", step=step)
        elif result is not None and result.status in ("impossible", "already"):
            say("This needed no search", step=NextStep("Try another state", self._stage.randomise))
        elif inquiry.preferences.fault or (result is not None and result.status != "found"):
            say("There is no search to show", step=step)
        else:
            say("Getting ready…")

    def _draw_endings(self, pen: Pen, area: QRectF) -> None:
        held = self._inquiry.path_answer()
        if (answer := held.shown) is not None:
            part = endings(answer.world, answer.question, answer.result, None)
            dim(pen, held.dimmed)
            Composed(lambda _: part)(pen, area, Moment(0))
