"""The beam search as a tree to watch: a node is a sequence, shown by the state of one run."""

import numpy as np

from raccer.core.jobs import Job
from raccer.core.tree import ROOT, Actions, Iteration, SearchTree, Terms, TreeKind
from raccer.core.world import State
from raccer.dynamics.problem import Problem
from raccer.dynamics.stepping import Stepper
from raccer.methods.beam.sequences import Sequences, empty_sequence, extending, is_certain_enough

MAX_RECORDED = 3_000
"""Expansions. Past these, only the way to each better answer is added."""


class _ShownStates:
    """One for each node of the tree."""

    def __init__(self, state: State, action: int) -> None:
        self.states, self.greedy, self.shares = [state], np.full(1, action), [1.0]

    def add(self, state: State, action: int, share: float) -> int:
        number = len(self.states)
        if number == len(self.greedy):
            self.greedy = np.pad(self.greedy, (0, number))
        self.greedy[number] = action
        self.states.append(state)
        self.shares.append(share)
        return number

    def chance(self, number: int, action: int, successor: int) -> float:
        return self.shares[successor]


class Recorder:
    def __init__(self, problem: Problem, stepper: Stepper) -> None:
        self._problem, self._stepper = problem, stepper
        self._shown = _ShownStates(
            problem.state, problem.agent.action(problem.world, problem.state)
        )
        self.tree = SearchTree("beam", TreeKind.BEAM, self._shown, 0)
        self._nodes: dict[Actions, int] = {(): ROOT}
        self._best: int | None = None

    def record(self, children: Sequences, best: Actions | None) -> None:
        choices = len(self._problem.world.action_names)
        for first in range(0, len(children.actions), choices):
            if len(self.tree.log) < MAX_RECORDED:
                self._expand(children.only(slice(first, first + choices)), best)

    def show_best(self, best: Actions | None, runs: int, terms: Terms | None = None) -> Job[None]:
        """Add the way to an answer if the tree lacks it. `terms` replace those from few runs."""
        if best is None:
            return
        if best not in self._nodes:
            prefix = empty_sequence(self._problem, self._stepper, runs)
            for action in best:
                children = yield from extending(self._problem, self._stepper, prefix)
                self._expand(children, best)
                prefix = children.only(slice(action, action + 1))
        if (node := self._nodes.get(best)) is None:
            return
        if terms is not None:
            self.tree.edge_terms[self.tree.node_edge[node]] = terms
        if node != self._best:
            self._best, self.tree.node_valid[node] = node, True
            self._log(self.tree.parent(node))

    def _expand(self, siblings: Sequences, best: Actions | None) -> None:
        tree = self.tree
        node = self._nodes.get(tuple(siblings.actions[0, :-1].tolist()))
        if node is None or tree.node_edges[node]:
            return
        answers = is_certain_enough(self._problem, 1 - siblings.terms[:, 2])
        going = siblings.nodes.alive.sum(axis=1) > 0
        outcomes = [
            [self._show(siblings, action, bool(answers[action]))] if goes else []
            for action, goes in enumerate(going)
        ]
        edges = tree.grow(node, outcomes, answers[going].tolist())
        tree.score(edges, [Terms(*values) for values in siblings.terms.tolist()])
        for edge in edges:
            [child], actions = tree.edge_nodes[edge], tree.edge_actions[edge]
            self._nodes[actions] = child
            tree.edge_bound.append(float(siblings.bounds[actions[-1]]))
            self._best = child if actions == best else self._best
        self._log(node)

    def _show(self, siblings: Sequences, row: int, is_answer: bool) -> int:
        """The commonest state among the runs, and for an answer, among those that succeed."""
        places, alive, scores = (part[row] for part in siblings.nodes)
        greedy, everywhere = scores.argmax(axis=1), places.tolist()
        runs = np.flatnonzero(alive & self._problem.is_goal(greedy) if is_answer else alive)
        run = max(runs.tolist(), key=lambda run: everywhere.count(everywhere[run]))
        share = everywhere.count(everywhere[run]) / len(everywhere)
        return self._shown.add(self._stepper.state(everywhere[run]), int(greedy[run]), share)

    def _log(self, node: int) -> None:
        counts = len(self.tree.node_value), len(self.tree.edge_value)
        self.tree.log.append(Iteration(self.tree.path(node), *counts, [], [], self._best))
