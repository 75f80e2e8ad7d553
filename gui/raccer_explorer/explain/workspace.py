"""The Explain workspace: a headline over the three steps and the answers."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from msgspec.structs import replace
from PySide6.QtCore import QRect, QRectF, Qt, QTimer
from PySide6.QtGui import QHideEvent, QKeyEvent, QKeySequence, QResizeEvent, QShortcut, QShowEvent
from PySide6.QtWidgets import QWidget

from raccer.core.english import action_name
from raccer.text import headline
from raccer.text.headline import place_in_episode
from raccer.text.metrics import METRICS
from raccer_explorer.explain.answer_cards import AnswerCard, AnswerRow, MetricsTable
from raccer_explorer.explain.inquiry import Inquiry
from raccer_explorer.explain.painting import NO_AGENT
from raccer_explorer.explain.question_card import QuestionCard
from raccer_explorer.explain.search_card import PAGES, SearchCard
from raccer_explorer.explain.searches import Answer
from raccer_explorer.explain.state_card import StateCard
from raccer_explorer.paint.layout import FigureChoice
from raccer_explorer.paint.pen import LEFT, Pen, dim, text_width
from raccer_explorer.paint.theme import LARGE
from raccer_explorer.shell.controls import (
    GAP,
    Canvas,
    Card,
    button,
    column,
    fix_size,
    label,
    magnification_of,
    panel,
    row,
    tip,
)
from raccer_explorer.shell.selection import Stage
from raccer_explorer.shell.workspace import AppState, Shown, Workspace

HEADLINE_HEIGHT = 32
QUESTION_SIZE, ANSWER_SIZE = LARGE + 2, LARGE - 1
INDENT = 12


def draw_headline(pen: Pen, area: QRectF, question: str, answer: str) -> None:
    width = min(text_width(question, QUESTION_SIZE, True), area.width() * 0.5)
    pen.text(QRectF(area.x(), area.y(), width, area.height()), question, None, QUESTION_SIZE, True)
    pen.paragraph(area.adjusted(width + 14, 2, 0, 0), answer, None, ANSWER_SIZE, align=LEFT)


class Headline(Canvas):
    def __init__(self, stage: Stage, inquiry: Inquiry) -> None:
        super().__init__()
        self._stage, self._inquiry = stage, inquiry
        self.question = self.answer = self.effect = ""
        self._dimmed = False
        fix_size(self, height=HEADLINE_HEIGHT)
        inquiry.changed.connect(self._refresh)
        self._refresh()

    def draw(self, pen: Pen, area: QRectF) -> None:
        dim(pen, self._dimmed)
        told = f"{self.answer} {self.effect}".strip()
        draw_headline(pen, area.adjusted(INDENT, 0, 0, 0), self.question, told)

    def _refresh(self) -> None:
        shown = (*self._words(), self._effect(), self._inquiry.answer().dimmed)
        if shown != (self.question, self.answer, self.effect, self._dimmed):
            self.question, self.answer, self.effect, self._dimmed = shown
            self.setAccessibleName(text := f"{self.question} {self.answer} {self.effect}".strip())
            self.setToolTip(tip(text))
            self.update()

    def _effect(self) -> str:
        """Never beside an answer that lingers, or from the consequences of an earlier state."""
        inquiry = self._inquiry
        consequences = inquiry.preferences.consequences.current
        if not (inquiry.asked and consequences) or inquiry.answer().is_outdated:
            return ""
        explanation = inquiry.explanation()
        return headline.would_it_help(explanation, consequences) if explanation else ""

    def _words(self) -> tuple[str, str]:
        inquiry, agent = self._inquiry, self._stage.agent
        if agent is not None and inquiry.preferences.fault:
            return f"{agent.name} has no action here.", inquiry.preferences.fault
        if (answer := self._telling_answer()) is not None:
            sentence = answer.sentence
            if answer.result.status == "not-found" and inquiry.running and not inquiry.decided:
                sentence = "The first search found no way. Looking further…"
            elif inquiry.opinion.failure(inquiry.method):
                sentence = headline.NEITHER_FOUND
            return headline.question(answer.question), sentence
        if agent is None:
            return ("", "") if inquiry.asked else (f"{NO_AGENT[0]}.", NO_AGENT[1])
        if (situation := inquiry.preferences.situation.shown) is None:
            return f"Asking {agent.name}…", ""
        question = situation.question
        if inquiry.asked:
            waiting = "Searching…" if inquiry.running else "The search was stopped."
            if inquiry.running and inquiry.opinion.method in inquiry.results:
                waiting = "One search has found no way. The other goes on…"
            return headline.question(replace(question, target=inquiry.target)), waiting
        unasked = headline.question(replace(question, target=question.chosen))
        return unasked, "Click another action to ask why it does not play that."

    def _telling_answer(self) -> Answer | None:
        """The leading search's, unless only the second opinion has something to say."""
        inquiry = self._inquiry
        leading, ruling = inquiry.answer().shown, inquiry.opinion.ruling.shown
        if ruling is not None and (leading is None or leading.result.status == "not-found"):
            second = inquiry.answer(ruling.method).shown
            if second is not None and second.result.status in ("found", "impossible"):
                return second
        return leading


