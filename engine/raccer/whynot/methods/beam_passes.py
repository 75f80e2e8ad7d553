"""Batches of action sequences of one length, with their terms and a bound on what follows."""

from collections.abc import Hashable, Sequence
from math import inf
from typing import NamedTuple

import numpy as np

from raccer.core.agent import softmax
from raccer.core.arrays import Bools, Floats, Ints
from raccer.core.jobs import Job, Progress
from raccer.simulate.stepping import Nodes, Stepper
from raccer.whynot.problem import Problem
from raccer.whynot.tree import Actions


class Sequences(NamedTuple):
    actions: Ints
    """(sequences, length)"""
    nodes: Nodes
    tally: Floats
    """(sequences, runs): the product, or the sum, of the policy's chances along the way."""
    terms: Floats
    """(sequences, 4): R, F, S and the loss."""
    bounds: Floats
    """(sequences,): no answer that goes on from here has a lower loss."""

    def only(self, rows: Ints | Bools | slice) -> "Sequences":
        tally, terms, bounds = (part[rows] for part in (self.tally, self.terms, self.bounds))
        return Sequences(self.actions[rows], self.nodes.only(rows), tally, terms, bounds)

    @staticmethod
    def joined(batches: Sequence["Sequences"]) -> "Sequences":
        actions, nodes, *others = zip(*batches, strict=True)
        together = Nodes(*map(np.concatenate, zip(*nodes, strict=True)))
        return Sequences(np.concatenate(actions), together, *map(np.concatenate, others))


def empty_sequence(problem: Problem, stepper: Stepper, runs: int) -> Sequences:
    tally = np.full((1, runs), float(problem.settings.fidelity == "product"))
    nodes = stepper.start(problem.state, runs)
    return Sequences(np.zeros((1, 0), dtype=np.intp), nodes, tally, np.ones((1, 4)), np.zeros(1))


def extending(problem: Problem, stepper: Stepper, batch: Sequences) -> Job[Sequences]:
    """Each sequence followed by each action."""
    settings, length = problem.settings, batch.actions.shape[1] + 1
    count, runs, choices = batch.nodes.scores.shape
    parents, actions = np.divmod(np.arange(count * choices), choices)
    before = batch.nodes.only(parents)
    after = yield from stepper.step(before, actions, (settings.seed, length))

    policy = softmax(batch.nodes.scores / settings.temperature)
    liked = policy.transpose(0, 2, 1).reshape(-1, runs) * before.alive
    alpha, beta, gamma = settings.weights
    surviving = after.alive.mean(axis=1)
    # For the bound, the policy's chance is 1 from here on, and every surviving run succeeds.
    longer = np.arange(length + 1, settings.max_actions + 1)
    if settings.fidelity == "product":
        tally = batch.tally[parents] * liked * after.alive
        agreement = tally.mean(axis=1)
        longer = longer[:1]
        best_agreement = agreement[:, None]
    else:
        tally = batch.tally[parents] + liked
        agreement = tally.mean(axis=1) / length
        best_agreement = (
            agreement[:, None] * length + np.outer(surviving, longer - length)
        ) / longer
    losses = alpha * longer / settings.max_actions + beta * (1 - best_agreement)
    bounds = losses.min(axis=1, initial=np.inf) + gamma * (1 - surviving)
    bounds[~is_certain_enough(problem, surviving)] = np.inf

    greedy = np.where(after.alive, after.scores.argmax(axis=2), -1)
    terms = np.empty((len(parents), 4))
    terms[:, 0], terms[:, 1] = length / settings.max_actions, 1 - agreement
    terms[:, 2] = 1 - problem.is_goal(greedy).mean(axis=1)
    terms[:, 3] = terms[:, :3] @ settings.weights
    sequences = np.column_stack([batch.actions[parents], actions])
    return Sequences(sequences, after, tally, terms, bounds)


def is_certain_enough(problem: Problem, success: Floats) -> Bools:
    return success > max(0, problem.settings.min_certainty - 1e-9)


def margins(problem: Problem, nodes: Nodes) -> Floats:
    """The target's score minus the best, over the runs: how near the agent is to playing it."""
    gaps = nodes.scores[..., problem.target] - nodes.scores.max(axis=2)
    mean: Floats = (gaps * nodes.alive).sum(axis=1) / np.maximum(nodes.alive.sum(axis=1), 1)
    return mean


LABEL = "Searching"
FIRST_WIDTH = 12
WIDENING = 8
MOST_STEPS_IN_A_BATCH = 1_024
KEPT_ANSWERS = 200
TOLERANCE = 1e-9


