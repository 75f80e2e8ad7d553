"""From a bare sequence of actions to a Result, exactly where that is possible."""

from collections.abc import Callable, Sequence

import numpy as np
from msgspec.structs import replace

from raccer.core.english import counted
from raccer.core.jobs import Job
from raccer.core.world import State, World
from raccer.documents.results import Alternative, Result, plain_numbers
from raccer.simulate.graph import StateGraph
from raccer.simulate.intervals import wilson_interval
from raccer.simulate.space import ENDED
from raccer.whynot.judging import judge_sequences, proximity, state_metrics
from raccer.whynot.problem import Problem
from raccer.whynot.sampling import sampling
from raccer.whynot.scoring import ExactScorer
from raccer.whynot.tree import Actions


def fresh_runs(world: World) -> int:
    """How many runs score an answer: 400, unless the world is slow to simulate."""
    return 40 * world.runs_per_sequence


def judging_paths(
    problem: Problem,
    method: str,
    sequences: Sequence[Actions],
    runs: int | None = None,
    out_of_time: Callable[[], bool] = lambda: False,
) -> Job[Result]:
    """The first sequence is the answer, and the others are its alternatives."""
    graph = yield from problem.graph()
    if graph is not None and problem.settings.simulations is None:
        result = judge_listed(problem, method, graph, sequences)
    else:
        runs = runs or fresh_runs(problem.world)
        result = yield from _judging_simulated(problem, method, sequences, runs, out_of_time)
    return replace(
        result, note=" ".join(filter(None, [_shortcoming(problem, result), result.note]))
    )


def judge_listed(
    problem: Problem, method: str, graph: StateGraph, sequences: Sequence[Actions]
) -> Result:
    scorer = ExactScorer(problem, graph)
    paths = {actions: _likeliest_path(problem, graph, scorer, actions) for actions in sequences}
    return judge_sequences(problem, method, scorer, paths)


def _likeliest_path(
    problem: Problem, graph: StateGraph, scorer: ExactScorer, actions: Actions
) -> list[State]:
    """The way to the likeliest valid end state, or failing that, any; of equals, the closest."""
    survived = len(actions)
    while not scorer.end_chances(actions[:survived])[ENDED + 1 :].any():
        survived -= 1
    chances = scorer.end_chances(actions[:survived]) * (graph.greedy >= 0)
    if (valid := chances * problem.is_goal(graph.greedy)).any():
        chances = valid
    end = max(
        np.flatnonzero(chances >= chances.max() * (1 - 1e-9)).tolist(),
        key=lambda number: proximity(problem.world, problem.state, graph.states[number]) or 0.0,
    )
    route = graph.likeliest_route(scorer.start, actions[:survived], end) if survived else []
    return _padded(problem, [graph.states[number] for number in route], actions)


def _padded(problem: Problem, path: list[State], actions: Actions) -> list[State]:
    """A path has a state for each action. After the episode's end it stays where it was."""
    return path + [problem.state, *path][-1:] * (len(actions) - len(path))


def _judging_simulated(
    problem: Problem,
    method: str,
    sequences: Sequence[Actions],
    runs: int,
    out_of_time: Callable[[], bool],
) -> Job[Result]:
    # No search draws from this seed, so there is no selection bias.
    rng = np.random.default_rng([problem.settings.seed, 0, 2])
    samples, answers = [], []
    for actions in sequences:
        samples.append((yield from sampling(problem, actions, runs, rng, out_of_time)))
        path = tuple(map(plain_numbers, _padded(problem, samples[-1].path, actions)))
        answers.append(Alternative(actions=actions, path=path, **samples[-1].terms._asdict()))
    best, (terms, made, _, endings) = answers[0], samples[0]
    return replace(
        state_metrics(problem, method, best.path[-1]),
        actions=best.actions,
        path=best.path,
        **terms._asdict(),
        uncertainty_interval=None if made is None else wilson_interval(terms.uncertainty, made),
        endings=endings,
        alternatives=tuple(answers[1:]),
        note="" if made is None else f"It is scored on {counted(made, 'fresh run')}.",
    )


def _shortcoming(problem: Problem, result: Result) -> str:
    if all(ending.state is None for ending in result.endings):
        return "These actions end the episode."
    if not result.valid:
        return f"These actions do not lead the agent to play {problem.target_name}."
    if 1 - (result.uncertainty or 0) < problem.settings.min_certainty - 1e-9:
        return "It falls short of the certainty that was asked for."
    return ""
