"""A view that, while it is empty, offers the step that would fill it."""

from PySide6.QtCore import QRectF
from PySide6.QtGui import QResizeEvent

from raccer_explorer.explain.inquiry import Inquiry
from raccer_explorer.explain.paint_answers import draw_message
from raccer_explorer.paint.pen import Pen
from raccer_explorer.shell.controls import Canvas, button, literal
from raccer_explorer.shell.stage import Stage

BUTTON_ROOM = 44


class OfferingCanvas(Canvas):
    def __init__(self, stage: Stage, inquiry: Inquiry, offers: bool = True) -> None:
        super().__init__()
        self._stage, self._inquiry, self._offers = stage, inquiry, offers
        self.next_step = button("", self._take_step, "primary")
        self.next_step.setParent(self)
        inquiry.changed.connect(self._offer)
        self._offer()

    def draw_empty(self, pen: Pen, area: QRectF, title: str, text: str) -> None:
        room = BUTTON_ROOM if self.next_step.isVisible() else 0
        draw_message(pen, area, title, text, room_below=room)

    def follow_inquiry(self) -> None:
        self.update()

    def _offer(self) -> None:
        inquiry, text = self._inquiry, ""
        if not inquiry.asked and self._stage.agent is None:
            text = "Choose an agent"
        elif not inquiry.asked and inquiry.policy:
            text = f"Why not {self._stage.world.action_names[inquiry.target]}?"
        elif inquiry.asked and self._stage.agent and inquiry.outlook.fault and self._stage.can_undo:
            text = "Undo the edit"
        self.next_step.setVisible(self._offers and bool(text))
        if text:
            self.next_step.setText(literal(text))
            self._place_button()
        self.follow_inquiry()

    def _take_step(self) -> None:
        if self._stage.agent is None:
            self._inquiry.agent_wanted.emit()
        elif self._inquiry.outlook.fault:
            self._stage.undo()
        else:
            self._inquiry.ask()

    def _place_button(self) -> None:
        size = self.next_step.sizeHint().boundedTo(self.size())
        self.next_step.resize(size)
        middle = self.rect().center()
        self.next_step.move(middle.x() - size.width() // 2, middle.y() + size.height() // 2)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._place_button()
