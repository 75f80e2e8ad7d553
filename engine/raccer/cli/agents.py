"""Loads an agent, and shows whether one from a file came through whole."""

from contextlib import suppress
from pathlib import Path

from raccer.agents import load_agent
from raccer.cli.console import say, with_progress
from raccer.properties.returns import mean_return
from raccer.types.agent import Agent
from raccer.types.errors import InputError
from raccer.types.world import World, counted

STEPS = 2_500
"""About how many steps the check may play."""


def announced_agent(source: str, world: World) -> Agent:
    agent = load_agent(source, world)
    if Path(agent.source).is_absolute():
        episodes = min(20, max(1, STEPS // world.time_limit))
        # Only a courtesy: a failure in play must not stop questions that can be answered.
        with suppress(InputError):
            score = with_progress(mean_return(world, agent, episodes, seed=0))
            say(f"{agent.name}: mean return {score:.4g} over {counted(episodes, 'episode')}.")
    return agent
