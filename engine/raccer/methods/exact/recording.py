"""The exact search as a tree to watch: a node is a sequence, shown by its likeliest state."""

from collections.abc import Iterator

import numpy as np

from raccer.core.tree import ROOT, Actions, Iteration, SearchTree, Terms, TreeKind
from raccer.dynamics.graph import StateGraph
from raccer.dynamics.problem import Problem
from raccer.dynamics.space import ENDED
from raccer.methods.exact.branching import Level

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
