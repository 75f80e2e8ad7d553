"""Many episodes: a histogram of their returns, and where in each its rescue lies."""

from collections.abc import Mapping, Sequence

import numpy as np
from PySide6.QtCore import QPointF, QRectF

from raccer.core.english import in_words
from raccer.documents.reviews import Review
from raccer.simulate.episodes import EpisodeRecord
from raccer.study.answers import Group
from raccer.text.reviews import changes_label, number, percent
from raccer_explorer.paint.pen import CENTRE, RIGHT, Pen, text_height, text_width
from raccer_explorer.paint.plots import ticks

BINS = 16
ROW = 1.3
"""In units of the type's size."""


def draw_histogram(
    pen: Pen,
    area: QRectF,
    size: int,
    episodes: Sequence[EpisodeRecord],
    endings: Mapping[str, bool | None],
    marked: float | None = None,
) -> None:
    """Bad endings are the darker foot of each bar. A pointer marks one return."""
    if not episodes:
        return
    theme, totals = pen.theme, np.array([episode.total for episode in episodes])
    bad = np.array([endings.get(episode.ending) is False for episode in episodes])
    counts, edges = np.histogram(totals, BINS)
    failures, _ = np.histogram(totals[bad], edges)
    plot = area.adjusted(size, 2, -size, -size * 1.7)
    pitch, unit = plot.width() / BINS, plot.height() / counts.max()

    def x(total: float) -> float:
        return float(plot.left() + (total - edges[0]) / (edges[-1] - edges[0]) * plot.width())

    pen.line([plot.bottomLeft(), plot.bottomRight()], theme.border)
    for heights, colour in ((counts, theme.faint), (failures, theme.bad)):
        for place in np.flatnonzero(heights).tolist():
            height = max(2.0, float(heights[place] * unit))
            bar = QRectF(plot.left() + place * pitch, plot.bottom() - height, pitch - 1.5, height)
            pen.box(bar, colour, radius=1.5)
    low, high = float(totals.min()), float(totals.max())
    for tick in ticks((low, high), max(2, int(plot.width() / size / 4))) if high > low else [low]:
        width = text_width(number(tick), size) + 1
        left = max(area.left(), min(x(tick) - width / 2, area.right() - width))
        pen.text(
            QRectF(left, plot.bottom() + 5, width, size * 1.2), number(tick), theme.muted, size
        )
    if marked is not None and edges[0] <= marked <= edges[-1]:
        tip = QPointF(x(marked), plot.bottom() - 1)
        pen.polygon([tip, tip + QPointF(-4.5, 7), tip + QPointF(4.5, 7)], theme.accent)


def groups_height(width: float, size: int, groups: Sequence[Group]) -> float:
    headings = sum(text_height(group.sentence, width, size + 1, True) + 8 for group in groups)
    return headings + (sum(len(group.seeds) for group in groups) + 3.4) * ROW * size


def draw_groups(
    pen: Pen, area: QRectF, size: int, groups: Sequence[Group], reviews: Mapping[int, Review]
) -> None:
    """A bar for each episode, all ending together, with its surest rescue marked on it."""
    theme, members = pen.theme, [reviews[seed] for group in groups for seed in group.seeds]
    wide = area.width() > 40 * size
    labels = {review.episode.seed: _rescue_words(review, wide) for review in members}
    left = max(text_width(f"seed {seed}", size) for seed in labels) + size * 0.6
    right = min(area.width() * 0.5, max(text_width(text, size) for text in labels.values()) + size)
    chances = text_width(">99% → >99%", size) + size * 0.6
    line = QRectF(area.left(), area.top(), area.width(), ROW * size)
    end, room = area.right() - right - chances, area.width() - left - right - chances
    # One long episode should not squeeze all the others.
    lengths = sorted(review.episode.steps for review in members)
    longest = min(lengths[-1], 2 * lengths[len(lengths) // 2])
    pen.text(line, "Chance without → with the change", theme.muted, size, align=RIGHT)
    line.translate(0, line.height() - 6)
    for group in groups:
        below = QRectF(area.left(), line.top() + 6, area.width(), 10 * size)
        line.translate(0, pen.paragraph(below, group.sentence, None, size + 1, True) + 8)
        for seed in group.seeds:
            review = reviews[seed]
            pen.text(line, f"seed {seed}", theme.muted, size)
            track = QRectF(end - room, line.top() + 3, room, line.height() - 6)
            _draw_episode(pen, track, review, longest)
            words = QRectF(end + size * 0.6, line.top(), right, line.height())
            pen.text(words, labels[seed], None, size)
            pen.text(line, _chance_words(review), None, size, align=RIGHT)
            line.translate(0, line.height())
    line.translate(0, 6)
    for tick in ticks((0, longest), min(longest, max(2, int(room / size / 4)))):
        box = QRectF(end - tick / longest * room - 30, line.top(), 60, line.height())
        pen.text(box, number(tick), theme.muted, size, align=CENTRE)
    line.translate(0, line.height())
    endings = in_words(sorted({review.episode.ending for review in members}))
    axis = QRectF(area.left(), line.top(), max(room + left, area.width() * 0.8), line.height())
    pen.text(axis, f"Steps before the end ({endings})", theme.muted, size)


def _draw_episode(pen: Pen, track: QRectF, review: Review, longest: int) -> None:
    steps, pitch = review.episode.steps, track.width() / longest

    def x(step: int) -> float:
        return max(track.left(), min(track.right(), track.right() - (steps - step) * pitch))

    pen.box(track.adjusted(x(0) - track.left(), 0, 0, 0), pen.theme.border, radius=2)
    changes = review.rescues[0].changes if review.rescues else ()
    others = {t.step for t in review.trials if t.met and changes and t.action == changes[0].action}
    for step in others:
        if steps - step <= longest:
            mark = QRectF(x(step), track.top(), pitch + 0.4, track.height())
            pen.box(mark, pen.theme.tint(pen.theme.good, 0.45), radius=0)
    for change in changes:
        if steps - change.end < longest:
            width = max(2.5, x(change.end) - x(change.step))
            left = min(x(change.step), track.right() - width)
            mark = QRectF(left, track.top() - 2, width, track.height() + 4)
            pen.box(mark, pen.theme.accent, radius=1)


def _rescue_words(review: Review, wide: bool) -> str:
    if not review.rescues:
        return "no rescue"
    changes, names = review.rescues[0].changes, review.action_names
    if wide:
        return changes_label(names, changes)
    return ", ".join(names[c.action] + (f" ×{c.steps}" if c.steps > 1 else "") for c in changes)


def _chance_words(review: Review) -> str:
    rescue = review.rescues[0] if review.rescues else None
    if rescue is None or rescue.chance is None or rescue.chance_without is None:
        return ""
    return f"{percent(rescue.chance_without)} → {percent(rescue.chance)}"
