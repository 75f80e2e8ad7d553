"""The question being asked, and the order in which its jobs run."""

from collections.abc import Callable
from time import monotonic, sleep
from typing import TypeVar

from msgspec.structs import replace
from PySide6.QtCore import QObject, QTimer, Signal

from raccer.api.explaining import second_opinion_for
from raccer.core.jobs import Job, Progress, relayed
from raccer.core.settings import Settings
from raccer.documents.explanations import Explanation
from raccer.documents.results import Result
from raccer.whynot.problem import Problem
from raccer.whynot.registry import DEFAULT_METHOD, Method
from raccer.whynot.tree import Replay, SearchTree
from raccer_explorer.explain.preferences import Preferences
from raccer_explorer.explain.searches import (
    Answer,
    MethodCatalogue,
    ModelTraining,
    Searches,
    SecondOpinion,
    Watched,
    searching,
)
from raccer_explorer.explain.tree.playback import Playback
from raccer_explorer.shell.jobs import Jobs, Lingering
from raccer_explorer.shell.playhead import FRAME_MS
from raccer_explorer.shell.selection import Stage

REPLAYING = "replaying the search"
STEPS_BETWEEN_YIELDS = 400


def pausing(seconds: float) -> Job[None]:
    yield Progress("Waiting", 0, 1)
    sleep(seconds)


def _replaying(tree: SearchTree) -> Job[Replay]:
    replay = Replay(tree)
    yield from pausing(FRAME_MS / 1000)  # The answer is painted first.
    while replay.step < replay.last_step:
        yield Progress("Growing the tree", replay.step, replay.last_step)
        replay.seek(replay.step + STEPS_BETWEEN_YIELDS)
    return replay


class Growth:
    def __init__(self, playback: Playback, jobs: Jobs) -> None:
        self._playback, self._jobs = playback, jobs
        self.is_current = False
        """False while the tree on show, if any, is that of an earlier question."""

    def outdate(self) -> None:
        self._jobs.cancel(REPLAYING)
        self.is_current = False

    def drop_outdated(self) -> None:
        if not self.is_current and self._playback.replay is not None:
            self._playback.show(None)

    def follow(self, tree: SearchTree, instant: bool) -> None:
        """Of a search that goes on. If `instant`, the playhead keeps up with it."""
        if not self.is_current:
            self.is_current = True
            self._playback.show(Replay(tree))
        if instant and self._playback.playing:
            self._playback.skip_to_end()

    def finish(self, tree: SearchTree | None, instant: bool) -> None:
        if tree is None:
            self.drop_outdated()
        elif instant and not self.is_current:
            self._jobs.start(REPLAYING, _replaying(tree), self._show_grown)
            return
        else:
            self.follow(tree, instant)
        self._playback.finish()

    def _show_grown(self, replay: Replay) -> None:
        self.is_current = True
        self._playback.show(replay)
        self._playback.finish()


T = TypeVar("T")

SETTLING, CHOOSING = "settling", "choosing the second opinion"
PAINT_DELAY_MS = 120
"""Painting delays a search, so after an edit views hear nothing until the answer, or this long."""
SETTLE_SECONDS = 0.05
"""The other methods wait this long after the answer, in case the pointer is still on its way."""
HEAD_START_SECONDS = 1.0
"""Where states are listed, the leading search runs alone for up to this long."""
UNDEFERRED_SECONDS, REST_PER_WORK, LONGEST_REST_SECONDS = 0.5, 3, 0.4
"""A slow leading search gives way to the second opinion until that has a first answer."""
LONGEST_RUSH_SECONDS = 12.0
"""Slower facts wait for a first answer, but no longer than this."""


def _deferring(job: Job[T], should_defer: Callable[[], bool]) -> Job[T]:
    """Threads share one interpreter, so a slow job rests to speed another up."""
    started = resumed = monotonic()

    def rest(progress: Progress) -> Progress:
        nonlocal resumed
        if (now := monotonic()) - started > UNDEFERRED_SECONDS and should_defer():
            sleep(min(LONGEST_REST_SECONDS, REST_PER_WORK * (now - resumed)))
        resumed = monotonic()
        return progress

    return relayed(job, rest)


