"""The question being asked, and its answers."""

from msgspec.structs import replace
from PySide6.QtCore import QObject, Signal

from raccer.api.methods import DEFAULT_METHOD, Method
from raccer.core.settings import Settings
from raccer.documents.explanations import Explanation
from raccer.documents.results import Result
from raccer.whynot.problem import Problem
from raccer.whynot.tree import Replay
from raccer_explorer.explain.answers import Answer
from raccer_explorer.explain.first_use import FirstUse
from raccer_explorer.explain.methods import Lineup
from raccer_explorer.explain.opinion import SecondOpinion
from raccer_explorer.explain.preferences import Outlook
from raccer_explorer.explain.schedule import Schedule
from raccer_explorer.explain.searches import Searches
from raccer_explorer.explain.tree.growth import Growth
from raccer_explorer.shell.jobs import Jobs
from raccer_explorer.shell.lingering import Lingering
from raccer_explorer.shell.playback import Playback
from raccer_explorer.shell.stage import Stage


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
        self.playback, self.training = Playback(), FirstUse(stage, jobs)
        self.lineup, self.outlook = Lineup(jobs), Outlook(stage, jobs)
        self.searches = Searches(jobs, self.explanation)
        self.opinion = SecondOpinion(self.searches)
        self._growth = Growth(self.playback, jobs)
        self._schedule = Schedule(
            jobs, self.searches, self.opinion, self.lineup, self.training, self._growth
        )
        self._target_named = False
        """Whether the target was picked for this very state."""
        self._target_open = True
        """Whether the target moves to the runner-up, should the agent turn out to play it."""
        stage.selection_changed.connect(self._selection_changed)
        stage.state_changed.connect(self._state_changed)
        self.lineup.added.connect(self.use_new_model)
        self.outlook.seen.connect(self._policy_known)
        self.outlook.failed.connect(self._clear)
        self.outlook.changed.connect(self._announce)
        self.opinion.faded.connect(self._announce)
        self.searches.changed.connect(self._announce)
        self._schedule.changed.connect(self._announce)
        self._schedule.progressed.connect(self.progressed)
        self._schedule.rush_over.connect(self.outlook.survey)
        self.training.progressed.connect(self.progressed)
        self.training.finished.connect(self.use_new_model)
        self.training.failed.connect(self._training_failed)
        self._state_changed()

    @property
    def policy(self) -> tuple[float, ...]:
        """As it is on screen, where it follows an edit by a moment."""
        situation = self.outlook.situation.shown
        return situation.question.policy if situation else ()

    @property
    def chosen(self) -> int | None:
        return self.policy.index(max(self.policy)) if self.policy else None

    @property
    def leading(self) -> Method:
        return self.lineup[self.method]

    @property
    def results(self) -> dict[str, Result]:
        return self.searches.results

    @property
    def shown_methods(self) -> tuple[str, ...]:
        """Those that have a card: the leading one, maybe the second opinion, and the rivals."""
        saved = [name for name in self.results if not self.lineup[name].grows_tree]
        names = (self.method, self.opinion.with_card, *self.lineup.rivals(self._world), *saved)
        return tuple(dict.fromkeys(filter(None, names)))

    @property
    def running(self) -> bool:
        waiting = self._schedule.problem is None and not (self._only_saved or self.outlook.fault)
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
        if (situation := self.outlook.situation.current) is None:
            return None
        found = self.results | (self.searches.best_so_far() if unfinished else {})
        order = sorted(found, key=lambda n: (n != self.method, self.lineup[n].proves, n))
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
        self.lineup.add(method)

    def set_target(self, target: int) -> None:
        if not self._only_saved:
            self.target, self._target_named, self._target_open = target, True, False
            self._follow()

    def configure(self, method: str, settings: Settings) -> None:
        """`method` leads if it grows a tree. Any other has its card already."""
        method = method if self.lineup[method].grows_tree else self.method
        if (method, settings) == (self.method, self.settings):
            return
        if self._only_saved:
            self.method = method if method in self.results else self.method
            self._announce()
            return
        if settings != self.settings:
            self.outlook.look(settings)
        self.method, self.settings = method, settings
        self._follow()

    def ask(self, instant: bool = False) -> None:
        if self._stage.agent is not None:
            self.asked, self._target_open = True, not self._target_named
            if self.outlook.fault:
                self.outlook.look(self.settings)
            self._pose(instant)

    def cancel(self) -> None:
        """Drop the question."""
        self.asked = False
        self._clear()
        self.outlook.survey()
        self.changed.emit()

    def stop(self) -> None:
        """End what is still running, and keep whatever has been found."""
        self._schedule.halt()
        self.training.cancel()
        self.searches.stop()
        if not self.results:
            self.cancel()
        self.outlook.stop()
        self.playback.finish()
        self._announce()

    def show_saved(self, explanation: Explanation) -> None:
        """The stage must hold its world and state, and either its very agent or none."""
        self._clear()
        self.target, self.settings = explanation.target, explanation.settings
        watchable = [r.method for r in explanation.results if self.lineup[r.method].grows_tree]
        self.method, *others = watchable or [DEFAULT_METHOD.name]
        self.opinion.method = next((name for name in others if self.lineup[name].proves), None)
        self.asked, self.instant = bool(explanation.results), True
        self._target_named, self._target_open = True, False
        self.outlook.show_saved(replace(explanation, results=()))
        self.searches.show_saved(self._world, explanation)
        self._announce()

    def use_new_model(self, method: str) -> None:
        if method in self.lineup.rivals(self._world):
            self._schedule.run_again(self.lineup[method])
        self._announce()

    def _selection_changed(self) -> None:
        world = self._stage.world
        self.asked = self.asked and world is self._world
        self._world, self.target = world, min(self.target, len(world.action_names) - 1)
        if self.leading.unsupported(world):
            self.method = DEFAULT_METHOD.name
        self.outlook.forget()
        self._clear()

    def _state_changed(self) -> None:
        if self._stage.agent is None:
            self.asked = False
            self._clear()
        self._target_named = False
        self._target_open = self._target_open or not self.asked
        self.outlook.look(self.settings)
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
        self.outlook.give_way()
        self.instant = instant
        if instant and self.answer().shown is not None and not self.answer().dimmed:
            self._schedule.hush.start()
        if self.outlook.situation.current is not None:
            self._policy_known()
        elif not (self._target_open or self.outlook.fault):
            self._start_leading()
        self.posed.emit()
        self._announce()

    def _policy_known(self) -> None:
        if self._target_open and self.target == self.chosen:
            others = [action for action in range(len(self.policy)) if action != self.chosen]
            self.target = max(others, key=self.policy.__getitem__, default=0)
        self._target_open = False
        if not self.asked:
            self.outlook.survey()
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
        if self._schedule.hush.isActive():
            return
        if self.answer().shown is None:
            self._growth.drop_outdated()
        self.opinion.weigh(self.explanation(), self.method)
        self.changed.emit()
