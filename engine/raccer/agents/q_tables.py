"""Q-tables: a row of values for each observation, or for each bin of observations."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from raccer.agents.arguments import (
    BINNINGS,
    DIGITIZE,
    DIGITIZE_1,
    DIGITIZE_PADDED,
    EQUAL,
    Reading,
    argument_text,
    readings_of,
)
from raccer.agents.loading import Loading, actions_in_words, digest, with_scores_read
from raccer.agents.observations import Numbering, Shape, bounds, numbering
from raccer.core.agent import Agent
from raccer.core.arrays import Floats
from raccer.core.choices import Actions
from raccer.core.english import counted, in_words
from raccer.core.errors import InputError
from raccer.storage.data_files import as_array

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
    _check_size(name, len(found) * len(action_names))
    if len(cells) > len(rows):
        rows, notes = _rows_of_cells(cells, actions, name, action_names)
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


def _rows_of_cells(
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


def _check_size(name: str, values: int) -> None:
    if values > MAX_VALUES:
        raise InputError(f"The Q-table {name} is over the limit of {MAX_VALUES:,} values.")


def _shown(key: Key) -> str:
    return f"({', '.join(part if isinstance(part, str) else f'{part:g}' for part in key)})"[:80]


MAX_CELLS = 10_000_000
EXAMPLE_BOUND = 4.0
_WITH_EDGES = {DIGITIZE: "np.digitize(x, edges)", DIGITIZE_1: "np.digitize(x, edges) - 1"}
"""The two ways to use as many edges as there are bins."""


class Bins(NamedTuple):
    edges: tuple[Floats, ...]
    """For each number, those between its bins: one fewer than it has bins."""
    description: str
    options: dict[str, Any]

    def __call__(self, observations: NDArray[Any]) -> tuple[NDArray[np.intp], ...]:
        columns = observations.reshape(len(observations), -1).T
        return tuple(
            edges.searchsorted(column, "right")
            for edges, column in zip(self.edges, columns, strict=True)
        )


def _given_shape(loading: Loading, recorded: Any) -> Shape | None:
    """How many bins each number has, if the arguments or the file's own edges say."""
    size, bins = prod(loading.shape), loading.arguments.get("bins")
    counts = loading.arguments.get("shape", bins if _are_counts(bins) else None)
    if counts is None:
        edges = _edge_lists(recorded if bins is None else bins, size)
        return None if edges is None else tuple(len(e) + 1 for e in edges)
    numbers = _numbers(counts, size, "shape")
    if (numbers < 1).any() or (numbers % 1).any() or prod(numbers.tolist()) > MAX_CELLS:
        raise InputError(f"Bins are counted in whole numbers, up to {MAX_CELLS:,} cells in all.")
    return tuple(map(int, numbers))


