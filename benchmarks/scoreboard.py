"""The longest wait between two frames while the Scoreboard runs, and the collector's part in it.

python benchmarks/scoreboard.py [--states N]
"""

import argparse
import asyncio
import gc
import os
import tempfile
import time

import numpy as np

import raccer
from raccer_explorer.exporting import ensure_application
from raccer_explorer.state.loading import first_state
from raccer_explorer.window.application import run_window

FRAME_SECONDS = 0.016
CASTS = (("gridworld", "careful"), ("frozen-lake", "trained"))


class CollectorClock:
    """Times each pass of Python's garbage collector, which stops every thread."""

    def __init__(self):
        self.pauses, self._began = [], 0.0

    def __call__(self, phase, _):
        if phase == "start":
            self._began = time.thread_time()
        else:
            self.pauses.append(time.thread_time() - self._began)


async def frame_gaps(is_busy):
    gaps = []
    while is_busy():
        began = time.perf_counter()
        await asyncio.sleep(FRAME_SECONDS)
        gaps.append(time.perf_counter() - began)
    return gaps


async def measure(window, states):
    """The first world's run includes loading torch, as a user's first run does."""
    window.show_workspace("Agent")
    workspace, jobs = window.workspace, window.app.jobs
    page = workspace.scoreboard
    workspace.tabs.setCurrentIndex(workspace.pages.index(page))
    print("| World | Answers | Run | Median frame | Longest stall | Longest collection |")
    print("| --- | ---: | ---: | ---: | ---: | ---: |")
    try:
        for name, agent in CASTS:
            world = raccer.load_world(name)
            window.app.stage.select(world, raccer.load_agent(agent, world), first_state(world))
            await frame_gaps(jobs.busy)
            page.count.setValue(states)
            gc.callbacks.append(clock := CollectorClock())
            page.run.click()
            gaps = await frame_gaps(jobs.busy)
            gc.callbacks.remove(clock)
            times = (np.median(gaps), max(gaps), max(clock.pauses, default=0))
            cells = " | ".join(f"{1000 * each:.0f} ms" for each in times)
            print(f"| `{name}` | {len(page.rows)} | {sum(gaps):.1f} s | {cells} |")
    finally:
        window.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--states", type=int, default=6)
    count = parser.parse_args().states
    # A window that closes saves its work, which must not replace the user's own.
    home = tempfile.TemporaryDirectory()
    os.environ["RACCER_HOME"] = home.name
    ensure_application()
    grid = raccer.load_world("gridworld")
    run_window(
        (grid, None, first_state(grid)),
        lambda window: asyncio.ensure_future(measure(window, count)),
    )
