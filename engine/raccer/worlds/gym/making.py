"""From an id and its arguments to an environment."""

import difflib
import inspect
import json
import os
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any, NamedTuple

import gymnasium
from gymnasium.envs.registration import EnvSpec, load_env_creator

from raccer.core.errors import InputError

Env = gymnasium.Env[Any, Any]

WRAPPER = "wrapper"
"""The argument that names a wrapper, or a list of them from the inside out."""
TRUSTED_MODULES = ("gymnasium.wrappers", "minigrid.wrappers")
MAX_ARGUMENT_TEXT = 4_000
MAX_WRAPPERS = 8
MAX_SIDE = 32
MAX_ROOMS = 8
MAX_STEPS = 10_000


class Recipe(NamedTuple):
    name: str
    arguments: Mapping[str, Any]
    make: Callable[[], Env]
    time_limit: int | None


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
    creator = _creator(spec)
    if creator.__module__.endswith("toy_text.frozen_lake"):
        saved = _with_lake_map(saved)
    _check_arguments(creator, saved)
    options = {key: value for key, value in saved.items() if key != WRAPPER}
    time_limit = options.pop("max_episode_steps", None) or spec.max_episode_steps
    if "rgb_array" in getattr(creator, "metadata", {}).get("render_modes", ()):
        options["render_mode"] = "rgb_array"
    wrappers = [_wrapper_class(wrapper) for wrapper in wrapper_names(saved)]
    return Recipe(name, saved, partial(_make, spec, options, wrappers), time_limit)


def _make(spec: EnvSpec, options: dict[str, Any], wrappers: list[Callable[[Env], Env]]) -> Env:
    env = gymnasium.make(spec, max_episode_steps=-1, disable_env_checker=True, **options)
    for wrapper in wrappers:
        env = wrapper(env)
    return env


def layers(env: Env) -> Iterator[Env]:
    """From the outermost wrapper to the environment itself."""
    while isinstance(env, gymnasium.Wrapper):
        yield env
        env = env.env
    yield env


def find_spec(name: str) -> EnvSpec | None:
    if name.lower().startswith(("minigrid-", "babyai-")):
        imported("minigrid")
    by_lower_case = {key.lower(): spec for key, spec in gymnasium.registry.items()}
    return gymnasium.registry.get(name) or by_lower_case.get(name.lower())


def similar_ids(name: str) -> list[str]:
    return difflib.get_close_matches(name, list(gymnasium.registry), cutoff=0.7)


def imported(module: str) -> ModuleType:
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")  # It would print into --json.
    try:
        return import_module(module)
    except Exception as error:
        if module.partition(".")[0] == "minigrid" and isinstance(error, ImportError):
            raise InputError(
                'MiniGrid needs an extra: pip install "raccer-explorer[gym]"'
            ) from None
        advice = " Install it, or put its folder on PYTHONPATH." * isinstance(error, ImportError)
        raise InputError(f"Cannot import {module!r}: {error}.{advice}") from error


def _creator(spec: EnvSpec) -> Any:
    entry = spec.entry_point
    return load_env_creator(entry) if isinstance(entry, str) else entry


def wrapper_names(arguments: Mapping[str, Any]) -> list[str]:
    given = arguments.get(WRAPPER) or []
    names = given if isinstance(given, list | tuple) else str(given).split(",")
    return [str(name).strip().replace(":", ".") for name in names]


def is_trusted(wrapper: str) -> bool:
    return wrapper.rpartition(".")[0] in ("", *TRUSTED_MODULES)


def _wrapper_class(wrapper: str) -> Callable[[Env], Env]:
    module, _, name = wrapper.rpartition(".")
    if not module:
        module = TRUSTED_MODULES[name not in vars(gymnasium.wrappers)]
    found = vars(imported(module)).get(name)
    # A document can name a library's wrapper, and some of the other kinds open windows or files.
    kind = gymnasium.ObservationWrapper if is_trusted(wrapper) else gymnasium.Wrapper
    if not (isinstance(found, type) and issubclass(found, kind)):
        raise InputError(
            f"There is no {kind.__name__} called {wrapper}. Name one of Gymnasium's or MiniGrid's, "
            "such as FlatObsWrapper, or your own as module.Class."
        )
    return found


def _check_arguments(creator: Any, arguments: Mapping[str, Any]) -> None:
    if len(wrapper_names(arguments)) > MAX_WRAPPERS:
        raise InputError(f"A world can have up to {MAX_WRAPPERS} wrappers.")
    parameters = inspect.signature(creator).parameters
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
