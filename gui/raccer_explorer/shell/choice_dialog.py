"""Dialogs that ask before a file is used: which of several things, and whether code may run."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QRectF, QSize, Qt
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import (
    QListWidget,
    QListWidgetItem,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QWidget,
)

from raccer_explorer.paint import theme
from raccer_explorer.paint.pen import Pen, text_height
from raccer_explorer.shell.controls import Item, button, fix_size, label, magnification_of, tip
from raccer_explorer.shell.dialogs import Dialog

WIDTH, LIST_HEIGHT, PADDING = 560, 320, 10
_REASON = Qt.ItemDataRole.AccessibleDescriptionRole
_Index = QModelIndex | QPersistentModelIndex


class Choice(NamedTuple):
    title: str
    reason: str
    take: Callable[[], object]


def _row_height(reason: str) -> float:
    return 32 + text_height(reason, WIDTH - 2 * PADDING - 24, theme.SMALL)


class _TwoLines(QStyledItemDelegate):
    def __init__(self, view: QWidget) -> None:
        super().__init__(view)
        self._view = view

    def sizeHint(self, option: QStyleOptionViewItem, index: _Index) -> QSize:
        return QSize(1, round(_row_height(index.data(_REASON)) * magnification_of(self._view)))

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: _Index) -> None:
        pen, scale = Pen(painter, theme.current()), magnification_of(self._view)
        whole, accent = QRectF(option.rect), pen.theme.accent
        with pen.moved(whole.topLeft(), scale):
            area = QRectF(2, 2, whole.width() / scale - 4, whole.height() / scale - 4)
            selected = bool(option.state & QStyle.StateFlag.State_Selected)
            if selected:
                pen.box(area, pen.theme.tint(accent), accent, 7)
            title = QRectF(PADDING, 6, area.width() - 2 * PADDING, 20)
            pen.text(title, index.data(), accent if selected else None, bold=True)
            reason = QRectF(PADDING, 26, title.width(), area.height() - 22)
            pen.paragraph(reason, index.data(_REASON), pen.theme.muted, theme.SMALL)


class ChoiceDialog(Dialog):
    """A list with the best first and selected, so that Enter takes it."""

    def __init__(
        self, parent: QWidget, title: str, verb: str, extras: tuple[Item, ...] = ()
    ) -> None:
        super().__init__(parent, "Open")
        self.choices: list[Choice] = []
        self.list, self.lead = QListWidget(), label(role="muted", wrap=True)
        self.list.setAccessibleName(title)
        self.list.setStyleSheet("QListWidget { border: none; }")
        self.list.setItemDelegate(_TwoLines(self.list))
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.itemDoubleClicked.connect(self._take)
        fix_size(self.list, WIDTH)
        self.take = button(verb, self._take, "primary")
        self.lay_out(
            label(title, "title", wrap=True), self.lead, self.list, main=self.take, extras=extras
        )

    def offer(self, lead: str, choices: Sequence[Choice]) -> None:
        """A choice that the user has moved to stays selected."""
        row = self.list.currentRow()
        picked = self.choices[row].title if row > 0 else None
        self.choices = list(choices)
        self.lead.setText(lead)
        self.lead.setVisible(bool(lead))
        self.list.clear()
        for choice in choices:
            item = QListWidgetItem(choice.title, self.list)
            item.setData(_REASON, choice.reason)
            item.setToolTip(tip(choice.title))
        titles = [choice.title for choice in choices]
        self.list.setCurrentRow(titles.index(picked) if picked in titles else 0)
        height = min(LIST_HEIGHT, sum(_row_height(choice.reason) for choice in choices) + 6)
        self.list.setFixedHeight(round(height * magnification_of(self)))
        self.list.setVisible(bool(choices))
        self.take.setEnabled(bool(choices))
        self.list.setFocus()

    def _take(self) -> None:
        if self.choices:
            self.choices[self.list.currentRow()].take()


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
        warning = (
            "The code will run on this computer, and can do whatever you can. Run it only if you "
            "wrote it or trust its author."
        )
        self.code = label("\n".join(name[:300] for name in code[:8]), "title", wrap=True)
        if len(code) > 8:
            self.code.setText(f"{self.code.text()}\nand {len(code) - 8} more")
        self.run = button("Run the code", lambda: self._answer(run), "primary")
        self.without = button("Open without running", lambda: self._answer(without))
        texts = label(lead, wrap=True), self.code, label(warning, "muted", wrap=True)
        # Left out of the layout, the button would have no parent, and keep the dialog alive.
        self.lay_out(*texts, main=self.run, extras=(self.without,))
        self.without.setVisible(without is not None)
        self.run.setDefault(False)
        (self.without if without else self.close_button).setFocus()
        self.setMinimumWidth(round(480 * magnification_of(self)))

    def _answer(self, act: Callable[[], object] | None) -> None:
        self.accept()
        if act is not None:
            act()