def _bins(table: Floats, name: str, loading: Loading, recorded: Any, shape_hint: str) -> Bins:
    """From the edges that were given, or else those `recorded` in the file, or else regular ones.

    `shape_hint` is a suggestion for the argument `shape`, if that must still be asked for.
    """
    shape, bins = table.shape[:-1], loading.arguments.get("bins")
    bins = None if _are_counts(bins) else bins
    form = bins.strip().casefold() if isinstance(bins, str) else None
    is_first_unused, is_last_unused = _unused_ends(table)
    as_many = f"{name} has as many edges as bins, and does not say how a number finds its bin."
    if bins is not None and form not in BINNINGS:
        if (edges := _edge_lists(bins, len(shape))) is None:
            raise InputError(
                f"The argument bins is {', '.join(BINNINGS)}, or "
                f"{len(shape)} lists of rising edges, not {str(bins)[:60]!r}."
            )
        ways = {w: _from_edges(edges, shape, w, "the edges that were given") for w in _WITH_EDGES}
        if ways[DIGITIZE].options != ways[DIGITIZE_1].options:
            loading.ask(as_many, *(Reading(_WITH_EDGES[w], ways[w].options) for w in ways))
        return ways[DIGITIZE]
    edges = _edge_lists(recorded, len(shape))
    if edges is not None and (not form or (form in _WITH_EDGES and "low" not in loading.arguments)):
        if not form and any(len(e) == count for e, count in zip(edges, shape, strict=True)):
            form = DIGITIZE if is_first_unused else DIGITIZE_1
            loading.ask(as_many, *readings_of("bins", _WITH_EDGES, form))
        return _from_edges(edges, shape, form or DIGITIZE, f"the edges saved in {name}")
    low, high, is_open = _bounds(shape, loading)
    fields = {"low": argument_text(_rounded(low)), "high": argument_text(_rounded(high))}
    needs: tuple[str, ...] = ("low", "high") if is_open else ()
    text = f"{name} is a table of bins, and does not say how a number finds its bin."
    if is_open:
        text += f" {loading.world.name} has no bounds for some numbers: give those of training."
    if shape_hint:
        fields, needs = fields | {"shape": shape_hint}, (*needs, "shape")
        text += " Give the count of each number's bins too."
    usual = (DIGITIZE_PADDED if is_last_unused else DIGITIZE) if is_first_unused else EQUAL
    forms = [form] if form else sorted(BINNINGS, key=lambda each: each != usual)
    if needs or not form:
        readings = [Reading(BINNINGS[f], {"bins": f}, f == forms[0], fields, needs) for f in forms]
        loading.ask(text, *readings)
    return _regular(forms[0], shape, low, high)


def _unused_ends(table: Floats) -> tuple[bool, bool]:
    """Whether no first bin was ever written, as with np.digitize, and whether no last one was."""
    axes = [axis for axis, size in enumerate(table.shape[:-1]) if size > 2]
    written = table != table.flat[0]
    if not axes or not written.any():
        return False, False
    is_first_used, is_last_used = (
        any(written.take(end, axis).any() for axis in axes) for end in (0, -1)
    )
    return not is_first_used, not is_last_used


def _regular(form: str, shape: Shape, low: Floats, high: Floats) -> Bins:
    edges = []
    for count, bottom, top in zip(shape, low, high, strict=True):
        if count == 1:
            edges.append(np.zeros(0))
        elif form == EQUAL:
            edges.append(np.linspace(bottom, top, count + 1)[1:-1])
        elif form == DIGITIZE_PADDED:
            edges.append(np.linspace(bottom, top, count - 1))
        else:
            points = np.linspace(bottom, top, count)
            middles = (points[:-1] + points[1:]) / 2
            edges.append({DIGITIZE: points[:-1], "round": middles}.get(form, points[1:]))
    ranges = in_words([f"{a:.4g} to {b:.4g}" for a, b in zip(low, high, strict=True)])
    description = f"{' × '.join(map(str, shape))} bins over {ranges}, as {BINNINGS[form]}"
    options = {"bins": form, "low": _rounded(low), "high": _rounded(high)}
    return Bins(tuple(edges), description, options)


def _rounded(numbers: Floats) -> list[float]:
    return [float(f"{number:.7g}") for number in numbers]


def _bounds(shape: Shape, loading: Loading) -> tuple[Floats, Floats, bool]:
    """With whether some are unknown, and only examples."""
    low, high = bounds(loading.world, len(shape))
    if "high" in loading.arguments:
        high = _numbers(loading.arguments["high"], len(shape), "high")
    if "low" in loading.arguments:
        low = _numbers(loading.arguments["low"], len(shape), "low")
    is_open = ~np.isfinite(high - low)
    low, high = (
        np.where(np.isfinite(limit), limit, sign * EXAMPLE_BOUND)
        for limit, sign in ((low, -1), (high, 1))
    )
    is_unknown = bool((is_open & (np.array(shape) > 1)).any())
    if (low >= high).any() and not is_unknown:
        raise InputError("Each of a table's low bounds must be under its high bound.")
    return low, high, is_unknown


