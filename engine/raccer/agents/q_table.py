"""Q-tables: a row of values for each observation, or for each bin of observations."""

from collections.abc import Callable
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raccer.agents.bins import MAX_CELLS, Bins, are_counts, given_shape, likely_bins
from raccer.agents.formats.saved import as_array
from raccer.agents.keyed_tables import MAX_VALUES, KeyedTable, keyed_table
from raccer.agents.observations import Numbering, Shape, numbering
from raccer.agents.probing import Loading, digest, with_scores_read
from raccer.agents.trials import trial
from raccer.core.agent import Agent
from raccer.core.arrays import Floats
from raccer.core.english import counted
from raccer.core.errors import InputError


def table_agent(table: Any, name: str, loading: Loading, recorded_bins: Any = None) -> Agent:
    """`table` is an array, nested lists or a dict. `recorded_bins` may be edges saved with it."""
    if not isinstance(table, KeyedTable):
        if (array := as_array(table)) is not None:
            table = array
        elif isinstance(table, dict) or (len(table) and isinstance(table[0], dict)):
            table = keyed_table(table, name, loading.world.action_names)
        else:
            raise InputError(
                f"The Q-table {name} must hold numbers, in rows of one length and without quotes."
            )
    if (table.values if isinstance(table, KeyedTable) else table).size > MAX_VALUES:
        raise InputError(f"The Q-table {name} is over the limit of {MAX_VALUES:,} values.")
    is_binned = not loading.arguments.keys().isdisjoint(("bins", "low", "high", "shape"))
    numbers = None if is_binned and not loading.world.observation_categories else numbering(loading)
    if numbers is None:
        agent = _binned_agent(table, name, loading, recorded_bins)
    elif isinstance(table, KeyedTable):
        agent = _keyed_agent(table, name, loading, numbers)
    else:
        agent = _array_agent(table, name, loading, numbers)
    agent = replace(agent, notes=(*getattr(table, "notes", ()), *agent.notes))
    return with_scores_read(agent, loading, may_detect=False)


def _array_agent(table: NDArray[Any], name: str, loading: Loading, numbers: Numbering) -> Agent:
    world, actions, sizes = loading.world, loading.actions, numbers.sizes
    if sizes is None:
        if table.ndim != len(numbers.lowest) + 1:
            raise _misfit(table, name, loading, f"{len(numbers.lowest) + 1} axes")
        sizes = table.shape[:-1]
    shapes = [(prod(sizes),), sizes, *filter(None, [_board_shape(loading, sizes)])]
    if table.shape[-1:] != (actions,) or table.shape[:-1] not in shapes:
        is_indexed = table.ndim == len(sizes) + 1 and table.shape[-1] == actions
        if is_indexed and not world.observation_categories:
            return _box_agent(table, name, loading, numbers)
        raise _misfit(table, name, loading, f"({prod(sizes)}, {actions})")
    return _numbered_agent(table.reshape(-1, actions), name, numbers._replace(sizes=sizes))


def _box_agent(table: NDArray[Any], name: str, loading: Loading, numbers: Numbering) -> Agent:
    """A Box's bounds are often loose, so the table may stop short of them or go beyond."""
    sizes = table.shape[:-1]
    samples = numbers.numbers(loading.observations)
    if any(numbers.lowest) or (samples >= sizes).any():
        raise _misfit(table, name, loading, f"{(*(numbers.sizes or ()), loading.actions)}")
    agent = _numbered_agent(table.reshape(-1, loading.actions), name, numbers._replace(sizes=sizes))
    return replace(agent, notes=(f"{name} is indexed by the observation's numbers, with no bins.",))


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
    if sizes is not None and prod(sizes) * loading.actions <= MAX_CELLS:
        for shape in (sizes, (prod(sizes),), _board_shape(loading, sizes)):
            if shape is not None and len(shape) == states.shape[1]:
                places = states - (numbers.lowest if shape is sizes else 0)
                dense = _dense(places, values, shape, name, f"an observation of {world.name}")
                agent = _numbered_agent(dense.reshape(-1, loading.actions), name, numbers)
                return replace(agent, notes=_missing_note(name, len(states), prod(sizes), loading))
    if states.shape[1] != len(numbers.lowest):
        raise _key_misfit(states, name, loading, len(numbers.lowest))
    row_of = {state.tobytes(): row for row, state in enumerate(states, 1)}
    rows = np.vstack([np.zeros(loading.actions), values])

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
    size, actions = prod(loading.shape), loading.actions
    notes: tuple[str, ...] = ()
    shape = given_shape(loading, recorded)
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
        least = [int(top) + 1 for top in states.max(axis=0)]
        if shape is None:
            raise InputError(
                f"{name} is keyed by bins, and does not say how many each number has. Give those "
                f'that training used, in this form: --agent-arg "shape={least}".'
            )
        if prod(shape) * actions > MAX_VALUES:
            raise InputError(f"The Q-table {name} is over the limit of {MAX_VALUES:,} values.")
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
    is_counted = "shape" in loading.arguments or are_counts(loading.arguments.get("bins"))
    if is_counted and shape != table.shape[:-1]:
        raise InputError(f"{name} has {list(table.shape[:-1])} bins, not {list(shape or ())}.")
    values = _finite(table.reshape(-1, actions), name).reshape(table.shape)
    readings = {
        f"as {bins.options['bins']}": _looking_up(values, bins, name)
        for bins in likely_bins(values, name, loading, recorded)
    }
    agent = next(iter(readings.values()))
    if len(readings) > 1:
        chosen, evidence = trial(readings, loading)
        agent = readings[chosen]
        arguments = {"bins": agent.options["bins"]}
        agent = replace(agent, notes=(f"{agent.notes[0]} {evidence}",), arguments=arguments)
    return replace(agent, notes=(*notes, *agent.notes))


def _looking_up(values: Floats, bins: Bins, name: str) -> Agent:
    return Agent(
        name,
        "",
        digest(values, *bins.edges),
        lambda observations: values[bins(observations)],
        notes=(f"Assumed that {name} has {bins.description}.",),
        options={**bins.options, "shape": list(values.shape[:-1])},
    )
