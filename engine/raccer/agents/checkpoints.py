"""Finds the Q-table or the network among whatever else was saved with it."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from raccer.agents import networks
from raccer.agents.arguments import NO_STATISTICS, OWN_STATISTICS, Reading, readings_of
from raccer.agents.loading import Loading, digest
from raccer.agents.networks import Network, NotAChain, is_state_dict, words
from raccer.agents.normalisation import (
    EPSILON,
    Statistics,
    from_variance,
    normalising,
    with_statistics_beside,
)
from raccer.agents.python_objects import (
    likely_network,
    load_state_dict,
    module_agent,
    needs_code,
    own_network,
)
from raccer.agents.q_tables import is_keyed_by_actions, is_keyed_by_states, table_agent
from raccer.agents.training_records import world_notes
from raccer.core.agent import Agent
from raccer.core.errors import InputError
from raccer.core.mlp import ACTIVATIONS
from raccer.storage.data_files import as_array, read_saved
from raccer.storage.disk import first_bytes
from raccer.storage.pickles import Instance

MAX_CANDIDATES = 12
MAX_FIELDS = 500
"""Of the dicts around a table or a network, no more entries than this are looked at."""
_TABLE_NAME = re.compile(r"(best|final|trained)?q(table|tab|values?|vals|matrix|sa|function)?")
_OF_OBSERVATIONS = re.compile(r"obs|^ob_|state|input|normali[sz]er|scaler|rms|running|stats")
_OF_OTHERS = re.compile(r"rew|ret|val|adv|act|goal|loss|score|batch|bn\d")
_FRAMEWORKS = ("stable_baselines3.", "sb3_contrib.")

Keys = tuple[Any, ...]


class Found(NamedTuple):
    keys: Keys
    """Those that lead to it from the top of the file."""
    value: Any

    @property
    def label(self) -> str:
        return ".".join(map(str, self.keys))[:100]


def read_saved_agent(path: Path, loading: Loading) -> Agent:
    fields, found = agents_saved_in(path)
    if (key := loading.arguments.get("key")) is not None:
        labels = ", ".join(field.label for field in found if field.keys)
        if not (found := [f for f in fields if f.label == key and kind_of(f.value)]):
            choices = f"Choose from {labels}." if labels else "It holds only one: leave key out."
            raise InputError(f"{path.name} has no table or network called {key!r}. {choices}")
    if kind_of(found[0].value) == "table":
        used, agent = _table_agent(path, found, fields, loading)
    else:
        is_own = "network" in loading.arguments and kind_of(found[0].value) == "network"
        used, agent = (_class_agent if is_own else _mlp_agent)(path, found, fields, loading)
        agent = _with_saved_statistics(agent, path, fields, loading)
    notes = [*agent.notes, *world_notes(path.name, *recorded_world(fields), loading.world)]
    if not used.keys:
        return replace(agent, notes=tuple(notes))
    if sum(kind_of(field.value) == kind_of(used.value) for field in fields) > 1:
        notes.insert(0, f"Of what {path.name} holds, {used.label} was used.")
    return replace(agent, notes=tuple(notes), options={**agent.options, "key": used.label})


def agents_saved_in(path: Path) -> tuple[list[Found], list[Found]]:
    """All that the file holds, and those of them that are likeliest to be the agent."""
    fields = list(islice(_fields_of(read_saved(path)), MAX_FIELDS))
    if not (found := _agents_among(fields)):
        raise InputError(
            f"{path.name} holds no Q-table and no network's state_dict. A Q-table has a value for "
            "each state and action."
        )
    return fields, found


def _fields_of(saved: Any) -> Iterator[Found]:
    """All that it holds, outermost first, without looking inside tables and networks."""
    level = [Found((), saved)]
    while level:
        below = []
        for found in level:
            yield found
            value = found.value
            if kind_of(value) or "optim" in found.label.casefold():
                continue
            if isinstance(value, dict):
                members = islice(value.items(), MAX_FIELDS)
                below += [Found((*found.keys, key), member) for key, member in members]
            elif isinstance(value, list) and len(value) <= MAX_CANDIDATES:
                below += [Found((*found.keys, key), member) for key, member in enumerate(value)]
        level = below


def kind_of(value: Any) -> str:
    """One of "module", "network" and "table", or "" for anything else."""
    if isinstance(value, Instance):
        if (
            "_modules" in value
            or value.module == "torch.jit"
            or value.module.startswith(_FRAMEWORKS)
        ):
            return "module"
        if value.module.startswith("pandas."):
            return "table"
    if is_state_dict(value):
        return "network"
    if isinstance(value, list) and len(value) > 1:
        # Rows have one length, which a table and what was saved beside it are unlikely to have.
        is_table = all(isinstance(row, list | np.ndarray) and len(row) for row in value) and (
            len({(len(row), getattr(row, "ndim", 0)) for row in value}) == 1
            or len(value) > MAX_CANDIDATES
        )
        is_by_action = len(value) > 3 and all(type(row) is dict for row in value)
        return "table" * (is_table or (is_by_action and not any(map(is_state_dict, value))))
    is_array = isinstance(value, np.ndarray) and value.ndim > 1
    return "table" * (is_array or is_keyed_by_states(value) or is_keyed_by_actions(value))


def _agents_among(fields: list[Found]) -> list[Found]:
    """Those of one kind that are likeliest to be the agent, by their names."""
    for kind in ("network", "module", "table"):
        if found := [field for field in fields if kind_of(field.value) == kind]:
            break
    if kind == "table":
        names = [re.sub(r"[^a-z0-9]", "", str(f.keys[-1:]).casefold()) for f in found]
        named = [f for f, name in zip(found, names, strict=True) if _TABLE_NAME.fullmatch(name)]
        return (named or found)[:MAX_CANDIDATES]
    found = [f for f in found if not words(f.label) & networks.TARGET_WORDS] or found
    return [f for f in found if not networks.is_critic(f.label)] or found


def _chosen(
    path: Path, found: list[Found], loading: Loading, try_out: Callable[[Any], object]
) -> Found:
    """The one on which `try_out` raises nothing. Of several such, the user is asked."""
    if len(found) > 1:
        fitting, errors, questions = [], [], list(loading.questions)
        for field in found:
            try:
                try_out(field.value)
                fitting.append(field)
            except InputError as error:
                errors.append(error)
        if not (found := fitting):
            raise errors[0]
        loading.questions[:] = questions  # Only those about the one that is used count.
    if len(found) > 1:
        labels = [field.label for field in found[:MAX_CANDIDATES]]
        text = f"{path.name} holds several agents: {', '.join(labels)}. Choose one."
        loading.ask(text, *readings_of("key", {label: label for label in labels}, labels[0]))
    return found[0]


def recorded(fields: list[Found], pattern: str) -> Any:
    """The outermost value whose own key matches, or None."""
    for keys, value in fields:
        if keys and re.fullmatch(pattern, str(keys[-1]), re.IGNORECASE):
            return value
    return None


def _table_agent(
    path: Path, found: list[Found], fields: list[Found], loading: Loading
) -> tuple[Found, Agent]:
    bins = recorded(fields, r"(state_?|obs_?)?(bins|edges|bin_?edges|grid)")

    def read(table: Any) -> Agent:
        if getattr(table, "module", "").startswith("pandas."):
            raise InputError(
                f"{path.name} holds a pandas table. Save it with table.to_csv(…) instead."
            )
        return table_agent(table, path.stem, loading, bins)

    used = _chosen(path, found, loading, read)
    return used, read(used.value)


def chained_network(path: Path, found: Found) -> Network:
    network = networks.network_in(found.value)
    is_ordered = path.suffix.lower() != ".safetensors"
    return network._replace(
        layers=networks.chained(network.layers, is_ordered),
        is_policy=network.is_policy or "actor" in words(found.label),
    )


def _mlp_agent(
    path: Path, found: list[Found], fields: list[Found], loading: Loading
) -> tuple[Found, Agent]:
    used = _chosen(path, found, loading, lambda _: None)
    if kind_of(used.value) == "module":
        raise _whole_module(path, used)
    named = str(recorded(fields, r"activation(_?(fn|function))?")).casefold()
    activation = next((name for name in ACTIVATIONS if name.casefold() == named), None)
    try:
        network = chained_network(path, used)
        return used, networks.network_agent(network, path.name, loading, activation)
    except NotAChain as reason:
        suggestion = {"network": likely_network(path, used.value)}
        raise loading.unclear(
            f"{path.name} {reason}, so only its own class can read it. Name that class, with the "
            "arguments that training gave it.",
            Reading("your own class, whose file is run", {}, True, suggestion, ("network",)),
        ) from None


def _class_agent(
    path: Path, found: list[Found], fields: list[Found], loading: Loading
) -> tuple[Found, Agent]:
    """With the user's class, and the state_dict that fits it."""
    module, argument, code = own_network(loading.arguments["network"], path.parent)
    used = _chosen(
        path, found, loading, lambda tensors: load_state_dict(module, tensors, path.name)
    )
    load_state_dict(module, used.value, path.name)
    weights = [used.value[name] for name in sorted(used.value, key=str)]
    checksum = digest(code, *(each for each in weights if isinstance(each, np.ndarray)))
    agent, network = module_agent(module, loading, path.stem, checksum), {"network": argument}
    return used, replace(agent, options={**agent.options, **network}, arguments=network)


