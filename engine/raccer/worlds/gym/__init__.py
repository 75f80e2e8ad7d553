"""Gymnasium's environments as worlds.

`making` makes an environment from a name, and `live` from an object. `layers` finds the wrappers
and the task in it, and `spaces` reads its spaces. A known environment has an `Adapter`.

If its state is a few fields, it becomes a `base.FieldWorld`. Any other is a `replay.ReplayWorld`,
whose state is a seed and the actions since. There a `runs.Run` plays one episode, `luck` holds that
run's generators, and `restoring` gets a run back to a given state.
"""

import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec

from raccer.core.english import in_words
from raccer.core.errors import InputError
from raccer.core.world import World
from raccer.storage.user_code import Project
from raccer.worlds.gym.adapter import Adapter
from raccer.worlds.gym.atari import Atari
from raccer.worlds.gym.base import FieldWorld, GymWorld, not_deterministic
from raccer.worlds.gym.box2d import Lander, Walker
from raccer.worlds.gym.classic import (
    Acrobot,
    CartPole,
    ContinuousMountainCar,
    ControlWorld,
    MountainCar,
    Pendulum,
)
from raccer.worlds.gym.highway import Highway
from raccer.worlds.gym.layers import (
    Adapted,
    Env,
    Modernising,
    layers,
    package_of,
    parts,
    simplified,
    user_classes,
    wrappers,
)
from raccer.worlds.gym.live import Template, Unvectored, is_vector, unvectored
from raccer.worlds.gym.luck import keeping_globals
from raccer.worlds.gym.making import (
    DETERMINISTIC,
    PICTURES,
    Factory,
    declares_determinism,
    factory_for,
)
from raccer.worlds.gym.minigrid import MiniGrid
from raccer.worlds.gym.mujoco import Mujoco
from raccer.worlds.gym.pictures import keep_pygame_off_screen, render_modes
from raccer.worlds.gym.replay import ReplayWorld
from raccer.worlds.gym.runs import QUIET, Caller, Setup, record_own_results
from raccer.worlds.gym.spaces import ACTION_NAMES, OBSERVATION_NAMES
from raccer.worlds.gym.toy_text import (
    Blackjack,
    Cliff,
    CliffTable,
    Lake,
    LakeTable,
    Taxi,
    TaxiTable,
)

LIVE = "live"
"""The argument that marks a world as made from an object, which no name can bring back."""

KNOWN: dict[str, tuple[type[Adapter], Callable[..., FieldWorld] | None]] = {
    "toy_text.frozen_lake": (LakeTable, Lake),
    "toy_text.cliffwalking": (CliffTable, Cliff),
    "toy_text.taxi": (TaxiTable, Taxi),
    "toy_text.blackjack": (Blackjack, None),
    "classic_control.cartpole": (CartPole, ControlWorld),
    "classic_control.mountain_car": (MountainCar, ControlWorld),
    "classic_control.continuous_mountain_car": (ContinuousMountainCar, ControlWorld),
    "classic_control.pendulum": (Pendulum, ControlWorld),
    "classic_control.acrobot": (Acrobot, ControlWorld),
    "box2d.lunar_lander": (Lander, None),
    "box2d.bipedal_walker": (Walker, None),
    "mujoco.mujoco_env": (Mujoco, None),
    "ale_py.env": (Atari, None),
    "highway_env.envs.common.abstract": (Highway, None),
    "minigrid.minigrid_env": (MiniGrid, None),
}
"""By the module of the class or of a base: its adapter, and the world that sets its fields."""


def registered_world(
    name: str, spec: EnvSpec, arguments: Mapping[str, Any], projects: tuple[Project, ...]
) -> World:
    with _loading(name):
        return _world(factory_for(name, spec, arguments, projects))


def live_world(source: Any, arguments: Mapping[str, Any]) -> World:
    allowed = (DETERMINISTIC, ACTION_NAMES, OBSERVATION_NAMES)
    if unknown := sorted(arguments.keys() - allowed):
        raise InputError(
            f"An environment that is already made takes no {in_words(unknown)}, only "
            f"{in_words(allowed)}."
        )
    env, normalises, notes = unvectored(source) if is_vector(source) else Unvectored(source)
    env = env if isinstance(env, gymnasium.Env) else Adapted(env)
    spec = env.unwrapped.spec
    name = spec.id if spec else type(parts(env)[-1]).__name__
    with _loading(name):
        with QUIET, keeping_globals():
            template = Template(env)
        if template.shared:
            notes += (f"{in_words(template.shared)} of {name} cannot be copied, and is shared.",)
        if template.replaced and user_classes(env):  # The libraries rebuild theirs at each reset.
            notes += (
                f"{in_words(template.replaced)} of {name} cannot be copied, so any change to that "
                "since it was constructed is lost.",
            )
        marked = {**arguments, LIVE: uuid.uuid4().hex}
        make = Modernising(template.make)
        return _world(
            Factory(name, marked, make, declares_determinism(arguments), notes, normalises)
        )


def _world(factory: Factory) -> World:
    with keeping_globals():
        world = _checked_world(factory)
    world.remake, world.notes = (_world, (factory,)), (*factory.notes, *_notes(world._env))
    return world


def _checked_world(factory: Factory) -> GymWorld:
    caller = Caller(factory.name, factory.projects)
    env, limit = _constructed(factory, caller)
    modules = (
        kind.__module__.removeprefix("gymnasium.envs.") for kind in type(env.unwrapped).__mro__
    )
    kind, by_fields = next((KNOWN[name] for name in modules if name in KNOWN), (Adapter, None))
    adapter = kind(env)
    # A subclass may keep more state, and so may any wrapper that does more than show it.
    only_views = all(isinstance(w, gymnasium.ObservationWrapper) for w in wrappers(env))
    if by_fields and adapter.is_library and only_views:
        outer = [vars(layer).get("_max_episode_steps") for layer in layers(env)]
        world = by_fields(factory, env, adapter, min(filter(None, [limit, *outer]), default=None))
        if world.restores_faithfully(_constructed(factory, caller)[0]):
            if factory.deterministic and not world.deterministic:
                raise not_deterministic(factory.name)
            return world
        env, limit = _constructed(factory, caller)
        adapter = kind(env)

    def prepared(env: Env) -> Env:
        adapter.prepare(env)
        if wrappers(env) and adapter.names_endings:
            record_own_results(env.unwrapped)
        return env

    def make() -> Env:
        return prepared(_constructed(factory, caller)[0])

    setup = Setup(caller, make, prepared(env), adapter.redraw)
    return ReplayWorld(factory, env, adapter, limit, setup)


def _constructed(factory: Factory, caller: Caller) -> tuple[Env, int | None]:
    env = caller.constructed(factory.make)
    for part in parts(env):
        if isinstance(part, gymnasium.Env):
            part.np_random  # noqa: B018 (Made on first use, and it has to exist to be seeded.)
    return simplified(env)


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
    needs_pygame = package_of(type(core)) == "gymnasium" and not vars(core).keys() & {"P", "model"}
    if needs_pygame and "rgb_array" in render_modes(core) and find_spec("pygame") is None:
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
