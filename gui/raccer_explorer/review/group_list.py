"""Failures grouped by their rescue: an entry for all, then a sentence for each group."""

from collections.abc import Sequence

from PySide6.QtCore import QEvent, QRect, QSize, Qt
from PySide6.QtGui import QFontMetrics, QResizeEvent
from PySide6.QtWidgets import QListWidget, QSizePolicy

from raccer_explorer.shell.controls import quietly

ALL = "All episodes"
PADDING = QSize(16, 11)
MOST_SHARE = 0.3
"""Of its card's height."""


class GroupList(QListWidget):
    def __init__(self) -> None:
        super().__init__()
        self.sentences: Sequence[str] = ()
        self.setAccessibleName("Failures, grouped by their rescue")
        self.setWordWrap(True)
        self.setTextElideMode(Qt.TextElideMode.ElideNone)
        self.setResizeMode(QListWidget.ResizeMode.Adjust)
        self.setVerticalScrollMode(QListWidget.ScrollMode.ScrollPerPixel)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.setStyleSheet("QListWidget { border-radius: 6px; }")

    def show_groups(self, sentences: Sequence[str], current: int | None) -> None:
        with quietly(self):
            if sentences != self.sentences:
                self.sentences = sentences
                self.clear()
                self.addItems([ALL, *sentences])
                self._fit_rows()
            self.setAutoScroll(False)
            self.setCurrentRow(0 if current is None else current + 1)
            self.setAutoScroll(True)

    def _fit_rows(self) -> None:
        """Qt's own heights leave out the style's padding, and then a last line is not drawn."""
        room = QRect(0, 0, max(1, self.viewport().width() - PADDING.width()), 10_000)
        for row in range(self.count()):
            font = self.font()
            font.setBold(row == 1)
            item, wrap = self.item(row), Qt.TextFlag.TextWordWrap
            item.setFont(font)
            height = QFontMetrics(font).boundingRect(room, wrap, item.text()).height()
            item.setSizeHint(QSize(room.width(), height + PADDING.height()))
        self.updateGeometry()

    def sizeHint(self) -> QSize:
        rows = sum(self.item(row).sizeHint().height() for row in range(self.count()))
        card = self.parentWidget()
        return QSize(0, min(rows + 4, round(MOST_SHARE * card.height()) if card else rows))

    def minimumSizeHint(self) -> QSize:
        return QSize(0, 0)

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.FontChange:
            self._fit_rows()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        if event.size().width() != event.oldSize().width():
            self._fit_rows()
