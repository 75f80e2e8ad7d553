"""Choosing a world and an agent."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from raccer.agents import load_agent
from raccer.agents.trained import named_agents
from raccer.core.agent import Agent
from raccer.core.errors import InputError
from raccer.core.world import State, World
from raccer.worlds import load_world

Selection = tuple[World, Agent | None, State]

EXAMPLE_STATE = "....D/..W../A.W../..W../..T.."
EXAMPLE_TARGET = "SHOOT"
"""Its answer is short but risky, so every part of the window has something to show."""


def first_state(world: World) -> State:
    return world.start(np.random.default_rng(1))


def first_fitting_agent(world: World, *preferred: str) -> Agent | None:
    for source in (*preferred, *named_agents(world)):
        with suppress(InputError):
            return load_agent(source, world)
    return None


def selection_for(name: str, arguments: Mapping[str, Any], earlier: Selection) -> Selection:
    """A new world keeps the earlier agent and state if it is of the same kind and they fit."""
    world = load_world(name, **arguments)
    earlier_world, agent, state = earlier
    if world.action_names != earlier_world.action_names:
        return world, first_fitting_agent(world), first_state(world)
    try:
        state = world.read_state(state)
    except InputError:
        state = first_state(world)
    return world, first_fitting_agent(world, *([agent.source] if agent else [])), state
