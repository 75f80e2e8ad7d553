"""`explain_digit` for Python, and `compare_encoders` for the window and the command line."""

from collections.abc import Callable
from contextlib import ExitStack
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from raccer.core.errors import InputError
from raccer.core.jobs import Job, Progress, finish
from raccer.digits.datasets import DIGITS, Pixels
from raccer.digits.images import as_digit, read_digit
from raccer.digits.models import BUNDLED
from raccer.digits.results import ENCODERS, DigitResult, Encoder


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
    from raccer.digits.classifiers import as_model
    from raccer.digits.search import load_explainer
    from raccer.whynot.methods.prototype.networks import one_thread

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
    from raccer.digits.search import load_explainer
    from raccer.digits.watching import side_by_side
    from raccer.whynot.methods.prototype.networks import one_thread

    with one_thread():
        return (yield from side_by_side(load_explainer(models), digit, int(target), closest))


def _check_target(target: object) -> None:
    if not isinstance(target, Integral) or not 0 <= int(target) < DIGITS:
        raise InputError(f"The target is a digit from 0 to 9, not {target!r}.")
