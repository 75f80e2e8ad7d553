"""The prototype search on digits: in batches, or step by step to be watched."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from raccer.core.arrays import Floats
from raccer.core.errors import InputError
from raccer.core.jobs import Job, Progress, timed
from raccer.digits.datasets import DIGITS, SIDE, Labelled, Pixels
from raccer.digits.networks import Networks, image_metrics
from raccer.digits.results import ENCODERS, DigitResult, Encoder, Scene, View
from raccer.storage.weights import read_weights
from raccer.whynot.methods.descent import (
    PAPER,
    Attempt,
    Model,
    Objective,
    Step,
    descend,
    nearest_of_class,
)
from raccer.whynot.networks import Autoencoder, restored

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


def side_by_side(
    explainer: Explainer, digit: Pixels, target: int, closest: bool
) -> Job[dict[Encoder, DigitResult]]:
    running = {name: explainer.search(digit, [target], name, closest) for name in ENCODERS}
    maps = {name: _Map(explainer, digit, target, name) for name in ENCODERS}
    views: dict[Encoder, View] = {}
    results: dict[Encoder, DigitResult] = {}
    while True:
        for name, job in list(running.items()):
            try:
                progress = next(job)
            except StopIteration as stop:
                [results[name]] = stop.value
                del running[name]
            else:
                assert isinstance(progress.detail, Step)
                views[name] = maps[name].view(progress.detail)
        if not running:
            return {name: results[name] for name in ENCODERS}
        yield Progress(progress.label, progress.done, progress.total, detail=dict(views))


class _Map:
    """One encoder's codes, seen along their two principal axes."""

    def __init__(self, explainer: Explainer, digit: Pixels, target: int, encoder: Encoder) -> None:
        codes = explainer.codes[encoder]
        self._centre = codes.mean(0)
        self._axes = torch.linalg.eigh(codes.T.cov()).eigenvectors[:, [-1, -2]]
        [nearest] = explainer.neighbours(as_batch(digit), [target], encoder)
        prototype = codes[nearest].mean(0)
        decoded = explainer.autoencoder(encoder).decoder(prototype[None])
        self._scene = Scene(
            prototype=decoded.clamp(0, 1).reshape(SIDE, SIDE).numpy(),
            neighbours=explainer.images[nearest, 0].numpy(),
            points=self._place(codes),
            labels=explainer.labels.byte().numpy(),
            prototype_point=self._place(prototype),
            neighbour_points=self._place(codes[nearest]),
        )

    def _place(self, codes: Tensor) -> Floats:
        points: Floats = ((codes - self._centre) @ self._axes).double().numpy()
        return points

    def view(self, step: Step) -> View:
        return View(
            scene=self._scene,
            image=step.items[0, 0].numpy(),
            probabilities=step.probabilities[0].double().numpy(),
            terms=step.terms[0].double().numpy(),
            point=self._place(step.codes[0]),
        )


LEAST_PROBABILITY = 1e-30


@contextmanager
def as_model(classifier: nn.Module | Callable[[Pixels], ArrayLike]) -> Iterator[Model]:
    """A torch module is put in evaluation mode, and its modes are restored afterwards."""
    if not callable(classifier):
        raise InputError(
            "A classifier is a torch module, or a function such as model.predict_proba, not "
            f"{type(classifier).__name__}."
        )
    if not isinstance(classifier, nn.Module):
        yield Model(lambda images: _function_logits(classifier, images), has_gradient=False)
        return
    modes = {layer: layer.training for layer in classifier.modules()}
    classifier.eval()
    try:
        yield Model(lambda images: _module_logits(classifier, images), has_gradient=True)
    finally:
        for layer, training in modes.items():
            layer.training = training


def _module_logits(module: nn.Module, images: Tensor) -> Tensor:
    try:
        # A copy, since a module may normalise its input in place.
        scores = module(images.to(next(module.parameters(), images), copy=True))
    except RuntimeError as error:
        raise InputError(
            f"The classifier fails on a batch {tuple(images.shape)}: {error}"
        ) from error
    if not isinstance(scores, Tensor):
        raise InputError(f"The classifier must return a tensor, not {type(scores).__name__}.")
    scores = _checked(scores.to(images), len(images))
    return scores.clamp(min=LEAST_PROBABILITY).log() if _are_probabilities(scores) else scores


def _function_logits(function: Callable[[Pixels], ArrayLike], images: Tensor) -> Tensor:
    answer = function(images[:, 0].numpy().copy())
    try:
        scores = torch.tensor(np.asarray(answer), dtype=torch.float32)
    except (TypeError, ValueError) as error:
        raise InputError(f"The classifier must return an array of numbers: {error}") from None
    if not _are_probabilities(_checked(scores, len(images))):
        raise InputError("The classifier must return probabilities, which sum to 1 in each row.")
    return scores.clamp(min=LEAST_PROBABILITY).log()


def _checked(scores: Tensor, rows: int) -> Tensor:
    if scores.shape != (rows, DIGITS):
        raise InputError(
            f"For {rows} images the classifier must return shape {(rows, DIGITS)}, not "
            f"{tuple(scores.shape)}."
        )
    if not scores.isfinite().all():
        raise InputError("The classifier returned numbers that are not finite.")
    return scores


def _are_probabilities(scores: Tensor) -> bool:
    return bool((scores >= 0).all() and ((scores.sum(1) - 1).abs() < 1e-2).all())
