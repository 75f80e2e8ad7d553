"""How the chosen path can turn out."""

from collections.abc import Sequence
from functools import partial
from itertools import count

import numpy as np
from PySide6.QtCore import QRectF, Signal
from PySide6.QtWidgets import QWidget

from raccer.core.agent import Agent
from raccer.core.jobs import Job, Progress
from raccer.core.world import State, World
from raccer_explorer.controls import button, label, row
from raccer_explorer.drawing.answers import dim
from raccer_explorer.drawing.pen import Pen
from raccer_explorer.drawing.risk import draw_endings
from raccer_explorer.state.answers import Answer
from raccer_explorer.state.inquiry import Inquiry
from raccer_explorer.state.runs import Run
from raccer_explorer.state.stage import Stage
from raccer_explorer.views.next_step import OfferingCanvas

Played = tuple[list[State], int | None]
"""The state after each action, and the agent's choice in the last, unless the episode ended."""

_trial_numbers = count()


def _playing(world: World, agent: Agent, state: State, actions: Sequence[int]) -> Job[Played]:
    rng, path = np.random.default_rng(), []
    for done, action in enumerate(actions):
        yield Progress("Playing the path", done, len(actions))
        state, _, ended, _ = world.step(state, action, rng)
        path.append(state)
        if ended:
            return path, None
    return path, agent.action(world, state)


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
        agent, answer = self._stage.agent, self._answer
        if agent is not None and answer is not None:
            job = _playing(self._stage.world, agent, answer.question.state, answer.result.actions)
            channel = f"trial {next(_trial_numbers)}"
            self._inquiry.jobs.start(channel, job, partial(self._show, answer))

    def _show(self, answer: Answer, played: Played) -> None:
        if answer is not self._answer:
            return
        (path, action), names = played, answer.question.action_names
        self._tries.append(action == answer.question.target)
        ending = "the episode ended" if action is None else f"it plays {names[action]}"
        caption = f"{'✓' if self._tries[-1] else '✕'} This time {ending}."
        self.tally.setText(f"It worked in {sum(self._tries)} of {len(self._tries)}")
        self.tried.emit(Run(answer.result.actions, path, caption))
