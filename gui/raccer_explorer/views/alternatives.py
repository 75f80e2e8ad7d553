"""Other answers that trade the three properties, and the weights that choose among them."""

from collections.abc import Sequence

from msgspec.structs import replace
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent
from PySide6.QtWidgets import QWidget

from raccer.core.results import Alternative, Result
from raccer.core.settings import Settings
from raccer.reporting.wording import promise, route
from raccer_explorer.controls import Canvas, grid, label, quietly, slider
from raccer_explorer.drawing.answers import draw_message
from raccer_explorer.drawing.pen import CENTRE, LEFT, RIGHT, Pen
from raccer_explorer.drawing.plots import Axes, span_of
from raccer_explorer.state.inquiry import Inquiry
from raccer_explorer.state.runs import Run
from raccer_explorer.state.stage import Stage
from raccer_explorer.theme import BODY, SMALL

Answer = Result | Alternative
STEPS_PER_WEIGHT = 10
NUMBER_WIDTH = 48


def _terms(answer: Answer) -> list[float]:
    return [
        t or 0.0 for t in (answer.reachability, answer.fidelity, answer.uncertainty, answer.loss)
    ]


class AlternativesList(Canvas):
    """A list, and beside it the same answers as numbered points."""

    run_wanted = Signal(object)
    """The Run of the answer that is pointed at, or None."""

    def __init__(self, stage: Stage, inquiry: Inquiry) -> None:
        super().__init__()
        self._stage, self._inquiry = stage, inquiry
        self.answers: list[Answer] = []
        self._lit: int | None = None
        self._points: list[QPointF] = []
        self.setMouseTracking(True)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setAccessibleName("Alternatives. Up and down play each.")
        inquiry.changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        result = self._inquiry.shown_result(self._inquiry.method)
        answers: list[Answer] = [result, *result.alternatives] if result and result.actions else []
        if answers != self.answers:
            self.answers, self._lit, self._points = answers, None, []
        self.update()

    def row_area(self, place: int) -> QRectF:
        """Place −1 is the header."""
        height = min(34.0, self.area().height() / 7)
        return QRectF(0, (place + 1) * height, self.area().width() * 0.6, height)

    def draw(self, pen: Pen, area: QRectF) -> None:
        if not self.answers:
            draw_message(pen, area, "", "Answers that trade one property for another show here.")
            return
        theme, colour = pen.theme, pen.theme.method(self._inquiry.method)
        header = ("Hover over one to play it", "R ↓", "F ↓", "S ↓", "Loss")
        self._draw_row(pen, self.row_area(-1), header, theme.muted, SMALL)
        terms = [_terms(answer) for answer in self.answers]
        plot = area.adjusted(area.width() * 0.6 + 20, 0, 0, 0)
        lengths = [len(answer.actions) for answer in self.answers]
        chances = [100 * (1 - each[2]) for each in terms]
        low, high = span_of([*chances, min(chances) - 5, 100])
        axes = Axes(plot, (0, max(lengths) + 2), (low, high))
        axes.draw(pen, "Actions (larger dots are more like the agent)", "Works, % of the time")
        self._points = [axes.at(*point) for point in zip(lengths, chances, strict=True)]
        for place, answer in reversed(list(enumerate(self.answers))):
            line, lit = self.row_area(place), place == self._lit
            if lit:
                pen.box(line, theme.tint(colour))
            way = f"{place + 1}.  {route(self._stage.world.action_names, answer.actions)}"
            cells = (way, *(f"{term:.2f}" for term in terms[place]))
            self._draw_row(pen, line, cells, None, BODY, bold=place == 0)
            at, solid = self._points[place], lit or (self._lit is None and place == 0)
            pen.dot(at, 8 + 6 * (1 - terms[place][1]), colour if solid else theme.card, colour, 1.5)
            number = QRectF(at.x() - 8, at.y() - 8, 16, 16)
            pen.text(number, str(place + 1), theme.card if solid else colour, 11, True, CENTRE)
        if len(self.answers) == 1:
            alone = "No other answer found beats it on any of the three."
            pen.text(self.row_area(1).adjusted(6, 0, 0, 0), alone, theme.muted, SMALL)

    def _draw_row(
        self,
        pen: Pen,
        line: QRectF,
        cells: Sequence[str],
        colour: str | None,
        size: int,
        bold: bool = False,
    ) -> None:
        pen.line([line.bottomLeft(), line.bottomRight()], pen.theme.border)
        words = line.adjusted(6, 0, -4 * NUMBER_WIDTH, 0)
        pen.paragraph(words, cells[0], colour, size, bold, LEFT)
        for place, cell in enumerate(reversed(cells[1:])):
            pen.text(
                line.adjusted(0, 0, -6 - place * NUMBER_WIDTH, 0), cell, colour, size, bold, RIGHT
            )

    def _light(self, place: int | None) -> None:
        if place != self._lit:
            self._lit = place
            self.run_wanted.emit(None if place is None else self._run_of(self.answers[place]))
            self.update()

    def _run_of(self, answer: Answer) -> Run:
        explanation = self._inquiry.explanation()
        assert explanation is not None
        return Run(answer.actions, answer.path, promise(explanation, answer))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        at = self.point(event)
        near = [
            place
            for place, point in enumerate(self._points)
            if self.row_area(place).contains(at) or (point - at).manhattanLength() < 14
        ]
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
        self._names = ("Short (R)", "Like the agent (F)", "Reliable (S)", "Works at least")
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
        texts = [*(f"× {weight:g}" for weight in settings.weights), f"{settings.min_certainty:.0%}"]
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
