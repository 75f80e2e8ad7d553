"""Which episodes failed, and what a review asks of them if the user does not say."""

import math
import statistics
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, Protocol, Self
from weakref import WeakKeyDictionary

from raccer.core.agent import Agent
from raccer.core.arrays import Floats
from raccer.core.english import counted
from raccer.core.errors import InputError
from raccer.core.goals import Endings, EndsIn, Goal, Lasts, PlaysAt, Returns, met_at_end, read_goal
from raccer.core.jobs import Job, Progress, relayed
from raccer.core.world import World
from raccer.simulate.episodes import LASTING_STEPS, Episode, EpisodeRecord, playing

USUAL_SEEDS = 20
USUAL_STEPS = 20_000
"""Where episodes are very long, fewer of those seeds are played."""
WORST_SHARE = 0.25

GivenGoal = Goal | str | Callable[[Episode], object] | None


class UsualPlay(NamedTuple):
    """The agent's episodes of the first seeds."""

    totals: list[float]
    inputs: list[Floats]

    @property
    def median(self) -> float:
        return float(statistics.median(self.totals))


_USUAL: WeakKeyDictionary[Agent, tuple[World, UsualPlay]] = WeakKeyDictionary()
"""Each agent's, in its latest world."""


def usual_play(world: World, agent: Agent) -> Job[UsualPlay]:
    known = _USUAL.get(agent)
    if known is None or known[0] is not world:
        usual, steps = UsualPlay([], []), 0
        while (seed := len(usual.totals)) < USUAL_SEEDS and steps < USUAL_STEPS:
            episode = yield from relayed(
                playing(world, agent, seed, keep_states=False),
                lambda _: Progress("Watching it play", len(usual.totals), USUAL_SEEDS),
            )
            assert episode.inputs is not None
            usual.totals.append(episode.total)
            usual.inputs.append(episode.inputs)
            steps += episode.steps
        known = _USUAL[agent] = world, usual
    return known[1]


def given_goal(world: World, given: GivenGoal) -> Goal | None:
    if isinstance(given, str) or callable(given):
        return read_goal(world.possible_endings, world.choices, given)
    return given


def goal_for(world: World, agent: Agent, episode: EpisodeRecord, given: GivenGoal) -> Job[Goal]:
    """By default to last, to end well or, failing those, a better return."""
    if (goal := given_goal(world, given)) is not None:
        if isinstance(goal, PlaysAt) and goal.step >= episode.steps:
            raise InputError(
                f"Step {goal.step} is past the end of the episode of seed {episode.seed}, which "
                f"has {counted(episode.steps, 'step')}: 0 to {episode.steps - 1}."
            )
        return goal
    endings = world.possible_endings
    good = tuple(name for name, is_good in endings.items() if is_good)
    fell = world.traits.survival and endings.get(episode.ending) is False
    if fell or episode.ending == world.setback:
        return Lasts(episode.steps + LASTING_STEPS)
    if good and episode.ending not in good:
        return EndsIn(good)
    median = Returns((yield from usual_play(world, agent)).median)
    return median if good or episode.total < median.least else Returns(episode.total, strictly=True)


class Ended(Protocol):
    @property
    def ending(self) -> str: ...
    @property
    def total(self) -> float: ...


class Failing(NamedTuple):
    """Tells which episodes are failures. Where no ending is good, those are also the worst."""

    endings: Endings
    bar: float | None = None
    """A return up to this is among the worst. Infinite if all tied, so that there is no rate."""

    @classmethod
    def of(cls, world: World, episodes: Sequence[Ended]) -> Self:
        endings = world.possible_endings
        if any(endings.values()) or not episodes:
            return cls(endings)
        totals = sorted(episode.total for episode in episodes)
        below_best = [total for total in totals if total < Returns(totals[-1]).least]
        worst = below_best[: math.ceil(WORST_SHARE * len(totals))]
        return cls(endings, Returns(worst[-1], strictly=True).least if worst else math.inf)

    @property
    def has_rate(self) -> bool:
        return self.bar != math.inf

    def holds(self, episode: Ended) -> bool:
        rating = self.endings.get(episode.ending)
        return not rating if self.bar is None else rating is False or episode.total <= self.bar


def failures(
    world: World, episodes: Sequence[EpisodeRecord], given: GivenGoal = None
) -> list[EpisodeRecord]:
    """Those that may miss the goal or, without one, that are `Failing`."""
    if (goal := given_goal(world, given)) is None:
        return list(filter(Failing.of(world, episodes).holds, episodes))
    if isinstance(goal, PlaysAt):
        reach_it = [each for each in episodes if each.steps > goal.step]
        if episodes and not reach_it:
            raise InputError(f"Step {goal.step} is past the end of every one of these episodes.")
        return reach_it
    endings = world.possible_endings
    return [
        each
        for each in episodes
        if each.setbacks or not met_at_end(goal, endings, each.ending, each.total, each.steps)
    ]


def worst_first(world: World, episodes: Iterable[EpisodeRecord]) -> list[EpisodeRecord]:
    """Bad endings before the others, each by rising return."""
    endings = world.possible_endings
    return sorted(episodes, key=lambda e: (endings.get(e.ending) is not False, e.total, e.seed))
