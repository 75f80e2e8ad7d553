"""Any other environment: a state is a reset seed and the actions played since."""

import hashlib
import re
import threading
from collections import OrderedDict
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from raccer.core.arrays import Bools
from raccer.core.errors import InputError
from raccer.core.rollouts import ENDED_UNNAMED, TIME_LIMIT
from raccer.core.world import Outcome, State, WorldError, whole_numbers
from raccer.worlds.gym.adapter import SEEDS, GymWorld
from raccer.worlds.gym.checking import Moment
from raccer.worlds.gym.layers import Env, offered
from raccer.worlds.gym.making import MAX_STEPS, Recipe
from raccer.worlds.gym.restoring import LOOK_BACK, Restorer, beginnings
from raccer.worlds.gym.runs import CODES, DRAWS, MAX_ACTIONS, Run
from raccer.worlds.gym.snapshots import Snapshot

CACHE_BYTES = 24 * 2**20
GLOBAL_STATE_BYTES = 50_000


class Situation(NamedTuple):
    moment: Moment
    snapshot: Snapshot | None
    identity: bytes | None
    """None where only the history is sure to tell situations apart."""
    drew: bool
    """Whether the step that led here may have taken random numbers."""


class ReplayWorld(GymWorld):
    """Recent states are remembered, and any other is played again from its reset."""

    samples_per_action = 10
    restorer: Restorer

    def __init__(self, recipe: Recipe, env: Env) -> None:
        super().__init__(recipe, env)
        self._has_masks = callable(offered(env, "action_masks"))
        self._lock = threading.Lock()
        """Guards the cache alone, so that a stuck step holds up nothing else."""
        self._recent: OrderedDict[State, Situation] = OrderedDict()
        self._recent_bytes = 0

    def ending_of(self, run: Run) -> str:
        """For a run that has terminated, or was cut short."""
        return ENDED_UNNAMED if run.terminated else TIME_LIMIT

    def _is_cut_short(self, run: Run) -> bool:
        """For another reason than a time limit that the environment declares."""
        return bool(run.truncated)

    def _essence(self, run: Run, snapshot: Snapshot) -> bytes:
        """All that tells the environment's present situation from another."""
        return snapshot.content

    def moment_of(self, run: Run) -> Moment:
        try:
            seen, reward = self._layout.row(run.seen), float(run.reward)
            if seen.dtype.kind not in "biuf":
                raise TypeError(
                    "its observations are not numbers. Name a wrapper that makes them so"
                )
        except Exception as error:
            method = "step" if len(run.history) > 1 else "reset"
            raise WorldError(
                f"The method {method} of {self.name} returns what does not fit its "
                f"observation_space, or a reward that is no number: {error}."
            ) from error
        ending = self.ending_of(run) if run.terminated or self._is_cut_short(run) else ""
        mask = None
        if self._has_masks:
            mask = np.array(run.call("action_masks", offered(run.env, "action_masks")), dtype=bool)
        return Moment(seen, reward, bool(run.terminated), ending, mask)

    def remember(self, state: State, run: Run, moment: Moment, drew: bool = True) -> Situation:
        with run:
            # No step follows a terminal state, and to be shown it is played again from the last.
            identity, snapshot = None, None if moment.terminated else self.restorer.snapshot(run)
            if snapshot is not None:
                shown = moment.observation.tobytes() + moment.ending.encode()
                identity = hashlib.sha256(self._essence(run, snapshot) + shown).digest()
        situation = Situation(moment, snapshot, identity, drew)
        with self._lock:
            if (older := self._recent.pop(state, None)) is not None:
                self._recent_bytes -= _size(state, older)
            self._recent[state] = situation
            self._recent_bytes += _size(state, situation)
            while self._recent_bytes > CACHE_BYTES:
                self._recent_bytes -= _size(*self._recent.popitem(last=False))
        return situation

    def _known(self, state: State) -> Situation | None:
        with self._lock:
            if (known := self._recent.get(state)) is not None:
                self._recent.move_to_end(state)
            return known

    def situation(self, state: State) -> Situation:
        if (known := self._known(state)) is not None:
            return known
        with self._visiting(state) as run:
            return self._known(state) or self.remember(state, run, self.moment_of(run))

    def run_in(self, state: State) -> Run:
        """The caller releases it to `restorer`."""
        saves = self.restorer.takes_snapshots
        for earlier in beginnings(state) if saves else ():
            known = self._known(earlier)
            if known and known.snapshot:
                run = self.restorer.run_towards(earlier, known.snapshot)
                break
        else:
            run = self.restorer.run_towards(state)
        with run:
            # The last states on the way are kept, for stepping back through an episode.
            run.play_on(state[:-LOOK_BACK] if saves else state)
            while len(run.history) < len(state):
                run.play_on(passed := state[: len(run.history) + 1])
                self.remember(passed, run, self.moment_of(run))
        return run

    @contextmanager
    def _visiting(self, state: State) -> Iterator[Run]:
        run = self.run_in(state)
        with run:
            yield run
        self.restorer.release(run, state)

    def start(self, rng: np.random.Generator) -> State:
        return (int(rng.integers(SEEDS)),)

    def step(self, state: State, action: int, rng: np.random.Generator) -> Outcome:
        # Drawn even when it is not needed, so that what is cached cannot change a result.
        draw, action = int(rng.integers(1, DRAWS)), int(action)
        after = self._known(reached := (*state, action))
        if after is None or (after.drew and not self.deterministic):
            if self.situation(state).moment.ending:
                return Outcome(state, 0.0, True)
            run = self.run_in(state)
            with run:
                run.play(draw * MAX_ACTIONS + action)
                reached = (*state, run.history[-1])
                after = self.remember(reached, run, self.moment_of(run), run.drew)
            self.restorer.release(run, None if after.moment.ending else reached)
            if after.drew:
                self.deterministic = False  # The check on loading missed a rare draw.
        return Outcome(reached, after.moment.reward, bool(after.moment.ending))

    def ending(self, outcome: Outcome) -> str:
        return self.situation(outcome.state).moment.ending

    def identity(self, state: State) -> Hashable:
        if not self.restorer.takes_snapshots:
            return state
        return self.situation(state).identity or state

    def observe(self, states: Sequence[State]) -> NDArray[Any]:
        return np.array([self.situation(state).moment.observation for state in states])

    def action_masks(self, states: Sequence[State]) -> Bools | None:
        if not self._has_masks:
            return None
        return np.array([self.situation(state).moment.mask for state in states], dtype=bool)

    def numbers_in(self, text: str) -> Sequence[float]:
        seed, *steps = re.findall(r"[^\s,;:\[\]()]+", text) or [""]
        return [float(seed), *(float(s) if s[0].isdigit() else self.read_action(s) for s in steps)]

    def checked(self, numbers: Sequence[float]) -> State:
        what = f"A state of {self.name} is a reset seed and then the actions played."
        try:
            if not 1 <= len(numbers) <= MAX_STEPS + 1:
                raise InputError(f"{what} It can have up to {MAX_STEPS:,} actions.")
            seed = whole_numbers(numbers[:1], 2**32, f"{what} The seed")
            actions = [code % MAX_ACTIONS if 0 <= code < CODES else code for code in numbers[1:]]
            whole_numbers(actions, len(self.action_names), f"{what} An action")
        except InputError as error:
            if len(numbers) != len(self._layout.names):
                raise
            raise InputError(
                f"{error} If this is what the agent sees, use --observation."
            ) from None
        state = (*seed, *map(int, numbers[1:]))
        self.situation(state)
        return state


def _size(state: State, situation: Situation) -> int:
    size = 600 + 8 * len(state) + situation.moment.observation.nbytes
    if (snapshot := situation.snapshot) is not None:
        size += len(snapshot.content) + 8 * len(snapshot.constants)
        size += 1_000 * len(snapshot.luck.sources) + GLOBAL_STATE_BYTES * snapshot.luck.uses_globals
    return size
