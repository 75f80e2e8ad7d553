"""One review as a job: it keeps the time, and shows its best so far."""

from collections.abc import Callable
from contextlib import closing
from time import perf_counter, thread_time

import numpy as np
from msgspec.structs import replace

from raccer.core.agent import Agent
from raccer.core.arrays import Floats
from raccer.core.choices import Actions, Pushes
from raccer.core.english import counted
from raccer.core.goals import Goal, Lasts
from raccer.core.jobs import Job, Progress, Work
from raccer.core.settings import Settings, Unstated
from raccer.core.world import World
from raccer.documents.questions import AgentName, WorldName
from raccer.documents.reviews import Kind, Rescue, Review
from raccer.reviews.exact import ExactChances, chain_for, skill_and_luck
from raccer.reviews.flips import flipping
from raccer.reviews.goals import GivenGoal, given_goal, goal_for, usual_play
from raccer.reviews.holds import ExactSearch, SampledSearch
from raccer.reviews.luck import Luck
from raccer.reviews.pushes import PushSearch
from raccer.reviews.search import Scope, Search
from raccer.reviews.stuck import may_be_stuck, stuck_from
from raccer.reviews.what_ifs import Holds, WhatIfs
from raccer.simulate.branches import Branch, Simulator
from raccer.simulate.episodes import Change, EpisodeRecord, beginning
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
    goal: GivenGoal = None,
    settings: Settings | None = None,
    *,
    scope: Scope = "map",
) -> Job[Review]:
    """Once the search has begun, the detail of each progress event is the Review so far."""
    episode, goal = episode.record(), given_goal(world, goal)
    if goal is None or isinstance(goal, Lasts):
        episode = to_first_setback(world, episode)
    goal = yield from goal_for(world, agent, episode, goal)
    simulator, graph = Simulator(world, agent), None
    if not agent.remembers:
        graph = yield from state_graph(world, agent, beginning(simulator, episode).rollout.state)
    reviewer = _Reviewer(simulator, episode, goal, settings or Settings(), scope)
    return (yield from reviewer.reviewing(graph))


def to_first_setback(world: World, episode: EpisodeRecord) -> EpisodeRecord:
    """A whole game's first lost life or point is its failure."""
    if not episode.setbacks or episode.ending == world.setback:
        return episode
    steps = episode.setbacks[0] + 1
    return replace(
        episode,
        actions=episode.actions[:steps],
        rewards=episode.rewards[:steps],
        total=float(sum(episode.rewards[:steps])),
        given=min(episode.given, steps),
        setbacks=episode.setbacks[:1],
        ending=world.setback,
    )


