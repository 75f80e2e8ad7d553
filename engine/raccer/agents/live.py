"""Agents from Python objects. A model is copied, so that training it further changes nothing."""

import copy
import hashlib
import sys
import uuid
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raccer.agents.probing import probe_observations
from raccer.agents.q_table import table_agent
from raccer.agents.statistics import Statistics
from raccer.core.agent import Agent, Policy
from raccer.core.arrays import Floats
from raccer.core.errors import InputError
from raccer.core.world import World


def live_agent(source: Any, world: World) -> Agent:
    if isinstance(source, np.ndarray):
        return table_agent(source, "Q-table", "", world)
    if hasattr(source, "policy") and hasattr(source, "get_vec_normalize_env"):
        return _sb3_agent(source, world)
    # Whoever holds a module has imported torch.
    if "torch" in sys.modules and isinstance(source, sys.modules["torch"].nn.Module):
        return _module_agent(source, world)
    if callable(source):
        return Agent(getattr(source, "__name__", "function"), "", unique_checksum(), source)
    raise InputError(
        "An agent is a name, a file, a Stable-Baselines3 model, a torch module, a Q-table or a "
        f"function, not {type(source).__name__}."
    )


def unique_checksum() -> str:
    """Nothing shows what a function depends on, so each load of one counts as a new agent."""
    return uuid.uuid4().hex


def _module_agent(source: Any, world: World) -> Agent:
    import torch

    module = copy.deepcopy(source).cpu().eval()
    kind = next(module.parameters(), torch.zeros(1)).dtype
    looks_up = any(isinstance(layer, torch.nn.Embedding) for layer in module.modules())
    if looks_up and world.observation_categories:
        kind = torch.int64

    def policy(observations: NDArray[Any]) -> Floats:
        with torch.no_grad():
            return np.asarray(module(torch.tensor(observations, dtype=kind)).double())

    return Agent(type(source).__name__, "", _checksum(module, policy, world), policy)


def _sb3_agent(model: Any, world: World) -> Agent:
    import torch

    # Neither is needed, and the last distribution is part of a graph that cannot be copied.
    last = getattr(getattr(model.policy, "action_dist", None), "distribution", None)
    left_out = {id(last): None, id(getattr(model.policy, "optimizer", None)): None}
    network = copy.deepcopy(model.policy, left_out).cpu().eval()
    statistics = _live_statistics(model)
    has_values = hasattr(network, "q_net") or hasattr(network, "quantile_net")
    if type(network.action_space).__name__ != "Discrete":
        raise InputError(f"This model's actions are {network.action_space}, not Discrete.")

    def policy(observations: NDArray[Any]) -> Floats:
        if statistics is not None:
            observations = statistics(observations).astype(np.float32)
        with torch.no_grad():
            inputs = network.obs_to_tensor(observations)[0]
            if hasattr(network, "q_net"):
                return np.asarray(network.q_net(inputs).double())
            if has_values:
                return np.asarray(network.quantile_net(inputs).mean(dim=1).double())
            # Not get_distribution, which keeps its result on the policy, where threads share it.
            features = network.extract_features(inputs)
            features = features if network.share_features_extractor else features[0]
            latent = network.mlp_extractor.forward_actor(features)
            return np.asarray(network.action_net(latent).double())

    if hasattr(network, "lstm_actor"):
        raise InputError("A recurrent policy depends on more than the state, and is not handled.")
    return Agent(type(model).__name__, "", _checksum(network, policy, world), policy, has_values)


def _live_statistics(model: Any) -> Statistics | None:
    wrapper = model.get_vec_normalize_env()
    if wrapper is None:
        if hasattr(model, "rollout_buffer") and model._last_original_obs is not None:
            raise InputError(
                "This model was trained under VecNormalize. Load it with its statistics: "
                "PPO.load(path, env=VecNormalize.load(statistics, env))."
            )
        return None
    if not wrapper.norm_obs:
        return None
    deviation = np.sqrt(wrapper.obs_rms.var + wrapper.epsilon)
    return Statistics(wrapper.obs_rms.mean.copy(), deviation, wrapper.clip_obs)


def _checksum(module: Any, policy: Policy, world: World) -> str:
    """Of the weights, and of some scores, which show a change in the code that uses them."""
    digest = hashlib.sha256(repr(module).encode())
    for tensor in module.state_dict().values():
        digest.update(tensor.double().numpy().tobytes())
    try:
        digest.update(policy(probe_observations(world)).tobytes())
    except Exception:
        return unique_checksum()  # The probe that follows names the cause.
    return digest.hexdigest()
