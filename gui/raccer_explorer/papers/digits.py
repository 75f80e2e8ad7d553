"""The Digits workspace."""

from functools import partial
from pathlib import Path

from PIL import Image
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QButtonGroup, QCheckBox, QPushButton

from raccer.core.errors import InputError
from raccer.core.jobs import as_job
from raccer.digits.api import CREDIT, sample_digits
from raccer.digits.datasets import DIGITS, FORMATS, Pixels, as_digit, read_digit
from raccer.digits.results import ENCODERS
from raccer.documents.demos import Page
from raccer.text.wording import percent
from raccer_explorer.export.picture_slides import digits_slide
from raccer_explorer.paint.layout import FigureChoice, offer
from raccer_explorer.papers.digit_figures import comparison_figure, maps_figure, metrics_table
from raccer_explorer.papers.digit_inquiry import DigitInquiry, DigitRun
from raccer_explorer.papers.digit_pad import DigitPad
from raccer_explorer.papers.encoder_view import EncoderView
from raccer_explorer.papers.paint_digits import draw_digit
from raccer_explorer.shell.controls import (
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
