"""The world, the agent and the state that every workspace is about."""

from collections import deque

import numpy as np
from PySide6.QtCore import QObject, Signal

from raccer.core.agent import Agent, softmax
from raccer.core.world import State, World

UNDO_DEPTH = 200


class Stage(QObject):
    selection_changed = Signal()
    """The world or the agent. `state_changed` follows."""
    state_changed = Signal()

    def __init__(self, world: World, agent: Agent | None, state: State) -> None:
        super().__init__()
        self.world, self.agent, self.state = world, agent, state
        self._past: deque[State] = deque(maxlen=UNDO_DEPTH)
        self._future: list[State] = []
        self._rng = np.random.default_rng()

    def select(self, world: World, agent: Agent | None, state: State) -> None:
        changed = world is not self.world or agent is not self.agent
        if world is not self.world:
            self._past.clear()
            self._future.clear()
        elif state != self.state:
            self._past.append(self.state)
        self.world, self.agent, self.state = world, agent, state
        if changed:
            self.selection_changed.emit()
        self.state_changed.emit()

    def edit(self, state: State, continued: bool = False) -> None:
        """A `continued` edit, such as the rest of a drag, is undone along with the one before."""
        if state != self.state:
            if not continued:
                self._past.append(self.state)
            self._future.clear()
            self.state = state
            self.state_changed.emit()

    def randomise(self) -> None:
        self.edit(self.world.start(self._rng))

    def play(self, action: int) -> bool:
        """Returns False, and stays, if the action ended the episode."""
        outcome = self.world.step(self.state, action, self._rng)
        if not outcome.ended:
            self.edit(outcome.state)
        return not outcome.ended

    @property
    def can_undo(self) -> bool:
        return bool(self._past)

    @property
    def can_redo(self) -> bool:
        return bool(self._future)

    def undo(self) -> None:
        if self._past:
            self._future.append(self.state)
            self.state = self._past.pop()
            self.state_changed.emit()

    def redo(self) -> None:
        if self._future:
            self._past.append(self.state)
            self.state = self._future.pop()
            self.state_changed.emit()

    def policy(self) -> tuple[float, ...]:
        """The softmax of the agent's scores, or nothing without an agent."""
        if self.agent is None:
            return ()
        return tuple(softmax(self.agent.scores(self.world, [self.state]))[0].tolist())
