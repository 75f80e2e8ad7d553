"""The row of answers: a card for each method, what the agent sees, and the metrics."""

import math
from collections.abc import Sequence

from PySide6.QtCore import QEvent, QRectF, QSize, Qt, QVariantAnimation
from PySide6.QtGui import QHelpEvent, QResizeEvent
from PySide6.QtWidgets import QSizePolicy, QToolTip, QWidget

from raccer.core.english import action_name, counted
from raccer.core.world import Reading
from raccer.documents.results import Result
from raccer.text import wording
from raccer.text.events import happenings
from raccer.text.explanations import NOTICEABLE_GAIN, Verdict
from raccer.text.headline import LONGEST_ROUTE
from raccer.text.metrics import Row, paper_rows, plain_table
from raccer_explorer.explain.inquiry import Inquiry
from raccer_explorer.explain.painting import Scene, badge, draw_scene
from raccer_explorer.explain.searches import Answer, Walk
from raccer_explorer.paint import theme
from raccer_explorer.paint.pen import Pen, dim, draw_message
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
from raccer_explorer.paint.theme import TITLE
from raccer_explorer.shell.controls import (
    Canvas,
    Card,
    GlyphButton,
    button,
    fix_size,
    label,
    literal,
    magnification_of,
    panel,
    row,
    scrolling,
    slider,
    tip,
)
from raccer_explorer.shell.selection import Stage

BUTTON_ROOM = 44


