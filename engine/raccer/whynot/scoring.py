"""Reachability, fidelity and uncertainty of sequences of choices: over runs, or exactly."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from raccer.core.arrays import Bools, Floats, Ints
from raccer.core.settings import Settings
from raccer.simulate.graph import StateGraph
from raccer.simulate.space import ENDED, StateSpace
from raccer.whynot.problem import Problem
from raccer.whynot.tree import Actions, Terms

DECIMALS = 12
"""Terms are rounded, so that the order of a sum cannot decide a tie."""


class Runs(NamedTuple):
    """Where some sequences of one length have led: a row for each, and a column for each run."""

    numbers: Ints
    tally: Floats
    """The product, or the sum, of the policy's chances along the way."""
    length: int

    @classmethod
    def begun(cls, settings: Settings, start: int, runs: int) -> Self:
        tally = np.full((1, runs), float(settings.fidelity == "product"))
        return cls(np.full((1, runs), start), tally, 0)

    def only(self, rows: Ints | slice) -> "Runs":
        return Runs(self.numbers[rows], self.tally[rows], self.length)

    def after(self, settings: Settings, space: StateSpace, choices: Ints, reached: Ints) -> "Runs":
        """`choices` is a column. A run that ends has no product, but keeps its sum."""
        by_policy = space.policy[self.numbers, choices]
        if settings.fidelity == "product":
            return Runs(reached, self.tally * by_policy * (reached != ENDED), self.length + 1)
        return Runs(reached, self.tally + by_policy, self.length + 1)

    def chances(self, problem: Problem, space: StateSpace) -> Floats:
        """(2, sequences): the fidelity, and the chance of success."""
        tally, met = self.tally.sum(axis=1), problem.is_met(space, self.numbers).sum(axis=1)
        fidelity = tally if problem.settings.fidelity == "product" else tally / self.length
        chances: Floats = np.array((fidelity, met)) / self.numbers.shape[1]
        return chances


class Beliefs(NamedTuple):
    """What `Runs` comes to over all runs, for one sequence or with a column for each."""

    chances: Floats
    """Of being in each state."""
    tally: Floats
    """For the product, the part of its mean that lies in each state. For the sum, its mean."""

    @classmethod
    def begun(cls, settings: Settings, chances: Floats) -> Self:
        by_product = settings.fidelity == "product"
        return cls(chances, chances if by_product else np.zeros_like(chances[:1]))

    def only(self, sequences: Ints) -> "Beliefs":
        return Beliefs(self.chances[:, sequences], self.tally[:, sequences])

    def after(self, settings: Settings, graph: StateGraph, action: int) -> "Beliefs":
        by_policy, chances = graph.policy[:, action], graph.push(self.chances, action)
        if settings.fidelity == "mean":
            return Beliefs(chances, self.tally + by_policy @ self.chances)
        tally = graph.push((self.tally.T * by_policy).T, action)
        tally[ENDED] = 0
        return Beliefs(chances, tally)


def terms_of(settings: Settings, length: int, chances: Floats) -> list[Terms]:
    """For sequences of one length, from their fidelities and their chances of success."""
    (alpha, beta, gamma), reach = settings.weights, length / settings.max_actions
    return [
        Terms(reach, fidelity, failure, alpha * reach + beta * fidelity + gamma * failure)
        for fidelity, failure in zip(*((1 - chances).round(DECIMALS) + 0.0).tolist(), strict=True)
    ]


class Scorer(ABC):
    """Scores sequences from the problem's state. Those with the same prefix share its work."""

    def __init__(self, problem: Problem, space: StateSpace) -> None:
        self.space, self.start = space, space.number(problem.state)
        self._problem, self._settings = problem, problem.settings
        self._terms: dict[Actions, list[Terms]] = {}

    def terms(self, actions: Actions) -> Terms:
        return self.next_terms(actions[:-1])[actions[-1]]

    def next_terms(self, prefix: Actions) -> list[Terms]:
        """The terms of the prefix followed by each action."""
        if (terms := self._terms.get(prefix)) is None:
            terms = terms_of(self._settings, len(prefix) + 1, self._next_chances(prefix))
            self._terms[prefix] = terms
        return terms

    @abstractmethod
    def _next_chances(self, prefix: Actions) -> Floats:
        """(2, actions): the fidelity, and the chance of success."""

    @abstractmethod
    def end_chances(self, actions: Actions) -> Floats:
        """The chance of ending in each state, by number."""


class ExactScorer(Scorer):
    """Pushes the distribution over states forward one action at a time."""

    space: StateGraph

    def __init__(self, problem: Problem, graph: StateGraph) -> None:
        super().__init__(problem, graph)
        self._succeeds = graph.expected(problem.is_met(graph).astype(float))
        self._survives = graph.policy * graph.expected(1 - graph.point_mass(ENDED))
        start = Beliefs.begun(self._settings, graph.point_mass(self.start))
        self._beliefs: dict[Actions, Beliefs] = {(): start}

    def _after(self, actions: Actions) -> Beliefs:
        if (beliefs := self._beliefs.get(actions)) is None:
            beliefs = self._after(actions[:-1]).after(self._settings, self.space, actions[-1])
            self._beliefs[actions] = beliefs
        return beliefs

    def _next_chances(self, prefix: Actions) -> Floats:
        chances, tally = self._after(prefix)
        if self._settings.fidelity == "product":
            fidelity = tally @ self._survives
        else:
            fidelity = (tally + chances @ self.space.policy) / (len(prefix) + 1)
        return np.array((fidelity, chances @ self._succeeds))

    def end_chances(self, actions: Actions) -> Floats:
        return self._after(actions).chances


class SimulatedScorer(Scorer):
    """Follows a fixed number of independent runs."""

    def __init__(
        self, problem: Problem, space: StateSpace, runs: int, rng: np.random.Generator
    ) -> None:
        super().__init__(problem, space)
        self._rng, self._choices = rng, np.arange(len(problem.choices.names))[:, None]
        self._start = Runs.begun(self._settings, self.start, runs)
        self._shape = len(self._choices), runs
        self._children: dict[Actions, Runs] = {}

    def _after(self, actions: Actions) -> Runs:
        if not actions:
            return self._start
        return self._extended(actions[:-1]).only(slice(actions[-1], actions[-1] + 1))

    def _extended(self, prefix: Actions) -> Runs:
        if prefix not in self._children:
            runs, draws = self._after(prefix), self._rng.random(self._shape)
            reached = self.space.successors(runs.numbers, self._choices, draws)
            self._children[prefix] = runs.after(self._settings, self.space, self._choices, reached)
        return self._children[prefix]

    def _next_chances(self, prefix: Actions) -> Floats:
        return self._extended(prefix).chances(self._problem, self.space)

    def end_chances(self, actions: Actions) -> Floats:
        [numbers] = self._after(actions).numbers
        return np.bincount(numbers, minlength=len(self.space.states)) / len(numbers)


def is_certain_enough(settings: Settings, success: Floats | float) -> Bools:
    return np.greater(success, max(0, settings.min_certainty - 1e-9))


def falls_short(settings: Settings, uncertainty: float | None) -> bool:
    """Of the certainty that was asked for, if any was."""
    return 1 - (uncertainty or 0) < settings.min_certainty - 1e-9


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
