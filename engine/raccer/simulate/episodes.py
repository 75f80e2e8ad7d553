"""Play the episode of a seed, as it was or with changes."""

from collections.abc import Iterable, Sequence
from numbers import Integral
from time import perf_counter
from typing import overload

import numpy as np

from raccer.core.agent import Agent
from raccer.core.english import counted
from raccer.core.errors import InputError
from raccer.core.jobs import Job, Progress
from raccer.core.rollouts import Rollout
from raccer.core.world import State, World
from raccer.documents.episodes import MAX_SEED, Episode, EpisodeRecord
from raccer.documents.reviews import Change

SECONDS_BETWEEN_YIELDS = 0.004


class Pace:
    """Tells a job when it is time to yield."""

    def __init__(self) -> None:
        self._next = 0.0

    def due(self) -> bool:
        now = perf_counter()
        if now < self._next:
            return False
        self._next = now + SECONDS_BETWEEN_YIELDS
        return True


class States(Sequence[State]):
    """A replayed world's state is its whole history, so states share the prefixes they can."""

    def __init__(self) -> None:
        self._longest: list[State] = []
        self._prefixes: list[tuple[int, int]] = []

    def append(self, state: State) -> None:
        if self._longest and state[: len(self._longest[-1])] == self._longest[-1]:
            self._longest.pop()
        self._longest.append(state)
        self._prefixes.append((len(self._longest) - 1, len(state)))

    def __len__(self) -> int:
        return len(self._prefixes)

    @overload
    def __getitem__(self, step: int) -> State: ...
    @overload
    def __getitem__(self, step: slice) -> list[State]: ...
    def __getitem__(self, step: int | slice) -> State | list[State]:
        if isinstance(step, slice):
            return [self[each] for each in range(len(self))[step]]
        index, length = self._prefixes[step]
        return self._longest[index][:length]


def checked_seed(seed: object) -> int:
    if not isinstance(seed, Integral) or not 0 <= int(seed) <= MAX_SEED:
        raise InputError(f"An episode's seed is a whole number from 0 to {MAX_SEED}, not {seed!r}.")
    return int(seed)


def playing(
    world: World, agent: Agent, seed: int, state: State | None = None, actions: Sequence[int] = ()
) -> Job[Episode]:
    """The given actions first, then the agent's greedy ones to the end."""
    return _playing(world, agent, checked_seed(seed), state, dict(enumerate(actions)), len(actions))


def playing_line(
    world: World, agent: Agent, episode: EpisodeRecord, changes: Sequence[Change]
) -> Job[Episode]:
    """The episode with these changes, under the same luck."""
    forced = dict(enumerate(episode.actions[: changes[0].step]))
    given = min(episode.given, len(forced))
    for change in changes:
        forced |= dict.fromkeys(range(change.step, change.end), change.action)
    return _playing(world, agent, episode.seed, episode.given_start, forced, given)


def replaying(
    world: World, agent: Agent | None, episode: EpisodeRecord, actions: Sequence[int] | None = None
) -> Job[Episode]:
    """The states of a stored episode, or of a rescue's `actions`. An agent adds its scores."""
    beginning(world, episode)
    played = episode.actions if actions is None else tuple(actions)
    forced, given = dict(enumerate(played)), min(episode.given, len(played))
    again = yield from _playing(world, agent, episode.seed, episode.given_start, forced, given)
    if again.actions != played or (actions is None and not ends_alike(again, episode)):
        raise played_differently(world)
    return again


def beginning(world: World, episode: EpisodeRecord) -> Rollout:
    """The episode before its first step, if it can be one of this world."""
    start = world.read_state(episode.start) if episode.from_state else None
    rollout = world.rollout(episode.seed, start)
    same_start = len(rollout.state) == len(episode.start) and np.allclose(
        rollout.state, episode.start
    )
    if not same_start or max(episode.actions) >= len(world.action_names):
        raise played_differently(world)
    return rollout


def ends_alike(again: EpisodeRecord | Rollout, episode: EpisodeRecord) -> bool:
    same_return = np.isclose(again.total, episode.total, rtol=1e-4, atol=1e-4)
    return (again.steps, again.ending) == (episode.steps, episode.ending) and bool(same_return)


def played_differently(world: World) -> InputError:
    return InputError(
        f"This episode's seed and actions play out differently in {world.name}. It was played in "
        "another world, or with other arguments or another version of this one."
    )


def _playing(
    world: World,
    agent: Agent | None,
    seed: int,
    state: State | None,
    forced: dict[int, int],
    given: int,
) -> Job[Episode]:
    rollout, pace = world.rollout(seed, state), Pace()
    states, scores, actions, rewards = States(), [], [], []
    states.append(rollout.state)
    while not rollout.ending:
        if pace.due():
            yield Progress("Playing", rollout.steps, world.time_limit)
        if agent is not None:
            scores.append(agent.scores_in([rollout])[0])
        elif rollout.steps not in forced:
            raise played_differently(world)
        action = forced.get(rollout.steps)
        actions.append(int(scores[-1].argmax()) if action is None else action)
        rewards.append(float(rollout.step(actions[-1])))
        states.append(rollout.state)
    if not actions:
        raise InputError("The episode is already over in this state.")
    if given > len(actions):
        raise InputError(
            f"The actions outlast the episode: {given:,} were given, but it ends "
            f"({rollout.ending}) after {counted(len(actions), 'step')}."
        )
    if not np.isfinite(rollout.total):
        raise InputError(f"{world.name} gave a reward that is not finite, with the seed {seed}.")
    return Episode(
        seed=seed,
        actions=tuple(actions),
        total=float(rollout.total),
        ending=rollout.ending,
        start=states[0],
        given=given,
        from_state=state is not None,
        rewards=tuple(rewards),
        states=states,
        scores=np.array(scores) if scores else None,
    )


def worst_first(world: World, episodes: Iterable[EpisodeRecord]) -> list[EpisodeRecord]:
    """Bad endings before the others, each by rising return."""
    return sorted(
        episodes, key=lambda e: (world.endings.get(e.ending) is not False, e.total, e.seed)
    )
