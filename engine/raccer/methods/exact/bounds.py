"""Lower bounds on the loss of every continuation of a sequence.

They are fast informed bounds: each remaining action may see the state *before* the previous one
was played. A fixed sequence sees nothing, so it can do no better.
"""

from typing import NamedTuple

import numpy as np

from raccer.core.arrays import Bools, Floats, Ints
from raccer.core.jobs import Job, Progress
from raccer.core.settings import Settings
from raccer.dynamics.graph import StateGraph, quickest
from raccer.dynamics.problem import Problem
from raccer.dynamics.space import ENDED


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
