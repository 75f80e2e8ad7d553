"""Anytime branch and bound over sequences of actions.

Each pass extends the most promising sequences one length at a time, a whole batch at once. It
cuts those whose bound is no better than the best answer, and sets aside those beyond its width. A
pass that set aside nothing promising is a proof. Otherwise a wider one follows.
"""

from collections.abc import Iterator
from math import inf
from typing import NamedTuple

import numpy as np

from raccer.core.arrays import Floats, Ints
from raccer.core.jobs import Job, Progress
from raccer.core.settings import Settings
from raccer.core.tree import Actions
from raccer.dynamics.graph import StateGraph
from raccer.dynamics.space import ENDED
from raccer.methods.exact.bounds import Beliefs, Bounds, Outlook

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
