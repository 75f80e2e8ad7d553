"""The playhead of everything that plays: an episode, a slide, an animation or a search."""

import math
import time
from typing import Generic, Protocol, TypeVar

from PySide6.QtCore import QObject, Qt, QTimer, Signal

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
