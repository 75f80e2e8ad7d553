"""The real window's first paint, frames and stalls. Needs a display.

python benchmarks/window.py [--all]

--all adds exports and memory, which take another minute.
"""

import asyncio
import json
import os
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path
from statistics import median

OPEN_BOARD = "....D/A..../...../...../....."
EXAMPLE = "....D/..W../A.W../..W../..T.."
CHOP, SHOOT = 4, 5
ITERATIONS = 5_600
"""Enough for 50,000 nodes on the open board."""
SMALL_TREE = 1_000
"""Up to here, the first iterations play slowly on purpose."""


def first_paint():
    """In a child: runs the real command, and prints the time when its first paint is done."""
    from PySide6.QtCore import QTimer
    from PySide6.QtWidgets import QWidget

    from raccer_explorer.__main__ import main

    def painted(*_):
        print(time.time(), flush=True)
        os._exit(0)

    # The window's widgets are painted in one pass, which has ended when the timer fires.
    QWidget.paintEvent = lambda *_: QTimer.singleShot(0, painted)
    del sys.argv[1:]
    main()


class Watch:
    """The gaps between ticks of a 1 ms timer are the times that the window could not respond."""

    def __init__(self):
        from PySide6.QtCore import Qt, QTimer

        self.ticks = [time.perf_counter()]
        self.timer = QTimer(interval=1, timerType=Qt.TimerType.PreciseTimer)
        self.timer.timeout.connect(lambda: self.ticks.append(time.perf_counter()))
        self.timer.start()

    def longest_ms(self):
        self.timer.stop()
        return max(gaps_ms([*self.ticks, time.perf_counter()]))


def gaps_ms(times):
    return [1000 * (later - earlier) for earlier, later in pairwise(times)]


async def idle(window):
    while window.app.jobs.busy() or window.inquiry.playback.playing:
        await asyncio.sleep(0.02)


async def first_question(window):
    while not window.inquiry.policy:
        await asyncio.sleep(0.02)
    watch = Watch()
    window.inquiry.ask()
    await idle(window)
    name = "Longest stall in the first question, while torch is imported"
    return {name: f"{watch.longest_ms():.0f} ms"}


