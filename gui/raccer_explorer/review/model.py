"""The episode under review, its review so far, and the run that plays beside what happened."""

from collections import OrderedDict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from time import monotonic

from msgspec.structs import replace
from PySide6.QtCore import QObject, QTimer, Signal

from raccer.core.choices import Choices
from raccer.core.goals import EndsIn, Goal, Returns, Satisfies
from raccer.core.jobs import Job, Progress
from raccer.documents.reviews import Review
from raccer.reviews.goals import goal_for
from raccer.reviews.reviewer import reviewing
from raccer.simulate.episodes import Change, Episode, EpisodeRecord
from raccer_explorer.review.scene import (
    Changes,
    ReviewScene,
    Run,
    first_hold,
    loading_changed,
    loading_episode,
    stopped,
)
from raccer_explorer.shell.jobs import Priority
from raccer_explorer.shell.playhead import Playhead
from raccer_explorer.shell.workspace import AppState

WORKSPACE = "Review"
REPLAYING, SEARCHING, READING_GOAL = "review episode", "review search", "review goal"
CHOSEN, HOVERED = "review run", "review hover"
LONG_SECONDS = 600.0
REPORT_SECONDS = 0.25
"""Between two showings of a job's progress. Painting takes time from the job."""
REMEMBERED = 24
"""Whole reviews, and changed runs, so that going back to one is instant."""
UNCHOSEN = 0
"""As the length of the changes in the map, until the user chooses one."""
HOVER_MS = 160
"""How long the pointer rests on a cell before its run plays."""
PLAY_SECONDS, LEAD_IN_SECONDS = 6.0, 0.5
SLOWEST, FASTEST = 2.5, 50.0
"""In steps a second. Between them, an episode takes PLAY_SECONDS."""


class EpisodeReview(QObject):
    """It loads an episode, and searches for what would have saved it."""

    opened = Signal()
    """Another episode, or none. `changed` follows."""
    changed = Signal()
    progressed = Signal()
    refused = Signal(str)
    """Why a goal makes no sense. The review on show stays."""

    def __init__(self, app: AppState) -> None:
        super().__init__()
        self._app = app
        self.listed: EpisodeRecord | None = None
        """As it was asked for. Of a game, `happened` is only a part."""
        self.happened: Run | None = None
        self.review: Review | None = None
        self.goal: Goal | None = None
        """As the user chose it, or None for the default."""
        self.progress: Progress | None = None
        self._shown_at = 0.0
        self._saved: dict[EpisodeRecord, Review] = {}
        self._finished: OrderedDict[object, Review] = OrderedDict()
        """By episode, goal and settings."""

    @property
    def busy(self) -> bool:
        return self._app.jobs.busy(REPLAYING, SEARCHING)

    @property
    def can_resume(self) -> bool:
        finished = self.review is not None and self.review.complete
        has_means = self.listed is not None and self._app.stage.agent is not None
        return has_means and not (finished or isinstance(self.goal, Satisfies))

    @property
    def shared_goal(self) -> Goal | None:
        """For other episodes. One that names a step belongs to this one."""
        return self.goal if isinstance(self.goal, EndsIn | Returns) else None

    def forget(self) -> None:
        """For another world or agent."""
        self._finished.clear()
        self._saved.clear()
        self.goal = None
        self._begin(None, None)

    def keep_saved(self, reviews: Iterable[Review]) -> None:
        """Their episodes open with them, and no search."""
        self._saved |= {review.episode: review for review in reviews}

    def _begin(self, listed: EpisodeRecord | None, happened: Run | None) -> None:
        self._app.jobs.cancel(SEARCHING, READING_GOAL)
        if listed is None:
            self._app.jobs.cancel(REPLAYING)
        self.listed, self.happened = listed and listed.record(), happened
        self.review = self.progress = None
        self.opened.emit()
        self.changed.emit()

    def open(self, episode: EpisodeRecord | int, goal: Goal | None, search: bool = True) -> None:
        """The episode before it stays on show until this one has been played."""

        def show(happened: Run) -> None:
            assert isinstance(happened.played, EpisodeRecord)
            listed = happened.played if isinstance(episode, int) else episode
            saved = self._saved.get(listed.record())
            self.goal = saved.goal_value if saved else goal
            self._begin(listed, happened)
            if saved is not None:
                self._show(saved)
            elif search:
                self.search()

        jobs, stage = self._app.jobs, self._app.stage
        jobs.cancel(SEARCHING)
        job = loading_episode(stage.world, stage.agent, episode)
        jobs.start(REPLAYING, job, show, on_error=self._fail, priority=Priority.NOW)
        self.progress = None
        self.progressed.emit()

    def set_goal(self, text: str | None) -> None:
        world, agent = self._app.stage.world, self._app.stage.agent
        if self.happened is None or agent is None:
            return
        episode = self.happened.played
        assert isinstance(episode, EpisodeRecord)

        def reading() -> Job[Goal | None]:
            return None if text is None else (yield from goal_for(world, agent, episode, text))

        def accept(goal: Goal | None) -> None:
            self.goal, self.review = goal, None
            self.opened.emit()
            self.search()

        self._app.jobs.start(
            READING_GOAL, reading(), accept, on_error=lambda error: self.refused.emit(str(error))
        )

    def search(self, seconds: float | None = None) -> None:
        """The review on show stays until the search has got further."""
        app, episode = self._app, self.happened and self.happened.played
        if not isinstance(episode, EpisodeRecord) or app.stage.agent is None:
            return
        app.jobs.cancel(SEARCHING)
        key = (episode.record(), self.goal, settings := app.stage.settings)
        if key in self._finished:
            self._show(self._finished[key])
            return

        def finish(review: Review) -> None:
            if review.complete:
                self._finished[key] = review
                if len(self._finished) > REMEMBERED:
                    self._finished.popitem(last=False)
            self._show(review)

        settings = replace(settings, seconds=seconds or settings.seconds)
        job = reviewing(app.stage.world, app.stage.agent, episode, self.goal, settings)
        watch = partial(self._show_progress, len(self.review.trials) if self.review else -1)
        app.jobs.start(SEARCHING, job, finish, watch, self._fail, workspace=WORKSPACE)
        self.changed.emit()

    def _show_progress(self, known_trials: int, progress: Progress) -> None:
        if monotonic() < self._shown_at + REPORT_SECONDS:
            return
        self.progress, review, self._shown_at = progress, progress.detail, monotonic()
        if isinstance(review, Review) and review != self.review:
            if len(review.trials) > known_trials:
                self.review = review
                self.changed.emit()
            if review.rescues and review.rescues[0].verdict:
                self._app.jobs.set_priority(SEARCHING, Priority.LATER)
        self.progressed.emit()

    def _show(self, review: Review | None) -> None:
        self.review, self.progress = review, None
        self.changed.emit()

    def stop(self) -> None:
        """Keep the best so far."""
        self._app.jobs.cancel(REPLAYING, SEARCHING)
        self._show(self.review and stopped(self.review))

    def resume(self) -> None:
        """A search repeats itself, so this one is given the time to get further."""
        self.search(max(LONG_SECONDS, self._app.stage.settings.seconds) if self.review else None)

    def _fail(self, error: Exception) -> None:
        self.stop()
        self._app.jobs.failed.emit(error)


