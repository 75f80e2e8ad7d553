"""Exact returns over a state graph: the best possible, and the agent's own."""

from typing import NamedTuple

import numpy as np

from raccer.core.arrays import Floats
from raccer.simulate.graph import StateGraph, quickest
from raccer.simulate.space import ENDED


class Performance(NamedTuple):
    returns: Floats
    finishes: Floats
    """(states,): the expected return of greedy play, and its chance to end in time."""


def optimal_action_values(graph: StateGraph, horizon: int) -> Floats:
    """(states, actions): undiscounted value iteration over an episode's time limit."""
    rewards = graph.rewards[graph.row_of]
    values = rewards
    for _ in range(horizon - 1):
        values, earlier = rewards + graph.expected(values.max(axis=1)), values
        if np.abs(values - earlier).max() < 1e-10:
            break
    return values


def greedy_performance(graph: StateGraph, horizon: int) -> Performance:
    played = graph.row_of[np.arange(len(graph.states)), graph.greedy]
    transitions, rewards = quickest(graph.transitions[played]), graph.rewards[played]
    returns, finishes = np.zeros(len(graph.states)), graph.point_mass(ENDED)
    for _ in range(horizon):
        returns, finishes = rewards + transitions @ returns, transitions @ finishes
    return Performance(returns, finishes)
