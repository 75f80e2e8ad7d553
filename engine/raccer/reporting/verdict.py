"""What the exact search says of another method's answer."""

from typing import Literal, NamedTuple

from raccer.core.results import Result
from raccer.formats.documents import Explanation

SAME_LOSS = 1e-6


class Verdict(NamedTuple):
    kind: Literal["best", "better", "impossible", "open"]
    label: str
    reason: str


def verdict(explanation: Explanation, result: Result) -> Verdict | None:
    """For the result of a path search, where the explanation holds an exact result."""
    exact = next((other for other in explanation.results if other.method == "exact"), None)
    if exact is None or exact.status not in ("found", "impossible"):
        return None
    if exact.loss is None:
        return Verdict("impossible", "impossible", exact.note)
    if result.loss is None:
        return Verdict("better", "an answer exists", f"It has a loss of {exact.loss:.3f}.")
    if result.actions != exact.actions:
        if result.uncertainty_interval is not None:
            reason = f"This loss is an estimate. The exact search's is {exact.loss:.3f}."
            return Verdict("better", "the exact answer differs", reason)
        if exact.loss < result.loss - SAME_LOSS:
            reason = f"Its loss is {exact.loss:.3f}, against {result.loss:.3f} here."
            return Verdict("better", "a better answer exists", reason)
    if exact.proved:
        return Verdict("best", "best possible", exact.note)
    return Verdict("open", "best known", exact.note)