class _Reviewer:
    _search: Search

    def __init__(
        self,
        simulator: Simulator,
        episode: EpisodeRecord,
        goal: Goal,
        settings: Settings,
        scope: Scope,
    ) -> None:
        self._what_ifs, self._settings, self._scope = (
            WhatIfs(simulator, episode, goal),
            settings,
            scope,
        )
        world, choices = simulator.world, simulator.choices
        self._review = Review(
            world=WorldName.of(world),
            agent=AgentName.of(simulator.agent),
            action_names=choices.names,
            action_space=None if isinstance(choices, Actions) else choices,
            endings=world.possible_endings,
            settings=settings,
            episode=episode,
            goal=goal.text,
            status="not-found",
            complete=False,
        )
        self._luck = Luck(self._what_ifs, settings.seed)
        self._inputs: Floats = np.zeros((0, 0))
        # A limit that the user sets is by the clock. The default gives the same on a busy machine.
        self._clock = thread_time if settings.seconds is Unstated.SECONDS else perf_counter
        self._seconds = self._snapshot_due = 0.0
        """Of its own running, without the time for which the job was paused."""
        self._needs_runs = self._has_rescues = False

    def reviewing(self, graph: StateGraph | None) -> Job[Review]:
        what_ifs, limit, scope = self._what_ifs, self._settings.seconds, self._scope
        self._search = SampledSearch(what_ifs, self._luck, self._settings, None)
        yield from self._driving(self._retracing(graph), lambda: False)
        if self._review.status == "already":
            return replace(self._review, complete=True, note="It meets this goal as it is.")
        if self._inputs.size and may_be_stuck(what_ifs.world, what_ifs.episode):
            usual = yield from usual_play(what_ifs.world, what_ifs.simulator.agent)
            stuck = stuck_from(what_ifs.world, what_ifs.episode, self._inputs, usual)
            self._review = replace(self._review, stuck_from=stuck)
        yield from self._driving(self._choosing_search(graph), lambda: False)
        search = self._search

        def is_late() -> bool:
            return self._seconds > limit

        def search_is_over() -> bool:
            return is_late() or (self._seconds > SEARCH_SHARE * limit and self._needs_runs)

        search.impossible = not search.trials.starts
        found = search.impossible or (
            yield from self._driving(search.finding(scope), search_is_over)
        )
        found &= yield from self._driving(search.measuring(scope), is_late)
        self._take_snapshot()
        self._has_rescues = True
        yield from self._driving(self._flipping(), lambda: False)
        mapped = found
        if found and scope == "map" and search.trials.starts:
            mapped = yield from self._driving(search.drawing_curve(), is_late)
            mapped &= yield from self._driving(search.mapping(), is_late)
        self._take_snapshot()
        return replace(self._review, complete=mapped, note=self._note(found, mapped))

    def _retracing(self, graph: StateGraph | None) -> Work[None]:
        what_ifs, inputs = self._what_ifs, []
        self._numbers: list[int] = []

        def visit(branch: Branch) -> None:
            rollout = branch.rollout
            inputs.append(what_ifs.world.inputs.read(rollout.observation))
            self._luck.see(rollout)
            if graph is not None and not rollout.ending:
                self._numbers.append(graph.numbers[rollout.state])

        if (yield from what_ifs.retracing(visit)):
            self._review = replace(self._review, status="already")
        self._inputs = np.array(inputs)
        self._graph_tells_all = yield from self._luck.preparing(graph)
        if graph is not None and self._graph_tells_all:
            listed = zip(graph.states, graph.greedy.tolist(), strict=True)
            what_ifs.simulator.listed_policy = dict(listed)
            skill = yield from skill_and_luck(what_ifs, graph, self._numbers)
            self._review = replace(self._review, **skill._asdict())

    def _choosing_search(self, graph: StateGraph | None) -> Work[None]:
        what_ifs = self._what_ifs
        common = (what_ifs, self._luck, self._settings, self._review.stuck_from)
        is_box = isinstance(what_ifs.simulator.choices, Pushes)
        self._search = PushSearch(*common) if is_box else SampledSearch(*common)
        may_be_exact = self._graph_tells_all and self._settings.simulations is None
        if (
            graph is not None
            and may_be_exact
            and (chain := (yield from chain_for(what_ifs, graph)))
        ):
            self._search = ExactSearch(*common, ExactChances(what_ifs, graph, chain, self._numbers))

    def _flipping(self) -> Work[None]:
        if self._search.trials.rescues:
            holds = self._search.surest()
            run = self._search.trials.rescues[holds]
            flip = yield from flipping(self._what_ifs, self._inputs, holds, run)
            self._review = replace(self._review, flip=flip)

    def _driving(self, work: Work[None], is_over: Callable[[], bool]) -> Job[bool]:
        """Tells whether the work came to its own end."""
        with closing(work):
            resumed = self._clock()
            for _ in work:
                search = self._search
                is_first_rescue = bool(search.trials.rescues) and not self._review.rescues
                if is_first_rescue or self._seconds >= self._snapshot_due:
                    self._take_snapshot()
                self._seconds += self._clock() - resumed
                if is_over():
                    return False
                yield Progress(search.label, search.done, search.total, None, self._review)
                resumed = self._clock()
            self._seconds += self._clock() - resumed
        return True

    def _take_snapshot(self) -> None:
        search, review, began = self._search, self._review, self._clock()
        if search.trials.rescues and not self._has_rescues:
            rescues = [self._rescue("surest", search.surest())]
            if self._scope != "surest":
                rescues.append(self._rescue("smallest", search.smallest()))
            review = replace(review, status="found", rescues=tuple(rescues), holds=search.holds())
            self._needs_runs = search.needs_runs()
        elif search.impossible:
            review = replace(review, status="impossible")
        trials = search.trials.map
        if len(trials) > MAX_TRIALS:
            trials = [trial for trial in trials if trial.steps in review.holds][:MAX_TRIALS]
        self._review = replace(
            review, trials=tuple(trials), curve=search.curve(), no_return=search.trials.no_return
        )
        # Snapshots grow with the search, and must stay a small share of its time.
        self._snapshot_due = self._seconds + max(SNAPSHOT_SECONDS, 20 * (self._clock() - began))

    def _rescue(self, kind: Kind, holds: Holds) -> Rescue:
        search, choices = self._search, self._what_ifs.simulator.choices
        run, estimate = search.trials.whole(holds), search.estimate(holds)
        return Rescue(
            kind=kind,
            changes=tuple(Change.of(choices, *hold) for hold in holds),
            actions=self._what_ifs.whole_actions(run),
            total=float(run.total),
            ending=run.ending,
            chance=estimate.chance if estimate else None,
            chance_without=estimate.without if estimate else None,
            verdict=estimate.verdict if estimate else None,
            runs=estimate.runs if estimate else 0,
            other_luck=search.other_luck(holds),
        )

    def _note(self, searched: bool, mapped: bool) -> str:
        review, seconds, notes = self._review, f"{self._settings.seconds:g} s", []
        if review.status == "impossible":
            notes.append("No actions at all could have met this goal, under this episode's luck.")
        elif review.status == "not-found" and self._search.tried_every_single:
            longest = counted(self._settings.max_actions, "step")
            notes.append(
                f"No single change of up to {longest} meets this goal, nor any pair tried."
            )
        elif review.status == "not-found":
            notes.append("Nothing that was tried meets this goal.")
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
