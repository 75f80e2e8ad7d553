"""The row of answers: a card for each method, what the agent sees, and the metrics."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF, QSize, Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QPushButton, QSizePolicy, QWidget

from raccer.core.english import counted
from raccer.core.jobs import Progress
from raccer.core.world import State
from raccer.documents.results import Result
from raccer.text import wording
from raccer.text.explanations import NOTICEABLE_GAIN, Verdict
from raccer.text.headline import LONGEST_ROUTE
from raccer.text.metrics import TEMPERATURE, Row, paper_rows, plain_table
from raccer.whynot.registry import Method
from raccer_explorer.explain.inquiry import BEFORE, Inquiry
from raccer_explorer.explain.painting import LEAST_PICTURE, Scene, badge, draw_scene, step_words
from raccer_explorer.explain.searches import Answer
from raccer_explorer.explain.terms import ExplainedCanvas
from raccer_explorer.paint.board import Journey
from raccer_explorer.paint.pen import LEFT, Pen, dim, draw_message
from raccer_explorer.paint.pictures import PICTURES
from raccer_explorer.paint.states import presenter_of
from raccer_explorer.paint.tables import (
    Cell,
    Table,
    TableGrid,
    draw_table,
    method_cell,
    metrics_table,
    table_width,
)
from raccer_explorer.paint.theme import SMALL, TITLE
from raccer_explorer.shell.controls import (
    GAP,
    Canvas,
    Card,
    GlyphButton,
    NextStep,
    Placeholder,
    button,
    clear,
    column,
    fix_size,
    label,
    magnification_of,
    panel,
    quietly,
    row,
    scrolling,
    slider,
    tip,
)
from raccer_explorer.shell.playhead import Playhead
from raccer_explorer.shell.selection import Stage

LINE_HEIGHT, HOW_HEIGHT = 22, 14
MARGIN = 6
LEAST_WIDTH = LEAST_PICTURE + 2 * MARGIN + 2
ROW_HEIGHT = 286
"""The least, at which a card holds a board and three lines."""
LEAST_WIDTH_FOR_SLIDER = 200
TICKS_PER_ACTION = 20
ACTION_SECONDS, LONGEST_WALK_SECONDS = 0.48, 6.0
WIDEST_METRICS, MOST_COLUMNS = 274, 4
METRICS_ROOM, CHANGES_ROOM = WIDEST_METRICS + 20, 270 + GAP
"""What the two tables' cards keep of the row's width."""
IN_ORDER = 10
"""Of more readings than this, those that changed come first."""
CARD, CHANGES, METRICS = 10, 14, 7
"""Shares of the row's width."""
EARLIER = Method(
    name=BEFORE,
    title="Before the edit",
    short_title="Before",
    colour="pink",
    how="The answer that it had then",
)


class Walk(NamedTuple):
    """A path to play in place of the answer."""

    actions: Sequence[int]
    path: Sequence[State]
    caption: str


def next_step(stage: Stage, inquiry: Inquiry) -> NextStep | None:
    """What would fill an empty view."""
    if stage.agent is None:
        return None if inquiry.asked else NextStep("Choose an agent", stage.agent_wanted.emit)
    if not inquiry.asked and inquiry.policy:
        return NextStep(f"Why not {inquiry.target_name}?", inquiry.ask)
    if inquiry.asked and inquiry.preferences.fault and stage.can_undo:
        return NextStep("Undo the edit", stage.undo)
    return None


def described(inquiry: Inquiry, name: str) -> Method:
    return EARLIER if name == BEFORE else inquiry.catalogue[name]


