"""Any environment: a state is a reset seed and the actions played since."""

import hashlib
import re
import threading
from collections import OrderedDict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import chain
from math import ceil
from typing import Any, Self

import numpy as np
from gymnasium.wrappers import TimeLimit
from numpy.typing import NDArray

from raccer.core.arrays import Bools, Floats
from raccer.core.choices import Action
from raccer.core.english import counted, in_words
from raccer.core.errors import InputError
from raccer.core.goals import Endings
from raccer.core.rollouts import CUT_OFF, ENDED_UNNAMED, GOAL, MOST_STEPS, TIME_LIMIT, Rollout
from raccer.core.world import Outcome, Reading, State, WorldError, whole_numbers
from raccer.worlds.gym.adapter import CRASHED, FAILED, Adapter
from raccer.worlds.gym.base import SEEDS, GymWorld, not_deterministic
from raccer.worlds.gym.layers import MASK, Env, has_own_step, layers, offered, wrappers
from raccer.worlds.gym.making import Factory
from raccer.worlds.gym.pictures import Picture, board_picture, render_modes, text_picture
from raccer.worlds.gym.restoring import LOOK_BACK, Check, Moment, Snapshot
from raccer.worlds.gym.runs import DRAWS, Run, Setup
from raccer.worlds.gym.spaces import MAX_ACTIONS, UNNAMED, written

CACHE_BYTES = 24 * 2**20
GLOBAL_STATE_BYTES = 25_000
MILESTONE_STEPS = 32
"""Snapshots this far apart are kept longer, so that no state of a long episode is far from one."""
MOST_CHANGES = 3
SUCCESS_KEYS = ("is_success", "success")
INFO_ENDINGS: Mapping[str, Endings] = {
    **{key: {GOAL: True, FAILED: False} for key in SUCCESS_KEYS},
    CRASHED: {TIME_LIMIT: True, ENDED_UNNAMED: True, CRASHED: False},
}
"""By the key of `info` that tells them apart."""


class Situation:
    """What is remembered of a state."""

    def __init__(
        self, moment: Moment, snapshot: Snapshot | None, fingerprint: bytes | None, drew: bool
    ) -> None:
        self.moment, self.snapshot, self._fingerprint = moment, snapshot, fingerprint
        self.drew = drew
        """Whether the step that led here may have taken random numbers."""

    @cached_property
    def identity(self) -> bytes | None:
        """None where only the history is sure to tell situations apart."""
        if self.snapshot is None:
            return None
        content = self._fingerprint or self.snapshot.content + self.snapshot.engine
        shown = self.moment.observation.tobytes() + self.moment.ending.encode()
        return hashlib.sha256(content + shown).digest()

    def size(self, state: State) -> int:
        size = 600 + 8 * len(state) + self.moment.observation.nbytes
        if (saved := self.snapshot) is not None:
            size += len(saved.content) + len(saved.engine) + 8 * len(saved.constants)
            size += 1_000 * len(saved.luck.sources) + GLOBAL_STATE_BYTES * len(saved.luck.globals)
        return size


