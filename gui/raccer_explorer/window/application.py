"""Starting the window, and stopping it without a hang."""

import asyncio
import ctypes
import gc
import os
import signal
import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any, NoReturn

from PySide6.QtCore import QSize, QtMsgType, qInstallMessageHandler
from PySide6.QtWidgets import QApplication
from qasync import QEventLoop
from threadpoolctl import threadpool_limits

from raccer.core.jobs import Job, Progress
from raccer_explorer.paint import theme
from raccer_explorer.paint.pictures import PICTURES
from raccer_explorer.shell.edits import remove_abandoned_writes
from raccer_explorer.shell.selection import Selection
from raccer_explorer.shell.workspace import AppState
from raccer_explorer.window.main_window import MainWindow

PREFERRED_SIZE = QSize(1440, 880)
FRAME = QSize(16, 48)
"""Room for the title bar and the borders, whose size is unknown until the window shows."""
NO_DISPLAY = (
    "The window cannot open, because no display could be reached. Without one, --export OUT "
    "writes a figure, and `raccer explain` prints an explanation."
)
WARM_UP_SECONDS = 1.0
"""After the window shows, so that its first paint has the interpreter to itself."""
SWITCH_SECONDS = 0.0005
M_ARENA_MAX = -8
USUAL_GC_THRESHOLD = 700
"""The command raises it while starting. Left high, it would let garbage pile up."""


def run_window(selection: Selection, begin: Callable[[MainWindow], object]) -> None:
    """`begin` gives the window its first thing to do."""
    application = QApplication.instance() or _connected_application()
    assert isinstance(application, QApplication)
    application.setApplicationName("RACCER Explorer")
    application.setQuitOnLastWindowClosed(False)
    theme.follow_system(application)
    tune_process()
    with QEventLoop(application) as loop:
        asyncio.set_event_loop(loop)
        loop.run_until_complete(_live(selection, begin))


def tune_process() -> None:
    """For one window and many short jobs, in threads that share the interpreter."""
    # Each call into Qt may hand the interpreter to a worker, for this long.
    sys.setswitchinterval(SWITCH_SECONDS)
    # Our matrices are small, and idle BLAS threads spin on the cores that the window needs.
    threadpool_limits(1, "blas")
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "mallopt"):
        # glibc gives threads heaps of their own, and each stays as large as its largest job.
        libc.mallopt(M_ARENA_MAX, 1)


def _connected_application() -> QApplication:
    """Qt aborts the process if it finds no display, and only its message handler hears of it."""
    heard: list[str] = []

    def hear(kind: QtMsgType, _: object, message: str) -> None:
        if kind == QtMsgType.QtFatalMsg:
            cause = f" Qt says: {heard[0].strip().rstrip('.')}." if heard else ""
            sys.stderr.write(f"Error: {NO_DISPLAY}{cause}\n")
            _exit_now(2)
        heard.append(message)

    qInstallMessageHandler(hear)
    application = QApplication(sys.argv[:1])
    qInstallMessageHandler(None)
    sys.stderr.writelines(f"{message}\n" for message in heard)
    return application


def _exit_now(code: int) -> NoReturn:
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code)


def show_on_screen(window: MainWindow) -> None:
    room = window.screen().availableSize() - FRAME
    window.resize(PREFERRED_SIZE.boundedTo(room))
    if window.size() == PREFERRED_SIZE:
        window.show()
    else:
        window.showMaximized()


def _warming_up() -> Job[None]:
    """Review's first opening would otherwise hold up the window for over 100 ms."""
    yield Progress("Loading", 0, 1)
    import_module("raccer_explorer.review.workspace")
    import_module("raccer_explorer.paint.plot_scene")
    remove_abandoned_writes()


async def _live(selection: Selection, begin: Callable[[MainWindow], object]) -> None:
    app, closed = AppState(*selection), asyncio.Event()
    window = MainWindow(app)
    window.closed.connect(closed.set)

    def report(kind: type[BaseException], error: BaseException, trace: object) -> None:
        sys.__excepthook__(kind, error, error.__traceback__)
        window.report(error)

    def report_from_loop(_: object, context: dict[str, Any]) -> None:
        error = context.get("exception") or RuntimeError(context["message"])
        report(type(error), error, None)

    sys.excepthook = report
    asyncio.get_running_loop().set_exception_handler(report_from_loop)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    show_on_screen(window)
    begin(window)
    # Without this, the collector's passes over the libraries' objects stall frames.
    gc.freeze()
    gc.set_threshold(USUAL_GC_THRESHOLD)
    asyncio.get_running_loop().call_later(
        WARM_UP_SECONDS, app.jobs.start, "warm up", _warming_up(), lambda _: None
    )
    await closed.wait()
    if not await app.jobs.close() or PICTURES.busy:
        # Python cannot stop a thread, and would wait at exit for one stuck in a user's code.
        _exit_now(0)
