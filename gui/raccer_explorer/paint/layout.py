"""The layout of every figure, slide and composed view.

A `Part` lays itself out for the room that it is given. `stack` and `beside` join parts, `sheet`
makes them a figure for a column, a page or a slide, and `Composed` draws them in any area.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import lru_cache, partial
from typing import Literal, NamedTuple

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QPainter, QPicture

from raccer.core.errors import InputError
from raccer.core.jobs import Job, as_job
from raccer_explorer.paint.pen import (
    LEFT,
    RIGHT,
    TOP_LEFT,
    Pen,
    draw_message,
    text_height,
    text_width,
)
from raccer_explorer.paint.theme import BODY, LIGHT

MARGIN, GAP = 6, 10
LONGEST_TITLE = 300

WIDTH, HEIGHT = 832, 468
"""A slide is laid out on at least this, and magnified to fill its area."""
SLIDE_MARGIN = 20
TITLE_TYPE, TEXT_TYPE, CAPTION_TYPE, FOOT_TYPE = 22, 21, 16, 10
TITLE_HEIGHT, FOOT_HEIGHT = 30, 16
LEAST_CAPTION, MOST_CAPTION = 40, 130
MOST_FOR_PICTURES = 0.7
"""The share of its height that pictures keep in an area lower than a slide, such as a view."""

Picture = Callable[[Pen, QRectF], object]
Omissible = Literal["captions", "table"]


class Fit(NamedTuple):
    picture_share: float
    """Of a slide's height, which its pictures keep."""
    type_scale: float


FITS = (
    *(Fit(0.515, scale) for scale in (1, 0.9, 0.8, 0.72)),
    *(Fit(0.2, scale) for scale in (1, 0.8, 0.65, 0.55)),
)
"""A slide takes the first of these at which its parts fit."""


class Frame(NamedTuple):
    draw: Picture
    milliseconds: int


class Figure(NamedTuple):
    """The size is in pixels at 96 DPI, without the margin. It may be drawn in any thread."""

    width: float
    height: float
    draw: Picture
    frames: Sequence[Frame] = ()
    """For a GIF. Without any, the GIF is a still."""
    title: str = ""
    """The layout's own title, even if the options replaced it."""
    omissible: Collection[Omissible] = ()
    """What this layout has that the options can leave out."""


BLANK = Figure(0, 0, lambda pen, area: None)
"""A part that is left out."""


class Size(NamedTuple):
    """Where a figure will be shown. Lengths are in pixels at 96 DPI, without the margin."""

    width: float
    height: float | None
    """Fixed for a slide. On paper, the figure takes what it needs."""
    type_size: int
    """Of ordinary text. Small print may be one less. 10 pixels print as 7.5 pt."""

    @property
    def is_narrow(self) -> bool:
        return self.width < 400


SIZES = {
    "column": Size(3.3 * 96 - 2 * MARGIN, None, 11),
    "page": Size(6.9 * 96 - 2 * MARGIN, None, 12),
    "slide": Size(1280 - 2 * MARGIN, 720 - 2 * MARGIN, BODY),
}


def check_among(what: str, name: str, known: Collection[str]) -> None:
    if name not in known:
        raise InputError(f"This figure's {what} is one of {', '.join(known)}, not {name!r}.")


def size_named(name: str) -> Size:
    check_among("size", name.lower(), SIZES)
    return SIZES[name.lower()]


