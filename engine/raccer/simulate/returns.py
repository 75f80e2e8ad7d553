"""How well an agent plays, by playing."""

import math
from collections.abc import Sequence
from time import perf_counter
from typing import NamedTuple

import numpy as np

from raccer.core.agent import Agent
from raccer.core.english import counted
from raccer.core.jobs import Job, Pace, Progress
from raccer.core.world import World
from raccer.simulate.branches import Simulator

ENOUGH_EPISODES = 30
MOST_EPISODES = 200
ENOUGH_STEPS = 3_000
"""Beyond enough episodes, steps are counted rather than seconds, so that the figure repeats."""
OVERRUN = 3
"""Those further episodes may take this many times the time limit."""
FIRST_EPISODE_SECONDS = 10.0
"""The first episode may overrun the time limit by this much, so that there is a figure."""


class ReturnEstimate(NamedTuple):
    mean: float
    """NaN if no episode ended in time."""
    deviation: float
    """The standard deviation of one episode's return. NaN with fewer than two episodes."""
    episodes: int

    @classmethod
    def of(cls, returns: Sequence[float]) -> "ReturnEstimate":
        mean = float(np.mean(returns)) if returns else math.nan
        deviation = float(np.std(returns, ddof=1)) if len(returns) > 1 else math.nan
        return cls(mean, 0.0 if len(returns) > 1 == len(set(returns)) else deviation, len(returns))

    @property
    def text(self) -> str:
        """Such as "mean return -98.2 over 30 episodes (standard deviation 8.1)"."""
        if not self.episodes:
            return "no mean return, since no episode ended in the time allowed"
        remarks = [f"standard deviation {_short(self.deviation, 3)}"] if self.episodes > 1 else []
        if self.episodes < ENOUGH_EPISODES:
            remarks.append("too slow to play more")
        played = counted(self.episodes, "episode")
        return f"mean return {_short(self.mean, 4)} over {played} ({'; '.join(remarks)})"


def _short(value: float, digits: int) -> str:
    return f"{value:.0f}" if abs(value) >= 10 ** (digits - 1) else f"{value:.{digits}g}"


def estimated_return(world: World, agent: Agent, seconds: float = 2.0) -> Job[ReturnEstimate]:
    """From the episodes of seeds 0, 1, 2, … Time that it waits for other work does not count."""
    returns: list[float] = []
    simulator, pace, started = Simulator(world, agent, breaks_ties=False), Pace(), perf_counter()
    steps = 0
    while len(returns) < MOST_EPISODES:
        allowed = seconds if returns else seconds + FIRST_EPISODE_SECONDS
        if len(returns) >= ENOUGH_EPISODES:
            allowed = OVERRUN * seconds
        if perf_counter() - started > allowed or (
            len(returns) >= ENOUGH_EPISODES and steps >= ENOUGH_STEPS
        ):
            break
        branch = simulator.start(len(returns))
        rollout = branch.rollout
        for _ in simulator.to_the_end([branch]):
            if perf_counter() - started > allowed:
                return ReturnEstimate.of(returns)
            if pace.due():
                paused = perf_counter()
                yield Progress("Playing", min(len(returns), ENOUGH_EPISODES), ENOUGH_EPISODES)
                started += perf_counter() - paused
        returns.append(rollout.total)
        steps += rollout.steps
    return ReturnEstimate.of(returns)
