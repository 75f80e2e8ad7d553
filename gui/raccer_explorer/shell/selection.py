"""The world, the agent and the state that every workspace is about, and how they are chosen."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from PySide6.QtCore import QObject, Signal

from raccer.agents import agent_names, read_agent
from raccer.agents.named import OPTIMAL
from raccer.api.locating import state_in_episode, state_of_observation
from raccer.core.agent import Agent
from raccer.core.board import ERASE, BoardWorld
from raccer.core.choices import Action, Actions
from raccer.core.errors import InputError
from raccer.core.jobs import Job, as_job
from raccer.core.settings import Settings
from raccer.core.world import State, World
from raccer.simulate.branches import Simulator
from raccer.worlds import WORLD_TITLE, imports_code, load_world
from raccer.worlds.gym.toy_text import Lake
from raccer.worlds.lake_maps import LETTERS, LakeMap, carried_cell, painted, resized
from raccer_explorer.paint.states import presenter_of
from raccer_explorer.shell.edits import History
from raccer_explorer.shell.jobs import Jobs, Priority
from raccer_explorer.shell.kept_worlds import KeptWorlds

UNDO_AGENTS = 6
"""Undo reaches back over this many agents, since each keeps its world and its caches alive.
A drawn lake is small and each stroke makes a new one, so lakes are not counted."""
MOVING, WRITING, REVISING = "moving", "writing the state", "revising the world"


class Origin(NamedTuple):
    """A step of the episode that `raccer.play(world, agent, seed, start, actions)` gives."""

    seed: int
    step: int
    start: State | None = None
    actions: tuple[Action, ...] = ()


class Scene(NamedTuple):
    world: World
    agent: Agent | None
    state: State
    origin: Origin | None = None


class _Revision(NamedTuple):
    """An edit of a drawn lake, which becomes a new world once it has loaded."""

    arguments: Mapping[str, Any]
    continued: bool


class Stage(QObject):
    """The world, the agent and the state on show, with undo.

    It calls the world only in jobs, so playing and typing take effect a moment later.
    """

    selection_changed = Signal()
    """The world or the agent. `state_changed` follows."""
    state_changed = Signal()
    refused = Signal(str)
    """Why a state that was typed or played for cannot be shown."""
    agent_wanted = Signal()
    """The user should be offered the agents to choose from."""

    def __init__(self, world: World, agent: Agent | None, state: State, jobs: Jobs) -> None:
        super().__init__()
        self.scene = Scene(world, agent, state)
        self.settings = Settings()
        """Explain sets them, and every search uses them."""
        self.revised = False
        """Whether the world on show is the one before it, with another map or other rules."""
        self.kept = KeptWorlds(self)
        self._revision: _Revision | None = None
        """The edit that is still loading. The next stroke builds on it."""
        self._jobs = jobs
        self._history = History(self._show, self)
        self._queued: list[int] = []
        self._rng = np.random.default_rng()

    @property
    def world(self) -> World:
        return self.scene.world

    @property
    def agent(self) -> Agent | None:
        return self.scene.agent

    @property
    def state(self) -> State:
        return self.scene.state

    @property
    def origin(self) -> Origin | None:
        """The step of an episode that the state came from, until it is edited."""
        return self.scene.origin

    def select(
        self,
        world: World,
        agent: Agent | None,
        state: State,
        origin: Origin | None = None,
        continued: bool = False,
    ) -> None:
        """A `continued` change, such as the rest of a drag, is undone along with the one before."""
        scene = Scene(world, agent, state, origin)
        if scene[:3] != self.scene[:3]:
            self._history.record(self.scene, scene, continued)
            if scene[:2] != self.scene[:2]:
                self._forget_old_agents()
        self._show(scene)

    def edit(self, state: State, continued: bool = False, origin: Origin | None = None) -> None:
        if state != self.state or origin not in (None, self.origin):
            self.select(self.world, self.agent, state, origin, continued)

    def randomise(self) -> None:
        if self.agent is not None and self.agent.remembers:
            self.go_to_step(int(self._rng.integers(1_000)), 0)
        else:
            self.move(as_job(partial(self.world.start, self._rng.spawn(1)[0])))

    @property
    def map(self) -> LakeMap:
        """With the strokes that are still loading. Empty for a world that cannot be drawn."""
        if not isinstance(self.world, Lake) or imports_code(self.world.name, self.world.arguments):
            return ()
        drawn = self._revision.arguments.get("desc") if self._revision else None
        return drawn or self.world.map

    @property
    def map_tools(self) -> tuple[str, ...]:
        return tuple(LETTERS) if self.map else ()

    def paint(self, tool: str, cell: int, continued: bool = False) -> None:
        """`cell` is one of the map on show. A refusal is an InputError."""
        if isinstance(self.world, Lake) and len(self.map) == self.world.rows:
            rows = painted(self.map, "ice" if tool == ERASE else tool, cell)
            if rows != list(self.map):
                self._redraw({"desc": rows}, continued)

    def resize_map(self, change: int) -> None:
        try:
            self._redraw({"desc": resized(self.map, change)})
        except InputError as error:
            self.refused.emit(str(error))

    def set_slippery(self, slippery: bool) -> None:
        self._redraw({"is_slippery": slippery})

    def _redraw(self, changes: Mapping[str, Any], continued: bool = False) -> None:
        arguments, began_before = self._revision or (self.world.arguments, True)
        title = {WORLD_TITLE: self.kept.title_for(self.world, "lake")}
        arguments = {**arguments, "desc": list(self.map), **changes, **title}
        edited, continued = self.world, continued and began_before

        def show(selection: Selection) -> None:
            self._revision = None
            self.kept.keep(selection[0], edited)
            self.select(*selection, continued=continued)

        def fail(error: Exception) -> None:
            self._revision = None
            self._refuse(error)

        self._revision = _Revision(arguments, continued)
        job = as_job(partial(selection_for, edited.name, arguments, self.scene[:3]))
        self._jobs.start(REVISING, job, show, on_error=fail, priority=Priority.NOW)

    def read(self, text: str) -> None:
        """Go to a typed state."""
        self.move(as_job(partial(self.world.read_state, text)))

    def write(self, then: Callable[[str], object]) -> None:
        """The state as text that `read` takes."""
        self._jobs.start(WRITING, as_job(partial(self.world.write_state, self.state)), then)

    def play(self, action: int) -> None:
        """Actions that come faster than the world steps are played in turn."""
        if self._queued:
            self._queued.append(action)
        else:
            self._play([action])

    def move(
        self,
        job: Job[State],
        origin: Origin | None = None,
        then: Callable[[], object] | None = None,
    ) -> None:
        """Go to the state that a job finds, or say why not through `refused`."""
        self._queued = []

        def arrive(state: State) -> None:
            self.edit(state, origin=origin)
            if then is not None:
                then()

        self._jobs.start(MOVING, _with_picture(self.world, job), arrive, on_error=self._refuse)

    def find(self, observation: str) -> None:
        """Go to a state in which the agent sees this."""
        if self.agent is not None:
            self.move(state_of_observation(self.world, self.agent, observation))

    def go_to_step(self, seed: int, step: int) -> None:
        """Of the agent's own episode."""
        if self.agent is not None:
            self.move(state_in_episode(self.world, self.agent, seed, step), Origin(seed, step))

    @property
    def in_use(self) -> bool:
        """Whether the state is more than the one that its world happened to open with."""
        return self.agent is not None or any(s.world is self.world for s in self.history[:1])

    @property
    def history(self) -> list[Scene]:
        """What undo leads back through, the latest first."""
        return self._history.past()

    @property
    def earlier_agents(self) -> dict[str, Agent]:
        """The others that were chosen in this world, by name."""
        agents = [each.agent for each in reversed(self.history) if each.world is self.world]
        return {each.name: each for each in agents if each is not None and each is not self.agent}

    @property
    def can_undo(self) -> bool:
        return self._history.canUndo()

    @property
    def can_redo(self) -> bool:
        return self._history.canRedo()

    def undo(self) -> None:
        self._history.undo()

    def redo(self) -> None:
        self._history.redo()

    def _forget_old_agents(self) -> None:
        pairs = set()
        for place, scene in enumerate(self.history):
            if not isinstance(scene.world, Lake):
                pairs.add(scene[:2])
            if len(pairs) > UNDO_AGENTS:
                self._history.keep_latest(place)
                return

    def _show(self, scene: Scene) -> None:
        selected = scene[:2] != self.scene[:2]
        if scene.world is not (earlier := self.world):
            self._jobs.cancel(REVISING)
            self._revision = None
            self.kept.follow(scene.world)
        if selected:
            self.revised = scene.world is not earlier and _are_alike(scene.world, earlier)
        self.scene, self._queued = scene, []
        self._jobs.cancel(MOVING)
        if selected:
            self.selection_changed.emit()
        self.state_changed.emit()

    def _play(self, actions: list[int]) -> None:
        if not actions:
            self._queued = []
            return
        job = as_job(partial(_after, self.scene, actions[0], self._rng.spawn(1)[0]))
        self.move(job, then=lambda: self._play(actions[1:]))
        self._queued = actions

    def _refuse(self, error: Exception) -> None:
        self._queued = []
        if isinstance(error, InputError):
            self.refused.emit(str(error))
        else:
            self._jobs.failed.emit(error)


