"""Dialogs about the agent: its name, how it is read and how it plays; and training one."""

import json
import threading
from collections.abc import Mapping
from functools import partial
from typing import Any, cast

from PySide6.QtGui import QStandardItemModel
from PySide6.QtWidgets import QComboBox, QLineEdit, QProgressBar, QWidget

from raccer.agents import read_agent
from raccer.agents.arguments import ARGUMENTS, checked_arguments
from raccer.api import models
from raccer.api.reopening import SavedWorld
from raccer.cli.options import keys_and_values
from raccer.core.agent import Agent
from raccer.core.errors import InputError
from raccer.core.jobs import Job, Progress
from raccer.core.settings import SETTINGS
from raccer.core.world import State, World
from raccer.storage.weights import Weights
from raccer.text.wording import TimeLeft
from raccer.whynot.registry import available_methods
from raccer.worlds import WORLD_TITLE, load_world
from raccer.worlds.builtin import BUILT_IN
from raccer_explorer.paint.plot_view import PlotView
from raccer_explorer.paint.plots import Curve, Lane, Plot
from raccer_explorer.shell.controls import (
    button,
    form,
    label,
    tip,
    whole_field,
)
from raccer_explorer.shell.dialogs import Dialog
from raccer_explorer.shell.selection import Selection, first_state, ready
from raccer_explorer.shell.workspace import AppState
from raccer_explorer.window.agent_files import remember_reading
from raccer_explorer.window.opening import Opener
from raccer_explorer.window.world_dialogs import arguments_text, read_arguments, world_title

ACTION_NAMES = "action_names"
NAMES = {ACTION_NAMES, WORLD_TITLE}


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
        self.apply = self.main_button("Apply", self._apply)
        playing = (label("How it plays", "title"), self.score) if agent else ()
        assumed = label("What was assumed", "title"), self.notes
        self.lay_out(*playing, *assumed, form(*rows), main=self.apply, width=520)

    def _apply(self) -> None:
        inquiry, (world, agent, state, origin) = self._opener.inquiry, self._app.stage.scene
        asked, target = inquiry.asked, inquiry.target
        arguments = self._world_arguments(world)
        typed = {
            key: _text(field).strip()
            for key, field in self.fields.items()
            if _text(field) != self._shown[key]
        }
        # With anything but new names, the episode that the state came from may go otherwise.
        only_names = typed.keys() <= {"name"} and _unnamed(arguments) == _unnamed(world.arguments)

        def ask_again() -> None:
            if only_names:
                self._app.stage.edit(self._app.stage.state, origin=origin)
            if isinstance(target, int) and target < len(self._app.stage.world.action_names):
                inquiry.set_target(target)
            if asked:
                inquiry.ask(instant=True)

        work = partial(_revised, world, agent, state, arguments, typed)
        self._opener.select("Loading the agent", work, ask_again, self)

    def _world_arguments(self, world: World) -> dict[str, Any]:
        arguments = dict(world.arguments)
        if self.world_field.isModified():
            names = {key: arguments[key] for key in arguments.keys() & NAMES}
            arguments = names | read_arguments(self.world_field.text())
        if self.actions_field.isModified():
            arguments[ACTION_NAMES] = [
                each.strip() for each in self.actions_field.text().split(",")
            ]
        return arguments


def _unnamed(arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in arguments.items() if key not in NAMES}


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
        remember_reading(agent, world)
    return ready(world, agent, state)


TRAINING = "training"
LAKE_STEPS = 60_000
CURVE_POINTS = 100
NEW_AGENT = "agent"


