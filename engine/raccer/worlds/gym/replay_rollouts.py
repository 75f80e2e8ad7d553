"""Episodes in an environment that is restored by snapshot or by replay."""

from collections.abc import Hashable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from raccer.core.arrays import Bools
from raccer.core.errors import InputError
from raccer.core.rollouts import Rollout
from raccer.core.world import State
from raccer.worlds.gym.replay import ReplayWorld
from raccer.worlds.gym.runs import DRAWS, MAX_ACTIONS, Run
from raccer.worlds.gym.snapshots import Snapshot


class ReplayRollout(Rollout):
    """A fork takes an environment only at its first step, and gives it back when it ends."""

    _run: Run | None = None
    _snapshot: Snapshot | None = None
    _state: State | None = None
    """Always known while there is no run."""
    _next_draw = 0
    """Seeds the generators from the next step that draws."""

    def __init__(self, world: ReplayWorld, seed: int, state: State | None, limit: int) -> None:
        if not 0 <= seed < 2**32:
            raise InputError(f"A seed is a whole number from 0 to {2**32 - 1}, not {seed}.")
        self._world, self._limit = world, limit
        self._state = (int(seed),) if state is None else state
        self._moment = world.situation(self._state).moment
        self.ending = self._moment.ending
        if state is not None:
            self._change_luck(seed, 0)

    def _change_luck(self, luck: int, purpose: int) -> None:
        mixed = int(np.random.SeedSequence([luck, purpose]).generate_state(1, np.uint64)[0])
        self._next_draw = DRAWS + mixed % DRAWS

    @property
    def state(self) -> State:
        if self._state is None:
            assert self._run is not None
            self._state = tuple(self._run.history)
            self._snapshot = self._world.remember(self._state, self._run, self._moment).snapshot
        return self._state

    @property
    def observation(self) -> NDArray[Any]:
        return self._moment.observation

    @property
    def action_mask(self) -> Bools | None:
        return self._moment.mask

    @property
    def key(self) -> Hashable | None:
        if not (self._world.deterministic and self._world.restorer.takes_snapshots):
            return None
        return self.steps, self._world.identity(self.state)

    def step(self, action: int) -> float:
        world, run = self._world, self._run
        if run is None:
            state, saved = self.state, self._snapshot
            run = world.restorer.run_towards(state, saved) if saved else world.run_in(state)
            self._run = run
        with run:
            unused = run.luck.position() if world.deterministic else None
            run.play(self._next_draw * MAX_ACTIONS + int(action))
            if unused is not None and run.luck.position() != unused:
                world.deterministic = False  # The check on loading missed a rare draw.
            if run.drew:
                self._next_draw = 0
            self._moment = world.moment_of(run)
            self.steps += 1
            self.drew = not world.deterministic
            if run.terminated or run.truncated or self.steps >= self._limit:
                self.ending = world.ending_of(run)
        self._state = self._snapshot = None
        self.total += self._moment.reward
        if self.ending and not world.restorer.takes_snapshots:
            self._state, self._run = self.state, None
            world.restorer.release(run)
        return self._moment.reward

    def fork(self, luck: int | None = None) -> Self:
        twin = object.__new__(type(self))
        state = self.state
        vars(twin).update(vars(self), _state=state, _run=None)
        if luck is not None:
            twin._change_luck(luck, 1)
        return twin

    def __del__(self) -> None:
        if self._run is not None:
            self._world.restorer.release(self._run)
