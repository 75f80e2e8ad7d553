"""One view on a whole screen, under a title and a caption, legible from the back of a room."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from PySide6.QtCore import QRectF

from raccer_explorer.paint.pen import RIGHT, Pen, draw_message, text_height

WIDTH, HEIGHT = 832, 468
"""A slide is laid out on at least this, and magnified to fill its area."""
MARGIN, GAP = 22, 8
TITLE_TYPE, CAPTION_TYPE, FOOT_TYPE = 22, 16, 10
TITLE_HEIGHT, FOOT_HEIGHT = 32, 18
LEAST_CAPTION, MOST_CAPTION = 42, 130


class Moment(NamedTuple):
    position: float
    playing: bool = False


class Slide(NamedTuple):
    """It may be drawn in any thread, but in one at a time."""

    title: str
    draw: Callable[[Pen, QRectF, Moment], object]
    last: int = 0
    """The last position. A slide with only one does not move."""
    seconds: float = 0.0
    """What it takes to play."""
    easing: float = 1.0
    """Above 1, it starts slowly and gathers pace."""
    loops: bool = False
    long_step: int = 5
    landmarks: Sequence[int] = ()
    """Positions to jump to, such as those of a search's better answers."""

    def end(self, step: int | None) -> int:
        return self.last if step is None else min(step, self.last)


class Words(NamedTuple):
    title: str = ""
    caption: str = ""
    foot: str = ""


class Frames(NamedTuple):
    """Where the parts of a slide go, in its own units."""

    scale: float
    title: QRectF
    caption: QRectF
    view: QRectF
    foot: QRectF


def frames_in(area: QRectF, caption: str) -> Frames:
    scale = max(0.01, min(area.width() / WIDTH, area.height() / HEIGHT))
    width, bottom = area.width() / scale - 2 * MARGIN, area.height() / scale - FOOT_HEIGHT
    title = QRectF(MARGIN, 10, width, TITLE_HEIGHT)
    # Captions of one line and of two take the same room, so that the view stays put between pages.
    needed = min(MOST_CAPTION, max(LEAST_CAPTION, text_height(caption, width, CAPTION_TYPE)))
    words = QRectF(MARGIN, title.bottom(), width, needed)
    top = (words if caption else title).bottom() + GAP
    view = QRectF(MARGIN, top, width, bottom - top - 2)
    return Frames(scale, title, words, view, QRectF(MARGIN, bottom, width, FOOT_HEIGHT - 2))


def draw_slide(pen: Pen, area: QRectF, slide: Slide, words: Words, moment: Moment) -> None:
    frames = frames_in(area, words.caption)
    with pen.moved(area.topLeft(), frames.scale):
        pen.text(frames.title, words.title, None, TITLE_TYPE, True)
        pen.paragraph(frames.caption, words.caption, None, CAPTION_TYPE)
        pen.text(frames.foot, words.foot, pen.theme.muted, FOOT_TYPE, align=RIGHT)
        slide.draw(pen, frames.view, moment)


def message_slide(heading: str, text: str = "") -> Slide:
    def draw(pen: Pen, area: QRectF, _: Moment) -> None:
        with pen.moved(area.topLeft(), 1.4):
            draw_message(pen, QRectF(0, 0, area.width() / 1.4, area.height() / 1.4), heading, text)

    return Slide("", draw)
