"""The order in which one question's jobs run, so that its first answer comes soonest."""

from collections.abc import Callable
from time import monotonic, sleep
from typing import TypeVar

from PySide6.QtCore import QObject, QTimer, Signal

from raccer.api.explaining import second_opinion_for
from raccer.api.methods import Method
from raccer.core.jobs import Job, Progress, relayed
from raccer.whynot.problem import Problem
from raccer.whynot.tree import SearchTree
from raccer_explorer.explain.answers import Watched, searching
from raccer_explorer.explain.first_use import FirstUse
from raccer_explorer.explain.methods import Lineup
from raccer_explorer.explain.opinion import SecondOpinion
from raccer_explorer.explain.searches import Searches
from raccer_explorer.explain.tree.growth import Growth, pausing
from raccer_explorer.shell.jobs import Jobs

T = TypeVar("T")

SETTLING, CHOOSING = "settling", "choosing the second opinion"
HUSH_MS = 120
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
        lineup: Lineup,
        training: FirstUse,
        growth: Growth,
    ) -> None:
        super().__init__()
        self._jobs, self._searches, self._opinion = jobs, searches, opinion
        self._lineup, self._training, self._growth = lineup, training, growth
        self.problem: Problem | None = None
        self._leading, self._instant = "", False
        self._growing_since: float | None = None
        self._others_started = False
        self.hush = QTimer(self, singleShot=True, interval=HUSH_MS)
        self.hush.timeout.connect(self.changed)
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
        self.hush.stop()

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
            for name in self._lineup.rivals(self.problem.world):
                self._start(self._lineup[name])

    def _start_second_opinion(self, method: Method) -> None:
        self._opinion.method = method.name
        if method.name != self._leading:
            self._start(method)
        self.changed.emit()

    def _progressed(self, name: str) -> None:
        if self.hush.isActive():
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
            self.hush.stop()
            self._growth.finish(tree, self._instant)
            if self._searches.results[name].status != "error":
                self._jobs.start(SETTLING, pausing(SETTLE_SECONDS), lambda _: self._settled())
        self.changed.emit()

    def _settled(self) -> None:
        self._start_others()
        self.rush_over.emit()
        self.changed.emit()
