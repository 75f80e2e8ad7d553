"""The plain widgets that views and dialogs are built from."""

import html
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple, TypeVar

from PySide6.QtCore import QEvent, QObject, QPointF, QRectF, QSignalBlocker, Qt, Signal
from PySide6.QtGui import QHelpEvent, QKeyEvent, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import (
    QAbstractSpinBox,
    QBoxLayout,
    QDoubleSpinBox,
    QFormLayout,
    QFrame,
    QGridLayout,
    QHBoxLayout,
    QLabel,
    QLayout,
    QMenu,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QSlider,
    QSpinBox,
    QStackedWidget,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from raccer.core.jobs import Progress
from raccer_explorer.paint import theme
from raccer_explorer.paint.layout import Picture
from raccer_explorer.paint.panels import Panel, PanelGrid, grid_in
from raccer_explorer.paint.pen import CHIP_HEIGHT, LEFT, Pen, draw_message, inset, text_width

W = TypeVar("W", bound=QWidget)
L = TypeVar("L", bound=QBoxLayout)

GAP = 8
FIELD_HEIGHT = 30
_MAGNIFICATION = "magnified"
_RESTYLED = (QEvent.Type.Polish, QEvent.Type.StyleChange)

_GLYPHS: dict[str, list[list[tuple[float, float]]]] = {
    "close": [
        [(2, 3), (3, 2), (10, 9), (9, 10)],
        [(9, 2), (10, 3), (3, 10), (2, 9)],
    ],
    "play": [[(3, 1), (11, 6), (3, 11)]],
    "undo": [[(0, 5), (5, 1), (5, 3.5), (9, 4), (12, 7), (12, 11), (9, 7), (5, 6.5), (5, 9)]],
    "redo": [[(12, 5), (7, 1), (7, 3.5), (3, 4), (0, 7), (0, 11), (3, 7), (7, 6.5), (7, 9)]],
}


def with_role(widget: W, role: str) -> W:
    widget.setProperty("role", role)
    widget.style().unpolish(widget)
    widget.style().polish(widget)
    return widget


def label(text: str = "", role: str = "", wrap: bool = False) -> QLabel:
    """Plain text. Roles: title, large, muted, bad."""
    widget = QLabel(text, textFormat=Qt.TextFormat.PlainText, wordWrap=wrap)
    widget.setProperty("role", role)
    return widget


def literal(text: str) -> str:
    """For a button or a menu, where & would mark a shortcut."""
    return text.replace("&", "&&")


def tip(text: str) -> str:
    """A tooltip that wraps, and shows its text as typed."""
    return f"<p>{html.escape(text)}</p>" if text else ""


def button(
    text: str, on_click: Callable[[], object], role: str = "", hint: str = ""
) -> QPushButton:
    """Roles: primary, link, menu, tab."""
    widget = QPushButton(literal(text), autoDefault=False)
    widget.setToolTip(tip(hint))
    widget.setProperty("role", role)
    widget.clicked.connect(lambda: on_click())
    return widget


def menu_button(text: str, fill: Callable[[QMenu], None], hint: str = "") -> QPushButton:
    """Its menu is filled each time that it opens."""
    widget = button(text, lambda: None, "menu", hint)
    menu = QMenu(widget)
    menu.aboutToShow.connect(menu.clear)
    menu.aboutToShow.connect(lambda: fill(menu))
    widget.setMenu(menu)
    return widget


def pop_up(below: QWidget, commands: Iterable[tuple[str, Callable[[], object]]]) -> None:
    """A menu, for a button that has one only at times."""
    menu = QMenu(below)
    menu.aboutToHide.connect(menu.deleteLater)
    for title, command in commands:
        menu.addAction(literal(title), command)
    menu.popup(below.mapToGlobal(below.rect().bottomLeft()))


def slider(least: int, most: int, name: str) -> QSlider:
    widget = QSlider(Qt.Orientation.Horizontal)
    widget.setRange(least, most)
    widget.setAccessibleName(name)
    return widget


def whole_field(least: int, most: int, value: int = 0) -> QSpinBox:
    field = QSpinBox(minimum=least, maximum=most, value=value)
    field.setButtonSymbols(QAbstractSpinBox.ButtonSymbols.NoButtons)
    return field


def number_field(least: float, most: float, value: float = 0, decimals: int = 2) -> QDoubleSpinBox:
    field = QDoubleSpinBox(decimals=decimals, minimum=least, maximum=most)
    field.setButtonSymbols(QAbstractSpinBox.ButtonSymbols.NoButtons)
    field.setSingleStep(10.0 ** (1 - decimals))
    field.setValue(value)
    return field


@contextmanager
def quietly(widget: QObject) -> Iterator[None]:
    """Show a value without reporting it as the user's change."""
    with QSignalBlocker(widget):
        yield


Item = QWidget | QLayout | tuple[QWidget | QLayout, int] | None
"""Something to lay out, perhaps with a stretch. None is a stretch by itself."""


def _filled(layout: L, items: tuple[Item, ...], gap: int) -> L:
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(gap)
    for item in items:
        content, stretch = item if isinstance(item, tuple) else (item, 0)
        if content is None:
            layout.addStretch(1)
        elif isinstance(content, QLayout):
            layout.addLayout(content, stretch)
        else:
            layout.addWidget(content, stretch)
    return layout


def row(*items: Item, gap: int = GAP) -> QHBoxLayout:
    return _filled(QHBoxLayout(), items, gap)


def column(*items: Item, gap: int = GAP) -> QVBoxLayout:
    return _filled(QVBoxLayout(), items, gap)


def grid(gap: int = GAP) -> QGridLayout:
    layout = QGridLayout()
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(gap)
    return layout


def form(*rows: tuple[str, QWidget | QLayout]) -> QFormLayout:
    layout = QFormLayout()
    layout.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
    for title, field in rows:
        caption = label(title)
        # Qt sets a short label at the top of its row, off the line of the field's text.
        fix_size(caption, height=FIELD_HEIGHT)
        layout.addRow(caption, field)
    return layout


def panel(layout: QLayout) -> QWidget:
    widget = QWidget()
    widget.setLayout(layout)
    return widget


def scrolling(content: QWidget) -> QScrollArea:
    """It scrolls only when there is less room than the content's least size."""
    area = QScrollArea(widgetResizable=True)
    area.setObjectName("scrolling")
    area.setFrameShape(QFrame.Shape.NoFrame)
    area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    area.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
    area.setWidget(content)
    content.setAutoFillBackground(False)
    area.viewport().setAutoFillBackground(False)
    return area


def clear(layout: QLayout) -> None:
    while (item := layout.takeAt(0)) is not None:
        if (widget := item.widget()) is not None:
            widget.hide()
            widget.deleteLater()


def magnify(widget: QWidget, scale: float) -> None:
    """Enlarge the type, the drawings and the fixed sizes of all that is inside a widget."""
    if scale != widget.property(_MAGNIFICATION):
        widget.setProperty(_MAGNIFICATION, scale)
        widget.setStyleSheet(theme.type_sheet(scale))


def magnification_of(widget: QWidget | None) -> float:
    while widget is not None:
        if scale := widget.property(_MAGNIFICATION):
            return float(scale)
        widget = widget.parentWidget()
    return 1.0


def paint_magnified(widget: QWidget, draw: Picture) -> None:
    """For a paint event. `draw` gets the widget's area as it would be without `magnify`."""
    scale = magnification_of(widget)
    with QPainter(widget) as painter:
        painter.scale(scale, scale)
        area = QRectF(0, 0, widget.width() / scale, widget.height() / scale)
        draw(Pen(painter, theme.current()), area)


class _FixedSize(QObject):
    def __init__(self, widget: QWidget, width: int, height: int) -> None:
        super().__init__(widget)
        self._width, self._height = width, height

    def apply(self, widget: QWidget) -> None:
        scale = magnification_of(widget)
        if self._width:
            widget.setFixedWidth(round(self._width * scale))
        if self._height:
            widget.setFixedHeight(round(self._height * scale))

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if isinstance(watched, QWidget) and event.type() in _RESTYLED:
            self.apply(watched)
        return False


def fix_size(widget: QWidget, width: int = 0, height: int = 0) -> None:
    """A fixed width or height that follows `magnify`."""
    keeper = _FixedSize(widget, width, height)
    keeper.apply(widget)
    widget.installEventFilter(keeper)


class Card(QFrame):
    def __init__(self, *items: Item, gap: int = 6) -> None:
        super().__init__()
        self.setObjectName("card")
        self.body = column(*items, gap=gap)
        self.body.setContentsMargins(12, 9, 12, 9)
        self.setLayout(self.body)


class Canvas(QWidget):
    """A widget that is one drawing."""

    def __init__(self, draw: Picture | None = None) -> None:
        super().__init__()
        self._draw = draw
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)

    @property
    def magnification(self) -> float:
        return magnification_of(self)

    def area(self) -> QRectF:
        scale = self.magnification
        return QRectF(0, 0, self.width() / scale, self.height() / scale)

    def point(self, event: QMouseEvent | QHelpEvent) -> QPointF:
        at = event.position() if isinstance(event, QMouseEvent) else QPointF(event.pos())
        return at / self.magnification

    def draw(self, pen: Pen, area: QRectF) -> None:
        if self._draw is not None:
            self._draw(pen, area)

    def paintEvent(self, event: QPaintEvent) -> None:
        paint_magnified(self, self.draw)


