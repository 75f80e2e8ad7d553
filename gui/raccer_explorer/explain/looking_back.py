"""Past beside future: what should have gone differently for the agent to play the target here."""

from PySide6.QtWidgets import QSizePolicy

from raccer.core.goals import PlaysAt
from raccer.core.jobs import Job, Progress
from raccer.documents.questions import goal_of
from raccer.documents.reviews import Review
from raccer.simulate.episodes import Episode, playing
from raccer.text.reviews import changes_label
from raccer.text.wording import percent
from raccer_explorer.explain.inquiry import Inquiry
from raccer_explorer.shell.controls import Card, button, label, row
from raccer_explorer.shell.jobs import Priority
from raccer_explorer.shell.workspace import AppState, ReviewRequest

SEARCHING = "looking back"


class LookBackCard(Card):
    """For a question about a step of an episode. It searches only once it is asked to."""

    def __init__(self, app: AppState, inquiry: Inquiry) -> None:
        self.question, self.answer = label(role="muted", wrap=True), label(role="title")
        self.evidence = label(role="muted", wrap=True)
        self.open = button("Open in Review", self._open, "link")
        super().__init__(self.question, row(self.answer, (self.evidence, 1), self.open), gap=3)
        self._app, self._inquiry = app, inquiry
        self.review: Review | None = None
        self._episode: Episode | None = None
        self._question: object = None
        self._goal = ""
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)
        self.hide()

    def follow(self, wanted: bool) -> None:
        app, origin, inquiry = self._app, self._app.stage.origin, self._inquiry
        world, agent, settings = app.stage.world, app.stage.agent, inquiry.settings
        question = (world, agent, origin, inquiry.target, settings) if wanted else None
        if question == self._question:
            return
        app.jobs.cancel(SEARCHING)
        self._question, self._episode, self.review = question, None, None
        self.setVisible(wanted)
        if not wanted or origin is None or agent is None:
            return
        name = inquiry.target_name
        goal = self._goal = PlaysAt(goal_of(world.choices, inquiry.target), origin.step).text
        self.question.setText(
            f"Looking back: what should have gone differently for it to play {name} at step "
            f"{origin.step} of seed {origin.seed}?"
        )
        played: list[Episode] = []

        def job() -> Job[Review]:
            from raccer.reviews.reviewer import reviewing  # Not for the first paint.

            episode = yield from playing(world, agent, origin.seed, origin.start, origin.actions)
            played.append(episode)
            return (yield from reviewing(world, agent, episode, goal, settings, scope="rescues"))

        def show(review: object, finished: bool = True) -> None:
            if played and isinstance(review, Review) and (finished or review is not self.review):
                self._episode, self.review = played[0], review
                self._show(finished)

        def watch(progress: Progress) -> None:
            show(progress.detail, finished=False)

        self._show(finished=False)
        app.jobs.start(
            SEARCHING, job(), show, watch, self._fail, priority=Priority.LATER, workspace="Explain"
        )

    def _fail(self, error: Exception) -> None:
        self.answer.setText("The episode could not be reviewed.")
        self.evidence.setText(str(error))

    def _show(self, finished: bool) -> None:
        review, answer, evidence = self.review, "Looking…", ""
        if review is not None and review.rescues:
            rescue = review.rescues[0]
            answer = changes_label(review.choices, rescue.changes)
            if rescue.chance is not None and rescue.chance_without is not None:
                evidence = (
                    f"Under other luck it works {percent(rescue.chance)} of the time, against "
                    f"{percent(rescue.chance_without)} without."
                )
            evidence += "" if finished else " Still looking."
        elif review is not None and finished:
            short = {
                "already": "Nothing: it plays that here",
                "impossible": "No other actions would have led to it",
            }
            answer = short.get(review.status, "No change was found")
        self.answer.setText(answer)
        self.evidence.setText(evidence.strip())
        self.open.setEnabled(self._episode is not None)

    def _open(self) -> None:
        if self._episode is not None:
            self._app.take_to_review(ReviewRequest(self._episode, self._goal))
