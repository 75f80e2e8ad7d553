"""The question being asked, and the order in which its jobs run."""

from time import sleep

from msgspec.structs import asdict, replace
from PySide6.QtCore import QObject, QTimer, Signal

from raccer.api.explaining import second_opinion_for
from raccer.core.jobs import Job
from raccer.core.settings import AUTO, Settings
from raccer.documents.explanations import Explanation
from raccer.documents.questions import goal_of, target_text
from raccer.documents.results import Result
from raccer.whynot.problem import Problem
from raccer.whynot.registry import DEFAULT_METHOD, Method
from raccer.whynot.tree import Replay, SearchTree
from raccer_explorer.explain.preferences import (
    UNCHOSEN,
    Preferences,
    first_target,
    next_best_target,
)
from raccer_explorer.explain.searches import (
    Answer,
    ModelTraining,
    Searches,
    SecondOpinion,
    Watched,
    searching,
)
from raccer_explorer.explain.tree.playback import Playback
from raccer_explorer.paint.states import presenter_of
from raccer_explorer.shell.jobs import Jobs, ShownValue
from raccer_explorer.shell.selection import Scene, Stage
from raccer_explorer.shell.workspace import MethodCatalogue

BEFORE = "before the edit"
"""Names the card of the answer from before an edit, as a method's name does the others."""
CHOOSING = "choosing the second opinion"
PAINT_DELAY_MS = 120
"""Painting delays a search, so after an edit views hear nothing until the answer, or this long."""
HEAD_START_MS = 1_000
"""Where states are listed, the leading search runs alone for up to this long."""
SETTLE_SECONDS = 0.05
"""The other methods wait this long after the answer, so that it is painted first."""


def _choosing_second_opinion(problem: Problem, delay: float) -> Job[Method]:
    sleep(delay)
    return (yield from second_opinion_for(problem))


