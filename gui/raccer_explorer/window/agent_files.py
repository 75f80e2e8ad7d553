"""An agent's file: the worlds that it fits, and the dialog that asks where and how to read it."""

import hashlib
import inspect
import json
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from PySide6.QtCore import Qt
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QHeaderView, QLineEdit, QTreeWidget, QTreeWidgetItem, QWidget

from raccer.agents import Reading, UnclearAgent, code_in_agent, networks_in, read_agent
from raccer.agents.matching_worlds import Fit, fitting_worlds
from raccer.agents.python_objects import NETWORK_FORM
from raccer.api.reopening import SavedWorld
from raccer.cli.options import keys_and_values
from raccer.core.agent import Agent
from raccer.core.errors import InputError
from raccer.core.jobs import Job, Progress, as_job
from raccer.core.world import World
from raccer.simulate.returns import ReturnEstimate, estimated_return
from raccer.storage.disk import data_folder, make_folder, read_bytes, write_bytes
from raccer.storage.user_code import is_python_file, load_file, split_source
from raccer.worlds import environments_in, imports_code, load_world
from raccer_explorer.shell.controls import (
    Item,
    button,
    clear,
    column,
    form,
    label,
    panel,
    quietly,
    with_role,
)
from raccer_explorer.shell.dialogs import (
    CODE_WARNING,
    LIST_HEIGHT,
    Choice,
    ChoiceDialog,
    Dialog,
    choose_file,
    dropped_paths,
)
from raccer_explorer.shell.jobs import Priority
from raccer_explorer.shell.kept_worlds import title_in
from raccer_explorer.shell.workspace import AppState
from raccer_explorer.window.world_dialogs import SUGGESTED, usual_arguments, world_title

NEIGHBOURS_READ = 40
SOURCE_LIMIT_MB = 1
HINT_SECONDS = 0.5
SHOWN_READINGS = 5
SHORT_LIST = 112
LONGEST_HEADING = 90
TRYING, TRYING_HERE, PLAYING = "trying the agent", "trying the open world", "playing each reading"
NETWORK = "network"
HINT = "The returns are only a hint: a weak agent may do better when it is misread."

Arguments = Mapping[str, Any]
LoadPair = Callable[[str, Arguments, Dialog, Arguments], object]
"""For a dialog, loads a world by its name and arguments, and the agent with the last arguments."""


def worlds_in(file: str) -> list[str]:
    """Its environments, and the functions whose names say that they make one. It runs the file."""
    module = load_file(file)
    makers = [
        name
        for name, value in vars(module).items()
        if inspect.isfunction(value)
        and value.__module__ == module.__name__
        and re.fullmatch(r"make|(?:(?:make|create|build|get)_\w*)?(?:env|environment|world)", name)
    ]
    return list(dict.fromkeys([*environments_in(file), *makers]))


def worlds_for(source: str) -> Job[list[Fit]]:
    """Best first. Code records nothing about its world, so it is tried in the common ones."""
    yield Progress("Reading the agent", 0, 1)
    if not is_python_file(source):
        return fitting_worlds(Path(source))
    file = split_source(source)[0]
    fits = [Fit(f"{file}:{name}", {}, "The same file defines it.") for name in worlds_in(file)]
    for place, name in enumerate(() if fits else SUGGESTED):
        yield Progress(f"Trying it in {name}", place, len(SUGGESTED))
        with suppress(InputError):
            read_agent(source, load_world(name), {})
            fits.append(Fit(name, {}, "What it returns fits this world's actions."))
    return fits


def is_world(world: World, name: str, arguments: Arguments) -> bool:
    loaded = not isinstance(world, SavedWorld)
    return loaded and world.name == name and dict(world.arguments) == dict(arguments)


def seems_an_environment(file: Path) -> bool:
    """It is read, not run."""
    with suppress(InputError):
        text = read_bytes(file, SOURCE_LIMIT_MB)
        return b"action_space" in text and b"def step" in text
    return False


def classes_in(files: Sequence[Path]) -> list[str]:
    """The networks that these Python files define. They are read, not run."""
    found: list[str] = []
    for file in files:
        with suppress(InputError):
            found += networks_in(file.absolute())
    return found


def python_files_beside(source: str) -> list[Path]:
    with suppress(OSError):
        return sorted(Path(source).parent.glob("*.py"))[:NEIGHBOURS_READ]
    return []


