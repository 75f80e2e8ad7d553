"""Any other environment: a state is a reset seed and the actions played since."""

import hashlib
import pickle
import random
import re
import sys
import threading
from collections import OrderedDict
from collections.abc import Hashable, Sequence
from contextlib import redirect_stdout
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from raccer.core.arrays import Floats
from raccer.core.errors import InputError
from raccer.core.world import Outcome, State, whole_numbers
from raccer.english import counted
from raccer.worlds.gym.base import SEEDS, GymWorld
from raccer.worlds.gym.making import MAX_STEPS, Env, Recipe
from raccer.worlds.gym.snapshots import Snapshot, Snapshots

MAX_ACTIONS = 1_000
"""A step that drew random numbers is written as its draw's seed × 1,000 + its action."""
DRAWS = 10**9
CACHE_BYTES = 24 * 2**20
MAX_FEATURES = 64
CHECKED_STEPS = 24

_REDIRECTING = threading.RLock()


class Situation(NamedTuple):
    snapshot: Snapshot
    observation: NDArray[Any]
    identity: bytes
    reward: float
    ended: bool
    drew: bool
    """Whether the step that led here took random numbers."""

    def looks_like(self, other: "Situation") -> bool:
        same = (self.reward, self.ended) == (other.reward, other.ended)
        return same and np.array_equal(self.observation, other.observation)


