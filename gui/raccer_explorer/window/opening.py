"""From a dropped file or a world's name to an explanation on screen."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from PySide6.QtWidgets import QWidget

from raccer.agents import READERS, UnclearAgent
from raccer.agents.matching_worlds import Fit, Spaces, signature_of
from raccer.agents.python_objects import agents_in
from raccer.core.agent import Agent
from raccer.core.errors import InputError
from raccer.core.jobs import Job, Progress, as_job
from raccer.core.world import State, World
from raccer.documents.questions import WorldName
from raccer.storage.user_code import is_python_file
from raccer.worlds import WORLD_TITLE, imports_code, load_world
from raccer.worlds.files import spaces_in
from raccer_explorer.explain.inquiry import Inquiry
from raccer_explorer.shell.controls import button
from raccer_explorer.shell.dialogs import Choice, ChoiceDialog, ConsentDialog, Dialog, choose_file
from raccer_explorer.shell.first_question import FirstQuestion, finding_question, finding_target
from raccer_explorer.shell.kept_worlds import title_in
from raccer_explorer.shell.selection import (
    MOVING,
    Selection,
    first_fitting_agent,
    first_state,
    ready,
    selection_for,
)
from raccer_explorer.shell.workspace import AppState
from raccer_explorer.window.agent_files import (
    TRYING,
    AgentFileDialog,
    Arguments,
    agent_as_answered,
    classes_in,
    is_world,
    python_files_beside,
    seems_an_environment,
    worlds_for,
    worlds_in,
)
from raccer_explorer.window.world_dialogs import LAKE, GymnasiumDialog, world_title

AGENT_PATTERNS = " ".join(f"*{suffix}" for suffix in READERS)
FIRST_LAKE = ("SFFF", "FHFF", "FFFF", "FFFG")
CHOSEN = "The world that you chose."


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


Then = Callable[[], object] | None


class Opener:
    """A `dialog` that asks for something waits for it, and then closes or shows the error."""

    def __init__(self, window: QWidget, app: AppState, inquiry: Inquiry) -> None:
        self._window, self._app, self._stage = window, app, app.stage
        self.inquiry = inquiry
        self._dropped_with: dict[str, Sequence[Path]] = {}

    def select(
        self,
        label: str,
        work: Callable[[], Selection],
        then: Then = None,
        dialog: Dialog | None = None,
        on_unclear: Then = None,
    ) -> None:
        """Show what `work` loads. `on_unclear` asks how to read an unclear agent's file."""

        def show(selection: Selection) -> None:
            self._show(*selection)
            if dialog is not None:
                dialog.accept()
            if then is not None:
                then()

        def failed(error: Exception) -> None:
            if isinstance(error, UnclearAgent) and on_unclear is not None:
                on_unclear()
            else:
                (dialog.show_error if dialog else self._app.jobs.failed.emit)(error)

        if dialog is not None:
            dialog.wait(f"{label}…")
            dialog.rejected.connect(self._app.stop_loading)
        self._app.load(label, as_job(work), show, failed)

    def _show(self, world: World, agent: Agent | None, state: State) -> None:
        old_world, old_agent = self._stage.scene[:2]
        self._stage.select(world, agent, state)
        notes = world.notes if world is not old_world else ()
        notes += agent.notes if agent is not None and agent is not old_agent else ()
        if notes:
            self._app.assumed.emit(" ".join(notes))

    def choose_world(
        self, name: str, arguments: Arguments, dialog: Dialog | None = None, then: Then = None
    ) -> None:
        """With the agent and the state on show if they fit it, or else an agent of its own."""
        history = [scene[:3] for scene in self._stage.history]
        work = partial(selection_for, name, arguments, self._stage.scene[:3], history)
        self.select(f"Loading {world_title(name)}", work, then, dialog)

    def explore_world(self, name: str, arguments: Arguments, dialog: Dialog | None = None) -> None:
        """Choose it, and ask its agent something."""
        self.choose_world(name, arguments, dialog, self.ask_something)

    def explore_typed_world(self, name: str, arguments: Arguments, dialog: Dialog) -> None:
        """Arguments are work to type, so a world that has any is kept."""
        stage, kept, kind = self._stage, self._stage.kept, world_title(name)[:40]
        if arguments:
            is_edit = stage.world.name == name and not title_in(arguments)
            unused = kept.unused_title(title_in(arguments) or f"My {kind}")
            title = kept.title_for(stage.world, kind) if is_edit else unused
            arguments = {**arguments, WORLD_TITLE: title}

        def loaded() -> None:
            kept.keep(stage.world)
            self.ask_something()

        self.choose_world(name, arguments, dialog, loaded)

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
            self._app.show_workspace("Explain")
            self.ask_here()

        self.select("Loading the lake", select, begin)

    def choose_agent(self, source: str | Path, then: Then = None, on_misfit: Then = None) -> None:
        """In the world on show. If its file leaves a question open, the user is asked."""
        world, _, state, _ = self._stage.scene

        def load() -> Selection:
            return ready(world, agent_as_answered(str(source), world, {}), state)

        def show(selection: Selection) -> None:
            _, agent, first = selection
            # Meanwhile the state may have been edited, or an undo may have led to another world.
            follows_edits = self._stage.world is world and not (agent and agent.remembers)
            self._show(world, agent, self._stage.state if follows_edits else first)
            if then is not None:
                then()

        def failed(error: Exception) -> None:
            if isinstance(error, UnclearAgent):
                self._offer(str(source), [Fit(world.name, world.arguments, CHOSEN)])
            elif isinstance(error, InputError) and on_misfit is not None:
                on_misfit()
            else:
                self._app.jobs.failed.emit(error)

        self._app.load(f"Loading {Path(source).name}", as_job(load), show, failed)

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
        explain = partial(self._explain, self._stage.in_use)
        self.choose_agent(source, explain, partial(self.offer_worlds, str(source)))

    def _explain(self, keeping_state: bool) -> None:
        self._app.show_workspace("Explain")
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
            GymnasiumDialog(self._window, self._stage.world, load).open()

        load = partial(self._load_pair, source)
        extras = (
            button("Gymnasium id…", partial(elsewhere, by_id)),
            button("Python file…", partial(elsewhere, partial(self.pick_code, "world", source))),
        )
        reason = "It lies beside the agent, and seems to define an environment."
        others = [
            Choice(file.name, reason, partial(elsewhere, partial(self.open_code, file, source)))
            for file in filter(seems_an_environment, files)
        ]
        dialog = AgentFileDialog(self._window, self._app, source, load, others, extras)
        dialog.form.add_classes(self._dropped_with.get(source, ()))
        dialog.offer_worlds(fits)
        dialog.open()
        return dialog

    def open_together(self, paths: Sequence[Path]) -> bool:
        """An agent's file, with the Python files of its world, of its network, or of both.

        False if the files are no such set.
        """
        code = [path for path in paths if is_python_file(str(path))]
        if not (code and (agents := list(filter(may_be_agent, paths)))):
            return False
        source = str(main_file(agents).absolute())
        self._dropped_with = {source: code}
        if worlds := [
            file for file in code if seems_an_environment(file) or not classes_in([file])
        ]:
            self.open_code(max(worlds, key=seems_an_environment), source)
        else:
            self.offer_worlds(source)
        return True

    def _load_pair(
        self,
        source: str,
        name: str,
        arguments: Arguments,
        dialog: Dialog | None,
        reading: Arguments | None = None,
    ) -> None:
        """A world, and the agent in it. With no `reading`, the user has not been asked for one."""
        shown, _, state, _ = self._stage.scene
        same = is_world(shown, name, arguments)

        def load() -> Selection:
            world = shown if same else load_world(name, **arguments)
            agent = agent_as_answered(source, world, reading or {})
            return ready(world, agent, state if same else first_state(world))

        def ask() -> None:
            if dialog is not None:
                dialog.accept()
            self._offer(source, [Fit(name, arguments, CHOSEN)])

        label = f"Loading {Path(source).name} in {world_title(name, arguments)}"
        explain = partial(self._explain, same and self._stage.in_use)
        self.select(label, load, explain, dialog, ask if reading is None else None)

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
            load = self.explore_world if agent is None else partial(self._load_pair, agent)
            load(f"{file.absolute()}:{name}", {}, dialog)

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
            dialog.open()
            if agent is not None:
                self._put_fitting_first(dialog, file, agent)

    def _put_fitting_first(self, dialog: ChoiceDialog, file: Path, agent: str) -> None:
        choices = {choice.title: choice for choice in dialog.choices}

        def show(fitting: list[str]) -> None:
            reason = f"An environment whose shapes fit {Path(agent).name}"
            first = [choices.pop(name)._replace(reason=reason) for name in fitting]
            dialog.offer("", [*first, *choices.values()])

        job = fitting_definitions(file, list(choices), agent)
        self._app.jobs.start(TRYING, job, show)
        dialog.finished.connect(lambda: self._app.jobs.cancel(TRYING))


def main_file(paths: Sequence[Path]) -> Path:
    """Of files dropped together. An agent finds its statistics and its settings beside it."""
    return min(paths, key=lambda path: path.suffix.lower() in (".json", ".pkl"))


def may_be_agent(path: Path) -> bool:
    """By its name alone, since reading it belongs in a job."""
    return path.suffix.lower() in READERS
