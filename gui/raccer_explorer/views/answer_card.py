"""One method's answer: its state, a plain sentence, and for a path, a player."""

import math
from collections.abc import Sequence

from PySide6.QtCore import QPoint, QRect, QRectF, QVariantAnimation
from PySide6.QtWidgets import QSizePolicy

from raccer.core.results import Result
from raccer.core.world import State
from raccer.formats.documents import Explanation
from raccer.reporting import wording
from raccer.reporting.verdict import verdict
from raccer_explorer.controls import (
    Canvas,
    Card,
    GlyphButton,
    button,
    fix_size,
    label,
    panel,
    row,
    slider,
    tip,
)
from raccer_explorer.drawing.answers import badges, draw_counterfactual, draw_message, method_title
from raccer_explorer.drawing.pen import CHIP_HEIGHT, Pen
from raccer_explorer.drawing.states import draw_journey
from raccer_explorer.state.inquiry import Inquiry
from raccer_explorer.state.runs import Run
from raccer_explorer.state.stage import Stage
from raccer_explorer.theme import BODY, SMALL, TITLE

TITLE_HEIGHT = 24
WORDS_HEIGHT = 84
PLAYER_HEIGHT = 26
TICKS_PER_ACTION = 20
ACTION_MS = 480


class AnswerCard(Card):
    """Without a `method`, it follows the path search that is chosen."""

    def __init__(self, stage: Stage, inquiry: Inquiry, method: str | None = None) -> None:
        self.canvas = Canvas(self._draw)
        super().__init__(self.canvas, gap=0)
        self._stage, self._inquiry, self._fixed_method = stage, inquiry, method
        self.result: Result | None = None
        self.run: Run | None = None
        self._explanation: Explanation | None = None
        self.play = GlyphButton("play", "Play the path", self.replay_path, side=22)
        self.position, self._count = slider(0, 0, "Place on the path"), label(role="muted")
        self.position.setSingleStep(TICKS_PER_ACTION)
        self._player = panel(row(self.play, (self.position, 1), self._count, gap=6))
        fix_size(self._player, height=PLAYER_HEIGHT)
        self.body.addWidget(self._player)
        self.better = button("", lambda: inquiry.configure("exact", inquiry.settings), "link")
        self.better.setParent(self.canvas)
        self._animation = QVariantAnimation(self)
        self._animation.valueChanged.connect(self.position.setValue)
        self.position.sliderPressed.connect(self._animation.stop)
        self.position.valueChanged.connect(self._position_changed)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Expanding)
        inquiry.changed.connect(self._refresh)
        inquiry.progressed.connect(self.canvas.update)
        self._refresh()

    @property
    def method(self) -> str:
        return self._fixed_method or self._inquiry.method

    def _refresh(self) -> None:
        result, earlier = self._inquiry.shown_result(self.method), self.result
        self.result, self._explanation = result, self._inquiry.explanation()
        ruling = None
        if result is not None and self._explanation is not None and wording.is_path(result):
            ruling = verdict(self._explanation, result)
        self.ruling = ruling
        self.better.setVisible(ruling is not None and ruling.kind == "better")
        if ruling is not None:
            self.better.setText(f"{ruling.label} →")
            self.better.setToolTip(tip(f"{ruling.reason} Click to see it."))
        self.setToolTip(tip(ruling.reason if ruling else result.note if result else ""))
        if result is not earlier or result is None:
            self._play_run(None, animated=result is not None)
        self.canvas.update()

    def show_run(self, run: Run | None) -> None:
        """Play a run, or with None, go back to the answer's end."""
        self._play_run(run, animated=run is not None)

    def _play_run(self, run: Run | None, animated: bool) -> None:
        result = self.result
        if run is None and result is not None and wording.is_path(result) and result.actions:
            run = Run(result.actions, result.path, "")
        self.run = run
        self._animation.stop()
        self._player.setVisible(run is not None)
        self.position.setMaximum(TICKS_PER_ACTION * len(run.path) if run else 0)
        self.position.setValue(self.position.maximum())
        if animated:
            self.replay_path()
        self._position_changed()

    def replay_path(self) -> None:
        if self.run is not None and self.run.path:
            self._animation.stop()
            self._animation.setStartValue(0)
            self._animation.setEndValue(self.position.maximum())
            self._animation.setDuration(min(6_000, ACTION_MS * len(self.run.path)))
            self._animation.start()

    def _position_changed(self) -> None:
        done, total = (
            math.ceil(t / TICKS_PER_ACTION)
            for t in (self.position.value(), self.position.maximum())
        )
        self._count.setText(f"{done} / {total}")
        self.canvas.update()

    def _draw(self, pen: Pen, area: QRectF) -> None:
        colour = pen.theme.method(self.method)
        heading = QRectF(0, 0, area.width(), TITLE_HEIGHT - 4)
        pen.text(heading, method_title(self.method), colour, TITLE, True)
        area.setTop(TITLE_HEIGHT)
        result, explanation, world = self.result, self._explanation, self._stage.world
        foot = QRectF(0, area.bottom() - CHIP_HEIGHT - 2, area.width(), CHIP_HEIGHT)
        corner = QPoint(0, round(foot.top() * self.canvas.magnification))
        self.better.setGeometry(QRect(corner, self.better.sizeHint()))
        if result is None or explanation is None:
            self._draw_waiting(pen, area)
            return
        if result.counterfactual is None:
            title, text = wording.headline(explanation, result), result.note
            if self.ruling is not None and self.ruling.kind == "impossible":
                title, text = wording.HEADLINES["impossible"], self.ruling.reason
            below = CHIP_HEIGHT + 8 if self.better.isVisible() else 0
            draw_message(pen, area.adjusted(0, 0, 0, -below), title, text)
            return
        player = PLAYER_HEIGHT if self.run else 0
        words = QRectF(
            0, foot.top() - WORDS_HEIGHT + player, area.width(), WORDS_HEIGHT - player - 3
        )
        board = QRectF(0, area.top(), area.width(), words.top() - area.top() - 5)
        headline = wording.headline(explanation, result)
        sentence = wording.sentence(world, explanation, result)
        if self.run is None:
            draw_counterfactual(pen, board, world, explanation, result)
        else:
            states = (explanation.state, *self.run.path)
            position = self.position.value() / TICKS_PER_ACTION
            draw_journey(pen, board, world, states, position, colour)
            headline = wording.route(explanation.action_names, self.run.actions)
            sentence = self._commentary(self.run, states, position) or sentence
        used = pen.paragraph(words.adjusted(0, 0, 0, -16), headline, None, BODY, True)
        pen.paragraph(words.adjusted(0, used, 0, 0), sentence, None, SMALL)
        if not self.better.isVisible() and not (self.run and self.run.caption):
            pen.chips(foot, badges(pen.theme, explanation, result))

    def _commentary(self, run: Run, states: Sequence[State], position: float) -> str:
        if position == len(run.path):
            return run.caption
        step, world = max(0, math.ceil(position) - 1), self._stage.world
        happened = wording.happenings(world, states[step], run.actions[step], states[step + 1])
        return ": ".join(
            filter(None, [f"{step + 1}. {world.action_names[run.actions[step]]}", happened])
        )

    def _draw_waiting(self, pen: Pen, area: QRectF) -> None:
        training = self._inquiry.training.progress.get(self.method)
        progress = training or self._inquiry.progress.get(self.method)
        if self._stage.agent is None:
            draw_message(pen, area, "", "Its answer needs an agent.")
        elif not (self._inquiry.running or training):
            draw_message(pen, area, "", "Its answer will show here.")
        elif progress is None or self._fixed_method is None:
            draw_message(pen, area, "Searching…" if self._fixed_method is None else "Waiting…", "")
        else:
            once = "Once for each agent. The result is kept." if training else ""
            draw_message(pen, area, f"{progress.label}…", once)
            bar = QRectF(16, area.bottom() - 26, area.width() - 32, 6)
            pen.box(bar, pen.theme.border, radius=3)
            bar.setWidth(bar.width() * min(1.0, progress.done / max(1, progress.total)))
            pen.box(bar, pen.theme.method(self.method), radius=3)
