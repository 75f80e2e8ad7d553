"""A long job is a generator that yields progress and returns its result.

Whoever drives it gets pause, step and cancel for free, so a job should yield every few
milliseconds.
"""

from collections.abc import Callable, Generator
from contextlib import closing
from typing import NamedTuple, TypeAlias, TypeVar, cast

T = TypeVar("T")


class Progress(NamedTuple):
    label: str
    done: int
    total: int
    value: float | None = None
    """A point for a live curve, such as a loss or a mean return."""
    detail: object = None
    """What there is to watch, such as the search tree."""
    best: object = None
    """What an anytime job would return if it were stopped here."""


Job: TypeAlias = Generator[Progress, None, T]


def finish(job: Job[T], report: Callable[[Progress], object] | None = None) -> T:
    """Run a job to its end."""
    while True:
        try:
            progress = next(job)
        except StopIteration as stop:
            result: T = stop.value
            return result
        if report is not None:
            report(progress)


def stopped_early(job: Job[T], stop: Callable[[], bool]) -> Job[T]:
    """The same job, which returns its best so far once `stop` says so and it has one."""
    returned: list[T] = []

    def keeping_result() -> Job[None]:
        returned.append((yield from job))

    with closing(keeping_result()) as events:
        for progress in events:
            yield progress
            if progress.best is not None and stop():
                return cast(T, progress.best)
    return returned[0]


def as_job(work: Callable[[], T], label: str = "Working") -> Job[T]:
    """Wrap one indivisible piece of work."""
    yield Progress(label, 0, 1)
    return work()


def relayed(job: Job[T], change: Callable[[Progress], Progress]) -> Job[T]:
    """The same job, with each event passed through `change` in the job's own thread."""
    with closing(job):
        while True:
            try:
                progress = next(job)
            except StopIteration as stop:
                result: T = stop.value
                return result
            yield change(progress)
