from numbers import Integral, Real
from typing import Literal

from msgspec import Struct
from msgspec.structs import force_setattr

from raccer.types.errors import InputError

Fidelity = Literal["product", "mean"]

LIMITS = {
    "iterations": (1, 20_000),
    "max_actions": (1, 50),
    "simulations": (1, 1_000),
    "budget": (1, 1_000_000),
    "seed": (0, 2**31 - 1),
}
MAX_WEIGHT = 1_000


class Settings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """How to search. The defaults are the paper's, except that scores are exact where possible."""

    fidelity: Fidelity = "product"
    weights: tuple[float, float, float] = (1.0, 1.0, 1.0)
    """Of reachability, fidelity and uncertainty."""
    iterations: int = 300
    max_actions: int = 20
    simulations: int | None = None
    """Estimate scores from this many runs, even where they could be exact."""
    min_certainty: float = 0.0
    budget: int = 20_000
    """The most sequences that the exact search expands."""
    seed: int = 0

    def __post_init__(self) -> None:
        if self.fidelity not in ("product", "mean"):
            raise InputError(f"Fidelity is 'product' or 'mean', not {self.fidelity!r}.")
        if len(self.weights) != 3 or not all(_within(w, 0, MAX_WEIGHT) for w in self.weights):
            raise InputError(
                f"Weights are three numbers from 0 to {MAX_WEIGHT:,}, for reachability, fidelity "
                f"and uncertainty, not {self.weights}. The paper's −1,−1,−1 is 1,1,1 here."
            )
        if not any(self.weights):
            raise InputError("At least one of the weights must be above 0.")
        if not _within(self.min_certainty, 0, 1):
            raise InputError(f"Min certainty is a chance from 0 to 1, not {self.min_certainty!r}.")
        force_setattr(self, "weights", tuple(map(float, self.weights)))
        force_setattr(self, "min_certainty", float(self.min_certainty))
        for name, (least, most) in LIMITS.items():
            value = getattr(self, name)
            if value is None and name == "simulations":
                continue
            if not isinstance(value, Integral) or not _within(value, least, most):
                raise InputError(
                    f"{name.replace('_', ' ').capitalize()} must be a whole number from {least} "
                    f"to {most:,}, not {value!r}."
                )
            force_setattr(self, name, int(value))


def _within(value: object, least: float, most: float) -> bool:
    return isinstance(value, Real) and least <= float(value) <= most
