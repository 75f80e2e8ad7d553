"""Random clicks, drags, keys, typing and dropped files, wherever a user could make them."""

import asyncio
import random

from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractItemView,
    QAbstractScrollArea,
    QAbstractSlider,
    QApplication,
    QComboBox,
    QDialog,
    QFileDialog,
    QGraphicsView,
    QLineEdit,
    QMenu,
    QPlainTextEdit,
    QPushButton,
    QTabBar,
    QWidget,
)
from shiboken6 import isValid

from driving import LEFT, NO_MODIFIER
from raccer.core.choices import Actions
from raccer_explorer.explain.state_card import BoardEditor
from raccer_explorer.paint.plot_view import PlotView
from raccer_explorer.shell.controls import Canvas
from raccer_explorer.shell.dialogs import ConsentDialog

KEY, CONTROL = Qt.Key, Qt.KeyboardModifier.ControlModifier
KEYS = [
    getattr(KEY, f"Key_{name}")
    for name in (
        *("Left", "Right", "Up", "Down", "Return", "Delete", "Home", "End", "Escape", "Plus"),
        *("Space", "Tab", "Comma", "Period", "PageDown", "PageUp", "F1", *"123RKBNESV"),
    )
]
SHORTCUTS = [(getattr(KEY, f"Key_{name}"), CONTROL) for name in "1111222334456781DDZZYSSEO"]
TEXTS = [
    *("", "0", "1", "2", "3", "17", "-1", "0.5", "1e999", "nan", "0,1", "0 0.1 0 0", "[3]"),
    *("return>=0", "plays=1@2", "UP UP", "<b>&{0}%s$x", "CartPole-v1", "size=4", "torque>0.5"),
    "..T.D/A.W../..W../..W../..T..",
]
PAUSES = [*[None] * 30, 0, 0.005, 0.03]
"""After None the next event comes before any paint or result, as when input has queued up."""
REPEATS = [0, 2, 6, 12]
"""How often a key that is held down repeats."""


