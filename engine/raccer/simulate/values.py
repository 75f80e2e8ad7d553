"""Value iteration: the best possible returns over a state graph, and the agent's own."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from raccer.core.arrays import Floats, Ints
from raccer.simulate.graph import Matrix, StateGraph, quickest
from raccer.simulate.space import ENDED


class Backup(NamedTuple):
    by_row: Floats
    by_state: Floats
    settled: bool
    """Whether further backups change nothing."""


def backups(
    transitions: Matrix,
    rewards: Floats,
    values: Floats,
    row_of: Ints | None = None,
    discount: float = 1.0,
) -> Iterator[Backup]:
    """The values with one step to go, then two, and so on for ever, after `values` with none.

    With `row_of` (states, actions), each state takes its best row. Without it, each has one row.
    """
    rows = None if row_of is None else row_of.T.copy()
    backup = Backup(rewards, values, settled=False)
    while True:
        if not backup.settled:
            by_row = rewards + discount * (transitions @ backup.by_state)
            by_state = by_row if rows is None else by_row[rows].max(axis=0)
            change = np.abs(by_state - backup.by_state).max()
            backup = Backup(by_row, by_state, bool(change <= 1e-14 * np.abs(by_state).max()))
        yield backup


def last_backup(series: Iterator[Backup], steps: int) -> Backup:
    """The one with this many steps to go, which is at least one."""
    for backup in islice(series, steps):
        if backup.settled:
            break
    return backup


def own_rows(graph: StateGraph) -> Ints:
    """The row of the agent's greedy action in each state."""
    rows: Ints = graph.row_of[np.arange(len(graph.states)), graph.greedy]
    return rows


def optimal_backups(graph: StateGraph) -> Iterator[Backup]:
    no_steps = np.zeros(len(graph.states))
    return backups(quickest(graph.transitions), graph.rewards, no_steps, graph.row_of)


def optimal_action_values(graph: StateGraph, horizon: int) -> Floats:
    """(states, actions): undiscounted, over an episode's time limit."""
    return last_backup(optimal_backups(graph), horizon).by_row[graph.row_of]


class Performance(NamedTuple):
    returns: Floats
    finishes: Floats
    """(states,): the expected return of greedy play, and its chance to end in time."""


def greedy_performance(graph: StateGraph, horizon: int) -> Performance:
    played, nothing = own_rows(graph), np.zeros(len(graph.states))
    series = backups(
        quickest(graph.transitions[played]),
        np.column_stack([graph.rewards[played], nothing]),
        np.column_stack([nothing, graph.point_mass(ENDED)]),
    )
    return Performance(*last_backup(series, horizon).by_state.T)
