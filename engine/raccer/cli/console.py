"""Results go to standard output; progress and messages to standard error."""

import io
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, redirect_stdout
from typing import TYPE_CHECKING, TypeVar

from typer import Typer

from raccer.core.errors import InputError
from raccer.core.jobs import Job, Progress, finish
from raccer.text.wording import TimeLeft

# rich is imported on first use, because it would delay the window's first paint.
if TYPE_CHECKING:
    from rich.console import Console

T = TypeVar("T")


def _console(*, stderr: bool) -> "Console":
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


def say(message: str) -> None:
    """A message, not a result."""
    _console(stderr=True).print(message)


def show(text: str) -> None:
    _console(stderr=False).print(text)


def show_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    from rich.box import SIMPLE_HEAD
    from rich.table import Table

    table = Table(box=SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for column, title in enumerate(header):
        table.add_column(title, justify="right" if column else "left", overflow="fold")
    for row in rows:
        table.add_row(*row)
    _console(stderr=False).print(table, soft_wrap=False)


def users_output_aside() -> AbstractContextManager[object]:
    """What a user's environment, agent or method prints is no result, and would break --json."""
    return redirect_stdout(sys.stderr)


def with_progress(job: Job[T]) -> T:
    """Run a job under a progress bar. In a log, a long job writes a line every ten seconds."""
    from rich import progress

    console = _console(stderr=True)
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
                    total=event.total,
                    left=left,
                )
            elif bar.get_time() > next_line:
                console.print(f"{event.label}: {event.done:,} of {event.total:,}. {left}".strip())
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
