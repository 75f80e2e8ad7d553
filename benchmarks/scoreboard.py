"""The longest wait between two frames while the Scoreboard runs.

The last two columns are causes that other programs' load cannot inflate much: the most processor
time that the window's thread took in one frame, and the longest garbage collection.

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
from raccer_explorer.shell.selection import first_state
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


async def frames(is_busy):
    """Each frame's wall time, and the processor time that the window's thread took in it."""
    times = []
    while is_busy():
        began, worked = time.perf_counter(), time.thread_time()
        await asyncio.sleep(FRAME_SECONDS)
        times.append((time.perf_counter() - began, time.thread_time() - worked))
    return np.transpose(times)


async def measure(window, states):
    """The first world's run includes loading torch, as a user's first run does."""
    window.show_workspace("Scoreboard")
    page, jobs = window.workspace, window.app.jobs
    print("| World | Answers | Run | Median frame | Longest stall | Own work | Collection |")
    print("| --- | ---: | ---: | ---: | ---: | ---: | ---: |")
    try:
        for name, agent in CASTS:
            world = raccer.load_world(name)
            window.app.stage.select(world, raccer.load_agent(agent, world), first_state(world))
            await frames(jobs.busy)
            page.count.setValue(states)
            gc.callbacks.append(clock := CollectorClock())
            page.run.click()
            gaps, work = await frames(jobs.busy)
            gc.callbacks.remove(clock)
            times = (np.median(gaps), max(gaps), max(work), max(clock.pauses, default=0))
            cells = " | ".join(f"{1000 * each:.0f} ms" for each in times)
            print(f"| `{name}` | {len(page.rows)} | {sum(gaps):.1f} s | {cells} |")
    finally:
        window.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--states", type=int, default=4)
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
