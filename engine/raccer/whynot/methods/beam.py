"""Beam search for the sequence of least loss, in any world, from its simulator alone.

A pass extends every kept sequence by every choice, and drops those that are bounded or dominated.
Sequences that switch action at most once get up to half of the budget's room. Of the rest it keeps
a third each by the target's margin, by the policy's chance, and at random. Each later pass is
wider. In a random world, the finalists are compared on further runs, and scored on fresh ones.
"""

from collections.abc import Hashable, Sequence
from contextlib import closing
from functools import partial
from math import inf
from typing import NamedTuple, Self

import numpy as np
from msgspec.structs import replace

from raccer.core.arrays import Floats, Ints
from raccer.core.english import counted
from raccer.core.jobs import Job, Progress, relayed
from raccer.documents.results import Result
from raccer.simulate.graph import StateGraph
from raccer.simulate.space import ENDED, StateSpace
from raccer.whynot.judging import (
    CHOICE_DRAWS,
    Deadline,
    fresh_runs,
    judging_paths,
    never_played,
    no_sequence,
    proved_impossible,
    sampling,
    so_far,
)
from raccer.whynot.problem import Problem
from raccer.whynot.scoring import ExactScorer, Runs, is_certain_enough, short_list
from raccer.whynot.tree import Actions, Recorder, Terms, TreeKind

NAME = "beam"
LABEL = "Searching"
FIRST_WIDTH = 12
WIDENING = 8
MOST_STEPS_IN_A_BATCH = 1_024
KEPT_ANSWERS = 200
TOLERANCE = 1e-9
LISTED_RUNS = 50
"""For each sequence. A run costs next to nothing where the transitions are listed."""
FINALISTS = 6
PROVISIONAL_RUNS = 10
SEARCH_SHARE, CHOICE_SHARE = 0.7, 0.85
"""In a random world: of the seconds, by when the search and the choice of its winner are over."""


def search(problem: Problem, watched: bool = False) -> Job[Result]:
    """Its progress carries the best Result so far, and if it is watched, its tree."""
    space = yield from problem.space()
    if proof := proved_impossible(problem, NAME, space):
        return proof
    deadline = Deadline(problem.settings.seconds)
    running = _Search(problem, space, watched, deadline)
    return (yield from deadline.timing(relayed(running.run(), running.progress)))


class Sequences(NamedTuple):
    """A batch of sequences of one length. All of them meet the same draws."""

    actions: Ints
    """(sequences, length)"""
    runs: Runs
    terms: Floats
    """(sequences, 4): R, F, S and the loss."""
    bounds: Floats
    """(sequences,): no answer that goes on from here has a lower loss."""

    @classmethod
    def empty(cls, problem: Problem, space: StateSpace, runs: int) -> Self:
        begun = Runs.begun(problem.settings, space.number(problem.state), runs)
        return cls(np.zeros((1, 0), dtype=np.intp), begun, np.ones((1, 4)), np.zeros(1))

    @classmethod
    def joined(cls, batches: Sequence["Sequences"]) -> Self:
        actions, runs, terms, bounds = zip(*batches, strict=True)
        numbers, tallies, lengths = zip(*runs, strict=True)
        together = Runs(np.concatenate(numbers), np.concatenate(tallies), lengths[0])
        return cls(np.concatenate(actions), together, np.concatenate(terms), np.concatenate(bounds))

    @property
    def situations(self) -> list[Hashable]:
        """Equal for two sequences if each run of one is where that of the other is."""
        return list(map(tuple, self.runs.numbers.tolist()))

    def only(self, rows: Ints | slice) -> "Sequences":
        return Sequences(
            self.actions[rows], self.runs.only(rows), self.terms[rows], self.bounds[rows]
        )

    def extending(self, problem: Problem, space: StateSpace) -> Job["Sequences"]:
        """Each sequence followed by each choice."""
        settings, length = problem.settings, self.runs.length + 1
        (count, width), choices = self.runs.numbers.shape, len(problem.choices.names)
        parents, played = np.divmod(np.arange(count * choices)[:, None], choices)
        before = self.runs.only(parents[:, 0])
        draws = np.random.default_rng((settings.seed, length)).random(int(width))
        reached = yield from space.stepping(before.numbers, played, draws)
        runs = before.after(settings, space, played, reached)
        terms = np.empty((len(parents), 4))
        terms[:, 0] = length / settings.max_actions
        terms[:, 1:3] = 1 - runs.chances(problem, space).T
        terms[:, 3] = terms[:, :3] @ settings.weights
        bounds = _bounds(problem, length, 1 - terms[:, 1], (reached != ENDED).mean(axis=1))
        return Sequences(np.hstack([self.actions[parents[:, 0]], played]), runs, terms, bounds)


