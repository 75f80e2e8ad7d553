"""Messages at the foot of the window."""

from collections.abc import Callable
from typing import NamedTuple

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QFrame, QWidget

from raccer_explorer.shell.controls import (
    GAP,
    button,
    label,
    row,
    with_role,
)

NOTICE_MS = 6_000
MAX_CHARACTERS = 600


class Remedy(NamedTuple):
    """A button beside a message."""

    title: str
    act: Callable[[], object]


class Notice(QFrame):
    """In a strip of its own at the foot of its parent, so that it covers nothing."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.text = label(wrap=True)
        self.text.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.details = ""
        self._remedy: Remedy | None = None
        self.remedy = button("", lambda: self._remedy and self._remedy.act())
        self.close_button = button("Close", self.dismiss)
        self._timer = QTimer(self, singleShot=True, interval=NOTICE_MS)
        self._timer.timeout.connect(self.dismiss)
        self.setObjectName("banner")
        layout = row((self.text, 1), self.remedy, self.close_button)
        layout.setContentsMargins(14, 4, 6, 4)
        self.setLayout(layout)
        self.hide()

    def say(
        self, message: str, bad: bool = False, details: str = "", remedy: Remedy | None = None
    ) -> None:
        """It stays if it is `bad` or has a `remedy`. `details` are for a bug report."""
        self.text.setText(message[:MAX_CHARACTERS] + "…" * (len(message) > MAX_CHARACTERS))
        self.details = details
        if copied := details or message * (len(message) > MAX_CHARACTERS):
            copy = Remedy("Copy details", lambda: QGuiApplication.clipboard().setText(copied))
            remedy = remedy or copy
        self._remedy = remedy
        self.remedy.setText(remedy.title if remedy else "")
        self.remedy.setVisible(remedy is not None)
        with_role(self, "bad" if bad else "")
        self._timer.stop()
        if not (bad or remedy):
            self._timer.start()
        self.show()
        self.settle()

    def dismiss(self) -> None:
        self.hide()
        self.settle()

    def withdraw(self) -> None:
        """The message is out of date. A fault's stays, so that its details can be copied."""
        if not self.details:
            self.dismiss()

    def settle(self) -> None:
        parent, layout = self.parentWidget(), self.layout()
        assert parent is not None and layout is not None
        width = parent.width() - 2 * GAP
        layout.invalidate()
        height = max(40, self.heightForWidth(width))
        self.setGeometry(GAP, parent.height() - height - GAP, width, height)
        parent.setContentsMargins(0, 0, 0, 0 if self.isHidden() else height + GAP)
        self.raise_()
