"""Rebuilds the pictures of the README and the docs.

Review and Diagnose show the bundled novice, or with --lander, an agent for LunarLander-v3.
"""

import argparse
import asyncio
import os
import tempfile
from pathlib import Path

import raccer
from raccer_explorer.exporting import ensure_application, export_figure
from raccer_explorer.shell.selection import EXAMPLE_STATE, EXAMPLE_TARGET, first_state
from raccer_explorer.window.application import run_window

IMAGES = Path(__file__).parents[1] / "docs" / "images"


def unlucky_review():
    """Of the first short episode in which the best policy falls into a hole."""
    world = raccer.load_world("FrozenLake-v1")
    agent = raccer.load_agent("optimal", world)
    episodes = (raccer.play(world, agent, seed) for seed in range(1_000))
    failed = next(e for e in episodes if e.steps < 25 and world.endings[e.ending] is False)
    return raccer.review(world, agent, failed)


def figures(world, agent, folder):
    question = world, agent, EXAMPLE_STATE, EXAMPLE_TARGET
    example = raccer.explain(*question, ["raccer", "ganterfactual", "prototype"])
    lake = raccer.load_world("frozen-lake")
    skater = raccer.load_agent("trained", lake)
    detour = raccer.explain(lake, skater, "10 13 3 7 11 17 20", "EXIT", "exact")
    for name, document, options in (
        ("methods.png", example, {}),
        ("storyboard.png", detour, {"layout": "storyboard"}),
        ("review-figure.png", unlucky_review(), {}),
        ("tree.gif", example, {"layout": "tree", "dpi": 120}),
    ):
        export_figure(document, folder / name, **({"dpi": 150} | options))


async def settled(window):
    await asyncio.sleep(0.5)
    while window.app.jobs.busy() or window.inquiry.playback.playing:
        await asyncio.sleep(0.3)
    await asyncio.sleep(2)  # For a path to play to its end, and for plots and pictures to load.


async def screenshots(window, folder, failing):
    """`failing` is the world and the agent for Review and Diagnose."""

    async def take(name):
        await settled(window)
        window.notice.dismiss()
        window.grab().save(str(folder / name))

    try:
        stage = window.app.stage
        window.resize(1440, 880)
        window.inquiry.set_target(stage.world.read_action(EXAMPLE_TARGET))
        window.inquiry.ask(instant=True)
        await take("explain.png")
        stage.select(*failing, first_state(failing[0]))
        for workspace in ("Review", "Diagnose"):
            window.show_workspace(workspace)
            await take(f"{workspace.lower()}.png")
    finally:
        window.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=IMAGES, help="the folder to write to")
    parser.add_argument("--lander", help="such as the RL Zoo's a2c/LunarLander-v2.zip")
    parser.add_argument("--only", choices=("figures", "window"))
    given = parser.parse_args()
    given.out.mkdir(parents=True, exist_ok=True)
    world, tasks = raccer.load_world("gridworld"), []
    agent = raccer.load_agent("careful", world)
    if given.only != "window":
        figures(world, agent, given.out)
    if given.only != "figures":
        other = raccer.load_world("LunarLander-v3") if given.lander else world
        failing = other, raccer.load_agent(given.lander or "novice", other)

        def begin(window):
            tasks.append(asyncio.ensure_future(screenshots(window, given.out, failing)))

        ensure_application()
        run_window((world, agent, world.read_state(EXAMPLE_STATE)), begin)
        tasks[0].result()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["RACCER_HOME"] = home
        main()
