"""Answers as CSV: one file for each participant, saved whole after every answer."""

import hashlib
import re
import uuid
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from raccer.core.errors import InputError
from raccer.storage.disk import make_folder, write_bytes
from raccer.storage.tables import csv_line, inert_text, number, read_table, refuse_newer, versioned
from raccer.study.pack import Pack, study_method
from raccer.study.script import OPTIONS, RATED, Screen, screens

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


class Sitting:
    """One participant's progress through a pack. A known name resumes after its last answer."""

    def __init__(self, pack: Pack, folder: Path, name: str) -> None:
        self._pack, self.name = pack, _inert_name(name)
        if not self.name or len(name) > MAX_NAME:
            raise InputError(f"Give a name or a code of 1 to {MAX_NAME} characters.")
        key = self.name.casefold()
        stem = "-".join(
            [*re.findall("[a-z0-9]+", key), hashlib.sha256(key.encode()).hexdigest()[:8]]
        )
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
            chosen = _option(screen.question, answer)
            given = Answer(
                self._id,
                self.name,
                pack.method,
                pack.seed,
                screen.question,
                chosen,
                screen.expected,
            )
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
