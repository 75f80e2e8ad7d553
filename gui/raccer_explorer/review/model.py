"""The episode under review, its goal, and the review so far."""

from collections import OrderedDict
from collections.abc import Callable
from functools import partial
from time import monotonic
from typing import NamedTuple

from msgspec.structs import replace
from PySide6.QtCore import QObject, Signal

from raccer.core.jobs import Progress, relayed
from raccer.documents.reviews import Review
from raccer.reviews.goals import goal_for
from raccer.reviews.reviewer import reviewing
from raccer.simulate.episodes import Episode, EpisodeRecord, replaying
from raccer_explorer.paint.pictures import PICTURES
from raccer_explorer.review.loading import giving_way, stopped
from raccer_explorer.review.scene import ReviewScene, Run, Timeline, first_hold, timeline_of
from raccer_explorer.shell.workspace import AppState, ReviewRequest

REPLAYING, SEARCHING, READING_GOAL = "review episode", "review search", "review goal"
CHOSEN, HOVERED = "review line", "review hover"
LONG_SECONDS = 600.0
REPORT_SECONDS = 0.15
"""Between two showings of the progress. Painting takes time from the search."""
REMEMBERED = 24
"""Whole reviews, so that going back in the list is instant."""


def shared_goal(goal: str | None) -> str | None:
    """A goal that names a step belongs to one episode, and a function cannot be read again."""
    return None if goal is None or goal.startswith(("plays=", "function ")) else goal


class _Snapshot(NamedTuple):
    review: Review
    hold: int | None
    timeline: Timeline


