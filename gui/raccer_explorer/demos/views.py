"""The open demo on screen: its page in Present and in the editor, its card, and its thumbnails."""

from collections.abc import Callable, Mapping
from functools import partial

from PySide6.QtCore import QEvent, QObject, QPointF, QRect, QRectF, Qt, Signal
from PySide6.QtGui import (
    QImage,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QResizeEvent,
    QTextCursor,
    QTransform,
    QWheelEvent,
)
from PySide6.QtWidgets import QCheckBox, QComboBox, QLineEdit, QPlainTextEdit, QSizePolicy, QWidget

from raccer.documents.demos import (
    FIELDS,
    LONGEST_CAPTION,
    LONGEST_TITLE,
    QUESTION_VIEWS,
    Claims,
    View,
    as_typed,
)
from raccer_explorer.demos.model import OpenDemo, Preparer
from raccer_explorer.paint import theme
from raccer_explorer.paint.layout import (
    CAPTION_TYPE,
    TITLE_TYPE,
    Moment,
    Words,
    draw_slide,
    message_slide,
    slide_areas,
)
from raccer_explorer.paint.pen import CENTRE, SMALLEST_TYPE, Pen, inset
from raccer_explorer.paint.theme import SMALL
from raccer_explorer.shell.controls import (
    Canvas,
    Card,
    button,
    clear,
    column,
    fix_size,
    label,
    panel,
    quietly,
    row,
    scrolling,
    slider,
    tip,
)
from raccer_explorer.shell.playhead import SlideView, turn_of

NO_PAGES = message_slide(
    "This demo has no pages yet",
    "In any other workspace, Add page (Ctrl+D) captures what is on screen.",
)
TITLE_TOO_LONG = f"A title has at most {LONGEST_TITLE} characters, so the rest was left out."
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

    refused = Signal(str)
    """Why what was typed or pasted is not taken."""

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
        self.title_field.inputRejected.connect(lambda: self.refused.emit(TITLE_TOO_LONG))
        self.caption_field.textChanged.connect(self._write_caption)
        opened.changed.connect(self._close_outdated)

    def _foot(self) -> str:
        return ""

    def draw(self, pen: Pen, area: QRectF) -> None:
        words = self.words
        pen.box(inset(area, 0.5), pen.theme.card, pen.theme.border, 9)
        invites = self._opened.page is not None and not self._opened.page.caption
        shown = words._replace(caption=" ") if invites else words
        draw_slide(pen, area, self.slide, shown, Moment(self.position, self.playing))
        if invites:
            frames = slide_areas(area, shown)
            with pen.moved(area.topLeft(), frames.scale):
                pen.paragraph(frames.caption, NO_CAPTION, pen.theme.muted, CAPTION_TYPE)

    def field_areas(self) -> tuple[QRect, QRect]:
        """Of the title and the caption, in the widget's pixels."""
        frames = slide_areas(self.area(), self.words)
        to_pixels = QTransform.fromScale(*[frames.scale * self.magnification] * 2).mapRect
        title, caption = frames.title.adjusted(-6, 0, 6, 0), frames.caption.adjusted(-6, 0, 6, 7)
        return to_pixels(title).toRect(), to_pixels(caption).toRect()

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
            self.refused.emit(
                f"A caption has at most {LONGEST_CAPTION:,} characters, and this would have "
                f"{len(caption):,}. Shorten it, or put the rest on a text page."
            )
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
        scale = slide_areas(self.area(), self.words).scale * self.magnification
        look = theme.current()
        fields: tuple[QWidget, ...] = (self.title_field, self.caption_field)
        types = (
            f"{TITLE_TYPE * scale:.0f}px; font-weight: bold",
            f"{self.words.caption_type * scale:.0f}px",
        )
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
        if not isinstance(event, QKeyEvent) or event.type() != QEvent.Type.KeyPress:
            return False
        if event.key() in ends and not event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            self._close_fields()
            return True
        if watched is self.caption_field:
            self._end_value_before(event.text())
        return False

    def _end_value_before(self, typed: str) -> None:
        """A letter right after a live value's name would turn the value into plain text."""
        start = self.caption_field.textCursor().selectionStart()
        before = self.caption_field.toPlainText()[:start].replace("$$", "")
        if typed.isalnum() and before.endswith(tuple(f"${name}" for name in FIELDS)):
            self.caption_field.insertPlainText(" ")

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