class _Recent:
    """The situations last used. Its lock guards nothing else, so a stuck step holds nobody up."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._situations: OrderedDict[State, Situation] = OrderedDict()
        self._bytes = 0

    def get(self, state: State) -> Situation | None:
        with self._lock:
            if (known := self._situations.get(state)) is not None:
                self._situations.move_to_end(state)
            return known

    def put(self, state: State, situation: Situation) -> None:
        with self._lock:
            if (older := self._situations.pop(state, None)) is not None:
                self._bytes -= older.size(state)
            self._situations[state] = situation
            self._bytes += situation.size(state)
            while self._bytes > CACHE_BYTES:
                oldest, dropped = self._situations.popitem(last=False)
                self._bytes -= dropped.size(oldest)


class ReplayWorld(GymWorld):
    """Recent states are remembered, and any other is played again from an earlier one."""

    def __init__(
        self, factory: Factory, env: Env, adapter: Adapter, limit: int | None, setup: Setup
    ) -> None:
        """`limit` is a time limit that was taken out of `env`."""
        super().__init__(factory, env, adapter, limit)
        self._setup, self._codes, self._own_limit = setup, setup.codes, limit
        self._recent, self._milestones = _Recent(), _Recent()
        self._last_drawn: Run | None = None
        self._drawing = threading.Lock()
        self._info_key = ""
        self._is_judged = any(good is not None for good in self.endings.values())
        self._asks_for_masks = callable(offered(env, "action_masks"))
        self._has_masks = self._asks_for_masks
        # A wrapper may end an episode, as Stable-Baselines3's does at a lost life.
        if any(map(has_own_step, wrappers(env))) and (setup.has_user_code or self.setback):
            self.endings = {**self.endings, ENDED_UNNAMED: self.endings.get(ENDED_UNNAMED)}

        check = Check(setup, self.moment_of, adapter.checked_episodes, adapter.checked_steps)
        self.restorer = check.chosen(env, adapter.restorers(setup, env))
        if setup.has_user_code and not self._is_judged:
            check.survey(self.restorer)
        if factory.deterministic and check.luck_matters(self.restorer):
            raise not_deterministic(self.name)
        is_declared = adapter.deterministic and not (setup.has_user_code or check.drew)
        self.deterministic = factory.deterministic or is_declared
        if not (self.deterministic or self.restorer.takes_snapshots) and check.drew:
            # Each sample costs a replay of the whole episode so far.
            self.traits = self.traits._replace(samples_per_action=1, runs_per_sequence=2)
        self.time_limit = min(filter(None, [limit, *self._inner_limits()]), default=None)
        self._note_keys(check.reported)
        self.summary = adapter.summary(self.time_limit)

    def _clocks(self, run: Run) -> list[tuple[float, float]]:
        """The time gone and the time allowed, by each declared limit that is in its place."""
        timers: Iterator[Any] = (layer for layer in layers(run.env) if type(layer) is TimeLimit)
        clocks = [(timer._elapsed_steps, timer._max_episode_steps) for timer in timers]
        return [*clocks, *filter(None, [self._adapter.clock(run.core)])]

    def _inner_limits(self) -> list[int]:
        """In the agent's steps, of which a wrapper that skips frames makes several."""
        run = self.restorer.run_towards((0,))
        with run:
            if not (before := self._clocks(run)):
                return []
            run.play(self._actions.random(np.random.default_rng(0), self.moment_of(run).mask))
            passed = zip(before, self._clocks(run), strict=True)
            return [ceil((end - start) / (now - start or 1)) for (start, end), (now, _) in passed]

    def _note_keys(self, keys: Any) -> None:
        """Where the adapter calls no ending good or bad, the keys of `info` may."""
        if not self._is_judged:
            self._info_key = self._info_key or next((k for k in INFO_ENDINGS if k in keys), "")
            if self._info_key:
                self.endings = INFO_ENDINGS[self._info_key]
            if self._info_key in SUCCESS_KEYS and not self.time_limit:
                self.endings = {**self.endings, CUT_OFF: False}

    def ending_of(self, run: Run, timeout: str = TIME_LIMIT) -> str:
        """For a run that has terminated, or has run out of time."""
        info = run.info if isinstance(run.info, Mapping) else {}
        self._note_keys(info)  # Some report success only in an episode's last step.
        if self._info_key in SUCCESS_KEYS:
            failed = CUT_OFF if timeout == CUT_OFF else FAILED
            return GOAL if np.all(info.get(self._info_key)) else failed
        if self._info_key == CRASHED and info.get(CRASHED):
            return CRASHED
        if not run.terminated:
            return timeout
        reward, terminated = run.own_result()
        is_named = terminated and self._adapter.names_endings and not self._info_key
        return self._adapter.ending(run.core, reward) if is_named else ENDED_UNNAMED

    def moment_of(self, run: Run) -> Moment:
        """Just after its reset or a step."""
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
        # Searches may go on past a declared limit, but past no other end.
        is_over = run.terminated or (
            run.truncated and all(gone < allowed for gone, allowed in self._clocks(run))
        )
        ending = self.ending_of(run) if is_over else ""
        setbacks = self._adapter.setbacks(run.core) if self.setback else 0
        return Moment(seen, reward, bool(run.terminated), ending, self._mask_of(run), setbacks)

    def _mask_of(self, run: Run) -> Bools | None:
        mask = None
        if self._asks_for_masks:
            mask = self._actions.mask(run.call("action_masks", offered(run.env, "action_masks")))
        elif isinstance(run.info, dict) and MASK in run.info:
            mask = self._actions.mask(run.info[MASK])
            self._has_masks |= mask is not None
        if mask is None and self._has_masks and self._actions.sizes:
            return np.ones(sum(self._actions.sizes), dtype=bool)
        return mask

    def remember(self, state: State, run: Run, moment: Moment, drew: bool = True) -> Situation:
        # No step follows a terminal state, and to be shown it is played again from the last.
        snapshot = fingerprint = None
        if self.restorer.takes_snapshots and not moment.terminated:
            with run:
                snapshot, fingerprint = self.restorer.snapshot(run), self._adapter.fingerprint(run)
        self._recent.put(state, situation := Situation(moment, snapshot, fingerprint, drew))
        if snapshot and self._codes.count(state) % MILESTONE_STEPS == 0:
            self._milestones.put(state, situation)
        return situation

    def known(self, state: State) -> Situation | None:
        known = self._recent.get(state)
        if known is None and self._codes.count(state) % MILESTONE_STEPS == 0:
            return self._milestones.get(state)
        return known

    def situation(self, state: State) -> Situation:
        if (known := self.known(state)) is not None:
            return known
        with self._visiting(state, shown=True) as run:
            return self.known(state) or self.remember(state, run, self.moment_of(run))

    def run_in(self, state: State, shown: bool = False) -> Run:
        """The caller releases it to `restorer`. If `shown`, its last step was really played, and
        not restored, so that the run holds that step's observation and reward.
        """
        codes, restorer = self._codes, self.restorer
        if not restorer.takes_snapshots:
            run = restorer.run_towards(state)
            with run:
                run.play_on(state)
            return run
        last = codes.count(state)
        near = range(last - shown, max(-1, last - LOOK_BACK), -1)
        far = range((last - LOOK_BACK) // MILESTONE_STEPS * MILESTONE_STEPS, -1, -MILESTONE_STEPS)
        for steps in chain(near, far):
            known = self.known(earlier := codes.after(state, steps))
            if known and known.snapshot:
                run = restorer.run_towards(earlier, known.snapshot)
                break
        else:
            run = restorer.run_towards(state)
        # The last states on the way are kept, for stepping back through an episode.
        for steps in range(codes.count(run.history) + 1, last + 1):
            if last - steps < LOOK_BACK or steps % MILESTONE_STEPS == 0:
                with run:
                    run.play_on(passed := codes.after(state, steps))
                    self.remember(passed, run, self.moment_of(run))
        return run

    @contextmanager
    def _visiting(self, state: State, shown: bool = False) -> Iterator[Run]:
        run = self.run_in(state, shown)
        with run:
            yield run
        self.restorer.release(run, state)

    def start(self, rng: np.random.Generator) -> State:
        return (int(rng.integers(SEEDS)),)

    def step(self, state: State, action: Action, rng: np.random.Generator) -> Outcome:
        """`rng` moves only if the environment drew, whatever is remembered."""
        action = self._actions.checked(action)
        after = self.known(reached := (*state, *self._codes.of(action)))
        if after is None or (after.drew and not self.deterministic):
            if self.situation(state).moment.ending:
                return Outcome(state, 0.0, True)
            unmoved = rng.bit_generator.state
            run = self.run_in(state)
            with run:
                run.play(action, 0 if self.deterministic else int(rng.integers(1, DRAWS)))
                reached = tuple(run.history)
                after = self.remember(reached, run, self.moment_of(run), run.drew)
            self.restorer.release(run, None if after.moment.ending else reached)
            if not after.drew:
                rng.bit_generator.state = unmoved
        return Outcome(reached, after.moment.reward, bool(after.moment.ending))

    def ending(self, outcome: Outcome) -> str:
        return self.situation(outcome.state).moment.ending

    def rollout(self, seed: int, state: State | None = None) -> Rollout:
        return ReplayRollout(self, seed, state)

    def history(self, state: State) -> tuple[int, Sequence[Action]]:
        return int(state[0]), [action for action, _ in self._codes.steps(state)]

    def identity(self, state: State) -> Hashable:
        if not self.restorer.takes_snapshots:
            return state
        return self.situation(state).identity or state

    def observe(self, states: Sequence[State]) -> NDArray[Any]:
        return np.array([self.situation(state).moment.observation for state in states])

    def action_masks(self, states: Sequence[State]) -> Bools | None:
        if not (self._has_masks and self._actions.sizes):
            return None
        return np.array([self.situation(state).moment.mask for state in states], dtype=bool)

    def features(self, state: State) -> Floats:
        seen = self.situation(state).moment.observation
        if self._adapter.has_distances:
            return self.spaces.flat(seen)
        return seen.astype(np.float64).ravel()

    @cached_property
    def feature_ranges(self) -> Floats | None:  # type: ignore[override]
        if self._layout.is_image or not self._adapter.has_distances:
            return None
        return self._ranges(self._adapter.widths(self._layout.widths))

    def realistic(self, state: State) -> bool | None:
        """Where codes make up a state, it matters that each was reached by playing."""
        return None if self._adapter.has_distances else True

    def numbers_in(self, text: str) -> Sequence[float]:
        if not self._actions.is_discrete:
            return super().numbers_in(text)
        seed, *steps = re.findall(r"[^\s,;:\[\]()]+", text) or [""]
        return [float(seed), *(float(s) if s[0].isdigit() else self.read_action(s) for s in steps)]

    def checked(self, numbers: Sequence[float]) -> State:
        codes, most = self._codes, max(MOST_STEPS, self.horizon)
        what = f"A state of {self.name} is a reset seed and then the actions played."
        try:
            if (len(numbers) - 1) % codes.stride:
                width = counted(self._actions.width, "number")
                raise InputError(f"{what} Each is written as 0 and then its {width}.")
            if not numbers or codes.count(tuple(numbers)) > most:
                raise InputError(f"{what} It can have up to {most:,} actions.")
            read: list[float] = [*whole_numbers(numbers[:1], 2**32, f"{what} The seed")]
            for at in range(1, len(numbers), codes.stride):
                draw, action = numbers[at], tuple(numbers[at + 1 : at + codes.stride])
                if self._actions.is_discrete:
                    draw, index = divmod(draw, MAX_ACTIONS) if draw >= 0 else (0, draw)
                    step: Action = whole_numbers(
                        [index], len(self.action_names), f"{what} An action"
                    )[0]
                else:
                    step = self._actions.checked(action)
                read += codes.of(step, *whole_numbers([draw], 2 * DRAWS, f"{what} A draw"))
        except InputError as error:
            if len(numbers) != len(self._layout.names):
                raise
            raise InputError(
                f"{error} If this is what the agent sees, use --observation."
            ) from None
        self.situation(state := tuple(read))
        return state

    def picture(self, state: State) -> Picture | None:
        """Its own. Failing that its text, its observation as a board, or the reason."""
        modes, fault = render_modes(self._core), None
        if "rgb_array" in modes:
            try:
                if (frame := self._drawn(state, self._adapter.rendered)) is not None:
                    return frame
            except WorldError as error:
                if "ansi" not in modes:
                    raise
                fault = error
        board = board_picture(self._layout.space, self.situation(state).moment.observation)
        if "ansi" in modes and (fault or board is None):
            board = self._drawn(state, text_picture)
        if fault and board is None:
            raise fault
        return board

    def _drawn(self, state: State, draw: Any) -> Picture | None:
        with self._drawing:
            run, self._last_drawn = self._last_drawn, None
            if run is None or state[: len(run.history)] != tuple(run.history):
                if run is not None:
                    self.restorer.release(run)
                earlier = self._codes.count(state) - self._adapter.steps_before_picture
                run = self.run_in(self._codes.after(state, earlier))
            with run:
                self._adapter.play_to_picture(run, state)
                lasting = run.luck.saved()
                run.luck.seed(0, np.random.PCG64(0))  # Drawing may take random numbers.
                frame: Picture | None = run.call("render", draw, run.core)
                run.luck.restore(lasting)
            # It goes on to the next picture of an episode, unless a snapshot is quicker.
            self._last_drawn = None if self.restorer.takes_snapshots else run
            return frame

    def readings(self, state: State) -> tuple[Reading, ...]:
        numbers = self.spaces.flat(self.situation(state).moment.observation)
        if self._adapter.reads_core:
            with self._visiting(state) as run:
                own = self._adapter.readings(run.core, numbers)
        else:
            own = self._adapter.readings(self._core, numbers)
        return own or tuple(map(Reading, self.spaces.names, map(written, numbers.tolist())))

    def show_state(self, state: State) -> str:
        readings, most = self.readings(state), self._adapter.readings_in_a_line
        if not readings:
            return f"step {self._codes.count(state)} of episode {int(state[0])}"
        texts = [
            text if name.startswith(UNNAMED) else f"{name} {text}" for name, text in readings[:most]
        ]
        return ", ".join(texts) + ", …" * (len(readings) > most)

    def describe_change(self, before: State, after: State) -> str:
        old, new = self.readings(before), self.readings(after)
        changed = [place for place in range(len(new)) if old[place] != new[place]]
        if not changed:
            return "it were in this state"
        ranges = self.feature_ranges if len(changed) > MOST_CHANGES else None
        if ranges is not None and len(ranges) == len(new):
            distances = np.abs(self.features(after) - self.features(before)) / ranges
            changed.sort(key=lambda place: -distances[place])
        clauses = [self._clause(new[place]) for place in sorted(changed[:MOST_CHANGES])]
        text = self._adapter.subject + in_words(clauses)
        others = len(changed) - len(clauses)
        return f"{text} (with {counted(others, 'other change')})" if others else text

    def _clause(self, reading: Reading) -> str:
        plain = f"{'the ' * (reading.name == UNNAMED)}{reading.name} were {reading.text}"
        return self._adapter.clause(reading) or plain


class ReplayRollout(Rollout):
    """A fork takes an environment only at its first step, and gives it back when it ends."""

    _run: Run | None = None
    _snapshot: Snapshot | None = None
    _state: State | None = None
    """Always known while there is no run."""
    _next_draw = 0
    """Seeds the generators from the next step that draws."""

    def __init__(self, world: ReplayWorld, seed: int, state: State | None) -> None:
        if not 0 <= seed < 2**32:
            raise InputError(f"A seed is a whole number from 0 to {2**32 - 1}, not {seed}.")
        self._world = world
        self._limit = world._own_limit or max(MOST_STEPS, world.horizon)
        if state is None and world.known((seed,)) is None:
            run = self._run = world.restorer.run_towards((int(seed),))
            with run:
                self._moment = world.moment_of(run)
        else:
            self._state = (int(seed),) if state is None else tuple(state)
            self._moment = world.situation(self._state).moment
        self.ending, self.setbacks = self._moment.ending, self._moment.setbacks
        if state is not None:
            self._change_luck(seed, 0)

    def _change_luck(self, luck: int, purpose: int) -> None:
        self.drew = False
        if not self._world.deterministic:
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
        if self.drew or not self._world.restorer.takes_snapshots:
            return None
        return self.steps, self._world.identity(self.state)

    def step(self, action: Action) -> float:
        world, run = self._world, self._run
        action = world._actions.checked(action)
        if run is None:
            state, saved = self.state, self._snapshot
            run = world.restorer.run_towards(state, saved) if saved else world.run_in(state)
            self._run = run
        with run:
            if self.drew or self._next_draw or world.deterministic:
                run.play(action, self._next_draw)
                if run.drew:
                    self.drew, self._next_draw = True, 0
            else:
                before = run.luck.position()
                run.play(action)
                self.drew = run.luck.position() != before
            moment = self._moment = world.moment_of(run)
            self.steps += 1
            if run.terminated or run.truncated:
                self.ending = moment.ending or world.ending_of(run)
            elif self.steps >= self._limit:
                self.ending = world.ending_of(run, world.timeout)
        self._state = self._snapshot = None
        self.total += moment.reward
        self.setbacks = moment.setbacks
        if self.ending and not world.restorer.takes_snapshots:
            self._state, self._run = self.state, None
            world.restorer.release(run)
        return moment.reward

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
