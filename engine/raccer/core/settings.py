"""The search options. Each one's name, range and help stand here, and nowhere else."""

from enum import IntEnum
from numbers import Integral, Real
from typing import Annotated, Final, Literal, NamedTuple, get_type_hints

from msgspec import Struct
from msgspec.structs import force_setattr, replace

from raccer.core.errors import InputError

Fidelity = Literal["product", "mean"]
AUTO: Final = "auto"


class Unstated(IntEnum):
    """A default that can be told from the same number when a user gives it."""

    MAX_ACTIONS = 20
    SECONDS = 30

    __repr__ = int.__repr__


class Setting(NamedTuple):
    """What the command line, the window and the checks know of one option."""

    help: str
    metavar: str
    least: float = 0
    most: float = 0
    whole: bool = False

    @property
    def limits(self) -> tuple[int, int]:
        return int(self.least), int(self.most)

    def holds(self, value: object) -> bool:
        kind = Integral if self.whole else Real
        return isinstance(value, kind) and self.least <= float(value) <= self.most


class Settings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """How to search. The defaults are the paper's, except that scores are exact where possible.

    Args:
        fidelity: How the policy's chances along a path combine: "product" or "mean".
        weights: The weights of reachability, fidelity and uncertainty in the loss.
        iterations: How many iterations RACCER's tree search runs.
        max_actions: The longest path, and the longest change in a review.
        simulations: Estimate scores from this many runs, even where they could be exact.
        min_certainty: Accept only answers that work at least this often.
        budget: The most sequences that the exact search or the beam search expands.
        seed: The seed of every random draw.
        temperature: The agent's scores are divided by this before the softmax. "auto" is 1,
            unless they lie too close together for fidelity to mean much.
        seconds: The beam search and a review stop after this long, with their best so far.
        exploration: How strongly RACCER's search favours the branches that it has visited least.
    """

    fidelity: Annotated[
        Fidelity, Setting("How the policy's chances along a path combine.", "product|mean")
    ] = "product"
    weights: Annotated[
        tuple[float, float, float],
        Setting("The weights of reachability, fidelity and uncertainty.", "R,F,S", 0, 1_000),
    ] = (1.0, 1.0, 1.0)
    iterations: Annotated[
        int, Setting("How many iterations RACCER's search runs.", "T", 1, 20_000, whole=True)
    ] = 300
    max_actions: Annotated[
        int, Setting("The longest path, or change in a review.", "K", 1, 50, whole=True)
    ] = Unstated.MAX_ACTIONS
    simulations: Annotated[
        int | None,
        Setting(
            "Estimate scores from this many runs, even where they could be exact.",
            "N",
            1,
            1_000,
            whole=True,
        ),
    ] = None
    min_certainty: Annotated[
        float, Setting("Accept only answers that work at least this often, such as 0.9.", "P", 0, 1)
    ] = 0.0
    budget: Annotated[
        int,
        Setting(
            "The most sequences that the exact search or the beam search expands.",
            "B",
            1,
            1_000_000,
            whole=True,
        ),
    ] = 20_000
    seed: Annotated[
        int, Setting("The seed of every random draw.", "N", 0, 2**31 - 1, whole=True)
    ] = 0
    temperature: Annotated[
        float | Literal["auto"],
        Setting(
            "The agent's scores are divided by this before the softmax. auto is 1, unless they "
            "lie too close together.",
            "T|auto",
            1e-9,
            1e9,
        ),
    ] = AUTO
    seconds: Annotated[
        float,
        Setting("Stop the beam search or a review after this long, with its best.", "S", 0.01, 1e6),
    ] = Unstated.SECONDS
    exploration: Annotated[
        float,
        Setting("How strongly RACCER's search favours its least visited branches.", "C", 0, 100),
    ] = 0.7

    def __post_init__(self) -> None:
        if self.fidelity not in ("product", "mean"):
            raise InputError(f"Fidelity is 'product' or 'mean', not {self.fidelity!r}.")
        self._check_weights()
        for name, setting in SETTINGS.items():
            value = getattr(self, name)
            if isinstance(value, Unstated) or name in ("fidelity", "weights"):
                continue
            if (name, value) in (("simulations", None), ("temperature", AUTO)):
                continue
            if not setting.holds(value):
                kind = "a whole number" if setting.whole else "a number"
                raise InputError(
                    f"{title_of(name)} must be {kind} from {setting.least:,} to "
                    f"{setting.most:,.0f}, not {value!r}."
                )
            force_setattr(self, name, int(value) if setting.whole else float(value))

    def _check_weights(self) -> None:
        setting = SETTINGS["weights"]
        if len(self.weights) != 3 or not all(map(setting.holds, self.weights)):
            raise InputError(
                f"Weights are three numbers from 0 to {setting.most:,}, for reachability, fidelity "
                f"and uncertainty, not {self.weights}. The paper's −1,−1,−1 is 1,1,1 here."
            )
        if not any(self.weights):
            raise InputError("At least one of the weights must be above 0.")
        force_setattr(self, "weights", tuple(map(float, self.weights)))


SETTINGS: dict[str, Setting] = {
    name: hint.__metadata__[0]
    for name, hint in get_type_hints(Settings, include_extras=True).items()
}


def as_stored(settings: Settings) -> Settings:
    """Of a file. It holds the temperature that was in use, and if it has none, that was 1."""
    return replace(settings, temperature=1.0) if settings.temperature == AUTO else settings


def title_of(name: str) -> str:
    return name.replace("_", " ").capitalize()
