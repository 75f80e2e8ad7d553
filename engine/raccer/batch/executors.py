"""Local processes and Dask clusters behind one interface, and work that outlives a worker."""

import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ProcessPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager
from multiprocessing.context import SpawnContext, SpawnProcess
from types import ModuleType
from typing import Any, NamedTuple, TypeVar

from raccer.core.errors import InputError

MAX_JOBS = 61
"""The most processes that Windows can wait for."""
POLL_SECONDS = 0.05
CONNECT_SECONDS = 10

Task = TypeVar("Task")
Answer = TypeVar("Answer")


class Workers(NamedTuple):
    executor: Executor
    context: Any
    """As an argument of a task, it arrives as the bytes that all tasks share."""
    width: int
    """How many tasks to keep submitted."""


StartWorkers = Callable[[], AbstractContextManager[Workers]]


@contextmanager
def local_processes(jobs: int, context: bytes) -> Iterator[Workers]:
    spawner = _Spawner()
    pool = ProcessPoolExecutor(jobs, spawner, initializer=_start_worker)
    try:
        yield Workers(pool, context, 2 * jobs)
    finally:
        # A worker that is still starting or busy would outlive its queues.
        for process in spawner.started:
            process.terminate()
        pool.shutdown(wait=False)


class _Worker(SpawnProcess):
    def start(self) -> None:
        """It is not told of the user's script, which it would run again. cloudpickle sends it."""
        script, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
        try:
            with _interrupts_deferred():
                super().start()
        finally:
            sys.modules["__main__"] = script


class _Spawner(SpawnContext):
    """A fork would inherit the locks of torch's threads."""

    def __init__(self) -> None:
        self._made: list[_Worker] = []

    def Process(self, **arguments: Any) -> _Worker:  # type: ignore[override]
        self._made.append(_Worker(**arguments))
        return self._made[-1]

    @property
    def started(self) -> list[_Worker]:
        return [process for process in self._made if process.pid is not None]


@contextmanager
def _interrupts_deferred() -> Iterator[None]:
    """A process started meanwhile inherits the block, so Ctrl-C cannot break into its imports."""
    interrupts: list[int] = []
    in_main_thread = threading.current_thread() is threading.main_thread()
    if in_main_thread:
        handler = signal.signal(signal.SIGINT, lambda number, _: interrupts.append(number))
    _mask_interrupts(blocked=True)
    try:
        yield
    finally:
        _mask_interrupts(blocked=False)
        if in_main_thread:
            signal.signal(signal.SIGINT, handler)
    if interrupts:
        signal.raise_signal(signal.SIGINT)


def _mask_interrupts(*, blocked: bool) -> None:
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_BLOCK if blocked else signal.SIG_UNBLOCK, {signal.SIGINT})


def _start_worker() -> None:
    os.environ["OMP_NUM_THREADS"] = "1"
    os.dup2(2, 1)  # What a user's world prints must not get into the results.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    _mask_interrupts(blocked=False)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


@contextmanager
def dask_cluster(address: str, context: bytes) -> Iterator[Workers]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError('A cluster needs an extra: pip install "raccer-explorer[dask]"') from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from None
    with client:
        width = max(32, 4 * sum(client.nthreads().values()))
        yield Workers(client.get_executor(pure=False), client.submit(bytes, context), width)


def distribute(
    start_workers: StartWorkers,
    work: Callable[[Any, list[Task]], list[Answer]],
    batches: Iterable[list[Task]],
) -> Generator[list[tuple[Task, Answer | Exception]], None, None]:
    """Yields what has finished, every few moments. A task that kills its worker gets the error.

    When a worker dies, it is not known which task did it. So all that were lost are tried again
    with new workers, one at a time.
    """
    waiting, suspects = deque(batches), deque[Task]()
    while waiting or suspects:
        with start_workers() as (executor, context, width):
            yield from _greet(executor.submit(work, context, []))
            running: dict[Future[list[Answer]], list[Task]] = {}
            alone, broken = False, False
            while running or (not broken and (waiting or suspects)):
                if not running:
                    alone = bool(suspects)
                while not broken and len(running) < (1 if alone else width) and (alone or waiting):
                    batch = [suspects.popleft()] if alone else waiting.popleft()
                    running[_submitted(executor, work, context, batch)] = batch
                finished: list[tuple[Task, Answer | Exception]] = []
                for future in wait(running, POLL_SECONDS, FIRST_COMPLETED).done:
                    batch = running.pop(future)
                    try:
                        finished += zip(batch, future.result(), strict=True)
                    except Exception as error:
                        broken = True
                        if alone:
                            finished.append((batch[0], error))
                        else:
                            suspects += batch
                yield finished


def _submitted(executor: Executor, work: Callable[..., Answer], *arguments: Any) -> Future[Answer]:
    try:
        return executor.submit(work, *arguments)
    except Exception as error:  # The workers broke since they were last heard from.
        failed: Future[Answer] = Future()
        failed.set_exception(error)
        return failed


def _greet(future: Future[Any]) -> Iterator[list[Any]]:
    """An empty batch shows whether a worker can start at all."""
    while not wait([future], POLL_SECONDS).done:
        yield []
    try:
        future.result()
    except Exception as error:
        raise InputError(
            "The workers cannot load this world and agent. They need the same packages as here. "
            f"{type(error).__name__}: {error}"
        ) from error
