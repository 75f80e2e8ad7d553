"""What a search on a digit gives, and what there is to watch on the way."""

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
    """The original if it reads as the target already. The last iterate if none was valid."""
    probabilities: Floats
    """Of each digit, for the counterfactual."""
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

    def text(self, value: float) -> str:
        return f"{value:#.3g}".rstrip(".")


DIGIT_METRICS = (
    DigitMetric("gain", "Gain ↑", "How much the target's probability rose."),
    DigitMetric("realism", "Realism ↓", "How badly an autoencoder of all digits rebuilds it."),
    DigitMetric("actionability", "Actionability ↓", "The sum of the changes to its pixels."),
    DigitMetric("im1", "IM1 ↓", "Below 1, it is more like the target than the original digit."),
    DigitMetric("im2", "IM2 ↓", "How differently the target's and all digits' judges rebuild it."),
)


class Scene(NamedTuple):
    """What stays fixed while one encoder searches."""

    prototype: Pixels
    """Decoded."""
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
