"""One review as a job: it keeps the time, and shows its best so far."""

from collections.abc import Callable
from contextlib import closing
from time import perf_counter

from msgspec.structs import replace

from raccer.core.agent import Agent
from raccer.core.english import counted
from raccer.core.jobs import Job, Progress
from raccer.core.settings import Settings
from raccer.core.world import World
from raccer.documents.questions import AgentName, WorldName
from raccer.documents.reviews import Kind, Rescue, Review
from raccer.reviews.exact import ExactChances, chain_for
from raccer.reviews.goals import EpisodeGoal, GivenGoal, goal_for
from raccer.reviews.search import Scope, Search
from raccer.reviews.skill import skill_and_luck
from raccer.reviews.what_ifs import Changes, Simulator, Work
from raccer.simulate.branches import Simulator as Core
from raccer.simulate.episodes import EpisodeRecord, beginning
from raccer.simulate.graph import StateGraph
from raccer.simulate.graph_cache import state_graph

SNAPSHOT_SECONDS = 0.1
SEARCH_SHARE = 0.75
"""Of the time allowed. The rest is kept for measuring the chances, if that takes runs."""
MAX_TRIALS = 20_000
"""In a document. Past that, it holds only the map."""


def reviewing(
    world: World,
    agent: Agent,
    episode: EpisodeRecord,
    goal: GivenGoal | EpisodeGoal = None,
    settings: Settings | None = None,
    *,
    scope: Scope = "map",
) -> Job[Review]:
    """Once the search has begun, the detail of each progress event is the Review so far."""
    if not isinstance(goal, EpisodeGoal):
        goal = yield from goal_for(world, agent, episode, goal)
    graph = yield from state_graph(
        world, agent, beginning(Core(world, agent), episode).rollout.state
    )
    simulator = Simulator(world, agent, episode.record(), goal)
    return (yield from _Reviewer(simulator, settings or Settings(), scope).reviewing(graph))


class _Reviewer:
    def __init__(self, simulator: Simulator, settings: Settings, scope: Scope) -> None:
        self._simulator, self._settings, world = simulator, settings, simulator.world
        self._search, self._scope = Search(simulator, settings, None), scope
        self._review = Review(
            world=WorldName.of(world),
            agent=AgentName.of(simulator.agent),
            action_names=world.action_names,
            endings=dict(world.endings),
            settings=settings,
            episode=simulator.episode,
            goal=simulator.goal.text,
            status="not-found",
            complete=False,
        )
        self._seconds = self._snapshot_due = 0.0
        """Of its own running, without the time for which the job was paused."""
        self._needs_runs = self._mapping = False

    def reviewing(self, graph: StateGraph | None) -> Job[Review]:
        yield from self._driving(self._preparing(graph), lambda: False)
        if self._review.status == "already":
            return replace(self._review, complete=True, note="No change is needed.")
        search, limit, scope = self._search, self._settings.seconds, self._scope

        def search_is_over() -> bool:
            late = self._seconds > SEARCH_SHARE * limit
            return late and (self._seconds > limit or self._needs_runs)

        found = yield from self._driving(search.finding(scope), search_is_over)
        found &= yield from self._driving(search.measuring(scope), lambda: self._seconds > limit)
        self._take_snapshot()
        self._mapping, mapped = True, found
        if found:
            work = search.mapping() if scope == "map" else search.probing()
            mapped = yield from self._driving(work, lambda: self._seconds > limit)
            self._take_snapshot()
        return replace(self._review, complete=mapped, note=self._note(found, mapped))

    def _preparing(self, graph: StateGraph | None) -> Work[None]:
        simulator, episode, exact = self._simulator, self._simulator.episode, None
        if (yield from simulator.retracing()):
            self._review = replace(self._review, status="already")
        if graph is not None:
            simulator.policy = dict(zip(graph.states, graph.greedy.tolist(), strict=True))
            rollout, numbers = (yield from simulator.rollout_at(0)), []
            for action in episode.actions:
                numbers.append(graph.numbers[rollout.state])
                rollout.step(action)
            skill = yield from skill_and_luck(graph, numbers, episode, simulator.world.horizon)
            self._review = replace(self._review, **skill._asdict())
            wanted = self._review.status != "already" and self._settings.simulations is None
            if wanted and (chain := (yield from chain_for(simulator, graph))):
                exact = ExactChances(simulator, graph, chain, numbers)
        self._search = Search(simulator, self._settings, exact)

    def _driving(self, work: Work[None], is_over: Callable[[], bool]) -> Job[bool]:
        """Tells whether the work came to its own end."""
        with closing(work):
            resumed = perf_counter()
            for _ in work:
                search = self._search
                is_first_rescue = bool(search.trials.rescues) and not self._review.rescues
                if is_first_rescue or self._seconds >= self._snapshot_due:
                    self._take_snapshot()
                self._seconds += perf_counter() - resumed
                if is_over():
                    return False
                yield Progress(search.label, search.done, search.total, None, self._review)
                resumed = perf_counter()
            self._seconds += perf_counter() - resumed
        return True

    def _take_snapshot(self) -> None:
        search, review, began = self._search, self._review, perf_counter()
        if search.trials.rescues and not self._mapping:
            rescues = [self._rescue("surest", search.surest())]
            if self._scope != "surest":
                rescues.append(self._rescue("smallest", search.smallest()))
            holds = search.holds()
            review = replace(review, status="found", rescues=tuple(rescues), holds=holds)
            self._needs_runs = search.needs_runs()
        elif search.impossible:
            review = replace(review, status="impossible")
        trials = search.trials.map
        if len(trials) > MAX_TRIALS:
            trials = [trial for trial in trials if trial.steps in review.holds][:MAX_TRIALS]
        self._review = replace(review, trials=tuple(trials), no_return=search.trials.no_return)
        # Snapshots grow with the search, and must stay a small share of its time.
        self._snapshot_due = self._seconds + max(SNAPSHOT_SECONDS, 20 * (perf_counter() - began))

    def _rescue(self, kind: Kind, changes: Changes) -> Rescue:
        run, estimate = self._search.trials.rescues[changes], self._search.estimate(changes)
        return Rescue(
            kind=kind,
            changes=changes,
            actions=self._simulator.whole_actions(run),
            total=float(run.total),
            ending=run.ending,
            chance=estimate.chance if estimate else None,
            chance_without=estimate.without if estimate else None,
            verdict=estimate.verdict if estimate else None,
            runs=estimate.runs if estimate else 0,
        )

    def _note(self, searched: bool, mapped: bool) -> str:
        review, seconds, notes = self._review, f"{self._settings.seconds:g} s", []
        if review.status == "impossible":
            notes.append("No actions at all could have met this goal, under this episode's luck.")
        elif review.status == "not-found":
            longest = counted(self._settings.max_actions, "step")
            every = f"No single change of up to {longest} meets this goal, nor any pair tried."
            notes.append(every if searched else "Nothing that was tried meets this goal.")
        if not searched:
            notes.append(
                f"The time limit of {seconds} (--seconds) stopped the search. This is its best so "
                "far, and the same seed may give another result."
            )
        elif not mapped:
            notes.append(
                f"The time limit of {seconds} (--seconds) stopped the map before it was full. The "
                "search for rescues had ended."
            )
        return " ".join(notes)
