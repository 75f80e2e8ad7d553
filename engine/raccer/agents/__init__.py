"""Agents from names, files and live objects."""

import logging
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from raccer.agents.arguments import (
    GREEDY,
    NO_STATISTICS,
    OWN_STATISTICS,
    SAMPLED,
    Arguments,
    Reading,
    UnclearAgent,
    checked_arguments,
)
from raccer.agents.checkpoints import read_saved_agent
from raccer.agents.csv_tables import read_csv_agent
from raccer.agents.keras import read_keras_agent
from raccer.agents.loading import Loading, Mask, digest, probed
from raccer.agents.named import (
    OPTIMAL,
    has_optimal_agent,
    named_agents,
    optimal_agent,
    read_trained_agent,
    training_command,
)
from raccer.agents.onnx import read_onnx_agent
from raccer.agents.python_objects import (
    agents_in,
    function_agent,
    function_checksum,
    is_sb3_model,
    is_torch_module,
    module_agent,
    networks_in,
    unique_checksum,
)
from raccer.agents.q_tables import table_agent
from raccer.agents.rules import read_rules, with_rules, without_rules
from raccer.agents.sb3 import live_sb3_agent, read_sb3_agent
from raccer.agents.training_records import check_record
from raccer.core.agent import Agent
from raccer.core.choices import Pushes
from raccer.core.errors import InputError
from raccer.core.world import World
from raccer.storage.data_files import read_saved
from raccer.storage.tables import SPREADSHEETS
from raccer.storage.user_code import is_python_file, load_object, split_source
from raccer.storage.weights import weights_notes

__all__ = [
    "READERS",
    "Reading",
    "UnclearAgent",
    "agent_names",
    "agents_in",
    "code_in_agent",
    "is_agent_file",
    "load_agent",
    "networks_in",
    "read_agent",
]

Reader = Callable[[Path, Loading], Agent]


def _read_safetensors(path: Path, loading: Loading) -> Agent:
    is_ours = weights_notes(path).get("format", "").startswith("raccer-")
    return (read_trained_agent if is_ours else read_saved_agent)(path, loading)


SAVED_SUFFIXES = [".pt", ".pth", ".pkl", ".pickle", ".npy", ".npz", ".json", ".cleanrl_model"]
SAVED_SUFFIXES += [".ckpt", ".tar", ".bin", ".dat", ".p", ".dill", ".joblib"]
READERS: dict[str, Reader] = {
    ".zip": read_sb3_agent,
    ".onnx": read_onnx_agent,
    **dict.fromkeys((".keras", ".h5", ".hdf5"), read_keras_agent),
    ".safetensors": _read_safetensors,
    **dict.fromkeys(SAVED_SUFFIXES, read_saved_agent),
    **dict.fromkeys((".csv", ".tsv", ".txt"), read_csv_agent),
}
KINDS = ".zip, .pt, .pkl, .npy, .csv, .onnx, .h5, FILE.py:name and others"


def is_agent_file(path: str | os.PathLike[str]) -> bool:
    """Whether it is a kind of file that holds an agent. A `.py` file may hold a world instead."""
    if (file := Path(path)).suffix.lower() != ".json":
        return file.suffix.lower() in READERS
    try:
        saved = read_saved(file)
    except InputError:
        return False
    return not (isinstance(saved, dict) and str(saved.get("format")).startswith("raccer-"))


def code_in_agent(source: str, arguments: Arguments) -> list[str]:
    """All that loading this agent would run, by name. No file beside it is ever run."""
    network = arguments.get("network")
    return [source] * is_python_file(source) + ([] if network in (None, "") else [str(network)])


def agent_names(world: World) -> list[str]:
    """The agents that a name alone finds: bundled ones, the user's own, and then `optimal`."""
    return list(dict.fromkeys([*named_agents(world), *[OPTIMAL] * has_optimal_agent(world)]))


def load_agent(
    source: object, world: World, *, mask: Mask | None = None, **arguments: Any
) -> Agent:
    """An agent that has been tried on this world. Only `FILE.py:name` and `network` run code.

    A file that does not say how to read it raises `UnclearAgent`, with the readings that fit. How
    it was read is in the agent's `notes`, and is logged as a warning.

    Args:
        source: The name of an agent, a file, `FILE.py:name`, a Stable-Baselines3 model, a torch
            module, a Q-table, or a function from a batch of observations to (rows, actions) scores.
            In a Box it gives actions. One with a parameter `memory` returns that too.
        world: The world that it plays in, from `load_world`.
        mask: A function from such a batch to (rows, actions) booleans, true where an action is
            allowed.
        **arguments: What the file leaves out: `activation`, `network`, `output`, `pixels`, `bins`,
            `low`, `high`, `shape`, `statistics`, `scores` and `key`. Also `play`, `name` and
            `differences`.
    """
    agent = read_agent(source, world, arguments, mask)
    if not isinstance(source, Agent):
        for note in agent.notes:
            logging.getLogger("raccer").warning(note)
    return agent


