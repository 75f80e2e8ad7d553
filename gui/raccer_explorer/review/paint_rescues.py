"""A rescue: its change, its verdict, and its chances under other luck."""

from collections import Counter
from collections.abc import Sequence

from PySide6.QtCore import QRectF

from raccer.documents.reviews import Rescue, Review
from raccer.text.reviews import changes_label, goal_words, percent, verdict_word
from raccer_explorer.paint.pen import CENTRE, RIGHT, Pen, text_width
from raccer_explorer.review.scene import Timeline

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
        verdict = verdict_word(rescue)
        pill = line.adjusted(line.width() - text_width(verdict, size, True) - size, 0, 0, 0)
        pen.box(pill, theme.tint(colour, 0.16), radius=pill.height() / 2)
        pen.text(pill, verdict, colour, size, True, CENTRE)
    line.translate(0, line.height())
    pen.text(line, changes_label(review.choices, rescue.changes), None, size + 2, True)
    below = QRectF(line.left(), line.bottom(), line.width(), 3 * line.height())
    draw_chances(pen, below, size, review, rescue)


def draw_chances(pen: Pen, area: QRectF, size: int, review: Review, rescue: Rescue) -> None:
    """A title and two bars."""
    theme = pen.theme
    line = QRectF(area.left(), area.top(), area.width(), area.height() / 3)
    if rescue.chance is None or rescue.chance_without is None:
        pen.paragraph(area, "Its chance under other luck is not measured yet.", theme.muted, size)
        return
    pen.text(line, f"{goal_words(review.goal_value)}, under other luck:", theme.muted, size)
    margins = text_width("without", size), text_width(">99%", size)
    bars = (("with it", rescue.chance, theme.good), ("without", rescue.chance_without, theme.muted))
    for name, chance, colour in bars:
        line.translate(0, line.height())
        _draw_share(pen, line, size, (name, percent(chance)), margins, chance, colour)


def draw_saving_actions(pen: Pen, area: QRectF, size: int, timeline: Timeline) -> None:
    """How many of each action's cells in the map meet the goal. As many rows as fit."""
    tried = Counter(cell.trial.action for cell in timeline.cells)
    met = Counter(cell.trial.action for cell in timeline.cells if cell.trial.met)
    line = QRectF(area.left(), area.top(), area.width(), LINE * size)
    rows = max(0, int(area.height() / line.height()) - 1)
    actions = sorted(tried, key=lambda action: (-met[action] / tried[action], action))[:rows]
    if not met or not actions:
        return
    pen.text(line, "Steps in the map where it works", None, size, True)
    texts = [(timeline.action_names[a], f"{met[a]:,} of {tried[a]:,}") for a in actions]
    left, right = (max(text_width(pair[side], size) for pair in texts) for side in (0, 1))
    margins = min(left, area.width() * 0.4), right
    line.setHeight(min(1.3 * line.height(), area.height() / (len(actions) + 1)))
    for action, pair in zip(actions, texts, strict=True):
        line.translate(0, line.height())
        _draw_share(pen, line, size, pair, margins, met[action] / tried[action], pen.theme.good)


def _draw_share(
    pen: Pen,
    line: QRectF,
    size: int,
    texts: tuple[str, str],
    margins: tuple[float, float],
    share: float,
    colour: str,
) -> None:
    """A bar between a name and a value, which are `margins` wide."""
    height, gap = size * 0.7, size * 0.7
    name = QRectF(line.left(), line.top(), margins[0] + 1, line.height())
    pen.text(name, texts[0], pen.theme.muted, size)
    pen.text(line, texts[1], None, size, align=RIGHT)
    bar = QRectF(name.right() + gap, 0, max(1.0, line.width() - sum(margins) - 2 * gap), height)
    bar.moveTop(line.center().y() - height / 2)
    pen.box(bar, pen.theme.border, radius=height / 2)
    if share > 0:
        bar.setWidth(max(2.0, bar.width() * share))
        pen.box(bar, colour, radius=min(height, bar.width()) / 2)