class TrainingDialog(Dialog):
    def __init__(self, parent: QWidget, app: AppState, opener: Opener) -> None:
        world = app.stage.world
        super().__init__(parent, f"Train in {world_title(world.name, world.arguments)}")
        self._app, self._opener = app, opener
        self.curve: list[tuple[int, float]] = []
        self._training: Job[Weights] | None = None
        self.kind = QComboBox()
        model = self.kind.model()
        assert isinstance(model, QStandardItemModel)
        self.kind.addItem("A new agent (DQN)", NEW_AGENT)
        self._methods = {each.name: each for each in available_methods() if each.learned}
        for place, method in enumerate(self._methods.values(), 1):
            self.kind.addItem(method.model_title, method.name)
            reason = method.unsupported(world, None)
            reason = reason or ("" if app.stage.agent else "Choose an agent first.")
            model.item(place).setEnabled(not reason)
            model.item(place).setToolTip(tip(reason))
        self.name = QLineEdit("mine")
        self.steps = whole_field(
            1_000, 100_000_000, LAKE_STEPS if app.stage.map else models.AGENT_STEPS
        )
        self.steps.setGroupSeparatorShown(True)
        self.seed = whole_field(*SETTINGS["seed"].limits)
        self._form = form(
            ("Train", self.kind),
            ("Name", self.name),
            ("Steps", self.steps),
            ("Seed", self.seed),
        )
        self._plot = PlotView("Learning curve", "The learning curve will grow here.")
        self._status = label(role="muted")
        self._plot.setMinimumSize(480, 220)
        self._bar = QProgressBar(textVisible=False)
        self.start = self.main_button("Train", self._start_or_pause)
        self._stop, self._time_left = threading.Event(), TimeLeft()
        self._pause = threading.Event()
        self.keep = button(
            "Keep it as it is", self._keep, hint="End here, with what it has learned"
        )
        self.keep.setEnabled(False)
        parts = self._form, (self._plot, 1), self._bar, self._status
        self.lay_out(*parts, main=self.start, extras=(self.keep,))
        self.kind.currentIndexChanged.connect(self._refresh)
        self.finished.connect(lambda: app.jobs.cancel(TRAINING))

    def _refresh(self) -> None:
        running, is_agent = self._app.jobs.busy(TRAINING), self.kind.currentData() == NEW_AGENT
        begun = self._training is not None
        for field in (self.name, self.steps):
            self._form.setRowVisible(field, is_agent)
        if begun:
            self.start.setFocus()  # Or it would pass from a disabled field to Close.
        for control in (self.kind, self.name, self.steps, self.seed):
            control.setEnabled(not begun)
        self.start.setText("Pause" if running else "Go on" if begun else "Train")
        self.close_button.setText("Discard" if begun else "Close")
        self.keep.setEnabled(begun)

    def _job(self) -> Job[Weights]:
        stage, seed = self._app.stage, self.seed.value()
        self._stop.clear()
        stop = self._stop.is_set
        if self.kind.currentData() == NEW_AGENT:
            path = models.new_agent_path(self.name.text().strip(), stage.world)
            return models.train_agent(stage.world, path, self.steps.value(), seed, stop)
        assert stage.agent is not None
        return models.train_model(
            self.kind.currentData(), stage.world, stage.agent, seed, stop=stop
        )

    def _start_or_pause(self) -> None:
        if self._app.jobs.busy(TRAINING):
            self._pause.set()
            return
        self.message.clear()
        if self._training is None:
            self.curve = []
            self._plot.show_plot(None)
            self._training = self._job()
        self._pause.clear()
        self._time_left = TimeLeft()
        job = _until_set(self._training, self._pause)
        self._app.jobs.start(TRAINING, job, self._done, self._progressed, self._failed)
        self._refresh()

    def _keep(self) -> None:
        self._stop.set()
        if not self._app.jobs.busy(TRAINING):
            self._start_or_pause()

    def _progressed(self, progress: Progress) -> None:
        self._status.setText(f"{progress.label}…  {self._time_left.text(progress)}")
        self._bar.setRange(0, progress.total)
        self._bar.setValue(progress.done)
        due = not self.curve or progress.done - self.curve[-1][0] >= progress.total / CURVE_POINTS
        if progress.value is not None and due:
            self.curve.append((progress.done, progress.value))
            self._show_curve()

    def _done(self, weights: Weights | None) -> None:
        if weights is None:
            self._status.setText(f"Paused at step {self._bar.value():,}. It can go on from there.")
            self._refresh()
            return
        self._training = None
        self._status.setText("Done. It is kept in your data folder.")
        self._refresh()
        if weights.kind == NEW_AGENT:
            self._opener.choose_agent(self.name.text().strip())
        else:
            self._opener.inquiry.run_method(weights.kind)

    def _failed(self, error: Exception) -> None:
        self._training = None
        self._status.clear()
        self._refresh()
        self.show_error(error)

    def _show_curve(self) -> None:
        kind = self.kind.currentData()
        method = self._methods.get(kind)
        title = method.training_curve if method else "Mean return, exploration included"
        steps, values = zip(*self.curve, strict=True)
        curve = Curve(steps, values, colour=method.colour if method else "accent")
        self._plot.show_plot(Plot([Lane(title, [curve])], "Steps", (0, 1.04 * self._bar.maximum())))


def _until_set(job: Job[Weights], pause: threading.Event) -> Job[Weights | None]:
    """None if it was paused. The job is then left open, to go on from that very step."""
    try:
        while not pause.is_set():
            yield next(job)
    except StopIteration as end:
        return cast(Weights, end.value)
    return None
