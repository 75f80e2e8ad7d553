"""States from play: to ask about, to learn from, or to summarise an agent by."""

import math
from collections.abc import Hashable, Iterator
from time import perf_counter
from typing import NamedTuple

import numpy as np

from raccer.core.agent import Agent
from raccer.core.arrays import Floats, Ints
from raccer.core.choices import Action
from raccer.core.errors import InputError
from raccer.core.jobs import Job, Pace, Progress
from raccer.core.world import State, World
from raccer.documents.states import MAX_STATES
from raccer.simulate.branches import Branch, Simulator
from raccer.simulate.episodes import MAX_SEED

EPSILON = 0.2
VISITS_PER_STATE = 20
LEAST_VISITS = 2_000
LABELLED_ROUNDS = 600
LONGEST_WATCHED = 500
"""An episode is watched for no more steps, even if the world's time limit is longer."""


def _exploring(
    world: World, agent: Agent, rng: np.random.Generator, players: int, patience: int
) -> Iterator[list[Branch]]:
    """Endless ε-greedy play. Gives the branches before each step.

    A new episode starts after `patience` steps, so an agent that is stuck still sees many starts.
    """
    simulator, count = Simulator(world, agent), len(world.action_names)
    branches = [simulator.start(seed) for seed in rng.integers(MAX_SEED, size=players).tolist()]
    while True:
        simulator.decide(branches)
        yield branches
        explores, choices = rng.random(players) < EPSILON, rng.integers(count, size=players)
        for player, (branch, choice) in enumerate(zip(branches, choices.tolist(), strict=True)):
            branch.step(choice if explores[player] and branch.allows(choice) else None)
            if branch.rollout.ending or branch.rollout.steps == patience:
                branches[player] = simulator.start(int(rng.integers(MAX_SEED)))


def sampling_states(world: World, agent: Agent, count: int, seed: int) -> Job[list[State]]:
    """Distinct states from ε-greedy play. Fewer than `count`, if play meets no more."""
    if not 1 <= count <= MAX_STATES:
        raise InputError(f"A sample has from 1 to {MAX_STATES:,} states, not {count}.")
    rng, players = np.random.default_rng(seed), 16
    met: dict[Hashable, State] = {}
    rounds = max(LEAST_VISITS, VISITS_PER_STATE * count) // players
    for done, branches in zip(
        range(rounds), _exploring(world, agent, rng, players, 100), strict=False
    ):
        for state in (branch.rollout.state for branch in branches):
            met.setdefault(world.identity(state), state)
        yield Progress("Sampling states", done + 1, rounds)
    found = list(met.values())
    return [found[place] for place in rng.permutation(len(found))[:count]]


class LabelledStates(NamedTuple):
    features: Ints
    """(states, features), all distinct."""
    actions: Ints
    """(states,): the agent's greedy action. The classes are not balanced."""


def labelled_states(world: World, agent: Agent, rng: np.random.Generator) -> Job[LabelledStates]:
    """What the learned methods are trained on."""
    met: dict[State, None] = {}
    rounds = LABELLED_ROUNDS
    for done, branches in zip(range(rounds), _exploring(world, agent, rng, 64, 25), strict=False):
        met |= dict.fromkeys(branch.rollout.state for branch in branches)
        yield Progress("Collecting states", done + 1, rounds)
    features = np.array([world.features(state) for state in met], dtype=np.intp)
    return LabelledStates(features, np.array(agent.decisions(world, list(met)).actions))


class Play(NamedTuple):
    states: list[State]
    """Each situation once, in the order met."""
    scores: list[Floats]
    """The agent's, in each of those."""
    returns: list[float]
    lengths: list[int]
    last_actions: list[Action]
    """Of the episodes that ended before their time ran out."""


def watching(
    world: World, agent: Agent, episodes: int, most_steps: int, seed: int, seconds: float = math.inf
) -> Job[Play]:
    """The agent's own play. With the same seed, all agents get the same starts.

    No episode begins after `most_steps` steps in all. Play stops at once after `seconds`, which
    leave out the time that the job is paused.
    """
    simulator, pace, began = Simulator(world, agent), Pace(), perf_counter()
    play, steps = Play([], [], [], [], []), 0
    met: set[Hashable] = set()
    for each in np.random.default_rng(seed).integers(MAX_SEED, size=episodes).tolist():
        if steps >= most_steps or perf_counter() - began > seconds:
            break
        branch = simulator.start(each)
        rollout = branch.rollout
        while not rollout.ending and rollout.steps < LONGEST_WATCHED:
            if (situation := world.identity(rollout.state)) not in met:
                assert branch.decision.scores is not None
                met.add(situation)
                play.states.append(branch.state if agent.remembers else rollout.state)
                play.scores.append(branch.decision.scores)
            action, steps, spent = branch.step().action, steps + 1, perf_counter() - began
            if rollout.ending and rollout.steps < world.horizon:
                play.last_actions.append(action)
            if spent > seconds:
                break
            if pace.due():
                share = max(steps / most_steps, len(play.returns) / episodes, spent / seconds)
                yield Progress(f"Watching {agent.name} play", min(100, int(100 * share)), 100)
                began = perf_counter() - spent
        play.returns.append(rollout.total)
        play.lengths.append(rollout.steps)
    return play


def importance(scores: Floats) -> float:
    """The best score minus the worst. Masked actions are left out."""
    return float(np.ptp(scores[np.isfinite(scores)]))


def score_vector(scores: Floats) -> Floats:
    """The scores, with each masked action given the worst score of the others."""
    vector: Floats = np.maximum(scores, scores[np.isfinite(scores)].min())
    return vector
