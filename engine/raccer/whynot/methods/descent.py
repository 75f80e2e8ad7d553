"""The prototype search that serves states and digits alike.

The objective has the weights of Van Looveren and Klaise. FISTA minimises it, with backtracking.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from raccer.core.jobs import Job, Progress
from raccer.whynot.networks import Autoencoder

NEIGHBOURS = 5
BETA, GAMMA, THETA = 0.1, 100.0, 100.0


class Attempt(NamedTuple):
    """The paper's c, κ and K."""

    hinge_weight: float
    margin: float
    neighbours: int = NEIGHBOURS


PAPER = Attempt(1, 0)


class Model(NamedTuple):
    """The classifier being explained."""

    logits: Callable[[Tensor], Tensor]
    has_gradient: bool


class Evaluation(NamedTuple):
    terms: Tensor
    """(rows, 5): hinge, L1, L2, reconstruction and prototype, each with its weight."""
    codes: Tensor
    logits: Tensor | None
    """Those that the hinge was taken on."""

    @property
    def smooth_loss(self) -> Tensor:
        """All but the L1 term, which the search handles by shrinking."""
        return self.terms[:, 0] + self.terms[:, 2:].sum(1)


@dataclass(frozen=True)
class Objective:
    """A batch of searches, one in each row. Features lie between 0 and 1."""

    model: Model
    autoencoder: Autoencoder
    originals: Tensor
    targets: Tensor
    neighbour_codes: Tensor
    """(rows, NEIGHBOURS, code), nearest first."""
    decode: Callable[[Tensor], Tensor] | None = None
    """Turns an iterate into what is judged, where that differs."""
    attempt: Attempt = PAPER

    @cached_property
    def prototypes(self) -> Tensor:
        return self.neighbour_codes[:, : self.attempt.neighbours].mean(1)

    def only(self, rows: Tensor, attempt: Attempt) -> "Objective":
        return replace(
            self,
            originals=self.originals[rows],
            targets=self.targets[rows],
            neighbour_codes=self.neighbour_codes[rows],
            attempt=attempt,
        )

    def evaluate(self, items: Tensor) -> Evaluation:
        codes, change = self.autoencoder.encoder(items), items - self.originals
        head = self.autoencoder.head
        if self.model.has_gradient:
            logits: Tensor | None = self.model.logits(items)
        else:
            logits = None if head is None else head(codes)
        terms = [
            self.attempt.hinge_weight * self._hinge(logits),
            BETA * row_sums(change.abs()),
            row_sums(change.square()),
            GAMMA * row_sums((items - self.autoencoder.decoder(codes)).square()),
            THETA * row_sums((codes - self.prototypes).square()),
        ]
        return Evaluation(torch.stack(terms, 1), codes, logits)

    def _hinge(self, logits: Tensor | None) -> Tensor:
        """On log-probabilities, which keep their gradient where the softmax saturates."""
        if logits is not None:
            wanted = self.targets[:, None]
            rival = logits.scatter(1, wanted, -torch.inf).amax(1)
            shortfall = rival - logits.gather(1, wanted)[:, 0] + self.attempt.margin
            # Once no row falls short, the way back through the classifier is spared.
            if (shortfall > 0).any():
                return shortfall.relu()
        return torch.zeros(len(self.targets))


def nearest_of_class(codes: Tensor, targets: Tensor, known_codes: Tensor, labels: Tensor) -> Tensor:
    """(rows, NEIGHBOURS) indices of known items. A class with fewer items repeats them."""
    chosen = []
    for code, target in zip(codes, targets, strict=True):
        members = (labels == target).nonzero()[:, 0]
        order = (known_codes[members] - code).square().sum(1).argsort(stable=True)
        chosen.append(members[order[torch.arange(NEIGHBOURS) % len(order)]])
    return torch.stack(chosen)


def row_sums(values: Tensor) -> Tensor:
    return values.flatten(1).sum(1)


FIRST_RATE, LEAST_RATE = 1e-3, 1e-6
GROWTH, BACKTRACK = 1.05, 0.5


