"""A whole explanation: what its second opinion says, its lines of text, and its notebook page."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from raccer.core.board import BoardWorld
from raccer.core.english import counted
from raccer.core.world import Reading, World
from raccer.documents.explanations import Explanation
from raccer.documents.results import Result
from raccer.text import headline, wording
from raccer.text.metrics import LEAST_SOFTMAX, metric_rows, temperature_note
from raccer.text.reports import figure_html, html_table
from raccer.whynot.registry import described_method
from raccer.whynot.scoring import falls_short

MOST_CHANGES = 8


def short_text(explanation: Explanation) -> str:
    """The question, and a line for each method. It needs no world."""
    lines = [headline.question(explanation)]
    for result in explanation.results:
        detail = result.note
        if result.actions and wording.is_path(result):
            detail = f"{wording.promise(explanation, result)} Loss {result.loss:.2f}."
        elif result.actions:
            detail = f"in a state {counted(len(result.actions), 'action')} away."
        title = described_method(result.method).title
        lines.append(f"  {title}: {wording.headline(explanation, result)}, {detail}".rstrip(", "))
    return "\n".join(lines)


def result_lines(world: World, explanation: Explanation, result: Result) -> list[str]:
    """All that follows a result's headline."""
    lines = [wording.sentence(world, explanation, result)]
    if (after := result.counterfactual) is not None:
        lines.append(f"Counterfactual: {world.show_state(after)}")
        if not isinstance(world, BoardWorld):
            lines += _changes(world.readings(explanation.state), world.readings(after))
    if result.actions and result.note:
        lines.append(result.note)
    for other in result.alternatives:
        certainty, fidelity = 1 - other.uncertainty, max(1 - other.fidelity, LEAST_SOFTMAX)
        lines.append(
            f"Or {wording.way(explanation, other.actions)}: certainty "
            f"{wording.percent(certainty)}, fidelity {wording.percent(fidelity)}, "
            f"loss {other.loss:.2f}"
        )
    return lines


def _changes(before: Sequence[Reading], after: Sequence[Reading]) -> list[str]:
    pairs = zip(before, after, strict=False)
    changes = [f"{old.name} {old.text} → {new.text}" for old, new in pairs if old != new]
    if len(changes) > MOST_CHANGES:
        changes[MOST_CHANGES:] = [f"and {len(changes) - MOST_CHANGES} more"]
    return [f"Changed: {', '.join(changes)}"] if changes else []


def explanation_html(explanation: Explanation) -> str:
    results = explanation.results
    header = ["", *(described_method(result.method).title for result in results)]
    answers = ["Answer", *(wording.headline(explanation, result) for result in results)]
    table = html_table([header, answers, *metric_rows(results)])
    note = temperature_note(explanation.settings.temperature)
    return (
        f"<div>{figure_html(explanation, headline.question(explanation))}{table}<p>{note}</p></div>"
    )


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


def _is_opinion(result: Result) -> bool:
    return described_method(result.method).proves


def second_opinion_in(explanation: Explanation) -> Result | None:
    """A proof if there is one, and otherwise the answer of least loss."""
    opinions = [
        r for r in explanation.results if _is_opinion(r) and r.status in ("found", "impossible")
    ]
    return min(opinions, key=lambda each: (not each.proved, each.loss or 0), default=None)


def verdict(explanation: Explanation, result: Result) -> Verdict | None:
    """For the result of a path search, where the explanation holds a second opinion."""
    # An answer that does not work, or not as surely as asked, may well have a lower loss.
    too_unsure = falls_short(explanation.settings, result.uncertainty)
    fails = not result.valid or (too_unsure and result.runs is None)
    second, loss = second_opinion_in(explanation), None if fails else result.loss
    if second is None:
        stopped = [r for r in explanation.results if r.unfinished and _is_opinion(r)]
        return _unchecked(stopped[0]) if stopped and loss is not None else None
    if second.loss is None:
        return Verdict("impossible", "impossible", second.note, second)
    if loss is None:
        return Verdict("better", "an answer exists", f"Its loss is {second.loss:.2f}.", second)
    gain = 0.0 if result.actions == second.actions else loss - second.loss
    if gain > NOTICEABLE_GAIN + _sampling_error(explanation, result, second):
        reason = f"Its loss is {second.loss:.2f}, against {loss:.2f}."
        return Verdict("better", "a better answer exists", reason, second, gain)
    if second.unfinished:
        return _unchecked(second, gain)
    if not second.proved and gain > NOTICEABLE_GAIN:
        reason = (
            f"The losses {loss:.2f} and {second.loss:.2f} are estimates, and differ by less "
            "than their sampling error."
        )
        return Verdict("open", "as good as any found", reason, second, gain)
    if not second.proved:
        label = "best known" if gain < -NOTICEABLE_GAIN else "as good as any found"
        return Verdict("open", label, second.note, second, gain)
    if gain <= SAME_LOSS and (result.actions == second.actions or not result.uncertainty_interval):
        return Verdict("best", "proved best", second.note, second, 0.0)
    reason = f"The least possible loss is {second.loss:.3f}, against {loss:.3f} here."
    return Verdict("open", "nearly best", reason, second, gain)


def _unchecked(second: Result, gain: float | None = None) -> Verdict:
    reason = "The check was stopped before its end, so a better answer may exist."
    return Verdict("open", "not fully checked", f"{reason} {second.note}".strip(), second, gain)


def _sampling_error(explanation: Explanation, *results: Result) -> float:
    """How far apart two losses may lie by chance, where they were estimated from runs."""
    intervals = [each.uncertainty_interval for each in results if each.uncertainty_interval]
    radius: float = sum(((high - low) / 2) ** 2 for low, high in intervals) ** 0.5
    return explanation.settings.weights[2] * radius
