"""A table of states, one on each line."""

import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from raccer.core.errors import InputError
from raccer.core.world import State, World
from raccer.storage.tables import Line, Table, number, read_table

MAX_STATES = 100_000


def read_states(path: Path, world: World) -> list[State]:
    whole = read_table(path, ["state", *world.field_names])
    if len(whole.lines) > MAX_STATES and "target" not in whole.header:
        raise InputError(f"{path.name} is over the limit of {MAX_STATES:,} states.")
    numbered = range(sum(name.isdecimal() for name in whole.header))
    table = whole.columns(["state"]) or whole.columns(world.field_names) or whole.columns(numbered)
    if table is None:
        return _from_all_columns(whole, world)
    states = _states(table, world)
    # A table of results has a line for each target and method.
    return list(dict.fromkeys(states)) if "target" in whole.header else states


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
    return _states_after_any_index(table, world)


def _states_after_any_index(table: Table, world: World) -> list[State]:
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
    if len(line.cells) == 1 and not re.fullmatch(r"-?\d+,\d+", line.cells[0]):
        return world.read_state(line.cells[0])
    if len(line.cells) == 1:
        return _state_with_one_comma(line.cells[0], world)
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
