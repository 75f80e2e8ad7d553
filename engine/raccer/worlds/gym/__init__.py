"""Gymnasium's environments as worlds."""

import copy
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import gymnasium

from raccer.core.errors import InputError
from raccer.core.world import World
from raccer.worlds.gym.base import active_wrappers
from raccer.worlds.gym.classic import Acrobot, CartPole, MountainCar
from raccer.worlds.gym.fields import FieldWorld
from raccer.worlds.gym.making import Env, Recipe, layers, recipe_for
from raccer.worlds.gym.minigrid import MiniGrid
from raccer.worlds.gym.replay import MAX_ACTIONS, ReplayWorld
from raccer.worlds.gym.taxi import Taxi
from raccer.worlds.gym.toy_text import Cliff, Lake

LIVE = "live"
"""The argument that marks a world as made from an object, which no name can bring back."""

KNOWN: dict[str, type[FieldWorld]] = {
    "gymnasium.envs.toy_text.frozen_lake": Lake,
    "gymnasium.envs.toy_text.cliffwalking": Cliff,
    "gymnasium.envs.toy_text.taxi": Taxi,
    "gymnasium.envs.classic_control.cartpole": CartPole,
    "gymnasium.envs.classic_control.mountain_car": MountainCar,
    "gymnasium.envs.classic_control.acrobot": Acrobot,
}
"""By the module of the exact class, because a subclass may keep more state."""


def registered_world(name: str, spec: Any, arguments: Mapping[str, Any]) -> World:
    with _loading(name):
        return _world(recipe_for(name, spec, arguments))


def live_world(env: Env) -> World:
    name = env.unwrapped.spec.id if env.unwrapped.spec else type(env.unwrapped).__name__
    try:
        kept = copy.deepcopy(env)
    except Exception as error:
        raise InputError(
            f"{name} cannot be copied: {error}. Pass it before it has rendered, or give its id."
        ) from None
    drawn = "rgb_array" in kept.unwrapped.metadata.get("render_modes", ())
    kept.unwrapped.render_mode = "rgb_array" if drawn else None
    limits = [vars(layer).get("_max_episode_steps") for layer in layers(kept)]
    time_limit = min(filter(None, limits), default=None)
    with _loading(name):
        make = partial(copy.deepcopy, kept)
        return _world(Recipe(name, {LIVE: uuid.uuid4().hex}, make, time_limit))


def _world(recipe: Recipe) -> World:
    env = recipe.make()
    actions, kind = env.action_space, type(env.unwrapped)
    if not isinstance(actions, gymnasium.spaces.Discrete) or not 2 <= actions.n <= MAX_ACTIONS:
        raise InputError(
            f"The actions of {recipe.name} are {actions}. Only a Discrete space of 2 to "
            f"{MAX_ACTIONS:,} actions is handled."
        )
    only_views = all(isinstance(w, gymnasium.ObservationWrapper) for w in active_wrappers(env))
    if kind.__module__ in KNOWN and only_views:
        world = KNOWN[kind.__module__](recipe, env)
        if world.restores_faithfully():
            return world
        env = recipe.make()
    is_minigrid = any(base.__name__ == "MiniGridEnv" for base in kind.__mro__)
    return (MiniGrid if is_minigrid else ReplayWorld)(recipe, env)


@contextmanager
def _loading(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # The environment's own code, given the user's arguments.
        raise InputError(
            f"{name} fails to start. Check its arguments, and that what it needs is installed. "
            f"{type(error).__name__}: {str(error)[:300]}"
        ) from error
