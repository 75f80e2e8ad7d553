"""From a world's name, an agent's file or a Python file to an explanation on screen."""

import json
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtWidgets import QWidget

from raccer.agents import read_agent
from raccer.agents.fitting import Fit
from raccer.core.agent import Agent
from raccer.core.errors import InputError
from raccer.core.jobs import as_job
from raccer.worlds import imports_code, load_world
from raccer_explorer.shell import loading, offers
from raccer_explorer.shell.app_state import AppState
from raccer_explorer.shell.choice_dialog import Choice, ChoiceDialog, ConsentDialog
from raccer_explorer.shell.controls import button
from raccer_explorer.shell.dialogs import Dialog, choose_file
from raccer_explorer.shell.first_question import FirstQuestion, finding_question, finding_target
from raccer_explorer.shell.loading import Selection
from raccer_explorer.shell.stage import MOVING
from raccer_explorer.shell.world_dialogs import GymnasiumDialog, world_title

TRYING = "trying the open world"
Then = Callable[[], object] | None
OnError = Callable[[Exception], object] | None


class Opener:
    def __init__(self, window: QWidget, app: AppState) -> None:
        self._window, self._app, self._stage = window, app, app.stage

    def choose_world(
        self, name: str, arguments: Mapping[str, Any], then: Then = None, on_error: OnError = None
    ) -> None:
        """With the agent and the state on show if they fit it, or else an agent of its own."""
        history = [scene[:3] for scene in self._stage.history]
        work = partial(loading.selection_for, name, arguments, self._stage.scene[:3], history)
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

    def choose_agent(self, source: str | Path, then: Then = None, on_error: OnError = None) -> None:
        world = self._stage.world

        def show(agent: Agent) -> None:
            state = self._stage.state
            self._show((world, agent, state), then)

        job = as_job(partial(read_agent, source, world, {}))
        self._app.load(f"Loading {Path(source).name}", job, show, on_error)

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
            self._app.inquiry.set_target(question.target)
            self._app.inquiry.ask()

        if agent is not None:
            self._app.jobs.start(MOVING, finding_question(world, agent), ask)

    def ask_here(self) -> None:
        """Explain the state on show: why not the agent's second choice?"""
        world, agent, state, _ = self._stage.scene

        def ask(target: int) -> None:
            self._app.inquiry.set_target(target)
            self._app.inquiry.ask()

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
        if keeping_state:
            self._app.inquiry.ask()
        else:
            self.ask_something()

    def offer_worlds(self, source: str) -> None:
        name = Path(source).name
        self._app.load(f"Reading {name}", offers.worlds_for(source), partial(self._offer, source))

    def _offer(self, source: str, fits: list[Fit]) -> None:
        name, world = Path(source).name, self._stage.world

        def pair(world_name: str, arguments: Mapping[str, Any]) -> None:
            dialog.wait(f"Loading {world_title(world_name)} and the agent…")
            self._pair(source, world_name, arguments, *dialog.endings())

        def elsewhere(ask: Callable[[], object]) -> None:
            dialog.reject()
            ask()

        def by_id() -> None:
            GymnasiumDialog(self._window, world, partial(self._pair, source)).open()

        def show(fits: list[Fit], misfit: str = "") -> None:
            choices = [
                Choice(_fit_title(fit), fit.reason, partial(pair, fit.name, fit.arguments))
                for fit in fits
            ]
            for file in neighbours:
                reason = "It lies beside the agent, and seems to define an environment."
                take = partial(elsewhere, partial(self.open_code, file, source))
                choices.append(Choice(file.name, reason, take))
            lead = "These worlds fit it, the likeliest first."
            if not fits:
                lead = f"No common world fits it. {misfit or 'Choose the one it was trained in.'}"
            dialog.offer(lead, choices)

        def not_here(error: Exception) -> None:
            # A world of the user's own was probably opened for this agent.
            if imports_code(world.name, world.arguments):
                show(fits, f"Nor does {world_title(world.name)}. {error}")

        by_file = partial(self.pick_code, "world", source)
        extras = (
            button("Gymnasium id…", partial(elsewhere, by_id)),
            button("Python file…", partial(elsewhere, by_file)),
        )
        neighbours = offers.environment_files_beside(Path(source))
        dialog = ChoiceDialog(self._window, f"Where does {name} play?", "Explain", extras)
        show(fits)
        self._open(dialog)
        self._app.jobs.start(
            TRYING,
            as_job(partial(read_agent, source, world, {})),
            dialog.unless_closed(lambda _: show(offers.with_open_world(fits, world))),
            on_error=dialog.unless_closed(not_here),
        )

    def _open(self, dialog: Dialog) -> None:
        """Closing it gives up whatever it was loading."""
        dialog.rejected.connect(self._app.stop_loading)
        dialog.finished.connect(lambda: self._app.jobs.cancel(TRYING))
        dialog.open()

    def _pair(
        self, source: str, name: str, arguments: Mapping[str, Any], then: Then, on_error: OnError
    ) -> None:
        world, _, state, _ = self._stage.scene
        same = offers.is_world(world, name, arguments)
        keeping_state = same and self._stage.in_use

        def load() -> Selection:
            if same:
                return world, read_agent(source, world, {}), state
            other = load_world(name, **arguments)
            return loading.ready(other, read_agent(source, other, {}), loading.first_state(other))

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
        job = as_job(partial(offers.definitions_in, file))
        self._app.load(f"Running {file.name}", job, partial(self._defined, file, agent, role))

    def _defined(
        self, file: Path, agent: str | None, role: str | None, found: offers.Definitions
    ) -> None:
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
        choices = {"world": worlds, "agent": agents}.get(role or "") or worlds + agents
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

        job = offers.fitting_definitions(file, list(choices), agent)
        self._app.jobs.start(TRYING, job, dialog.unless_closed(show))


def _fit_title(fit: Fit) -> str:
    brief = [
        f"{key}={text}" if len(text := json.dumps(value)) <= 24 else f"its {key}"
        for key, value in fit.arguments.items()
    ]
    return world_title(fit.name) + (f", with {', '.join(brief)}" if brief else "")