class Step(NamedTuple):
    """Where the rows that are still searching stand. No tensor is changed afterwards."""

    items: Tensor
    probabilities: Tensor
    terms: Tensor
    codes: Tensor


class Answers(NamedTuple):
    items: Tensor
    """The chosen iterate of each row, or its last one if none was valid."""
    valid: Tensor


def descend(
    objective: Objective, attempts: Sequence[Attempt], steps: int, closest: bool = False
) -> Job[Answers]:
    """Choose the valid iterate of least loss, or the closest. Progress carries each `Step`.

    Rows that fail in one attempt start again in the next. A row that is valid as it is, stays.
    """
    step = _judged(objective, objective.originals)
    chosen, least = step.items.clone(), _cost(step, objective.targets, closest)
    yield Progress("Searching", 0, steps, float(step.terms.sum()), step)
    for number, attempt in enumerate(attempts):
        rows = least.isinf().nonzero()[:, 0]
        if not len(rows):
            break
        part = objective.only(rows, attempt)
        iterates, total = _steps(part), (number + 1) * steps
        for done in range(number * steps + 1, total + 1):
            step = next(iterates)
            cost = _cost(step, part.targets, closest)
            better = cost <= least[rows]
            chosen[rows[better]], least[rows[better]] = step.items[better], cost[better]
            yield Progress("Searching", done, total, float(step.terms.sum()), step)
    return Answers(chosen, least.isfinite())


def _steps(objective: Objective) -> Iterator[Step]:
    step = None
    for items, evaluation in _fista(objective):
        if objective.decode is None:
            step = _judged(objective, items, evaluation)
        else:
            decoded = objective.decode(items)
            # Most iterates decode as the one before did.
            if step is None or not decoded.equal(step.items):
                step = _judged(objective, decoded)
        yield step


def _cost(step: Step, targets: Tensor, closest: bool) -> Tensor:
    """Infinite where the step is not valid. A valid one has no hinge, whatever the head says."""
    _, l1, l2, reconstruction, prototype = step.terms.T
    cost: Tensor = l1 + l2 if closest else l1 + l2 + reconstruction + prototype
    return cost.where(step.probabilities.argmax(1) == targets, torch.inf)


@torch.no_grad()
def _judged(objective: Objective, items: Tensor, evaluation: Evaluation | None = None) -> Step:
    evaluation = evaluation or objective.evaluate(items)
    logits = evaluation.logits if objective.model.has_gradient else objective.model.logits(items)
    assert logits is not None
    return Step(items, logits.softmax(1), evaluation.terms, evaluation.codes)


def _fista(objective: Objective) -> Iterator[tuple[Tensor, Evaluation]]:
    """Each trial of a step size counts as a step, so that no row of a batch waits for another."""
    originals = current = ahead = objective.originals
    each_row = (len(originals),) + (1,) * (originals.ndim - 1)
    rate, taken = torch.full(each_row, FIRST_RATE), torch.zeros(each_row)
    while True:
        loss, gradient = _loss_and_gradient(objective, ahead)
        change = ahead - rate * gradient - originals
        trial = (originals + change - change.clamp(-rate * BETA, rate * BETA)).clamp(0, 1)
        with torch.no_grad():
            evaluation = objective.evaluate(trial)
        yield trial, evaluation

        move = trial - ahead
        promised = loss + row_sums(move * (gradient + move / (2 * rate)))
        # At the kink of a ReLU or of the hinge, no step size may keep the promise.
        accepted = (evaluation.smooth_loss <= promised).view(each_row) | (rate <= LEAST_RATE)
        ahead = torch.where(accepted, trial + taken / (taken + 3) * (trial - current), ahead)
        current = torch.where(accepted, trial, current)
        rate, taken = rate * torch.where(accepted, GROWTH, BACKTRACK), taken + accepted


@torch.enable_grad()
def _loss_and_gradient(objective: Objective, items: Tensor) -> tuple[Tensor, Tensor]:
    items = items.detach().requires_grad_()
    loss = objective.evaluate(items).smooth_loss
    return loss.detach(), torch.autograd.grad(loss.sum(), items)[0]