async def large_tree(window):
    import raccer

    app, inquiry, view = window.app, window.inquiry, window.explain.watch.tree
    draw, painted, spent = view.draw, [], []

    def timed_draw(*arguments):
        start = time.thread_time()
        draw(*arguments)
        spent.append(1000 * (time.thread_time() - start))
        replay = inquiry.playback.replay
        if inquiry.playback.playing and replay.nodes > SMALL_TREE:
            painted.append(time.perf_counter())

    inquiry.cancel()
    app.stage.edit(app.stage.world.read_state(OPEN_BOARD))
    await idle(window)
    inquiry.configure("raccer", raccer.Settings(iterations=ITERATIONS))
    inquiry.set_target(CHOP)
    view.draw, watch = timed_draw, Watch()
    inquiry.ask()
    await asyncio.sleep(0.1)
    await idle(window)
    growing = f"while a search grows to {inquiry.playback.replay.nodes:,} nodes"
    figures = {
        f"Median time from frame to frame {growing}": f"{median(gaps_ms(painted)):.1f} ms",
        "Median processor time to draw its tree": f"{median(spent):.1f} ms",
        "Longest stall in it": f"{watch.longest_ms():.0f} ms",
    }

    watch, last = Watch(), inquiry.playback.replay.last_step
    for step in (0, last, last // 2, *range(last - 40, last + 1)):
        inquiry.playback.seek(step)
        await asyncio.sleep(0.02)
    view.setFocus()
    for key in "+" * 11 + "-" * 11:
        press(view, key)
        await asyncio.sleep(0.02)
    figures["Longest stall in jumping, stepping and zooming there"] = f"{watch.longest_ms():.0f} ms"

    inquiry.configure("raccer", raccer.Settings())
    await idle(window)
    firsts = []
    for _ in range(20):
        app.stage.randomise()
        await asyncio.sleep(0.02)
        spent.clear()
        await idle(window)
        firsts += [max(spent)] if spent else []
    figures["Median processor time to lay out and draw 300 iterations"] = f"{median(firsts):.1f} ms"
    view.draw = draw
    return figures


def press(widget, text):
    from PySide6.QtTest import QTest

    QTest.keyClicks(widget, text)


async def exports(window, folder):
    from raccer.core.jobs import finish
    from raccer_explorer.export.files import Look, saving
    from raccer_explorer.paint.layout import FigureOptions

    app, slowest = window.app, 0.0
    app.stage.edit(app.stage.world.read_state(EXAMPLE))
    window.inquiry.set_target(SHOOT)
    window.inquiry.ask(instant=True)
    await asyncio.sleep(0.1)
    await idle(window)
    for choice in window.explain.figures():
        for extension in ("png", "svg", "pdf"):
            start = time.perf_counter()
            ticked = [place for place, (_, on) in enumerate(choice.options) if on]
            figure = finish(choice.make(FigureOptions(ticked=ticked)))
            finish(saving(figure, folder / f"figure.{extension}", Look()))
            slowest = max(slowest, time.perf_counter() - start)
    watch = Watch()
    app.jobs.start("gif", saving(figure, folder / "tree.gif", Look()), lambda _: None)
    await idle(window)
    return {
        "Slowest export of any layout as PNG, SVG or PDF": f"{1000 * slowest:.0f} ms",
        "Longest stall while a GIF of the tree is saved": f"{watch.longest_ms():.0f} ms",
    }


async def memory(window):
    import psutil

    sizes = []
    for search in range(1, 501):
        window.app.stage.randomise()
        await asyncio.sleep(0.06)
        if search % 100 == 0:
            await idle(window)
            sizes.append(f"{psutil.Process().memory_info().rss / 2**20:.0f}")
    return {"Memory after each 100 of 500 searches": f"{', '.join(sizes)} MB"}


async def measure(window, folder):
    try:
        await asyncio.sleep(0.5)
        figures = await first_question(window) | await large_tree(window)
        if "--all" in sys.argv:
            figures |= await exports(window, folder) | await memory(window)
        print(json.dumps(figures))
    finally:
        window.close()


def import_later_libraries():
    import scipy.sparse  # noqa: F401
    import torch  # noqa: F401


def in_use():
    import raccer
    from raccer_explorer.window.application import run_window

    world = raccer.load_world("gridworld")
    selection = world, raccer.load_agent("careful", world), world.read_state(EXAMPLE)
    tasks = []
    folder = Path(os.environ["RACCER_HOME"])
    run_window(
        selection, lambda window: tasks.append(asyncio.ensure_future(measure(window, folder)))
    )


def main():
    with tempfile.TemporaryDirectory() as home:

        def child(name):
            environment = os.environ | {"RACCER_HOME": home, "PYTHONPYCACHEPREFIX": f"{home}/pyc"}
            environment.pop("PYTHONDONTWRITEBYTECODE", None)
            command = [sys.executable, __file__, name, *sys.argv[1:]]
            return subprocess.check_output(command, env=environment)

        for name in ("first_paint", "import_later_libraries"):
            child(name)  # Caches the bytecode, as an installation does.
        paints = [-time.time() + float(child("first_paint")) for _ in range(7)]
        figures = {"First paint, median of 7 starts": f"{1000 * median(paints):.0f} ms"}
        figures |= json.loads(child("in_use"))
    print("| | Measured |\n| --- | ---: |")
    for name, value in figures.items():
        print(f"| {name} | {value} |")


if __name__ == "__main__":
    children = {each.__name__: each for each in (first_paint, import_later_libraries, in_use)}
    children.get([*sys.argv, ""][1], main)()
