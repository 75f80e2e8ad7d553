"""Step 2: see what the agent plays, and ask why not something else."""

import math
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace
from PySide6.QtCore import QPoint, QPointF, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent
from PySide6.QtWidgets import QLineEdit

from raccer.core.choices import Actions, Parts, Pushes
from raccer.core.errors import InputError
from raccer.core.goals import PlaysPart
from raccer.documents.explanations import Explanation
from raccer.documents.questions import goal_of
from raccer.simulate.consequences import Consequence
from raccer.text.wording import percent, return_text, short_percent
from raccer.whynot.problem import stored_target
from raccer_explorer.explain.inquiry import Inquiry
from raccer_explorer.explain.preferences import beyond, round_step, shown_range
from raccer_explorer.explain.settings_form import SettingsForm
from raccer_explorer.explain.terms import ExplainedCanvas
from raccer_explorer.paint.pen import (
    CENTRE,
    LEFT,
    RIGHT,
    SMALLEST_TYPE,
    Pen,
    dim,
    draw_message,
    text_width,
)
from raccer_explorer.paint.plots import number
from raccer_explorer.paint.tables import Cell, Table, TableGrid
from raccer_explorer.paint.theme import SMALL
from raccer_explorer.shell.controls import Card, button, column, label, panel, row, scrolling, tip
from raccer_explorer.shell.selection import Stage

HEADER_HEIGHT, LEAST_ROW, TALLEST_ROW = 18, 30, 52
VALUE_WIDTH, LEAST_RETURN_WIDTH = 50, 28
_DOWNWARDS: dict[int, int] = {Qt.Key.Key_Down: 1, Qt.Key.Key_Up: -1}
_RIGHTWARDS: dict[int, int] = {Qt.Key.Key_Right: 1, Qt.Key.Key_Left: -1}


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


class _TargetPicker(ExplainedCanvas):
    picked = Signal(object)
    """A target, with the arrow keys."""
    activated = Signal(object)

    def __init__(self, stage: Stage, inquiry: Inquiry) -> None:
        super().__init__()
        self._stage, self._inquiry = stage, inquiry
        self._drawn: object = None
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        inquiry.changed.connect(self._refresh)
        stage.selection_changed.connect(self.updateGeometry)

    @property
    def _question(self) -> Explanation | None:
        situation = self._inquiry.preferences.situation.shown
        return situation and replace(situation.question, target=self._inquiry.target)

    def draw(self, pen: Pen, area: QRectF) -> None:
        preferences = self._inquiry.preferences
        if (question := self._question) is None:
            waiting = self._stage.agent is not None and not preferences.fault
            draw_message(pen, area, "", "Asking the agent…" if waiting else "No actions to show.")
        else:
            dim(pen, preferences.situation.dimmed)
            self._draw_choices(pen, area, question)

    def _draw_choices(self, pen: Pen, area: QRectF, question: Explanation) -> None:
        raise NotImplementedError

    def _stepped(self, question: Explanation, key: int) -> int | str | None:
        """The target that an arrow key leads to."""
        raise NotImplementedError

    def _refresh(self) -> None:
        inquiry, preferences = self._inquiry, self._inquiry.preferences
        parts = preferences.situation, preferences.impossible, preferences.consequences
        drawn = [(part.shown, part.dimmed) for part in parts], inquiry.target, preferences.fault
        if self.isVisible() and (drawn != self._drawn or not inquiry.policy):
            self._drawn = drawn
            self.update_after_answer()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        question = self._question
        if question and (target := self._stepped(question, event.key())) is not None:
            self.picked.emit(target)
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Space):
            self.activated.emit(self._inquiry.target)
        else:
            super().keyPressEvent(event)


class ActionBars(_TargetPicker):
    """The agent's own choice is bold, and the action asked about is framed."""

    def minimumSizeHint(self) -> QSize:
        height = LEAST_ROW * (0.7 + len(self._stage.world.action_names))
        return QSize(0, round(height * self.magnification))

    def rows(self) -> list[ActionRow]:
        inquiry, names = self._inquiry, self._stage.world.action_names
        policy, consequences = inquiry.policy, inquiry.preferences.consequences.shown
        rows = []
        for action, share in enumerate(policy):
            note = ""
            if (chosen := inquiry.chosen) is not None and action != chosen:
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

    def row_area(self, target: int | str) -> QRectF:
        return self._grid().strips.get(int(target), QRectF())

    def _draw_choices(self, pen: Pen, area: QRectF, question: Explanation) -> None:
        grid = self._grid()
        _draw_asked(pen, grid.strips.get(int(question.target), QRectF()), self.hasFocus())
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

    def _action_at(self, point: QPointF) -> int | None:
        return self._grid().row_at(point.y()) if self._inquiry.policy else None

    def meaning_at(self, point: QPointF) -> str:
        action = self._action_at(point)
        return super().meaning_at(point) if action is None else self.meaning(action)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if (action := self._action_at(self.point(event))) is not None:
            self.activated.emit(action)

    def _stepped(self, question: Explanation, key: int) -> int | None:
        step = _DOWNWARDS.get(key)
        return step and (int(question.target) + step) % len(question.policy)


