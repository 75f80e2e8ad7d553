"""The scheduler: it runs the engine's jobs in threads, and reports to the window's thread."""

import asyncio
import ctypes
import gc
import os
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from enum import IntEnum
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Generic, TypeVar

from PySide6.QtCore import QAbstractEventDispatcher, QObject, QTimer, Signal

from raccer.core.errors import InputError
from raccer.core.jobs import Job, Progress
from raccer_explorer.paint.pictures import PICTURES

T = TypeVar("T")
_Ending = tuple[object, Exception | None]

POLL_MS = 16
START_SECONDS = 2.0
OVERDUE_SECONDS = 0.02
"""A poll that is this late makes the workers wait. One that drops the interpreter's lock often and
briefly, as numpy does, could otherwise keep the window's thread from getting it for seconds."""
GATE_SECONDS = 0.05
"""The longest that a worker waits for the window, and then the least that it runs."""
MAX_WORKERS = 1_000
"""Threads start only when all are busy. One stuck in a user's code is lost, so allow many."""
CLOSING_SECONDS = 0.8
STALL_SECONDS = 20


class Priority(IntEnum):
    """Threads share one interpreter, so a job pauses at a yield while a more urgent one runs."""

    IDLE = 0
    """Nobody waits for it, so it runs only when nothing else does."""
    LATER = 1
    """Wanted on screen, after the answer."""
    ANSWER = 2
    NOW = 3
    """Short work that the pointer waits for. Loading a picture counts as such."""


HEAD_START_SECONDS = {Priority.ANSWER: 10.0, Priority.NOW: 2.0}
"""After this long a job no longer holds up the less urgent ones, except those that are IDLE."""


@dataclass(eq=False)
class _Run:
    on_result: Callable[[Any], object]
    on_progress: Callable[[Progress], object] | None
    on_error: Callable[[Exception], object] | None
    priority: Priority
    workspace: str
    cancelled: bool = False
    turn: threading.Event = field(default_factory=threading.Event)
    """Clear while the job gives way."""
    started: float = field(default_factory=time.monotonic)
    latest: Progress | None = None
    reported: Progress | None = None
    silent_since: float = field(default_factory=time.monotonic)
    stalled: bool = False