class OfferingCanvas(Canvas):
    def __init__(self, stage: Stage, inquiry: Inquiry, offers: bool = True) -> None:
        super().__init__()
        self._stage, self._inquiry, self._offers = stage, inquiry, offers
        self.next_step = button("", self._take_step, "primary")
        self.next_step.setParent(self)
        inquiry.changed.connect(self._offer)
        self._offer()

    def draw_empty(self, pen: Pen, area: QRectF, title: str, text: str) -> None:
        room = BUTTON_ROOM if self.next_step.isVisible() else 0
        draw_message(pen, area, title, text, room_below=room)

    def follow_inquiry(self) -> None:
        self.update()

    def _offer(self) -> None:
        inquiry, text = self._inquiry, ""
        if not inquiry.asked and self._stage.agent is None:
            text = "Choose an agent"
        elif not inquiry.asked and inquiry.policy:
            text = f"Why not {self._stage.world.action_names[inquiry.target]}?"
        elif (
            inquiry.asked
            and self._stage.agent
            and inquiry.preferences.fault
            and self._stage.can_undo
        ):
            text = "Undo the edit"
        self.next_step.setVisible(self._offers and bool(text))
        if text:
            self.next_step.setText(literal(text))
            self._place_button()
        self.follow_inquiry()

    def _take_step(self) -> None:
        if self._stage.agent is None:
            self._inquiry.agent_wanted.emit()
        elif self._inquiry.preferences.fault:
            self._stage.undo()
        else:
            self._inquiry.ask()

    def _place_button(self) -> None:
        size = self.next_step.sizeHint().boundedTo(self.size())
        self.next_step.resize(size)
        middle = self.rect().center()
        self.next_step.move(middle.x() - size.width() // 2, middle.y() + size.height() // 2)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._place_button()


LINE_HEIGHT = 22
LEAST_WIDTH = 140
LEAST_WIDTH_FOR_SLIDER = 200
TICKS_PER_ACTION = 20
ACTION_MS = 480
LONGEST_WALK_MS = 6_000


class _Body(OfferingCanvas):
    def __init__(self, card: "AnswerCard", stage: Stage, inquiry: Inquiry, offers: bool) -> None:
        super().__init__(stage, inquiry, offers)
        self._card = card

    def follow_inquiry(self) -> None:
        """The card knows when there is something else to draw."""

    def draw(self, pen: Pen, area: QRectF) -> None:
        card = self._card
        dim(pen, self._inquiry.answer(card.method).dimmed)
        if (scene := card.scene()) is None:
            self.draw_empty(pen, area, *card.message())
        else:
            draw_scene(pen, area, self._stage.world, scene, card.colour(pen), card.numbered)


class AnswerCard(Card):
    """Without a `method`, it follows the leading search."""

    def __init__(self, stage: Stage, inquiry: Inquiry, method: str | None = None) -> None:
        self._stage, self._inquiry, self._fixed_method = stage, inquiry, method
        self.numbered = True
        """Whether a picture comes with its readings."""
        self.run: Walk | None = None
        self._answer: Answer | None = None
        self._drawn: object = None
        self.canvas = _Body(self, stage, inquiry, offers=method is None)
        self._title, self._foot = Canvas(self._draw_title), Canvas(self._draw_foot)
        self.play = GlyphButton("play", "Play the path", self.replay_path, side=LINE_HEIGHT)
        self.position = slider(0, 0, "Place on the path")
        self.position.setSingleStep(TICKS_PER_ACTION)
        for line in (self._title, self._foot):
            fix_size(line, height=LINE_HEIGHT)
        heading = row((self._title, 3), (self.position, 2), self.play, gap=5)
        super().__init__(heading, (self.canvas, 1), self._foot, gap=4)
        self._animation = QVariantAnimation(self)
        self._animation.valueChanged.connect(self.position.setValue)
        self.position.actionTriggered.connect(self._animation.stop)
        self.position.valueChanged.connect(lambda: self.canvas.update())
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
        inquiry.changed.connect(self._refresh)
        inquiry.progressed.connect(self._show_progress)
        self._play_run(None, animated=False)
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
        """For the present question. An outdated one may linger on screen."""
        answer = self._inquiry.answer(self.method).current
        return answer.result if answer else None

    @property
    def ruling(self) -> Verdict | None:
        return self._inquiry.opinion.verdict if self.method == self._inquiry.method else None

    def colour(self, pen: Pen) -> str:
        return pen.theme.named(self._inquiry.catalogue[self.method].colour)

    def scene(self) -> Scene | None:
        answer, run = self._answer, self.run
        if answer is None or answer.result.counterfactual is None:
            return None
        start = answer.question.state
        if run is None:
            return Scene((start, answer.result.counterfactual), (), 0, answer.title, answer.caption)
        states, position = (start, *run.path), self.position.value() / TICKS_PER_ACTION
        names = answer.question.action_names
        caption = run.caption or self._gain(answer) or answer.caption
        if position < len(run.path):
            step = max(0, math.ceil(position) - 1)
            event = happenings(self._stage.world, states[step], run.actions[step], states[step + 1])
            name = action_name(names, run.actions[step])
            action = f"{step + 1} of {len(run.actions)}: {name}"
            caption = ", ".join(filter(None, [action, event]))
        played, title = run.actions[: len(run.path)], wording.route(names, run.actions)
        if len(title) > LONGEST_ROUTE:
            title = f"{counted(len(run.actions), 'action')}: {title}"
        return Scene(
            states, played, position, title, caption, () if run.caption else answer.may_grow
        )

    def _gain(self, answer: Answer) -> str:
        leading = self._inquiry.answer().shown
        if leading is None or leading is answer or self.method != self._inquiry.opinion.better:
            return ""
        return wording.advantages(answer.result, leading.result)

    def message(self) -> tuple[str, str]:
        """A title and a text, for when there is no state to show."""
        inquiry, answer, ruling = self._inquiry, self._answer, self.ruling
        if answer is not None:
            if ruling is not None and ruling.kind == "impossible":
                return wording.HEADLINES["impossible"], ruling.reason
            if self._fixed_method and answer.result.status == "already":
                return answer.title, ""
            if not self._fixed_method and (second := inquiry.opinion.failure(self.method)):
                also = f"{inquiry.catalogue[second.method].title} found none either."
                return answer.title, f"{answer.caption} {also} {second.advice}".strip()
            advice = answer.result.advice if inquiry.decided and ruling is None else ""
            return answer.title, f"{answer.caption} {advice}".strip()
        if training := inquiry.training.progress.get(self.method):
            return f"{training.label}…", "Once for each agent. The result is kept."
        if progress := inquiry.searches.progress.get(self.method):
            return f"{progress.label}…", ""
        if inquiry.running:
            return "Waiting…", ""
        return "", "No answer." if inquiry.asked else "Its answer will show here."

    def mark(self) -> tuple[str, str] | None:
        """The badge's text and colour."""
        inquiry, answer, look = self._inquiry, self._answer, theme.current()
        if answer is None or (self.run and self.run.caption):
            return None
        going = inquiry.answer(self.method).current and self.method not in inquiry.results
        if going or wording.is_unfinished(answer.result):
            return "best so far", look.muted
        if self.method != inquiry.opinion.with_card or self.method == inquiry.method:
            return _coloured(badge(answer.result, self.ruling))
        verdict = inquiry.opinion.verdict
        if verdict is not None and verdict.kind != "better":
            within_error = (verdict.gain or 0) > NOTICEABLE_GAIN
            return "equal within sampling error" if within_error else "no better", look.muted
        rank = "✓ best" if answer.result.proved else "better"
        if verdict is not None and verdict.gain:
            return f"{rank}: loss −{verdict.gain:.2f}", look.good
        return _coloured(badge(answer.result, None)) or ("best known", look.muted)

    def show_run(self, run: Walk | None) -> None:
        """Play a run, or with None, go back to the answer's end."""
        self._play_run(run, animated=run is not None)

    def replay_path(self) -> None:
        if self.run is not None and self.run.path:
            self._animation.stop()
            self._animation.setStartValue(0)
            self._animation.setEndValue(self.position.maximum())
            self._animation.setDuration(min(LONGEST_WALK_MS, ACTION_MS * len(self.run.path)))
            self._animation.start()

    def _refresh(self) -> None:
        inquiry, earlier = self._inquiry, self._answer
        answer = self._answer = inquiry.answer(self.method).shown
        if answer is not earlier:
            self._play_run(None, animated=not (inquiry.instant or self._fixed_method))
        notes = [answer.title, answer.caption, answer.result.note] if answer else []
        notes.append(self.ruling.reason if self.ruling else "")
        self.setToolTip(tip(" ".join(dict.fromkeys(filter(None, notes)))))
        held, judged = inquiry.answer(self.method), inquiry.catalogue[self.method].grows_tree
        opinion = inquiry.opinion.ruling.shown if judged else None
        busy = self.method in inquiry.searches.progress
        drawn = (self.method, id(answer), held.dimmed, self.message(), opinion, inquiry.asked, busy)
        if drawn != self._drawn:
            self._drawn = drawn
            self.update()

    def _show_progress(self) -> None:
        inquiry = self._inquiry
        busy = self.method in inquiry.searches.progress or self.method in inquiry.training.progress
        if busy and not inquiry.answer(self.method).is_outdated:
            self._foot.update()
            if self._answer is None:
                self.canvas.update()

    def _play_run(self, run: Walk | None, animated: bool) -> None:
        result = self._answer.result if self._answer else None
        if run is None and result is not None and wording.is_path(result) and result.actions:
            run = Walk(result.actions, result.path, "")
        self.run = run
        self._animation.stop()
        self._show_player()
        self.position.setMaximum(TICKS_PER_ACTION * len(run.path) if run else 0)
        self.position.setValue(self.position.maximum())
        if animated:
            self.replay_path()
        self.canvas.update()

    def _show_player(self) -> None:
        wide = self.width() >= LEAST_WIDTH_FOR_SLIDER * magnification_of(self)
        self.play.setVisible(self.run is not None)
        self.position.setVisible(self.run is not None and wide)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._show_player()

    def _draw_title(self, pen: Pen, area: QRectF) -> None:
        pen.text(area, self._inquiry.catalogue[self.method].title, self.colour(pen), TITLE, True)

    def _draw_foot(self, pen: Pen, area: QRectF) -> None:
        inquiry, name = self._inquiry, self.method
        progress = inquiry.training.progress.get(name) or inquiry.searches.progress.get(name)
        dim(pen, inquiry.answer(name).dimmed)
        if mark := self.mark():
            pen.chips(area, [mark])
        elif progress is not None and self._answer is None:
            bar = QRectF(0, area.center().y() - 3, area.width(), 6)
            pen.box(bar, pen.theme.border, radius=3)
            bar.setWidth(bar.width() * min(1.0, progress.done / max(1, progress.total)))
            pen.box(bar, self.colour(pen), radius=3)


def _coloured(mark: tuple[str, str] | None) -> tuple[str, str] | None:
    return mark and (mark[0], theme.current().named(mark[1]))


WIDEST = 316


class MetricsTable(Canvas):
    """The plain rows, or the paper's eight with their meanings."""

    def __init__(self, stage: Stage, inquiry: Inquiry, of_paper: bool = False) -> None:
        super().__init__()
        self._stage, self._inquiry, self._of_paper = stage, inquiry, of_paper
        self._methods: tuple[str, ...] = ()
        self._drawn: list[Row] = []
        self.setAccessibleName("The paper's metrics" if of_paper else "Metrics")
        inquiry.changed.connect(self._refresh)

    def minimumSizeHint(self) -> QSize:
        width = min(WIDEST, table_width(self.table()))
        return QSize(round(width * self.magnification), 0)

    def table(self) -> Table:
        methods = [self._inquiry.catalogue[name] for name in self._inquiry.shown_methods]
        return metrics_table(methods, self.rows(), self._of_paper)._replace(least_column=44)

    def rows(self) -> list[Row]:
        held = [self._inquiry.answer(name) for name in self._inquiry.shown_methods]
        answers = [None if each.dimmed else each.shown for each in held]
        if self._of_paper:
            return paper_rows([answer.result if answer else None for answer in answers])
        return plain_table(self._stage.world, [a.values if a else () for a in answers])

    def draw(self, pen: Pen, area: QRectF) -> None:
        self._drawn = self.rows()
        draw_table(pen, area, self.table())

    def _refresh(self) -> None:
        if (methods := self._inquiry.shown_methods) != self._methods:
            self._methods = methods
            self.updateGeometry()
            self.update()
        elif self.isVisible() and self.rows() != self._drawn:
            self.update()

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent):
            grid = TableGrid(self.table(), self.area().width(), height=self.area().height())
            if (place := grid.row_at(self.point(event).y())) is not None:
                QToolTip.showText(event.globalPos(), tip(self.rows()[place].meaning), self)
            return True
        return super().event(event)


