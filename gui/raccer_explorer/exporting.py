"""Figures from Python and from the command line, with no display."""

import os
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple, Self

from PySide6.QtCore import QCoreApplication
from PySide6.QtWidgets import QApplication

from raccer.api.methods import Method
from raccer.api.reopening import reopen
from raccer.core.agent import Agent
from raccer.core.errors import InputError
from raccer.core.jobs import Job, finish
from raccer.core.world import World
from raccer.formats.documents import Explanation
from raccer_explorer.figures.figure import FigureOptions, size_named
from raccer_explorer.figures.files import Look, format_of, png_of, saving
from raccer_explorer.figures.layouts import methods_figure
from raccer_explorer.figures.making import making_figure, with_second_opinion
from raccer_explorer.figures.sheet import check_title

NOTEBOOK_DPI = 120


class Export(NamedTuple):
    """The choices that the command line and Python share."""

    path: Path
    layout: str | None
    """None for the document's first layout."""
    targets: Sequence[str | int]
    options: FigureOptions
    look: Look

    def checked(self) -> Self:
        """So that a slip of the hand is refused before a long search, not after it."""
        self.look.check(format_of(self.path))
        check_title(self.options.title)
        if not self.path.absolute().parent.is_dir():
            raise InputError(f"There is no folder {self.path.parent} to write {self.path.name} in.")
        return self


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
    layout: str | None = None,
    targets: Sequence[str | int] = (),
    style: str = "light",
    width: int | None = None,
    dpi: int | None = None,
    world: World | None = None,
    agent: Agent | None = None,
    size: str = "page",
    title: str | None = None,
    captions: bool = True,
    table: bool = True,
) -> None:
    """Write a figure. It needs no display.

    Args:
        explanation: What `raccer.explain` gave.
        path: Its extension sets the format: .png, .svg, .pdf or .gif.
        layout: methods (the default), targets, storyboard or tree. As a GIF, tree shows the tree
            growing, methods the path playing beside the other answers, and the rest the path alone.
        targets: The actions of the layout targets. By default, all but the agent's choice.
        style: light, dark or transparent.
        width: Of a PNG or a GIF, in pixels. By default the size and the DPI set it.
        dpi: Of a PNG (300) or a GIF (144).
        world: Needed if the explanation's name for it cannot load it, as with a live object.
        agent: Likewise.
        size: column (3.3 in), page (6.9 in) or slide (16:9). The figure is laid out for it.
        title: In place of the layout's own. "" leaves the title out.
        captions: False leaves out the sentences.
        table: False leaves out the table of metrics.
    """
    options = FigureOptions(size_named(size), title, captions, table)
    export = Export(Path(path), layout, targets, options, Look(style, width, dpi)).checked()
    if world is None or agent is None:
        opened = reopen(explanation, None, world)
        world, agent = world or opened.world, agent or opened.agent
    finish(exporting(world, agent, explanation, export))


def exporting(
    world: World,
    agent: Agent | None,
    explanation: Explanation,
    export: Export,
    methods: Sequence[Method] = (),
) -> Job[Path]:
    ensure_application()
    layout, animated = (export.layout or "methods").lower(), format_of(export.path) == "gif"
    actions = [world.read_action(target) for target in export.targets]
    if layout != "targets":
        explanation = yield from with_second_opinion(world, agent, explanation)
    figure = yield from making_figure(
        world, agent, explanation, layout, actions, animated, export.options, methods
    )
    return (yield from saving(figure, export.path, export.look))


def figure_png(explanation: Explanation, world: World | None, agent: Agent | None) -> bytes:
    """The picture that a notebook shows above its own table. It never searches."""
    ensure_application()
    world = world or reopen(explanation, None).world
    figure = methods_figure(world, explanation, FigureOptions(table=False))
    return png_of(figure, Look(dpi=NOTEBOOK_DPI))
