"""A review as versioned JSON: all that it takes to show it again, without its agent."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, Self

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from raccer.core.errors import InputError
from raccer.core.settings import Settings
from raccer.documents.episodes import EpisodeRecord
from raccer.documents.explanations import read_versioned
from raccer.documents.paths import located, portable
from raccer.documents.questions import AgentName, WorldName, stored_settings
from raccer.storage.disk import write_bytes

FORMAT = "raccer-review"
VERSION = 1

Status = Literal["found", "not-found", "impossible", "already"]
Kind = Literal["surest", "smallest"]
Verdict = Literal["mistake", "luck"]
MISTAKE_GAIN = 0.1
"""The least that a rescue adds to the chance, for the verdict `mistake`."""


class Change(Struct, frozen=True, order=True):
    """Hold `action` for `steps` steps, beginning at `step`."""

    step: int
    action: int
    steps: int = 1

    @property
    def end(self) -> int:
        """The first step after it."""
        return self.step + self.steps

    def label(self, action_names: Sequence[str]) -> str:
        when = "at" if self.steps == 1 else f"×{self.steps} from"
        name = action_names[self.action]
        return f"{'action ' * name.isdigit()}{name} {when} step {self.step}"


class Trial(Struct, frozen=True, array_like=True):
    """A cell of the what-if map: one change, and what came of it under the same luck."""

    step: int
    action: int
    steps: int
    met: bool
    total: float
    """The return. For a `plays` goal that was missed, the return up to the goal's step."""
    ending: str
    """Empty if a `plays` goal was missed before the episode ended."""

    @property
    def change(self) -> Change:
        return Change(self.step, self.action, self.steps)


class Rescue(Struct, frozen=True, kw_only=True):
    """One change, or two, with which the episode meets its goal under the same luck."""

    kind: Kind
    changes: tuple[Change, ...]
    actions: tuple[int, ...]
    """Of the whole changed episode."""
    total: float = field(name="return")
    ending: str
    chance: float | None
    """Of meeting the goal under other luck. None if the review stopped before measuring it."""
    chance_without: float | None
    """The agent's own, from the step of the first change."""
    verdict: Verdict | None
    runs: int = 0
    """Each chance rests on at least this many runs. 0 if they are exact."""

    @property
    def size(self) -> int:
        return sum(change.steps for change in self.changes)


class Review(Struct, frozen=True, kw_only=True):
    """What would have saved an episode, as `raccer.review` gives it.

    Attributes:
        episode: The episode that was reviewed, without its states and scores.
        goal: The goal as text, such as "landed", "return>=200" or "plays=MAIN@40".
        status: "found", "not-found", "impossible" or "already".
        note: Why there is no rescue, and whether time ran out.
        rescues: The surest, then the smallest. They may hold the same changes. A review of
            many episodes has only the surest.
        expected_return: What optimal play could expect at the start, if transitions are listed.
        costs: How much expected return each step's action gave up, if transitions are listed.
        luck: How much each step's outcome was above expectation, if transitions are listed.
        trials: The single changes that were tried, with what came of each.
        holds: The lengths of change for which `trials` maps the whole episode, once `complete`.
        no_return: The step from which nothing that was tried met the goal, if anything did.
        complete: Whether the search ran to its end, so that the same seed repeats it.
    """

    format: str = FORMAT
    version: int = VERSION
    world: WorldName
    agent: AgentName
    action_names: tuple[str, ...]
    endings: dict[str, bool | None]
    """The world's: True if an ending is good, False if bad, None if neither."""
    settings: Settings
    episode: EpisodeRecord
    goal: str
    status: Status
    note: str = ""
    rescues: tuple[Rescue, ...] = ()
    expected_return: float | None = None
    costs: tuple[float, ...] | None = None
    luck: tuple[float, ...] | None = None
    trials: tuple[Trial, ...] = ()
    holds: tuple[int, ...] = (1,)
    no_return: int | None = None
    complete: bool = True

    def check(self) -> Self:
        """For one that was read from a file."""
        steps, played = self.episode.steps, list(self.episode.actions)
        for rescue in self.rescues:
            if not 1 <= len(rescue.changes) <= 2 or rescue.changes[0].step >= steps:
                raise InputError("a rescue has one or two changes, which begin in the episode")
            if not all(0 <= c.step < min(c.end, len(rescue.actions)) for c in rescue.changes):
                raise InputError("a change lies outside its rescue")
            chances = (rescue.chance, rescue.chance_without)
            if not all(chance is None or 0 <= chance <= 1 for chance in chances):
                raise InputError("a chance is not from 0 to 1")
            if len({value is None for value in (*chances, rescue.verdict)}) > 1:
                raise InputError("a rescue has both chances and a verdict, or none of them")
            played += [*rescue.actions, *(change.action for change in rescue.changes)]
        played += [trial.action for trial in self.trials]
        if not all(0 <= action < len(self.action_names) for action in played):
            raise InputError(f"an action is not one of 0 to {len(self.action_names) - 1}")
        marked = [(self.no_return or 1) - 1, *(trial.step for trial in self.trials)]
        lengths = [*self.holds, *(trial.steps for trial in self.trials)]
        if not all(0 <= step < steps for step in marked) or min(lengths, default=0) < 1:
            raise InputError("its map lies outside the episode")
        counts = {None if each is None else len(each) for each in (self.costs, self.luck)}
        if counts != {None if self.expected_return is None else steps}:
            raise InputError("costs and luck need a number for each step, and an expected return")
        if bool(self.rescues) != (self.status == "found"):
            raise InputError("it has rescues exactly if its status is found")
        return self

    def to_json(self) -> str:
        """The document's text. Files are named without their folders."""
        return self._text(None)

    def _text(self, folder: Path | None) -> str:
        world, agent = portable(self.world, self.agent, folder)
        stored = replace(self, world=world, agent=agent)
        fields = msgspec.to_builtins(stored, enc_hook=lambda array: array.tolist())
        fields["settings"] = stored_settings(self.settings)
        return json.dumps(fields, separators=(",", ":"))

    def save(self, path: str | Path) -> None:
        """Write it to the file `path`, whole or not at all."""
        write_bytes(Path(path), f"{self._text(Path(path).parent)}\n".encode())

    @classmethod
    def open(cls, path: str | Path) -> Self:
        """Read the file `path`. Neither its world nor its agent is loaded."""
        review = read_versioned(Path(path), FORMAT, VERSION, cls)
        world, agent = located(review.world, review.agent, Path(path).parent)
        try:
            return replace(review, world=world, agent=agent).check()
        except InputError as error:
            raise InputError(f"{Path(path).name} cannot be used: {error}") from None

    def __repr__(self) -> str:
        lines = [repr(self.episode), f"Goal {self.goal}: {self.status}. {self.note}".strip()]
        for rescue in self.rescues:
            changes = ", then ".join(change.label(self.action_names) for change in rescue.changes)
            lines.append(f"{rescue.kind.capitalize()}: {changes}")
            if rescue.verdict is not None:
                chances = f"{rescue.chance:.2f}, and {rescue.chance_without:.2f} without"
                lines[-1] += f" ({rescue.verdict}: chance {chances})"
        return "\n".join(lines)
