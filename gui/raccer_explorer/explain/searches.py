"""Each method's search for one question: its job, its progress and its answer."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial

from msgspec.structs import replace
from PySide6.QtCore import QObject, Signal

from raccer.core.jobs import Job, Progress, as_job
from raccer.core.world import World
from raccer.documents.explanations import Explanation
from raccer.documents.results import Result
from raccer.text.wording import BEST_SO_FAR, HEADLINES
from raccer_explorer.explain.answers import Answer, Finished, Watched, worded
from raccer_explorer.shell.jobs import Jobs
from raccer_explorer.shell.lingering import Lingering

WORDING = "wording a saved explanation"


class Searches(QObject):
    """All by the method's name."""

    changed = Signal()
    progressed = Signal(str)
    ended = Signal(str, object)
    """With the SearchTree that it grew, or None."""

    def __init__(self, jobs: Jobs, question: Callable[[], Explanation | None]) -> None:
        super().__init__()
        self._jobs, self._question = jobs, question
        self.results: dict[str, Result] = {}
        """Those that are final, for the present question."""
        self.answers: dict[str, Lingering[Answer]] = defaultdict(
            lambda: Lingering(self, self.changed.emit)
        )
        """Also the best so far of a search that goes on."""
        self.progress: dict[str, Progress] = {}
        """Of every search that is running."""

    def best_so_far(self) -> dict[str, Result]:
        """Of the searches that go on, and have something to show."""
        return {
            name: replace(best.result, note=f"The search had not finished. {BEST_SO_FAR}")
            for name in self.progress
            if name not in self.results and (best := self.answers[name].current)
        }

    def start(self, name: str, job: Job[Finished]) -> None:
        self.progress[name] = Progress("Searching", 0, 1, None, Watched())
        hooks = (partial(hook, name) for hook in (self._finished, self._progressed, self.fail))
        self._jobs.start(f"search by {name}", job, *hooks)

    def outdate(self) -> None:
        self._cancel()
        self._jobs.cancel(WORDING)
        self.results = {}
        for answer in self.answers.values():
            answer.outdate()

    def clear(self) -> None:
        self.outdate()
        for answer in self.answers.values():
            answer.set(None)

    def stop(self) -> None:
        """A search that has a best so far ends with that."""
        for name in self.progress:
            best = self.answers[name].current
            if best is not None and name not in self.results:
                result = replace(best.result, note=f"You stopped it. {BEST_SO_FAR}")
                self.results[name], best = result, best._replace(result=result)
            self.answers[name].set(best)
        self._cancel()

    def show_saved(self, world: World, explanation: Explanation) -> None:
        self.clear()
        self.results = {result.method: result for result in explanation.results}
        job = as_job(lambda: [worded(world, explanation, each) for each in explanation.results])
        self._jobs.start(WORDING, job, self._show_worded)

    def fail(self, name: str, error: Exception) -> None:
        self.progress.pop(name, None)
        if name not in self.results:
            result = self.results[name] = Result(method=name, status="error", note=str(error))
            question, title = self._question(), HEADLINES["error"]
            words = "The search failed.", title, str(error)
            self.answers[name].set(None if question is None else Answer(question, result, *words))
        self.ended.emit(name, None)
        self._jobs.failed.emit(error)

    def _cancel(self) -> None:
        self._jobs.cancel(*(f"search by {name}" for name in self.progress))
        self.progress = {}

    def _show_worded(self, answers: list[Answer]) -> None:
        for answer in answers:
            self.answers[answer.result.method].set(answer)
        self.changed.emit()

    def _progressed(self, name: str, progress: Progress) -> None:
        self.progress[name] = progress
        best = progress.detail.best if isinstance(progress.detail, Watched) else None
        if best and name not in self.results and best is not self.answers[name].current:
            self.answers[name].set(best)
            self.changed.emit()
        self.progressed.emit(name)

    def _finished(self, name: str, finished: Finished) -> None:
        del self.progress[name]
        # A saved result stands. Its search ran again only to grow the tree.
        if name not in self.results:
            self.results[name] = finished.answer.result
            self.answers[name].set(finished.answer)
        self.ended.emit(name, finished.tree)
