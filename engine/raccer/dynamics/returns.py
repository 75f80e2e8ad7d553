"""How well an agent plays, by playing."""

from time import perf_counter

import numpy as np

from raccer.core.agent import Agent
from raccer.core.jobs import Job, Progress
from raccer.core.world import World

PLAYERS = 64
SECONDS_BETWEEN_YIELDS = 0.005


def mean_return(world: World, agent: Agent, episodes: int, seed: int) -> Job[float]:
    """Of greedy play, undiscounted, with each episode cut at the world's time limit."""
    rng = np.random.default_rng(seed)
    total, finished, yielded = 0.0, 0, 0.0
    for first in range(0, episodes, PLAYERS):
        states = [world.start(rng) for _ in range(min(PLAYERS, episodes - first))]
        for _ in range(world.time_limit):
            playing, states = states, []
            actions = agent.scores(world, playing).argmax(axis=1).tolist()
            for state, action in zip(playing, actions, strict=True):
                outcome = world.step(state, action, rng)
                total += outcome.reward
                finished += outcome.ended
                if not outcome.ended:
                    states.append(outcome.state)
                if perf_counter() - yielded > SECONDS_BETWEEN_YIELDS:
                    yield Progress("Playing", finished, episodes)
                    yielded = perf_counter()
            if not states:
                break
        finished += len(states)
    return total / episodes
