"""The search tree: as a figure, and as a slide beside the present step or the best answer."""

from functools import partial

import numpy as np
from msgspec.structs import replace
from PySide6.QtCore import QRectF

from raccer.core.world import World
from raccer.documents.explanations import Explanation
from raccer.text import wording
from raccer.text.headline import question
from raccer.whynot.registry import described_method
from raccer.whynot.tree import PHASES, ROOT, Replay, SearchTree, improvements
from raccer_explorer.explain.figures.answers import answer_caption
from raccer_explorer.explain.tree.narration import (
    draw_narration,
    draw_node_state,
    narrate,
    progress_line,
)
from raccer_explorer.explain.tree.painting import Arranger, draw_tree
from raccer_explorer.paint.layout import (
    Composed,
    Figure,
    FigureOptions,
    Frame,
    Moment,
    Part,
    Slide,
    beside,
    caption,
    paragraph,
    plot,
    sheet,
    stack,
)
from raccer_explorer.paint.panels import Panel, panels
from raccer_explorer.paint.pen import RIGHT, Pen
from raccer_explorer.paint.states import presenter_of
from raccer_explorer.paint.theme import SMALL

FRAMES = 48


def tree_figure(
    world: World,
    explanation: Explanation,
    tree: SearchTree,
    step: int | None,
    options: FigureOptions,
) -> Figure:
    """The tree at a step, or at its end. Its frames show it grow to there."""
    end, arranger = Replay(tree).last_step, Arranger(world, tree, explanation.target)
    last, method = end if step is None else step, described_method(tree.method)

    def draw(size: int, at: int, pen: Pen, area: QRectF) -> None:
        replay = Replay(tree)
        replay.seek(at)
        line = QRectF(area.x(), area.y(), area.width(), size + 4)
        pen.text(
            line, f"{method.title} · {progress_line(replay)}", pen.theme.muted, size, align=RIGHT
        )
        draw_tree(pen, area.adjusted(0, line.height(), 0, 0), arranger, replay, size)

    def lay_out(room: FigureOptions) -> Figure:
        width, height, size = room.size
        # Most of what shows happens early, so the frames speed up.
        iterations = np.geomspace(1, max(1, last // PHASES), FRAMES).round().astype(int)
        steps = sorted({0, *(min(last, count * PHASES) for count in iterations.tolist()), last})
        frames = [Frame(partial(draw, size - 1, at), 2500 if at == last else 160) for at in steps]
        return Figure(
            width, height or (265 if room.size.is_narrow else 355), frames[-1].draw, frames
        )

    own_first = sorted(explanation.results, key=lambda result: result.method != method.name)
    answered = replace(explanation, results=tuple(own_first))
    words = answer_caption(world, answered, options) if last == end else caption(options.remarks)
    return sheet(options, question(explanation), words, Part(lay_out, 1))


SECONDS, EASING = 9.0, 3.0
"""Early steps shape the tree and later ones only add to it, so it gathers pace."""


def search_slide(world: World, explanation: Explanation, tree: SearchTree) -> Slide:
    replay, arranger = Replay(tree), Arranger(world, tree, explanation.target)
    title, last = described_method(tree.method).title, replay.last_step

    def at(moment: Moment) -> Part:
        replay.seek(int(moment.position))
        stepping = not moment.playing and replay.step < last
        drawing = plot(
            lambda pen, area, _: draw_tree(pen, area, arranger, replay, SMALL, stepping=stepping), 2
        )
        left = stack(
            paragraph(f"{title} · {progress_line(replay)}", -2, colour="muted"), drawing, gap=2
        )
        if stepping:
            told = narrate(replay, world, explanation.target, explanation.settings.weights)
            step = plot(
                lambda pen, area, _: draw_narration(pen, area, world, tree, told, replay.phase), 1
            )
            return beside(left, step, 0.65)
        return beside(left, _best(world, explanation, replay), 0.73)

    better = [step for step, _ in improvements(tree) if step <= last]
    return Slide(
        question(explanation),
        Composed(at),
        last,
        SECONDS,
        EASING,
        long_step=PHASES,
        landmarks=better,
    )


def _best(world: World, explanation: Explanation, replay: Replay) -> Part:
    tree, best, ended = replay.tree, replay.best, replay.step == replay.last_step
    if best is None:
        heading = "No answer found" if ended else "No answer yet"
        words = f"It plays {explanation.chosen_name}", ""
    else:
        heading = "The answer" if ended else "The best so far"
        route = wording.way(explanation, tree.actions(best))
        words = route, f"then it plays {explanation.target_name}."
    picture = partial(draw_node_state, world=world, tree=tree, node=best or ROOT)
    panel = Panel(heading, picture, *words, colour=described_method(tree.method).colour)
    return panels([panel], presenter_of(world).aspect(tree.state(ROOT)))
