"""A digit's search, and any figure, as slides."""

from PySide6.QtCore import QRectF
from PySide6.QtGui import QImage, QPainter

from raccer.core.errors import InputError
from raccer.digits.results import ENCODERS
from raccer_explorer.paint.layout import SIZES, WIDTH, Figure, FigureOptions, Moment, Slide
from raccer_explorer.paint.pen import CENTRE, Pen, fitted
from raccer_explorer.paint.theme import BODY
from raccer_explorer.papers import digit_figures as digits
from raccer_explorer.papers.digit_inquiry import DigitRun

GAP, LINE, BARS = 30, 24, 76
SECONDS, EASING = 6.0, 2.5
FIGURE_OPTIONS = FigureOptions(SIZES["slide"], "").within(SIZES["slide"].width, 520)
"""For a figure that stands under a slide's own title and caption."""


def digits_slide(run: DigitRun) -> Slide:
    last, first = run.last_step, run.frames[0][ENCODERS[0]].probabilities

    def draw(pen: Pen, area: QRectF, moment: Moment) -> None:
        step = min(int(moment.position), last)
        columns = [("Original", pen.theme.ink, run.original, first)]
        for encoder in ENCODERS:
            view, result = run.frames[step][encoder], run.results.get(encoder)
            image, chances = view.image, view.probabilities
            if result is not None and step == last:
                image, chances = result.counterfactual, result.probabilities
            colour = pen.theme.named(digits.COLOUR_OF[encoder])
            columns.append((digits.TITLES[encoder], colour, image, chances))
        width = (area.width() + GAP) / len(columns) - GAP
        for place, (title, colour, image, chances) in enumerate(columns):
            line = QRectF(area.x() + place * (width + GAP), area.y(), width, LINE)
            pen.text(line, title, colour, BODY + 2, True, CENTRE)
            picture = QRectF(line.x(), line.bottom(), width, area.height() - 2 * LINE - BARS)
            digits.draw_digit(pen, picture, image)
            line.moveTop(picture.bottom())
            pen.text(line, f"Read as {chances.argmax()}", None, BODY + 2, True, CENTRE)
            bars = QRectF(line.x() + 16, line.bottom(), width - 32, BARS)
            digits.draw_probabilities(pen, bars, chances, run.target, colour)

    title = f"The digit is read as {first.argmax()}. Why not {run.target}?"
    return Slide(title, draw, last, SECONDS, EASING, long_step=10)


def figure_slide(figure: Figure) -> Slide:
    def draw(pen: Pen, area: QRectF, _: Moment) -> None:
        frame = fitted(area, figure.width / figure.height)
        with pen.moved(frame.topLeft(), frame.width() / figure.width):
            figure.draw(pen, QRectF(0, 0, figure.width, figure.height))

    return Slide(figure.title, draw)


def picture_slide(content: bytes) -> Slide:
    image = QImage()
    if not content.startswith(b"\x89PNG") or not image.loadFromData(content):
        raise InputError("Its picture is not a PNG image that can be read.")

    def draw(pen: Pen, area: QRectF) -> None:
        pen.painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        pen.painter.drawImage(area, image)

    return figure_slide(Figure(WIDTH, WIDTH * image.height() / image.width(), draw))
