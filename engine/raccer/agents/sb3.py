"""Stable-Baselines3 zips, from their plain JSON and their tensors. No pickled code is run."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from raccer.agents import recipes
from raccer.agents.loading import Loading, digest
from raccer.agents.normalisation import ByKey, with_statistics
from raccer.agents.observations import categorical, raw
from raccer.agents.sb3_spaces import (
    Space,
    check_actions,
    evidence_in,
    observation_spaces,
    space_kind,
    splitter,
    unpickled,
    with_actions_as_sent,
    with_masks,
)
from raccer.core.agent import Agent
from raccer.core.arrays import Floats
from raccer.core.errors import InputError
from raccer.core.mlp import ACTIVATIONS, Mlp, linear_layers
from raccer.storage import data_files as saved
from raccer.storage.disk import read_bytes

PLAIN_EXTRACTORS = [
    f"<class 'stable_baselines3.common.torch_layers.{name}Extractor'>"
    for name in ("Flatten", "Combined")
]


class Family(NamedTuple):
    layers: tuple[str, ...]
    """The prefixes of the tensors that lead to the scores, in order."""
    activation: str
    """Its default."""
    has_values: bool = False
    obeys_masks: bool = False


_ACTOR = Family(("mlp_extractor.shared_net.", "mlp_extractor.policy_net.", "action_net."), "Tanh")
FAMILIES = {
    "stable_baselines3.dqn.policies": Family(("q_net.q_net.",), "ReLU", has_values=True),
    "sb3_contrib.qrdqn.policies": Family(("quantile_net.quantile_net.",), "ReLU", has_values=True),
    "stable_baselines3.common.policies": _ACTOR,
    "sb3_contrib.common.maskable.policies": _ACTOR._replace(obeys_masks=True),
    "sb3_contrib.ars.policies": Family(("action_net.",), "ReLU"),
}


def read_zip(path: Path) -> tuple[Mapping[str, Any], bytes]:
    """Its JSON, and its policy's saved tensors."""
    content = read_bytes(path, saved.LIMIT_MB)
    with saved.reading(path), saved.opened_zip(content) as archive:
        if not {"data", "policy.pth"} <= set(archive.namelist()):
            raise InputError(
                f"{path.name} is no Stable-Baselines3 agent: it lacks data or policy.pth. Give "
                "the zip that model.save(…) wrote."
            )
        return saved.parsed_json(archive.read("data")), archive.read("policy.pth")


def read_sb3_agent(path: Path, loading: Loading) -> Agent:
    data, content = read_zip(path)
    with saved.reading(path):
        actions = data["action_space"]
        check_actions(space_kind(actions), actions.get("n"), path.name, loading)
        start = int(actions.get("start", 0))
        family, activation = _architecture(path, data)
        taken = observation_spaces(unpickled(data["observation_space"]))
        if (data.get("policy_kwargs") or {}).get("normalize_images", True) is not True:
            taken = {key: space._replace(is_image=False) for key, space in taken.items()}
        layers = _layers(path, data, content, family, loading.actions)
        if len(layers[0][0]) != sum(sum(s.categories) or np.prod(s.shape) for s in taken.values()):
            raise ValueError("its network does not fit its observations")
        original, last = (unpickled(data.get(f"_last{kind}_obs")) for kind in ("_original", ""))
        is_trained = data.get("num_timesteps") != 0
        evidence = evidence_in(original, last, taken, family.has_values, is_trained)
    split, network = splitter(taken, path.name, loading), Mlp(layers, ACTIVATIONS[activation])
    is_image = any(space.is_image for space in taken.values())

    def reading(statistics: ByKey) -> Agent:
        def policy(observations: NDArray[Any]) -> Floats:
            features = [
                _features(statistics[key](part) if key in statistics else part, taken[key])
                for key, part in split(observations).items()
            ]
            return network(features[0] if len(features) == 1 else np.hstack(features))

        numbers = [part for group in (*layers, *statistics.values()) for part in group]
        checksum = digest(f"{activation} {is_image}", *numbers)
        agent = Agent(path.stem, "", checksum, policy, family.has_values)
        agent = with_actions_as_sent(agent, start, loading)
        return with_masks(agent, loading) if family.obeys_masks else agent

    shapes = {key: space.shape for key, space in taken.items()}
    return with_statistics(reading, shapes, evidence, path, loading, original is not None)


def _features(part: NDArray[Any], space: Space) -> Floats:
    if space.categories:
        return categorical(space.categories, part)
    return raw(part) / 255 if space.is_image else raw(part)


def _architecture(path: Path, data: Mapping[str, Any]) -> tuple[Family, str]:
    module, options = data["policy_class"].get("__module__"), data.get("policy_kwargs") or {}
    if "recurrent" in str(module):
        raise InputError(
            f"{path.name} is a recurrent policy, which depends on more than the state, and is not "
            "handled."
        )
    if module not in FAMILIES:
        raise InputError(recipes.for_zip(path, data, f"has a policy from {str(module)[:80]}"))
    if options.get("features_extractor_class", PLAIN_EXTRACTORS[0]) not in PLAIN_EXTRACTORS:
        raise InputError(recipes.for_zip(path, data, "has a features extractor of its own"))
    family, named = FAMILIES[module], options.get("activation_fn")
    if named is None:
        return family, family.activation
    found = re.fullmatch(r"<class 'torch\.nn\.modules\.\w+\.(\w+)'>", named)
    if not found or found[1] not in ACTIVATIONS:
        raise InputError(recipes.for_zip(path, data, f"has the activation {named[:80]}"))
    return family, found[1]


def _layers(
    path: Path, data: Mapping[str, Any], content: bytes, family: Family, actions: int
) -> list[tuple[Floats, Floats]]:
    tensors = saved.parsed(content)
    layers = [layer for prefix in family.layers for layer in linear_layers(tensors, prefix)]
    if any("features_extractor" in name for name in tensors) or any(w.ndim != 2 for w, _ in layers):
        raise InputError(recipes.for_zip(path, data, "has a CNN or layers of its own"))
    # QR-DQN's Q-value is the mean of its quantiles, which folds into the last layer.
    weight, bias = layers.pop()
    layers.append(
        (weight.reshape(len(weight), -1, actions).mean(1), bias.reshape(-1, actions).mean(0))
    )
    return layers
