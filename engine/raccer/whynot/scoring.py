"""Reachability, fidelity and uncertainty of a sequence of actions."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from raccer.core.arrays import Floats, Ints
from raccer.simulate.graph import StateGraph
from raccer.simulate.space import ENDED, StateSpace
from raccer.whynot.problem import Problem
from raccer.whynot.tree import Actions, Terms

DECIMALS = 12
"""Terms are rounded, so that the order of a sum cannot decide a tie."""


class Scorer(ABC):
    """Scores sequences from the problem's state. Those with the same prefix share its work."""

    def __init__(self, problem: Problem, space: StateSpace) -> None:
        self.space = space
        self.start = space.number(problem.state)
        self._is_goal, self._settings = problem.is_goal, problem.settings
        self._by_product = problem.settings.fidelity == "product"
        self._terms: dict[Actions, list[Terms]] = {}

    def terms(self, actions: Actions) -> Terms:
        return self.next_terms(actions[:-1])[actions[-1]]

    def next_terms(self, prefix: Actions) -> list[Terms]:
        """The terms of the prefix followed by each action."""
        if (terms := self._terms.get(prefix)) is None:
            alpha, beta, gamma = self._settings.weights
            reach = (len(prefix) + 1) / self._settings.max_actions
            shortfalls = (1 - self._next_chances(prefix)).round(DECIMALS) + 0.0
            terms = self._terms[prefix] = [
                Terms(reach, fidelity, failure, alpha * reach + beta * fidelity + gamma * failure)
                for fidelity, failure in zip(*shortfalls.tolist(), strict=True)
            ]
        return terms

    @abstractmethod
    def _next_chances(self, prefix: Actions) -> Floats:
        """(2, actions): the agreement with the policy, and the chance of success."""

    @abstractmethod
    def end_chances(self, actions: Actions) -> Floats:
        """The chance of ending in each state, by number."""


class _Mass(NamedTuple):
    chances: Floats
    weighted: Floats
    """For the product: each state's chance times the policy's along the way."""
    policy_sum: float


class ExactScorer(Scorer):
    """Pushes the distribution over states forward one action at a time."""

    def __init__(self, problem: Problem, graph: StateGraph) -> None:
        super().__init__(problem, graph)
        self._graph = graph
        self._succeeds = graph.expected(problem.is_goal(graph.greedy).astype(float))
        self._policy = graph.policy.T.copy()
        self._survives = graph.policy * graph.expected(1 - graph.point_mass(ENDED))
        start = graph.point_mass(self.start)
        self._masses: dict[Actions, _Mass] = {(): _Mass(start, start, 0.0)}

    def _mass(self, actions: Actions) -> _Mass:
        if (mass := self._masses.get(actions)) is None:
            chances, weighted, policy_sum = self._mass(actions[:-1])
            action = actions[-1]
            if self._by_product:
                weighted = self._graph.push(weighted * self._policy[action], action)
            else:
                policy_sum += float(chances @ self._policy[action])
            mass = _Mass(self._graph.push(chances, action), weighted, policy_sum)
            self._masses[actions] = mass
        return mass

    def _next_chances(self, prefix: Actions) -> Floats:
        chances, weighted, policy_sum = self._mass(prefix)
        if self._by_product:
            agreement = weighted @ self._survives
        else:
            agreement = (policy_sum + self._policy @ chances) / (len(prefix) + 1)
        return np.array((agreement, chances @ self._succeeds))

    def end_chances(self, actions: Actions) -> Floats:
        return self._mass(actions).chances


