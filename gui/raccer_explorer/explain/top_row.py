"""The top of the workspace: the headline, a way to stop, and a note on flat scores."""

from msgspec.structs import replace
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QWidget

from raccer_explorer.explain.headline import INDENT, Headline
from raccer_explorer.explain.inquiry import Inquiry
from raccer_explorer.shell.controls import button, column, label, panel, row
from raccer_explorer.shell.stage import Stage

SLOW_MS = 700
"""A quicker search gets no Stop button, which would only blink."""


class Heading(QWidget):
    def __init__(self, stage: Stage, inquiry: Inquiry) -> None:
        super().__init__()
        self._inquiry = inquiry
        self.headline = Headline(stage, inquiry)
        self.stop = button("Stop", inquiry.stop, "link", "Keep what has been found so far (Esc)")
        self.note = label(role="muted", wrap=True)
        self.take_temperature = button("Use that temperature", self._take_temperature, "link")
        advice = row((self.note, 1), self.take_temperature)
        advice.setContentsMargins(INDENT, 0, 0, 0)
        self._advice = panel(advice)
        self.setLayout(column(row((self.headline, 1), self.stop), self._advice, gap=0))
        self._slow = QTimer(self, singleShot=True, interval=SLOW_MS)
        self._slow.timeout.connect(self._refresh)
        inquiry.posed.connect(self._slow.start)
        inquiry.changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        self.stop.setVisible(self._inquiry.running and not self._slow.isActive())
        flatness = self._inquiry.outlook.flatness
        self._advice.setVisible(flatness is not None)
        if flatness is not None:
            self.note.setText(flatness.note)

    def _take_temperature(self) -> None:
        inquiry = self._inquiry
        if (flatness := inquiry.outlook.flatness) is not None:
            settings = replace(inquiry.settings, temperature=flatness.temperature)
            inquiry.configure(inquiry.method, settings)
