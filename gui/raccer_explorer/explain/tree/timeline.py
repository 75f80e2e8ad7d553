"""The search's timeline, with a diamond wherever it found a better answer."""

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QKeyEvent, QMouseEvent

from raccer.whynot.tree import improvements
from raccer_explorer.explain.tree.narration import tally
from raccer_explorer.paint.pen import RIGHT, Pen
from raccer_explorer.paint.theme import SMALL
from raccer_explorer.shell.controls import Canvas, fix_size, tip
from raccer_explorer.shell.playback import Playback

HEIGHT = 20
LABEL_WIDTH = 196


class Timeline(Canvas):
    def __init__(self, playback: Playback) -> None:
        super().__init__()
        self._playback = playback
        self._improvements: tuple[int, list[tuple[int, int]]] = (0, [])
        fix_size(self, height=HEIGHT)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setAccessibleName("Timeline. Left and right step; with Shift, a whole iteration.")
        self.setToolTip(tip("Drag through the search. Each diamond is a better answer (B)."))
        playback.replaced.connect(self._forget)
        playback.moved.connect(self.update)

    def _forget(self) -> None:
        self._improvements = (0, [])

    def _track(self) -> QRectF:
        return self.area().adjusted(8, 0, -LABEL_WIDTH, 0)

    def draw(self, pen: Pen, area: QRectF) -> None:
        replay, track, theme = self._playback.replay, self._track(), pen.theme
        if replay is None or not (last := replay.last_step):
            return
        if self._improvements[0] != last:
            self._improvements = last, improvements(replay.tree)
        colour = theme.method(replay.tree.method)

        def place(step: int) -> QPointF:
            return QPointF(track.left() + track.width() * min(1.0, step / last), track.center().y())

        pen.line([place(0), place(last)], theme.border, 4)
        pen.line([place(0), place(replay.step)], theme.tint(colour, 0.55), 4)
        for step, _ in self._improvements[1]:
            pen.diamond(place(step), 5.5, theme.good)
        pen.dot(place(replay.step), 5.5, colour if self.hasFocus() else theme.card, colour, 2)
        label = QRectF(track.right() + 12, 0, LABEL_WIDTH - 12, area.height())
        pen.text(label, tally(replay), theme.muted, SMALL, align=RIGHT)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._playback.scrubbing = True
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        replay, track = self._playback.replay, self._track()
        if replay is not None and track.width() > 0:
            share = (self.point(event).x() - track.left()) / track.width()
            self._playback.seek(round(share * replay.last_step))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._playback.scrubbing = False
        self.mouseMoveEvent(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        whole = bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier)
        if event.key() in (Qt.Key.Key_Left, Qt.Key.Key_Right):
            self._playback.step(1 if event.key() == Qt.Key.Key_Right else -1, whole)
        elif event.key() == Qt.Key.Key_Home:
            self._playback.seek(0)
        elif event.key() == Qt.Key.Key_End:
            self._playback.skip_to_end()
        else:
            super().keyPressEvent(event)