class Monkey:
    """`pairs` are (world, agent) to open. `files` are dropped, or chosen in file dialogs."""

    def __init__(self, user, seed, folder, files, pairs, avoided=()):
        self.user, self.window, self.folder = user, user.window, folder
        self.files, self.pairs, self.avoided = files, pairs, avoided
        self.random = random.Random(seed)
        self._listed_in, self._widgets, self._of_kinds = None, [], {}
        """Listing widgets costs more than most events, so the lists are made only now and then."""
        self._repeats = []
        anywhere = {self.click: 28, self.press: 22, self.type: 4, self.pick: 3, self.drag: 5}
        self._in_dialogs = anywhere | {self.dismiss: 12}
        self._in_window = anywhere | {
            self.hover: 3,
            self.scroll: 2,
            self.draw_lake: 0.6,
            self.shortcut: 6,
            self.drag_piece: 2,
            self.interrupted_drag: 1,
            self.ask: 4,
            self.drop: 1.5,
            self.open_pair: 1,
            self.present: 0.4,
            self.wait: 0.5,
        }

    @property
    def front(self):
        return QApplication.activeModalWidget() or self.window

    async def act(self):
        """One event, and then a short pause or none. Gives the event's name."""
        front = self.front
        if self._repeats:
            widget, key = self._repeats.pop()
            if isValid(widget) and widget.isVisible() and widget.window() is front:
                self.user.press(widget, key)
                return "repeat"
            self._repeats = []
        if popup := QApplication.activePopupWidget():
            act = self.choose_from_menu if isinstance(popup, QMenu) else popup.close
        elif isinstance(front, QFileDialog):
            act = self.choose_file
        elif isinstance(front, ConsentDialog) and self.random.random() < 0.6:
            act = self.consent
        elif front is self.window and self.window.presenting and self.random.random() < 0.05:
            act = self.present
        else:
            acts = self._in_window if front is self.window else self._in_dialogs
            [act] = self.random.choices(list(acts), acts.values())
            if not front.isActiveWindow():
                front.activateWindow()
        if asyncio.iscoroutine(doing := act()):
            await doing
        if (pause := self.random.choice(PAUSES)) is not None:
            await asyncio.sleep(pause)
        return act.__name__

    def _any(self, *kinds):
        front = self.front
        if front is not self._listed_in or self.random.random() < 0.05:
            self._listed_in, self._widgets = front, front.findChildren(QWidget)
            self._of_kinds = {}
        if kinds not in self._of_kinds:
            self._of_kinds[kinds] = [each for each in self._widgets if isinstance(each, kinds)]
        widgets = self._of_kinds[kinds]
        self.random.shuffle(widgets)
        usable = (
            widget
            for widget in widgets
            if isValid(widget)
            and widget.isVisible()
            and widget.isEnabled()
            and widget.window() is front
            and not (isinstance(widget, QAbstractButton) and widget.text() in self.avoided)
        )
        return next(usable, None)

    def _surface(self, *kinds):
        """What takes the pointer: of a list or a plot, that is its viewport."""
        widget = self._any(*kinds, Canvas, QGraphicsView)
        return widget.viewport() if isinstance(widget, QAbstractScrollArea) else widget

    def _spot(self, widget):
        return QPoint(*(self.random.randrange(max(1, side)) for side in widget.size().toTuple()))

    def click(self):
        widget = self._surface(QAbstractButton, QAbstractSlider, QTabBar, QAbstractItemView)
        if isinstance(widget, QPushButton) and widget.menu():
            # A click would wait in Qt's own loop until the menu is closed.
            widget.menu().popup(widget.mapToGlobal(QPoint()))
        elif widget is not None:
            click = QTest.mouseDClick if self.random.random() < 0.05 else QTest.mouseClick
            click(widget, LEFT, NO_MODIFIER, self._spot(widget))

    def hover(self):
        if widget := self._surface():
            self.user.hover(widget, self._spot(widget))

    def scroll(self):
        if widget := self._surface():
            at, turn = QPointF(self._spot(widget)), QPoint(0, self.random.choice([-960, 120, 960]))
            still = Qt.MouseButton.NoButton, NO_MODIFIER, Qt.ScrollPhase.NoScrollPhase, False
            QApplication.sendEvent(widget, QWheelEvent(at, at, QPoint(), turn, *still))

    def draw_lake(self):
        self.window.opener.draw_lake()

    def drag(self):
        if widget := self._surface(QAbstractSlider):
            self.user.drag(widget, *(self._spot(widget) for _ in range(3)))

    async def drag_piece(self):
        """Slowly enough that answers arrive, and worlds finish loading, on the way."""
        board, stage = self._any(BoardEditor), self.user.stage
        if board is None or not hasattr(stage.world, "pieces"):
            return
        cell, _ = self.random.choice(list(stage.world.pieces(stage.state)))
        QTest.mousePress(board, LEFT, NO_MODIFIER, board.cell_centre(cell).toPoint())
        for _ in range(3):
            QTest.mouseMove(board, spot := self._spot(board))
            await asyncio.sleep(self.random.choice([0, 0.005, 0.05]))
        QTest.mouseRelease(board, LEFT, NO_MODIFIER, spot)

    async def interrupted_drag(self):
        """The other hand presses a key, or a world arrives, while the button is down."""
        if widget := self._surface():
            QTest.mousePress(widget, LEFT, NO_MODIFIER, self._spot(widget))
            self.random.choice([self.shortcut, self.press, self.open_pair])()
            await asyncio.sleep(self.random.choice([0, 0.08]))
            if isValid(widget):
                QTest.mouseMove(widget, spot := self._spot(widget))
                QTest.mouseRelease(widget, LEFT, NO_MODIFIER, spot)

    def press(self):
        widget = self._any(QAbstractSlider, QTabBar, QAbstractItemView, Canvas, PlotView)
        widget = widget or self.front
        self.user.press(widget, key := self.random.choice(KEYS))
        if not isinstance(widget, QTabBar):
            self._repeats = [(widget, key)] * self.random.choice(REPEATS)

    def shortcut(self):
        self.user.press(self.window, *self.random.choice(SHORTCUTS))

    def present(self):
        self.user.press(self.window, KEY.Key_F5)

    def type(self):
        if field := self._any(QLineEdit, QPlainTextEdit):
            field.setFocus()
            field.selectAll()
            self.user.press(field, KEY.Key_Delete)
            QTest.keyClicks(field, self.random.choice(TEXTS))
            if isValid(field):
                self.user.press(field, self.random.choice([KEY.Key_Return, KEY.Key_Tab]))

    def pick(self):
        if (box := self._any(QComboBox)) and box.count():
            text = box.itemText(self.random.randrange(box.count()))
            if text and text not in self.avoided:
                self.user.pick(box, text)

    def choose_from_menu(self):
        menu = QApplication.activePopupWidget()
        if actions := [each for each in menu.actions() if each.isEnabled() and each.text()]:
            menu.setActiveAction(self.random.choice(actions))
            self.user.press(menu, KEY.Key_Return)
        else:
            menu.close()

    def _any_file(self):
        saved = sorted(self.folder.glob("saved-*.json"))
        return self.random.choice(self.random.choice([self.files, saved or self.files]))

    def choose_file(self):
        dialog = self.front
        if dialog.acceptMode() == QFileDialog.AcceptMode.AcceptSave:
            name = f"saved-{self.random.randrange(12)}.{dialog.defaultSuffix() or 'json'}"
            path = self.folder / name
        elif dialog.fileMode() == QFileDialog.FileMode.Directory:
            (path := self.folder / "folder").mkdir(exist_ok=True)
        else:
            path = self._any_file()
        dialog.setOption(QFileDialog.Option.DontConfirmOverwrite)
        dialog.setFocus()
        dialog.selectFile(str(path))
        dialog.accept()
        if isValid(dialog) and dialog.isVisible():
            dialog.reject()

    def consent(self):
        self.user.click(self.front.run)

    def dismiss(self):
        self.user.press(self.front, KEY.Key_Escape)

    def drop(self):
        self.user.drop(*(self._any_file() for _ in range(self.random.choice([1, 1, 1, 2]))))

    def open_pair(self):
        """Chance alone would seldom get through the three dialogs that lead to this."""
        world, agent = self.random.choice(self.pairs)
        opener = self.window.opener
        opener.choose_world(
            world, {}, then=lambda: opener.choose_agent(agent, opener.ask_something)
        )

    def ask(self):
        choices = self.user.stage.world.choices
        if isinstance(choices, Actions):
            self.user.inquiry.set_target(self.random.randrange(len(choices.names)))
        else:
            self.user.inquiry.set_target(f"{self.random.choice(choices.parts)}>0")
        self.user.inquiry.ask(instant=self.random.random() < 0.7)

    async def wait(self):
        await asyncio.sleep(0.25)

    def close_dialogs(self):
        while popup := QApplication.activePopupWidget():
            popup.close()
        for dialog in self.window.findChildren(QDialog):
            if isValid(dialog) and dialog.isVisible():
                dialog.reject()
