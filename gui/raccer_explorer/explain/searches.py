"""Each method's search for one question, and its answer in words."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace
from PySide6.QtCore import QObject, Signal

from raccer.api.explaining import answering, explanation_of
from raccer.api.models import stored_model, train_model
from raccer.core.jobs import Job, Progress, as_job, relayed
from raccer.core.world import Reading, World
from raccer.documents.explanations import Explanation
from raccer.documents.results import Result
from raccer.text import headline, wording
from raccer.text.events import spoiling_cells
from raccer.text.explanations import Verdict, verdict
from raccer.text.metrics import Value, plain_values
from raccer.text.wording import BEST_SO_FAR, HEADLINES
from raccer.whynot.judging import so_far
from raccer.whynot.problem import Problem
from raccer.whynot.registry import Method
from raccer.whynot.tree import SearchTree
from raccer_explorer.shell.jobs import Jobs, Priority, ShownValue, after_torch
from raccer_explorer.shell.selection import Stage


class Answer(NamedTuple):
    """All that the views show of one method's result."""

    world: World
    question: Explanation
    result: Result
    sentence: str
    """What follows the question in the headline."""
    title: str
    caption: str
    values: tuple[Value, ...] = ()
    readings: tuple[Reading, ...] = ()
    """Of the counterfactual."""
    may_grow: tuple[int, ...] = ()
    """The cells where growth would spoil the path."""


class Watched(NamedTuple):
    """The detail of a search's progress. The window skips most, so each holds all there is."""

    tree: SearchTree | None = None
    best: Answer | None = None


class Finished(NamedTuple):
    answer: Answer
    tree: SearchTree | None


def worded(world: World, question: Explanation, result: Result) -> Answer:
    sentence, title = headline.answer(world, question, result), wording.headline(question, result)
    if result.counterfactual is None:
        return Answer(world, question, result, sentence, title, result.note)
    if wording.is_path(result) and (result.uncertainty or result.runs is not None):
        caption = wording.sentence(world, question, result)
    elif wording.is_path(result):
        caption = f"then it plays {question.target_name}."
    elif not result.actions and result.realistic and result.reachability:
        caption = wording.sentence(world, question, result)  # With why it cannot be reached.
    else:
        caption = f"if {world.describe_change(question.state, result.counterfactual)}."
    return Answer(
        world,
        question,
        result,
        sentence,
        title,
        caption,
        plain_values(world, question.state, result),
        world.readings(result.counterfactual),
        tuple(spoiling_cells(world, result.counterfactual, result.endings, question.target)),
    )


def searching(problem: Problem, method: Method, watched: bool = False) -> Job[Finished]:
    yield from problem.settling_temperature()
    world, question, seen = problem.world, explanation_of(problem, ()), Watched()

    def gather(progress: Progress) -> Progress:
        nonlocal seen
        detail, best = progress.detail, progress.best
        if isinstance(detail, SearchTree) and detail is not seen.tree:
            seen = seen._replace(tree=detail)
        if isinstance(best, Result) and (seen.best is None or best is not seen.best.result):
            seen = seen._replace(best=worded(world, question, best))
        return Progress(progress.label, progress.done, progress.total, None, seen)

    job = answering(problem, method, watched)
    result = yield from relayed(after_torch(job) if method.needs_torch else job, gather)
    return Finished(worded(world, question, result), seen.tree)


class ModelTraining(QObject):
    """It takes a minute, so it goes on through edits and new questions, until the agent changes."""

    progressed = Signal()
    finished = Signal(str)
    failed = Signal(str, object)

    def __init__(self, stage: Stage, jobs: Jobs) -> None:
        super().__init__()
        self._stage, self._jobs = stage, jobs
        self.progress: dict[str, Progress] = {}
        """Of each method that is training."""
        stage.selection_changed.connect(self.cancel)

    def is_needed(self, method: Method) -> bool:
        world, agent = self._stage.world, self._stage.agent
        return bool(agent and method.learned and not stored_model(method.name, world, agent))

    def start(self, name: str) -> None:
        world, agent = self._stage.world, self._stage.agent
        assert agent is not None
        self.progress[name] = Progress("Getting ready", 0, 1)
        self._jobs.start(
            f"first use of {name}",
            after_torch(train_model(name, world, agent)),
            lambda _: self._end(name, None),
            partial(self._progressed, name),
            partial(self._end, name),
            priority=Priority.LATER,
            workspace="Explain",
        )

    def cancel(self, *methods: str) -> None:
        """These, or all."""
        for method in methods or list(self.progress):
            self._jobs.cancel(f"first use of {method}")
            self.progress.pop(method, None)

    def _progressed(self, method: str, progress: Progress) -> None:
        self.progress[method] = progress
        self.progressed.emit()

    def _end(self, method: str, error: Exception | None) -> None:
        del self.progress[method]
        if error is None:
            self.finished.emit(method)
        else:
            self.failed.emit(method, error)


