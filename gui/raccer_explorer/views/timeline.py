"""The search's timeline. It is also the plot of the best loss so far."""

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QKeyEvent, QMouseEvent

from raccer.core.replay import improvements
from raccer.english import counted
from raccer_explorer.controls import Canvas, fix_size, tip
from raccer_explorer.drawing.pen import RIGHT, Pen
from raccer_explorer.state.playback import Playback
from raccer_explorer.theme import SMALL

HEIGHT = 28
LABEL_WIDTH = 250


class Timeline(Canvas):
    def __init__(self, playback: Playback) -> None:
        super().__init__()
        self._playback = playback
        self._improvements: tuple[int, list[tuple[int, int]]] = (0, [])
        fix_size(self, height=HEIGHT)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setAccessibleName("Timeline. Left and right step; with Shift, a whole iteration.")
        self.setToolTip(tip("Drag through the search. The line is the best loss so far."))
        playback.replaced.connect(self._forget)
        playback.moved.connect(self.update)

    def _forget(self) -> None:
        self._improvements = (0, [])

    def _track(self) -> QRectF:
        return self.area().adjusted(6, 5, -LABEL_WIDTH, -4)

    def draw(self, pen: Pen, area: QRectF) -> None:
        replay, track, theme = self._playback.replay, self._track(), pen.theme
        if replay is None or not (last := replay.last_step):
            return
        pen.line([track.bottomLeft(), track.bottomRight()], theme.border, 3)
        if self._improvements[0] != last:
            self._improvements = last, improvements(replay.tree)
        tree, colour = replay.tree, theme.method(replay.tree.method)

        def x_of(step: int) -> float:
            return track.left() + track.width() * min(1.0, step / last)

        head = QPointF(x_of(replay.step), track.bottom())
        pen.line([track.bottomLeft(), head], theme.faint, 3)
        losses = [tree.terms(node).loss for _, node in self._improvements[1]]
        spread = (losses[0] - losses[-1] if losses else 0) or 1.0
        corners = [
            QPointF(
                x_of(step), track.bottom() - 7 - (track.height() - 8) * (loss - losses[-1]) / spread
            )
            for (step, _), loss in zip(self._improvements[1], losses, strict=True)
            if step <= replay.step
        ]
        for corner, after in zip(corners, [*corners[1:], head], strict=False):
            turn = QPointF(after.x(), corner.y())
            pen.line([corner, turn] if after is head else [corner, turn, after], colour, 1.5)
        for corner in corners:
            pen.diamond(corner, 4, theme.good)
        pen.dot(head - QPointF(0, 1.5), 4.5, colour if self.hasFocus() else theme.card, colour, 2)
        tally = f"Iteration {replay.iteration_number:,} · {counted(replay.nodes, 'state')}"
        label = QRectF(track.right() + 10, 0, LABEL_WIDTH - 10, area.height())
        if replay.best is not None:
            tally += f" · loss {tree.terms(replay.best).loss:.2f}"
        pen.text(label, tally, theme.muted, SMALL, align=RIGHT)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        replay, track = self._playback.replay, self._track()
        if replay is not None and track.width() > 0:
            share = (self.point(event).x() - track.left()) / track.width()
            self._playback.seek(round(share * replay.last_step))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)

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