class Headline(Canvas):
    """What a workspace has found: a bold lead, and a sentence that goes on from it."""

    def __init__(self) -> None:
        super().__init__()
        self.lead = self.text = self.tag = ""
        fix_size(self, height=34)

    def say(self, lead: str, text: str, tag: str = "") -> None:
        """A `tag` stands between the two, and says what kind of thing was found."""
        self.lead, self.text, self.tag = lead, text, tag
        self.setAccessibleName(f"{lead} {text}".strip())
        self.setToolTip(tip(self.accessibleName()))
        self.update()

    def draw(self, pen: Pen, area: QRectF) -> None:
        area, size = area.adjusted(12, 0, -6, 0), theme.LARGE + 1
        width = min(text_width(self.lead, size, True) + 1, area.width() * (0.6 if self.text else 1))
        pen.text(area.adjusted(0, 0, width - area.width(), 0), self.lead, None, size, True)
        rest = area.adjusted(width + 12, 1, 0, 0)
        if self.tag:
            pill = rest.adjusted(0, (rest.height() - CHIP_HEIGHT) / 2, 0, 0)
            pen.chips(pill, [(self.tag, pen.theme.muted)])
            rest.adjust(text_width(self.tag, theme.SMALL, True) + 24, 0, 0, 0)
        pen.paragraph(rest, self.text, None, theme.TITLE + 1, align=LEFT)