class FigureOptions(NamedTuple):
    size: Size = SIZES["page"]
    title: str | None = None
    """None for the layout's own, and "" for none."""
    captions: bool = True
    table: bool = True
    ticked: Sequence[int] = ()
    """The places of the layout's own options that are ticked."""
    paper_metrics: bool = False
    """Whether an explanation's table has the paper's eight rows in place of the plain ones."""
    remarks: str = ""
    """Sentences to follow an explanation's answer, of what its document does not hold."""
    least_pictures: float = 0
    """On a slide, the height that rows of pictures keep. The type gets smaller before they do."""
    omissible: set[Omissible] | None = None
    """Where `sheet` collects what its parts have asked `keeps` about."""

    def keeps(self, what: Omissible) -> bool:
        """For a part that has such content to ask, so that the dialog offers to leave it out."""
        if self.omissible is not None:
            self.omissible.add(what)
        return self.captions if what == "captions" else self.table

    def within(self, width: float, height: float | None) -> "FigureOptions":
        return self._replace(size=self.size._replace(width=width, height=height))


Layout = Callable[[FigureOptions], Figure]


class FigureChoice(NamedTuple):
    """A layout that a workspace offers in the export dialog."""

    title: str
    make: Callable[[FigureOptions], Job[Figure]]
    options: Sequence[tuple[str, bool]] = ()
    """The name of each option, and whether it starts ticked."""
    table: Sequence[Sequence[str]] = ()
    """The figure's numbers, header first, to copy as text."""
    animated: bool = False
    """Whether it is meant as a GIF."""


def offer(
    title: str, layout: Layout, table: Sequence[Sequence[str]] = (), animated: bool = False
) -> FigureChoice:
    """A choice for a layout that needs no search. It is laid out off the window's thread."""
    return FigureChoice(title, lambda options: as_job(lambda: layout(options)), (), table, animated)


class Part(NamedTuple):
    lay_out: Layout
    """Gets its room as `options.size`. A result that is too tall says that it does not fit."""
    stretch: float = 0
    """Its share of the height that the other parts leave on a slide. With 0, it gets no height."""


def check_title(title: str | None) -> None:
    if len(title or "") > LONGEST_TITLE:
        raise InputError(f"A figure's title has at most {LONGEST_TITLE} characters.")


def sheet(options: FigureOptions, title: str, *parts: Part) -> Figure:
    """A whole figure of the chosen size. `title` is the layout's own."""
    size, shown = options.size, title if options.title is None else options.title.strip()
    check_title(options.title)
    omissible: set[Omissible] = set()
    options = options._replace(omissible=omissible)
    if size.height is None:
        whole = stack(paragraph(shown, larger=2, bold=True), *parts, gap=0.7 * GAP)
        return whole.lay_out(options)._replace(title=title, omissible=omissible)
    room = slide_areas(QRectF(0, 0, size.width, size.height), Words(shown)).view
    fit, content = _first_fit(stack(*parts), options, room)
    if content.height * fit.type_scale > room.height() + 0.5:
        raise InputError("This is too much for one slide. Choose the size page.")

    def draw(picture: Picture, pen: Pen, area: QRectF) -> None:
        def view(pen: Pen, room: QRectF, _: Moment) -> None:
            _draw_centred(pen, room, content._replace(draw=picture), fit.type_scale)

        draw_slide(pen, area, Slide(title, view), Words(shown), Moment(0))

    frames = [Frame(partial(draw, frame.draw), frame.milliseconds) for frame in content.frames]
    return Figure(size.width, size.height, partial(draw, content.draw), frames, title, omissible)


def _laid_out(part: Part, options: FigureOptions, area: QRectF, fit: Fit) -> Figure:
    share, scale = fit
    size = Size(area.width() / scale, area.height() / scale, BODY + 1)
    least = min(share * HEIGHT, MOST_FOR_PICTURES * area.height())
    return part.lay_out(options._replace(size=size, least_pictures=least / scale))


def _first_fit(part: Part, options: FigureOptions, area: QRectF) -> tuple[Fit, Figure]:
    """If none fits, the last."""
    for fit in FITS:
        figure = _laid_out(part, options, area, fit)
        if figure.height * fit.type_scale <= area.height() + 0.5:
            break
    return fit, figure


