"""The sequence of least loss, or a proof that there is none."""

import numpy as np
from msgspec.structs import replace

from raccer.methods.exact.bounds import bounds_for
from raccer.methods.exact.branching import BranchAndBound, Level
from raccer.methods.exact.recording import Recorder
from raccer.properties.graph import StateGraph, state_graph, why_no_graph
from raccer.properties.judging import judge_sequences, proximity
from raccer.properties.pareto import short_list
from raccer.properties.possibility import impossible_targets
from raccer.properties.scoring import ExactScorer
from raccer.types.jobs import Job
from raccer.types.results import Query, Result
from raccer.types.tree import Actions
from raccer.types.world import State, counted

NAME = "exact"


def search(query: Query, watched: bool = False) -> Job[Result]:
    """A watched search also grows a tree, which is the detail of its progress."""
    settings = query.settings
    graph = yield from state_graph(query.world, query.agent, query.state)
    if graph is None:
        note = f"No exact search, because {why_no_graph(query.world)}. Use the method raccer."
        return Result(method=NAME, status="unsupported", note=note)
    reasons = impossible_targets(graph, query.world, query.state, settings.max_actions)
    if query.target in reasons:
        return Result(method=NAME, status="impossible", proved=True, note=reasons[query.target])

    bounds = yield from bounds_for(graph, query.target, settings)
    branching = BranchAndBound(graph, graph.number(query.state), bounds, settings)
    recorder = Recorder(query, graph) if watched else None
    for progress in branching.run():
        if recorder is not None and isinstance(progress.detail, Level):
            for _ in recorder.record(progress.detail, branching.best):
                yield progress._replace(detail=recorder.tree)
        else:
            yield progress._replace(detail=None)
    return _result(query, graph, branching)


def _result(query: Query, graph: StateGraph, branching: BranchAndBound) -> Result:
    settings, effort = query.settings, counted(branching.expansions, "expansion")
    if branching.best is None:
        if not branching.proved:
            note = f"No answer in {effort}, though one may exist. Raise the budget."
            return Result(method=NAME, status="not-found", note=note)
        note = (
            f"No sequence of up to {counted(settings.max_actions, 'action')} leads to "
            f"{query.target_name} at least {settings.min_certainty:.0%} of the time."
        )
        return Result(method=NAME, status="impossible", proved=True, note=note)

    scorer = ExactScorer(query, graph)
    paths = {
        actions: _likeliest_path(query, graph, scorer, actions)
        for actions in [branching.best, *_alternatives(branching)]
    }
    result = judge_sequences(query, NAME, scorer, paths)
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
    query: Query, graph: StateGraph, scorer: ExactScorer, actions: Actions
) -> list[State]:
    """The way to the likeliest valid end state; of equals, the closest."""
    chances = scorer.end_chances(actions) * (graph.greedy == query.target)
    end = max(
        np.flatnonzero(chances >= chances.max() * (1 - 1e-9)).tolist(),
        key=lambda number: proximity(query.world, query.state, graph.states[number]) or 0.0,
    )
    return [graph.states[number] for number in graph.likeliest_route(scorer.start, actions, end)]
