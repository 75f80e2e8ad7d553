"""Agents from Python objects. A model is copied, so that training it further changes nothing."""

import copy
import inspect
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raccer.agents.loading import Loading, digest, probed, with_scores_read
from raccer.agents.normalisation import ByKey, Statistics, with_statistics
from raccer.agents.observations import categorical, raw
from raccer.agents.q_tables import is_keyed_by_states, table_agent
from raccer.agents.sb3_spaces import (
    check_actions,
    evidence_in,
    observation_spaces,
    splitter,
    with_actions_as_sent,
    with_masks,
)
from raccer.core.agent import Agent, Policy
from raccer.core.arrays import Floats
from raccer.core.errors import InputError
from raccer.storage.user_code import load_file, load_object, split_source

RECURRENT = "A recurrent policy depends on more than the state, and is not handled."


def is_sb3_model(source: Any) -> bool:
    return hasattr(source, "policy") and hasattr(source, "get_vec_normalize_env")


def is_torch_module(source: Any) -> bool:
    """It does not touch torch, which another thread may be halfway through importing."""
    kinds = {(kind.__module__, kind.__name__) for kind in type(source).__mro__}
    return ("torch.nn.modules.module", "Module") in kinds


def live_agent(source: Any, loading: Loading) -> Agent:
    if isinstance(source, np.ndarray | list | dict):
        return table_agent(source, "Q-table", loading)
    if isinstance(source, type):
        raise InputError(
            f"{source.__name__} is a class. Make one, load its weights, and give that object."
        )
    if is_sb3_model(source):
        return _sb3_agent(source, loading)
    if is_torch_module(source):
        return with_scores_read(_module_agent(source, loading), loading)
    if callable(source):
        return with_scores_read(_function_agent(source, loading), loading)
    raise InputError(
        "An agent is a name, a file, a Stable-Baselines3 model, a torch module, a Q-table or a "
        f"function, not {type(source).__name__}."
    )


def unique_checksum() -> str:
    """Nothing shows what a function depends on, so each load of one counts as a new agent."""
    return uuid.uuid4().hex


def _function_agent(function: Callable[[Any], Any], loading: Loading) -> Agent:
    name = getattr(function, "__name__", "function")
    agent = Agent(name, "", unique_checksum(), partial(_called, function, loading.actions))
    policy = probed(agent, loading).policy
    first, second = (policy(loading.observations.copy()) for _ in range(2))
    if np.allclose(first, second):
        return agent
    note = (
        f"{name} gives other scores each time for the same observation, so answers will not hold. "
        "Turn off its exploration, and call eval() on a network with dropout."
    )
    return replace(agent, notes=(note,))


def _called(function: Callable[[Any], Any], actions: int, inputs: Any) -> Floats:
    return _scores_in(function(inputs), (len(inputs), actions))


def _scores_in(output: Any, shape: tuple[int, int]) -> Floats:
    """From an array, a tensor, a Categorical, or a tuple such as (logits, value)."""
    if isinstance(output, tuple):
        arrays = [_scores_in(part, shape) for part in output if part is not None]
        output = next((array for array in arrays if array.shape == shape), output)
    output = getattr(output, "logits", output)
    return np.asarray(output.detach().cpu().double() if hasattr(output, "detach") else output)


def _module_agent(source: Any, loading: Loading) -> Agent:
    import torch

    module, name, actions = (
        copy.deepcopy(source).cpu().eval(),
        type(source).__name__,
        loading.actions,
    )
    if any(isinstance(part, torch.nn.RNNBase | torch.nn.RNNCellBase) for part in module.modules()):
        raise InputError(RECURRENT)
    kind = next(module.parameters(), torch.zeros(1)).dtype
    looks_up = any(isinstance(layer, torch.nn.Embedding) for layer in module.modules())
    if looks_up and loading.world.observation_categories:
        kind = torch.int64
    network = module
    if getattr(module.forward, "__func__", None) is torch.nn.Module.forward:
        if not hasattr(module, "actor"):
            raise InputError(
                f"{name} has no method forward. Give a function that calls it on a batch of "
                "observations, and returns a row of scores for each."
            )
        # CleanRL's actor-critics, some of which have a shared network first.
        parts = [getattr(module, part) for part in ("network", "actor") if hasattr(module, part)]
        network = torch.nn.Sequential(*parts)

    def scores(prepare: Callable[[Any], Any], observations: NDArray[Any]) -> Floats:
        with torch.no_grad():
            return _called(network, actions, torch.tensor(prepare(observations), dtype=kind))

    failures = []
    for prepare, form in _input_forms(loading):
        notes = (f"{name} was given {form}.",) if form else ()
        agent = Agent(name, "", "", partial(scores, prepare), notes=notes)
        try:
            probed(agent, loading)
        except InputError as error:
            failures.append(error)
            continue
        return replace(agent, checksum=_checksum(module, agent.policy, loading))
    raise failures[0]


def _input_forms(loading: Loading) -> Iterator[tuple[Callable[[Any], Any], str]]:
    yield np.asarray, ""
    if sizes := loading.world.observation_categories:
        yield partial(categorical, sizes), "each observation one-hot"
    if len(loading.shape) == 3:
        yield (
            lambda images: images.transpose(0, 3, 1, 2),
            "images with their channels first, and not divided by 255. If training divided them, "
            "give a function that does so",
        )
    yield raw, "each observation as a flat row"


