"""The way to a given state."""

from collections.abc import Iterator

import numpy as np

from raccer.properties.graph import StateGraph
from raccer.properties.scoring import ExactScorer
from raccer.types.arrays import Floats
from raccer.types.tree import Actions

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
    # hopes[m] is the best chance of arriving with m + 1 actions, if each could see the state.
    hopes = [graph.expected(graph.point_mass(end))]
    while len(hopes) < length:
        hopes.append(graph.expected(hopes[-1].max(axis=1)))

    likeliest, tried = 0.0, 0

    def candidates(prefix: Actions, chances: Floats) -> Iterator[tuple[float, Actions]]:
        nonlocal likeliest, tried
        tried += 1
        hope = chances @ hopes[-1 - len(prefix)]
        for action in np.argsort(-hope, kind="stable").tolist():
            if hope[action] <= likeliest * TIE or (likeliest and tried > MAX_PREFIXES):
                return
            if len(prefix) + 1 < length:
                yield from candidates((*prefix, action), graph.push(chances, action))
            else:
                likeliest = max(likeliest, hope[action])
                yield hope[action], (*prefix, action)

    found = list(candidates((), graph.point_mass(scorer.start)))
    tied = [actions for chance, actions in found if chance > likeliest * TIE]
    return min(tied, key=lambda actions: (scorer.terms(actions).loss, actions))
