"""Starting the window, and stopping it without a hang."""

import asyncio
import gc
import os
import signal
import sys
from collections.abc import Callable
from typing import Any

from PySide6.QtCore import QSize
from PySide6.QtWidgets import QApplication
from qasync import QEventLoop
from threadpoolctl import threadpool_limits

from raccer_explorer import theme
from raccer_explorer.state.app_state import AppState
from raccer_explorer.state.loading import Selection
from raccer_explorer.window.main_window import MainWindow

PREFERRED_SIZE = QSize(1440, 880)
FRAME = QSize(16, 48)
"""Room for the title bar and the borders, whose size is unknown until the window shows."""
SWITCH_SECONDS = 0.0005
USUAL_GC_THRESHOLD = 700
"""The command raises it while starting. Left high, it would let garbage pile up."""


def run_window(selection: Selection, begin: Callable[[MainWindow], object]) -> None:
    """`begin` gives the window its first thing to do."""
    application = QApplication.instance() or QApplication(sys.argv[:1])
    assert isinstance(application, QApplication)
    application.setApplicationName("RACCER Explorer")
    application.setQuitOnLastWindowClosed(False)
    theme.follow_system(application)
    # Each call into Qt may hand the interpreter to a worker, for this long.
    sys.setswitchinterval(SWITCH_SECONDS)
    # Our matrices are small, and idle BLAS threads spin on the cores that the window needs.
    threadpool_limits(1, "blas")
    with QEventLoop(application) as loop:
        asyncio.set_event_loop(loop)
        loop.run_until_complete(_live(selection, begin))


def show_on_screen(window: MainWindow) -> None:
    room = window.screen().availableSize() - FRAME
    window.resize(PREFERRED_SIZE.boundedTo(room))
    if window.size() == PREFERRED_SIZE:
        window.show()
    else:
        window.showMaximized()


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
    await closed.wait()
    if not await app.jobs.close():
        # Python cannot stop a thread, and would wait at exit for one stuck in a user's code.
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(0)
