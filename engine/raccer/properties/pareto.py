"""Answers that trade the three properties against each other."""

from collections.abc import Sequence

import numpy as np

from raccer.core.arrays import Floats

SHORT_LIST = 6
NOTICEABLE = 0.005
"""A smaller advantage does not show at two decimals, so it earns no place in the list."""


def short_list(terms: Floats | Sequence[Sequence[float]]) -> list[int]:
    """A few Pareto-optimal rows of (R, F, S, loss), spread over the front, least loss first."""
    table = np.asarray(terms)
    points, losses = table[:, :3], table[:, 3]
    left = np.lexsort((points.sum(axis=1), losses))
    front = []
    while len(left):
        front.append(int(left[0]))
        left = left[(points[left] < points[left[0]] - NOTICEABLE).any(axis=1)]
    chosen = {0, *points[front].argmin(axis=0).tolist()}
    apart = np.abs(points[front][:, None] - points[front]).sum(axis=2)
    while len(chosen) < min(SHORT_LIST, len(front)):
        chosen.add(int(apart[sorted(chosen)].min(axis=0).argmax()))
    return [front[place] for place in sorted(chosen)]
