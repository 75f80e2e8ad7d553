"""The Digits workspace."""

from functools import partial
from pathlib import Path
from types import MappingProxyType

import numpy as np
from PIL import Image, ImageDraw
from PySide6.QtCore import QPointF, QRectF, Qt, QTimer, Signal
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QButtonGroup, QCheckBox, QPushButton

from raccer.core.errors import InputError
from raccer.core.jobs import Progress, as_job
from raccer.digits.api import CREDIT, sample_digits
from raccer.digits.datasets import DIGITS, FORMATS, Pixels, as_digit, read_digit
from raccer.digits.results import DIGIT_METRICS, ENCODERS, DigitResult, Encoder, metric_rows
from raccer.documents.demos import Page
from raccer.text.wording import percent
from raccer_explorer.paint.layout import FigureChoice, offer
from raccer_explorer.paint.pen import CENTRE, Pen, fitted
from raccer_explorer.paint.plot_view import PlotView
from raccer_explorer.paint.tables import Cell, Table, draw_table
from raccer_explorer.paint.theme import SMALL, TITLE
from raccer_explorer.papers.digit_figures import (
    COLOUR_OF,
    TITLES,
    DigitRun,
    codes_plot,
    comparison_figure,
    comparison_rows,
    digits_slide,
    draw_difference,
    draw_digit,
    draw_neighbours,
    draw_probabilities,
    maps_figure,
    terms_plot,
)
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
from raccer_explorer.shell.jobs import after_torch
from raccer_explorer.shell.playhead import RunPlayhead, Transport
from raccer_explorer.shell.workspace import AppState, Shown, Workspace

CHANNEL, READING = "digits", "digit image"
EXAMPLE, EXAMPLE_TARGET = 3, 8
SUFFIXES = [suffix for suffix, kind in Image.registered_extensions().items() if kind in FORMATS]


