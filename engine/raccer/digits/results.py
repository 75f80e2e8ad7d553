"""What a search on a digit gives, and what there is to watch on the way."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from raccer.core.arrays import Floats
from raccer.digits.datasets import Bytes, Pixels

Encoder = Literal["supervised", "plain"]
ENCODERS: tuple[Encoder, ...] = ("supervised", "plain")
TERMS = ("Hinge", "L1", "L2", "Reconstruction", "Prototype")


@dataclass(frozen=True, kw_only=True, eq=False)
class DigitResult:
    encoder: Encoder
    original: Pixels
    """28×28, with ink 1 on paper 0, as the classifier saw it."""
    counterfactual: Pixels
    """The answer. If the original reads as the target, the original; if no iterate was valid, the
    last one."""
    probabilities: Floats
    """The classifier's probability of each digit, for the counterfactual."""
    predicted: int
    """What the classifier reads in the original."""
    target: int
    valid: bool
    gain: float
    realism: float
    actionability: float
    im1: float
    im2: float
    seconds: float


class DigitMetric(NamedTuple):
    field: str
    label: str
    meaning: str


DIGIT_METRICS = (
    DigitMetric("gain", "Gain ↑", "How much the target's probability rose."),
    DigitMetric("realism", "Realism ↓", "How badly an autoencoder of all digits rebuilds it."),
    DigitMetric("actionability", "Actionability ↓", "The sum of the changes to its pixels."),
    DigitMetric(
        "im1", "IM1 ↓", "Below 1 if it looks more like the target than like the old digit."
    ),
    DigitMetric(
        "im2",
        "IM2 ↓",
        "How far apart two autoencoders rebuild it: the target digit's, and that of all digits.",
    ),
)


def metric_rows(results: Sequence[DigitResult | None]) -> list[list[str]]:
    """The body of a table, with a column for each result."""

    def text(result: DigitResult | None, field: str) -> str:
        if isinstance(value := getattr(result, field, None), bool):
            return "yes" if value else "no"
        return "–" if value is None else f"{value:#.3g}".rstrip(".")

    labels = {"valid": "Valid"} | {metric.field: metric.label for metric in DIGIT_METRICS}
    return [[label, *(text(each, field) for each in results)] for field, label in labels.items()]


class Scene(NamedTuple):
    """What stays fixed while one encoder searches."""

    prototype: Pixels
    """The prototype's code, decoded into an image."""
    neighbours: Pixels
    """(K, 28, 28), nearest first."""
    points: Floats
    """(known digits, 2): their codes, on the two principal axes."""
    labels: Bytes
    prototype_point: Floats
    neighbour_points: Floats


class View(NamedTuple):
    """One encoder's search after a step. No array is changed afterwards."""

    scene: Scene
    image: Pixels
    probabilities: Floats
    terms: Floats
    """In the order of TERMS, each with its weight."""
    point: Floats
