"""The sequence of least loss, or a proof that there is none, by branch and bound.

The bound on a prefix lets each later action see the state from one step earlier (the fast informed
bound), which no blind sequence can beat. Its tables are filled once for each target. A pass extends
the most promising prefixes of each length, cuts those that cannot beat the best answer, and merges
those that lead to the same distribution. If it set a promising one aside, a wider pass follows.
"""

from collections.abc import Iterator
from math import inf
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from raccer.core.agent import Agent
from raccer.core.arrays import Bools, Floats, Ints
from raccer.core.english import counted
from raccer.core.jobs import Job, Progress
from raccer.core.settings import Settings
from raccer.core.world import World
from raccer.documents.results import Result
from raccer.simulate.graph import StateGraph, quickest, why_not_listed
from raccer.simulate.space import ENDED
from raccer.whynot.judging import judged, no_sequence, proved_impossible, scored_exactly
from raccer.whynot.problem import Problem, needs_plain_play
from raccer.whynot.scoring import Beliefs, ExactScorer, short_list
from raccer.whynot.tree import Actions, Recorder, TreeKind

NAME = "exact"
FIRST_WIDTH = 12
WIDENING = 8
MAX_BATCH_ENTRIES = 2**23
"""Caps a pass's width times the number of states, and so its memory."""
CHUNK_ENTRIES = 2**14
TOLERANCE = 1e-7
"""Losses this close count as equal, so a proof holds to within it for each action."""
REFUSAL = "No exact search, because {}. The method beam works in every world."


def unsupported(world: World, agent: Agent | None) -> str:
    """What is known before its states are listed, which may still prove to be too many."""
    reason = needs_plain_play(world, agent) or why_not_listed(world) * (not world.lists_outcomes)
    return reason and REFUSAL.format(reason)


def search(problem: Problem, watched: bool = False) -> Job[Result]:
    """A watched search also grows a tree, which is the detail of its progress."""
    graph = yield from problem.graph()
    if graph is None:
        return Result(
            method=NAME, status="unsupported", note=REFUSAL.format(problem.why_not_listed)
        )
    if proof := proved_impossible(problem, NAME, graph):
        return proof
    branching = BranchAndBound(graph, problem, (yield from bounds_for(graph, problem)))
    recorder = _Recorder(problem, graph) if watched else None
    for progress in branching.run():
        if recorder is not None and isinstance(progress.detail, Level):
            for _ in recorder.record(progress.detail, branching.best):
                yield progress._replace(detail=recorder.tree)
        else:
            yield progress._replace(detail=None)
    return _result(problem, graph, branching)


def _result(problem: Problem, graph: StateGraph, branching: "BranchAndBound") -> Result:
    effort = counted(branching.expansions, "expansion")
    if branching.best is None:
        if not branching.proved:
            note = f"No answer in {effort}, though one may exist."
            return Result(method=NAME, status="not-found", note=note, advice="Raise the budget.")
        return no_sequence(problem, NAME)

    scorer, sequences = ExactScorer(problem, graph), [branching.best, *_alternatives(branching)]
    answers = [scored_exactly(problem, scorer, actions) for actions in dict.fromkeys(sequences)]
    result = judged(problem, NAME, graph, answers)
    if branching.proved:
        return replace(result, proved=True, gap=0.0, note=f"Proved best in {effort}.")
    gap = branching.best_loss - branching.lower_bound
    note = f"The best in {effort}. No loss can be lower by more than {gap:.3g}."
    return replace(result, gap=gap, note=note)


def _alternatives(branching: "BranchAndBound") -> list[Actions]:
    batches, terms = zip(*branching.answers, strict=True)
    starts = np.cumsum([0, *map(len, batches)])
    rows = short_list(np.concatenate(terms).round(12))[1:]
    return [
        tuple(batches[batch][row - starts[batch]].tolist())
        for row, batch in zip(rows, starts.searchsorted(rows, "right") - 1, strict=True)
    ]


