"""The environments and worlds that a user's file or module defines."""

import dataclasses
import inspect
import sys
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec

from raccer.core.errors import InputError
from raccer.core.world import World
from raccer.worlds.gym.layers import looks_like_environment
from raccer.worlds.gym.luck import keeping_globals
from raccer.worlds.gym.making import imported
from raccer.worlds.gym.pictures import keep_pygame_off_screen

Definition = EnvSpec | type[World]
_SPECS = "_raccer_specs"
"""The attribute of a module that keeps its ids, since another file may register the same."""


def loaded(place: str) -> ModuleType:
    before = dict(gymnasium.registry)
    keep_pygame_off_screen()
    with keeping_globals():
        module = imported(place)
    if _SPECS not in vars(module):
        specs = [(spec, _own_creator(spec, module)) for spec in gymnasium.registry.values()]
        vars(module)[_SPECS] = {
            spec.id: dataclasses.replace(spec, entry_point=creator or spec.entry_point)
            for spec, creator in specs
            if creator
            or before.get(spec.id) is not spec
            or str(spec.entry_point).startswith(f"{module.__name__}.")
        }
    return module


def _own_creator(spec: EnvSpec, module: ModuleType) -> Any:
    """A file registers its class itself, or by a name under which it cannot be imported."""
    entry = spec.entry_point
    if not isinstance(entry, str):
        return entry if getattr(entry, "__module__", None) == module.__name__ else None
    place, _, name = entry.partition(":")
    if (
        getattr(found := getattr(sys.modules.get(place), name, None), "__module__", "")
        == module.__name__
    ):
        return found
    stem = Path(getattr(module, "__file__", None) or "").stem
    is_own = place in (module.__name__, "__main__") or place.rpartition(".")[2] == stem
    return vars(module).get(name) if is_own and not place.startswith("gymnasium.") else None


def definition(module: ModuleType, name: str) -> Definition | None:
    """By the name of a class or of a function that makes an environment, or by an id."""
    specs: dict[str, EnvSpec] = vars(module)[_SPECS]
    found: Any = getattr(module, name, None)
    if isinstance(found, type) and issubclass(found, World):
        return found
    if inspect.isfunction(found) or (isinstance(found, type) and looks_like_environment(found)):
        registered = [spec for spec in specs.values() if spec.entry_point is found]
        # Its one registration has the time limit and the arguments that it is played with.
        creator: Any = found
        return registered[0] if len(registered) == 1 else EnvSpec("Own-v0", creator)
    return next((spec for key, spec in specs.items() if key.lower() == name.lower()), None)


def names_in(module: ModuleType) -> list[str]:
    """One name for each environment: its class, or its ids if it has several."""
    specs: dict[str, EnvSpec] = vars(module)[_SPECS]
    names, covered, listed = [], set(), []
    for name, value in vars(module).items():
        # A second name for a class, such as a loop's variable, is no other environment.
        if _is_own_environment(value, module) and not name.startswith("_") and value not in listed:
            listed.append(value)
            ids = [key for key, spec in specs.items() if spec.entry_point is value]
            names += ids if len(ids) > 1 else [name]
            covered.update(ids)
    return [*names, *(key for key in specs if key not in covered)]


def _is_own_environment(value: Any, module: ModuleType) -> bool:
    if not isinstance(value, type) or value.__module__ != module.__name__:
        return False
    if inspect.isabstract(value) or issubclass(value, gymnasium.Wrapper):
        return False
    if issubclass(value, World | gymnasium.Env):
        return True
    # Agents and noise processes have a reset and a step too.
    if not looks_like_environment(value):
        return False
    methods = [m for kind in value.__mro__ for m in vars(kind).values() if inspect.isfunction(m)]
    sets_space = any("observation_space" in method.__code__.co_names for method in methods)
    return sets_space or hasattr(value, "observation_space")


def environments_in(file: str) -> list[str]:
    """What can follow `FILE.py:`. This runs the file."""
    return names_in(loaded(str(file)))


def spaces_in(file: str, name: str) -> tuple[Any, Any] | None:
    """An environment's observation and action spaces, or None. It is never reset or stepped."""
    spec = definition(loaded(str(file)), name)
    if not isinstance(spec, EnvSpec) or not callable(spec.entry_point):
        return None
    holder: Any = spec.entry_point
    with suppress(Exception), keeping_globals():  # Choosing the environment tells what is wrong.
        if spec.kwargs or not isinstance(getattr(holder, "observation_space", 0), gymnasium.Space):
            holder = holder(**spec.kwargs)
            with suppress(AttributeError):
                holder.close()
        return holder.observation_space, holder.action_space
    return None


def only_name(module: ModuleType, place: str) -> str:
    # One that has no spaces is chosen too, so that its refusal says how to add them.
    own = [
        (n, v) for n, v in vars(module).items() if getattr(v, "__module__", "") == module.__name__
    ]
    names = names_in(module) or [name for name, value in own if looks_like_environment(value)]
    if len(names) != 1:
        raise InputError(choices(module, place))
    return names[0]


def choices(module: ModuleType, place: str) -> str:
    if not (names := names_in(module)):
        return (
            f"{place} defines no environment: no subclass of gymnasium.Env or raccer.World, and "
            f"no registered id. Name a function that makes one as {place}:function."
        )
    return f"{place} defines {', '.join(names)}. Name one, as {place}:{names[0]}."
