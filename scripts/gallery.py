"""Rebuilds the pictures of the README and of docs/figures.md."""

import asyncio
import os
import tempfile
from pathlib import Path

import raccer
from raccer_explorer import export_figure
from raccer_explorer.state.loading import EXAMPLE_STATE, EXAMPLE_TARGET
from raccer_explorer.window.application import run_window

IMAGES = Path(__file__).parents[1] / "docs" / "images"
FIGURE_2 = "..T.D/A.W../..W../..W../..T.."


def figures(world, agent):
    methods = ["raccer", "ganterfactual", "prototype"]
    example = raccer.explain(world, agent, EXAMPLE_STATE, EXAMPLE_TARGET, methods)
    figure_2 = raccer.explain(world, agent, FIGURE_2, "SHOOT")
    lake = raccer.load_world("frozen-lake")
    skater = raccer.load_agent("trained", lake)
    detour = raccer.explain(lake, skater, "10 13 3 7 11 17 20", "EXIT", ["exact", "raccer"])
    for name, explanation, options in (
        ("methods.png", example, {}),
        ("targets.png", figure_2, {"layout": "targets", "targets": ["CHOP", "SHOOT"]}),
        ("storyboard.png", detour, {"layout": "storyboard"}),
        ("tree.png", example, {"layout": "tree"}),
        ("dark.png", detour, {"style": "dark"}),
        ("path.gif", figure_2, {"dpi": 110}),
        ("tree.gif", example, {"layout": "tree", "dpi": 120}),
    ):
        export_figure(explanation, IMAGES / name, **({"dpi": 170} | options))


async def screenshot(window):
    inquiry = window.app.inquiry
    window.resize(1440, 880)
    inquiry.set_target(window.app.stage.world.read_action(EXAMPLE_TARGET))
    inquiry.ask(instant=True)
    while window.app.jobs.busy():
        await asyncio.sleep(0.1)
    await asyncio.sleep(2)  # For the path to play to its end.
    window.grab().save(str(IMAGES / "explain.png"))
    window.close()


def main():
    world, tasks = raccer.load_world("gridworld"), []
    agent = raccer.load_agent("careful", world)
    figures(world, agent)
    selection = world, agent, world.read_state(EXAMPLE_STATE)
    run_window(selection, lambda window: tasks.append(asyncio.ensure_future(screenshot(window))))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["RACCER_HOME"] = home
        main()
