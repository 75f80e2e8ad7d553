"""The world and the agent of a saved explanation, as far as they can still be had."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from raccer.agents import load_agent
from raccer.core.agent import Agent
from raccer.core.board import BoardWorld
from raccer.core.errors import InputError
from raccer.core.world import Outcome, State, World
from raccer.formats.documents import Explanation
from raccer.worlds import imports_code, load_world


class Reopened(NamedTuple):
    explanation: Explanation
    world: World
    agent: Agent | None
    """None unless it is the very agent that was explained."""
    warning: str


class SavedWorld(World):
    """Stands in for a world that cannot be loaded. Its states show as numbers."""

    def __init__(self, explanation: Explanation) -> None:
        self.name, self.arguments = explanation.world.name, explanation.world.arguments
        self.action_names, self._state = explanation.action_names, explanation.state

    def start(self, rng: np.random.Generator) -> State:
        return self._state

    def step(self, state: State, action: int, rng: np.random.Generator) -> Outcome:
        raise InputError(f"The world {self.name} is not loaded.")

    def checked(self, numbers: Sequence[float]) -> State:
        return tuple(numbers)


def reopen(explanation: Explanation, folder: Path | None, world: World | None = None) -> Reopened:
    """A world that would import code is used only if the user has loaded it already, as `world`."""
    name, arguments = explanation.world.name, explanation.world.arguments
    try:
        if world is None or (world.name, dict(world.arguments)) != (name, arguments):
            if imports_code(name, arguments):
                raise InputError(
                    f"Loading {name} would run its code, which opening a file never does. If you "
                    "trust it, choose that world first."
                )
            world = load_world(name, **arguments)
    except InputError as error:
        return Reopened(explanation, SavedWorld(explanation), None, f"{_SHOWN} {error}")
    _check_fit(explanation, world)
    try:
        return Reopened(explanation, world, _same_agent(explanation, world, folder), "")
    except InputError as error:
        return Reopened(explanation, world, None, f"{_SHOWN} {error}")


_SHOWN = "This shows what was saved."


def _same_agent(explanation: Explanation, world: World, folder: Path | None) -> Agent:
    saved = explanation.agent
    if not saved.source:
        raise InputError(f"The agent “{saved.name}” was a live Python object, so it is missing.")
    # An agent that was sent along with its document lies beside it.
    file_name = saved.source.replace("\\", "/").rpartition("/")[2]
    beside = [str(folder / file_name)] if folder and file_name != saved.source else []
    faults = []
    for source in (saved.source, *beside):
        try:
            agent = load_agent(source, world)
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
        if _is_board_of(world, state, len(explanation.state)) and state != explanation.state:
            continue
        world.read_state(state)
    if not all(_is_board_of(world, state, len(explanation.state)) for state in generated):
        raise InputError(f"A counterfactual in this explanation is no state of {world.name}.")


def _is_board_of(world: World, state: State, length: int) -> bool:
    """Whether it can be drawn, realistic or not."""
    if not isinstance(world, BoardWorld) or world.categories is None or len(state) != length:
        return False
    if any(number != int(number) or number < 0 for number in state):
        return False
    try:
        return bool((world.features(state) < world.categories).all())
    except (ValueError, IndexError, OverflowError):
        return False