class Schedule(QObject):
    changed = Signal()
    progressed = Signal()
    rush_over = Signal()
    """Work that does not answer the question may start."""

    def __init__(
        self,
        jobs: Jobs,
        searches: Searches,
        opinion: SecondOpinion,
        catalogue: MethodCatalogue,
        training: ModelTraining,
        growth: Growth,
    ) -> None:
        super().__init__()
        self._jobs, self._searches, self._opinion = jobs, searches, opinion
        self._catalogue, self._training, self._growth = catalogue, training, growth
        self.problem: Problem | None = None
        self._leading, self._instant = "", False
        self._growing_since: float | None = None
        self._others_started = False
        self.paint_delay = QTimer(self, singleShot=True, interval=PAINT_DELAY_MS)
        self.paint_delay.timeout.connect(self.changed)
        searches.progressed.connect(self._progressed)
        searches.ended.connect(self._ended)

    @property
    def between_searches(self) -> bool:
        return self._jobs.busy(SETTLING, CHOOSING)

    def begin(self, problem: Problem, leading: Method, instant: bool) -> None:
        self.problem, self._leading, self._instant = problem, leading.name, instant
        self._growing_since = None
        job = searching(problem, leading, watched=True)
        if not problem.world.lists_outcomes:
            job = _deferring(job, self._second_is_empty_handed)
        self._searches.start(leading.name, job)
        if not problem.world.lists_outcomes:
            self._start_others()

    def halt(self) -> None:
        """Start nothing more."""
        self._jobs.cancel(SETTLING, CHOOSING)
        self.paint_delay.stop()

    def forget(self) -> None:
        self.halt()
        self._growth.outdate()
        self.problem, self._others_started = None, False

    def run_again(self, method: Method) -> None:
        """For one that was just added or trained."""
        if self.problem is not None:
            self._searches.results.pop(method.name, None)
            if self._others_started:
                self._start(method)

    def _second_is_empty_handed(self) -> bool:
        """Called from the leading search's thread, so it only reads."""
        name = self._opinion.method or ""
        progress = None if name == self._leading else self._searches.progress.get(name)
        watched = progress.detail if progress else None
        return isinstance(watched, Watched) and watched.best is None

    def _start(self, method: Method) -> None:
        assert self.problem is not None
        if method.name not in self._searches.results and not self._training.holds_up(method):
            self._searches.start(method.name, searching(self.problem, method))

    def _start_others(self) -> None:
        if self.problem is not None and not self._others_started:
            self._others_started = True
            self._jobs.start(CHOOSING, second_opinion_for(self.problem), self._start_second_opinion)
            for name in self._catalogue.rivals(self.problem.world):
                self._start(self._catalogue[name])

    def _start_second_opinion(self, method: Method) -> None:
        self._opinion.method = method.name
        if method.name != self._leading:
            self._start(method)
        self.changed.emit()

    def _progressed(self, name: str) -> None:
        if self.paint_delay.isActive():
            return
        watched = self._searches.progress[name].detail
        if name == self._leading and isinstance(watched, Watched) and watched.tree is not None:
            self._growth.follow(watched.tree, self._instant)
            self._growing_since = self._growing_since or monotonic()
            if (waited := monotonic() - self._growing_since) > HEAD_START_SECONDS:
                self._start_others()
            if waited > LONGEST_RUSH_SECONDS or self._opinion.better or watched.best:
                self.rush_over.emit()
        self.progressed.emit()

    def _ended(self, name: str, tree: SearchTree | None) -> None:
        if name == self._leading:
            self.paint_delay.stop()
            self._growth.finish(tree, self._instant)
            if self._searches.results[name].status != "error":
                self._jobs.start(SETTLING, pausing(SETTLE_SECONDS), lambda _: self._settled())
        self.changed.emit()

    def _settled(self) -> None:
        self._start_others()
        self.rush_over.emit()
        self.changed.emit()