def _whole_module(path: Path, found: Found) -> InputError:
    if found.value.module == "torch.jit":
        lines = ["import torch", f'agent = torch.jit.load({str(path)!r}, map_location="cpu")']
        return needs_code(path, "is a TorchScript program", lines)
    opening = first_bytes(path)[:14]
    lines = ["import pathlib, pickle"]
    call = f"pickle.loads(pathlib.Path({str(path)!r}).read_bytes())"
    if opening.startswith(b"PK") or b"\x6c\xfc\x9c\x46" in opening:  # torch's two formats.
        lines = ["import torch"]
        call = f'torch.load({str(path)!r}, map_location="cpu", weights_only=False)'
    # The pickle looks for a training script's classes in whichever program is running.
    if own := list(dict.fromkeys(_script_classes(found.value)))[:10]:
        lines += ["import __main__", f"from train import {', '.join(own)}  # from your own code"]
        lines += [f"__main__.{name} = {name}" for name in own]
    lines.append(f"agent = {call}{''.join(f'[{key!r}]' for key in found.keys)}")
    return needs_code(path, "holds a whole module, not its state_dict", lines)


def _script_classes(value: Any) -> Iterator[str]:
    if isinstance(value, Instance) and value.module == "__main__" and value.name.isidentifier():
        yield value.name
    if isinstance(value, dict):
        for member in value.values():
            yield from _script_classes(member)


