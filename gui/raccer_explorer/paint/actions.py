"""The agent's actions: how much it prefers each, and what each would lead to."""

from collections.abc import Sequence
from typing import NamedTuple

from PySide6.QtCore import QRectF

from raccer.simulate.consequences import Consequence
from raccer.text.wording import return_text, short_percent
from raccer_explorer.paint.pen import RIGHT, Pen, inset, text_width
from raccer_explorer.paint.theme import BODY, SMALL

HEADER_HEIGHT = 18
LEAST_ROW, TALLEST_ROW = 30, 52
MARGIN = 7
SHARE_WIDTH, RETURN_WIDTH, ENDING_WIDTH = 36, 46, 56
LEAST_BAR = 36
NOTE = SMALL - 2


class ActionRow(NamedTuple):
    name: str
    share: float
    consequence: Consequence | None = None
    note: str = ""


def action_area(area: QRectF, action: int, count: int) -> QRectF:
    height = min(TALLEST_ROW, (area.height() - HEADER_HEIGHT) / max(1, count))
    return QRectF(area.x(), area.y() + HEADER_HEIGHT + action * height, area.width(), height)


def draw_actions(
    pen: Pen,
    area: QRectF,
    rows: Sequence[ActionRow],
    target: int | None,
    with_endings: bool,
    focused: bool = False,
) -> None:
    """The agent's own choice is bold, and the action asked about is framed."""
    theme, shares = pen.theme, [row.share for row in rows]
    ending_width = ENDING_WIDTH if with_endings else 0
    numbers = SHARE_WIDTH + RETURN_WIDTH + ending_width
    names = max(text_width(row.name, BODY, True) for row in rows) + 8
    stacked = area.width() - 2 * MARGIN - numbers - names < LEAST_BAR
    header = QRectF(area.x(), area.y(), area.width() - MARGIN, HEADER_HEIGHT)
    titles = {"it prefers": numbers - SHARE_WIDTH, "return": ending_width}
    for title, offset in (titles | {"bad end": 0} if with_endings else titles).items():
        pen.text(header.adjusted(0, 0, -offset, 0), title, theme.muted, SMALL - 1, align=RIGHT)
    for action, row in enumerate(rows):
        line, chosen = action_area(area, action, len(rows)), action == shares.index(max(shares))
        if picked := action == target:
            pen.box(inset(line, 1), theme.tint(theme.accent), theme.accent, 6, 2 if focused else 1)
        interval = row.consequence.return_interval if row.consequence else None
        top = line.center().y() - (14 if row.note or stacked or interval else 8)
        upper = QRectF(line.x() + MARGIN, top, line.width() - 2 * MARGIN, 16)
        lower, left = upper.translated(0, 13), upper.adjusted(0, 0, -numbers, 0)
        colour = theme.accent if picked else theme.ink
        pen.text(left, row.name, colour, BODY, picked or chosen)
        share = upper.adjusted(0, 0, SHARE_WIDTH - numbers, 0)
        pen.text(share, short_percent(row.share), theme.muted, SMALL, align=RIGHT)
        bar = left.translated(0, 14) if stacked else left.adjusted(names, 0, 0, 0)
        note = lower.adjusted(0, 0, -RETURN_WIDTH - ending_width if interval else 0, 0)
        if row.note:
            pen.text(note, row.note, theme.muted, NOTE)
        if not (row.note and stacked):
            bar = QRectF(bar.x(), bar.center().y() - 4, bar.width(), 6 if stacked else 8)
            pen.box(bar, theme.card if picked else theme.cell, radius=bar.height() / 2)
            bar.setWidth(max(bar.height(), bar.width() * row.share))
            pen.box(bar, theme.ink if chosen else theme.faint, radius=bar.height() / 2)
        if row.consequence is None:
            pen.text(upper.adjusted(0, 0, -ending_width, 0), "–", theme.faint, SMALL, align=RIGHT)
        else:
            _draw_consequence(pen, upper, row.consequence, ending_width, chosen)


def _draw_consequence(
    pen: Pen, line: QRectF, consequence: Consequence, ending_width: float, bold: bool
) -> None:
    cell = QRectF(line.right() - ending_width - RETURN_WIDTH + 4, line.y(), RETURN_WIDTH - 4, 16)
    pen.text(cell, return_text(consequence.expected_return), None, SMALL, bold, RIGHT)
    if (interval := consequence.return_interval) is not None:
        radius = f"±{return_text((interval[1] - interval[0]) / 2)}"
        pen.text(cell.translated(0, 13), radius, pen.theme.muted, NOTE, align=RIGHT)
    if ending_width and (chance := consequence.bad_ending) is not None:
        colour = pen.theme.bad if chance > 0.005 else pen.theme.muted
        pen.text(line, short_percent(round(chance, 9)), colour, SMALL, bold, RIGHT)
        if (limits := consequence.bad_ending_interval) is not None:
            span = f"{100 * limits[0]:.0f}–{limits[1]:.0%}"
            pen.text(line.translated(0, 13), span, pen.theme.muted, NOTE, align=RIGHT)
