"""RACCER's heuristic tree search (Algorithm 1 of Gajcin and Dusparic)."""

import random
from math import inf, log, prod, sqrt

import numpy as np
from msgspec.structs import replace

from raccer.core.english import counted
from raccer.core.jobs import Job, Progress
from raccer.core.world import State
from raccer.documents.results import Result
from raccer.simulate.graph import StateGraph, why_not_listed
from raccer.simulate.intervals import wilson_interval
from raccer.simulate.space import ENDED, SimulatedSpace
from raccer.whynot.judging import judge_sequences, proximity
from raccer.whynot.paths import fresh_runs
from raccer.whynot.problem import Problem
from raccer.whynot.scoring import ExactScorer, Scorer, SimulatedScorer, short_list
from raccer.whynot.tree import EXPLORATION, ROOT, Actions, Iteration, Phase, SearchTree, TreeKind

NAME = "raccer"
LABEL = "Searching"


def search(problem: Problem) -> Job[Result]:
    """Yields after each phase of each iteration, with the tree as its detail."""
    world, settings = problem.world, problem.settings
    rng = np.random.default_rng(settings.seed)
    graph = yield from problem.graph()
    deterministic = world.deterministic
    runs = 1 if deterministic else settings.simulations or world.runs_per_sequence
    scorer: Scorer
    if graph is not None and settings.simulations is None:
        scorer = ExactScorer(problem, graph)
    else:
        space = graph or SimulatedSpace(world, problem.agent, settings.temperature)
        scorer = SimulatedScorer(problem, space, runs, rng)

    tree_search = _TreeSearch(problem, scorer, rng)
    yield from tree_search.run(runs if graph is None else None)
    if deterministic != world.deterministic:  # It drew a random number after all.
        return (yield from search(problem))
    paths = tree_search.answers()
    if not paths:
        return _not_found(problem, listed=graph is not None)
    if isinstance(scorer, ExactScorer) or world.deterministic:
        return judge_sequences(problem, NAME, scorer, paths)

    # Fresh runs avoid the selection bias of those that chose the answer.
    checks = fresh_runs(world)
    fresh = SimulatedScorer(problem, scorer.space, checks, rng)
    for done, actions in enumerate(paths):
        yield Progress("Checking with fresh runs", done, len(paths))
        fresh.terms(actions)
    answer, *_ = sequences = list(paths)
    front = [sequences[row] for row in short_list([fresh.terms(a) for a in sequences])]
    result = judge_sequences(problem, NAME, fresh, {a: paths[a] for a in [answer, *front]})
    uncertainty = fresh.terms(answer).uncertainty
    note = f"Chosen on {counted(runs, 'run')}, and scored on {checks} fresh ones"
    note += f", because {why_not_listed(world)}." if graph is None else "."
    if 1 - uncertainty < settings.min_certainty:
        note += " These fall short of the certainty asked for: use more simulations."
    return replace(result, uncertainty_interval=wilson_interval(uncertainty, checks), note=note)


def _not_found(problem: Problem, listed: bool) -> Result:
    settings = problem.settings
    missed = (
        f"In {counted(settings.iterations, 'iteration')} the search met no state where the agent "
        f"plays {problem.target_name}"
    )
    remedies = "more iterations"
    if settings.min_certainty:
        missed += f" at least {settings.min_certainty:.0%} of the time"
        remedies = f"a lower certainty, {remedies}"
    advice = f"Try {remedies}, or the method {'exact' if listed else 'beam'}."
    return Result(method=NAME, status="not-found", note=f"{missed}.", advice=advice)


class _TreeSearch:
    def __init__(self, problem: Problem, scorer: Scorer, rng: np.random.Generator) -> None:
        self._problem, self._scorer, self._rng = problem, scorer, rng
        # Single draws are several times quicker from the standard library than from numpy.
        self._draw = random.Random(int(rng.integers(2**63))).random
        self._tree = SearchTree(NAME, TreeKind.UCT, scorer.space, scorer.start)
        world = problem.world
        self._action_count = len(world.action_names)
        samples = 1 if world.deterministic else world.samples_per_action
        self._sampled_actions = np.arange(self._action_count).repeat(samples)
        self._valid_nodes: dict[Actions, list[int]] = {}
        self._best: int | None = None
        self._best_loss = inf

    def run(self, runs: int | None) -> Job[None]:
        """Simulation can be slow, so given its `runs`, the progress carries the best so far."""
        best, reported = None, None
        tree, total = self._tree, self._problem.settings.iterations * len(Phase)
        for step in range(0, total, len(Phase)):
            path = self._select()
            yield Progress(LABEL, step + 1, total, None, tree, best)
            edges = self._expand(path[-1], depth=len(path) - 1)
            yield Progress(LABEL, step + 2, total, None, tree, best)
            if edges:
                self._evaluate(path[-1], edges)
            yield Progress(LABEL, step + 3, total, None, tree, best)
            self._back_up(path)
            if runs is not None and self._best != reported and self._best is not None:
                best, reported = self._provisional(self._best, runs), self._best
            yield Progress(LABEL, step + 4, total, None, tree, best)

    def _provisional(self, node: int, runs: int) -> Result:
        paths = {self._tree.actions(node): self._route(node)}
        result = judge_sequences(self._problem, NAME, self._scorer, paths)
        interval = wilson_interval(self._tree.terms(node).uncertainty, runs)
        return replace(
            result,
            uncertainty_interval=None if self._problem.world.deterministic else interval,
            note="The best that was found before the search was stopped.",
        )

    def _select(self) -> list[int]:
        tree = self._tree
        values, visits = tree.edge_value, tree.edge_visits
        path = [node := ROOT]
        while edges := tree.node_edges[node]:
            log_visits, highest = log(tree.node_visits[node]), -inf
            for edge in edges:
                score = values[edge] + EXPLORATION * sqrt(log_visits / visits[edge])
                if score > highest:
                    highest, chosen = score, edge
            outcomes = tree.edge_nodes[chosen]
            path.append(node := outcomes[int(self._draw() * len(outcomes))])
        return path

    def _expand(self, leaf: int, depth: int) -> range:
        tree, space = self._tree, self._scorer.space
        if tree.node_valid[leaf] or depth == self._problem.settings.max_actions:
            return range(0)
        starts = np.full(len(self._sampled_actions), tree.node_number[leaf])
        sampled = space.sample(starts, self._sampled_actions, self._rng)
        outcomes = [
            sorted(set(numbers) - {ENDED})
            for numbers in sampled.reshape(self._action_count, -1).tolist()
        ]
        played = space.greedy.take([number for numbers in outcomes for number in numbers])
        return tree.grow(leaf, outcomes, self._problem.is_goal(played).tolist())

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

    def answers(self) -> dict[Actions, list[State]]:
        """The best answer and its alternatives, each with the states on its way."""
        if self._best is None:
            return {}
        tree, found = self._tree, list(self._valid_nodes.values())
        front = short_list([tree.terms(nodes[0]) for nodes in found])
        ends = [self._best, *(self._best_of(found[row]) for row in front[1:])]
        paths: dict[Actions, list[State]] = {}
        for end in ends:
            paths.setdefault(tree.actions(end), self._route(end))
        return paths

    def _route(self, end: int) -> list[State]:
        """The tree may have sampled only an unlikely way there. A graph knows the likeliest."""
        tree, space = self._tree, self._scorer.space
        route = [tree.node_number[node] for node in tree.path(end)]
        if isinstance(space, StateGraph):
            route = space.likelier_route(route, tree.actions(end))
        return [space.states[number] for number in route[1:]]
