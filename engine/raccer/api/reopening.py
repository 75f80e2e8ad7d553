"""The world and the agent of a document, as far as they can still be had."""

import hashlib
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from raccer.agents import code_in_agent, read_agent
from raccer.agents.named import named_agents, user_folder
from raccer.core.agent import Agent
from raccer.core.choices import Action, Actions, Choices
from raccer.core.errors import InputError
from raccer.core.world import Outcome, State, World
from raccer.documents.diagnoses import Comparison, Diagnosis
from raccer.documents.explanations import Explanation
from raccer.documents.questions import AgentName, WorldName
from raccer.documents.reviews import Review
from raccer.storage.disk import data_folder, make_folder, read_bytes, write_bytes
from raccer.storage.user_code import is_python_file, split_source
from raccer.whynot.judging import is_drawable
from raccer.worlds import code_in_world, load_world

CARRIED_MB = 2


Document = Explanation | Review | Diagnosis | Comparison


class Subject(NamedTuple):
    """What a document or a page is about."""

    world: World
    """A `SavedWorld` if it cannot be loaded."""
    agent: Agent | None
    """None unless it is the very agent that was saved."""
    fault: str = ""
    """Why one of them is missing."""

    @property
    def warning(self) -> str:
        return self.fault and f"This shows what was saved. {self.fault}"

    def needed_agent(self) -> Agent:
        if self.agent is None:
            raise InputError(self.fault)
        return self.agent


class SavedWorld(World):
    """Stands in for a world that cannot be loaded. Its states show as numbers."""

    def __init__(self, saved: WorldName, document: Document | None = None) -> None:
        self.name, self.arguments = saved.name, saved.arguments
        self._choices: Choices = Actions(())
        self._state: State = ()
        if isinstance(document, Explanation):
            self._choices, self._state = document.choices, document.state
        elif isinstance(document, Review):
            self._choices, self._state = document.choices, document.episode.start
        self.action_names = self._choices.names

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
) -> Subject:
    """`world` and `agent` are what the user has loaded already, and are used if they are the same.

    Otherwise no code is run unless the user has `trusted` what `code_needed` names.
    """
    try:
        if world is None or not _is_same_world(world, saved_world):
            if (code := code_in_world(saved_world.name, saved_world.arguments)) and not trusted:
                raise InputError(_needs_consent(code[0], "world"))
            world, agent = load_world(saved_world.name, **saved_world.arguments), None
    except InputError as error:
        return Subject(SavedWorld(saved_world), None, str(error))
    try:
        if agent is None or agent.checksum != saved_agent.checksum:
            agent = _same_agent(saved_agent, world, folder, trusted)
    except InputError as error:
        return Subject(world, None, str(error))
    return Subject(world, agent)


def reopen(
    document: Document,
    folder: Path | None,
    world: World | None = None,
    agent: Agent | None = None,
    trusted: bool = False,
) -> Subject:
    """As `reload`, for a document. It must fit its world, unless it can be shown without one."""
    subject = reload(document.world, document.agent, folder, world, agent, trusted)
    if isinstance(subject.world, SavedWorld):
        return subject._replace(world=SavedWorld(document.world, document))
    try:
        check_fit(document, subject.world)
    except InputError as error:
        if not isinstance(document, Diagnosis):
            raise
        return Subject(subject.world, None, str(error))
    return subject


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
    sources, faults = [saved.source], []
    if folder and not is_python_file(saved.source) and _file_name(saved.source) != saved.source:
        sources.append(str(folder / _file_name(saved.source)))
    for source in sources:
        try:
            agent = read_agent(source, world, saved.arguments, checksum=saved.checksum)
        except InputError as error:
            faults.append(f"The agent “{saved.name}” is missing. {error}")
            continue
        if agent.checksum == saved.checksum:
            return agent
        faults.insert(0, f"The agent “{saved.name}” has changed since.")
    raise InputError(faults[0])


def check_fit(document: Document, world: World) -> None:
    """A file may have been edited, and so may the code of its world."""
    if isinstance(world, SavedWorld) or isinstance(document, Comparison):
        return
    if isinstance(document, Diagnosis):
        document.check_fit(world)
    elif len(document.action_names) != len(world.action_names):
        raise InputError(f"The actions that were saved are not those of {world.name}.")
    elif isinstance(document, Explanation):
        _check_states(document, world)


def _check_states(explanation: Explanation, world: World) -> None:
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