class Extensions(NamedTuple):
    """Each sequence followed by each action."""

    terms: Floats
    """(sequences, actions, 4): R, F, S and the loss, which is inf if that is no answer."""
    bounds: Floats
    """(sequences, actions): no answer that goes on from there has a lower loss."""
    by_length: Floats
    """The least bound of all with one more action after it, with two more, and so on."""


class Bounds:
    """Fast informed bounds on the loss of every continuation of a sequence.

    Each remaining action may see the state *before* the previous one was played. A fixed sequence
    sees nothing, so it can do no better. The tables have the rows of the transitions, and column m
    is for m further actions after it.
    """

    def __init__(self, graph: StateGraph, is_goal: Bools, settings: Settings) -> None:
        self._transitions = quickest(graph.transitions)
        self._row_of, self._policy = graph.row_of, graph.policy
        self._settings = settings
        self._success = self._transitions @ is_goal.astype(float)[:, None]
        self._following = self._transitions @ (1 - graph.point_mass(ENDED))[:, None]
        self._gains: list[Floats] = []
        """For the mean, by the number of actions played: β/n·Σπ + γ·success, for n in all."""

    def fill(self) -> Job[None]:
        limit = self._settings.max_actions
        _, beta, gamma = self._settings.weights
        arrival, success, following = self._success, [self._success], [self._following]
        gains = [gamma * arrival]
        for done in range(1, limit):
            success.append(self._one_earlier(success[-1][self._row_of]))
            if self._settings.fidelity == "product":
                by_policy = self._policy[:, :, None] * following[-1][self._row_of]
                following.append(self._one_earlier(by_policy))
            else:
                lengths = np.arange(limit - done + 1, limit + 1)
                ahead = gains[-1][self._row_of] + self._policy[:, :, None] * (beta / lengths)
                gains.append(np.hstack([gains[0], self._one_earlier(ahead)]))
            yield Progress("Working out bounds", done, limit)
        self._success, self._following = np.hstack(success), np.hstack(following)
        self._gains = gains[::-1]

    def _one_earlier(self, values: Floats) -> Floats:
        """(states, actions, columns) to (transitions, columns), by the best single next action."""
        means = self._transitions @ values.reshape(len(values), -1)
        best: Floats = means.reshape(len(means), *values.shape[1:]).max(axis=1)
        return best

    def extensions(
        self, beliefs: Beliefs, played: int, longest: int, certainty: float
    ) -> Extensions:
        """For answers of up to `longest` actions that succeed with at least this certainty."""
        limit = self._settings.max_actions
        alpha, beta, gamma = self._settings.weights
        lengths = np.arange(played + 1, longest + 1)
        occupied = np.flatnonzero(beliefs.chances.any(axis=1))
        chances = beliefs.chances[occupied].T
        transitions, policy = self._row_of[occupied], self._policy[occupied]

        def mean_of(table: Floats, weights: Floats) -> Floats:
            return (weights @ table.reshape(len(table), -1)).reshape(-1, *table.shape[1:])

        success = mean_of(self._success[transitions, : len(lengths)], chances)
        if self._settings.fidelity == "product":
            by_policy = policy[:, :, None] * self._following[transitions, : len(lengths)]
            agreement = mean_of(by_policy, beliefs.tally[occupied].T)
            gain = beta * agreement + gamma * success
        else:
            agreement = (beliefs.tally.T + chances @ policy)[:, :, None] / lengths
            gain = beta * agreement + mean_of(
                self._gains[played][transitions, : len(lengths)], chances
            )
        losses = (alpha * lengths / limit + beta + gamma) - gain
        losses[success <= max(0, certainty - 1e-9)] = np.inf

        terms = np.empty((*losses.shape[:2], 4))
        terms[..., 0], terms[..., 3] = lengths[0] / limit, losses[..., 0]
        terms[..., 1], terms[..., 2] = 1 - agreement[..., 0], 1 - success[..., 0]
        onward = losses[..., 1:]
        return Extensions(terms, onward.min(axis=2, initial=np.inf), onward.min(axis=(0, 1)))


