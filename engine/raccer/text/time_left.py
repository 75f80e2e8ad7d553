"""How long a job still has to run, from its pace so far."""

from time import monotonic

from raccer.core.jobs import Progress

SECONDS_TO_SETTLE = 2.0


class TimeLeft:
    """Each label of a job has its own pace."""

    def __init__(self) -> None:
        self._label, self._since, self._done = "", 0.0, 0

    def text(self, progress: Progress) -> str:
        """Such as "About 3 min left", or "" until the pace is known."""
        now = monotonic()
        if progress.label != self._label or progress.done < self._done:
            self._label, self._since, self._done = progress.label, now, progress.done
        elapsed, gained = now - self._since, progress.done - self._done
        if elapsed < SECONDS_TO_SETTLE or not gained:
            return ""
        seconds = elapsed * max(0, progress.total - progress.done) / gained
        return (
            f"About {seconds:.0f} s left" if seconds < 90 else f"About {seconds / 60:.0f} min left"
        )
