"""A long job is a generator that yields progress and returns its result.

Whoever drives it gets pause, step and cancel for free, so a job should yield every few
milliseconds.
"""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from time import perf_counter
from typing import Generic, NamedTuple, TypeAlias, TypeVar, cast

T = TypeVar("T")
E = TypeVar("E")
SECONDS_BETWEEN_YIELDS = 0.004


class Progress(NamedTuple):
    label: str
    done: int
    total: int
    """0 if it is not known."""
    value: float | None = None
    """A point for a live curve, such as a loss or a mean return."""
    detail: object = None
    """What there is to watch, such as the search tree."""
    best: object = None
    """What an anytime job would return if it were stopped here."""

    @property
    def extent(self) -> str:
        return f"{self.done:,} of {self.total:,}" if self.total else f"{self.done:,} so far"


Job: TypeAlias = Generator[Progress, None, T]


Work: TypeAlias = Generator[None, None, T]
"""A part of a job. It yields every few milliseconds, and leaves the progress to that job."""


class Pace:
    """Tells a job when it is time to yield."""

    def __init__(self) -> None:
        self._next = 0.0

    def due(self) -> bool:
        now = perf_counter()
        if now < self._next:
            return False
        self._next = now + SECONDS_BETWEEN_YIELDS
        return True


class Events(Generic[T]):
    """A job's events, to loop over. Once the loop has ended, `result` is what the job returned."""

    result: T

    def __init__(self, job: Job[T]) -> None:
        self._job = job

    def __iter__(self) -> Iterator[Progress]:
        self.result = yield from self._job

    def close(self) -> None:
        self._job.close()


def finish(job: Job[T], report: Callable[[Progress], object] | None = None) -> T:
    """Run a job to its end."""
    events = Events(job)
    for progress in events:
        if report is not None:
            report(progress)
    return events.result


def stopped_early(job: Job[T], stop: Callable[[], bool]) -> Job[T]:
    """The same job, which returns its best so far once `stop` says so and it has one."""
    with closing(Events(job)) as events:
        for progress in events:
            yield progress
            if progress.best is not None and stop():
                return cast(T, progress.best)
    return events.result


def as_job(work: Callable[[], T], label: str = "Working") -> Job[T]:
    """Wrap one indivisible piece of work."""
    yield Progress(label, 0, 1)
    return work()


def relayed(job: Generator[E, None, T], change: Callable[[E], Progress]) -> Job[T]:
    """The same job or work, with each event passed through `change` in the job's own thread."""
    with closing(job):
        while True:
            try:
                event = next(job)
            except StopIteration as end:
                return cast(T, end.value)
            yield change(event)


def timed(job: Job[T]) -> Job[tuple[T, float]]:
    """The same job, which also returns the seconds that it worked, without its pauses."""
    seconds, resumed = 0.0, perf_counter()
    with closing(Events(job)) as events:
        for progress in events:
            seconds += perf_counter() - resumed
            yield progress
            resumed = perf_counter()
    return events.result, seconds + perf_counter() - resumed
