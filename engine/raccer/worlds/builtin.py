"""The registry of built-in worlds."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from numpy.typing import NDArray

from raccer.core.board import BoardWorld
from raccer.core.world import State, World
from raccer.worlds.frozen_lake import PUBLISHED_ICE, PUBLISHED_LAKE, FrozenLake, LakeRules
from raccer.worlds.gridworld import PUBLISHED_GRID, GridRules, GridWorld
from raccer.worlds.rules import Rules, changed_rules


class BuiltIn(NamedTuple):
    title: str
    gymnasium_id: str
    make: Callable[[str, Any], BoardWorld]
    rules: Rules


BUILT_IN = {
    "gridworld": BuiltIn("Stochastic GridWorld", "raccer/GridWorld-v0", GridWorld, GridRules()),
    "frozen-lake": BuiltIn("Frozen Lake", "raccer/FrozenLake-v0", FrozenLake, LakeRules()),
    "gridworld-published": BuiltIn(
        "GridWorld, as published", "raccer/GridWorldPublished-v0", GridWorld, PUBLISHED_GRID
    ),
    "frozen-lake-published": BuiltIn(
        "Frozen Lake, as published",
        "raccer/FrozenLakePublished-v0",
        partial(FrozenLake, fixed_ice=PUBLISHED_ICE),
        PUBLISHED_LAKE,
    ),
}


def built_in_world(name: str, arguments: Mapping[str, Any]) -> BoardWorld:
    entry = BUILT_IN[name]
    return entry.make(name, changed_rules(entry.rules, arguments))


def family(name: str) -> str:
    """A world and its published variant share observations, and so agents."""
    return name.removesuffix("-published")


Observation = NDArray[np.float32]


class WorldEnv(gymnasium.Env[Observation, np.int64]):
    """`reset(options={"state": …})` starts from a chosen state."""

    def __init__(self, world: World) -> None:
        self.world = world
        self.state: State = world.start(np.random.default_rng(0))
        highest = max(world.categories) - 1 if world.categories else np.inf
        lowest = 0 if world.categories else -np.inf
        self.observation_space = gymnasium.spaces.Box(lowest, highest, self._observe().shape)
        self.action_space = gymnasium.spaces.Discrete(len(world.action_names))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        if options and "state" in options:
            self.state = self.world.read_state(options["state"])
        else:
            self.state = self.world.start(self.np_random)
        return self._observe(), {}

    def step(self, action: np.int64) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        self.state, reward, ended, _ = self.world.step(self.state, int(action), self.np_random)
        return self._observe(), reward, ended, False, {}

    def _observe(self) -> Observation:
        return np.asarray(self.world.observe([self.state])[0], dtype=np.float32)


def make_built_in(world: str, render_mode: str | None = None, **rules: Any) -> WorldEnv:
    """Stable-Baselines3 always passes a render mode. These environments draw nothing."""
    return WorldEnv(built_in_world(world, rules))


def register_built_in_worlds() -> None:
    for name, entry in BUILT_IN.items():
        gymnasium.register(
            entry.gymnasium_id,
            f"{__name__}:{make_built_in.__name__}",
            max_episode_steps=built_in_world(name, {}).time_limit,
            kwargs={"world": name},
        )
