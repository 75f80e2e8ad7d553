"""The metrics, with a column for each method."""

from PySide6.QtCore import QEvent, QRectF, QSize
from PySide6.QtGui import QHelpEvent
from PySide6.QtWidgets import QToolTip

from raccer.text.metrics import Row, paper_rows, plain_table
from raccer_explorer.explain.inquiry import Inquiry
from raccer_explorer.paint import theme
from raccer_explorer.paint.pen import Pen
from raccer_explorer.paint.tables import (
    Heading,
    draw_metrics,
    heading_of,
    metric_area,
    metrics_width,
)
from raccer_explorer.shell.controls import Canvas, tip
from raccer_explorer.shell.stage import Stage

WIDEST = 316


class MetricsTable(Canvas):
    """The plain rows, or the paper's eight with their meanings."""

    def __init__(self, stage: Stage, inquiry: Inquiry, of_paper: bool = False) -> None:
        super().__init__()
        self._stage, self._inquiry, self._of_paper = stage, inquiry, of_paper
        self._methods: tuple[str, ...] = ()
        self._drawn: list[Row] = []
        self.setAccessibleName("The paper's metrics" if of_paper else "Metrics")
        inquiry.changed.connect(self._refresh)

    def minimumSizeHint(self) -> QSize:
        width = min(WIDEST, metrics_width(self.headings(), self.rows()))
        return QSize(round(width * self.magnification), 0)

    def headings(self) -> list[Heading]:
        lineup, look = self._inquiry.lineup, theme.current()
        return [heading_of(lineup[name], look) for name in self._inquiry.shown_methods]

    def rows(self) -> list[Row]:
        held = [self._inquiry.answer(name) for name in self._inquiry.shown_methods]
        answers = [None if each.dimmed else each.shown for each in held]
        if self._of_paper:
            return paper_rows([answer.result if answer else None for answer in answers])
        return plain_table(self._stage.world, [a.values if a else () for a in answers])

    def draw(self, pen: Pen, area: QRectF) -> None:
        self._drawn = self.rows()
        draw_metrics(pen, area, self.headings(), self._drawn, explained=self._of_paper)

    def _refresh(self) -> None:
        if (methods := self._inquiry.shown_methods) != self._methods:
            self._methods = methods
            self.updateGeometry()
            self.update()
        elif self.isVisible() and self.rows() != self._drawn:
            self.update()

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent):
            for place, row in enumerate(rows := self.rows()):
                if metric_area(self.area(), place, len(rows)).contains(self.point(event)):
                    QToolTip.showText(event.globalPos(), tip(row.meaning), self)
            return True
        return super().event(event)
