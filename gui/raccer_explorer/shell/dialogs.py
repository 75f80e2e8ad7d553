"""Dialogs that never block: `exec()` would stop every background task for good."""

from collections.abc import Callable
from pathlib import Path
from typing import ParamSpec

from PySide6.QtCore import QEvent, Qt
from PySide6.QtWidgets import QDialog, QFileDialog, QPushButton, QWidget
from shiboken6 import isValid

from raccer.core.errors import InputError
from raccer_explorer.shell.controls import Item, button, column, label, row, with_role

P = ParamSpec("P")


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

    def lay_out(self, *items: Item, main: QPushButton, extras: tuple[Item, ...] = ()) -> None:
        main.setDefault(True)
        buttons = row(*extras, None, self.close_button, main)
        layout = column(*items, self.message, buttons, gap=10)
        layout.setContentsMargins(16, 14, 16, 14)
        self.setLayout(layout)

    def event(self, event: QEvent) -> bool:
        layout = self.layout() if event.type() == QEvent.Type.LayoutRequest else None
        if layout is not None and self.isVisible():
            # Qt does not grow a window for text that wraps, and squeezes the fields instead.
            self.resize(self.width(), max(self.height(), layout.heightForWidth(self.width())))
        return super().event(event)

    def unless_closed(self, act: Callable[P, object]) -> Callable[P, None]:
        """For a job that may outlast the dialog."""

        def guarded(*arguments: P.args, **keywords: P.kwargs) -> None:
            if isValid(self) and self.isVisible():
                act(*arguments, **keywords)

        return guarded

    def wait(self, text: str) -> None:
        with_role(self.message, "muted").setText(text)

    def endings(self) -> tuple[Callable[[], None], Callable[[Exception], None]]:
        """For a job that closes the dialog when it succeeds, and shows its error when it fails."""
        return self.unless_closed(self.accept), self.unless_closed(self.show_error)

    def show_error(self, error: Exception) -> None:
        """Bad input shows here. Anything else is a fault, for the window to report."""
        with_role(self.message, "bad").setText(str(error))
        if not isinstance(error, InputError):
            raise error
