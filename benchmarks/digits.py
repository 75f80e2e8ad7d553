"""The prototype method on digits: python benchmarks/digits.py FOLDER [--lambdas] [--sheet PNG]

FOLDER holds MNIST's t10k IDX files.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from torch import nn

from raccer.core.jobs import finish
from raccer.digits.api import BUNDLED
from raccer.digits.datasets import Labelled, mlxtend_digits, read_digits, write_digit
from raccer.digits.evaluation import Answers, Question, draw_questions, evaluate, mean_text, summary
from raccer.digits.networks import paper_autoencoder
from raccer.digits.results import DIGIT_METRICS, ENCODERS, DigitResult
from raccer.digits.search import BATCH, STEPS, Explainer, as_batch, in_batches, load_explainer
from raccer.digits.training import train_autoencoder
from raccer.text.metrics import table_text
from raccer.whynot.methods.descent import Model
from raccer.whynot.networks import Autoencoder

IMAGES, TIMED, LONG_IMAGES = 200, 20, 32
ALIBI_STEPS = 2_000
LAMBDAS, LAMBDA_STEPS = (0.1, 1, 10, 100), 1_200


def show(table: list[list[str]]) -> None:
    print(table_text(table, "markdown"), flush=True)


def accuracy(network: nn.Module, digits: Labelled) -> str:
    predicted = in_batches(network, as_batch(digits.pixels)).argmax(1).numpy()
    return f"{np.mean(predicted == digits.labels):.2%}"


def scores(network: Autoencoder, digits: Labelled) -> list[str]:
    images = as_batch(digits.pixels)
    error = (in_batches(network, images) - images).square().mean()
    share = accuracy(nn.Sequential(network.encoder, network.head), digits) if network.head else "–"
    return [share, f"{error:.4f}"]


def network_table(explainer: Explainer, digits: Labelled) -> list[list[str]]:
    return [
        ["Network", "Accuracy", "Reconstruction error"],
        ["Classifier", accuracy(explainer.networks.classifier, digits), "–"],
        *(
            [f"{e.capitalize()} autoencoder", *scores(explainer.autoencoder(e), digits)]
            for e in ENCODERS
        ),
    ]


def lambda_table(explainer: Explainer, digits: Labelled) -> list[list[str]]:
    images, classifier = (
        as_batch(mlxtend_digits().for_training().pixels),
        explainer.networks.classifier,
    )
    table = [["λ", "Accuracy", "Reconstruction error"]]
    for weight in LAMBDAS:
        network = paper_autoencoder(supervised=True).to(memory_format=torch.channels_last)
        finish(train_autoencoder("", network, classifier, images, LAMBDA_STEPS, 0, weight))
        table.append([f"{weight:g}", *scores(network, digits)])
    return table


def speed_table(
    explainer: Explainer, digits: Labelled, questions: list[Question], batched: Answers
) -> list[list[str]]:
    runs = [finish(evaluate(explainer, digits, [question])) for question in questions[:TIMED]]
    alone = {encoder: [run[encoder][0] for run in runs] for encoder in ENCODERS}
    return [
        ["Median seconds a digit", *map(str.capitalize, ENCODERS)],
        *(
            [label, *(f"{np.median([r.seconds for r in answers[e]]):.3f}" for e in ENCODERS)]
            for label, answers in (("Alone", alone), (f"In batches of {BATCH}", batched))
        ),
    ]


def variant_table(
    explainer: Explainer, digits: Labelled, questions: list[Question]
) -> list[list[str]]:
    """The supervised search, as it is and with one thing changed."""
    black_box = explainer._replace(model=Model(explainer.model.logits, has_gradient=False))
    variants = {
        f"{STEPS} steps": (explainer, False, STEPS),
        f"{ALIBI_STEPS:,} steps": (explainer, False, ALIBI_STEPS),
        "Closest iterate": (explainer, True, STEPS),
        "No gradient": (black_box, False, STEPS),
    }
    columns = [variant(digits, questions[:LONG_IMAGES], *given) for given in variants.values()]
    labels = ["Valid", "Loss", *(metric.label for metric in DIGIT_METRICS), "Seconds, batched"]
    return [["Metric", *variants], *map(list, zip(labels, *columns, strict=True))]


def variant(
    digits: Labelled, questions: list[Question], explainer: Explainer, closest: bool, steps: int
) -> list[str]:
    results = []
    for first in range(0, len(questions), BATCH):
        rows, targets = map(list, zip(*questions[first : first + BATCH], strict=True))
        images = digits.pixels[rows]
        results += finish(explainer.search(images, targets, "supervised", closest, steps))
    return [
        f"{sum(result.valid for result in results)} of {len(results)}",
        f"{np.mean([loss(explainer, result) for result in results]):.1f}",
        *(mean_text(np.array([getattr(r, m.field) for r in results])) for m in DIGIT_METRICS),
        f"{np.median([result.seconds for result in results]):.3f}",
    ]


def loss(explainer: Explainer, result: DigitResult) -> float:
    problem = explainer.problem(result.original, [result.target], result.encoder)
    return float(problem.evaluate(as_batch(result.counterfactual)).terms[:, 1:].sum())


def sheet(answers: Answers) -> np.ndarray:
    """The first ten answers for each target, a row each: original, supervised, plain."""
    cells = np.zeros((10, 10, 28, 3 * 28 + 14), np.float32)
    pairs = list(zip(*answers.values(), strict=True))
    for target, row in enumerate(cells):
        for cell, (a, b) in zip(row, (p for p in pairs if p[0].target == target), strict=False):
            cell[:, : 3 * 28] = np.hstack([a.original, a.counterfactual, b.counterfactual])
    return np.vstack([np.hstack(row) for row in cells])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--lambdas", action="store_true", help="train for several λ instead")
    parser.add_argument("--sheet", type=Path, help="save a picture of 100 answers")
    given = parser.parse_args()
    torch.set_num_threads(1)
    explainer, digits = load_explainer(BUNDLED), read_digits(given.folder, "t10k")
    if given.lambdas:
        show(lambda_table(explainer, digits))
        return
    show(network_table(explainer, digits))
    questions = draw_questions(explainer, digits, IMAGES, seed=0)
    answers = finish(evaluate(explainer, digits, questions))
    if given.sheet:
        write_digit(given.sheet, sheet(answers))
    show(summary(answers))
    show(speed_table(explainer, digits, questions, answers))
    show(variant_table(explainer, digits, questions))


if __name__ == "__main__":
    main()
