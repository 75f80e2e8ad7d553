"""Keras's files, written here with h5py in each layout that Keras has had."""

import io
import json
import zipfile
from itertools import pairwise

import h5py
import numpy as np
import pytest
from scipy.special import log_softmax

from raccer import InputError, load_agent, load_world
from raccer.agents import UnclearAgent
from raccer.agents.matching_worlds import fitting_worlds

RNG = np.random.default_rng(0)
SEEN = RNG.normal(size=(20, 4))
# Eleven hidden layers of one width, so that only their order tells them apart.
ARRAYS = [
    (RNG.normal(size=shape).astype("f4"), RNG.normal(size=shape[1]).astype("f4"))
    for shape in pairwise([4, *[3] * 11, 2])
]
NAMES = [f"z{20 - number}" for number in range(len(ARRAYS))]
FUNCTIONS = {"relu": lambda x: np.maximum(x, 0), "tanh": np.tanh, "linear": lambda x: x}
MIXED, ALIKE = (["relu", *[name] * 10, "linear"] for name in ("tanh", "relu"))


@pytest.fixture(scope="module")
def pole():
    return load_world("CartPole-v1")


def outputs(activations):
    values = SEEN
    for (kernel, bias), name in zip(ARRAYS, activations, strict=True):
        values = FUNCTIONS[name](values @ kernel + bias)
    return values


def config(activations, kind="Sequential", extra=(), inputs=("seen", *NAMES[:-1])):
    layers = [{"class_name": "InputLayer", "config": {"name": "seen"}}]
    for name, activation, before in zip(NAMES, activations, inputs, strict=True):
        layers.append({"class_name": "Dense", "config": {"name": name, "activation": activation}})
        if kind != "Sequential":
            layers[-1]["inbound_nodes"] = [[[before, 0, 0, {}]]]
    return json.dumps({"class_name": kind, "config": {"layers": [*layers, *extra]}})


def write_legacy(path, model=None):
    with h5py.File(path, "w") as file:
        group = file.create_group("model_weights") if model else file
        if model:
            file.attrs["model_config"], file["optimizer_weights/iteration"] = model, 9
        group.attrs["layer_names"] = [name.encode() for name in NAMES]
        for name, (kernel, bias) in zip(NAMES, ARRAYS, strict=True):
            group[f"{name}/{name}/kernel:0"], group[f"{name}/{name}/bias:0"] = kernel, bias
            group[name].attrs["weight_names"] = [f"{name}/kernel:0", f"{name}/bias:0"]
    return path


def write_new(path, model=None):
    with h5py.File(stream := io.BytesIO(), "w") as file:
        file.create_group("vars"), file.create_group("layers/input_layer/vars")
        file["optimizer/vars/0"] = 9
        for number, (kernel, bias) in enumerate(ARRAYS):
            group = file.create_group(f"layers/dense{f'_{number}' if number else ''}/vars")
            group["0"], group["1"] = kernel, bias
    path.write_bytes(stream.getvalue())
    if model:
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("config.json", model)
            archive.writestr("model.weights.h5", stream.getvalue())
    return path


@pytest.mark.parametrize("kind", ["Sequential", "Functional"])
@pytest.mark.parametrize(("write", "name"), [(write_legacy, "a.h5"), (write_new, "a.keras")])
def test_a_whole_model_needs_no_question(write, name, kind, pole, tmp_path):
    path = write(tmp_path / name, config(MIXED, kind))
    assert load_agent(path, pole).policy(SEEN) == pytest.approx(outputs(MIXED))
    assert fitting_worlds(path)[0].name == "CartPole-v1"


@pytest.mark.parametrize("write", [write_legacy, write_new])
def test_weights_alone_are_asked_about(write, pole, tmp_path):
    path = write(tmp_path / "a.weights.h5")
    with pytest.raises(UnclearAgent, match="activation=ReLU"):
        load_agent(path, pole)
    assert load_agent(path, pole, activation="ReLU").policy(SEEN) == pytest.approx(outputs(ALIKE))


def test_a_last_softmax_is_the_policy(pole, tmp_path):
    agent = load_agent(write_new(tmp_path / "a.keras", config([*MIXED[:-1], "softmax"])), pole)
    assert log_softmax(agent.policy(SEEN), 1) == pytest.approx(log_softmax(outputs(MIXED), 1))
    assert agent.can_sample and not agent.has_values


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (
            config(MIXED, extra=[{"class_name": "Lambda", "config": {"name": "x"}}]),
            "a Lambda layer",
        ),
        (config(["leaky_relu", *MIXED[1:]]), "the activation leaky_relu"),
        (config(MIXED, "Functional", inputs=["seen", *[NAMES[0]] * 11]), "branches at the layer"),
        (config(MIXED, "Dueling"), "of the class Dueling"),
        ("{", "damaged"),
    ],
    ids=range(5),
)
def test_anything_else_is_refused_by_name(model, message, pole, tmp_path):
    with pytest.raises(InputError, match=message):
        load_agent(write_legacy(tmp_path / "a.h5", model), pole)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shape": (3, 3, 4, 3)}, "the layer z20, which is not Dense"),
        ({"shape": (10**6, 10**6), "chunks": True}, "over the limit"),
        ({"shape": (4, 3), "external": [("other.bin", 0, 48)]}, "cannot be read"),
    ],
    ids=["convolution", "huge", "in another file"],
)
def test_other_arrays_are_refused(options, message, pole, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "other.bin").write_bytes(bytes(48))
    with h5py.File(write_legacy(tmp_path / "a.h5"), "a") as file:
        del file["z20/z20/kernel:0"]
        file.create_dataset("z20/z20/kernel:0", dtype="f4", **options)
    with pytest.raises(InputError, match=message):
        load_agent(tmp_path / "a.h5", pole, activation="ReLU")


@pytest.mark.parametrize("kind", ["Dropout", "Flatten", "Activation", "ReLU"])
def test_a_layer_without_weights_is_named_with_its_class(kind, pole, tmp_path):
    model = config(MIXED, extra=[{"class_name": kind, "config": {"name": "mine"}}])
    for path in (write_legacy(tmp_path / "a.h5", model), write_new(tmp_path / "a.keras", model)):
        with pytest.raises(InputError, match=rf"has a {kind} layer \(mine\)"):
            load_agent(path, pole)


@pytest.mark.parametrize(("place", "name"), [(1, "dropout"), (0, "input_scale"), (1, "x_input")])
def test_among_weights_alone_only_the_input_is_passed_over(place, name, pole, tmp_path):
    with h5py.File(write_legacy(path := tmp_path / "a.h5"), "a") as file:
        file.create_group("input_1"), file.create_group(name)
        file.attrs["layer_names"] = ["input_1", *NAMES]
    assert load_agent(path, pole, activation="ReLU").policy(SEEN) == pytest.approx(outputs(ALIKE))
    with h5py.File(path, "a") as file:
        file.attrs["layer_names"] = [*NAMES[:place], name, *NAMES[place:]]
    with pytest.raises(InputError, match=f"has the layer {name}"):
        load_agent(path, pole, activation="ReLU")


def test_a_layer_may_be_called_optimal(pole, tmp_path):
    with h5py.File(write_legacy(path := tmp_path / "a.h5"), "a") as file:
        file.move(NAMES[-1], "optimal_q")
        file.attrs["layer_names"] = [*NAMES[:-1], "optimal_q"]
    assert load_agent(path, pole, activation="ReLU").policy(SEEN) == pytest.approx(outputs(ALIKE))
