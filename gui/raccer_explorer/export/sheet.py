"""A figure as a title above a stack of parts, each laid out for the room that it has."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF, Qt

from raccer.core.errors import InputError
from raccer_explorer.export.figure import Figure, FigureOptions, Frame, Layout, Optional, Picture
from raccer_explorer.paint.pen import TOP_LEFT, Pen, text_height, text_width

GAP = 10
LONGEST_TITLE = 300
SLIDE_MARGIN = 30
SLIDE_MAGNIFICATIONS = (1.7, 1.5, 1.3, 1.15, 1.0)
"""A slide takes the first at which its parts fit, so its type is as large as can be."""


class Part(NamedTuple):
    lay_out: Layout
    """Gets its room as `options.size`. A result that is too tall says that it does not fit."""
    stretch: float = 0
    """Its share of the height that the other parts leave on a slide. With 0, it gets no height."""


def blank(*optional: Optional) -> Figure:
    """A part that is left out."""
    return Figure(0, 0, lambda pen, area: None, optional=frozenset(optional))


def check_title(title: str | None) -> None:
    if len(title or "") > LONGEST_TITLE:
        raise InputError(f"A figure's title has at most {LONGEST_TITLE} characters.")


def sheet(options: FigureOptions, title: str, *parts: Part) -> Figure:
    """A whole figure of the chosen size. `title` is the layout's own."""
    size, shown = options.size, title if options.title is None else options.title.strip()
    check_title(options.title)
    larger = 2 if size.height is None else 6
    whole = stack(Part(partial(_paragraph, text=shown, larger=larger, bold=True)), *parts)
    if size.height is None:
        return whole.lay_out(options)._replace(title=title)
    for scale in SLIDE_MAGNIFICATIONS:
        width, height = ((side - 2 * SLIDE_MARGIN) / scale for side in (size.width, size.height))
        content = whole.lay_out(options.within(width, height))
        if content.height <= height + 0.5:
            return _magnified(content, scale)._replace(
                width=size.width, height=size.height, title=title
            )
    raise InputError("This is too much for one slide. Choose the size page.")


def _magnified(content: Figure, scale: float) -> Figure:
    def draw(inner: Picture, pen: Pen, area: QRectF) -> None:
        with pen.moved(area.topLeft() + QPointF(SLIDE_MARGIN, SLIDE_MARGIN), scale):
            inner(pen, QRectF(0, 0, content.width, content.height))

    frames = [Frame(partial(draw, frame.draw), frame.milliseconds) for frame in content.frames]
    return content._replace(draw=partial(draw, content.draw), frames=frames)


def stack(*parts: Part) -> Part:
    """Parts one below the other."""

    def lay_out(options: FigureOptions) -> Figure:
        width, room = options.size.width, options.size.height
        figures = [
            blank()
            if room is not None and part.stretch
            else part.lay_out(options.within(width, None))
            for part in parts
        ]
        slots = [figure.height for figure in figures]
        stretching = [place for place, part in enumerate(parts) if part.stretch]
        if room is not None and stretching:
            gaps = GAP * (sum(map(bool, slots)) + len(stretching) - 1)
            share = max(1.0, room - sum(slots) - gaps) / sum(part.stretch for part in parts)
            for place in stretching:
                slot = share * parts[place].stretch
                figures[place] = parts[place].lay_out(options.within(width, slot))
                slots[place] = max(slot, figures[place].height)
        corners, top = [], 0.0
        for figure, slot in zip(figures, slots, strict=True):
            corners.append(QPointF((width - figure.width) / 2, top + (slot - figure.height) / 2))
            top += slot + GAP if slot else 0
        return _joined(width, max(0.0, top - GAP), figures, corners)

    return Part(lay_out, max(part.stretch for part in parts))


def beside(left: Part, right: Part, share: float) -> Part:
    """`left` gets this share of the width, or all of it if `right` is left out."""

    def lay_out(options: FigureOptions) -> Figure:
        width, room = options.size.width, options.size.height
        start = width * share + 2 * GAP
        second = right.lay_out(options.within(width - start, room if right.stretch else None))
        left_width = width * share if second.height else width
        first = left.lay_out(options.within(left_width, room if left.stretch else None))
        height = max(first.height, second.height)
        corners = [
            QPointF((left_width - first.width) / 2, 0),
            QPointF((start + width - second.width) / 2, 0),
        ]
        return _joined(width, height, [first, second], corners)

    return Part(lay_out, max(left.stretch, right.stretch))


def _joined(
    width: float, height: float, figures: Sequence[Figure], corners: Sequence[QPointF]
) -> Figure:
    """Parts that are animated play together, and so need the same number of frames."""

    def draw(pen: Pen, area: QRectF, frame: int | None = None) -> None:
        for figure, corner in zip(figures, corners, strict=True):
            picture = (
                figure.frames[frame].draw if figure.frames and frame is not None else figure.draw
            )
            at = area.topLeft() + corner
            picture(pen, QRectF(at.x(), at.y(), figure.width, figure.height))

    timing = next((figure.frames for figure in figures if figure.frames), ())
    frames = [Frame(partial(draw, frame=n), frame.milliseconds) for n, frame in enumerate(timing)]
    optional = frozenset(name for figure in figures for name in figure.optional)
    return Figure(width, height, draw, frames, optional=optional)


def wrapped_height(text: str, width: float, size: int, bold: bool = False) -> float:
    """As `text_height`, and with the lines of words that are too long for one."""
    extra = sum(text_width(word, size, bold) // width for word in text.split())
    return text_height(text, width, size, bold) + extra * text_height("x", width, size, bold)


def _paragraph(
    options: FigureOptions,
    text: str,
    larger: int = 0,
    bold: bool = False,
    muted: bool = False,
    align: Qt.AlignmentFlag = TOP_LEFT,
) -> Figure:
    width, size = options.size.width, options.size.type_size + larger

    def draw(pen: Pen, area: QRectF) -> None:
        pen.paragraph(area, text, pen.theme.muted if muted else None, size, bold, align)

    return Figure(width, wrapped_height(text, width, size, bold), draw) if text else blank()


def caption(text: str, muted: bool = False, align: Qt.AlignmentFlag = TOP_LEFT) -> Part:
    """A paragraph that is left out with the captions. A muted one is small print."""

    def lay_out(options: FigureOptions) -> Figure:
        shown = text if options.captions else ""
        figure = _paragraph(options, shown, -1 if muted else 0, muted=muted, align=align)
        return figure._replace(optional=frozenset(["captions"] if text else []))

    return Part(lay_out)


def plot(
    draw: Callable[[Pen, QRectF, int], object],
    aspect: float,
    least_height: float = 120,
    stretch: float = 1,
) -> Part:
    """A drawing that fills the width. `draw` also gets the size of its type.

    On paper its width over its height is `aspect`, and on a slide it fills what is left.
    """

    def lay_out(options: FigureOptions) -> Figure:
        width, room, size = options.size
        height = max(least_height, width / aspect if room is None else room)
        return Figure(width, height, lambda pen, area: draw(pen, area, size))

    return Part(lay_out, stretch)
