"""A table of states, one on each line, or an array with one in each row."""

import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from raccer.core.errors import InputError
from raccer.core.world import State, World
from raccer.storage.data_files import as_array, read_saved
from raccer.storage.tables import Line, Table, number, read_table

MAX_STATES = 100_000
ARRAY_NAMES = ("states", "state", "observations", "obs")


def read_states(path: Path, world: World) -> list[State]:
    if path.suffix.lower() in (".npy", ".npz"):
        return _from_array(path, world)
    whole = _with_field_names(read_table(path, ["state", *_spellings(world)]), world)
    if len(whole.lines) > MAX_STATES and "target" not in whole.header:
        raise InputError(f"{path.name} is over the limit of {MAX_STATES:,} states.")
    numbered = range(sum(name.isdecimal() for name in whole.header))
    table = whole.columns(["state"]) or whole.columns(world.field_names) or whole.columns(numbered)
    if table is None:
        return _from_all_columns(whole, world)
    states = _states(table, world)
    # A table of results has a line for each target and method.
    return list(dict.fromkeys(states)) if "target" in whole.header else states


def _spellings(world: World) -> dict[str, str]:
    """Each field's name by the ways to write it in a header."""
    names = [name.casefold() for name in world.field_names]
    return {name.replace(" ", mark): name for name in names for mark in (" ", "_", "-", ".", "")}


def _with_field_names(table: Table, world: World) -> Table:
    spellings = _spellings(world)
    header = tuple(spellings.get(name, name) for name in table.header)
    names = [name.casefold() for name in world.field_names]
    if "state" not in header and not set(names) <= set(header):
        # Columns will be taken in order, so a name that says otherwise must not be overruled.
        columns = header[-len(names) :]
        for name, expected in zip(columns, names, strict=False):
            if name in names and name != expected and len(header) <= len(names) + 1:
                raise InputError(
                    f"{table.name} names only some of its columns as {world.name} does, and in "
                    f"another order. Call them {', '.join(world.field_names)}."
                )
    return replace(table, header=header)


def _from_array(path: Path, world: World) -> list[State]:
    saved = read_saved(path)
    if isinstance(saved, dict):
        saved = _array_of_states(path, saved, world)
    elif getattr(getattr(saved, "dtype", None), "names", None):
        saved = _array_of_states(path, {name: saved[name] for name in saved.dtype.names}, world)
    rows = saved if isinstance(saved, list) else as_array(saved)
    if rows is None or getattr(rows, "ndim", 1) == 0 or len(rows) == 0:
        raise InputError(f"{path.name} holds no array of numbers with a state in each row.")
    if len(rows) > MAX_STATES:
        raise InputError(f"{path.name} is over the limit of {MAX_STATES:,} states.")
    states = []
    for place, row in enumerate(rows):
        try:
            states.append(world.read_state(row))
        except InputError as error:
            if getattr(rows, "ndim", 0) == 1 and place == 0:
                with suppress(InputError):
                    return [world.read_state(np.ravel(rows).tolist())]  # One state by itself.
            raise InputError(f"{path.name}, row {place}: {error}") from None
    return states


def _array_of_states(path: Path, arrays: dict[Any, Any], world: World) -> Any:
    """The only array, the one with a telling name, or one for each of the world's fields."""
    spellings = _spellings(world)
    named = {spellings.get(str(k).casefold(), str(k).casefold()): v for k, v in arrays.items()}
    fields = [as_array(named.get(name.casefold())) for name in world.field_names]
    columns = [field for field in fields if field is not None and field.ndim == 1]
    if fields and len(columns) == len(fields) and len(set(map(len, columns))) == 1:
        return np.column_stack(columns)
    for name in (*ARRAY_NAMES, *(named if len(named) == 1 else ())):
        if name in named:
            return named[name]
    raise InputError(
        f"{path.name} holds {', '.join(list(named)[:10]) or 'nothing'}. Save the states under the "
        "name states."
    )


def _from_all_columns(table: Table, world: World) -> list[State]:
    if table.has_index():
        return _states(table.without_first_column(), world)
    first, *rest = table.lines
    may_be_header = first.cells in (("0",), ("0", "1")) and not table.header
    # Under "0,1", a first column that goes on 1, 2, 3 is an index.
    if rest and may_be_header and not (len(first.cells) == 2 and table.counts_rows()):
        try:
            _state(first, world)
        except InputError:
            return _states(replace(table, lines=tuple(rest)), world)
        with table.at(first):
            raise InputError(
                f"{','.join(first.cells)} may be a state, or the header that pandas writes. If it "
                "is a header, delete it. If it is a state, put a line with a name for each column "
                "above it, such as: state"
            )
    try:
        return _states(table, world)
    except InputError:
        if len(table.lines) > 1 and table.counts_rows():
            with suppress(InputError):
                return _states(table.without_first_column(), world)
        raise


def _states(table: Table, world: World) -> list[State]:
    states = []
    for line in table.lines:
        with table.at(line):
            states.append(_state(line, world))
    return states


def _state(line: Line, world: World) -> State:
    if not any(line.cells):
        raise InputError("It has no state.")
    if len(line.cells) == 1:
        has_one_comma = re.fullmatch(r"-?\d+,\d+", cell := line.cells[0])
        return _state_with_one_comma(cell, world) if has_one_comma else world.read_state(cell)
    if all(cell[:1].isalpha() or cell.isdigit() for cell in line.cells):
        return world.read_state(" ".join(line.cells))  # A seed, and actions by name.
    return world.read_state([number(cell) for cell in line.cells])


def _state_with_one_comma(cell: str, world: World) -> State:
    """The comma may part two numbers, or be the decimal mark of one."""
    readings = []
    for given in (cell, [number(cell)]):
        try:
            readings.append(world.read_state(given))
        except InputError as error:
            failure = error
    if not readings:
        raise failure
    if len(set(readings)) > 1:
        raise InputError(f"{cell} may be one number or two. Use a decimal point, or a space.")
    return readings[0]