def read_agent(
    source: object,
    world: World,
    arguments: Arguments,
    mask: Mask | None = None,
    checksum: str = "",
) -> Agent:
    """`load_agent` for a caller that shows the notes itself.

    With the `checksum` that a document stored, it asks nothing if some reading has that checksum.
    """
    try:
        agent = _read(source, Loading(world, checked_arguments(arguments), mask))
    except UnclearAgent as unclear:
        for reading in unclear.readings if checksum else ():
            answered = {**arguments, **reading.arguments}
            if not reading.needs and answered != arguments:
                with suppress(InputError):
                    agent = read_agent(source, world, answered, mask, checksum)
                    if agent.checksum == checksum:
                        return agent
        raise
    if checksum not in ("", agent.checksum) and agent.options.get("statistics") == OWN_STATISTICS:
        # Documents of the last release were made without the statistics inside a checkpoint.
        bare = read_agent(source, world, {**arguments, "statistics": NO_STATISTICS})
        return bare if bare.checksum == checksum else agent
    return agent


def _read(source: object, loading: Loading) -> Agent:
    given = loading.arguments
    source, rules = without_rules(source) if isinstance(source, Agent) else (source, ())
    if "rule" in given:
        rules = (*read_rules(loading.world, str(given["rule"])), *rules)
    if isinstance(source, str | os.PathLike):
        agent = _stored_agent(os.fspath(source), loading)
    else:
        agent = _live_agent(source, loading)
    agent = _with_play(probed(agent, loading, loading.mask), loading)
    for key in given.keys() - {"name", "rule", "play", "differences", *agent.options}:
        raise InputError(
            f"The argument {key} does not apply to the agent {agent.name}, which takes "
            f"{', '.join(['name', *agent.options])}."
        )
    if loading.questions:
        raise UnclearAgent(*loading.questions)
    agent = with_rules(loading.world, agent, rules) if rules else agent
    arguments = {**given, **agent.arguments}
    agent = replace(agent, name=given.get("name") or agent.name, arguments=arguments)
    return agent if loading.mask is None else replace(agent, source="", checksum=unique_checksum())


def _with_play(agent: Agent, loading: Loading) -> Agent:
    play = loading.arguments.get("play", SAMPLED if agent.sampled else GREEDY)
    if play == SAMPLED and not agent.can_sample:
        if isinstance(loading.choices, Pushes) or agent.state_policy is not None:
            raise InputError(
                f"{agent.name} gives one action, and no distribution to draw from. Leave out "
                f"play={SAMPLED}."
            )
        note = f"{agent.name} draws its actions from the softmax of its scores."
        agent = replace(agent, can_sample=True, notes=(*agent.notes, note))
    if (play == SAMPLED) != agent.sampled:
        agent = replace(agent, sampled=play == SAMPLED, checksum=digest(agent.checksum, play))
    return replace(agent, options={**agent.options, "play": play}) if agent.can_sample else agent


def _live_agent(source: Any, loading: Loading) -> Agent:
    if isinstance(source, Agent):
        return source
    if isinstance(source, np.ndarray | list | dict):
        return table_agent(source, "Q-table", loading)
    if isinstance(source, type):
        raise InputError(
            f"{source.__name__} is a class. Give its weights as the agent, and name it in the "
            "agent's argument network. Or make one, load its weights, and give that object."
        )
    if is_sb3_model(source):
        return live_sb3_agent(source, loading)
    if is_torch_module(source):
        return module_agent(source, loading)
    if callable(source):
        return function_agent(source, loading)
    raise InputError(
        "An agent is a name, a file, a Stable-Baselines3 model, a torch module, a Q-table or a "
        f"function, not {type(source).__name__}."
    )


def _python_agent(source: str, loading: Loading) -> Agent:
    file, name = split_source(source)
    path = Path(file).expanduser().absolute()
    if not name:
        if len(names := agents_in(file)) != 1:
            listed = f"Choose from {', '.join(names)}." if names else "It seems to define none."
            raise InputError(f"Name the agent in {path.name}, as {path.name}:NAME. {listed}")
        name = names[0]
    found = load_object(f"{path}:{name}")
    agent = _live_agent(found, loading)
    if isinstance(found, Agent) or (callable(found) and not is_torch_module(found)):
        checksum = function_checksum(path, found, probed(agent, loading), loading)
        agent = replace(agent, checksum=checksum)
    return replace(agent, name=path.stem if name == "agent" else name, source=f"{path}:{name}")


def _stored_agent(source: str, loading: Loading) -> Agent:
    world = loading.world
    for name, file in named_agents(world).items():
        if name.casefold() == source.strip().casefold():
            return replace(read_trained_agent(file, loading), source=name)
    if source.strip().casefold() == OPTIMAL:
        return optimal_agent(world)
    if "\0" not in source:
        if is_python_file(source):
            return _python_agent(source, loading)
        path, read = agent_file(source)
        if read is not None:
            notes = check_record(path, loading) if os.path.isfile(path) else []  # noqa: PTH113
            agent = read(path, loading)
            return replace(agent, source=str(path), notes=(*agent.notes, *notes))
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
    if path.suffix.lower() == ".msgpack":
        raise InputError(
            f"{path.name} can be loaded only by its own library. Write a function from a batch of "
            "observations to its scores, and give it as FILE.py:name."
        )
    return path, read_csv_agent if path.suffix.lower() in SPREADSHEETS else read_saved_agent
