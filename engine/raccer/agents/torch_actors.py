"""Policies that run in torch, with the operations of Stable-Baselines3 in the same order.

A continuous or recurrent agent's episode hangs on the last bit of each action, so these use neither
numpy nor doubles. They need no class of the library, so a zip of sb3-contrib opens without it.
"""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from raccer.agents.arguments import CLIP, RESCALE, TANH
from raccer.agents.observations import categorical
from raccer.core.arrays import Floats

Stage = Callable[[Tensor], Tensor]
Tensors = Mapping[str, NDArray[Any]]

CNN_STRIDES = {"cnn.0": 4, "cnn.2": 2, "cnn.4": 1}
LOG_STD_RANGE = (-20, 2)
"""To which SAC and TQC clamp theirs."""


def _unchanged(values: Any) -> Any:
    return values


@dataclass(frozen=True)
class Actor:
    features: Callable[[Any], Any]
    hidden: Stage
    head: Stage
    """To the scores, or to the mean action before it is squashed or clipped."""
    deviation: Stage | None = None
    """Of a sampled action, from the last hidden layer."""
    lstm: nn.LSTM | None = None

    def __call__(self, inputs: Any, memory: Any = None, noise: Floats | None = None) -> Any:
        with torch.no_grad():
            values = self.features(inputs)
            if self.lstm is not None:
                # torch has the layers first, and our memory has the rows.
                states = memory and tuple(torch.tensor(m.swapaxes(0, 1).copy()) for m in memory)
                sequence, states = self.lstm(values[None], states)
                values, memory = sequence[0], tuple(s.numpy().swapaxes(0, 1) for s in states)
            latent = self.hidden(values)
            outputs = self.head(latent)
            if noise is not None and self.deviation is not None:
                outputs = outputs + self.deviation(latent) * floats(noise)
        return outputs.numpy() if self.lstm is None else (outputs.numpy(), memory)


def floats(array: NDArray[Any]) -> Tensor:
    return torch.from_numpy(_laid_out(array).astype(np.float32))


def _laid_out(batch: NDArray[Any]) -> NDArray[Any]:
    """`predict` convolves a single image as if its channels lay first in memory."""
    return np.ascontiguousarray(batch) if len(batch) == 1 else batch


def _weight(array: NDArray[Any]) -> Tensor:
    """With torch's own alignment and strides, which decide the kernel that multiplies it."""
    return torch.empty(array.shape, dtype=torch.float32).copy_(floats(array))


def chain(layers: Sequence[tuple[NDArray[Any], NDArray[Any]]], activations: Sequence[str]) -> Stage:
    """Linear layers as in an Mlp, each followed by the activation of that name."""
    stages = [
        (_weight(weight.T), _weight(bias), getattr(nn, name)().forward)
        for (weight, bias), name in zip(layers, activations, strict=True)
    ]

    def forward(values: Tensor) -> Tensor:
        for weight, bias, activation in stages:
            values = activation(functional.linear(values, weight, bias))
        return values

    return forward


def nature_cnn(tensors: Tensors, prefix: str) -> Stage:
    *convolutions, dense = (
        (_weight(tensors[f"{prefix}{name}.weight"]), _weight(tensors[f"{prefix}{name}.bias"]))
        for name in (*CNN_STRIDES, "linear.0")
    )

    def forward(images: Tensor) -> Tensor:
        for (weight, bias), stride in zip(convolutions, CNN_STRIDES.values(), strict=True):
            images = functional.conv2d(images, weight, bias, stride).relu()
        return functional.linear(images.flatten(1), *dense).relu()

    return forward


def features(
    one_hot: Mapping[str, Sequence[int]], cnns: Mapping[str, Stage], scaled: set[str]
) -> Callable[[Any], Tensor]:
    """From the parts of an observation, of which some are images, to one row of features."""

    def extracted(key: str, part: NDArray[Any]) -> Tensor:
        values = floats(categorical(one_hot[key], part) if key in one_hot else part)
        values = values / 255.0 if key in scaled else values
        return cnns[key](values) if key in cnns else values.flatten(1)

    def joined(parts: Mapping[str, NDArray[Any]]) -> Tensor:
        columns = [extracted(key, part) for key, part in parts.items()]
        return columns[0] if len(columns) == 1 else torch.cat(columns, dim=1)

    return joined


def lstm(tensors: Tensors, prefix: str) -> nn.LSTM:
    own = {n.removeprefix(prefix): _weight(t) for n, t in tensors.items() if n.startswith(prefix)}
    layers = sum(name.startswith("weight_ih") for name in own)
    sizes = own["weight_ih_l0"].shape[1], own["weight_hh_l0"].shape[1]
    module = nn.LSTM(*sizes, layers, bias="bias_ih_l0" in own, device="meta")
    module.load_state_dict(own, assign=True)
    return module.eval()


def deviation(log_std: Stage | Tensor | NDArray[Any], use_expln: bool = False) -> Stage:
    """From a layer, from a number for each dimension, or from gSDE's matrix."""
    if callable(log_std):
        return lambda latent: log_std(latent).clamp(*LOG_STD_RANGE).exp()
    logs = torch.as_tensor(np.array(log_std.tolist(), np.float32))
    std = torch.where((logs > 0) & use_expln, logs.clamp(min=0).log1p() + 1, logs.exp())
    if logs.ndim == 1:
        return lambda latent: std
    return lambda latent: (latent**2 @ std**2 + 1e-6).sqrt()


def clamped(stage: Stage, bound: float) -> Stage:
    return lambda values: stage(values).clamp(-bound, bound)


def copied_policy(policy: nn.Module) -> Any:
    """Without its optimisers, and its last distribution, whose graph cannot be copied."""
    parts = (vars(m).get(name) for m in policy.modules() for name in ("action_dist", "optimizer"))
    return copy.deepcopy(policy, {id(part): None for part in parts}).cpu().eval()


def live_actor(policy: Any, use_expln: bool) -> tuple[Actor, str]:
    """From a policy's own modules, with how its output becomes a Box action.

    It avoids `predict`, which keeps its distribution on the policy, where threads share it.
    """
    if hasattr(policy, "q_net"):
        return Actor(_tensors, _unchanged, policy.q_net), CLIP
    if hasattr(policy, "quantile_net"):
        return Actor(_tensors, policy.quantile_net, partial(torch.mean, dim=1)), CLIP
    if hasattr(policy, "mlp_extractor"):

        def extracted(parts: Any) -> Any:
            both = policy.extract_features(_tensors(parts))
            return both if policy.share_features_extractor else both[0]

        spread = deviation(policy.log_std, use_expln) if hasattr(policy, "log_std") else None
        stages = extracted, policy.mlp_extractor.forward_actor, policy.action_net, spread
        actor = Actor(*stages, getattr(policy, "lstm_actor", None))
        return actor, TANH if policy.squash_output else CLIP
    owner = getattr(policy, "actor", policy)

    def own_features(parts: Any) -> Any:
        return owner.extract_features(_tensors(parts), owner.features_extractor)

    if hasattr(owner, "latent_pi"):  # SAC and TQC
        spread = deviation(owner.log_std, use_expln)
        return Actor(own_features, owner.latent_pi, owner.mu, spread), TANH
    # The networks of TD3 and ARS end in their own tanh.
    network = owner.mu if hasattr(owner, "mu") else owner.action_net
    return Actor(own_features, _unchanged, network), RESCALE if policy.squash_output else CLIP


def _tensors(parts: Mapping[str, NDArray[Any]]) -> Any:
    tensors = {key: torch.tensor(_laid_out(part)) for key, part in parts.items()}
    return tensors.get("", tensors)
