"""Whether the agent can be brought to play an action at all."""

import numpy as np

from raccer.core.world import State, World
from raccer.dynamics.graph import StateGraph
from raccer.english import counted


def impossible_targets(
    graph: StateGraph, world: World, state: State, max_actions: int
) -> dict[int, str]:
    """The reason in words, for each action that no sequence from this state can lead to."""
    distances = graph.distances_from(graph.number(state))
    reasons = {}
    for target, name in enumerate(world.action_names):
        nearest = distances[graph.greedy == target].min(initial=np.inf)
        if np.isinf(nearest):
            reachable = counted(int(np.isfinite(distances).sum()), "state")
            reasons[target] = (
                f"The agent plays {name} in none of the {reachable} that it can reach from here."
            )
        elif nearest > max_actions:
            reasons[target] = (
                f"The nearest state where the agent plays {name} is {nearest:.0f} actions away, "
                f"and the limit is {max_actions}."
            )
    return reasons
