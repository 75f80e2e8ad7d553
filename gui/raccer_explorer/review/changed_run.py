"""The run that plays beside what happened: a rescue, a cell of the map, or the user's moves."""

from collections import OrderedDict
from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QObject, QTimer, Signal

from raccer.simulate.episodes import Change
from raccer_explorer.review.loading import loading_line
from raccer_explorer.review.model import CHOSEN, HOVERED, EpisodeReview
from raccer_explorer.review.playhead import StepPlayhead
from raccer_explorer.review.scene import ReviewScene, Run
from raccer_explorer.shell.workspace import AppState

Changes = tuple[Change, ...]

HOVER_MS = 160
"""How long the pointer rests on a cell before its line plays."""
REMEMBERED = 32


class Lines(QObject):
    """Until the user picks a line, it follows the surest rescue so far."""

    changed = Signal()

    def __init__(self, app: AppState, subject: EpisodeReview) -> None:
        super().__init__()
        self._app, self._subject = app, subject
        self.playhead = StepPlayhead(self)
        self.chosen: Run | None = None
        self.hovered: Run | None = None
        self.wanted: Changes = ()
        """Those of `chosen`, or of the line that is loading to replace it."""
        self.by_user = False
        """Whether the chosen line is the user's own moves."""
        self._following = True
        self._goal: str | None = None
        self._loaded: OrderedDict[Changes, Run] = OrderedDict()
        self._pointed: Change | None = None
        self._step_before_hover: int | None = None
        """None if the playhead was resting."""
        self._next_step: int | None = None
        """Where the user's next move goes, while the line of the last one loads."""
        self._dwell = QTimer(self, singleShot=True, interval=HOVER_MS)
        self._dwell.timeout.connect(self._play_pointed)
        self.playhead.finished.connect(self._rest_after_playing)
        subject.opened.connect(self._begin)
        subject.changed.connect(self._follow)

    @property
    def shown(self) -> Run | None:
        return self.hovered or self.chosen

    @property
    def step(self) -> int:
        """The step that words and scores are about."""
        return int(self.playhead.position)

    def _rest(self) -> None:
        """On the step that mattered: that of the first change, or else the last one."""
        happened = self._subject.happened
        last = happened.steps - 1 if happened else 0
        self.playhead.seek(self.shown.changes[0].step if self.shown else last, resting=True)

    def _rest_after_playing(self) -> None:
        if not self.by_user:
            self._rest()

    def scene(self) -> ReviewScene | None:
        subject = self._subject
        if subject.review is None or subject.happened is None or subject.timeline is None:
            return None
        world = self._app.stage.world
        return ReviewScene(world, subject.review, subject.happened, self.chosen, subject.timeline)

    def _begin(self) -> None:
        self._loaded.clear()
        self._drop()
        self._rest()

    def _drop(self) -> None:
        self._app.jobs.cancel(CHOSEN, HOVERED)
        self._dwell.stop()
        self.chosen = self.hovered = self._next_step = None
        self.wanted, self.by_user, self._following = (), False, True
        self._show()

    def _follow(self) -> None:
        subject = self._subject
        if subject.goal != self._goal:
            self._goal = subject.goal
            self._drop()
        rescues = subject.review.rescues if subject.review else ()
        if self._following and rescues and rescues[0].changes != self.wanted:
            self._choose(rescues[0].changes, lambda: None)

    def _show(self) -> None:
        happened, shown, playhead = self._subject.happened, self.shown, self.playhead
        steps = happened.steps if happened else 0
        playhead.span(steps, max(steps, shown.steps if shown else 0))
        if playhead.resting:
            self._rest()
        self.changed.emit()

    def can_play(self, changes: Changes) -> bool:
        rescues = self._subject.review.rescues if self._subject.review else ()
        has_agent = self._app.stage.agent is not None and self._subject.happened is not None
        return has_agent or any(rescue.changes == changes for rescue in rescues)

    def _load(self, channel: str, changes: Changes, then: Callable[[Run], object]) -> None:
        app, subject = self._app, self._subject
        app.jobs.cancel(channel)
        if subject.episode is None or subject.happened is None:
            return

        def keep(run: Run) -> None:
            self._loaded[changes] = run
            if len(self._loaded) > REMEMBERED:
                self._loaded.popitem(last=False)
            then(run)

        if changes in self._loaded:
            then(self._loaded[changes])
        elif not subject.happened.states and subject.review is not None:
            then(Run.of(next(r for r in subject.review.rescues if r.changes == changes), changes))
        else:
            world, agent = app.stage.world, app.stage.agent
            job = loading_line(world, agent, subject.episode, subject.review, changes)
            app.jobs.start(channel, job, keep)

    def _choose(self, changes: Changes, then: Callable[[], object], by_user: bool = False) -> None:
        def show(run: Run) -> None:
            self.chosen, self._next_step = run, None
            self._show()
            then()

        self.wanted, self.by_user, self._next_step = changes, by_user, None
        self._load(CHOSEN, changes, show)

    def _end_hover(self) -> None:
        self._app.jobs.cancel(HOVERED)
        self._dwell.stop()
        self.hovered, self._following = None, False

    def play(self, changes: Changes) -> None:
        """Choose this line, and play it from shortly before its first change."""
        if not self.can_play(changes):
            self._app.noticed.emit("Without its agent, only the saved rescues can be played.")
            return
        self._end_hover()
        self._choose(changes, partial(self.playhead.play_up_to, changes[0].step))

    def hover(self, change: Change | None) -> None:
        self._pointed = change
        self._app.jobs.cancel(HOVERED)
        self._dwell.start()

    def _play_pointed(self) -> None:
        def show(run: Run) -> None:
            if self.hovered is None:
                self._step_before_hover = None if self.playhead.resting else self.step
            self.hovered = run
            self._show()
            self.playhead.play_up_to(run.changes[0].step)

        if self._pointed is not None and self.can_play((self._pointed,)):
            self._load(HOVERED, (self._pointed,), show)
        elif self.hovered is not None:
            self.hovered = None
            self._show()
            step = self._step_before_hover
            self._rest() if step is None else self.playhead.seek(step)

    def seek(self, step: int) -> None:
        """The end of the episode stands for the end of both runs."""
        self._app.jobs.cancel(HOVERED)
        if self.hovered is not None:
            self.hovered = None
            self._show()
        happened = self._subject.happened
        self.playhead.seek(self.playhead.last if happened and step >= happened.steps else step)

    def take_over(self, action: int, afresh: bool) -> None:
        """Play an action at the present step: `afresh` in what happened, or else in the line."""
        happened, stage = self._subject.happened, self._app.stage
        if happened is None or stage.agent is None or action >= len(stage.world.action_names):
            return
        queued = self._next_step is not None and not afresh
        step = self._next_step if queued and self._next_step is not None else self.step
        if not queued and not afresh and self.by_user and self.playhead.at_end:
            return
        earlier = (
            () if afresh else self.wanted if queued or not self.hovered else self.hovered.changes
        )
        changes = with_move(earlier, step, action)
        run = happened if len(changes) == 1 and changes[0].step == step else self.shown
        if changes[0].step >= happened.steps or (not queued and run and step >= run.steps):
            return
        self._end_hover()
        self._choose(changes, partial(self.playhead.seek, step + 1), by_user=True)
        if self._app.jobs.busy(CHOSEN):
            self._next_step = step + 1


def with_move(changes: Changes, step: int, action: int) -> Changes:
    """The changes before this step, and then this action. A repeat lengthens the last hold."""
    kept = [Change(c.step, c.action, min(c.end, step) - c.step) for c in changes if c.step < step]
    if kept and (kept[-1].end, kept[-1].action) == (step, action):
        last = kept.pop()
        return (*kept, Change(last.step, action, last.steps + 1))
    return (*kept, Change(step, action))
