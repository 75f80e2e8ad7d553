"""The goal of a review: read from text, given as a function, or chosen by default."""

import math
import re
import statistics
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from weakref import WeakKeyDictionary

import numpy as np

from raccer.core.agent import Agent
from raccer.core.english import counted
from raccer.core.errors import InputError
from raccer.core.jobs import Job, Pace, Progress
from raccer.core.world import World
from raccer.reviews.tests import EndsIn, Plays, ReturnAtLeast, Transitions
from raccer.simulate.episodes import Episode, EpisodeRecord

MEDIAN_SEEDS = 20
_MEDIANS: WeakKeyDictionary[Agent, tuple[World, float]] = WeakKeyDictionary()
"""Each agent's median return in its latest world."""

GoalFunction = Callable[[Episode], object]
GivenGoal = str | GoalFunction | None


@dataclass(frozen=True)
class EpisodeGoal:
    text: str
    """As `read_goal` reads it, unless it is a function."""
    test: EndsIn | ReturnAtLeast | Plays | GoalFunction
    step: int | None = None
    """For `Plays`: the step at which the agent chooses."""

    def met_at_end(self, ending: str, total: float) -> bool:
        """False for a goal that an ending and a return do not decide."""
        if not isinstance(self.test, EndsIn | ReturnAtLeast):
            return False
        return bool(self.test.met(Transitions(np.array([-1]), [ending], np.array([total])))[0])


def goal_for(
    world: World, agent: Agent, episode: EpisodeRecord, given: GivenGoal
) -> Job[EpisodeGoal]:
    """By default a good ending or, if it has one or the world names none, the median return."""
    if given is None:
        return default_goal(world, episode) or (yield from median_goal(world, agent))
    goal = read_goal(world, given)
    if goal.step is not None and goal.step >= episode.steps:
        raise InputError(
            f"Step {goal.step} is past the end of the episode of seed {episode.seed}, which has "
            f"{counted(episode.steps, 'step')}: 0 to {episode.steps - 1}."
        )
    return goal


def default_goal(world: World, episode: EpisodeRecord) -> EpisodeGoal | None:
    """A good ending, unless it has one or the world names none."""
    good = tuple(name for name, is_good in world.endings.items() if is_good)
    return (
        EpisodeGoal(" or ".join(good), EndsIn(good))
        if good and episode.ending not in good
        else None
    )


def median_goal(world: World, agent: Agent) -> Job[EpisodeGoal]:
    known = _MEDIANS.get(agent)
    if known is None or known[0] is not world:
        known = _MEDIANS[agent] = world, (yield from _median_return(world, agent))
    return _return_goal(known[1])


def _median_return(world: World, agent: Agent) -> Job[float]:
    pace, rollouts = Pace(), []
    progress = partial(Progress, "Finding the median return", total=MEDIAN_SEEDS)
    for seed in range(MEDIAN_SEEDS):
        rollouts.append(world.rollout(seed))
        if pace.due():
            yield progress(0)
    while going := [rollout for rollout in rollouts if not rollout.ending]:
        actions = agent.scores_in(going).argmax(axis=1).tolist()
        for rollout, action in zip(going, actions, strict=True):
            rollout.step(action)
            if pace.due():
                yield progress(MEDIAN_SEEDS - len(going))
    return float(statistics.median(rollout.total for rollout in rollouts))


def read_goal(world: World, given: str | GoalFunction) -> EpisodeGoal:
    if callable(given):
        return EpisodeGoal(f"function {getattr(given, '__name__', type(given).__name__)}", given)
    text = " ".join(str(given).replace("−", "-").replace("≥", ">=").split())
    if match := re.fullmatch(r"return ?>= ?(.*)", text, re.IGNORECASE):
        return _return_goal(_number(match[1]))
    if match := re.fullmatch(r"plays ?= ?(.+?) ?@ ?([0-9]{1,9})", text, re.IGNORECASE):
        action, step = world.read_action(match[1]), int(match[2])
        return EpisodeGoal(f"plays={world.action_names[action]}@{step}", Plays(action), step)
    known = {_plain(name): name for name in world.endings}
    whole = _plain(text)
    names = [whole] if whole in known else re.split(r" or | ?[,|] ?", whole)
    if not all(name in known for name in names):
        raise InputError(
            f"{given!r} is no goal in {world.name}. A goal is one of its endings "
            f"({', '.join(world.endings)}), return>=R, or plays=ACTION@STEP with steps from 0."
        )
    endings = tuple(known[name] for name in names)
    return EpisodeGoal(" or ".join(endings), EndsIn(endings))


def _plain(name: str) -> str:
    return re.sub("[-_]", " ", name.casefold())


def _number(text: str) -> float:
    try:
        if math.isfinite(number := float(text)):
            return number
    except ValueError:
        pass
    raise InputError(f"The goal return>=R needs a finite number for R, such as 200, not {text!r}.")


def _return_goal(least: float) -> EpisodeGoal:
    return EpisodeGoal(f"return>={repr(least).removesuffix('.0')}", ReturnAtLeast(least))
