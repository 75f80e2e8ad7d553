"""Play, pause, step and speed."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QWidget

from raccer_explorer.controls import GlyphButton, label, row, slider, tip
from raccer_explorer.state.playback import INSTANT, Playback


class Transport(QWidget):
    def __init__(self, playback: Playback) -> None:
        super().__init__()
        self._playback = playback
        whole = "With Shift, a whole iteration."
        self.back = GlyphButton("back", f"One phase back ( , ). {whole}", lambda: self._step(-1))
        self.play = GlyphButton("play", "Play or pause (K)", playback.toggle)
        self.forward = GlyphButton("forward", f"One phase on ( . ). {whole}", lambda: self._step(1))
        self.better = GlyphButton("better", "To the next better answer (B)", playback.next_better)
        self.speed = slider(0, INSTANT, "Speed")
        self.speed.setValue(playback.speed)
        self.speed.setFixedWidth(96)
        self.speed.setToolTip(tip("From slow motion, with each step narrated, to instant."))
        self.speed.valueChanged.connect(playback.set_speed)
        self._caption = label(role="muted")
        self._caption.setFixedWidth(52)
        self._caption.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        buttons = (self.back, self.play, self.forward, self.better)
        self.setLayout(row(*buttons, self._caption, self.speed, gap=4))
        playback.moved.connect(self._refresh)
        self._refresh()

    def _step(self, direction: int) -> None:
        shift = QGuiApplication.keyboardModifiers() & Qt.KeyboardModifier.ShiftModifier
        self._playback.step(direction, bool(shift))

    def _refresh(self) -> None:
        playback = self._playback
        self.play.show_glyph("pause" if playback.playing else "play")
        self._caption.setText("Instant " if playback.speed == INSTANT else "Speed ")
        for control in (self.back, self.play, self.forward, self.better):
            control.setEnabled(playback.replay is not None)
