"""From the rows that a world gives to the layout that an agent was trained on."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from math import isqrt, prod
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from raccer.agents.loading import SAME_WORLD, Loading
from raccer.core.arrays import Floats
from raccer.core.mlp import one_hot
from raccer.core.world import World
from raccer.worlds.builtin import family
from raccer.worlds.gym.spaces import UNBOUNDED

Shape = tuple[int, ...]
Layout = Callable[[NDArray[Any]], NDArray[Any]]

MOST_FRAMES = 16
ATARI_SCREEN, ATARI_FRAMES = (210, 160, 3), (4, 84, 84)


def layout(taken: Shape, given: Shape) -> Layout | None:
    """Turns a batch of the given shape into the one taken, as Stable-Baselines3 would have."""
    if taken == given or (len(taken) == 1 and taken[0] == prod(given)):
        return lambda rows: rows.reshape(len(rows), *taken)
    if len(given) == 3 and taken == (given[2], *given[:2]):
        return lambda rows: rows.transpose(0, 3, 1, 2)
    if len(given) < 3:
        return None
    # Gymnasium stacks frames on a new first axis, and VecFrameStack joins them on the last.
    frames, *frame = given
    joined = (*frame[:-1], frames * frame[-1])
    if len(frame) == 3 and taken == (frames * frame[0], *frame[1:]):  # Channels are first already.
        return lambda rows: rows.reshape(len(rows), *taken)
    if (after := layout(taken, joined)) is not None:
        return lambda rows: after(np.moveaxis(rows, 1, -2).reshape(len(rows), *joined))
    return None


def frame_stack(taken: Shape, frame: Shape) -> str | None:
    """The `wrapper` argument that turns observations of one shape into the other, if any does."""
    frames = prod(taken) // max(1, prod(frame))
    if not frame or not 2 <= frames <= MOST_FRAMES:
        return None
    if taken == (frames, *frame):
        return f"FrameStackObservation(stack_size={frames})"
    if layout(taken, (frames, *frame)):
        return f"FrameStackObservation(stack_size={frames}, padding_type='zero')"
    return None


def mismatch_advice(taken: Shape, loading: Loading) -> str:
    world = loading.world
    if taken == ATARI_FRAMES and loading.shape == ATARI_SCREEN:
        return "For the usual preprocessing of Atari, give --world-arg wrapper=atari."
    wrapper = frame_stack(taken, loading.shape)
    if wrapper is None or not isinstance(world.spaces.observation, spaces.Box):
        return SAME_WORLD
    present = world.arguments.get("wrapper") or []
    wrappers = [*(present if isinstance(present, list) else [present]), wrapper]
    return f'If it was trained on stacked frames, give --world-arg "wrapper={",".join(wrappers)}".'


def is_image(loading: Loading) -> bool:
    return len(loading.shape) == 3 and loading.observations.dtype == np.uint8


def as_pixels(form: str, images: NDArray[Any]) -> NDArray[Any]:
    """`form` is one of PIXELS."""
    images = images.transpose(0, 3, 1, 2) if form.endswith("channels-first") else images
    return images.astype(np.float32) / 255 if form.startswith("scaled") else images


def bounds(world: World, size: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Of each number of an observation, flat, with infinity where it has none."""
    space = world.spaces.observation
    if not isinstance(space, spaces.Box):
        return np.full(size, -np.inf), np.full(size, np.inf)
    low, high = (limit.astype(np.float64).ravel() for limit in (space.low, space.high))
    return np.where(low > -UNBOUNDED, low, -np.inf), np.where(high < UNBOUNDED, high, np.inf)


def _columns_by_key(space: Any) -> dict[Any, slice]:
    """Where each part of a Dict or a Tuple lies in the rows that a world flattens it to."""
    parts = space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces)
    columns, first = {}, 0
    for key, part in parts:
        columns[key] = slice(first, first := first + spaces.flatdim(part))
    return columns


def unflattened(space: spaces.Space[Any], rows: NDArray[Any]) -> Any:
    """Undoes `gymnasium.spaces.flatten` for a batch. A Dict or a Tuple gives a dict of batches.

    The library's `unflatten` takes one row, and is seven times slower on 32 of them.
    """
    if isinstance(space, spaces.Dict | spaces.Tuple):
        parts: Any = space.spaces
        return {
            key: unflattened(parts[key], rows[:, columns])
            for key, columns in _columns_by_key(space).items()
        }
    if isinstance(space, spaces.Discrete):
        return rows.argmax(axis=1) + space.start
    shape = (len(rows), *(space.shape or ()))
    if isinstance(space, spaces.MultiDiscrete):
        blocks = np.split(rows, np.cumsum(space.nvec.ravel())[:-1], axis=1)
        return np.column_stack([b.argmax(axis=1) for b in blocks]).reshape(shape) + space.start
    return rows.reshape(shape).astype(space.dtype)


