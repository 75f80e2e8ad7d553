"""Messages, and the captions of a demo."""

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QFrame, QWidget

from raccer_explorer.controls import Item, button, fix_size, label, magnification_of, row, with_role

NOTICE_MS = 6_000
MAX_CHARACTERS = 600


class _Banner(QFrame):
    def lay_out(self, *items: Item) -> None:
        self.setObjectName("banner")
        layout = row(*items)
        layout.setContentsMargins(14, 6, 8, 6)
        self.setLayout(layout)
        self.hide()


class Notice(_Banner):
    """Floats over the foot of its parent. Good news fades; the rest stays until it is closed."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.text, self.details = label(wrap=True), ""
        self.text.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.copy = button(
            "Copy details", lambda: QGuiApplication.clipboard().setText(self.details)
        )
        self._timer = QTimer(self, singleShot=True, interval=NOTICE_MS)
        self._timer.timeout.connect(self.hide)
        self.lay_out((self.text, 1), self.copy, button("Close", self.hide))

    def say(self, message: str, bad: bool = False, details: str = "") -> None:
        shortened = message[:MAX_CHARACTERS] + "…" * (len(message) > MAX_CHARACTERS)
        self.text.setText(shortened)
        self.details = details
        self.copy.setVisible(bool(details))
        with_role(self, "bad" if bad else "")
        self._timer.stop()
        if not bad:
            self._timer.start()
        self.show()
        self.settle()

    def withdraw(self) -> None:
        """The message is out of date. A fault's stays, so that its details can be copied."""
        if not self.details:
            self.hide()

    def settle(self) -> None:
        parent = self.parentWidget()
        assert parent is not None
        wanted = self.text.fontMetrics().horizontalAdvance(self.text.text())
        scale = magnification_of(self)
        wanted += round((130 + 120 * bool(self.details)) * scale)
        width = min(wanted, round(820 * scale), parent.width() - 40)
        height = max(44, self.heightForWidth(width))
        self.setGeometry(
            (parent.width() - width) // 2, parent.height() - height - 16, width, height
        )
        self.raise_()


class DemoBar(_Banner):
    moved = Signal(int)
    ended = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.place, self.caption = label(role="muted", wrap=True), label(wrap=True)
        fix_size(self.place, 170)
        self.back = button("Back", lambda: self.moved.emit(-1))
        self.next = button("Next", lambda: self.moved.emit(1), "primary")
        self.setMinimumHeight(52)
        self.lay_out(
            self.place, (self.caption, 1), self.back, self.next, button("End", self.ended.emit)
        )

    def show_step(self, title: str, number: int, count: int, caption: str) -> None:
        self.place.setText(f"{title}\n{number} of {count}")
        self.caption.setText(caption)
        self.back.setEnabled(number > 1)
        self.next.setText("Next" if number < count else "Finish")
        self.show()
