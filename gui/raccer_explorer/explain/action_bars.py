"""The agent's actions. Picking one asks "why not?"."""

from PySide6.QtCore import QEvent, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QHelpEvent, QKeyEvent, QMouseEvent
from PySide6.QtWidgets import QToolTip

from raccer.simulate.consequences import Consequence
from raccer.text.wording import percent, return_text
from raccer_explorer.explain.inquiry import Inquiry
from raccer_explorer.explain.paint_answers import dim, draw_message
from raccer_explorer.paint import actions
from raccer_explorer.paint.actions import ActionRow
from raccer_explorer.paint.pen import Pen
from raccer_explorer.shell.controls import Canvas, tip
from raccer_explorer.shell.stage import Stage


def _in_words(consequence: Consequence) -> str:
    mean = return_text(consequence.expected_return)
    text = f"If it played this and went on, its return would be {mean}"
    if consequence.return_interval is None:
        text += " on average."
    else:
        low, high = map(return_text, consequence.return_interval)
        text += f" on average (estimated from runs; 95% limits {low} to {high})."
    if consequence.bad_ending is not None:
        text += f" The episode would end badly {percent(consequence.bad_ending)} of the time."
    if consequence.bad_ending_interval is not None:
        low, high = map(percent, consequence.bad_ending_interval)
        text = f"{text[:-1]} ({low} to {high})."
    return text


class ActionBars(Canvas):
    picked = Signal(int)
    """With the arrow keys."""
    activated = Signal(int)

    def __init__(self, stage: Stage, inquiry: Inquiry) -> None:
        super().__init__()
        self._stage, self._inquiry = stage, inquiry
        self._drawn: object = None
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setAccessibleName("Actions. Up and down ask about each, and Enter shows the search.")
        inquiry.changed.connect(self._refresh)
        stage.selection_changed.connect(self.updateGeometry)

    def minimumSizeHint(self) -> QSize:
        height = actions.HEADER_HEIGHT + actions.LEAST_ROW * len(self._stage.world.action_names)
        return QSize(0, round(height * self.magnification))

    def rows(self) -> list[ActionRow]:
        inquiry, names = self._inquiry, self._stage.world.action_names
        policy, consequences = inquiry.policy, inquiry.outlook.consequences.shown
        rows = []
        for action, share in enumerate(policy):
            note = ""
            if action != (chosen := policy.index(max(policy))):
                if share == policy[chosen]:
                    note = f"ties with {names[chosen]}, which comes first"
                elif action in (inquiry.outlook.impossible.shown or ()):
                    note = "no path makes this its choice"
            consequence = consequences[action] if consequences else None
            rows.append(ActionRow(names[action], share, consequence, note))
        return rows

    def row_area(self, action: int) -> QRectF:
        return actions.action_area(self.area(), action, len(self._stage.world.action_names))

    def draw(self, pen: Pen, area: QRectF) -> None:
        inquiry = self._inquiry
        if not (rows := self.rows()):
            waiting = self._stage.agent is not None and not inquiry.outlook.fault
            draw_message(pen, area, "", "Asking the agent…" if waiting else "No actions to show.")
            return
        dim(pen, inquiry.outlook.situation.dimmed)
        with_endings = False in self._stage.world.endings.values()
        actions.draw_actions(pen, area, rows, inquiry.target, with_endings, self.hasFocus())

    def meaning(self, action: int) -> str:
        outlook, row = self._inquiry.outlook, self.rows()[action]
        situation = outlook.situation.shown
        parts = (
            f"{row.name}: the softmax of the agent's scores gives it {percent(row.share)}.",
            situation.ties if situation and row.share == max(self._inquiry.policy) else "",
            _in_words(row.consequence) if row.consequence else "",
            (outlook.impossible.shown or {}).get(action, ""),
        )
        return " ".join(filter(None, parts))

    def _refresh(self) -> None:
        inquiry, outlook = self._inquiry, self._inquiry.outlook
        drawn = (
            self.rows(),
            inquiry.target,
            outlook.situation.dimmed,
            outlook.fault,
            self._stage.agent,
        )
        if drawn != self._drawn:
            self._drawn = drawn
            self.update()

    def _action_at(self, event: QMouseEvent | QHelpEvent) -> int | None:
        shown = range(len(self._inquiry.policy))
        return next((a for a in shown if self.row_area(a).contains(self.point(event))), None)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if (action := self._action_at(event)) is not None:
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
            action = self._action_at(event)
            QToolTip.showText(
                event.globalPos(), "" if action is None else tip(self.meaning(action)), self
            )
            return True
        return super().event(event)