VIEW_TITLES: dict[View, str] = {
    "search": "The search",
    "methods": "Methods side by side",
    "alternatives": "Alternatives",
    "risk": "Risk",
    "game": "The agent playing",
    "map": "The policy map",
    "review": "A review",
    "diagnosis": "A diagnosis",
    "digits": "Digits",
    "picture": "A picture",
    "text": "Text alone",
}


class PageCard(Card):
    def __init__(
        self,
        opened: OpenDemo,
        preparer: Preparer,
        editor: PageEditor,
        explore: Callable[[], object],
    ) -> None:
        self._opened, self._preparer, self._editor = opened, preparer, editor
        self.view, self.step = QComboBox(), slider(0, 0, "Where the page stands")
        self.view.setAccessibleName("View")
        self.playing = QCheckBox("Play up to here")
        self.explore = button(
            "Explore it", explore, hint="Open this page's question, to go on from it."
        )
        self.warning = label(role="bad", wrap=True)
        self.values: dict[str, QWidget] = {}
        self._offered: Mapping[str, str] | None = None
        self._list = column(gap=3)
        self._hint = label("Click one to put it in the caption.", "muted", wrap=True)
        super().__init__(
            label("This page", "title"),
            row((self.view, 1), self.explore),
            row((self.step, 1), self.playing),
            self.warning,
            label("Live values", "title"),
            self._hint,
            (scrolling(panel(column(self._list, None))), 1),
            gap=8,
        )
        self.view.activated.connect(self._change_view)
        self.playing.clicked.connect(lambda playing: opened.change(playing=playing))
        self.step.valueChanged.connect(self._slide_to)
        self.step.sliderReleased.connect(lambda: self._stand_at(self.step.value()))
        editor.stepped.connect(self._stand_at)
        opened.changed.connect(self._refresh)
        preparer.changed.connect(self._refresh)
        self._refresh()

    def _change_view(self) -> None:
        view, page = self.view.currentData(), self._opened.page
        if page is not None and view != page.view:
            self._opened.change(view=view, step=None, playing=view != "search", claims=Claims())

    def _slide_to(self, step: int) -> None:
        with quietly(self._editor):
            self._editor.seek(step)
        if not self.step.isSliderDown():
            self._stand_at(step)

    def _stand_at(self, step: int) -> None:
        self._opened.change(step=None if step >= self._editor.slide.last else step)

    def _refresh(self) -> None:
        page = self._opened.page
        self.setEnabled(page is not None)
        self.view.clear()
        if page is None:
            self._offer({})
            self.warning.hide()
            return
        is_question = page.view in QUESTION_VIEWS or (page.view == "game" and page.methods)
        for view in (*QUESTION_VIEWS, "game") if is_question else (page.view,):
            self.view.addItem(VIEW_TITLES[view], view)
        self.view.setCurrentIndex(self.view.findData(page.view))
        self.explore.setEnabled(page.world is not None)
        self.playing.setChecked(page.playing)
        if (ready := self._preparer.ready(self._opened.place)) is None:
            return
        prepared = ready.prepared
        with quietly(self.step):
            self.step.setMaximum(prepared.slide.last)
            self.step.setValue(prepared.slide.end(page.step))
            self.step.setPageStep(prepared.slide.long_step)
        for widget in (self.step, self.playing):
            widget.setEnabled(prepared.slide.last > 0)
        self.warning.setText(prepared.warning)
        self.warning.setVisible(bool(prepared.warning))
        self._offer(prepared.facts.values)

    def _offer(self, values: Mapping[str, str]) -> None:
        if values == self._offered:
            return
        self._offered, self.values = values, {}
        self._hint.setText("Click one to put it in the caption." if values else "There are none.")
        clear(self._list)
        for name, value in values.items():
            insert = button(f"${name}", partial(self._editor.insert_value, name), "link", value)
            insert.setFocusPolicy(Qt.FocusPolicy.TabFocus)
            fix_size(insert, width=92)
            shown = Canvas(partial(_draw_value, value))
            shown.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
            shown.setToolTip(tip(value))
            self._list.addWidget(panel(row(insert, (shown, 1))))
            self.values[name] = insert


def _draw_value(value: str, pen: Pen, area: QRectF) -> None:
    pen.text(area, value, None, SMALL)


