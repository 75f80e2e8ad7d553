"""A state that is no board: type its numbers, or reach it by playing."""

from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QLineEdit, QPushButton, QSizePolicy, QWidget

from raccer.types.errors import InputError
from raccer_explorer.controls import button, clear, column, grid, label
from raccer_explorer.state.stage import Stage

MAX_FIELDS = 6
MAX_BUTTONS = 9


class StateFields(QWidget):
    refused = Signal(str)

    def __init__(self, stage: Stage) -> None:
        super().__init__()
        self._stage = stage
        self.fields: list[QLineEdit] = []
        self.action_buttons: list[QPushButton] = []
        self._numbers, self._actions = grid(4), grid(4)
        self.setLayout(column(self._numbers, self._actions, gap=4))
        stage.cast_changed.connect(self._rebuild)
        stage.state_changed.connect(self._show_state)
        self._rebuild()

    def _rebuild(self) -> None:
        world = self._stage.world
        clear(self._numbers)
        clear(self._actions)
        named = len(world.field_names) == len(self._stage.state) <= MAX_FIELDS
        self.fields, self.action_buttons = [], []
        for place, name in enumerate(world.field_names if named else ["State"]):
            field, caption = QLineEdit(), label(name, "muted")
            field.setAccessibleName(name)
            field.setStyleSheet("padding: 2px 5px")
            caption.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
            field.editingFinished.connect(self._read)
            self._numbers.addWidget(caption, place // 2 * 2, place % 2)
            self._numbers.addWidget(field, place // 2 * 2 + 1, place % 2, 1, 1 if named else 2)
            self.fields.append(field)
        for action, name in enumerate(world.action_names[:MAX_BUTTONS]):
            play = button(name, partial(self._play, action), "link", f"Play {name} from here")
            play.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
            self._actions.addWidget(play, *divmod(action, 3))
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
        try:
            self._stage.edit(self._stage.world.read_state(" ".join(texts)))
        except InputError as error:
            self.refused.emit(str(error))

    def _play(self, action: int) -> None:
        try:
            if not self._stage.play(action):
                self.refused.emit("That ends the episode, so there is nothing to explain there.")
        except InputError as error:
            self.refused.emit(str(error))
