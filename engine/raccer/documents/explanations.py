"""An explanation as versioned JSON."""

from collections.abc import Iterator
from typing import Any, Self

from msgspec import Struct
from msgspec.structs import force_setattr, replace

from raccer.core.choices import Action, Actions, Choices, Parts, Pushes
from raccer.core.errors import InputError
from raccer.core.goals import Plays, Target
from raccer.core.settings import SETTINGS, Settings, as_stored
from raccer.core.world import EpisodeState, Numbers, State
from raccer.documents.questions import AgentName, WorldName, goal_of, own_text, target_text
from raccer.documents.results import Alternative, Result, gives_by_name
from raccer.documents.stored import Stored, as_text


class Explanation(Stored, Struct, frozen=True, kw_only=True, dict=True):
    """A question and each method's result: all that it takes to show them again."""

    FORMAT, VERSION, LIMIT_MB = "raccer-explanation", 3, 40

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
        force_setattr(self, "version", self.VERSION)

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

    def _answers(self) -> Iterator[Result | Alternative]:
        for result in self.results:
            yield result
            yield from result.alternatives

    def __str__(self) -> str:
        return as_text(self)

    def checked(self) -> Self:
        return replace(self, settings=as_stored(self.settings))

    def _fields(self) -> dict[str, Any]:
        fields = super()._fields()
        _leave_out(fields, observation=(), episode=None, step=None, parts=None, own_action=None)
        for result in fields["results"]:
            _leave_out(result, observation=(), advice="", gives=gives_by_name(result["method"]))
            _leave_out(result, runs=None, unfinished=False)
        return fields


def _leave_out(fields: dict[str, Any], **implied: object) -> None:
    for name, value in implied.items():
        if fields[name] == value:
            del fields[name]