IN_ORDER = 10
"""Of more rows than this, those that changed come first."""


class ChangesTable(Canvas):
    def __init__(self, inquiry: Inquiry) -> None:
        super().__init__()
        self._inquiry = inquiry
        self.rows: list[list[str]] = []
        self._methods: list[str] = []
        self.setAccessibleName("What the agent sees")
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        inquiry.changed.connect(self._refresh)

    def minimumSizeHint(self) -> QSize:
        return QSize(
            0, round(TableGrid(self._table(), self.area().width()).height * self.magnification)
        )

    def draw(self, pen: Pen, area: QRectF) -> None:
        if not self.rows:
            return
        seen = QRectF(self.visibleRegion().boundingRect())
        visible = QRectF(seen.topLeft() / self.magnification, seen.size() / self.magnification)
        dim(pen, self._inquiry.answer().dimmed)
        TableGrid(self._table(), area.width(), height=area.height()).draw(pen, area, visible)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.updateGeometry()

    def _table(self) -> Table:
        """What changed is bold, and what did not says so."""
        methods = [self._inquiry.catalogue[name] for name in self._methods]
        rows = [
            [
                Cell(name, "ink" if any(answers) else "muted"),
                Cell(present, "muted"),
                *(
                    Cell(text, method.colour, True) if text else Cell("same", "faint")
                    for text, method in zip(answers, methods, strict=True)
                ),
            ]
            for name, present, *answers in self.rows
        ]
        return Table(rows, ["", "Now", *map(method_cell, methods)])

    def _refresh(self) -> None:
        inquiry, situation = self._inquiry, self._inquiry.preferences.situation.shown
        shown = (inquiry.answer(name).shown for name in inquiry.shown_methods)
        answers = [answer for answer in shown if answer is not None and answer.readings]
        now = situation.readings if situation else ()
        self._methods = [answer.result.method for answer in answers]
        self.rows = [
            [name, text, *(_if_changed(answer.readings, place, text) for answer in answers)]
            for place, (name, text) in enumerate(now)
        ]
        if len(self.rows) > IN_ORDER:
            self.rows.sort(key=lambda row: not any(row[2:]))
        self.updateGeometry()
        self.update()


