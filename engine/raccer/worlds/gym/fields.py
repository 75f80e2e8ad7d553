"""Known environments, whose state is a few fields that can be read and set."""

import threading
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from raccer.core.rollouts import Rollout, SteppedRollout
from raccer.core.world import Outcome, State, failure
from raccer.worlds.gym.adapter import SEEDS, GymWorld
from raccer.worlds.gym.layers import Env, wrappers
from raccer.worlds.gym.luck import copied, other_luck
from raccer.worlds.gym.making import Recipe
from raccer.worlds.gym.quiet import QUIET


class FieldWorld(GymWorld):
    hidden_draws = "none"

    def __init__(self, recipe: Recipe, env: Env) -> None:
        super().__init__(recipe, env)
        self._wrappers: list[Any] = wrappers(env)[::-1]
        self._lock = threading.RLock()
        """There is one environment, and every use of it starts by setting its state."""

    @abstractmethod
    def _read(self, core: Any) -> State: ...

    @abstractmethod
    def _write(self, state: State) -> None: ...

    @abstractmethod
    def _unwrapped_observations(self, states: Sequence[State]) -> NDArray[Any]: ...

    def start(self, rng: np.random.Generator) -> State:
        with self._lock:
            self._core.reset(seed=int(rng.integers(SEEDS)))
            return self._read(self._core)

    def rollout(self, seed: int, state: State | None = None) -> Rollout:
        return FieldRollout(self, seed, state)

    def _library_step(self, state: State, action: int, rng: np.random.Generator) -> Outcome:
        """As `step`, with exactly the draws that the environment itself takes."""
        return self.step(state, action, rng)

    def observe(self, states: Sequence[State]) -> NDArray[Any]:
        plain = self._unwrapped_observations(states)
        if not self._wrappers:
            return plain
        rows = []
        with self._lock, QUIET:
            for state, observation in zip(states, plain, strict=True):
                self._write(state)
                for wrapper in self._wrappers:
                    try:
                        observation = wrapper.observation(observation)
                    except Exception as error:
                        raise failure(type(wrapper).__name__, "observation", error) from error
                rows.append(self._layout.row(observation))
        return np.array(rows)

    def restores_faithfully(self) -> bool:
        """Whether setting the fields gives what a second environment gives in unbroken play."""
        real, rng = self._recipe.make(), np.random.default_rng(0)
        real.reset(seed=0)
        steps = []
        for action in rng.integers(len(self.action_names), size=30).tolist():
            before = self._read(real.unwrapped)
            seen, _, ended, cut, _ = real.step(action)
            steps.append((before, action, self._read(real.unwrapped), self._layout.row(seen)))
            if ended or cut:
                real.reset()
        # Backwards, which shows up a wrapper that remembers what it has seen.
        for before, action, after, seen in reversed(steps):
            reached = self.step(before, action, rng).state if self.deterministic else after
            same_view = np.allclose(self.observe([after])[0], seen, atol=1e-5)
            if not (same_view and np.allclose(reached, after, atol=1e-5)):
                return False
        return True


class FieldRollout(SteppedRollout):
    """Draws from the generator that `reset` left, in the order that the environment would."""

    _world: FieldWorld

    def __init__(self, world: FieldWorld, seed: int, state: State | None) -> None:
        with world._lock:
            first_seen, _ = world._env.reset(seed=seed)
            self._rng = copied(world._core.np_random)
            super().__init__(world, seed, world._read(world._core) if state is None else state)
        # Acrobot computes its first observation in single precision, and the others in double.
        self._first_seen = world._layout.row(first_seen) if state is None else None

    @property
    def observation(self) -> NDArray[Any]:
        if self.steps == 0 and self._first_seen is not None:
            return self._first_seen
        return super().observation

    def _outcome(self, action: int) -> Outcome:
        return self._world._library_step(self._state, action, self._rng)

    def fork(self, luck: int | None = None) -> Self:
        twin = super().fork()
        if not self._world.deterministic:
            twin._rng = copied(self._rng) if luck is None else other_luck(luck)
        return twin