def _draw_centred(pen: Pen, area: QRectF, figure: Figure, scale: float) -> None:
    scale = min(scale, area.height() / max(1.0, figure.height))
    with pen.moved(area.center() - QPointF(figure.width, figure.height) * scale / 2, scale):
        figure.draw(pen, QRectF(0, 0, figure.width, figure.height))


def stack(*parts: Part, gap: float = GAP) -> Part:
    """Parts one below the other."""

    def lay_out(options: FigureOptions) -> Figure:
        width, room = options.size.width, options.size.height
        figures = [
            BLANK if room and part.stretch else part.lay_out(options.within(width, None))
            for part in parts
        ]
        slots = [figure.height for figure in figures]
        stretching = [place for place, part in enumerate(parts) if part.stretch]
        if room and stretching:
            gaps = gap * (sum(map(bool, slots)) + len(stretching) - 1)
            share = max(1.0, room - sum(slots) - gaps) / sum(part.stretch for part in parts)
            for place in stretching:
                slot = share * parts[place].stretch
                figures[place] = parts[place].lay_out(options.within(width, slot))
                slots[place] = max(slot, figures[place].height)
        corners, top = [], 0.0
        for figure, slot in zip(figures, slots, strict=True):
            corners.append(QPointF((width - figure.width) / 2, top + (slot - figure.height) / 2))
            top += slot + gap if slot else 0
        return _joined(width, max(0.0, top - gap), figures, corners)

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
            QPointF((left_width - first.width) / 2, (height - first.height) / 2),
            QPointF((start + width - second.width) / 2, (height - second.height) / 2),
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
    return Figure(width, height, draw, frames)


