"""Step 2: see what the agent plays, and ask why not something else."""

from functools import cached_property
from typing import NamedTuple

from PySide6.QtCore import QPoint, QPointF, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent

from raccer.simulate.consequences import Consequence
from raccer.text.wording import percent, return_text, short_percent
from raccer.whynot.registry import DEFAULT_METHOD
from raccer_explorer.explain.inquiry import Inquiry
from raccer_explorer.explain.settings_form import DEFAULTS, SettingsForm
from raccer_explorer.explain.terms import ExplainedCanvas
from raccer_explorer.paint.pen import Pen, dim, draw_message
from raccer_explorer.paint.tables import Cell, Table, TableGrid
from raccer_explorer.paint.theme import SMALL
from raccer_explorer.shell.controls import Card, button, label, row, scrolling
from raccer_explorer.shell.selection import Stage

LEAST_ROW, TALLEST_ROW = 30, 52


class ActionRow(NamedTuple):
    name: str
    share: float
    consequence: Consequence | None = None
    note: str = ""


def _consequence_cells(consequence: Consequence | None, bold: bool) -> list[Cell]:
    if consequence is None:
        return [Cell("–", "faint"), Cell()]
    radius = span = ""
    if (interval := consequence.return_interval) is not None:
        radius = f"±{return_text((interval[1] - interval[0]) / 2)}"
    if (limits := consequence.bad_ending_interval) is not None:
        span = f"{100 * limits[0]:.0f}–{limits[1]:.0%}"
    ending = Cell()
    if (chance := consequence.bad_ending) is not None:
        colour = "bad" if chance > 0.005 else "muted"
        ending = Cell(short_percent(round(chance, 9)), colour, bold, span)
    return [Cell(return_text(consequence.expected_return), "ink", bold, radius), ending]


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


def _draw_asked(pen: Pen, area: QRectF, focused: bool) -> None:
    accent = pen.theme.accent
    pen.box(area.adjusted(0.5, 1, -0.5, -1), pen.theme.tint(accent), accent, 5, 1 + 0.6 * focused)


class ActionBars(ExplainedCanvas):
    """The agent's own choice is bold, and the action asked about is framed."""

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
        height = LEAST_ROW * (0.7 + len(self._stage.world.action_names))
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

    def _grid(self) -> TableGrid:
        inquiry, area = self._inquiry, self.area()
        rows = [
            [
                Cell(each.name, "accent" if action == inquiry.target else "ink", chosen, each.note),
                Cell(short_percent(each.share), "ink", chosen, bar=each.share),
                *_consequence_cells(each.consequence, chosen),
            ]
            for action, each in enumerate(self.rows())
            for chosen in [action == inquiry.chosen]
        ]
        header = ("", "it prefers", "return", "bad end")
        table = Table(rows, header, ruled=False, least_column=36)
        if False not in self._stage.world.endings.values():
            table = table.columns([1, 2])
        return TableGrid(table, area.width(), SMALL, area.height(), TALLEST_ROW)

    def row_area(self, action: int) -> QRectF:
        return self._grid().strips.get(action, QRectF())

    def draw(self, pen: Pen, area: QRectF) -> None:
        inquiry = self._inquiry
        if not inquiry.policy:
            waiting = self._stage.agent is not None and not inquiry.preferences.fault
            draw_message(pen, area, "", "Asking the agent…" if waiting else "No actions to show.")
            return
        dim(pen, inquiry.preferences.situation.dimmed)
        grid = self._grid()
        _draw_asked(pen, grid.strips.get(inquiry.target, QRectF()), self.hasFocus())
        grid.draw(pen, area)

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

    def _action_at(self, point: QPointF) -> int | None:
        return self._grid().row_at(point.y()) if self._inquiry.policy else None

    def meaning_at(self, point: QPointF) -> str:
        action = self._action_at(point)
        return super().meaning_at(point) if action is None else self.meaning(action)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if (action := self._action_at(self.point(event))) is not None:
            self.activated.emit(action)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        target, count = self._inquiry.target, len(self._inquiry.policy)
        if count and event.key() in (Qt.Key.Key_Up, Qt.Key.Key_Down):
            self.picked.emit((target + (1 if event.key() == Qt.Key.Key_Down else -1)) % count)
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Space):
            self.activated.emit(target)
        else:
            super().keyPressEvent(event)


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
        usual = (self._inquiry.method, self._inquiry.settings) == (DEFAULT_METHOD.name, DEFAULTS)
        self.open_settings.setText("Settings" if usual else "Settings •")
