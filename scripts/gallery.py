"""Rebuilds the pictures of the README, docs/figures.md and docs/review-workspace.md."""

import asyncio
import os
import tempfile
from pathlib import Path

import numpy as np

import raccer
from raccer_explorer.exporting import export_figure
from raccer_explorer.shell.selection import EXAMPLE_STATE, EXAMPLE_TARGET
from raccer_explorer.window.application import run_window

IMAGES = Path(__file__).parents[1] / "docs" / "images"
FIGURE_2 = "..T.D/A.W../..W../..W../..T.."


def balance(observations):
    """Pushes the cart toward where the pole is falling."""
    lean = observations[:, 2] + 0.2 * observations[:, 3]
    return np.stack([-lean, lean], axis=1) * 20


def unlucky_review():
    """Of the first short episode in which the best policy falls into a hole."""
    world = raccer.load_world("FrozenLake-v1")
    agent = raccer.load_agent("optimal", world)
    episodes = (raccer.play(world, agent, seed) for seed in range(1_000))
    failed = next(e for e in episodes if e.steps < 25 and world.endings[e.ending] is False)
    return raccer.review(world, agent, failed)


def figures(world, agent):
    question = world, agent, EXAMPLE_STATE, EXAMPLE_TARGET
    example = raccer.explain(*question, ["raccer", "ganterfactual", "prototype"])
    against_gan = raccer.explain(*question, ["raccer", "ganterfactual"])
    figure_2 = raccer.explain(world, agent, FIGURE_2, "SHOOT")
    lake = raccer.load_world("frozen-lake")
    skater = raccer.load_agent("trained", lake)
    detour = raccer.explain(lake, skater, "10 13 3 7 11 17 20", "EXIT", "exact")
    pole = raccer.load_world("CartPole-v1")
    balancer = raccer.load_agent(balance, pole)
    leaning = raccer.explain(pole, balancer, "0 0 0.15 0", "LEFT")
    paper = {"layout": "targets", "targets": ["CHOP", "SHOOT"], "size": "column", "dpi": 250}
    for name, document, options in (
        ("methods.png", example, {}),
        ("targets.png", figure_2, paper),
        ("storyboard.png", detour, {"layout": "storyboard"}),
        ("tree.png", example, {"layout": "tree"}),
        ("dark.png", against_gan, {"style": "dark", "size": "slide", "dpi": 96}),
        ("cart-pole.png", leaning, {"world": pole, "agent": balancer}),
        ("review-figure.png", unlucky_review(), {}),
        ("path.gif", against_gan, {"dpi": 120}),
        ("tree.gif", example, {"layout": "tree", "dpi": 120}),
    ):
        export_figure(document, IMAGES / name, **({"dpi": 150} | options))


async def screenshot(window):
    inquiry = window.inquiry
    window.resize(1440, 880)
    inquiry.set_target(window.app.stage.world.read_action(EXAMPLE_TARGET))
    inquiry.ask(instant=True)
    while window.app.jobs.busy() or inquiry.playback.playing:
        await asyncio.sleep(0.1)
    await asyncio.sleep(2)  # For the path to play to its end.
    window.grab().save(str(IMAGES / "explain.png"))
    await compare_screenshot(window)
    await review_screenshot(window)
    window.close()


async def compare_screenshot(window):
    window.show_workspace("Diagnose")
    window.workspace.compare_with("hasty")
    await settled(window)
    window.grab().save(str(IMAGES / "compare.png"))


async def review_screenshot(window):
    """The first of novice's failures."""
    stage = window.app.stage
    stage.select(stage.world, raccer.load_agent("novice", stage.world), stage.state)
    window.show_workspace("Review")
    await settled(window)
    window.grab().save(str(IMAGES / "review.png"))


async def settled(window):
    await asyncio.sleep(0.3)
    while window.app.jobs.busy():
        await asyncio.sleep(0.3)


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
