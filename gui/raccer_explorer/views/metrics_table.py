"""The eight metrics, with a column for each method."""

from PySide6.QtCore import QEvent, QRectF
from PySide6.QtGui import QHelpEvent
from PySide6.QtWidgets import QToolTip

from raccer.reporting.metrics import METRICS
from raccer_explorer.controls import Canvas, tip
from raccer_explorer.drawing.answers import draw_metrics, metric_row
from raccer_explorer.drawing.pen import Pen
from raccer_explorer.state.inquiry import Inquiry

_BETTER = {"↑": " Higher is better.", "↓": " Lower is better.", "": ""}


class MetricsTable(Canvas):
    def __init__(self, inquiry: Inquiry) -> None:
        super().__init__()
        self._inquiry = inquiry
        self.setAccessibleName("Metrics")
        inquiry.changed.connect(self.update)

    def draw(self, pen: Pen, area: QRectF) -> None:
        methods = self._inquiry.shown_methods
        draw_metrics(pen, area, methods, [self._inquiry.shown_result(name) for name in methods])

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent):
            for row, metric in enumerate(METRICS, 1):
                if metric_row(self.area(), row).contains(self.point(event)):
                    text = metric.meaning + _BETTER[metric.arrow]
                    QToolTip.showText(event.globalPos(), tip(text), self)
            return True
        return super().event(event)
