"""What `--agent-arg KEY=VALUE` can say about an agent's file. Each one's help stands here alone."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from raccer.core.errors import InputError
from raccer.core.mlp import ACTIVATIONS

Arguments = Mapping[str, Any]

Q_VALUES, LOGITS, PROBABILITIES = "q-values", "logits", "probabilities"
EQUAL, DIGITIZE, DIGITIZE_PADDED = "equal", "digitize", "digitize-padded"
BINNINGS = {
    EQUAL: "n equal parts",
    DIGITIZE: "np.digitize(x, np.linspace(low, high, n))",
    DIGITIZE_PADDED: "np.digitize(x, np.linspace(low, high, n - 1))",
    "digitize-1": "np.digitize(x, np.linspace(low, high, n)) - 1",
    "round": "the nearest of np.linspace(low, high, n)",
}
"""The usual ways to put a number in one of n bins."""
NO_STATISTICS = "none"
MAX_TEXT = 4_000


class Argument(NamedTuple):
    help: str
    choices: tuple[str, ...] = ()
    """Empty if the value is typed."""


ARGUMENTS = {
    "name": Argument("What to call the agent"),
    "key": Argument("Which table or network to use, in a file that holds several"),
    "activation": Argument("The function between a network's layers", tuple(ACTIVATIONS)),
    "scores": Argument("What the agent's outputs are", (Q_VALUES, LOGITS, PROBABILITIES)),
    "statistics": Argument(
        f"The VecNormalize file, if observations were normalised in training, or {NO_STATISTICS}"
    ),
    "bins": Argument(
        f"How a table bins each number: {', '.join(BINNINGS)}, or a list of edges for each"
    ),
    "low": Argument("The lower bound of each number's bins, as a list"),
    "high": Argument("The upper bound of each number's bins, as a list"),
    "shape": Argument("How many bins each number has, as a list"),
}


def checked_arguments(arguments: Arguments) -> dict[str, Any]:
    """As JSON values, with each choice in its usual spelling."""
    try:
        text = json.dumps(dict(arguments), allow_nan=False, default=_plain)
    except (TypeError, ValueError, RecursionError):
        raise InputError("An agent's arguments are text, finite numbers and lists.") from None
    if len(text) > MAX_TEXT:
        raise InputError(f"An agent's arguments are over the limit of {MAX_TEXT:,} characters.")
    checked = {}
    for key, value in json.loads(text).items():
        if key not in ARGUMENTS:
            raise InputError(
                f"An agent has no argument {key!r}. Choose from {', '.join(ARGUMENTS)}."
            )
        if key == "statistics" and (value is None or value is False):
            value = NO_STATISTICS
        if value is None or value == "":
            continue
        if choices := ARGUMENTS[key].choices:
            value = _choice(key, value, choices)
        elif key in ("name", "key", "statistics"):
            value = str(value).strip()
        checked[key] = value
    return checked


def _plain(value: Any) -> Any:
    """Arrays and paths."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if hasattr(value, "__fspath__"):
        return str(value)
    raise TypeError


def _choice(key: str, value: Any, choices: tuple[str, ...]) -> str:
    def letters(text: Any) -> str:
        return "".join(filter(str.isalnum, str(text).casefold()))

    for choice in choices:
        if letters(choice) == letters(value):
            return choice
    raise InputError(f"The argument {key} is one of {', '.join(choices)}, not {str(value)[:40]!r}.")
