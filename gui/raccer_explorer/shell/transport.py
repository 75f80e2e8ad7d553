"""Play, pause, step and speed."""

from collections.abc import Callable
from functools import partial
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication, QKeySequence, QShortcut
from PySide6.QtWidgets import QPushButton, QWidget

from raccer_explorer.shell.controls import button, fix_size, label, row, slider, tip
from raccer_explorer.shell.playback import INSTANT, RunPlayhead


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
