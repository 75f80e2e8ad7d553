"""The Digits workspace."""

from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QButtonGroup, QCheckBox, QPushButton

from raccer.core.errors import InputError
from raccer.core.jobs import as_job
from raccer.digits.api import CREDIT, sample_digits
from raccer.digits.datasets import DIGITS, FORMATS, Pixels, as_digit, read_digit
from raccer.digits.results import DIGIT_METRICS, ENCODERS, Encoder
from raccer.documents.demos import Page
from raccer.text.wording import percent
from raccer_explorer.export.picture_slides import digits_slide
from raccer_explorer.paint.layout import FigureChoice, offer
from raccer_explorer.paint.pen import CENTRE, Pen, draw_message, fitted
from raccer_explorer.paint.theme import SMALL, TITLE
from raccer_explorer.papers import digit_figures as digits
from raccer_explorer.papers.digit_figures import (
    comparison_figure,
    draw_digit,
    maps_figure,
    metrics_table,
)
from raccer_explorer.papers.digit_inquiry import DigitInquiry, DigitRun
from raccer_explorer.shell.controls import (
    Canvas,
    Card,
    DrawnButton,
    NextStep,
    Placeholder,
    button,
    column,
    grid,
    label,
    panel,
    quietly,
    row,
    slider,
    tip,
)
from raccer_explorer.shell.dialogs import choose_file
from raccer_explorer.shell.playhead import Transport
from raccer_explorer.shell.workspace import AppState, Shown, Workspace

READING = "digit image"
EXAMPLE, EXAMPLE_TARGET = 3, 8
SUFFIXES = [suffix for suffix, kind in Image.registered_extensions().items() if kind in FORMATS]


