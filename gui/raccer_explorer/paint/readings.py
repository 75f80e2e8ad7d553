"""An observation as a table of names and values, with what changed marked."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from PySide6.QtCore import QRectF, QSizeF

from raccer.core.world import Reading
from raccer_explorer.paint.pen import CENTRE, RIGHT, SMALLEST_TYPE, Pen, inset, text_width
from raccer_explorer.paint.theme import BODY, LARGE

COLUMN_GAP = 14
MAX_COLUMNS = 4
USUAL_NUMBER = "−0.00000"
"""Values get at least its room, so that the layout holds still while an episode plays."""


class Change(NamedTuple):
    name: str
    before: str
    after: str

    @property
    def changed(self) -> bool:
        return self.before != self.after


def compared(before: Sequence[Reading], after: Sequence[Reading]) -> list[Change]:
    """Every reading of `after`. One that `before` lacks counts as unchanged."""
    earlier = dict(before)
    return [Change(name, _typeset(earlier.get(name, text)), _typeset(text)) for name, text in after]


def _typeset(text: str) -> str:
    return "−" + text[1:] if text[:1] == "-" and text[1:2].isdigit() else text


def _line(size: int) -> int:
    return round(size * 1.35)


def _column_width(rows: Sequence[Change], size: int) -> float:
    values = max(text_width(text, size, True) for text in (USUAL_NUMBER, *(r.after for r in rows)))
    return max(text_width(row.name, size) for row in rows) + values + size


def table_size(rows: Sequence[Change], size: int, columns: int) -> QSizeF:
    width = (_column_width(rows, size) + COLUMN_GAP) * columns - COLUMN_GAP
    return QSizeF(width, math.ceil(len(rows) / columns) * _line(size))


def _columns_in(width: float, rows: Sequence[Change], size: int) -> int:
    return min(MAX_COLUMNS, int((width + COLUMN_GAP) // (_column_width(rows, size) + COLUMN_GAP)))


def draw_table(
    pen: Pen, area: QRectF, rows: Sequence[Change], colour: str, largest: int = BODY
) -> None:
    """In the largest type that holds every row. Failing that, changed rows go first."""
    if not rows:
        return
    least = SMALLEST_TYPE
    for size in range(max(largest, least), least - 1, -1):
        lines = int((area.height() + 0.5) // _line(size))
        room = _columns_in(area.width() + 0.5, rows, size)
        if lines * room >= len(rows):
            break
    places = lines * max(1, room)
    if not places:
        return
    shown = list(rows)
    if places < len(rows):
        kept = sorted(range(len(rows)), key=lambda place: not rows[place].changed)
        shown = [rows[place] for place in sorted(kept[: max(1, places - 1)])]
        if places > 1:
            shown.append(Change(f"and {len(rows) - len(shown)} more", "", ""))
    columns = math.ceil(len(shown) / lines)
    lines = math.ceil(len(shown) / columns)
    earlier = max(text_width(f"{r.before} → ", size) if r.changed else 0 for r in shown)
    wanted = _column_width(rows, size) + earlier
    width = min((area.width() + COLUMN_GAP) / columns - COLUMN_GAP, wanted + 2 * size)
    block = QRectF(0, 0, (width + COLUMN_GAP) * columns - COLUMN_GAP, lines * _line(size))
    block.moveCenter(area.center())
    for place, row in enumerate(shown):
        across, down = divmod(place, lines)
        left, top = block.x() + across * (width + COLUMN_GAP), block.y() + down * _line(size)
        _draw_row(pen, QRectF(left, top, width, _line(size)), row, colour, size, width >= wanted)


def _draw_row(pen: Pen, strip: QRectF, row: Change, colour: str, size: int, roomy: bool) -> None:
    name_width = text_width(row.name, size)
    value_width = min(
        text_width(row.after, size, row.changed) + 1,
        strip.width() - min(name_width, strip.width() * 0.35) - size / 2,
    )
    rest = strip.adjusted(0, 0, -value_width - 2, 0)
    pen.text(rest, row.name, pen.theme.muted, size)
    value = strip.adjusted(strip.width() - value_width, 0, 0, 0)
    pen.text(value, row.after, colour if row.changed else None, size, row.changed, RIGHT)
    if row.changed and roomy:
        pen.text(rest, f"{row.before} →", pen.theme.muted, size, align=RIGHT)


def draw_card(pen: Pen, area: QRectF, rows: Sequence[Change], colour: str) -> None:
    """A state that has no picture."""
    pen.box(area, pen.theme.cell)
    inner, least = inset(area, min(10, area.width() / 16)), SMALLEST_TYPE
    if len(rows) == 1:
        _draw_single(pen, inner, rows[0], colour)
    elif rows and _columns_in(inner.width(), rows, least) and inner.height() >= 2 * _line(least):
        draw_table(pen, inner, rows, colour, LARGE)
    elif rows:
        _draw_values(pen, inner, rows, colour)


def _draw_single(pen: Pen, area: QRectF, row: Change, colour: str) -> None:
    least = SMALLEST_TYPE
    widest = area.width() * BODY / max(1.0, text_width(row.after, BODY, True))
    size = max(least, int(min(44, area.height() * 0.42, widest)))
    small = max(least, min(BODY, size // 2))
    value = QRectF(area.x(), area.center().y() - _line(size) / 2, area.width(), _line(size))
    pen.text(value, row.after, colour if row.changed else None, size, True, CENTRE)
    if area.height() >= _line(size) + 2 * _line(small):
        above = QRectF(area.x(), value.top() - _line(small), area.width(), _line(small))
        pen.text(above, row.name, pen.theme.muted, small, align=CENTRE)
        if row.changed:
            below = above.translated(0, _line(small) + _line(size))
            pen.text(below, f"was {row.before}", pen.theme.muted, small, align=CENTRE)


def _draw_values(pen: Pen, area: QRectF, rows: Sequence[Change], colour: str) -> None:
    """A thumbnail has no room for a table: a line for each value, named where that fits."""
    size = SMALLEST_TYPE
    lines = int(area.height() // _line(size))
    shown = rows if lines >= len(rows) else sorted(rows, key=lambda r: not r.changed)[:lines]
    named = all(text_width(f"{r.name} {r.after}", size, True) <= area.width() for r in shown)
    top = area.center().y() - len(shown) * _line(size) / 2
    for place, row in enumerate(shown):
        strip = QRectF(area.x(), top + place * _line(size), area.width(), _line(size))
        text = f"{row.name} {row.after}" if named else row.after
        pen.text(strip, text, colour if row.changed else None, size, row.changed, CENTRE)
