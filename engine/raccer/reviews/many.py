"""Play or review many episodes, in a pool that holds their world and agent."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from raccer.batch.many import Pool
from raccer.core.agent import Agent
from raccer.core.errors import InputError
from raccer.core.goals import Goal
from raccer.core.jobs import Job
from raccer.core.settings import Settings
from raccer.core.world import World
from raccer.documents.reviews import Review
from raccer.reviews.goals import GivenGoal, given_goal
from raccer.reviews.reviewer import reviewing
from raccer.simulate.episodes import EpisodeRecord, playing
from raccer.storage.disk import write_bytes

MAX_EPISODES = 100_000
BATCHES_PER_RUN = 200

Players: TypeAlias = Pool[tuple[World, Agent]]


class Broken(NamedTuple):
    """In place of an episode or a review, if the world or the agent raised. The others go on."""

    seed: int
    error: str


def playing_many(pool: Players, seeds: Sequence[int]) -> Job[list[EpisodeRecord | Broken]]:
    """Each episode is the detail of one progress event. All are returned in the order given."""
    return pool.each("Playing", _recording, seeds, min(len(seeds) // BATCHES_PER_RUN + 1, 50))


def _recording(players: tuple[World, Agent], seed: int) -> Job[EpisodeRecord | Broken]:
    try:
        return (yield from playing(*players, seed, keep_states=False)).record()
    except InputError as error:
        return Broken(seed, str(error))


def reviewing_many(
    pool: Players,
    episodes: Sequence[EpisodeRecord],
    goal: GivenGoal = None,
    settings: Settings | None = None,
) -> Job[list[Review | Broken]]:
    """Each review is the detail of one progress event. It has only the surest rescue."""
    chosen = given_goal(pool.shared[0], goal)
    return pool.each("Reviewing", _reviewing, [(e.record(), chosen, settings) for e in episodes])


def _reviewing(
    players: tuple[World, Agent], task: tuple[EpisodeRecord, Goal | None, Settings | None]
) -> Job[Review | Broken]:
    (world, agent), (episode, goal, settings) = players, task
    try:
        return (yield from reviewing(world, agent, episode, goal, settings, scope="surest"))
    except InputError as error:
        return Broken(episode.seed, str(error))


def write_rescued_steps(path: Path, world: World, reviews: Sequence[Review]) -> None:
    """What was seen and played in the changed steps of each surest rescue, as an .npz file."""
    rows = []
    for review in filter(lambda review: review.rescues, reviews):
        rescue, episode = review.rescues[0], review.episode
        rollout = world.rollout(episode.seed, episode.given_start)
        for step, action in enumerate(rescue.actions[: rescue.changes[-1].end]):
            if any(change.step <= step < change.end for change in rescue.changes):
                rows.append((rollout.observation, action, episode.seed, step))
            rollout.step(action)
    names, content = ("observations", "actions", "seeds", "steps"), io.BytesIO()
    arrays: dict[str, Any] = {name: [row[at] for row in rows] for at, name in enumerate(names)}
    np.savez_compressed(content, **arrays)
    write_bytes(path, content.getvalue())