@lru_cache(maxsize=2048)
def wrapped_height(text: str, width: float, size: int, bold: bool = False) -> float:
    """As `text_height`, and with the lines of words that are too long for one."""
    extra = sum(text_width(word, size, bold) // width for word in text.split())
    return text_height(text, width, size, bold) + extra * text_height("x", width, size, bold)


def paragraph(
    text: str,
    larger: int = 0,
    bold: bool = False,
    colour: str = "ink",
    align: Qt.AlignmentFlag = TOP_LEFT,
) -> Part:
    """`colour` is the name of one of the theme's."""

    def lay_out(options: FigureOptions) -> Figure:
        width, size = options.size.width, options.size.type_size + larger

        def draw(pen: Pen, area: QRectF) -> None:
            pen.paragraph(area, text, pen.theme.named(colour), size, bold, align)

        return Figure(width, wrapped_height(text, width, size, bold), draw) if text else BLANK

    return Part(lay_out)


def caption(text: str, muted: bool = False, align: Qt.AlignmentFlag = TOP_LEFT) -> Part:
    """A paragraph that is left out with the captions. A muted one is small print."""
    words = paragraph(text, -muted, colour="muted" if muted else "ink", align=align)
    return Part(
        lambda options: words.lay_out(options) if text and options.keeps("captions") else BLANK
    )


def keyed(part: Part, meanings: Mapping[str, str], lead: str = "") -> Part:
    """With small print below: `lead`, and the meaning of each of `Pen.marks` that the part draws.

    A slide has a speaker to explain its marks.
    """

    def lay_out(options: FigureOptions) -> Figure:
        marks: set[str] = set()
        if options.size.height is None and meanings:
            figure, nowhere = part.lay_out(options), QPicture()
            with QPainter(nowhere) as painter:
                figure.draw(pen := Pen(painter, LIGHT), QRectF(0, 0, figure.width, figure.height))
            marks = pen.marks
        key = " ".join([lead, *(text for mark, text in meanings.items() if mark in marks)])
        return stack(part, caption(key.strip(), muted=True), gap=0.7 * GAP).lay_out(options)

    return Part(lay_out, part.stretch)


def plot(
    draw: Callable[[Pen, QRectF, int], object], aspect: float, least_height: float = 120
) -> Part:
    """A drawing that fills the width. `draw` also gets the size of its type.

    On paper its width over its height is `aspect`, and on a slide it fills what is left.
    """

    def lay_out(options: FigureOptions) -> Figure:
        width, room, size = options.size
        height = max(least_height, width / aspect if room is None else room)
        return Figure(width, height, lambda pen, area: draw(pen, area, size))

    return Part(lay_out, 1)


class Moment(NamedTuple):
    position: float
    playing: bool = False


class Composed:
    """Draws the parts of a moment in any area, as large as they fit. It can be a slide's `draw`."""

    def __init__(self, parts: Callable[[Moment], Part]) -> None:
        self._parts = parts
        self._area, self._fit = QRectF(), FITS[0]

    def __call__(self, pen: Pen, area: QRectF, moment: Moment) -> None:
        part = self._parts(moment)
        if area != self._area:  # One fit serves every moment, so that the type holds still.
            self._area, self._fit = QRectF(area), _first_fit(part, FigureOptions(), area)[0]
        figure = _laid_out(part, FigureOptions(), area, self._fit)
        _draw_centred(pen, area, figure, self._fit.type_scale)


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
    alone: bool = False
    """Whether the caption is all that the slide holds."""

    @property
    def caption_type(self) -> int:
        return TEXT_TYPE if self.alone else CAPTION_TYPE


class SlideAreas(NamedTuple):
    """Where the parts of a slide go, in its own units."""

    scale: float
    title: QRectF
    caption: QRectF
    view: QRectF
    foot: QRectF


def slide_areas(area: QRectF, words: Words) -> SlideAreas:
    scale = max(0.01, min(area.width() / WIDTH, area.height() / HEIGHT))
    width, bottom = area.width() / scale - 2 * SLIDE_MARGIN, area.height() / scale - FOOT_HEIGHT
    long_title = wrapped_height(words.title, width, CAPTION_TYPE, True)
    title = QRectF(SLIDE_MARGIN, 10, width, max(TITLE_HEIGHT, long_title))
    # Captions of one line and of two take the same room, so that the view stays put between pages.
    needed = min(MOST_CAPTION, max(LEAST_CAPTION, text_height(words.caption, width, CAPTION_TYPE)))
    below = QRectF(SLIDE_MARGIN, title.bottom(), width, needed)
    if words.alone:
        below.setCoords(3 * SLIDE_MARGIN, title.bottom() + GAP, width - SLIDE_MARGIN, bottom - GAP)
    top = (below if words.caption else title).bottom() + 6 if words.title or words.caption else 6
    view = QRectF(SLIDE_MARGIN, top, width, bottom - top - 2)
    return SlideAreas(
        scale, title, below, view, QRectF(SLIDE_MARGIN, bottom, width, FOOT_HEIGHT - 2)
    )


def draw_slide(pen: Pen, area: QRectF, slide: Slide, words: Words, moment: Moment) -> None:
    areas = slide_areas(area, words)
    with pen.moved(area.topLeft(), areas.scale):
        pen.paragraph(areas.title, words.title, None, TITLE_TYPE, True)
        align = LEFT if words.alone else TOP_LEFT
        pen.paragraph(areas.caption, words.caption, None, words.caption_type, align=align)
        pen.text(areas.foot, words.foot, pen.theme.muted, FOOT_TYPE, align=RIGHT)
        slide.draw(pen, areas.view, moment)


def message_slide(heading: str, text: str = "") -> Slide:
    def draw(pen: Pen, area: QRectF, _: Moment) -> None:
        with pen.moved(area.topLeft(), 1.4):
            draw_message(pen, QRectF(0, 0, area.width() / 1.4, area.height() / 1.4), heading, text)

    return Slide("", draw)


def figure_slide(figure: Figure) -> Slide:
    """A figure without a title, as large as fits."""
    return Slide(
        figure.title,
        lambda pen, area, _: _draw_centred(pen, area, figure, area.width() / figure.width),
    )
