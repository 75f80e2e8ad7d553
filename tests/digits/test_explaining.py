import subprocess
import sys

import numpy as np
import pytest
import torch
from torch import nn

from raccer.core.errors import InputError
from raccer.core.jobs import finish
from raccer.digits import explain_digit
from raccer.digits.api import BUNDLED, compare_encoders, sample_digits
from raccer.digits.datasets import read_digits
from raccer.digits.search import as_batch, in_batches, load_explainer

SAMPLES = sample_digits()


@pytest.fixture(scope="module")
def explainer():
    return load_explainer(BUNDLED)


@pytest.fixture(scope="module")
def templates(explainer):
    """The mean image of each digit: a classifier that shares no weights with the bundled one."""
    return torch.stack([explainer.images[explainer.labels == d].mean(0).ravel() for d in range(10)])


def nearest_template(templates, images):
    return torch.cdist(torch.tensor(images).view(-1, 784), templates).argmin(1).tolist()


def test_answers_are_valid_and_look_like_the_target_to_another_classifier(explainer, templates):
    targets = [(digit + 3) % 10 for digit in range(10)]
    results = finish(explainer.search(SAMPLES, targets, "supervised"))
    images = np.stack([result.counterfactual for result in results])
    assert all(result.valid for result in results)
    assert images.min() >= 0 and images.max() <= 1
    assert np.equal(nearest_template(templates, images), targets).sum() >= 8
    alone = explain_digit(SAMPLES[4], targets[4])
    assert np.abs(alone.counterfactual - images[4]).mean() < 0.01


def test_the_metrics_follow_their_definitions(explainer):
    result, networks = explain_digit(SAMPLES[3], 8), explainer.networks
    image, original = as_batch(result.counterfactual), as_batch(result.original)
    x, by_all, by_8, by_3 = (
        network(image).numpy().ravel() - 0.5
        for network in (nn.Identity(), networks.judge, *networks.class_judges[8:2:-5])
    )
    before, after = networks.classifier(torch.cat([original, image])).softmax(1)[:, 8].tolist()
    norm = np.linalg.norm
    assert (result.predicted, result.target, result.valid) == (3, 8, True)
    assert [result.gain, result.realism, result.actionability, result.im1, result.im2] == (
        pytest.approx(
            [
                after - before,
                norm(by_all - x) ** 2,
                norm(x + 0.5 - result.original.ravel(), 1),
                (norm(x - by_8) / norm(x - by_3)) ** 2,
                norm(by_8 - by_all) ** 2 / norm(x, 1),
            ],
            rel=1e-4,
        )
    )


def test_the_closest_iterate_is_valid_and_closer():
    least, closest = (explain_digit(SAMPLES[7], 2, closest=flag) for flag in (False, True))
    assert closest.valid and closest.actionability < least.actionability


def test_a_digit_that_reads_as_the_target_stays():
    result = explain_digit(SAMPLES[5], 5)
    assert result.valid and result.actionability == 0


@pytest.mark.parametrize("ending", [nn.Identity(), nn.Softmax(1)])
def test_a_users_module_is_explained_and_left_as_it_was(templates, ending):
    linear = nn.Linear(784, 10).double()
    linear.load_state_dict({"weight": templates, "bias": -templates.square().sum(1) / 2})
    module = nn.Sequential(nn.Flatten(), nn.Dropout(0.9), linear, ending)
    with torch.no_grad():
        result = explain_digit(SAMPLES[0], 4, module)
    assert result.valid and nearest_template(templates, result.counterfactual) == [4]
    assert module[1].training and linear.weight.grad is None


@pytest.mark.parametrize("encoder", ["supervised", "plain"])
def test_a_function_of_probabilities_is_explained_by_its_own_labels(templates, encoder):
    def one_too_many(images):
        return np.eye(10)[np.add(nearest_template(templates, images), 1) % 10]

    result = explain_digit(SAMPLES[0], 7, one_too_many, encoder=encoder)
    assert (result.predicted, result.valid, result.gain) == (1, True, pytest.approx(1))
    assert nearest_template(templates, result.counterfactual) == [6]


def test_a_classifier_that_accepts_no_iterate_gives_an_invalid_result(explainer):
    known = {image.tobytes() for image in explainer.images[500:520, 0].numpy()}

    def by_heart(images):
        return np.eye(10)[[int(image.tobytes() in known) for image in images]]

    assert not explain_digit(SAMPLES[0], 1, by_heart, encoder="plain").valid


@pytest.mark.parametrize(
    ("target", "classifier", "cause"),
    [
        (10, None, "from 0 to 9"),
        (1, "model.pt", "torch module"),
        (1, lambda images: np.zeros(len(images)), "shape"),
        (1, lambda images: np.ones((len(images), 10)), "sum to 1"),
        (1, lambda images: np.eye(10)[[0] * len(images)], "no prototype"),
        (1, nn.Linear(784, 10), "fails on a batch"),
    ],
)
def test_bad_arguments_are_refused_with_the_cause(target, classifier, cause):
    with pytest.raises(InputError, match=cause):
        explain_digit(SAMPLES[0], target, classifier)


def test_both_encoders_can_be_watched_in_lockstep(explainer):
    events = []
    results = finish(compare_encoders(SAMPLES[2], 6), events.append)
    assert [event.done for event in events[1:]] == list(range(events[-1].total + 1))
    for encoder, result in results.items():
        first, *_, last = views = [event.detail[encoder] for event in events[1:]]
        scene = first.scene
        assert np.array_equal(first.image, SAMPLES[2])
        assert any(np.array_equal(view.image, result.counterfactual) for view in views)
        assert (first.probabilities.argmax(), last.probabilities.argmax()) == (2, 6)
        assert explainer.predict(scene.neighbours) == [6] * 5
        assert last.terms[2] == pytest.approx(np.square(last.image - first.image).sum())
        assert np.allclose(scene.neighbour_points.mean(0), scene.prototype_point, atol=1e-3)
        start, end = (np.linalg.norm(v.point - scene.prototype_point) for v in (first, last))
        assert end < start / 4
        assert scene.points.shape == (len(scene.labels), 2)


def test_what_the_window_needs_before_a_search_imports_no_torch():
    code = (
        "import sys, raccer.cli, raccer.digits.api as e, raccer.digits.api as m;"
        "next(e.compare_encoders(e.as_digit(m.sample_digits()[0]), 1));"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_bundled_networks_read_96_percent_of_the_test_set(explainer, shared):
    digits, supervised = read_digits(shared / "mnist", "t10k"), explainer.networks.supervised
    images = as_batch(digits.pixels[::4])
    for network in (explainer.model.logits, nn.Sequential(supervised.encoder, supervised.head)):
        assert np.mean(in_batches(network, images).argmax(1).numpy() == digits.labels[::4]) >= 0.96
