"""A slide that plays and steps."""

from PySide6.QtCore import QElapsedTimer, QRectF, Qt, QTimer, Signal
from PySide6.QtGui import QHideEvent, QKeyEvent, QShowEvent

from raccer_explorer.paint.pen import Pen
from raccer_explorer.paint.slide import Moment, Slide, Words, draw_slide, message_slide
from raccer_explorer.shell.controls import Canvas
from raccer_explorer.shell.playback import Playhead

LEAD_IN_SECONDS, HOLD_SECONDS = 0.6, 2.5
_KEY = Qt.Key


class SlideView(Canvas):
    """Comma and full stop step, ↑ and ↓ take long steps, K plays or pauses, and B jumps."""

    stepped = Signal(int)
    """By the user, to this position."""

    def __init__(self) -> None:
        super().__init__()
        self.slide, self.words = message_slide(""), Words()
        self.playhead = Playhead(self)
        self.playhead.wraps = True
        self.playhead.moved.connect(self.update)
        self._plays_until: int | None = None
        """Set while it is to play whenever it is shown."""
        self.playhead.arrived.connect(lambda: setattr(self, "_plays_until", None))
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)

    @property
    def position(self) -> float:
        return self.playhead.position

    @property
    def playing(self) -> bool:
        return self._plays_until is not None

    def show_slide(self, slide: Slide, step: int | None = None, playing: bool = False) -> None:
        """It stands at `step`, or plays up to there."""
        self.update_slide(slide)
        end = slide.end(step)
        self._plays_until = end if playing and end else None
        self.playhead.seek(0 if self.playing else end)
        self._play_if_shown()

    def update_slide(self, slide: Slide) -> None:
        """A later state of the slide on show. It keeps its place and plays on, where it can."""
        self.slide, self.playhead.long_step = slide, slide.long_step
        loop_after = HOLD_SECONDS if slide.loops else None
        self.playhead.span(slide.last, slide.seconds, slide.easing, loop_after)
        if self.isVisible() and not self.playhead.playing:
            self._plays_until = None
        self.update()

    def show_words(self, words: Words) -> None:
        self.words = words
        self.setAccessibleName(f"{words.title} {words.caption}")
        self.update()

    def seek(self, position: int) -> None:
        self.playhead.seek(position)
        self._steered()

    def step(self, direction: int, long: bool = False) -> None:
        self.playhead.step(direction, long)
        self._steered()

    def toggle(self) -> None:
        if self.playing:
            self.seek(int(self.position))
        elif self.slide.last:
            self._plays_until = self.slide.last
            self._play_if_shown()

    def _steered(self) -> None:
        self._plays_until = None
        self.stepped.emit(int(self.position))

    def _play_if_shown(self) -> None:
        if self.playing and self.isVisible():
            afresh = self.playhead.at_end or not self.position
            self.playhead.play(until=self._plays_until, delay=LEAD_IN_SECONDS * afresh)

    def showEvent(self, event: QShowEvent) -> None:
        self._play_if_shown()

    def hideEvent(self, event: QHideEvent) -> None:
        if self.playing:
            self.playhead.seek(0)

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
