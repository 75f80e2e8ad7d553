"""Each method's means over many rows."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from raccer.documents.results import Result
from raccer.documents.rows import Row
from raccer.text.metrics import METRICS


class Summary(NamedTuple):
    queries: int
    statuses: Counter[str]
    proved: int
    means: dict[str, float | None]
    """Each of the eight metrics over the answers found, or None where it has no value."""
    seconds: float
    """The mean over all queries."""


def summarize(rows: Iterable[Row]) -> dict[str, Summary]:
    by_method: dict[str, list[Result]] = {}
    for row in rows:
        by_method.setdefault(row.result.method, []).append(row.result)
    return {method: _summary(results) for method, results in by_method.items()}


def _summary(results: Sequence[Result]) -> Summary:
    found = [result for result in results if result.status == "found"]
    means = {}
    for metric in METRICS:
        values = [value for r in found if (value := getattr(r, metric.field)) is not None]
        means[metric.field] = fmean(values) if values else None
    statuses: Counter[str] = Counter(result.status for result in results)
    proved, seconds = sum(r.proved for r in results), fmean(r.seconds for r in results)
    return Summary(len(results), statuses, proved, means, seconds)


def summary_rows(summaries: Mapping[str, Summary]) -> list[list[str]]:
    """The body of a table with a column for each method."""
    columns = summaries.values()
    rows = [["Queries", *(f"{s.queries:,}" for s in columns)]]
    for status in dict.fromkeys(["found", *sorted(name for s in columns for name in s.statuses)]):
        label = status.replace("-", " ").capitalize()
        rows.append([label, *(f"{s.statuses[status]:,}" for s in columns)])
    if any(s.proved for s in columns):
        rows.append(["Proved", *(f"{s.proved:,}" for s in columns)])
    for metric in METRICS:
        means = [s.means[metric.field] for s in columns]
        rows.append([metric.label, *("–" if mean is None else f"{mean:.3f}" for mean in means)])
    return [*rows, ["Seconds a query", *(f"{s.seconds:.3f}" for s in columns)]]
