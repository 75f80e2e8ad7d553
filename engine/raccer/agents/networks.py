"""Plain MLPs from torch state_dicts, which hold the layers' weights but not how they are joined."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import pairwise
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from raccer.agents.loading import Loading, digest
from raccer.agents.observations import Encoder, categorical, mismatch_advice, raw
from raccer.agents.trials import trial
from raccer.core.agent import Agent
from raccer.core.arrays import Floats
from raccer.core.english import counted, in_words
from raccer.core.errors import InputError
from raccer.core.mlp import ACTIVATIONS, Mlp

MAX_TENSORS = 400
MAX_WEIGHTS = 30_000_000
TARGET_WORDS = frozenset({"target", "tgt", "targ", "old"})
VALUE_WORDS = frozenset({"critic", "value", "values", "val", "vf", "v", "baseline", "qf"})
POLICY_WORDS = frozenset({"actor", "policy", "pi", "action", "actions", "logits", "act"})


class Ambiguous(Exception):
    """The tensors alone do not determine the network. Its text completes "FILE …"."""


class Layer(NamedTuple):
    name: str
    weight: NDArray[Any]
    """(outputs, inputs)"""
    bias: NDArray[Any] | None


class Network(NamedTuple):
    layers: list[Layer]
    """Those that may lead to the scores, as saved."""
    left_out: list[str]
    is_policy: bool
    """Whether its names show an actor, whose scores are logits."""


def is_state_dict(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    names = [k for k, v in value.items() if isinstance(k, str) and isinstance(v, np.ndarray)]
    return any(re.search(r"(^|\.)weight(_\w+)?$", name) for name in names)


def words(name: str) -> set[str]:
    return {word.casefold() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)}


def network_in(state_dict: Mapping[Any, Any]) -> Network:
    tensors = {k: v for k, v in state_dict.items() if isinstance(k, str) and hasattr(v, "ndim")}
    if len(tensors) > MAX_TENSORS or sum(t.size for t in tensors.values()) > MAX_WEIGHTS:
        raise Ambiguous(f"is over the limit of {MAX_TENSORS:,} tensors or {MAX_WEIGHTS:,} weights")
    kept = {name: t for name, t in tensors.items() if not words(name) & TARGET_WORDS} or tensors
    if any(words(name) & {"advantage", "advantages", "adv"} for name in kept):
        raise Ambiguous("has dueling heads")
    acting = {name: t for name, t in kept.items() if not is_critic(name)}
    is_policy = any(words(name) & POLICY_WORDS for name in acting) and len(acting) < len(kept)
    if is_policy:
        kept = acting
    is_policy |= any(words(name) & {"actor", "pi", "logits"} for name in kept)
    for name, tensor in kept.items():
        if (kind := _unknown_kind(name, tensor)) is not None:
            raise Ambiguous(f"has {kind} ({name[:60]})")
    layers = [
        Layer(name.removesuffix("weight").rstrip("."), t, kept.get(f"{name[:-6]}bias"))
        for name, t in kept.items()
        if name.endswith("weight")
    ]
    biases = sum(lay.bias is not None and lay.bias.shape == lay.weight.shape[:1] for lay in layers)
    if not layers or len(layers) + biases != len(kept):
        raise Ambiguous("has biases that fit no layer")
    left_out = {name.removeprefix("module.").partition(".")[0] for name in tensors.keys() - kept}
    return Network(layers, sorted(left_out), is_policy)


def is_critic(name: str) -> bool:
    # In "actor_critic.actor.0.weight", the last of the telling parts decides.
    for part in reversed(name.split(".")):
        if bool(words(part) & VALUE_WORDS) != bool(words(part) & POLICY_WORDS):
            return bool(words(part) & VALUE_WORDS)
    return False


def _unknown_kind(name: str, tensor: NDArray[Any]) -> str | None:
    last = name.rpartition(".")[2]
    if re.search(r"log_?std", name):
        raise InputError("This network's actions are continuous. Only discrete ones are handled.")
    if re.match(r"weight_(ih|hh)", last):
        raise InputError("A recurrent policy depends on more than the state, and is not handled.")
    if last == "weight" and tensor.ndim > 2:
        return "a convolution"
    if (last == "weight" and tensor.ndim < 2) or last.startswith("running_"):
        return "a normalisation layer"
    if last not in ("weight", "bias") or not tensor.size or tensor.dtype.kind not in "fiu":
        return "a tensor that belongs to no linear layer"
    return None


def chained(layers: list[Layer], is_ordered: bool) -> list[Layer]:
    """In the one order in which each layer takes what the last one gives."""
    if not is_ordered:
        layers = sorted(layers, key=lambda layer: _natural(layer.name))
    if not (is_ordered and _is_chain(layers)):
        for first in layers:
            if _is_chain(chain := _chain_from(first, layers)) and len(chain) == len(layers):
                layers = chain
                break
    alike = {(layer.weight.shape, re.sub(r"\d+", "", layer.name)) for layer in layers}
    if not _is_chain(layers) or (not is_ordered and len(dict(alike)) < len(alike)):
        names = in_words([layer.name[:40] for layer in layers[:8]])
        raise Ambiguous(f"has layers that do not form one chain in one way ({names})")
    return layers


def _natural(name: str) -> list[str]:
    return [part.zfill(9) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]


def _is_chain(layers: list[Layer]) -> bool:
    return all(a.weight.shape[0] == b.weight.shape[1] for a, b in pairwise(layers))


def _chain_from(first: Layer, layers: list[Layer]) -> list[Layer]:
    chain, left = [first], [layer for layer in layers if layer is not first]
    while fitting := [lay for lay in left if lay.weight.shape[1] == chain[-1].weight.shape[0]]:
        # A layer that keeps the width can only come before one that changes it.
        chain.append(min(fitting, key=lambda layer: len(set(layer.weight.shape))))
        left = [layer for layer in left if layer is not chain[-1]]
    return chain


def network_agent(
    network: Network, name: str, loading: Loading, recorded_activation: str | None
) -> Agent:
    """`network` has been chained."""
    (_, inputs), (outputs, _) = network.layers[0].weight.shape, network.layers[-1].weight.shape
    if outputs > loading.actions and outputs % loading.actions == 0 and outputs >= 20:
        raise Ambiguous(f"has {outputs} outputs for {loading.actions} actions")
    if outputs != loading.actions:
        raise InputError(
            f"{name} has {counted(outputs, 'output')}, and {loading.world.name} has "
            f"{loading.actions} actions. Choose the world that it was trained on."
        )
    encode, encoding = _encoder(inputs, name, loading)
    layers = [
        (w.T.astype(np.float64), np.zeros(len(w)) if b is None else b.astype(np.float64))
        for _, w, b in network.layers
    ]
    weights = digest(*(part for layer in layers for part in layer))

    def reading(activation: str) -> Agent:
        mlp = Mlp(layers, ACTIVATIONS[activation])
        return Agent(
            name,
            "",
            digest(weights, activation),
            lambda observations: mlp(encode(observations)),
            has_values=not network.is_policy,
            options={"activation": activation} if len(layers) > 1 else {},
        )

    widths = " → ".join(map(str, [inputs, *(len(bias) for _, bias in layers)]))
    unused = f", without {in_words(network.left_out)}" if network.left_out else ""
    notes = [f"{name} was read as the linear layers {widths}{unused}, on {encoding}."]
    if known := loading.arguments.get("activation", recorded_activation):
        agent = reading(known)
        authority = "you chose" if "activation" in loading.arguments else "the file records"
        notes.append(f"Its activation is {known}, as {authority}.")
    elif len(layers) == 1:
        agent = reading("Identity")
    else:
        # CleanRL's and Stable-Baselines3's actors use Tanh, and nearly all else ReLU.
        usual = re.search(r"(^|\.)(actor\.\d|mlp_extractor\.)", network.layers[0].name)
        order = ("Tanh", "ReLU") if usual else ("ReLU", "Tanh")
        readings = {f"with {activation}": reading(activation) for activation in order}
        chosen, evidence = trial(readings, loading)
        agent = replace(readings[chosen], arguments=readings[chosen].options)
        notes.append(
            f"The file does not hold the activation, so {agent.options['activation']} was assumed "
            f"after every layer but the last. {evidence}"
        )
    return replace(agent, notes=tuple(notes))


def _encoder(inputs: int, name: str, loading: Loading) -> tuple[Encoder, str]:
    sizes = loading.world.observation_categories
    if inputs == prod(loading.shape):
        return raw, "the observation as it is"
    if sizes and inputs == sum(sizes):
        return partial(categorical, sizes), "a one-hot observation"
    if sizes and inputs == prod(sizes):
        return partial(_one_hot_state, sizes), "a one-hot state"
    raise InputError(
        f"{name} takes {counted(inputs, 'number')}, and {loading.world.name} gives "
        f"{prod(loading.shape)}{f', or {sum(sizes)} one-hot' if sizes else ''}. "
        + mismatch_advice((inputs,), loading)
    )


def _one_hot_state(sizes: tuple[int, ...], observations: NDArray[Any]) -> Floats:
    numbers = np.ravel_multi_index(tuple(raw(observations).astype(np.intp).T), sizes)
    return categorical([prod(sizes)], np.asarray(numbers))
