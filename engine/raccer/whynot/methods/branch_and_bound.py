"""Lower bounds on the loss of every continuation of a sequence.

They are fast informed bounds: each remaining action may see the state *before* the previous one
was played. A fixed sequence sees nothing, so it can do no better.
"""

from collections.abc import Iterator
from math import inf
from typing import NamedTuple

import numpy as np

from raccer.core.arrays import Bools, Floats, Ints
from raccer.core.jobs import Job, Progress
from raccer.core.settings import Settings
from raccer.simulate.graph import StateGraph, quickest
from raccer.simulate.space import ENDED
from raccer.whynot.problem import Problem
from raccer.whynot.tree import Actions


class Beliefs(NamedTuple):
    """Where some sequences of one length have led, a column for each."""

    chances: Floats
    """(states, sequences)"""
    agreement: Floats
    """For the product (states, sequences): chances times the policy's along the way.

    For the mean (1, sequences): the expected sum of the policy's chances.
    """

    def only(self, sequences: Ints) -> "Beliefs":
        return Beliefs(self.chances[:, sequences], self.agreement[:, sequences])


class Outlook(NamedTuple):
    """Each sequence followed by each action."""

    terms: Floats
    """(sequences, actions, 4): R, F, S and the loss, which is inf if that is no answer."""
    bounds: Floats
    """(sequences, actions): no answer that goes on from there has a lower loss."""
    by_length: Floats
    """The least bound of all with one more action after it, with two more, and so on."""


class Bounds:
    """Tables have the rows of the transitions. Column m is for m further actions after it."""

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
                liked = self._policy[:, :, None] * following[-1][self._row_of]
                following.append(self._one_earlier(liked))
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

    def outlook(self, beliefs: Beliefs, played: int, longest: int, certainty: float) -> Outlook:
        """For answers of up to `longest` actions that succeed with at least this certainty."""
        limit = self._settings.max_actions
        alpha, beta, gamma = self._settings.weights
        lengths = np.arange(played + 1, longest + 1)
        # A few sequences occupy few states. For many, picking those out costs more than it saves.
        few = beliefs.chances.shape[1] <= 100
        occupied = np.flatnonzero(beliefs.chances.any(axis=1)) if few else slice(None)
        chances = beliefs.chances[occupied].T
        transitions, policy = self._row_of[occupied], self._policy[occupied]

        def mean_of(table: Floats, weights: Floats) -> Floats:
            return (weights @ table.reshape(len(table), -1)).reshape(-1, *table.shape[1:])

        success = mean_of(self._success[transitions, : len(lengths)], chances)
        if self._settings.fidelity == "product":
            liked = policy[:, :, None] * self._following[transitions, : len(lengths)]
            agreement = mean_of(liked, beliefs.agreement[occupied].T)
            gain = beta * agreement + gamma * success
        else:
            agreement = (beliefs.agreement.T + chances @ policy)[:, :, None] / lengths
            gain = beta * agreement + mean_of(
                self._gains[played][transitions, : len(lengths)], chances
            )
        losses = (alpha * lengths / limit + beta + gamma) - gain
        losses[success <= max(0, certainty - 1e-9)] = np.inf

        terms = np.empty((*losses.shape[:2], 4))
        terms[..., 0], terms[..., 3] = lengths[0] / limit, losses[..., 0]
        terms[..., 1], terms[..., 2] = 1 - agreement[..., 0], 1 - success[..., 0]
        onward = losses[..., 1:]
        return Outlook(terms, onward.min(axis=2, initial=np.inf), onward.min(axis=(0, 1)))


def bounds_for(graph: StateGraph, problem: Problem) -> Job[Bounds]:
    """The tables serve every state of the graph, which keeps the latest for each goal."""
    settings = problem.settings
    key = (settings.fidelity, settings.weights, settings.max_actions)
    kept: tuple[object, Bounds] | None = graph.cache.get((Bounds, problem.goal))
    if kept is None or kept[0] != key:
        bounds = Bounds(graph, problem.is_goal(graph.greedy), settings)
        yield from bounds.fill()
        kept = graph.cache[Bounds, problem.goal] = (key, bounds)
    return kept[1]


