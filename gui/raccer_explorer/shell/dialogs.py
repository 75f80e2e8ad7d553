"""Dialogs and messages. None blocks, since `exec()` would stop every job for good."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import QEvent, Qt, QTimer
from PySide6.QtGui import QDropEvent, QGuiApplication
from PySide6.QtWidgets import (
    QDialog,
    QFileDialog,
    QFrame,
    QPushButton,
    QWidget,
)

from raccer.core.errors import InputError
from raccer_explorer.shell.controls import (
    GAP,
    Item,
    NextStep,
    button,
    column,
    fix_size,
    label,
    magnification_of,
    row,
    with_role,
)
from raccer_explorer.shell.entries import ENTRY_GAP, Entry, EntryList


def choose_file(
    parent: QWidget,
    title: str,
    kinds: str,
    then: Callable[[Path], object],
    save_as: str | None = None,
    folder: Path | None = None,
) -> None:
    """`kinds` is a Qt name filter. `save_as` is the name to propose for a new file."""
    dialog = _file_dialog(parent, title, kinds)
    if folder is not None:
        dialog.setDirectory(str(folder))
    if save_as is None:
        dialog.setFileMode(QFileDialog.FileMode.ExistingFile)
    else:
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setDefaultSuffix(Path(save_as).suffix)
        dialog.selectFile(save_as)
    dialog.fileSelected.connect(lambda name: then(Path(name)))
    dialog.open()


def choose_files(
    parent: QWidget, title: str, kinds: str, then: Callable[[list[Path]], object]
) -> None:
    dialog = _file_dialog(parent, title, kinds)
    dialog.setFileMode(QFileDialog.FileMode.ExistingFiles)
    dialog.filesSelected.connect(lambda names: then([Path(name) for name in names]))
    dialog.open()


def choose_folder(parent: QWidget, title: str, then: Callable[[Path], object]) -> None:
    dialog = _file_dialog(parent, title, "")
    dialog.setFileMode(QFileDialog.FileMode.Directory)
    dialog.fileSelected.connect(lambda name: then(Path(name)))
    dialog.open()


def dropped_paths(event: QDropEvent) -> list[Path]:
    return [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]


def _file_dialog(parent: QWidget, title: str, kinds: str) -> QFileDialog:
    dialog = QFileDialog(parent, title, "", kinds)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    return dialog


class Dialog(QDialog):
    """Content above a line for errors, a Close button and a main one."""

    def __init__(self, parent: QWidget, title: str) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.message = label(role="bad", wrap=True)
        self.message.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.close_button = button("Close", self.reject)

    def main_button(self, text: str, act: Callable[[], object]) -> QPushButton:
        """Bad input that `act` raises shows in the dialog."""

        def attempt() -> None:
            try:
                act()
            except InputError as error:
                self.show_error(error)

        return button(text, attempt, "primary")

    def lay_out(
        self, *items: Item, main: QPushButton, extras: tuple[Item, ...] = (), width: int = 0
    ) -> None:
        self.setMinimumWidth(round(width * magnification_of(self)))
        main.setDefault(True)
        buttons = row(*extras, None, *dict.fromkeys([self.close_button, main]))
        layout = column(*items, self.message, buttons, gap=10)
        layout.setContentsMargins(16, 14, 16, 14)
        self.setLayout(layout)

    def event(self, event: QEvent) -> bool:
        layout = self.layout() if event.type() == QEvent.Type.LayoutRequest else None
        if layout is not None and self.isVisible():
            # Qt does not grow a window for text that wraps, and squeezes the fields instead.
            self.resize(self.width(), max(self.height(), layout.heightForWidth(self.width())))
        return super().event(event)

    def wait(self, text: str) -> None:
        with_role(self.message, "muted").setText(text)

    def show_error(self, error: Exception) -> None:
        """Bad input shows here. Anything else is a fault, for the window to report."""
        with_role(self.message, "bad").setText(str(error))
        if not isinstance(error, InputError):
            raise error


WIDTH, LIST_HEIGHT = 560, 340
CODE_WARNING = (
    "The code will run on this computer, and can do whatever you can. Run it only if you wrote it "
    "or trust its author."
)


class Choice(NamedTuple):
    title: str
    reason: str
    take: Callable[[], object]


class ChoiceDialog(Dialog):
    """A list with the best first and selected, so that Enter takes it."""

    def __init__(
        self, parent: QWidget, title: str, verb: str, extras: tuple[Item, ...] = (), *below: Item
    ) -> None:
        super().__init__(parent, "Open")
        self.choices: list[Choice] = []
        self._limit = LIST_HEIGHT
        self.list, self.lead = EntryList(title), label(role="muted", wrap=True)
        fix_size(self.list, WIDTH)
        self.take = self.main_button(verb, lambda: self.choices[self.list.currentRow()].take())
        self.list.itemDoubleClicked.connect(self._take_as_enter_would)
        heading = label(title, "title", wrap=True)
        self.lay_out(heading, self.lead, self.list, *below, main=self.take, extras=extras)

    def offer(self, lead: str, choices: Sequence[Choice]) -> None:
        """A choice that the user has moved to stays selected."""
        row = self.list.currentRow()
        picked = self.choices[row].title if row > 0 else None
        self.choices = list(choices)
        self.lead.setText(lead)
        self.lead.setVisible(bool(lead))
        titles = [choice.title for choice in choices]
        entries = [Entry(choice.title, choice.reason) for choice in choices]
        self.list.show_entries(entries, titles.index(picked) if picked in titles else 0)
        self.limit_list(self._limit)
        self.list.setVisible(bool(choices))
        self.take.setEnabled(bool(choices))
        self.list.setFocus()

    def limit_list(self, limit: int) -> None:
        self._limit = limit
        height = min(limit, sum(each.height(WIDTH) + ENTRY_GAP for each in self.list.entries) + 6)
        self.list.setFixedHeight(round(height * magnification_of(self)))

    def _take_as_enter_would(self) -> None:
        """Neither Enter nor a double click presses a button that runs code."""
        if self.take.isDefault():
            self.take.click()


class ConsentDialog(Dialog):
    """Enter never runs the code: that takes a click on its own button."""

    def __init__(
        self,
        parent: QWidget,
        lead: str,
        code: Sequence[str],
        run: Callable[[], object],
        without: Callable[[], object] | None = None,
    ) -> None:
        super().__init__(parent, "Run Python code?")
        self.code = label("\n".join(name[:300] for name in code[:8]), "title", wrap=True)
        if len(code) > 8:
            self.code.setText(f"{self.code.text()}\nand {len(code) - 8} more")
        self.run = button("Run the code", lambda: self._answer(run), "primary")
        self.without = button("Open without running", lambda: self._answer(without))
        texts = label(lead, wrap=True), self.code, label(CODE_WARNING, "muted", wrap=True)
        # Left out of the layout, the button would have no parent, and keep the dialog alive.
        self.lay_out(*texts, main=self.run, extras=(self.without,), width=480)
        self.without.setVisible(without is not None)
        self.run.setDefault(False)
        (self.without if without else self.close_button).setFocus()

    def _answer(self, act: Callable[[], object] | None) -> None:
        self.accept()
        if act is not None:
            act()


NOTICE_MS = 6_000
MAX_CHARACTERS = 600


class Notice(QFrame):
    """In a strip of its own at the foot of its parent, so that it covers nothing."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.text = label(wrap=True)
        self.text.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.details = ""
        self._remedy: NextStep | None = None
        self.remedy = button("", lambda: self._remedy and self._remedy.take())
        self.close_button = button("Close", self.dismiss)
        self._timer = QTimer(self, singleShot=True, interval=NOTICE_MS)
        self._timer.timeout.connect(self.dismiss)
        self.setObjectName("banner")
        layout = row((self.text, 1), self.remedy, self.close_button)
        layout.setContentsMargins(14, 4, 6, 4)
        self.setLayout(layout)
        self.hide()

    def say(
        self, message: str, bad: bool = False, details: str = "", remedy: NextStep | None = None
    ) -> None:
        """It stays if it is `bad` or has a `remedy`. `details` are for a bug report."""
        self.text.setText(message[:MAX_CHARACTERS] + "…" * (len(message) > MAX_CHARACTERS))
        self.details = details
        if copied := details or message * (len(message) > MAX_CHARACTERS):
            copy = NextStep("Copy details", lambda: QGuiApplication.clipboard().setText(copied))
            remedy = remedy or copy
        self._remedy = remedy
        self.remedy.setText(remedy.text if remedy else "")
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
