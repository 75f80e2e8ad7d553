"""RACCER's heuristic tree search (Algorithm 1 of Gajcin and Dusparic)."""

import random
from math import inf, log, prod, sqrt

import numpy as np
from msgspec.structs import replace

from raccer.core.english import counted
from raccer.core.jobs import Job, Progress
from raccer.documents.results import Result
from raccer.simulate.graph import StateGraph
from raccer.simulate.space import ENDED, StateSpace
from raccer.whynot.judging import (
    Deadline,
    Scored,
    fresh_runs,
    judged,
    proximity,
    sampling,
    so_far,
)
from raccer.whynot.problem import Problem
from raccer.whynot.scoring import ExactScorer, Scorer, SimulatedScorer, falls_short, short_list
from raccer.whynot.tree import ROOT, Actions, Iteration, Phase, SearchTree, TreeKind

NAME = "raccer"
LABEL = "Searching"


def search(problem: Problem) -> Job[Result]:
    """Yields after each phase of each iteration, with the tree as its detail."""
    if isinstance(problem.target, int):
        return _search(problem, None)
    # The paper's search is bounded by iterations. With many parts, each can take seconds.
    deadline = Deadline(problem.settings.seconds)
    return deadline.timing(_search(problem, deadline))


def _search(problem: Problem, deadline: Deadline | None) -> Job[Result]:
    world, settings = problem.world, problem.settings
    rng = np.random.default_rng(settings.seed)
    space = yield from problem.space()
    runs = 1 if world.deterministic else settings.simulations or world.traits.runs_per_sequence
    scorer: Scorer
    if isinstance(space, StateGraph) and settings.simulations is None:
        scorer = ExactScorer(problem, space)
    else:
        scorer = SimulatedScorer(problem, space, runs, rng)
    is_exact = isinstance(scorer, ExactScorer) or space.is_deterministic
    tree_search = _TreeSearch(problem, scorer, rng, None if is_exact else runs)
    yield from tree_search.run(deadline)
    answers = tree_search.answers()
    if not answers:
        return _not_found(problem, tree_search.iterations, isinstance(space, StateGraph))
    if is_exact or not space.is_random:
        return judged(problem, NAME, space, answers)
    return (yield from _on_fresh_runs(problem, space, answers[:1] if deadline else answers))


def _on_fresh_runs(problem: Problem, space: StateSpace, answers: list[Scored]) -> Job[Result]:
    """They avoid the selection bias of the runs that chose the answer."""
    checks, fresh = fresh_runs(problem.world), []
    for answer in answers:
        sample = yield from sampling(problem, space, answer.actions, checks)
        fresh.append(sample._replace(route=answer.route))
    front = [fresh[row] for row in short_list([each.terms for each in fresh]) if row]
    note = f"Chosen on {counted(answers[0].runs or 1, 'run')}, and scored on {checks} fresh ones"
    note += "." if isinstance(space, StateGraph) else f", because {problem.why_not_listed}."
    if falls_short(problem.settings, fresh[0].terms.uncertainty):
        note += " These fall short of the certainty asked for: use more simulations."
    return replace(judged(problem, NAME, space, [fresh[0], *front]), note=note)


def _not_found(problem: Problem, iterations: int, listed: bool) -> Result:
    settings = problem.settings
    missed = (
        f"In {counted(iterations, 'iteration')} the search met no state where the agent "
        f"plays {problem.target_name}{problem.how_surely}."
    )
    remedies = "more iterations" if iterations == settings.iterations else "more seconds"
    if settings.min_certainty:
        remedies = f"a lower certainty, {remedies}"
    advice = f"Try {remedies}, or the method {'exact' if listed else 'beam'}."
    return Result(method=NAME, status="not-found", note=missed, advice=advice)


