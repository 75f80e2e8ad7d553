"""Figures from Python and from the command line, with no display."""

import os
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple, Self

from PySide6.QtCore import QCoreApplication
from PySide6.QtWidgets import QApplication

from raccer.api.reopening import Document, reopen
from raccer.core.agent import Agent
from raccer.core.errors import InputError
from raccer.core.jobs import Job, finish
from raccer.core.world import World
from raccer.documents.diagnoses import Comparison, Diagnosis
from raccer.documents.explanations import Explanation
from raccer.documents.reviews import Review
from raccer.storage.disk import check_writable
from raccer.study.answers import Analysis
from raccer.study.pack import Pack
from raccer.text.reports import Pictures
from raccer.whynot.problem import stored_target
from raccer.whynot.registry import Method
from raccer_explorer.diagnose.figures import drawing_report, playing_example, view_figure
from raccer_explorer.diagnose.paint_policy_map import mapping_finding
from raccer_explorer.diagnose.views import View
from raccer_explorer.explain.figures.answers import methods_figure
from raccer_explorer.explain.figures.making import LAYOUTS, making_figure, with_second_opinion
from raccer_explorer.export.files import Look, format_of, png_of, saving
from raccer_explorer.paint.layout import Figure, FigureOptions, check_among, check_title, size_named
from raccer_explorer.papers.study_figures import ratings_figure, saving_pack_figures
from raccer_explorer.review.figures import REVIEW_LAYOUTS, making_review_figure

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
        check_writable(self.path)
        return self


@cache
def ensure_application() -> QCoreApplication:
    """Fonts need an application. On Linux, one that needs no display."""
    needs_no_display = os.name == "posix" and sys.platform != "darwin"
    platform = ["-platform", "offscreen"] if needs_no_display else []
    return QApplication.instance() or QApplication(["raccer-explorer", *platform])


def export_figure(
    explanation: Document,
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
    paper_metrics: bool = False,
) -> None:
    """Write a figure. It needs no display.

    Args:
        explanation: What `raccer.explain`, `review`, `diagnose` or `compare` gave. A diagnosis
            shows its first finding, and as a GIF, one of its episodes.
        path: Its extension sets the format: .png, .svg, .pdf or .gif.
        layout: methods (the default), targets, storyboard or tree. As a GIF, tree shows the tree
            growing, methods the path playing beside the other answers, and the rest the path alone.
            Of a review: review (the default), strips, paths or timeline. Its GIF plays both runs.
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
        paper_metrics: True puts the paper's eight metrics in that table, for the five plain rows.
    """
    options = FigureOptions(size_named(size), title, captions, table, paper_metrics=paper_metrics)
    export = Export(Path(path), layout, targets, options, Look(style, width, dpi)).checked()
    if world is None or agent is None:
        loaded_world, loaded_agent, _ = reopen(explanation, None, world, agent)
        world, agent = world or loaded_world, agent or loaded_agent
    finish(exporting(world, agent, explanation, export))


def exporting(
    world: World,
    agent: Agent | None,
    document: Document,
    export: Export,
    methods: Sequence[Method] = (),
) -> Job[Path]:
    """`methods` are the user's own, for a layout that searches again."""
    ensure_application()
    options, animated = export.options, format_of(export.path) == "gif"
    if isinstance(document, Diagnosis | Comparison):
        if export.targets or export.layout:
            raise InputError("The figure of a diagnosis or a comparison has no layouts or targets.")
        making = _making_finding(world, agent, document, options, animated)
    elif isinstance(document, Review):
        if export.targets:
            raise InputError("A review's figure takes no targets.")
        layout = (export.layout or REVIEW_LAYOUTS[0]).lower()
        making = making_review_figure(world, document, layout, options, animated)
    else:
        layout = (export.layout or LAYOUTS[0]).lower()
        check_among("layout", layout, LAYOUTS)
        actions = [stored_target(world, target) for target in export.targets]
        if animated or layout != "targets":
            document = yield from with_second_opinion(world, agent, document)
        making = making_figure(world, agent, document, layout, actions, animated, options, methods)
    return (yield from saving((yield from making), export.path, export.look))


def report_pictures(
    document: Diagnosis | Comparison, world: World | None, agents: Sequence[Agent]
) -> Pictures:
    ensure_application()
    return finish(drawing_report(document, world, agents))


def saving_study_pack(pack: Pack, folder: Path) -> Job[None]:
    ensure_application()
    return saving_pack_figures(pack, folder)


def saving_study_ratings(analysis: Analysis, path: Path) -> Job[Path]:
    ensure_application()
    return saving(ratings_figure(analysis, FigureOptions()), path, Look())


def _making_finding(
    world: World,
    agent: Agent | None,
    document: Diagnosis | Comparison,
    options: FigureOptions,
    animated: bool,
) -> Job[Figure]:
    finding = next(iter(document.findings), None) if isinstance(document, Diagnosis) else None
    view, scene = View(document, finding), None
    if agent is not None and isinstance(document, Diagnosis):
        if animated and view.seeds:
            return (yield from playing_example(view, world, [agent], options))
        scene = yield from mapping_finding(world, agent, finding, view.seeds)
    return view_figure(view, scene, None, options)


def figure_png(document: Explanation | Review, world: World | None, agent: Agent | None) -> bytes:
    """The picture that a notebook shows. It never searches."""
    ensure_application()
    world, options = world or reopen(document, None).world, FigureOptions(table=False)
    if isinstance(document, Review):
        figure = finish(making_review_figure(world, document, REVIEW_LAYOUTS[0], options))
    else:
        figure = methods_figure(world, document, options)
    return png_of(figure, Look(dpi=NOTEBOOK_DPI))