class Jobs(QObject):
    """Each job runs on a named channel, and replaces the one before it there.

    Nothing is ever heard from a job that was replaced or cancelled, so no result is stale.
    """

    failed = Signal(object)
    closing = Signal()
    stalled = Signal()
    """A job has made no progress for a long time."""
    recovered = Signal()
    """Every such job has gone on, ended or been cancelled."""

    def __init__(self) -> None:
        super().__init__()
        self._executor = ThreadPoolExecutor(MAX_WORKERS, thread_name_prefix="job")
        self._runs: dict[str, _Run] = {}
        self._futures: set[asyncio.Future[_Ending]] = set()
        self._closed = self._is_stalled = False
        self._front = ""
        self._pictures_since: float | None = None
        self._poller = QTimer(self, interval=POLL_MS)
        self._poller.timeout.connect(self._poll)
        self._polled = 0.0
        # A busy Python thread slows every frame, so workers wait while the window's thread works.
        self._gate = threading.Event()
        self._gate.set()
        self._started = threading.Event()
        """Set once the window's thread is first idle, so that no worker slows the start."""
        self._dispatcher = QAbstractEventDispatcher.instance()
        self._dispatcher.aboutToBlock.connect(self._open_gate)

    def start(
        self,
        channel: str,
        job: Job[T],
        on_result: Callable[[T], object],
        on_progress: Callable[[Progress], object] | None = None,
        on_error: Callable[[Exception], object] | None = None,
        *,
        priority: Priority = Priority.ANSWER,
        workspace: str = "",
    ) -> None:
        """`on_progress` gets the latest event once a frame, and the last one before the result.

        A job that names its `workspace` is IDLE while another is in front.
        """
        self.cancel(channel)
        if self._closed:
            return
        run = self._runs[channel] = _Run(on_result, on_progress, on_error, priority, workspace)
        if not self._poller.isActive():
            self._poller.start()
            self._polled = time.monotonic()
        self._give_turns()
        self._gate.clear()
        future = asyncio.get_running_loop().run_in_executor(self._executor, self._drive, run, job)
        self._futures.add(future)
        future.add_done_callback(partial(self._deliver, channel, run))

    def set_priority(self, channel: str, priority: Priority) -> None:
        """Of the job that runs there now, such as a search that has given its first answer."""
        if run := self._runs.get(channel):
            run.priority = priority

    def bring_to_front(self, workspace: str) -> None:
        self._front = workspace

    def cancel(self, *channels: str) -> None:
        for channel in channels:
            if run := self._runs.pop(channel, None):
                run.cancelled = True
                run.turn.set()

    def busy(self, *channels: str) -> bool:
        """Whether a job runs on one of these channels, or on any if none is named."""
        return any(channel in self._runs for channel in channels or self._runs)

    async def close(self, seconds: float = CLOSING_SECONDS) -> bool:
        """Stop every job. False if one did not stop in time, and its thread still runs."""
        self._closed = True
        self.closing.emit()
        self.cancel(*list(self._runs))
        self._poller.stop()
        self._dispatcher.aboutToBlock.disconnect(self._open_gate)
        self._open_gate()
        stuck = (await asyncio.wait(self._futures, timeout=seconds))[1] if self._futures else set()
        for future in stuck:
            future.cancel()
        self._executor.shutdown(wait=not stuck)
        return not stuck

    def _deliver(self, channel: str, run: _Run, future: asyncio.Future[_Ending]) -> None:
        self._futures.discard(future)
        self._report(run)
        if run.cancelled:
            return
        del self._runs[channel]
        result, error = future.result()
        if error is None:
            run.on_result(result)
        else:
            (run.on_error or self.failed.emit)(error)
        self._give_turns()

    def _drive(self, run: _Run, job: Job[object]) -> _Ending:
        self._started.wait(START_SECONDS)
        self._gate.wait(GATE_SECONDS)
        free_until = 0.0
        try:
            while run.turn.wait() and not run.cancelled:
                run.latest = next(job)
                run.silent_since, run.stalled = time.monotonic(), False
                if run.silent_since - self._polled > OVERDUE_SECONDS and not self._closed:
                    self._gate.clear()
                held = not self._gate.is_set() and time.monotonic() > free_until
                if held and not self._gate.wait(GATE_SECONDS):
                    free_until = time.monotonic() + GATE_SECONDS
            job.close()
        except StopIteration as stop:
            return stop.value, None
        except Exception as error:
            return None, error
        except SystemExit as error:
            return None, InputError(f"The world or the agent called sys.exit({error.code!r}).")
        return None, None

    def _give_turns(self) -> None:
        now = time.monotonic()
        self._pictures_since = (self._pictures_since or now) if PICTURES.busy else None
        priorities = {
            run: run.priority if run.workspace in ("", self._front) else Priority.IDLE
            for run in self._runs.values()
        }
        # A stalled job may never end, so nothing waits for it.
        claims = [
            priority if now - run.started < HEAD_START_SECONDS.get(priority, 0) else Priority.LATER
            for run, priority in priorities.items()
            if priority > Priority.IDLE and not run.stalled
        ]
        least = max(claims, default=Priority.IDLE)
        if self._pictures_since and now - self._pictures_since < HEAD_START_SECONDS[Priority.NOW]:
            least = Priority.NOW
        for run, priority in priorities.items():
            if priority >= least:
                run.turn.set()
            else:
                run.turn.clear()
                run.silent_since = now

    def _open_gate(self) -> None:
        self._started.set()
        self._gate.set()

    def _poll(self) -> None:
        self._polled = time.monotonic()
        if self._is_stalled and not any(run.stalled for run in self._runs.values()):
            self._is_stalled = False
            self.recovered.emit()
        if not self._runs:
            self._poller.stop()
            return
        self._gate.clear()
        self._give_turns()
        for run in list(self._runs.values()):
            self._report(run)
            if not run.stalled and time.monotonic() - run.silent_since > STALL_SECONDS:
                run.stalled = self._is_stalled = True
                self.stalled.emit()

    def _report(self, run: _Run) -> None:
        latest = run.latest
        if run.on_progress and latest and latest is not run.reported and not run.cancelled:
            run.reported = latest
            run.on_progress(latest)


def after_torch(job: Job[T]) -> Job[T]:
    if "torch" not in sys.modules:
        yield Progress("Loading torch", 0, 1)
        spec = find_spec("torch")
        if sys.platform == "linux" and spec is not None and spec.origin is not None:
            # Python keeps its lock while it loads a library, here for 200 ms. A C call does not.
            library = Path(spec.origin).with_name("lib") / "libtorch_cpu.so"
            ctypes.CDLL(None).dlopen(bytes(library), os.RTLD_NOW)
        # The collector would pause every thread to look through torch's many lasting objects.
        gc.disable()
        try:
            import_module("torch")
        finally:
            gc.freeze()
            gc.enable()
    return (yield from job)


DIM_MS = 300
DROP_MS = 800
"""Counted from the dimming."""


class ShownValue(Generic[T]):
    """A value that stays on screen for a moment after it is outdated, so that nothing flickers.

    Views draw `shown`. Whatever is saved or acted on comes from `current`.
    """

    def __init__(self, owner: QObject, on_fade: Callable[[], object]) -> None:
        self.current: T | None = None
        self.shown: T | None = None
        self.dimmed = False
        self._on_fade = on_fade
        self._timer = QTimer(owner, singleShot=True)
        self._timer.timeout.connect(self._fade)

    @property
    def is_outdated(self) -> bool:
        return self.shown is not self.current

    def set(self, value: T | None) -> None:
        self._timer.stop()
        self.current = self.shown = value
        self.dimmed = False

    def outdate(self) -> None:
        """Unless a value is set in time, this one dims, and then goes."""
        if self.current is not None:
            self.current = None
            self._timer.start(DIM_MS)

    def _fade(self) -> None:
        if self.dimmed:
            self.set(None)
        else:
            self.dimmed = True
            self._timer.start(DROP_MS)
        self._on_fade()
