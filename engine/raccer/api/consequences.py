"""Would it have helped? What each action leads to, if the agent plays on after it."""

from collections.abc import Sequence

from raccer.core.agent import Agent
from raccer.core.jobs import Job, finish
from raccer.core.settings import Settings
from raccer.core.world import State, World
from raccer.simulate.consequences import Consequence, exact_consequences, simulating
from raccer.simulate.graph_cache import state_graph

__all__ = ["Consequence", "consequences", "weighing"]


def consequences(
    world: World,
    agent: Agent,
    state: str | Sequence[float] | float,
    settings: Settings | None = None,
) -> tuple[Consequence, ...]:
    """What to expect if the agent played each action once, and then went on for a time limit.

    Args:
        world: From `load_world`, or your own `World`.
        agent: From `load_agent`.
        state: The state's numbers, or text that the world reads.
        settings: Where transitions are not listed, `simulations` is the number of runs for each
            action, `seed` seeds them, and `seconds` stops them early.

    Returns:
        A `Consequence` for each action, in the world's order.
    """
    return finish(weighing(world, agent, world.read_state(state), settings or Settings()))


def weighing(
    world: World, agent: Agent, state: State, settings: Settings
) -> Job[tuple[Consequence, ...]]:
    """Where it simulates, the detail of its progress is the estimate so far, or None."""
    if settings.simulations is None and (graph := (yield from state_graph(world, agent, state))):
        return (yield from exact_consequences(graph, world, state))
    return (yield from simulating(world, agent, state, settings))
