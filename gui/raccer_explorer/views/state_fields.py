"""A state that is no board: type its numbers, or reach it by playing."""

from functools import partial

from PySide6.QtCore import QRectF, Signal
from PySide6.QtWidgets import QLineEdit, QPushButton, QSizePolicy, QWidget

from raccer_explorer.controls import Canvas, button, clear, column, fix_size, grid
from raccer_explorer.drawing.pen import Pen, text_width
from raccer_explorer.state.stage import Stage
from raccer_explorer.theme import SMALL

MAX_FIELDS = 6
MAX_BUTTONS = 9
LEAST_WIDTH = 264


def _draw_caption(name: str, pen: Pen, area: QRectF) -> None:
    """Drawn, because a label would cut a long name off."""
    pen.text(area, name, pen.theme.muted, SMALL)


class StateFields(QWidget):
    refused = Signal(str)

    def __init__(self, stage: Stage) -> None:
        super().__init__()
        self._stage = stage
        self.fields: list[QLineEdit] = []
        self.action_buttons: list[QPushButton] = []
        self._numbers, self._actions = grid(4), grid(4)
        self.setLayout(column(self._numbers, self._actions, gap=4))
        stage.selection_changed.connect(self._rebuild)
        stage.state_changed.connect(self._show_state)
        stage.refused.connect(self.refused)
        self._rebuild()

    def _rebuild(self) -> None:
        world = self._stage.world
        clear(self._numbers)
        clear(self._actions)
        named = len(world.field_names) == len(self._stage.state) <= MAX_FIELDS
        self.fields, self.action_buttons = [], []
        for place, name in enumerate(world.field_names if named else [world.state_title]):
            field, caption = QLineEdit(), Canvas(partial(_draw_caption, name))
            field.setAccessibleName(name)
            field.setStyleSheet("padding: 2px 5px")
            fix_size(caption, height=14)
            field.editingFinished.connect(self._read)
            self._numbers.addWidget(caption, place // 2 * 2, place % 2)
            self._numbers.addWidget(field, place // 2 * 2 + 1, place % 2, 1, 1 if named else 2)
            self.fields.append(field)
        names = world.action_names[:MAX_BUTTONS]
        longest = max(text_width(name, SMALL, True) for name in names)
        columns = max(1, min(3, int(LEAST_WIDTH // (longest + 18))))
        for action, name in enumerate(names):
            play = button(name, partial(self._stage.play, action), "link", f"Play {name} from here")
            play.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
            self._actions.addWidget(play, *divmod(action, columns))
            self.action_buttons.append(play)
        self._show_state()

    def _show_state(self) -> None:
        state = self._stage.state
        if len(self.fields) == len(state) > 1:
            texts = [f"{number:.6g}" for number in state]
        else:
            texts = [self._stage.world.write_state(state)]
        for field, text in zip(self.fields, texts, strict=False):
            field.setText(text)
            field.setCursorPosition(0)

    def _read(self) -> None:
        if not any(field.isModified() for field in self.fields):
            return
        texts = [field.text() for field in self.fields]
        if len(texts) > 1:
            texts = [text.replace(",", ".") for text in texts]
        self._stage.read(" ".join(texts))
