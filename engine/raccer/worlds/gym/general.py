"""An environment of any kind as people read it: names, endings, pictures and notes."""

import threading
from collections.abc import Mapping
from functools import cached_property
from itertools import groupby
from math import ceil
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raccer.core.arrays import Floats
from raccer.core.english import counted, in_words
from raccer.core.rollouts import ENDED_UNNAMED, GOAL, TIME_LIMIT, Rollout
from raccer.core.world import Reading, State
from raccer.worlds.gym.adapter import draws_pictures, rendered
from raccer.worlds.gym.checking import EPISODES, Check
from raccer.worlds.gym.layers import Env, layers, offered, wrappers
from raccer.worlds.gym.making import MAX_STEPS, Recipe
from raccer.worlds.gym.names import action_names, observation_names
from raccer.worlds.gym.replay import ReplayWorld
from raccer.worlds.gym.replay_rollouts import ReplayRollout
from raccer.worlds.gym.runs import MAX_ACTIONS, Run, Setup
from raccer.worlds.gym.spaces import UNNAMED, written
from raccer.worlds.gym.tasks import TASKS

FAILED, CRASHED = "failed", "crashed"
INFO_ENDINGS: Mapping[str, Mapping[str, bool | None]] = {
    "is_success": {GOAL: True, FAILED: False},
    "crashed": {TIME_LIMIT: True, ENDED_UNNAMED: True, CRASHED: False},
}
"""By the key of `info` that tells them apart."""
UNDECLARED_TIME_LIMIT = 1_000
LIMIT_ATTRIBUTES = ("max_steps", "max_episode_steps", "episode_length", "horizon", "max_timesteps")
MOST_CHANGES = 3


