"""How a table for continuous observations puts each number in a bin."""

import json
from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from raccer.agents.arguments import BINNINGS, DIGITIZE, DIGITIZE_PADDED, EQUAL
from raccer.agents.formats.saved import as_array
from raccer.agents.observations import Shape, bounds
from raccer.agents.probing import Loading
from raccer.core.arrays import Floats
from raccer.core.english import in_words
from raccer.core.errors import InputError

MAX_CELLS = 10_000_000
EXAMPLE_BOUND = 4.0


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


def given_shape(loading: Loading, recorded: Any) -> Shape | None:
    """How many bins each number has, if the arguments or the file's own edges say."""
    size, bins = prod(loading.shape), loading.arguments.get("bins")
    counts = loading.arguments.get("shape", bins if are_counts(bins) else None)
    if counts is None:
        edges = _edge_lists(recorded if bins is None else bins, size)
        return None if edges is None else tuple(len(e) + 1 for e in edges)
    numbers = _numbers(counts, size, "shape")
    if (numbers < 1).any() or (numbers % 1).any() or prod(numbers.tolist()) > MAX_CELLS:
        raise InputError(f"Bins are counted in whole numbers, up to {MAX_CELLS:,} cells in all.")
    return tuple(map(int, numbers))


def likely_bins(table: Floats, name: str, loading: Loading, recorded: Any) -> list[Bins]:
    """The likeliest first. There are several only if what the table has visited cannot tell."""
    shape, bins = table.shape[:-1], loading.arguments.get("bins")
    is_first_unused, is_last_unused = _unused_ends(table)
    if bins is None or are_counts(bins):
        if (edges := _edge_lists(recorded, len(shape))) is not None:
            return [_from_edges(edges, shape, is_first_unused, f"the edges saved in {name}")]
        forms = [DIGITIZE, *[DIGITIZE_PADDED] * is_last_unused] if is_first_unused else [EQUAL]
        return [_regular(form, shape, name, loading) for form in forms]
    if isinstance(bins, str) and bins.strip().casefold() in BINNINGS:
        return [_regular(bins.strip().casefold(), shape, name, loading)]
    if (edges := _edge_lists(bins, len(shape))) is None:
        raise InputError(
            f"The argument bins is {', '.join(BINNINGS)}, or "
            f"{len(shape)} lists of rising edges, not {str(bins)[:60]!r}."
        )
    return [_from_edges(edges, shape, is_first_unused, "the edges that were given")]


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


def _regular(form: str, shape: Shape, name: str, loading: Loading) -> Bins:
    low, high = _bounds(shape, name, loading)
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


def _bounds(shape: Shape, name: str, loading: Loading) -> tuple[Floats, Floats]:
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
    if (is_open & (np.array(shape) > 1)).any():
        examples = [
            json.dumps([round(n, 3) for n in x], separators=(",", ":")) for x in (low, high)
        ]
        raise InputError(
            f"{name} is a table of bins, and {loading.world.name} has no bounds for some of its "
            "numbers, so the edges are unknown. Give the bounds that training used, in this form: "
            f'--agent-arg "low={examples[0]}" --agent-arg "high={examples[1]}".'
        )
    if (low >= high).any():
        raise InputError("Each of a table's low bounds must be under its high bound.")
    return low, high


def _from_edges(edges: Sequence[Floats], shape: Shape, is_first_unused: bool, whose: str) -> Bins:
    inner = []
    for points, count in zip(edges, shape, strict=True):
        # The edges may leave out both bounds, hold both, or be as many as the bins.
        as_many = points[:-1] if is_first_unused else points[1:]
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


def are_counts(bins: Any) -> bool:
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
