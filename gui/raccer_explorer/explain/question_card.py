"""Step 2: see what the agent plays, and ask why not something else."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from PySide6.QtCore import QEvent, QPoint, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QHelpEvent, QKeyEvent, QMouseEvent
from PySide6.QtWidgets import QToolTip

from raccer.core.settings import Settings
from raccer.simulate.consequences import Consequence
from raccer.text.wording import percent, return_text, short_percent
from raccer.whynot.registry import DEFAULT_METHOD
from raccer_explorer.explain.inquiry import Inquiry
from raccer_explorer.explain.settings_form import SettingsForm
from raccer_explorer.paint.pen import RIGHT, Pen, dim, draw_message, inset, text_width
from raccer_explorer.paint.theme import BODY, SMALL
from raccer_explorer.shell.controls import Canvas, Card, button, label, row, scrolling, tip
from raccer_explorer.shell.selection import Stage

HEADER_HEIGHT = 18
LEAST_ROW, TALLEST_ROW = 30, 52
MARGIN = 7
SHARE_WIDTH, RETURN_WIDTH, ENDING_WIDTH = 36, 46, 56
LEAST_BAR = 36
NOTE = SMALL - 2


class ActionRow(NamedTuple):
    name: str
    share: float
    consequence: Consequence | None = None
    note: str = ""


def action_area(area: QRectF, action: int, count: int) -> QRectF:
    height = min(TALLEST_ROW, (area.height() - HEADER_HEIGHT) / max(1, count))
    return QRectF(area.x(), area.y() + HEADER_HEIGHT + action * height, area.width(), height)


def draw_actions(
    pen: Pen,
    area: QRectF,
    rows: Sequence[ActionRow],
    target: int | None,
    with_endings: bool,
    focused: bool = False,
) -> None:
    """The agent's own choice is bold, and the action asked about is framed."""
    theme, shares = pen.theme, [row.share for row in rows]
    ending_width = ENDING_WIDTH if with_endings else 0
    numbers = SHARE_WIDTH + RETURN_WIDTH + ending_width
    names = max(text_width(row.name, BODY, True) for row in rows) + 8
    stacked = area.width() - 2 * MARGIN - numbers - names < LEAST_BAR
    header = QRectF(area.x(), area.y(), area.width() - MARGIN, HEADER_HEIGHT)
    titles = {"it prefers": numbers - SHARE_WIDTH, "return": ending_width}
    for title, offset in (titles | {"bad end": 0} if with_endings else titles).items():
        pen.text(header.adjusted(0, 0, -offset, 0), title, theme.muted, SMALL - 1, align=RIGHT)
    for action, each in enumerate(rows):
        line, chosen = action_area(area, action, len(rows)), action == shares.index(max(shares))
        if picked := action == target:
            pen.box(inset(line, 1), theme.tint(theme.accent), theme.accent, 6, 2 if focused else 1)
        interval = each.consequence.return_interval if each.consequence else None
        top = line.center().y() - (14 if each.note or stacked or interval else 8)
        upper = QRectF(line.x() + MARGIN, top, line.width() - 2 * MARGIN, 16)
        lower, left = upper.translated(0, 13), upper.adjusted(0, 0, -numbers, 0)
        colour = theme.accent if picked else theme.ink
        pen.text(left, each.name, colour, BODY, picked or chosen)
        share = upper.adjusted(0, 0, SHARE_WIDTH - numbers, 0)
        pen.text(share, short_percent(each.share), theme.muted, SMALL, align=RIGHT)
        bar = left.translated(0, 14) if stacked else left.adjusted(names, 0, 0, 0)
        note = lower.adjusted(0, 0, -RETURN_WIDTH - ending_width if interval else 0, 0)
        if each.note:
            pen.text(note, each.note, theme.muted, NOTE)
        if not (each.note and stacked):
            bar = QRectF(bar.x(), bar.center().y() - 4, bar.width(), 6 if stacked else 8)
            pen.box(bar, theme.card if picked else theme.cell, radius=bar.height() / 2)
            bar.setWidth(max(bar.height(), bar.width() * each.share))
            pen.box(bar, theme.ink if chosen else theme.faint, radius=bar.height() / 2)
        if each.consequence is None:
            pen.text(upper.adjusted(0, 0, -ending_width, 0), "–", theme.faint, SMALL, align=RIGHT)
        else:
            _draw_consequence(pen, upper, each.consequence, ending_width, chosen)


