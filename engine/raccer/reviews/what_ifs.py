"""Simulate changed versions of one episode, several in lockstep."""

from array import array
from collections import deque
from collections.abc import Callable, Generator, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, TypeAlias, TypeVar

from raccer.core.agent import Agent
from raccer.core.jobs import Pace
from raccer.core.rollouts import Rollout
from raccer.core.world import State, World
from raccer.reviews.goals import EpisodeGoal
from raccer.reviews.tests import Plays
from raccer.simulate.branches import Simulator as Core
from raccer.simulate.episodes import (
    Change,
    Episode,
    EpisodeRecord,
    States,
    beginning,
    ends_alike,
    played_differently,
)

LOCKSTEP = 16
CHECKPOINTS = 32
REMEMBERED_FUTURES = 50_000

T = TypeVar("T")
Work: TypeAlias = Generator[None, None, T]
"""Yields every few milliseconds. The review that drives it keeps the time and reports progress."""

Changes = tuple[Change, ...]


class Line(NamedTuple):
    changes: Changes
    """A change of no steps only hands the episode to the agent at its step."""
    luck: int | None = None
    """The seed of the draws from the first change on, or None for the same luck."""


class Actions(NamedTuple):
    """Those of a line from its first change on. Lines that merge share the rest."""

    first: int
    own: "array[int]"
    end: int
    """The step at which the line ends."""
    rest: "Actions | None" = None

    def between(self, step: int, end: int) -> list[int]:
        found: list[int] = []
        part: Actions | None = self
        while part is not None and step + len(found) < end:
            found += part.own[step + len(found) - part.first : end - part.first]
            part = part.rest
        return found


class Run(NamedTuple):
    """What came of a line."""

    met: bool
    total: float
    ending: str
    actions: Actions
    drew: bool
    """Whether a step took a random number. If none did, other luck would change nothing."""


@dataclass(slots=True)
class _Runner:
    line: Line
    rollout: Rollout
    actions: "array[int]"
    held: dict[int, int]
    rewards: list[float] = field(default_factory=list)
    passed: list[tuple[Hashable, float]] = field(default_factory=list)
    """The key and the return so far, at each step since the last change."""
    chose_goal: bool = False

    def played(self, rest: Actions | None = None) -> Actions:
        end = self.rollout.steps if rest is None else rest.end
        return Actions(self.line.changes[0].step, self.actions, end, rest)