def _with_saved_statistics(
    agent: Agent, path: Path, fields: list[Found], loading: Loading
) -> Agent:
    """Those in the checkpoint itself come before any beside it."""
    if "statistics" in loading.arguments or loading.world.spaces.is_normalised:
        return with_statistics_beside(agent, path, loading)
    saved = _saved_statistics(fields, prod(loading.shape))
    if len(saved) == 1:
        [(label, statistics)] = saved.items()
        clip = "not clipped" if np.isinf(statistics.clip) else f"clipped at {statistics.clip:g}"
        note = f"Observations are normalised with {label} in {path.name}, and {clip}."
        options = {**agent.options, "statistics": OWN_STATISTICS}
        return replace(normalising(agent, statistics), notes=(*agent.notes, note), options=options)
    named = recorded(fields, r"(obs|ob|observation|state)_?(rms|norm|normali[sz]er|scaler)")
    if saved or isinstance(named, dict | list | np.ndarray):
        loading.ask(
            f"{path.name} holds statistics of its observations, but not as one mean and one "
            "variance for each number. To apply them, load it in a function of your own.",
            Reading("if its observations were not normalised", {"statistics": NO_STATISTICS}),
        )
    return with_statistics_beside(agent, path, loading)


def _saved_statistics(fields: list[Found], size: int) -> dict[str, Statistics]:
    """Each mean with a variance or a deviation beside it, as in `obs_rms.mean` or `state_mean`."""
    values = {field.label.casefold(): field.value for field in fields}
    found = {}
    for label, value in values.items():
        stem = re.fullmatch(r"(.*?)(mean|mu)(_?)", label)
        if not stem or not _OF_OBSERVATIONS.search(stem[1]) or _OF_OTHERS.search(stem[1]):
            continue
        # A bare `clip` anywhere else may be that of the gradients.
        clips = [values.get(f"{stem[1]}clip{ending}") for ending in ("", "_max", "_range")]
        clips.append(recorded(fields, r"clip_?obs|obs_?clip"))
        clip = next((each for each in clips if isinstance(each, int | float) and each > 1), np.inf)
        for ending, power in {"var": 1, "variance": 1, "std": 2, "sigma": 2}.items():
            mean, spread = as_array(value), as_array(values.get(f"{stem[1]}{ending}{stem[3]}"))
            if mean is not None and spread is not None and mean.size == spread.size == size:
                with suppress(ValueError):
                    variance = spread.astype(np.float64).ravel() ** power
                    epsilon = EPSILON**power
                    found[stem[1].strip("._")] = from_variance(
                        mean.ravel(), variance, epsilon, clip
                    )
    return found


def recorded_world(fields: list[Found]) -> tuple[str, dict[str, Any]]:
    """The environment's id, or "", and the lake's arguments, as the Deep RL course saves them."""
    name = recorded(fields, r"env(ironment)?(_?(id|name))?")
    slippery, lake = recorded(fields, r"(is_)?slippery"), recorded(fields, "map_name")
    arguments: dict[str, Any] = {"map_name": lake} if str(lake) in ("4x4", "8x8") else {}
    if isinstance(slippery, bool):
        arguments["is_slippery"] = slippery
    return name[:100] if isinstance(name, str) else "", arguments
