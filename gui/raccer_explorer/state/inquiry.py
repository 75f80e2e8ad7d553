"""The question being asked, the jobs that answer it, and their results."""

from functools import partial

from msgspec.structs import replace
from PySide6.QtCore import QObject, Signal

from raccer.api.explaining import answering, explanation_of
from raccer.api.methods import METHODS
from raccer.core.agent import Agent
from raccer.core.jobs import Job, Progress, relayed
from raccer.core.replay import Replay
from raccer.core.results import Result
from raccer.core.settings import Settings
from raccer.core.tree import SearchTree
from raccer.core.world import State, World
from raccer.dynamics.problem import Problem, state_graph
from raccer.formats.documents import Explanation
from raccer.properties.possibility import impossible_targets
from raccer.reporting import wording
from raccer_explorer.jobs import Jobs
from raccer_explorer.state.first_use import FirstUse
from raccer_explorer.state.playback import Playback
from raccer_explorer.state.stage import Stage
from raccer_explorer.state.warm_up import after_torch

RIVALS = tuple(name for name, method in METHODS.items() if method.learned)
SURVEY, SEARCH, VERDICT = "survey", "search", "verdict"


def _surveying(world: World, agent: Agent, state: State, limit: int) -> Job[dict[int, str]]:
    graph = yield from state_graph(world, agent, state)
    return impossible_targets(graph, world, state, limit) if graph else {}


