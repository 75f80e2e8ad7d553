"""Split an episode's return into what optimal play could expect, its mistakes and its luck."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from raccer.core.jobs import Pace
from raccer.reviews.what_ifs import Work
from raccer.simulate.episodes import EpisodeRecord
from raccer.simulate.graph import StateGraph, quickest


class Skill(NamedTuple):
    expected_return: float
    costs: tuple[float, ...]
    luck: tuple[float, ...]


def skill_and_luck(
    graph: StateGraph, numbers: Sequence[int], episode: EpisodeRecord, time_limit: int
) -> Work[Skill]:
    """Finite-horizon value iteration. `numbers` are the graph's for the state at each step."""
    transitions, rows, pace = quickest(graph.transitions), graph.row_of.T.copy(), Pace()
    values, row_values, settled = np.zeros(len(graph.states)), graph.rewards, False
    best, played = np.zeros(episode.steps + 1), np.zeros(episode.steps)
    for step in reversed(range(time_limit)):
        if not settled:
            row_values = graph.rewards + transitions @ values
            values, later = row_values[rows].max(axis=0), values
            settled = np.array_equal(values, later)
        if step < episode.steps:
            best[step] = values[numbers[step]]
            played[step] = row_values[rows[episode.actions[step], numbers[step]]]
        if pace.due():
            yield
    costs, luck = best[:-1] - played, np.array(episode.rewards) + best[1:] - played
    return Skill(float(best[0]), tuple(costs.tolist()), tuple(luck.tolist()))
