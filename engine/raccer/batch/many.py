"""One job for each of many tasks: in this process, on every core, or on a cluster."""

import os
import pickle
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, closing, contextmanager
from functools import lru_cache
from time import perf_counter
from typing import Any, Generic, Self, TypeVar

import cloudpickle
from threadpoolctl import threadpool_limits

from raccer.batch.executors import MAX_JOBS, Workers, dask_cluster, distribute, local_processes
from raccer.core.errors import InputError
from raccer.core.jobs import Job, Progress, finish, relayed

WORTH_WORKERS = 2.0
"""Seconds of work, done or expected. Workers take about as long to start."""
TRIAL_SECONDS = 0.2
"""Of work, before its pace is taken to say how much is left."""

Shared = TypeVar("Shared")
Task = TypeVar("Task")
Answer = TypeVar("Answer")


def check_workers(jobs: int | None, scheduler: str | None) -> None:
    if not 1 <= (1 if jobs is None else jobs) <= (MAX_JOBS if scheduler is None else 1):
        raise InputError(f"Give either a number of jobs from 1 to {MAX_JOBS}, or a scheduler.")


def every_core() -> int:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(usable or 1, MAX_JOBS)


class Pool(Generic[Shared]):
    """Workers that hold `shared`, such as a world and an agent, until the pool is closed.

    With neither `jobs` nor a scheduler, work begins in this process. It moves to a worker on each
    core if there is enough of it, and if they can take it.
    """

    def __init__(self, shared: Shared, jobs: int | None = None, scheduler: str | None = None):
        check_workers(jobs, scheduler)
        self.shared, self._scheduler, self._jobs = shared, scheduler, jobs or every_core()
        self._must_use_workers = scheduler is not None or (jobs or 1) > 1
        self._stack = ExitStack()
        self._workers: Workers | None = None
        self._first_reply: Future[Any] | None = None
        """To an empty task. It shows when workers that start in the background are ready."""
        self._seconds = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._stack.close()
        self._workers = self._first_reply = None

    def each(
        self,
        label: str,
        work: Callable[[Shared, Task], Job[Answer]],
        tasks: Sequence[Task],
        batch: int = 1,
        lost: Callable[[Task, Exception], Answer] | None = None,
    ) -> Job[list[Answer]]:
        """Each answer is the detail of one progress event. All are returned in the given order.

        `lost` gives the answer for a task that kills its worker, which otherwise raises.
        """
        answers: dict[int, Answer] = {}

        def progress(detail: object = None) -> Progress:
            return Progress(label, len(answers), len(tasks), None, detail)

        began, earlier = perf_counter(), self._seconds

        def working_here(_: Progress) -> Progress:
            spent = perf_counter() - began
            self._seconds, left = earlier + spent, len(tasks) - len(answers) - 1
            expected = spent * left / (len(answers) + 1) * (spent > TRIAL_SECONDS)
            if left > 0 and self._seconds + expected > WORTH_WORKERS:
                self._start_in_background()
            return progress()

        while len(answers) < len(tasks) and not self._workers_are_ready():
            answer = yield from relayed(work(self.shared, tasks[len(answers)]), working_here)
            answers[len(answers)] = answer
            yield progress(answer)

        parcels = [(at, _pickled((work, tasks[at]))) for at in range(len(answers), len(tasks))]
        batches = [parcels[first : first + batch] for first in range(0, len(parcels), batch)]
        with closing(distribute(self._lent_workers, _work_in_worker, batches)) as reports:
            for finished in reports:
                yield progress()
                for (index, _), reported in finished:
                    if lost is not None and isinstance(reported, Exception):
                        reported = lost(tasks[index], reported)
                    answers[index] = _checked(reported)
                    yield progress(answers[index])
        return [answers[index] for index in range(len(tasks))]

    def _start(self) -> Workers:
        if self._workers is None:
            context = _pickled(self.shared)
            self._workers = self._stack.enter_context(
                local_processes(self._jobs, context)
                if self._scheduler is None
                else dask_cluster(self._scheduler, context)
            )
        return self._workers

    def _start_in_background(self) -> None:
        if self._jobs > 1 and self._workers is None:
            try:
                executor, context, _ = self._start()
            except InputError:
                self._jobs = 1
                return
            for _ in range(self._jobs):  # A process starts only when there is a task for it.
                self._first_reply = executor.submit(_work_in_worker, context, [])

    def _workers_are_ready(self) -> bool:
        if (
            self._first_reply is not None
            and self._first_reply.done()
            and self._first_reply.exception()
        ):
            self.__exit__()
            self._jobs = 1
        return self._must_use_workers or (
            self._first_reply is not None and self._first_reply.done()
        )

    @contextmanager
    def _lent_workers(self) -> Iterator[Workers]:
        """They are kept, unless one has died."""
        workers = self._start()
        yield workers
        if getattr(workers.executor, "_broken", False):
            self._stack.close()
            self._workers = None


def _pickled(value: object) -> bytes:
    try:
        pickled: bytes = cloudpickle.dumps(value)
    except Exception as error:
        raise InputError(
            f"This world, agent or goal cannot be sent to a worker ({error}). Use one job."
        ) from error
    return pickled


def _checked(reported: Answer | Exception) -> Answer:
    if isinstance(reported, InputError):
        raise reported
    if isinstance(reported, Exception):
        raise InputError(
            f"A worker stopped with {type(reported).__name__}: {reported}. One job shows where."
        ) from reported
    return reported


def _work_in_worker(context: bytes, parcels: list[tuple[int, bytes]]) -> list[Any]:
    shared, answers = _unpacked(context), []
    for _, parcel in parcels:
        work, task = pickle.loads(parcel)
        try:
            answers.append(finish(work(shared, task)))
        except InputError as error:
            answers.append(error)
    return answers


@lru_cache(maxsize=1)
def _unpacked(context: bytes) -> Any:
    """Once for each worker, because state graphs are cached by their world and agent objects."""
    threadpool_limits(1)
    return pickle.loads(context)
