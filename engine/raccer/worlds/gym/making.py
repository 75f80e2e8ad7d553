"""From an id, its arguments and its wrappers' names to an environment. Nothing is evaluated."""

import ast
import copy
import dataclasses
import difflib
import importlib.util
import inspect
import json
import os
import re
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext, suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec, load_env_creator

from raccer.core.errors import InputError
from raccer.core.rollouts import MOST_STEPS
from raccer.storage.user_code import Project, is_python_file, load_file, old_gym, split_source
from raccer.worlds.gym.layers import LIBRARIES, Env, Modernising
from raccer.worlds.gym.live import StackedFrames
from raccer.worlds.gym.spaces import ACTION_NAMES, OBSERVATION_NAMES

WRAPPER = "wrapper"
"""The argument that names a wrapper, or a list of them from the inside out."""
DETERMINISTIC = "deterministic"
TRUSTED_MODULES = ("gymnasium.wrappers", "minigrid.wrappers", "sb3_contrib.common.wrappers")
HARMLESS = (
    *("FrameStackObservation", "MaxAndSkipObservation", "StickyAction", "TimeLimit"),
    *("ClipReward", "NormalizeReward", "ActionBonus", "PositionBonus", "NoDeath"),
    *("StochasticActionWrapper", "ReseedWrapper", "DiscretizeAction"),
    *("ClipAction", "RescaleAction", "AtariPreprocessing", "TimeFeatureWrapper"),
)
"""A document can name these and the observation wrappers. Others open windows or files."""
MAX_WRAPPERS = 8
MAX_SIZE = 256
"""Of a whole number in the arguments of a library's wrapper, since it may set an array's size."""
OWN_ARGUMENTS = (WRAPPER, ACTION_NAMES, OBSERVATION_NAMES, DETERMINISTIC, "max_episode_steps")
"""These do not go to the environment."""
MAX_ARGUMENT_TEXT = 4_000
MAX_SIDE = 32
MAX_ROOMS = 8
MAX_NESTING = 32
ATARI_FRAMES = 4
LOADING_KEYS = ("other_vehicles_type", "class_path", "env_id", "xml_file")
"""highway-env imports the first two, Gymnasium's bridge to gym the third, and MuJoCo the last."""
LIBRARY_CLASS = re.compile(
    r"highway_env\.(vehicle\.(behavior|controller|kinematics|dynamics)\.\w*Vehicle"
    r"|road\.lane\.\w+Lane)"
)


class Extra(NamedTuple):
    title: str
    name: str
    packages: str

    def advice(self) -> str:
        return f"{self.title} needs the extra {self.name}. Install it: pip install {self.packages}"


PICTURES = Extra("A picture of this world", "gym", "pygame-ce")
EXTRAS = {
    "gymnasium.envs.box2d": Extra("A Box2D world", "box2d", "box2d pygame-ce"),
    "gymnasium.envs.mujoco": Extra("A MuJoCo world", "mujoco", "mujoco imageio"),
    "ale_py": Extra("Atari", "atari", "ale-py opencv-python-headless"),
    "minigrid": Extra("MiniGrid", "gym", "minigrid"),
    "highway_env": Extra("highway-env", "highway", "highway-env"),
}
ID_PATTERNS = {
    "ale_py": r"ale/|\w+(noframeskip|deterministic)-v",
    "minigrid": "(minigrid|babyai)-",
    "highway_env": "(highway|merge|roundabout|intersection|two-way|u-turn|exit|parking|racetrack"
    "|lane-keeping)-",
}
"""The package that registers such ids when it is imported."""


def find_spec(name: str) -> EnvSpec | None:
    for package, pattern in ID_PATTERNS.items():
        if re.match(pattern, name.lower()) and name not in gymnasium.registry:
            imported(package)
    if not _registered(name) and re.fullmatch(r"[A-Za-z]+-v[04]", name):
        with suppress(InputError):  # Such as Pong-v4.
            imported("ale_py")
    return _registered(name) or _old_gym_spec(name)


def _registered(name: str) -> EnvSpec | None:
    in_any_case = (spec for key, spec in gymnasium.registry.items() if key.lower() == name.lower())
    return gymnasium.registry.get(name) or next(in_any_case, None)


