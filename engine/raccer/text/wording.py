"""Results in plain sentences, the same on the command line, in the window and in figures."""

from collections.abc import Sequence
from itertools import groupby
from time import monotonic

import numpy as np

from raccer.core.arrays import Floats
from raccer.core.choices import Actions
from raccer.core.english import action_name, counted, in_words
from raccer.core.jobs import Progress
from raccer.core.world import World
from raccer.documents.explanations import Explanation
from raccer.documents.results import Alternative, Result

HEADLINES = {
    "not-found": "No answer found",
    "impossible": "Impossible",
    "already": "Nothing to explain",
    "unsupported": "Does not apply",
    "error": "Something went wrong",
}
BEST_SO_FAR = "This is its best so far."
MOST_NAMED = 5
SECONDS_TO_SETTLE = 2.0


def percent(chance: float) -> str:
    """Never rounds a risk away, nor a chance."""
    if 0.995 <= chance < 1 - 1e-9:
        return "over 99%"
    return "under 1%" if 0 < chance <= 0.005 else f"{chance:.0%}"


def short_percent(chance: float) -> str:
    """For a table."""
    return percent(chance).replace("over ", ">").replace("under ", "<")


def route(names: Sequence[str], actions: Sequence[int]) -> str:
    runs = [(action_name(names, action), len(list(run))) for action, run in groupby(actions)]
    # In "order 1 → order 0 ×2", the names' numbers and the count would run together.
    if any(name[-1:].isdigit() for name, _ in runs):
        times = {1: "", 2: " twice"}
        return ", then ".join(name + times.get(count, f" ({count} times)") for name, count in runs)
    return " → ".join(name if count == 1 else f"{name} ×{count}" for name, count in runs)


def return_text(value: float) -> str:
    decimals = 0 if abs(value) >= 100 else 1 if abs(value) >= 1 else 2
    return f"{value:z,.{decimals}f}".replace("-", "−")


def ties_note(world: World, scores: Floats) -> str:
    """A note on the actions that tie for best in one state's scores, or "" if none tie."""
    if not isinstance(world.choices, Actions):
        return ""
    values = np.asarray(scores)
    first, *others = (world.action_names[a] for a in np.flatnonzero(values == values.max()))
    if not others:
        return ""
    if len(others) > MOST_NAMED:
        others[MOST_NAMED - 1 :] = [f"{len(others) - MOST_NAMED + 1} more"]
    return (
        f"{in_words(others)} {'ties' if len(others) == 1 else 'tie'} with {first} here. The agent "
        f"plays {first} only because a tie goes to the first action."
    )


def way(explanation: Explanation, actions: Sequence[int]) -> str:
    """The `route` of one of its results."""
    names = explanation.action_names
    return route(names if explanation.parts is None else ("its own action", *names[1:]), actions)


def is_path(result: Result) -> bool:
    """Whether the method searched for a way, rather than for a state."""
    return result.gives == "path"


def headline(explanation: Explanation, result: Result) -> str:
    if result.status != "found":
        return HEADLINES[result.status]
    if is_path(result):
        return way(explanation, result.actions)
    target = explanation.target_name
    return f"It would play {target}" if result.valid else f"It would still not play {target}"


def sentence(world: World, explanation: Explanation, result: Result) -> str:
    """What follows the headline."""
    if result.counterfactual is None:
        return result.note
    if is_path(result):
        text = promise(explanation, result)
        if result.uncertainty_interval is not None:
            low, high = result.uncertainty_interval
            text = f"{text[:-1]} (between {1 - high:.0%} and {1 - low:.0%})."
        return text
    text = f"if {world.describe_change(explanation.state, result.counterfactual)}."
    if result.actions:
        return f"{text} That is {counted(len(result.actions), 'action')} away."
    return f"{text} {result.note}" if result.valid else text


def advantages(better: Result | Alternative, other: Result) -> str:
    """In what one path beats another, to follow its route: "is 2 actions shorter"."""
    if not other.actions:
        return ""
    saved = len(other.actions) - len(better.actions)
    gains = {
        f"{counted(saved, 'action')} shorter": saved,
        "more certain": round((other.uncertainty or 0) - (better.uncertainty or 0), 2),
        "higher in fidelity": round((other.fidelity or 0) - (better.fidelity or 0), 2),
    }
    words = in_words([text for text, gain in gains.items() if gain > 0])
    return words and f"is {words}."


def promise(explanation: Explanation, answer: Result | Alternative) -> str:
    certainty, runs = 1 - (answer.uncertainty or 0), getattr(answer, "runs", None)
    often = f"{percent(certainty)} of the time"
    if runs == 1:
        often = f"{'in' if certainty else 'but not in'} the one run that was tried"
    elif runs is not None:
        often = f"in {round(certainty * runs):,} of {runs:,} runs"
    return f"then it plays {explanation.target_name}, {often}."


class TimeLeft:
    """Each label of a job has its own pace."""

    def __init__(self) -> None:
        self._label, self._since, self._done = "", 0.0, 0

    def text(self, progress: Progress) -> str:
        """Such as "About 3 min left", or "" until the pace is known."""
        now = monotonic()
        if progress.label != self._label or progress.done < self._done:
            self._label, self._since, self._done = progress.label, now, progress.done
        elapsed, gained = now - self._since, progress.done - self._done
        if elapsed < SECONDS_TO_SETTLE or not (gained and progress.total):
            return ""
        seconds = elapsed * max(0, progress.total - progress.done) / gained
        return (
            f"About {seconds:.0f} s left" if seconds < 90 else f"About {seconds / 60:.0f} min left"
        )