class Inquiry(QObject):
    """Whatever changes the question drops its results and cancels its jobs."""

    changed = Signal()
    progressed = Signal()

    def __init__(self, stage: Stage, jobs: Jobs) -> None:
        super().__init__()
        self._stage, self._jobs = stage, jobs
        self.playback, self.training = Playback(), FirstUse(stage, jobs)
        self.method, self.settings, self.target = "raccer", Settings(), 0
        self.policy: tuple[float, ...] = ()
        self.impossible: dict[int, str] = {}
        self.asked = False
        self.results: dict[str, Result] = {}
        self.progress: dict[str, Progress] = {}
        self.revealed = False
        """Whether the playhead has reached the search's end, so that its answer may show."""
        self._question: Explanation | None = None
        self._instant = self._waiting = False
        stage.state_changed.connect(self._state_changed)
        self.playback.arrived.connect(self._reveal)
        self.training.progressed.connect(self.progressed)
        self.training.finished.connect(self.use_new_model)
        self.training.failed.connect(self._training_failed)
        self._state_changed()

    @property
    def chosen(self) -> int | None:
        return self.policy.index(max(self.policy)) if self.policy else None

    @property
    def shown_methods(self) -> tuple[str, ...]:
        world = self._stage.world
        return (self.method, *(name for name in RIVALS if not METHODS[name].unsupported(world)))

    @property
    def running(self) -> bool:
        unfinished = (
            self._waiting or bool(self.training.progress) or self._jobs.busy(SEARCH, *RIVALS)
        )
        return self.asked and (unfinished or not self.revealed)

    @property
    def decided(self) -> bool:
        """Whether the path search has its result, and the exact search its verdict on it."""
        return self.method in self.results and not self._jobs.busy(VERDICT)

    def shown_result(self, method: str) -> Result | None:
        return self.results.get(method) if self.revealed or method != self.method else None

    def explanation(self) -> Explanation | None:
        """The question with the results so far, that of the search on show first."""
        if self._question is None:
            return None
        order = sorted(
            self.results, key=lambda name: (name != self.method, name not in RIVALS, name)
        )
        return replace(self._question, results=tuple(self.results[name] for name in order))

    @property
    def _only_saved(self) -> bool:
        """A saved answer is on show without its agent, so it could not be found again."""
        return self.asked and self._stage.agent is None

    def set_target(self, target: int) -> None:
        if self._only_saved:
            return
        self.target = target
        self.cancel()

    def configure(self, method: str, settings: Settings) -> None:
        """An explanation on show is made again at once."""
        if (method, settings) == (self.method, self.settings):
            return
        if self._only_saved:
            self.method = method if method in self.results else self.method
            self.changed.emit()
            return
        asked, resurvey = self.asked, settings.max_actions != self.settings.max_actions
        self.method, self.settings = method, settings
        if resurvey:
            self._survey()
        if asked:
            self.ask(instant=True)
        else:
            self.cancel()

    def ask(self, instant: bool = False) -> None:
        if self._stage.agent is None:
            return
        self._drop()
        self.asked, self._instant = True, instant
        # The survey lists the states. Starting beside it would list them twice.
        self._waiting = self._jobs.busy(SURVEY)
        if not self._waiting:
            self._search()
        self.changed.emit()

    def cancel(self) -> None:
        self._drop()
        self.changed.emit()

    def stop(self) -> None:
        """Cancel what is still running. An answer that is on show already stays."""
        self.training.cancel()
        if not self.revealed:
            self.cancel()
            return
        self._jobs.cancel(*RIVALS)
        self.progress = {}
        self.changed.emit()

    def show_saved(self, explanation: Explanation) -> None:
        """The stage must hold its world and state, and either its very agent or none."""
        self.target, self.settings = explanation.target, explanation.settings
        self.method = next((r.method for r in explanation.results if wording.is_path(r)), "raccer")
        self._survey()
        self._drop()
        self._question, self.policy = explanation, explanation.policy
        self.results = {result.method: result for result in explanation.results}
        self.asked = self.revealed = bool(self.results)
        self._instant = True
        self._waiting = self.asked and self._stage.agent is not None
        self.changed.emit()

    def use_new_model(self, method: str) -> None:
        if self.asked and not self._only_saved:
            self.results.pop(method, None)
            self._start(method, method)
        self.changed.emit()

    def _training_failed(self, method: str, error: Exception) -> None:
        if self.asked:
            self._failed(method, method, error)
        else:
            self._jobs.failed.emit(error)
            self.changed.emit()

    def _query(self) -> Problem:
        stage = self._stage
        assert stage.agent is not None
        return Problem(stage.world, stage.agent, stage.state, self.target, self.settings)

    def _drop(self) -> None:
        self._jobs.cancel(SEARCH, VERDICT, *RIVALS)
        self.asked = self.revealed = self._waiting = False
        self.results, self.progress = {}, {}
        self._question = explanation_of(self._query(), ()) if self._stage.agent else None
        self.playback.show(None)

    def _state_changed(self) -> None:
        world = self._stage.world
        self.policy, self.impossible = self._stage.policy(), {}
        self.target = min(self.target, len(world.action_names) - 1)
        if self.target == self.chosen:
            others = [action for action in range(len(self.policy)) if action != self.chosen]
            self.target = max(others, key=self.policy.__getitem__, default=0)
        if METHODS[self.method].unsupported(world):
            self.method = "raccer"
        self._survey()
        self.cancel()

    def _survey(self) -> None:
        stage = self._stage
        if stage.agent is None:
            self._jobs.cancel(SURVEY)
            return
        job = _surveying(stage.world, stage.agent, stage.state, self.settings.max_actions)
        self._jobs.start(SURVEY, job, self._surveyed, self._survey_progressed, self._survey_failed)

    def _survey_progressed(self, progress: Progress) -> None:
        if self._waiting and self.method not in self.results:
            self._progressed(self.method, progress)

    def _survey_failed(self, error: Exception) -> None:
        self.cancel()
        self._jobs.failed.emit(error)

    def _surveyed(self, impossible: dict[int, str]) -> None:
        self.impossible = impossible
        if self._waiting:
            self._waiting = False
            self._search()
        self.changed.emit()

    def _search(self) -> None:
        self._start(SEARCH, self.method)

    def _start(self, channel: str, method: str) -> None:
        job = answering(self._query(), method, watched=channel == SEARCH)
        if method == "prototype" and not METHODS[method].unsupported(self._stage.world):
            job = after_torch(job)
        self._jobs.start(
            channel,
            _keeping_tree(job),
            partial(self._answered, channel),
            partial(self._progressed, method) if channel != VERDICT else None,
            partial(self._failed, channel, method),
        )

    def _progressed(self, method: str, progress: Progress) -> None:
        self.progress[method] = progress
        if isinstance(progress.detail, SearchTree) and self.playback.replay is None:
            self.playback.show(Replay(progress.detail))
        self.progressed.emit()

    def _failed(self, channel: str, method: str, error: Exception) -> None:
        self._answered(channel, Result(method=method, status="error", note=str(error)))
        self._jobs.failed.emit(error)

    def _answered(self, channel: str, result: Result) -> None:
        # A saved result stands. Its search ran again only to grow the tree.
        self.results.setdefault(result.method, result)
        self.progress.pop(result.method, None)
        if channel == SEARCH:
            if self._instant:
                self.playback.skip_to_end()
            self.playback.finish()
            if "exact" not in self.results and not METHODS["exact"].unsupported(self._stage.world):
                self._start(VERDICT, "exact")
            for rival in RIVALS:
                if rival not in self.results and not self.training.holds_up(rival):
                    self._start(rival, rival)
        self.changed.emit()

    def _reveal(self) -> None:
        if self.asked and not self.revealed:
            self.revealed = True
            self.changed.emit()


def _keeping_tree(job: Job[Result]) -> Job[Result]:
    """The window sees only the latest event, so each one after the tree's first carries it."""
    tree = None

    def carry(progress: Progress) -> Progress:
        nonlocal tree
        tree = progress.detail if isinstance(progress.detail, SearchTree) else tree
        return (
            progress if tree is None or progress.detail is tree else progress._replace(detail=tree)
        )

    return relayed(job, carry)
