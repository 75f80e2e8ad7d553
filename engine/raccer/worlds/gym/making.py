"""From an id and its arguments to an environment."""

import dataclasses
import inspect
import json
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import gymnasium
from gymnasium.envs.registration import EnvSpec

from raccer.core.errors import InputError
from raccer.worlds.gym.layers import Env
from raccer.worlds.gym.names import ACTION_NAMES, OBSERVATION_NAMES
from raccer.worlds.gym.old_api import Adapted, is_current, looks_like_environment
from raccer.worlds.gym.registry import creator_of
from raccer.worlds.gym.wrapping import WRAPPER, wrapper_makers

OWN_ARGUMENTS = (WRAPPER, ACTION_NAMES, OBSERVATION_NAMES, "max_episode_steps")
"""These do not go to the environment."""
MAX_ARGUMENT_TEXT = 4_000
MAX_SIDE = 32
MAX_ROOMS = 8
MAX_STEPS = 10_000


class Recipe(NamedTuple):
    name: str
    arguments: Mapping[str, Any]
    make: Callable[[], Env]
    time_limit: int | None = None
    """What the environment that `make` gives declares."""
    notes: tuple[str, ...] = ()
    normalises: bool = False


def recipe_for(name: str, spec: EnvSpec, arguments: Mapping[str, Any]) -> Recipe:
    try:
        text = json.dumps(arguments, allow_nan=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(
            f"A world's arguments are finite numbers, text and lists of them, so that they can be "
            f"saved: {error}. From Python, make the environment yourself and pass it instead."
        ) from None
    if len(text) > MAX_ARGUMENT_TEXT:
        raise InputError(
            f"A world's arguments are over the limit of {MAX_ARGUMENT_TEXT:,} letters."
        )
    saved = json.loads(text)
    saved.pop("render_mode", None)
    creator = creator_of(spec)
    if creator.__module__.endswith("toy_text.frozen_lake"):
        saved = _with_lake_map(saved)
    _check_arguments(creator, saved)
    options = {key: value for key, value in saved.items() if key not in OWN_ARGUMENTS}
    # Gymnasium's tasks are faster with no render mode. Others may need it in their constructor.
    modes = getattr(creator, "metadata", {}).get("render_modes", ())
    if "render_mode" in _parameters(creator) or "render_mode" in spec.kwargs:
        bases = getattr(creator, "__mro__", [creator])
        is_task = any(base.__module__.startswith("gymnasium.envs.") for base in bases)
        own = "rgb_array" in modes and not is_task
        options["render_mode"] = "rgb_array" if own else None
    spec = dataclasses.replace(spec, entry_point=partial(_created, creator))
    limit = saved.get("max_episode_steps")
    return Recipe(name, saved, partial(_make, spec, limit, options, wrapper_makers(saved)))


def _created(creator: Callable[..., Any], /, **options: Any) -> Env:
    made = creator(**options)
    if not looks_like_environment(made):
        raise InputError(f"{creator.__name__} gives {type(made).__name__}, not an environment.")
    env: Env = made
    return env if is_current(type(made), partial(creator, **options)) else Adapted(made)


def _make(
    spec: EnvSpec, limit: int | None, options: dict[str, Any], wrappers: list[Callable[[Env], Env]]
) -> Env:
    env = gymnasium.make(spec, max_episode_steps=limit, disable_env_checker=True, **options)
    for wrapper in wrappers:
        env = wrapper(env)
    return env


def _parameters(creator: Any) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(creator).parameters


def _check_arguments(creator: Any, arguments: Mapping[str, Any]) -> None:
    parameters = _parameters(creator)
    for key, value in arguments.items():
        default = parameters[key].default if key in parameters else None
        if isinstance(default, bool) and value not in (True, False):
            raise InputError(f"The argument {key} is true or false, not {value!r}.")
        if key in ("max_steps", "max_episode_steps"):
            if value is not None and not (type(value) is int and 1 <= value <= MAX_STEPS):
                raise InputError(f"{key} is a whole number from 1 to {MAX_STEPS:,}, not {value!r}.")
        elif creator.__module__.startswith("minigrid."):
            most = MAX_ROOMS if key in ("num_rows", "num_cols") else MAX_SIDE
            if isinstance(value, int | float) and not 0 <= value <= most:
                raise InputError(f"MiniGrid's {key} is limited to 0 to {most}, not {value}.")


def _with_lake_map(arguments: dict[str, Any]) -> dict[str, Any]:
    """The map as a list of rows. A random one is drawn now, so that it is saved with the world."""
    from gymnasium.envs.toy_text.frozen_lake import MAPS, generate_random_map

    rows, name = arguments.get("desc"), arguments.get("map_name", "4x4")
    if rows is None and name is not None:
        if name not in list(MAPS):
            raise InputError(f"map_name is {' or '.join(MAPS)}, not {name!r}. Or give desc.")
        return arguments
    if rows is None:
        rows = generate_random_map()
    if not isinstance(rows, list):
        rows = str(rows).replace("/", " ").replace(",", " ").split()
    rows = ["".join(map(str, row) if isinstance(row, list) else str(row)).upper() for row in rows]
    letters, widths = set("".join(rows)), set(map(len, rows))
    if len(widths) != 1 or not {"S"} <= letters <= set("SFHG"):
        raise InputError(
            "A lake's desc is rows of one length, of the letters S, F, H and G, with at least one "
            "S, such as SFF/FHF/FFG."
        )
    if max(len(rows), *widths) > MAX_SIDE:
        raise InputError(f"A lake's map is limited to {MAX_SIDE}×{MAX_SIDE} cells.")
    # numpy makes rows of single letters into one row.
    return arguments | {"desc": [list(row) for row in rows] if widths == {1} else rows}
