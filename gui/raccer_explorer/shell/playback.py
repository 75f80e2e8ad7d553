"""A playhead that follows a real search at the user's speed, and can go back."""

import math
import time
from typing import Generic, Protocol, TypeVar

from PySide6.QtCore import QObject, Qt, QTimer, Signal

from raccer.whynot.tree import PHASES, Replay, improvements, next_expansion

FRAME_MS = 16
INSTANT = 100
DEFAULT_SPEED = 72
NARRATED_RATE = 8
"""Up to this many phases a second, each can be read."""
MOST_STEPS_A_FRAME = 600
FIRST_PACE = 0.007
"""The share of its speed at which a search starts to play: about a second an iteration."""
STEPS_TO_FULL_PACE = 560


class Recording(Protocol):
    step: int

    @property
    def last_step(self) -> int: ...

    def seek(self, step: int) -> None: ...


R = TypeVar("R", bound=Recording)


class Playhead(QObject, Generic[R]):
    """The search runs ahead in its thread. The playhead never passes what it has finished."""

    replaced = Signal()
    moved = Signal()
    arrived = Signal()
    """The playhead has reached the end of a finished search."""
    long_step = 10
    decades = 2.2
    """Between the slowest speed and the fastest."""

    def __init__(self) -> None:
        super().__init__()
        self.replay: R | None = None
        self.finished = False
        self.playing = False
        self.speed = DEFAULT_SPEED
        self._owed = 0.0
        self._last_tick = 0.0
        self._timer = QTimer(self, interval=FRAME_MS, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._tick)

    @property
    def rate(self) -> float:
        """Steps a second."""
        return (
            math.inf if self.speed >= INSTANT else 0.7 * 10 ** (self.decades * self.speed / INSTANT)
        )

    @property
    def at_end(self) -> bool:
        return self.replay is None or (self.finished and self.replay.step == self.replay.last_step)

    def show(self, replay: R | None) -> None:
        self.replay, self.finished = replay, False
        self.replaced.emit()
        self._set_playing(replay is not None)

    def finish(self) -> None:
        """The search will add no more."""
        self.finished = True
        self.seek(self.replay.step if self.replay else 0, pause=False)

    def toggle(self) -> None:
        if self.at_end:
            self.seek(0)
        self._set_playing(not self.playing and self.replay is not None)

    def set_speed(self, speed: int) -> None:
        self.speed = speed
        self.moved.emit()

    def seek(self, step: int, pause: bool = True) -> None:
        if self.replay is not None:
            self.replay.seek(step)
        self._set_playing(self.playing and not pause and not self.at_end)
        if self.finished and self.at_end:
            self.arrived.emit()

    def skip_to_end(self) -> None:
        self.seek(self.replay.last_step if self.replay else 0, pause=self.finished)

    def step(self, direction: int, long: bool = False) -> None:
        if self.replay is not None:
            at, stride = self.replay.step, self.long_step if long else 1
            self.seek((at // stride + 1) * stride if direction > 0 else (at - 1) // stride * stride)

    def _set_playing(self, playing: bool) -> None:
        if playing and not self._timer.isActive():
            self._owed, self._last_tick = 0.0, time.monotonic()
            self._timer.start()
        elif not playing:
            self._timer.stop()
        self.playing = playing
        self.moved.emit()

    def _pace(self, step: int) -> float:
        return self.rate

    def _tick(self) -> None:
        if self.replay is None:
            return
        now, step = time.monotonic(), self.replay.step
        owed = self._owed + self._pace(step) * (now - self._last_tick + 1e-9)
        self._owed, self._last_tick = min(owed, MOST_STEPS_A_FRAME), now
        if steps := int(self._owed):
            self._owed -= steps
            self.seek(step + steps, pause=False)


class Playback(Playhead[Replay]):
    """Of a tree search."""

    long_step = PHASES
    decades = 4.0
    scrubbing = False
    """While the timeline is dragged, the tree grows and shrinks, and shows no single step."""

    @property
    def stepping(self) -> bool:
        """Whether the user is looking at single steps, rather than at the tree growing."""
        slow = not self.playing or self.rate <= NARRATED_RATE
        return slow and not self.at_end and not self.scrubbing

    @property
    def readable(self) -> bool:
        """Whether phases pass slowly enough to be told apart."""
        if self.stepping or self.replay is None:
            return self.stepping
        return self.playing and self._pace(self.replay.step) <= 2 * NARRATED_RATE

    def step(self, direction: int, long: bool = False) -> None:
        """A step on from the finished tree begins again at its root."""
        if direction > 0 and self.at_end:
            self.seek(0)
        super().step(direction, long)

    def next_expansion(self) -> None:
        """Skips the iterations that add no node."""
        if self.replay is not None:
            later = next_expansion(self.replay.tree, 0 if self.at_end else self.replay.step)
            self.seek(self.replay.last_step if later is None else later)

    def next_better(self) -> None:
        if self.replay is not None:
            later = [step for step, _ in improvements(self.replay.tree) if step > self.replay.step]
            self.seek(later[0] if later else self.replay.last_step)

    def _pace(self, step: int) -> float:
        """Early steps shape the tree and later ones only add to it, so a fast run gathers pace."""
        return (
            self.rate
            if self.stepping
            else self.rate * min(6, FIRST_PACE + step / STEPS_TO_FULL_PACE)
        )
