"""Each quantity's one name and meaning, and the tables that show them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import Literal, NamedTuple

from raccer.core.board import BoardWorld
from raccer.core.settings import AUTO
from raccer.core.world import State, World
from raccer.documents import rows as stored
from raccer.documents.results import Result
from raccer.text.wording import short_percent

LEAST_SOFTMAX = 1e-12
"""A smaller chance was rounded away, and is still not 0%."""

TableStyle = Literal["csv", "markdown", "latex"]


class Value(NamedTuple):
    text: str = "–"
    cost: float | None = None
    """For ranking: the lowest is best."""


class Metric(NamedTuple):
    field: str
    title: str
    arrow: str
    """Which way is better."""
    meaning: str
    decimals: int = 2

    @property
    def label(self) -> str:
        return f"{self.title} {self.arrow}".strip()

    def value(self, result: Result | None) -> Value:
        value = getattr(result, self.field, None)
        if value is None:
            return Value()
        if isinstance(value, bool):
            return Value("yes" if value else "no")
        text = f"{value:.{self.decimals}f}"
        return Value(text, -float(text) if self.arrow == "↑" else float(text))


class Quantity(NamedTuple):
    title: str
    meaning: str


LENGTH = Quantity("Actions", "How many actions lead from here to the answer.")
CERTAINTY = Quantity(
    "Certainty", "How often the actions end where the agent plays what you asked about."
)
FIDELITY = Quantity("Fidelity", "The chance that the agent would take these actions by itself.")
LOSS = Quantity(
    "Loss", "One score for few actions, high fidelity and high certainty. Lower is better."
)
TEMPERATURE = Quantity(
    "Temperature", "The agent's scores are divided by this to give the chances behind fidelity."
)

METRICS = (
    Metric("valid", "Valid", "", "The agent does play the action that you asked about there."),
    Metric(
        "realistic",
        "Legal (realistic)",
        "",
        "The rules allow such a state. There may still be no way to it from here.",
    ),
    Metric(
        "proximity",
        "Proximity",
        "↑",
        "1 minus the mean change of the state's numbers, so near 1 for any small change.",
        decimals=3,
    ),
    Metric("sparsity", "Sparsity", "↓", "The share of the state's numbers that changed."),
    Metric("reachability", "Reachability cost", "↓", "The actions needed, over the most allowed."),
    Metric("fidelity", "Fidelity cost", "↓", "1 minus the fidelity."),
    Metric("uncertainty", "Uncertainty", "↓", "1 minus the certainty."),
    Metric("loss", LOSS.title, "↓", "The weighted sum of the two costs and the uncertainty."),
)
"""The paper's. It minimises costs, which are the shortfalls of the quantities above."""


class Row(NamedTuple):
    """One line of a table that has a column for each method."""

    label: str
    meaning: str
    texts: tuple[str, ...]
    best: tuple[bool, ...]


def plain_values(world: World, state: State, result: Result) -> tuple[Value, ...]:
    """A result's column of `plain_table`. It calls the world."""
    if result.counterfactual is None:
        return ()
    changed = changed_parts(world, state, result.counterfactual)
    way = [Value("no way" if result.valid and result.reachability else "–"), Value(), Value()]
    if result.actions:
        way = [
            Value(str(len(result.actions)), len(result.actions)),
            _chance_value(1 - (result.uncertainty or 0)),
            _chance_value(max(1 - (result.fidelity or 0), LEAST_SOFTMAX)),
        ]
    loss = Value() if result.loss is None else Value(f"{result.loss:.2f}", round(result.loss, 2))
    # A small change is no merit in a state that cannot be reached.
    size = Value() if changed is None else Value(str(changed), changed if result.actions else None)
    return (*way, size, loss)


def plain_table(world: World, columns: Sequence[Sequence[Value]]) -> list[Row]:
    """The five rows that need no paper to read, from each method's `plain_values` or ()."""
    parts = f"{part_noun(world).capitalize()}s"
    changed = Quantity(f"{parts} changed", "How much of what the agent sees differs in the answer.")
    return [
        _row(*heading, [column[place] if column else Value() for column in columns])
        for place, heading in enumerate((LENGTH, CERTAINTY, FIDELITY, changed, LOSS))
    ]


def paper_rows(results: Sequence[Result | None]) -> list[Row]:
    return [_row(each.label, each.meaning, list(map(each.value, results))) for each in METRICS]


def metric_rows(results: Sequence[Result]) -> list[list[str]]:
    return [[row.label, *row.texts] for row in paper_rows(results)]


def _row(label: str, meaning: str, values: Sequence[Value]) -> Row:
    """None is best if all are alike."""
    costs = {value.cost for value in values if value.cost is not None}
    best = (len(costs) > 1 and value.cost == min(costs) for value in values)
    return Row(label, meaning, tuple(value.text for value in values), tuple(best))


def _chance_value(chance: float) -> Value:
    return Value(short_percent(chance), -round(chance, 2))


def part_noun(world: World) -> str:
    """What `changed_parts` counts."""
    return "cell" if isinstance(world, BoardWorld) else "value"


def changed_parts(world: World, before: State, after: State) -> int | None:
    """None for an image."""
    if isinstance(world, BoardWorld):
        return len(world.changed_cells(before, after))
    old, new = world.readings(before), world.readings(after)
    return sum(a != b for a, b in zip(old, new, strict=False)) if old else None


def temperature_note(temperature: float | str) -> str:
    """To stand with the metrics."""
    return f"{FIDELITY.title} is at a temperature of {temperature:{'g' * (temperature != AUTO)}}."


def table_text(rows: Sequence[Sequence[str]], style: TableStyle) -> str:
    """The first row is the header."""
    if style == "csv":
        stream = io.StringIO()
        csv.writer(stream, lineterminator="\n").writerows(rows)
        return stream.getvalue()
    if style == "markdown":
        lines = [f"| {' | '.join(map(_markdown, row))} |" for row in rows]
        lines.insert(1, "| --- |" + " ---: |" * (len(rows[0]) - 1))
    else:
        header, *body = [
            " & ".join(cell.translate(_LATEX) for cell in row) + r" \\" for row in rows
        ]
        begin = rf"\begin{{tabular}}{{l{'r' * (len(rows[0]) - 1)}}}"
        lines = [begin, r"\hline", header, r"\hline", *body, r"\hline", r"\end{tabular}"]
    return "\n".join(lines) + "\n"


def _markdown(cell: str) -> str:
    return re.sub(r"([\\`*_|<>\[\]&])", r"\\\1", cell)


_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": "$<$", ">": "$>$", "↑": r"$\uparrow$", "↓": r"$\downarrow$", "–": "--"}
)


class Summary(NamedTuple):
    queries: int
    statuses: Counter[str]
    proved: int
    means: dict[str, float | None]
    """Each of the eight metrics over the answers found, or None where it has no value."""
    seconds: float
    """The mean over all queries."""


def summarize(rows: Iterable[stored.Row]) -> dict[str, Summary]:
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