def _sb3_agent(model: Any, loading: Loading) -> Agent:
    import torch

    name, actions = type(model).__name__, model.policy.action_space
    check_actions(type(actions).__name__, getattr(actions, "n", 0), "This model", loading)
    if hasattr(model.policy, "lstm_actor"):
        raise InputError(RECURRENT)
    # Neither is needed, and the last distribution is part of a graph that cannot be copied.
    last = getattr(getattr(model.policy, "action_dist", None), "distribution", None)
    left_out = {id(last): None, id(getattr(model.policy, "optimizer", None)): None}
    network = copy.deepcopy(model.policy, left_out).cpu().eval()
    has_values = hasattr(network, "q_net") or hasattr(network, "quantile_net")
    taken = observation_spaces(network.observation_space)
    split = splitter(taken, "This model", loading)

    def reading(statistics: ByKey) -> Agent:
        def policy(observations: NDArray[Any]) -> Floats:
            parts = {
                key: statistics[key](part).astype(np.float32) if key in statistics else part
                for key, part in split(observations).items()
            }
            with torch.no_grad():
                inputs = network.obs_to_tensor(parts.get("", parts))[0]
                return np.asarray(_sb3_scores(network, inputs).double())

        agent = Agent(name, "", _checksum(network, policy, loading), policy, has_values)
        agent = with_actions_as_sent(agent, int(actions.start), loading)
        is_maskable = "Maskable" in type(getattr(model.policy, "action_dist", None)).__name__
        return with_masks(agent, loading) if is_maskable else agent

    wrapper = model.get_vec_normalize_env()
    if wrapper is not None and "statistics" not in loading.arguments:
        return reading({} if loading.world.normalises else _live_statistics(wrapper))
    evidence = evidence_in(model._last_original_obs, model._last_obs, taken, has_values, True)
    shapes = {key: space.shape for key, space in taken.items()}
    agent = with_statistics(reading, shapes, evidence, None, loading)
    was_loaded = model.get_env() is None or model._last_obs is None
    is_unsettled = evidence.is_normalised is None and "statistics" not in loading.arguments
    if was_loaded and is_unsettled and not agent.notes and not loading.world.observation_categories:
        note = (
            f"No VecNormalize statistics were applied to this {name}. If it was trained with some, "
            "give their file as the agent's argument statistics."
        )
        return replace(agent, notes=(note,))
    return agent


def _sb3_scores(network: Any, inputs: Any) -> Any:
    if hasattr(network, "q_net"):
        return network.q_net(inputs)
    if hasattr(network, "quantile_net"):
        return network.quantile_net(inputs).mean(dim=1)
    if not hasattr(network, "mlp_extractor"):  # ARS
        return network.action_net(network.extract_features(inputs, network.features_extractor))
    # Not get_distribution, which keeps its result on the policy, where threads share it.
    features = network.extract_features(inputs)
    features = features if network.share_features_extractor else features[0]
    return network.action_net(network.mlp_extractor.forward_actor(features))


def _live_statistics(wrapper: Any) -> ByKey:
    if not wrapper.norm_obs:
        return {}
    moments = wrapper.obs_rms if isinstance(wrapper.obs_rms, Mapping) else {"": wrapper.obs_rms}
    return {
        key: Statistics(part.mean.copy(), np.sqrt(part.var + wrapper.epsilon), wrapper.clip_obs)
        for key, part in moments.items()
    }


def weights_of(module: Any) -> list[NDArray[Any]]:
    return [tensor.cpu().double().numpy() for tensor in module.state_dict().values()]


def _checksum(module: Any, policy: Policy, loading: Loading) -> str:
    """Of the weights, and of some scores, which show a change in the code that uses them."""
    with suppress(Exception):  # The probe that follows names the cause.
        return digest(repr(module), *weights_of(module), policy(loading.observations))
    return unique_checksum()


def agents_in(file: str) -> list[str]:
    """The names in it that look like agents. This runs the file, but calls none of them."""
    module = load_file(file)
    return [
        name
        for name, value in vars(module).items()
        if not name.startswith("_") and _looks_like_agent(value, module.__name__)
    ]


def _looks_like_agent(value: Any, module_name: str) -> bool:
    if inspect.isfunction(value):
        needed = value.__code__.co_argcount - len(value.__defaults__ or ())
        return value.__module__ == module_name and needed == 1
    if isinstance(value, np.ndarray):
        return value.ndim > 1
    if isinstance(value, type) or inspect.ismodule(value):
        return False
    is_model = isinstance(value, Agent) or is_torch_module(value) or is_sb3_model(value)
    return is_model or is_keyed_by_states(value)


def read_python_agent(source: str, loading: Loading) -> Agent:
    file, name = split_source(source)
    path = Path(file).expanduser().absolute()
    if not name:
        if len(names := agents_in(file)) != 1:
            listed = f"Choose from {', '.join(names)}." if names else "It seems to define none."
            raise InputError(f"Name the agent in {path.name}, as {path.name}:NAME. {listed}")
        name = names[0]
    found = load_object(f"{path}:{name}")
    agent = found if isinstance(found, Agent) else live_agent(found, loading)
    is_function = callable(found) and not is_torch_module(found)
    if is_function or isinstance(found, Agent):
        agent = replace(
            agent, checksum=_file_checksum(path, found, probed(agent, loading), loading)
        )
    return replace(agent, name=path.stem if name == "agent" else name, source=f"{path}:{name}")


def _file_checksum(path: Path, function: Any, agent: Agent, loading: Loading) -> str:
    """Of the file's text, the tables and networks that the function names, and some scores."""
    parts: list[Any] = ["\n".join(path.read_bytes().decode("latin-1").splitlines())]
    for name in function.__code__.co_names if inspect.isfunction(function) else ():
        value = function.__globals__.get(name)
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            parts.append(value)
        elif is_torch_module(value):
            parts += weights_of(value)
    # Rounded, since the last digits depend on the machine.
    return digest(*parts, agent.scores(loading.world, loading.states).round(4) + 0.0)
