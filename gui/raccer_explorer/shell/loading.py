"""Choosing a world and an agent. All of it belongs in a job."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from raccer.agents import agent_names, read_agent
from raccer.core.agent import Agent
from raccer.core.errors import InputError
from raccer.core.world import State, World
from raccer.worlds import imports_code, load_world
from raccer_explorer.paint.states import presenter_of

Selection = tuple[World, Agent | None, State]

EXAMPLE_STATE = "....D/..W../A.W../..W../..T.."
EXAMPLE_TARGET = "SHOOT"
"""Its answer is short but risky, so every part of the window has something to show."""

COMMON_WORLDS = (
    "FrozenLake-v1",
    "CliffWalking-v1",
    "Taxi-v4",
    "Blackjack-v1",
    "CartPole-v1",
    "MountainCar-v0",
    "Acrobot-v1",
    "LunarLander-v3",
    "highway-fast-v0",
)


def first_state(world: World) -> State:
    return world.start(np.random.default_rng(1))


def first_fitting_agent(world: World, earlier: Agent | None = None) -> Agent | None:
    if earlier is not None and earlier.source:
        with suppress(InputError):
            return read_agent(earlier.source, world, earlier.arguments)
    for name in agent_names(world):
        with suppress(InputError):
            return read_agent(name, world, {})
    return None


def ready(world: World, agent: Agent | None, state: State) -> Selection:
    """With the state's picture loaded, so that the window lays itself out only once."""
    presenter_of(world).load(state)
    return world, agent, state


def selection_for(
    name: str, arguments: Mapping[str, Any], earlier: Selection, history: Sequence[Selection] = ()
) -> Selection:
    """A new world keeps the earlier agent and state if it is of the same kind and they fit.

    Otherwise a world in the `history` comes back as it was left.
    """
    world = load_world(name, **arguments)
    earlier_world, agent, state = earlier
    if world.name != earlier_world.name and not _same_named_actions(world, earlier_world):
        for left, agent, state in history:
            is_same = (left.name, left.arguments) == (world.name, world.arguments)
            # A Python file may have been edited since, and is meant to run again.
            if is_same and type(left) is type(world) and not imports_code(name, arguments):
                return ready(left, agent, state)
        return ready(world, first_fitting_agent(world), first_state(world))
    try:
        state = world.read_state(state)
    except InputError:
        state = first_state(world)
    return ready(world, first_fitting_agent(world, agent), state)


def _same_named_actions(world: World, other: World) -> bool:
    return world.action_names == other.action_names and not world.action_names[0][-1:].isdigit()
