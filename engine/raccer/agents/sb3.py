"""Stable-Baselines3 zips, from their plain JSON and their tensors. No pickled code is run."""

import hashlib
import io
import json
import re
import warnings
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from raccer.agents.encodings import categorical, raw
from raccer.agents.statistics import statistics_for
from raccer.core.agent import Agent
from raccer.core.arrays import Floats
from raccer.core.errors import InputError
from raccer.core.world import World
from raccer.mlp import Mlp, linear_layers, relu
from raccer.storage.disk import MEGABYTE, read_bytes

LIMIT_MB = 256
"""Of the file, and of all that it unpacks to."""
WAYS_ROUND = "Export its scores to ONNX, or pass the live model to raccer.load_agent."


class Family(NamedTuple):
    layers: tuple[str, ...]
    """The prefixes of the tensors that lead to the scores, in order."""
    has_values: bool


FAMILIES = {
    "stable_baselines3.dqn.policies": Family(("q_net.q_net.",), True),
    "sb3_contrib.qrdqn.policies": Family(("quantile_net.quantile_net.",), True),
    "stable_baselines3.common.policies": Family(
        ("mlp_extractor.shared_net.", "mlp_extractor.policy_net.", "action_net."), False
    ),
}


def _sigmoid(values: Floats) -> Floats:
    return np.asarray((1 + np.tanh(values / 2)) / 2)


def _gelu(values: Floats) -> Floats:
    from scipy.special import ndtr

    return np.asarray(values * ndtr(values))


ACTIVATIONS: dict[str, Callable[[Floats], Floats]] = {
    "ReLU": relu,
    "Tanh": np.tanh,
    "LeakyReLU": lambda values: np.maximum(values, 0.01 * values),
    "ELU": lambda values: np.where(values > 0, values, np.expm1(np.minimum(values, 0))),
    "Sigmoid": _sigmoid,
    "SiLU": lambda values: values * _sigmoid(values),
    "GELU": _gelu,
}


def read_sb3_agent(path: Path, world: World) -> Agent:
    content = read_bytes(path, LIMIT_MB)
    try:
        with _archive(content, path) as archive:
            if not {"data", "policy.pth"} <= set(archive.namelist()):
                raise InputError(
                    f"{path.name} is no Stable-Baselines3 agent: it lacks data or policy.pth. Give "
                    "the zip that model.save(…) wrote."
                )
            data, saved = json.loads(archive.read("data")), archive.read("policy.pth")
        return _agent(path, data, saved, world)
    except InputError:
        raise
    except Exception as error:  # zipfile, zlib, json and torch each have several kinds.
        raise InputError(
            f"{path.name} is damaged, cut short or holds more than weights "
            f"({type(error).__name__}). Copy or save it again."
        ) from None


def _archive(content: bytes, path: Path) -> zipfile.ZipFile:
    archive = zipfile.ZipFile(io.BytesIO(content))
    if sum(member.file_size for member in archive.infolist()) > LIMIT_MB * MEGABYTE:
        raise InputError(f"{path.name} unpacks to over the limit of {LIMIT_MB} MB for an agent.")
    return archive


def _agent(path: Path, data: Mapping[str, Any], saved: bytes, world: World) -> Agent:
    family, activation = _architecture(path, data)
    _check_actions(path, data["action_space"], world)
    encode, is_image = _encoder(path, data["observation_space"], world)
    is_image &= (data.get("policy_kwargs") or {}).get("normalize_images", True) is True
    statistics = statistics_for(path, data, world, on_policy=not family.has_values)
    tensors = _tensors(saved, path)
    layers = [layer for prefix in family.layers for layer in linear_layers(tensors, prefix)]
    if any("features_extractor" in name for name in tensors) or any(w.ndim != 2 for w, _ in layers):
        raise InputError(f"{path.name} has a CNN or layers of its own, not an MLP. {WAYS_ROUND}")
    # QR-DQN's Q-value is the mean of its quantiles, which folds into the last layer.
    (weight, bias), actions = layers.pop(), len(world.action_names)
    layers.append(
        (weight.reshape(len(weight), -1, actions).mean(1), bias.reshape(-1, actions).mean(0))
    )
    network = Mlp(layers, ACTIVATIONS[activation])

    def policy(observations: NDArray[Any]) -> Floats:
        values = encode(observations)
        if statistics is not None:
            values = statistics(values.reshape(len(values), *statistics.mean.shape))
        return network(raw(values) / 255 if is_image else raw(values))

    digest = hashlib.sha256(f"{activation} {is_image}".encode())
    for part in [*(part for layer in layers for part in layer), *(statistics or ())]:
        digest.update(np.asarray(part).tobytes())
    return Agent(path.stem, str(path), digest.hexdigest(), policy, family.has_values)