class PartTracks(_TargetPicker):
    """A track for each part of an action, with a dot at the agent's value. A click asks why not."""

    def minimumSizeHint(self) -> QSize:
        choices = self._stage.world.choices
        count = 0 if isinstance(choices, Actions) else len(choices.parts)
        return QSize(0, round((HEADER_HEIGHT + LEAST_ROW * count) * self.magnification))

    def row_area(self, target: int | str) -> QRectF:
        goal = goal_of(self._stage.world.choices, target)
        return self._rows()[goal.part] if isinstance(goal, PlaysPart) else QRectF()

    def place_of(self, part: int, value: float) -> QPointF:
        (low, high), track = self._range(part), self._track(part)
        share = min(1.0, max(0.0, (value - low) / (high - low or 1)))
        return QPointF(track.left() + share * track.width(), track.center().y())

    def _parts(self) -> tuple[Parts | Pushes, tuple[float, ...]]:
        """The action's parts, and the agent's own value of each."""
        situation = self._inquiry.preferences.situation.shown
        assert situation and situation.question.parts and situation.question.own_action
        return situation.question.parts, situation.question.own_action

    def _range(self, part: int) -> tuple[float, float]:
        choices, own = self._parts()
        if isinstance(choices, Parts):
            return -0.5, choices.sizes[part] - 0.5
        return shown_range(choices, part, own[part])

    def _rows(self) -> list[QRectF]:
        area, count = self.area(), len(self._parts()[1])
        height = min(TALLEST_ROW, (area.height() - HEADER_HEIGHT) / count)
        return [QRectF(0, HEADER_HEIGHT + n * height, area.width(), height) for n in range(count)]

    def _track(self, part: int) -> QRectF:
        line, names = self._rows()[part], self._parts()[0].parts
        left = min(line.width() * 0.34, max(text_width(name, SMALL, True) for name in names)) + 16
        return QRectF(left, line.center().y() - 9, line.width() - left - VALUE_WIDTH, 8)

    def _target_at(self, part: int, value: float) -> str:
        choices, own = self._parts()
        if isinstance(choices, Pushes):
            return beyond(choices, part, own[part], value)
        return f"{choices.parts[part]}={min(max(round(value), 0), choices.sizes[part] - 1)}"

    def _changes(self, part: int) -> dict[int, float]:
        """The choices that change this part, each with the value at which it is drawn."""
        choices = self._parts()[0]
        if isinstance(choices, Pushes):
            return dict(zip((2 * part + 2, 2 * part + 1), self._range(part), strict=True))
        return {c: value for c, (at, value) in enumerate(choices.settings, 1) if at == part}

    def _draw_choices(self, pen: Pen, area: QRectF, question: Explanation) -> None:
        theme, goal, (choices, own) = pen.theme, question.goal, self._parts()
        consequences = self._inquiry.preferences.consequences.shown
        header = QRectF(4, 0, area.width() - 8, HEADER_HEIGHT)
        pen.text(header, "it plays", theme.muted, SMALL, True, RIGHT)
        if consequences:
            changed = "a push" if isinstance(choices, Pushes) else "each value"
            pen.text(header, f"below: the return after {changed}", theme.muted, SMALL - 1)
        for part, line in enumerate(self._rows()):
            asked, track = isinstance(goal, PlaysPart) and goal.part == part, self._track(part)
            if asked:
                _draw_asked(pen, line, self.hasFocus())
            text = QRectF(5, track.center().y() - 8, track.left() - 13, 16)
            pen.text(text, choices.parts[part], theme.accent if asked else None, SMALL, asked)
            text.setRight(line.right() - 5)
            pen.text(text, number(round(own[part], 2)), None, SMALL, True, RIGHT)
            pen.box(track, theme.border, radius=4)
            for value in range(choices.sizes[part]) if isinstance(choices, Parts) else ():
                pen.dot(self.place_of(part, value), 2, theme.muted)
            if asked and isinstance(goal, PlaysPart):
                reach = 0.5 if isinstance(choices, Parts) else goal.tolerance
                shift = 0 if isinstance(choices, Pushes) else reach
                low, high = {
                    "<": (-math.inf, goal.value - shift),
                    ">": (goal.value + shift, math.inf),
                    "=": (goal.value - reach, goal.value + reach),
                }[goal.op]
                wanted = QRectF(track)
                wanted.setLeft(self.place_of(part, low).x())
                wanted.setRight(self.place_of(part, high).x())
                pen.box(wanted, theme.accent, radius=3)
            pen.dot(self.place_of(part, own[part]), 5.5, theme.ink, theme.card, 1.5)
            changes = self._changes(part) if consequences else {}
            width = track.width() / max(1, len(changes))
            for place, choice in enumerate(changes if width >= LEAST_RETURN_WIDTH else ()):
                below = QRectF(track.left() + place * width, track.bottom() + 2, width, 12)
                align = CENTRE if isinstance(choices, Parts) else RIGHT if place else LEFT
                assert consequences is not None
                expected = return_text(consequences[choice].expected_return)
                pen.text(below, expected, theme.muted, SMALLEST_TYPE, align=align)

    def _pointed(self, point: QPointF) -> tuple[int, float] | None:
        """The part and the value there."""
        for part, line in enumerate(self._rows() if self._question else ()):
            if line.contains(point):
                (low, high), track = self._range(part), self._track(part)
                return part, low + (point.x() - track.left()) / track.width() * (high - low)
        return None

    def meaning_at(self, point: QPointF) -> str:
        question, consequences = self._question, self._inquiry.preferences.consequences.shown
        if question is None or (pointed := self._pointed(point)) is None:
            return super().meaning_at(point)
        asked = replace(question, target=self._target_at(*pointed))
        text = f"Click to ask: why not {asked.target_name}?"
        if not consequences:
            return text
        changes = self._changes(pointed[0])
        choice = min(changes, key=lambda choice: abs(changes[choice] - pointed[1]))
        return f"{text} “{question.action_names[choice]}”: {_in_words(consequences[choice])}"

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if pointed := self._pointed(self.point(event)):
            self.activated.emit(self._target_at(*pointed))

    def _stepped(self, question: Explanation, key: int) -> str | None:
        goal, (choices, own) = question.goal, self._parts()
        assert isinstance(goal, PlaysPart)
        if key in _DOWNWARDS:
            return self._target_at((goal.part + _DOWNWARDS[key]) % len(own), goal.value)
        if key not in _RIGHTWARDS:
            return None
        step = 1 if isinstance(choices, Parts) else round_step(*self._range(goal.part))
        return self._target_at(goal.part, goal.value + step * _RIGHTWARDS[key])


