"""A rescue as a button that plays it."""

from PySide6.QtCore import QRectF
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QAbstractButton, QSizePolicy

from raccer.documents.reviews import Rescue, Review
from raccer.text.reviews import OTHER_LUCK, chances_sentence, changes_label
from raccer_explorer.paint import theme
from raccer_explorer.paint.pen import Pen, inset
from raccer_explorer.review.paint_rescues import draw_rescue
from raccer_explorer.shell.controls import fix_size, magnification_of, tip

HEIGHT = 98


class RescueButton(QAbstractButton):
    def __init__(self) -> None:
        super().__init__()
        self.shown: tuple[Review, str, Rescue] | None = None
        self._current = False
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        fix_size(self, height=HEIGHT)

    def show_rescue(self, review: Review, title: str, rescue: Rescue, current: bool) -> None:
        self.shown, self._current = (review, title, rescue), current
        label = changes_label(review.choices, rescue.changes)
        self.setAccessibleName(f"{title}: {label}")
        self.setToolTip(tip(f"{label}. {chances_sentence(review, rescue)} {OTHER_LUCK}"))
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.shown is None:
            return
        scale, look = magnification_of(self), theme.current()
        with QPainter(self) as painter:
            painter.scale(scale, scale)
            pen, area = Pen(painter, look), QRectF(0, 0, self.width() / scale, HEIGHT)
            line = look.ink if self.hasFocus() else look.accent if self._current else look.border
            fill = look.tint(look.accent) if self._current else None
            pen.box(inset(area, 1), fill, line, radius=8, width=1.8 if self._current else 1)
            draw_rescue(pen, area.adjusted(10, 7, -10, -5), theme.SMALL, *self.shown)