def _after(scene: Scene, choice: int, rng: np.random.Generator) -> State:
    world, agent, state, _ = scene
    action: Action = choice
    if agent is not None and agent.remembers:
        raise InputError(f"{agent.name} has a memory, so choose a step of one of its episodes.")
    if not isinstance(world.choices, Actions):
        if agent is None:
            raise InputError("That changes an agent's own action, so choose an agent first.")
        action = Simulator(world, agent).choices.action(choice, agent.action(world, state))
    outcome = world.step(state, action, rng)
    if outcome.ended:
        raise InputError("That ends the episode, so there is nothing to explain there.")
    return outcome.state


def _with_picture(world: World, job: Job[State]) -> Job[State]:
    state = yield from job
    presenter_of(world).load(state)
    return state


Selection = tuple[World, Agent | None, State]

EXAMPLE_STATE = "....D/..W../A.W../..W../..T.."
EXAMPLE_TARGET = "SHOOT"
"""Its answer is short but risky, so every part of the window has something to show."""

COMMON_WORLDS = (
    "CliffWalking-v1",
    "Taxi-v4",
    "Blackjack-v1",
    "CartPole-v1",
    "MountainCar-v0",
    "Acrobot-v1",
    "Pendulum-v1",
    "LunarLander-v3",
    "BipedalWalker-v3",
    "highway-fast-v0",
)


