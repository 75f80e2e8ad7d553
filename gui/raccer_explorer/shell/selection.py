"""The world, the agent and the state that every workspace is about, and how they are chosen."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from PySide6.QtCore import QObject, Signal

from raccer.agents import agent_names, read_agent
from raccer.api.locating import state_in_episode, state_of_observation
from raccer.core.agent import Agent
from raccer.core.errors import InputError
from raccer.core.jobs import Job, as_job
from raccer.core.world import State, World
from raccer.worlds import imports_code, load_world
from raccer_explorer.paint.states import presenter_of
from raccer_explorer.shell.edits import History
from raccer_explorer.shell.jobs import Jobs

UNDO_AGENTS = 12
"""Undo reaches back over this many agents, since each keeps its weights and caches alive."""
MOVING, WRITING = "moving", "writing the state"


class Origin(NamedTuple):
    """A step of the episode that `raccer.play(world, agent, seed, start, actions)` gives."""

    seed: int
    step: int
    start: State | None = None
    actions: tuple[int, ...] = ()


class Scene(NamedTuple):
    world: World
    agent: Agent | None
    state: State
    origin: Origin | None = None


class Stage(QObject):
    """It calls the world only in jobs, so playing and typing take effect a moment later."""

    selection_changed = Signal()
    """The world or the agent. `state_changed` follows."""
    state_changed = Signal()
    refused = Signal(str)
    """Why a state that was typed or played for cannot be shown."""

    def __init__(self, world: World, agent: Agent | None, state: State, jobs: Jobs) -> None:
        super().__init__()
        self.scene = Scene(world, agent, state)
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
        self.move(as_job(partial(self.world.start, self._rng.spawn(1)[0])))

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

        self._jobs.start(MOVING, _with_sight(self.world, job), arrive, on_error=self._refuse)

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
    def moving(self) -> bool:
        return self._jobs.busy(MOVING)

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
            pairs.add(scene[:2])
            if len(pairs) > UNDO_AGENTS:
                self._history.keep_latest(place)
                return

    def _show(self, scene: Scene) -> None:
        selected = scene[:2] != self.scene[:2]
        self.scene, self._queued = scene, []
        self._jobs.cancel(MOVING)
        if selected:
            self.selection_changed.emit()
        self.state_changed.emit()

    def _play(self, actions: list[int]) -> None:
        if not actions:
            self._queued = []
            return
        job = as_job(partial(_after, self.world, self.state, actions[0], self._rng.spawn(1)[0]))
        self.move(job, then=lambda: self._play(actions[1:]))
        self._queued = actions

    def _refuse(self, error: Exception) -> None:
        self._queued = []
        if isinstance(error, InputError):
            self.refused.emit(str(error))
        else:
            self._jobs.failed.emit(error)


def _after(world: World, state: State, action: int, rng: np.random.Generator) -> State:
    outcome = world.step(state, action, rng)
    if outcome.ended:
        raise InputError("That ends the episode, so there is nothing to explain there.")
    return outcome.state


def _with_sight(world: World, job: Job[State]) -> Job[State]:
    state = yield from job
    presenter_of(world).load(state)
    return state


Selection = tuple[World, Agent | None, State]

EXAMPLE_STATE = "....D/..W../A.W../..W../..T.."
EXAMPLE_TARGET = "SHOOT"
"""Its answer is short but risky, so every part of the window has something to show."""

COMMON_WORLDS = (
    "FrozenLake-v1",
    "CliffWalking-v1",
    "Taxi-v4",
    "Blackjack-v1",
    "CartPole-v1",
    "MountainCar-v0",
    "Acrobot-v1",
    "LunarLander-v3",
    "highway-fast-v0",
)


def first_state(world: World) -> State:
    return world.start(np.random.default_rng(1))


def first_fitting_agent(world: World, earlier: Agent | None = None) -> Agent | None:
    if earlier is not None and earlier.source:
        with suppress(InputError):
            return read_agent(earlier.source, world, earlier.arguments)
    for name in agent_names(world):
        with suppress(InputError):
            return read_agent(name, world, {})
    return None


def ready(world: World, agent: Agent | None, state: State) -> Selection:
    """With the state's picture loaded, so that the window lays itself out only once."""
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
    if world.name != earlier_world.name and not _same_named_actions(world, earlier_world):
        for left, agent, state in history:
            is_same = (left.name, left.arguments) == (world.name, world.arguments)
            # A Python file may have been edited since, and is meant to run again.
            if is_same and type(left) is type(world) and not imports_code(name, arguments):
                return ready(left, agent, state)
        return ready(world, first_fitting_agent(world), first_state(world))
    try:
        state = world.read_state(state)
    except InputError:
        state = first_state(world)
    return ready(world, first_fitting_agent(world, agent), state)


def _same_named_actions(world: World, other: World) -> bool:
    return world.action_names == other.action_names and not world.action_names[0][-1:].isdigit()
