"""Q-tables as text: a row for each state, or a row for each state and action."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from raccer.agents.loading import Loading
from raccer.agents.observations import numbering
from raccer.agents.q_tables import (
    KeyedTable,
    key_parts,
    keyed_table,
    refuse_other_actions,
    table_agent,
)
from raccer.core.agent import Agent
from raccer.core.arrays import Floats
from raccer.core.english import in_words
from raccer.core.errors import InputError
from raccer.storage.tables import INDEX_NAMES, Line, Table, number, read_table

STATE_NAMES = ("state", "states", "s", "obs", "observation", "cell")
VALUE_NAMES = ("q", "qvalue", "qvalues", "value", "values")
FILLERS = (*VALUE_NAMES, "action", "act", "a", "s", "move", "go")
"""Words that may surround an action's name or number in a header."""


def read_csv_agent(path: Path, loading: Loading) -> Agent:
    refuse_other_actions(path.stem, loading)
    names = loading.world.action_names
    table = read_table(path, [*STATE_NAMES, "action", *(n for n in names if not n.isdigit())])
    if len(table.lines[0].cells) == 1:
        table = table.split_at_spaces()
    if "action" in table.header[1:-1] or ("action" in table.header and _value_column(table)):
        return table_agent(_from_pairs(table, names), path.stem, loading)
    width = max(len(table.header), len(table.lines[0].cells))
    columns, notes = _action_columns(table, names, width)
    values = _values(table, columns, width, loading)
    labels = _label_columns(table, [c for c in range(width) if c not in columns], loading)
    if labels:
        states = _states(table, labels)
        agent = table_agent(KeyedTable(states, values), path.stem, loading)
    else:
        agent = table_agent(values, path.stem, loading)
    return replace(agent, notes=(*notes, *agent.notes))


def _action_in(heading: str, names: Sequence[str]) -> tuple[int | None, int | None]:
    """The action that a heading such as "Q_up" or "action 2" names, and the number in it."""
    words = re.findall(r"\d+|[^\W\d_]+", heading)
    spellings = [re.findall(r"\d+|[^\W\d_]+", name.casefold()) for name in names]
    numbers = [int(word[:9]) for word in words if word.isdecimal()]
    rest = [word for word in words if word not in FILLERS]
    letters = [word for word in rest if not word.isdecimal()]
    index = numbers[0] if len(numbers) == 1 and not letters else None
    for candidate in (words, rest, letters, [word.removeprefix("q") for word in letters]):
        if candidate in spellings and not "".join(candidate).isdecimal():
            return spellings.index(candidate), index
    initials = [name[:1].casefold() for name in names]
    if len(rest) == 1 and rest[0] in initials and len(set(initials)) == len(names) and letters:
        return initials.index(rest[0]), index
    return None, index


def _action_columns(table: Table, names: Sequence[str], width: int) -> tuple[list[int], list[str]]:
    """The column of each action, and a note if the header did not say."""
    actions, last = list(range(len(names))), list(range(max(0, width - len(names)), width))
    found = [_action_in(heading, names) for heading in table.header]
    by_name, by_number = [name for name, _ in found], [index for _, index in found]
    for given, wanted in ((by_name, actions), (by_number, actions)):
        if sorted(a for a in given if a is not None) == wanted:
            return [given.index(action) for action in wanted], []
    if any(action is not None for action in by_name):
        raise InputError(
            f"{table.name} names only some of the actions, or one twice. Its columns are "
            f"{', '.join(names)}, in any order."
        )
    headings = list(table.header[-len(names) :])
    if not headings or by_number in (list(range(width)), [None, *range(width - 1)]):
        return last, []
    return last, [
        f"The header of {table.name} does not name the actions, so its columns "
        f"{in_words(headings)} were taken as {in_words(names)}. If that is wrong, rename them."
    ]


