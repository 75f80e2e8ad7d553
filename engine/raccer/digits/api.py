"""Explaining a digit, and training the networks for it. Importing this does not import torch."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from raccer.core.errors import InputError
from raccer.core.jobs import Job, Progress, finish
from raccer.digits.datasets import (
    DIGITS,
    Labelled,
    Pixels,
    as_digit,
    mlxtend_digits,
    read_digit,
    read_digits,
)
from raccer.digits.results import ENCODERS, DigitResult, Encoder
from raccer.storage.commands import command_line
from raccer.storage.disk import save_or_rescue
from raccer.storage.weights import read_weights, write_weights
from raccer_assets import MODELS

BUNDLED = MODELS / "digits" / "digits.safetensors"
CREDIT = "Digits from MNIST, by Yann LeCun, Corinna Cortes and Christopher Burges (CC BY-SA 3.0)."
TRAINING_STEPS = 4_000


def explain_digit(
    image: str | PathLike[str] | ArrayLike,
    target: int,
    classifier: Callable[[Any], Any] | None = None,
    *,
    encoder: Encoder = "supervised",
    closest: bool = False,
) -> DigitResult:
    """Change an image of a digit until a classifier reads it as `target`.

    `image` is a file, an array or a Pillow image, of any size, dark on light or light on dark.

    `classifier` is a torch module from (rows, 1, 28, 28) to logits or probabilities, or a function
    from a numpy array (rows, 28, 28) to probabilities. Either gets ink as 1 on paper of 0. The
    default is the bundled one.

    `closest` asks for the valid iterate nearest to the image, instead of the one of least loss.
    """
    _check_target(target)
    if encoder not in ENCODERS:
        raise InputError(f"The encoder is 'supervised' or 'plain', not {encoder!r}.")
    digit = read_digit(Path(image)) if isinstance(image, str | PathLike) else as_digit(image)
    from raccer.digits.search import as_model, load_explainer
    from raccer.whynot.networks import one_thread

    with one_thread(), ExitStack() as stack:
        explainer = load_explainer(BUNDLED)
        if classifier is not None:
            explainer = explainer.explaining(stack.enter_context(as_model(classifier)))
        return finish(explainer.search(digit, [int(target)], encoder, closest))[0]


def compare_encoders(
    digit: Pixels, target: int, closest: bool = False, models: Path = BUNDLED
) -> Job[dict[Encoder, DigitResult]]:
    """Search with both encoders in lockstep, from what `as_digit` or `read_digit` gave.

    The first event is for loading. Each later event's detail has a `View` for each encoder, from
    step 0. A search that has ended keeps its last view while the other goes on.
    """
    _check_target(target)
    yield Progress("Loading torch", 0, 1)
    from raccer.digits.search import load_explainer, side_by_side
    from raccer.whynot.networks import one_thread

    with one_thread():
        return (yield from side_by_side(load_explainer(models), digit, int(target), closest))


def _check_target(target: object) -> None:
    if not isinstance(target, Integral) or not 0 <= int(target) < DIGITS:
        raise InputError(f"The target is a digit from 0 to 9, not {target!r}.")


def sample_digits() -> Pixels:
    """(10, 28, 28): a training image of each digit, in order. Show CREDIT with them."""
    tensors = read_weights(BUNDLED, "digits").tensors
    known = Labelled(tensors["images"], tensors["labels"])
    return known.pixels[[np.argmax(known.labels == digit) for digit in range(DIGITS)]]


def train_models(data: Path | None, out: Path, steps: int, seed: int) -> Job[None]:
    digits = (read_digits(data, "train") if data else mlxtend_digits()).for_training()
    yield Progress("Loading torch", 0, steps)
    from raccer.digits.training import train

    weights = yield from train(digits, steps, seed)
    source = ["--data", data.resolve().name] if data else []
    command = ["raccer", "train", "digits", *source, "--steps", str(steps), "--seed", str(seed)]
    notes = {"command": command_line(command), "seed": str(seed)}
    weights = replace(weights, notes=notes if data else notes | {"credit": CREDIT})
    save_or_rescue(out, lambda path: write_weights(path, weights))
