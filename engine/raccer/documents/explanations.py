"""An explanation as versioned JSON."""

import json
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Self, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import force_setattr, replace

from raccer.core.choices import Action, Actions, Choices, Parts, Pushes
from raccer.core.errors import InputError
from raccer.core.goals import Plays, Target
from raccer.core.settings import SETTINGS, Settings, as_stored
from raccer.core.world import EpisodeState, Numbers, State
from raccer.documents.paths import located, portable
from raccer.documents.questions import (
    AgentName,
    Question,
    WorldName,
    as_html,
    as_text,
    goal_of,
    own_text,
    target_text,
)
from raccer.documents.results import Alternative, Result, gives_by_name
from raccer.storage.disk import read_bytes, write_bytes

FORMAT = "raccer-explanation"
VERSION = 3
LIMIT_MB = 4
_NOT_SPACE = re.compile(r"\S")
LARGEST_MB = 64
"""Of a document of any format. A demo holds agents and pictures."""

T = TypeVar("T")


class Explanation(Struct, frozen=True, kw_only=True, dict=True):
    """A question and each method's result: all that it takes to show them again."""

    format: str = FORMAT
    version: int = VERSION
    world: WorldName
    agent: AgentName
    action_names: tuple[str, ...]
    """Of the choices, which the `actions` of a result index."""
    state: Numbers
    policy: tuple[float, ...]
    """The softmax of the agent's scores in `state`."""
    target: int | str
    """An action's index or, where an action has parts, text such as "main>0.5"."""
    settings: Settings
    """With the temperature that was in use."""
    results: tuple[Result, ...]
    observation: Numbers | None = ()
    """What the agent sees in `state`. None for an image, and empty if not recorded."""
    episode: int | None = None
    step: int | None = None
    """The seed of the episode that `state` was taken from, and its step. None if it was typed."""
    parts: Parts | Pushes | None = None
    own_action: tuple[float, ...] | None = None
    """Where an action has parts: what they are, and what the agent plays in `state`."""

    def __post_init__(self) -> None:
        count = len(self.action_names)
        if len(self.policy) != count or not all(0 <= share <= 1 for share in self.policy):
            raise InputError(f"the policy needs a chance for each of the {count} actions")
        if self.parts is not None:
            self.parts.check()
        if (self.episode is None) != (self.step is None) or min(
            self.episode or 0, self.step or 0
        ) < 0:
            raise InputError("an episode's seed and its step go together, and count from 0")
        own = [e.action for r in self.results for e in r.endings if e.action is not None]
        if self.choices.names != self.action_names or not all(
            map(self.choices.holds, [self.action, *own])
        ):
            raise InputError(f"an action is not one of 0 to {count - 1}, or does not fit the parts")
        if isinstance(goal := self.goal, Plays):
            force_setattr(self, "target", goal.action)
        played: list[int] = []
        for answer in self._answers():
            played += answer.actions
            if not len(answer.path) == len(answer.actions) <= SETTINGS["max_actions"].most:
                raise InputError("a path is too long, or has not one state for each action")
        if not all(0 <= action < count for action in played):
            raise InputError(f"an action is not one of 0 to {count - 1}")
        if len({result.method for result in self.results}) != len(self.results):
            raise InputError("a method has two results")
        force_setattr(self, "version", VERSION)

    @property
    def choices(self) -> Choices:
        return self.parts or Actions(self.action_names)

    @property
    def goal(self) -> Target:
        return goal_of(self.choices, self.target)

    @property
    def target_name(self) -> str:
        return target_text(self.choices, self.goal)

    @property
    def chosen(self) -> int:
        """The choice that the agent plays in `state`."""
        return self.policy.index(max(self.policy))

    @property
    def action(self) -> Action:
        """The agent's own, in `state`."""
        return self.chosen if self.own_action is None else self.own_action

    @property
    def chosen_name(self) -> str:
        return own_text(self.choices, self.action, self.goal)

    def is_met(self, action: Action | None) -> bool:
        """Whether an action of the agent's is what was asked about."""
        return action is not None and bool(self.goal.met([action])[0])

    @property
    def fact(self) -> State:
        """`state` with its clock, if it has one. The agent's memory is not stored."""
        if self.episode is None or self.step is None:
            return self.state
        return EpisodeState(self.state, self.episode, self.step, self.agent.checksum)

    @property
    def question(self) -> Question:
        return Question(self.world, self.agent, self.state, self.target, self.settings)

    def _answers(self) -> Iterator[Result | Alternative]:
        for result in self.results:
            yield result
            yield from result.alternatives

    def __str__(self) -> str:
        return as_text(self)

    def _repr_html_(self) -> str | None:
        return as_html(self)

    def to_json(self) -> str:
        """The document's text. Files are named without their folders."""
        return self._text(None)

    def save(self, path: str | Path) -> None:
        """Write the document to `path`, replacing any file there whole or not at all."""
        write_bytes(Path(path), f"{self._text(Path(path).parent)}\n".encode())

    @classmethod
    def open(cls, path: str | Path) -> Self:
        """Read the document at `path`, from this release or an earlier one."""
        saved = read_versioned(Path(path), FORMAT, VERSION, cls)
        world, agent = located(saved.world, saved.agent, Path(path).parent)
        return replace(saved, world=world, agent=agent, settings=as_stored(saved.settings))

    def _text(self, folder: Path | None) -> str:
        world, agent = portable(self.world, self.agent, folder)
        fields = msgspec.to_builtins(replace(self, world=world, agent=agent), enc_hook=plain_value)
        _leave_out(fields, observation=(), episode=None, step=None, parts=None, own_action=None)
        for result in fields["results"]:
            _leave_out(result, observation=(), advice="", gives=gives_by_name(result["method"]))
            _leave_out(result, runs=None, unfinished=False)
        return json.dumps(with_finite_numbers(fields))


