"""Agents from names, files and live objects."""

import hashlib
import io
import zipfile
from pathlib import Path

from raccer.agents.trained import named_agents, read_trained_agent
from raccer.types.agent import Agent
from raccer.types.mlp import Mlp, linear_layers
from raccer.types.world import World


def load_agent(source: str | Path, world: World) -> Agent:
    named = named_agents(world)
    if str(source) in named:
        return read_trained_agent(named[str(source)], str(source), world)
    path = Path(source).resolve()
    if path.suffix == ".safetensors":
        return read_trained_agent(path, str(path), world)
    import torch

    with zipfile.ZipFile(path) as archive:
        content = archive.read("policy.pth")
    saved = torch.load(io.BytesIO(content), weights_only=True, map_location="cpu")
    layers = linear_layers({name: tensor.numpy() for name, tensor in saved.items()}, "q_net.q_net.")
    return Agent(path.stem, str(path), hashlib.sha256(content).hexdigest(), Mlp(layers))
