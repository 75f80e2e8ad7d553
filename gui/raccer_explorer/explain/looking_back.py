"""Past beside future: what should have gone differently for the agent to play the target here."""

from time import monotonic

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QSizePolicy

from raccer.core.jobs import Job, Progress
from raccer.documents.reviews import Review
from raccer.reviews.reviewer import reviewing
from raccer.simulate.episodes import Episode, playing
from raccer.text.reviews import changes_label, percent
from raccer_explorer.review.model import ReviewRequest
from raccer_explorer.shell.controls import Card, button, label, row
from raccer_explorer.shell.workspace import AppState

SEARCHING = "past"
SETTLE_MS = 120
"""A question is often changed twice in a row: its state, and then its target."""
PATIENCE_SECONDS = 8
"""The longest that it leaves the processor to the answer about the future."""


class PastCard(Card):
    """It shows itself only while Explain's question is about a step of an episode.

    It searches only while it is on show.
    """

    def __init__(self, app: AppState) -> None:
        super().__init__(gap=3)
        self._app = app
        self.review: Review | None = None
        self._episode: Episode | None = None
        self._question: object = None
        self._goal, self._finished, self._asked_at = "", False, 0.0
        self.question, self.answer = label(role="muted", wrap=True), label(role="title", wrap=True)
        self.evidence = label(role="muted", wrap=True)
        self.open = button("Open in Review", self._open, "link")
        self.body.addWidget(self.question)
        self.body.addLayout(row((self.answer, 1), self.open))
        self.body.addWidget(self.evidence)
        self.body.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)
        self._settle = QTimer(self, singleShot=True, interval=SETTLE_MS)
        self._settle.timeout.connect(self._search)
        app.stage.state_changed.connect(self._follow)
        app.inquiry.changed.connect(self._follow)
        self.hide()
        QTimer.singleShot(0, self, self._follow)

    def _follow(self) -> None:
        app, origin = self._app, self._app.origin
        stage, inquiry = app.stage, app.inquiry
        question = None
        if origin is not None and origin.step > 0 and stage.agent is not None and inquiry.asked:
            question = (stage.world, stage.agent, origin, inquiry.target, inquiry.settings)
        if question == self._question:
            return
        app.jobs.cancel(SEARCHING)
        self._question, self._episode, self.review, self._finished = question, None, None, False
        self.setVisible(question is not None)
        if origin is not None and question is not None:
            name = stage.world.action_names[inquiry.target]
            self._goal = f"plays={name}@{origin.step}"
            self.question.setText(
                f"Looking back: what should have gone differently for it to play {name} at step "
                f"{origin.step} of seed {origin.seed}?"
            )
            self._asked_at = monotonic()
            self._show()
            self._settle.start()

    def _search(self) -> None:
        app, origin, goal = self._app, self._app.origin, self._goal
        world, agent, settings = app.stage.world, app.stage.agent, app.inquiry.settings
        if not self.isVisible() or self._finished or origin is None or agent is None:
            return
        if not app.inquiry.revealed and monotonic() < self._asked_at + PATIENCE_SECONDS:
            self._settle.start()
            return

        def job() -> Job[Review]:
            episode = yield from playing(world, agent, origin.seed, origin.start, origin.actions)
            played.append(episode)
            return (yield from reviewing(world, agent, episode, goal, settings, scope="rescues"))

        def show(review: object, finished: bool) -> None:
            if played and isinstance(review, Review) and (finished or review is not self.review):
                self._episode, self.review, self._finished = played[0], review, finished
                self._show()

        def watch(progress: Progress) -> None:
            show(progress.detail, False)

        played: list[Episode] = []
        app.jobs.start(SEARCHING, job(), lambda review: show(review, True), watch, self._fail)

    def _fail(self, error: Exception) -> None:
        self._finished = True
        self.answer.setText("The episode could not be reviewed.")
        self.evidence.setText(str(error))
        self.evidence.show()

    def _show(self) -> None:
        review, answer, evidence = self.review, "Looking…", ""
        if review is not None and review.rescues:
            rescue = review.rescues[0]
            answer = changes_label(review.choices, rescue.changes)
            if rescue.chance is not None and rescue.chance_without is not None:
                evidence = (
                    f"Under other luck it works {percent(rescue.chance)} of the time, against "
                    f"{percent(rescue.chance_without)} without."
                )
            evidence += "" if self._finished else " Still looking."
        elif review is not None and self._finished:
            short = {
                "already": "Nothing: it plays that here",
                "impossible": "No other actions would have led to it",
            }
            answer = short.get(review.status, "No change was found")
        self.answer.setText(answer)
        self.evidence.setText(evidence.strip())
        self.evidence.setVisible(bool(evidence))
        self.open.setEnabled(self._episode is not None)

    def _open(self) -> None:
        if self._episode is not None:
            self._app.take_to_review(ReviewRequest(self._episode, self._goal))

    def showEvent(self, event: QShowEvent) -> None:
        self._settle.start()

    def hideEvent(self, event: QHideEvent) -> None:
        self._app.jobs.cancel(SEARCHING)
