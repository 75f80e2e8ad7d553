"""The playhead of everything that plays: an episode, a slide, an animation or a search."""

import math
import time
from collections.abc import Callable
from functools import partial
from typing import Any, Generic, Protocol, TypeVar

from PySide6.QtCore import QObject, QRectF, Qt, QTimer, Signal
from PySide6.QtGui import (
    QGuiApplication,
    QHideEvent,
    QKeyEvent,
    QKeySequence,
    QShortcut,
    QShowEvent,
)
from PySide6.QtWidgets import QPushButton, QWidget

from raccer_explorer.paint.layout import Moment, Slide, Words, draw_slide, message_slide
from raccer_explorer.paint.pen import Pen
from raccer_explorer.shell.controls import Canvas, button, fix_size, label, row, slider, tip

FRAME_MS = 16
INSTANT = 100
DEFAULT_SPEED = 72
MOST_STEPS_A_FRAME = 600


class Playhead(QObject):
    """A position from 0 to `last`. It is fractional while it plays, and whole after a step."""

    moved = Signal()
    arrived = Signal()
    """It has played to where it was going."""
    long_step = 10
    wraps = False
    """Whether a step on from the end begins again."""

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.position, self.playing = 0.0, False
        self._last, self._seconds, self._easing = 0, 0.0, 1.0
        self._loop_after: float | None = None
        self._until: int | None = None
        self._delay = self._ticked = 0.0
        self._timer = QTimer(self, interval=FRAME_MS, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._tick)

    @property
    def last(self) -> int:
        return self._last

    @property
    def at_end(self) -> bool:
        return self.position >= self.last

    def span(
        self, last: int, seconds: float, easing: float = 1.0, loop_after: float | None = None
    ) -> None:
        """Playing from 0 takes `seconds`, and with an `easing` above 1 it gathers pace.

        With `loop_after`, it rests at the end for so many seconds and begins again.
        """
        self._last, self._seconds, self._easing = last, seconds, easing
        self._loop_after = loop_after
        if self.position > last or (self.playing and not (last and seconds)):
            self.seek(self.position)

    def seek(self, position: float) -> None:
        """Go there and pause."""
        self._timer.stop()
        self.playing = False
        self._move(position)

    def pause(self) -> None:
        self.seek(int(self.position))

    def step(self, direction: int, long: bool = False) -> None:
        stride = self.long_step if long else 1
        at = 0 if self.wraps and direction > 0 and self.at_end else int(self.position)
        self.seek((at // stride + 1) * stride if direction > 0 else (at - 1) // stride * stride)

    def play(self, start: float | None = None, until: int | None = None, delay: float = 0) -> None:
        """By default from where it stands, or from 0 if that is the end. `delay` is in seconds."""
        if start is None:
            start = 0 if self.at_end else self.position
        self.playing, self._until = True, until
        self._delay, self._ticked = delay, time.monotonic()
        self._timer.start()
        self._move(start)

    def toggle(self) -> None:
        if self.playing:
            self.pause()
        elif self.last:
            self.play()

    def advance(self, seconds: float) -> None:
        """Play on as if this much time had passed."""
        self._delay -= seconds
        if self._delay > 0:
            return
        seconds, self._delay = -self._delay, 0.0
        goal = self._goal()
        if self.position >= goal and self._loop_after is not None:
            self._move(0)
        elif (position := self._after(seconds)) < goal:
            self._move(position)
        elif self._loop_after is not None:
            self._delay = self._loop_after
            self._move(goal)
        else:
            self.seek(goal)
            self.arrived.emit()

    def _goal(self) -> float:
        return self.last if self._until is None else min(self._until, self.last)

    def _after(self, seconds: float) -> float:
        if not (goal := self._goal()) or not self._seconds:
            return goal
        share = (self.position / goal) ** (1 / self._easing) + seconds / self._seconds
        return float(goal * share**self._easing)

    def _move(self, position: float) -> None:
        self.position = max(0, min(position, self.last))
        self.moved.emit()

    def _tick(self) -> None:
        earlier, self._ticked = self._ticked, time.monotonic()
        self.advance(self._ticked - earlier)


class Recording(Protocol):
    step: int

    @property
    def last_step(self) -> int: ...

    def seek(self, step: int) -> None: ...


R = TypeVar("R", bound=Recording)


class RunPlayhead(Playhead, Generic[R]):
    """Follows a search at the user's speed. It never passes what the search's thread has done."""

    replaced = Signal()
    decades = 2.2
    """Between the slowest speed and the fastest."""

    def __init__(self) -> None:
        super().__init__()
        self.replay: R | None = None
        self.finished = False
        self.speed = DEFAULT_SPEED

    @property
    def rate(self) -> float:
        """Steps a second."""
        if self.speed >= INSTANT:
            return math.inf
        return float(0.7 * 10 ** (self.decades * self.speed / INSTANT))

    @property
    def last(self) -> int:
        return self.replay.last_step if self.replay else 0

    @property
    def at_end(self) -> bool:
        return self.replay is None or (self.finished and self.position >= self.last)

    def show(self, replay: R | None) -> None:
        self.replay, self.finished = replay, False
        self.position = replay.step if replay else 0
        self.replaced.emit()
        if replay is None:
            self.pause()
        else:
            self.play()

    def finish(self) -> None:
        """The search will add no more."""
        self.finished = True
        self._keep_playing_from(self.position)

    def skip_to_end(self) -> None:
        self._keep_playing_from(self.last)

    def set_speed(self, speed: int) -> None:
        self.speed = speed
        self.moved.emit()

    def seek(self, position: float) -> None:
        super().seek(position)
        if self.finished and self.at_end:
            self.arrived.emit()

    def advance(self, seconds: float) -> None:
        steps = min(MOST_STEPS_A_FRAME, self._pace(self.position) * (seconds + 1e-9))
        if int(self.position + steps) == int(self.position):
            self.position += steps
        else:
            self._keep_playing_from(self.position + steps)

    def _pace(self, step: float) -> float:
        return self.rate

    def _keep_playing_from(self, position: float) -> None:
        if self.finished and position >= self.last:
            self.seek(position)
        else:
            self._move(position)

    def _move(self, position: float) -> None:
        if self.replay is not None:
            self.replay.seek(int(max(0, min(position, self.last))))
        super()._move(position)


class Transport(QWidget):
    """Its keys work whenever it is visible."""

    def __init__(self, playhead: RunPlayhead[Any], long: str = "") -> None:
        """`long` says what a long step is."""
        super().__init__()
        self._playhead = playhead
        keys: dict[str, Callable[[], object]] = {
            "K": playhead.toggle,
            ".": partial(playhead.step, 1),
            ",": partial(playhead.step, -1),
            ">": partial(playhead.step, 1, long=True),
            "<": partial(playhead.step, -1, long=True),
        }
        long = long or f"{playhead.long_step} steps"
        self.back = button(
            "‹ Step", partial(self._step, -1), hint=f"One step back ( , ). With Shift, {long}."
        )
        self.play = button("Play", playhead.toggle, hint="Play or pause (K)")
        fix_size(self.play, 66)
        self.forward = button(
            "Step ›", partial(self._step, 1), hint=f"One step on ( . ). With Shift, {long}."
        )
        self._buttons = [self.back, self.play, self.forward]
        for key, act in keys.items():
            QShortcut(QKeySequence(key), self).activated.connect(act)
        self.speed = slider(0, INSTANT, "Speed")
        self.speed.setValue(playhead.speed)
        fix_size(self.speed, 84)
        self.speed.setToolTip(tip("From slow motion to instant."))
        self.speed.valueChanged.connect(playhead.set_speed)
        self._caption = label(role="muted")
        fix_size(self._caption, 56)
        self._caption.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self._row = row(*self._buttons, self._caption, self.speed, gap=4)
        self.setLayout(self._row)
        playhead.moved.connect(self._refresh)
        self._refresh()

    def add_button(self, control: QPushButton) -> None:
        self._row.insertWidget(len(self._buttons), control)
        self._buttons.append(control)
        self._refresh()

    def _step(self, direction: int) -> None:
        shift = QGuiApplication.keyboardModifiers() & Qt.KeyboardModifier.ShiftModifier
        self._playhead.step(direction, bool(shift))

    def _refresh(self) -> None:
        playhead = self._playhead
        over = playhead.at_end and playhead.replay is not None
        self.play.setText("Pause" if playhead.playing else "Replay" if over else "Play")
        self._caption.setText("Instant " if playhead.speed == INSTANT else "Speed ")
        for control in self._buttons:
            control.setEnabled(playhead.replay is not None)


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
        if not (slide.last and slide.seconds):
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