def _answer_path(source: str, world: World) -> Path:
    """By the file's content, since another file of that name may have to be read otherwise."""
    with Path(source).open("rb") as stream:
        digest = hashlib.file_digest(stream, "sha256")
    digest.update(world.name.encode(errors="replace"))
    return data_folder() / "readings" / f"{digest.hexdigest()[:32]}.json"


def remember_reading(agent: Agent, world: World) -> None:
    with suppress(InputError, OSError):  # Then the user is asked again.
        path = _answer_path(agent.source, world)
        make_folder(path.parent)
        write_bytes(path, json.dumps(dict(agent.arguments)).encode())


def _earlier_answer(source: str, world: World) -> dict[str, Any]:
    with suppress(InputError, OSError, TypeError, ValueError):
        return dict(json.loads(read_bytes(_answer_path(source, world), 1)))
    return {}


def agent_as_answered(source: str, world: World, arguments: Arguments) -> Agent:
    """With no arguments, an earlier answer about this file holds, unless it would run code."""
    try:
        agent = read_agent(source, world, arguments)
    except UnclearAgent:
        earlier = {} if arguments else _earlier_answer(source, world)
        if earlier and not code_in_agent(source, earlier):
            with suppress(InputError):
                return read_agent(source, world, earlier)
        raise
    if arguments:
        remember_reading(agent, world)
    return agent


class _Question(NamedTuple):
    world: World
    text: str
    readings: Sequence[Reading]
    earlier: Arguments


def _question_in(world: World, source: str, arguments: Arguments) -> _Question | None:
    try:
        read_agent(source, world, arguments)
    except UnclearAgent as unclear:
        readings = [
            each._replace(arguments={**arguments, **each.arguments}) for each in unclear.readings
        ]
        earlier = {} if arguments else _earlier_answer(source, world)
        return _Question(world, unclear.question, readings, earlier)
    return None


def _playing(
    world: World, source: str, readings: Mapping[int, Arguments]
) -> Job[dict[int, ReturnEstimate | None]]:
    """None for one that cannot be loaded or played."""
    returns: dict[int, ReturnEstimate | None] = {}
    for place, arguments in readings.items():
        try:
            agent = read_agent(source, world, arguments)
            returns[place] = yield from estimated_return(world, agent, HINT_SECONDS)
        except InputError:
            returns[place] = None
        yield Progress("Playing", len(returns), len(readings), detail=dict(returns))
    return returns


