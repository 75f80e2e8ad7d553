"""What the agent sees now and in each answer. A picture hides speeds and small changes."""

from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import QResizeEvent

from raccer_explorer.explain.inquiry import Inquiry
from raccer_explorer.explain.paint_answers import dim
from raccer_explorer.paint import tables, theme
from raccer_explorer.paint.pen import Pen
from raccer_explorer.paint.tables import HEADER_HEIGHT, Heading
from raccer_explorer.shell.controls import Canvas

IN_ORDER = 10
"""Of more rows than this, those that changed come first."""


class ChangesTable(Canvas):
    def __init__(self, inquiry: Inquiry) -> None:
        super().__init__()
        self._inquiry = inquiry
        self.rows: list[list[str]] = []
        self._methods: list[str] = []
        self.setAccessibleName("What the agent sees")
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        inquiry.changed.connect(self._refresh)

    def minimumSizeHint(self) -> QSize:
        height = HEADER_HEIGHT + self._least_row_height() * len(self.rows)
        return QSize(0, round(height * self.magnification))

    def draw(self, pen: Pen, area: QRectF) -> None:
        if not self.rows:
            return
        share = (area.height() - HEADER_HEIGHT) / len(self.rows)
        height = max(self._least_row_height(), min(tables.TALLEST_ROW, share))
        seen, scale = self.visibleRegion().boundingRect(), self.magnification
        first, last = (
            int((y / scale - HEADER_HEIGHT) // height) for y in (seen.top(), seen.bottom())
        )
        dim(pen, self._inquiry.answer().dimmed)
        shown = range(max(0, first), min(len(self.rows), last + 1))
        tables.draw_changes(pen, area, self._headings(), self.rows, height, shown)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.updateGeometry()

    def _least_row_height(self) -> float:
        return tables.change_height(self.area().width(), self._headings(), self.rows)

    def _headings(self) -> list[Heading]:
        lineup, look = self._inquiry.lineup, theme.current()
        return [Heading("Now"), *(tables.heading_of(lineup[name], look) for name in self._methods)]

    def _refresh(self) -> None:
        inquiry, situation = self._inquiry, self._inquiry.outlook.situation.shown
        shown = (inquiry.answer(name).shown for name in inquiry.shown_methods)
        answers = [answer for answer in shown if answer is not None and answer.readings]
        now = situation.readings if situation else ()
        self._methods = [answer.result.method for answer in answers]
        self.rows = tables.change_rows(now, [answer.readings for answer in answers])
        if len(self.rows) > IN_ORDER:
            self.rows.sort(key=lambda row: not any(row[2:]))
        self.updateGeometry()
        self.update()
