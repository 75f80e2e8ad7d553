"""Ways to a state that is no board: by what the agent sees, by episode and step, or by playing."""

from functools import partial

from PySide6.QtCore import QRectF, Qt, Signal
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QLineEdit, QMenu, QPushButton, QSizePolicy, QSpinBox, QWidget

from raccer_explorer.paint.pen import Pen, text_width
from raccer_explorer.paint.theme import SMALL
from raccer_explorer.shell.controls import (
    Canvas,
    button,
    clear,
    column,
    fix_size,
    grid,
    label,
    quietly,
    row,
    tip,
    whole_field,
)
from raccer_explorer.shell.stage import Stage

MAX_FIELDS = 6
MAX_BUTTONS = 9
LEAST_WIDTH = 264
MAX_SEED, MAX_STEP = 2**31 - 1, 1_000_000
_COMPACT = "padding: 2px 5px"


def _draw_caption(name: str, pen: Pen, area: QRectF) -> None:
    """Drawn, because a label would cut a long name off."""
    pen.text(area, name, pen.theme.muted, SMALL)


def _text_field(name: str) -> QLineEdit:
    field = QLineEdit()
    field.setAccessibleName(name)
    field.setStyleSheet(_COMPACT)
    return field


class StateFields(QWidget):
    refused = Signal(str)

    def __init__(self, stage: Stage) -> None:
        super().__init__()
        self._stage = stage
        self.fields: list[QLineEdit] = []
        """One for each number of the state, in a world where they can be typed."""
        self.action_buttons: list[QPushButton] = []
        self.observation = _text_field("Observation")
        self.observation.setToolTip(tip("Its numbers, in order. It is looked for by playing."))
        self.observation.setPlaceholderText("Or type an observation")
        self.observation.returnPressed.connect(self._find)
        self.seed = self._counter(MAX_SEED, "The seed of an episode that the agent plays")
        self.step = self._counter(MAX_STEP, "A step of that episode. ↑ and ↓ go through it")
        self.clipboard = button("Copy", lambda: None, "link", "The state, as --state takes it")
        self.clipboard.setStyleSheet("padding-right: 18px")
        self.clipboard.setMenu(menu := QMenu(self))
        menu.addAction("Copy this state", self._copy)
        menu.addAction("Paste a state", lambda: stage.read(QGuiApplication.clipboard().text()))
        episode = row(label("Episode", "muted"), (self.seed, 1), gap=4)
        step = row(label("step", "muted"), (self.step, 1), gap=4)
        self._numbers, self._actions = grid(2), grid(4)
        self._numbers.setHorizontalSpacing(6)
        places = row((episode, 6), (step, 5), self.clipboard, gap=6)
        self.setLayout(column(self._numbers, self._actions, places, self.observation, gap=4))
        stage.selection_changed.connect(self._rebuild)
        stage.state_changed.connect(self._show_state)
        stage.refused.connect(self._refuse)
        self._rebuild()

    def _counter(self, most: int, hint: str) -> QSpinBox:
        field = whole_field(-1, most, -1)
        field.setSpecialValueText("–")
        field.setKeyboardTracking(False)
        field.setAccessibleName(hint)
        field.setToolTip(tip(hint))
        field.setStyleSheet(_COMPACT)
        field.setAlignment(Qt.AlignmentFlag.AlignRight)
        field.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        field.valueChanged.connect(self._go_to_step)
        return field

    def _rebuild(self) -> None:
        world = self._stage.world
        clear(self._numbers)
        clear(self._actions)
        typed = len(world.field_names) == len(self._stage.state) <= MAX_FIELDS
        self.fields, self.action_buttons = [], []
        for place, name in enumerate(world.field_names if typed else ()):
            field = _text_field(name)
            caption = Canvas(partial(_draw_caption, name))
            fix_size(caption, height=14)
            field.editingFinished.connect(self._read)
            self._numbers.addWidget(caption, place // 2 * 2, place % 2)
            self._numbers.addWidget(field, place // 2 * 2 + 1, place % 2)
            self.fields.append(field)
        self.observation.setVisible(not typed)
        for needs_agent in (self.seed, self.step, self.observation):
            needs_agent.setEnabled(self._stage.agent is not None)
        names = world.action_names[:MAX_BUTTONS]
        longest = max(text_width(name, SMALL, True) for name in names)
        columns = max(1, min(5, int(LEAST_WIDTH // (longest + 20))))
        for action, name in enumerate(names):
            play = button(name, partial(self._stage.play, action), "link", f"Play {name} from here")
            play.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
            self._actions.addWidget(play, *divmod(action, columns))
            self.action_buttons.append(play)
        self._show_state()

    def _show_state(self) -> None:
        for field, number in zip(self.fields, self._stage.state, strict=False):
            if not (field.hasFocus() and field.isModified()):
                field.setText(f"{number:.6g}")
                field.setCursorPosition(0)
        self.observation.clear()
        self._show_origin()

    def _show_origin(self) -> None:
        origin = self._stage.origin
        own = origin is not None and origin.start is None and not origin.actions
        numbers = (origin.seed, origin.step) if origin and own else (-1, -1)
        for counter, number in zip((self.seed, self.step), numbers, strict=True):
            with quietly(counter):
                counter.setValue(number if number <= counter.maximum() else -1)

    def _refuse(self, reason: str) -> None:
        self._show_origin()
        self.refused.emit(reason)

    def _read(self) -> None:
        if any(field.isModified() for field in self.fields):
            texts = [field.text().replace(",", ".") for field in self.fields]
            for field in self.fields:
                field.setModified(False)
            # A field that was left alone keeps the digits that it does not show.
            pairs = zip(texts, self._stage.state, strict=True)
            self._stage.read(" ".join(str(n) if t == f"{n:.6g}" else t for t, n in pairs))

    def _find(self) -> None:
        if text := self.observation.text().strip():
            self._stage.find(text)

    def _go_to_step(self) -> None:
        self._stage.go_to_step(max(0, self.seed.value()), max(0, self.step.value()))

    def _copy(self) -> None:
        self._stage.write(QGuiApplication.clipboard().setText)
