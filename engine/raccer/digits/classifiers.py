"""A user's own classifier, as the search needs it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from raccer.core.errors import InputError
from raccer.digits.datasets import DIGITS, Pixels
from raccer.whynot.methods.prototype.objective import Model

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
