"""The way to a given state."""

from collections.abc import Iterator

import numpy as np

from raccer.core.arrays import Floats
from raccer.core.tree import Actions
from raccer.dynamics.graph import StateGraph
from raccer.properties.scoring import ExactScorer

TIE = 1 - 1e-9
MAX_PREFIXES = 20_000
"""The length is always the least. Past this, the best sequence of that length so far is taken."""


def shortest_sequence(
    graph: StateGraph, scorer: ExactScorer, end: int, limit: int
) -> Actions | None:
    """The shortest sequence that can end in a state; of those the likeliest to, then least loss."""
    length = graph.distances_from(scorer.start)[end]
    if not 1 <= length <= limit:
        return None
    # bounds[m] is the best chance of arriving with m + 1 actions, if each could see the state.
    bounds = [graph.expected(graph.point_mass(end))]
    while len(bounds) < length:
        bounds.append(graph.expected(bounds[-1].max(axis=1)))

    likeliest, tried = 0.0, 0

    def candidates(prefix: Actions, chances: Floats) -> Iterator[tuple[float, Actions]]:
        nonlocal likeliest, tried
        tried += 1
        bound = chances @ bounds[-1 - len(prefix)]
        for action in np.argsort(-bound, kind="stable").tolist():
            if bound[action] <= likeliest * TIE or (likeliest and tried > MAX_PREFIXES):
                return
            if len(prefix) + 1 < length:
                yield from candidates((*prefix, action), graph.push(chances, action))
            else:
                likeliest = max(likeliest, bound[action])
                yield bound[action], (*prefix, action)

    found = list(candidates((), graph.point_mass(scorer.start)))
    tied = [actions for chance, actions in found if chance > likeliest * TIE]
    return min(tied, key=lambda actions: (scorer.terms(actions).loss, actions))
