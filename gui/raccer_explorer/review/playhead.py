"""The one playhead of both runs."""

from PySide6.QtCore import QElapsedTimer, QObject, QTimer, Signal

FRAME_MS = 25
SECONDS = 6.0
"""What a whole episode takes to play, as far as the speeds below allow."""
SLOWEST, FASTEST = 2.5, 50.0
"""In steps a second."""
LEAD_IN_SECONDS = 0.5


class StepPlayhead(QObject):
    moved = Signal()
    finished = Signal()
    """It has played to the end."""

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.position, self.last, self.speed = 0.0, 0, SLOWEST
        self.resting = False
        """Whether it marks a step while the pictures show how the runs end."""
        self._timer, self._clock = QTimer(self, interval=FRAME_MS), QElapsedTimer()
        self._timer.timeout.connect(self._tick)

    @property
    def playing(self) -> bool:
        return self._timer.isActive()

    @property
    def at_end(self) -> bool:
        return self.position >= self.last

    @property
    def pictured(self) -> float:
        return self.last if self.resting else self.position

    def span(self, steps: int, last: int) -> None:
        """The episode's `steps` set the speed. `last` is the end of the longer run."""
        self.last, self.speed = last, min(FASTEST, max(SLOWEST, steps / SECONDS))
        self.position = min(self.position, last)

    def seek(self, position: float, resting: bool = False) -> None:
        self._timer.stop()
        self.position, self.resting = max(0.0, min(position, self.last)), resting
        self.moved.emit()

    def pause(self) -> None:
        self.seek(int(self.position))

    def step(self, steps: int) -> None:
        self.seek(int(self.position) + steps)

    def play_up_to(self, step: int) -> None:
        """From shortly before this step, to the end."""
        self.position = max(0, min(self.last, step) - int(LEAD_IN_SECONDS * self.speed))
        self.resting = False
        self._clock.start()
        self._timer.start()
        self.moved.emit()

    def toggle(self) -> None:
        if self.playing:
            self.pause()
        elif self.resting:
            self.play_up_to(int(self.position))
        elif self.last:
            self.position = 0 if self.at_end else self.position
            self._clock.start()
            self._timer.start()
            self.moved.emit()

    def _tick(self) -> None:
        self.position = min(self.last, self.position + self.speed * self._clock.restart() / 1000)
        if self.at_end:
            self._timer.stop()
            self.finished.emit()
        self.moved.emit()
