"""Gymnasium's environments as worlds."""

import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from functools import partial
from importlib.util import find_spec
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec

from raccer.core.english import in_words
from raccer.core.errors import InputError
from raccer.core.world import World
from raccer.worlds.gym.adapter import GymWorld, draws_pictures, keep_pygame_off_screen
from raccer.worlds.gym.blackjack import Blackjack
from raccer.worlds.gym.box2d import Lander
from raccer.worlds.gym.classic import Acrobot, CartPole, MountainCar
from raccer.worlds.gym.fields import FieldWorld
from raccer.worlds.gym.general import GeneralWorld
from raccer.worlds.gym.highway import Highway
from raccer.worlds.gym.layers import (
    Env,
    declared_time_limit,
    package_of,
    parts,
    user_classes,
    without_passive_wrappers,
    wrappers,
)
from raccer.worlds.gym.live import Template, Unvectored, is_vector, unvectored
from raccer.worlds.gym.luck import GlobalsWatch, Luck, mentions_globals
from raccer.worlds.gym.making import Recipe, recipe_for
from raccer.worlds.gym.minigrid import MiniGrid
from raccer.worlds.gym.names import ACTION_NAMES, OBSERVATION_NAMES, given_names, observation_names
from raccer.worlds.gym.old_api import Adapted, is_current
from raccer.worlds.gym.quiet import QUIET
from raccer.worlds.gym.registry import PICTURES
from raccer.worlds.gym.runs import MAX_ACTIONS, Setup
from raccer.worlds.gym.toy_text import Cliff, Lake, Taxi

LIVE = "live"
"""The argument that marks a world as made from an object, which no name can bring back."""

BY_FIELDS: dict[str, type[FieldWorld]] = {
    "gymnasium.envs.toy_text.frozen_lake": Lake,
    "gymnasium.envs.toy_text.cliffwalking": Cliff,
    "gymnasium.envs.toy_text.taxi": Taxi,
    "gymnasium.envs.classic_control.cartpole": CartPole,
    "gymnasium.envs.classic_control.mountain_car": MountainCar,
    "gymnasium.envs.classic_control.acrobot": Acrobot,
}
"""By the module of the exact class, because a subclass may keep more state."""
BY_HISTORY: dict[str, type[GeneralWorld]] = {
    "gymnasium.envs.box2d.lunar_lander": Lander,
    "gymnasium.envs.toy_text.blackjack": Blackjack,
    "highway_env.envs.common.abstract": Highway,
    "minigrid.minigrid_env": MiniGrid,
}
"""By the module of the class or of one of its bases."""


def registered_world(name: str, spec: EnvSpec, arguments: Mapping[str, Any]) -> World:
    with _loading(name):
        return _world(recipe_for(name, spec, arguments))


def live_world(source: Any, arguments: Mapping[str, Any]) -> World:
    if unknown := sorted(arguments.keys() - {ACTION_NAMES, OBSERVATION_NAMES}):
        raise InputError(
            f"An environment that is already made takes no {in_words(unknown)}, only "
            f"{ACTION_NAMES} and {OBSERVATION_NAMES}."
        )
    env, normalises, notes = unvectored(source) if is_vector(source) else Unvectored(source)
    env = env if isinstance(env, gymnasium.Env) else Adapted(env)
    spec = env.unwrapped.spec
    name = spec.id if spec else type(parts(env)[-1]).__name__
    with _loading(name):
        with QUIET, GlobalsWatch():
            template = Template(env)
        if template.shared:
            notes += (f"{in_words(template.shared)} of {name} cannot be copied, and is shared.",)
        if template.replaced and user_classes(env):  # The libraries rebuild theirs at each reset.
            notes += (
                f"{in_words(template.replaced)} of {name} cannot be copied, so any change to that "
                "since it was constructed is lost.",
            )
        marked = {**arguments, LIVE: uuid.uuid4().hex}
        make = partial(_from_template, template)
        return _world(Recipe(name, marked, make, notes=notes, normalises=normalises))


def _from_template(template: Template) -> Env:
    env = template.make()
    if isinstance(env, gymnasium.Wrapper):
        return env
    return env if is_current(type(env), template.make) else Adapted(env)