def _old_gym_spec(name: str) -> EnvSpec | None:
    registry = getattr(sys.modules.get("gym.envs.registration"), "registry", {})
    if (old := getattr(registry, "env_specs", registry).get(name)) is None:
        return None
    options = getattr(old, "kwargs", None) or getattr(old, "_kwargs", {})
    return EnvSpec(name, old.entry_point, max_episode_steps=old.max_episode_steps, kwargs=options)


def suggestion(name: str) -> str:
    """A sentence with a space before it, or ""."""
    task = name.lower().partition("-v")[0]
    versions = [spec for spec in gymnasium.registry.values() if spec.name.lower() == task]
    if versions:
        latest = max(versions, key=lambda spec: spec.version or 0)
        return f" Did you mean {latest.id}, its current version?"
    similar = difflib.get_close_matches(name, list(gymnasium.registry), cutoff=0.7)
    return f" Did you mean {' or '.join(similar)}?" if similar else ""


def imported(place: str) -> ModuleType:
    """A `.py` file, or a module that is installed or in the current folder."""
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")  # It would print into --json.
    package = place.partition(".")[0]
    is_library = package in EXTRAS or place in TRUSTED_MODULES or package == "gymnasium"
    # Box2D warns as it is imported, and a file that is run again registers its ids again.
    with warnings.catch_warnings(action="ignore"):
        if is_python_file(place):
            return load_file(place)
        if not is_library:
            here = Path(*place.split("."))
            for file in filter(Path.is_file, (here / "__init__.py", Path(f"{here}.py"))):
                if str(Path.cwd()) not in sys.path:
                    sys.path.append(str(Path.cwd()))
                return load_file(str(file))
        try:
            with nullcontext() if is_library else old_gym():
                return import_module(place)
        except Exception as error:
            # One that is there, and fails on an import of its own, is not helped by installing it.
            missing = isinstance(error, ModuleNotFoundError) and error.name == package
            if missing and package in EXTRAS:
                raise InputError(EXTRAS[package].advice()) from None
            advice = " Install it, put its folder on PYTHONPATH, or give the path of its .py file."
            raise InputError(f"Cannot import {place!r}: {error}.{advice * missing}") from error


def _creator_of(spec: EnvSpec) -> Any:
    entry = spec.entry_point
    if getattr(entry, "__name__", "").startswith("_raise_"):  # Gymnasium's way to retire an id.
        raise InputError(f"Gymnasium no longer has {spec.id}.{suggestion(spec.id)}")
    if not isinstance(entry, str):
        return entry
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            nullcontext() if entry.startswith(LIBRARIES) else old_gym(),
        ):
            creator = load_env_creator(entry)
    except (gymnasium.error.DependencyNotInstalled, ImportError):
        for package, extra in EXTRAS.items():
            if entry.startswith(package):
                raise InputError(extra.advice()) from None
        raise
    return creator


def _quieten_engines() -> None:
    """MuJoCo would write its warnings to a file in the current folder, and ALE prints a banner."""
    if (mujoco := sys.modules.get("mujoco")) and mujoco.get_mju_user_warning() is None:
        mujoco.set_mju_user_warning(len)
    if ale := sys.modules.get("ale_py"):
        ale.ALEInterface.setLoggerMode(ale.LoggerMode.Error)


class Factory(NamedTuple):
    """Makes any number of like environments, here or in a worker."""

    name: str
    arguments: Mapping[str, Any]
    make: Callable[[], Env]
    deterministic: bool = False
    """Whether the user declares that."""
    notes: tuple[str, ...] = ()
    normalises: bool = False
    projects: tuple[Project, ...] = ()
    """Of the user's files that it was made from."""


