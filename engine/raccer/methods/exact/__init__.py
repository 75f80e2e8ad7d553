"""The sequence of least loss, or a proof that there is none."""

import numpy as np
from msgspec.structs import replace

from raccer.core.jobs import Job
from raccer.core.results import Result
from raccer.core.tree import Actions
from raccer.dynamics.graph import StateGraph
from raccer.dynamics.problem import Problem
from raccer.dynamics.transitions import why_not_listed
from raccer.english import counted
from raccer.methods.exact.bounds import bounds_for
from raccer.methods.exact.branching import BranchAndBound, Level
from raccer.methods.exact.recording import Recorder
from raccer.properties.pareto import short_list
from raccer.properties.paths import judge_listed
from raccer.properties.possibility import impossible_targets

NAME = "exact"


def refusal(reason: str) -> str:
    return f"No exact search, because {reason}. The method beam works in every world."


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
            note = f"No answer in {effort}, though one may exist."
            return Result(method=NAME, status="not-found", note=note, advice="Raise the budget.")
        note = (
            f"No sequence of up to {counted(settings.max_actions, 'action')} leads to "
            f"{problem.target_name} at least {settings.min_certainty:.0%} of the time."
        )
        return Result(method=NAME, status="impossible", proved=True, note=note)

    result = judge_listed(problem, NAME, graph, [branching.best, *_alternatives(branching)])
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
