"""A value that stays on screen for a moment after it is outdated, so that nothing flickers."""

from collections.abc import Callable
from typing import Generic, TypeVar

from PySide6.QtCore import QObject, QTimer

T = TypeVar("T")

DIM_MS = 300
DROP_MS = 800
"""Counted from the dimming."""


class Lingering(Generic[T]):
    """Views draw `shown`. Whatever is saved or acted on comes from `current`."""

    def __init__(self, owner: QObject, on_fade: Callable[[], object]) -> None:
        self.current: T | None = None
        self.shown: T | None = None
        self.dimmed = False
        self._on_fade = on_fade
        self._timer = QTimer(owner, singleShot=True)
        self._timer.timeout.connect(self._fade)

    @property
    def is_outdated(self) -> bool:
        return self.shown is not self.current

    def set(self, value: T | None) -> None:
        self._timer.stop()
        self.current = self.shown = value
        self.dimmed = False

    def outdate(self) -> None:
        """Unless a value is set in time, this one dims, and then goes."""
        if self.current is not None:
            self.current = None
            self._timer.start(DIM_MS)

    def _fade(self) -> None:
        if self.dimmed:
            self.set(None)
        else:
            self.dimmed = True
            self._timer.start(DROP_MS)
        self._on_fade()