class GeneralWorld(ReplayWorld):
    checked_episodes, checked_steps = EPISODES, 24
    readings_in_a_line = 12
    pool_size = 32
    """Environments that are kept for replaying in."""

    def __init__(self, recipe: Recipe, env: Env, setup: Setup) -> None:
        super().__init__(recipe, env)
        self.action_names = action_names(env)
        self.observation_names = observation_names(env, self._layout)
        # A subclass may end its episodes for reasons of its own.
        self._task = TASKS.get(type(self._core).__module__)
        self._setup, self._info_key = setup, ""
        self._draws_pictures = draws_pictures(self._core)
        self._film: Run | None = None
        self._filming = threading.Lock()
        if self._task is not None:
            self.endings = self._task.endings
        self._make_ready(env)
        check = Check(self.moment_of, len(self.action_names), self.checked_steps)
        self.restorer = check.chosen_restorer(setup, env, self.pool_size, self.checked_episodes)
        if setup.has_user_code:
            check.survey(self.restorer)
        self.deterministic = not check.drew
        if not (self.deterministic or self.restorer.takes_snapshots):
            self.samples_per_action, self.runs_per_sequence = 1, 2  # Each one is a replay.
        self._note_keys(check.reported)
        self._set_time_limit(check.truncated)

    def _make_ready(self, env: Env) -> None:
        """Before the first reset."""

    def _note_keys(self, keys: Any) -> None:
        if self._task is None and not self._info_key:
            self._info_key = next((key for key in INFO_ENDINGS if key in keys), "")
            self.endings = INFO_ENDINGS.get(self._info_key, self.endings)

    def _set_time_limit(self, truncates: bool) -> None:
        if self._recipe.time_limit:
            self.time_limit = ceil(self._recipe.time_limit / self._inner_steps())
        elif TIME_LIMIT in self.endings or self._task is None:
            stated = [offered(self._env, name) for name in LIMIT_ATTRIBUTES]
            lengths = [min(n + 1, MAX_STEPS) for n in stated if isinstance(n, int)]
            self.time_limit = max([UNDECLARED_TIME_LIMIT, *lengths])
            if not (truncates or lengths):
                self.notes += (
                    "This environment declares no time limit, so an episode is cut off after "
                    f"{self.time_limit:,} steps. The argument max_episode_steps changes that.",
                )

    def _inner_steps(self) -> int:
        """How many steps the time limit counts for one action, where a wrapper skips frames."""
        if not wrappers(self._env):
            return 1
        env = self._recipe.make()
        run = Run(self._setup, env)
        run.reset(0)
        mask = self.moment_of(run).mask
        clocks = [vars(layer) for layer in layers(env) if "_elapsed_steps" in vars(layer)]
        before = [clock["_elapsed_steps"] for clock in clocks]
        run.play(0 if mask is None else int(mask.argmax()))
        return max([1, *(c["_elapsed_steps"] - n for c, n in zip(clocks, before, strict=True))])

    def ending_of(self, run: Run) -> str:
        info = run.info if isinstance(run.info, Mapping) else {}
        if self._task is not None:
            return self._task.ending(run.core, run.reward) if run.terminated else TIME_LIMIT
        self._note_keys(info)  # Some say is_success only in an episode's last step.
        if self._info_key == "is_success":
            return GOAL if info.get("is_success") else FAILED
        return CRASHED if info.get("crashed") else super().ending_of(run)

    def rollout(self, seed: int, state: State | None = None) -> Rollout:
        return ReplayRollout(self, seed, state, self.horizon)

    def features(self, state: State) -> Floats:
        return self.flat_observation(self.situation(state).moment.observation)

    @cached_property
    def feature_ranges(self) -> Floats | None:  # type: ignore[override]
        return None if self._layout.is_image else self._ranges(self._layout.widths)

    def picture(self, state: State) -> NDArray[np.uint8] | None:
        if not self._draws_pictures:
            return None
        with self._filming:
            run, self._film = self._film, None
            if run is None or state[: len(run.history)] != tuple(run.history):
                if run is not None:
                    self.restorer.release(run)
                run = self._run_to_film(state)
            with run:
                self._play_on_film(run, state)
                lasting = run.luck.saved()
                run.luck.seed(0, np.random.PCG64(0))  # Drawing may take random numbers.
                frame: NDArray[np.uint8] | None = run.call("render", self._rendered, run.core)
                run.luck.restore(lasting)
            # It goes on to the next picture of an episode, unless a snapshot is quicker.
            self._film = None if self.restorer.takes_snapshots else run
            return frame

    def _run_to_film(self, state: State) -> Run:
        return self.run_in(state)

    def _play_on_film(self, run: Run, state: State) -> None:
        run.play_on(state)

    def _rendered(self, core: Any) -> NDArray[np.uint8] | None:
        return rendered(core)

    def readings(self, state: State) -> tuple[Reading, ...]:
        numbers = self.features(state).tolist()
        return tuple(map(Reading, self.observation_names, map(written, numbers)))

    def show_state(self, state: State) -> str:
        readings = self.readings(state)
        if not readings:
            return f"step {len(state) - 1} of episode {int(state[0])}"
        texts = [
            text if name.startswith(UNNAMED) else f"{name} {text}"
            for name, text in readings[: self.readings_in_a_line]
        ]
        return ", ".join(texts) + ", …" * (len(readings) > self.readings_in_a_line)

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
        if others := len(changed) - len(clauses):
            return f"{in_words(clauses)} (with {counted(others, 'other change')})"
        return in_words(clauses)

    def _clause(self, reading: Reading) -> str:
        return f"{'the ' * (reading.name == UNNAMED)}{reading.name} were {reading.text}"

    def describe_state(self, state: State) -> str:
        played = [int(code) % MAX_ACTIONS for code in state[1:]]
        holds = [(self.action_names[a], len(list(same))) for a, same in groupby(played)]
        names = [name if count == 1 else f"{name} ×{count}" for name, count in holds]
        steps = ", ".join(names) if len(names) <= 6 else counted(len(played), "action")
        then = f", then {steps}" if played else ""
        seen = f" The agent sees {self.show_state(state)}." if self.readings(state) else ""
        return f"This state is the reset with seed {int(state[0])}{then}.{seen}"
