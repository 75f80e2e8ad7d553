"""An episode along time: every action's score, and each step's importance."""

import math

from PySide6.QtCore import QPointF, QRectF

from raccer.behaviour.episodes import Episode
from raccer.behaviour.highlights import importance
from raccer.core.world import World
from raccer_explorer.drawing.agent.choices import score_name
from raccer_explorer.drawing.pen import CENTRE, Pen, text_width
from raccer_explorer.drawing.plots import Axes, span_of
from raccer_explorer.theme import SMALL

LEAST_STEPS = 5
ROOM_FOR_DOTS = 9
"""The width of a step below which only the best score is drawn."""


def timeline_axes(area: QRectF, episode: Episode) -> tuple[Axes, Axes]:
    """Of the scores and of the importance, one above the other."""
    steps = (0.5, max(LEAST_STEPS, len(episode.choices)) + 0.5)
    scores = [s for choice in episode.choices for s in choice.scores.tolist() if math.isfinite(s)]
    most = max(importance(choice.scores) for choice in episode.choices) or 1.0
    split = area.height() * 0.54
    upper = Axes(area.adjusted(0, 0, 0, split - area.height() + 14), steps, span_of(scores))
    lower = Axes(area.adjusted(0, split, 0, 0), steps, (0, most * 1.08))
    left = max(upper.area.left(), lower.area.left())
    upper.area.setLeft(left)
    lower.area.setLeft(left)
    return upper, lower


def draw_timeline(
    pen: Pen, area: QRectF, world: World, episode: Episode, has_values: bool, place: int | None
) -> None:
    theme, (upper, lower) = pen.theme, timeline_axes(area, episode)
    pitch = upper.at(1, 0).x() - upper.at(0, 0).x()
    if place is not None:
        for axes in (upper, lower):
            band = QRectF(0, 0, max(2.0, pitch), axes.area.height())
            band.moveCenter(QPointF(axes.at(place + 1, 0).x(), axes.area.center().y()))
            pen.box(band, theme.tint(theme.accent), theme.accent, radius=3)
    title = (
        f"{score_name(has_values)} of each action. The line is the best; a diamond is your move."
    )
    has_user = any(move.by_user for move in episode.moves)
    upper.draw(pen, "", title if has_user else title.partition(";")[0] + ".", x_ticks=False)
    numbered = pitch > 26
    lower.draw(pen, "Step", "Importance: the best score minus the worst", x_ticks=not numbered)
    best = [upper.at(step, choice.value) for step, choice in enumerate(episode.choices, 1)]
    pen.line(best, theme.ink, 1.5)
    names = world.action_names
    named = max(text_width(name, SMALL - 2) for name in names) < pitch - 2
    for step, choice in enumerate(episode.choices, 1):
        if pitch >= ROOM_FOR_DOTS:
            for score in filter(math.isfinite, choice.scores.tolist()):
                pen.dot(upper.at(step, score), 2.5, theme.card, theme.muted)
            pen.dot(best[step - 1], 3.5, theme.ink)
        top, half = lower.at(step, importance(choice.scores)), min(16.0, pitch * 0.36)
        bar = QRectF(top.x() - half, top.y(), 2 * half, lower.area.bottom() - top.y())
        pen.box(
            bar, theme.accent if place in (None, step - 1) else theme.faint, radius=min(2, half)
        )
        if numbered:
            below = QRectF(top.x() - pitch / 2, lower.area.bottom() + 2, pitch, 17)
            pen.text(below, str(step), theme.muted, SMALL, align=CENTRE)
    for step, move in enumerate(episode.moves, 1):
        score = max(upper.y[0], float(episode.choices[step - 1].scores[move.action]))
        if move.by_user:
            pen.diamond(upper.at(step, score), 6.5, theme.orange)
        if named:
            below = QRectF(upper.at(step - 0.5, 0).x(), upper.area.bottom() + 2, pitch, 17)
            colour = theme.orange if move.by_user else theme.muted
            pen.text(below, names[move.action], colour, SMALL, move.by_user, CENTRE)
