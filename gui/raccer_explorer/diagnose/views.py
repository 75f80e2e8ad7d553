"""What is shown of a finding, of a whole diagnosis or of a comparison, as plain values."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from raccer.agents.rules import Condition
from raccer.documents.diagnoses import Comparison, Diagnosis, Finding, Paired, Played, Trail, Trails
from raccer.text import diagnoses as words
from raccer.text.reviews import number
from raccer_explorer.paint.plots import (
    Curve,
    Dots,
    Lane,
    Mark,
    Plot,
    Region,
    Span,
    Spot,
    Symbol,
    histogram,
)
from raccer_explorer.paint.tables import Cell, Table

HEADINGS = {
    "rule": ("Where the rule applies", "30 steps around its first change, or else the last 30"),
    "start": ("Where each episode starts", ""),
    "stuck": ("Where it stops moving", "whole episodes"),
    "input": ("Around the decisive step", "30 steps of each episode"),
}
LAST_STEPS = "How the episodes end", "the last 30 steps of each"
BINS = 24

Axes = tuple[int, int]
"""The places of x and y among a view's `axis_names`."""


class Chart(NamedTuple):
    title: str
    plot: Plot
    seeds: Mapping[Mark, Sequence[int]] = {}
    """Of the episode that each of a mark's points belongs to."""

    def seed_at(self, spot: Spot) -> int | None:
        return self.seeds[spot.mark][spot.item] if spot.mark and spot.mark in self.seeds else None


class View:
    """With no finding, it shows a diagnosis as a whole."""

    def __init__(self, document: Diagnosis | Comparison, finding: Finding | None = None) -> None:
        self.document, self.finding = document, finding
        self.paired: Paired | None = finding.paired if finding else None
        self._played: dict[int, Played] = {}
        self._trails = Trails()
        if isinstance(document, Comparison):
            self.paired = document
        else:
            self._played = {each.seed: each for each in document.played}
            self._trails = (finding and finding.trails) or document.trails
        self._kind = finding.kind if finding and finding.trails else ""
        self.heading, self.hint = HEADINGS.get(self._kind, LAST_STEPS)

    @property
    def sentence(self) -> str:
        return self.finding.text if self.finding else words.headline(self.document)[0]

    @property
    def seeds(self) -> Sequence[int]:
        """Of the episodes that are worth a review."""
        if isinstance(self.document, Comparison):
            return [*self.document.broken, *self.document.fixed]
        if self.finding is not None and self.finding.seeds:
            return self.finding.seeds
        return [seed for seed, each in self._played.items() if each.failed]

    def describe(self, seed: int) -> str:
        if (each := self._played.get(seed)) is not None:
            return f"Seed {seed}: {each.ending}, return {number(each.total)}"
        is_fixed = self.paired is not None and seed in self.paired.fixed
        return f"Seed {seed}: {'fixed' if is_fixed else 'broken'}"

    @property
    def axis_names(self) -> list[str]:
        if not self._trails.episodes or not self._trails.names:
            return []
        return [*self._trails.names, "return" if self._kind == "start" else "step"]

    @property
    def usual_axes(self) -> Axes:
        last = len(self._trails.names)
        if self._kind == "start" and self.finding is not None:
            return 0, 1 if len({each.index for each in self.finding.conditions}) > 1 else last
        return (last, 0) if last == 1 or self._kind in ("stuck", "input") else (0, 1)

    def trails(self, axes: Axes | None = None) -> Chart | None:
        """The episodes' paths through two inputs, on the ground where the conditions hold."""
        if not (names := self.axis_names):
            return None
        axes = axes or self.usual_axes
        seeds: dict[Mark, Sequence[int]] = {}
        for failed in (False, True):
            if trails := [each for each in self._trails.episodes if each.failed == failed]:
                seeds |= self._marks(trails, axes, failed)
        lane = Lane(names[axes[1]], [*self._region(axes), *seeds])
        is_counted = names[axes[0]] == "step" and axes[0] == len(names) - 1
        plot = Plot([lane], names[axes[0]], whole_x=is_counted, zooms_y=True)
        return Chart(self.heading, plot, seeds)

    def _marks(
        self, trails: Sequence[Trail], axes: Axes, failed: bool
    ) -> dict[Mark, Sequence[int]]:
        colour, name = ("bad", "failures") if failed else ("faint", "others")
        paths = [np.array([self._values(each, axis) for axis in axes], float) for each in trails]
        marks: dict[Mark, Sequence[int]] = {}
        if has_lines := self._kind != "start":
            x, y = np.hstack([np.c_[path, [np.nan, np.nan]] for path in paths])
            seeds = [each.seed for each in trails for _ in range(len(each.steps) + 1)]
            notes = list(map(self.describe, seeds))
            strength = 0.75 if failed else 0.9
            line = Curve(x, y, width=1, colour=colour, strength=strength, name=name, notes=notes)
            marks[line] = seeds
        x, y = np.array([path[:, -1] for path in paths]).T
        notes = [self.describe(each.seed) for each in trails]
        symbol: Symbol = "cross" if failed else "dot"
        size = 7 if failed else 3 if has_lines else 6
        ends = Dots(x, y, symbol, size, colour=colour, name=name, notes=notes)
        return marks | {ends: [each.seed for each in trails]}

    def _values(self, trail: Trail, axis: int) -> Sequence[float | None]:
        if axis < len(trail.values):
            return trail.values[axis]
        if self._kind != "start":
            return trail.steps
        played = self._played.get(trail.seed)
        return [None if played is None else played.total] * len(trail.steps)

    def _region(self, axes: Axes) -> list[Region]:
        conditions = self.finding.conditions if self.finding else ()
        indices = [(*self._trails.inputs, None)[axis] for axis in axes]
        if not any(each.index in indices for each in conditions):
            return []
        x, y = (_span([each for each in conditions if each.index == at]) for at in indices)
        assert self.finding is not None
        text = f"the rule plays {self.finding.plays}" if self.finding.plays else "more fail here"
        if others := [each.name for each in conditions if each.index not in indices]:
            text += f", depending on {' and '.join(dict.fromkeys(others))}"
        return [Region(x, y, colour="accent", strength=0.13, name=text)]

    def returns(self) -> Chart | None:
        if self.paired is not None:
            return _paired_returns(self.paired)
        if not self._played:
            return None
        totals = np.array([each.total for each in self._played.values()])
        failed = np.array([each.failed for each in self._played.values()])
        edges = np.histogram_bin_edges(totals, BINS)
        bars = [
            histogram(totals, edges, "faint", "all"),
            histogram(totals[failed], edges, "bad", "failures"),
        ]
        return Chart("Returns", Plot([Lane("episodes", bars)], "return"))

    @property
    def table_heading(self) -> tuple[str, str]:
        seeds = self.paired.seeds if self.paired else sorted(self._played)
        is_rule = self.finding is not None and self.finding.kind == "rule"
        title = "With and without it" if is_rule else "Endings"
        is_range = len(seeds) > 2 and seeds[-1] - seeds[0] == len(seeds) - 1
        return title, words.seeds_text(seeds) if is_range else ""

    def rows(self) -> list[list[str]]:
        """With a header."""
        endings = self.document.endings
        if self.paired is not None:
            return words.paired_rows(self.paired, endings)
        columns = {"Episodes": list(self._played.values())}
        if self.finding is not None:
            columns["Failures it covers"] = [
                e for e in columns["Episodes"] if e.seed in self.finding.seeds
            ]
        counts = [Counter(each.ending for each in episodes) for episodes in columns.values()]
        means = [float(np.mean([e.total for e in each] or 0)) for each in columns.values()]
        return words.ending_rows(list(columns), counts, means, endings) if self._played else []

    def table(self) -> Table:
        if not (rows := self.rows()):
            return Table([])
        colours = {
            words.ending_label(name, self.document.endings): rating
            for name, rating in self.document.endings.items()
        }
        named = {True: "good", False: "bad", None: "ink"}
        body: list[list[str | Cell]] = [
            [Cell(label, named[colours.get(label)]), *others, Cell(last, bold=True)]
            for label, *others, last in rows[1:]
        ]
        return Table(body, rows[0])


