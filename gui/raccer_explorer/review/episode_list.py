"""The episodes played so far, worst first, and the reviews of those that failed."""

import statistics
import time
from collections.abc import Callable
from typing import Any

from PySide6.QtCore import QObject, Signal

from raccer.batch.many import Pool
from raccer.core.jobs import Job, Progress, relayed
from raccer.documents.reviews import Review
from raccer.reviews.goals import USUAL_SEEDS, failures, worst_first
from raccer.reviews.many import playing_many, reviewing_many
from raccer.simulate.episodes import EpisodeRecord
from raccer.study.answers import Group
from raccer_explorer.review.loading import giving_way
from raccer_explorer.review.model import shared_goal
from raccer_explorer.shell.workspace import AppState

PLAYING, REVIEWING = "review play many", "review all"
BATCH = 60


class EpisodeList(QObject):
    changed = Signal()
    progressed = Signal()

    def __init__(self, app: AppState, gives_way: Callable[[], bool]) -> None:
        """Its jobs wait while `gives_way` holds, as two searches at once halve each other."""
        super().__init__()
        self._app, self._gives_way = app, gives_way
        self.began = 0.0
        """When its latest job began, on the monotonic clock."""
        self.episodes: list[EpisodeRecord] = []
        self.reviews: dict[int, Review] = {}
        """Of the failures, by seed."""
        self.groups: list[Group] = []
        self.progress: Progress | None = None
        self._reviewed_for: object = None

    @property
    def playing(self) -> bool:
        return self._app.jobs.busy(PLAYING)

    @property
    def reviewing(self) -> bool:
        return self._app.jobs.busy(REVIEWING)

    @property
    def own(self) -> list[EpisodeRecord]:
        """The episodes of a seed alone: without a given start or given actions."""
        return [each for each in self.episodes if not each.given and not each.from_state]

    def forget(self) -> None:
        self.episodes, self.reviews, self.groups = [], {}, []
        self.stop()

    def stop(self) -> None:
        self._app.jobs.cancel(PLAYING, REVIEWING)
        self.progress = None
        self.changed.emit()

    def add(self, *episodes: EpisodeRecord) -> None:
        records = dict.fromkeys([*self.episodes, *(episode.record() for episode in episodes)])
        self.episodes = worst_first(self._app.stage.world, records)
        self.changed.emit()

    def play_more(self) -> None:
        stage, played = self._app.stage, {episode.seed for episode in self.own}
        if stage.agent is not None:
            seeds = [seed for seed in range(len(played) + BATCH) if seed not in played][:BATCH]
            self._collect(
                PLAYING, playing_many(Pool((stage.world, stage.agent), 1), seeds), self.add
            )

    def failures(self, goal: str | None) -> list[EpisodeRecord]:
        """Without a goal, the bad endings. In a world that names none, the returns below median."""
        world, own = self._app.stage.world, self.own
        if shared_goal(goal) is not None:
            return failures(world, own, goal or "")
        if False in world.endings.values():
            return failures(world, own, None)
        totals = [episode.total for episode in own if episode.seed < USUAL_SEEDS]
        median = statistics.median(totals) if totals else float("-inf")
        return [episode for episode in own if episode.total < median - 1e-9]

    def unreviewed(self, goal: str | None) -> list[EpisodeRecord]:
        done = self.reviews if self._reviewed_for == self._terms(goal) else {}
        return [episode for episode in self.failures(goal) if episode.seed not in done]

    def review_of(self, episode: EpisodeRecord, goal: str | None) -> Review | None:
        review = self.reviews.get(episode.seed) if self._reviewed_for == self._terms(goal) else None
        return review if review is not None and review.episode == episode else None

    def _terms(self, goal: str | None) -> object:
        return shared_goal(goal), self._app.inquiry.settings

    def drop_reviews_unless_for(self, goal: str | None) -> None:
        """Groups that were found for another goal, or other settings, would mislead."""
        if self._reviewed_for not in (None, self._terms(goal)):
            self._app.jobs.cancel(REVIEWING)
            self.reviews, self.groups, self._reviewed_for = {}, [], None
            self.changed.emit()

    def review_all(self, goal: str | None) -> None:
        """Goes on from where an earlier run with this goal was stopped."""
        stage, waiting = self._app.stage, self.unreviewed(goal)
        if stage.agent is None or not waiting:
            return
        self.drop_reviews_unless_for(goal)
        self._reviewed_for = self._terms(goal)
        settings = self._app.inquiry.settings
        job = reviewing_many(
            Pool((stage.world, stage.agent), 1), waiting, shared_goal(goal), settings
        )
        self._collect(REVIEWING, job, self._add_reviews)

    def _add_reviews(self, *reviews: Review) -> None:
        self.reviews |= {review.episode.seed: review for review in reviews}
        self.groups = []
        self.changed.emit()

    def _collect(self, channel: str, job: Job[Any], add: Callable[..., object]) -> None:
        """The window hears only of a job's latest event, so its thread gathers the details."""
        arrived: list[object] = []
        taken = 0

        def gather(progress: Progress) -> Progress:
            if progress.detail is not None:
                arrived.append(progress.detail)
            return progress

        def show(progress: Progress | None) -> None:
            nonlocal taken
            self.progress, fresh = progress, arrived[taken:]
            taken += len(fresh)
            if fresh or progress is None:
                add(*fresh)
            self.progressed.emit()

        def fail(error: Exception) -> None:
            show(None)
            self._app.jobs.failed.emit(error)

        self._app.jobs.cancel(PLAYING, REVIEWING)
        self.began = time.monotonic()
        job = giving_way(relayed(job, gather), self._gives_way)
        self._app.jobs.start(channel, job, lambda _: show(None), show, fail)
        self.changed.emit()