WORDING = "wording a saved explanation"


class Searches(QObject):
    """All by the method's name."""

    changed = Signal()
    progressed = Signal(str)
    ended = Signal(str, object)
    """With the SearchTree that it grew, or None."""

    def __init__(
        self, stage: Stage, jobs: Jobs, question: Callable[[], Explanation | None]
    ) -> None:
        super().__init__()
        self._stage, self._jobs, self._question = stage, jobs, question
        self.results: dict[str, Result] = {}
        """Those that are final, for the present question."""
        self.answers: dict[str, ShownValue[Answer]] = defaultdict(
            lambda: ShownValue(self, self.changed.emit)
        )
        """Also the best so far of a search that goes on."""
        self.progress: dict[str, Progress] = {}
        """Of every search that is running."""

    def best_so_far(self) -> dict[str, Result]:
        """Of the searches that go on, and have something to show."""
        return {
            name: so_far(best.result)
            for name in self.progress
            if name not in self.results and (best := self.answers[name].current)
        }

    def start(self, name: str, job: Job[Finished]) -> None:
        self.progress[name] = Progress("Searching", 0, 1, None, Watched())
        hooks = (partial(hook, name) for hook in (self._finished, self._progressed, self.fail))
        self._jobs.start(f"search by {name}", job, *hooks, workspace="Explain")

    def give_way(self) -> None:
        """There is an answer on screen, so the searches that go on hold up nothing else."""
        for name in self.progress:
            self._jobs.set_priority(f"search by {name}", Priority.LATER)

    def drop(self, name: str) -> None:
        self._jobs.cancel(f"search by {name}")
        self.progress.pop(name, None)
        self.results.pop(name, None)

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
                result = replace(
                    best.result, unfinished=True, note=f"You stopped it. {BEST_SO_FAR}"
                )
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
            world = self._stage.world
            self.answers[name].set(Answer(world, question, result, *words) if question else None)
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


class Ruling(NamedTuple):
    """What the second opinion makes of the leading search's answer."""

    method: str | None = None
    verdict: Verdict | None = None
    """None while the leading search has no result to judge."""
    is_better: bool = False
    """Also if its answer is the only one yet."""
    has_card: bool = False
    """A card that has shown stays, unless it repeats the leading answer or proves it best."""

    @property
    def better_method(self) -> str | None:
        return self.method if self.is_better else None

    @property
    def card(self) -> str | None:
        return self.method if self.has_card else None


class SecondOpinion:
    def __init__(self, searches: Searches) -> None:
        self._searches = searches
        self.method: str | None = None
        """Known once it is chosen for the present question."""
        self._ruling = ShownValue[Ruling](searches, searches.changed.emit)

    @property
    def ruling(self) -> Ruling:
        """As it is on screen."""
        return self._ruling.shown or Ruling()

    def failure(self, leading: str) -> Result | None:
        """Its result, if neither it nor the leading search found anything."""
        both = [self._searches.results.get(name or "") for name in (leading, self.method)]
        failed = all(result is not None and result.status == "not-found" for result in both)
        return both[1] if failed and self.method != leading else None

    def outdate(self) -> None:
        self.method = None
        self._ruling.outdate()

    def clear(self) -> None:
        self._ruling.set(None)

    def judge(self, explanation: Explanation | None, leading: str) -> None:
        """A search that goes on is taken at its best so far."""
        if explanation is None or self.method is None:
            return
        if (second := self._searches.answers[self.method].current) is None:
            return
        if (result := self._searches.results.get(leading)) is None:
            has_path = bool(second.result.actions)
            self._ruling.set(Ruling(self.method, None, has_path, has_path))
            return
        pair = {leading: result, self.method: second.result}
        found = verdict(replace(explanation, results=tuple(pair.values())), result)
        better, earlier = found is not None and found.kind == "better", self._ruling.current
        differs = second.result.actions not in ((), result.actions) and not second.result.proved
        stays = earlier is not None and earlier.has_card and differs
        self._ruling.set(Ruling(self.method, found, better, better or stays))
