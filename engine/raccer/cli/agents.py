"""Loads an agent, says what had to be assumed, and shows whether a file came through whole."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from raccer.agents import read_agent, runs_code
from raccer.agents.arguments import GREEDY, LOGITS, NO_STATISTICS, Q_VALUES
from raccer.cli.console import say, with_progress
from raccer.core.agent import Agent
from raccer.core.world import World
from raccer.simulate.returns import estimated_return

UNREMARKABLE = (Q_VALUES, LOGITS, GREEDY, NO_STATISTICS)
"""Nearly every agent has these options, so they are no assumption worth a line."""


def announced_agent(source: str, world: World, arguments: Mapping[str, Any] | None = None) -> Agent:
    for note in world.notes:
        say(f"Note: {note}")
    agent = read_agent(source, world, arguments or {})
    for note in agent.notes:
        say(f"Note: {note}")
    keys = [
        key
        for key, value in agent.options.items()
        if key not in (arguments or ()) and value not in UNREMARKABLE
    ]
    if agent.notes and keys:
        say(f"To change what was assumed, give --agent-arg KEY=VALUE for: {', '.join(keys)}.")
    if Path(agent.source).is_absolute() and not runs_code(agent.source):
        say(f"{agent.name}: {with_progress(estimated_return(world, agent)).text}.")
    return agent
