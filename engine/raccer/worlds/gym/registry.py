"""Gymnasium's ids, and the optional packages behind them."""

import difflib
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import gymnasium
from gymnasium.envs.registration import EnvSpec, load_env_creator

from raccer.core.errors import InputError
from raccer.storage.user_code import is_python_file, load_file


class Extra(NamedTuple):
    title: str
    name: str
    packages: str

    def advice(self) -> str:
        return f"{self.title} needs the extra {self.name}. Install it: pip install {self.packages}"


PICTURES = Extra("A picture of this world", "gym", "pygame-ce")
BOX2D = Extra("LunarLander", "box2d", "box2d pygame-ce")
EXTRAS = {
    "minigrid": Extra("MiniGrid", "gym", "minigrid"),
    "highway_env": Extra("highway-env", "highway", "highway-env"),
}
ID_PREFIXES = {
    "minigrid": ("minigrid-", "babyai-"),
    "highway_env": (
        *("highway-", "merge-", "roundabout-", "intersection-", "two-way-", "u-turn-", "exit-"),
        *("parking-", "racetrack-", "lane-keeping-"),
    ),
}
"""The package that registers such ids when it is imported."""


@contextmanager
def ignoring_warnings() -> Iterator[None]:
    """Box2D warns as it is imported, and a file that is run again registers its ids again."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


def find_spec(name: str) -> EnvSpec | None:
    for package, prefixes in ID_PREFIXES.items():
        if name.lower().startswith(prefixes) and name not in gymnasium.registry:
            imported(package)
    by_lower_case = {key.lower(): spec for key, spec in gymnasium.registry.items()}
    return gymnasium.registry.get(name) or by_lower_case.get(name.lower()) or _old_gym_spec(name)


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
    with ignoring_warnings():
        if is_python_file(place):
            return load_file(place)
        if package not in EXTRAS and package != "gymnasium":
            if Path(f"{place}.py").is_file():
                return load_file(f"{place}.py")
            if Path(package).is_dir() and str(Path.cwd()) not in sys.path:
                sys.path.append(str(Path.cwd()))
        try:
            return import_module(place)
        except Exception as error:
            # One that is there, and fails on an import of its own, is not helped by installing it.
            missing = isinstance(error, ModuleNotFoundError) and error.name == package
            if missing and package in EXTRAS:
                raise InputError(EXTRAS[package].advice()) from None
            advice = " Install it, put its folder on PYTHONPATH, or give the path of its .py file."
            raise InputError(f"Cannot import {place!r}: {error}.{advice * missing}") from error


def creator_of(spec: EnvSpec) -> Any:
    entry = spec.entry_point
    if not isinstance(entry, str):
        return entry
    try:
        with ignoring_warnings():
            return load_env_creator(entry)
    except (gymnasium.error.DependencyNotInstalled, ImportError):
        if "lunar_lander" in entry and "Continuous" not in spec.id:
            raise InputError(BOX2D.advice()) from None
        if entry.startswith(("gymnasium.envs.box2d", "gymnasium.envs.mujoco")):
            raise InputError(
                f"{spec.id} has continuous actions, which are not handled: a question is about "
                "one action out of a few."
            ) from None
        raise
