"""Finds, trains and keeps the models that the learned methods need, and new agents."""

import hashlib
import json
import re
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from importlib import import_module
from pathlib import Path

from raccer.agents import agent_names
from raccer.agents.named import bundled_folder, user_folder
from raccer.core.agent import Agent
from raccer.core.errors import InputError
from raccer.core.jobs import Job, Progress, stopped_early
from raccer.core.world import World
from raccer.documents.paths import portable
from raccer.documents.questions import AgentName, WorldName
from raccer.storage.commands import command_line
from raccer.storage.disk import check_writable, make_folder, save_or_rescue
from raccer.storage.weights import Weights, read_weights, write_weights
from raccer.whynot.problem import needs_plain_play
from raccer.whynot.registry import METHODS
from raccer.worlds.builtin import family

AGENT_STEPS = 800_000
WINDOWS_DEVICES = r"con|prn|aux|nul|(com|lpt)[0-9¹²³]"

Stop = Callable[[], bool]
"""Once it is true, training ends and keeps what it has."""


def never() -> bool:
    return False


def model_path(method: str, world: World, agent: Agent) -> Path:
    """Where the model trained here for this agent in this world is kept."""
    identity = json.dumps([agent.checksum, world.name, dict(world.arguments)], sort_keys=True)
    key = hashlib.sha256(identity.encode()).hexdigest()[:24]
    return user_folder(world) / method / f"{key}.safetensors"


def stored_model(method: str, world: World, agent: Agent) -> Weights | None:
    """The user's own model if there is one, else the bundled one."""
    bundled = (bundled_folder(world) / method).glob("*.safetensors")
    for path in (model_path(method, world, agent), *bundled):
        try:
            weights = _read(path, method, path.stat().st_mtime_ns)
        except (OSError, InputError):
            continue  # Only a cache: what is missing or damaged is trained again.
        if weights.notes.get("agent") == agent.checksum:
            return weights
    return None


@lru_cache(maxsize=16)
def _read(path: Path, method: str, _modified: int) -> Weights:
    return read_weights(path, method)


def model_for(method: str, world: World, agent: Agent) -> Job[Weights]:
    if (weights := stored_model(method, world, agent)) is None:
        weights = yield from train_model(method, world, agent)
    return weights


def train_model(
    method: str,
    world: World,
    agent: Agent,
    seed: int = 0,
    out: Path | None = None,
    stop: Stop = never,
) -> Job[Weights]:
    if reason := METHODS[method].unsupported(world, agent):
        raise InputError(reason)
    path = out or model_path(method, world, agent)
    check_writable(make_folder(path.parent) / path.name)
    yield Progress("Loading torch", 0, 1)
    training = import_module(f"raccer.whynot.training.{method}").train(world, agent, seed)
    weights = yield from _noting_stop(training, stop)
    options = ["--agent", Path(agent.source).name or agent.name]
    return _save(path, weights, world, options, seed, {"agent": agent.checksum})


def new_agent_path(name: str, world: World) -> Path:
    if not re.fullmatch(r"\w[\w \-]{0,39}", name):
        raise InputError(f"An agent's name is up to 40 letters, digits, - and _, unlike {name!r}.")
    if re.fullmatch(WINDOWS_DEVICES, name.strip().lower()):
        raise InputError(f"Windows keeps the name {name} for a device. Choose another name.")
    file = f"{name.lower()}.safetensors"
    if name.lower() in agent_names(world):
        raise InputError(f"There is an agent called {name} already. Choose another name.")
    return user_folder(world) / file


def train_agent(
    world: World, out: Path, steps: int = AGENT_STEPS, seed: int = 0, stop: Stop = never
) -> Job[Weights]:
    if reason := needs_plain_play(world, None):
        raise InputError(f"Training makes a DQN, which needs discrete actions, but {reason}.")
    check_writable(make_folder(out.parent) / out.name)
    yield Progress("Loading torch", 0, steps)
    from raccer.whynot.training.agent import train

    weights = yield from _noting_stop(train(world, steps, seed), stop)
    return _save(out, weights, world, ["--steps", str(steps)], seed, {})


def _noting_stop(training: Job[Weights], stop: Stop) -> Job[Weights]:
    """The recorded command would not make a model again that was stopped, so a note says so."""
    weights = yield from stopped_early(training, stop)
    return replace(weights, notes={**weights.notes, "stopped": "early"}) if stop() else weights


def _save(
    path: Path, weights: Weights, world: World, options: list[str], seed: int, notes: dict[str, str]
) -> Weights:
    """Its notes name no folder, since a trained agent travels inside documents."""
    named, _ = portable(WorldName.of(world), AgentName("", "", ""), None)
    command = ["raccer", "train", weights.kind, "--world", named.name]
    for key, value in named.arguments.items():
        command += ["--world-arg", f"{key}={json.dumps(value)}"]
    command += [*options, "--seed", str(seed)]
    notes |= {"world": family(named.name), "command": command_line(command), "seed": str(seed)}
    weights = replace(weights, notes={**weights.notes, **notes})
    save_or_rescue(path, partial(write_weights, weights=weights))
    return weights