def factory_for(
    name: str, spec: EnvSpec, arguments: Mapping[str, Any], projects: tuple[Project, ...]
) -> Factory:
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
    creator = _creator_of(spec)
    if creator.__module__.endswith("toy_text.frozen_lake"):
        saved = _with_lake_map(saved)
    _check_arguments(creator, saved)
    own = set(OWN_ARGUMENTS) - ({DETERMINISTIC} & _parameters(creator).keys())
    options = {key: value for key, value in saved.items() if key not in own}
    # Gymnasium's tasks are faster with no render mode. Others may need it in their constructor.
    modes = getattr(creator, "metadata", {}).get("render_modes", ())
    if "render_mode" in _parameters(creator) or "render_mode" in spec.kwargs:
        bases = getattr(creator, "__mro__", [creator])
        is_task = any(base.__module__.startswith("gymnasium.envs.") for base in bases)
        options["render_mode"] = "rgb_array" if "rgb_array" in modes and not is_task else None
    keywords = spec.kwargs | options
    created = Modernising(lambda: creator(**copy.deepcopy(keywords)))
    spec = dataclasses.replace(spec, entry_point=lambda **_: created())
    limit = saved.get("max_episode_steps")
    make: Callable[[], Env] = partial(_make, spec, limit, options, _wrapper_makers(saved))
    places = [_place_and_name(text)[0] for text in _wrapper_texts(saved) if not _is_trusted(text)]
    projects = (*projects, *(each for place in places for each in projects_of(imported(place))))
    is_declared = DETERMINISTIC in own and declares_determinism(saved)
    return Factory(
        name, saved, Modernising(make) if places else make, is_declared, projects=projects
    )


def projects_of(module: ModuleType) -> tuple[Project, ...]:
    """One, if it has a file."""
    file = getattr(module, "__file__", None) or ""
    return (Project(file),) if file.lower().endswith(".py") and Path(file).is_file() else ()


def declares_determinism(arguments: Mapping[str, Any]) -> bool:
    if (value := arguments.get(DETERMINISTIC, False)) not in (True, False):
        raise InputError(f"The argument {DETERMINISTIC} is true or false, not {value!r}.")
    return bool(value)


def _make(
    spec: EnvSpec, limit: int | None, options: dict[str, Any], wrappers: list[Callable[[Env], Env]]
) -> Env:
    _quieten_engines()
    env = gymnasium.make(spec, max_episode_steps=limit, disable_env_checker=True, **options)
    for wrapper in wrappers:
        env = wrapper(env)
    return env


def _parameters(creator: Any) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(creator).parameters


def _check_arguments(creator: Any, arguments: Mapping[str, Any]) -> None:
    parameters, is_highway = _parameters(creator), creator.__module__.startswith("highway_env.")
    for key, value in arguments.items():
        default = parameters[key].default if key in parameters else None
        if isinstance(default, bool) and value not in (True, False):
            raise InputError(f"The argument {key} is true or false, not {value!r}.")
        if key == "config" and is_highway and not isinstance(value, dict | None):
            raise InputError('The config of highway-env is a dict, such as {"duration": 30}.')
        if key in ("max_steps", "max_episode_steps"):
            if value is not None and not (type(value) is int and 1 <= value <= MOST_STEPS):
                raise InputError(
                    f"{key} is a whole number from 1 to {MOST_STEPS:,}, not {value!r}."
                )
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


def _wrapper_texts(arguments: Mapping[str, Any]) -> list[str]:
    given = arguments.get(WRAPPER) or []
    texts = given if isinstance(given, list | tuple) else _split_outside_brackets(str(given))
    return [text for text in (str(text).strip() for text in texts) if text]


def _split_outside_brackets(text: str) -> Iterator[str]:
    depth = start = 0
    for place, letter in enumerate(text):
        depth += (letter in "([{") - (letter in ")]}")
        if letter == "," and depth == 0:
            yield text[start:place]
            start = place + 1
    yield text[start:]


def _place_and_name(text: str) -> tuple[str, str]:
    path = text.partition("(")[0].strip()
    place, name = split_source(path)
    return (place, name) if name else (path.rpartition(".")[0], path.rpartition(".")[2])


def _is_trusted(text: str) -> bool:
    return _place_and_name(text)[0] in ("", *TRUSTED_MODULES)


def _wrapper_makers(arguments: Mapping[str, Any]) -> list[Callable[[Env], Env]]:
    if len(texts := _wrapper_texts(arguments)) > MAX_WRAPPERS:
        raise InputError(f"A world can have up to {MAX_WRAPPERS} wrappers.")
    return [partial(_wrapped, _wrapper_class(text), *_arguments(text)) for text in texts]