class AnswerCard(Card):
    """Without a `method`, it follows the leading search."""

    def __init__(self, stage: Stage, inquiry: Inquiry, method: str | None = None) -> None:
        self._stage, self._inquiry, self._fixed_method = stage, inquiry, method
        self.run: Walk | None = None
        self.answer: Answer | None = None
        self._drawn: object = None
        self.canvas, self._foot = ExplainedCanvas(self._draw), ExplainedCanvas(self._draw_foot)
        self.cover = Placeholder(self.canvas)
        title, how = Canvas(self._draw_title), ExplainedCanvas(self._draw_how)
        self.playhead = Playhead()
        self.play = GlyphButton("play", "Play the path", self.replay_path, side=LINE_HEIGHT)
        self.position = slider(0, 0, "Place on the path")
        self.position.setSingleStep(TICKS_PER_ACTION)
        closing = partial(inquiry.show_card, method or "", False)
        self.close_button = GlyphButton("close", "Close this card", closing, side=LINE_HEIGHT)
        for line, height in ((title, LINE_HEIGHT), (how, HOW_HEIGHT), (self._foot, LINE_HEIGHT)):
            fix_size(line, height=height)
        heading = row((title, 3), (self.position, 2), self.play, self.close_button, gap=4)
        super().__init__(column(heading, how, gap=0), (self.cover, 1), self._foot, gap=3)
        self.close_button.setVisible(method is not None and not inquiry.catalogue[method].proves)
        self.playhead.setParent(self)
        self.playhead.moved.connect(self._show_position)
        self.position.valueChanged.connect(lambda at: self.playhead.seek(at / TICKS_PER_ACTION))
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
        inquiry.changed.connect(self._refresh)
        inquiry.progressed.connect(self._show_progress)
        self.show_run(None)
        self._refresh()

    def minimumSizeHint(self) -> QSize:
        return QSize(round(LEAST_WIDTH * magnification_of(self)), 0)

    def sizeHint(self) -> QSize:
        return self.minimumSizeHint()

    @property
    def method(self) -> str:
        return self._fixed_method or self._inquiry.method

    @property
    def result(self) -> Result | None:
        """For the present question. An outdated one may still be on screen."""
        answer = self._inquiry.answer(self.method).current
        return answer.result if answer else None

    @property
    def _verdict(self) -> Verdict | None:
        return self._inquiry.opinion.ruling.verdict if self.method == self._inquiry.method else None

    @property
    def _progress(self) -> Progress | None:
        inquiry = self._inquiry
        return inquiry.training.progress.get(self.method) or inquiry.searches.progress.get(
            self.method
        )

    def _colour(self, pen: Pen) -> str:
        return pen.theme.named(described(self._inquiry, self.method).colour)

    def scene(self) -> Scene | None:
        answer, run = self.answer, self.run
        if answer is None or (answer.result.counterfactual is None and self.method != BEFORE):
            return None
        start = answer.question.state
        if run is None:
            end = answer.result.counterfactual or start
            return Scene(Journey((start, end), 1), answer.title, answer.caption)
        position, may_grow = self.playhead.position, () if run.caption else answer.may_grow
        journey = Journey((start, *run.path), position, run.actions, may_grow)
        caption = run.caption or self._gain(answer) or answer.caption
        if position < len(run.path):
            words = step_words(answer.world, answer.question, journey, max(1, math.ceil(position)))
            caption = ", ".join(filter(None, words))
        title = wording.way(answer.question, run.actions)
        if len(title) > LONGEST_ROUTE:
            title = f"{counted(len(run.actions), 'action')}: {title}"
        return Scene(journey, title, caption)

    def _gain(self, answer: Answer) -> str:
        leading = self._inquiry.answer().shown
        if (
            leading is None
            or leading is answer
            or self.method != self._inquiry.opinion.ruling.better_method
        ):
            return ""
        return wording.advantages(answer.result, leading.result)

    def message(self) -> tuple[str, str]:
        """A title and a text, for an answer that has no state to show."""
        inquiry, answer, verdict = self._inquiry, self.answer, self._verdict
        assert answer is not None
        if verdict is not None and verdict.kind == "impossible":
            return wording.HEADLINES["impossible"], verdict.reason
        if self._fixed_method and answer.result.status == "already":
            return answer.title, ""
        if not self._fixed_method and (second := inquiry.opinion.failure(self.method)):
            also = f"{inquiry.catalogue[second.method].title} found none either."
            return answer.title, f"{answer.caption} {also} {second.advice}".strip()
        advice = answer.result.advice if inquiry.decided and verdict is None else ""
        return answer.title, f"{answer.caption} {advice}".strip()

    def _say_why_empty(self) -> None:
        inquiry, name, say = self._inquiry, self.method, self.cover.say
        if training := inquiry.training.progress.get(name):
            say(f"{training.label}…", "Once for each agent. The result is kept.")
        elif progress := inquiry.searches.progress.get(name):
            say(f"{progress.label}…")
        elif self._fixed_method and inquiry.decided:
            text, verb = "It has no answer yet.", "Run it"
            if inquiry.training.is_needed(inquiry.catalogue[name]):
                text, verb = "It needs a model of this agent.", "Train it"
            can_run = self._stage.agent is not None and name not in inquiry.results
            say(
                "",
                text,
                step=NextStep(verb, partial(inquiry.run_method, name)) if can_run else None,
            )
        elif inquiry.running:
            say("Waiting…")
        else:
            text = "No answer." if inquiry.asked else "Its counterfactual will show here."
            say("", text, step=None if self._fixed_method else next_step(self._stage, inquiry))

    def mark(self) -> tuple[str, str] | None:
        """The badge's text, and the name of its colour."""
        inquiry, answer = self._inquiry, self.answer
        if answer is None or (self.run and self.run.caption) or self.method == BEFORE:
            return None
        going = inquiry.answer(self.method).current and self.method not in inquiry.results
        if answer.result.actions and (going or answer.result.unfinished):
            return "best so far", "muted"
        if self.method != inquiry.opinion.ruling.card or self.method == inquiry.method:
            return badge(answer.result, self._verdict)
        verdict = inquiry.opinion.ruling.verdict
        if verdict is not None and verdict.kind != "better":
            within_error = (verdict.gain or 0) > NOTICEABLE_GAIN
            return "equal within sampling error" if within_error else "no better", "muted"
        rank = "✓ best" if answer.result.proved else "better"
        if verdict is not None and verdict.gain:
            return f"{rank}: loss −{verdict.gain:.2f}", "good"
        return badge(answer.result, None) or ("best known", "muted")

    def show_run(self, run: Walk | None) -> None:
        """Play a run, or with None, go back to the answer's end."""
        self._play_run(run, animated=run is not None)

    def replay_path(self) -> None:
        if self.run is not None and self.run.path:
            self.playhead.play(0)

    def _refresh(self) -> None:
        inquiry, earlier = self._inquiry, self.answer
        answer = self.answer = inquiry.answer(self.method).shown
        if answer is not earlier:
            self._play_run(None, animated=not (inquiry.instant or self._fixed_method))
        notes = [answer.title, answer.caption, answer.result.note] if answer else []
        notes.append(self._verdict.reason if self._verdict else "")
        self.setToolTip(tip(" ".join(dict.fromkeys(filter(None, notes)))))
        if answer is None:
            self._say_why_empty()
        else:
            self.cover.show_content()
        # A repaint would hold up the search that an edit starts, so it waits for a change.
        words = answer and (self.message(), self.mark(), self._gain(answer))
        drawn = (
            self.method,
            id(answer),
            inquiry.answer(self.method).dimmed,
            words,
            not self._progress,
        )
        if drawn != self._drawn:
            self._drawn = drawn
            self.update()

    def _show_progress(self) -> None:
        if self._progress is not None and self.answer is None:
            self._say_why_empty()
            self._foot.update()

    def _play_run(self, run: Walk | None, animated: bool) -> None:
        result = self.answer.result if self.answer else None
        if run is None and result is not None and wording.is_path(result) and result.actions:
            run = Walk(result.actions, result.path, "")
        self.run = run
        steps = len(run.path) if run else 0
        self._show_player()
        with quietly(self.position):
            self.position.setMaximum(TICKS_PER_ACTION * steps)
        self.playhead.span(steps, min(LONGEST_WALK_SECONDS, ACTION_SECONDS * steps))
        self.playhead.seek(steps)
        if animated:
            self.replay_path()

    def _show_position(self) -> None:
        with quietly(self.position):
            self.position.setValue(round(self.playhead.position * TICKS_PER_ACTION))
        self.canvas.update()

    def _show_player(self) -> None:
        wide = self.width() >= LEAST_WIDTH_FOR_SLIDER * magnification_of(self)
        plays = self.run is not None and self.method != BEFORE
        self.play.setVisible(plays)
        self.position.setVisible(plays and wide and self.close_button.isHidden())

    def resizeEvent(self, event: QResizeEvent) -> None:
        room = (self.width() - 2) / magnification_of(self) - LEAST_PICTURE
        side = max(MARGIN, min(2 * MARGIN, int(room / 2)))
        self.body.setContentsMargins(side, MARGIN, side, MARGIN)
        self._show_player()

    def _draw(self, pen: Pen, area: QRectF) -> None:
        dim(pen, self._inquiry.answer(self.method).dimmed)
        if self.answer and (scene := self.scene()):
            draw_scene(pen, area, self.answer.world, scene, self._colour(pen))
        elif self.answer:
            draw_message(pen, area, *self.message())

    def _draw_how(self, pen: Pen, area: QRectF) -> None:
        pen.text(area, described(self._inquiry, self.method).how, pen.theme.muted, SMALL - 1)

    def _draw_title(self, pen: Pen, area: QRectF) -> None:
        pen.text(area, described(self._inquiry, self.method).title, self._colour(pen), TITLE, True)

    def _draw_foot(self, pen: Pen, area: QRectF) -> None:
        dim(pen, self._inquiry.answer(self.method).dimmed)
        if mark := self.mark():
            pen.chips(area, [(mark[0], pen.theme.named(mark[1]))])
        elif (progress := self._progress) and self.answer is None:
            bar = QRectF(0, area.center().y() - 3, area.width(), 6)
            pen.box(bar, pen.theme.border, radius=3)
            bar.setWidth(bar.width() * min(1.0, progress.done / max(1, progress.total)))
            pen.box(bar, self._colour(pen), radius=3)