class DrawnButton(QToolButton):
    def __init__(self, draw: Picture, hint: str, side: int) -> None:
        super().__init__()
        self.setToolTip(tip(hint))
        self.setAccessibleName(hint)
        self._draw = draw
        fix_size(self, side, side)

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        paint_magnified(self, lambda pen, area: self._draw(pen, inset(area, 4)))


class GlyphButton(DrawnButton):
    """Glyphs: close, play, undo, redo."""

    def __init__(
        self, glyph: str, hint: str, on_click: Callable[[], object], side: int = 28
    ) -> None:
        super().__init__(self._draw_glyph, hint, side)
        self._glyph = glyph
        self.clicked.connect(lambda: on_click())

    def _draw_glyph(self, pen: Pen, area: QRectF) -> None:
        colour = pen.theme.ink if self.isEnabled() else pen.theme.faint
        for shape in _GLYPHS[self._glyph]:
            pen.polygon([area.center() + QPointF(x - 6, y - 6) for x, y in shape], colour)


BUTTON_ROOM = 64


class NextStep(NamedTuple):
    """A button that goes with a message."""

    text: str
    take: Callable[[], object]


class Placeholder(QStackedWidget):
    """It shows either its content, or a message in its place."""

    def __init__(self, content: QWidget) -> None:
        super().__init__()
        self.title = self.text = ""
        self._share: float | None = None
        self._message = Canvas(self._draw)
        self._step: NextStep | None = None
        self.next_step = button("", lambda: self._step and self._step.take(), "primary")
        self.next_step.hide()
        centred = column(None, row(None, self.next_step, None), None)
        centred.setContentsMargins(0, BUTTON_ROOM, 0, 0)
        self._message.setLayout(centred)
        self.addWidget(self._message)
        self.addWidget(content)

    def say(
        self, title: str, text: str = "", share: float | None = None, step: NextStep | None = None
    ) -> None:
        self.title, self.text, self._share, self._step = title, text, share, step
        self.next_step.setText(literal(step.text) if step else "")
        self.next_step.setVisible(step is not None)
        self.setCurrentIndex(0)
        self._message.update()

    def show_progress(self, progress: Progress) -> None:
        self.say(f"{progress.label}…", "", min(1.0, progress.done / max(1, progress.total)))

    def show_content(self) -> None:
        self.title = self.text = ""
        self.setCurrentIndex(1)

    def _draw(self, pen: Pen, area: QRectF) -> None:
        draw_message(pen, area, self.title, self.text, room_below=BUTTON_ROOM if self._step else 0)
        if self._share is not None:
            width = min(240.0, area.width() - 30)
            bar = QRectF(area.center().x() - width / 2, area.center().y() + 24, width, 6)
            pen.box(bar, pen.theme.border, radius=3)
            bar.setWidth(max(6.0, width * self._share))
            pen.box(bar, pen.theme.accent, radius=3)


