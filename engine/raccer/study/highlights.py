"""HIGHLIGHTS-DIV (Amir and Amir 2018): a few states that are important and unlike each other."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from raccer.batch.sampling import importance, score_vector, watching
from raccer.core.agent import Agent
from raccer.core.arrays import Floats
from raccer.core.jobs import Job, Progress
from raccer.core.world import World
from raccer.diagnosis.policy_map import Choice

EPISODES = 200
MOST_STEPS = 3_000
SECONDS = 5.0
"""Play stops at whichever of these three comes first."""

Likeness = Literal["scores", "states"]
"""What tells two states apart: the agent's scores, as in RACCER, or their own numbers."""


def summarising(choices: Sequence[Choice], vectors: Floats, size: int) -> Job[list[Choice]]:
    """Once the summary is full, a state replaces the nearest one kept if it is more important."""
    weights = [importance(choice.scores) for choice in choices]
    kept = list(range(min(size, len(choices))))
    for new in range(size, len(choices)):
        nearest = int(np.abs(vectors[kept] - vectors[new]).sum(axis=1).argmin())
        if weights[new] > weights[kept[nearest]]:
            kept[nearest] = new
        yield Progress("Choosing the highlights", new, len(choices))
    return [choices[place] for place in sorted(kept, key=lambda place: -weights[place])]


def highlighting(
    world: World, agent: Agent, size: int, seed: int, likeness: Likeness = "scores"
) -> Job[list[Choice]]:
    """Up to `size` states from greedy play, the most important first."""
    play = yield from watching(world, agent, EPISODES, MOST_STEPS, seed, SECONDS)
    choices = list(map(Choice, play.states, play.scores))
    if world.categories is None:
        # The summary starts with the first states offered. In order of play, a continuous world
        # would fill it with one moment.
        choices = [choices[p] for p in np.random.default_rng(seed).permutation(len(choices))]
    vectors = []
    for done, (state, scores) in enumerate(choices):
        yield Progress("Sorting the states", done, len(choices))
        vectors.append(score_vector(scores) if likeness == "scores" else world.features(state))
    return (yield from summarising(choices, np.array(vectors), size))