class _TreeSearch:
    def __init__(
        self, problem: Problem, scorer: Scorer, rng: np.random.Generator, runs: int | None
    ) -> None:
        """`runs` is how many the scorer follows, or None if its scores are exact."""
        self._problem, self._scorer, self._rng, self._runs = problem, scorer, rng, runs
        # Single draws are several times quicker from the standard library than from numpy.
        self._draw = random.Random(int(rng.integers(2**63))).random
        self._tree = SearchTree(
            NAME, TreeKind.UCT, scorer.space, scorer.start, problem.settings.exploration
        )
        world = problem.world
        self._action_count = len(problem.choices.names)
        samples = 1 if world.deterministic else world.traits.samples_per_action
        self._sampled_actions = np.arange(self._action_count).repeat(samples)
        self._valid_nodes: dict[Actions, list[int]] = {}
        self._best: int | None = None
        self._best_loss = inf

    @property
    def iterations(self) -> int:
        return len(self._tree.log)

    def run(self, deadline: Deadline | None) -> Job[None]:
        """Simulation can be slow, so there the progress carries the best so far."""
        problem, tree, best, reported = self._problem, self._tree, None, None
        total = problem.settings.iterations * len(Phase)
        is_slow = not isinstance(self._scorer.space, StateGraph)
        for step in range(0, total, len(Phase)):
            if step and deadline and deadline.is_past():
                return
            path = self._select()
            yield Progress(LABEL, step + 1, total, None, tree, best)
            edges = self._expand(path[-1], depth=len(path) - 1)
            yield Progress(LABEL, step + 2, total, None, tree, best)
            if edges:
                self._evaluate(path[-1], edges)
            yield Progress(LABEL, step + 3, total, None, tree, best)
            self._back_up(path)
            if is_slow and self._best != reported and self._best is not None:
                best = judged(problem, NAME, self._scorer.space, [self._scored(self._best)])
                best, reported = so_far(best), self._best
            yield Progress(LABEL, step + 4, total, None, tree, best)

    def _select(self) -> list[int]:
        tree = self._tree
        values, visits, exploration = tree.edge_value, tree.edge_visits, tree.exploration
        path = [node := ROOT]
        while edges := tree.node_edges[node]:
            log_visits, highest = log(tree.node_visits[node]), -inf
            for edge in edges:
                score = values[edge] + exploration * sqrt(log_visits / visits[edge])
                if score > highest:
                    highest, chosen = score, edge
            outcomes = tree.edge_nodes[chosen]
            path.append(node := outcomes[int(self._draw() * len(outcomes))])
        return path

    def _expand(self, leaf: int, depth: int) -> range:
        tree, space = self._tree, self._scorer.space
        if tree.node_valid[leaf] or depth == self._problem.longest:
            return range(0)
        draws = self._rng.random(len(self._sampled_actions))
        sampled = space.successors(np.array(tree.node_number[leaf]), self._sampled_actions, draws)
        outcomes = [
            sorted(set(numbers) - {ENDED})
            for numbers in sampled.reshape(self._action_count, -1).tolist()
        ]
        reached = [number for numbers in outcomes for number in numbers]
        return tree.grow(leaf, outcomes, self._problem.is_met(space, reached).tolist())

    def _evaluate(self, leaf: int, edges: range) -> None:
        tree = self._tree
        tree.score(edges, self._scorer.next_terms(tree.actions(leaf)))
        tolerated = 1 - self._problem.settings.min_certainty + 1e-9
        for edge in edges:
            nodes, terms = tree.edge_nodes[edge], tree.edge_terms[edge]
            if terms.uncertainty <= tolerated and any(tree.node_valid[nodes.start : nodes.stop]):
                valid = [node for node in nodes if tree.node_valid[node]]
                self._valid_nodes.setdefault(tree.edge_actions[edge], []).extend(valid)
                if terms.loss <= self._best_loss:
                    rivals = [] if self._best is None else [self._best]
                    self._best, self._best_loss = self._best_of(rivals + valid), terms.loss

    def _best_of(self, nodes: list[int]) -> int:
        """Where the same actions reach the best state in several ways, the likeliest way."""
        tree, best = self._tree, min(nodes, key=self._rank)
        end = tree.node_number[best], tree.actions(best)
        ways = [node for node in nodes if (tree.node_number[node], tree.actions(node)) == end]
        if len(ways) == 1:
            return best
        return max(ways, key=lambda node: round(prod(map(tree.chance, tree.path(node)[1:])), 12))

    def _rank(self, node: int) -> tuple[float, float, float]:
        """Least loss; of equals the likeliest state, then the closest."""
        tree, problem = self._tree, self._problem
        chance = self._scorer.end_chances(tree.actions(node))[tree.node_number[node]]
        closeness = proximity(problem.world, problem.state, tree.state(node)) or 0.0
        return tree.terms(node).loss, -round(chance, 12), -closeness

    def _back_up(self, path: list[int]) -> None:
        tree = self._tree
        node_value, edge_value = tree.node_value, tree.edge_value
        node_values, edge_values = [], []
        for node in reversed(path):
            tree.node_visits[node] += 1
            if edges := tree.node_edges[node]:
                node_value[node] = value = max(edge_value[edges.start : edges.stop])
                node_values.append((node, value))
            if node != ROOT:
                edge = tree.node_edge[node]
                nodes = tree.edge_nodes[edge]
                tree.edge_visits[edge] += 1
                edge_value[edge] = value = sum(node_value[nodes.start : nodes.stop]) / len(nodes)
                edge_values.append((edge, value))
        tree.log.append(
            Iteration(path, len(node_value), len(edge_value), node_values, edge_values, self._best)
        )

    def answers(self) -> list[Scored]:
        """The best answer, then its alternatives."""
        if self._best is None:
            return []
        tree, found = self._tree, list(self._valid_nodes.values())
        front = short_list([tree.terms(nodes[0]) for nodes in found])
        ends: dict[Actions, int] = {}
        for end in (self._best, *(self._best_of(found[row]) for row in front[1:])):
            ends.setdefault(tree.actions(end), end)
        return list(map(self._scored, ends.values()))

    def _scored(self, end: int) -> Scored:
        """The tree may have sampled only an unlikely way there. A graph knows the likeliest."""
        tree, space, actions = self._tree, self._scorer.space, self._tree.actions(end)
        route = [tree.node_number[node] for node in tree.path(end)]
        if isinstance(space, StateGraph):
            route = space.likelier_route(route, actions)
        ends = self._scorer.end_chances(actions)
        return Scored(actions, tree.terms(end), route[1:], ends, self._runs)
