"""Framed texts to choose among: findings, rescues, and the worlds that a file fits."""

from collections.abc import Sequence
from typing import NamedTuple

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QRectF, QSize, Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import (
    QAbstractButton,
    QListWidget,
    QSizePolicy,
    QStyledItemDelegate,
    QStyleOptionViewItem,
)

from raccer_explorer.paint import theme
from raccer_explorer.paint.layout import wrapped_height
from raccer_explorer.paint.pen import Pen, inset
from raccer_explorer.paint.theme import BODY, SMALL
from raccer_explorer.shell.controls import literal, magnification_of, paint_magnified, quietly

PADDING, LINE_GAP, ENTRY_GAP = 8, 2, 5
Index = QModelIndex | QPersistentModelIndex


class Entry(NamedTuple):
    """A bold text, with small print below and above it."""

    text: str
    below: str = ""
    above: str = ""
    size: int = BODY

    def lines(self) -> list[tuple[str, int, bool]]:
        """Each with its size of type, and whether it is bold."""
        lines = (self.above, SMALL, False), (self.text, self.size, True), (self.below, SMALL, False)
        return [line for line in lines if line[0]]

    def height(self, width: float) -> float:
        room = max(40.0, width - 2 * PADDING)
        heights = (wrapped_height(text, room, *kind) + LINE_GAP for text, *kind in self.lines())
        return sum(heights) + 2 * PADDING - 2 * LINE_GAP

    def draw(self, pen: Pen, area: QRectF, chosen: bool, focused: bool) -> None:
        look = pen.theme
        fill, line = (look.tint(look.accent), look.accent) if chosen else (None, look.border)
        pen.box(inset(area, 1), fill, line, 7, 2 if focused else 1)
        area = area.adjusted(PADDING, PADDING - 1, -PADDING, 0)
        for text, size, bold in self.lines():
            height = pen.paragraph(area, text, None if bold or chosen else look.muted, size, bold)
            area.setTop(area.top() + height + LINE_GAP)


class EntryList(QListWidget):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.entries: Sequence[Entry] = ()
        self.setAccessibleName(name)
        self.setStyleSheet("QListWidget { border: none; }")
        self.setResizeMode(QListWidget.ResizeMode.Adjust)
        self.setVerticalScrollMode(QListWidget.ScrollMode.ScrollPerPixel)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setItemDelegate(_EntryPainter(self))

    def show_entries(self, entries: Sequence[Entry], current: int) -> None:
        with quietly(self):
            if entries != self.entries:
                self.clear()
                self.entries = entries
                self.addItems([". ".join(line[0] for line in each.lines()) for each in entries])
            self.setCurrentRow(current)


class _EntryPainter(QStyledItemDelegate):
    def __init__(self, owner: EntryList) -> None:
        super().__init__(owner)
        self._owner = owner

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        scale, width = magnification_of(self._owner), self._owner.viewport().width()
        height = self._owner.entries[index.row()].height(width / scale)
        return QSize(width, round((height + ENTRY_GAP) * scale))

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        owner, pen, whole = self._owner, Pen(painter, theme.current()), QRectF(option.rect)
        scale, chosen = magnification_of(owner), index.row() == owner.currentRow()
        with pen.moved(whole.topLeft(), scale):
            area = QRectF(0, 0, whole.width() / scale, whole.height() / scale - ENTRY_GAP)
            owner.entries[index.row()].draw(pen, area, chosen, chosen and owner.hasFocus())


class EntryButton(QAbstractButton):
    """One entry by itself. Its owner says whether it is chosen."""

    def __init__(self) -> None:
        super().__init__(checkable=True)
        self.entry = Entry("")
        policy = QSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        policy.setHeightForWidth(True)
        self.setSizePolicy(policy)
        self.setCursor(Qt.CursorShape.PointingHandCursor)

    def show_entry(self, entry: Entry, chosen: bool) -> None:
        self.entry = entry
        self.setText(literal(entry.text))
        self.setChecked(chosen)
        self.updateGeometry()
        self.update()

    def nextCheckState(self) -> None:
        pass

    def heightForWidth(self, width: int) -> int:
        scale = magnification_of(self)
        return round(self.entry.height(width / scale) * scale)

    def sizeHint(self) -> QSize:
        return QSize(0, self.heightForWidth(self.width()))

    def paintEvent(self, event: QPaintEvent) -> None:
        chosen, focused = self.isChecked(), self.hasFocus()
        paint_magnified(self, lambda pen, area: self.entry.draw(pen, area, chosen, focused))
