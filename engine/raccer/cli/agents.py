"""Loads an agent, says what had to be assumed, and shows whether a file came through whole."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from raccer.agents import read_agent
from raccer.agents.arguments import PROBABILITIES
from raccer.cli.console import say, with_progress
from raccer.core.agent import Agent
from raccer.core.world import World
from raccer.simulate.returns import estimated_return


def announced_agent(source: str, world: World, arguments: Mapping[str, Any] | None = None) -> Agent:
    for note in world.notes:
        say(f"Note: {note}")
    agent = read_agent(source, world, arguments or {})
    for note in agent.notes:
        say(f"Note: {note}")
    # Nearly every agent takes `scores`, but only probabilities are noted as an assumption.
    settled = {"play", *(arguments or ())}
    settled |= set() if agent.options.get("scores") == PROBABILITIES else {"scores"}
    keys = [key for key in agent.options if key not in settled]
    if agent.notes and keys:
        say(f"To change what was assumed, give --agent-arg KEY=VALUE for: {', '.join(keys)}.")
    if Path(agent.source).is_absolute():
        say(f"{agent.name}: {with_progress(estimated_return(world, agent)).text}.")
    return agent
