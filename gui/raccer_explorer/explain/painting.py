"""An answer as the window and the slides draw it: its path, its words and its badge."""

from typing import NamedTuple

from PySide6.QtCore import QRectF

from raccer.core.world import World
from raccer.documents.explanations import Explanation
from raccer.documents.results import Alternative, Result
from raccer.text import wording
from raccer.text.events import happenings
from raccer.text.explanations import Verdict
from raccer.text.metrics import CERTAINTY, FIDELITY, LEAST_SOFTMAX, LENGTH, LOSS
from raccer_explorer.paint.board import Journey
from raccer_explorer.paint.pen import Pen, fitted, text_height
from raccer_explorer.paint.states import presenter_of
from raccer_explorer.paint.theme import BODY, LARGE, SMALL, TITLE

NO_AGENT = ("No agent yet", "Open or train one from the Agent list above.")
WORDS_HEIGHT, CAPTION_HEIGHT = 52, 34
LEAST_PICTURE = 140
"""Its height. The words give way to it, down to two lines."""
LEAST_WORDS_WIDTH, ROOMY_WORDS_WIDTH = 110, 280

Way = Result | Alternative


class Scene(NamedTuple):
    """One moment of an answer."""

    journey: Journey
    """If the method gave a state alone, it has no actions, and goes straight to that state."""
    title: str
    caption: str


def draw_scene(pen: Pen, area: QRectF, world: World, scene: Scene, colour: str) -> None:
    """The words stand beside the picture where that leaves it larger, and else below."""
    presenter, (start, *_, end) = presenter_of(world), scene.journey.states
    aspect = presenter.aspect(start)
    needed = text_height(scene.title, area.width(), BODY, True) + CAPTION_HEIGHT
    if not scene.journey.actions:
        needed += text_height(scene.caption, area.width(), SMALL) + 2 - CAPTION_HEIGHT
    height = min(max(needed, WORDS_HEIGHT), max(CAPTION_HEIGHT, area.height() - LEAST_PICTURE - 5))
    picture, beside = (
        area.adjusted(0, 0, 0, -height - 5),
        area.adjusted(0, 0, -LEAST_WORDS_WIDTH - 14, 0),
    )
    words = QRectF(area.x(), area.bottom() - height, area.width(), height)
    sizes = BODY, SMALL
    if (width := fitted(beside, aspect).width()) > fitted(picture, aspect).width():
        picture = QRectF(area.x(), area.y(), width, area.height())
        words = area.adjusted(width + 14, fitted(picture, aspect).y() - area.y(), 0, 0)
        if words.width() >= ROOMY_WORDS_WIDTH:
            sizes = LARGE + 1, TITLE + 1
            words.adjust(10, max(0.0, words.height() / 2 - 2 * sizes[0]), 0, 0)
    if scene.journey.actions:
        presenter.draw_journey(pen, picture, scene.journey, colour)
    else:
        presenter.draw(pen, picture, end, start, colour)
    used = pen.paragraph(words.adjusted(0, 0, 0, -15), scene.title, None, sizes[0], True)
    pen.paragraph(words.adjusted(0, used + 1, 0, 0), scene.caption, None, sizes[1])


def step_words(world: World, question: Explanation, journey: Journey, step: int) -> tuple[str, str]:
    """The action of a step, counted from 1, and what came of it."""
    action, (before, after) = journey.actions[step - 1], journey.states[step - 1 : step + 1]
    name = f"{step} of {len(journey.actions)}: {wording.way(question, [action])}"
    return name, happenings(world, before, action, after)


def certainty_of(way: Way) -> float:
    return 1 - (way.uncertainty or 0)


def fidelity_of(way: Way) -> float:
    return max(1 - (way.fidelity or 0), LEAST_SOFTMAX)


def way_numbers(way: Way) -> dict[str, str]:
    return {
        LENGTH.title: str(len(way.actions)),
        CERTAINTY.title: wording.short_percent(certainty_of(way)),
        FIDELITY.title: wording.short_percent(fidelity_of(way)),
        LOSS.title: f"{way.loss or 0:.2f}",
    }


def badge(result: Result, verdict: Verdict | None) -> tuple[str, str] | None:
    """What a reader should know of an answer at a glance, and the name of its colour."""
    if result.status != "found":
        return None
    if not result.valid:
        return "✕ does not work", "bad"
    if not wording.is_path(result):
        if result.actions:
            return "✓ can be reached", "good"
        if result.realistic is False:
            return "✕ breaks the rules", "bad"
        if result.reachability:
            return "✕ cannot be reached", "bad"
        return "no path is known", "muted"
    if verdict is None or verdict.kind == "impossible":
        return ("✓ proved best", "good") if result.proved else None
    if verdict.kind == "best":
        return f"✓ {verdict.label}", "good"
    return "not the best" if verdict.kind == "better" else verdict.label, "muted"
