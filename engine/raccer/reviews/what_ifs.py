"""Changed versions of one episode, played in lockstep, and what came of those that were tried."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from itertools import cycle, islice
from typing import NamedTuple

from raccer.core.agent import memory_key
from raccer.core.choices import Action, Choice, Pushes
from raccer.core.goals import Goal, Lasts, PlaysAt, Satisfies, met_at_end
from raccer.core.jobs import Pace, Work
from raccer.documents.reviews import Trial
from raccer.simulate.branches import Branch, Simulator
from raccer.simulate.episodes import (
    Episode,
    EpisodeRecord,
    StatesOnDemand,
    beginning,
    ends_alike,
    played_differently,
)
from raccer.simulate.look_alikes import played_to

LOCKSTEP = 16
CHECKPOINTS = 128
REMEMBERED_FUTURES = 50_000
FIRST_CYCLE_CHECK = 8
"""Steps after its last change at which a run with no time limit is first watched for a cycle."""


class Hold(NamedTuple):
    """A `Change`, by its choice. One of no steps only hands the episode to the agent."""

    step: int
    choice: Choice
    steps: int = 1

    @property
    def end(self) -> int:
        return self.step + self.steps


Holds = tuple[Hold, ...]


def hands_off(step: int) -> Holds:
    return (Hold(step, 0, 0),)


class Line(NamedTuple):
    holds: Holds
    luck: int | None = None
    """The seed of the draws from the first change on, or None for the same luck."""
    look_alike: int | None = None
    """The seed of an episode that looked the same until then, to be played in its place."""
    whole: bool = False
    """Whether it goes on to its end when it has lasted long enough."""


class Actions(NamedTuple):
    """Those of a line from its first change on. Lines that merge share the rest."""

    first: int
    own: list[Action]
    end: int
    """The step at which the line ends."""
    rest: "Actions | None" = None

    def between(self, step: int, end: int) -> list[Action]:
        found: list[Action] = []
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


@dataclass(slots=True)
class _Runner:
    line: Line
    branch: Branch
    held: dict[int, Choice]
    setbacks: int
    actions: list[Action] = field(default_factory=list)
    rewards: list[float] = field(default_factory=list)
    passed: list[tuple[Hashable, float]] = field(default_factory=list)
    """The key and the return so far, at each step since the last change."""
    met: bool = False
    """Whether a goal that is decided at a step was met there."""
    landmark: tuple[int, bytes, Hashable] | None = None
    """A step that it may come back to, with the observation and the situation there."""

    def played(self, rest: Actions | None = None) -> Actions:
        first = self.line.holds[0].step
        end = first + len(self.actions) if rest is None else rest.end
        return Actions(first, self.actions, end, rest)


class WhatIfs:
    def __init__(self, simulator: Simulator, episode: EpisodeRecord, goal: Goal) -> None:
        self.simulator, self.episode, self.goal = simulator, episode, goal
        self.world, self.endings = simulator.world, simulator.world.possible_endings
        self.pace = Pace()
        self.steps_simulated = 0
        self.first_draw: int | None = None
        """The episode's first step that drew from a generator within reach."""
        self.drew = simulator.agent.sampled or isinstance(self.world.choices, Pushes)
        """Whether other luck would change a draw of anything that was played so far."""
        self.horizon = self.world.horizon
        """Every change is over by this step."""
        if isinstance(goal, PlaysAt | Lasts):
            self.horizon = min(self.horizon, goal.step - isinstance(goal, Lasts))
        self._is_quiet = not self.drew
        self._merges = self.world.deterministic or self.world.lists_outcomes
        self._merges &= not isinstance(goal, Satisfies | Lasts) and simulator.is_discrete
        self._may_cycle = self.horizon == self.world.horizon and not self.world.time_limit
        self._stride = -(-episode.steps // CHECKPOINTS)
        self._checkpoints: list[Branch] = []
        self._futures: dict[Hashable, tuple[Run, float]] = {}

    @property
    def cost(self) -> int:
        """Of all that was simulated. Budgets count this, so that results repeat on any machine."""
        return self.steps_simulated * self.world.traits.step_cost

    def retracing(self, visit: Callable[[Branch], object]) -> Work[bool]:
        """Lay checkpoints along the episode, and visit each of its steps. Does it meet the goal?"""
        episode, goal = self.episode, self.goal
        branch, met = beginning(self.simulator, episode), False
        rollout = branch.rollout
        for step, action in enumerate(episode.actions):
            if rollout.ending:
                raise played_differently(self.world)
            if step % self._stride == 0:
                self._checkpoints.append(branch.fork())
            if isinstance(goal, PlaysAt) and step == goal.step:
                met = self.plays_target(branch)
            visit(branch)
            branch.play(action)
            if rollout.drew and self.first_draw is None:
                self.first_draw, self.drew = step, True
            if self.pace.due():
                yield
        visit(branch)
        if not ends_alike(rollout, episode):
            raise played_differently(self.world)
        runner = _Runner(Line(hands_off(episode.steps)), branch, {}, 0, met=met)
        return self._ended(runner, episode.ending, episode.total).met

    def branch_at(self, step: int) -> Work[Branch]:
        """The caller's own copy of the episode as it stood before this step."""
        branch = self._checkpoints[step // self._stride].fork()
        for action in self.episode.actions[branch.rollout.steps : step]:
            branch.play(action)
            self.steps_simulated += 1
            if self.pace.due():
                yield
        return branch

    def plays_target(self, branch: Branch) -> bool:
        assert isinstance(self.goal, PlaysAt)
        return bool(self.goal.target.met([branch.decision.action])[0])

    def whole_actions(self, run: Run) -> tuple[Action, ...]:
        first = run.actions.first
        return (*self.episode.actions[:first], *run.actions.between(first, run.actions.end))

    def running(
        self, lines: Iterable[Line], report: Callable[[Line, Run | None], object]
    ) -> Work[None]:
        """Report each line as it ends, with None if it holds an action that a mask forbids."""
        simulator, waiting, runners = self.simulator, deque(lines), list[_Runner]()
        # With a listed policy there is no call to batch, and each line can use all before it.
        width = LOCKSTEP if simulator.listed_policy is None else 1
        asks_always = simulator.agent.remembers or not simulator.is_discrete
        origin: Branch | None = None
        while waiting or runners:
            while waiting and len(runners) < width:
                line = waiting.popleft()
                if origin is None or origin.rollout.steps != line.holds[0].step:
                    origin = yield from self.branch_at(line.holds[0].step)
                branch = yield from self._forking(origin, line)
                held = {step: h.choice for h in line.holds for step in range(h.step, h.end)}
                runners.append(_Runner(line, branch, held, branch.rollout.setbacks))
            if width > 1:
                simulator.decide(
                    [
                        r.branch
                        for r in runners
                        if asks_always or r.branch.rollout.steps not in r.held
                    ]
                )
            stepping, runners = runners, []
            for runner in stepping:
                choice = runner.held.pop(runner.branch.rollout.steps, None)
                if choice is not None and not runner.branch.allows(choice):
                    report(runner.line, None)
                elif run := self._advance(runner, choice):
                    self._remember(runner, run)
                    report(runner.line, run)
                else:
                    runners.append(runner)
                if self.pace.due():
                    yield

    def _forking(self, origin: Branch, line: Line) -> Work[Branch]:
        if line.look_alike is None:
            return origin.fork(line.luck)
        actions = self.episode.actions[: origin.rollout.steps]
        rollout = yield from played_to(self.world, line.look_alike, actions, self.pace)
        self.steps_simulated += len(actions)
        # It showed the agent the same, so the agent remembers the same.
        return Branch(self.simulator, rollout, origin.seed, origin.memory).fork(line.luck)

    def _advance(self, runner: _Runner, choice: Choice | None) -> Run | None:
        """Play one step. Gives the run as soon as its fate is known."""
        branch, goal, line = runner.branch, self.goal, runner.line
        rollout = branch.rollout
        if isinstance(goal, PlaysAt) and rollout.steps == goal.step:
            runner.met = self.plays_target(branch)
            if not runner.met or line.luck is not None:
                return Run(runner.met, rollout.total, "", runner.played())
        action, reward = branch.step(choice)
        runner.actions.append(action)
        runner.rewards.append(reward)
        self.steps_simulated += 1
        if isinstance(goal, Lasts):
            if rollout.setbacks > runner.setbacks:
                return self._ended(runner, self.world.setback, rollout.total)
            if rollout.steps >= goal.step and not (line.whole or rollout.ending):
                return Run(True, rollout.total, "", runner.played())
        if rollout.ending:
            return self._ended(runner, rollout.ending, rollout.total)
        if runner.held or runner.met:
            return None
        if self._merges and line.luck is None and (run := self._merged(runner)):
            return run
        return self._cycled(runner) if self._may_cycle and self._is_quiet else None

    def _merged(self, runner: _Runner) -> Run | None:
        """If it has come to where an earlier line has been."""
        rollout = runner.branch.rollout
        if (key := runner.branch.key) is None:
            return None
        if (known := self._futures.get(key)) is None:
            runner.passed.append((key, rollout.total))
            return None
        run, total_there = known
        total, met = rollout.total + run.total - total_there, run.met
        if not isinstance(self.goal, PlaysAt):
            met = met_at_end(self.goal, self.endings, run.ending, total, run.actions.end)
        return Run(met, total, run.ending, runner.played(run.actions))

    def _cycled(self, runner: _Runner) -> Run | None:
        """If it is back where it was and nothing is drawn, it goes round until it is cut off."""
        branch, free = runner.branch, runner.branch.rollout.steps - runner.line.holds[-1].end
        rollout = branch.rollout
        if rollout.drew or free < FIRST_CYCLE_CHECK:
            return None
        seen = rollout.observation.tobytes()
        if free & (free - 1) == 0:  # Brent's method: a new landmark at each power of two.
            runner.landmark = rollout.steps, seen, self._situation(branch)
        elif runner.landmark is not None and runner.landmark[1] == seen:
            (step, _, situation), runner.landmark = runner.landmark, None
            if situation == self._situation(branch):
                period, left = rollout.steps - step, self.horizon - rollout.steps
                rewards = list(islice(cycle(runner.rewards[-period:]), left))
                runner.actions += islice(cycle(runner.actions[-period:]), left)
                runner.rewards += rewards
                return self._ended(runner, self.world.timeout, rollout.total + sum(rewards))
        return None

    def _situation(self, branch: Branch) -> Hashable:
        return self.world.identity(branch.rollout.state), memory_key(branch.memory)

    def _remember(self, runner: _Runner, run: Run) -> None:
        self.drew |= runner.branch.rollout.drew
        if len(self._futures) > REMEMBERED_FUTURES:
            self._futures.clear()
        for key, total in runner.passed:
            self._futures[key] = run, total

    def _ended(self, runner: _Runner, ending: str, total: float) -> Run:
        played, goal = runner.played(), self.goal
        met = runner.met or met_at_end(goal, self.endings, ending, total, played.end)
        if isinstance(goal, Satisfies) and goal.function is not None:
            met = bool(goal.function(self._episode_of(runner, ending, total)))
        return Run(met, float(total), ending, played)

    def _episode_of(self, runner: _Runner, ending: str, total: float) -> Episode:
        episode, line = self.episode, runner.line
        first = line.holds[0].step
        actions = (*episode.actions[:first], *runner.actions)
        start = self._checkpoints[0]
        if line.look_alike is not None:
            start = self.simulator.start(line.look_alike)
        return Episode(
            seed=episode.seed,
            actions=actions,
            total=float(total),
            ending=ending,
            start=episode.start,
            given=min(episode.given, first),
            from_state=episode.from_state,
            rewards=(*episode.rewards[:first], *map(float, runner.rewards)),
            states=StatesOnDemand(start, actions, {first: line.luck}),
        )


class Fate(NamedTuple):
    total: float
    ending: str
    steps: int
    rescue: Run | None
    """The whole run is kept only if it met the goal."""


Rank = tuple[float, float, int, str]


class Trials:
    """The changes that were tried under the same luck, each simulated only once."""

    def __init__(self, what_ifs: WhatIfs, longest: int) -> None:
        self._what_ifs, self._episode, self.longest = what_ifs, what_ifs.episode, longest
        self._choices, self.horizon = what_ifs.simulator.choices, what_ifs.horizon
        self.choices = range(not what_ifs.simulator.is_discrete, len(self._choices.names))
        """Those that can change something."""
        self.starts = min(self._episode.steps, self.horizon)
        """A first change begins before this step."""
        self.fates: dict[Holds, Fate | None] = {}
        """None for a change that the agent's action mask forbids."""
        self.rescues: dict[Holds, Run] = {}
        self.map: list[Trial] = []
        self.no_return: int | None = None
        self.least_single: tuple[int, int] | None = None
        """The steps and the negated first step of the smallest rescue that is one change."""
        self._known: dict[Holds, Fate | None] = {}
        self._wholes: dict[Holds, Run] = {}

    def singles(self, length: int, steps: Iterable[int]) -> list[Holds]:
        """Each choice, held from each of these steps, as far as such a change is allowed."""
        holds = (Hold(step, choice, length) for step in steps for choice in self.choices)
        return [(hold,) for hold in holds if self.allows(hold)]

    def allows(self, hold: Hold) -> bool:
        fits = 0 <= hold.step < self.starts and hold.end <= self.horizon
        return fits and 1 <= hold.steps <= self.longest

    def trying(self, candidates: Iterable[Holds]) -> Work[None]:
        waiting: dict[Holds, list[Holds]] = defaultdict(list)
        for holds in candidates:
            if holds in self.fates:
                continue
            if (shortest := self._shortest_form(holds)) is None:
                episode = self._episode
                self._record(holds, Fate(episode.total, episode.ending, episode.steps, None))
            elif shortest in self._known:
                self._record(holds, self._known[shortest])
            elif holds not in waiting[shortest]:
                waiting[shortest].append(holds)

        def report(line: Line, run: Run | None) -> None:
            fate = run and Fate(run.total, run.ending, run.actions.end, run if run.met else None)
            self._known[line.holds] = fate
            if run is not None and len(line.holds) == 1:
                self._extend(line.holds[0], run, fate)
            for holds in waiting[line.holds]:
                self._record(holds, fate)

        yield from self._what_ifs.running(map(Line, waiting), report)
        if self._what_ifs.pace.due():
            yield

    def _changes_nothing(self, choice: Choice, played: Action) -> bool:
        return self._choices.action(choice, played) == played

    def _shortest_form(self, holds: Holds) -> Holds | None:
        """Without the steps at its start that repeat the episode. None if it changes nothing."""
        episode = self._episode
        given_in_parts = holds[0].step < episode.given and not self._what_ifs.simulator.is_discrete
        if len(holds) > 1 or given_in_parts:
            return holds
        (hold,), played = holds, episode.actions
        step, end = hold.step, min(hold.end, len(played))
        while step < end - 1 and self._changes_nothing(hold.choice, played[step]):
            step += 1
        if self._changes_nothing(hold.choice, played[step]) and end >= episode.given:
            return None
        return (Hold(step, hold.choice, hold.end - step),)

    def _extend(self, hold: Hold, run: Run, fate: Fate | None) -> None:
        """A longer hold gives the same run for as long as the agent went on with that choice."""
        following = iter(run.actions.between(hold.end, hold.step + self.longest))
        for length in range(hold.steps + 1, self.longest + 1):
            action = next(following, None)
            if action is not None and not self._changes_nothing(hold.choice, action):
                break
            self._known[(hold._replace(steps=length),)] = fate

    def _record(self, holds: Holds, fate: Fate | None) -> None:
        self.fates[holds] = fate
        if fate is None:
            return
        first, met = holds[0], fate.rescue is not None
        if len(holds) == 1 and isinstance(first.choice, int):
            trial = Trial(first.step, first.choice, first.steps, met, fate.total, fate.ending)
            self.map.append(trial)
        if fate.rescue is None:
            return
        # A hold ends with its episode.
        holds = tuple(
            hold._replace(steps=min(hold.end, fate.steps) - hold.step)
            for hold in holds
            if hold.step < fate.steps
        )
        self.rescues[holds] = fate.rescue
        self.no_return = max(self.no_return or 0, first.step + 1)
        if len(holds) == 1:
            rank = (holds[0].steps, -first.step)
            self.least_single = min(self.least_single or rank, rank)

    def candidates(self) -> list[Holds]:
        """The rescues: pairs count only if no single change is one."""
        return [holds for holds in self.rescues if len(holds) == 1] or list(self.rescues)

    def completing(self, rescues: Iterable[Holds]) -> Work[None]:
        """Play to their ends those that stopped when they had lasted. A game is too long."""
        stopped = [h for h in rescues if not self.rescues[h].ending and h not in self._wholes]
        if not self._what_ifs.world.setback:
            yield from self._what_ifs.running(
                (Line(holds, whole=True) for holds in stopped),
                lambda line, run: run and self._wholes.setdefault(line.holds, run),
            )

    def whole(self, holds: Holds) -> Run:
        return self._wholes.get(holds) or self.rescues[holds]

    def size(self, holds: Holds) -> float:
        """The steps held, which in a Box count by their largest offset."""
        choices = self._choices
        if isinstance(choices, Pushes):
            return sum(hold.steps * choices.size(hold.choice) for hold in holds)
        return sum(hold.steps for hold in holds)

    def smallness(self, holds: Holds) -> tuple[float, int, float, str]:
        """Orders rescues by least size, then latest, then highest return."""
        total = round(self.rescues[holds].total, 9)
        return self.size(holds), -holds[0].step, -total, str(holds)

    def rank(self, holds: Holds) -> Rank:
        """Orders equally sure rescues by highest return, then least size, then earliest."""
        return -round(self.rescues[holds].total, 9), self.size(holds), holds[0].step, str(holds)

    def final_rank(self, holds: Holds) -> tuple[bool, float, Rank]:
        """Where the goal is to last, by the whole episode, and first whether that ends well."""
        run = self.whole(holds)
        ends_well = bool(self._what_ifs.endings.get(run.ending))
        lasting = isinstance(self._what_ifs.goal, Lasts)
        return lasting and not ends_well, -round(run.total, 9), self.rank(holds)
