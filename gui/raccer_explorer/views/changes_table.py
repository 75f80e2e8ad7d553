"""A state's numbers beside the answer's. A picture hides speeds and small changes."""

from PySide6.QtCore import QPointF, QRectF

from raccer_explorer.controls import Canvas
from raccer_explorer.drawing.pen import RIGHT, Pen
from raccer_explorer.state.inquiry import Inquiry
from raccer_explorer.state.stage import Stage
from raccer_explorer.theme import SMALL

HEADER = ("", "Now", "Answer", "Change")
NAMES_SHARE = 0.42


class ChangesTable(Canvas):
    def __init__(self, stage: Stage, inquiry: Inquiry) -> None:
        super().__init__()
        self._stage, self._inquiry = stage, inquiry
        self.setAccessibleName("What changes")
        inquiry.changed.connect(self.update)

    def rows(self) -> list[tuple[str, ...]]:
        state, result = self._stage.state, self._inquiry.shown_result(self._inquiry.method)
        answer = result.counterfactual if result else None
        rows = []
        for place, (name, now) in enumerate(
            zip(self._stage.world.field_names, state, strict=False)
        ):
            numbers = [f"{now:.3g}", "–", "–"]
            if answer is not None:
                numbers[1:] = f"{answer[place]:.3g}", f"{answer[place] - now:+.3g}"
            rows.append((name, *(number.replace("-", "−") for number in numbers)))
        return rows

    def draw(self, pen: Pen, area: QRectF) -> None:
        table, theme = [HEADER, *self.rows()], pen.theme
        height, names = area.height() / max(9, len(table)), area.width() * NAMES_SHARE
        width = (area.width() - names) / 3
        for place, (name, *cells) in enumerate(table):
            top = place * height
            if place:
                pen.line([QPointF(0, top), QPointF(area.width(), top)], theme.border)
            pen.text(QRectF(0, top, names, height), name, theme.muted, SMALL)
            for column, text in enumerate(cells):
                cell = QRectF(names + column * width + 4, top, width - 4, height)
                pen.text(cell, text, None if place else theme.muted, SMALL, not place, RIGHT)
