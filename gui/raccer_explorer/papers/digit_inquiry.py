"""The question of the Digits workspace, and the search that answers it."""

from PySide6.QtCore import QObject, Signal

from raccer.core.jobs import Job, Progress, relayed
from raccer.digits.api import compare_encoders
from raccer.digits.datasets import Pixels
from raccer.digits.results import ENCODERS, DigitResult, Encoder, View
from raccer_explorer.shell.jobs import Jobs, after_torch
from raccer_explorer.shell.playhead import RunPlayhead

CHANNEL = "digits"


class DigitRun:
    """Every step of both searches. The worker appends, and the window reads."""

    def __init__(self, original: Pixels, target: int) -> None:
        self.original, self.target = original, target
        self.frames: list[dict[Encoder, View]] = []
        self.results: dict[Encoder, DigitResult] = {}
        self.step = 0

    @property
    def last_step(self) -> int:
        return max(0, len(self.frames) - 1)

    @property
    def reading(self) -> tuple[int, float]:
        """The digit that the classifier reads in the original, and its probability."""
        chances = self.frames[0][ENCODERS[0]].probabilities
        return int(chances.argmax()), float(chances.max())

    def seek(self, step: int) -> None:
        self.step = max(0, min(step, self.last_step))

    def recording(self, closest: bool) -> Job[dict[Encoder, DigitResult]]:
        def keep(progress: Progress) -> Progress:
            if isinstance(progress.detail, dict):
                self.frames.append(progress.detail)
            return progress

        return relayed(compare_encoders(self.original, self.target, closest), keep)


class DigitInquiry(QObject):
    changed = Signal()

    def __init__(self, jobs: Jobs) -> None:
        super().__init__()
        self._jobs = jobs
        self.playhead: RunPlayhead[DigitRun] = RunPlayhead()
        self.digit: Pixels | None = None
        self.target, self.closest = 0, False

    def ask(self, digit: Pixels | None, target: int, closest: bool) -> None:
        """Start both searches, or with no digit, clear the last ones."""
        self.digit, self.target, self.closest = digit, target, closest
        self._jobs.cancel(CHANNEL)
        self.playhead.show(None)
        if digit is not None:
            run = DigitRun(digit, target)

            def begin(_: Progress) -> None:
                if run.frames and self.playhead.replay is None:
                    self.playhead.show(run)

            def end(results: dict[Encoder, DigitResult]) -> None:
                run.results = results
                self.playhead.finish()

            self._jobs.start(CHANNEL, after_torch(run.recording(closest)), end, begin, self._failed)
        self.changed.emit()

    def _failed(self, error: Exception) -> None:
        self.ask(None, self.target, self.closest)
        self._jobs.failed.emit(error)
