"""States from play, labelled with the agent's action, for the learned methods."""

from typing import NamedTuple

import numpy as np

from raccer.core.agent import Agent
from raccer.core.arrays import Ints
from raccer.core.jobs import Job, Progress
from raccer.core.world import State, World

EPSILON = 0.2
PLAYERS = 64
ROUNDS = 600
PATIENCE = 25
"""Steps before a new episode starts, so that an agent that is stuck still sees many starts."""


class LabelledStates(NamedTuple):
    features: Ints
    """(states, features), all distinct."""
    actions: Ints
    """(states,): the agent's greedy action. The classes are not balanced."""


def labelled_states(world: World, agent: Agent, rng: np.random.Generator) -> Job[LabelledStates]:
    """Play ε-greedily, and label each distinct state."""
    labels: dict[State, int] = {}
    states, ages = [world.start(rng) for _ in range(PLAYERS)], [0] * PLAYERS
    for done in range(ROUNDS):
        greedy = agent.scores(world, states).argmax(axis=1)
        labels.update(zip(states, greedy.tolist(), strict=True))
        random_actions = rng.integers(len(world.action_names), size=PLAYERS)
        played = np.where(rng.random(PLAYERS) < EPSILON, random_actions, greedy)
        for player, action in enumerate(played.tolist()):
            outcome = world.step(states[player], action, rng)
            states[player], ages[player] = outcome.state, ages[player] + 1
            if outcome.ended or ages[player] == PATIENCE:
                states[player], ages[player] = world.start(rng), 0
        yield Progress("Collecting states", done + 1, ROUNDS)
    features = np.array([world.features(state) for state in labels], dtype=np.intp)
    return LabelledStates(features, np.array(list(labels.values())))
