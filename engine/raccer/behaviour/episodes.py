"""Samples of greedy play, for highlights, comparisons and studies.

They draw through `World.step`, not through rollouts, so that a study's seed keeps its states.
"""

from collections.abc import Hashable
from typing import NamedTuple, Self

import numpy as np

from raccer.behaviour.policy_map import Choice
from raccer.core.agent import Agent
from raccer.core.jobs import Job, Progress
from raccer.core.world import State, World

MAX_STEPS = 500
"""Of one episode, whatever the world's own time limit."""


class Move(NamedTuple):
    action: int
    reward: float


class Episode(NamedTuple):
    choices: tuple[Choice, ...]
    """Each state that the agent was asked about. Move i was played in choice i."""
    moves: tuple[Move, ...] = ()
    ended: bool = False
    """Whether the last move ended it. Otherwise the last choice is still to be played."""

    @classmethod
    def begun(cls, world: World, agent: Agent, state: State) -> Self:
        return cls((_choice(world, agent, state),))

    @property
    def total(self) -> float:
        return sum(move.reward for move in self.moves)

    def is_over(self, world: World) -> bool:
        return self.ended or len(self.moves) >= step_limit(world)


def step_limit(world: World) -> int:
    return min(world.time_limit, MAX_STEPS)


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
    world: World, agent: Agent, episode: Episode, rng: np.random.Generator
) -> Job[Episode]:
    """Greedy play to the end of the episode or of its time."""
    while not episode.is_over(world):
        yield Progress("Playing", len(episode.moves), step_limit(world))
        episode = _stepped(world, agent, episode, rng)
    return episode


def playing_many(
    world: World, agent: Agent, count: int, most_steps: int, seed: int
) -> Job[list[Episode]]:
    """`count` episodes, or as many as reach `most_steps`. One seed gives all agents one start."""
    episodes: list[Episode] = []
    steps = 0
    for rng in np.random.default_rng(seed).spawn(count):
        episode = Episode.begun(world, agent, world.start(rng))
        while not episode.is_over(world):
            done = max(steps, len(episodes) * most_steps // count)
            yield Progress(f"Watching {agent.name} play", min(done, most_steps), most_steps)
            episode = _stepped(world, agent, episode, rng)
            steps += 1
        episodes.append(episode)
        if steps >= most_steps:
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
