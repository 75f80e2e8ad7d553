"""Both runs, and the timeline that drives them."""

from functools import partial

import numpy as np
from PySide6.QtCore import QObject
from PySide6.QtWidgets import QComboBox, QSizePolicy

from raccer.core.english import action_name
from raccer.core.jobs import Job
from raccer.simulate.episodes import Episode, playing
from raccer.text.reviews import changes_label, skill_sentence
from raccer_explorer.paint.states import presenter_of
from raccer_explorer.review.changed_run import Lines
from raccer_explorer.review.model import EpisodeReview, shared_goal
from raccer_explorer.review.run_card import RunCard
from raccer_explorer.review.scene import outcome_words
from raccer_explorer.review.timeline_view import TimelineView
from raccer_explorer.shell.controls import Card, button, fix_size, label, literal, quietly, row, tip
from raccer_explorer.shell.selection import Origin
from raccer_explorer.shell.workspace import AppState, ReviewRequest

ADOPTING = "review adopt"
MAP_HINT = "Hover or click a cell to watch it."


class Watching(QObject):
    """It has three cards, which the workspace lays out."""

    def __init__(self, app: AppState, subject: EpisodeReview, lines: Lines) -> None:
        super().__init__()
        self._app, self._subject, self._lines = app, subject, lines
        playhead = lines.playhead
        self.explain = button("", self.take_to_explain, hint="Ask it in Explain (E)")
        self.adopt = button("Review this run", self._adopt, hint="As an episode of its own")
        self.happened, self.changed = RunCard(self.explain), RunCard(self.adopt)
        self.timeline, self.sentence, self.holds = TimelineView(), label(wrap=True), QComboBox()
        self.sentence.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        # Always room for two lines, or the map would jump under the pointer as the words change.
        fix_size(self.sentence, height=34)
        self.holds.setAccessibleName("The length of the changes in the map")
        self.holds.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.play = button("Play", playhead.toggle, hint="Play or pause (K)")
        fix_size(self.play, 66)
        back = button("‹ Step", partial(playhead.step, -1), hint="One step back ( , )")
        forward = button("Step ›", partial(playhead.step, 1), hint="One step on ( . )")
        title = label("2  Find the step that mattered", "title")
        controls = row(self.holds, back, self.play, forward, gap=5)
        heading = row(title, (self.sentence, 1), controls, gap=14)
        self.timeline_card = Card(heading, (self.timeline, 1), gap=0)

        for card in (self.happened, self.changed):
            card.played.connect(partial(lines.take_over, afresh=card is self.happened))
            card.steered.connect(self._steer)
        self.timeline.sought.connect(lines.seek)
        self.timeline.hovered.connect(lines.hover)
        self.timeline.hovered.connect(self._show_sentence)
        self.timeline.picked.connect(lambda change: lines.play((change,)))
        self.holds.activated.connect(lambda: subject.show_hold(self.holds.currentData()))
        subject.opened.connect(lambda: app.jobs.cancel(ADOPTING))
        subject.changed.connect(self._show_review)
        lines.changed.connect(self._show_runs)
        playhead.moved.connect(self._show_place)
        self._show_review()

    def press(self, action: int) -> None:
        """A key goes on with the user's own moves, if they are on show."""
        self._lines.take_over(action, afresh=not self._lines.by_user)

    def _steer(self, direction: str) -> None:
        world = self._app.stage.world
        board = presenter_of(world).board
        names = board.moves if board else [name.casefold() for name in world.action_names]
        if direction in names:
            self.press(names.index(direction))

    def _show_review(self) -> None:
        subject, review = self._subject, self._subject.review
        if subject.timeline is not self.timeline.timeline:
            self.timeline.show_timeline(subject.timeline)
        self.timeline.hold = subject.hold or 1
        lengths = {trial.steps for trial in review.trials} if review and not subject.busy else {1}
        self.holds.setVisible(len(lengths) > 1)
        if review is not None and len(lengths) > 1:
            with quietly(self.holds):
                self.holds.clear()
                for hold in review.holds:
                    self.holds.addItem("One step" if hold == 1 else f"Held for {hold}", hold)
                self.holds.addItem("All that was tried", None)
                self.holds.setCurrentIndex([*review.holds, None].index(subject.hold))
        self._show_sentence()
        self._show_runs()

    def _show_sentence(self) -> None:
        """What the cell under the pointer came to, or else what cost and luck add up to."""
        review, timeline, change = (
            self._subject.review,
            self.timeline.timeline,
            self.timeline.pointed,
        )
        text = (skill_sentence(review) or MAP_HINT * bool(review.trials)) if review else ""
        if review is not None and timeline is not None and change is not None:
            cell = timeline.cell_at(change.step, change.action)
            text = changes_label(review.choices, [change])
            if cell is not None and cell.trial.ending:
                text += f": {outcome_words(cell.trial, review.endings)}"
        self.sentence.setText(text)
        self.sentence.setToolTip(tip(text))

    def _show_runs(self) -> None:
        subject, lines, world = self._subject, self._lines, self._app.stage.world
        for card in (self.happened, self.changed):
            card.world, card.given = world, subject.episode.given if subject.episode else 0
            card.endings = subject.review.endings if subject.review else world.endings
        self.happened.show_run("What happened", subject.happened, "Playing…" * subject.busy)
        title = "With your moves" if lines.by_user and not lines.hovered else "With the change"
        self.changed.show_run(title, lines.shown, self._why_no_line())
        self.adopt.setVisible(lines.shown is not None and self._app.stage.agent is not None)
        self._show_place()

    def _why_no_line(self) -> str:
        subject = self._subject
        if self._lines.wanted:
            return "Playing…"
        if subject.busy:
            return "No rescue yet."
        if subject.happened is None or self._app.stage.agent is None:
            return ""
        return "To try something, click a cell of the map, or an action under what happened."

    def _show_place(self) -> None:
        lines, playhead = self._lines, self._lines.playhead
        for card in (self.happened, self.changed):
            card.show_place(playhead.pictured, lines.step)
        self.timeline.show_place(playhead.position, lines.shown.changes if lines.shown else ())
        self.play.setText("Pause" if playhead.playing else "Play")
        target, names = self._target(), self._app.stage.world.action_names
        self.explain.setVisible(self._subject.happened is not None and bool(self._app.stage.agent))
        self.explain.setEnabled(target is not None)
        # A label that changed with every step of play would make the card jump.
        settled = target is not None and not playhead.playing
        self.explain.setText(
            literal(f"Why not {action_name(names, target or 0)} here?") if settled else "Explain"
        )

    def _target(self) -> int | None:
        """The change's action or a given one, if the agent would not play it, or the runner-up."""
        happened, line, step = self._subject.happened, self._lines.shown, self._lines.step
        if happened is None or happened.scores is None or step >= happened.steps:
            return None
        best, *others = np.argsort(-happened.scores[step], kind="stable").tolist()
        changed = (
            [line.actions[step]] if line and step < line.steps and line.is_changed(step) else []
        )
        return next((a for a in (*changed, happened.actions[step], *others) if a != best), None)

    def take_to_explain(self) -> None:
        episode, happened, step = self._subject.episode, self._subject.happened, self._lines.step
        if episode is not None and happened is not None and (target := self._target()) is not None:
            given = episode.actions[: episode.given]
            origin = Origin(episode.seed, step, episode.given_start, given)
            self._app.take_to_explain(happened.states[step], target, origin=origin)

    def _adopt(self) -> None:
        """The line's actions, up to the end of its last change, become given ones."""
        app, episode, line = self._app, self._subject.episode, self._lines.shown
        if episode is None or line is None or app.stage.agent is None:
            return
        given = line.actions[: line.changes[-1].end]
        job: Job[Episode] = playing(
            app.stage.world, app.stage.agent, episode.seed, episode.given_start, given
        )
        goal = shared_goal(self._subject.goal)
        app.jobs.start(ADOPTING, job, lambda new: app.take_to_review(ReviewRequest(new, goal)))