class Inquiry(QObject):
    """An edit, another agent or another setting keeps the question, and answers it again.

    Only jobs call the world and the agent.
    """

    changed = Signal()
    progressed = Signal()
    posed = Signal()
    """A question is being answered afresh."""

    def __init__(self, stage: Stage, jobs: Jobs, catalogue: MethodCatalogue) -> None:
        super().__init__()
        self._stage, self.jobs, self._world = stage, jobs, stage.world
        self.method = DEFAULT_METHOD.name
        self.target = first_target(stage.world)
        """An action's index or, where actions have parts, text such as "main>0.5"."""
        self._stored_temperature: object = None
        """That of the saved question on show. It was chosen for that agent alone."""
        self.asked = False
        self.instant = False
        """Whether the answer appears with its tree grown and its path walked."""
        self.closed: set[str] = set()
        """The cards that the user has closed. Their methods do not run."""
        self.playback, self.training = Playback(jobs), ModelTraining(stage, jobs)
        self.catalogue, self.preferences = catalogue, Preferences(stage, jobs)
        self.searches = Searches(stage, jobs, self.explanation)
        self.opinion = SecondOpinion(self.searches)
        self._problem: Problem | None = None
        """Set once the leading search has started."""
        self._before = ShownValue[Answer](self, self._announce)
        self._undoes_to: Scene | None = None
        """It stays the same throughout a drag."""
        self._paint_delay = QTimer(self, singleShot=True, interval=PAINT_DELAY_MS)
        self._head_start = QTimer(self, singleShot=True, interval=HEAD_START_MS)
        self._target_picked_here = False
        """Whether the target was picked for this very state."""
        self._target_may_move = True
        """Whether the target moves to the runner-up, should the agent turn out to play it."""
        stage.selection_changed.connect(self._selection_changed)
        stage.state_changed.connect(self._state_changed)
        self.catalogue.added.connect(self.run_method)
        self.preferences.seen.connect(self._policy_known)
        self.preferences.failed.connect(self._clear)
        self.preferences.changed.connect(self._announce)
        self.searches.changed.connect(self._announce)
        self.searches.progressed.connect(self._search_progressed)
        self.searches.ended.connect(self._search_ended)
        self._paint_delay.timeout.connect(self._announce)
        self._head_start.timeout.connect(self._choose_second_opinion)
        self.training.progressed.connect(self.progressed)
        self.training.finished.connect(self.run_method)
        self.training.failed.connect(self._training_failed)
        self._state_changed()

    @property
    def settings(self) -> Settings:
        return self._stage.settings

    @property
    def policy(self) -> tuple[float, ...]:
        """As it is on screen, where it follows an edit by a moment."""
        situation = self.preferences.situation.shown
        return situation.question.policy if situation else ()

    @property
    def chosen(self) -> int | None:
        return self.policy.index(max(self.policy)) if self.policy else None

    @property
    def target_name(self) -> str:
        choices = self._world.choices
        return target_text(choices, goal_of(choices, self.target))

    @property
    def has_usual_settings(self) -> bool:
        return (self.method, self._own_settings()) == (DEFAULT_METHOD.name, Settings())

    @property
    def results(self) -> dict[str, Result]:
        return self.searches.results

    @property
    def shown_methods(self) -> tuple[str, ...]:
        """Those that have a card: the leading one, maybe the second opinion, and the rivals."""
        saved = [name for name in self.results if not self.catalogue[name].grows_tree]
        rivals = [n for n in (*self.catalogue.rivals(self._stage), *saved) if n not in self.closed]
        return tuple(dict.fromkeys(filter(None, (self.method, self.opinion.ruling.card, *rivals))))

    @property
    def shown_cards(self) -> tuple[str, ...]:
        """The methods', and after the searches, the answer from before an edit."""
        names = list(self.shown_methods)
        if self.answer(BEFORE).shown is not None and BEFORE not in self.closed:
            names.insert(1 + (self.opinion.ruling.card in names[1:]), BEFORE)
        return tuple(names)

    @property
    def closed_cards(self) -> list[str]:
        """Those that have something to show if they are opened again."""
        shown = (name for name in self.closed if self.answer(name).shown is not None)
        return sorted(self.closed & {*shown, *self.catalogue.rivals(self._stage)})

    @property
    def running(self) -> bool:
        waiting = self._problem is None and not (self._only_saved or self.preferences.fault)
        busy = self.searches.progress or self.training.progress or self.jobs.busy(CHOOSING)
        return self.asked and bool(waiting or busy)

    @property
    def revealed(self) -> bool:
        """Whether the leading search has its result."""
        return self.method in self.results

    @property
    def decided(self) -> bool:
        """Whether the second opinion on that result is in too."""
        waiting = self.jobs.busy(CHOOSING) or self.opinion.method in self.searches.progress
        return self.revealed and not waiting

    @property
    def current_replay(self) -> Replay | None:
        """The tree on show, unless it is still that of an earlier question."""
        return self.playback.replay if self.playback.is_current else None

    def answer(self, method: str | None = None) -> ShownValue[Answer]:
        """With BEFORE, the answer from before the board or the rules were last changed."""
        return self._before if method == BEFORE else self.searches.answers[method or self.method]

    def path_answer(self) -> ShownValue[Answer]:
        """The leading search's, unless only the second opinion found a path."""
        leading = self.answer().shown
        return self.answer(
            None if leading and leading.result.actions else self.opinion.ruling.better_method
        )

    def headline_answer(self) -> ShownValue[Answer]:
        """The leading search's, unless only the second opinion has settled the question."""
        leading, ruling = self.answer().shown, self.opinion.ruling
        if ruling.method and (leading is None or leading.result.status == "not-found"):
            second = self.answer(ruling.method)
            if second.shown is not None and second.shown.result.status in ("found", "impossible"):
                return second
        return self.answer()

    def explanation(self, unfinished: bool = True) -> Explanation | None:
        """The question with its results, the leading one first. Never an outdated one.

        With `unfinished`, a search that goes on gives its best so far, as it does on screen.
        """
        if (situation := self.preferences.situation.current) is None:
            return None
        found = self.results | (self.searches.best_so_far() if unfinished else {})
        order = sorted(found, key=lambda n: (n != self.method, self.catalogue[n].proves, n))
        results = tuple(found[name] for name in order)
        return replace(situation.question, target=self.target, results=results)

    @property
    def _only_saved(self) -> bool:
        """A saved answer is on show without its agent, so it could not be found again."""
        return self.asked and self._stage.agent is None

    def show_card(self, name: str, shown: bool = True) -> None:
        if shown:
            self.closed.discard(name)
            self.run_method(name)
            return
        self.closed.add(name)
        self.training.cancel(name)
        if not self._only_saved:
            self.searches.drop(name)
        self._announce()

    def set_target(self, target: int | str) -> None:
        if not self._only_saved:
            if target != self.target:
                self._before.set(None)
            self.target, self._target_picked_here, self._target_may_move = target, True, False
            self._answer_again()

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
        self.method, self._stage.settings = method, settings
        self._before.set(None)
        self._answer_again()

    def ask(self, instant: bool = False) -> None:
        if self._stage.agent is not None:
            self.asked, self._target_may_move = True, not self._target_picked_here
            if self.preferences.fault:
                self.preferences.look(self.settings)
            self._start_question(instant)

    def cancel(self) -> None:
        """Drop the question."""
        self.asked = False
        self._clear()
        self.preferences.find_slower_facts()
        self.changed.emit()

    def stop(self) -> None:
        """End what is still running, and keep whatever has been found."""
        self._start_no_more()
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
        # A default that was stored is a default again, so that a review may go beyond it.
        stored, defaults = asdict(explanation.settings), asdict(Settings())
        chosen = {name: value for name, value in stored.items() if value != defaults[name]}
        self.target, self._stage.settings = explanation.target, Settings(**chosen)
        self._stored_temperature = explanation.settings.temperature
        watchable = [r.method for r in explanation.results if self.catalogue[r.method].grows_tree]
        self.method, *others = watchable or [DEFAULT_METHOD.name]
        self.opinion.method = next((name for name in others if self.catalogue[name].proves), None)
        self.asked, self.instant = bool(explanation.results), True
        self._target_picked_here, self._target_may_move = True, False
        self.preferences.show_saved(replace(explanation, results=()))
        self.searches.show_saved(self._world, explanation)
        self._announce()

    def run_method(self, name: str) -> None:
        """A rival answers afresh, as when it is new, newly trained, or was stopped."""
        if self._problem is not None and name in self.catalogue.rivals(self._stage):
            self.searches.drop(name)
            if self.opinion.method is not None or self.revealed:
                self._start(self.catalogue[name], requested=True)
        self._announce()

    def _own_settings(self) -> Settings:
        stored = self.settings.temperature == self._stored_temperature
        return replace(self.settings, temperature=AUTO) if stored else self.settings

    def _selection_changed(self) -> None:
        world = self._stage.world
        revised = self._stage.revised
        self.asked = self.asked and (revised or world is self._world)
        if world.choices != self._world.choices:
            self.target, self._target_may_move = first_target(world), True
        self._stage.settings = self._own_settings()
        self._world, self._stored_temperature = world, None
        if self.catalogue[self.method].unsupported(world, self._stage.agent):
            self.method = DEFAULT_METHOD.name
        if not revised:
            self.preferences.forget()
            self._clear()

    def _state_changed(self) -> None:
        if self._stage.agent is None:
            self.asked = False
            self._clear()
        self._keep_answer_from_before()
        self._target_picked_here = False
        self._target_may_move = self._target_may_move or not self.asked
        self.preferences.look(self.settings)
        self._answer_again()

    def _keep_answer_from_before(self) -> None:
        """All edits of one drag are compared with the answer from before that drag."""
        earlier, self._undoes_to = self._undoes_to, next(iter(self._stage.history), None)
        answer = self.headline_answer().current
        if answer is None or (answer.result.status == "not-found" and not self.decided):
            return  # The second opinion might yet have found a path, or proved that none exists.
        if self._undoes_to is not earlier:
            edited = answer.world is not self._world or presenter_of(self._world).board
            self._before.set(answer if edited and self._stage.origin is None else None)

    def _answer_again(self) -> None:
        if self.asked:
            self._start_question(instant=True)
        else:
            self.changed.emit()

    def _start_no_more(self) -> None:
        self.jobs.cancel(CHOOSING)
        self._paint_delay.stop()
        self._head_start.stop()

    def _outdate(self) -> None:
        self._start_no_more()
        self._problem = None
        for part in (self.playback, self.searches, self.opinion):
            part.outdate()

    def _clear(self) -> None:
        self._outdate()
        self._before.set(None)
        self.searches.clear()
        self.opinion.clear()
        self.playback.drop_outdated()

    def _start_question(self, instant: bool) -> None:
        self._outdate()
        self.instant = instant
        if instant and self.answer().shown is not None and not self.answer().dimmed:
            self._paint_delay.start()
        if self.preferences.situation.current is not None:
            self._policy_known()
        elif not (self._target_may_move or self.preferences.fault):
            self._start_leading()
        self.posed.emit()
        self._announce()

    def _policy_known(self) -> None:
        if self._target_may_move and (situation := self.preferences.situation.current):
            question = replace(situation.question, target=self.target)
            if question.is_met(question.action) or self.target == UNCHOSEN:
                self.target = next_best_target(question)
        self._target_may_move = False
        if not self.asked:
            self.preferences.find_slower_facts()
        elif self._problem is None:
            self._start_leading()

    def _start_leading(self) -> None:
        stage = self._stage
        if stage.agent is None:
            return
        self._problem = Problem(stage.world, stage.agent, stage.state, self.target, self.settings)
        self.searches.start(
            self.method, searching(self._problem, self.catalogue[self.method], watched=True)
        )
        if stage.world.lists_outcomes:
            self._head_start.start()
        else:
            self._choose_second_opinion()

    def _choose_second_opinion(self) -> None:
        if self._problem is not None and not (self.opinion.method or self.jobs.busy(CHOOSING)):
            job = _choosing_second_opinion(self._problem, SETTLE_SECONDS * self.revealed)
            self.jobs.start(CHOOSING, job, self._start_others)

    def _start_others(self, second: Method) -> None:
        self.opinion.method = second.name
        if second.name != self.method:
            self._start(second)
        for name in self.catalogue.rivals(self._stage):
            self._start(self.catalogue[name])
        self.preferences.find_slower_facts()
        self._announce()

    def _start(self, method: Method, requested: bool = False) -> None:
        """A world that is being edited changes again soon, so nothing trains for it unasked."""
        assert self._problem is not None
        searches, training = self.searches, self.training
        if method.name in (*self.results, *searches.progress, *training.progress, *self.closed):
            return
        if not training.is_needed(method):
            searches.start(method.name, searching(self._problem, method))
        elif requested or not self._stage.revised:
            training.start(method.name)

    def _search_progressed(self, name: str) -> None:
        watched = self.searches.progress[name].detail
        if self._paint_delay.isActive() or self._problem is None:
            return
        if name == self.method and isinstance(watched, Watched) and watched.tree is not None:
            self.playback.follow(self._problem, watched.tree, self.instant)
        if self.path_answer().current is not None:
            self.searches.give_way()
        self.progressed.emit()

    def _search_ended(self, name: str, tree: SearchTree | None) -> None:
        if name == self.method and self._problem is not None:
            self._paint_delay.stop()
            self._head_start.stop()
            self.playback.conclude(self._problem, tree, self.instant)
            if self.results[name].status != "error":
                self._choose_second_opinion()
            if self.decided:  # As in a saved question, which came with its second opinion.
                self.preferences.find_slower_facts()
        self._announce()

    def _training_failed(self, method: str, error: Exception) -> None:
        if self.asked:
            self.searches.fail(method, error)
        else:
            self.jobs.failed.emit(error)
            self.changed.emit()

    def _announce(self) -> None:
        if self._paint_delay.isActive():
            return
        if self.answer().shown is None:
            self.playback.drop_outdated()
        self.opinion.judge(self.explanation(), self.method)
        self.changed.emit()
