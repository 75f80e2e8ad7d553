"""A review on a whole screen."""

from collections.abc import Callable

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QKeyEvent, QMouseEvent

from raccer_explorer.controls import Canvas
from raccer_explorer.drawing.answers import draw_message
from raccer_explorer.drawing.pen import Pen, inset
from raccer_explorer.drawing.review.overview import draw_review
from raccer_explorer.drawing.review.scene import ReviewScene
from raccer_explorer.state.review_playhead import StepPlayhead


class ReviewShow(Canvas):
    """Space, K or a click plays both runs from shortly before the change. Arrows step."""

    def __init__(self, scene: Callable[[], ReviewScene | None], playhead: StepPlayhead) -> None:
        super().__init__()
        self._scene, self._playhead = scene, playhead
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAccessibleName("The review. Space plays it, and the arrows step.")
        playhead.moved.connect(self.update)

    def draw(self, pen: Pen, area: QRectF) -> None:
        pen.box(area, pen.theme.card, radius=0)
        if (scene := self._scene()) is None:
            draw_message(pen, area, "No review yet", "Pick an episode in Review.")
        else:
            draw_review(pen, inset(area, area.height() / 30), scene, self._playhead.position)

    def _toggle(self) -> None:
        scene = self._scene()
        if scene is not None and scene.changed is not None and self._playhead.at_end:
            self._playhead.play_up_to(scene.changed.changes[0].step)
        else:
            self._playhead.toggle()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._toggle()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key, playhead = Qt.Key, self._playhead
        moves: dict[int, int] = {key.Key_Left: -1, key.Key_Right: 1}
        moves |= {key.Key_Home: -playhead.last, key.Key_End: playhead.last}
        if event.key() in (key.Key_Space, key.Key_K):
            self._toggle()
        elif event.key() in moves:
            playhead.step(moves[event.key()])
        else:
            super().keyPressEvent(event)