SLOW_MS = 700
"""A quicker search gets no Stop button, which would only blink."""


class Heading(QWidget):
    def __init__(self, stage: Stage, inquiry: Inquiry) -> None:
        super().__init__()
        self._inquiry = inquiry
        self.headline = Headline(stage, inquiry)
        self.stop = button("Stop", inquiry.stop, "link", "Keep what has been found so far (Esc)")
        self.note = label(role="muted", wrap=True)
        self.take_temperature = button("Use that temperature", self._take_temperature, "link")
        advice = row((self.note, 1), self.take_temperature)
        advice.setContentsMargins(INDENT, 0, 0, 0)
        self._advice = panel(advice)
        self.setLayout(column(row((self.headline, 1), self.stop), self._advice, gap=0))
        self._slow = QTimer(self, singleShot=True, interval=SLOW_MS)
        self._slow.timeout.connect(self._refresh)
        inquiry.posed.connect(self._slow.start)
        inquiry.changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        self.stop.setVisible(self._inquiry.running and not self._slow.isActive())
        flatness = self._inquiry.preferences.flatness
        self._advice.setVisible(flatness is not None)
        if flatness is not None:
            self.note.setText(flatness.note)

    def _take_temperature(self) -> None:
        inquiry = self._inquiry
        if (flatness := inquiry.preferences.flatness) is not None:
            settings = replace(inquiry.settings, temperature=flatness.temperature)
            inquiry.configure(inquiry.method, settings)


if TYPE_CHECKING:
    from raccer_explorer.explain.looking_back import PastCard

LEFT_WIDTH = 300
UPPER, LOWER = 56, 44
"""Shares of the height."""
ASK_HEADING, ASK_ACTION = 12, 7
UNFOLDED_WIDTH = 470
UNFOLDED_ROW = 42


