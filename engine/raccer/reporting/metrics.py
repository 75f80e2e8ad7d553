"""The metrics as people read them: names, meanings, and tables to paste."""

import csv
import io
import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from raccer.core.results import Result

TableStyle = Literal["csv", "markdown", "latex"]


class Metric(NamedTuple):
    field: str
    arrow: str
    """Which way is better."""
    meaning: str

    @property
    def label(self) -> str:
        return f"{self.field.capitalize()} {self.arrow}".strip()

    def text(self, result: Result | None) -> str:
        value = getattr(result, self.field, None)
        if isinstance(value, bool):
            return "yes" if value else "no"
        return "–" if value is None else f"{value:.2f}"

    def leaders(self, results: Sequence[Result | None]) -> list[bool]:
        """Which results are best, as printed. None is, if all are alike."""
        texts = [self.text(result) for result in results]
        values = {float(text) for text in texts if self.arrow and text != "–"}
        if len(values) < 2:
            return [False] * len(results)
        best = max(values) if self.arrow == "↑" else min(values)
        return [text == f"{best:.2f}" for text in texts]


METRICS = (
    Metric("valid", "", "Whether the agent really plays the target action in the new state."),
    Metric("realistic", "", "Whether the rules of the world allow the new state."),
    Metric(
        "proximity", "↑", "How close the new state's numbers are to the original's. 1 is equal."
    ),
    Metric("sparsity", "↓", "The share of the state's features that changed."),
    Metric("reachability", "↓", "The number of actions to get there, over the most allowed."),
    Metric("fidelity", "↓", "1 minus the chance that the agent itself would take this way."),
    Metric("uncertainty", "↓", "The chance that the actions fail to lead to the target action."),
    Metric("loss", "↓", "The weighted sum of reachability, fidelity and uncertainty."),
)


def metric_rows(results: Sequence[Result]) -> list[list[str]]:
    return [[metric.label, *map(metric.text, results)] for metric in METRICS]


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
