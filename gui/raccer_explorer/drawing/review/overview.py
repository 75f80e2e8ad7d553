"""A whole review on one screen, legible from the back of a room."""

from PySide6.QtCore import QRectF

from raccer.reporting.reviews import answer, headline, no_return_sentence, skill_sentence
from raccer_explorer.drawing.pen import CENTRE, Pen
from raccer_explorer.drawing.review.rescues import LINE, draw_chances
from raccer_explorer.drawing.review.runs import HEADING, draw_heading, draw_run, step_words
from raccer_explorer.drawing.review.scene import ReviewScene
from raccer_explorer.drawing.review.timeline import draw_timeline

WIDTH, HEIGHT = 900, 500
"""It is laid out on at least this, and magnified to fill its area."""
TYPE = 13
GAP = 18
CHANCES_WIDTH = 200


def draw_review(
    pen: Pen, area: QRectF, scene: ReviewScene, position: float, titled: bool = True
) -> None:
    """Both runs, `position` steps in, above the timeline. The last position is `scene.steps`.

    Without `titled`, the question and its answer are left to the caller.
    """
    scale = min(area.width() / WIDTH, area.height() / HEIGHT)
    if scale <= 0:
        return
    review = scene.review
    with pen.moved(area.topLeft(), scale):
        rest = QRectF(0, 0, area.width() / scale, area.height() / scale)
        if titled:
            line = QRectF(0, 0, rest.width(), 30)
            pen.text(line, headline(review), None, TYPE + 10, True)
            pen.text(line.translated(0, 28), answer(review), pen.theme.accent, TYPE + 5)
            rest.setTop(66)
        lanes = (len(review.action_names) * 1.3 + 5 + 6 * bool(review.costs)) * (TYPE - 1)
        split = rest.bottom() - min(rest.height() * 0.5, max(lanes, rest.height() * 0.3))
        _draw_runs(pen, QRectF(0, rest.top(), rest.width(), split - rest.top()), scene, position)
        rest.setTop(split + 4)
        changes = scene.changed.changes if scene.changed else ()
        draw_timeline(pen, rest, TYPE - 1, scene.timeline, changes, position)


def _draw_runs(pen: Pen, area: QRectF, scene: ReviewScene, position: float) -> None:
    review, skill = scene.review, skill_sentence(scene.review)
    if scene.rescue or skill:
        side = area.adjusted(area.width() - CHANCES_WIDTH, 0, 0, 0)
        area = area.adjusted(0, 0, -CHANCES_WIDTH - GAP, 0)
        if scene.rescue:
            bars = QRectF(side.left(), side.top(), side.width(), 3 * (LINE + 0.2) * TYPE)
            draw_chances(pen, bars, TYPE + 1, review, scene.rescue)
            side.setTop(bars.bottom() + GAP)
        pen.paragraph(side, f"{skill}\n\n{no_return_sentence(review)}".strip(), None, TYPE + 1)
    runs = [("What happened", scene.happened)]
    runs += [("With the change", scene.changed)] if scene.changed else []
    width, line = (area.width() + GAP) / len(runs) - GAP, HEADING * TYPE
    for place, (title, run) in enumerate(runs):
        box = QRectF(area.left() + place * (width + GAP), area.top(), width, line)
        draw_heading(pen, box, TYPE + 1, title, run, review.endings)
        picture = QRectF(box.left(), box.bottom() + 2, width, area.height() - 2 * line - 4)
        draw_run(pen, picture, scene.world, run, position)
        if (step := int(position)) < run.steps:
            words = step_words(run, step, review.action_names, review.episode.given)
            colour = pen.theme.accent if run.is_changed(step) else None
            box.moveBottom(area.bottom())
            pen.text(box, words, colour, TYPE, run.is_changed(step), CENTRE)
