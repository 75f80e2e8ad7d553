"""What the agent sees now and in each answer. A picture hides speeds and small changes."""

from PySide6.QtCore import QRectF, QSize, Qt

from raccer_explorer.controls import Canvas
from raccer_explorer.drawing import tables
from raccer_explorer.drawing.answers import dim
from raccer_explorer.drawing.pen import Pen
from raccer_explorer.drawing.tables import CHANGE_HEIGHT, HEADER_HEIGHT, Heading
from raccer_explorer.state.answers import Answer
from raccer_explorer.state.inquiry import Inquiry
from raccer_explorer.views.metrics_table import heading_of

IN_ORDER = 10
"""Of more rows than this, those that changed come first."""


class ChangesTable(Canvas):
    def __init__(self, inquiry: Inquiry) -> None:
        super().__init__()
        self._inquiry = inquiry
        self.rows: list[list[str]] = []
        self.setAccessibleName("What the agent sees")
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        inquiry.changed.connect(self._refresh)

    def minimumSizeHint(self) -> QSize:
        height = HEADER_HEIGHT + CHANGE_HEIGHT * len(self.rows)
        return QSize(0, round(height * self.magnification))

    def _answers(self) -> list[Answer]:
        shown = (self._inquiry.answer(name).shown for name in self._inquiry.shown_methods)
        return [answer for answer in shown if answer is not None and answer.readings]

    def _refresh(self) -> None:
        situation, count = self._inquiry.outlook.situation.shown, len(self.rows)
        now = situation.readings if situation else ()
        self.rows = tables.change_rows(now, [answer.readings for answer in self._answers()])
        if len(self.rows) > IN_ORDER:
            self.rows.sort(key=lambda row: not any(row[2:]))
        if len(self.rows) != count:
            self.updateGeometry()
        self.update()

    def draw(self, pen: Pen, area: QRectF) -> None:
        if not self.rows:
            return
        columns = [heading_of(self._inquiry, answer.result.method) for answer in self._answers()]
        height = min(tables.TALLEST_ROW, (area.height() - HEADER_HEIGHT) / len(self.rows))
        seen, scale = self.visibleRegion().boundingRect(), self.magnification
        first, last = (
            int((y / scale - HEADER_HEIGHT) // height) for y in (seen.top(), seen.bottom())
        )
        dim(pen, self._inquiry.answer().dimmed)
        shown = range(max(0, first), min(len(self.rows), last + 1))
        tables.draw_changes(pen, area, [Heading("Now"), *columns], self.rows, height, shown)
