"""What the command was asked about: a file to open, or a question."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from raccer.agents import is_agent_file
from raccer.cli.console import say
from raccer.cli.options import NamedState
from raccer.core.agent import Agent
from raccer.core.errors import InputError
from raccer.core.settings import Settings
from raccer.core.world import State, World
from raccer.storage.user_code import is_python_file
from raccer.whynot.problem import stored_target
from raccer.whynot.registry import Method, available_methods
from raccer.worlds import load_world
from raccer_explorer.shell.selection import EXAMPLE_STATE, EXAMPLE_TARGET, first_state


@dataclass(frozen=True, kw_only=True)
class Request:
    file: Path | None
    world: str | None
    world_arguments: Mapping[str, Any]
    agent: str | None
    agent_arguments: Mapping[str, Any]
    state: NamedState
    states: Path | None
    targets: Sequence[str]
    methods: Sequence[Method]
    settings: Settings

    @property
    def is_example(self) -> bool:
        """Whether nothing replaces the example's world or state."""
        return not (self.world or self.world_arguments or self.state.given or self.states)

    @property
    def is_empty(self) -> bool:
        """Whether it holds nothing but, perhaps, a file."""
        asks = self.agent or self.agent_arguments or self.targets or self.methods
        return self.is_example and not asks and self.settings == Settings()

    def resolved(self, in_window: bool) -> "Request":
        """With an agent's or a world's file in its proper place, unless the window can ask."""
        file = self.file
        if file is None:
            if self.agent_arguments and not self.agent:
                raise InputError("--agent-arg goes with --agent, or with an agent's file.")
            return self
        is_code = is_python_file(str(file))
        if not (is_code or is_agent_file(file)):
            self._check_beside_document()
            return self
        if in_window and self.is_empty and file.exists():
            return self
        if is_code and self.agent and not self.world:
            return replace(self, file=None, world=str(file))
        if self.agent:
            raise InputError(f"{file.name} is an agent already. Give it or --agent, not both.")
        named = replace(self, file=None, agent=str(file))
        return named if self.world else named._in_fitting_world(file)

    def _check_beside_document(self) -> None:
        """Naming code beside a document is how a user consents to running it."""
        installed = {method.name for method in available_methods()} if self.methods else set()
        if (
            (self.agent and not is_python_file(self.agent))
            or any(method.name in installed for method in self.methods)
            or (self.state.given or self.states or self.settings != Settings())
        ):
            raise InputError("A file holds its own question. Give a file or a question, not both.")

    def _in_fitting_world(self, file: Path) -> "Request":
        from raccer.agents.matching_worlds import fitting_worlds

        if is_python_file(str(file)):
            raise InputError(
                f"Give --world if {file.name} holds an agent, or --agent if it holds a world."
            )
        if not file.exists():
            raise InputError(f"There is no file {file}.")
        if not (fits := fitting_worlds(file)):
            raise InputError(f"{file.name} does not say which world it is for. Give --world.")
        best = fits[0]
        say(f"Note: Assuming the world {best.name}. {best.reason} To choose another: --world")
        arguments = {**best.arguments, **self.world_arguments}
        return replace(self, world=best.name, world_arguments=arguments)

    def load_world(self) -> World:
        return load_world(self.world or "gridworld", **self.world_arguments)

    def find_state(self, world: World, agent: Agent | None) -> State:
        if not self.state.given:
            example = self.is_example
            return world.read_state(EXAMPLE_STATE) if example else first_state(world)
        if agent is not None:
            return self.state.find(world, agent)
        if self.state.state is None:
            raise no_agent(world)
        return world.read_state(self.state.state)

    def read_targets(self, world: World) -> list[int | str]:
        example = [EXAMPLE_TARGET] if self.is_example else []
        return [stored_target(world, target) for target in self.targets or example]


def no_agent(world: World) -> InputError:
    return InputError(f"{world.name} has no bundled agent. Give one with --agent.")
