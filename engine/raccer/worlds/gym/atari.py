"""Atari games: ALE's snapshots, and sticky actions that other luck reseeds."""

import random
from importlib import import_module
from types import MappingProxyType
from typing import Any

import numpy as np

from raccer.core.rollouts import TIME_LIMIT
from raccer.core.world import State
from raccer.worlds.gym.adapter import Adapter
from raccer.worlds.gym.layers import Env, wrappers
from raccer.worlds.gym.restoring import Engine
from raccer.worlds.gym.runs import Run

GAME_OVER = "game over"
RALLIES = ("pong", "tennis", "surround", "ice_hockey")
"""These games have no lives, and a negative reward is a lost point."""
STICKINESS = "repeat_action_probability"


class Console:
    """Stands in for ALE's interface, and repeats actions with exactly the draws that ALE takes.

    ALE's own snapshot leaves out the action that may stick, so a game could resume differently.
    """

    def __init__(self, ale: Any, counts_points: bool) -> None:
        self.ale, self._counts_points = ale, counts_points
        self.stickiness = ale.getFloat(STICKINESS)
        ale.setFloat(STICKINESS, 0.0)
        self._dice = random.Random(0)
        self.reset_counts()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "ale":
            raise AttributeError(name)
        return getattr(self.ale, name)

    def reset_counts(self) -> None:
        self._held: tuple[int, float] = (0, 1.0)
        self.setbacks, self._lives = 0, self.ale.lives()

    def loadROM(self, path: Any) -> None:
        self.ale.loadROM(path)
        seed = self.ale.getInt("random_seed") % 2**32
        twister = np.random.RandomState(seed).get_state(legacy=False)["state"]
        self._dice.setstate((3, (*twister["key"].tolist(), twister["pos"]), None))

    def reset_game(self) -> None:
        self.ale.reset_game()
        self.reset_counts()

    def act(self, action: Any, strength: float = 1.0) -> float:
        # ALE draws for the second player too.
        draw = self._dice.getrandbits(64) % 2**32 / 2**32 if self.stickiness else 1.0
        if draw >= self.stickiness:
            self._held = (int(getattr(action, "value", action)), float(strength))
        reward: float = self.ale.act(*self._held)
        lives, self._lives = self._lives, self.ale.lives()
        self.setbacks += reward < 0 if self._counts_points else self._lives < lives
        return reward


class Atari(Adapter):
    endings = MappingProxyType({GAME_OVER: None, TIME_LIMIT: None})
    step_cost = 15
    checked_episodes, checked_steps = 1, 48
    pool_size = 4
    steps_before_picture = 1
    """A snapshot holds no screen."""

    def __init__(self, env: Env) -> None:
        super().__init__(env)
        core = self.core
        self.actions = ("radius", "angle", "fire") if core.continuous else ()
        # A wrapper may idle for a random time in its reset, which the agent does not see.
        self.hidden_draws = "kept" if wrappers(env) else "none"
        self._counts_points = core._game in RALLIES
        if self._counts_points:
            self.setback = "lost a point"
        elif core.ale.lives():
            self.setback = "lost a life"
        self._stickiness = core.ale.getFloat(STICKINESS)

    def prepare(self, env: Env) -> None:
        core: Any = env.unwrapped
        core.ale = Console(core.ale, self._counts_points)

    def summary(self, time_limit: int | None) -> tuple[str, ...]:
        sticky = f"In {self._stickiness:.0%} of frames the last action sticks."
        return ("Score as much as possible in one whole game.", *[sticky] * bool(self._stickiness))

    def ending(self, core: Any, reward: float) -> str:
        return GAME_OVER

    def clock(self, core: Any) -> tuple[float, float] | None:
        limit = core.ale.getInt("max_num_frames_per_episode")
        return (core.ale.getEpisodeFrameNumber(), limit) if limit > 0 else None

    def setbacks(self, core: Any) -> int:
        return int(core.ale.setbacks)

    def engine(self) -> Engine:
        return _Emulator(self.core.ale.ale)

    def play_to_picture(self, run: Run, state: State) -> None:
        if len(state) == 1:
            run.reset(int(state[0]))
        run.play_on(state)


class _Emulator:
    def __init__(self, ale: Any) -> None:
        self._ale, self.objects = ale, (ale,)
        self._state = import_module("ale_py").ALEState

    def save(self) -> bytes:
        saved: bytes = self._ale.cloneState().serialize()
        return saved

    def load(self, saved: bytes) -> None:
        self._ale.restoreState(self._state(saved))
