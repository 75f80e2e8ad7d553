"""The time from an edit to the repainted policy map, and how varied the highlights are.

python benchmarks/policy_map.py
"""

import asyncio
import os
import tempfile
import time
from itertools import product

import numpy as np
from PySide6.QtWidgets import QApplication

import raccer
from raccer.core.jobs import finish
from raccer.study.highlights import highlighting
from raccer_explorer.exporting import ensure_application
from raccer_explorer.shell.selection import first_state
from raccer_explorer.window.application import run_window

EDITS = 50
PACES = {"a click": 0.3, "a drag": 0.03}
"""Seconds between edits."""
SIZES = ((1280, 720), (1920, 1080))
SEEDS = 20
CASTS = (("gridworld", "careful"), ("frozen-lake", "trained"))


async def time_edits(window):
    """Each edit is a new layout, made while the jobs of the one before may still run."""
    window.show_workspace("Diagnose")
    workspace = window.workspace
    stage, rng = window.app.stage, np.random.default_rng(0)
    print("| World | Window | Pace | Median | 95th percentile |\n| --- | --- | --- | ---: | ---: |")
    try:
        for name, agent in CASTS:
            world = raccer.load_world(name)
            stage.select(world, raccer.load_agent(agent, world), first_state(world))
            workspace.stop.click()
            workspace.entries.setCurrentRow(workspace.entries.count() - 1)
            for (width, height), pace in product(SIZES, PACES):
                window.resize(width, height)
                await asyncio.sleep(1)
                times = []
                for _ in range(EDITS):
                    state, began = world.start(rng), time.perf_counter()
                    stage.edit(state)
                    while workspace.map.view.map.current is None:
                        await asyncio.sleep(0.001)
                    QApplication.sendPostedEvents()  # Lays out and paints what the edit changed.
                    times.append(1000 * (time.perf_counter() - began))
                    await asyncio.sleep(PACES[pace])
                median, slow = np.percentile(times, [50, 95])
                print(f"| `{name}` | {width}×{height} | {pace} | {median:.1f} ms | {slow:.1f} ms |")
    finally:
        window.close()


def count_actions(world):
    print("\n| Agent | By scores | By states | Seeds with more, as many, fewer |")
    print("| --- | ---: | ---: | ---: |")
    for name in ("careful", "hasty"):
        agent = raccer.load_agent(name, world)
        scores, states = (
            np.array([distinct_actions(world, agent, seed, likeness) for seed in range(SEEDS)])
            for likeness in ("scores", "states")
        )
        tally = f"{sum(scores > states)}, {sum(scores == states)}, {sum(scores < states)}"
        print(f"| `{name}` | {scores.mean():.2f} | {states.mean():.2f} | {tally} |")


def distinct_actions(world, agent, seed, likeness):
    return len({choice.action for choice in finish(highlighting(world, agent, 20, seed, likeness))})


if __name__ == "__main__":
    # A window that closes saves its work, which must not replace the user's own.
    home = tempfile.TemporaryDirectory()
    os.environ["RACCER_HOME"] = home.name
    ensure_application()
    grid = raccer.load_world("gridworld")
    run_window(
        (grid, None, first_state(grid)), lambda window: asyncio.ensure_future(time_edits(window))
    )
    count_actions(grid)
