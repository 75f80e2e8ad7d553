"""A figure as it will be saved, playing if it is a GIF."""

from PySide6.QtCore import QRectF, QTimer

from raccer_explorer.export import files
from raccer_explorer.paint.layout import Figure
from raccer_explorer.paint.pen import CENTRE, Pen, draw_message, fitted
from raccer_explorer.paint.theme import LIGHT, SMALL
from raccer_explorer.shell.controls import Canvas

LARGEST_SCALE = 1.5
"""So that a column's figure looks as small as it is."""


class Preview(Canvas):
    def __init__(self) -> None:
        super().__init__()
        self._figure: Figure | None = None
        self._look, self._waiting = files.Look(), ""
        self._frame: int | None = None
        self._player = QTimer(self, singleShot=True)
        self._player.timeout.connect(self._next_frame)

    def show_figure(
        self, figure: Figure | None, look: files.Look, playing: bool, waiting: str
    ) -> None:
        """`waiting` is what shows while there is no figure."""
        self._figure, self._look, self._waiting, self._frame = figure, look, waiting, None
        self._player.stop()
        if playing:
            self._next_frame()
        self.update()

    def _next_frame(self) -> None:
        if self._figure is not None and (frames := self._figure.frames):
            self._frame = 0 if self._frame is None else (self._frame + 1) % len(frames)
            self._player.start(frames[self._frame].milliseconds)
            self.update()

    def draw(self, pen: Pen, area: QRectF) -> None:
        if (figure := self._figure) is None:
            draw_message(pen, area, "", self._waiting)
            return
        if self._frame is not None:
            figure = figure._replace(draw=figure.frames[self._frame].draw)
        theme, size = self._look.theme, files.outer_size(figure)
        pen.box(area, pen.theme.border, radius=8)
        room = area.adjusted(12, 12, -12, -28)
        spare = max(0.0, room.width() - size.width() * LARGEST_SCALE) / 2
        sheet = fitted(room.adjusted(spare, 0, -spare, 0), size.width() / size.height())
        if theme.transparent:
            pen.box(sheet, LIGHT.page, radius=0)
        with pen.moved(sheet.topLeft(), sheet.width() / size.width()):
            files.draw_figure(Pen(pen.painter, theme), figure)
        inches = size / files.BASE_DPI
        below = QRectF(area.left(), sheet.bottom() + 4, area.width(), 20)
        pen.text(
            below, f"{inches.width():.1f} × {inches.height():.1f} in", None, SMALL, align=CENTRE
        )
