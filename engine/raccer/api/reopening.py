"""The world and the agent of a document, as far as they can still be had."""

import hashlib
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from raccer.agents import code_in_agent, read_agent, runs_code
from raccer.agents.named import named_agents, user_folder
from raccer.core.agent import Agent
from raccer.core.choices import Action, Choices
from raccer.core.errors import InputError
from raccer.core.world import Outcome, State, World
from raccer.documents.explanations import Explanation
from raccer.documents.questions import AgentName, WorldName
from raccer.storage.disk import data_folder, make_folder, read_bytes, write_bytes
from raccer.storage.user_code import is_python_file, split_source
from raccer.whynot.judging import is_drawable
from raccer.worlds import code_in_world, load_world

CARRIED_MB = 2


class Reloaded(NamedTuple):
    world: World | None
    agent: Agent | None
    """None unless it is the very agent that was saved."""
    fault: str
    """Why one of them is missing."""

    @property
    def warning(self) -> str:
        return self.fault and f"This shows what was saved. {self.fault}"


class Reopened(NamedTuple):
    explanation: Explanation
    world: World
    agent: Agent | None
    """None unless it is the very agent that was explained."""
    warning: str


class SavedWorld(World):
    """Stands in for a world that cannot be loaded. Its states show as numbers."""

    def __init__(self, saved: WorldName, choices: Choices, state: State) -> None:
        self.name, self.arguments = saved.name, saved.arguments
        self._choices, self.action_names, self._state = choices, choices.names, state

    @property
    def choices(self) -> Choices:
        return self._choices

    def start(self, rng: np.random.Generator) -> State:
        return self._state

    def step(self, state: State, action: Action, rng: np.random.Generator) -> Outcome:
        raise InputError(f"The world {self.name} is not loaded.")

    def checked(self, numbers: Sequence[float]) -> State:
        return tuple(numbers)


def code_needed(world: WorldName, agent: AgentName) -> list[str]:
    """What loading these would run, by name, to ask the user's consent for."""
    return code_in_world(world.name, world.arguments) + code_in_agent(agent.source, agent.arguments)


def reload(
    saved_world: WorldName,
    saved_agent: AgentName,
    folder: Path | None,
    world: World | None = None,
    agent: Agent | None = None,
    trusted: bool = False,
) -> Reloaded:
    """`world` and `agent` are what the user has loaded already, and are used if they are the same.

    Otherwise no code is run unless the user has `trusted` what `code_needed` names.
    """
    try:
        if world is None or not _is_same_world(world, saved_world):
            if (code := code_in_world(saved_world.name, saved_world.arguments)) and not trusted:
                raise InputError(_needs_consent(code[0], "world"))
            world, agent = load_world(saved_world.name, **saved_world.arguments), None
    except InputError as error:
        return Reloaded(None, None, str(error))
    try:
        if agent is None or agent.checksum != saved_agent.checksum:
            agent = _same_agent(saved_agent, world, folder, trusted)
    except InputError as error:
        return Reloaded(world, None, str(error))
    return Reloaded(world, agent, "")


def reopen(
    explanation: Explanation,
    folder: Path | None,
    world: World | None = None,
    agent: Agent | None = None,
    trusted: bool = False,
) -> Reopened:
    """As `reload`, with a stand-in for a world that cannot be had."""
    loaded = reload(explanation.world, explanation.agent, folder, world, agent, trusted)
    if loaded.world is not None:
        _check_fit(explanation, loaded.world)
    stand_in = SavedWorld(explanation.world, explanation.choices, explanation.state)
    return Reopened(explanation, loaded.world or stand_in, loaded.agent, loaded.warning)


def _needs_consent(name: str, kind: str) -> str:
    return (
        f"Loading {name} would run its code, which opening a file never does. If you trust it, "
        f"choose that {kind} first."
    )


def _file_name(source: str) -> str:
    return source.replace("\\", "/").rpartition("/")[2]


def _is_same_world(world: World, saved: WorldName) -> bool:
    """Another file of its name stands in for a Python file only if that is not to be found."""
    if isinstance(world, SavedWorld):
        return False
    names = {world.name, saved.name}
    if is_python_file(saved.name) and is_python_file(world.name):
        is_found = os.path.isfile(split_source(saved.name)[0])  # noqa: PTH113
        sources = map(split_source, names)
        names = {
            f"{os.path.realpath(file) if is_found else _file_name(file)}:{name}"
            for file, name in sources
        }
    return len(names) == 1 and dict(world.arguments) == saved.arguments


def _received_folder() -> Path:
    return data_folder().absolute() / "received-agents"


def with_weights(agent: AgentName, world: World) -> AgentName:
    """An agent that lives in the data folder has no file that its user could send along."""
    path = named_agents(world).get(agent.source, Path(agent.source))
    if path.parent in (user_folder(world), _received_folder()):
        with suppress(InputError):  # Then it is named only, as other agents are.
            return replace(agent, weights=read_bytes(path, CARRIED_MB))
    return agent


def _same_agent(saved: AgentName, world: World, folder: Path | None, trusted: bool) -> Agent:
    if not saved.source:
        raise InputError(f"The agent “{saved.name}” was a live Python object, so it is missing.")
    if (code := code_in_agent(saved.source, saved.arguments)) and not trusted:
        raise InputError(_needs_consent(code[0], "agent"))
    if saved.weights:
        with suppress(InputError):
            return _same_agent(replace(saved, weights=b""), world, folder, trusted)
        path = _received_folder() / f"{hashlib.sha256(saved.weights).hexdigest()[:16]}.safetensors"
        write_bytes(make_folder(path.parent) / path.name, saved.weights)
        named = saved.arguments | {"name": saved.name}
        saved = replace(saved, source=str(path), arguments=named)
    # An agent that was sent along with its document lies beside it.
    file_name = _file_name(saved.source)
    moved = folder and file_name != saved.source and not runs_code(saved.source)
    faults = []
    for source in (saved.source, *([str(folder / file_name)] if folder and moved else [])):
        try:
            agent = read_agent(source, world, saved.arguments, checksum=saved.checksum)
        except InputError as error:
            faults.append(f"The agent “{saved.name}” is missing. {error}")
            continue
        if agent.checksum == saved.checksum:
            return agent
        faults.insert(0, f"The agent “{saved.name}” has changed since.")
    raise InputError(faults[0])


def _check_fit(explanation: Explanation, world: World) -> None:
    if len(explanation.action_names) != len(world.action_names):
        raise InputError(f"This explanation's actions are not those of {world.name}.")
    played: list[State] = [explanation.state]
    generated: list[State] = []
    for result in explanation.results:
        played += [*result.path, *(state for other in result.alternatives for state in other.path)]
        played += [ending.state for ending in result.endings if ending.state is not None]
        if result.counterfactual is not None:
            (generated if result.realistic is False else played).append(result.counterfactual)
    for state in set(played):
        # The learned methods may put two patches of ice on one cell, which no user can type.
        if is_drawable(world, state) and state != explanation.state:
            continue
        world.read_state(state)
    if not all(is_drawable(world, state) for state in generated):
        raise InputError(f"A counterfactual in this explanation is no state of {world.name}.")