class Numbering(NamedTuple):
    """How a table finds an observation that is made of whole numbers."""

    numbers: Layout
    """Observations to (rows, numbers), with no part one-hot."""
    sizes: Shape | None
    """How many values each number takes, if that is known."""
    lowest: Shape


def numbering(loading: Loading) -> Numbering | None:
    """None if the observations are not whole numbers."""
    world, space = loading.world, loading.world.spaces.observation
    if sizes := world.spaces.categories:
        return Numbering(_flat, sizes, (0,) * len(sizes))
    is_nested = isinstance(space, spaces.Dict | spaces.Tuple) and space.is_np_flattenable
    is_flattened = is_nested and loading.shape == (spaces.flatdim(space),)
    numbers = partial(_plain_numbers, space) if is_flattened else _flat
    samples = numbers(loading.observations)
    if (samples != np.round(samples)).any():
        return None
    if world.categories and len(world.categories) == samples.shape[1]:
        return Numbering(numbers, world.categories, (0,) * samples.shape[1])
    low, high = _limits(space) if space is not None else ([], [])
    if len(low) != samples.shape[1] or not (np.abs([low, high]) < 2**31).all():
        return Numbering(numbers, None, (0,) * samples.shape[1])
    counts = tuple(int(top - bottom) + 1 for bottom, top in zip(low, high, strict=True))
    return Numbering(numbers, counts, tuple(map(int, low)))


def _flat(rows: NDArray[Any]) -> NDArray[Any]:
    return rows.reshape(len(rows), -1)


def _plain_numbers(space: spaces.Space[Any], rows: NDArray[Any]) -> NDArray[Any]:
    def joined(parts: Any) -> NDArray[Any]:
        return (
            np.hstack([*map(joined, parts.values())]) if isinstance(parts, dict) else _flat(parts)
        )

    return joined(unflattened(space, rows))


def _limits(space: Any) -> tuple[list[float], list[float]]:
    """The least and the greatest value of each number. Empty for an unknown kind of space."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        parts = space.spaces.values() if isinstance(space.spaces, Mapping) else space.spaces
        limits = [_limits(part) for part in parts]
        return [n for low, _ in limits for n in low], [n for _, high in limits for n in high]
    low: Any
    high: Any
    if isinstance(space, spaces.Box):
        low, high = space.low, space.high
    elif isinstance(space, spaces.Discrete):
        low, high = space.start, space.start + space.n - 1
    elif isinstance(space, spaces.MultiDiscrete):
        low, high = space.start, space.start + space.nvec - 1
    elif isinstance(space, spaces.MultiBinary):
        low, high = np.zeros(space.shape), np.ones(space.shape)
    else:
        return [], []
    return np.ravel(low).tolist(), np.ravel(high).tolist()


Encoder = Callable[[NDArray[Any]], Floats]


def _offsets(cells: NDArray[Any], agent: NDArray[Any], side: int) -> NDArray[Any]:
    """Each cell's place in a window of side 2n − 1 that is centred on the agent."""
    down, right = cells // side - agent // side, cells % side - agent % side
    places: NDArray[Any] = (down + side - 1) * (2 * side - 1) + right + side - 1
    return places


def gridworld_offsets(observations: NDArray[Any]) -> Floats:
    """One-hot cells, and the dragon's offset from the agent."""
    cells = observations[:, :-1].astype(np.intp)
    side = isqrt(cells.shape[1])
    agent, dragon = (cells == 1).argmax(axis=1), (cells == 2).argmax(axis=1)
    features = np.column_stack([cells, _offsets(dragon, agent, side)])
    return one_hot(features, [5] * side**2 + [(2 * side - 1) ** 2])


def lake_offsets(observations: NDArray[Any]) -> Floats:
    """The offsets of the goal and of the ice from the agent, which carry over between lakes."""
    cells = observations.astype(np.intp)
    side = cells.shape[1] - 2
    window = (2 * side - 1) ** 2
    places = _offsets(cells[:, 1:], cells[:, :1], side)
    places[:, 1:] += window
    encoded = np.zeros((len(cells), 2 * window))
    np.put_along_axis(encoded, places, 1.0, axis=1)
    return encoded


def raw(observations: NDArray[Any]) -> Floats:
    return observations.reshape(len(observations), -1).astype(np.float64)


def categorical(categories: Sequence[int], observations: NDArray[Any]) -> Floats:
    return one_hot(raw(observations), categories)


ENCODINGS: dict[str, Encoder] = {
    "gridworld-offsets": gridworld_offsets,
    "frozen-lake-offsets": lake_offsets,
    "raw": raw,
}


def encoding_for(world: World) -> str:
    """The name of the encoding that a new agent gets."""
    if (own := f"{family(world.name)}-offsets") in ENCODINGS:
        return own
    return "one-hot" if world.spaces.categories else "raw"


def encoder(name: str, world: World) -> Encoder:
    if name == "one-hot" and world.spaces.categories:
        return partial(categorical, world.spaces.categories)
    return ENCODINGS["raw" if name == "one-hot" else name]