class MetricsTable(ExplainedCanvas):
    """The plain rows or, unfolded, the paper's eight with their meanings."""

    def __init__(self, stage: Stage, inquiry: Inquiry) -> None:
        super().__init__()
        self._stage, self._inquiry = stage, inquiry
        self.unfolded = False
        self._shape: object = None
        self._shown: object = None
        self.setAccessibleName("Metrics")
        inquiry.changed.connect(self.refresh)

    def minimumSizeHint(self) -> QSize:
        width = min(WIDEST_METRICS, table_width(self.table()))
        return QSize(round(width * self.magnification), 0)

    def _columns(self) -> list[str]:
        """Where there are many, those that found nothing give up their room."""
        names = self._inquiry.shown_cards
        failed = [n for n in names if (shown := self._inquiry.answer(n).shown) and not shown.values]
        crowded = len(names) > MOST_COLUMNS and len(failed) < len(names)
        return [name for name in names if not (crowded and name in failed)]

    def rows(self) -> list[Row]:
        held = [self._inquiry.answer(name) for name in self._columns()]
        answers = [None if each.dimmed else each.shown for each in held]
        if self.unfolded:
            return paper_rows([answer.result if answer else None for answer in answers])
        return plain_table(self._stage.world, [a.values if a else () for a in answers])

    def table(self) -> Table:
        methods = [described(self._inquiry, name) for name in self._columns()]
        return metrics_table(methods, self.rows())._replace(least_column=44)

    def draw(self, pen: Pen, area: QRectF) -> None:
        table = self.table()
        if not self.unfolded:
            draw_table(pen, area, table)
            return
        width = min(area.width() * 0.6, table_width(table) + 20)
        grid = TableGrid(table, width, height=area.height())
        grid.draw(pen, area)
        for place, line in enumerate(self.rows()):
            if strip := grid.strips.get(place):
                beside = QRectF(width + 16, strip.y(), area.width() - width - 16, strip.height())
                pen.paragraph(beside, line.meaning, pen.theme.muted, SMALL - 1, align=LEFT)

    def meaning_at(self, point: QPointF) -> str:
        grid = TableGrid(self.table(), self.area().width(), height=self.area().height())
        return "" if (place := grid.row_at(point.y())) is None else self.rows()[place].meaning

    def refresh(self) -> None:
        held = (self._inquiry.answer(name) for name in self._inquiry.shown_cards)
        shape = self._columns(), self.unfolded, self._stage.world
        if shape != self._shape:
            self.updateGeometry()
        shown = [each.shown and not each.dimmed and each.shown.result for each in held]
        if (shape, shown) != (self._shape, self._shown):
            self._shape, self._shown = shape, shown
            self.update_after_answer()


