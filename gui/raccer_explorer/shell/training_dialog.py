"""Train an agent, a GAN or an autoencoder, with a live curve."""

import threading
from collections.abc import Callable

from PySide6.QtCore import QRectF
from PySide6.QtGui import QStandardItemModel
from PySide6.QtWidgets import QComboBox, QLineEdit, QProgressBar, QWidget

from raccer.api import models
from raccer.api.methods import available_methods
from raccer.core.errors import InputError
from raccer.core.jobs import Job, Progress
from raccer.core.settings import SETTINGS
from raccer.storage.weights import Weights
from raccer.text.time_left import TimeLeft
from raccer_explorer.paint.pen import Pen, draw_message
from raccer_explorer.paint.plots import Axes, span_of
from raccer_explorer.shell.app_state import AppState
from raccer_explorer.shell.controls import Canvas, button, form, label, tip, whole_field
from raccer_explorer.shell.dialogs import Dialog

TRAINING = "training"
CURVE_POINTS = 300
NEW_AGENT = "agent"


class TrainingDialog(Dialog):
    def __init__(self, parent: QWidget, app: AppState, use_agent: Callable[[str], object]) -> None:
        super().__init__(parent, f"Train in {app.stage.world.name}")
        self._app, self._use_agent = app, use_agent
        self.curve: list[tuple[int, float]] = []
        self._total = 1
        self.kind = QComboBox()
        model = self.kind.model()
        assert isinstance(model, QStandardItemModel)
        self.kind.addItem("A new agent (DQN)", NEW_AGENT)
        self._methods = {each.name: each for each in available_methods() if each.learned}
        for place, method in enumerate(self._methods.values(), 1):
            self.kind.addItem(method.model_title, method.name)
            reason = method.unsupported(app.stage.world)
            reason = reason or ("" if app.stage.agent else "Choose an agent first.")
            model.item(place).setEnabled(not reason)
            model.item(place).setToolTip(tip(reason))
        self.name = QLineEdit("mine")
        self.steps = whole_field(1_000, 100_000_000, models.AGENT_STEPS)
        self.steps.setGroupSeparatorShown(True)
        self.seed = whole_field(*SETTINGS["seed"].limits)
        self._form = form(
            ("Train", self.kind),
            ("Name", self.name),
            ("Steps", self.steps),
            ("Seed", self.seed),
        )
        self._plot, self._status = Canvas(self._draw_curve), label(role="muted")
        self._plot.setMinimumSize(480, 220)
        self._bar = QProgressBar(textVisible=False)
        self.start = button("Train", self._start_or_cancel, "primary")
        self._stop, self._time_left = threading.Event(), TimeLeft()
        self.keep = button("Stop and keep", self._stop.set, hint="Keep what it has learned so far")
        self.keep.setEnabled(False)
        parts = self._form, (self._plot, 1), self._bar, self._status
        self.lay_out(*parts, main=self.start, extras=(self.keep,))
        self.kind.currentIndexChanged.connect(self._refresh)
        self.finished.connect(lambda: app.jobs.cancel(TRAINING))

    def _refresh(self) -> None:
        running, is_agent = self._app.jobs.busy(TRAINING), self.kind.currentData() == NEW_AGENT
        for field in (self.name, self.steps):
            self._form.setRowVisible(field, is_agent)
        if running:
            self.start.setFocus()  # Or it would pass from a disabled field to Close.
        for control in (self.kind, self.name, self.steps, self.seed):
            control.setEnabled(not running)
        self.start.setText("Cancel" if running else "Train")
        self.keep.setEnabled(running)

    def _job(self) -> Job[Weights]:
        stage, seed = self._app.stage, self.seed.value()
        self._stop.clear()
        self._time_left, stop = TimeLeft(), self._stop.is_set
        if self.kind.currentData() == NEW_AGENT:
            path = models.new_agent_path(self.name.text().strip(), stage.world)
            return models.train_agent(stage.world, path, self.steps.value(), seed, stop)
        assert stage.agent is not None
        return models.train_model(
            self.kind.currentData(), stage.world, stage.agent, seed, stop=stop
        )

    def _start_or_cancel(self) -> None:
        jobs = self._app.jobs
        self.message.clear()
        if jobs.busy(TRAINING):
            jobs.cancel(TRAINING)
            self._status.setText("Cancelled. Nothing was kept.")
        else:
            self.curve = []
            try:
                jobs.start(TRAINING, self._job(), self._done, self._progressed, self._failed)
            except InputError as error:
                self.show_error(error)
        self._refresh()

    def _progressed(self, progress: Progress) -> None:
        self._status.setText(f"{progress.label}…  {self._time_left.text(progress)}")
        self._bar.setRange(0, progress.total)
        self._bar.setValue(progress.done)
        self._total = progress.total
        due = not self.curve or progress.done - self.curve[-1][0] >= progress.total / CURVE_POINTS
        if progress.value is not None and due:
            self.curve.append((progress.done, progress.value))
            self._plot.update()

    def _done(self, weights: Weights) -> None:
        self._status.setText("Done. It is kept in your data folder.")
        self._refresh()
        if weights.kind == NEW_AGENT:
            self._use_agent(self.name.text().strip())
        else:
            self._app.inquiry.use_new_model(weights.kind)

    def _failed(self, error: Exception) -> None:
        self._status.clear()
        self._refresh()
        self.show_error(error)

    def _draw_curve(self, pen: Pen, area: QRectF) -> None:
        if len(self.curve) < 2:
            draw_message(pen, area, "", "The learning curve will grow here.")
            return
        kind = self.kind.currentData()
        method = self._methods.get(kind)
        curve = method.training_curve if method else "Mean return, exploration included"
        axes = Axes(
            area.adjusted(0, 0, -12, 0),
            (0, self._total),
            span_of([value for _, value in self.curve]),
        )
        axes.draw(pen, "Steps", curve)
        pen.line([axes.at(*point) for point in self.curve], pen.theme.method(kind), 1.8)
