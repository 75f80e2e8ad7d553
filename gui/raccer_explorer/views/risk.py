"""How the chosen path can turn out."""

import numpy as np
from PySide6.QtCore import QRectF, Signal
from PySide6.QtWidgets import QWidget

from raccer.properties.judging import ENDINGS
from raccer.reporting.wording import percent
from raccer_explorer.controls import Canvas, button, label, row
from raccer_explorer.drawing.answers import draw_message
from raccer_explorer.drawing.pen import CENTRE, Pen, fitted
from raccer_explorer.drawing.states import aspect_of, draw_state
from raccer_explorer.state.inquiry import Inquiry
from raccer_explorer.state.runs import Run
from raccer_explorer.state.stage import Stage
from raccer_explorer.theme import BODY, SMALL

GAP = 30


class Endings(Canvas):
    def __init__(self, stage: Stage, inquiry: Inquiry) -> None:
        super().__init__()
        self._stage, self._inquiry = stage, inquiry
        self.setAccessibleName("The likeliest end states")
        inquiry.changed.connect(self.update)

    def draw(self, pen: Pen, area: QRectF) -> None:
        inquiry, world, theme = self._inquiry, self._stage.world, pen.theme
        result = inquiry.shown_result(inquiry.method)
        if result is None or not result.endings:
            draw_message(pen, area, "", "The ways that a path can turn out show here.")
            return
        endings, rest = result.endings, 1 - sum(ending.chance for ending in result.endings)
        aspect = aspect_of(world, self._stage.state)
        slots = max(3, min(ENDINGS, len(endings)))
        width = min((area.height() - 72) * aspect, (area.width() + GAP) / slots - GAP)
        left = area.center().x() - (len(endings) * (width + GAP) - GAP) / 2
        for place, ending in enumerate(endings):
            cell = QRectF(left + place * (width + GAP), area.top() + 26, width, area.height() - 72)
            board = fitted(cell, aspect)
            worked = ending.action == inquiry.target
            colour = theme.good if worked else theme.bad
            above = QRectF(cell.x(), board.top() - 24, width, 22)
            pen.text(above, percent(ending.chance), None, BODY + 2, True, CENTRE)
            if ending.state is None or ending.action is None:
                draw_message(pen, board, "", "The episode ends on the way.")
                outcome = "✕ no action"
            else:
                draw_state(pen, board, world, ending.state, [self._stage.state], colour)
                outcome = f"{'✓' if worked else '✕'} plays {world.action_names[ending.action]}"
            below = QRectF(cell.x(), board.bottom() + 3, width, 20)
            pen.text(below, outcome, colour, BODY, True, CENTRE)
        foot = QRectF(area.x(), area.bottom() - 18, area.width(), 18)
        if rest > 1e-6:
            pen.text(foot, f"All other endings: {percent(rest)}", theme.muted, SMALL, align=CENTRE)
        elif len(endings) == 1:
            pen.text(foot, "No other ending was found.", theme.muted, SMALL, align=CENTRE)


class Trial(QWidget):
    """Plays the path at random, and counts how often it works."""

    tried = Signal(object)
    """The Run."""

    def __init__(self, stage: Stage, inquiry: Inquiry) -> None:
        super().__init__()
        self._stage, self._inquiry = stage, inquiry
        self._rng = np.random.default_rng()
        self._tries: list[bool] = []
        self.tally = label(role="muted")
        self.try_it = button("Try it", self._try, "primary", "Play the path once, at random.")
        self.setLayout(row(self.tally, self.try_it))
        inquiry.changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        result = self._inquiry.shown_result(self._inquiry.method)
        if result is None:
            self._tries = []
            self.tally.clear()
        self.try_it.setEnabled(bool(result and result.actions and self._stage.agent))

    def _try(self) -> None:
        world, agent = self._stage.world, self._stage.agent
        result = self._inquiry.shown_result(self._inquiry.method)
        if agent is None or result is None:
            return
        states, played = [self._stage.state], None
        for action in result.actions:
            outcome = world.step(states[-1], action, self._rng)
            states.append(outcome.state)
            if outcome.ended:
                break
        else:
            played = agent.action(world, states[-1])
        self._tries.append(played == self._inquiry.target)
        ending = "the episode ended" if played is None else f"it plays {world.action_names[played]}"
        caption = f"{'✓' if self._tries[-1] else '✕'} This time {ending}."
        self.tally.setText(f"It worked in {sum(self._tries)} of {len(self._tries)}")
        self.tried.emit(Run(result.actions, states[1:], caption))
