"""Observations as flat rows for agents, and as named numbers for people."""

from collections.abc import Iterator, Mapping, Sequence
from math import inf, prod
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from raccer.core.arrays import Floats

MAX_FEATURES = 1_024
"""More numbers than this are treated as an image."""
UNNAMED = "observation"


class Part(NamedTuple):
    """One space inside a Dict or a Tuple, or the whole space."""

    names: list[str]
    widths: Sequence[float]
    one_hot: Sequence[tuple[int, int]] = ()
    """The size and the start of each number, if Gymnasium flattens it to one-hot."""


class Layout:
    def __init__(self, space: spaces.Space[Any]) -> None:
        self._space = space
        self._sees_grid = isinstance(space, spaces.Dict) and {"image", "mission"} <= set(
            space.spaces
        )
        # MiniGrid's mission is text.
        self.space = space["image"] if isinstance(space, spaces.Dict) and self._sees_grid else space
        self.categories = _categories(space)
        nested = isinstance(self.space, spaces.Dict | spaces.Tuple)
        self._flattens = nested and not self.categories
        self._parts = list(_parts(self.space, ""))
        self.is_image = any(part is None for part in self._parts)
        shown = [] if self.is_image else [part for part in self._parts if part]
        self.names = tuple(name for part in shown for name in part.names)
        self.widths = np.array([width for part in shown for width in part.widths], dtype=float)
        """The distance between each feature's bounds."""

    def row(self, observation: Any) -> NDArray[Any]:
        if self._sees_grid and isinstance(observation, Mapping):
            observation = observation["image"]
        elif self._flattens:
            observation = spaces.flatten(self._space, observation)
        return np.array(observation)

    def numbers(self, row: NDArray[Any]) -> Floats:
        """The row as it is typed: a number for each name, and none for an image."""
        flat = np.ravel(row).astype(np.float64)
        if self.is_image or not self._flattens:
            return flat[:0] if self.is_image else flat
        numbers: list[float] = []
        for part in filter(None, self._parts):
            for size, start in part.one_hot:
                numbers.append(start + float(flat[:size].argmax()))
                flat = flat[size:]
            if not part.one_hot:
                numbers += flat[: len(part.names)].tolist()
                flat = flat[len(part.names) :]
        return np.array(numbers)


def _parts(space: spaces.Space[Any], name: str) -> Iterator[Part | None]:
    """None for a part that has no readable numbers."""
    if isinstance(space, spaces.Dict):
        for key, part in space.spaces.items():
            yield from _parts(part, f"{name} {key}".strip())
    elif isinstance(space, spaces.Tuple):
        for place, part in enumerate(space.spaces):
            yield from _parts(part, f"{name or UNNAMED}[{place}]")
    elif isinstance(space, spaces.Discrete):
        yield Part([name or UNNAMED], [int(space.n) - 1], [(int(space.n), int(space.start))])
    elif space.shape is None or prod(space.shape) > MAX_FEATURES or _is_picture(space):
        yield None
    else:
        label = name or UNNAMED
        indices = [", ".join(map(str, index)) for index in np.ndindex(space.shape)]
        names = [f"{label}[{index}]" for index in indices] if len(indices) > 1 else [label]
        if isinstance(space, spaces.MultiDiscrete):
            sizes, starts = space.nvec.ravel().tolist(), space.start.ravel().tolist()
            yield Part(names, [size - 1 for size in sizes], list(zip(sizes, starts, strict=True)))
        elif isinstance(space, spaces.Box):
            yield Part(names, (space.high.astype(np.float64) - space.low).ravel().tolist())
        else:
            yield Part(names, [1 if isinstance(space, spaces.MultiBinary) else inf] * len(names))


def _is_picture(space: spaces.Space[Any]) -> bool:
    return len(space.shape or ()) >= 3 and space.dtype == np.uint8


def _categories(space: spaces.Space[Any]) -> tuple[int, ...] | None:
    if isinstance(space, spaces.MultiDiscrete) and not space.start.any():
        return tuple(space.nvec.ravel().tolist())
    parts = space.spaces if isinstance(space, spaces.Tuple) else (space,)
    sizes = [int(part.n) for part in parts if isinstance(part, spaces.Discrete) and not part.start]
    return tuple(sizes) if len(sizes) == len(parts) else None


def written(number: float) -> str:
    return str(int(number)) if number.is_integer() and abs(number) < 1e15 else f"{number:.4g}"
