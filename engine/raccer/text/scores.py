"""What to tell the user about an agent's scores: that actions tie, or that all lie close."""

from time import perf_counter
from typing import NamedTuple

import numpy as np

from raccer.core.agent import Agent
from raccer.core.arrays import Floats
from raccer.core.english import in_words
from raccer.core.jobs import SECONDS_BETWEEN_YIELDS, Job, Progress
from raccer.core.world import World
from raccer.simulate.returns import greedy_steps

FLAT_GAP = 0.5
EPISODES = 20
STEPS = 2_000
SECONDS = 1.0
"""Play stops at whichever of these three comes first."""
MOST_NAMED = 5


class Flatness(NamedTuple):
    note: str
    temperature: float
    """A temperature that would spread the scores enough."""


def ties_note(world: World, scores: Floats) -> str:
    """A note on the actions that tie for best in one state's scores, or "" if none tie."""
    values = np.asarray(scores)
    first, *others = (world.action_names[a] for a in np.flatnonzero(values == values.max()))
    if not others:
        return ""
    if len(others) > MOST_NAMED:
        others[MOST_NAMED - 1 :] = [f"{len(others) - MOST_NAMED + 1} more"]
    return (
        f"{in_words(others)} {'ties' if len(others) == 1 else 'tie'} with {first} here. The agent "
        f"plays {first} only because a tie goes to the first action."
    )


def flatness(world: World, agent: Agent, temperature: float = 1.0) -> Job[Flatness | None]:
    """A warning if, at this temperature, the scores in the agent's own play lie too close."""
    gaps = yield from _gaps_in_play(world, agent)
    median = float(np.median(gaps)) if gaps else np.inf
    if median / temperature >= FLAT_GAP:
        return None
    offered = float(f"{median / 2:.2g}")
    return Flatness(
        "This agent's scores are too close together for fidelity to mean much: its best and worst "
        f"actions typically differ by {median:.2g}. Try a temperature of {offered:g}.",
        offered,
    )


def _gaps_in_play(world: World, agent: Agent) -> Job[list[float]]:
    """The gap between the best and the worst allowed score at each step, unless it is 0."""
    gaps: list[float] = []
    steps, started, yielded = 0, perf_counter(), 0.0
    for seed in range(EPISODES):
        for scores in greedy_steps(agent, world, world.rollout(seed)):
            if gap := float(np.ptp(scores[np.isfinite(scores)])):
                gaps.append(gap)
            steps += 1
            if steps == STEPS or (now := perf_counter()) - started > SECONDS:
                return gaps
            if now - yielded > SECONDS_BETWEEN_YIELDS:
                yield Progress("Comparing the agent's scores", steps, STEPS)
                yielded = perf_counter()
    return gaps
