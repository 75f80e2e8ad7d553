"""The third card: the goal, the rescues, and the search's progress."""

import re
from functools import partial

from PySide6.QtCore import QRectF, Qt
from PySide6.QtWidgets import QComboBox, QProgressBar, QSizePolicy

from raccer.core.rollouts import GOAL
from raccer.text.reviews import no_return_sentence
from raccer_explorer.paint.pen import Pen
from raccer_explorer.paint.theme import SMALL
from raccer_explorer.review.changed_run import Lines
from raccer_explorer.review.loading import for_the_window
from raccer_explorer.review.model import EpisodeReview
from raccer_explorer.review.paint_rescues import distinct_rescues, draw_saving_actions
from raccer_explorer.review.rescue_button import RescueButton
from raccer_explorer.shell.controls import Canvas, Card, button, fix_size, label, quietly, row, tip
from raccer_explorer.shell.workspace import AppState

WIDTH = 272
DEFAULT_GOAL = "(default)"
REACH_GOAL = "reach the goal"
"""For the ending named goal, which would read "Goal: goal"."""
GOAL_HINT = "Choose or type an ending, return>=200 or plays=ACTION@STEP, and press Enter."
ADVICE = {
    "already": "To ask more of this episode, choose or type another goal.",
    "impossible": "Another goal may be within reach.",
    "not-found": "Another goal may be within reach. Explain's settings set the longest change.",
}


class RescuingCard(Card):
    def __init__(self, app: AppState, subject: EpisodeReview, lines: Lines) -> None:
        super().__init__(gap=4)
        self._app, self._subject, self._lines = app, subject, lines
        self.goal = QComboBox(editable=True, insertPolicy=QComboBox.InsertPolicy.NoInsert)
        self.goal.setAccessibleName("Goal")
        self.goal.setToolTip(tip(GOAL_HINT))
        self.goal.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.goal.setCompleter(None)  # type: ignore[arg-type]
        self.rescues = (RescueButton(), RescueButton())
        self.note, self.status = label(role="muted", wrap=True), label(role="muted", wrap=True)
        self.refusal = label(role="bad", wrap=True)
        self.refusal.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Minimum)
        self.note.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.note.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.note.setMinimumHeight(1)
        self._saving = Canvas(self._draw_saving_actions)
        self._saving.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.status.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.stop, self._bar = button("Stop", self._stop, "link"), QProgressBar(textVisible=False)
        self._shown_goal: tuple[object, ...] = ()
        fix_size(self, width=WIDTH)
        self.body.addWidget(label("3  What would have saved it", "title"))
        self.body.addLayout(row(label("Goal", "muted"), (self.goal, 1)))
        self.body.addWidget(self.refusal)
        for rescue in self.rescues:
            self.body.addWidget(rescue)
            rescue.clicked.connect(partial(self._play, rescue))
        self.body.addWidget(self.note)
        self.body.addWidget(self._saving, 1)
        self.body.addLayout(row((self.status, 1), self.stop, gap=6))
        self.body.addWidget(self._bar)
        self.goal.textActivated.connect(self._set_goal)
        field = self.goal.lineEdit()
        assert field is not None
        field.returnPressed.connect(lambda: self._set_goal(self.goal.currentText()))
        subject.changed.connect(self._show)
        subject.progressed.connect(self._show_progress)
        subject.refused.connect(self._refuse)
        field.textEdited.connect(lambda: self._refuse(""))
        lines.changed.connect(self._show_rescues)
        self._show()

    def _play(self, rescue: RescueButton) -> None:
        if rescue.shown is not None:
            self._lines.play(rescue.shown[2].changes)

    def _draw_saving_actions(self, pen: Pen, area: QRectF) -> None:
        if self._subject.timeline is not None:
            draw_saving_actions(pen, area.adjusted(0, 6, 0, 0), SMALL, self._subject.timeline)

    def _stop(self) -> None:
        self._subject.stop() if self._subject.busy else self._subject.resume()

    def _set_goal(self, text: str) -> None:
        self._refuse("")
        known = {"": None, DEFAULT_GOAL: None, REACH_GOAL: GOAL}
        self._subject.set_goal(known.get(text.strip().casefold(), text))

    def _refuse(self, reason: str) -> None:
        """The reason takes the room of the second rescue, until the goal is edited."""
        self.refusal.setText(reason)
        self.refusal.setVisible(bool(reason))
        self._show_rescues()

    def _show(self) -> None:
        subject, review = self._subject, self._subject.review
        self._show_goal()
        self._show_rescues()
        # Without a rescue, the note is the answer, and stands beside the question.
        notes: tuple[str, ...] = (
            (review.note, no_return_sentence(review)) if review and review.rescues else ()
        )
        if review is not None and not review.rescues and review.complete:
            notes = (ADVICE.get(review.status, ""),)
        text = "" if subject.busy else for_the_window(" ".join(filter(None, notes)))
        self.note.setText(text)
        self.note.setVisible(bool(text))
        self._saving.update()
        self.note.setToolTip(tip(text))
        self._show_progress()

    def _show_goal(self) -> None:
        """Only when it changes, so that a search does not overwrite what is being typed."""
        subject, stage = self._subject, self._app.stage
        episode, goal = subject.episode, subject.review.goal if subject.review else subject.goal
        self.goal.setEnabled(episode is not None and stage.agent is not None)
        if (episode, goal) == self._shown_goal:
            return
        self._shown_goal, world = (episode, goal), stage.world
        self._refuse("")
        choices = [DEFAULT_GOAL, *sorted(world.endings, key=lambda name: not world.endings[name])]
        if episode is not None:
            better = episode.total + max(1.0, abs(episode.total) / 10)
            other = world.action_names[(episode.actions[-1] + 1) % len(world.action_names)]
            choices += [f"return>={better:.0f}", f"plays={other}@{episode.steps - 1}"]
        with quietly(self.goal):
            self.goal.clear()
            self.goal.addItems(list(map(_readable, choices)))
            self.goal.setEditText(_readable(goal or ""))

    def _show_rescues(self) -> None:
        review, chosen = self._subject.review, self._lines.chosen
        rescues = (distinct_rescues(review) if review else [])[: 1 if self.refusal.text() else 2]
        for place, widget in enumerate(self.rescues):
            widget.setVisible(place < len(rescues))
            if review is not None and place < len(rescues):
                title, rescue = rescues[place]
                current = chosen is not None and chosen.changes == rescue.changes
                widget.show_rescue(review, title, rescue, current)

    def _show_progress(self) -> None:
        subject, progress = self._subject, self._subject.progress
        self.stop.setVisible(subject.busy or subject.can_resume)
        self.stop.setText("Stop" if subject.busy else "Search longer")
        self.status.setVisible(subject.busy or subject.can_resume)
        self.status.setText(f"{progress.label if progress else 'Playing'}…" * subject.busy)
        self._bar.setVisible(subject.busy)
        self._bar.setRange(0, max(1, progress.total) if progress else 1)
        self._bar.setValue(progress.done if progress else 0)


def _readable(goal: str) -> str:
    if goal == GOAL:
        return REACH_GOAL
    # A median of returns may end in …99999.
    return re.sub(r"(?<=^return>=)-?\d+\.\d{10,}$", lambda found: f"{float(found[0]):.12g}", goal)
