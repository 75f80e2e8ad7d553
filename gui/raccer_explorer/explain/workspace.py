"""The Explain workspace: a headline over the three steps and the answers."""

from collections.abc import Callable

from msgspec.structs import replace
from PySide6.QtCore import QRectF, Qt, QTimer
from PySide6.QtGui import QKeyEvent, QKeySequence, QShortcut

from raccer.core.choices import Actions
from raccer.text import headline
from raccer.text.headline import place_in_episode
from raccer_explorer.explain.answer_cards import AnswerCard, AnswerRow
from raccer_explorer.explain.inquiry import Inquiry
from raccer_explorer.explain.looking_back import LookBackCard
from raccer_explorer.explain.painting import NO_AGENT
from raccer_explorer.explain.question_card import QuestionCard
from raccer_explorer.explain.search_card import PAGES, SearchCard
from raccer_explorer.explain.state_card import StateCard
from raccer_explorer.explain.terms import ExplainedCanvas
from raccer_explorer.paint.layout import FigureChoice
from raccer_explorer.paint.pen import Pen, dim
from raccer_explorer.shell.controls import (
    GAP,
    Headline,
    button,
    column,
    row,
)
from raccer_explorer.shell.selection import Stage
from raccer_explorer.shell.workspace import AppState, ExplainRequest, Shown, Workspace

SLOW_MS = 700
"""A quicker search gets no Stop button, which would only blink."""
LEFT_WIDTH = 300
UPPER, LOWER = 56, 44
"""Shares of the height."""
ASK_HEADING, ASK_ACTION = 12, 7
KEYS = {
    "Ctrl+Z, Ctrl+Shift+Z": "Undo, redo",
    "R": "A random state",
    "Ctrl+Enter": "Ask again, and watch the search",
    "Esc": "Stop the search, fold the metrics, or show the whole tree",
    "K": "Play or pause the search",
    ". and ,": "One phase on, or back",
    "> and <": "One iteration on, or back",
    "N, B": "The next leaf to expand, the next better answer",
    "On the board: arrows, Enter, Delete, digits": "Move, place, erase, pick a tool",
    "On the actions: arrows, Enter": "Ask about another, watch its search",
    "On the tree: arrows, + and −": "Walk through it, zoom",
}


class QuestionHeadline(ExplainedCanvas, Headline):
    def __init__(self, stage: Stage, inquiry: Inquiry) -> None:
        super().__init__()
        self._stage, self._inquiry = stage, inquiry
        self.effect, self._dimmed = "", False
        inquiry.changed.connect(self._refresh)
        self._refresh()

    def draw(self, pen: Pen, area: QRectF) -> None:
        dim(pen, self._dimmed)
        super().draw(pen, area)

    def _refresh(self) -> None:
        answer, dimmed = self._inquiry.headline_answer().shown, self._inquiry.answer().dimmed
        tag = "Counterfactual" if answer and answer.result.status == "found" else ""
        (question, sentence), self.effect = self._words(), self._effect()
        words = question, f"{sentence} {self.effect}".strip(), tag
        if (*words, dimmed) != (self.lead, self.text, self.tag, self._dimmed):
            self._dimmed = dimmed
            self.say(*words)

    def _effect(self) -> str:
        """Never beside an outdated answer, or from the consequences of an earlier state."""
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
        if (answer := self._inquiry.headline_answer().shown) is not None:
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
        if question.parts is not None:
            hint = "Click a value for a counterfactual: a state where it would play beyond that."
            return f"{headline.player(question)} plays these values.", hint
        hint = "Click another action for a counterfactual: a state where it would play that."
        return headline.question(replace(question, target=question.chosen)), hint


