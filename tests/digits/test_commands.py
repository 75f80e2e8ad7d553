import csv
import struct

import numpy as np
import pytest
from PIL import Image

from raccer.digits.api import BUNDLED, sample_digits
from raccer.digits.datasets import write_digit
from raccer.digits.evaluation import mean_text
from raccer.digits.search import load_explainer
from raccer.storage.weights import read_weights


@pytest.fixture
def idx_folder(tmp_path):
    known = read_weights(BUNDLED, "digits").tensors
    images, labels = known["images"][::11], known["labels"][::11]
    for part in ("train", "t10k"):
        (tmp_path / f"{part}-images-idx3-ubyte").write_bytes(
            struct.pack(">4I", 2051, *images.shape) + images.tobytes()
        )
        (tmp_path / f"{part}-labels-idx1-ubyte").write_bytes(
            struct.pack(">2I", 2049, len(labels)) + labels.tobytes()
        )
    return tmp_path


def test_explain_prints_the_metrics_and_saves_the_answers(raccer_command, tmp_path):
    write_digit(tmp_path / "3.png", 1 - sample_digits()[3])
    code, output, _ = raccer_command(
        "digits", "explain", tmp_path / "3.png", "--target", 8, "--out", tmp_path / "out.png"
    )
    assert code == 0 and "reads this as 3" in output and "IM2" in output
    with Image.open(tmp_path / "out.png") as picture:
        panels = np.stack(np.hsplit(np.asarray(picture, np.float32) / 255, 3))
    assert load_explainer(BUNDLED).predict(panels) == [3, 8, 8]


def test_evaluate_writes_a_row_for_each_image_and_encoder(raccer_command, idx_folder):
    out = idx_folder / "out.csv"
    code, output, _ = raccer_command(
        "digits", "evaluate", "--data", idx_folder, "--count", 3, "--out", out
    )
    rows = list(csv.DictReader(out.read_text().splitlines()))
    labels = (idx_folder / "t10k-labels-idx1-ubyte").read_bytes()[8:]
    assert code == 0 and "3 of 3" in output
    assert " ".join(rows[0]) == (
        "index encoder predicted target valid gain realism actionability im1 im2 seconds"
    )
    assert [row["encoder"] for row in rows] == ["supervised", "plain"] * 3
    for row in rows:
        assert labels[int(row["index"])] == int(row["predicted"]) != int(row["target"])
        assert row["valid"] == "true"


def test_training_learns_and_records_its_command(raccer_command, idx_folder):
    out = idx_folder / "mine.safetensors"
    code, *_ = raccer_command("train", "digits", "--data", idx_folder, "--steps", 20, "--out", out)
    assert code == 0
    assert read_weights(out, "digits").notes["command"].endswith("--steps 20 --seed 0")
    assert np.equal(load_explainer(out).predict(sample_digits()), range(10)).sum() >= 5


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("digits explain absent.png --target 1", "Cannot read absent.png"),
        ("digits evaluate --data absent", "Cannot read the folder"),
        ("digits evaluate --data . --count 999", "only 182 images"),
        ("digits evaluate --data . --out absent/out.csv", "no folder"),
        ("digits evaluate --data . --models t10k-labels-idx1-ubyte", "no safetensors"),
        ("train digits --out weights.pt", ".safetensors"),
    ],
)
def test_bad_input_exits_2(raccer_command, idx_folder, monkeypatch, arguments, cause):
    monkeypatch.chdir(idx_folder)
    code, _, message = raccer_command(*arguments.split())
    assert code == 2 and cause in message


def test_intervals_are_students():
    # With 4 degrees of freedom t is 2.776, and the standard error here is √0.5.
    assert mean_text(np.arange(1.0, 6)) == "3.0 ± 2.0"
    assert mean_text(np.array([])) == "–"
