"""The question, and its answer in one sentence."""

from msgspec.structs import replace
from PySide6.QtCore import QRectF

from raccer.text import headline
from raccer_explorer.explain.answers import Answer
from raccer_explorer.explain.inquiry import Inquiry
from raccer_explorer.explain.paint_answers import NO_AGENT, dim
from raccer_explorer.paint.pen import LEFT, Pen, text_width
from raccer_explorer.paint.theme import LARGE
from raccer_explorer.shell.controls import Canvas, fix_size, tip
from raccer_explorer.shell.stage import Stage

HEIGHT = 32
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
        fix_size(self, height=HEIGHT)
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
        consequences = inquiry.outlook.consequences.current
        if not (inquiry.asked and consequences) or inquiry.answer().is_outdated:
            return ""
        explanation = inquiry.explanation()
        return headline.would_it_help(explanation, consequences) if explanation else ""

    def _words(self) -> tuple[str, str]:
        inquiry, agent = self._inquiry, self._stage.agent
        if agent is not None and inquiry.outlook.fault:
            return f"{agent.name} has no action here.", inquiry.outlook.fault
        if (answer := self._telling_answer()) is not None:
            sentence = answer.sentence
            if answer.result.status == "not-found" and inquiry.running and not inquiry.decided:
                sentence = "The first search found no way. Looking further…"
            elif inquiry.opinion.failure(inquiry.method):
                sentence = headline.NEITHER_FOUND
            return headline.question(answer.question), sentence
        if agent is None:
            return ("", "") if inquiry.asked else (f"{NO_AGENT[0]}.", NO_AGENT[1])
        if (situation := inquiry.outlook.situation.shown) is None:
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
