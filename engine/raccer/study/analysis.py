"""Each group's scores, and one-tailed Mann-Whitney U tests between groups."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from raccer.core.english import counted, in_words
from raccer.core.errors import InputError
from raccer.core.jobs import Job, Progress
from raccer.study.answers import Answer, read_answers
from raccer.study.pack import STUDY_METHODS
from raccer.study.script import CHECKS, CHOSEN, OPTIONS, PREDICTED, RATED, RATINGS

SHARES = {"prediction": PREDICTED, "agent choice": CHOSEN}
MEASURES = (*SHARES, *RATINGS)

Sheet = dict[str, Answer]
"""One participant's answers, by question."""


class Group(NamedTuple):
    scores: dict[str, list[float]]
    """For each measure, a number from each participant who finished and passed the checks."""
    inattentive: int
    unfinished: int

    @property
    def size(self) -> int:
        return len(self.scores["prediction"])


class Difference(NamedTuple):
    u: float
    p: float


class Analysis(NamedTuple):
    groups: dict[str, Group]
    """By method."""
    tests: dict[tuple[str, str], dict[str, Difference]]
    """For each pair of methods and each measure: whether the first scores higher."""
    seeds: tuple[int, ...]
    marks: list[tuple[str, str]]
    """Each participant's name and, in words, how they did."""

    def table(self) -> list[list[str]]:
        """Each group's means, with the header as the first row."""
        groups = self.groups.values()
        rows = [
            ["Mean", *(STUDY_METHODS[method].short_title for method in self.groups)],
            ["Participants", *(str(group.size) for group in groups)],
        ]
        for measure in MEASURES:
            form = ".1%" if measure in SHARES else ".2f"
            means = [format(fmean(g.scores[measure]), form) if g.size else "–" for g in groups]
            rows.append([measure.capitalize(), *means])
        return rows

    def test_table(self) -> list[list[str]]:
        titles = [
            " > ".join(STUDY_METHODS[name].short_title for name in pair) for pair in self.tests
        ]
        rows = [["Mann-Whitney", *titles]]
        for measure in MEASURES:
            found = [tests[measure] for tests in self.tests.values()]
            cells = [f"U {u:.10g}, p {'< 0.0001' if p < 1e-4 else f'{p:.4f}'}" for u, p in found]
            rows.append([measure.capitalize(), *cells])
        return rows

    def notes(self) -> list[str]:
        notes = [
            f"{STUDY_METHODS[method].short_title}: left out {counted(count, 'participant')} "
            f"who {why}."
            for method, group in self.groups.items()
            for count, why in (
                (group.inattentive, "failed a check"),
                (group.unfinished, "did not finish"),
            )
            if count
        ]
        if len(self.seeds) > 1:
            seeds = in_words([str(seed) for seed in self.seeds])
            notes.append(f"The packs have the seeds {seeds}, so not everyone saw the same states.")
        return notes if self.tests else [*notes, "The tests need participants in two groups."]


def analysing(paths: Sequence[Path]) -> Job[Analysis]:
    """Scores and tests from answer files. An answer that is in two files counts once."""
    sheets: dict[str, Sheet] = {}
    for done, path in enumerate(paths):
        yield Progress("Reading answers", done, len(paths))
        for answer in read_answers(path):
            _file_away(sheets.setdefault(answer.sitting, {}), answer, path)
    by_method: dict[str, list[Sheet]] = {method: [] for method in STUDY_METHODS}
    seeds = set()
    for sheet in sheets.values():
        first = next(iter(sheet.values()))
        by_method[first.method].append(sheet)
        seeds.add(first.seed)
    groups = {method: _group(members) for method, members in by_method.items() if members}
    tests = {
        (one, other): {
            measure: mann_whitney(groups[one].scores[measure], groups[other].scores[measure])
            for measure in MEASURES
        }
        for one, other in combinations((name for name in groups if groups[name].size), 2)
    }
    marks = [(next(iter(sheet.values())).participant, _mark(sheet)) for sheet in sheets.values()]
    return Analysis(groups, tests, tuple(sorted(seeds)), marks)


def _file_away(sheet: Sheet, answer: Answer, path: Path) -> None:
    first, earlier = next(iter(sheet.values()), answer), sheet.setdefault(answer.question, answer)
    who = f"{path.name}: the sitting {answer.sitting[:40]}"
    if (first.method, first.seed) != (answer.method, answer.seed):
        raise InputError(f"{who} has more than one method or seed.")
    if (earlier.answer, earlier.expected) != (answer.answer, answer.expected):
        raise InputError(f"{who} has two different rows for {answer.question}. Remove one.")


def _share_right(sheet: Mapping[str, Answer], questions: Iterable[str]) -> float:
    return fmean(sheet[name].answer == sheet[name].expected for name in questions)


def _mark(sheet: Sheet) -> str:
    if len(sheet) < len(OPTIONS):
        return f"stopped after {counted(len(sheet), 'answer')}"
    right = round(_share_right(sheet, PREDICTED) * len(PREDICTED))
    failed = "" if _share_right(sheet, CHECKS) == 1 else ", failed a check"
    return f"{right} of {len(PREDICTED)} right{failed}"


def _group(sheets: Sequence[Sheet]) -> Group:
    finished = [sheet for sheet in sheets if len(sheet) == len(OPTIONS)]
    kept = [sheet for sheet in finished if _share_right(sheet, CHECKS) == 1]
    scores = {
        name: [_share_right(sheet, asked) for sheet in kept] for name, asked in SHARES.items()
    }
    for name, question in zip(RATINGS, RATED, strict=True):
        scores[name] = [float(sheet[question].answer) for sheet in kept]
    return Group(scores, len(finished) - len(kept), len(sheets) - len(finished))


def mann_whitney(higher: Sequence[float], lower: Sequence[float]) -> Difference:
    from scipy.stats import mannwhitneyu  # Slow to import, and every command loads this module.

    if len({*higher, *lower}) == 1:
        return Difference(len(higher) * len(lower) / 2, 1.0)
    result = mannwhitneyu(higher, lower, alternative="greater")
    return Difference(float(result.statistic), float(result.pvalue))
