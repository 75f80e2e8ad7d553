"""The window's longest stall in each part of a review, and a frame's time while panning.

python benchmarks/review_window.py [SHARED] [--size 1920x1080]

It needs a display. With the folder of shared agents, it also measures the lander, the walker and
highway-env. A frame is the processor time of one move of a drag, with its repaint. Beside it is
that of repainting the whole window.
"""

import argparse
import asyncio
import json
import os
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

from window import Watch

SEARCH_SECONDS = 4


def flailing(rows):
    """Swings the acrobot about, and never high enough."""
    return np.sin(np.outer(rows[:, 4], [0, 40, 90]))


def cases(shared):
    yield "gridworld, novice", "gridworld", {}, "novice"
    yield "Acrobot, long", "Acrobot-v1", {"max_episode_steps": 1000}, flailing
    if shared is not None:
        lander, highway = shared / "zoo/a2c-LunarLander-v2", shared / "zoo/dqn-highway-fast-v0"
        config = json.loads((highway / "config.json").read_text("utf-8"))
        yield "LunarLander", "LunarLander-v3", {}, next(lander.glob("*.zip"))
        walker = next((shared / "zoo/ppo-BipedalWalker-v3").glob("*.zip"))
        yield "BipedalWalker", "BipedalWalker-v3", {}, walker
        yield "highway-env", "highway-fast-v0", {"config": config}, next(highway.glob("*.zip"))


def frame_times(window, view):
    """The median and the slowest twentieth while panning, and a whole repaint, in milliseconds."""
    from PySide6.QtCore import QPoint, Qt
    from PySide6.QtTest import QTest
    from PySide6.QtWidgets import QApplication

    def timed(work):
        time.sleep(0.012)  # pyqtgraph drops moves that come faster.
        began = time.thread_time()
        work()
        QApplication.processEvents()
        return 1000 * (time.thread_time() - began)

    (low, high), port, left = view.plot.whole, view.graphics.viewport(), Qt.MouseButton.LeftButton
    view.look_at((low + 0.1 * (high - low), high - 0.1 * (high - low)))
    view.show_cursor(None)
    start, before = view.place_of((low + high) / 2, 0, view.timeline.map_lane).toPoint(), view.span
    QTest.mousePress(port, left, pos=start)
    moves = (start + QPoint(across, 0) for across in range(10, 110))
    frames = [timed(partial(QTest.mouseMove, port, point)) for point in moves]
    QTest.mouseRelease(port, left, pos=start + QPoint(110, 0))
    assert view.span != before
    return *np.percentile(frames, [50, 95]), np.median([timed(window.update) for _ in range(9)])


async def measure(window, world, agent, folder):
    from raccer.simulate.episodes import Change
    from raccer_explorer.export.files import Look, saving
    from raccer_explorer.paint.layout import FigureOptions
    from raccer_explorer.paint.pictures import PICTURES
    from raccer_explorer.shell.selection import first_state

    app = window.app

    async def until(condition, seconds):
        deadline = time.monotonic() + seconds
        while not condition() and time.monotonic() < deadline:
            await asyncio.sleep(0.02)

    async def listing():
        app.stage.select(world, agent, state)
        window.show_workspace("Review")
        await until(lambda: window.workspace.subject.busy and window.workspace.subject.happened, 5)
        await until(lambda: window.workspace.episodes.episodes, 120)
        if window.workspace.episodes.playing:
            window.workspace.episodes.more.click()

    async def searching():
        await asyncio.sleep(0.2)
        await until(lambda: space.subject.review and not space.subject.busy, SEARCH_SECONDS)
        await until(lambda: space.subject.review and space.subject.review.trials, 120)
        space.subject.stop()

    async def playing():
        scene = space.player.scene
        steps = scene.happened.steps
        space.player.play((Change.of(scene.choices, steps // 10, 1, 2),))
        await until(lambda: space.player.playhead.playing, 20)
        await asyncio.sleep(1.2)
        for step in np.linspace(0, steps, 20).astype(int).tolist():
            space.player.seek(step)
            await asyncio.sleep(0.03)

    async def exporting():
        def job():
            figure = yield from choice.make(FigureOptions())
            return (yield from saving(figure, folder / "review.png", Look()))

        choice = space.figures()[0]
        app.jobs.start("export", job(), lambda _: None)
        await until(lambda: not app.jobs.busy("export"), 20)

    state, stalls = await asyncio.to_thread(first_state, world), []
    for part in (listing, searching, playing, exporting):
        watch = Watch()
        await part()
        stalls.append(watch.longest_ms())
        space = window.workspace
    await until(lambda: not PICTURES.busy, 20)
    return space.subject.happened.steps, [*stalls, *frame_times(window, space.timeline.view)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", nargs="?", type=Path)
    parser.add_argument("--size", default="1440x880")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        os.environ["RACCER_HOME"] = home
        import raccer
        from raccer_explorer.shell.selection import first_state
        from raccer_explorer.window.application import run_window

        loaded = []
        for title, name, arguments, source in cases(options.shared):
            world = raccer.load_world(name, **arguments)
            loaded.append((title, world, raccer.load_agent(source, world)))

        async def measure_all(window):
            try:
                window.showNormal()
                window.resize(*map(int, options.size.split("x")))
                await asyncio.sleep(1.5)
                watch = Watch()
                await asyncio.sleep(0.5)
                print(f"Longest stall of the idle window: {watch.longest_ms():.0f} ms\n")
                watch = Watch()
                window.show_workspace("Review")
                await asyncio.sleep(0.3)
                print(f"Longest stall in first opening Review: {watch.longest_ms():.0f} ms\n")
                print("| | Steps | Listing | Searching | Playing | Export | Pan | 95% | Repaint |")
                print("| --- |" + " ---: |" * 8)
                for title, world, agent in loaded:
                    steps, stalls = await measure(window, world, agent, Path(home))
                    print(
                        f"| {title} | {steps} |", *(f"{ms:.0f} ms |" for ms in stalls), flush=True
                    )
            finally:
                window.close()

        tasks, (_, world, agent) = [], loaded[0]
        run_window(
            (world, agent, first_state(world)),
            lambda window: tasks.append(asyncio.ensure_future(measure_all(window))),
        )
        tasks[0].result()


if __name__ == "__main__":
    main()