def _if_changed(answer: Sequence[Reading], place: int, present: str) -> str:
    text = answer[place].text if place < len(answer) else "–"
    return "" if text == present else text


CARD, CHANGES, METRICS = 10, 14, 7
"""Shares of the row's width."""


class AnswerRow(QWidget):
    def __init__(self, stage: Stage, inquiry: Inquiry) -> None:
        super().__init__()
        self._stage, self._inquiry = stage, inquiry
        self.leading = AnswerCard(stage, inquiry)
        self.others: dict[str, AnswerCard] = {}
        self._arranged: object = None
        self._cards = row((self.leading, CARD))
        self.changes = ChangesTable(inquiry)
        self.changes_card = Card(
            label("What it sees", "title"), (scrolling(self.changes), 1), gap=0
        )
        self.metrics = MetricsTable(stage, inquiry)
        self.unfold = button("The paper's eight metrics", lambda: None, "link")
        self.metrics_card = Card(
            label("Metrics", "title"), (self.metrics, 1), row(self.unfold, None), gap=2
        )
        self._scroller = scrolling(panel(self._cards))
        self._row = row(self._scroller, (self.changes_card, CHANGES), (self.metrics_card, METRICS))
        self.setLayout(self._row)
        inquiry.changed.connect(self._arrange)
        PICTURES.arrived.connect(self._arrange)
        self._arrange()

    def shown_cards(self) -> list[AnswerCard]:
        return [self.leading, *(self.others[name] for name in self._inquiry.shown_methods[1:])]

    def show_run(self, run: Walk | None) -> None:
        """On the card whose path the Alternatives and the Risk are about."""
        answer = self._inquiry.path_answer().shown
        for card in self.shown_cards():
            if answer is not None and card.method == answer.result.method:
                card.show_run(run)

    def _needs_table(self) -> bool:
        """A board shows all that the agent sees, and so does a card of a few readings."""
        presenter = presenter_of(self._stage.world)
        situation = self._inquiry.preferences.situation.shown
        if presenter.board is not None or situation is None or not situation.readings:
            return False
        if len(situation.readings) > IN_ORDER:
            return True
        pictured = presenter.has_picture(situation.question.state)
        return not self.changes_card.isHidden() if pictured is None else pictured

    def _arrange(self) -> None:
        methods, tabled = self._inquiry.shown_methods, self._needs_table()
        if (methods, tabled) == self._arranged:
            return
        self._arranged = methods, tabled
        for name, card in self.others.items():
            card.setVisible(name in methods[1:])
        for place, name in enumerate(methods[1:], 1):
            if name not in self.others:
                self.others[name] = AnswerCard(self._stage, self._inquiry, name)
            self._cards.removeWidget(self.others[name])
            self._cards.insertWidget(place, self.others[name], CARD)
            self.others[name].show()
        for card in self.shown_cards():
            card.numbered = not tabled
            card.update()
        self.changes_card.setVisible(tabled)
        self._row.setStretchFactor(self._scroller, CARD * max(len(methods), 2) - 3)
