"""A search tree with its key, as the window shows it."""

from functools import partial

import numpy as np
from msgspec.structs import replace
from PySide6.QtCore import QRectF

from raccer.core.world import World
from raccer.documents.explanations import Explanation
from raccer.text.headline import question
from raccer.whynot.registry import described_method
from raccer.whynot.tree import PHASES, Replay, SearchTree
from raccer_explorer.explain.figures.layouts import answer_sentence, worded
from raccer_explorer.explain.tree.narration import tally
from raccer_explorer.explain.tree.painting import draw_tree
from raccer_explorer.paint.layout import Figure, FigureOptions, Frame, Part, caption, sheet
from raccer_explorer.paint.pen import RIGHT, Pen

FRAMES = 48


def tree_figure(
    world: World,
    explanation: Explanation,
    tree: SearchTree,
    step: int | None,
    options: FigureOptions,
) -> Figure:
    """The tree at a step, or at its end. Its frames show it grow to there."""
    explanation = worded(explanation)
    end = Replay(tree).last_step
    last, method = end if step is None else step, described_method(tree.method)

    def draw(size: int, at: int, pen: Pen, area: QRectF) -> None:
        replay = Replay(tree)
        replay.seek(at)
        line = QRectF(area.x(), area.y(), area.width(), size + 4)
        pen.text(line, f"{method.title} · {tally(replay)}", pen.theme.muted, size, align=RIGHT)
        draw_tree(
            pen, area.adjusted(0, line.height(), 0, 0), world, replay, explanation.target, size
        )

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
    sentence = answer_sentence(world, answered) if last == end else ""
    words = caption(f"{sentence} {options.remarks}".strip())
    return sheet(options, question(explanation), words, Part(lay_out, 1))
