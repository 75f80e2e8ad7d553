"""Participants' answers: their files, and the paper's statistics on them."""

import hashlib
import re
import uuid
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import combinations
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from raccer.core.english import counted, in_words
from raccer.core.errors import InputError
from raccer.core.jobs import Job, Progress
from raccer.storage.disk import make_folder, write_bytes
from raccer.storage.tables import csv_line, inert_text, number, read_table, refuse_newer, versioned
from raccer.study.pack import (
    CHECKS,
    CHOSEN,
    OPTIONS,
    PREDICTED,
    RATED,
    RATINGS,
    STUDY_METHODS,
    Pack,
    Screen,
    screens,
    study_method,
)

VERSION = 1
FOLDER = "answers"
MAX_NAME = 60


class Answer(NamedTuple):
    sitting: str
    """A random code, which tells apart two participants who have the same name."""
    participant: str
    method: str
    seed: int
    question: str
    answer: str
    expected: str
    """Empty for a rating."""


def read_answers(path: Path) -> list[Answer]:
    whole = read_table(path, Answer._fields)
    if (table := whole.columns(Answer._fields)) is None:
        missing = ", ".join(name for name in Answer._fields if name not in whole.header)
        raise InputError(f"{path.name} is no file of study answers. Its header lacks: {missing}.")
    answers = []
    for line in table.lines:
        with table.at(line):
            answers.append(_parsed(*line.cells))
    return answers


def _parsed(*cells: str) -> Answer:
    sitting, participant, method, seed, question, answer, expected = cells
    refuse_newer(sitting, VERSION)
    question = question.casefold()
    if not (sitting and question):
        raise InputError("It lacks a sitting or a question. Remove rows that are not answers.")
    if question not in OPTIONS:
        raise InputError(f"The study has no question {question[:40]!r}.")
    if (whole_seed := _whole(seed)) is None:
        raise InputError(f"A seed is a whole number, not {seed[:40]!r}.")
    return Answer(
        sitting.casefold(),
        participant,
        study_method(method),
        whole_seed,
        question,
        _option(question, answer),
        "" if question in RATED else _option(question, expected),
    )


def _whole(cell: str) -> int | None:
    with suppress(InputError):
        if (value := number(cell)).is_integer():
            return int(value)
    return None


def _option(question: str, cell: str) -> str:
    text = str(_whole(cell)) if question in RATED else cell.casefold()
    for option in OPTIONS[question]:
        if option.casefold() == text:
            return option
    raise InputError(f"{question} takes {', '.join(OPTIONS[question])}, not {cell[:40]!r}.")


def _inert_name(name: str) -> str:
    """A name that no spreadsheet reads as a formula.

    Separators are removed too, because a spreadsheet that splits at ; finds a formula in "a;=b".
    """
    printable = "".join(letter if letter.isprintable() else " " for letter in name)
    return inert_text(re.sub(r'[,;|"]', " ", printable))


class Questionnaire:
    """One participant's progress through a pack. A known name resumes after its last answer."""

    def __init__(self, pack: Pack, folder: Path, name: str) -> None:
        self._pack, self.name = pack, _inert_name(name)
        if not self.name or len(name) > MAX_NAME:
            raise InputError(f"Give a name or a code of 1 to {MAX_NAME} characters.")
        key = self.name.casefold()
        digest = hashlib.sha256(key.encode()).hexdigest()[:8]
        stem = "-".join([*re.findall("[a-z0-9]+", key), digest])
        self.path = make_folder(folder / FOLDER) / f"{stem}.csv"
        self.screens = screens(pack)
        self.answers = read_answers(self.path) if self.path.exists() else []
        if any((given.method, given.seed) != (pack.method, pack.seed) for given in self.answers):
            raise InputError(f"{self.path.name} holds answers to another pack. Use another name.")
        new_id = versioned(uuid.uuid4().hex[:12], VERSION)
        self._id = self.answers[0].sitting if self.answers else new_id
        self.place = 0
        self._skip_answered()

    @property
    def screen(self) -> Screen | None:
        """The screen to show, or None once every question is answered."""
        return self.screens[self.place] if self.place < len(self.screens) else None

    def score(self, questions: Collection[str]) -> int:
        """How many of these questions were answered correctly."""
        right = {given.question for given in self.answers if given.answer == given.expected}
        return len(right.intersection(questions))

    def go_on(self, answer: str = "") -> None:
        """Save the answer and move on. If it cannot be saved, raise and stay on the question."""
        screen, pack = self.screens[self.place], self._pack
        if screen.question:
            who = self._id, self.name, pack.method, pack.seed
            given = Answer(*who, screen.question, _option(screen.question, answer), screen.expected)
            rows = [each._replace(participant=self.name) for each in (*self.answers, given)]
            text = "".join(csv_line(map(str, row)) for row in (Answer._fields, *rows))
            # Excel needs the byte order mark to read a name's accents.
            write_bytes(self.path, text.encode("utf-8-sig"))
            self.answers.append(given)
        self.place += 1
        self._skip_answered()

    def _skip_answered(self) -> None:
        """Skip the questions that are answered, and the lessons that come before them."""
        answered = {given.question for given in self.answers}
        for place in range(self.place, len(self.screens)):
            if (question := self.screens[place].question) in answered:
                self.place = place + 1
            elif question:
                break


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
            _add_to_sheet(sheets.setdefault(answer.sitting, {}), answer, path)
    firsts = [(next(iter(sheet.values())), sheet) for sheet in sheets.values()]
    groups = {
        method: _group(members)
        for method in STUDY_METHODS
        if (members := [sheet for first, sheet in firsts if first.method == method])
    }
    tests = {
        (one, other): {
            measure: mann_whitney(groups[one].scores[measure], groups[other].scores[measure])
            for measure in MEASURES
        }
        for one, other in combinations((name for name in groups if groups[name].size), 2)
    }
    marks = [(first.participant, _mark(sheet)) for first, sheet in firsts]
    return Analysis(groups, tests, tuple(sorted({first.seed for first, _ in firsts})), marks)


def _add_to_sheet(sheet: Sheet, answer: Answer, path: Path) -> None:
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