class EpisodeReview(QObject):
    opened = Signal()
    """Another episode, or none. `changed` follows."""
    changed = Signal()
    progressed = Signal()
    refused = Signal(str)
    """Why a goal makes no sense. The review on show stays."""

    def __init__(self, app: AppState) -> None:
        super().__init__()
        self._app = app
        self.episode: EpisodeRecord | None = None
        self.happened: Run | None = None
        self.review: Review | None = None
        self.timeline: Timeline | None = None
        self.goal: str | None = None
        """As the user chose it, or None for the default."""
        self.hold: int | None = None
        """The length of the changes in the map, or None for all."""
        self.progress: Progress | None = None
        self._shown_at = 0.0
        self._saved: dict[EpisodeRecord, Review] = {}
        self._known: OrderedDict[object, Review] = OrderedDict()

    @property
    def busy(self) -> bool:
        return self._app.jobs.busy(REPLAYING, SEARCHING)

    @property
    def can_resume(self) -> bool:
        finished = self.review is not None and self.review.complete
        is_function = self.goal is not None and self.goal.startswith("function ")
        return bool(self.episode and self._app.stage.agent) and not (finished or is_function)

    def _is_watched(self) -> bool:
        """Whether the user waits for a line or a picture. A search would hold the world's lock."""
        return PICTURES.busy or self._app.jobs.busy(CHOSEN, HOVERED)

    def is_awaited(self) -> bool:
        """Whether a line, a picture or the first verdict is still to come. Any thread may ask."""
        review = self.review
        answered = review is not None and bool(review.rescues and review.rescues[0].verdict)
        return self._is_watched() or (self.busy and not answered)

    def forget(self) -> None:
        """For another world or agent."""
        self._known.clear()
        self._saved.clear()
        self.goal = None
        self._open(None, None)

    def _open(self, episode: EpisodeRecord | None, happened: Run | None) -> None:
        self._app.jobs.cancel(REPLAYING, SEARCHING, READING_GOAL)
        self.episode, self.happened = episode and episode.record(), happened
        self._clear()
        self.opened.emit()
        self.changed.emit()

    def _clear(self) -> None:
        episode, names = self.episode, self._app.stage.world.action_names
        self.review = self.progress = self.hold = None
        self.timeline = Timeline(names, episode.actions, episode.given) if episode else None

    def show_episode(self, episode: EpisodeRecord, known: Review | None = None) -> None:
        """And review it. `known` is a review of it that has only its surest rescue."""
        stage = self._app.stage
        self.goal = shared_goal(self.goal)
        if isinstance(episode, Episode):
            self._open(episode, Run.of(episode))
            self.search(known)
        else:
            self._open(episode, None)
            job = replaying(stage.world, stage.agent, episode)
            then = partial(self.show_episode, known=known)
            self._app.jobs.start(REPLAYING, job, then, on_error=self._fail)
            self.changed.emit()

    def show_request(self, request: ReviewRequest) -> None:
        self._open(request.episode, Run.of(request.episode))
        self.goal = request.goal
        self.search()

    def show_saved(self, scene: ReviewScene) -> None:
        self._open(scene.review.episode, scene.happened)
        self.goal, self._saved[scene.review.episode] = scene.review.goal, scene.review
        self._show_whole(scene.review)

    def set_goal(self, text: str | None) -> None:
        stage = self._app.stage
        if self.episode is None or stage.agent is None:
            return

        def accept(goal: str | None) -> None:
            self.goal = goal
            self.search()

        if text is None:
            accept(None)
        else:
            self._app.jobs.start(
                READING_GOAL,
                goal_for(stage.world, stage.agent, self.episode, text),
                lambda goal: accept(goal.text),
                on_error=lambda error: self.refused.emit(str(error)),
            )

    def search(self, known: Review | None = None, seconds: float | None = None) -> None:
        """`known` stays on show until the search has got further."""
        app, episode = self._app, self.episode
        if episode is None or self.happened is None:
            return
        if app.stage.agent is None:
            self._show_whole(self._saved[episode])
            return
        app.jobs.cancel(SEARCHING)
        key = (episode, self.goal, app.inquiry.settings)
        if key in self._known:
            self._show_whole(self._known[key])
            return

        def finish(review: Review) -> None:
            if review.complete:
                self._known[key] = review
                if len(self._known) > REMEMBERED:
                    self._known.popitem(last=False)
            self._show_whole(review)

        self._clear()
        if known is not None:
            self.review, self.timeline = replace(known, complete=False, note=""), timeline_of(known)
        settings = replace(app.inquiry.settings, seconds=seconds or app.inquiry.settings.seconds)
        job = reviewing(app.stage.world, app.stage.agent, episode, self.goal, settings)
        job = giving_way(relayed(job, _with_timelines(known)), self._is_watched)
        app.jobs.start(SEARCHING, job, finish, self._show_progress, self._fail)
        self.changed.emit()

    def _show_progress(self, progress: Progress) -> None:
        if monotonic() < self._shown_at + REPORT_SECONDS:
            return
        self.progress, snapshot, self._shown_at = progress, progress.detail, monotonic()
        if isinstance(snapshot, _Snapshot) and snapshot.review is not self.review:
            self.review, self.hold, self.timeline = snapshot
            self.changed.emit()
        self.progressed.emit()

    def _show_whole(self, review: Review) -> None:
        self.review, self.progress = review, None
        self.show_hold(first_hold(review))

    def show_hold(self, hold: int | None) -> None:
        if self.review is not None:
            self.hold, self.timeline = hold, timeline_of(self.review, hold)
            self.changed.emit()

    def stop(self) -> None:
        """Keep the best so far."""
        self._app.jobs.cancel(REPLAYING, SEARCHING)
        self.review, self.progress = self.review and stopped(self.review), None
        self.changed.emit()

    def resume(self) -> None:
        """A search repeats itself, so this one is given the time to get further."""
        if self.happened is not None:
            self.search(self.review, max(LONG_SECONDS, self._app.inquiry.settings.seconds))
        elif self.episode is not None:
            self.show_episode(self.episode)

    def _fail(self, error: Exception) -> None:
        self.stop()
        self._app.jobs.failed.emit(error)


def _with_timelines(known: Review | None) -> Callable[[Progress], Progress]:
    """Lays each snapshot's map out in the job's thread, once it has overtaken a known review."""
    seen: Review | None = None
    snapshot: _Snapshot | None = None

    def convert(progress: Progress) -> Progress:
        nonlocal seen, snapshot
        if isinstance(review := progress.detail, Review) and review is not seen:
            seen = review
            is_news = snapshot is None or review != snapshot.review
            if is_news and (known is None or len(review.trials) > len(known.trials)):
                hold = first_hold(review)
                snapshot = _Snapshot(review, hold, timeline_of(review, hold))
        return progress._replace(detail=snapshot)

    return convert
