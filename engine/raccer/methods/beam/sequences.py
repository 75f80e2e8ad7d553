"""Batches of action sequences of one length, with their terms and a bound on what follows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from raccer.core.agent import softmax
from raccer.core.arrays import Bools, Floats, Ints
from raccer.core.jobs import Job
from raccer.dynamics.problem import Problem
from raccer.dynamics.stepping import Nodes, Stepper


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