class ExplainWorkspace(Workspace):
    def __init__(self, app: AppState) -> None:
        super().__init__(app)
        stage, inquiry = app.stage, app.inquiry
        self.heading = Heading(stage, inquiry)
        self.build, self.ask = StateCard(stage, inquiry), QuestionCard(stage, inquiry)
        self.watch, self.answers = SearchCard(stage, inquiry), AnswerRow(stage, inquiry)
        self.headline, self.answer = self.heading.headline, self.answers.leading
        self._left = column(self.build, self.ask)
        self._left.addStrut(LEFT_WIDTH)
        self._right = column((self.watch, UPPER), (self.answers, LOWER))
        body = row((self._left, 23), (self._right, 77))
        self.setLayout(column(self.heading, (body, 1), gap=GAP // 2))
        stage.selection_changed.connect(self._share_height)
        self._share_height()
        self.past: PastCard | None = None
        stage.state_changed.connect(self._offer_past)

        self.paper_metrics = MetricsTable(stage, inquiry, of_paper=True)
        self.fold = button("Fold", self._fold_metrics, "link", "Esc")
        title = row(label("The paper's eight metrics", "title"), None, self.fold)
        self._unfolded = Card(title, (self.paper_metrics, 1), gap=2)
        self._unfolded.setObjectName("sheet")
        self._unfolded.setParent(self)
        self._unfolded.hide()
        self.answers.unfold.clicked.connect(self._toggle_metrics)

        self.watch.run_wanted.connect(self.answers.show_run)
        keys: dict[str | QKeySequence.StandardKey, Callable[[], object]] = {
            QKeySequence.StandardKey.Undo: stage.undo,
            QKeySequence.StandardKey.Redo: stage.redo,
            "R": stage.randomise,
            "Ctrl+Return": inquiry.ask,
        }
        for key, act in keys.items():
            QShortcut(QKeySequence(key), self).activated.connect(act)

    @property
    def rivals(self) -> list[AnswerCard]:
        """The cards beside the leading one."""
        return self.answers.shown_cards()[1:]

    def figures(self) -> list[FigureChoice]:
        from raccer_explorer.explain.figures.making import (
            explanation_choices,  # Not for the first paint.
        )

        stage, inquiry = self.app.stage, self.app.inquiry
        explanation, replay = inquiry.explanation(), inquiry.current_replay
        if explanation is None or (not explanation.results and replay is None):
            return []
        methods = [inquiry.catalogue[result.method] for result in explanation.results]
        on_screen, remarks = inquiry.shown_methods, self._remarks()
        return explanation_choices(
            stage.world, stage.agent, explanation, replay, methods, on_screen, remarks
        )

    def _remarks(self) -> str:
        """What the screen says of the question, beyond its results."""
        inquiry, origin, past = self.app.inquiry, self.app.origin, self.past
        remarks = []
        if second := inquiry.opinion.failure(inquiry.method):
            remarks.append(f"{inquiry.catalogue[second.method].title} found none either.")
        remarks.append(self.headline.effect)
        if origin is not None:
            remarks.append(place_in_episode(origin.seed, origin.step))
        if past is not None and past.review is not None and past.review.rescues:
            target = action_name(self.app.stage.world.action_names, inquiry.target)
            remarks.append(f"Looking back, {past.answer.text()} would have led to {target} here.")
        return " ".join(filter(None, remarks))

    def shown(self, view: str = "") -> Shown | None:
        from raccer_explorer.explain.figures.making import shown_question

        return shown_question(self.app, view or list(PAGES)[self.watch.tabs.currentIndex()])

    def keyPressEvent(self, event: QKeyEvent) -> None:
        escape = event.key() == Qt.Key.Key_Escape
        if escape and self._unfolded.isVisible():
            self._fold_metrics()
        elif escape and self.app.inquiry.running:
            self.app.inquiry.stop()
        else:
            super().keyPressEvent(event)

    def showEvent(self, event: QShowEvent) -> None:
        self.app.inquiry.preferences.set_on_show(True)

    def hideEvent(self, event: QHideEvent) -> None:
        if self.isHidden():  # Behind another workspace, rather than minimised or presenting.
            self.app.inquiry.preferences.set_on_show(False)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._place_unfolded()

    def _offer_past(self) -> None:
        """For a state from an episode. It imports the review, so it is not made at the start."""
        if self.past is None and self.app.origin is not None:
            from raccer_explorer.explain.looking_back import PastCard

            self.past = PastCard(self.app)
            self._right.insertWidget(1, self.past)

    def _share_height(self) -> None:
        """A few actions leave their room to the state."""
        asking = min(LOWER, ASK_HEADING + ASK_ACTION * len(self.app.stage.world.action_names))
        self._left.setStretchFactor(self.build, UPPER + LOWER - asking)
        self._left.setStretchFactor(self.ask, asking)

    def _place_unfolded(self) -> None:
        """Above the plain metrics, which stay in view."""
        scale, room = magnification_of(self), self.watch.geometry()
        width = round(UNFOLDED_WIDTH * scale)
        height = min(room.height(), round(UNFOLDED_ROW * scale * (len(METRICS) + 2)))
        place = QRect(0, 0, width, height)
        place.moveBottomRight(room.bottomRight())
        self._unfolded.setGeometry(place)

    def _toggle_metrics(self) -> None:
        self._place_unfolded()
        self._unfolded.setVisible(self._unfolded.isHidden())
        self._unfolded.raise_()

    def _fold_metrics(self) -> None:
        self._unfolded.hide()
        self.answers.unfold.setFocus()
