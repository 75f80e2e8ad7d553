"""The open demo's page on a screen: in Present, and in the editor, where its words can be typed."""

from PySide6.QtCore import QEvent, QObject, QRect, QRectF, Qt
from PySide6.QtGui import QKeyEvent, QMouseEvent, QResizeEvent, QTextCursor
from PySide6.QtWidgets import QLineEdit, QPlainTextEdit, QWidget

from raccer.documents.demos import LONGEST_CAPTION, LONGEST_TITLE, Claims, as_typed
from raccer_explorer.demos.model import OpenDemo
from raccer_explorer.demos.preparing import Preparer
from raccer_explorer.paint import theme
from raccer_explorer.paint.layout import (
    CAPTION_TYPE,
    TITLE_TYPE,
    Moment,
    Words,
    draw_slide,
    frames_in,
    message_slide,
)
from raccer_explorer.paint.pen import Pen
from raccer_explorer.shell.controls import quietly
from raccer_explorer.shell.playhead import SlideView, turn_of

NO_PAGES = message_slide(
    "This demo has no pages yet",
    "In any other workspace, Add page (Ctrl+D) captures what is on screen.",
)
NO_CAPTION = "Click here to write a caption."
_KEY = Qt.Key


class DemoShow(SlideView):
    """A clicker turns its pages."""

    def __init__(self, opened: OpenDemo, preparer: Preparer) -> None:
        super().__init__()
        self._opened, self._preparer = opened, preparer
        self._shown: object = None
        opened.changed.connect(self._follow)
        preparer.changed.connect(self._follow)

    def showEvent(self, event: object) -> None:
        self._shown = None
        self._follow()

    def _foot(self) -> str:
        opened = self._opened
        place = f"{opened.demo.title} · {opened.place + 1} of {len(opened.demo.pages)}"
        if opened.past_end:
            return f"That was the last page. ← goes back, and Esc leaves.      {place}"
        return place if opened.place else f"Space or → turns the page. Esc leaves.      {place}"

    def _follow(self) -> None:
        if not self.isVisible():
            return
        self._preparer.go_on()
        page, place = self._opened.page, self._opened.place
        if page is None:
            self._shown = None
            self.show_slide(NO_PAGES)
            self.show_words(Words())
            return
        prepared = self._preparer.prepared(place)
        if (shown := (place, prepared.slide, page.step, page.playing)) != self._shown:
            self._shown = shown
            self.show_slide(prepared.slide, page.step, page.playing)
        self.show_words(prepared.words(page, self._foot()))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._opened.turn(1 if event.button() == Qt.MouseButton.LeftButton else -1)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        opened = self._opened
        if direction := turn_of(event):
            opened.turn(direction)
        elif event.key() in (_KEY.Key_Home, _KEY.Key_End):
            opened.go_to(0 if event.key() == _KEY.Key_Home else len(opened.demo.pages) - 1)
        else:
            super().keyPressEvent(event)


