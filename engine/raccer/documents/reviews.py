"""A review as versioned JSON: all that it takes to show it again, without its agent."""

from functools import cached_property
from typing import Any, Literal, Self

from msgspec import Struct, field

from raccer.core.choices import Action, Actions, Choices, Parts, Pushes
from raccer.core.errors import InputError
from raccer.core.goals import Goal, Satisfies, read_goal
from raccer.core.settings import Settings
from raccer.documents.questions import AgentName, WorldName, stored_settings
from raccer.documents.stored import Stored
from raccer.simulate.episodes import Change, EpisodeRecord
from raccer.simulate.intervals import Interval, wilson_interval

Status = Literal["found", "not-found", "impossible", "already"]
Kind = Literal["surest", "smallest"]
Verdict = Literal["mistake", "luck"]
MISTAKE_GAIN = 0.1
"""The least that a rescue adds to the chance, for the verdict `mistake`."""


OtherLuck = Literal["all", "later", "none"]
"""What was made fresh: all that the agent had not seen, only the later draws, or nothing."""


class Trial(Struct, frozen=True, array_like=True):
    """A cell of the what-if map: one change, and what came of it under the same luck."""

    step: int
    action: int
    """The index of a choice."""
    steps: int
    met: bool
    total: float
    """The return. For a `plays` goal that was missed, the return up to the goal's step."""
    ending: str
    """Empty if a `plays` goal was missed before the episode ended."""

    def change(self, choices: Choices) -> Change:
        return Change.of(choices, self.step, self.action, self.steps)


class Chance(Struct, frozen=True, array_like=True):
    """A point of the chance curve: that the agent meets the goal from a step, under other luck."""

    step: int
    chance: float
    runs: int
    """0 if it is exact."""

    @property
    def interval(self) -> Interval:
        return wilson_interval(self.chance, self.runs) if self.runs else (self.chance, self.chance)


class Flip(Struct, frozen=True, kw_only=True):
    """If it had seen this one input otherwise, the agent would have chosen as the rescue does."""

    step: int
    index: int
    name: str
    """Of the input."""
    seen: str
    instead: str
    """Its two values, as people read them."""
    played: Action
    """The agent's own action there."""
    steps_ago: int | None = None
    """When the input had that other value, or None if it was seen elsewhere in play."""


class Rescue(Struct, frozen=True, kw_only=True):
    """One change, or two, with which the episode meets its goal under the same luck."""

    kind: Kind
    changes: tuple[Change, ...]
    actions: tuple[Action, ...]
    """Of the whole changed episode."""
    total: float = field(name="return")
    ending: str
    """Empty if it was played only as far as its goal, as in an Atari game."""
    chance: float | None
    """Of meeting the goal under other luck. None if there is none, or it was not measured."""
    chance_without: float | None
    """The agent's own, from the step of the first change."""
    verdict: Verdict | None
    runs: int = 0
    """Each chance rests on at least this many runs. 0 if they are exact."""
    other_luck: OtherLuck = "later"


