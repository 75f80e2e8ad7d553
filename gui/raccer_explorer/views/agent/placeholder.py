"""Content, or a message in its place while there is none."""

from PySide6.QtCore import QRectF
from PySide6.QtWidgets import QStackedWidget, QWidget

from raccer.core.jobs import Progress
from raccer_explorer.controls import Canvas
from raccer_explorer.drawing.answers import draw_message
from raccer_explorer.drawing.pen import Pen


class Placeholder(QStackedWidget):
    def __init__(self, content: QWidget) -> None:
        super().__init__()
        self.title = self.text = ""
        self._share: float | None = None
        self._message = Canvas(self._draw)
        self.addWidget(self._message)
        self.addWidget(content)

    def say(self, title: str, text: str = "", share: float | None = None) -> None:
        self.title, self.text, self._share = title, text, share
        self.setCurrentIndex(0)
        self._message.update()

    def show_progress(self, progress: Progress) -> None:
        self.say(f"{progress.label}…", "", min(1.0, progress.done / max(1, progress.total)))

    def show_content(self) -> None:
        self.title = self.text = ""
        self.setCurrentIndex(1)

    def _draw(self, pen: Pen, area: QRectF) -> None:
        draw_message(pen, area, self.title, self.text)
        if self._share is not None:
            width = min(240.0, area.width() - 30)
            bar = QRectF(area.center().x() - width / 2, area.center().y() + 24, width, 6)
            pen.box(bar, pen.theme.border, radius=3)
            bar.setWidth(max(6.0, width * self._share))
            pen.box(bar, pen.theme.accent, radius=3)
