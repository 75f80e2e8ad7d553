"""Takes the window through a demo, step by step."""

from pathlib import Path

from PySide6.QtCore import QObject, Signal

from raccer.agents import read_agent, runs_code
from raccer.core.agent import Agent
from raccer.core.errors import InputError
from raccer.core.jobs import as_job
from raccer.core.world import State, World
from raccer.user_code import is_python_file
from raccer.worlds import imports_code, load_world
from raccer_explorer.state.app_state import AppState
from raccer_explorer.state.demos import Demo, Step, caption

Scene = tuple[World, Agent, State, int]


class DemoPlayer(QObject):
    changed = Signal()
    view_wanted = Signal(str)

    def __init__(self, app: AppState) -> None:
        super().__init__()
        self._app = app
        self.demo: Demo | None = None
        self.place = 0
        self.caption = ""
        self._folder, self._trusted = Path(), False
        self._scene: Scene | None = None
        self._staged: object = None
        app.inquiry.changed.connect(self._refresh)

    def start(self, demo: Demo, folder: Path, trusted: bool = False) -> None:
        """Only a `trusted` demo may run the code that it names."""
        self.demo, self._folder, self._trusted = demo, folder, trusted
        self._go_to(0)

    def move(self, direction: int) -> None:
        if self.demo is None or self.place + direction >= len(self.demo.steps):
            self.end()
        elif self.place + direction >= 0:
            self._go_to(self.place + direction)

    def end(self) -> None:
        if self.demo is not None and self._scene is None:
            self._app.stop_loading()
        self.demo = self._scene = None
        self.changed.emit()

    def _go_to(self, place: int) -> None:
        assert self.demo is not None
        self.place, self._scene, self.caption = place, None, "…"
        step = self.demo.steps[place]
        job = as_job(lambda: self._load(step))
        self._app.load("Loading the page", job, lambda scene: self._show(step, scene), self._failed)
        self.changed.emit()

    def _load(self, step: Step) -> Scene:
        needs_code = imports_code(step.world, step.world_arguments) or runs_code(step.agent)
        if needs_code and not self._trusted:
            raise InputError("This demo runs Python code, which needs your consent.")
        world = load_world(self._beside(step.world), **step.world_arguments)
        for name in (step.claims.plays, *step.claims.uses, *step.claims.avoids):
            world.read_action(name or 0)
        beside = self._folder / step.agent
        agent = read_agent(beside if beside.is_file() else self._beside(step.agent), world, {})
        return world, agent, world.read_state(step.state), world.read_action(step.target)

    def _beside(self, source: str) -> str:
        """A demo's Python files are named from its own folder."""
        return str(self._folder / source) if is_python_file(source) else source

    def _failed(self, error: Exception) -> None:
        self.end()
        self._app.jobs.failed.emit(error)

    def _show(self, step: Step, scene: Scene) -> None:
        world, agent, state, target = scene
        inquiry = self._app.inquiry
        # One undo leads from any page back to what was on show before the demo.
        stage = self._app.stage
        stage.select(world, agent, state, continued=stage.scene is self._staged)
        self._staged = stage.scene
        inquiry.configure(step.method, step.settings)
        inquiry.set_target(target)
        self.view_wanted.emit(step.view)
        self._scene = scene
        inquiry.ask(instant=step.view != "search")

    def _refresh(self) -> None:
        if self.demo is None or self._scene is None:
            return
        stage, inquiry, step = self._app.stage, self._app.inquiry, self.demo.steps[self.place]
        explanation = inquiry.explanation()
        on_show = (stage.world, stage.agent, stage.state, inquiry.target, inquiry.method)
        if on_show != (*self._scene, step.method) or inquiry.settings != step.settings:
            self.caption = "You have changed the question. Back and Next return to the story."
        elif explanation is not None and inquiry.decided:
            self.caption = caption(step, stage.world, explanation)
        else:
            self.caption = "…" if inquiry.asked else "The search was cancelled."
        self.changed.emit()
