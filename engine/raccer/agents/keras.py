"""Keras's chains of Dense layers, read with h5py. Neither Keras nor TensorFlow is imported."""

import io
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raccer.agents import networks
from raccer.agents.loading import Loading
from raccer.agents.networks import Layer, Network, NotAChain
from raccer.agents.normalisation import with_statistics_beside
from raccer.core.agent import Agent
from raccer.core.errors import InputError
from raccer.storage import data_files
from raccer.storage.pickles import TooLarge

ACTIVATIONS = {
    "linear": "Identity",
    "relu": "ReLU",
    "tanh": "Tanh",
    "sigmoid": "Sigmoid",
    "elu": "ELU",
    "selu": "SELU",
    "gelu": "GELU",
    "silu": "SiLU",
    "swish": "SiLU",
    "mish": "Mish",
}
"""From Keras's names to torch's. Its leaky_relu has another slope than torch's."""
MAX_ENTRIES = 5_000
_OF_TRAINING = re.compile(r"_?(optimizer(_weights)?|(compile_)?metrics)([/\\]|$)")
_INPUT = re.compile(r"(.*_)?inputs?(_?layer)?(_?\d+)?", re.IGNORECASE)

Weights = dict[str, list[NDArray[Any]]]
"""Each layer's arrays, by its name."""


def read_keras_agent(path: Path, loading: Loading) -> Agent:
    with _refusing(path):
        agent = networks.network_agent(_network(path), path.name, loading)
    return with_statistics_beside(agent, path, loading)


def keras_network(path: Path) -> Network:
    with _refusing(path):
        return _network(path)


@contextmanager
def _refusing(path: Path) -> Iterator[None]:
    try:
        yield
    except NotAChain as reason:
        raise InputError(
            f"{path.name} {reason}. Of Keras's models, only a chain of Dense layers is read. "
            "Export it to ONNX, or call it in a function that you give as FILE.py:name."
        ) from None


def _network(path: Path) -> Network:
    import h5py

    content, config = data_files.read_data(path, data_files.LIMIT_MB), None
    with data_files.reading(path, "Save it again with model.save(…)."):
        if content.startswith(b"PK"):
            with data_files.opened_zip(content) as archive:
                config, content = archive.read("config.json"), archive.read("model.weights.h5")
        with h5py.File(io.BytesIO(content), "r") as file:
            config = config or file.attrs.get("model_config")
            text = config.encode() if isinstance(config, str) else config
            dense = None if text is None else _dense_layers(data_files.parsed_json(text))
            weights, is_ordered = _weights(file)
        layers = [_layer(name, arrays) for name, arrays in weights.items() if arrays]
        if dense is None:
            for place, (name, arrays) in enumerate(weights.items()):
                # Only its name and its place tell the input from a layer such as input_dropout.
                is_input = _INPUT.fullmatch(name) and not (is_ordered and place)
                if not arrays and not is_input:
                    raise NotAChain(f"has the layer {name[:60]}")
            return Network(networks.chained(layers, is_ordered), [], False)
        if len(dense) != len(layers) or not layers:
            raise ValueError("its weights are not those of its layers")
        names = [str(layer.get("activation", "linear")) for layer in dense]
    # The logits that a last softmax takes are the scores.
    is_policy = names[-1] in ("softmax", "log_softmax")
    names[-1] = "linear" if is_policy else names[-1]
    for name in names:
        if name not in ACTIVATIONS:
            raise NotAChain(f"has the activation {name[:80]}")
    if networks.chained(layers, is_ordered=True) is not layers:
        raise NotAChain("has layers that do not fit each other")
    return Network(layers, [], is_policy, activations=tuple(ACTIVATIONS[name] for name in names))


def _dense_layers(model: Any) -> list[dict[str, Any]]:
    """The config of each, in order."""
    if model["class_name"] not in ("Sequential", "Functional", "Model"):
        raise NotAChain(f"is a model of the class {str(model['class_name'])[:60]}")
    layers = model["config"] if isinstance(model["config"], list) else model["config"]["layers"]
    previous = None
    for layer in layers:
        kind, name = str(layer["class_name"])[:60], layer["config"].get("name")
        if kind not in ("InputLayer", "Dense"):
            raise NotAChain(f"has a {kind} layer ({str(name)[:60]})")
        inputs = layer.get("inbound_nodes")
        is_next = not inputs or (len(inputs) == 1 and json.dumps(previous) in json.dumps(inputs))
        if not is_next or (kind == "InputLayer" and previous is not None):
            raise NotAChain(f"branches at the layer {str(name)[:60]}")
        previous = name
    return [layer["config"] for layer in layers if layer["class_name"] == "Dense"]


def _weights(file: Any) -> tuple[Weights, bool]:
    """With whether the file keeps the layers in the model's order."""
    import h5py

    entries: dict[str, Any] = {}

    def note(name: str, entry: Any) -> None:
        entries[name] = entry
        if len(entries) > MAX_ENTRIES:
            raise TooLarge(f"is over the limit of {MAX_ENTRIES:,} entries")

    file.visititems(note)  # It follows no links, which could lead to other files.
    entries = {n: e for n, e in entries.items() if not _OF_TRAINING.match(n)}
    arrays = {n: e for n, e in entries.items() if isinstance(e, h5py.Dataset)}
    if any(e.is_virtual or e.external or e.dtype.kind not in "fiu" for e in arrays.values()):
        raise ValueError("its arrays are not numbers of its own")
    if sum(entry.size for entry in arrays.values()) > networks.MAX_WEIGHTS:
        raise TooLarge(f"is over the limit of {networks.MAX_WEIGHTS:,} weights")
    top = "model_weights/" if "model_weights" in entries else ""
    if (listed := entries.get(top[:-1], file).attrs.get("layer_names")) is not None:
        weights = {}
        for layer in np.array(listed, dtype=str):
            names = np.array(entries[top + layer].attrs.get("weight_names", []), dtype=str)
            weights[str(layer)] = [arrays[f"{top}{layer}/{name}"][()] for name in names]
        return weights, True
    # Keras 3 keeps `layers/dense_1/vars/0`, and numbers the layers of each class in order.
    weights = {}
    for name in sorted(entries, key=networks.natural_order):
        found = re.fullmatch(r"(?:.*[/\\])?([^/\\]+)[/\\]vars", name)
        if found:
            if found[1] in weights:
                raise NotAChain("holds models inside a model")
            own = sorted(each for each in arrays if each.startswith(f"{name}/"))
            weights[found[1]] = [arrays[each][()] for each in own]
    return weights, False


def _layer(name: str, arrays: list[NDArray[Any]]) -> Layer:
    kernel, *biases = arrays
    if kernel.ndim != 2 or [bias.shape for bias in biases] not in ([], [kernel.shape[1:]]):
        raise NotAChain(f"has the layer {name[:60]}, which is not Dense")
    return Layer(name, kernel.T, biases[0] if biases else None)