class Player(QObject):
    """Both runs at one step. Until the user picks a change, it follows the surest rescue so far."""

    changed = Signal()

    def __init__(self, app: AppState, subject: EpisodeReview) -> None:
        super().__init__()
        self._app, self._subject = app, subject
        self.playhead = Playhead(self)
        self.chosen: Run | None = None
        self.hovered: Run | None = None
        self.wanted: Changes = ()
        """Those of `chosen`, or of the run that is loading to replace it."""
        self.by_user = False
        """Whether the chosen run is the user's own moves."""
        self.steered = False
        """Whether the user has chosen the step."""
        self.curves: Sequence[int] | None = None
        self._hold: int | None = UNCHOSEN
        self._following = True
        """Whether the run beside what happened is still the surest rescue so far."""
        self._loaded: OrderedDict[Changes, Run] = OrderedDict()
        self._pointed: Change | None = None
        self._step_before_hover = 0
        self._next_step: int | None = None
        """Where the user's next move goes, while the run of the last one loads."""
        self._dwell = QTimer(self, singleShot=True, interval=HOVER_MS)
        self._dwell.timeout.connect(self._play_pointed)
        subject.opened.connect(self._begin)
        subject.changed.connect(self._follow)

    @property
    def step(self) -> int:
        return int(self.playhead.position)

    @property
    def scene(self) -> ReviewScene | None:
        """With the chosen run."""
        happened, review = self._subject.happened, self._subject.review
        if happened is None:
            return None
        hold = None
        if review is not None:
            hold = self._hold if self._hold in (None, *review.holds) else first_hold(review)
        return ReviewScene(self._app.stage.world, happened, self.chosen, review, self.curves, hold)

    @property
    def shown(self) -> ReviewScene | None:
        """With the run under the pointer, if there is one."""
        scene = self.scene
        return scene._replace(changed=self.hovered) if scene and self.hovered else scene

    def show_curves(self, curves: Sequence[int]) -> None:
        self.curves = curves
        self.changed.emit()

    def show_hold(self, hold: int | None) -> None:
        self._hold = hold
        self.changed.emit()

    def _begin(self) -> None:
        self._app.jobs.cancel(CHOSEN, HOVERED)
        self._dwell.stop()
        self._loaded.clear()
        self.chosen = self.hovered = self._next_step = None
        self.wanted, self._hold, self._following = (), UNCHOSEN, True
        self.by_user = self.steered = False
        if self._subject.happened is None:
            self.curves = None
        self.playhead.pause()

    def _follow(self) -> None:
        rescues = self._subject.review.rescues if self._subject.review else ()
        for rescue in rescues:  # One that was only played as far as its goal may be whole by now.
            run = self._loaded.get(rescue.changes)
            if run is not None and run.steps < len(rescue.actions):
                del self._loaded[rescue.changes]
                if rescue.changes == self.wanted:
                    self._choose(rescue.changes, self.by_user)
        if self._following and rescues and rescues[0].changes != self.wanted:
            self._choose(rescues[0].changes)
        self._show()

    def _show(self) -> None:
        scene, playhead = self.shown, self.playhead
        last = scene.steps if scene else 0
        playhead.span(last, last / self._speed())
        if scene and not (self.steered or playhead.playing):
            playhead.seek(scene.resting_step)
        self.changed.emit()

    def _speed(self) -> float:
        steps = self._subject.happened.steps if self._subject.happened else 0
        return min(FASTEST, max(SLOWEST, steps / PLAY_SECONDS))

    def seek(self, step: int) -> None:
        self.steered = True
        if self.hovered is not None:
            self._end_hover()
            self._show()
        self.playhead.seek(step)

    def toggle(self) -> None:
        scene = self.shown
        if scene and not (self.steered or self.playhead.playing):
            self._play_up_to(scene.first_change)
        else:
            self.playhead.toggle()
        self.steered = True

    def _play_up_to(self, step: int) -> None:
        self.playhead.play(max(0, step - int(LEAD_IN_SECONDS * self._speed())))

    def _can_play(self, changes: Changes) -> bool:
        rescues = self._subject.review.rescues if self._subject.review else ()
        return self._app.stage.agent is not None or any(r.changes == changes for r in rescues)

    def _load(self, channel: str, changes: Changes, then: Callable[[Run], object]) -> None:
        def keep(run: Run) -> None:
            self._loaded[changes] = run
            if len(self._loaded) > REMEMBERED:
                self._loaded.popitem(last=False)
            then(run)

        self._app.jobs.cancel(channel)
        if changes in self._loaded:
            then(self._loaded[changes])
        elif (scene := self.scene) is not None:
            job = loading_changed(scene, self._app.stage.agent, changes)
            self._app.jobs.start(channel, job, keep, priority=Priority.NOW)

    def _choose(
        self, changes: Changes, by_user: bool = False, then: Callable[[], object] = lambda: None
    ) -> None:
        def show(run: Run) -> None:
            self.chosen, self._next_step = run, None
            self._show()
            then()

        self.wanted, self.by_user, self._next_step = changes, by_user, None
        self._load(CHOSEN, changes, show)

    def _end_hover(self) -> None:
        self._app.jobs.cancel(HOVERED)
        self._dwell.stop()
        self.hovered = None

    def play(self, changes: Changes) -> None:
        """Choose these changes, and play from shortly before the first."""
        if not self._can_play(changes):
            self._app.noticed.emit("Without its agent, only the saved rescues can be played.")
            return
        self._end_hover()
        self._following, self.steered = False, True
        self._choose(changes, then=partial(self._play_up_to, changes[0].step))

    def hover(self, change: Change | None) -> None:
        if change != self._pointed:
            self._pointed = change
            self._app.jobs.cancel(HOVERED)
            self._dwell.start()

    def _play_pointed(self) -> None:
        def show(run: Run) -> None:
            if self.hovered is None:
                self._step_before_hover = self.step
            self.hovered = run
            self._show()
            self._play_up_to(run.changes[0].step)

        if self._pointed is not None and self._can_play((self._pointed,)):
            self._load(HOVERED, (self._pointed,), show)
        elif self.hovered is not None:
            self.hovered = None
            self.playhead.pause()
            self._show()
            if self.steered:
                self.playhead.seek(self._step_before_hover)

    def take_over(self, choice: int, afresh: bool) -> None:
        """Make a choice at the present step: `afresh` in what happened, or in the changed run."""
        scene = self.shown
        if scene is None or self._app.stage.agent is None or choice >= len(scene.choices.names):
            return
        queued = self._next_step if not afresh else None
        step = self.step if queued is None else queued
        earlier = self.hovered.changes if self.hovered and queued is None else self.wanted
        changes = with_move(scene.choices, () if afresh else earlier, step, choice)
        run = scene.changed if changes[0].step < step else scene.happened
        if changes[0].step >= scene.happened.steps or (not queued and run and step >= run.steps):
            return
        self._end_hover()
        self._following, self.steered = False, True
        self._choose(changes, by_user=True, then=partial(self.playhead.seek, step + 1))
        if self._app.jobs.busy(CHOSEN):
            self._next_step = step + 1

    def as_episode(self) -> Episode | None:
        """The changed run, with its actions up to the end of its last change as given ones."""
        run = self.hovered or self.chosen
        if run is None or not isinstance(run.played, Episode) or run.scores is None:
            return None
        given = min(run.steps, run.changes[-1].end)
        return replace(run.played, given=given) if run.played.ending else None


def with_move(choices: Choices, changes: Changes, step: int, choice: int) -> Changes:
    """The changes before this step, and then this choice. A repeat lengthens the last hold."""
    kept = [replace(c, steps=min(c.end, step) - c.step) for c in changes if c.step < step]
    move = Change.of(choices, step, choice)
    if kept and kept[-1].end == step and kept[-1].choice(choices) == move.choice(choices):
        move = replace(last := kept.pop(), steps=last.steps + 1)
    return (*kept, move)
