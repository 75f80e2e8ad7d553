"""Diagnose an agent, and compare two."""

from collections.abc import Callable, Iterable
from itertools import islice
from time import monotonic

from raccer.core.agent import Agent
from raccer.core.errors import InputError
from raccer.core.jobs import Job, finish, stopped_early
from raccer.core.world import World
from raccer.diagnosis.comparing import comparing
from raccer.diagnosis.diagnosing import diagnosing
from raccer.documents.diagnoses import Comparison, Diagnosis
from raccer.reviews.many import MAX_EPISODES
from raccer.simulate.episodes import checked_seed

SEEDS = range(200)
SECONDS = 300.0


def diagnose(
    world: World,
    agent: Agent,
    seeds: Iterable[int] = SEEDS,
    *,
    seconds: float | None = SECONDS,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Diagnosis:
    """Find what an agent's failures share, and a rule that prevents them.

    Args:
        world: From `load_world`.
        agent: From `load_agent`.
        seeds: Their episodes suggest hypotheses. As many again, after the highest, test them.
        seconds: When to stop with what is confirmed. With None, the findings always repeat.
        jobs: How many local processes to use. By default, one for each core.
        scheduler: The address of a Dask cluster, in place of local processes.

    Raises:
        InputError: If a seed is not valid or is given twice.
    """
    job = diagnosing(world, agent, checked_seeds(seeds), jobs, scheduler)
    return finish(within(seconds, job))


def compare(
    world: World,
    old: Agent,
    new: Agent,
    seeds: Iterable[int] = SEEDS,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Comparison:
    """Play two agents on the same seeds, and test whether the new one is better.

    Args:
        world: From `load_world`.
        old: From `load_agent`. Where no ending is good, its worst episodes say what a failure is.
        new: The agent that the verdict is about.
        seeds: Both play each of them.
        jobs: How many local processes to use. By default, one for each core.
        scheduler: The address of a Dask cluster, in place of local processes.

    Raises:
        InputError: If a seed is not valid or is given twice.
    """
    return finish(comparing(world, old, new, checked_seeds(seeds), jobs, scheduler))


def within(
    seconds: float | None, job: Job[Diagnosis], stop: Callable[[], bool] = lambda: False
) -> Job[Diagnosis]:
    if seconds is not None and not seconds > 0:
        raise InputError(f"The seconds must be above 0, or inf for no limit, not {seconds:g}.")
    began = monotonic()
    return stopped_early(job, lambda: stop() or monotonic() - began > (seconds or float("inf")))


def checked_seeds(seeds: Iterable[int]) -> list[int]:
    if not isinstance(seeds, Iterable):
        raise InputError(f"The seeds are a range or a list, such as range(200), not {seeds!r}.")
    checked = list(map(checked_seed, islice(seeds, MAX_EPISODES + 1)))
    if not 0 < len(set(checked)) == len(checked) <= MAX_EPISODES:
        raise InputError(f"Give from 1 to {MAX_EPISODES:,} seeds, each of them once.")
    return checked