WIDTH, HEIGHT, LABEL, GAP = 144, 81, 20, 10
PITCH = WIDTH + GAP
DRAG_PIXELS = 8


class PageStrip(Canvas):
    """`face` gives a page's title and its thumbnail, if that is ready."""

    def __init__(self, opened: OpenDemo, face: Callable[[int], tuple[str, QImage | None]]) -> None:
        super().__init__()
        self._opened, self._face = opened, face
        self._scrolled = 0.0
        self._press: float | None = None
        self._drop: int | None = None
        fix_size(self, height=HEIGHT + LABEL + 12)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAccessibleName("Pages. Arrows pick one, Ctrl and an arrow move it, Delete deletes.")
        opened.changed.connect(lambda: self._reveal(opened.place))

    @property
    def _count(self) -> int:
        return len(self._opened.demo.pages)

    def page_area(self, place: int) -> QRectF:
        return QRectF(3 + place * PITCH - self._scrolled, 3, WIDTH, HEIGHT)

    def _place_at(self, x: float) -> int:
        return max(0, min(self._count - 1, int((x + self._scrolled) // PITCH)))

    def _scroll_to(self, offset: float) -> None:
        self._scrolled = max(0.0, min(offset, self._count * PITCH - self.area().width()))
        self.update()

    def _reveal(self, place: int) -> None:
        """With a part of each neighbour, which a click then brings into view."""
        least = (place + 1.5) * PITCH - self.area().width()
        self._scroll_to(min(max(self._scrolled, least), (place - 0.5) * PITCH))

    def resizeEvent(self, event: object) -> None:
        self._scrolled = 0.0
        self._reveal(self._opened.place)

    def draw(self, pen: Pen, area: QRectF) -> None:
        theme = pen.theme
        pen.painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        for place in range(self._place_at(0), min(self._count, self._place_at(area.width()) + 1)):
            box, (title, image) = self.page_area(place), self._face(place)
            pen.box(box, theme.card, radius=4)
            if image is None:
                pen.text(box, "…", theme.muted, align=CENTRE)
            else:
                pen.painter.drawImage(inset(box, 2), image)
            if (page := self._opened.demo.pages[place]).view == "text":
                pen.paragraph(inset(box, 6), page.caption, theme.muted, SMALLEST_TYPE)
            shown = place == self._opened.place
            width = (3 if self.hasFocus() else 2) if shown else 1
            pen.box(box, None, theme.accent if shown else theme.border, 4, width)
            line = QRectF(box.x(), box.bottom() + 2, WIDTH, LABEL)
            pen.text(
                line, f"{place + 1}  {title}", None if shown else theme.muted, SMALL - 1, shown
            )
        if self._drop is not None and self._drop != self._opened.place:
            box = self.page_area(self._drop)
            x = box.right() + GAP / 2 if self._drop > self._opened.place else box.x() - GAP / 2
            x = max(2.0, x)
            pen.line([QPointF(x, box.top()), QPointF(x, box.bottom())], theme.accent, 4)
        if (whole := self._count * PITCH) > area.width():
            share = area.width() / whole
            bar = QRectF(self._scrolled * share, area.bottom() - 4, area.width() * share, 4)
            pen.box(bar, theme.faint, radius=2)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._press = self.point(event).x()
        self._opened.go_to(self._place_at(self._press))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        x = self.point(event).x()
        if self._press is not None and (
            self._drop is not None or abs(x - self._press) > DRAG_PIXELS
        ):
            self._drop = self._place_at(x)
            self._reveal(self._drop)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        drop, self._press, self._drop = self._drop, None, None
        if drop is not None:
            self._opened.move_to(drop)
        self.update()

    def wheelEvent(self, event: QWheelEvent) -> None:
        self._scroll_to(self._scrolled - event.angleDelta().y() - event.angleDelta().x())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        opened, key = self._opened, event.key()
        places: dict[int, int] = {_KEY.Key_Left: opened.place - 1, _KEY.Key_Right: opened.place + 1}
        places |= {_KEY.Key_Home: 0, _KEY.Key_End: self._count - 1}
        if key in places and event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            opened.move_to(places[key])
        elif key in places:
            opened.go_to(places[key])
        elif key == _KEY.Key_Delete:
            opened.delete()
        else:
            event.ignore()
