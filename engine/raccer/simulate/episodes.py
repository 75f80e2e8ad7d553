"""The episode of a seed, as it was or with changes."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from numbers import Integral
from typing import Any, Self, overload

import numpy as np
from msgspec import Struct, field

from raccer.core.agent import Agent, Memory
from raccer.core.arrays import Floats
from raccer.core.choices import Action, Choice, Choices, Parts, Pushes
from raccer.core.english import counted
from raccer.core.errors import InputError
from raccer.core.jobs import Job, Pace, Progress
from raccer.core.rollouts import Rollout
from raccer.core.world import EpisodeState, Numbers, State, World
from raccer.simulate.branches import Branch, Simulator

MAX_SEED = 2**32 - 1
LASTING_STEPS = 100
"""How long an episode must go on after its failure, where the task is to keep going."""


class EpisodeRecord(Struct, frozen=True, kw_only=True):
    """All that it takes to play an episode again. `Episode` describes the fields."""

    seed: int
    actions: tuple[Action, ...]
    total: float = field(name="return")
    ending: str
    start: Numbers
    given: int = 0
    from_state: bool = False
    rewards: tuple[float, ...]
    setbacks: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        if not 0 <= self.seed <= MAX_SEED:
            raise InputError(f"the seed {self.seed} is not one of 0 to {MAX_SEED}")
        if not 0 <= self.given <= self.steps == len(self.rewards) > 0:
            raise InputError("an episode needs a step, a reward for each, and no more given ones")

    @property
    def steps(self) -> int:
        return len(self.actions)

    @property
    def given_start(self) -> Numbers | None:
        """With the seed, what `Simulator.start` takes."""
        return self.start if self.from_state else None

    def record(self) -> "EpisodeRecord":
        """Without the states, scores and inputs."""
        fields = EpisodeRecord.__struct_fields__
        return EpisodeRecord(**{name: getattr(self, name) for name in fields})

    def __repr__(self) -> str:
        return (
            f"Episode of seed {self.seed}: {self.ending} after {counted(self.steps, 'step')}, "
            f"return {self.total:.6g}"
        )


class Episode(EpisodeRecord, frozen=True, kw_only=True, eq=False):
    """One episode, as `raccer.play` gives it.

    Attributes:
        seed: The seed of its reset and its draws.
        actions: What was played at each step: an index, or a tuple of numbers. Steps count from 0.
        steps: How many steps it lasted.
        total: Its return, undiscounted.
        ending: How it ended, such as "goal", "crashed" or "time limit".
        start: Its first state.
        given: How many of the first actions were given, and not the agent's.
        from_state: Whether `start` was given, and not drawn from the seed.
        rewards: The reward of each step.
        setbacks: The steps at which it lost a life or a point, in an Atari game.
        states: The state in which each action was played, and then the last state.
        scores: The agent's scores, of shape (steps, choices), or None if it was not asked.
        inputs: What the agent saw in each of `states`, by the world's `inputs.names`.
    """

    states: Sequence[Numbers]
    scores: Floats | None = None
    inputs: Floats | None = None


class Change(Struct, frozen=True):
    """For `steps` steps from `step`: hold an action, add an offset, or hold a part at a value."""

    step: int
    action: int | None = None
    steps: int = 1
    offset: tuple[float, ...] | None = None
    part: int | None = None
    value: int | None = None

    @classmethod
    def of(cls, choices: Choices, step: int, choice: Choice, steps: int = 1) -> Self:
        if isinstance(choices, Pushes):
            return cls(step, steps=steps, offset=choices.offset(choice))
        assert isinstance(choice, int)
        if isinstance(choices, Parts):
            part, value = choices.settings[choice - 1]
            return cls(step, steps=steps, part=part, value=value)
        return cls(step, choice, steps)

    def choice(self, choices: Choices) -> Choice:
        """Raises an InputError if it does not fit them."""
        if isinstance(choices, Pushes):
            if self.offset is not None:
                return choices.offset(self.offset)
        elif isinstance(choices, Parts):
            if self.part is not None and self.value is not None:
                return choices.choice(self.part, self.value)
        elif self.action is not None and self.action in range(len(choices.names)):
            return self.action
        raise InputError(f"a change is none of {', '.join(choices.names)}")

    @property
    def end(self) -> int:
        """The first step after it."""
        return self.step + self.steps

    def label(self, choices: Choices) -> str:
        """As in "MAIN ×12 from step 152" or "more left hip, +0.6, at step 91"."""
        when = "at" if self.steps == 1 else f"×{self.steps} from"
        what = choices.label(self.choice(choices))
        return f"{what}{',' * (',' in what)} {when} step {self.step}"


class States(Sequence[State]):
    """A replayed world's state is its whole history, so states share the prefixes they can."""

    def __init__(self, seed: int, agent: str) -> None:
        self._seed, self._agent = seed, agent
        self._longest: list[State] = []
        self._prefixes: list[tuple[int, int, Memory]] = []

    def append(self, state: State, memory: Memory = None) -> None:
        if self._longest and state[: len(self._longest[-1])] == self._longest[-1]:
            self._longest.pop()
        self._longest.append(state)
        self._prefixes.append((len(self._longest) - 1, len(state), memory))

    def __len__(self) -> int:
        return len(self._prefixes)

    @overload
    def __getitem__(self, step: int) -> State: ...
    @overload
    def __getitem__(self, step: slice) -> list[State]: ...
    def __getitem__(self, step: int | slice) -> State | list[State]:
        if isinstance(step, slice):
            return [self[each] for each in range(len(self))[step]]
        index, length, memory = self._prefixes[step]
        numbers = self._longest[index][:length]
        return EpisodeState(numbers, self._seed, step % len(self), self._agent, memory)


