"""The registry of built-in worlds."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from raccer.core.board import BoardWorld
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