def _world(recipe: Recipe) -> World:
    """Most environments never touch the global generators, and are spared the cost of those."""
    watch = GlobalsWatch()
    try:
        with watch:
            world = _checked_world(recipe, uses_globals=False)
    except InputError:
        if not watch.drew:
            raise
    if watch.drew:
        world = _checked_world(recipe, uses_globals=True)
    if (names := recipe.arguments.get(ACTION_NAMES)) is not None:
        world.action_names = given_names(names, len(world.action_names), ACTION_NAMES)
    if (names := recipe.arguments.get(OBSERVATION_NAMES)) is not None:
        if type(world) is not GeneralWorld:
            raise InputError(f"{world.name} has names of its own. Leave out {OBSERVATION_NAMES}.")
        count = len(world.observation_names)
        world.observation_names = given_names(names, count, OBSERVATION_NAMES)
    world.remake, world.normalises = (_world, (recipe,)), recipe.normalises
    return world


def _checked_world(recipe: Recipe, uses_globals: bool) -> GymWorld:
    make = partial(_constructed, recipe, uses_globals)
    env = make()
    _check_actions(recipe.name, env.action_space)
    recipe = recipe._replace(make=make, time_limit=declared_time_limit(env))
    env, kind = without_passive_wrappers(env), type(env.unwrapped)
    notes = (*recipe.notes, *_notes(env))
    only_views = all(isinstance(w, gymnasium.ObservationWrapper) for w in wrappers(env))
    if kind.__module__ in BY_FIELDS and only_views:
        by_fields = BY_FIELDS[kind.__module__](recipe, env)
        if by_fields.restores_faithfully():
            by_fields.observation_names = observation_names(env, by_fields._layout)
            by_fields.notes = notes
            return by_fields
        env = without_passive_wrappers(make())
    own = user_classes(env)
    uses_globals = uses_globals or any(map(mentions_globals, own))
    setup = Setup(
        recipe.name,
        lambda: without_passive_wrappers(make()),
        bool(own) or uses_globals,
        uses_globals,
    )
    known = (BY_HISTORY[base.__module__] for base in kind.__mro__ if base.__module__ in BY_HISTORY)
    world = next(known, GeneralWorld)(recipe, env, setup)
    world.notes = (*notes, *world.notes)
    return world


def _constructed(recipe: Recipe, uses_globals: bool) -> Env:
    """A constructor that draws a map from the global generators draws the same one each time."""
    with QUIET, Luck(uses_globals).in_globals() if uses_globals else nullcontext():
        env = recipe.make()
    for part in parts(env):
        if isinstance(part, gymnasium.Env):
            part.np_random  # noqa: B018 (Made on first use, and it has to exist to be seeded.)
    return env


def _check_actions(name: str, actions: gymnasium.Space[Any]) -> None:
    if isinstance(actions, gymnasium.spaces.Discrete):
        if not 2 <= actions.n <= MAX_ACTIONS:
            raise InputError(f"{name} has {actions.n} actions, and needs 2 to {MAX_ACTIONS:,}.")
        return
    continuous = isinstance(actions, gymnasium.spaces.Box)
    kind = "has continuous actions" if continuous else "takes several actions at once"
    raise InputError(
        f"{name} {kind} ({actions}). Only a Discrete space is handled, because a question is about "
        "one action out of a few."
    )


def _notes(env: Env) -> Iterator[str]:
    for wrapper in wrappers(env):
        name = type(wrapper).__name__
        if name in ("NormalizeObservation", "NormalizeReward") and wrapper.update_running_mean:
            yield (
                f"The statistics of {name} start afresh in each episode, from where they stood "
                "when it was loaded. An agent that was trained on statistics from many episodes "
                "may see other numbers here."
            )
    core = env.unwrapped
    needs_pygame = package_of(type(core)) == "gymnasium" and not hasattr(core, "P")
    if needs_pygame and draws_pictures(core) and find_spec("pygame") is None:
        yield PICTURES.advice()


@contextmanager
def _loading(name: str) -> Iterator[None]:
    keep_pygame_off_screen()  # A constructor may open a window.
    try:
        yield
    except InputError:
        raise
    except (Exception, SystemExit) as error:  # The environment's own code, with these arguments.
        raise InputError(
            f"{name} fails to start. Check its arguments, and that what it needs is installed. "
            f"{type(error).__name__}: {str(error)[:300]}"
        ) from error