class ReplayWorld(GymWorld):
    """Recent states are kept as snapshots, and any other is played again from its reset."""

    samples_per_action = 10
    state_title = "The reset seed, then the actions since"
    _has_features = False

    def __init__(self, recipe: Recipe, env: Env) -> None:
        super().__init__(recipe, env)
        actions: Any = env.action_space
        self._first_action = int(actions.start)
        self.action_names = self._names(int(actions.n))
        self._snapshots = Snapshots(env, self.name)
        self._unplayed = self._snapshots.save()
        self._recent: OrderedDict[State, Situation] = OrderedDict()
        self._recent_bytes = 0
        self._drew_in_check = self._check()
        space = env.observation_space
        if (
            isinstance(space, spaces.Box)
            and len(space.shape) == 1 <= space.shape[0] <= MAX_FEATURES
        ):
            self._has_features = True
            self.feature_ranges = self._ranges(space)

    def _names(self, count: int) -> tuple[str, ...]:
        names: Sequence[str] = getattr(self._core, "get_action_meanings", tuple)()
        if type(self._core).__name__ == "BlackjackEnv":
            names = ("STICK", "HIT")
        return tuple(map(str, names if len(set(names)) == count else range(count)))

    def _essence(self, snapshot: Snapshot) -> bytes:
        """All that tells the environment's present situation from another."""
        return snapshot.content

    def _captured(self, observation: Any, reward: float, ended: bool, drew: bool) -> Situation:
        snapshot, seen = self._snapshots.save(), self._as_array(observation)
        if seen.dtype.kind not in "biuf":
            raise InputError(
                f"{self.name} gives observations that are not numbers. Name a wrapper."
            )
        identity = hashlib.sha256(self._essence(snapshot) + seen.tobytes() + bytes([ended]))
        return Situation(snapshot, seen, identity.digest(), reward, ended, drew)

    def _reset(self, seed: int) -> tuple[Situation, np.random.Generator]:
        """Also the generator that the environment would go on with."""
        self._snapshots.restore(self._unplayed, np.random.default_rng([seed, 1]))
        # BabyAI prints while it lays out a level, and standard output is for results.
        with _REDIRECTING, redirect_stdout(sys.stderr):
            observation, _ = self._env.reset(seed=seed)
        # Setting it forgets the seed, which would tell equal situations apart.
        own = self._core.np_random = self._core.np_random
        return self._captured(observation, 0.0, False, False), own

    def _played(self, before: Situation | None, action: int, rng: np.random.Generator) -> Situation:
        if before is not None:
            self._snapshots.restore(before.snapshot, rng)
        unused = rng.bit_generator.state
        observation, reward, ended, _, _ = self._env.step(self._first_action + action)
        drew = rng.bit_generator.state != unused
        return self._captured(observation, float(reward), bool(ended), drew)

    def _situation(self, state: State) -> Situation:
        with self._lock:
            if (known := self._recent.get(state)) is not None:
                self._recent.move_to_end(state)
                return known
            situation, own = self._reset(int(state[0]))
            for played, code in enumerate(state[1:]):
                if situation.ended:
                    raise InputError(f"The episode is over after {counted(played, 'action')}.")
                draw, action = divmod(int(code), MAX_ACTIONS)
                rng = np.random.default_rng(draw) if draw else own
                situation = self._played(situation, action, rng)
            self._remember(state, situation)
            return situation

    def _remember(self, state: State, situation: Situation) -> None:
        if state not in self._recent:
            self._recent[state] = situation
            self._recent_bytes += _size(state, situation)
        while self._recent_bytes > CACHE_BYTES:
            self._recent_bytes -= _size(*self._recent.popitem(last=False))

    def start(self, rng: np.random.Generator) -> State:
        return (int(rng.integers(SEEDS)),)

    def step(self, state: State, action: int, rng: np.random.Generator) -> Outcome:
        # Drawn even when it is not needed, so that what is cached cannot change a result.
        draw = int(rng.integers(1, DRAWS))
        with self._lock:
            reached = (*state, action)
            after = self._recent.get(reached)
            if after is None or after.drew:
                before = self._situation(state)
                if before.ended:
                    return Outcome(state, 0.0, True)
                after = self._played(before, action, np.random.default_rng(draw))
                if after.drew:
                    reached = (*state, draw * MAX_ACTIONS + action)
                self._remember(reached, after)
        return Outcome(reached, after.reward, after.ended)

    def identity(self, state: State) -> Hashable:
        return self._situation(state).identity

    def observe(self, states: Sequence[State]) -> NDArray[Any]:
        return np.array([self._situation(state).observation for state in states])

    def features(self, state: State) -> Floats:
        if not self._has_features:
            return np.zeros(0)
        return self._situation(state).observation.astype(np.float64)

    def picture(self, state: State) -> NDArray[np.uint8] | None:
        with self._lock:
            self._snapshots.restore(self._situation(state).snapshot, np.random.default_rng(0))
            return self._rendered()

    def numbers_in(self, text: str) -> Sequence[float]:
        seed, *steps = re.findall(r"[^\s,;:\[\]()]+", text) or [""]
        return [float(seed), *(float(s) if s[0].isdigit() else self.read_action(s) for s in steps)]

    def checked(self, numbers: Sequence[float]) -> State:
        what = f"A state of {self.name} is a reset seed and then the actions played."
        if not 1 <= len(numbers) <= MAX_STEPS + 1:
            raise InputError(f"{what} It can have up to {MAX_STEPS:,} actions.")
        seed = whole_numbers(numbers[:1], 2**32, f"{what} The seed")
        actions = [
            code % MAX_ACTIONS if 0 <= code < DRAWS * MAX_ACTIONS else code for code in numbers
        ]
        whole_numbers(actions[1:], len(self.action_names), f"{what} An action")
        state = (*seed, *map(int, numbers[1:]))
        self._situation(state)
        return state

    def _check(self) -> bool:
        """Play unbroken, then each step again from its snapshot. Tells if any step was random."""
        choices, drew = np.random.default_rng(0), False
        for seed in range(3):
            first, _ = self._reset(seed)
            self._snapshots.restore(first.snapshot, rng := np.random.default_rng(seed))
            steps: list[tuple[Situation, int, Any, Situation]] = []
            before = first
            while len(steps) < CHECKED_STEPS and not before.ended:
                action, draws = (
                    int(choices.integers(len(self.action_names))),
                    rng.bit_generator.state,
                )
                after = self._played(None, action, rng)
                steps.append((before, action, draws, after))
                before = after
            same = self._reset(seed)[0].looks_like(first)
            for before, action, draws, after in reversed(steps):
                rng.bit_generator.state = draws
                same &= self._played(before, action, rng).looks_like(after)
                drew |= after.drew
            if not same:
                raise InputError(f"{self.name} plays differently when restored: {self._cause()}.")
        return drew

    def _cause(self) -> str:
        before = _global_generators()
        situation, rng = self._reset(0)
        for step in range(CHECKED_STEPS):
            if not situation.ended:
                situation = self._played(situation, step % len(self.action_names), rng)
        for name, state in _global_generators().items():
            if state != before[name]:
                return f"it draws from the global {name}. Draw from self.np_random instead"
        return (
            "it keeps state outside its own attributes (in a global, a class, a closure or an "
            "outside simulator), or draws from another source than self.np_random, such as a "
            "space's sample(). Change that, or write a raccer.World for it"
        )


def _global_generators() -> dict[str, bytes]:
    states = {"np.random": np.random.get_state(), "random": random.getstate()}  # noqa: NPY002
    return {name: pickle.dumps(state) for name, state in states.items()}


def _size(state: State, situation: Situation) -> int:
    overhead = 1_000 + 8 * (len(state) + len(situation.snapshot.constants))
    return overhead + len(situation.snapshot.content) + situation.observation.nbytes
