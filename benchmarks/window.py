"""The real window's first paint, frames, stalls, exports and memory. Needs a display.

python benchmarks/window.py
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


async def measure(window, folder):
    import psutil

    import raccer
    from raccer.core.jobs import finish
    from raccer_explorer.figures.files import Look, saving

    app, inquiry, figures = window.app, window.app.inquiry, {}

    async def idle():
        while app.jobs.busy() or inquiry.playback.playing:
            await asyncio.sleep(0.02)

    await asyncio.sleep(0.5)
    watch = Watch()
    inquiry.ask()
    await idle()
    figures["Longest stall in the first question, while torch is imported"] = (
        f"{watch.longest_ms():.0f} ms"
    )

    view, painted = window.explain.watch.tree, []
    draw = view.drawForeground

    def timed_draw(*arguments):
        draw(*arguments)
        if inquiry.playback.playing:
            painted.append(time.perf_counter())

    view.drawForeground = timed_draw
    app.stage.edit(app.stage.world.read_state(OPEN_BOARD))
    inquiry.configure("raccer", raccer.Settings(iterations=900))
    inquiry.set_target(4)
    watch = Watch()
    inquiry.ask()
    await idle()
    growing = f"while a search grows to {inquiry.playback.replay.nodes:,} nodes"
    figures[f"Median time from frame to frame {growing}"] = f"{median(gaps_ms(painted)):.1f} ms"
    figures["Longest stall in it"] = f"{watch.longest_ms():.0f} ms"

    inquiry.configure("raccer", raccer.Settings())
    await idle()
    waits = []
    for weight in range(1, 21):
        start = time.perf_counter()
        inquiry.configure("raccer", raccer.Settings(weights=(1, 1, weight / 4)))
        while not inquiry.revealed:
            await asyncio.sleep(0.002)
        waits.append(1000 * (time.perf_counter() - start))
    figures["Median time from moving a weight to the new answer"] = f"{median(waits):.0f} ms"
    await idle()

    slowest = 0.0
    for choice in window.explain.figures():
        for extension in ("png", "svg", "pdf"):
            start = time.perf_counter()
            ticked = [place for place, (_, on) in enumerate(choice.options) if on]
            figure = finish(choice.make(ticked))
            finish(saving(figure, folder / f"figure.{extension}", Look()))
            slowest = max(slowest, time.perf_counter() - start)
    figures["Slowest export of any layout as PNG, SVG or PDF"] = f"{1000 * slowest:.0f} ms"
    watch = Watch()
    app.jobs.start("gif", saving(figure, folder / "tree.gif", Look()), lambda _: None)
    await idle()
    figures["Longest stall while a GIF of the tree is saved"] = f"{watch.longest_ms():.0f} ms"

    memory = []
    for search in range(1, 501):
        app.stage.randomise()
        inquiry.ask(instant=True)
        while not inquiry.revealed:
            await asyncio.sleep(0.002)
        if search % 100 == 0:
            await idle()
            memory.append(f"{psutil.Process().memory_info().rss / 2**20:.0f}")
    figures["Memory after each 100 of 500 searches"] = f"{', '.join(memory)} MB"
    print(json.dumps(figures))
    window.close()


def in_use():
    import raccer
    from raccer_explorer.state.loading import EXAMPLE_STATE
    from raccer_explorer.window.application import run_window

    world = raccer.load_world("gridworld")
    selection = world, raccer.load_agent("careful", world), world.read_state(EXAMPLE_STATE)
    tasks = []
    folder = Path(os.environ["RACCER_HOME"])
    run_window(
        selection, lambda window: tasks.append(asyncio.ensure_future(measure(window, folder)))
    )


def main():
    with tempfile.TemporaryDirectory() as home:

        def child(name):
            environment = os.environ | {"RACCER_HOME": home}
            return subprocess.check_output([sys.executable, __file__, name], env=environment)

        paints = [-time.time() + float(child("first_paint")) for _ in range(7)]
        figures = {"First paint, median of 7 starts": f"{1000 * median(paints):.0f} ms"}
        figures |= json.loads(child("in_use"))
    print("| | Measured |\n| --- | ---: |")
    for name, value in figures.items():
        print(f"| {name} | {value} |")


if __name__ == "__main__":
    {"first_paint": first_paint, "in_use": in_use, "main": main}[[*sys.argv, "main"][1]]()
