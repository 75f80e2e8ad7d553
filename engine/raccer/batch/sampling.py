"""States to ask about, from play."""

from collections.abc import Hashable

import numpy as np

from raccer.core.agent import Agent
from raccer.core.errors import InputError
from raccer.core.jobs import Job, Progress, finish
from raccer.core.world import State, World
from raccer.documents.states import MAX_STATES

EPSILON = 0.2
PLAYERS = 16
VISITS_PER_STATE = 20
LEAST_VISITS = 2_000
PATIENCE = 100
"""Steps before a new episode starts, so that an agent that is stuck still sees many starts."""


def sample_states(world: World, agent: Agent, count: int, seed: int) -> list[State]:
    """Distinct states from ε-greedy play. Fewer than `count`, if play meets no more."""
    return finish(sampling_states(world, agent, count, seed))


def sampling_states(world: World, agent: Agent, count: int, seed: int) -> Job[list[State]]:
    if not 1 <= count <= MAX_STATES:
        raise InputError(f"A sample has from 1 to {MAX_STATES:,} states, not {count}.")
    rng = np.random.default_rng(seed)
    met: dict[Hashable, State] = {}
    states, ages = [world.start(rng) for _ in range(PLAYERS)], [0] * PLAYERS
    rounds = max(LEAST_VISITS, VISITS_PER_STATE * count) // PLAYERS
    for done in range(rounds):
        greedy = agent.scores(world, states).argmax(axis=1)
        random_actions = rng.integers(len(world.action_names), size=PLAYERS)
        played = np.where(rng.random(PLAYERS) < EPSILON, random_actions, greedy)
        for player, action in enumerate(played.tolist()):
            met.setdefault(world.identity(states[player]), states[player])
            outcome = world.step(states[player], action, rng)
            states[player], ages[player] = outcome.state, ages[player] + 1
            if outcome.ended or ages[player] == min(PATIENCE, world.horizon):
                states[player], ages[player] = world.start(rng), 0
        yield Progress("Sampling states", done + 1, rounds)
    found = list(met.values())
    return [found[place] for place in rng.permutation(len(found))[:count]]