def _architecture(path: Path, data: Mapping[str, Any]) -> tuple[Family, str]:
    module, options = data["policy_class"].get("__module__"), data.get("policy_kwargs") or {}
    if module not in FAMILIES:
        raise InputError(
            f"{path.name} has a policy from {module}. Zips of DQN, QR-DQN, PPO and A2C with "
            f"MlpPolicy can be read. {WAYS_ROUND}"
        )
    if "FlattenExtractor" not in options.get("features_extractor_class", "FlattenExtractor"):
        raise InputError(f"{path.name} has a features extractor of its own. {WAYS_ROUND}")
    family = FAMILIES[module]
    named = options.get("activation_fn")
    if named is None:
        return family, "ReLU" if family.has_values else "Tanh"
    found = re.fullmatch(r"<class 'torch\.nn\.modules\.activation\.(\w+)'>", named)
    if not found or found[1] not in ACTIVATIONS:
        raise InputError(
            f"{path.name} has the activation {named[:80]}, not one of {', '.join(ACTIVATIONS)}. "
            + WAYS_ROUND
        )
    return family, found[1]


def _kind(space: Mapping[str, Any]) -> str:
    return str(re.findall(r"\w+", space[":type:"])[-1])


def _check_actions(path: Path, space: Mapping[str, Any], world: World) -> None:
    if _kind(space) != "Discrete":
        raise InputError(f"{path.name} has {_kind(space)} actions. Only Discrete ones are handled.")
    if int(space["n"]) != len(world.action_names):
        raise InputError(
            f"{path.name} has {space['n']} actions and {world.name} has {len(world.action_names)}. "
            "Choose the world that it was trained on."
        )


def _encoder(
    path: Path, space: Mapping[str, Any], world: World
) -> tuple[Callable[[NDArray[Any]], NDArray[Any]], bool]:
    """How the library lays out an observation, and whether it then scales it as an image."""
    kind, sample = _kind(space), world.observe([world.start(np.random.default_rng(0))])[0]
    if kind not in ("Box", "MultiBinary", "Discrete", "MultiDiscrete"):
        raise InputError(f"{path.name} takes {kind} observations, not an array. {WAYS_ROUND}")
    given = world.observation_categories
    if kind.endswith("Discrete"):
        sizes = tuple(map(int, re.findall(r"\d+", str(space.get("nvec", space.get("n"))))))
        if sizes == given or (given is None and len(sizes) == sample.size):
            return lambda observations: categorical(sizes, observations), False
        taken = _categories(sizes)
    else:
        shape = tuple(space.get("_shape", space.get("shape")))
        is_image = (
            len(shape) == 3
            and space.get("dtype") == "uint8"
            and set(re.findall(r"\d+", f"{space['low']}")) == {"0"}
            and set(re.findall(r"\d+", f"{space['high']}")) == {"255"}
        )
        if shape == sample.shape or (len(shape) == 1 and shape[0] == sample.size):
            return np.asarray, is_image
        if sample.ndim == 3 and shape == (sample.shape[2], *sample.shape[:2]):
            return lambda observations: observations.transpose(0, 3, 1, 2), is_image
        taken = f"observations of shape {shape}"
    raise InputError(
        f"{path.name} takes {taken}, and {world.name} gives "
        f"{_categories(given) if given else f'shape {sample.shape}'}. Choose the world, the "
        "arguments and the wrapper that it was trained with."
    )


def _categories(sizes: tuple[int, ...]) -> str:
    return f"one of {' × '.join(map(str, sizes))} observations"


def _tensors(saved: bytes, path: Path) -> dict[str, NDArray[Any]]:
    if saved.startswith(b"PK"):
        _archive(saved, path).close()
    import torch

    with warnings.catch_warnings(action="ignore"):
        tensors = torch.load(io.BytesIO(saved), weights_only=True, map_location="cpu")
    # A tensor can repeat a few stored numbers any number of times.
    if 4 * sum(tensor.numel() for tensor in tensors.values()) > LIMIT_MB * MEGABYTE:
        raise InputError(f"{path.name} unpacks to over the limit of {LIMIT_MB} MB for an agent.")
    return {name: tensor.detach().double().numpy() for name, tensor in tensors.items()}