class ChangesTable(Canvas):
    def __init__(self, inquiry: Inquiry) -> None:
        super().__init__()
        self._inquiry = inquiry
        self.table = Table((), ["", "Now"])
        self.setAccessibleName("What the agent sees")
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        inquiry.changed.connect(self._refresh)

    def minimumSizeHint(self) -> QSize:
        height = TableGrid(self.table, self.area().width()).height
        return QSize(0, round(height * self.magnification))

    def draw(self, pen: Pen, area: QRectF) -> None:
        seen = QRectF(self.visibleRegion().boundingRect())
        visible = QRectF(seen.topLeft() / self.magnification, seen.size() / self.magnification)
        dim(pen, self._inquiry.answer().dimmed)
        TableGrid(self.table, area.width(), height=area.height()).draw(pen, area, visible)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.updateGeometry()

    def _refresh(self) -> None:
        """What changed is bold, and what did not says so."""
        inquiry, situation = self._inquiry, self._inquiry.preferences.situation.shown
        shown = (inquiry.answer(name).shown for name in inquiry.shown_methods)
        answers = [answer for answer in shown if answer is not None and answer.readings]
        methods = [inquiry.catalogue[answer.result.method] for answer in answers]
        rows = []
        for place, (name, now) in enumerate(situation.readings if situation else ()):
            texts = [a.readings[place].text if place < len(a.readings) else "–" for a in answers]
            cells = (
                Cell("same", "faint") if text == now else Cell(text, method.colour, True)
                for text, method in zip(texts, methods, strict=True)
            )
            rows.append(
                [Cell(name, "ink" if set(texts) - {now} else "muted"), Cell(now, "muted"), *cells]
            )
        if len(rows) > IN_ORDER:
            rows.sort(key=lambda cells: not any(cell.bold for cell in cells))
        self.table = Table(rows, ["", "Now", *map(method_cell, methods)])
        self.updateGeometry()
        self.update()


