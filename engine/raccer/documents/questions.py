"""A question by name, as the window, documents and demos share it."""

from typing import Any, Self

import msgspec
from msgspec import Struct

from raccer.core.agent import Agent
from raccer.core.settings import Settings
from raccer.core.world import Numbers, World


class WorldName(Struct, frozen=True):
    name: str
    arguments: dict[str, Any] = {}

    @classmethod
    def of(cls, world: World) -> Self:
        return cls(world.name, dict(world.arguments))


class AgentName(Struct, frozen=True, omit_defaults=True):
    name: str
    source: str
    checksum: str
    arguments: dict[str, Any] = {}

    @classmethod
    def of(cls, agent: Agent) -> Self:
        return cls(agent.name, agent.source, agent.checksum, dict(agent.arguments))


class Question(Struct, frozen=True):
    world: WorldName
    agent: AgentName
    state: Numbers
    target: int
    settings: Settings


class _FirstSettings(Struct):
    """Those of version 1 of every format. They are always written."""

    fidelity: str
    weights: tuple[float, float, float]
    iterations: int
    max_actions: int
    simulations: int | None
    min_certainty: float
    budget: int
    seed: int


_LATER_SETTINGS = {"temperature": 1.0, "seconds": 30.0}
"""What a file without each of these means, which may never change. Other values are written."""


def stored_settings(settings: Settings) -> dict[str, Any]:
    """As files hold them, so that a new setting changes neither an old file nor its fingerprint."""
    first = msgspec.convert(settings, _FirstSettings, from_attributes=True)
    later = {name: getattr(settings, name) for name in _LATER_SETTINGS}
    changed = {name: value for name, value in later.items() if value != _LATER_SETTINGS[name]}
    return msgspec.structs.asdict(first) | changed


def needs_version_2(agent: AgentName, settings: Settings) -> bool:
    """Whether a reader of version 1 would refuse a question, or take it for another."""
    return bool(agent.arguments or stored_settings(settings).keys() & _LATER_SETTINGS)