class StatesOnDemand(Sequence[State]):
    """States cost more than steps and are rarely looked at, so they are played again if so."""

    def __init__(
        self, start: Branch, actions: Sequence[Action], luck: Mapping[int, int | None] | None = None
    ) -> None:
        """`luck` gives the steps at which other luck begins."""
        self._start, self._actions, self._luck = start, actions, luck or {}

    @cached_property
    def _states(self) -> States:
        branch, states = self._start.fork(), States(self._start.seed, self._start.state.agent)
        states.append(branch.rollout.state, branch.memory)
        for step, action in enumerate(self._actions):
            if step in self._luck:
                branch = branch.fork(self._luck[step])
            branch.play(action)
            states.append(branch.rollout.state, branch.memory)
        return states

    def __len__(self) -> int:
        return len(self._actions) + 1

    def __getitem__(self, step: Any) -> Any:
        return self._states[step]


def checked_seed(seed: object) -> int:
    if not isinstance(seed, Integral) or not 0 <= int(seed) <= MAX_SEED:
        raise InputError(f"An episode's seed is a whole number from 0 to {MAX_SEED}, not {seed!r}.")
    return int(seed)


def playing(
    world: World,
    agent: Agent,
    seed: int,
    state: State | None = None,
    choices: Sequence[Choice] = (),
    *,
    to_setback_from: int | None = None,
    most_steps: float = math.inf,
    keep_states: bool = True,
) -> Job[Episode]:
    """The given choices first, then the agent's own actions.

    It plays to the end or, if asked, to the first life or point that is lost from a step on.
    """
    start = Simulator(world, agent).start(checked_seed(seed), state)
    episode = yield from _playing(
        start,
        held=dict(enumerate(choices)),
        given=len(choices),
        from_state=state is not None,
        to_setback_from=to_setback_from,
        most_steps=most_steps,
        keep_states=keep_states,
    )
    return episode


def playing_changed(
    world: World, agent: Agent, episode: EpisodeRecord, changes: Sequence[Change]
) -> Job[Episode]:
    """The episode with these changes, under the same luck."""
    first, is_part = changes[0].step, episode.ending == world.setback
    return _playing(
        beginning(Simulator(world, agent), episode),
        played=episode.actions[:first],
        held={step: c.choice(world.choices) for c in changes for step in range(c.step, c.end)},
        given=min(episode.given, first),
        from_state=episode.from_state,
        to_setback_from=first if is_part else None,
        most_steps=episode.steps + LASTING_STEPS if is_part else math.inf,
    )


