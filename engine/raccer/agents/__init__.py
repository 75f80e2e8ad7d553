"""Agents from names, files and live objects."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from raccer.agents.arguments import checked_arguments
from raccer.agents.live import live_agent, unique_checksum
from raccer.agents.onnx import read_onnx_agent
from raccer.agents.optimal import OPTIMAL, has_optimal_agent, optimal_agent
from raccer.agents.probing import Mask, probed
from raccer.agents.q_table import read_q_table
from raccer.agents.sb3 import read_sb3_agent
from raccer.agents.trained import named_agents, read_trained_agent, training_command
from raccer.core.agent import Agent
from raccer.core.errors import InputError
from raccer.core.world import World
from raccer.user_code import is_python_file

READERS = {
    ".safetensors": lambda path, world: read_trained_agent(path, str(path), world),
    ".zip": read_sb3_agent,
    ".onnx": read_onnx_agent,
    ".npy": read_q_table,
    ".csv": read_q_table,
    ".tsv": read_q_table,
    ".txt": read_q_table,
}


def is_agent_file(path: str | os.PathLike[str]) -> bool:
    """Whether it is a kind of file that holds an agent. A `.py` file may hold a world instead."""
    return Path(path).suffix.lower() in READERS


def runs_code(source: str) -> bool:
    """Whether loading this agent would run the user's Python."""
    return is_python_file(source)


def agent_names(world: World) -> list[str]:
    """The agents that a name alone finds: bundled ones, the user's own, and then `optimal`."""
    return list(dict.fromkeys([*named_agents(world), *[OPTIMAL] * has_optimal_agent(world)]))


def load_agent(
    source: object, world: World, *, mask: Mask | None = None, **arguments: Any
) -> Agent:
    """An agent that has been tried on this world. No code in a file is run.

    `source` is the name of a bundled or trained agent, a file, a Stable-Baselines3 model, a torch
    module, a Q-table, or a function from a batch of observations to (rows, actions) scores. `mask`
    is a function from such a batch to (rows, actions) booleans, true where an action is allowed.
    """
    given = checked_arguments(arguments)
    if isinstance(source, str | os.PathLike):
        agent = _stored_agent(os.fspath(source), world)
    else:
        agent = source if isinstance(source, Agent) else live_agent(source, world)
    agent = probed(agent, world, mask)
    agent = replace(
        agent, name=given.get("name", agent.name), arguments={**agent.arguments, **given}
    )
    return agent if mask is None else replace(agent, source="", checksum=unique_checksum())


def _stored_agent(source: str, world: World) -> Agent:
    named = named_agents(world)
    for name, file in named.items():
        if name.casefold() == source.strip().casefold():
            return read_trained_agent(file, name, world)
    if source.strip().casefold() == OPTIMAL:
        return optimal_agent(world)
    # Links are not followed, because statistics lie beside the name that the user gave.
    path = Path(os.path.abspath(os.path.expanduser(source)))  # noqa: PTH100, PTH111
    if "\0" not in source and (read := READERS.get(path.suffix.lower())):
        return read(path, world)
    if os.path.isfile(zipped := f"{path}.zip"):  # noqa: PTH113
        return read_sb3_agent(Path(zipped), world)  # Stable-Baselines3 adds the suffix unasked.
    if path.suffix.lower() in (".pt", ".pth", ".pkl", ".pickle"):
        raise InputError(
            f"{path.name} can be loaded only by running code. Export the network to ONNX, or load "
            "it yourself and pass it to raccer.load_agent."
        )
    choices = f"Choose from {', '.join(named)}, or give" if named else "Give"
    raise InputError(
        f"There is no agent {source!r} for {world.name}. {choices} a file "
        f"({', '.join(READERS)}), or train one: {training_command(world)}"
    )
