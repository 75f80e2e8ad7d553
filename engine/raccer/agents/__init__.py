"""Agents from names, files and live objects."""

import logging
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from raccer.agents.arguments import Arguments, checked_arguments
from raccer.agents.checkpoints import read_saved_agent
from raccer.agents.csv_tables import read_csv_agent
from raccer.agents.loading import Loading, Mask, probed
from raccer.agents.onnx import read_onnx_agent
from raccer.agents.optimal import OPTIMAL, has_optimal_agent, optimal_agent
from raccer.agents.python_objects import live_agent, read_python_agent, unique_checksum
from raccer.agents.sb3 import read_sb3_agent
from raccer.agents.trained import named_agents, read_trained_agent, training_command
from raccer.core.agent import Agent
from raccer.core.errors import InputError
from raccer.core.world import World
from raccer.storage.data_files import read_saved, refuse_placeholder
from raccer.storage.tables import SPREADSHEETS
from raccer.storage.user_code import is_python_file
from raccer.storage.weights import weights_notes

Reader = Callable[[Path, Loading], Agent]


def _read_safetensors(path: Path, loading: Loading) -> Agent:
    is_ours = weights_notes(path).get("format", "").startswith("raccer-")
    return (read_trained_agent if is_ours else read_saved_agent)(path, loading)


SAVED_SUFFIXES = [".pt", ".pth", ".pkl", ".pickle", ".npy", ".npz", ".json", ".cleanrl_model"]
SAVED_SUFFIXES += [".ckpt", ".tar", ".bin", ".dat", ".p", ".dill", ".joblib"]
READERS: dict[str, Reader] = {
    ".zip": read_sb3_agent,
    ".onnx": read_onnx_agent,
    ".safetensors": _read_safetensors,
    **dict.fromkeys(SAVED_SUFFIXES, read_saved_agent),
    **dict.fromkeys((".csv", ".tsv", ".txt"), read_csv_agent),
}
KINDS = ".zip, .pt, .pkl, .npy, .csv, .onnx, FILE.py:name and others"


def is_agent_file(path: str | os.PathLike[str]) -> bool:
    """Whether it is a kind of file that holds an agent. A `.py` file may hold a world instead."""
    if (file := Path(path)).suffix.lower() != ".json":
        return file.suffix.lower() in READERS
    try:
        saved = read_saved(file)
    except InputError:
        return False
    return not (isinstance(saved, dict) and str(saved.get("format")).startswith("raccer-"))


def runs_code(source: str) -> bool:
    """Whether loading this agent would run the user's Python."""
    return is_python_file(source)


def agent_names(world: World) -> list[str]:
    """The agents that a name alone finds: bundled ones, the user's own, and then `optimal`."""
    return list(dict.fromkeys([*named_agents(world), *[OPTIMAL] * has_optimal_agent(world)]))


def load_agent(
    source: object, world: World, *, mask: Mask | None = None, **arguments: Any
) -> Agent:
    """An agent that has been tried on this world. Only `FILE.py:name` runs code from a file.

    What had to be assumed is in the agent's `notes`, and is logged as a warning.

    Args:
        source: The name of an agent, a file, `FILE.py:name`, a Stable-Baselines3 model, a torch
            module, a Q-table, or a function from a batch of observations to (rows, actions) scores.
        world: The world that it plays in, from `load_world`.
        mask: A function from such a batch to (rows, actions) booleans, true where an action is
            allowed.
        **arguments: They change what is assumed: `activation`, `bins`, `low`, `high`, `shape`,
            `statistics`, `scores`, `key` and `name`.
    """
    agent = read_agent(source, world, arguments, mask)
    if not isinstance(source, Agent):
        for note in agent.notes:
            logging.getLogger("raccer").warning(note)
    return agent


def read_agent(
    source: object, world: World, arguments: Arguments, mask: Mask | None = None
) -> Agent:
    """`load_agent` for a caller that shows the notes itself."""
    loading = Loading(world, given := checked_arguments(arguments))
    if isinstance(source, str | os.PathLike):
        agent = _stored_agent(os.fspath(source), loading)
    else:
        agent = source if isinstance(source, Agent) else live_agent(source, loading)
    for key in given.keys() - {"name", *agent.options}:
        raise InputError(
            f"The argument {key} does not apply to the agent {agent.name}, which takes "
            f"{', '.join(['name', *agent.options])}."
        )
    agent = probed(agent, loading, mask)
    agent = replace(
        agent, name=given.get("name") or agent.name, arguments=given | {**agent.arguments}
    )
    return agent if mask is None else replace(agent, source="", checksum=unique_checksum())


def _stored_agent(source: str, loading: Loading) -> Agent:
    world = loading.world
    for name, file in named_agents(world).items():
        if name.casefold() == source.strip().casefold():
            return replace(read_trained_agent(file, loading), source=name)
    if source.strip().casefold() == OPTIMAL:
        return optimal_agent(world)
    if "\0" not in source:
        if is_python_file(source):
            return read_python_agent(source, loading)
        path, read = agent_file(source)
        if read is not None:
            refuse_placeholder(path)
            return replace(read(path, loading), source=str(path))
    names = agent_names(world)
    choices = f"Choose from {', '.join(names)}, or give" if names else "Give"
    raise InputError(
        f"There is no agent {source!r} for {world.name}. {choices} a file ({KINDS}), or train "
        f"one: {training_command(world)}"
    )


def agent_file(source: str) -> tuple[Path, Reader | None]:
    # Links are not followed, because statistics lie beside the name that the user gave.
    path = Path(os.path.abspath(os.path.expanduser(source)))  # noqa: PTH100, PTH111
    if read := READERS.get(path.suffix.lower()):
        return path, read
    if os.path.isfile(zipped := f"{path}.zip"):  # noqa: PTH113
        return Path(zipped), read_sb3_agent  # Stable-Baselines3 adds the suffix unasked.
    if not os.path.isfile(path):  # noqa: PTH113
        return path, None
    refuse_placeholder(path)
    if path.suffix.lower() in (".h5", ".keras", ".hdf5", ".msgpack"):
        raise InputError(
            f"{path.name} can be loaded only by its own library. Write a function from a batch of "
            "observations to its scores, and give it as FILE.py:name."
        )
    return path, read_csv_agent if path.suffix.lower() in SPREADSHEETS else read_saved_agent
