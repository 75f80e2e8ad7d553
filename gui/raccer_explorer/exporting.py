"""Figures from Python and from the command line, with no display."""

import os
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from PySide6.QtCore import QCoreApplication
from PySide6.QtWidgets import QApplication

from raccer.api.reopening import reopen
from raccer.core.agent import Agent
from raccer.core.jobs import Job, finish
from raccer.core.world import World
from raccer.formats.documents import Explanation
from raccer_explorer.figures.files import Look, format_of, saving
from raccer_explorer.figures.making import making_figure


@cache
def ensure_application() -> QCoreApplication:
    """Fonts need an application. On Linux, one that needs no display."""
    needs_no_display = os.name == "posix" and sys.platform != "darwin"
    platform = ["-platform", "offscreen"] if needs_no_display else []
    return QApplication.instance() or QApplication(["raccer-explorer", *platform])


def export_figure(
    explanation: Explanation,
    path: str | Path,
    *,
    layout: str = "methods",
    targets: Sequence[str | int] = (),
    style: str = "light",
    width: int | None = None,
    dpi: int | None = None,
    world: World | None = None,
    agent: Agent | None = None,
) -> None:
    """Write a figure in the format of the path's extension: .png, .svg, .pdf or .gif.

    `layout` is methods, targets, storyboard or tree. A GIF shows the tree growing, or with any
    other layout, the path. `style` is light, dark or transparent. `width` is in pixels. Pass
    `world` and `agent` if the explanation's names cannot load them, as with live objects.
    """
    if world is None or agent is None:
        opened = reopen(explanation, None, world)
        world, agent = world or opened.world, agent or opened.agent
    look = Look(style, width, dpi)
    finish(exporting(world, agent, explanation, Path(path), layout, targets, look))


def exporting(
    world: World,
    agent: Agent | None,
    explanation: Explanation,
    path: Path,
    layout: str,
    targets: Sequence[str | int],
    look: Look,
) -> Job[Path]:
    ensure_application()
    actions, animated = [world.read_action(target) for target in targets], format_of(path) == "gif"
    figure = yield from making_figure(world, agent, explanation, layout.lower(), actions, animated)
    return (yield from saving(figure, path, look))
