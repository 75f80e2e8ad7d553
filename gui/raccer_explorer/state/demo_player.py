"""Takes the window through a demo, step by step."""

from pathlib import Path

from PySide6.QtCore import QObject, Signal

from raccer.agents import load_agent
from raccer.core.agent import Agent
from raccer.core.errors import InputError
from raccer.core.jobs import as_job
from raccer.core.world import State, World
from raccer.worlds import imports_code, load_world
from raccer_explorer.state.app_state import LOADING, AppState
from raccer_explorer.state.demos import Demo, Step, caption, read_demo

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
        self._folder = Path()
        self._scene: Scene | None = None
        self._staged: object = None
        app.inquiry.changed.connect(self._refresh)

    def start(self, path: Path) -> None:
        self.demo, self._folder = read_demo(path), path.parent
        self._go_to(0)

    def move(self, direction: int) -> None:
        if self.demo is None or self.place + direction >= len(self.demo.steps):
            self.end()
        elif self.place + direction >= 0:
            self._go_to(self.place + direction)

    def end(self) -> None:
        if self.demo is not None and self._scene is None:
            self._app.jobs.cancel(LOADING)
        self.demo = self._scene = None
        self.changed.emit()

    def _go_to(self, place: int) -> None:
        assert self.demo is not None
        self.place, self._scene, self.caption = place, None, "…"
        step = self.demo.steps[place]
        job = as_job(lambda: self._load(step))
        self._app.jobs.start(
            LOADING, job, lambda scene: self._show(step, scene), on_error=self._failed
        )
        self.changed.emit()

    def _load(self, step: Step) -> Scene:
        if imports_code(step.world, step.world_arguments):
            raise InputError(f"A demo cannot use {step.world}, because loading it runs its code.")
        world = load_world(step.world, **step.world_arguments)
        for name in (step.claims.plays, *step.claims.uses, *step.claims.avoids):
            world.read_action(name or 0)
        beside = self._folder / step.agent
        agent = load_agent(beside if beside.is_file() else step.agent, world)
        return world, agent, world.read_state(step.state), world.read_action(step.target)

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