def _bounds(problem: Problem, length: int, fidelity: Floats, surviving: Floats) -> Floats:
    """From here on the policy's chance is 1, and every surviving run succeeds."""
    settings, longer = problem.settings, np.arange(length + 1, problem.longest + 1)
    alpha, beta, gamma = settings.weights
    if settings.fidelity == "product":
        longer, best = longer[:1], fidelity[:, None]
    else:
        best = (fidelity[:, None] * length + np.outer(surviving, longer - length)) / longer
    losses = alpha * longer / settings.max_actions + beta * (1 - best)
    bounds: Floats = losses.min(axis=1, initial=inf) + gamma * (1 - surviving)
    bounds[~is_certain_enough(settings, surviving)] = inf
    return bounds


class BeamSearch:
    """It may be left at any yield. Its attributes then hold what it has found."""

    def __init__(self, problem: Problem, space: StateSpace, runs: int) -> None:
        """`runs` is how many a sequence carries, once the world has proved to be random."""
        self._problem, self._space, self._settings = problem, space, problem.settings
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
    def is_exhausted(self) -> bool:
        """Whether no sequence is better, if the one run that each had tells all."""
        return not self._space.is_random and self.lower_bound >= self.best_loss - TOLERANCE

    @property
    def _needs_more_runs(self) -> bool:
        return self._space.is_random and self.runs < self._runs_if_random

    def run(self) -> Job[None]:
        """The detail of its progress is each batch of Sequences that it has just scored."""
        # With parts there are many choices, and the margin is a good guide, so a dive comes first.
        width = FIRST_WIDTH if isinstance(self._problem.target, int) else 1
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
                or left // len(self.best or range(self._problem.longest)) <= width
            ):
                return
            width *= WIDENING

    def ranked_answers(self) -> list[Actions]:
        return sorted(self.answers, key=lambda a: (round(self.answers[a][3], 12), len(a), a))

    def _pass(self, width: int) -> Job[float]:
        """Returns the least bound among the sequences that it set aside."""
        problem, space = self._problem, self._space
        beam, set_aside = Sequences.empty(problem, space, self.runs), inf
        expanded = dict.fromkeys(beam.situations, 1.0)
        for length in range(1, problem.longest + 1):
            children = yield from self._expand(beam)
            situations = children.situations
            if self._needs_more_runs and self.best is not None:
                break  # One run was enough for an early answer.
            nothing_known = self.best is None and set_aside == inf
            is_last = length == problem.longest
            if nothing_known and not is_last and all(map(expanded.__contains__, situations)):
                self.situations = len(expanded)
                break
            tallies = children.runs.tally.mean(axis=1)
            rows = self._undominated(children, situations, tallies, expanded)
            if self._settings.fidelity == "product":
                self._least_cost = self._settings.weights[1] * (1 - tallies[rows].max(initial=0))
            kept = rows[self._choose(children.only(rows), width, self._room(length))]
            dropped = np.setdiff1d(rows, kept)
            set_aside = min(set_aside, children.bounds[dropped].min(initial=inf))
            if not len(kept):
                break
            expanded.update((situations[row], tallies[row]) for row in kept.tolist())
            beam = children.only(kept)
        return float(set_aside)

    def _expand(self, beam: Sequences) -> Job[Sequences]:
        """Early batches are small, so that a slow world gives its first answer soon."""
        batches, first = [], 0
        most = MOST_STEPS_IN_A_BATCH // (self.runs * len(self._problem.choices.names))
        while first < len(beam.actions):
            batch = beam.only(slice(first, first + max(1, min(most, self.expansions // 2))))
            first += len(batch.actions)
            children = yield from batch.extending(self._problem, self._space)
            self.expansions += len(batch.actions)
            self._keep_answers(children)
            yield Progress(LABEL, self.expansions, self._settings.budget, None, children)
            batches.append(
                children.only(np.flatnonzero(children.bounds < self.best_loss - TOLERANCE))
            )
        return Sequences.joined(batches)

    def _keep_answers(self, children: Sequences) -> None:
        rows = np.flatnonzero(is_certain_enough(self._settings, 1 - children.terms[:, 2]))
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
        tallies: Floats,
        expanded: dict[Hashable, float],
    ) -> Ints:
        """The promising rows, except those that another beats to the same situation."""
        # A longer sequence can have the better mean, so that compares only equal lengths.
        shorter = expanded if self._settings.fidelity == "product" else {}
        order = np.argsort(-tallies, kind="stable")
        order = order[children.bounds[order] < self.best_loss - TOLERANCE]
        leaders: dict[Hashable, int] = {}
        for row, tally in zip(order.tolist(), tallies[order].tolist(), strict=True):
            if tally > shorter.get(situations[row], -1.0):
                leaders.setdefault(situations[row], row)
        return np.array(list(leaders.values()), dtype=np.intp)

    def _choose(self, candidates: Sequences, width: int, room: int) -> Ints:
        """Of rows that are sorted by fidelity. The nearest to the target come first."""
        count = len(candidates.actions)
        alive = candidates.runs.numbers != ENDED
        gaps = np.where(alive, self._problem.margins(self._space, candidates.runs.numbers), 0)
        by_margin = np.argsort(-gaps.sum(axis=1) / alive.sum(axis=1), kind="stable")
        switches = (np.diff(candidates.actions, axis=1) != 0).sum(axis=1)
        chosen = np.zeros(count, dtype=bool)
        if width > 1:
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
            return self._problem.longest
        return max(
            1, min(self._problem.longest, int((self.best_loss - self._least_cost) * limit / alpha))
        )


class _Search:
    """Shows the best so far, and judges what the passes have found."""

    def __init__(
        self, problem: Problem, space: StateSpace, watched: bool, deadline: Deadline
    ) -> None:
        self._problem, self._settings, self._space = problem, problem.settings, space
        is_listed, self._deadline = isinstance(space, StateGraph), deadline
        runs = LISTED_RUNS if is_listed else problem.world.traits.runs_per_sequence
        self._beam = BeamSearch(problem, space, problem.settings.simulations or runs)
        self._recorder = _Recorder(problem, space) if watched else None
        self._is_exact = is_listed and problem.settings.simulations is None
        # Where an action has parts, the choices are only some of the actions.
        self._can_prove = space.is_deterministic and isinstance(problem.target, int)
        self._best_so_far: Result | None = None

    def progress(self, _: Progress) -> Progress:
        tree = self._recorder.tree if self._recorder and self._recorder.tree.log else None
        budget = self._settings.budget
        done = max(self._beam.expansions, int(budget * self._deadline.share_used))
        return Progress(LABEL, min(done, budget), budget, None, tree, self._best_so_far)

    def run(self) -> Job[Result]:
        beam, recorder, reported = self._beam, self._recorder, None
        with closing(beam.run()) as passes:
            for progress in passes:
                if recorder is not None and isinstance(progress.detail, Sequences):
                    recorder.record(progress.detail, beam.best)
                    yield from recorder.show_best(beam.best, beam.runs)
                if beam.best != reported and beam.best is not None:
                    reported = beam.best
                    self._best_so_far = yield from self._provisional(reported)
                yield progress
                samples = self._space.is_random and not self._is_exact
                if self._deadline.is_past(SEARCH_SHARE if samples and reported else 1):
                    break
        result = yield from self._result()
        if recorder is not None and result.loss is not None:
            terms = Terms(*(getattr(result, name) for name in Terms._fields))
            yield from recorder.show_best(result.actions, beam.runs, terms)
            yield Progress(LABEL, 0, 1)
        return result

    def _provisional(self, actions: Actions) -> Job[Result | None]:
        judging = judging_paths(self._problem, NAME, self._space, [actions], PROVISIONAL_RUNS)
        result = yield from judging
        if result.valid and is_certain_enough(self._settings, 1 - (result.uncertainty or 0)):
            return so_far(result)
        return self._best_so_far

    def _result(self) -> Job[Result]:
        beam, sequences = self._beam, (yield from self._best_and_alternatives())
        if not sequences:
            return self._without_answer()
        judging = judging_paths(
            self._problem, NAME, self._space, sequences, None, self._deadline.is_past
        )
        if not (result := (yield from judging)).valid:
            return self._without_answer()
        effort = counted(beam.expansions, "expansion")
        if self._can_prove and beam.is_exhausted:
            return replace(result, proved=True, gap=0.0, note=f"Proved best in {effort}.")
        gap = beam.best_loss - beam.lower_bound if self._can_prove else None
        return replace(result, gap=gap, note=f"The best in {effort}. {result.note}".strip())

    def _best_and_alternatives(self) -> Job[list[Actions]]:
        beam, space = self._beam, self._space
        ranked = list(dict.fromkeys([*beam.ranked_answers(), *beam.earlier_answers]))
        if not space.is_random:
            terms = [Terms(*beam.answers[actions]) for actions in ranked]
        elif self._is_exact and isinstance(space, StateGraph):
            terms = list(map(ExactScorer(self._problem, space).terms, ranked))
        else:
            return (yield from self._winner([*ranked[:FINALISTS], *beam.earlier_answers]))
        enough = is_certain_enough(self._settings, 1 - np.array([t.uncertainty for t in terms]))
        rows = np.flatnonzero(enough).tolist()
        front = short_list(np.round([terms[row] for row in rows], 12)) if rows else []
        return [ranked[rows[place]] for place in front]

    def _winner(self, finalists: list[Actions]) -> Job[list[Actions]]:
        """A few runs cannot rank close answers, so the best are compared on more."""
        problem, winner, least = self._problem, finalists[:1], inf
        if len(set(finalists)) < 2:
            return winner
        runs, is_late = (
            fresh_runs(problem.world) // 4,
            partial(self._deadline.is_past, CHOICE_SHARE),
        )
        for actions in dict.fromkeys(finalists):
            if is_late():
                break
            sample = yield from sampling(problem, self._space, actions, runs, CHOICE_DRAWS, is_late)
            terms = sample.terms
            if is_certain_enough(self._settings, 1 - terms.uncertainty) and terms.loss < least:
                winner, least = [actions], terms.loss
        return winner

    def _without_answer(self) -> Result:
        beam, problem = self._beam, self._problem
        if self._can_prove and beam.is_exhausted:
            proof = no_sequence(problem, NAME)
            if beam.situations is None:
                return proof
            return replace(proof, note=never_played(problem.target_name, beam.situations))
        surely = problem.how_surely and f" that works{problem.how_surely}"
        effort = counted(beam.expansions, "expansion")
        note = f"No answer{surely} in {effort}, though one may exist."
        advice = "Try a higher budget, or more actions."
        if self._deadline.was_missed:
            advice = "Try more seconds."
        if beam.is_exhausted and isinstance(problem.target, int):
            advice = "Try more actions. For a proof, the world must be declared deterministic."
        elif beam.lower_bound == inf:
            advice = f"Try more actions{', or more simulations' * self._space.is_random}."
        return Result(method=NAME, status="not-found", note=note, advice=advice)


class _Recorder(Recorder):
    def __init__(self, problem: Problem, space: StateSpace) -> None:
        super().__init__(NAME, TreeKind.BEAM, space, problem.state)
        self._problem, self._space = problem, space

    def record(self, children: Sequences, best: Actions | None) -> None:
        choices = len(self._problem.choices.names)
        for first in range(0, len(children.actions), choices):
            if not self.is_full:
                self._add(children.only(slice(first, first + choices)), best)

    def show_best(self, best: Actions | None, runs: int, terms: Terms | None = None) -> Job[None]:
        """Add the way to an answer if the tree lacks it. `terms` replace those from few runs."""
        if best is None:
            return
        if best not in self.nodes:
            prefix = Sequences.empty(self._problem, self._space, runs)
            for action in best:
                children = yield from prefix.extending(self._problem, self._space)
                self._add(children, best)
                prefix = children.only(slice(action, action + 1))
        if (node := self.nodes.get(best)) is None:
            return
        if terms is not None:
            self.tree.edge_terms[self.tree.node_edge[node]] = terms
        if node != self.best:
            self.best, self.tree.node_valid[node] = node, True
            self.log(self.tree.parent(node))

    def _add(self, siblings: Sequences, best: Actions | None) -> None:
        """Each shows the commonest state of its runs, and an answer, of those that succeed."""
        prefix, numbers = tuple(siblings.actions[0, :-1].tolist()), siblings.runs.numbers
        if not self.is_leaf(prefix):
            return
        answers = is_certain_enough(self._problem.settings, 1 - siblings.terms[:, 2])
        fits = np.where(
            answers[:, None], self._problem.is_met(self._space, numbers), numbers != ENDED
        )
        counts = (numbers[:, :, None] == numbers[:, None]).sum(axis=2) * fits
        shown = numbers[np.arange(len(numbers)), counts.argmax(axis=1)].tolist()
        self.expand(prefix, shown, answers, siblings.terms, siblings.bounds)
        for choice, count in enumerate(counts.max(axis=1).tolist()):
            if count:
                self.tree.node_share[self.nodes[*prefix, choice]] = count / numbers.shape[1]
        if best is not None and best[:-1] == prefix:
            self.best = self.nodes.get(best, self.best)
        self.log(self.nodes[prefix])
