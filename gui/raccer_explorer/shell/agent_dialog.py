"""How well the agent plays, what was assumed to load it, and the names that it goes by."""

import json
from collections.abc import Mapping
from functools import partial
from typing import Any

from PySide6.QtWidgets import QComboBox, QLineEdit, QWidget

from raccer.agents import read_agent
from raccer.agents.arguments import ARGUMENTS, checked_arguments
from raccer.api.reopening import SavedWorld
from raccer.cli.options import keys_and_values
from raccer.core.agent import Agent
from raccer.core.errors import InputError
from raccer.core.world import State, World
from raccer.worlds import load_world
from raccer.worlds.builtin import BUILT_IN
from raccer_explorer.shell.app_state import AppState
from raccer_explorer.shell.controls import button, form, label, magnification_of, tip
from raccer_explorer.shell.dialogs import Dialog
from raccer_explorer.shell.loading import Selection, first_state, ready
from raccer_explorer.shell.world_dialogs import arguments_text, read_arguments
from raccer_explorer.window.opener import Opener

ACTION_NAMES = "action_names"


class AgentDialog(Dialog):
    def __init__(self, parent: QWidget, app: AppState, opener: Opener) -> None:
        world, agent = app.stage.world, app.stage.agent
        super().__init__(parent, "Names and assumptions")
        self._app, self._opener = app, opener
        self.fields: dict[str, QLineEdit | QComboBox] = {}
        rows: list[tuple[str, QWidget]] = []
        for key, value in ({"name": agent.name, **agent.options} if agent else {}).items():
            self.fields[key] = _field(key, value)
            rows.append((key.capitalize(), self.fields[key]))
            if key != "name":
                rows.append(("", label(f"{ARGUMENTS[key].help}.", "muted", wrap=True)))
        self._shown = {key: _text(field) for key, field in self.fields.items()}
        self.actions_field = QLineEdit(", ".join(world.action_names), cursorPosition=0)
        self.actions_field.setToolTip(tip("A name for each action, in order, with commas between"))
        self.world_field = QLineEdit(arguments_text(_unnamed(world.arguments)), cursorPosition=0)
        self.world_field.setPlaceholderText("Its arguments, such as max_episode_steps=200")
        # These load the world again, which for a saved one could run code without consent.
        if world.name not in BUILT_IN and not isinstance(world, SavedWorld):
            rows.insert(1, ("Actions", self.actions_field))
            rows.append(("World", self.world_field))
        self.score = label(wrap=True)
        notes = [*world.notes, *(agent.notes if agent else ())]
        self.notes = label("\n\n".join(notes) or "Nothing had to be assumed.", wrap=True)
        self.apply = button("Apply", self._apply, "primary")
        playing = (label("How it plays", "title"), self.score) if agent else ()
        self.lay_out(
            *playing, label("What was assumed", "title"), self.notes, form(*rows), main=self.apply
        )
        self.setMinimumWidth(round(520 * magnification_of(self)))
        self.rejected.connect(app.stop_loading)

    def _apply(self) -> None:
        inquiry, (world, agent, state, origin) = self._app.inquiry, self._app.stage.scene
        asked, target = inquiry.asked, inquiry.target
        try:
            arguments = self._world_arguments(world)
        except InputError as error:
            self.show_error(error)
            return
        typed = {
            key: _text(field).strip()
            for key, field in self.fields.items()
            if _text(field) != self._shown[key]
        }
        close, show_error = self.endings()
        # With anything but new names, the episode that the state came from may go otherwise.
        only_names = typed.keys() <= {"name"} and _unnamed(arguments) == _unnamed(world.arguments)

        def ask_again() -> None:
            close()
            if only_names:
                self._app.stage.edit(self._app.stage.state, origin=origin)
            inquiry.set_target(min(target, len(self._app.stage.world.action_names) - 1))
            if asked:
                inquiry.ask(instant=True)

        self.wait("Loading…")
        work = partial(_revised, world, agent, state, arguments, typed)
        self._opener.select("Loading the agent", work, ask_again, show_error)

    def _world_arguments(self, world: World) -> dict[str, Any]:
        arguments = dict(world.arguments)
        if self.world_field.isModified():
            names = {key: arguments[key] for key in arguments.keys() & {ACTION_NAMES}}
            arguments = names | read_arguments(self.world_field.text())
        if self.actions_field.isModified():
            arguments[ACTION_NAMES] = [
                each.strip() for each in self.actions_field.text().split(",")
            ]
        return arguments


def _unnamed(arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in arguments.items() if key != ACTION_NAMES}


def _field(key: str, value: Any) -> QLineEdit | QComboBox:
    argument, text = ARGUMENTS[key], value if isinstance(value, str) else json.dumps(value)
    field: QLineEdit | QComboBox = QLineEdit("" if value is None else text, cursorPosition=0)
    if argument.choices:
        field = QComboBox()
        field.addItems(argument.choices)
        field.setCurrentText(text)
    field.setAccessibleName(key)
    field.setToolTip(tip(argument.help))
    return field


def _text(field: QLineEdit | QComboBox) -> str:
    return field.text() if isinstance(field, QLineEdit) else field.currentText()


def _revised(
    world: World,
    agent: Agent | None,
    state: State,
    world_arguments: dict[str, Any],
    typed: dict[str, str],
) -> Selection:
    """An emptied field gives the choice back to the reader of the agent's file."""
    if world_arguments != world.arguments:
        world = load_world(world.name, **world_arguments)
        try:
            state = world.read_state(state)
        except InputError:
            state = first_state(world)
    if agent is not None:
        values = keys_and_values(f"{key}={text}" for key, text in typed.items())
        if "name" in typed:
            values["name"] = typed["name"]
        arguments = checked_arguments({**agent.arguments, **values})
        agent = read_agent(agent.source or agent, world, arguments)
    return ready(world, agent, state)
