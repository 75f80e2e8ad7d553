"""One encoder's search for a digit, at the playhead."""

from PySide6.QtCore import QRectF

from raccer.digits.results import DIGIT_METRICS, Encoder
from raccer_explorer.paint.pen import Pen, draw_message
from raccer_explorer.paint.theme import SMALL, TITLE
from raccer_explorer.papers import paint_digits as digits
from raccer_explorer.papers.digit_inquiry import DigitInquiry
from raccer_explorer.shell.controls import Canvas, tip

CAPTION = 20
GAP = 18
METRICS_WIDTH = 150


class EncoderView(Canvas):
    def __init__(self, inquiry: DigitInquiry, encoder: Encoder) -> None:
        super().__init__()
        self._inquiry, self._encoder = inquiry, encoder
        self.setToolTip(
            "".join(tip(f"{metric.label}: {metric.meaning}") for metric in DIGIT_METRICS)
        )
        inquiry.changed.connect(self.update)
        inquiry.playhead.moved.connect(self.update)

    def draw(self, pen: Pen, area: QRectF) -> None:
        playhead, encoder = self._inquiry.playhead, self._encoder
        colour, run = pen.theme.named(digits.COLOUR_OF[encoder]), playhead.replay
        pen.text(QRectF(0, 0, area.width(), 20), digits.TITLES[encoder], colour, TITLE, True)
        area.setTop(22)
        if run is None:
            draw_message(pen, area, "", "Getting ready…")
            return

        def part(left: float, top: float, width: float, height: float, caption: str) -> QRectF:
            pen.text(QRectF(left, top, width, CAPTION), caption, pen.theme.muted, SMALL)
            return QRectF(left, top + CAPTION, width, height - CAPTION)

        history = [frame[encoder] for frame in run.frames[: run.step + 1]]
        result, view = run.results.get(encoder) if playhead.at_end else None, history[-1]
        image = result.counterfactual if result else view.image
        chances = result.probabilities if result else view.probabilities
        free, top, height = area.width() - METRICS_WIDTH - 3 * GAP, area.top(), area.height()
        side = min(free * 0.2, (height - 2 * CAPTION - 4) * 0.75)
        images, tall = 2 * side + 6, side + CAPTION
        title = f"{'The answer' if result else 'Now'}: read as {chances.argmax()}"
        digits.draw_digit(pen, part(0, top, side, tall, title), image)
        change = part(side + 6, top, side, tall, "Blue added, orange gone")
        digits.draw_difference(pen, change, run.original, image)
        nearest = f"The prototype, and its {len(view.scene.neighbours)} neighbours"
        below = part(0, top + tall + 4, images, CAPTION + images / 6, nearest)
        digits.draw_neighbours(pen, below, view.scene, colour)

        left, width = images + GAP, (free - images) * 0.48
        bars = part(left, top, width, height * 0.5 - 4, "What the classifier reads")
        digits.draw_probabilities(pen, bars, chances, run.target, colour)
        terms = part(left, top + height * 0.5, width, height * 0.5, "Loss terms")
        digits.draw_terms(pen, terms, history, run.last_step, colour)
        left, width = left + width + GAP, free - images - width
        plane = part(left, top, width, height, "Codes:  ○ start   ● now   ◆ prototype")
        digits.draw_map(pen, plane, history, run.target, colour)
        digits.draw_digit_metrics(
            pen, part(left + width + GAP, top, METRICS_WIDTH, height, "Metrics"), result
        )
