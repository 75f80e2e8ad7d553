"""Samples of greedy play, for highlights, comparisons and studies.

They use `World.step` and not rollouts, which draw other random numbers: a study pack's seed must
always give the same states.
"""

import math
from collections.abc import Hashable
from time import perf_counter
from typing import NamedTuple, Self

import numpy as np

from raccer.core.agent import Agent
from raccer.core.jobs import Job, Progress
from raccer.core.world import State, World
from raccer.diagnosis.policy_map import Choice

MAX_STEPS = 500
"""An episode is cut off here, even if the world's time limit is longer."""


class Move(NamedTuple):
    action: int
    reward: float


class Episode(NamedTuple):
    choices: tuple[Choice, ...]
    """Each state that the agent was asked about. Move i was played in choice i."""
    moves: tuple[Move, ...] = ()
    ended: bool = False
    """Whether the last move ended the episode. If not, there is one more choice than moves."""

    @classmethod
    def begun(cls, world: World, agent: Agent, state: State) -> Self:
        return cls((_choice(world, agent, state),))

    @property
    def total(self) -> float:
        return sum(move.reward for move in self.moves)

    def is_over(self, world: World) -> bool:
        return self.ended or len(self.moves) >= step_limit(world)


def step_limit(world: World) -> int:
    return min(world.horizon, MAX_STEPS)


def _choice(world: World, agent: Agent, state: State) -> Choice:
    return Choice(state, agent.scores(world, [state])[0])


def _stepped(world: World, agent: Agent, episode: Episode, rng: np.random.Generator) -> Episode:
    choices = episode.choices
    action = choices[-1].action
    outcome = world.step(choices[-1].state, action, rng)
    if not outcome.ended:
        choices += (_choice(world, agent, outcome.state),)
    return Episode(choices, (*episode.moves, Move(action, outcome.reward)), outcome.ended)


def playing_on(
    world: World, agent: Agent, episode: Episode, rng: np.random.Generator, seconds: float
) -> Job[Episode]:
    """Greedy play until the episode is over, or its steps have taken `seconds`."""
    while not episode.is_over(world) and seconds > 0:
        yield Progress("Playing", len(episode.moves), step_limit(world))
        began = perf_counter()
        episode = _stepped(world, agent, episode, rng)
        seconds -= perf_counter() - began
    return episode


def playing_many(
    world: World, agent: Agent, count: int, most_steps: int, seed: int, seconds: float = math.inf
) -> Job[list[Episode]]:
    """Up to `count` episodes. With the same seed, all agents get the same starts.

    No episode begins after `most_steps` steps in all. Play stops at once after `seconds`, which
    leave out the time that the job is paused.
    """
    episodes: list[Episode] = []
    steps, spent = 0, 0.0
    for rng in np.random.default_rng(seed).spawn(count):
        resumed = perf_counter()
        episode = Episode.begun(world, agent, world.start(rng))
        while not episode.is_over(world) and spent < seconds:
            spent += perf_counter() - resumed
            share = max(steps / most_steps, len(episodes) / count, spent / seconds)
            yield Progress(f"Watching {agent.name} play", min(100, int(100 * share)), 100)
            resumed = perf_counter()
            episode = _stepped(world, agent, episode, rng)
            steps += 1
        episodes.append(episode)
        spent += perf_counter() - resumed
        if steps >= most_steps or spent >= seconds:
            break
    return episodes


def distinct_choices(world: World, episodes: list[Episode]) -> Job[list[Choice]]:
    """Each situation once, in the order met."""
    met: dict[Hashable, Choice] = {}
    for done, episode in enumerate(episodes):
        for choice in episode.choices:
            yield Progress("Sorting the states", done, len(episodes))
            met.setdefault(world.identity(choice.state), choice)
    return list(met.values())
