"""Agents made by `raccer train agent`: the bundled ones, and the user's own."""

import json
import re
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from raccer.agents.loading import Loading
from raccer.agents.observations import encoder
from raccer.core.agent import Agent
from raccer.core.arrays import Floats
from raccer.core.errors import InputError
from raccer.core.mlp import Mlp, linear_layers
from raccer.core.world import World
from raccer.storage.commands import command_line
from raccer.storage.disk import data_folder
from raccer.storage.user_code import is_python_file
from raccer.storage.weights import read_weights
from raccer.worlds.builtin import BUILT_IN, family
from raccer_assets import MODELS

MAX_FOLDER_NAME = 80


def bundled_folder(world: World) -> Path:
    return MODELS / _folder_name(world.name)


def user_folder(world: World) -> Path:
    return data_folder() / "models" / _folder_name(world.name)


def _folder_name(world_name: str) -> str:
    name = family(world_name)
    if is_python_file(name):
        name = re.split(r"[/\\]", name)[-1][-MAX_FOLDER_NAME:]  # Wherever the file lies.
    return "".join(c if c.isalnum() else "-" for c in name)


def named_agents(world: World) -> dict[str, Path]:
    """The agents that a name alone finds, bundled ones first."""
    found: dict[str, Path] = {}
    for folder in (bundled_folder(world), user_folder(world)):
        try:
            paths = list(folder.glob("*.safetensors"))
        except OSError:  # A data folder that cannot be entered must not hide the bundled agents.
            continue
        for path in sorted(paths, key=lambda path: (path.stem == "novice", path.stem)):
            found.setdefault(path.stem, path)
    return found


def training_command(world: World) -> str:
    entry = BUILT_IN.get(world.name)
    command = ["raccer", "train", "agent", "--world", world.name]
    for key, value in world.arguments.items():
        if entry is None or getattr(entry.rules, key, value) != value:
            command += ["--world-arg", f"{key}={json.dumps(value)}"]
    return command_line([*command, "--name", "NAME"])


def read_trained_agent(path: Path, loading: Loading) -> Agent:
    world = loading.world
    weights = read_weights(path, "agent")
    if _folder_name(home := weights.notes.get("world", "")) != _folder_name(world.name):
        raise InputError(f"The agent {path.stem} was trained on {home}, not on {world.name}.")
    try:
        encode = encoder(weights.notes["encoding"], world)
        network = Mlp(linear_layers(weights.tensors, ""))
        inputs = len(network.layers[0][0])
    except (LookupError, TypeError) as missing:
        raise InputError(f"{path.name} is damaged: {missing} is missing or unknown.") from None
    if encode(loading.observations[:1]).shape[1] != inputs:
        raise InputError(
            f"The agent {path.stem} was trained on {home} with another size or observation. "
            f"Train one for this world: {training_command(world)}"
        )

    def policy(observations: NDArray[Any]) -> Floats:
        return network(encode(observations))

    return Agent(path.stem, "", weights.checksum(), policy)
