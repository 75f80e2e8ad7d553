"""A rescue: its change, its verdict, and its chances under other luck."""

from collections.abc import Sequence

from PySide6.QtCore import QRectF

from raccer.formats.reviews import Rescue, Review
from raccer.reporting.reviews import changes_label, goal_words, percent
from raccer_explorer.drawing.pen import CENTRE, RIGHT, Pen, text_width

LINE = 1.5
"""In units of the type's size."""
LINES = 5


def distinct_rescues(review: Review) -> list[tuple[str, Rescue]]:
    """Each with its title. One that is both the surest and the smallest comes once."""
    rescues: Sequence[Rescue] = review.rescues
    if len(rescues) == 2 and rescues[0].changes == rescues[1].changes:
        return [("Surest and smallest" if rescues[0].verdict else "Found so far", rescues[0])]
    return [(rescue.kind.capitalize(), rescue) for rescue in rescues]


def draw_rescue(
    pen: Pen, area: QRectF, size: int, review: Review, title: str, rescue: Rescue
) -> None:
    theme = pen.theme
    line = QRectF(area.left(), area.top(), area.width(), min(LINE * size, area.height() / LINES))
    pen.text(line, title, theme.muted, size)
    # Under a goal about its own choice, a change that works is no mistake of the agent's.
    if rescue.verdict and not review.goal.startswith("plays="):
        colour = theme.bad if rescue.verdict == "mistake" else theme.muted
        pill = line.adjusted(line.width() - text_width(rescue.verdict, size, True) - size, 0, 0, 0)
        pen.box(pill, theme.tint(colour, 0.16), radius=pill.height() / 2)
        pen.text(pill, rescue.verdict, colour, size, True, CENTRE)
    line.translate(0, line.height())
    pen.text(line, changes_label(review.action_names, rescue.changes), None, size + 2, True)
    below = QRectF(line.left(), line.bottom(), line.width(), 3 * line.height())
    draw_chances(pen, below, size, review, rescue)


def draw_chances(pen: Pen, area: QRectF, size: int, review: Review, rescue: Rescue) -> None:
    """A title and two bars."""
    theme = pen.theme
    line = QRectF(area.left(), area.top(), area.width(), area.height() / 3)
    if rescue.chance is None or rescue.chance_without is None:
        pen.paragraph(area, "Its chance under other luck is not measured yet.", theme.muted, size)
        return
    pen.text(line, f"{goal_words(review.goal)}, under other luck:", theme.muted, size)
    left, right = (text_width(text, size) + size * 0.7 for text in ("without", ">99%"))
    bars = (("with it", rescue.chance, theme.good), ("without", rescue.chance_without, theme.muted))
    for name, chance, colour in bars:
        line.translate(0, line.height())
        pen.text(line, name, theme.muted, size)
        pen.text(line, percent(chance), None, size, align=RIGHT)
        height = size * 0.7
        bar = QRectF(line.left() + left, 0, max(1.0, line.width() - left - right), height)
        bar.moveTop(line.center().y() - height / 2)
        pen.box(bar, theme.border, radius=height / 2)
        if chance > 0:
            bar.setWidth(max(2.0, bar.width() * chance))
            pen.box(bar, colour, radius=min(height, bar.width()) / 2)