class ExplainWorkspace(Workspace):
    keys = KEYS

    def __init__(self, app: AppState) -> None:
        super().__init__(app)
        stage = app.stage
        self.inquiry = inquiry = Inquiry(stage, app.jobs, app.catalogue)
        self.headline = QuestionHeadline(stage, inquiry)
        self.stop = button("Stop", inquiry.stop, "link", "Keep what has been found so far (Esc)")
        hint = "What should have gone differently earlier in this episode?"
        self.look_back = button("Look back", self._toggle_past, "link", hint)
        self.look_back.setCheckable(True)
        self.past = LookBackCard(app, inquiry)
        self.build, self.ask = StateCard(stage), QuestionCard(stage, inquiry)
        inquiry.posed.connect(self.build.withdraw_message)
        self.watch, self.answers = SearchCard(stage, inquiry), AnswerRow(stage, inquiry)
        self.answer = self.answers.leading
        self._left = column(self.build, self.ask)
        self._left.addStrut(LEFT_WIDTH)
        right = column((column(self.past, (self.watch, 1)), UPPER), (self.answers, LOWER))
        heading = row((self.headline, 1), self.stop, self.look_back, gap=4)
        self.setLayout(column(heading, (row((self._left, 23), (right, 77)), 1), gap=GAP // 2))

        self._slow = QTimer(self, singleShot=True, interval=SLOW_MS)
        self._slow.timeout.connect(self._refresh)
        inquiry.posed.connect(self._slow.start)
        inquiry.changed.connect(self._refresh)
        stage.selection_changed.connect(self._share_height)
        self.watch.run_wanted.connect(self.answers.show_run)
        self.watch.export_wanted.connect(self._export_tree)
        keys: dict[str | QKeySequence.StandardKey, Callable[[], object]] = {
            QKeySequence.StandardKey.Undo: stage.undo,
            QKeySequence.StandardKey.Redo: stage.redo,
            "R": stage.randomise,
            "Ctrl+Return": inquiry.ask,
        }
        for key, act in keys.items():
            QShortcut(QKeySequence(key), self).activated.connect(act)
        self._share_height()
        self._refresh()

    @property
    def rivals(self) -> list[AnswerCard]:
        """The other methods' cards."""
        return [self.answers.others[name] for name in self.inquiry.shown_methods[1:]]

    def receive(self, request: object) -> None:
        assert isinstance(request, ExplainRequest)
        inquiry = self.inquiry
        inquiry.configure(request.method or inquiry.method, request.settings or inquiry.settings)
        if request.target is not None:
            inquiry.set_target(request.target)
        inquiry.ask()

    def figures(self) -> list[FigureChoice]:
        """Figures are imported late throughout, since they would delay the first paint."""
        from raccer_explorer.explain.figures.making import explanation_choices

        stage, inquiry = self.app.stage, self.inquiry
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
        inquiry, origin, past = self.inquiry, self.app.stage.origin, self.past
        remarks = []
        if second := inquiry.opinion.failure(inquiry.method):
            remarks.append(f"{inquiry.catalogue[second.method].title} found none either.")
        remarks.append(self.headline.effect)
        if origin is not None:
            remarks.append(place_in_episode(origin.seed, origin.step))
        if past.review is not None and past.review.rescues:
            target = inquiry.target_name
            remarks.append(f"Looking back, {past.answer.text()} would have led to {target} here.")
        return " ".join(filter(None, remarks))

    def shown(self, view: str = "") -> Shown | None:
        from raccer_explorer.explain.figures.making import shown_question

        return shown_question(
            self.app, self.inquiry, view or list(PAGES)[self.watch.tabs.currentIndex()]
        )

    def keyPressEvent(self, event: QKeyEvent) -> None:
        escape = event.key() == Qt.Key.Key_Escape
        if escape and self.answers.metrics.unfolded:
            self.answers.toggle_metrics()
        elif escape and self.inquiry.running:
            self.inquiry.stop()
        else:
            super().keyPressEvent(event)

    def _export_tree(self) -> None:
        from raccer_explorer.explain.figures.making import GROWING_TREE
        from raccer_explorer.export.dialog import ExportDialog

        choices = self.figures()
        titles = [choice.title for choice in choices]
        if GROWING_TREE in titles:
            dialog = ExportDialog(self.window(), self.app, choices)
            dialog.layouts.setCurrentRow(titles.index(GROWING_TREE))
            dialog.open()

    def _refresh(self) -> None:
        inquiry, origin = self.inquiry, self.app.stage.origin
        self.stop.setVisible(inquiry.running and not self._slow.isActive())
        has_past = bool(origin and origin.step and inquiry.asked and self.app.stage.agent)
        self.look_back.setVisible(has_past)
        self.look_back.setChecked(has_past and self.look_back.isChecked())
        self._toggle_past()

    def _toggle_past(self) -> None:
        self.past.follow(self.look_back.isChecked())

    def _share_height(self) -> None:
        """A few actions leave their room to the state."""
        choices = self.app.stage.world.choices
        rows = len(choices.names) if isinstance(choices, Actions) else 1 + 0.8 * len(choices.parts)
        asking = min(LOWER, ASK_HEADING + round(ASK_ACTION * rows))
        self._left.setStretchFactor(self.build, UPPER + LOWER - asking)
        self._left.setStretchFactor(self.ask, asking)
