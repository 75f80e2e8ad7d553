"""Dialogs that make a world: a built-in one with other rules, or one from Gymnasium."""

import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec.inspect as shapes
from msgspec.structs import asdict
from PySide6.QtWidgets import QComboBox, QLineEdit, QWidget

from raccer.cli.options import keys_and_values
from raccer.core.errors import InputError
from raccer.core.world import World
from raccer.storage.user_code import is_python_file
from raccer.worlds import WORLD_TITLE
from raccer.worlds.builtin import BUILT_IN
from raccer_explorer.shell.controls import (
    clear,
    column,
    form,
    label,
    number_field,
    panel,
    whole_field,
)
from raccer_explorer.shell.dialogs import Dialog
from raccer_explorer.shell.kept_worlds import title_in, untitled
from raccer_explorer.shell.selection import COMMON_WORLDS, Stage

LAKE = "FrozenLake-v1"
SUGGESTED = (LAKE, *COMMON_WORLDS, "FrozenLake8x8-v1", "MiniGrid-Empty-5x5-v0")
PRESETS = {
    "GridWorld": {"The paper's": "gridworld", "As published": "gridworld-published"},
    "Frozen Lake": {
        "The paper's": "frozen-lake",
        "As published": "frozen-lake-published",
        "Gymnasium's, with holes to draw": LAKE,
    },
}
"""The worlds that the list offers as one, and the name of each set of rules."""


def kind_of(name: str) -> str | None:
    return next((kind for kind, presets in PRESETS.items() if name in presets.values()), None)


def world_title(name: str, arguments: Mapping[str, Any] | None = None) -> str:
    if title := title_in(arguments or {}):
        return title
    if name in BUILT_IN:
        return BUILT_IN[name].title
    return Path(name).name if is_python_file(name) else name


def usual_arguments(name: str) -> dict[str, Any]:
    return asdict(BUILT_IN[name].rules) if name in BUILT_IN else {}


def arguments_text(arguments: Mapping[str, Any]) -> str:
    """Text goes without quotes where it reads back the same."""

    def pair(key: str, value: Any) -> str:
        with suppress(InputError):
            if isinstance(value, str) and read_arguments(f"{key}={value}") == {key: value}:
                return f"{key}={value}"
        return f"{key}={json.dumps(value)}"

    return " ".join(pair(key, value) for key, value in arguments.items())


def read_arguments(text: str) -> dict[str, Any]:
    """A new argument starts at each KEY= outside parentheses, so a value may hold spaces."""
    return keys_and_values(filter(None, re.split(r"[\s,;]+(?=\w+\s*=)(?![^(]*\))", text.strip())))


Load = Callable[[str, Mapping[str, Any], Dialog], object]
"""Loads a world, by its name and its arguments, for the dialog that asks for it."""


class RulesDialog(Dialog):
    """GridWorld or the lake: a preset, its rules one by one, and a name to keep the result by."""

    def __init__(self, parent: QWidget, stage: Stage, load: Load) -> None:
        self._stage, self._world, self._load = stage, stage.world, load
        self._kind = kind_of(self._world.name) or ""
        super().__init__(parent, f"Rules of {self._kind}")
        self.preset = QComboBox()
        for title, name in PRESETS[self._kind].items():
            self.preset.addItem(title, name)
        self.preset.setCurrentIndex(self.preset.findData(self._world.name))
        self.name = QLineEdit(title_in(self._world.arguments))
        self.name.setPlaceholderText("To keep it in the list")
        self.fields: dict[str, QWidget] = {}
        self._readers: dict[str, Callable[[], object]] = {}
        self._rules, self._hint = column(), label(role="muted", wrap=True)
        self.apply = self.main_button("Apply", self._apply)
        heading = form(("Name", self.name), ("Rules", self.preset))
        self.lay_out(heading, self._rules, self._hint, None, main=self.apply, width=380)
        self.preset.currentIndexChanged.connect(self._show_rules)
        self._show_rules()
        self.accepted.connect(self._keep)

    def _base(self) -> dict[str, Any]:
        name = self.preset.currentData()
        return (
            untitled(self._world.arguments) if name == self._world.name else usual_arguments(name)
        )

    def _show_rules(self) -> None:
        name, values = self.preset.currentData(), self._base()
        self.fields, self._readers = {}, {}
        clear(self._rules)
        if name not in BUILT_IN:
            self._hint.setText("Its map, its size and its slipping are edited on the board.")
            return
        rules = shapes.type_info(type(BUILT_IN[name].rules))
        assert isinstance(rules, shapes.StructType)
        for rule in rules.fields:
            self.fields[rule.name], self._readers[rule.name] = _field(rule.type, values[rule.name])
        rows = [(key.replace("_", " ").capitalize(), field) for key, field in self.fields.items()]
        self._rules.addWidget(panel(form(*rows)))
        self._hint.setText(
            "An agent keeps what it learned under the old rules. Another size needs a new one."
        )

    def _apply(self) -> None:
        name, kept = self.preset.currentData(), self._stage.kept
        arguments = self._base() | {key: read() for key, read in self._readers.items()}
        old, title = title_in(self._world.arguments), self.name.text().strip()
        is_edit = kept.holds(self._world) and name == self._world.name
        if title == old and name != self._world.name:
            title = ""  # Other rules make another world, and this one stays as it is.
        if not title and arguments != usual_arguments(name):
            title = old if is_edit else kept.unused_title(f"My {self._kind}")
        if title and kept.unused_title(title) != title and not (is_edit and title == old):
            raise InputError(f"There is a world called {title}. Choose another name.")
        self._load(name, arguments | ({WORLD_TITLE: title} if title else {}), self)

    def _keep(self) -> None:
        """The world with the new rules is on show by now."""
        kept, edited, world = self._stage.kept, self._world, self._stage.world
        old, title = title_in(edited.arguments), title_in(world.arguments)
        is_renamed = kept.holds(edited) and world.name == edited.name and title not in ("", old)
        kept.keep(world, edited)
        if is_renamed:
            kept.remove(old)


def _field(kind: shapes.Type, value: Any) -> tuple[QWidget, Callable[[], object]]:
    if isinstance(kind, shapes.IntType):
        whole = whole_field(kind.ge or 0, kind.le or 0, value)
        return whole, whole.value
    if isinstance(kind, shapes.FloatType):
        number = number_field(kind.ge or 0, kind.le or 0, value)
        return number, number.value
    assert isinstance(kind, shapes.LiteralType)
    choice = QComboBox()
    choice.addItems([str(option) for option in kind.values])
    choice.setCurrentText(value)
    return choice, choice.currentText


class GymnasiumDialog(Dialog):
    def __init__(self, parent: QWidget, world: World, load: Load) -> None:
        super().__init__(parent, "Gymnasium environment")
        self.name = QComboBox(editable=True)
        self.name.addItems(SUGGESTED)
        self.name.setCompleter(None)  # type: ignore[arg-type]
        self.arguments = QLineEdit(placeholderText="Such as map_name=8x8 is_slippery=false")
        if world.name not in BUILT_IN:
            self.name.setCurrentText(world.name)
            self.arguments.setText(arguments_text(untitled(world.arguments)))
        fields = form(("Id", self.name), ("Arguments", self.arguments))
        hint = "With module:Id or FILE.py:Class, that code will run."

        def load_typed() -> None:
            load(self.name.currentText().strip(), read_arguments(self.arguments.text()), self)

        self.load = self.main_button("Load", load_typed)
        self.lay_out(fields, label(hint, "muted", wrap=True), main=self.load, width=460)