class Review(Stored, Struct, frozen=True, kw_only=True, dict=True):
    """What would have saved an episode, as `raccer.review` gives it.

    Attributes:
        episode: The episode that was reviewed, without its states and scores.
        goal: The goal as text, such as "landed", "return>=200" or "plays=MAIN@40".
        status: "found", "not-found", "impossible" or "already".
        note: Why there is no rescue, and whether time ran out.
        rescues: The surest, then the smallest. They may hold the same changes. A review of
            many episodes has only the surest.
        stuck_from: The step from which the agent was stuck, if it was.
        flip: The one input that made the agent choose otherwise than the surest rescue.
        curve: The agent's own chance to meet the goal, from some or all of the steps.
        expected_return: What optimal play could expect at the start, if transitions are listed.
        costs: How much expected return each step's action gave up, if transitions are listed.
        luck: How much each step's outcome was above expectation, if transitions are listed.
        trials: The single changes that were tried, with what came of each.
        holds: The lengths of change for which `trials` maps the whole episode, once `complete`.
        no_return: The step from which nothing that was tried met the goal, if anything did.
        complete: Whether the search ran to its end, so that the same seed repeats it.
    """

    FORMAT, VERSION, LIMIT_MB = "raccer-review", 2, 40

    format: str = FORMAT
    version: int = VERSION
    world: WorldName
    agent: AgentName
    action_names: tuple[str, ...]
    action_space: Parts | Pushes | None = None
    """None if it is Discrete."""
    endings: dict[str, bool | None]
    """The world's: True if an ending is good, False if bad, None if neither."""
    settings: Settings
    episode: EpisodeRecord
    goal: str
    status: Status
    note: str = ""
    rescues: tuple[Rescue, ...] = ()
    stuck_from: int | None = None
    flip: Flip | None = None
    curve: tuple[Chance, ...] = ()
    expected_return: float | None = None
    costs: tuple[float, ...] | None = None
    luck: tuple[float, ...] | None = None
    trials: tuple[Trial, ...] = ()
    holds: tuple[int, ...] = (1,)
    no_return: int | None = None
    complete: bool = True

    @property
    def choices(self) -> Choices:
        return self.action_space or Actions(self.action_names)

    @cached_property
    def goal_value(self) -> Goal:
        if (name := self.goal.removeprefix("function ")) != self.goal:
            return Satisfies(name)
        return read_goal(self.endings, self.choices, self.goal)

    def checked(self) -> Self:
        steps, played, choices = self.episode.steps, list(self.episode.actions), self.choices
        choices.check()
        if choices.names != self.action_names:
            raise InputError("its actions' names are not those of its action space")
        self.goal_value  # noqa: B018 (It raises if the goal cannot be read.)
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
            for change in rescue.changes:
                change.choice(choices)
            played += rescue.actions
        played += [self.flip.played] if self.flip else []
        tried = range(not isinstance(choices, Actions), len(choices.names))
        if not all(map(choices.holds, played)) or any(t.action not in tried for t in self.trials):
            raise InputError(f"an action does not fit the choices {', '.join(choices.names)}")
        if not all(0 <= point.chance <= 1 and point.runs >= 0 for point in self.curve):
            raise InputError("a chance is not from 0 to 1")
        marked = [(self.no_return or 1) - 1, self.stuck_from or 0]
        marked += [each.step for each in self.trials] + [each.step for each in self.curve]
        lengths = [*self.holds, *(trial.steps for trial in self.trials)]
        if not all(0 <= step < steps for step in marked) or min(lengths, default=0) < 1:
            raise InputError("its map lies outside the episode")
        counts = {None if each is None else len(each) for each in (self.costs, self.luck)}
        if counts != {None if self.expected_return is None else steps}:
            raise InputError("costs and luck need a number for each step, and an expected return")
        if bool(self.rescues) != (self.status == "found"):
            raise InputError("it has rescues exactly if its status is found")
        return self

    def _fields(self) -> dict[str, Any]:
        fields = super()._fields()
        for change in (each for rescue in fields["rescues"] for each in rescue["changes"]):
            for name in [name for name, value in change.items() if value is None]:
                del change[name]
        return fields | {"settings": stored_settings(self.settings)}

    def __repr__(self) -> str:
        lines = [repr(self.episode), f"Goal {self.goal}: {self.status}. {self.note}".strip()]
        for rescue in self.rescues:
            changes = ", then ".join(change.label(self.choices) for change in rescue.changes)
            lines.append(f"{rescue.kind.capitalize()}: {changes}")
            if rescue.verdict is not None:
                chances = f"{rescue.chance:.2f}, and {rescue.chance_without:.2f} without"
                lines[-1] += f" ({rescue.verdict}: chance {chances})"
        return "\n".join(lines)