class QuestionCard(Card):
    def __init__(self, stage: Stage, inquiry: Inquiry) -> None:
        self._stage, self._inquiry = stage, inquiry
        self.bars, self.tracks = ActionBars(stage, inquiry), PartTracks(stage, inquiry)
        self.bars.setAccessibleName("Actions. Up and down ask about each; Enter shows the search.")
        self.tracks.setAccessibleName("Parts of the action. Arrows pick a part and a value.")
        self.typed = QLineEdit()
        self.typed.setAccessibleName("Why not")
        self.typed.setStyleSheet("padding: 2px 5px")
        self.typed.setToolTip(tip("NAME > VALUE, NAME < VALUE or NAME = VALUE, and then Enter"))
        self.message = label(role="bad", wrap=True)
        self._typing = panel(
            column(row(label("Why not", "muted"), self.typed), self.message, gap=2)
        )
        self._scroller = scrolling(panel(column(self.bars, self.tracks)))
        self.open_settings = button("Settings", self._open_settings, "link")
        heading = row(label("2  Ask “why not …?”", "title"), None, self.open_settings, gap=2)
        super().__init__(heading, (self._scroller, 1), self._typing, gap=4)
        for picker in (self.bars, self.tracks):
            picker.picked.connect(lambda target: self._ask_about(target, instant=True))
            picker.activated.connect(self._ask_about)
        self.typed.returnPressed.connect(self._ask_typed)
        inquiry.changed.connect(self._refresh)
        stage.selection_changed.connect(self._show_world)
        self._show_world()

    @cached_property
    def settings(self) -> SettingsForm:
        return SettingsForm(self, self._stage, self._inquiry)

    def _show_world(self) -> None:
        discrete = isinstance(self._stage.world.choices, Actions)
        self._picker = self.bars if discrete else self.tracks
        self.bars.setVisible(discrete)
        for widget in (self.tracks, self._typing):
            widget.setVisible(not discrete)
        self.message.hide()

    def _ask_typed(self) -> None:
        try:
            target = stored_target(self._stage.world, self.typed.text().strip().rstrip("?"))
        except InputError as error:
            self.message.setText(str(error))
            self.message.show()
        else:
            self._ask_about(target)

    def _ask_about(self, target: int | str, instant: bool = False) -> None:
        self.message.hide()
        self.typed.setModified(False)
        if self._stage.agent is not None:
            self._inquiry.set_target(target)
            self._inquiry.ask(instant)
            if self._inquiry.policy:
                middle = self._picker.row_area(target).center() * self._picker.magnification
                self._scroller.ensureVisible(0, round(middle.y()), 0, 20)

    def _open_settings(self) -> None:
        self.settings.refresh()
        self.settings.resize(self.settings.sizeHint().expandedTo(self.size()))
        corner = QPoint(0, self.height() - self.settings.height())
        self.settings.move(self.mapToGlobal(corner))
        self.settings.show()

    def _refresh(self) -> None:
        inquiry = self._inquiry
        self.open_settings.setText("Settings" if inquiry.has_usual_settings else "Settings •")
        if self._picker is self.tracks and not self.typed.isModified():
            self.typed.setText(str(inquiry.target) if inquiry.policy else "")
