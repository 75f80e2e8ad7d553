"""The search that serves states and digits alike: FISTA with a backtracking step size."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from raccer.core.jobs import Job, Progress
from raccer.whynot.methods.prototype.objective import BETA, Attempt, Evaluation, Objective, row_sums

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