class BeamSearch:
    """It may be left at any yield. Its attributes then hold what it has found."""

    def __init__(self, problem: Problem, stepper: Stepper, runs: int) -> None:
        """`runs` is how many a sequence carries, once the world has proved to be random."""
        self._problem, self._stepper, self._settings = problem, stepper, problem.settings
        self._runs_if_random = runs
        self._rng = np.random.default_rng(problem.settings.seed)
        self._least_cost = 0.0
        """The part of the loss that every sequence in the beam has incurred for good."""
        self.runs = 1
        self.expansions = 0
        self.answers: dict[Actions, Floats] = {}
        """The best that were met with the present number of runs, and their terms."""
        self.earlier_answers: list[Actions] = []
        self.best: Actions | None = None
        self.best_loss = inf
        self.lower_bound = 0.0
        self.situations: int | None = None
        """How many there are, if it has met them all."""

    @property
    def proved(self) -> bool:
        return not self._stepper.random and self.lower_bound >= self.best_loss - TOLERANCE

    @property
    def _needs_more_runs(self) -> bool:
        return self._stepper.random and self.runs < self._runs_if_random

    def run(self) -> Job[None]:
        """The detail of its progress is each batch of Sequences that it has just scored."""
        width = FIRST_WIDTH
        while self.expansions < self._settings.budget:
            set_aside = yield from self._pass(width)
            if self._needs_more_runs:
                self.earlier_answers = self.ranked_answers()[:1]
                self.runs, self.answers, self.best_loss = self._runs_if_random, {}, inf
                continue
            self.lower_bound = max(self.lower_bound, min(set_aside, self.best_loss))
            left = self._settings.budget - self.expansions
            if (
                set_aside >= self.best_loss - TOLERANCE
                or left // len(self.best or range(self._settings.max_actions)) <= width
            ):
                return
            width *= WIDENING

    def ranked_answers(self) -> list[Actions]:
        return sorted(self.answers, key=lambda a: (round(self.answers[a][3], 12), len(a), a))

    def _pass(self, width: int) -> Job[float]:
        """Returns the least bound among the sequences that it set aside."""
        problem, stepper = self._problem, self._stepper
        beam, set_aside = empty_sequence(problem, stepper, self.runs), inf
        expanded = dict.fromkeys(stepper.situations(beam.nodes), 1.0)
        for length in range(1, self._settings.max_actions + 1):
            children, situations = yield from self._expand(beam)
            if self._needs_more_runs and self.best is not None:
                break  # One run was enough for an early answer.
            nothing_known = self.best is None and set_aside == inf
            is_last = length == self._settings.max_actions
            if nothing_known and not is_last and all(map(expanded.__contains__, situations)):
                self.situations = len(expanded)
                break
            liking = children.tally.mean(axis=1)
            rows = self._undominated(children, situations, liking, expanded)
            if self._settings.fidelity == "product":
                self._least_cost = self._settings.weights[1] * (1 - liking[rows].max(initial=0))
            kept = rows[self._choose(children.only(rows), width, self._room(length))]
            dropped = np.setdiff1d(rows, kept)
            set_aside = min(set_aside, children.bounds[dropped].min(initial=inf))
            if not len(kept):
                break
            expanded.update((situations[row], liking[row]) for row in kept.tolist())
            beam = children.only(kept)
        return float(set_aside)

    def _expand(self, beam: Sequences) -> Job[tuple[Sequences, list[Hashable]]]:
        """Early batches are small, so that a slow world gives its first answer soon."""
        batches, situations, first = [], [], 0
        most = MOST_STEPS_IN_A_BATCH // beam.nodes.scores[0].size
        while first < len(beam.actions):
            batch = beam.only(slice(first, first + max(1, min(most, self.expansions // 2))))
            first += len(batch.actions)
            children = yield from extending(self._problem, self._stepper, batch)
            self.expansions += len(batch.actions)
            self._keep_answers(children)
            yield Progress(LABEL, self.expansions, self._settings.budget, None, children)
            batches.append(children.only(children.bounds < self.best_loss - TOLERANCE))
            situations += self._stepper.situations(batches[-1].nodes)
        return Sequences.joined(batches), situations

    def _keep_answers(self, children: Sequences) -> None:
        rows = np.flatnonzero(is_certain_enough(self._problem, 1 - children.terms[:, 2]))
        for row in rows[np.argsort(children.terms[rows, 3], kind="stable")[:KEPT_ANSWERS]].tolist():
            actions, terms = tuple(children.actions[row].tolist()), children.terms[row].copy()
            self.answers[actions] = terms
            if terms[3] < self.best_loss - 1e-12:
                self.best, self.best_loss = actions, float(terms[3])
        if len(self.answers) > 2 * KEPT_ANSWERS:
            self.answers = {a: self.answers[a] for a in self.ranked_answers()[:KEPT_ANSWERS]}

    def _undominated(
        self,
        children: Sequences,
        situations: list[Hashable],
        liking: Floats,
        expanded: dict[Hashable, float],
    ) -> Ints:
        """The promising rows, except those that another beats to the same situation."""
        # A longer sequence can have the better mean, so that compares only equal lengths.
        shorter = expanded if self._settings.fidelity == "product" else {}
        order = np.argsort(-liking, kind="stable")
        order = order[children.bounds[order] < self.best_loss - TOLERANCE]
        leaders: dict[Hashable, int] = {}
        for row, liked in zip(order.tolist(), liking[order].tolist(), strict=True):
            if liked > shorter.get(situations[row], -1.0):
                leaders.setdefault(situations[row], row)
        return np.array(list(leaders.values()), dtype=np.intp)

    def _choose(self, candidates: Sequences, width: int, room: int) -> Ints:
        """Of rows that are sorted by liking. The nearest to the target come first."""
        count = len(candidates.actions)
        by_margin = np.argsort(-margins(self._problem, candidates.nodes), kind="stable")
        switches = (np.diff(candidates.actions, axis=1) != 0).sum(axis=1)
        chosen = np.zeros(count, dtype=bool)
        chosen[by_margin[switches[by_margin] <= 1][: max(room // 2, min(room, 1))]] = True
        places = min(width, room - int(chosen.sum()))
        for share, order in enumerate((by_margin, np.arange(count), self._rng.permutation(count))):
            chosen[order[~chosen[order]][: (places + 2 - share) // 3]] = True
        return by_margin[chosen[by_margin]]

    def _room(self, length: int) -> int:
        """How many sequences the budget allows, if every later length gets as many."""
        left = max(0, self._settings.budget - self.expansions)
        return max(min(left, 1), left // max(1, self._longest() - length))

    def _longest(self) -> int:
        """The length past which no sequence can beat the best answer."""
        limit, alpha = self._settings.max_actions, self._settings.weights[0]
        if self.best_loss == inf or not alpha:
            return limit
        return max(1, min(limit, int((self.best_loss - self._least_cost) * limit / alpha)))
