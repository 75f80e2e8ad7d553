"""The sequence of least loss, or a proof that there is none."""

from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from raccer.core.english import counted
from raccer.core.jobs import Job
from raccer.documents.results import Result
from raccer.simulate.graph import StateGraph, why_not_listed
from raccer.simulate.space import ENDED
from raccer.whynot.judging import impossible_targets
from raccer.whynot.methods.branch_and_bound import BranchAndBound, Level, bounds_for
from raccer.whynot.paths import judge_listed
from raccer.whynot.problem import Problem
from raccer.whynot.scoring import short_list
from raccer.whynot.tree import ROOT, Actions, Iteration, SearchTree, Terms, TreeKind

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


MAX_RECORDED = 3_000
"""Expansions. Past these, only the way to each better answer is added."""


class Recorder:
    def __init__(self, problem: Problem, graph: StateGraph) -> None:
        self.tree = SearchTree(
            "exact", TreeKind.BRANCH_AND_BOUND, graph, graph.number(problem.state)
        )
        self._problem, self._graph = problem, graph
        self._nodes: dict[Actions, int] = {(): ROOT}
        self._best: int | None = None
        self._levels: list[Level] = []

    def record(self, level: Level, best: Actions | None) -> Iterator[None]:
        """Yields now and then, since a level may be long."""
        self._levels[level.sequences.shape[1] :] = [level]
        for row in range(len(level.sequences)):
            if len(self.tree.log) < MAX_RECORDED:
                self._expand(level, row)
                yield
        if best is not None and best not in self._nodes:
            for length, earlier in enumerate(self._levels):
                matches = (earlier.sequences == best[:length]).all(axis=1)
                self._expand(earlier, int(matches.argmax()))
        yield

    def _expand(self, level: Level, row: int) -> None:
        tree, graph = self.tree, self._graph
        prefix = tuple(level.sequences[row].tolist())
        node = self._nodes[prefix]
        if tree.node_edges[node]:
            return
        terms = level.outlook.terms[row].copy()
        answers = np.isfinite(terms[:, 3])
        terms[:, 3] = terms[:, :3] @ self._problem.settings.weights
        outcomes = []
        for action, is_answer in enumerate(answers):
            chances = graph.push(level.beliefs.chances[:, row], action)
            chances[ENDED] = 0
            shown = chances * self._problem.is_goal(graph.greedy) if is_answer else chances
            outcomes.append([int(shown.argmax())] if shown.any() else [])
        valid = [bool(answers[action]) for action, shown in enumerate(outcomes) if shown]
        edges = tree.grow(node, outcomes, valid)
        tree.score(edges, [Terms(*values) for values in terms.tolist()])
        for edge in edges:
            [child], actions = tree.edge_nodes[edge], tree.edge_actions[edge]
            self._nodes[actions] = child
            tree.edge_bound.append(float(level.outlook.bounds[row, actions[-1]]))
            if tree.node_valid[child] and (
                self._best is None or tree.terms(child).loss < tree.terms(self._best).loss - 1e-12
            ):
                self._best = child
        counts = len(tree.node_value), len(tree.edge_value)
        tree.log.append(Iteration(tree.path(node), *counts, [], [], self._best))
