"""The prototype search on batches of digits."""

import threading
import time
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from raccer.core.errors import InputError
from raccer.core.jobs import Job, timed
from raccer.digits.datasets import SIDE, Labelled, Pixels
from raccer.digits.metrics import image_metrics
from raccer.digits.networks import Networks
from raccer.digits.results import ENCODERS, DigitResult, Encoder
from raccer.storage.weights import read_weights
from raccer.whynot.methods.prototype.descent import descend
from raccer.whynot.methods.prototype.networks import Autoencoder, restored
from raccer.whynot.methods.prototype.objective import (
    PAPER,
    Attempt,
    Model,
    Objective,
    nearest_of_class,
)

STEPS = 60
ATTEMPTS = (PAPER, Attempt(10, 2), Attempt(100, 4), Attempt(1000, 8))
BATCH = 16
"""Larger batches outgrow the processor's cache, and are slower for each image."""
_LOADING = threading.Lock()


class Explainer(NamedTuple):
    networks: Networks
    images: Tensor
    """The known digits, of which prototypes are made."""
    codes: dict[Encoder, Tensor]
    model: Model
    labels: Tensor
    """What the model reads in each known digit."""

    def explaining(self, model: Model) -> "Explainer":
        return self._replace(model=model, labels=in_batches(model.logits, self.images).argmax(1))

    def autoencoder(self, encoder: Encoder) -> Autoencoder:
        return self.networks.supervised if encoder == "supervised" else self.networks.plain

    def predict(self, images: Pixels) -> list[int]:
        return in_batches(self.model.logits, as_batch(images)).argmax(1).tolist()

    def neighbours(self, originals: Tensor, targets: Sequence[int], encoder: Encoder) -> Tensor:
        for target in set(targets) - set(self.labels.tolist()):
            raise InputError(
                f"The classifier reads none of {len(self.labels):,} known digits as {target}, so "
                "there is no prototype. It must take pixels from 0 to 1, with ink 1 on paper 0."
            )
        codes = self.autoencoder(encoder).encoder(originals)
        return nearest_of_class(codes, torch.tensor(targets), self.codes[encoder], self.labels)

    def problem(self, images: Pixels, targets: Sequence[int], encoder: Encoder) -> Objective:
        originals, autoencoder = as_batch(images), self.autoencoder(encoder)
        codes = self.codes[encoder][self.neighbours(originals, targets, encoder)]
        return Objective(self.model, autoencoder, originals, torch.tensor(targets), codes)

    def search(
        self,
        images: Pixels,
        targets: Sequence[int],
        encoder: Encoder,
        closest: bool = False,
        steps: int = STEPS,
    ) -> Job[list[DigitResult]]:
        """Each result's seconds are its share of the batch's, without the time spent paused."""
        started = time.perf_counter()
        problem = self.problem(images, targets, encoder)
        has_hinge = self.model.has_gradient or problem.autoencoder.head is not None
        preparing = time.perf_counter() - started
        job = descend(problem, ATTEMPTS if has_hinge else [PAPER], steps, closest)
        answers, descending = yield from timed(job)
        seconds = (preparing + descending) / len(targets)
        return [
            self._result(original[None], image[None], target, encoder, seconds)
            for original, image, target in zip(
                problem.originals, answers.items, targets, strict=True
            )
        ]

    @torch.no_grad()
    def _result(
        self, original: Tensor, image: Tensor, target: int, encoder: Encoder, seconds: float
    ) -> DigitResult:
        before, after = (self.model.logits(x)[0].double().softmax(0) for x in (original, image))
        predicted = int(before.argmax())
        return DigitResult(
            encoder=encoder,
            original=original[0, 0].numpy(),
            counterfactual=image[0, 0].numpy(),
            probabilities=after.numpy(),
            predicted=predicted,
            target=target,
            valid=int(after.argmax()) == target,
            gain=float(after[target] - before[target]),
            **image_metrics(self.networks, original, image, predicted, target),
            seconds=seconds,
        )


def load_explainer(path: Path) -> Explainer:
    # Each stroke in the window starts a job, and all would encode the known digits at once.
    with _LOADING:
        return _load(path.resolve(), path.stat().st_mtime_ns if path.exists() else 0)


@lru_cache(maxsize=2)
def _load(path: Path, _modified: int) -> Explainer:
    weights = read_weights(path, "digits")
    try:
        networks = restored(Networks(), weights.tensors)
        images = as_batch(Labelled(weights.tensors["images"], weights.tensors["labels"]).pixels)
    except (KeyError, RuntimeError):
        raise InputError(f"{path.name} lacks the networks of `raccer train digits`.") from None
    codes = {
        encoder: in_batches(getattr(networks, encoder).encoder, images) for encoder in ENCODERS
    }
    labels = in_batches(networks.classifier, images).argmax(1)
    return Explainer(networks, images, codes, Model(networks.classifier, has_gradient=True), labels)


def as_batch(images: Pixels) -> Tensor:
    return torch.tensor(images).view(-1, 1, SIDE, SIDE)


@torch.no_grad()
def in_batches(network: Callable[[Tensor], Tensor], images: Tensor) -> Tensor:
    return torch.cat([network(batch) for batch in images.split(BATCH)])