def _wrapped(kind: Any, given: list[Any], named: dict[str, Any], env: Env) -> Env:
    try:
        wrapped: Env = kind(env, *given, **named)
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"The wrapper {kind.__name__} cannot be applied. {type(error).__name__}: "
            f"{str(error)[:300]}. Its arguments go in brackets: {kind.__name__}(name=value)."
        ) from error
    return wrapped


def _wrapper_class(text: str) -> Any:
    place, name = _place_and_name(text)
    if not place and name.lower() == "atari":
        return atari
    if not place and name == "TimeFeatureWrapper":
        place = TRUSTED_MODULES[2]
    if not place and name.endswith(("Wrapper", "Bonus", "NoDeath")):
        place = TRUSTED_MODULES[1]
    found = vars(imported(place or TRUSTED_MODULES[0])).get(name)
    any_kind = name in HARMLESS or not _is_trusted(text)
    kind = gymnasium.Wrapper if any_kind else gymnasium.ObservationWrapper
    if not (isinstance(found, type) and issubclass(found, kind)):
        raise InputError(
            f"There is no {kind.__name__} called {name}. Name one of Gymnasium's or MiniGrid's, "
            "such as FlatObsWrapper, or your own as FILE.py:Class."
        )
    return found


def _arguments(text: str) -> tuple[list[Any], dict[str, Any]]:
    _, bracket, rest = text.partition("(")
    try:
        call = ast.parse(f"f({rest if bracket else ')'}", mode="eval").body
        if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Name)):
            raise ValueError
        given = [_value(node) for node in call.args]
        named = {str(keyword.arg): _value(keyword.value) for keyword in call.keywords}
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        raise InputError(
            f"Cannot read the wrapper {text[:80]!r}. Its arguments are plain numbers, text and "
            "lists, as in FrameStackObservation(stack_size=4, padding_type='zero')."
        ) from None
    sizes = map(int, re.findall(r"(?<![\d.])\d+(?![\d.e])", repr([given, list(named.values())])))
    counts_steps = _place_and_name(text)[1] in ("TimeLimit", "ReseedWrapper", "TimeFeatureWrapper")
    limit = MOST_STEPS if counts_steps else MAX_SIZE
    if _is_trusted(text) and max(sizes, default=0) > limit:
        raise InputError(f"A whole number in {text[:80]} is over the limit of {limit:,}.")
    return given, named


def _value(node: ast.expr) -> Any:
    """A bare word is text, since a shell may have taken its quotes."""
    if isinstance(node, ast.Name):
        return {"true": True, "false": False, "null": None}.get(node.id, node.id)
    return ast.literal_eval(node)


def atari(env: Env, **options: Any) -> Env:
    """Stable-Baselines3's preprocessing and four stacked frames, for whole games, unclipped."""
    from stable_baselines3.common.atari_wrappers import AtariWrapper

    if not hasattr(env.unwrapped, "ale"):
        raise InputError("The wrapper atari is for Atari games, such as PongNoFrameskip-v4.")
    if importlib.util.find_spec("cv2") is None:
        raise InputError(EXTRAS["ale_py"].advice())
    whole_games = {"terminal_on_life_loss": False, "clip_reward": False}
    env = AtariWrapper(env, **(whole_games | options))
    height, width, _ = env.observation_space.shape or ()
    space = gymnasium.spaces.Box(0, 255, (height, width, ATARI_FRAMES), np.uint8)
    return StackedFrames(env, ATARI_FRAMES, space, {None: -1})


def code_in(arguments: Mapping[str, Any]) -> list[str]:
    """What these arguments would have a library import or load, beyond its own classes."""
    own_wrappers = [text for text in _wrapper_texts(arguments) if not _is_trusted(text)]
    return [*own_wrappers, *_loaded_by(arguments)]


def _loaded_by(value: Any, depth: int = 0) -> Iterator[str]:
    if depth > MAX_NESTING:
        raise InputError(f"A world's arguments are nested more than {MAX_NESTING} deep.")
    if isinstance(value, list | tuple):
        for item in value:
            yield from _loaded_by(item, depth + 1)
    elif isinstance(value, Mapping):
        for key, item in value.items():
            if key in LOADING_KEYS and item is not None and not LIBRARY_CLASS.fullmatch(str(item)):
                yield str(item)
            else:
                yield from _loaded_by(item, depth + 1)