class Inquiry(QObject):
    """An edit, another agent or another setting keeps the question, and answers it again.

    Only jobs call the world and the agent.
    """

    changed = Signal()
    progressed = Signal()
    posed = Signal()
    """A question is being answered afresh."""
    agent_wanted = Signal()
    """The user should be offered the agents to choose from."""

    def __init__(self, stage: Stage, jobs: Jobs) -> None:
        super().__init__()
        self._stage, self.jobs, self._world = stage, jobs, stage.world
        self.method, self.settings, self.target = DEFAULT_METHOD.name, Settings(), 0
        self.asked = False
        self.instant = False
        """Whether the answer appears with its tree grown and its path walked."""
        self.playback, self.training = Playback(), ModelTraining(stage, jobs)
        self.catalogue, self.preferences = MethodCatalogue(jobs), Preferences(stage, jobs)
        self.searches = Searches(jobs, self.explanation)
        self.opinion = SecondOpinion(self.searches)
        self._growth = Growth(self.playback, jobs)
        self._schedule = Schedule(
            jobs, self.searches, self.opinion, self.catalogue, self.training, self._growth
        )
        self._target_named = False
        """Whether the target was picked for this very state."""
        self._target_open = True
        """Whether the target moves to the runner-up, should the agent turn out to play it."""
        stage.selection_changed.connect(self._selection_changed)
        stage.state_changed.connect(self._state_changed)
        self.catalogue.added.connect(self.use_new_model)
        self.preferences.seen.connect(self._policy_known)
        self.preferences.failed.connect(self._clear)
        self.preferences.changed.connect(self._announce)
        self.opinion.faded.connect(self._announce)
        self.searches.changed.connect(self._announce)
        self._schedule.changed.connect(self._announce)
        self._schedule.progressed.connect(self.progressed)
        self._schedule.rush_over.connect(self.preferences.survey)
        self.training.progressed.connect(self.progressed)
        self.training.finished.connect(self.use_new_model)
        self.training.failed.connect(self._training_failed)
        self._state_changed()

    @property
    def policy(self) -> tuple[float, ...]:
        """As it is on screen, where it follows an edit by a moment."""
        situation = self.preferences.situation.shown
        return situation.question.policy if situation else ()

    @property
    def chosen(self) -> int | None:
        return self.policy.index(max(self.policy)) if self.policy else None

    @property
    def leading(self) -> Method:
        return self.catalogue[self.method]

    @property
    def results(self) -> dict[str, Result]:
        return self.searches.results

    @property
    def shown_methods(self) -> tuple[str, ...]:
        """Those that have a card: the leading one, maybe the second opinion, and the rivals."""
        saved = [name for name in self.results if not self.catalogue[name].grows_tree]
        names = (self.method, self.opinion.with_card, *self.catalogue.rivals(self._world), *saved)
        return tuple(dict.fromkeys(filter(None, names)))

    @property
    def running(self) -> bool:
        waiting = self._schedule.problem is None and not (
            self._only_saved or self.preferences.fault
        )
        busy = self.searches.progress or self.training.progress or self._schedule.between_searches
        return self.asked and bool(waiting or busy)

    @property
    def revealed(self) -> bool:
        """Whether the leading search has its result."""
        return self.method in self.results

    @property
    def decided(self) -> bool:
        """Whether the second opinion on that result is in too."""
        weighing = self._schedule.between_searches or self.opinion.method in self.searches.progress
        return self.revealed and not weighing

    @property
    def current_replay(self) -> Replay | None:
        """The tree on show, unless it lingers from an earlier question."""
        return self.playback.replay if self._growth.is_current else None

    def answer(self, method: str | None = None) -> Lingering[Answer]:
        return self.searches.answers[method or self.method]

    def path_answer(self) -> Lingering[Answer]:
        """The leading search's, unless only the second opinion found a path."""
        leading = self.answer().shown
        return self.answer(None if leading and leading.result.actions else self.opinion.better)

    def explanation(self, unfinished: bool = True) -> Explanation | None:
        """The question with its results, the leading one first. Never an outdated one.

        With `unfinished`, a search that goes on gives its best so far, as it does on screen.
        """
        if (situation := self.preferences.situation.current) is None:
            return None
        found = self.results | (self.searches.best_so_far() if unfinished else {})
        order = sorted(found, key=lambda n: (n != self.method, self.catalogue[n].proves, n))
        results = tuple(found[name] for name in order)
        return replace(
            situation.question, target=self.target, settings=self.settings, results=results
        )

    @property
    def _only_saved(self) -> bool:
        """A saved answer is on show without its agent, so it could not be found again."""
        return self.asked and self._stage.agent is None

    def add_method(self, method: Method) -> None:
        """It gets a card and a column, and answers the question on show."""
        self.catalogue.add(method)

    def set_target(self, target: int) -> None:
        if not self._only_saved:
            self.target, self._target_named, self._target_open = target, True, False
            self._follow()

    def configure(self, method: str, settings: Settings) -> None:
        """`method` leads if it grows a tree. Any other has its card already."""
        method = method if self.catalogue[method].grows_tree else self.method
        if (method, settings) == (self.method, self.settings):
            return
        if self._only_saved:
            self.method = method if method in self.results else self.method
            self._announce()
            return
        if settings != self.settings:
            self.preferences.look(settings)
        self.method, self.settings = method, settings
        self._follow()

    def ask(self, instant: bool = False) -> None:
        if self._stage.agent is not None:
            self.asked, self._target_open = True, not self._target_named
            if self.preferences.fault:
                self.preferences.look(self.settings)
            self._pose(instant)

    def cancel(self) -> None:
        """Drop the question."""
        self.asked = False
        self._clear()
        self.preferences.survey()
        self.changed.emit()

    def stop(self) -> None:
        """End what is still running, and keep whatever has been found."""
        self._schedule.halt()
        self.training.cancel()
        self.searches.stop()
        if not self.results:
            self.cancel()
        self.preferences.stop()
        self.playback.finish()
        self._announce()

    def show_saved(self, explanation: Explanation) -> None:
        """The stage must hold its world and state, and either its very agent or none."""
        self._clear()
        self.target, self.settings = explanation.target, explanation.settings
        watchable = [r.method for r in explanation.results if self.catalogue[r.method].grows_tree]
        self.method, *others = watchable or [DEFAULT_METHOD.name]
        self.opinion.method = next((name for name in others if self.catalogue[name].proves), None)
        self.asked, self.instant = bool(explanation.results), True
        self._target_named, self._target_open = True, False
        self.preferences.show_saved(replace(explanation, results=()))
        self.searches.show_saved(self._world, explanation)
        self._announce()

    def use_new_model(self, method: str) -> None:
        if method in self.catalogue.rivals(self._world):
            self._schedule.run_again(self.catalogue[method])
        self._announce()

    def _selection_changed(self) -> None:
        world = self._stage.world
        self.asked = self.asked and world is self._world
        self._world, self.target = world, min(self.target, len(world.action_names) - 1)
        if self.leading.unsupported(world):
            self.method = DEFAULT_METHOD.name
        self.preferences.forget()
        self._clear()

    def _state_changed(self) -> None:
        if self._stage.agent is None:
            self.asked = False
            self._clear()
        self._target_named = False
        self._target_open = self._target_open or not self.asked
        self.preferences.look(self.settings)
        self._follow()

    def _follow(self) -> None:
        if self.asked:
            self._pose(instant=True)
        else:
            self.changed.emit()

    def _clear(self) -> None:
        self._schedule.forget()
        self.searches.clear()
        self.opinion.clear()
        self.playback.show(None)

    def _pose(self, instant: bool) -> None:
        self._schedule.forget()
        self.searches.outdate()
        self.opinion.outdate()
        self.preferences.give_way()
        self.instant = instant
        if instant and self.answer().shown is not None and not self.answer().dimmed:
            self._schedule.paint_delay.start()
        if self.preferences.situation.current is not None:
            self._policy_known()
        elif not (self._target_open or self.preferences.fault):
            self._start_leading()
        self.posed.emit()
        self._announce()

    def _policy_known(self) -> None:
        if self._target_open and self.target == self.chosen:
            others = [action for action in range(len(self.policy)) if action != self.chosen]
            self.target = max(others, key=self.policy.__getitem__, default=0)
        self._target_open = False
        if not self.asked:
            self.preferences.survey()
        elif self._schedule.problem is None:
            self._start_leading()

    def _start_leading(self) -> None:
        stage = self._stage
        if stage.agent is not None:
            problem = Problem(stage.world, stage.agent, stage.state, self.target, self.settings)
            self._schedule.begin(problem, self.leading, self.instant)

    def _training_failed(self, method: str, error: Exception) -> None:
        if self.asked:
            self.searches.fail(method, error)
        else:
            self.jobs.failed.emit(error)
            self.changed.emit()

    def _announce(self) -> None:
        if self._schedule.paint_delay.isActive():
            return
        if self.answer().shown is None:
            self._growth.drop_outdated()
        self.opinion.weigh(self.explanation(), self.method)
        self.changed.emit()
