"""Dialogs that make a world: a built-in one with other rules, or one from Gymnasium."""

import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol

import msgspec.inspect as shapes
from PySide6.QtWidgets import QComboBox, QLineEdit, QWidget

from raccer.cli.options import keys_and_values
from raccer.core.errors import InputError
from raccer.core.world import World
from raccer.storage.user_code import is_python_file
from raccer.worlds.builtin import BUILT_IN
from raccer_explorer.shell.controls import button, form, label, number_field, whole_field
from raccer_explorer.shell.dialogs import Dialog
from raccer_explorer.shell.selection import COMMON_WORLDS

SUGGESTED = (*COMMON_WORLDS, "FrozenLake8x8-v1", "MiniGrid-Empty-5x5-v0")


def world_title(name: str) -> str:
    if name in BUILT_IN:
        return BUILT_IN[name].title
    return Path(name).name if is_python_file(name) else name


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


class Chooser(Protocol):
    def __call__(
        self,
        name: str,
        arguments: Mapping[str, Any],
        then: Callable[[], object],
        on_error: Callable[[Exception], object],
    ) -> None: ...


class RulesDialog(Dialog):
    def __init__(self, parent: QWidget, world: World, choose: Chooser) -> None:
        super().__init__(parent, f"Rules of {BUILT_IN[world.name].title}")
        rules = shapes.type_info(type(BUILT_IN[world.name].rules))
        assert isinstance(rules, shapes.StructType)
        self.fields: dict[str, QWidget] = {}
        readers: dict[str, Callable[[], object]] = {}
        for rule in rules.fields:
            self.fields[rule.name], readers[rule.name] = _field(
                rule.type, world.arguments[rule.name]
            )
        rows = [(name.replace("_", " ").capitalize(), field) for name, field in self.fields.items()]

        def apply() -> None:
            arguments = {name: read() for name, read in readers.items()}
            choose(world.name, arguments, *self.endings())

        hint = "An agent keeps what it learned under the old rules. Another size needs a new one."
        self.apply = button("Apply", apply, "primary")
        self.lay_out(form(*rows), label(hint, "muted", wrap=True), main=self.apply)
        self.setMinimumWidth(340)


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
    def __init__(self, parent: QWidget, world: World, choose: Chooser) -> None:
        super().__init__(parent, "Gymnasium environment")
        self._choose = choose
        self.name = QComboBox(editable=True)
        self.name.addItems(SUGGESTED)
        self.name.setCompleter(None)  # type: ignore[arg-type]
        self.arguments = QLineEdit(placeholderText="Such as map_name=8x8 is_slippery=false")
        if world.name not in BUILT_IN:
            self.name.setCurrentText(world.name)
            self.arguments.setText(arguments_text(world.arguments))
        fields = form(("Id", self.name), ("Arguments", self.arguments))
        hint = "Any id with discrete actions. With module:Id or FILE.py:Class, that code will run."
        self.load = button("Load", self._load, "primary")
        self.lay_out(fields, label(hint, "muted", wrap=True), main=self.load)
        self.setMinimumWidth(460)

    def _load(self) -> None:
        try:
            arguments = read_arguments(self.arguments.text())
        except InputError as error:
            self.show_error(error)
            return
        self.wait("Loading…")
        name = self.name.currentText().strip()
        self._choose(name, arguments, *self.endings())