class ReadingForm(QWidget):
    """The readings that fit a file, with the fields of the one that is selected."""

    def __init__(self, app: AppState, source: str, changed: Callable[[], object]) -> None:
        super().__init__()
        self._app, self._source, self._changed = app, source, changed
        self._question: _Question | None = None
        self.readings: list[Reading] = []
        self.fields: dict[str, QLineEdit] = {}
        self._typed: dict[str, str] = {}
        self._classes: list[str] = []
        self.lead, self._note = label(wrap=True), label(role="muted", wrap=True)
        self.list = QTreeWidget(columnCount=2)
        self.list.setRootIsDecorated(False)
        self.list.setHeaderHidden(True)
        self.list.setAccessibleName("How to read the file")
        self.list.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.list.header().setSectionResizeMode(1, QHeaderView.ResizeMode.ResizeToContents)
        self.list.header().setStretchLastSection(False)
        self.list.itemSelectionChanged.connect(self._show_fields)
        self._fields = column()
        self.pick_class = button("Choose its Python file…", self._pick_class)
        parts = self.lead, self.list, self._fields, self.pick_class, self._note
        self.setLayout(column(*parts, gap=6))

    @property
    def reading(self) -> Reading | None:
        return next((self.readings[index.row()] for index in self.list.selectedIndexes()), None)

    def add_classes(self, files: Sequence[Path]) -> bool:
        """Offer the networks of these files first. False if they define none."""
        found = classes_in(files)
        self._classes = list(dict.fromkeys([*found, *self._classes]))
        self.ask(self._question)
        return bool(found)

    def ask(self, question: _Question | None) -> None:
        self._app.jobs.cancel(PLAYING)
        self._question, self.readings = question, self._offered(question) if question else []
        self.setVisible(question is not None)
        with quietly(self.list):
            self.list.clear()
            for reading in self.readings:
                item = QTreeWidgetItem(self.list, [reading.label, ""])
                item.setTextAlignment(
                    1, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
                )
            usual = [place for place, each in enumerate(self.readings) if each.usual]
            if usual:
                self.list.setCurrentIndex(self.list.model().index(usual[0], 0))
        if question is not None:
            self.lead.setText(question.text)
            with_role(self.lead, "title" if len(question.text) <= LONGEST_HEADING else "")
            rows = min(len(self.readings), SHOWN_READINGS)
            self.list.setFixedHeight(round(rows * self.list.sizeHintForRow(0)) + 4)
            self._play()
        self._show_fields()

    def _offered(self, question: _Question) -> list[Reading]:
        readings, classes = list(question.readings), self._classes
        if classes:
            own = [
                Reading(_class_label(each), {}, True, {NETWORK: each}, (NETWORK,))
                for each in classes
            ]
            readings = [*own, *(each for each in readings if NETWORK not in each.needs)]
        if earlier := question.earlier:
            told = ", ".join(
                _class_label(str(value)) if key == NETWORK else f"{key} {value}"
                for key, value in earlier.items()
            )
            readings.insert(0, Reading(f"As you answered before: {told}", earlier, True, {}, ()))
        return readings

    def _text(self, reading: Reading, key: str) -> str:
        """A class's file stays out of its field, which then shows what has to be filled in."""
        suggested = reading.fields[key]
        if key == NETWORK:
            return self._typed.get(suggested, suggested.partition(".py:")[2])
        return self._typed.get(key, "" if key in reading.needs else suggested)

    def arguments(self, reading: Reading) -> dict[str, Any]:
        arguments = dict(reading.arguments)
        for key, suggested in reading.fields.items():
            text = self._text(reading, key).strip()
            if key == NETWORK and self._lacks_class(reading):
                raise InputError("Drop the Python file that defines its class here, or choose it.")
            if not text and key in reading.needs:
                raise InputError(f"Fill in {key}.")
            if key == NETWORK:
                arguments[key] = f"{suggested.partition('.py:')[0]}.py:{text}"
            elif text:
                arguments |= keys_and_values([f"{key}={text}"])
        return arguments

    def _lacks_class(self, reading: Reading | None) -> bool:
        return reading is not None and reading.fields.get(NETWORK) == NETWORK_FORM

    @property
    def runs_code(self) -> bool:
        reading = self.reading
        if reading is None or self._lacks_class(reading):
            return False
        return NETWORK in reading.fields or bool(code_in_agent(self._source, reading.arguments))

    def _show_fields(self) -> None:
        reading = self.reading
        clear(self._fields)
        self.fields = {}
        if reading is not None and not self._lacks_class(reading):
            for key, suggested in reading.fields.items():
                field = self.fields[key] = QLineEdit(self._text(reading, key))
                field.setPlaceholderText(f"Such as {suggested}")
                slot = suggested if key == NETWORK else key
                field.textEdited.connect(partial(self._typed.__setitem__, slot))
                field.editingFinished.connect(self._play)
        if self.fields:
            rows = ((key.capitalize(), field) for key, field in self.fields.items())
            self._fields.addWidget(panel(form(*rows)))
        self.pick_class.setVisible(self._lacks_class(reading))
        note = CODE_WARNING if self.runs_code else HINT * (len(self.readings) > 1)
        if reading is not None and NETWORK in self.fields:
            file = reading.fields[NETWORK].partition(".py:")[0]
            note = f"Write the arguments that it was made with. It is in {file}.py. {note}"
        self._note.setText(note)
        self._note.setVisible(bool(note))
        self._changed()

    def _pick_class(self) -> None:
        title, kinds = "Choose the file that defines its class", "Python (*.py)"
        choose_file(self, title, kinds, lambda file: self.add_classes([file]))

    def _play(self) -> None:
        """Each reading that is complete and runs no code."""
        playable = {}
        for place, reading in enumerate(self.readings):
            self._show_return(place, "")
            with suppress(InputError):
                arguments = self.arguments(reading)
                if not code_in_agent(self._source, arguments):
                    playable[place] = arguments
                    self._show_return(place, "playing…")

        def show(returns: object) -> None:
            for place, estimate in returns.items() if isinstance(returns, dict) else ():
                known = estimate is not None and estimate.episodes
                text = f"mean return {estimate.mean:z.4g}" if known else "does not play"
                self._show_return(place, text.replace("-", "−"))

        if self._question is not None:
            job = _playing(self._question.world, self._source, playable)
            self._app.jobs.start(
                PLAYING, job, show, lambda p: show(p.detail), priority=Priority.LATER
            )

    def _show_return(self, place: int, text: str) -> None:
        if (item := self.list.topLevelItem(place)) is not None:
            item.setText(1, text)


def _class_label(network: str) -> str:
    file, _, call = network.partition(".py:")
    return f"{call.partition('(')[0]}, from {Path(file).name}.py"


