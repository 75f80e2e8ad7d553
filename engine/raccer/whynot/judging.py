"""From sequences of choices, or from a state, to a Result with all eight metrics."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import closing
from time import perf_counter
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from raccer.core.arrays import Floats, Ints
from raccer.core.board import BoardWorld
from raccer.core.english import action_name, counted, in_words
from raccer.core.jobs import Events, Job, Progress, relayed
from raccer.core.world import State, World, observed_numbers
from raccer.documents.results import Alternative, EndState, Result, plain_numbers
from raccer.simulate.graph import StateGraph
from raccer.simulate.intervals import wilson_interval
from raccer.simulate.space import ENDED, StateSpace
from raccer.whynot.problem import Problem, longest_path
from raccer.whynot.scoring import ExactScorer, Runs, falls_short, shortest_sequence, terms_of
from raccer.whynot.tree import Actions, Terms

LISTED_ENDINGS, SAMPLED_ENDINGS = 64, 5
"""The most that a result keeps. What a sentence says of the risk needs all that are listed."""
LEAST_RUNS = 10
CHOICE_DRAWS, FINAL_DRAWS = 1, 2
NO_OTHER_LUCK = (
    "It is scored on one run: the world drew from no generator within reach, and does not declare "
    "that it is deterministic."
)


class Scored(NamedTuple):
    """A sequence, and what comes of playing it."""

    actions: Actions
    terms: Terms
    route: Sequence[int]
    """The state after each action that the run on show survives."""
    ends: Floats
    """The chance of ending in each state."""
    runs: int | None = None
    """None if the terms are exact."""


def fresh_runs(world: World) -> int:
    """How many runs score an answer: 400, unless the world is slow to simulate."""
    return 40 * world.traits.runs_per_sequence


def judging_paths(
    problem: Problem,
    method: str,
    space: StateSpace,
    sequences: Sequence[Actions],
    runs: int | None = None,
    out_of_time: Callable[[], bool] = lambda: False,
) -> Job[Result]:
    """The first sequence is the answer, and the others are its alternatives."""
    if isinstance(space, StateGraph) and problem.settings.simulations is None:
        scorer = ExactScorer(problem, space)
        answers = [scored_exactly(problem, scorer, actions) for actions in sequences]
    else:
        answers, count = [], runs or fresh_runs(problem.world)
        for actions in sequences:
            answers.append(
                (yield from sampling(problem, space, actions, count, out_of_time=out_of_time))
            )
    result = judged(problem, method, space, answers)
    return replace(result, note=f"{_shortcoming(problem, result)} {result.note}".strip())


def scored_exactly(problem: Problem, scorer: ExactScorer, actions: Actions) -> Scored:
    """It shows the likeliest valid end state, or failing that, any; of equals, the closest."""
    graph, survived = scorer.space, len(actions)
    while not scorer.end_chances(actions[:survived])[ENDED + 1 :].any():
        survived -= 1
    chances = scorer.end_chances(actions[:survived]) * (graph.greedy >= 0)
    if (valid := chances * problem.is_met(graph)).any():
        chances = valid
    end = max(
        np.flatnonzero(chances >= chances.max() * (1 - 1e-9)).tolist(),
        key=lambda number: proximity(problem.world, problem.state, graph.states[number]) or 0.0,
    )
    route = graph.likeliest_route(scorer.start, actions[:survived], end) if survived else []
    return Scored(actions, scorer.terms(actions), route, scorer.end_chances(actions))


def sampling(
    problem: Problem,
    space: StateSpace,
    actions: Actions,
    count: int,
    purpose: int = FINAL_DRAWS,
    out_of_time: Callable[[], bool] = lambda: False,
) -> Job[Scored]:
    """It shows the commonest run that succeeds, or failing that, that gets furthest.

    No search uses these draws, so there is no selection bias. All sequences meet the same.
    """
    settings = problem.settings
    draws = np.random.default_rng([settings.seed, 0, purpose]).random((len(actions), count)).T
    # A replayed world goes on with a run only while it has an environment to spare for each.
    most = count if isinstance(space, StateGraph) else 10 * problem.world.traits.runs_per_sequence
    visited, tallies = np.empty(draws.shape, np.intp), np.empty(count)
    start, choices, done = space.number(problem.state), np.array(actions)[:, None, None], 0

    def progress(_: Progress) -> Progress:
        return Progress("Checking with fresh runs", done, count)

    while done < count and (space.is_random or not done):
        size = most if isinstance(space, StateGraph) else min(most, max(LEAST_RUNS, done))
        batch = slice(done, min(count, done + (size if space.is_random else 1)))
        runs = Runs.begun(settings, start, batch.stop - done)
        for place, choice in enumerate(choices):
            if done >= LEAST_RUNS and out_of_time():
                count = done
                break
            stepping = space.stepping(runs.numbers, choice, draws[batch, place])
            reached = yield from relayed(stepping, progress)
            runs, visited[batch, place] = runs.after(settings, space, choice, reached), reached[0]
        else:
            tallies[batch], done = runs.tally[0], batch.stop
    runs = Runs(visited[None, :done, -1], tallies[None, :done], len(actions))
    [terms] = terms_of(settings, len(actions), runs.chances(problem, space))
    ends = np.bincount(runs.numbers[0]) / done
    route = _commonest_route(problem, space, visited[:done], ends)
    return Scored(actions, terms, route, ends, None if space.is_deterministic else done)


def _commonest_route(problem: Problem, space: StateSpace, visited: Ints, ends: Floats) -> list[int]:
    routes = Counter(map(tuple, visited.tolist()))
    met = dict(zip(routes, problem.is_met(space, [each[-1] for each in routes]), strict=True))
    best = max(routes, key=lambda run: (met[run], -run.count(ENDED), ends[run[-1]], routes[run]))
    return [number for number in best if number != ENDED]


def judged(problem: Problem, method: str, space: StateSpace, answers: Sequence[Scored]) -> Result:
    """The result whose answer is the first. The others are its alternatives."""

    def described(answer: Scored) -> Alternative:
        # A path has a state for each action. After the episode's end it stays where it was.
        path = [problem.state, *(space.states[number] for number in answer.route)]
        path += path[-1:] * (len(answer.actions) - len(answer.route))
        states = tuple(map(plain_numbers, path[1:]))
        return Alternative(actions=answer.actions, path=states, **answer.terms._asdict())

    best, (first, *others) = answers[0], map(described, answers)
    survives = len(best.route) == len(best.actions)
    valid = survives and bool(problem.is_met(space, [best.route[-1]])[0])
    result = replace(
        _state_metrics(problem, method, first.path[-1], valid),
        actions=first.actions,
        path=first.path,
        **best.terms._asdict(),
        endings=_endings(space, best),
        alternatives=tuple(others),
    )
    if best.runs is None:
        return result
    if not space.is_random:
        return replace(result, runs=1, note=NO_OTHER_LUCK)
    interval = wilson_interval(best.terms.uncertainty, best.runs)
    note = f"It is scored on {counted(best.runs, 'fresh run')}."
    return replace(result, runs=best.runs, uncertainty_interval=interval, note=note)


def so_far(result: Result) -> Result:
    note = "The best that was found before the search was stopped."
    return replace(result, unfinished=True, note=note)


class Deadline:
    """The seconds that a search may take. Time for which its job is paused does not count."""

    def __init__(self, seconds: float) -> None:
        self._seconds, self._started = seconds, perf_counter()
        self.was_missed = False

    def is_past(self, share: float = 1) -> bool:
        """Whoever is told so must cut their work short."""
        late = self.share_used > share
        self.was_missed |= late
        return late

    @property
    def share_used(self) -> float:
        return (perf_counter() - self._started) / self._seconds

    def timing(self, job: Job[Result]) -> Job[Result]:
        """The same job, whose result says so if it was cut short."""
        with closing(Events(job)) as events:
            for progress in events:
                paused = perf_counter()
                yield progress
                self._started += perf_counter() - paused
        if not self.was_missed:
            return events.result
        note = (
            f"{events.result.note} It was stopped after {self._seconds:g} s, so the same seed may "
            "give another result."
        )
        return replace(events.result, unfinished=True, note=note.strip())


def _endings(space: StateSpace, answer: Scored) -> tuple[EndState, ...]:
    most = LISTED_ENDINGS if answer.runs is None else SAMPLED_ENDINGS
    chances = answer.ends.round(12)
    numbers = np.flatnonzero(chances)
    return tuple(
        EndState(float(chances[number]), plain_numbers(space.states[number]), space.action(number))
        if number != ENDED
        else EndState(float(chances[number]), None, None)
        for number in numbers[np.argsort(-chances[numbers], kind="stable")[:most]].tolist()
    )


def _shortcoming(problem: Problem, result: Result) -> str:
    if all(ending.state is None for ending in result.endings):
        return "These actions end the episode."
    if not result.valid:
        return f"These actions do not lead the agent to play {problem.target_name}."
    if falls_short(problem.settings, result.uncertainty):
        return "It falls short of the certainty that was asked for."
    return ""


def judging_state(problem: Problem, method: str, state: State) -> Job[Result]:
    """The result of a method that gives a state but no way to get there."""
    valid = bool(problem.goal.met([problem.agent.action(problem.world, state)])[0])
    result = replace(_state_metrics(problem, method, state, valid), gives="state")
    worst = Terms(1.0, 1.0, 1.0, sum(problem.settings.weights))._asdict()
    if not valid:
        return replace(result, note=f"The agent does not play {problem.target_name} here.", **worst)
    graph = yield from problem.graph()
    if graph is None:
        return replace(result, note="This world's states cannot be listed to look for a path.")
    scorer, end = ExactScorer(problem, graph), graph.numbers.get(state)
    actions = None if end is None else shortest_sequence(graph, scorer, end, problem.longest)
    if end is None or actions is None:
        return replace(result, note=_why_no_path(problem, graph, state), **worst)
    route = graph.likeliest_route(scorer.start, actions, end)
    answer = Scored(actions, scorer.terms(actions), route, scorer.end_chances(actions))
    return replace(judged(problem, method, graph, [answer]), gives="state")


def _why_no_path(problem: Problem, graph: StateGraph, state: State) -> str:
    world = problem.world
    if (end := graph.numbers.get(state)) is not None:
        distance = graph.distances_from(graph.number(problem.state))[end]
        if 0 < distance < np.inf:
            limit = _limit(problem.longest, problem.settings.max_actions)
            return f"It is {counted(int(distance), 'action')} away, and {limit}."
    reasons = _fixed_by_rules(world, graph, state) if isinstance(world, BoardWorld) else []
    return f"It cannot be reached{': ' if reasons else ' from here'}{in_words(reasons)}."


def _fixed_by_rules(world: BoardWorld, graph: StateGraph, state: State) -> list[str]:
    """What this board has that no state of the graph has, a clause for each kind of piece."""

    def placements(board: State) -> dict[str, frozenset[int]]:
        cells: dict[str, frozenset[int]] = defaultdict(frozenset)
        for cell, kind in world.pieces(board):
            cells[kind] |= {cell}
        return cells

    if (seen := graph.cache.get("placements")) is None:
        boards = list(map(placements, graph.states[1:]))
        kinds = {kind for board in boards for kind in board}
        seen = graph.cache["placements"] = {k: {board[k] for board in boards} for k in kinds}
    wanted, reasons = placements(state), []
    for kind in sorted(seen.keys() | wanted.keys()):
        cells, possible = wanted[kind], seen.get(kind, {frozenset()})
        counts, strays = set(map(len, possible)), cells.difference(*possible)
        if cells in possible:
            continue
        if counts == {1} and len(cells) != 1:
            reasons.append(f"there is always exactly one {kind}")
        elif len(possible) == 1 and counts != {0}:
            reasons.append(f"the {kind} cannot {'move' if counts == {1} else 'change'}")
        elif strays:
            row, column = divmod(min(strays), world.columns)
            subject = f"the {kind} never" if counts == {1} else f"no {kind} ever"
            reasons.append(f"{subject} gets to row {row + 1}, column {column + 1}")
    return reasons


def _state_metrics(problem: Problem, method: str, state: State, valid: bool) -> Result:
    world = problem.world
    changed = world.features(problem.state) != world.features(state)
    return Result(
        method=method,
        status="found",
        counterfactual=plain_numbers(state),
        observation=observed_numbers(world, state),
        valid=valid,
        realistic=world.realistic(state),
        proximity=proximity(world, problem.state, state),
        sparsity=float(changed.mean()) if len(changed) else None,
    )


def proximity(world: World, before: State, after: State) -> float | None:
    if world.feature_ranges is None:
        return None
    old, new = world.features(before), world.features(after)
    with np.errstate(invalid="ignore"):
        distances = np.abs(old - new) / world.feature_ranges
    # A reading that is infinite has not changed at all, or by its whole range.
    return float(1 - np.where(np.isfinite(distances), distances, old != new).mean())


def is_drawable(world: World, state: State) -> bool:
    """Whether these numbers are a board of the world, realistic or not."""
    if not isinstance(world, BoardWorld) or world.categories is None:
        return False
    if len(state) != len(world.start(np.random.default_rng(0))):
        return False
    if any(number != int(number) or number < 0 for number in state):
        return False
    try:
        return bool((world.features(state) < world.categories).all())
    except (ValueError, IndexError, OverflowError):
        return False


def impossible_targets(
    graph: StateGraph, world: World, state: State, max_actions: int
) -> dict[int, str]:
    """The reason in words, for each action that no sequence from this state can lead to."""
    distances, reasons = graph.distances_from(graph.number(state)), {}
    longest = longest_path(world, state, max_actions)
    for target in range(len(world.action_names)):
        name = action_name(world.action_names, target)
        nearest = distances[graph.greedy == target].min(initial=np.inf)
        if np.isinf(nearest):
            reasons[target] = never_played(name, int(np.isfinite(distances).sum()))
        elif nearest > longest:
            reasons[target] = (
                f"The nearest state where the agent plays {name} is "
                f"{counted(int(nearest), 'action')} away, and {_limit(longest, max_actions)}."
            )
    return reasons


def proved_impossible(problem: Problem, method: str, space: StateSpace) -> Result | None:
    """The result, if the listed transitions show that no sequence leads to the target."""
    if isinstance(space, StateGraph) and isinstance(problem.target, int):
        world, limit = problem.world, problem.settings.max_actions
        if reason := impossible_targets(space, world, problem.state, limit).get(problem.target):
            return Result(method=method, status="impossible", proved=True, note=reason)
    return None


def no_sequence(problem: Problem, method: str) -> Result:
    """For a search that has ruled them all out."""
    note = (
        f"No sequence of up to {counted(problem.longest, 'action')} leads to a state where the "
        f"agent plays {problem.target_name}{problem.how_surely}."
    )
    return Result(method=method, status="impossible", proved=True, note=note)


def never_played(target: str, states: int) -> str:
    reachable = counted(states, "state")
    return f"The agent plays {target} in none of the {reachable} that it can reach from here."


def _limit(longest: int, max_actions: int) -> str:
    if longest == max_actions:
        return f"the limit is {max_actions}"
    return f"the episode has time for {longest or 'none'} before its last step"