def _draw_consequence(
    pen: Pen, line: QRectF, consequence: Consequence, ending_width: float, bold: bool
) -> None:
    cell = QRectF(line.right() - ending_width - RETURN_WIDTH + 4, line.y(), RETURN_WIDTH - 4, 16)
    pen.text(cell, return_text(consequence.expected_return), None, SMALL, bold, RIGHT)
    if (interval := consequence.return_interval) is not None:
        radius = f"±{return_text((interval[1] - interval[0]) / 2)}"
        pen.text(cell.translated(0, 13), radius, pen.theme.muted, NOTE, align=RIGHT)
    if ending_width and (chance := consequence.bad_ending) is not None:
        colour = pen.theme.bad if chance > 0.005 else pen.theme.muted
        pen.text(line, short_percent(round(chance, 9)), colour, SMALL, bold, RIGHT)
        if (limits := consequence.bad_ending_interval) is not None:
            span = f"{100 * limits[0]:.0f}–{limits[1]:.0%}"
            pen.text(line.translated(0, 13), span, pen.theme.muted, NOTE, align=RIGHT)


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
        height = HEADER_HEIGHT + LEAST_ROW * len(self._stage.world.action_names)
        return QSize(0, round(height * self.magnification))

    def rows(self) -> list[ActionRow]:
        inquiry, names = self._inquiry, self._stage.world.action_names
        policy, consequences = inquiry.policy, inquiry.preferences.consequences.shown
        rows = []
        for action, share in enumerate(policy):
            note = ""
            if action != (chosen := policy.index(max(policy))):
                if share == policy[chosen]:
                    note = f"ties with {names[chosen]}, which comes first"
                elif action in (inquiry.preferences.impossible.shown or ()):
                    note = "no path makes this its choice"
            consequence = consequences[action] if consequences else None
            rows.append(ActionRow(names[action], share, consequence, note))
        return rows

    def row_area(self, action: int) -> QRectF:
        return action_area(self.area(), action, len(self._stage.world.action_names))

    def draw(self, pen: Pen, area: QRectF) -> None:
        inquiry = self._inquiry
        if not (rows := self.rows()):
            waiting = self._stage.agent is not None and not inquiry.preferences.fault
            draw_message(pen, area, "", "Asking the agent…" if waiting else "No actions to show.")
            return
        dim(pen, inquiry.preferences.situation.dimmed)
        with_endings = False in self._stage.world.endings.values()
        draw_actions(pen, area, rows, inquiry.target, with_endings, self.hasFocus())

    def meaning(self, action: int) -> str:
        preferences, row = self._inquiry.preferences, self.rows()[action]
        situation = preferences.situation.shown
        parts = (
            f"{row.name}: the softmax of the agent's scores gives it {percent(row.share)}.",
            situation.ties if situation and row.share == max(self._inquiry.policy) else "",
            _in_words(row.consequence) if row.consequence else "",
            (preferences.impossible.shown or {}).get(action, ""),
        )
        return " ".join(filter(None, parts))

    def _refresh(self) -> None:
        inquiry, preferences = self._inquiry, self._inquiry.preferences
        drawn = (
            self.rows(),
            inquiry.target,
            preferences.situation.dimmed,
            preferences.fault,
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


class QuestionCard(Card):
    def __init__(self, stage: Stage, inquiry: Inquiry) -> None:
        self._stage, self._inquiry = stage, inquiry
        self.bars = ActionBars(stage, inquiry)
        self._scroller = scrolling(self.bars)
        self.open_settings = button("Settings", self._open_settings, "link")
        heading = row(label("2  Ask “why not …?”", "title"), None, self.open_settings, gap=2)
        super().__init__(heading, (self._scroller, 1), gap=4)
        self.bars.picked.connect(lambda target: self._ask_about(target, instant=True))
        self.bars.activated.connect(self._ask_about)
        inquiry.changed.connect(self._refresh)

    @cached_property
    def settings(self) -> SettingsForm:
        return SettingsForm(self, self._stage, self._inquiry)

    def _ask_about(self, target: int, instant: bool = False) -> None:
        if self._stage.agent is not None:
            self._inquiry.set_target(target)
            self._inquiry.ask(instant)
            middle = self.bars.row_area(target).center() * self.bars.magnification
            self._scroller.ensureVisible(0, round(middle.y()), 0, 20)

    def _open_settings(self) -> None:
        self.settings.refresh()
        self.settings.resize(self.settings.sizeHint().expandedTo(self.size()))
        corner = QPoint(0, self.height() - self.settings.height())
        self.settings.move(self.mapToGlobal(corner))
        self.settings.show()

    def _refresh(self) -> None:
        usual = (self._inquiry.method, self._inquiry.settings) == (DEFAULT_METHOD.name, Settings())
        self.open_settings.setText("Settings" if usual else "Settings •")