class DigitsWorkspace(Workspace):
    uses_stage = False

    def __init__(self, app: AppState) -> None:
        super().__init__(app)
        self.inquiry = inquiry = DigitInquiry(app.jobs)
        self.pad, self.transport = DigitPad(), Transport(inquiry.playhead)
        self.timeline, self._count = slider(0, 0, "Step"), label(role="muted")
        self._count.setMinimumWidth(110)
        self.reading = label(role="title")
        self.reading.setAlignment(Qt.AlignmentFlag.AlignCenter)
        samples = sample_digits()
        self._example = NextStep("Try a sample", partial(self._take, samples[EXAMPLE]))
        left = column((self._drawing_card(samples), 1), self._target_card())
        heading = row(
            label("3  Watch it change", "title"),
            (self.timeline, 1),
            self._count,
            self.transport,
            gap=16,
        )
        views = [(Card(EncoderView(inquiry, encoder)), 1) for encoder in ENCODERS]
        self.searches = Placeholder(panel(column(Card(heading), *views)))
        self.setLayout(row((left, 22), (self.searches, 78)))

        self.pad.started.connect(lambda: self._ask(None))
        self.pad.drawn.connect(self._read_drawing)
        self.timeline.valueChanged.connect(inquiry.playhead.seek)
        inquiry.playhead.moved.connect(self._show_step)
        inquiry.changed.connect(self._show_question)
        self.targets.button(EXAMPLE_TARGET).setChecked(True)
        self._take(samples[EXAMPLE])

    def _drawing_card(self, samples: Pixels) -> Card:
        table = grid(4)
        self.samples = []
        for digit, pixels in enumerate(samples):
            sample = DrawnButton(partial(draw_digit, pixels=pixels), f"A sample {digit}", 46)
            sample.clicked.connect(partial(self._take, pixels))
            table.addWidget(sample, *divmod(digit, 5))
            self.samples.append(sample)
        self.clear = button("Clear", partial(self._take, None))
        opening = button("Open an image…", self._choose_image)
        title, credit = label("1  Draw a digit", "title"), label(CREDIT, "muted", wrap=True)
        card = Card(
            title, (self.pad, 1), self.reading, row(self.clear, (opening, 1)), table, credit, gap=8
        )
        card.setMinimumWidth(286)
        return card

    def _target_card(self) -> Card:
        table, self.targets = grid(4), QButtonGroup(self)
        for digit in range(DIGITS):
            choice = QPushButton(str(digit))
            choice.setCheckable(True)
            choice.setMinimumSize(30, 34)
            self.targets.addButton(choice, digit)
            table.addWidget(choice, *divmod(digit, 5))
        self.closest = QCheckBox("Keep the closest valid step")
        self.closest.setToolTip(
            tip("Instead of the one of least loss. It is often a blend of two digits.")
        )
        for signal in (self.targets.idClicked, self.closest.toggled):
            signal.connect(lambda: self._ask(self.inquiry.digit))
        return Card(label("2  Ask “why not a …?”", "title"), table, self.closest, gap=8)

    def _ask(self, digit: Pixels | None) -> None:
        self.app.jobs.cancel(READING)
        self.inquiry.ask(digit, self.targets.checkedId(), self.closest.isChecked())

    def _take(self, digit: Pixels | None) -> None:
        self.pad.show_digit(digit)
        self._ask(digit)

    def _read_drawing(self, ink: Pixels) -> None:
        try:
            self._ask(as_digit(ink))
        except InputError as error:
            self.app.noticed.emit(str(error))

    def _choose_image(self) -> None:
        kinds = f"Images ({' '.join(f'*{suffix}' for suffix in SUFFIXES)})"
        choose_file(self, "Open an image of a digit", kinds, self._read_image)

    def _read_image(self, path: Path) -> None:
        self.app.jobs.start(READING, as_job(partial(read_digit, path)), self._take)

    def open_file(self, path: Path) -> bool:
        if is_image := path.suffix.lower() in SUFFIXES:
            self._read_image(path)
        return is_image

    def _show_question(self) -> None:
        if self.inquiry.digit is None:
            advice = "Draw one on the pad, pick a sample, or open an image."
            self.searches.say("No digit yet", advice, step=self._example)
        else:
            self.searches.show_content()
        self._show_step()

    def _reading_text(self, run: DigitRun | None) -> str:
        if run is None:
            return " " if self.inquiry.digit is None else "Reading…"
        digit, chance = run.reading
        if digit == run.target:
            return f"Read as {digit} already: ask for another"
        return f"Read as {digit} ({percent(chance)} sure)"

    def _show_step(self) -> None:
        run = self.inquiry.playhead.replay
        self.reading.setText(self._reading_text(run))
        with quietly(self.timeline):
            self.timeline.setMaximum(run.last_step if run else 0)
            self.timeline.setValue(run.step if run else 0)
        self._count.setText(f"Step {run.step} of {run.last_step}" if run else "")

    def shown(self, view: str = "") -> Shown | None:
        playhead = self.inquiry.playhead
        if (run := playhead.replay) is None:
            return None
        step = None if playhead.playing or playhead.at_end else run.step
        page = Page(
            view="digits",
            digit=tuple(run.original.clip(0, 1).astype(float).round(6).ravel().tolist()),
            target=run.target,
            closest=self.inquiry.closest,
            step=step,
            playing=step is None,
        )
        replays = playhead.playing and playhead.finished
        return Shown(digits_slide(run), page, step=step, playing=replays, seek=playhead.seek)

    def figures(self) -> list[FigureChoice]:
        if (run := self.inquiry.playhead.replay) is None:
            return []
        table = metrics_table(run)
        return [
            offer("Both autoencoders", partial(comparison_figure, run, run.step), table),
            offer(
                "The change, animated",
                partial(comparison_figure, run, run.last_step),
                animated=True,
            ),
            offer("The code space", partial(maps_figure, run, run.step)),
        ]


SIDE = 280
STROKE = 22


class DigitPad(Canvas):
    """Shows a given digit until the user draws, and then the user's own strokes."""

    started = Signal()
    drawn = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self._given: Pixels | None = None
        self._sheet = Image.new("L", (SIDE, SIDE))
        self._last: QPointF | None = None
        self.setCursor(Qt.CursorShape.CrossCursor)
        self.setAccessibleName("Drawing pad")

    def show_digit(self, digit: Pixels | None) -> None:
        self._given, self._sheet = digit, Image.new("L", (SIDE, SIDE))
        self.update()

    def _ink(self) -> Pixels:
        return np.asarray(np.divide(np.asarray(self._sheet), 255), dtype=np.float32)

    def draw(self, pen: Pen, area: QRectF) -> None:
        draw_digit(pen, area, self._ink() if self._given is None else self._given)
        if self._given is None and self._sheet.getbbox() is None:
            pen.text(area, "Draw here", pen.theme.muted, align=CENTRE)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._given = self._last = None
        self.started.emit()
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        square = fitted(self.area(), 1)
        at = (self.point(event) - square.topLeft()) * SIDE / max(1.0, square.width())
        start, brush = at if self._last is None else self._last, ImageDraw.Draw(self._sheet)
        brush.line((start.x(), start.y(), at.x(), at.y()), 255, STROKE)
        brush.circle((at.x(), at.y()), STROKE / 2 - 0.5, 255)
        self._last = at
        self.update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._last = None
        if self._sheet.getbbox() is not None:
            self.drawn.emit(self._ink())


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
