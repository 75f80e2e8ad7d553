"""Q-tables: a row of values for each observation."""

import hashlib
import io
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raccer.core.agent import Agent
from raccer.core.arrays import Floats
from raccer.core.errors import InputError
from raccer.core.world import World
from raccer.storage.disk import read_bytes
from raccer.storage.tables import Table, number, numbers, read_table

LIMIT_MB = 64


def read_q_table(path: Path, world: World) -> Agent:
    values = _from_npy(path) if path.suffix.lower() == ".npy" else _from_csv(path, world)
    return table_agent(values, path.stem, str(path), world)


def table_agent(table: NDArray[Any], name: str, source: str, world: World) -> Agent:
    sizes, actions = world.observation_categories or world.categories, len(world.action_names)
    if sizes is None:
        raise InputError(
            f"A Q-table needs numbered observations, and those of {world.name} are not. From "
            "Python, pass a function that puts them in bins and looks them up."
        )
    if table.dtype.kind not in "fiu":
        raise InputError(f"The Q-table {name} holds {table.dtype}, not numbers.")
    if table.shape not in ((prod(sizes), actions), (*sizes, actions)):
        raise InputError(
            f"The Q-table {name} has shape {table.shape}. {world.name} needs "
            f"({prod(sizes)}, {actions}): a row for each state and a column for each action."
        )
    values = table.reshape(-1, actions).astype(np.float64)
    for row in np.flatnonzero(~np.isfinite(values.max(axis=1)))[:1]:
        raise InputError(f"The Q-table {name} is not finite for state {row}: {values[row]}.")

    def policy(observations: NDArray[Any]) -> Floats:
        places = observations.reshape(len(observations), -1).astype(np.intp)
        return np.asarray(values[np.ravel_multi_index(tuple(places.T), sizes)])

    return Agent(name, source, hashlib.sha256(values.tobytes()).hexdigest(), policy)


def _from_npy(path: Path) -> NDArray[Any]:
    content = read_bytes(path, LIMIT_MB)
    try:
        return np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)
    except Exception:  # Its header is Python text, which can fail in many ways.
        raise InputError(
            f"{path.name} is damaged, or is no plain array. Save it with "
            "np.save(path, np.array(table, dtype=float))."
        ) from None


def _from_csv(path: Path, world: World) -> Floats:
    actions = len(world.action_names)
    whole = read_table(path, ["state", *(n for n in world.action_names if not n.isdigit())])
    table = whole.columns(world.action_names) or whole.columns(range(actions)) or whole
    labelled = whole.columns(["state"]) or (whole if whole.has_index() else None)
    if table is whole:
        known = {name.casefold() for name in world.action_names}
        if known & set(whole.header) and not known <= set(whole.header):
            raise InputError(
                f"{path.name} names only some of the actions. Its columns are "
                f"{', '.join(world.action_names)}, in any order."
            )
        is_wider = len(whole.lines[0].cells) == actions + 1
        if whole.has_index() or (is_wider and (whole.counts_rows() or "state" in whole.header[:1])):
            table, labelled = whole.without_first_column(), whole
    rows = []
    for line in table.lines:
        with table.at(line):
            rows.append(numbers(line))
            if len(rows[-1]) != actions:
                raise InputError(
                    f"It has {len(rows[-1])} values, and {world.name} has {actions} actions."
                )
    if labelled is None or labelled.counts_rows():
        return np.array(rows)
    return np.array(rows)[np.argsort(_state_numbers(labelled))]


def _state_numbers(table: Table) -> list[float]:
    """The first column, of a table that was sorted some other way."""
    found: dict[float, None] = {}
    for line in table.lines:
        with table.at(line):
            state = number(line.cell(0))
            if state in found or not state.is_integer() or not 0 <= state < len(table.lines):
                raise InputError(
                    f"The first column must hold each state from 0 up once, and {state:g} does "
                    "not fit. Give a row for every state."
                )
        found[state] = None
    return list(found)
