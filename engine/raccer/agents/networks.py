"""Plain MLPs from torch state_dicts, which hold the layers' weights but not how they are joined."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from raccer.agents.arguments import CLIP, PIXELS, TANH
from raccer.agents.loading import (
    Loading,
    actions_in_words,
    binary_scores,
    digest,
    with_inputs,
    with_output_read,
    with_outputs,
    with_scores_read,
)
from raccer.agents.observations import (
    Encoder,
    as_pixels,
    categorical,
    is_image,
    mismatch_advice,
    raw,
)
from raccer.core.agent import Agent
from raccer.core.arrays import Floats
from raccer.core.choices import Parts, Pushes
from raccer.core.english import counted, in_words
from raccer.core.errors import InputError
from raccer.core.mlp import ACTIVATIONS

MAX_TENSORS = 400
MAX_WEIGHTS = 30_000_000
TARGET_WORDS = frozenset({"target", "tgt", "targ", "old"})
VALUE_WORDS = frozenset({"critic", "value", "values", "val", "vf", "v", "baseline", "qf"})
POLICY_WORDS = frozenset({"actor", "policy", "pi", "action", "actions", "logits", "act", "mu"})
_OF_A_BOX = re.compile(r"log_?(std|sigma|var)|(^|[._])std([._]|$)|action_(scale|bias)$")
"""Tensors that a continuous actor has beside those for its mean."""
_OF_SB3 = re.compile(r"mlp_extractor\.|action_net\.|q_net\.q_net\.|actor\.(latent_pi|mu)\.")


class NotAChain(InputError):
    """The file does not show one plain chain of linear layers. Its text completes "FILE …"."""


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
    box_tensors: Mapping[str, NDArray[Any]] = {}
    """Those that show a continuous actor: its spread, and the scale of its actions."""
    activations: tuple[str, ...] = ()
    """After each layer, if the file says."""


def is_state_dict(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    names = [k for k, v in value.items() if isinstance(k, str) and isinstance(v, np.ndarray)]
    return any(re.search(r"(^|\.)weight(_\w+)?$|^[^\W\d]\w*\.[\w.]*[^\W\d]$", n) for n in names)


def words(name: str) -> set[str]:
    return {word.casefold() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)}


def network_in(state_dict: Mapping[Any, Any]) -> Network:
    tensors = {k: v for k, v in state_dict.items() if isinstance(k, str) and hasattr(v, "ndim")}
    if len(tensors) > MAX_TENSORS or sum(t.size for t in tensors.values()) > MAX_WEIGHTS:
        raise NotAChain(f"is over the limit of {MAX_TENSORS:,} tensors or {MAX_WEIGHTS:,} weights")
    kept = {name: t for name, t in tensors.items() if not words(name) & TARGET_WORDS} or tensors
    if any(words(name) & {"advantage", "advantages", "adv"} for name in kept):
        raise NotAChain("has dueling heads")
    acting = {name: t for name, t in kept.items() if not is_critic(name)}
    is_policy = any(words(name) & POLICY_WORDS for name in acting) and len(acting) < len(kept)
    if is_policy:
        kept = acting
    is_policy |= any(words(name) & {"actor", "pi", "logits"} for name in kept)
    box_tensors = {name: tensor for name, tensor in kept.items() if _OF_A_BOX.search(name)}
    kept = {name: tensor for name, tensor in kept.items() if name not in box_tensors}
    if any(t.ndim == 2 and len(t) > 1 and "weight" not in n for n, t in box_tensors.items()):
        raise NotAChain("has gSDE, whose settings only its whole zip holds")
    for name, tensor in kept.items():
        if (kind := _unknown_kind(name, tensor)) is not None:
            raise NotAChain(f"has {kind} ({name[:60]})")
    layers = [
        Layer(name.removesuffix("weight").rstrip("."), t, kept.get(f"{name[:-6]}bias"))
        for name, t in kept.items()
        if name.endswith("weight")
    ]
    biases = sum(lay.bias is not None and lay.bias.shape == lay.weight.shape[:1] for lay in layers)
    if not layers or len(layers) + biases != len(kept):
        raise NotAChain("has biases that fit no layer")
    unused = tensors.keys() - kept - box_tensors.keys()
    left_out = {name.removeprefix("module.").partition(".")[0] for name in unused}
    return Network(layers, sorted(left_out), is_policy, box_tensors)


def is_critic(name: str) -> bool:
    # In "actor_critic.actor.0.weight", the last of the telling parts decides.
    for part in reversed(name.split(".")):
        if bool(words(part) & VALUE_WORDS) != bool(words(part) & POLICY_WORDS):
            return bool(words(part) & VALUE_WORDS)
    return False


def _unknown_kind(name: str, tensor: NDArray[Any]) -> str | None:
    last = name.rpartition(".")[2]
    if re.match(r"weight_(ih|hh)", last):
        return "a recurrent layer"
    if last == "weight" and tensor.ndim > 2:
        return "a convolution"
    if (last == "weight" and tensor.ndim < 2) or last.startswith("running_"):
        return "a normalisation layer"
    if last not in ("weight", "bias") or not tensor.size or tensor.dtype.kind not in "fiu":
        return "a tensor that belongs to no linear layer"
    return None


def chained(layers: list[Layer], is_ordered: bool) -> list[Layer]:
    """In the one order in which each layer takes what the last one gives."""
    if not layers:
        raise NotAChain("has no layers")
    if not is_ordered:
        layers = sorted(layers, key=lambda layer: natural_order(layer.name))
    if not (is_ordered and _is_chain(layers)):
        for first in layers:
            if _is_chain(chain := _chain_from(first, layers)) and len(chain) == len(layers):
                layers = chain
                break
    alike = {(layer.weight.shape, re.sub(r"\d+", "", layer.name)) for layer in layers}
    if not _is_chain(layers) or (not is_ordered and len(dict(alike)) < len(alike)):
        names = in_words([layer.name[:40] for layer in layers[:8]])
        raise NotAChain(f"has layers that do not form one chain in one way ({names})")
    return layers


def natural_order(name: str) -> list[str]:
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
    network: Network, file: str, loading: Loading, recorded_activation: str | None = None
) -> Agent:
    """`network` has been chained."""
    name, choices = file.rpartition(".")[0] or file, loading.choices
    (_, inputs), (outputs, _) = network.layers[0].weight.shape, network.layers[-1].weight.shape
    is_box = isinstance(choices, Pushes)
    is_binary = isinstance(choices, Parts) and choices.sizes == (2,) * outputs
    if network.box_tensors and not is_box:
        raise InputError(f"{name} has continuous actions, and {loading.world.name} does not.")
    if outputs != loading.outputs and not is_binary:
        if any(len(layer.weight) == loading.outputs for layer in network.layers) and outputs == 1:
            raise NotAChain("has a value head beside its scores, as a dueling network does")
        if outputs % loading.outputs == 0 and outputs >= (2 * loading.outputs if is_box else 20):
            raise NotAChain(f"has {outputs} outputs for {actions_in_words(choices)}")
        raise InputError(
            f"{name} has {counted(outputs, 'output')}, and {loading.world.name} has "
            f"{actions_in_words(choices)}. Choose the world that it was trained on."
        )
    encode, encoding = _encoder(inputs, name, loading)
    layers = [
        (w.T.astype(np.float64), np.zeros(len(w)) if b is None else b.astype(np.float64))
        for _, w, b in network.layers
    ]
    widths = " → ".join(map(str, [inputs, *(len(bias) for _, bias in layers)]))
    unused = f", without {in_words(network.left_out)}" if network.left_out else ""
    notes = [f"{name} was read as the linear layers {widths}{unused}, on {encoding}."]
    activations, activation, options = network.activations, "Identity", {}
    if not activations and len(layers) > 1:
        activation = loading.arguments.get("activation", recorded_activation) or _asked_activation(
            network, file, loading
        )
        authority = "you chose" if "activation" in loading.arguments else "the file records"
        notes.append(f"Its activation is {activation}, as {authority}.")
        options["activation"] = activation
    weights = digest(*(part for layer in layers for part in layer))
    checksum = digest(weights, *(activations or [activation]))
    activations = activations or (*[activation] * (len(layers) - 1), "Identity")
    agent = Agent(
        name,
        "",
        checksum,
        partial(_forward, layers, activations),
        has_values=not (network.is_policy or is_box),
        notes=tuple(notes),
        options=options,
    )
    if is_box:
        agent = _in_torch(agent, network, layers, activations)
    agent = _with_pixels_read(with_inputs(agent, encode), network, file, loading)
    if is_box:
        # PPO has one spread for all states, and is clipped. SAC, TD3 and DDPG end in tanh.
        return with_output_read(agent, loading, CLIP if agent.can_sample else TANH)
    agent = with_outputs(agent, binary_scores) if is_binary else agent
    return with_scores_read(agent, loading, may_detect=False)


def _asked_activation(network: Network, file: str, loading: Loading) -> str:
    # CleanRL's and Stable-Baselines3's actor-critics use Tanh, and nearly all else ReLU.
    is_tanh = re.search(r"(^|\.)(actor(_mean)?\.\d|mlp_extractor\.)", network.layers[0].name)
    text = f"{file} does not hold its activation. Choose the one that training used."
    labels = {name: name for name in ACTIVATIONS}
    return loading.choose("activation", text, labels, "Tanh" if is_tanh else "ReLU")


def _forward(
    layers: Sequence[tuple[Floats, Floats]], activations: Sequence[str], values: Floats
) -> Floats:
    for (weight, bias), name in zip(layers, activations, strict=True):
        values = ACTIVATIONS[name](values @ weight + bias)
    return values


def _in_torch(
    agent: Agent, network: Network, layers: list[tuple[Floats, Floats]], activations: Sequence[str]
) -> Agent:
    from raccer.agents.torch_actors import Actor, chain, deviation, floats

    spreads = [
        deviation(tensor.ravel())
        for name, tensor in network.box_tensors.items()
        if re.search(r"log_?(std|sigma)$", name) and tensor.size == len(layers[-1][1])
    ]
    stages = chain(layers[:-1], activations[:-1]), chain(layers[-1:], activations[-1:])
    actor = Actor(floats, *stages, spreads[0] if spreads else None)
    return replace(agent, policy=actor, can_sample=bool(spreads))


def _with_pixels_read(agent: Agent, network: Network, file: str, loading: Loading) -> Agent:
    if not is_image(loading):
        return agent
    form = loading.arguments.get("pixels", "unchanged")
    space = loading.world.spaces.observation
    is_full_range = not np.any(getattr(space, "low", 0)) and np.all(
        getattr(space, "high", 255) == 255
    )
    if _OF_SB3.search(network.layers[0].name) and is_full_range:
        # The library moves the channels first, unless the first axis is the shortest already.
        fitting = ["scaled-channels-first", "channels-first", "unchanged"]
        fitting = fitting if np.argmin(loading.shape) else ["scaled", "unchanged"]
        text = (
            f"{file} is a policy of Stable-Baselines3 without its zip, so it does not say whether "
            "it divides images by 255. It does unless normalize_images was False."
        )
        form = loading.choose("pixels", text, {way: PIXELS[way] for way in fitting}, fitting[0])
    agent = replace(agent, options={**agent.options, "pixels": form})
    if form == "unchanged":
        return agent
    return replace(
        with_inputs(agent, partial(as_pixels, form)),
        checksum=digest(agent.checksum, form),
        notes=(*agent.notes, f"Its images are {PIXELS[form]}."),
    )


def _encoder(inputs: int, name: str, loading: Loading) -> tuple[Encoder, str]:
    sizes = loading.world.spaces.categories
    if inputs == prod(loading.shape):
        return raw, "the observation's numbers"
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
