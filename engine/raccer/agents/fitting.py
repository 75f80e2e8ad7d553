"""The worlds that an agent's file may have been trained in."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium


class Fit(NamedTuple):
    name: str
    arguments: Mapping[str, Any]
    """`load_world(name, **arguments)` makes it."""
    reason: str


def fitting_worlds(path: Path) -> list[Fit]:
    """Best first."""
    words = re.sub(r"[^a-z0-9]", "", f"{path.parent.name}{path.stem}".lower())
    named = [key for key, spec in gymnasium.registry.items() if spec.name.lower() in words]
    return [Fit(name, {}, "Its name says so.") for name in named]
