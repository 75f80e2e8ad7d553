"""How the agents that we train see an observation. The names are stored in their files."""

from collections.abc import Callable, Sequence
from functools import partial
from math import isqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raccer.core.arrays import Floats
from raccer.core.mlp import one_hot
from raccer.core.world import World
from raccer.worlds.builtin import family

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
    return "one-hot" if world.observation_categories else "raw"


def encoder(name: str, world: World) -> Encoder:
    if name == "one-hot" and world.observation_categories:
        return partial(categorical, world.observation_categories)
    return ENCODINGS["raw" if name == "one-hot" else name]