FIRST_WIDTH = 12
WIDENING = 8
MAX_BATCH_ENTRIES = 2**23
"""Caps a pass's width times the number of states, and so its memory."""
CHUNK_ENTRIES = 2**14
TOLERANCE = 1e-7
"""Losses this close count as equal, so a proof holds to within it for each action."""


class Level(NamedTuple):
    """A batch of sequences that has just been expanded."""

    sequences: Ints
    """(sequences, length)"""
    beliefs: Beliefs
    outlook: Outlook


class BranchAndBound:
    def __init__(self, graph: StateGraph, start: int, bounds: Bounds, settings: Settings) -> None:
        self._graph, self._start, self._bounds, self._settings = graph, start, bounds, settings
        self._by_product = settings.fidelity == "product"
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
        chances = self._graph.point_mass(self._start)[:, None]
        beliefs = Beliefs(chances, chances if self._by_product else np.zeros((1, 1)))
        sequences = np.zeros((1, 0), dtype=np.intp)
        set_aside, longest = inf, settings.max_actions
        for played in range(settings.max_actions):
            outlook = self._bounds.outlook(beliefs, played, longest, settings.min_certainty)
            self.expansions += len(sequences)
            self._keep_answers(sequences, outlook.terms)
            level = Level(sequences, beliefs, outlook)
            yield Progress("Proving", self.expansions, settings.budget, None, level)

            bounds = outlook.bounds.ravel().round(12)
            promising = np.flatnonzero(bounds < self.best_loss - TOLERANCE)
            promising = promising[np.argsort(bounds[promising], kind="stable")]
            room = min(width, self._room(played))
            if len(promising) > room:
                set_aside = min(set_aside, bounds[promising[room]])
            if not len(promising := promising[:room]):
                break
            longest = played + 2 + int(np.flatnonzero(outlook.by_length < self.best_loss)[-1])
            parents, actions = np.divmod(promising, outlook.bounds.shape[1])
            beliefs = self._pushed(beliefs, parents, actions)
            distinct = self._undominated(beliefs)
            beliefs = beliefs.only(distinct)
            sequences = np.column_stack([sequences[parents[distinct]], actions[distinct]])
        return float(set_aside)

    def _room(self, played: int) -> int:
        """What the budget still allows. Until there is an answer, it is spread over the depth."""
        left = max(0, self._settings.budget - self.expansions)
        if self.best is None and left:
            return max(1, left // (self._settings.max_actions - played))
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
        graph = self._graph
        after = Beliefs(*(np.empty((len(part), len(parents)), order="F") for part in beliefs))
        for action in set(actions.tolist()):
            liking = graph.policy[:, action]
            for places in self._chunks(np.flatnonzero(actions == action)):
                chances, agreement = beliefs.only(parents[places])
                after.chances[:, places] = graph.push(chances, action)
                if self._by_product:
                    after.agreement[:, places] = graph.push(agreement * liking[:, None], action)
                else:
                    after.agreement[:, places] = agreement + liking @ chances
        if self._by_product:
            after.agreement[ENDED] = 0
        return after

    def _undominated(self, beliefs: Beliefs) -> Ints:
        """Drop a sequence if another leads to the same distribution and agrees no less."""
        prints = (self._probe @ beliefs.chances).round(11)
        order = np.lexsort((-beliefs.agreement.sum(axis=0).round(14), prints))
        leads = np.concatenate([[True], np.diff(prints[order]) != 0])
        leaders = order[leads][leads.cumsum() - 1]
        _, beta, gamma = self._settings.weights
        kept = np.ones(len(order), dtype=bool)
        for places in self._chunks(np.flatnonzero(~leads)):
            ours, theirs = beliefs.only(order[places]), beliefs.only(leaders[places])
            advantage = (beta + gamma) * np.abs(ours.chances - theirs.chances).sum(axis=0)
            advantage += beta * np.maximum(ours.agreement - theirs.agreement, 0).sum(axis=0)
            # However faint, a state that only the follower reaches could be its way to succeed.
            same_states = ((ours.chances > 0) == (theirs.chances > 0)).all(axis=0)
            kept[order[places]] = ~same_states | (advantage > TOLERANCE)
        return np.flatnonzero(kept)
