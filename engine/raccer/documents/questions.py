"""A world, an agent, settings and a target as documents name them, and the target in words."""

from typing import Any, Self

import msgspec
from msgspec import Struct

from raccer.core.agent import Agent
from raccer.core.choices import Action, Actions, Choices, Parts, Pushes, action_text
from raccer.core.english import action_name
from raccer.core.errors import InputError
from raccer.core.goals import Plays, Target, read_target
from raccer.core.settings import Settings
from raccer.core.world import World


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
    place: str = ""
    """In a file only: by this digest, the computer that wrote it finds the files that it names."""
    weights: bytes = b""
    """The file of an agent that was trained here, so that a document opens anywhere."""

    @classmethod
    def of(cls, agent: Agent) -> Self:
        return cls(agent.name, agent.source, agent.checksum, dict(agent.arguments))


_LATER_SETTINGS = {"temperature": 1.0, "seconds": 30.0, "exploration": 0.7}
"""What a file without each of these means, which may never change. List each new setting here."""


def stored_settings(settings: Settings) -> dict[str, Any]:
    """As files hold them, so that a new setting changes neither an old file nor its fingerprint."""
    fields = msgspec.structs.asdict(settings).items()
    return {name: value for name, value in fields if (name, value) not in _LATER_SETTINGS.items()}


def goal_of(choices: Choices, target: int | str) -> Target:
    """A stored target is an action's index, whatever the actions are called, or a condition."""
    if not isinstance(choices, Actions) or isinstance(target, str):
        return read_target(choices, target)
    if not choices.holds(target):
        raise InputError(f"an action is not one of 0 to {len(choices.names) - 1}")
    return Plays(target, choices.names[target])


def target_text(choices: Choices, goal: Target) -> str:
    """For a sentence: "SHOOT", or "main > 0.5"."""
    if isinstance(goal, Plays):
        return action_name(choices.names, goal.action)
    assert not isinstance(choices, Actions)
    op = "≈" if goal.op == "=" and goal.tolerance else goal.op
    return f"{_part_name(choices, goal.part)} {op} {goal.value:g}".replace(" -", " −")


def own_text(choices: Choices, action: Action, goal: Target) -> str:
    """The agent's action beside a target: "UP", or the part that is asked about, "main = 0.31"."""
    if isinstance(choices, Actions) or isinstance(action, int) or isinstance(goal, Plays):
        return action_text(choices, action)
    # With more digits where rounding would put it on the other side of the target.
    for digits in range(2, 17):
        shown = (*action[: goal.part], round(action[goal.part], digits))
        if goal.met([shown]) == goal.met([action]):
            break
    return f"{_part_name(choices, goal.part)} = {shown[-1]:z.{digits + 6}g}".replace(" -", " −")


def _part_name(choices: Parts | Pushes, part: int) -> str:
    name = choices.parts[part]
    return (
        f"{'part' if isinstance(choices, Parts) else 'action'} {name}" if name.isdigit() else name
    )
