"""From a dropped file or a world's name to an explanation on screen."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct
from PySide6.QtWidgets import QWidget

from raccer.agents import READERS, UnclearAgent, code_in_agent
from raccer.agents.matching_worlds import Fit, Spaces, signature_of
from raccer.agents.python_objects import agents_in
from raccer.api.reopening import code_needed
from raccer.core.errors import InputError
from raccer.core.jobs import Job, Progress, as_job
from raccer.documents.paths import located
from raccer.documents.questions import AgentName, WorldName
from raccer.documents.reviews import Review
from raccer.documents.stored import format_of, read_each
from raccer.storage.user_code import is_python_file
from raccer.worlds import imports_code, load_world
from raccer.worlds.files import spaces_in
from raccer_explorer.explain.inquiry import Inquiry
from raccer_explorer.shell.controls import button
from raccer_explorer.shell.dialogs import Choice, ChoiceDialog, ConsentDialog, Dialog, choose_file
from raccer_explorer.shell.selection import (
    MOVING,
    Selection,
    Stage,
    first_fitting_agent,
    first_state,
    ready,
    selection_for,
)
from raccer_explorer.shell.workspace import AppState
from raccer_explorer.window.agent_files import (
    TRYING,
    AgentFileDialog,
    agent_as_answered,
    classes_in,
    is_world,
    python_files_beside,
    seems_an_environment,
    worlds_for,
    worlds_in,
)
from raccer_explorer.window.first_question import FirstQuestion, finding_question, finding_target
from raccer_explorer.window.world_dialogs import LAKE, GymnasiumDialog, world_title

AGENT_PATTERNS = " ".join(f"*{suffix}" for suffix in READERS)
FIRST_LAKE = ("SFFF", "FHFF", "FFFF", "FFFG")


class Definitions(NamedTuple):
    worlds: list[str]
    agents: list[str]


def definitions_in(file: Path) -> Definitions:
    """Runs the file."""
    agents = sorted(agents_in(str(file)), key=lambda name: not re.search("agent|policy", name))
    return Definitions(worlds_in(str(file)), agents)


def fitting_definitions(file: Path, names: Sequence[str], source: str) -> Job[list[str]]:
    """Those of a file's environments whose spaces fit an agent's file, exact fits first."""
    exact: dict[str, bool] = {}
    match = None if is_python_file(source) else signature_of(Path(source)).match
    for place, name in enumerate(names):
        yield Progress(f"Trying it in {name}", place, len(names))
        if match is not None and (spaces := spaces_in(str(file), name)) is not None:
            with suppress(AttributeError, KeyError, TypeError):  # Spaces that no agent takes.
                if (found := match(Spaces.of(*spaces))) is not None and not found.wrapper:
                    exact[name] = found.is_exact
    return sorted(exact, key=lambda name: not exact[name])


ANY_VERSION = 2**31


class _Names(Struct):
    world: WorldName
    agent: AgentName


def code_in_document(path: Path, kind: str, stage: Stage) -> list[str]:
    """Nothing if its world and agent are on the stage already."""
    try:
        names = read_each(path, kind, ANY_VERSION, _Names, Review.LIMIT_MB)[0]
    except InputError:
        return []  # Opening it, untrusted, says what is wrong.
    world, agent = located(names.world, names.agent, path.parent)
    staged = is_world(stage.world, world.name, world.arguments)
    same_agent = stage.agent is not None and stage.agent.checksum == agent.checksum
    if staged and (same_agent or not code_in_agent(agent.source, agent.arguments)):
        return []
    return code_needed(world, agent)


Then = Callable[[], object] | None
OnError = Callable[[Exception], object] | None


class Opener:
    def __init__(self, window: QWidget, app: AppState, inquiry: Inquiry) -> None:
        self._window, self._app, self._stage = window, app, app.stage
        self.inquiry = inquiry
        self._dropped_with: dict[str, Sequence[Path]] = {}

    def choose_world(
        self, name: str, arguments: Mapping[str, Any], then: Then = None, on_error: OnError = None
    ) -> None:
        """With the agent and the state on show if they fit it, or else an agent of its own."""
        history = [scene[:3] for scene in self._stage.history]
        work = partial(selection_for, name, arguments, self._stage.scene[:3], history)
        self.select(f"Loading {world_title(name)}", work, then, on_error)

    def explore_world(
        self, name: str, arguments: Mapping[str, Any], then: Then = None, on_error: OnError = None
    ) -> None:
        """Choose it, and ask its agent something."""

        def ask() -> None:
            self.ask_something()
            if then is not None:
                then()

        self.choose_world(name, arguments, ask, on_error)

    def open_kept_world(self, world: WorldName) -> None:
        explore = partial(self.explore_world, world.name, world.arguments)
        if imports_code(world.name, world.arguments):
            lead = f"{world_title(world.name, world.arguments)} needs this Python code."
            ConsentDialog(self._window, lead, [world.name], explore).open()
        else:
            explore()

    def draw_lake(self) -> None:
        """A small lake to begin with. Its first stroke gives it a title."""

        def select() -> Selection:
            world = load_world(LAKE, desc=list(FIRST_LAKE), is_slippery=False)
            return ready(world, first_fitting_agent(world), first_state(world))

        def begin() -> None:
            self._app.explain_wanted.emit()
            self.ask_here()

        self.select("Loading the lake", select, begin, None)

    def choose_agent(self, source: str | Path, then: Then = None, on_error: OnError = None) -> None:
        """In the world on show. If its file leaves a question open, the user is asked."""
        world, _, state, _ = self._stage.scene

        def show(selection: Selection) -> None:
            _, agent, first = selection
            self._show(
                (world, agent, first if agent and agent.remembers else self._stage.state), then
            )

        def load() -> Selection:
            return ready(world, agent_as_answered(str(source), world, {}), state)

        asking = self._or_ask(str(source), world.name, world.arguments, on_error)
        self._app.load(f"Loading {Path(source).name}", as_job(load), show, asking)

    def _or_ask(
        self,
        source: str,
        name: str,
        arguments: Mapping[str, Any],
        on_error: OnError,
        then: Then = None,
    ) -> Callable[[Exception], None]:
        def failed(error: Exception) -> None:
            if not isinstance(error, UnclearAgent):
                (on_error or self._app.jobs.failed.emit)(error)
                return
            if then is not None:
                then()
            self._offer(source, [Fit(name, arguments, "The world that you chose.")])

        return failed

    def select(
        self, label: str, work: Callable[[], Selection], then: Then, on_error: OnError
    ) -> None:
        self._app.load(label, as_job(work), lambda found: self._show(found, then), on_error)

    def _show(self, selection: Selection, then: Then) -> None:
        world, agent, state = selection
        old_world, old_agent = self._stage.scene[:2]
        self._stage.select(world, agent, state)
        notes = world.notes if world is not old_world else ()
        notes += agent.notes if agent is not None and agent is not old_agent else ()
        if notes:
            self._app.assumed.emit(" ".join(notes))
        if then is not None:
            then()

    def ask_something(self) -> None:
        """Explain a step of the agent's own play, unless the user builds a state first."""
        world, agent = self._stage.scene[:2]

        def ask(question: FirstQuestion) -> None:
            self._stage.select(world, agent, question.state, question.origin, continued=True)
            self.inquiry.set_target(question.target)
            self.inquiry.ask()

        if agent is not None:
            self._app.jobs.start(MOVING, finding_question(world, agent), ask)

    def ask_here(self) -> None:
        """Explain the state on show: why not the agent's second choice?"""
        world, agent, state, _ = self._stage.scene

        def ask(target: int | str) -> None:
            self.inquiry.set_target(target)
            self.inquiry.ask()

        if agent is not None:
            self._app.jobs.start(MOVING, finding_target(world, agent, state), ask)

    def open_agent(self, source: str | Path) -> None:
        """In the world on show, or if it does not load there, in one of the user's choice."""

        def elsewhere(error: Exception) -> None:
            if isinstance(error, InputError):
                self.offer_worlds(str(source))
            else:
                self._app.jobs.failed.emit(error)

        self.choose_agent(source, partial(self._explain, self._stage.in_use), elsewhere)

    def _explain(self, keeping_state: bool) -> None:
        self._app.explain_wanted.emit()
        agent = self._stage.agent
        if keeping_state and not (agent is not None and agent.remembers):
            self.inquiry.ask()
        else:
            self.ask_something()

    def offer_worlds(self, source: str) -> None:
        def offer(fits: list[Fit]) -> None:
            self._offer(source, fits, python_files_beside(source)).add_open_world()

        self._app.load(f"Reading {Path(source).name}", worlds_for(source), offer)

    def _offer(self, source: str, fits: list[Fit], files: Sequence[Path] = ()) -> AgentFileDialog:
        def elsewhere(ask: Callable[[], object]) -> None:
            dialog.reject()
            ask()

        def by_id() -> None:
            GymnasiumDialog(self._window, self._stage.world, partial(self._pair, source)).open()

        extras = (
            button("Gymnasium id…", partial(elsewhere, by_id)),
            button("Python file…", partial(elsewhere, partial(self.pick_code, "world", source))),
        )
        reason = "It lies beside the agent, and seems to define an environment."
        others = [
            Choice(file.name, reason, partial(elsewhere, partial(self.open_code, file, source)))
            for file in filter(seems_an_environment, files)
        ]
        pair = partial(self._load_pair, source)
        dialog = AgentFileDialog(self._window, self._app, source, pair, others, extras)
        dialog.form.add_classes(self._dropped_with.get(source, ()))
        dialog.offer_worlds(fits)
        dialog.open()
        return dialog

    def open_together(self, source: str, code: Sequence[Path]) -> None:
        """An agent's file, with the Python files of its world, of its network, or of both."""
        self._dropped_with = {source: code}
        worlds = [file for file in code if seems_an_environment(file) or not classes_in([file])]
        if worlds:
            self.open_code(max(worlds, key=seems_an_environment), source)
        else:
            self.offer_worlds(source)

    def _open(self, dialog: Dialog) -> None:
        """Closing it gives up whatever it was loading."""
        dialog.rejected.connect(self._app.stop_loading)
        dialog.finished.connect(lambda: self._app.jobs.cancel(TRYING))
        dialog.open()

    def _pair(
        self, source: str, name: str, arguments: Mapping[str, Any], then: Then, on_error: OnError
    ) -> None:
        asking = self._or_ask(source, name, arguments, on_error, then)
        self._load_pair(source, name, arguments, {}, then, asking)

    def _load_pair(
        self,
        source: str,
        name: str,
        arguments: Mapping[str, Any],
        reading: Mapping[str, Any],
        then: Then,
        on_error: OnError,
    ) -> None:
        shown, _, state, _ = self._stage.scene
        same = is_world(shown, name, arguments)
        keeping_state = same and self._stage.in_use

        def load() -> Selection:
            world = shown if same else load_world(name, **arguments)
            agent = agent_as_answered(source, world, reading)
            return ready(world, agent, state if same else first_state(world))

        def explain() -> None:
            self._explain(keeping_state)
            if then is not None:
                then()

        self.select(f"Loading {Path(source).name}", load, explain, on_error)

    def pick_code(self, role: str, agent: str | None = None) -> None:
        """`role` is "world" or "agent". Picking the file is the consent."""
        title = f"Choose the {role}'s Python file. Its code will run."
        kinds = "Python, whose code will run (*.py)"
        choose_file(self._window, title, kinds, lambda file: self._run(file, agent, role))

    def open_code(self, file: Path, agent: str | None = None) -> None:
        """A Python file as a world, for `agent` if there is one, or else as an agent."""
        lead = "To use this file as a world or an agent, its code has to run."
        run = partial(self._run, file, agent, "world" if agent else None)
        ConsentDialog(self._window, lead, [str(file.absolute())], run).open()

    def _run(self, file: Path, agent: str | None, role: str | None) -> None:
        job = as_job(partial(definitions_in, file))
        self._app.load(f"Running {file.name}", job, partial(self._defined, file, agent, role))

    def _defined(self, file: Path, agent: str | None, role: str | None, found: Definitions) -> None:
        dialog: ChoiceDialog | None = None

        def as_world(name: str) -> None:
            choose = self.explore_world if agent is None else partial(self._pair, agent)
            if dialog is None:
                choose(f"{file.absolute()}:{name}", {}, None, None)
            else:
                dialog.wait(f"Loading {name}…")
                choose(f"{file.absolute()}:{name}", {}, *dialog.endings())

        def as_agent(name: str) -> None:
            if dialog is not None:
                dialog.accept()
            self.open_agent(f"{file.absolute()}:{name}")

        worlds = [Choice(n, "An environment", partial(as_world, n)) for n in found.worlds]
        agents = [Choice(n, "An agent", partial(as_agent, n)) for n in found.agents]
        choices = {"world": worlds, "agent": agents}.get(role or "") or agents + worlds
        if agent is not None:
            choices = worlds
        if not choices:
            wanted = "subclass of gymnasium.Env or raccer.World"
            if agent is None:
                wanted += ", and no model or function from observations to scores"
            self._app.warned.emit(f"{file.name} defines no {wanted}.")
        elif len(choices) == 1:
            choices[0].take()
        else:
            dialog = ChoiceDialog(self._window, f"Which part of {file.name}?", "Open")
            dialog.offer("", choices)
            self._open(dialog)
            if agent is not None:
                self._put_fitting_first(dialog, file, agent)

    def _put_fitting_first(self, dialog: ChoiceDialog, file: Path, agent: str) -> None:
        choices = {choice.title: choice for choice in dialog.choices}

        def show(fitting: list[str]) -> None:
            reason = f"An environment whose shapes fit {Path(agent).name}"
            first = [choices.pop(name)._replace(reason=reason) for name in fitting]
            dialog.offer("", [*first, *choices.values()])

        job = fitting_definitions(file, list(choices), agent)
        self._app.jobs.start(TRYING, job, dialog.unless_closed(show))


