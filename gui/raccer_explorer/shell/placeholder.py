"""Content, or a message in its place while there is none."""

from collections.abc import Callable
from typing import NamedTuple

from PySide6.QtCore import QRectF
from PySide6.QtWidgets import QStackedWidget, QWidget

from raccer.core.jobs import Progress
from raccer_explorer.paint.pen import Pen, draw_message
from raccer_explorer.shell.controls import Canvas, button, column, literal, row

BUTTON_ROOM = 64


class NextStep(NamedTuple):
    """A button under the message."""

    text: str
    take: Callable[[], object]


class Placeholder(QStackedWidget):
    def __init__(self, content: QWidget) -> None:
        super().__init__()
        self.title = self.text = ""
        self._share: float | None = None
        self._message = Canvas(self._draw)
        self._step: NextStep | None = None
        self.next_step = button("", lambda: self._step and self._step.take(), "primary")
        self.next_step.hide()
        centred = column(None, row(None, self.next_step, None), None)
        centred.setContentsMargins(0, BUTTON_ROOM, 0, 0)
        self._message.setLayout(centred)
        self.addWidget(self._message)
        self.addWidget(content)

    def say(
        self, title: str, text: str = "", share: float | None = None, step: NextStep | None = None
    ) -> None:
        self.title, self.text, self._share, self._step = title, text, share, step
        self.next_step.setText(literal(step.text) if step else "")
        self.next_step.setVisible(step is not None)
        self.setCurrentIndex(0)
        self._message.update()

    def show_progress(self, progress: Progress) -> None:
        self.say(f"{progress.label}…", "", min(1.0, progress.done / max(1, progress.total)))

    def show_content(self) -> None:
        self.title = self.text = ""
        self.setCurrentIndex(1)

    def _draw(self, pen: Pen, area: QRectF) -> None:
        draw_message(pen, area, self.title, self.text, room_below=BUTTON_ROOM if self._step else 0)
        if self._share is not None:
            width = min(240.0, area.width() - 30)
            bar = QRectF(area.center().x() - width / 2, area.center().y() + 24, width, 6)
            pen.box(bar, pen.theme.border, radius=3)
            bar.setWidth(max(6.0, width * self._share))
            pen.box(bar, pen.theme.accent, radius=3)
