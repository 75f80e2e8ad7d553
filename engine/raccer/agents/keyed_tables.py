"""Q-tables kept as dicts: by state, by (state, action), or nested, with keys as values or text."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from raccer.agents.formats.saved import as_array
from raccer.core.arrays import Floats
from raccer.core.english import counted
from raccer.core.errors import InputError

Key = tuple[float | str, ...]

MAX_KEY_LENGTH = 2_000
MAX_KEY_PARTS = 3_000_000
MAX_ACTIONS = 1_000
MAX_VALUES = 20_000_000
_TYPE_NAMES = re.compile(r"\b(np|numpy)\.\w+(?=\()|\b(array|tensor)(?=\()|dtype=[\w.]+")
_WORDS = re.compile(r"(?<![\d.])-?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|[\d.]*\d|[^\W\d_]+")


class KeyedTable(NamedTuple):
    states: Floats
    """(rows, the numbers of a state)"""
    values: Floats
    """(rows, actions)"""
    notes: tuple[str, ...] = ()


def key_parts(key: Any) -> Key:
    """The numbers and words of `((14, 10, False), "hit")`, or of that as text, in a row."""
    if isinstance(key, tuple):
        parts: list[float | str] = []
        for member in key:
            parts += key_parts(member)
            if len(parts) > MAX_KEY_LENGTH:
                return ("?",)
        return tuple(parts)
    if isinstance(key, int | float | np.number | np.bool_):
        return (float(key),)
    if not isinstance(key, str) or len(key) > MAX_KEY_LENGTH:
        return ("?",)
    words = _WORDS.findall(_TYPE_NAMES.sub("", key).casefold())
    return tuple(map(_part, words)) or ("?",)


def _part(word: str) -> float | str:
    try:
        return {"true": 1.0, "false": 0.0}[word] if word.isalpha() else float(word)
    except (KeyError, ValueError):
        return word


def is_keyed_by_states(value: Any) -> bool:
    """Whether most of a dict's first keys hold numbers, rather than being names."""
    if not isinstance(value, Mapping) or not value:
        return False
    keys = [key for key, _ in zip(value, range(20), strict=False)]
    return 2 * sum(isinstance(key_parts(key)[0], float) for key in keys) > len(keys)


def is_keyed_by_actions(value: Any) -> bool:
    """Whether it has a dict of single values for each action, as pandas writes its columns."""
    if not isinstance(value, Mapping) or not 2 <= len(value) <= MAX_ACTIONS:
        return False
    if not all(map(is_keyed_by_states, value.values())):
        return False
    firsts = [next(iter(column.items())) for column in value.values()]
    return all(len(key_parts(key)) == 1 and isinstance(cell, int | float) for key, cell in firsts)


def _entries(table: Any, name: str) -> list[tuple[Key, Any]]:
    """Each value, row of values or other thing in it, with the keys that lead there."""
    found: list[tuple[Key, Any]] = []
    size = 0

    def visit(value: Any, above: Key) -> None:
        nonlocal size
        is_list_of_dicts = isinstance(value, list | tuple) and value and isinstance(value[0], dict)
        if not (isinstance(value, dict) or is_list_of_dicts):
            array = as_array(value)
            found.append(
                (above, array.squeeze() if array is not None and array.ndim > 1 else array)
            )
            return
        for key, member in value.items() if isinstance(value, dict) else enumerate(value):
            path = above + key_parts(key)
            size += 1 + len(path) + (len(key) // 8 if isinstance(key, str) else 0)
            if size > MAX_KEY_PARTS:
                raise InputError(
                    f"The keys of the Q-table {name} are over the limit of {MAX_KEY_PARTS:,} "
                    "parts in all. Save it as an array."
                )
            visit(member, path)

    visit(table, ())
    return found


def keyed_table(table: Any, name: str, action_names: Sequence[str]) -> KeyedTable:
    actions: dict[Key, int] = {(float(a),): a for a in range(len(action_names))}
    for action, spelling in enumerate(action_names):
        actions.setdefault(key_parts(spelling), action)
    found = _entries(table, name)
    cells = [(key, float(v)) for key, v in found if isinstance(v, np.ndarray) and v.ndim == 0]
    rows = [(key, v) for key, v in found if isinstance(v, np.ndarray) and v.shape != () and v.size]
    notes: list[str] = []
    for key, value in found:
        # Under a key that is a name, text is a remark. Under a state, it stands for a lost value.
        if value is None and key and isinstance(key[0], float):
            raise InputError(
                f"The Q-table {name} has no number under the key {_shown(key)}. Give each value as "
                "a number, without quotes."
            )
    if len(found) * len(action_names) > MAX_VALUES:
        raise InputError(f"The Q-table {name} is over the limit of {MAX_VALUES:,} values.")
    if len(cells) > len(rows):
        rows, notes = _gathered(cells, actions, name, action_names)
    for key, row in rows:
        if row.shape != (len(action_names),):
            raise InputError(
                f"The Q-table {name} has {counted(row.size, 'value')} for the state {_shown(key)}, "
                f"and the world has {len(action_names)} actions. Choose the world that it was "
                "trained on."
            )
    numbered = [(key, row) for key, row in rows if not any(isinstance(p, str) for p in key)]
    if 2 * len(numbered) <= len(rows) or len({len(key) for key, _ in numbered}) != 1:
        raise InputError(
            f"The keys of the Q-table {name} are not observations: each must hold the same count "
            "of numbers, and nothing else."
        )
    if others := len(rows) - len(numbered):
        notes.append(f"{name} has {counted(others, 'key')} that no observation has, left unused.")
    states = np.array([key for key, _ in numbered], dtype=np.float64) + 0.0
    if len(np.unique(states, axis=0)) < len(states):
        raise InputError(f"The Q-table {name} has two entries for one state. Remove one.")
    return KeyedTable(states, np.array([row for _, row in numbered], np.float64), tuple(notes))


def _gathered(
    cells: list[tuple[Key, float]], actions: Mapping[Key, int], name: str, names: Sequence[str]
) -> tuple[list[tuple[Key, Floats]], list[str]]:
    """Single values as rows. The action ends the key, or else begins it, as pandas writes."""
    lengths = sorted({len(spelling) for spelling in actions}, reverse=True)
    for is_last in (True, False):
        rows: dict[Key, Floats] = {}
        given = set()
        for key, value in cells:
            splits = [(key[:-n], key[-n:]) if is_last else (key[n:], key[:n]) for n in lengths]
            fitting = [(state, actions[end]) for state, end in splits if state and end in actions]
            if not fitting or fitting[0] in given:
                break
            state, action = fitting[0]
            given.add((state, action))
            rows.setdefault(state, np.zeros(len(names)))[action] = value
        else:
            notes = [] if is_last else [f"The keys of {name} were read as action, then state."]
            if absent := len(rows) * len(names) - len(given):
                notes.append(f"{name} leaves out {counted(absent, 'value')}, taken to be 0.")
            return list(rows.items()), notes
    raise InputError(
        f"The Q-table {name} has a single value under the key {_shown(key)}. It needs a value for "
        f"each state and action, once, with the actions as 0 to {len(names) - 1} or as "
        f"{', '.join(names[:12])}."
    )


def _shown(key: Key) -> str:
    return f"({', '.join(part if isinstance(part, str) else f'{part:g}' for part in key)})"[:80]