def first_state(world: World) -> State:
    return world.start(np.random.default_rng(1))


def first_fitting_agent(world: World, earlier: Agent | None = None) -> Agent | None:
    if earlier is not None and earlier.source:
        with suppress(InputError):
            return read_agent(earlier.source, world, earlier.arguments)
    # An agent that was trained on one lake fits any other of its size, and plays badly there.
    for name in [OPTIMAL] if isinstance(world, Lake) else agent_names(world):
        with suppress(InputError):
            return read_agent(name, world, {})
    return None


def ready(world: World, agent: Agent | None, state: State) -> Selection:
    """With the state's picture loaded, so that the window lays itself out only once.

    An agent with a memory can be asked only about its own episodes, so it begins one.
    """
    if agent is not None and agent.remembers and getattr(state, "agent", "") != agent.checksum:
        state = Simulator(world, agent).start(0).state
    presenter_of(world).load(state)
    return world, agent, state


def selection_for(
    name: str, arguments: Mapping[str, Any], earlier: Selection, history: Sequence[Selection] = ()
) -> Selection:
    """A new world keeps the earlier agent and state if it is of the same kind and they fit.

    Otherwise a world in the `history` comes back as it was left.
    """
    world = load_world(name, **arguments)
    earlier_world, agent, state = earlier
    if not _are_alike(world, earlier_world):
        for left, agent, state in history:
            is_same = (left.name, left.arguments) == (world.name, world.arguments)
            # A Python file may have been edited since, and is meant to run again.
            if is_same and type(left) is type(world) and not imports_code(name, arguments):
                return ready(left, agent, state)
        return ready(world, first_fitting_agent(world), first_state(world))
    if isinstance(world, Lake) and isinstance(earlier_world, Lake):
        state = (carried_cell(earlier_world.map, int(state[0]), world.map),)
    try:
        state = world.read_state(tuple(state))
    except InputError:
        state = first_state(world)
    return ready(world, first_fitting_agent(world, agent), state)


def _are_alike(world: World, other: World) -> bool:
    """Whether one is the other with other rules, so that a question makes sense in both."""
    if world.action_names != other.action_names:
        return False
    are_boards = isinstance(world, BoardWorld) and isinstance(other, BoardWorld)
    return world.name == other.name or (are_boards and type(world) is type(other))
