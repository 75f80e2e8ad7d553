"""The search as a slide: its tree, beside the present step or the best answer so far."""

from copy import copy
from functools import partial

from PySide6.QtCore import QRectF

from raccer.core.world import World
from raccer.documents.explanations import Explanation
from raccer.text import wording
from raccer.text.headline import question
from raccer.whynot.registry import described_method
from raccer.whynot.tree import PHASES, ROOT, Replay, SearchTree, improvements
from raccer_explorer.explain.tree.narration import OUTLINES, draw_step, is_one_run, narrate, tally
from raccer_explorer.explain.tree.painting import draw_tree
from raccer_explorer.paint.layout import Moment, Slide
from raccer_explorer.paint.pen import CENTRE, TOP_CENTRE, Pen
from raccer_explorer.paint.states import presenter_of
from raccer_explorer.paint.theme import BODY, SMALL

STEP_WIDTH, BEST_WIDTH, GAP = 256, 190, 18
SECONDS, EASING = 9.0, 3.0
"""Early steps shape the tree and later ones only add to it, so it gathers pace."""


def search_slide(world: World, explanation: Explanation, tree: SearchTree) -> Slide:
    # Layouts are kept for each tree. A copy has its own, so slides can draw in different threads.
    replay = Replay(copy(tree))
    title, last = described_method(tree.method).title, replay.last_step

    def draw(pen: Pen, area: QRectF, moment: Moment) -> None:
        replay.seek(int(moment.position))
        stepping = not moment.playing and replay.step < last
        side = area.adjusted(area.width() - (STEP_WIDTH if stepping else BEST_WIDTH), 0, 0, 0)
        left = area.adjusted(0, 0, -side.width() - GAP, 0)
        heading = QRectF(left.x(), left.y(), left.width(), 18)
        pen.text(heading, f"{title} · {tally(replay)}", pen.theme.muted, SMALL)
        left.setTop(heading.bottom())
        draw_tree(pen, left, world, replay, explanation.target, SMALL, stepping=stepping)
        (_draw_step if stepping else _draw_best)(pen, side, world, explanation, replay)

    better = [step for step, _ in improvements(tree) if step <= last]
    return Slide(
        question(explanation), draw, last, SECONDS, EASING, long_step=PHASES, landmarks=better
    )


def _draw_step(
    pen: Pen, area: QRectF, world: World, explanation: Explanation, replay: Replay
) -> None:
    tree = replay.tree
    told = narrate(replay, world, explanation.target, explanation.settings.weights)
    node = told.node or ROOT
    board = partial(_draw_node, pen, world, tree, node)
    aspect, colour = presenter_of(world).aspect(tree.state(node)), pen.theme.method(tree.method)
    draw_step(pen, area, told, OUTLINES[tree.kind], replay.phase, colour, board, aspect)


def _draw_best(
    pen: Pen, area: QRectF, world: World, explanation: Explanation, replay: Replay
) -> None:
    tree, best, ended = replay.tree, replay.best, replay.step == replay.last_step
    height = min(area.height() - 90, area.width() / presenter_of(world).aspect(tree.state(ROOT)))
    line = QRectF(area.x(), area.center().y() - height / 2 - 42, area.width(), 22)
    if best is None:
        heading = "No answer found" if ended else "No answer yet"
        words = f"It plays {explanation.action_names[explanation.chosen]}"
    else:
        heading = "The answer" if ended else "The best so far"
        words = wording.route(explanation.action_names, tree.actions(best))
    pen.text(line, heading, pen.theme.method(tree.method), BODY + 2, True, CENTRE)
    picture = QRectF(area.x(), line.bottom() + 2, area.width(), height)
    _draw_node(pen, world, tree, best or ROOT, picture)
    below = QRectF(area.x(), picture.bottom() + 6, area.width(), 54)
    pen.paragraph(below, words, None, BODY, True, TOP_CENTRE)


def _draw_node(pen: Pen, world: World, tree: SearchTree, node: int, area: QRectF) -> None:
    presenter, colour = presenter_of(world), pen.theme.method(tree.method)
    if presenter.board is not None and is_one_run(tree, node):
        states = [tree.state(each) for each in tree.path(node)]
        presenter.draw_journey(pen, area, states, len(states) - 1, colour, tree.actions(node))
    else:
        presenter.draw(pen, area, tree.state(node), numbered=False)
