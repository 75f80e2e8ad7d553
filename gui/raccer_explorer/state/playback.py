"""A playhead that follows the real search at the user's speed, and can go back."""

import math
import time

from PySide6.QtCore import QObject, Qt, QTimer, Signal

from raccer.types.replay import PHASES, Replay, improvements
from raccer.types.tree import SearchTree

FRAME_MS = 16
INSTANT = 100
DEFAULT_SPEED = 72
NARRATED_RATE = 8
"""Up to this many phases a second, each can be read."""


class Playback(QObject):
    """The search runs ahead in its thread. The playhead never passes what it has finished."""

    tree_changed = Signal()
    moved = Signal()
    arrived = Signal()
    """The playhead has reached the end of a finished search."""

    def __init__(self) -> None:
        super().__init__()
        self.replay: Replay | None = None
        self.finished = False
        self.playing = False
        self.speed = DEFAULT_SPEED
        self._owed = 0.0
        self._last_tick = 0.0
        self._timer = QTimer(self, interval=FRAME_MS, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._tick)

    @property
    def rate(self) -> float:
        """Phases a second."""
        return math.inf if self.speed >= INSTANT else 0.7 * 10 ** (self.speed / 25)

    @property
    def at_end(self) -> bool:
        return self.replay is None or (self.finished and self.replay.step == self.replay.last_step)

    @property
    def stepping(self) -> bool:
        """Whether the user is looking at single steps, rather than at the tree growing."""
        return not self.at_end and (not self.playing or self.rate <= NARRATED_RATE)

    def show(self, tree: SearchTree | None) -> None:
        self.replay, self.finished = Replay(tree) if tree else None, False
        self.tree_changed.emit()
        self._set_playing(tree is not None)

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
        self.seek(self.replay.last_step if self.replay else 0)

    def step(self, direction: int, whole_iteration: bool = False) -> None:
        if self.replay is None:
            return
        at, stride = self.replay.step, PHASES if whole_iteration else 1
        self.seek((at // stride + 1) * stride if direction > 0 else (at - 1) // stride * stride)

    def next_better(self) -> None:
        if self.replay is not None:
            later = [step for step, _ in improvements(self.replay.tree) if step > self.replay.step]
            self.seek(later[0] if later else self.replay.last_step)

    def _set_playing(self, playing: bool) -> None:
        if playing and not self._timer.isActive():
            self._owed, self._last_tick = 0.0, time.monotonic()
            self._timer.start()
        elif not playing:
            self._timer.stop()
        self.playing = playing
        self.moved.emit()

    def _tick(self) -> None:
        if self.replay is None:
            return
        now = time.monotonic()
        # Early steps shape the tree and later ones only add to it, so a fast run gathers pace.
        pace = (
            self.rate
            if self.stepping
            else min(self.rate * 3, self.rate * (0.1 + self.replay.step / 250))
        )
        self._owed = min(self._owed + pace * (now - self._last_tick + 1e-9), 4_000)
        self._last_tick = now
        if steps := int(self._owed):
            self._owed -= steps
            self.seek(self.replay.step + steps, pause=False)