def plain_value(value: Any) -> Any:
    """numpy's numbers and arrays, which a user's world may put in its states and arguments."""
    return value.tolist()


def with_finite_numbers(fields: Any) -> Any:
    """JSON has no infinity. In an observation it is written as text, which reads back as it."""
    if isinstance(fields, dict):
        return {
            name: [n if math.isfinite(n) else str(n) for n in value]
            if name == "observation" and isinstance(value, tuple)
            else with_finite_numbers(value)
            for name, value in fields.items()
        }
    if isinstance(fields, list | tuple) and fields and isinstance(fields[0], dict):
        return list(map(with_finite_numbers, fields))
    return fields


def _leave_out(fields: dict[str, Any], **implied: object) -> None:
    for name, value in implied.items():
        if fields[name] == value:
            del fields[name]


class _Header(Struct):
    format: str = ""
    version: int = 0


_FORMAT_FIRST = re.compile(rb'\s*\{\s*"format"\s*:\s*"(raccer-[a-z-]+)"')


def format_of(path: Path) -> str:
    """Where the format comes first, as it is written, the rest is not read."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as stream:
                if found := _FORMAT_FIRST.match(stream.read(200)):
                    return found[1].decode()
    return _shaped(path, next(_parsed(path, LARGEST_MB)), _Header).format


def read_versioned(
    path: Path, name: str, version: int, shape: type[T], limit_mb: int = LIMIT_MB
) -> T:
    first, *others = read_each(path, name, version, shape, limit_mb)
    if others:
        raise InputError(f"{path.name} holds {len(others) + 1} documents, and this takes one.")
    return first


def read_each(path: Path, name: str, version: int, shape: type[T], limit_mb: int) -> list[T]:
    """The documents of a file that may hold several, one after another."""
    return [_versioned(path, fields, name, version, shape) for fields in _parsed(path, limit_mb)]


def _versioned(path: Path, fields: object, name: str, version: int, shape: type[T]) -> T:
    header = _shaped(path, fields, _Header)
    if header.format != name or header.version < 1:
        raise InputError(f'{path.name} lacks "format": "{name}" and a "version".')
    if header.version > version:
        raise InputError(
            f"{path.name} is {name} version {header.version}, from a newer release. This one reads "
            f"up to version {version}. Upgrade raccer-explorer to open it."
        )
    return _shaped(path, fields, shape)


def _parsed(path: Path, limit_mb: int) -> Iterator[object]:
    content, decoder = read_bytes(path, limit_mb), json.JSONDecoder(parse_int=_whole_number)
    try:
        text, at = content.decode(json.detect_encoding(content), "surrogatepass").rstrip(), 0
        while not at or at < len(text):
            start = _NOT_SPACE.search(text, at)
            fields, at = decoder.raw_decode(text, start.start() if start else at)
            yield fields
    except ValueError as error:
        raise InputError(f"{path.name} is not valid JSON: {error}") from None
    except RecursionError:
        raise InputError(f"{path.name} is nested too deeply.") from None


def _whole_number(digits: str) -> int | float:
    """numpy holds no integer past 64 bits, so a larger one is read as a float."""
    return int(digits) if len(digits) < 21 and -(2**63) <= int(digits) < 2**64 else float(digits)


def _shaped(path: Path, fields: object, shape: type[T]) -> T:
    try:
        content = msgspec.convert(fields, shape, strict=False)
        # Being lenient lets in NaN and broken text, and then it could not be saved again.
        plain = with_finite_numbers(msgspec.to_builtins(content))
        json.dumps(plain, allow_nan=False, ensure_ascii=False).encode()
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path.name} cannot be used: {error}") from None
    return content
