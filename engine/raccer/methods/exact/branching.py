"""Anytime branch and bound over sequences of actions.

Each pass extends the most promising sequences one length at a time, a whole batch at once. It
cuts those whose bound is no better than the best answer, and sets aside those beyond its width. A
pass that set aside nothing promising is a proof. Otherwise a wider one follows.
"""

from math import inf
from typing import NamedTuple

import numpy as np

from raccer.methods.exact.bounds import Beliefs, Bounds, Outlook
from raccer.properties.graph import StateGraph
from raccer.properties.space import ENDED
from raccer.types.arrays import Floats, Ints
from raccer.types.jobs import Job, Progress
from raccer.types.settings import Settings
from raccer.types.tree import Actions

FIRST_WIDTH = 12
WIDENING = 8
MAX_BATCH_ENTRIES = 2**23
"""Caps a pass's width times the number of states, and so its memory."""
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
        set_aside = inf
        for played in range(settings.max_actions):
            outlook = self._bounds.outlook(beliefs, played, settings.min_certainty)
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
            parents, actions = np.divmod(promising, outlook.bounds.shape[1])
            beliefs = self._pushed(beliefs, parents, actions)
            distinct = self._undominated(beliefs)
            beliefs = Beliefs(beliefs.chances[:, distinct], beliefs.agreement[:, distinct])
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

    def _pushed(self, beliefs: Beliefs, parents: Ints, actions: Ints) -> Beliefs:
        graph = self._graph
        chances, agreement = beliefs.chances[:, parents], beliefs.agreement[:, parents]
        for action in set(actions.tolist()):
            playing, liking = np.flatnonzero(actions == action), graph.policy[:, action]
            before = chances[:, playing]
            chances[:, playing] = graph.push(before, action)
            if self._by_product:
                agreement[:, playing] = graph.push(agreement[:, playing] * liking[:, None], action)
            else:
                agreement[0, playing] += liking @ before
        if self._by_product:
            agreement[ENDED] = 0
        return Beliefs(chances, agreement)

    def _undominated(self, beliefs: Beliefs) -> Ints:
        """Drop a sequence if another leads to the same distribution and agrees no less."""
        chances, agreement = beliefs
        prints = (self._probe @ chances).round(11)
        order = np.lexsort((-agreement.sum(axis=0).round(14), prints))
        leads = np.concatenate([[True], np.diff(prints[order]) != 0])
        leaders, followers = order[leads][leads.cumsum() - 1][~leads], order[~leads]
        _, beta, gamma = self._settings.weights
        ours, theirs = chances[:, followers], chances[:, leaders]
        advantage = (beta + gamma) * np.abs(ours - theirs).sum(axis=0)
        advantage += beta * (agreement[:, followers] - agreement[:, leaders]).clip(0).sum(axis=0)
        # However faint, a state that only the follower reaches could be its way to succeed.
        same_states = ((ours > 0) == (theirs > 0)).all(axis=0)
        kept = np.ones(len(order), dtype=bool)
        kept[followers[same_states & (advantage <= TOLERANCE)]] = False
        return np.flatnonzero(kept)