class SimulatedScorer(Scorer):
    """Follows a fixed number of independent runs."""

    def __init__(
        self, problem: Problem, space: StateSpace, runs: int, rng: np.random.Generator
    ) -> None:
        super().__init__(problem, space)
        self._rng = rng
        self._all_actions = np.arange(len(problem.world.action_names))
        self._runs: dict[Actions, tuple[Ints, Floats]] = {
            (): (np.full(runs, self.start), np.full(runs, float(self._by_product)))
        }
        """Each run's state, and its product or sum of the policy's chances."""

    def _play(self, actions: Actions) -> tuple[Ints, Floats]:
        if actions not in self._runs:
            self._branch(actions[:-1], np.array(actions[-1:]))
        return self._runs[actions]

    def _branch(self, prefix: Actions, choices: Ints) -> None:
        numbers, tally = self._play(prefix)
        shape = (len(choices), len(numbers))
        starts, played = np.tile(numbers, shape[0]), choices.repeat(shape[1])
        liked = self.space.policy[starts, played].reshape(shape)
        reached = self.space.sample(starts, played, self._rng).reshape(shape)
        tallies = tally * liked * (reached != ENDED) if self._by_product else tally + liked
        for action, runs in zip(choices.tolist(), zip(reached, tallies, strict=True), strict=True):
            self._runs.setdefault((*prefix, action), runs)

    def _next_chances(self, prefix: Actions) -> Floats:
        self._branch(prefix, self._all_actions)
        runs = [self._runs[*prefix, action] for action in self._all_actions.tolist()]
        reached, tallies = map(np.array, zip(*runs, strict=True))
        agreement = tallies if self._by_product else tallies / (len(prefix) + 1)
        return np.array((agreement.mean(1), self._is_goal(self.space.greedy[reached]).mean(1)))

    def end_chances(self, actions: Actions) -> Floats:
        numbers, _ = self._play(actions)
        return np.bincount(numbers, minlength=len(self.space.states)) / len(numbers)


SHORT_LIST = 6
NOTICEABLE = 0.005
"""A smaller advantage does not show at two decimals, so it earns no place in the list."""


def short_list(terms: Floats | Sequence[Sequence[float]]) -> list[int]:
    """A few Pareto-optimal rows of (R, F, S, loss), spread over the front, least loss first."""
    table = np.asarray(terms)
    points, losses = table[:, :3], table[:, 3]
    left = np.lexsort((points.sum(axis=1), losses))
    front = []
    while len(left):
        front.append(int(left[0]))
        left = left[(points[left] < points[left[0]] - NOTICEABLE).any(axis=1)]
    chosen = {0, *points[front].argmin(axis=0).tolist()}
    apart = np.abs(points[front][:, None] - points[front]).sum(axis=2)
    while len(chosen) < min(SHORT_LIST, len(front)):
        chosen.add(int(apart[sorted(chosen)].min(axis=0).argmax()))
    return [front[place] for place in sorted(chosen)]


TIE = 1 - 1e-9
MAX_PREFIXES = 20_000
"""The length is always the least. Past this, the best sequence of that length so far is taken."""


def shortest_sequence(
    graph: StateGraph, scorer: ExactScorer, end: int, limit: int
) -> Actions | None:
    """The shortest sequence that can end in a state; of those the likeliest to, then least loss."""
    length = graph.distances_from(scorer.start)[end]
    if not 1 <= length <= limit:
        return None
    # bounds[m] is the best chance of arriving with m + 1 actions, if each could see the state.
    bounds = [graph.expected(graph.point_mass(end))]
    while len(bounds) < length:
        bounds.append(graph.expected(bounds[-1].max(axis=1)))

    likeliest, tried = 0.0, 0

    def candidates(prefix: Actions, chances: Floats) -> Iterator[tuple[float, Actions]]:
        nonlocal likeliest, tried
        tried += 1
        bound = chances @ bounds[-1 - len(prefix)]
        for action in np.argsort(-bound, kind="stable").tolist():
            if bound[action] <= likeliest * TIE or (likeliest and tried > MAX_PREFIXES):
                return
            if len(prefix) + 1 < length:
                yield from candidates((*prefix, action), graph.push(chances, action))
            else:
                likeliest = max(likeliest, bound[action])
                yield bound[action], (*prefix, action)

    found = list(candidates((), graph.point_mass(scorer.start)))
    tied = [actions for chance, actions in found if chance > likeliest * TIE]
    return min(tied, key=lambda actions: (scorer.terms(actions).loss, actions))