DEMO = "raccer-demo"
KINDS = (
    f"Agents, Python files, saved work and demos (*.py *.jsonl {AGENT_PATTERNS});;"
    "Saved work and demos (*.json *.jsonl);;All files (*)"
)


class Files:
    """`show` opens a document: it takes its path, its format, and whether its code may run."""

    def __init__(
        self,
        window: QWidget,
        app: AppState,
        opener: Opener,
        show: Callable[[Path, str, bool], object],
    ) -> None:
        self._window, self._app, self._opener, self._show = window, app, opener, show

    def open_together(self, paths: Sequence[Path]) -> bool:
        """An agent's file with Python files. False if they are no such set."""
        code = [path for path in paths if is_python_file(str(path))]
        agents = [path for path in paths if _may_be_agent(path)]
        if code and agents:
            self._opener.open_together(str(main_file(agents).absolute()), code)
        return bool(code and agents)

    def open(self, path: Path) -> None:
        if not os.path.exists(path):  # noqa: PTH110  Path.exists raises in a locked folder.
            raise InputError(f"Cannot read {path}: there is no such file, or it is locked away.")
        if path.is_dir():
            choose_file(self._window, "Open", KINDS, self.open, folder=path)
        elif is_python_file(str(path)):
            self._opener.open_code(path)
        elif kind := _document_format(path):
            self._open_document(path, kind)
        elif _may_be_agent(path):
            self._opener.offer_worlds(str(path.absolute()))
        else:
            raise InputError(
                f"{path.name} is not a kind of file that opens here. Drop an agent "
                f"({', '.join(READERS)}), a .py file, saved work or a demo."
            )

    def _open_document(self, path: Path, kind: str) -> None:
        run, without = partial(self._show, path, kind, True), partial(self._show, path, kind, False)
        is_demo = kind == DEMO
        if is_demo:
            from raccer.api.demos import code_in
            from raccer.documents.demos import read_demo

            code = code_in(read_demo(path).pages)
        else:
            code = code_in_document(path, kind, self._app.stage)
        if not code:
            without()
            return
        lead = f"{path.name} needs this Python code to " + ("play." if is_demo else "answer again.")
        ConsentDialog(self._window, lead, code, run, without).open()


def main_file(paths: Sequence[Path]) -> Path:
    """Of files dropped together. An agent finds its statistics and its settings beside it."""
    return min(paths, key=lambda path: path.suffix.lower() in (".json", ".pkl"))


def _may_be_agent(path: Path) -> bool:
    """By its name alone, since reading it belongs in a job."""
    return path.suffix.lower() in READERS


def _document_format(path: Path) -> str:
    """Empty for any other file. JSON may also hold a Q-table, which may be a list, or large."""
    try:
        kind = format_of(path) if path.suffix.lower() == ".json" or not _may_be_agent(path) else ""
    except InputError:
        with suppress(OSError), path.open("rb") as stream:
            if b'"raccer-' in stream.read(200):
                raise
        return ""
    return kind if kind.startswith("raccer-") else ""
