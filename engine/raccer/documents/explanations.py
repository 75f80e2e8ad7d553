"""An explanation as versioned JSON."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import force_setattr, replace

from raccer.core.errors import InputError
from raccer.core.settings import SETTINGS, Settings
from raccer.core.world import Numbers
from raccer.documents.paths import located, portable
from raccer.documents.questions import (
    AgentName,
    Question,
    WorldName,
    needs_version_2,
    stored_settings,
)
from raccer.documents.results import Alternative, Result, gives_by_name
from raccer.storage.disk import read_bytes, write_bytes

FORMAT = "raccer-explanation"
VERSION = 2
"""A document that needs nothing of version 2 is written as version 1, which all releases read."""
LIMIT_MB = 4
LARGEST_MB = 64
"""Of a document of any format. A demo holds agents and pictures."""

T = TypeVar("T")


class Explanation(Struct, frozen=True, kw_only=True, dict=True):
    """A question and each method's result: all that it takes to show them again."""

    format: str = FORMAT
    version: int = 1
    world: WorldName
    agent: AgentName
    action_names: tuple[str, ...]
    state: Numbers
    policy: tuple[float, ...]
    """The softmax of the agent's scores in `state`."""
    target: int
    settings: Settings
    results: tuple[Result, ...]
    observation: Numbers | None = ()
    """What the agent sees in `state`. None for an image, and empty if not recorded."""

    def __post_init__(self) -> None:
        count = len(self.action_names)
        if len(self.policy) != count or not all(0 <= share <= 1 for share in self.policy):
            raise InputError(f"the policy needs a chance for each of the {count} actions")
        played = [e.action for r in self.results for e in r.endings if e.action is not None]
        for answer in self._answers():
            played += answer.actions
            if not len(answer.path) == len(answer.actions) <= SETTINGS["max_actions"].most:
                raise InputError("a path is too long, or has not one state for each action")
        if not all(0 <= action < count for action in [self.target, *played]):
            raise InputError(f"an action is not one of 0 to {count - 1}")
        if len({result.method for result in self.results}) != len(self.results):
            raise InputError("a method has two results")
        force_setattr(self, "version", 2 if needs_version_2(self.agent, self.settings) else 1)

    @property
    def chosen(self) -> int:
        """The action that the agent plays in `state`."""
        return self.policy.index(max(self.policy))

    @property
    def question(self) -> Question:
        return Question(self.world, self.agent, self.state, self.target, self.settings)

    def _answers(self) -> Iterator[Result | Alternative]:
        for result in self.results:
            yield result
            yield from result.alternatives

    def __str__(self) -> str:
        from raccer.text.explanations import short_text

        return short_text(self)

    def _repr_html_(self) -> str:
        """`explain` leaves its world and agent in `__dict__`, as no name may bring them back."""
        from raccer.text.explanations import explanation_html

        return explanation_html(self, *vars(self).get("live", (None, None)))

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
        return replace(saved, world=world, agent=agent)

    def _text(self, folder: Path | None) -> str:
        world, agent = portable(self.world, self.agent, folder)
        fields = msgspec.to_builtins(replace(self, world=world, agent=agent), enc_hook=plain_value)
        fields["settings"] = stored_settings(self.settings)
        _leave_out(fields, observation=())
        for result in fields["results"]:
            _leave_out(result, observation=(), advice="", gives=gives_by_name(result["method"]))
        return json.dumps(fields)


def plain_value(value: Any) -> Any:
    """numpy's numbers and arrays, which a user's world may put in its states and arguments."""
    return value.tolist()


def _leave_out(fields: dict[str, Any], **implied: object) -> None:
    for name, value in implied.items():
        if fields[name] == value:
            del fields[name]


class _Header(Struct):
    format: str = ""
    version: int = 0


def format_of(path: Path) -> str:
    return _shaped(path, _parsed(path, LARGEST_MB), _Header).format


def read_versioned(
    path: Path, name: str, version: int, shape: type[T], limit_mb: int = LIMIT_MB
) -> T:
    fields = _parsed(path, limit_mb)
    header = _shaped(path, fields, _Header)
    if header.format != name or header.version < 1:
        raise InputError(f'{path.name} lacks "format": "{name}" and a "version".')
    if header.version > version:
        raise InputError(
            f"{path.name} is {name} version {header.version}, from a newer release. This one reads "
            f"up to version {version}. Upgrade raccer-explorer to open it."
        )
    return _shaped(path, fields, shape)


def _parsed(path: Path, limit_mb: int) -> object:
    content = read_bytes(path, limit_mb)
    try:
        return json.loads(content, parse_int=_whole_number)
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
        json.dumps(msgspec.to_builtins(content), allow_nan=False, ensure_ascii=False).encode()
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path.name} cannot be used: {error}") from None
    return content