class Simulator:
    def __init__(
        self, world: World, agent: Agent, episode: EpisodeRecord, goal: EpisodeGoal
    ) -> None:
        self.world, self.agent, self.episode, self.goal = world, agent, episode, goal
        self.policy: Mapping[State, int] | None = None
        """The agent's action in every state, where they are listed."""
        self.pace = Pace()
        self.steps_simulated = 0
        self.drew = True
        """Whether the episode itself took a random number."""
        self._stride = -(-episode.steps // CHECKPOINTS)
        self._checkpoints: list[Rollout] = []
        self._futures: dict[Hashable, tuple[Run, float]] = {}
        self.met_at_end = lru_cache(maxsize=1024)(goal.met_at_end)

    def retracing(self) -> Work[bool]:
        """Lay checkpoints along the episode. Tells whether it meets the goal."""
        episode, step = self.episode, self.goal.step
        rollout, met = beginning(Core(self.world, self.agent), episode).rollout, False
        for action in episode.actions:
            if rollout.ending:
                raise played_differently(self.world)
            if rollout.steps % self._stride == 0:
                self._checkpoints.append(rollout.fork())
            if rollout.steps == step:
                met = self.goal.test == Plays(self.choices([rollout])[0])
            rollout.step(action)
            if self.pace.due():
                yield
        if not ends_alike(rollout, episode):
            raise played_differently(self.world)
        self.drew = rollout.drew
        runner = _Runner(Line((Change(episode.steps, 0, 0),)), rollout, array("H"), {})
        return met or self._ended(runner).met

    def rollout_at(self, step: int) -> Work[Rollout]:
        """The caller's own copy of the episode as it stood before this step."""
        rollout = self._checkpoints[step // self._stride].fork()
        for action in self.episode.actions[rollout.steps : step]:
            rollout.step(action)
            self.steps_simulated += 1
            if self.pace.due():
                yield
        return rollout

    def choices(self, rollouts: Sequence[Rollout]) -> list[int]:
        if self.policy is not None:
            return [self.policy[rollout.state] for rollout in rollouts]
        chosen: list[int] = self.agent.scores_in(rollouts).argmax(axis=1).tolist()
        return chosen

    def whole_actions(self, run: Run) -> tuple[int, ...]:
        first = run.actions.first
        return (*self.episode.actions[:first], *run.actions.between(first, run.actions.end))

    def allows(self, rollout: Rollout, action: int) -> bool:
        mask = rollout.action_mask if self.agent.obeys_masks else None
        return mask is None or bool(mask[action])

    def running(
        self, lines: Iterable[Line], report: Callable[[Line, Run | None], object]
    ) -> Work[None]:
        """Report each line as it ends, with None if it holds an action that a mask forbids."""
        waiting, runners = deque(lines), list[_Runner]()
        origin: Rollout | None = None
        while waiting or runners:
            while waiting and len(runners) < LOCKSTEP:
                line = waiting.popleft()
                first = line.changes[0].step
                if line.luck is None:
                    rollout = yield from self.rollout_at(first)
                else:
                    if origin is None or origin.steps != first:
                        origin = yield from self.rollout_at(first)
                    rollout = origin.fork(line.luck)
                held = {step: c.action for c in line.changes for step in range(c.step, c.end)}
                runner = _Runner(line, rollout, array("H"), held)
                if self.policy is None:
                    runners.append(runner)
                else:
                    report(line, (yield from self._running_alone(runner, self.policy)))
            free = [each.rollout for each in runners if each.rollout.steps not in each.held]
            choices = iter(self.choices(free) if free else ())
            stepping, runners = runners, []
            for runner in stepping:
                action = runner.held.pop(runner.rollout.steps, None)
                if action is not None and not self.allows(runner.rollout, action):
                    report(runner.line, None)
                elif run := self._advance(runner, next(choices) if action is None else action):
                    self._remember(runner, run)
                    report(runner.line, run)
                else:
                    runners.append(runner)
                if self.pace.due():
                    yield

    def _running_alone(self, runner: _Runner, policy: Mapping[State, int]) -> Work[Run | None]:
        """With a listed policy there is no call to batch, and each line can use all before it."""
        rollout, run = runner.rollout, None
        while run is None:
            action = runner.held.pop(rollout.steps, None)
            if action is not None and not self.allows(rollout, action):
                return None
            run = self._advance(runner, policy[rollout.state] if action is None else action)
            if self.pace.due():
                yield
        self._remember(runner, run)
        return run

    def _advance(self, runner: _Runner, action: int) -> Run | None:
        """Play one step. Gives the run as soon as its fate is known."""
        rollout, same_luck = runner.rollout, runner.line.luck is None
        if rollout.steps == self.goal.step:
            runner.chose_goal = self.goal.test == Plays(action)
            if not (runner.chose_goal and same_luck):
                return Run(
                    runner.chose_goal,
                    rollout.total,
                    "",
                    runner.played(),
                    rollout.drew,
                )
        runner.rewards.append(rollout.step(action))
        runner.actions.append(action)
        self.steps_simulated += 1
        if rollout.ending:
            return self._ended(runner)
        if runner.held or not same_luck or runner.chose_goal or callable(self.goal.test):
            return None
        if (key := rollout.key) is None:
            return None
        if (known := self._futures.get(key)) is None:
            runner.passed.append((key, rollout.total))
            return None
        run, total_there = known
        total = rollout.total + run.total - total_there
        met = run.met if self.goal.step is not None else self.met_at_end(run.ending, total)
        return Run(met, total, run.ending, runner.played(run.actions), run.drew or rollout.drew)

    def _remember(self, runner: _Runner, run: Run) -> None:
        if len(self._futures) > REMEMBERED_FUTURES:
            self._futures.clear()
        for key, total in runner.passed:
            self._futures[key] = run, total

    def _ended(self, runner: _Runner) -> Run:
        rollout, test = runner.rollout, self.goal.test
        total, episode = float(rollout.total), self.episode
        if callable(test):
            first = runner.line.changes[0].step
            actions = (*episode.actions[:first], *runner.actions)
            changed = Episode(
                seed=episode.seed,
                actions=actions,
                total=total,
                ending=rollout.ending,
                start=episode.start,
                given=min(episode.given, first),
                from_state=episode.from_state,
                rewards=(*episode.rewards[:first], *map(float, runner.rewards)),
                states=_StatesOnDemand(self.world, episode, runner.line, actions),
            )
            met = bool(test(changed))
        else:
            met = runner.chose_goal or self.met_at_end(rollout.ending, total)
        return Run(met, total, rollout.ending, runner.played(), rollout.drew)


@dataclass
class _StatesOnDemand(Sequence[State]):
    """Most goal functions never look at the states, so they are played again for those that do."""

    world: World
    episode: EpisodeRecord
    line: Line
    actions: Sequence[int]

    @cached_property
    def _states(self) -> States:
        rollout, states = (
            self.world.rollout(self.episode.seed, self.episode.given_start),
            States(0, ""),
        )
        states.append(rollout.state)
        for action in self.actions:
            if rollout.steps == self.line.changes[0].step:
                rollout = rollout.fork(self.line.luck)
            rollout.step(action)
            states.append(rollout.state)
        return states

    def __len__(self) -> int:
        return len(self.actions) + 1

    def __getitem__(self, step: Any) -> Any:
        return self._states[step]
