"""The likeliest ways that a path turns out."""

from collections.abc import Sequence

from PySide6.QtCore import QRectF

from raccer.core.world import State, World
from raccer.documents.results import EndState
from raccer.text.wording import percent
from raccer_explorer.explain.paint_answers import draw_message
from raccer_explorer.paint.pen import CENTRE, Pen, fitted
from raccer_explorer.paint.states import presenter_of
from raccer_explorer.paint.theme import BODY, SMALL

GAP = 30
LEAST_SLOTS = 2
ABOVE, BELOW = 26, 46


def draw_endings(
    pen: Pen, area: QRectF, world: World, start: State, target: int, endings: Sequence[EndState]
) -> None:
    """Each with its chance above, and below, what the agent plays there."""
    theme, presenter = pen.theme, presenter_of(world)
    aspect, height = presenter.aspect(start), area.height() - ABOVE - BELOW
    width = min(height * aspect, (area.width() + GAP) / max(LEAST_SLOTS, len(endings)) - GAP)
    left = area.center().x() - (len(endings) * (width + GAP) - GAP) / 2
    for place, ending in enumerate(endings):
        frame = fitted(
            QRectF(left + place * (width + GAP), area.y() + ABOVE, width, height), aspect
        )
        worked = ending.action == target
        colour = theme.good if worked else theme.bad
        above = QRectF(frame.x(), frame.top() - 24, width, 22)
        pen.text(above, percent(ending.chance), None, BODY + 2, True, CENTRE)
        if ending.state is None or ending.action is None:
            draw_message(pen, frame, "", "The episode ends on the way.")
            outcome = "✕ no action"
        else:
            presenter.draw(pen, frame, ending.state, [start], colour, numbered=False)
            outcome = f"{'✓' if worked else '✕'} plays {world.action_names[ending.action]}"
        pen.text(
            QRectF(frame.x(), frame.bottom() + 3, width, 20), outcome, colour, BODY, True, CENTRE
        )
    foot, rest = (
        QRectF(area.x(), area.bottom() - 18, area.width(), 18),
        1 - sum(e.chance for e in endings),
    )
    if rest > 1e-6:
        pen.text(foot, f"All other endings: {percent(rest)}", theme.muted, SMALL, align=CENTRE)
    elif len(endings) == 1:
        pen.text(foot, "No other ending was found.", theme.muted, SMALL, align=CENTRE)