def replaying(
    world: World,
    agent: Agent | None,
    episode: EpisodeRecord,
    actions: Sequence[Action] | None = None,
) -> Job[Episode]:
    """The states of a stored episode, or of a rescue's `actions`. An agent adds its scores."""
    played = episode.actions if actions is None else tuple(actions)
    again = yield from _playing(
        beginning(Simulator(world, agent or _NOBODY), episode),
        played=played,
        given=min(episode.given, len(played)),
        from_state=episode.from_state,
        to_setback_from=len(played) - 1 if episode.ending == world.setback else None,
        most_steps=len(played),
    )
    if again.actions != played or (actions is None and not ends_alike(again, episode)):
        raise played_differently(world)
    return again


def _no_policy(observations: object) -> Floats:
    raise NotImplementedError


_NOBODY = Agent("", "", "", _no_policy)
"""Stands in where only recorded actions are played."""


def beginning(simulator: Simulator, episode: EpisodeRecord) -> Branch:
    """The episode before its first step, if it can be one of this world."""
    world = simulator.world
    start = world.read_state(episode.start) if episode.from_state else None
    branch = simulator.start(episode.seed, start)
    state = branch.rollout.state
    same_start = len(state) == len(episode.start) and np.allclose(state, episode.start)
    if not (same_start and all(map(world.choices.holds, episode.actions))):
        raise played_differently(world)
    return branch


def ends_alike(again: EpisodeRecord | Rollout, episode: EpisodeRecord) -> bool:
    same_return = np.isclose(again.total, episode.total, rtol=1e-4, atol=1e-4)
    lost_there = episode.steps - 1 in episode.setbacks
    same_ending = again.ending == episode.ending or lost_there
    return again.steps == episode.steps and same_ending and bool(same_return)


def played_differently(world: World) -> InputError:
    return InputError(
        f"This episode's seed and actions play out differently in {world.name}. It was played in "
        "another world, or with other arguments or another version of this one."
    )


def _playing(
    branch: Branch,
    *,
    played: Sequence[Action] = (),
    held: Mapping[int, Choice] | None = None,
    given: int,
    from_state: bool,
    to_setback_from: int | None,
    most_steps: float = math.inf,
    keep_states: bool = True,
) -> Job[Episode]:
    world, agent, rollout = branch.simulator.world, branch.simulator.agent, branch.rollout
    start, states, pace = branch.fork(), States(branch.seed, agent.checksum), Pace()
    actions, rewards, scores, inputs, setbacks = [], [], [], [], list[int]()
    ending, held, read = rollout.ending, held or {}, world.inputs.read
    while True:
        inputs.append(read(rollout.observation))
        if keep_states:
            states.append(rollout.state, branch.memory)
        if ending or (step := rollout.steps) >= most_steps:
            break
        if pace.due():
            yield Progress("Playing", step, world.horizon)
        if agent is not _NOBODY:
            scores.append(branch.decision.scores)
        action, reward = (
            branch.play(played[step]) if step < len(played) else branch.step(held.get(step))
        )
        actions.append(action)
        rewards.append(float(reward))
        ending = rollout.ending
        if rollout.setbacks > len(setbacks):
            setbacks.append(step)
            if to_setback_from is not None and step >= to_setback_from:
                ending = world.setback
    if not actions:
        raise InputError("The episode is already over in this state.")
    if given > len(actions):
        raise InputError(
            f"The actions outlast the episode: {given:,} were given, but it ends "
            f"({ending}) after {counted(len(actions), 'step')}."
        )
    if not np.isfinite(rollout.total):
        raise InputError(
            f"{world.name} gave a reward that is not finite, with the seed {branch.seed}."
        )
    return Episode(
        seed=branch.seed,
        actions=tuple(actions),
        total=float(rollout.total),
        ending=ending,
        start=tuple(start.rollout.state),
        given=given,
        from_state=from_state,
        rewards=tuple(rewards),
        setbacks=tuple(setbacks),
        states=states if keep_states else StatesOnDemand(start, actions),
        scores=np.array(scores) if scores else None,
        inputs=np.array(inputs),
    )
