"""The agent's chance of each action. Picking one asks "why not?"."""

from PySide6.QtCore import QEvent, QRectF, Qt, Signal
from PySide6.QtGui import QHelpEvent, QKeyEvent, QMouseEvent
from PySide6.QtWidgets import QToolTip

from raccer_explorer.controls import Canvas, tip
from raccer_explorer.drawing.answers import draw_message
from raccer_explorer.drawing.pen import RIGHT, Pen, inset, text_width
from raccer_explorer.state.inquiry import Inquiry
from raccer_explorer.state.stage import Stage
from raccer_explorer.theme import BODY, SMALL


class ActionBars(Canvas):
    picked = Signal(int)
    activated = Signal(int)

    def __init__(self, stage: Stage, inquiry: Inquiry) -> None:
        super().__init__()
        self._stage, self._inquiry = stage, inquiry
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setAccessibleName("Actions. Up and down pick one, and Enter asks about it.")
        inquiry.changed.connect(self.update)

    def row_area(self, action: int) -> QRectF:
        height = min(46.0, self.area().height() / max(1, len(self._inquiry.policy)))
        return QRectF(0, action * height, self.area().width(), height)

    def _action_at(self, y: float) -> int | None:
        action = int(y // max(1.0, self.row_area(0).height()))
        return action if 0 <= action < len(self._inquiry.policy) else None

    def draw(self, pen: Pen, area: QRectF) -> None:
        inquiry, theme, names = self._inquiry, pen.theme, self._stage.world.action_names
        if not inquiry.policy:
            draw_message(pen, area, "", "The agent's actions will show here.")
            return
        names_width = min(
            area.width() * 0.42, max(text_width(name, BODY, True) for name in names) + 8
        )
        for action, (name, share) in enumerate(zip(names, inquiry.policy, strict=False)):
            line = self.row_area(action)
            picked, chosen = action == inquiry.target, action == inquiry.chosen
            if picked:
                edge = 2 if self.hasFocus() else 1
                pen.box(inset(line, 1), theme.tint(theme.accent), theme.accent, 6, edge)
            line.adjust(7, 0, -7, 0)
            colour = theme.accent if picked else theme.ink
            name_area = QRectF(line.x(), line.y(), names_width, line.height())
            pen.text(name_area, name, colour, BODY, picked or chosen)
            pen.text(line, f"{share:.0%}", theme.muted, SMALL, align=RIGHT)
            bar = QRectF(
                name_area.right(), line.center().y() - 5, line.width() - names_width - 42, 10
            )
            if action in inquiry.impossible:
                pen.text(bar.adjusted(0, -5, 0, 5), "✕ impossible", theme.bad, SMALL)
                continue
            pen.box(bar, theme.card if picked else theme.cell)
            bar.setWidth(max(4.0, bar.width() * share))
            pen.box(bar, theme.ink if chosen else theme.faint, radius=min(5, bar.width() / 2))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if (action := self._action_at(self.point(event).y())) is not None:
            self.activated.emit(action)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        target, count = self._inquiry.target, len(self._inquiry.policy)
        if count and event.key() in (Qt.Key.Key_Up, Qt.Key.Key_Down):
            self.picked.emit((target + (1 if event.key() == Qt.Key.Key_Down else -1)) % count)
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Space):
            self.activated.emit(target)
        else:
            super().keyPressEvent(event)

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent):
            action = self._action_at(self.point(event).y())
            reason = "" if action is None else self._inquiry.impossible.get(action, "")
            QToolTip.showText(event.globalPos(), tip(reason), self)
            return True
        return super().event(event)
