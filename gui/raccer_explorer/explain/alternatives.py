"""Other answers that trade the three properties, and the weights that choose among them."""

from msgspec.structs import replace
from PySide6.QtCore import QEvent, QRectF, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent
from PySide6.QtWidgets import QWidget

from raccer.core.settings import Settings
from raccer.text.wording import promise
from raccer_explorer.explain.inquiry import Inquiry
from raccer_explorer.explain.paint_alternatives import Way, draw_alternatives, way_area, way_points
from raccer_explorer.explain.paint_answers import dim
from raccer_explorer.explain.runs import Run
from raccer_explorer.paint.pen import Pen
from raccer_explorer.shell.controls import grid, label, quietly, slider
from raccer_explorer.shell.empty_state import OfferingCanvas
from raccer_explorer.shell.stage import Stage

STEPS_PER_WEIGHT = 10
REACH = 14
"""How near a point of the chart the pointer must come."""


class AlternativesList(OfferingCanvas):
    run_wanted = Signal(object)
    """The Run of the answer that is pointed at, or None."""

    def __init__(self, stage: Stage, inquiry: Inquiry) -> None:
        super().__init__(stage, inquiry)
        self.answers: list[Way] = []
        self._lit: int | None = None
        self.setMouseTracking(True)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setAccessibleName("Alternatives. Up and down play each.")
        inquiry.changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        answer = self._inquiry.path_answer().shown
        result = answer.result if answer else None
        answers: list[Way] = [result, *result.alternatives] if result and result.actions else []
        if answers != self.answers:
            self.answers, self._lit = answers, None

    def row_area(self, place: int) -> QRectF:
        return way_area(self.area(), place, len(self.answers))

    def draw(self, pen: Pen, area: QRectF) -> None:
        held, names = self._inquiry.path_answer(), self._stage.world.action_names
        if held.shown is None or not self.answers:
            self.draw_empty(pen, area, "", "Shorter, surer and more natural paths show here.")
            return
        dim(pen, held.dimmed)
        colour = pen.theme.method(held.shown.result.method)
        draw_alternatives(pen, area, names, self.answers, colour, self._lit)

    def _light(self, place: int | None) -> None:
        if place != self._lit:
            self._lit = place
            self.run_wanted.emit(None if place is None else self._run_of(self.answers[place]))
            self.update()

    def _run_of(self, way: Way) -> Run:
        answer = self._inquiry.path_answer().shown
        assert answer is not None
        return Run(way.actions, way.path, promise(answer.question, way))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        at, points = self.point(event), way_points(self.area(), self.answers)
        near = [place for place in range(len(self.answers)) if self.row_area(place).contains(at)]
        near += [p for p, point in enumerate(points) if (point - at).manhattanLength() < REACH]
        self._light(near[0] if near else None)

    def leaveEvent(self, event: QEvent) -> None:
        self._light(None)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if self.answers and event.key() in (Qt.Key.Key_Up, Qt.Key.Key_Down):
            step = 1 if event.key() == Qt.Key.Key_Down else -1
            self._light(((self._lit or 0) + step) % len(self.answers))
        else:
            super().keyPressEvent(event)


class WeightSliders(QWidget):
    edited = Signal(Settings)

    def __init__(self, inquiry: Inquiry) -> None:
        super().__init__()
        self._inquiry = inquiry
        self._names = ("Short", "Like the agent", "Reliable", "Works at least")
        self.sliders = [slider(0, 5 * STEPS_PER_WEIGHT, name) for name in self._names[:3]]
        self.sliders.append(slider(0, 100, self._names[3]))
        self._labels = [label(role="muted") for _ in self._names]
        table = grid(0)
        table.setHorizontalSpacing(22)
        for place, (caption, control) in enumerate(zip(self._labels, self.sliders, strict=True)):
            table.addWidget(caption, 0, place)
            table.addWidget(control, 1, place)
            table.setColumnStretch(place, 1)
            caption.setMinimumWidth(150)
            control.valueChanged.connect(lambda value, place=place: self._moved(place, value))
        self.setLayout(table)
        inquiry.changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        settings = self._inquiry.settings
        values = [*(w * STEPS_PER_WEIGHT for w in settings.weights), settings.min_certainty * 100]
        texts = [*(f"× {weight:g}" for weight in settings.weights), f"{values[-1]:.10g}%"]
        for place, control in enumerate(self.sliders):
            with quietly(control):
                control.setValue(round(values[place]))
            self._labels[place].setText(f"{self._names[place]}  {texts[place]}")

    def _moved(self, place: int, value: int) -> None:
        settings = self._inquiry.settings
        if place == len(settings.weights):
            self.edited.emit(replace(settings, min_certainty=value / 100))
            return
        weights = list(settings.weights)
        weights[place] = value / STEPS_PER_WEIGHT
        if any(weights):
            self.edited.emit(replace(settings, weights=tuple(weights)))
        else:
            self._refresh()