class PageEditor(DemoShow):
    """A click on the title or the caption, or Enter, opens a field in its place."""

    def __init__(self, opened: OpenDemo, preparer: Preparer) -> None:
        super().__init__(opened, preparer)
        self.title_field = QLineEdit(self, maxLength=LONGEST_TITLE)
        self.caption_field = QPlainTextEdit(self, tabChangesFocus=True)
        self.caption_field.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.caption_field.document().setDocumentMargin(2)
        self._editing = 0
        for field, name in ((self.title_field, "Title"), (self.caption_field, "Caption")):
            field.setAccessibleName(name)
            field.installEventFilter(self)
            field.hide()
        self.title_field.textEdited.connect(lambda title: opened.change(title=title))
        self.caption_field.textChanged.connect(self._write_caption)
        opened.changed.connect(self._close_outdated)

    def _foot(self) -> str:
        return ""

    def draw(self, pen: Pen, area: QRectF) -> None:
        frame, words = area, self.words
        pen.box(frame.adjusted(0.5, 0.5, -0.5, -0.5), pen.theme.card, pen.theme.border, 9)
        invites = self._opened.page is not None and not self._opened.page.caption
        shown = words._replace(caption=" ") if invites else words
        draw_slide(pen, frame, self.slide, shown, Moment(self.position, self.playing))
        if invites:
            frames = frames_in(frame, shown)
            with pen.moved(frame.topLeft(), frames.scale):
                pen.paragraph(frames.caption, NO_CAPTION, pen.theme.muted, CAPTION_TYPE)

    def field_areas(self) -> tuple[QRect, QRect]:
        """Of the title and the caption, in the widget's pixels."""
        frame = self.area()
        frames = frames_in(frame, self.words)

        def placed(part: QRectF) -> QRect:
            corner = (frame.topLeft() + part.topLeft() * frames.scale) * self.magnification
            return QRectF(corner, part.size() * frames.scale * self.magnification).toRect()

        return placed(frames.title.adjusted(-6, 0, 6, 0)), placed(
            frames.caption.adjusted(-6, 0, 6, 7)
        )

    def edit_words(self, title: bool = False) -> None:
        if (page := self._opened.page) is None:
            return
        if self.caption_field.isHidden():
            self._editing = self._opened.place
            self.title_field.setText(page.title)
            self.title_field.setPlaceholderText(self.slide.title or "Title")
            with quietly(self.caption_field):
                self.caption_field.setPlainText(page.caption)
            self.caption_field.moveCursor(QTextCursor.MoveOperation.End)
            self._place_fields()
            self.title_field.show()
            self.caption_field.show()
        (self.title_field if title else self.caption_field).setFocus()

    def insert_value(self, name: str) -> None:
        self.edit_words()
        cursor, text = self.caption_field.textCursor(), self.caption_field.toPlainText()
        before, after = text[: cursor.selectionStart()], text[cursor.selectionEnd() :]
        lead, tail = " " * before[-1:].isalnum(), " " * after[:1].isalnum()
        self.caption_field.insertPlainText(f"{lead}${name}{tail}")

    def _write_caption(self) -> None:
        caption = as_typed(self.caption_field.toPlainText())
        if len(caption) > LONGEST_CAPTION:
            self.caption_field.undo()
            return
        # Claims that are untrue were about the old words, and would withhold the new ones.
        untrue = self._preparer.prepared(self._opened.place).untrue
        self._opened.change(caption=caption, **({"claims": Claims()} if untrue else {}))
        self.caption_field.setGeometry(self.field_areas()[1])

    def _close_outdated(self) -> None:
        page = self._opened.page
        typed = self._editing, self.title_field.text(), as_typed(self.caption_field.toPlainText())
        if page is None or typed != (self._opened.place, page.title, page.caption):
            self._close_fields()

    def _close_fields(self) -> None:
        if self.title_field.hasFocus() or self.caption_field.hasFocus():
            self.setFocus()
        self.title_field.hide()
        self.caption_field.hide()

    def _place_fields(self) -> None:
        scale = frames_in(self.area(), self.words).scale * self.magnification
        look = theme.current()
        fields: tuple[QWidget, ...] = (self.title_field, self.caption_field)
        types = (f"{TITLE_TYPE * scale:.0f}px; font-weight: bold", f"{CAPTION_TYPE * scale:.0f}px")
        for field, area, size in zip(fields, self.field_areas(), types, strict=True):
            field.setStyleSheet(
                f"{type(field).__name__} {{ font-size: {size}; padding: 0 2px; border-radius: 4px; "
                f"background: {look.card}; border: 1px solid {look.accent}; }}"
            )
            field.setGeometry(area)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._place_fields()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        ends = (_KEY.Key_Escape, _KEY.Key_Return, _KEY.Key_Enter)
        pressed = event.type() == QEvent.Type.KeyPress and isinstance(event, QKeyEvent)
        if pressed and isinstance(event, QKeyEvent) and event.key() in ends:
            if event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
                return False
            self._close_fields()
            return True
        return False

    def mousePressEvent(self, event: QMouseEvent) -> None:
        title, caption = (area.contains(event.position().toPoint()) for area in self.field_areas())
        if title or caption:
            self.edit_words(title)
        else:
            self._close_fields()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (_KEY.Key_Return, _KEY.Key_Enter, _KEY.Key_F2):
            self.edit_words()
        else:
            super().keyPressEvent(event)
