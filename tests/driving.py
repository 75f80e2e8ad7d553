"""Real clicks and keys for the window's tests."""

import asyncio
import faulthandler
import sys
import time

from PySide6.QtCore import QMimeData, QPoint, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QFileDialog

from raccer_explorer.paint.pictures import PICTURES

LEFT, NO_MODIFIER = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier


class User:
    def __init__(self, window, faults):
        self.window, self.app, self.faults = window, window.app, faults
        self.stage, self.inquiry = window.app.stage, window.inquiry

    async def until(self, condition, seconds=90):
        deadline = time.monotonic() + seconds
        while not condition():
            if time.monotonic() > deadline:
                faulthandler.dump_traceback(sys.__stderr__)  # Shows what each job is waiting for.
                raise AssertionError(f"gave up waiting; {self.message or self.faults}")
            await asyncio.sleep(0.005)

    async def idle(self):
        """Until no job runs and the search has played to its end."""
        await self.until(
            lambda: not (self.app.jobs.busy() or self.inquiry.playback.playing or PICTURES.busy)
        )

    @property
    def message(self):
        notice = self.window.notice
        return notice.text.text() if notice.isVisible() else ""

    def click(self, widget, point=None, button=LEFT):
        assert widget.isVisible()
        at = widget.rect().center() if point is None else QPointF(point).toPoint()
        QTest.mouseClick(widget, button, NO_MODIFIER, at)

    def go_to(self, workspace):
        """By its tab, or by its entry under More."""
        tabs = self.window.tabs
        if workspace in tabs:
            self.click(tabs[workspace])
        else:
            (menu := tabs["More"].menu()).popup(tabs["More"].mapToGlobal(QPoint()))
            menu.setActiveAction(next(each for each in menu.actions() if each.text() == workspace))
            self.press(menu, Qt.Key.Key_Return)
        return self.window.workspace

    def drag(self, widget, *points):
        first, *rest = (QPointF(point).toPoint() for point in points)
        QTest.mousePress(widget, LEFT, NO_MODIFIER, first)
        for point in rest:
            QTest.mouseMove(widget, point)
        QTest.mouseRelease(widget, LEFT, NO_MODIFIER, rest[-1])

    def hover(self, widget, point):
        QTest.mouseMove(widget, QPointF(point).toPoint())

    def press(self, widget, key, modifiers=NO_MODIFIER):
        QTest.keyClick(widget, key, modifiers)

    def type(self, field, text):
        field.window().activateWindow()
        QApplication.processEvents()
        field.setFocus()
        field.selectAll()
        QTest.keyClicks(field, text)
        QTest.keyClick(field, Qt.Key.Key_Tab)

    def pick(self, box, text):
        """An entry of a drop-down list, by the start of its text."""
        place = box.findText(text, Qt.MatchFlag.MatchStartsWith)
        assert place >= 0, [box.itemText(each) for each in range(box.count())]
        box.showPopup()
        box.view().setCurrentIndex(box.model().index(place, 0))
        QTest.keyClick(box.view(), Qt.Key.Key_Return)

    def dialog(self, kind):
        [found] = [each for each in self.window.findChildren(kind) if each.isVisible()]
        return found

    async def opened(self, kind):
        """A dialog that a job is about to open."""
        await self.until(lambda: any(each.isVisible() for each in self.window.findChildren(kind)))
        return self.dialog(kind)

    def drop(self, *paths):
        data = QMimeData()
        data.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
        copying = Qt.DropAction.CopyAction
        self.window.dropEvent(QDropEvent(QPointF(), copying, data, LEFT, NO_MODIFIER))

    def save(self, path):
        """What is in Explain, without the file dialog."""
        self.window.documents.save(path, self.window.documents.document())

    def choose_file(self, path):
        """In the file dialog that is open."""
        dialog = self.dialog(QFileDialog)
        dialog.setOption(QFileDialog.Option.DontConfirmOverwrite)
        dialog.setFocus()
        dialog.selectFile(str(path))
        dialog.accept()
