"""What the search minimises, with the weights of Van Looveren and Klaise."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from raccer.whynot.methods.prototype.networks import Autoencoder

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