def bounds_for(graph: StateGraph, problem: Problem) -> Job[Bounds]:
    """The tables serve every state of the graph, which keeps the latest for each goal."""
    settings = problem.settings
    key = (settings.fidelity, settings.weights, settings.max_actions)
    kept: tuple[object, Bounds] | None = graph.cache.get((Bounds, problem.goal))
    if kept is None or kept[0] != key:
        bounds = Bounds(graph, problem.is_met(graph), settings)
        yield from bounds.fill()
        kept = graph.cache[Bounds, problem.goal] = (key, bounds)
    return kept[1]


class Level(NamedTuple):
    """A batch of sequences that has just been expanded."""

    sequences: Ints
    """(sequences, length)"""
    beliefs: Beliefs
    extended: Extensions


class BranchAndBound:
    def __init__(self, graph: StateGraph, problem: Problem, bounds: Bounds) -> None:
        self._graph, self._start, self._bounds = graph, graph.number(problem.state), bounds
        self._settings, self._longest = problem.settings, problem.longest
        self._probe = np.sin(np.arange(len(graph.states)) ** 2)
        self.best: Actions | None = None
        self.best_loss = inf
        self.lower_bound = 0.0
        self.expansions = 0
        self.answers: list[tuple[Ints, Floats]] = []
        """Batches of the sequences met that are answers, with their terms."""

    @property
    def proved(self) -> bool:
        return self.lower_bound >= self.best_loss - TOLERANCE

    def run(self) -> Job[None]:
        """Yields each Level as its detail."""
        widest = max(1, MAX_BATCH_ENTRIES // len(self._graph.states))
        width = FIRST_WIDTH
        while True:
            set_aside = yield from self._pass(min(width, widest))
            self.lower_bound = max(self.lower_bound, min(set_aside, self.best_loss))
            if self.proved or self.expansions >= self._settings.budget or width >= widest:
                return
            width *= WIDENING

    def _pass(self, width: int) -> Job[float]:
        """Returns the least bound among the sequences that it set aside."""
        settings = self._settings
        beliefs = Beliefs.begun(settings, self._graph.point_mass(self._start)[:, None])
        sequences = np.zeros((1, 0), dtype=np.intp)
        set_aside, longest = inf, self._longest
        for played in range(self._longest):
            extended = self._bounds.extensions(beliefs, played, longest, settings.min_certainty)
            self.expansions += len(sequences)
            self._keep_answers(sequences, extended.terms)
            level = Level(sequences, beliefs, extended)
            yield Progress("Proving", self.expansions, settings.budget, None, level)

            bounds = extended.bounds.ravel().round(12)
            promising = np.flatnonzero(bounds < self.best_loss - TOLERANCE)
            promising = promising[np.argsort(bounds[promising], kind="stable")]
            room = min(width, self._room(played))
            if len(promising) > room:
                set_aside = min(set_aside, bounds[promising[room]])
            if not len(promising := promising[:room]):
                break
            longest = played + 2 + int(np.flatnonzero(extended.by_length < self.best_loss)[-1])
            parents, actions = np.divmod(promising, extended.bounds.shape[1])
            beliefs = self._pushed(beliefs, parents, actions)
            distinct = self._undominated(beliefs)
            beliefs = beliefs.only(distinct)
            sequences = np.column_stack([sequences[parents[distinct]], actions[distinct]])
        return float(set_aside)

    def _room(self, played: int) -> int:
        """What the budget still allows. Until there is an answer, it is spread over the depth."""
        left = max(0, self._settings.budget - self.expansions)
        if self.best is None and left:
            return max(1, left // (self._longest - played))
        return left

    def _keep_answers(self, sequences: Ints, terms: Floats) -> None:
        parents, actions = np.nonzero(np.isfinite(terms[..., 3]))
        if len(parents):
            answers, terms = np.column_stack([sequences[parents], actions]), terms[parents, actions]
            self.answers.append((answers, terms))
            least = terms[:, 3].round(12).argmin()
            if terms[least, 3] < self.best_loss - 1e-12:
                self.best, self.best_loss = tuple(answers[least].tolist()), float(terms[least, 3])

    def _chunks(self, places: Ints) -> Iterator[Ints]:
        """Few enough sequences at a time for the work to stay in the processor's cache."""
        size = max(8, CHUNK_ENTRIES // len(self._graph.states))
        return (places[first : first + size] for first in range(0, len(places), size))

    def _pushed(self, beliefs: Beliefs, parents: Ints, actions: Ints) -> Beliefs:
        after = Beliefs(*(np.empty((len(part), len(parents)), order="F") for part in beliefs))
        for action in set(actions.tolist()):
            for places in self._chunks(np.flatnonzero(actions == action)):
                pushed = beliefs.only(parents[places]).after(self._settings, self._graph, action)
                after.chances[:, places], after.tally[:, places] = pushed
        return after

    def _undominated(self, beliefs: Beliefs) -> Ints:
        """Drop a sequence if another leads to the same distribution and agrees no less."""
        prints = (self._probe @ beliefs.chances).round(11)
        order = np.lexsort((-beliefs.tally.sum(axis=0).round(14), prints))
        leads = np.concatenate([[True], np.diff(prints[order]) != 0])
        leaders = order[leads][leads.cumsum() - 1]
        _, beta, gamma = self._settings.weights
        kept = np.ones(len(order), dtype=bool)
        for places in self._chunks(np.flatnonzero(~leads)):
            ours, theirs = beliefs.only(order[places]), beliefs.only(leaders[places])
            advantage = (beta + gamma) * np.abs(ours.chances - theirs.chances).sum(axis=0)
            advantage += beta * np.maximum(ours.tally - theirs.tally, 0).sum(axis=0)
            # However faint, a state that only the follower reaches could be its way to succeed.
            same_states = ((ours.chances > 0) == (theirs.chances > 0)).all(axis=0)
            kept[order[places]] = ~same_states | (advantage > TOLERANCE)
        return np.flatnonzero(kept)


class _Recorder(Recorder):
    def __init__(self, problem: Problem, graph: StateGraph) -> None:
        super().__init__(NAME, TreeKind.BRANCH_AND_BOUND, graph, problem.state)
        self._weights, self._is_met = problem.settings.weights, problem.is_met(graph)
        self._graph = graph
        self._levels: list[Level] = []

    def record(self, level: Level, best: Actions | None) -> Iterator[None]:
        """Yields now and then, since a level may be long."""
        self._levels[level.sequences.shape[1] :] = [level]
        for row in range(len(level.sequences)):
            if not self.is_full:
                self._add(level, row)
                yield
        if best is not None and best not in self.nodes:
            for length, earlier in enumerate(self._levels):
                matches = (earlier.sequences == best[:length]).all(axis=1)
                self._add(earlier, int(matches.argmax()))
        yield

    def _add(self, level: Level, row: int) -> None:
        tree, graph, prefix = self.tree, self._graph, tuple(level.sequences[row].tolist())
        if not self.is_leaf(prefix):
            return
        terms = level.extended.terms[row].copy()
        answers = np.isfinite(terms[:, 3])
        terms[:, 3] = terms[:, :3] @ self._weights
        shown, first = [], len(tree.node_number)
        for action, is_answer in enumerate(answers):
            chances = graph.push(level.beliefs.chances[:, row], action)
            chances[ENDED] = 0
            shown.append(int((chances * self._is_met if is_answer else chances).argmax()))
        self.expand(prefix, shown, answers, terms, level.extended.bounds[row])
        for child in range(first, len(tree.node_number)):
            least = inf if self.best is None else tree.terms(self.best).loss
            if tree.node_valid[child] and tree.terms(child).loss < least - 1e-12:
                self.best = child
        self.log(self.nodes[prefix])
