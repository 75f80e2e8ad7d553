"""The longest stall of the window in each part of a review. Needs a display.

python benchmarks/review_window.py [SHARED] [--size 1920x1080]

With the folder of shared agents, it also measures the lander and highway-env.
"""

import argparse
import asyncio
import json
import os
import tempfile
import time
from pathlib import Path

import numpy as np

from window import Watch

SEARCH_SECONDS = 4


def drifting(rows):
    """Balances the pole, and lets the cart drift off the track."""
    push = rows[:, 2] + 0.3 * rows[:, 3]
    return np.stack([-push, push], axis=1)


def cases(shared):
    yield "gridworld, novice", "gridworld", {}, "novice"
    yield "CartPole, long", "CartPole-v1", {"max_episode_steps": 1000}, drifting
    if shared is not None:
        lander, highway = shared / "zoo/a2c-LunarLander-v2", shared / "zoo/dqn-highway-fast-v0"
        config = json.loads((highway / "config.json").read_text("utf-8"))
        yield "LunarLander", "LunarLander-v3", {}, next(lander.glob("*.zip"))
        yield "highway-env", "highway-fast-v0", {"config": config}, next(highway.glob("*.zip"))


async def measure(window, world, agent, folder):
    from raccer.simulate.episodes import Change
    from raccer_explorer.export.files import Look, saving
    from raccer_explorer.paint.layout import FigureOptions
    from raccer_explorer.shell.selection import first_state

    app = window.app

    async def until(condition, seconds):
        deadline = time.monotonic() + seconds
        while not condition() and time.monotonic() < deadline:
            await asyncio.sleep(0.02)

    async def listing():
        app.stage.select(world, agent, state)
        window.show_workspace("Review")
        await until(lambda: not window.workspace.listing.playing, 2)
        await until(lambda: window.workspace.listing.episodes, 120)
        window.workspace.listing.stop()

    async def searching():
        episode = space.subject.episode
        if world.endings[episode.ending] is not False:
            # The default goal would first play twenty episodes for their median.
            await until(lambda: space.subject.happened, 120)
            space.subject.set_goal(f"return>={episode.total + 1}")
        await asyncio.sleep(0.2)
        await until(lambda: space.subject.review and not space.subject.busy, SEARCH_SECONDS)
        await until(lambda: space.subject.review, 120)
        space.subject.stop()

    async def playing():
        steps = space.subject.episode.steps
        space.lines.play((Change(steps // 2, 0, 2),))
        await asyncio.sleep(1.2)
        for step in np.linspace(0, steps, 20).astype(int).tolist():
            space.lines.seek(step)
            space.watching.timeline.zoom(1.1, step)
            await asyncio.sleep(0.03)

    async def exporting():
        def job():
            figure = yield from choice.make(FigureOptions())
            return (yield from saving(figure, folder / "review.png", Look()))

        choice = space.figures()[0]
        app.jobs.start("export", job(), lambda _: None)
        await until(lambda: not app.jobs.busy("export"), 20)

    async def reviewing_all():
        space.listing.review_all(None)
        await until(lambda: not space.listing.reviewing, 1)
        space.listing.stop()

    state, stalls = await asyncio.to_thread(first_state, world), []
    for part in (listing, searching, playing, exporting, reviewing_all):
        watch = Watch()
        await part()
        stalls.append(watch.longest_ms())
        space = window.workspace
    return space.subject.episode.steps, stalls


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
                print("| Longest stall | Steps | Listing | Searching | Playing | Export | All |")
                print("| --- |" + " ---: |" * 6)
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
