"""What `--agent-arg KEY=VALUE` can say about an agent's file, and the questions that ask for it."""

import json
import re
from collections.abc import Mapping, Sequence
from itertools import islice, product
from typing import Any, NamedTuple

from raccer.core.errors import InputError
from raccer.core.mlp import ACTIVATIONS

Arguments = Mapping[str, Any]

Q_VALUES, LOGITS, PROBABILITIES = "q-values", "logits", "probabilities"
EQUAL, DIGITIZE, DIGITIZE_PADDED, DIGITIZE_1 = "equal", "digitize", "digitize-padded", "digitize-1"
BINNINGS = {
    EQUAL: "n equal parts",
    DIGITIZE: "np.digitize(x, np.linspace(low, high, n))",
    DIGITIZE_PADDED: "np.digitize(x, np.linspace(low, high, n - 1))",
    DIGITIZE_1: "np.digitize(x, np.linspace(low, high, n)) - 1",
    "round": "the nearest of np.linspace(low, high, n)",
}
"""The usual ways to put a number in one of n bins."""
CLIP, TANH, RESCALE = "clip", "tanh", "rescale"
OUTPUTS = {
    CLIP: "clipped to the bounds",
    TANH: "tanh, then stretched to the bounds",
    RESCALE: "already from -1 to 1, stretched to the bounds",
}
"""The usual ways in which a network's output becomes a Box action."""
PIXELS = {
    "unchanged": "0 to 255",
    "scaled": "divided by 255",
    "channels-first": "0 to 255, channels first",
    "scaled-channels-first": "divided by 255, channels first",
}
GREEDY, SAMPLED = "greedy", "sampled"
NO_STATISTICS = "none"
OWN_STATISTICS = ""
"""The option's value while a checkpoint's own are in use, which no argument need name."""
IGNORE = "ignore"
MAX_TEXT = 4_000
MAX_READINGS = 40


class Argument(NamedTuple):
    help: str
    choices: tuple[str, ...] = ()
    """Empty if the value is typed."""


ARGUMENTS = {
    "name": Argument("What to call the agent"),
    "rule": Argument('Where to override it, as in "height<0.1, y speed<-0.1: MAIN"'),
    "key": Argument("Which table or network to use, in a file that holds several"),
    "activation": Argument("The function between a network's layers", tuple(ACTIVATIONS)),
    "network": Argument("Your own class for a state_dict, as FILE.py:Class(ARGUMENTS)"),
    "output": Argument("How a network's output becomes a continuous action", tuple(OUTPUTS)),
    "pixels": Argument("How a network takes an image", tuple(PIXELS)),
    "play": Argument("Whether it plays its likeliest action, or draws one", (GREEDY, SAMPLED)),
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
    "differences": Argument(
        "To play it in a world that differs from the one that its files record", (IGNORE,)
    ),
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
        elif key in ("name", "key", "statistics", "network"):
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


class Reading(NamedTuple):
    """One way to read an agent's file."""

    label: str
    arguments: Arguments
    """Those that choose it, beside any that were given already."""
    usual: bool = False
    fields: Mapping[str, str] = {}
    """Further arguments that may be typed, each with a suggestion."""
    needs: tuple[str, ...] = ()
    """The fields that must be typed, since their suggestions only show the form."""

    @property
    def options(self) -> str:
        """As they are typed after a command."""
        texts = {key: argument_text(value) for key, value in self.arguments.items()}
        texts |= {key: self.fields[key] for key in self.needs}
        pairs = (f"{key}={text}" for key, text in texts.items())
        return " ".join(f"--agent-arg {quoted(pair)}" for pair in pairs)


def readings_of(key: str, labels: Mapping[str, str], usual: str) -> list[Reading]:
    """One for each labelled value of an argument, the usual one first."""
    values = sorted(labels, key=lambda value: value != usual)
    return [Reading(labels[value], {key: value}, value == usual) for value in values]


class Question(NamedTuple):
    text: str
    readings: Sequence[Reading]
    """The usual one first, if there is one."""


class UnclearAgent(InputError):
    """The agent's file does not say how to read it, so the user must."""

    def __init__(self, *questions: Question) -> None:
        super().__init__(*questions)
        self.question = " ".join(question.text for question in questions)
        answers = product(*(question.readings for question in questions))
        self.readings = tuple(map(_combined, islice(answers, MAX_READINGS)))
        """Each answers all of the questions."""

    def __str__(self) -> str:
        lines = []
        for text, readings in self.args:
            lines.append(text)
            for reading in readings:
                remarks = [] if reading.label in reading.arguments.values() else [reading.label]
                if reading.usual and len(readings) > 1:
                    remarks.append("the usual one")
                remark = f"  ({'; '.join(remarks)})" if remarks else ""
                lines.append(f"  {reading.options}{remark}")
        return "\n".join([*lines, "In Python, give the argument to load_agent as a keyword."])


def _combined(readings: Sequence[Reading]) -> Reading:
    return Reading(
        "; ".join(reading.label for reading in readings),
        {key: value for reading in readings for key, value in reading.arguments.items()},
        all(reading.usual for reading in readings),
        {key: text for reading in readings for key, text in reading.fields.items()},
        tuple(key for reading in readings for key in reading.needs),
    )


def argument_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))


def quoted(pair: str) -> str:
    """For a shell. Double quotes work in all of them."""
    return pair if re.fullmatch(r"[\w=./:-]+", pair) else f'"{pair}"'
