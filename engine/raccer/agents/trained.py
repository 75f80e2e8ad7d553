"""Agents made by `raccer train agent`: the bundled ones, and the user's own."""

import json
import shlex
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raccer.agents.encodings import encoder
from raccer.core.agent import Agent
from raccer.core.arrays import Floats
from raccer.core.errors import InputError
from raccer.core.world import World
from raccer.mlp import Mlp, linear_layers
from raccer.storage.disk import data_folder
from raccer.storage.weights import read_weights
from raccer.worlds.builtin import BUILT_IN, family
from raccer_assets import MODELS


def bundled_folder(world: World) -> Path:
    return MODELS / _folder_name(world)


def user_folder(world: World) -> Path:
    return data_folder() / "models" / _folder_name(world)


def _folder_name(world: World) -> str:
    return "".join(c if c.isalnum() else "-" for c in family(world.name))


def named_agents(world: World) -> dict[str, Path]:
    """The agents that a name alone finds, bundled ones first."""
    found: dict[str, Path] = {}
    for folder in (bundled_folder(world), user_folder(world)):
        paths = folder.glob("*.safetensors")
        for path in sorted(paths, key=lambda path: (path.stem == "novice", path.stem)):
            found.setdefault(path.stem, path)
    return found


def training_command(world: World) -> str:
    entry = BUILT_IN.get(world.name)
    command = ["raccer", "train", "agent", "--world", world.name]
    for key, value in world.arguments.items():
        if entry is None or getattr(entry.rules, key) != value:
            command += ["--world-arg", f"{key}={json.dumps(value)}"]
    return shlex.join([*command, "--name", "NAME"])


def read_trained_agent(path: Path, source: str, world: World) -> Agent:
    weights = read_weights(path, "agent")
    if (home := weights.notes.get("world")) != family(world.name):
        raise InputError(f"The agent {path.stem} was trained on {home}, not on {world.name}.")
    try:
        encode = encoder(weights.notes["encoding"], world)
        network = Mlp(linear_layers(weights.tensors, ""))
        inputs = len(network.layers[0][0])
    except (LookupError, TypeError) as missing:
        raise InputError(f"{path.name} is damaged: {missing} is missing or unknown.") from None
    if encode(world.observe([world.start(np.random.default_rng(0))])).shape[1] != inputs:
        raise InputError(
            f"The agent {path.stem} was trained on {home} with another size or observation. "
            f"Train one for this world: {training_command(world)}"
        )

    def policy(observations: NDArray[Any]) -> Floats:
        return network(encode(observations))

    return Agent(path.stem, source, weights.checksum(), policy)