class DigitsWorkspace(Workspace):
    uses_stage = False
    keys = MappingProxyType({"K": "Play or pause", ", .": "One step back or on"})

    def __init__(self, app: AppState) -> None:
        super().__init__(app)
        self.playhead: RunPlayhead[DigitRun] = RunPlayhead()
        self._digit: Pixels | None = None
        self.pad, self.transport = DigitPad(), Transport(self.playhead)
        self.timeline, self._count = slider(0, 0, "Step"), label(role="muted")
        self._count.setMinimumWidth(110)
        self.reading = label(role="title")
        self.reading.setAlignment(Qt.AlignmentFlag.AlignCenter)
        samples = sample_digits()
        self._example = NextStep("Try a sample", partial(self._take, samples[EXAMPLE]))
        left = column((self._drawing_card(samples), 1), self._target_card())
        title = label("3  Watch it change", "title")
        heading = row(title, (self.timeline, 1), self._count, self.transport, gap=16)
        views = [(EncoderCard(self.playhead, encoder), 1) for encoder in ENCODERS]
        self.searches = Placeholder(panel(column(Card(heading), *views)))
        self.setLayout(row((left, 22), (self.searches, 78)))

        self.pad.started.connect(lambda: self._ask(None))
        self.pad.drawn.connect(self._read_drawing)
        self.timeline.valueChanged.connect(self.playhead.seek)
        self.playhead.moved.connect(self._show_step)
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
            signal.connect(lambda: self._ask(self._digit))
        return Card(label("2  Ask “why not a …?”", "title"), table, self.closest, gap=8)

    def _ask(self, digit: Pixels | None) -> None:
        """Start both searches, or with no digit, clear the last ones."""
        jobs, self._digit = self.app.jobs, digit
        jobs.cancel(CHANNEL, READING)
        self.playhead.show(None)
        if digit is None:
            advice = "Draw one on the pad, pick a sample, or open an image."
            self.searches.say("No digit yet", advice, step=self._example)
            return
        run = DigitRun(digit, self.targets.checkedId())

        def begin(_: Progress) -> None:
            if run.frames and self.playhead.replay is None:
                self.playhead.show(run)

        def end(results: dict[Encoder, DigitResult]) -> None:
            run.results = results
            self.playhead.finish()

        def fail(error: Exception) -> None:
            self._ask(None)
            jobs.failed.emit(error)

        jobs.start(CHANNEL, after_torch(run.recording(self.closest.isChecked())), end, begin, fail)
        self.searches.show_content()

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

    def _reading_text(self, run: DigitRun | None) -> str:
        if run is None:
            return " " if self._digit is None else "Reading…"
        digit, chance = run.reading
        if digit == run.target:
            return f"Read as {digit} already: ask for another"
        return f"Read as {digit} ({percent(chance)} sure)"

    def _show_step(self) -> None:
        run = self.playhead.replay
        self.reading.setText(self._reading_text(run))
        with quietly(self.timeline):
            self.timeline.setMaximum(run.last_step if run else 0)
            self.timeline.setValue(run.step if run else 0)
        self._count.setText(f"Step {run.step} of {run.last_step}" if run else "")

    def shown(self, view: str = "") -> Shown | None:
        playhead = self.playhead
        if (run := playhead.replay) is None:
            return None
        step = None if playhead.playing or playhead.at_end else run.step
        page = Page(
            view="digits",
            digit=tuple(run.original.clip(0, 1).astype(float).round(6).ravel().tolist()),
            target=run.target,
            closest=self.closest.isChecked(),
            step=step,
            playing=step is None,
        )
        replays = playhead.playing and playhead.finished
        return Shown(digits_slide(run), page, step=step, playing=replays, seek=playhead.seek)

    def figures(self) -> list[FigureChoice]:
        if (run := self.playhead.replay) is None:
            return []
        now, whole = (partial(comparison_figure, run, step) for step in (run.step, run.last_step))
        return [
            offer("Both autoencoders", now, comparison_rows(run)),
            offer("The change, animated", whole, animated=True),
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
REPLOT_MS = 400
"""A plot takes longer to build than a frame lasts, so it does not follow every step."""


class EncoderCard(Card):
    """One encoder's search, at the playhead."""

    def __init__(self, playhead: RunPlayhead[DigitRun], encoder: Encoder) -> None:
        self._playhead, self._encoder = playhead, encoder
        self._images, self._numbers = Canvas(self._draw_images), Canvas(self._draw_numbers)
        self._numbers.setToolTip("".join(tip(f"{m.label}: {m.meaning}") for m in DIGIT_METRICS))
        self.terms, self.codes = PlotView("Loss terms", "Getting ready…"), PlotView("Codes")
        terms = column(label("Loss terms, % of their largest", "muted"), (self.terms, 1), gap=0)
        codes = column(
            label("Codes:  ○ start   ● now   ◆ prototype", "muted"), (self.codes, 1), gap=0
        )
        super().__init__(
            row((self._images, 30), (self._numbers, 17), (terms, 28), (codes, 25), gap=14)
        )
        self._plotted: tuple[object, ...] = ()
        """The run, its last step and the step that the plots were built for."""
        self._replotter = QTimer(self, singleShot=True)
        self._replotter.timeout.connect(self._replot)
        playhead.moved.connect(self._follow)
        playhead.replaced.connect(self._replot)

    def _follow(self) -> None:
        run = self._playhead.replay
        self._images.update()
        self._numbers.update()
        self.terms.show_cursor(run.step if run else None)
        if not self._replotter.isActive():
            self._replotter.start(REPLOT_MS if self._playhead.playing else 0)

    def _replot(self) -> None:
        run, encoder, colour = self._playhead.replay, self._encoder, COLOUR_OF[self._encoder]
        if run is None:
            self.terms.show_plot(None)
            self.codes.show_plot(None)
            return
        before, self._plotted = self._plotted, (run, run.last_step, run.step)
        if before[:2] != self._plotted[:2]:
            self.terms.show_plot(terms_plot(run.history(encoder, run.last_step)))
        if before[::2] != self._plotted[::2]:
            self.codes.show_plot(codes_plot(run.history(encoder, run.step), run.target, colour))

    def _draw_images(self, pen: Pen, area: QRectF) -> None:
        run, encoder = self._playhead.replay, self._encoder
        colour = pen.theme.named(COLOUR_OF[encoder])
        pen.text(QRectF(0, 0, area.width(), CAPTION), TITLES[encoder], colour, TITLE, True)
        if run is None:
            return
        (image, chances), scene = run.state(encoder, run.step), run.frames[0][encoder].scene
        side = min(area.width() / 2 - 3, (area.height() - 3 * CAPTION - 10) * 0.75)
        title = f"{'The answer' if self._playhead.at_end else 'Now'}: read as {chances.argmax()}"
        draw_digit(pen, _titled(pen, QRectF(0, CAPTION + 2, side, side), title), image)
        change = _titled(pen, QRectF(side + 6, CAPTION + 2, side, side), "Blue is added ink")
        draw_difference(pen, change, run.original, image)
        below = QRectF(0, change.bottom() + 4, 2 * side + 6, side / 3)
        nearest = f"The prototype, and its {len(scene.neighbours)} neighbours"
        draw_neighbours(pen, _titled(pen, below, nearest), scene, colour)

    def _draw_numbers(self, pen: Pen, area: QRectF) -> None:
        if (run := self._playhead.replay) is None:
            return
        bars = QRectF(0, 0, area.width(), area.height() * 0.48 - CAPTION)
        bars, chances = _titled(pen, bars, "What it reads"), run.state(self._encoder, run.step)[1]
        draw_probabilities(
            pen, bars, chances, run.target, pen.theme.named(COLOUR_OF[self._encoder])
        )
        texts = metric_rows([run.results.get(self._encoder) if self._playhead.at_end else None])
        rows = [[Cell(name), Cell(text, "bad" * (text == "no"))] for name, text in texts]
        draw_table(pen, area.adjusted(0, bars.bottom() + 6, 0, 0), Table(rows))


def _titled(pen: Pen, area: QRectF, title: str) -> QRectF:
    """Writes the title at the top of the area, and gives the area moved below it."""
    pen.text(QRectF(area.x(), area.y(), area.width(), CAPTION), title, pen.theme.muted, SMALL)
    return area.translated(0, CAPTION)