class AnswerRow(QWidget):
    """A card that has no room, or was closed, has a button under the metrics in its place."""

    def __init__(self, stage: Stage, inquiry: Inquiry) -> None:
        super().__init__()
        self._stage, self._inquiry = stage, inquiry
        self.leading = AnswerCard(stage, inquiry)
        self.others: dict[str, AnswerCard] = {}
        self._arranged: object = None
        self._wanted = ""
        """The card that was last asked for, which is the last to give up its room."""
        self._cards = row((self.leading, CARD))
        self.changes = ChangesTable(inquiry)
        self.changes_card = Card(
            label("What it sees", "title"), (scrolling(self.changes), 1), gap=0
        )
        self.metrics, self.temperature = MetricsTable(stage, inquiry), label(role="muted")
        self.temperature.setToolTip(tip(TEMPERATURE.meaning))
        self.unfold = button("", self.toggle_metrics, "link")
        self.reopen: dict[str, QPushButton] = {}
        self._closed = row(gap=4)
        self.metrics_card = Card(
            row(label("Metrics", "title"), None, self.temperature),
            (self.metrics, 1),
            row(self.unfold, None, self._closed, gap=4),
            gap=2,
        )
        self.metrics_card.body.setContentsMargins(9, 9, 9, MARGIN)
        self._scroller = scrolling(panel(self._cards))
        self._row = row(self._scroller, (self.changes_card, CHANGES), (self.metrics_card, METRICS))
        self._row.addStrut(ROW_HEIGHT)
        self.setLayout(self._row)
        inquiry.changed.connect(self._arrange)
        PICTURES.arrived.connect(self._arrange)
        self._arrange()

    def shown_cards(self) -> list[AnswerCard]:
        return [self.leading, *(self.others[name] for name in self._with_room())]

    def show_run(self, run: Walk | None) -> None:
        """On the card whose path the Alternatives and the Risk are about."""
        if (card := self._path_card()) is not None:
            card.show_run(run)
            if run is not None and card.isHidden():
                self._wanted = card.method
                self._arrange()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._arrange()

    def _with_room(self) -> list[str]:
        """The cards that fit beside the leading one. Learned methods are the first to give way."""
        inquiry, (_, *names) = self._inquiry, self._inquiry.shown_cards
        room = (
            self.width() / magnification_of(self)
            - METRICS_ROOM
            - CHANGES_ROOM * self._needs_table()
        )
        count = max(1, int(room // (LEAST_WIDTH + GAP)) - 1)
        kept = sorted(names, key=lambda n: (n != self._wanted, described(inquiry, n).learned))[
            :count
        ]
        return [name for name in names if name in kept]

    def _bring_back(self, name: str) -> None:
        self._wanted = name
        if name in self._inquiry.closed:
            self._inquiry.show_card(name)
        self._arrange()

    def toggle_metrics(self) -> None:
        """The eight take the room of all cards but that with the path."""
        self.metrics.unfolded = not self.metrics.unfolded
        self.metrics.refresh()
        self._arrange()

    def _path_card(self) -> AnswerCard | None:
        answer = self._inquiry.path_answer().shown
        method = answer.result.method if answer else self._inquiry.method
        return self.leading if method == self._inquiry.method else self.others.get(method)

    def _needs_table(self) -> bool:
        """A board shows all that the agent sees, and so does a card of a few readings."""
        situation = self._inquiry.preferences.situation.shown
        if situation is None or not situation.readings or self.metrics.unfolded:
            return False
        hidden = presenter_of(self._stage.world).hides_readings(situation.question.state)
        if hidden is None:
            return not self.changes_card.isHidden()
        return hidden or len(situation.readings) > IN_ORDER

    def _arrange(self) -> None:
        inquiry, unfolded = self._inquiry, self.metrics.unfolded
        situation = inquiry.preferences.situation.shown
        used = situation.question.settings.temperature if situation else None
        self.temperature.setText(f"{TEMPERATURE.title} {used:g}" if used else "")
        names, tabled, with_room = inquiry.shown_cards, self._needs_table(), self._with_room()
        away = [*(name for name in names[1:] if name not in with_room), *inquiry.closed_cards]
        arranged = names, tabled, away, unfolded and (self._path_card(),)
        if arranged == self._arranged:
            return
        self._arranged = arranged
        for place, name in enumerate(names[1:], 1):
            if name not in self.others:
                self.others[name] = AnswerCard(self._stage, inquiry, name)
            self._cards.removeWidget(self.others[name])
            self._cards.insertWidget(place, self.others[name], CARD)
        shown = [self._path_card() or self.leading] if unfolded else self.shown_cards()
        for card in (self.leading, *self.others.values()):
            card.setVisible(card in shown)
        clear(self._closed)
        self.reopen = {}
        for name in away:
            title, reopen = described(inquiry, name).short_title, partial(self._bring_back, name)
            self.reopen[name] = button(f"+ {title}", reopen, "link", "Show its card")
            self._closed.addWidget(self.reopen[name])
        self.unfold.setText("Fold" if unfolded else "The paper's eight")
        self.changes_card.setVisible(tabled)
        self._row.setStretchFactor(self._scroller, CARD * max(len(shown), 2) - 3)
        self._row.setStretchFactor(self.metrics_card, 9 * METRICS if unfolded else METRICS)
