"""Loads an agent, and shows whether one from a file came through whole."""

from pathlib import Path
from time import perf_counter

from raccer.agents import load_agent
from raccer.cli.console import say, with_progress
from raccer.core.agent import Agent
from raccer.core.world import World
from raccer.dynamics.returns import mean_return
from raccer.english import counted

EPISODES = 20
SECONDS = 0.4
"""A slow world plays fewer episodes, to keep to about this."""


def announced_agent(source: str, world: World) -> Agent:
    agent = load_agent(source, world)
    if Path(agent.source).is_absolute():
        started = perf_counter()
        score = with_progress(mean_return(world, agent, 1, seed=0))
        episodes = max(1, round(SECONDS / max(perf_counter() - started, SECONDS / EPISODES)))
        if episodes > 1:
            score = with_progress(mean_return(world, agent, episodes, seed=0))
        say(f"{agent.name}: mean return {score:.4g} over {counted(episodes, 'episode')}.")
    return agent
