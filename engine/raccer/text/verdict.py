"""What the second opinion, a search that can prove, says of another method's answer."""

from typing import Literal, NamedTuple

from raccer.api.methods import described_method
from raccer.documents.explanations import Explanation
from raccer.documents.results import Result

SAME_LOSS = 1e-6
NOTICEABLE_GAIN = 0.01
"""Losses are shown with two decimals."""


class Verdict(NamedTuple):
    kind: Literal["best", "better", "impossible", "open"]
    label: str
    reason: str
    second: Result
    """The second opinion's own result."""
    gain: float | None = None
    """How much lower its loss is, if both have an answer."""


def second_opinion_in(explanation: Explanation) -> Result | None:
    """A proof if there is one, and otherwise the answer of least loss."""
    opinions = [
        result
        for result in explanation.results
        if described_method(result.method).proves and result.status in ("found", "impossible")
    ]
    return min(opinions, key=lambda each: (not each.proved, each.loss or 0), default=None)


def verdict(explanation: Explanation, result: Result) -> Verdict | None:
    """For the result of a path search, where the explanation holds a second opinion."""
    second = second_opinion_in(explanation)
    if second is None:
        return None
    if second.loss is None:
        return Verdict("impossible", "impossible", second.note, second)
    if result.loss is None:
        return Verdict("better", "an answer exists", f"Its loss is {second.loss:.2f}.", second)
    gain = 0.0 if result.actions == second.actions else result.loss - second.loss
    if gain > NOTICEABLE_GAIN + _sampling_error(explanation, result, second):
        reason = f"Its loss is {second.loss:.2f}, against {result.loss:.2f}."
        return Verdict("better", "a better answer exists", reason, second, gain)
    if not second.proved and gain > NOTICEABLE_GAIN:
        reason = (
            f"The losses {result.loss:.2f} and {second.loss:.2f} are estimates, and differ by less "
            "than their sampling error."
        )
        return Verdict("open", "as good as any found", reason, second, gain)
    if not second.proved:
        label = "best known" if gain < -NOTICEABLE_GAIN else "as good as any found"
        return Verdict("open", label, second.note, second, gain)
    if gain <= SAME_LOSS and (result.actions == second.actions or not result.uncertainty_interval):
        return Verdict("best", "proved best", second.note, second, 0.0)
    reason = f"The least possible loss is {second.loss:.3f}, against {result.loss:.3f} here."
    return Verdict("open", "nearly best", reason, second, gain)


def _sampling_error(explanation: Explanation, *results: Result) -> float:
    """How far apart two losses may lie by chance, where they were estimated from runs."""
    intervals = [each.uncertainty_interval for each in results if each.uncertainty_interval]
    radius: float = sum(((high - low) / 2) ** 2 for low, high in intervals) ** 0.5
    return explanation.settings.weights[2] * radius