def _from_edges(edges: Sequence[Floats], shape: Shape, way: str, whose: str) -> Bins:
    inner = []
    for points, count in zip(edges, shape, strict=True):
        # The edges may leave out both bounds, hold both, or be as many as the bins.
        as_many = points[:-1] if way == DIGITIZE else points[1:]
        forms = {count - 1: points, count: as_many, count + 1: points[1:-1]}
        if len(points) not in forms:
            raise InputError(f"{len(points)} edges do not fit an axis of {count} bins ({whose}).")
        inner.append(forms[len(points)])
    description = f"{' × '.join(map(str, shape))} bins between {whose}"
    return Bins(tuple(inner), description, {"bins": [points.tolist() for points in inner]})


def _edge_lists(value: Any, size: int) -> list[Floats] | None:
    if isinstance(value, np.ndarray):
        value = list(value) if value.shape[:1] == (size,) else None
    if not isinstance(value, list) or len(value) != size:
        return None
    lists = [
        np.zeros(0) if type(edges) is list and not edges else as_array(edges) for edges in value
    ]
    rising = [
        edges.astype(np.float64)
        for edges in lists
        if edges is not None and edges.ndim == 1 and (edges[1:] > edges[:-1]).all()
    ]
    return rising if len(rising) == size else None


def _are_counts(bins: Any) -> bool:
    if isinstance(bins, str):
        return bins.strip("([ ")[:1].isdigit() and bins.count("[") < 2
    return isinstance(bins, int) or (isinstance(bins, list) and all(type(n) is int for n in bins))


def _numbers(value: Any, size: int, key: str) -> Floats:
    """From a list, from text such as "20,20", or from one number for all."""
    if isinstance(value, str):
        value = value.replace(",", " ").replace("x", " ").replace("×", " ").strip("[]() ").split()
    try:
        numbers = np.broadcast_to(np.array(value, dtype=np.float64), size)
        if np.isfinite(numbers).all():
            return numbers
    except (ValueError, TypeError, OverflowError):
        pass
    raise InputError(f"The argument {key} is a list of {size} numbers, not {str(value)[:60]}.")


def refuse_other_actions(name: str, loading: Loading) -> None:
    if not isinstance(loading.choices, Actions):
        raise InputError(
            f"The Q-table {name} needs a world with a few numbered actions, and "
            f"{loading.world.name} has {actions_in_words(loading.choices)}."
        )


def table_agent(table: Any, name: str, loading: Loading, recorded_bins: Any = None) -> Agent:
    """`table` is an array, nested lists or a dict. `recorded_bins` may be edges saved with it."""
    refuse_other_actions(name, loading)
    if not isinstance(table, KeyedTable):
        if (array := as_array(table)) is not None:
            table = array
        elif isinstance(table, dict) or (len(table) and isinstance(table[0], dict)):
            table = keyed_table(table, name, loading.world.action_names)
        else:
            raise InputError(
                f"The Q-table {name} must hold numbers, in rows of one length and without quotes."
            )
    _check_size(name, (table.values if isinstance(table, KeyedTable) else table).size)
    is_binned = not loading.arguments.keys().isdisjoint(("bins", "low", "high", "shape"))
    numbers = None if is_binned and not loading.world.spaces.categories else numbering(loading)
    if numbers is None:
        agent = _binned_agent(table, name, loading, recorded_bins)
    elif isinstance(table, KeyedTable):
        agent = _keyed_agent(table, name, loading, numbers)
    else:
        agent = _array_agent(table, name, loading, numbers)
    agent = replace(agent, notes=(*getattr(table, "notes", ()), *agent.notes))
    return with_scores_read(agent, loading, may_detect=False)


