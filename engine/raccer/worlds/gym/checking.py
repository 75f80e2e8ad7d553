"""The check on loading: which way of restoring gives what unbroken play gives?"""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from raccer.core.errors import InputError
from raccer.core.world import State
from raccer.worlds.gym.layers import Env
from raccer.worlds.gym.restoring import ByReplay, BySnapshot, ByTurns, Restorer
from raccer.worlds.gym.runs import MAX_ACTIONS, Run, Setup
from raccer.worlds.gym.snapshots import Snapshot, Unsaveable

EPISODES = 4
RESUMED_PER_EPISODE = 6
SLOW_SECONDS = 2.0
"""A check that has taken this long starts no further episode."""
SURVEY_STEPS = 2_000
STEPS_IF_RANDOM = 100
SURVEY_SECONDS = 0.1
MAX_SNAPSHOT_BYTES = 2**20
"""Copying more at every step takes longer than playing again."""


class Moment(NamedTuple):
    """What an environment shows after a step."""

    observation: NDArray[Any]
    reward: float
    terminated: bool
    ending: str
    mask: NDArray[np.bool_] | None

    def looks_like(self, other: "Moment") -> bool:
        same_view = np.array_equal(self.observation, other.observation, equal_nan=True)
        same_end = (self.terminated, bool(self.ending)) == (other.terminated, bool(other.ending))
        return same_view and same_end and self.reward == other.reward


class Check:
    """Plays at random, and notes what it sees on the way."""

    def __init__(self, moment_of: Callable[[Run], Moment], actions: int, steps: int) -> None:
        self._moment_of, self._actions, self._steps = moment_of, actions, steps
        self._rng = np.random.default_rng(0)
        self.drew = self.truncated = False
        self.reported: set[str] = set()
        """The keys of `info`."""

    def chosen_restorer(self, setup: Setup, env: Env, pool_size: int, episodes: int) -> Restorer:
        for restorer in _candidates(setup, env, pool_size):
            deadline = time.thread_time() + SLOW_SECONDS
            seeds = (s for s in range(episodes) if s < 2 or time.thread_time() < deadline)
            with suppress(Unsaveable):
                if all(self._agrees(restorer, seed) for seed in seeds):
                    return restorer
        raise InputError(
            f"{setup.name} plays differently when the same seed and actions are played again. It "
            "keeps state outside its own attributes that reset does not clear, or draws from a "
            "generator that cannot be seeded. Draw from self.np_random, and set all state in reset."
        )

    def survey(self, restorer: Restorer) -> None:
        """More play, as far as it is cheap, to meet rare draws and the ways that episodes end."""
        deadline, played = time.thread_time() + SURVEY_SECONDS, 0
        while played < (STEPS_IF_RANDOM if self.drew else SURVEY_STEPS):
            if time.thread_time() > deadline:
                return
            run = restorer.run_towards((EPISODES + played,))
            for _ in self._playing(run, SURVEY_STEPS // 8, own_draws=True):
                played += 1
                if time.thread_time() > deadline:
                    break
            restorer.release(run)

    def _playing(self, run: Run, steps: int, own_draws: bool) -> Iterator[Moment]:
        with run:
            moment = self._moment_of(run)
        yield moment
        while len(run.history) <= steps and not moment.ending:
            allowed = np.arange(self._actions) if moment.mask is None else moment.mask.nonzero()[0]
            action = int(allowed[self._rng.integers(len(allowed))]) if len(allowed) else 0
            with run:
                run.play(own_draws * len(run.history) * MAX_ACTIONS + action)
                moment = self._moment_of(run)
            self.drew |= run.drew
            self.truncated |= bool(run.truncated)
            self.reported |= set(run.info) if isinstance(run.info, dict) else set()
            yield moment

    def _agrees(self, restorer: Restorer, seed: int) -> bool:
        """Plays unbroken, then resumes at several steps with all of those runs open at once."""
        unbroken = restorer.run_towards((seed,))
        played = [
            (moment, _snapshot(restorer, unbroken))
            for moment in self._playing(unbroken, self._steps, own_draws=seed % 2 == 0)
        ]
        state: State = tuple(unbroken.history)
        restorer.release(unbroken)
        last = len(played) - 1
        resumed = [(0, restorer.run_towards(state[:1]))]
        try:
            for step in reversed(range(0, last, max(1, last // RESUMED_PER_EPISODE))):
                resumed.append((step, restorer.run_towards(state[: step + 1], played[step][1])))
            for ahead in (1, 2):
                for step, run in resumed:
                    with run:
                        run.play_on(state[: step + ahead + 1])
                        if not self._moment_of(run).looks_like(played[min(step + ahead, last)][0]):
                            return False
        except InputError:  # It ended early or failed, which the unbroken run did not.
            return False
        for _, run in resumed:
            restorer.release(run)
        return True


def _snapshot(restorer: Restorer, run: Run) -> Snapshot | None:
    snapshot = restorer.snapshot(run)
    if restorer.takes_snapshots and (not snapshot or len(snapshot.content) > MAX_SNAPSHOT_BYTES):
        raise Unsaveable
    return snapshot


def _candidates(setup: Setup, env: Env, pool_size: int) -> Iterator[Restorer]:
    """The fastest first."""
    with suppress(Unsaveable):
        yield BySnapshot(setup, env)
    yield ByReplay(setup, pool_size)
    yield ByReplay(setup, pool_size, reuses=False)
    yield ByTurns(setup)
