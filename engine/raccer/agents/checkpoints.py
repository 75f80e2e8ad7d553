"""Finds the Q-table or the network among whatever else was saved with it."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from raccer.agents import networks, recipes
from raccer.agents.loading import Loading, with_scores_read
from raccer.agents.networks import Ambiguous, Network, is_state_dict, words
from raccer.agents.normalisation import with_statistics_beside
from raccer.agents.q_tables import is_keyed_by_actions, is_keyed_by_states, table_agent
from raccer.core.agent import Agent
from raccer.core.errors import InputError
from raccer.core.mlp import ACTIVATIONS
from raccer.storage.data_files import read_saved
from raccer.storage.pickles import Instance

MAX_CANDIDATES = 12
MAX_FIELDS = 500
"""Of the dicts around a table or a network, no more entries than this are looked at."""
_TABLE_NAME = re.compile(r"(best|final|trained)?q(table|tab|values?|vals|matrix|sa|function)?")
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
    saved = read_saved(path)
    fields = list(islice(fields_of(saved), MAX_FIELDS))
    found = agents_among(fields)
    if (key := loading.arguments.get("key")) is not None:
        if not (
            chosen := [field for field in fields if field.label == key and kind_of(field.value)]
        ):
            labels = ", ".join(field.label for field in found if field.keys)
            choices = f"Choose from {labels}." if labels else "It holds only one: leave key out."
            raise InputError(f"{path.name} has no table or network called {key!r}. {choices}")
        found = chosen
    if not found:
        raise no_agent(path)
    if kind_of(found[0].value) == "table":
        found, agent = _fitting_table(path, found, fields, loading)
    else:
        agent = _network_agent(path, _only(path, found), fields, loading)
    notes = [*agent.notes, *_world_notes(path, fields, loading)]
    if not found[0].keys:
        return replace(agent, notes=tuple(notes))
    if sum(kind_of(field.value) == kind_of(found[0].value) for field in fields) > 1:
        notes.insert(0, f"Of what {path.name} holds, {found[0].label} was used.")
    return replace(agent, notes=tuple(notes), options={**agent.options, "key": found[0].label})


def no_agent(path: Path) -> InputError:
    return InputError(
        f"{path.name} holds no Q-table and no network's state_dict. A Q-table has a value for each "
        "state and action."
    )


def fields_of(saved: Any) -> Iterator[Found]:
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


def agents_among(fields: list[Found]) -> list[Found]:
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


def _only(path: Path, found: list[Found]) -> Found:
    if len(found) > 1:
        raise InputError(
            f"{path.name} holds several agents: {', '.join(f.label for f in found[:20])}. Choose "
            f'one, as with --agent-arg "key={found[0].label}".'
        )
    return found[0]


def recorded(fields: list[Found], pattern: str) -> Any:
    """The outermost value whose own key matches, or None."""
    for keys, value in fields:
        if keys and re.fullmatch(pattern, str(keys[-1]), re.IGNORECASE):
            return value
    return None


def _fitting_table(
    path: Path, found: list[Found], fields: list[Found], loading: Loading
) -> tuple[list[Found], Agent]:
    bins = recorded(fields, r"(state_?|obs_?)?(bins|edges|bin_?edges|grid)")
    agents, errors = [], []
    for field in found:
        try:
            if getattr(field.value, "module", "").startswith("pandas."):
                raise InputError(
                    f"{path.name} holds a pandas table. Save it with table.to_csv(…) instead."
                )
            agents.append((field, table_agent(field.value, path.stem, loading, bins)))
        except InputError as error:
            errors.append(error)
    if not agents:
        raise errors[0]
    return [_only(path, [field for field, _ in agents])], agents[0][1]


def chained_network(path: Path, found: Found) -> Network:
    network = networks.network_in(found.value)
    is_ordered = path.suffix.lower() != ".safetensors"
    return network._replace(
        layers=networks.chained(network.layers, is_ordered),
        is_policy=network.is_policy or "actor" in words(found.label),
    )


def _network_agent(path: Path, found: Found, fields: list[Found], loading: Loading) -> Agent:
    if kind_of(found.value) == "module":
        raise InputError(recipes.for_module(path, found.keys, found.value))
    named = str(recorded(fields, r"activation(_?(fn|function))?")).casefold()
    activation = next((name for name in ACTIVATIONS if name.casefold() == named), None)
    try:
        agent = networks.network_agent(chained_network(path, found), path.stem, loading, activation)
    except Ambiguous as reason:
        raise InputError(recipes.for_state_dict(path, found.keys, found.value, reason)) from None
    return with_scores_read(with_statistics_beside(agent, path, loading), loading, may_detect=False)


def recorded_world(fields: list[Found]) -> tuple[str, dict[str, Any]]:
    """The environment's id, or "", and the lake's arguments, as the Deep RL course saves them."""
    name = recorded(fields, r"env(ironment)?(_?(id|name))?")
    slippery, lake = recorded(fields, r"(is_)?slippery"), recorded(fields, "map_name")
    arguments: dict[str, Any] = {"map_name": lake} if str(lake) in ("4x4", "8x8") else {}
    if isinstance(slippery, bool):
        arguments["is_slippery"] = slippery
    return name[:100] if isinstance(name, str) else "", arguments


def _world_notes(path: Path, fields: list[Found], loading: Loading) -> list[str]:
    (name, arguments), world = recorded_world(fields), loading.world
    if name and re.sub(r"(8x8)?-v\d+$", "", name).casefold() not in world.name.casefold():
        return [f"{path.name} records that it was trained on {name}, not {world.name}."]
    slippery = arguments.get("is_slippery")
    is_named_lake = world.name.startswith("FrozenLake") and "live" not in world.arguments
    if is_named_lake and slippery not in (None, world.arguments.get("is_slippery", True)):
        return [
            f"{path.name} records that it was trained with is_slippery={str(slippery).lower()}, "
            "unlike this world."
        ]
    return []
