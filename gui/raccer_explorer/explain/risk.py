"""How the chosen path can turn out."""

from PySide6.QtCore import QRectF, Signal
from PySide6.QtWidgets import QWidget

from raccer_explorer.explain.answers import Answer
from raccer_explorer.explain.inquiry import Inquiry
from raccer_explorer.explain.paint_answers import dim
from raccer_explorer.explain.paint_risk import draw_endings
from raccer_explorer.explain.runs import Attempt, start_trial
from raccer_explorer.paint.pen import Pen
from raccer_explorer.shell.controls import button, label, row
from raccer_explorer.shell.empty_state import OfferingCanvas
from raccer_explorer.shell.stage import Stage


class Endings(OfferingCanvas):
    def __init__(self, stage: Stage, inquiry: Inquiry) -> None:
        super().__init__(stage, inquiry)
        self.setAccessibleName("The likeliest end states")

    def draw(self, pen: Pen, area: QRectF) -> None:
        held = self._inquiry.path_answer()
        if held.shown is None or not held.shown.result.endings:
            self.draw_empty(pen, area, "", "The ways that a path can turn out show here.")
            return
        question, endings = held.shown.question, held.shown.result.endings
        dim(pen, held.dimmed)
        draw_endings(pen, area, self._stage.world, question.state, question.target, endings)


class Trial(QWidget):
    """Plays the path at random, and counts how often it works."""

    tried = Signal(object)
    """The Run."""

    def __init__(self, stage: Stage, inquiry: Inquiry) -> None:
        super().__init__()
        self._stage, self._inquiry = stage, inquiry
        self._answer: Answer | None = None
        self._tries: list[bool] = []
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
        stage = self._stage
        if stage.agent is not None and self._answer is not None:
            start_trial(self._inquiry.jobs, stage.world, stage.agent, self._answer, self._show)

    def _show(self, attempt: Attempt) -> None:
        if attempt.answer is self._answer:
            self._tries.append(attempt.worked)
            self.tally.setText(f"It worked in {sum(self._tries)} of {len(self._tries)}")
            self.tried.emit(attempt.run)
