"""One method's answer: its state, a plain sentence, and for a path, a player."""

import math

from PySide6.QtCore import QRectF, QSize, QVariantAnimation
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QSizePolicy

from raccer.core.english import action_name, counted
from raccer.documents.results import Result
from raccer.text import wording
from raccer.text.events import happenings
from raccer.text.headline import LONGEST_ROUTE
from raccer.text.verdict import NOTICEABLE_GAIN, Verdict
from raccer_explorer.explain.answers import Answer
from raccer_explorer.explain.inquiry import Inquiry
from raccer_explorer.explain.paint_answers import Scene, badge, dim, draw_scene
from raccer_explorer.explain.runs import Run
from raccer_explorer.paint import theme
from raccer_explorer.paint.pen import Pen
from raccer_explorer.paint.theme import TITLE
from raccer_explorer.shell.controls import (
    Canvas,
    Card,
    GlyphButton,
    fix_size,
    magnification_of,
    row,
    slider,
    tip,
)
from raccer_explorer.shell.empty_state import OfferingCanvas
from raccer_explorer.shell.stage import Stage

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
        self.run: Run | None = None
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
        return pen.theme.named(self._inquiry.lineup[self.method].colour)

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
                also = f"{inquiry.lineup[second.method].title} found none either."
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
            return badge(look, answer.result, self.ruling)
        verdict = inquiry.opinion.verdict
        if verdict is not None and verdict.kind != "better":
            within_error = (verdict.gain or 0) > NOTICEABLE_GAIN
            return "equal within sampling error" if within_error else "no better", look.muted
        rank = "✓ best" if answer.result.proved else "better"
        if verdict is not None and verdict.gain:
            return f"{rank}: loss −{verdict.gain:.2f}", look.good
        return badge(look, answer.result, None) or ("best known", look.muted)

    def show_run(self, run: Run | None) -> None:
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
        held, judged = inquiry.answer(self.method), inquiry.lineup[self.method].grows_tree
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

    def _play_run(self, run: Run | None, animated: bool) -> None:
        result = self._answer.result if self._answer else None
        if run is None and result is not None and wording.is_path(result) and result.actions:
            run = Run(result.actions, result.path, "")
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
        pen.text(area, self._inquiry.lineup[self.method].title, self.colour(pen), TITLE, True)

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