def _array_agent(table: NDArray[Any], name: str, loading: Loading, numbers: Numbering) -> Agent:
    world, actions, sizes = loading.world, loading.outputs, numbers.sizes
    if sizes is None:
        if table.ndim != len(numbers.lowest) + 1:
            raise _misfit(table, name, loading, f"{len(numbers.lowest) + 1} axes")
        sizes = table.shape[:-1]
    notes: tuple[str, ...] = ()
    axes, shapes = table.shape[:-1], [(prod(sizes),), sizes, _board_shape(loading, sizes)]
    if table.shape[-1:] != (actions,) or axes not in shapes:
        if len(axes) != len(sizes) or table.shape[-1] != actions or world.spaces.categories:
            raise _misfit(table, name, loading, f"({prod(sizes)}, {actions})")
        # A Box's bounds are often loose, so the table may stop short of them or go beyond.
        if any(numbers.lowest) or (numbers.numbers(loading.observations) >= axes).any():
            raise _misfit(table, name, loading, f"{(*sizes, actions)}")
        sizes, notes = axes, (f"{name} is indexed by the observation's numbers, with no bins.",)
    agent = _numbered_agent(table.reshape(-1, actions), name, numbers._replace(sizes=sizes))
    return replace(agent, notes=notes)


def _board_shape(loading: Loading, sizes: Shape) -> Shape | None:
    """A table for a numbered cell may be laid out by its row and column instead."""
    parts = loading.world.categories
    return parts if parts and len(sizes) == 1 and prod(parts) == sizes[0] else None


def _misfit(table: NDArray[Any], name: str, loading: Loading, needed: str) -> InputError:
    return InputError(
        f"The Q-table {name} has shape {table.shape}. {loading.world.name} needs {needed}: a row "
        "for each state and a column for each action."
    )


def _finite(values: NDArray[Any], name: str, label: Callable[[int], object] = int) -> Floats:
    for row in np.flatnonzero(~np.isfinite(values.max(axis=1)))[:1]:
        raise InputError(f"The Q-table {name} is not finite for state {label(row)}: {values[row]}.")
    return values.astype(np.float64)


def _numbered_agent(rows: NDArray[Any], name: str, numbers: Numbering) -> Agent:
    values, sizes, lowest = _finite(rows, name), numbers.sizes or (), np.array(numbers.lowest)

    def policy(observations: NDArray[Any]) -> Floats:
        places = numbers.numbers(observations) - lowest
        try:
            indices = places.astype(np.intp)
            if places.dtype.kind == "f" and (indices != places).any():
                raise ValueError
            return np.asarray(values[np.ravel_multi_index(tuple(indices.T), sizes)])
        except ValueError:
            fits = ((places >= 0) & (places < sizes) & (places % 1 == 0)).all(axis=1)
            raise InputError(
                f"The Q-table {name} has no row for the observation "
                f"{(places[fits.argmin()] + lowest).tolist()}."
            ) from None

    return Agent(name, "", digest(values), policy)


def _keyed_agent(table: KeyedTable, name: str, loading: Loading, numbers: Numbering) -> Agent:
    states, sizes, world = table.states, numbers.sizes, loading.world
    values = _finite(table.values, name, lambda row: states[row].tolist())
    if sizes is not None and prod(sizes) * loading.outputs <= MAX_CELLS:
        for shape in (sizes, (prod(sizes),), _board_shape(loading, sizes)):
            if shape is not None and len(shape) == states.shape[1]:
                places = states - (numbers.lowest if shape is sizes else 0)
                dense = _dense(places, values, shape, name, f"an observation of {world.name}")
                agent = _numbered_agent(dense.reshape(-1, loading.outputs), name, numbers)
                return replace(agent, notes=_missing_note(name, len(states), prod(sizes), loading))
    if states.shape[1] != len(numbers.lowest):
        raise _key_misfit(states, name, loading, len(numbers.lowest))
    row_of = {state.tobytes(): row for row, state in enumerate(states, 1)}
    rows = np.vstack([np.zeros(loading.outputs), values])

    def policy(observations: NDArray[Any]) -> Floats:
        seen = numbers.numbers(observations).astype(np.float64) + 0.0
        return rows[[row_of.get(state.tobytes(), 0) for state in seen]]

    order = np.lexsort(states.T)
    notes = _missing_note(name, len(states), None, loading)
    return Agent(name, "", digest(states[order], values[order]), policy, notes=notes)


