"""A slide that plays and steps."""

from PySide6.QtCore import QElapsedTimer, QRectF, Qt, QTimer, Signal
from PySide6.QtGui import QHideEvent, QKeyEvent, QShowEvent

from raccer_explorer.paint.pen import Pen
from raccer_explorer.paint.slide import Moment, Slide, Words, draw_slide, message_slide
from raccer_explorer.shell.controls import Canvas

FRAME_MS = 25
LEAD_IN_SECONDS, HOLD_SECONDS = 0.6, 2.5
_KEY = Qt.Key


class SlideView(Canvas):
    """Comma and full stop step, ↑ and ↓ take long steps, K plays or pauses, and B jumps."""

    stepped = Signal(int)
    """By the user, to this position."""

    def __init__(self) -> None:
        super().__init__()
        self.slide, self.words = message_slide(""), Words()
        self.position, self.playing = 0.0, False
        self._until, self._seconds = 0, 0.0
        self._timer, self._clock = QTimer(self, interval=FRAME_MS), QElapsedTimer()
        self._timer.timeout.connect(self._tick)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)

    def show_slide(self, slide: Slide, step: int | None = None, playing: bool = False) -> None:
        """It stands at `step`, or plays up to there."""
        self.slide, self._until = slide, slide.end(step)
        self._rest_at(self._until)
        if playing and self._until:
            self._play_from(0)

    def update_slide(self, slide: Slide) -> None:
        """A later state of the slide on show. It keeps its place and plays on, where it can."""
        self.slide, self._until = slide, min(self._until, slide.last)
        if self.position > slide.last or not (self._until and slide.seconds):
            self._rest_at(min(self.position, slide.last))
        self.update()

    def show_words(self, words: Words) -> None:
        self.words = words
        self.setAccessibleName(f"{words.title} {words.caption}")
        self.update()

    def seek(self, position: int) -> None:
        self._rest_at(max(0, min(position, self.slide.last)))
        self.stepped.emit(int(self.position))

    def step(self, direction: int, long: bool = False) -> None:
        """A step on from the end begins again."""
        stride = self.slide.long_step if long else 1
        at = 0 if direction > 0 and self.position >= self.slide.last else int(self.position)
        self.seek((at // stride + 1) * stride if direction > 0 else (at - 1) // stride * stride)

    def toggle(self) -> None:
        if self.playing:
            self.seek(int(self.position))
        elif self.slide.last:
            self._until = self.slide.last
            self._play_from(self.position if self.position < self._until else 0)

    def _rest_at(self, position: float) -> None:
        self._timer.stop()
        self.position, self.playing = position, False
        self.update()

    def _play_from(self, position: float) -> None:
        share = (position / self._until) ** (1 / self.slide.easing)
        self._seconds = share * self.slide.seconds if position else -LEAD_IN_SECONDS
        self.position, self.playing = position, True
        self._clock.start()
        if self.isVisible():
            self._timer.start()
        self.update()

    def _tick(self) -> None:
        slide = self.slide
        self._seconds += self._clock.restart() / 1000
        position = self._until * min(1.0, max(0.0, self._seconds / slide.seconds)) ** slide.easing
        if self._seconds >= slide.seconds and not slide.loops:
            self._rest_at(self._until)
        elif self._seconds >= slide.seconds + HOLD_SECONDS:
            self._play_from(0)
        elif position != self.position:
            self.position = position
            self.update()

    def showEvent(self, event: QShowEvent) -> None:
        if self.playing:
            self._play_from(0)

    def hideEvent(self, event: QHideEvent) -> None:
        self._timer.stop()

    def draw(self, pen: Pen, area: QRectF) -> None:
        pen.box(area, pen.theme.card, radius=0)
        draw_slide(pen, area, self.slide, self.words, Moment(self.position, self.playing))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key = event.key()
        if key in (_KEY.Key_Period, _KEY.Key_Comma):
            self.step(1 if key == _KEY.Key_Period else -1)
        elif key in (_KEY.Key_Down, _KEY.Key_Up):
            self.step(1 if key == _KEY.Key_Down else -1, long=True)
        elif key == _KEY.Key_K:
            self.toggle()
        elif key == _KEY.Key_B and (landmarks := self.slide.landmarks):
            self.seek(next((step for step in landmarks if step > self.position), landmarks[0]))
        else:
            event.ignore()


def turn_of(event: QKeyEvent) -> int:
    """The direction of a clicker's key, or 0."""
    if event.key() in (_KEY.Key_Space, _KEY.Key_Right, _KEY.Key_PageDown):
        return 1
    return -1 if event.key() in (_KEY.Key_Backspace, _KEY.Key_Left, _KEY.Key_PageUp) else 0
