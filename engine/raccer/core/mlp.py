"""Inference for small networks in numpy, so that torch need not be imported."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raccer.core.arrays import Floats


def relu(values: Floats) -> Floats:
    return np.maximum(values, 0)


def _sigmoid(values: Floats) -> Floats:
    return np.asarray((1 + np.tanh(values / 2)) / 2)


def _elu(values: Floats, alpha: float = 1.0) -> Floats:
    return np.where(values > 0, values, alpha * np.expm1(np.minimum(values, 0)))


def _gelu(values: Floats) -> Floats:
    from scipy.special import ndtr

    return np.asarray(values * ndtr(values))


ACTIVATIONS: dict[str, Callable[[Floats], Floats]] = {
    "ReLU": relu,
    "Tanh": np.tanh,
    "LeakyReLU": lambda values: np.maximum(values, 0.01 * values),
    "ELU": _elu,
    "SELU": lambda values: 1.0507009873554805 * _elu(values, 1.6732632423543772),
    "Sigmoid": _sigmoid,
    "SiLU": lambda values: values * _sigmoid(values),
    "GELU": _gelu,
    "Mish": lambda values: values * np.tanh(np.logaddexp(0, values)),
    "Identity": np.asarray,
}
"""By the name of torch's module, with its default parameters."""


@dataclass(frozen=True)
class Mlp:
    layers: Sequence[tuple[Floats, Floats]]
    """Weights (inputs, outputs) and biases. Doubles, so that a batch's size cannot flip a tie."""
    activation: Callable[[Floats], Floats] = relu

    def __call__(self, inputs: NDArray[Any]) -> Floats:
        values = np.asarray(inputs, dtype=np.float64)
        for weight, bias in self.layers[:-1]:
            values = self.activation(values @ weight + bias)
        weight, bias = self.layers[-1]
        return values @ weight + bias


def linear_layers(tensors: Mapping[str, NDArray[Any]], prefix: str) -> list[tuple[Floats, Floats]]:
    """The layers of a torch Sequential that was saved as `prefix`0.weight, `prefix`0.bias, …"""
    stems = [
        name.removesuffix("weight")
        for name in tensors
        if name.startswith(prefix) and name.endswith("weight")
    ]
    layers = []
    for stem in sorted(stems, key=lambda stem: (len(stem), stem)):
        weight = tensors[f"{stem}weight"]
        bias = tensors.get(f"{stem}bias", np.zeros(len(weight)))
        layers.append((weight.T.astype(np.float64), bias.astype(np.float64)))
    return layers


def one_hot(features: NDArray[Any], categories: Sequence[int]) -> Floats:
    """(rows, features) to (rows, sum of categories)."""
    *starts, width = accumulate(categories, initial=0)
    encoded = np.zeros((len(features), width))
    encoded[np.arange(len(features))[:, None], features.astype(np.intp) + starts] = 1.0
    return encoded


def likeliest_categories(scores: NDArray[Any], categories: Sequence[int]) -> NDArray[np.intp]:
    """Undo `one_hot` by taking the greatest score of each feature."""
    blocks = np.split(scores, np.cumsum(categories)[:-1], axis=1)
    return np.stack([block.argmax(axis=1) for block in blocks], axis=1)
