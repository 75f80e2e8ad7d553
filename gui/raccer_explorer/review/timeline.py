"""An episode along time: what it played, what that cost, and what else would have done."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import groupby

from PySide6.QtCore import QPointF, QRectF

from raccer.simulate.episodes import Change
from raccer_explorer.paint.pen import CENTRE, RIGHT, Pen, text_width
from raccer_explorer.paint.plots import ticks
from raccer_explorer.review.lanes import Lanes
from raccer_explorer.review.paint_skill import draw_skill
from raccer_explorer.review.scene import Cell, Timeline

LEAST_MARK = 3.0
"""The width of a mark that must be seen, however long the episode."""
LEAST_PITCH = 1.5
"""Narrower steps are pooled, and shaded by how often each action was played."""
UNMET_TINT = 0.17


def draw_timeline(
    pen: Pen,
    area: QRectF,
    size: int,
    timeline: Timeline,
    changes: Sequence[Change] = (),
    position: float | None = None,
) -> None:
    """With these changes outlined, and a playhead at `position`."""
    lanes = Lanes(area, timeline, size)
    draw_lanes(pen, lanes, timeline)
    draw_changes(pen, lanes, changes)
    if position is not None:
        draw_playhead(pen, lanes, min(position, len(timeline.actions)))


def draw_lanes(pen: Pen, lanes: Lanes, timeline: Timeline) -> None:
    """All that stays still while the episode plays."""
    if lanes.played is not None:
        _draw_played(pen, lanes, lanes.played, timeline)
    if lanes.skill is not None:
        draw_skill(pen, lanes, lanes.skill, timeline)
    _draw_map(pen, lanes, timeline)
    _draw_axis(pen, lanes, len(timeline.actions))
    _draw_key(pen, lanes, timeline)


def draw_changes(pen: Pen, lanes: Lanes, changes: Sequence[Change], dashed: bool = False) -> None:
    for change in changes:
        if change.end > lanes.span.start and change.step < lanes.span.stop:
            frame = lanes.block(lanes.row(lanes.map, change.action), change.step, change.end, 5)
            frame.adjust(-2, -1, 2, 1)
            pen.box(frame, line=pen.theme.card, radius=3, width=3.5)
            colour = pen.theme.ink if dashed else pen.theme.accent
            pen.box(frame, line=colour, radius=3, width=1.2 if dashed else 2.2)


def draw_playhead(pen: Pen, lanes: Lanes, position: float) -> None:
    """At the start of the step that is about to be played."""
    if lanes.span.start <= position <= lanes.span.stop:
        x = lanes.x(position)
        for lane in filter(None, [lanes.played, lanes.skill, lanes.map]):
            pen.line([QPointF(x, lane.top()), QPointF(x, lane.bottom())], pen.theme.accent, 2)
        pen.dot(QPointF(x, lanes.top), lanes.size * 0.3, pen.theme.accent)


def _title(pen: Pen, lanes: Lanes, lane: QRectF, text: str) -> None:
    pen.text(lanes.title_of(lane), text, pen.theme.muted, lanes.size)


def _label_rows(pen: Pen, lanes: Lanes, lane: QRectF, names: Sequence[str]) -> None:
    every = math.ceil(lanes.size * 0.9 / (lane.height() / len(names)))
    for action in range(0, len(names), every):
        label = lanes.label_of(lanes.row(lane, action))
        pen.text(label, names[action], None, lanes.size, align=RIGHT)


def _shown_steps(lanes: Lanes, timeline: Timeline) -> range:
    return range(lanes.span.start, min(lanes.span.stop, len(timeline.actions)))


def _draw_played(pen: Pen, lanes: Lanes, lane: QRectF, timeline: Timeline) -> None:
    theme, given = pen.theme, timeline.given
    whose = {0: "", 1: " (the first action was given)"}.get(given, f" ({given} actions were given)")
    _title(pen, lanes, lane, f"What it played{whose}")
    if lanes.named:
        for step in _shown_steps(lanes, timeline):
            block = lanes.block(lane, step, step + 1)
            pen.box(block, theme.tint(theme.orange, 0.25) if step < given else theme.cell, radius=3)
            name = timeline.action_names[timeline.actions[step]]
            pen.text(block, name, None, lanes.size, align=CENTRE)
        return
    _label_rows(pen, lanes, lane, timeline.action_names)
    rows = [lanes.row(lane, action) for action in range(lanes.rows)]
    for row in rows:
        pen.box(lanes.block(row, 0, len(timeline.actions)), theme.cell, radius=2)
    _draw_actions(pen, lanes, rows, timeline)


def _draw_actions(pen: Pen, lanes: Lanes, rows: Sequence[QRectF], timeline: Timeline) -> None:
    theme, steps = pen.theme, _shown_steps(lanes, timeline)
    pooled = 1 if lanes.pitch >= LEAST_PITCH else math.ceil(LEAST_MARK / lanes.pitch)
    for first in steps[::pooled]:
        actions = timeline.actions[first : min(first + pooled, steps.stop)]
        colour = theme.orange if first < timeline.given else theme.ink
        for action, count in Counter(actions).items():
            fill = theme.tint(colour, 0.2 + 0.6 * count / len(actions))
            block = lanes.block(rows[action], first, first + len(actions))
            pen.box(block, fill, radius=1.5 if block.width() > 3.5 else 0)


def _draw_map(pen: Pen, lanes: Lanes, timeline: Timeline) -> None:
    theme = pen.theme
    _title(pen, lanes, lanes.map, timeline.map_title)
    _label_rows(pen, lanes, lanes.map, timeline.action_names)
    rows = [lanes.row(lanes.map, action) for action in range(lanes.rows)]
    for row in rows:
        middle = row.center().y()
        end = QPointF(lanes.x(len(timeline.actions)), middle)
        pen.line([QPointF(row.left(), middle), end], theme.border)
    span = lanes.span
    cells = [
        c
        for c in timeline.cells
        if c.trial.step + c.width > span.start and c.trial.step < span.stop
    ]
    unmet = theme.tint(theme.bad, UNMET_TINT)
    for action, first, last in _stretches(
        [cell for cell in cells if not cell.trial.met], lanes.pitch
    ):
        pen.box(lanes.block(rows[action], first, last), unmet, radius=2)
    met = [cell for cell in cells if cell.trial.met]
    totals = [cell.trial.total for cell in timeline.cells if cell.trial.met]
    low, high = min(totals, default=0), max(totals, default=0)
    for cell in met:
        share = (cell.trial.total - low) / (high - low) if high > low else 1.0
        step = cell.trial.step
        block = lanes.block(rows[cell.trial.action], step, step + cell.width, LEAST_MARK)
        fill = theme.tint(theme.good, round(0.6 + 0.4 * share, 1))
        pen.box(block, fill, radius=2 if block.width() > 4 else 0)
        if min(block.width(), block.height()) >= lanes.size * 1.1:
            pen.text(block, "✓", theme.card, lanes.size, True, CENTRE)
    if lanes.played is None:
        third = lanes.map.height() / lanes.rows / 3
        _draw_actions(pen, lanes, [row.adjusted(0, third, 0, -third) for row in rows], timeline)
    if timeline.no_return is not None and timeline.no_return in span:
        x = lanes.x(timeline.no_return)
        ends = [QPointF(x, lanes.map.top() - 1), QPointF(x, lanes.map.bottom() + 1)]
        pen.line(ends, theme.bad, 2, dashed=True)


def _stretches(cells: Sequence[Cell], pitch: float) -> list[tuple[int, int, int]]:
    """The action, first step and end of each cell. Narrow neighbours are joined."""
    stretches: list[tuple[int, int, int]] = []
    ordered = sorted((cell.trial.action, cell.trial.step, cell.width) for cell in cells)
    for action, row in groupby(ordered, key=lambda place: place[0]):
        end = None
        for _, step, width in row:
            joined = step == end and width * pitch < 5
            stretches.append((action, stretches.pop()[1] if joined else step, step + width))
            end = step + width
    return stretches


def _draw_axis(pen: Pen, lanes: Lanes, steps: int) -> None:
    size, span = lanes.size, lanes.span
    each = lanes.pitch >= text_width(str(span.stop), size) + size * 0.6
    most = min(len(span), max(2, int(lanes.width / (size * 5))))
    for step in span if each else map(round, ticks((span.start, span.stop), most)):
        if step + each <= steps:
            box = QRectF(lanes.x(step + each / 2) - 30, lanes.axis.top(), 60, lanes.axis.height())
            pen.text(box, str(step), pen.theme.muted, size, align=CENTRE)
    pen.text(lanes.label_of(lanes.axis), "Step", pen.theme.muted, size, align=RIGHT)


def _draw_key(pen: Pen, lanes: Lanes, timeline: Timeline) -> None:
    """The entries that fit, the most needed first."""
    theme, size = pen.theme, lanes.size
    unmet = theme.tint(theme.bad, UNMET_TINT)
    entries = [(theme.good, timeline.met_words), (unmet, "does not")] if timeline.cells else []
    if lanes.played is None:
        entries.append((theme.tint(theme.ink, 0.8), "played"))
    if timeline.no_return is not None:
        entries.append(("", "point of no return"))
    if 0 < sum(cell.width for cell in timeline.cells) < lanes.rows * len(timeline.actions):
        entries.append((theme.border, "not tried"))
    widths = [text_width(text, size) + size * 2.3 for _, text in entries]
    left = max(lanes.area.left(), min(lanes.left, lanes.key.right() - sum(widths) + size))
    for (fill, text), width in zip(entries, widths, strict=True):
        if left + width - size > lanes.key.right() + 1:
            break
        swatch = QRectF(left, lanes.key.center().y() - size * 0.45, size * 0.9, size * 0.9)
        if fill:
            thin = size * {"played": 0.28, "not tried": 0.38}.get(text, 0)
            pen.box(swatch.adjusted(0, thin, 0, -thin), fill, radius=2)
        else:
            x = swatch.center().x()
            pen.line([QPointF(x, swatch.top()), QPointF(x, swatch.bottom())], theme.bad, 2, True)
        words = QRectF(left + size * 1.25, lanes.key.top(), width, lanes.key.height())
        pen.text(words, text, theme.muted, size)
        left += width