def _span(conditions: Sequence[Condition]) -> Span:
    low = [each.value - 0.4 * (each.op == "=") for each in conditions if each.op != "<"]
    high = [each.value + 0.4 * (each.op == "=") for each in conditions if each.op != ">"]
    return max(low, default=-math.inf), min(high, default=math.inf)


def _paired_returns(result: Paired) -> Chart:
    (old, new), seeds = result.agents, np.array(result.seeds)
    x, y = np.array(old.returns), np.array(new.returns)
    fixed, broken = np.isin(seeds, result.fixed), np.isin(seeds, result.broken)
    kinds: list[tuple[np.ndarray, Symbol, int, str, str]] = [
        (~fixed & ~broken, "dot", 5, "faint", "neither"),
        (fixed, "triangle", 8, "good", "fixed"),
        (broken, "cross", 8, "bad", "broken"),
    ]
    marks: dict[Mark, Sequence[int]] = {}
    for chosen, symbol, size, colour, name in kinds:
        notes = [
            f"Seed {seed}: from {number(before)} to {number(after)}"
            for seed, before, after in zip(seeds[chosen], x[chosen], y[chosen], strict=True)
        ]
        if notes:
            dots = Dots(x[chosen], y[chosen], symbol, size, colour=colour, name=name, notes=notes)
            marks[dots] = seeds[chosen].tolist()
    ends = [min(x.min(), y.min()), max(x.max(), y.max())]
    lane = Lane(new.name, [Curve(ends, ends, width=1, colour="border"), *marks])
    return Chart("Return of each seed", Plot([lane], old.name, zooms_y=True), marks)
