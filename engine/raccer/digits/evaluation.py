"""Both encoders on many digits: the questions, the CSV and the summary."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from raccer.core.arrays import Floats
from raccer.core.errors import InputError
from raccer.core.jobs import Job, Progress, finish
from raccer.digits.datasets import DIGITS, Labelled
from raccer.digits.results import DIGIT_METRICS, ENCODERS, DigitResult, Encoder
from raccer.digits.search import BATCH, Explainer
from raccer.simulate.intervals import mean_interval
from raccer.storage.disk import write_bytes
from raccer.text.metrics import table_text


class Question(NamedTuple):
    row: int
    """The image's place in its file, counted from 0."""
    target: int


Answers = dict[Encoder, list[DigitResult]]
"""Each encoder's results, in the order of the questions."""


def draw_questions(explainer: Explainer, digits: Labelled, count: int, seed: int) -> list[Question]:
    """Random images, each with a random target other than what the classifier reads."""
    if count > len(digits.labels):
        raise InputError(f"There are only {len(digits.labels):,} images, not {count:,}.")
    rng = np.random.default_rng(seed)
    rows = rng.permutation(len(digits.labels))[:count]
    targets = (explainer.predict(digits.pixels[rows]) + rng.integers(1, DIGITS, count)) % DIGITS
    return list(map(Question, rows.tolist(), targets.tolist()))


def evaluate(
    explainer: Explainer, digits: Labelled, questions: Sequence[Question], closest: bool = False
) -> Job[Answers]:
    pixels = digits.pixels
    answers: Answers = {encoder: [] for encoder in ENCODERS}
    for done in range(0, len(questions), BATCH):
        rows, targets = map(list, zip(*questions[done : done + BATCH], strict=True))
        for encoder in ENCODERS:
            yield Progress("Explaining digits", done, len(questions))
            answers[encoder] += finish(explainer.search(pixels[rows], targets, encoder, closest))
    return answers


def write_csv(path: Path, questions: Sequence[Question], answers: Answers) -> None:
    numbers = [*(metric.field for metric in DIGIT_METRICS), "seconds"]
    table = [["index", "encoder", "predicted", "target", "valid", *numbers]]
    for question, *results in zip(questions, *answers.values(), strict=True):
        for result in results:
            facts = (question.row, result.encoder, result.predicted, result.target, result.valid)
            figures = (f"{getattr(result, name):.6f}" for name in numbers)
            table.append([*(str(fact).lower() for fact in facts), *figures])
    write_bytes(path, table_text(table, "csv").encode())


def summary(answers: Answers) -> list[list[str]]:
    """A table of means with 95% intervals, over the questions where both answers are valid."""
    valid = np.array([[result.valid for result in answers[encoder]] for encoder in ENCODERS])
    table = [
        ["Metric", "Supervised", "Plain", "Supervised − plain"],
        ["Valid", *(f"{row.sum()} of {len(row)}" for row in valid), ""],
    ]
    for metric in DIGIT_METRICS:
        values = np.array([[getattr(r, metric.field) for r in answers[e]] for e in ENCODERS])
        supervised, plain = values[:, valid.all(axis=0)]
        table.append([metric.label, *map(mean_text, (supervised, plain, supervised - plain))])
    return table


def mean_text(values: Floats) -> str:
    """The mean ± half its 95% t interval, to the interval's second digit."""
    if len(values) < 2 or not np.ptp(values):
        return f"{values[0]:.3g}" if len(values) else "–"
    margin = np.ptp(mean_interval(values)) / 2
    decimals = int(np.clip(1 - np.floor(np.log10(margin)), 0, 6))
    return f"{values.mean():.{decimals}f} ± {margin:.{decimals}f}".replace("-", "−")
