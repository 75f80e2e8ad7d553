"""Results go to standard output; progress and messages to standard error."""

import io
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from contextvars import ContextVar
from typing import TextIO, TypeVar

from typer import Typer

from raccer.core.errors import InputError
from raccer.core.jobs import Job, Progress, finish
from raccer.text.wording import TimeLeft

# rich is imported on first use, because it would delay the window's first paint.

T = TypeVar("T")
UNLIMITED_WIDTH = 100_000
_RESULTS: ContextVar[TextIO] = ContextVar("results")


@contextmanager
def only_results_on_stdout() -> Iterator[None]:
    """What a user's environment, agent or method prints is no result, and would break --json."""
    _RESULTS.set(sys.stdout)
    with redirect_stdout(sys.stderr):
        yield


def say(message: str) -> None:
    """A message, not a result."""
    print(message, file=sys.stderr, flush=True)


def show(text: str) -> None:
    print(text, file=_RESULTS.get(), flush=True)


def show_table(rows: Sequence[Sequence[str]]) -> None:
    """The first row is the header. Cells wrap only in a terminal, so a pipe gets a row a line."""
    from rich.box import SIMPLE_HEAD
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for column, title in enumerate(rows[0]):
        table.add_column(Text(title), justify="right" if column else "left", overflow="fold")
    for row in rows[1:]:
        table.add_row(*map(Text, row))
    stream = _RESULTS.get()
    console = Console(file=stream, width=None if stream.isatty() else UNLIMITED_WIDTH)
    with console.capture() as capture:
        console.print(table)
    show(capture.get().rstrip("\n"))


def with_progress(job: Job[T]) -> T:
    """Run a job under a progress bar. In a log, a long job writes a line every ten seconds."""
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TextColumn("{task.fields[left]}"),
    )
    live = console.is_terminal
    with progress.Progress(*columns, console=console, transient=True, disable=not live) as bar:
        task = bar.add_task("", total=None, left="")
        clock = TimeLeft()
        next_line = bar.get_time() + 5

        def report(event: Progress) -> None:
            nonlocal next_line
            left = clock.text(event)
            if live:
                bar.update(
                    task,
                    description=event.label,
                    completed=event.done,
                    total=event.total or None,
                    left=left,
                )
            elif bar.get_time() > next_line:
                say(f"{event.label}: {event.extent}. {left}".strip())
                next_line = bar.get_time() + 10

        return finish(job, report)


@contextmanager
def stopping_on_interrupt() -> Iterator[Callable[[], bool]]:
    """Gives a function that is true after a first Ctrl-C. A second one interrupts as usual."""
    asked = threading.Event()

    def on_interrupt(*_: object) -> None:
        asked.set()
        signal.signal(signal.SIGINT, earlier)
        say("Stopping, and keeping what it has. Press Ctrl-C again to keep nothing.")

    if threading.current_thread() is not threading.main_thread():
        yield asked.is_set
        return
    earlier = signal.signal(signal.SIGINT, on_interrupt)
    try:
        yield asked.is_set
    finally:
        signal.signal(signal.SIGINT, earlier)


def run_app(app: Typer, name: str, arguments: Sequence[str] | None) -> None:
    """Bad input exits with 2 and its message, and no traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # Redirected on Windows, it has no arrows.
    try:
        app(arguments, prog_name=name)
    except InputError as error:
        say(f"Error: {error}")
        raise SystemExit(2) from None