ENTER_KEYS = (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Space)


class Gallery(Canvas):
    """A click or Enter picks a tile."""

    picked = Signal(int)

    def __init__(self, name: str) -> None:
        super().__init__()
        self.tiles: Sequence[Panel] = ()
        self.current = 0
        self._aspect = 1.0
        self._hovered: int | None = None
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setMouseTracking(True)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setAccessibleName(f"{name}. Arrows move, and Enter picks.")

    def show_tiles(self, tiles: Sequence[Panel], aspect: float = 1.0) -> None:
        self.tiles, self._aspect, self.current = tiles, aspect, 0
        self.update()

    def areas(self) -> list[QRectF]:
        if not self.tiles:
            return []
        grid, area = self._grid()
        return [inset(grid.box(area, place), -4) for place in range(len(self.tiles))]

    def _grid(self) -> tuple[PanelGrid, QRectF]:
        area = inset(self.area(), 5)
        grid = grid_in(area, self.tiles, self._aspect)
        return grid, area.translated(0, max(0.0, area.height() - grid.height) / 2)

    def draw(self, pen: Pen, area: QRectF) -> None:
        theme = pen.theme
        for place, box in enumerate(self.areas()):
            if place == self.current and self.hasFocus():
                pen.box(box, line=theme.ink, radius=8, width=2)
            elif place == self._hovered:
                pen.box(box, line=theme.faint, radius=8)
        if self.tiles:
            grid, area = self._grid()
            grid.draw(self.tiles, pen, area)

    def _place_at(self, point: QPointF) -> int | None:
        return next((place for place, box in enumerate(self.areas()) if box.contains(point)), None)

    def _hover(self, place: int | None) -> None:
        if place != self._hovered:
            self._hovered = place
            self.update()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._hover(self._place_at(self.point(event)))

    def leaveEvent(self, event: QEvent) -> None:
        self._hover(None)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if (place := self._place_at(self.point(event))) is not None:
            self.current = place
            self.update()
            self.picked.emit(place)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        count, key = len(self.tiles), Qt.Key
        columns = self._grid()[0].columns if count else 1
        steps: dict[int, int] = {key.Key_Right: 1, key.Key_Left: -1}
        steps |= {key.Key_Down: columns, key.Key_Up: -columns}
        if not count or event.key() not in (*steps, *ENTER_KEYS):
            super().keyPressEvent(event)
            return
        self.current = (self.current + steps.get(event.key(), 0)) % count
        self.update()
        if event.key() in ENTER_KEYS:
            self.picked.emit(self.current)
