"""The sequence of least loss, or a proof that there is none."""

import numpy as np
from msgspec.structs import replace

from raccer.core.jobs import Job
from raccer.core.results import Result
from raccer.core.tree import Actions
from raccer.core.world import State
from raccer.dynamics.graph import StateGraph
from raccer.dynamics.problem import Problem
from raccer.dynamics.transitions import why_not_listed
from raccer.english import counted
from raccer.methods.exact.bounds import bounds_for
from raccer.methods.exact.branching import BranchAndBound, Level
from raccer.methods.exact.recording import Recorder
from raccer.properties.judging import judge_sequences, proximity
from raccer.properties.pareto import short_list
from raccer.properties.possibility import impossible_targets
from raccer.properties.scoring import ExactScorer

NAME = "exact"


def refusal(reason: str) -> str:
    return f"No exact search, because {reason}. Use the method beam."


def search(problem: Problem, watched: bool = False) -> Job[Result]:
    """A watched search also grows a tree, which is the detail of its progress."""
    settings = problem.settings
    graph = yield from problem.graph()
    if graph is None:
        note = refusal(why_not_listed(problem.world))
        return Result(method=NAME, status="unsupported", note=note)
    reasons = impossible_targets(graph, problem.world, problem.state, settings.max_actions)
    if problem.target in reasons:
        return Result(method=NAME, status="impossible", proved=True, note=reasons[problem.target])

    bounds = yield from bounds_for(graph, problem)
    branching = BranchAndBound(graph, graph.number(problem.state), bounds, settings)
    recorder = Recorder(problem, graph) if watched else None
    for progress in branching.run():
        if recorder is not None and isinstance(progress.detail, Level):
            for _ in recorder.record(progress.detail, branching.best):
                yield progress._replace(detail=recorder.tree)
        else:
            yield progress._replace(detail=None)
    return _result(problem, graph, branching)


def _result(problem: Problem, graph: StateGraph, branching: BranchAndBound) -> Result:
    settings, effort = problem.settings, counted(branching.expansions, "expansion")
    if branching.best is None:
        if not branching.proved:
            note = f"No answer in {effort}, though one may exist. Raise the budget."
            return Result(method=NAME, status="not-found", note=note)
        note = (
            f"No sequence of up to {counted(settings.max_actions, 'action')} leads to "
            f"{problem.target_name} at least {settings.min_certainty:.0%} of the time."
        )
        return Result(method=NAME, status="impossible", proved=True, note=note)

    scorer = ExactScorer(problem, graph)
    paths = {
        actions: _likeliest_path(problem, graph, scorer, actions)
        for actions in [branching.best, *_alternatives(branching)]
    }
    result = judge_sequences(problem, NAME, scorer, paths)
    if branching.proved:
        return replace(result, proved=True, gap=0.0, note=f"Proved best in {effort}.")
    gap = branching.best_loss - branching.lower_bound
    note = f"The best in {effort}. No loss can be lower by more than {gap:.3g}."
    return replace(result, gap=gap, note=note)


def _alternatives(branching: BranchAndBound) -> list[Actions]:
    batches, terms = zip(*branching.answers, strict=True)
    starts = np.cumsum([0, *map(len, batches)])
    rows = short_list(np.concatenate(terms).round(12))[1:]
    return [
        tuple(batches[batch][row - starts[batch]].tolist())
        for row, batch in zip(rows, starts.searchsorted(rows, "right") - 1, strict=True)
    ]


def _likeliest_path(
    problem: Problem, graph: StateGraph, scorer: ExactScorer, actions: Actions
) -> list[State]:
    """The way to the likeliest valid end state; of equals, the closest."""
    chances = scorer.end_chances(actions) * problem.is_goal(graph.greedy)
    end = max(
        np.flatnonzero(chances >= chances.max() * (1 - 1e-9)).tolist(),
        key=lambda number: proximity(problem.world, problem.state, graph.states[number]) or 0.0,
    )
    return [graph.states[number] for number in graph.likeliest_route(scorer.start, actions, end)]
