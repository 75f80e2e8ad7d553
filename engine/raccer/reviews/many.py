"""Play or review many episodes: in this process, in several, or on a cluster."""

import pickle
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from functools import lru_cache, partial
from typing import Any, TypeVar

import cloudpickle
from threadpoolctl import threadpool_limits

from raccer.batch.executors import (
    MAX_JOBS,
    StartWorkers,
    dask_cluster,
    distribute,
    local_processes,
)
from raccer.core.agent import Agent
from raccer.core.errors import InputError
from raccer.core.jobs import Job, Progress, finish, relayed
from raccer.core.settings import Settings
from raccer.core.world import World
from raccer.documents.reviews import Review
from raccer.reviews.goals import EpisodeGoal, GivenGoal, default_goal, median_goal, read_goal
from raccer.reviews.reviewer import reviewing
from raccer.simulate.episodes import EpisodeRecord, playing

MAX_EPISODES = 100_000
BATCHES_PER_RUN = 200

Task = TypeVar("Task")
Answer = TypeVar("Answer")


def playing_many(
    world: World, agent: Agent, seeds: Sequence[int], jobs: int = 1, scheduler: str | None = None
) -> Job[list[EpisodeRecord]]:
    """Each episode is the detail of one progress event. All are returned in the order given."""
    batch = min(len(seeds) // BATCHES_PER_RUN + 1, 50)
    return _each("Playing", partial(_recording, world, agent), seeds, batch, jobs, scheduler)


def _recording(world: World, agent: Agent, seed: int) -> Job[EpisodeRecord]:
    return (yield from playing(world, agent, seed)).record()


def failures(
    world: World, episodes: Sequence[EpisodeRecord], goal: EpisodeGoal | None
) -> list[EpisodeRecord]:
    """Those that may miss the goal. Without one, those that end badly, or all if none can."""
    if goal is None:
        if False not in world.endings.values():
            return list(episodes)
        return [each for each in episodes if world.endings.get(each.ending) is False]
    reach_its_step = [each for each in episodes if each.steps > (goal.step or 0)]
    if episodes and not reach_its_step:
        raise InputError(f"Step {goal.step} is past the end of every one of these episodes.")
    return [each for each in reach_its_step if not goal.met_at_end(each.ending, each.total)]


def reviewing_many(
    world: World,
    agent: Agent,
    episodes: Sequence[EpisodeRecord],
    goal: GivenGoal | EpisodeGoal = None,
    settings: Settings | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
) -> Job[list[Review]]:
    """Each review is the detail of one progress event. It has only the surest rescue."""
    chosen = goal if goal is None or isinstance(goal, EpisodeGoal) else read_goal(world, goal)
    goals = [chosen or default_goal(world, episode) for episode in episodes]
    median = (yield from median_goal(world, agent)) if None in goals else None
    tasks = [(e.record(), each or median) for e, each in zip(episodes, goals, strict=True)]
    work = partial(_reviewing, world, agent, settings)
    return (yield from _each("Reviewing", work, tasks, 1, jobs, scheduler))


def _reviewing(
    world: World,
    agent: Agent,
    settings: Settings | None,
    task: tuple[EpisodeRecord, EpisodeGoal | None],
) -> Job[Review]:
    return reviewing(world, agent, *task, settings, scope="surest")


def check_workers(jobs: int, scheduler: str | None) -> None:
    if not 1 <= jobs <= MAX_JOBS or (scheduler is not None and jobs > 1):
        raise InputError(f"Give either a number of jobs from 1 to {MAX_JOBS}, or a scheduler.")


def _each(
    label: str,
    work: Callable[[Task], Job[Answer]],
    tasks: Sequence[Task],
    batch: int,
    jobs: int,
    scheduler: str | None,
) -> Job[list[Answer]]:
    check_workers(jobs, scheduler)
    answers: dict[int, Answer] = {}

    def progress(detail: object = None) -> Progress:
        return Progress(label, len(answers), len(tasks), None, detail)

    if (jobs == 1 and scheduler is None) or not tasks:
        for index, task in enumerate(tasks):
            answers[index] = yield from relayed(work(task), lambda _: progress())
            yield progress(answers[index])
        return list(answers.values())

    try:
        pickled = cloudpickle.dumps((work, tasks))
    except Exception as error:
        raise InputError(
            f"This world, agent or goal cannot be sent to a worker ({error}). Use one job."
        ) from error
    indices = list(range(len(tasks)))
    batches = [indices[first : first + batch] for first in range(0, len(tasks), batch)]
    start_workers: StartWorkers = partial(local_processes, min(jobs, len(batches)), pickled)
    if scheduler is not None:
        start_workers = partial(dask_cluster, scheduler, pickled)
    with closing(distribute(start_workers, _work_in_worker, batches)) as reports:
        for finished in reports:
            yield progress()
            for index, answer in finished:
                if isinstance(answer, InputError):
                    raise answer
                if isinstance(answer, Exception):
                    raise InputError(
                        f"A worker stopped with {type(answer).__name__}: {answer}. "
                        "One job shows where."
                    ) from answer
                answers[index] = answer
                yield progress(answer)
    return [answers[index] for index in indices]


def _work_in_worker(pickled: bytes, indices: list[int]) -> list[Any]:
    work, tasks = _unpacked(pickled)
    return [finish(work(tasks[index])) for index in indices]


@lru_cache(maxsize=1)
def _unpacked(pickled: bytes) -> Any:
    """Once for each worker, because state graphs are cached by their world and agent objects."""
    threadpool_limits(1)
    return pickle.loads(pickled)


def worst_first(world: World, episodes: Iterable[EpisodeRecord]) -> list[EpisodeRecord]:
    """Bad endings before the others, each by rising return."""
    return sorted(
        episodes, key=lambda e: (world.endings.get(e.ending) is not False, e.total, e.seed)
    )