def _values(table: Table, columns: list[int], width: int, loading: Loading) -> Floats:
    rows = []
    for line in table.lines:
        with table.at(line):
            if len(columns) < loading.outputs or len(line.cells) > width:
                raise InputError(
                    f"It has {len(line.cells)} values, and {loading.world.name} has "
                    f"{loading.outputs} actions."
                )
            rows.append([number(line.cell(column)) for column in columns])
    return np.array(rows)


def _label_columns(table: Table, others: list[int], loading: Loading) -> list[int]:
    """Those that say which state a row is for. None if the rows simply run in order."""
    headings = {c: table.header[c] for c in others if c < len(table.header)}
    named = [column for column, heading in headings.items() if heading in STATE_NAMES]
    if len(named) == 1:
        others = named
    numbers = numbering(loading)
    size = len(numbers.lowest) if numbers else loading.observations[0].size
    if len(others) > size and others[0] == 0 and (table.has_index() or table.counts_rows()):
        others = others[1:]
    if len(others) > 1:
        # Columns for the parts of a state may come in any order, if they have the world's names.
        for parts in (loading.world.field_names, _reading_names(loading)):
            wanted = [name.casefold() for name in parts]
            if len(wanted) > 1 and set(wanted) <= set(headings.values()):
                return [table.header.index(name) for name in wanted]
    labels = replace(
        table, lines=tuple(Line(x.number, tuple(map(x.cell, others))) for x in table.lines)
    )
    if len(others) == 1 and labels.counts_rows():
        is_from_1 = labels.lines[0].cell(0).startswith("1")
        is_whole = (
            numbers and numbers.sizes and np.prod(numbers.sizes, dtype=float) == len(table.lines)
        )
        if is_whole or numbers is None or (is_from_1 and headings.get(others[0]) in INDEX_NAMES):
            return []
    return others


def _reading_names(loading: Loading) -> list[str]:
    return [reading.name for reading in loading.world.readings(loading.states[0])]


def _states(table: Table, columns: list[int]) -> Floats:
    found: dict[tuple[float | str, ...], None] = {}
    for line in table.lines:
        with table.at(line):
            cells = [re.sub(r"^(state|s)[ _]?(?=\d)", "", line.cell(c).lower()) for c in columns]
            cells = [re.sub(r"^(\d+),0+$", r"\1", c) if len(columns) > 1 else c for c in cells]
            state = key_parts(tuple(cells))
            if any(isinstance(p, str) for p in state) or len(state) != len(
                next(iter(found), state)
            ):
                raise InputError(
                    f"{', '.join(cells)[:60]!r} is not a state. Beside a column for each action, "
                    "give only the state's numbers, or call their column state."
                )
            if state in found:
                raise InputError(
                    f"The state {', '.join(cells)[:60]} has a row already. If the first column is "
                    "no state, the table has more columns than the world has actions."
                )
        found[state] = None
    return np.array(list(found), dtype=np.float64) + 0.0


def _value_column(table: Table) -> str:
    """The one heading that says that it holds the values, or ""."""
    named = [name for name in table.header if re.sub(r"[\W_]", "", name) in VALUE_NAMES]
    return named[0] if len(named) == 1 else ""


def _from_pairs(table: Table, names: Sequence[str]) -> KeyedTable:
    """The columns are the state, the action and the value, unless the header says otherwise."""
    header, action = table.header, table.header.index("action")
    value = header.index(_value_column(table)) if _value_column(table) else action + 1
    others = [column for column in range(len(header)) if column not in (action, value)]
    if table.has_index() and len(others) > 1:
        others = others[1:]
    named = [column for column in others if header[column] in STATE_NAMES]
    state = named if len(named) == 1 else [c for c in others if c < action] or others
    values: dict[tuple[str, ...], float] = {}
    for line in table.lines:
        with table.at(line):
            if (key := tuple(map(line.cell, [*state, action]))) in values:
                raise InputError("This state and action have a row already.")
            values[key] = number(line.cell(value))
    return keyed_table(values, table.name, names)