class AgentFileDialog(ChoiceDialog):
    """Where an agent plays and, if its file does not say, how to read it there."""

    def __init__(
        self,
        parent: QWidget,
        app: AppState,
        source: str,
        load: LoadPair,
        others: Sequence[Choice] = (),
        extras: tuple[Item, ...] = (),
    ) -> None:
        """`others` are offered after the worlds."""
        self._app, self._source, self._load_pair, self._others = app, source, load, others
        self._fits: list[Fit] = []
        self._tried: Fit | None = None
        self._answered: Arguments = {}
        self.form = ReadingForm(app, source, self._offer_button)
        self.form.hide()
        title = f"Where does {Path(source).name} play?"
        super().__init__(parent, title, "Explain", extras, self.form)
        self.setAcceptDrops(True)
        self.list.currentRowChanged.connect(self._try_selected)
        self.finished.connect(lambda: app.jobs.cancel(TRYING, TRYING_HERE, PLAYING))

    def offer_worlds(self, fits: Sequence[Fit], misfit: str = "") -> None:
        self._fits = list(fits)
        lead = "These worlds fit it, the likeliest first." * (len(fits) > 1)
        if not fits:
            lead = f"No common world fits it. {misfit or 'Choose the one it was trained in.'}"
        choices = [Choice(_title(fit), fit.reason, partial(self._load, fit)) for fit in fits]
        self.offer(lead, [*choices, *self._others])
        self._try_selected()

    def add_open_world(self) -> None:
        """If the agent fits it. It leads where the user must have meant it."""
        world, fits = self._app.stage.world, self._fits
        # A world of the user's own was probably opened for this agent.
        is_own = imports_code(world.name, world.arguments)

        def fitting(_: object) -> None:
            if not any(is_world(world, fit.name, fit.arguments) for fit in fits):
                own = Fit(
                    world.name, dict(world.arguments), "It is open now, and the agent fits it."
                )
                self.offer_worlds([own, *fits] if is_own else [*fits, own])

        def not_fitting(error: Exception) -> None:
            if is_own:
                self.offer_worlds(fits, f"Nor does {world_title(world.name)}. {error}")

        job = as_job(partial(_question_in, world, self._source, {}))
        self._app.jobs.start(TRYING_HERE, job, fitting, on_error=not_fitting)

    def _try_selected(self) -> None:
        row = self.list.currentRow()
        if (fit := self._fits[row] if 0 <= row < len(self._fits) else None) != self._tried:
            self._app.jobs.cancel(TRYING)
            self._tried = fit
            self.message.clear()
            self.form.ask(None)
            if fit is not None:
                self._try(fit, {})

    def _try(self, fit: Fit, arguments: Arguments) -> None:
        shown = self._app.stage.world

        def question() -> _Question | None:
            same = is_world(shown, fit.name, fit.arguments)
            world = shown if same else load_world(fit.name, **fit.arguments)
            return _question_in(world, self._source, arguments)

        self._app.jobs.start(TRYING, as_job(question), self.form.ask, on_error=self.show_error)

    def _offer_button(self) -> None:
        """Enter never runs code: that takes a click on the button that says so."""
        self.take.setText("Run the code and explain" if self.form.runs_code else "Explain")
        self.take.setDefault(not self.form.runs_code)
        self.limit_list(SHORT_LIST if self.form.readings else LIST_HEIGHT)

    def _load(self, fit: Fit) -> None:
        if (reading := self.form.reading) is None and self.form.readings:
            raise InputError("Choose how to read it.")
        self._answered = self.form.arguments(reading) if reading else {}
        self._load_pair(fit.name, fit.arguments, self, self._answered)

    def show_error(self, error: Exception) -> None:
        """One answer may lead to another question."""
        if isinstance(error, UnclearAgent) and self._tried is not None:
            self.message.clear()
            self._try(self._tried, self._answered)
        else:
            super().show_error(error)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if dropped_paths(event):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        if not self.form.add_classes(dropped_paths(event)):
            self.show_error(InputError("That defines no subclass of torch.nn.Module."))


def _title(fit: Fit) -> str:
    if title := title_in(fit.arguments):
        return title
    usual = usual_arguments(fit.name)
    brief = [
        f"{key}={text}" if len(text := json.dumps(value)) <= 24 else f"its {key}"
        for key, value in fit.arguments.items()
        if key not in usual or usual[key] != value
    ]
    return world_title(fit.name) + (f", with {', '.join(brief)}" if brief else "")