def _key_misfit(states: Floats, name: str, loading: Loading, needed: int) -> InputError:
    return InputError(
        f"The Q-table {name} is keyed by {counted(states.shape[1], 'number')}, and an observation "
        f"of {loading.world.name} has {needed}. Choose the world that it was trained on."
    )


def _dense(places: Floats, values: Floats, shape: Shape, name: str, what: str) -> Floats:
    for row in np.flatnonzero(((places < 0) | (places >= shape) | (places % 1 != 0)).any(1))[:1]:
        key = ", ".join(f"{number:g}" for number in places[row])
        raise InputError(f"The Q-table {name} has the key ({key}), which is not {what}.")
    dense = np.zeros((*shape, values.shape[1]))
    dense[tuple(places.astype(np.intp).T)] = values
    return dense


def _missing_note(name: str, held: int, total: int | None, loading: Loading) -> tuple[str, ...]:
    if held == total:
        return ()
    count = counted(held, "state") if total is None else f"{held:,} of the {total:,} states"
    return (
        f"{name} has values for {count}. In any other, every value is taken to be 0, so the agent "
        f"plays {loading.world.action_names[0]}.",
    )


def _binned_agent(table: Any, name: str, loading: Loading, recorded: Any) -> Agent:
    size, actions = prod(loading.shape), loading.outputs
    notes: tuple[str, ...] = ()
    shape, shape_hint = _given_shape(loading, recorded), ""
    is_flat = not isinstance(table, KeyedTable) and table.ndim == 2 and size > 1
    if isinstance(table, KeyedTable):
        states = table.states
        if states.shape[1] != size:
            raise _key_misfit(states, name, loading, size)
        if not (np.isfinite(states) & (states >= 0)).all() or (states % 1).any():
            raise InputError(
                f"The keys of {name} are not the numbers of bins, counted from 0, so only its own "
                "code can find them. Write a function from a batch of observations to their rows "
                "of the table, and give it as FILE.py:name."
            )
        if shape is None:
            shape = tuple(int(top) + 1 for top in states.max(axis=0))
            shape_hint = argument_text(shape)
        _check_size(name, prod(shape) * actions)
        table = _dense(states, table.values, shape, name, f"within the shape {list(shape)}")
        notes = _missing_note(name, len(states), prod(shape), loading)
    elif is_flat and table.shape[1] == actions and table.size:
        side = round(len(table) ** (1 / size))
        shape = shape or (side,) * size
        if prod(shape) != len(table):
            raise InputError(
                f"{name} has {len(table):,} rows, and {loading.world.name} gives {size} numbers "
                "that need bins. If it was trained there, say how many bins each has, with "
                "--agent-arg shape=[…], whose product is the count of rows."
            )
        table = table.reshape(*shape, actions)
        notes = (f"The rows of {name} were taken to run through the last number's bins first.",)
    if table.ndim != size + 1 or table.shape[-1] != actions or not table.size:
        raise InputError(
            f"The Q-table {name} has shape {table.shape}. {loading.world.name} needs an axis of "
            f"bins for each of its {size} numbers, then one of {actions} actions."
        )
    is_counted = "shape" in loading.arguments or _are_counts(loading.arguments.get("bins"))
    if is_counted and shape != table.shape[:-1]:
        raise InputError(f"{name} has {list(table.shape[:-1])} bins, not {list(shape or ())}.")
    values = _finite(table.reshape(-1, actions), name).reshape(table.shape)
    bins = _bins(values, name, loading, recorded, shape_hint)
    return Agent(
        name,
        "",
        digest(values, *bins.edges),
        lambda observations: values[bins(observations)],
        notes=(*notes, f"{name} was read with {bins.description}."),
        options={**bins.options, "shape": list(values.shape[:-1])},
    )
