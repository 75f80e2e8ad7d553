"""What the workspaces share."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from PySide6.QtCore import QObject, Signal

from raccer.core.agent import Agent
from raccer.core.jobs import Job
from raccer.core.world import State, World
from raccer_explorer.explain.inquiry import Inquiry
from raccer_explorer.paint.pictures import PICTURES
from raccer_explorer.shell.jobs import Jobs
from raccer_explorer.shell.stage import Origin, Stage

T = TypeVar("T")

LOADING = "loading"
"""The channel of every job that ends by changing the world or the agent, so that the last wins."""


class AppState(QObject):
    noticed = Signal(str)
    """Good news, which fades."""
    warned = Signal(str)
    """A message that stays until it is closed."""
    assumed = Signal(str)
    """What had to be assumed to load the world or the agent."""
    loading = Signal(str)
    """What is being loaded, or "" once nothing is."""
    explain_wanted = Signal()
    """The Explain workspace should come to the front."""
    open_wanted = Signal(object)
    """The window should open the file at this path, as if it were dropped."""
    review_wanted = Signal(object)
    """The Review workspace should come to the front, and `receive` this request."""

    def __init__(self, world: World, agent: Agent | None, state: State) -> None:
        super().__init__()
        self.jobs = Jobs()
        PICTURES.serve_window()
        self.jobs.closing.connect(PICTURES.leave_window)
        self.stage = Stage(world, agent, state, self.jobs)
        self.inquiry = Inquiry(self.stage, self.jobs)

    def load(
        self,
        label: str,
        job: Job[T],
        on_result: Callable[[T], object],
        on_error: Callable[[Exception], object] | None = None,
    ) -> None:
        """Run a job that leads to another world or agent, and show that it is running."""

        def ending(act: Callable[[Any], object], outcome: object) -> None:
            self.loading.emit("")
            act(outcome)

        fail = partial(ending, on_error or self.jobs.failed.emit)
        self.jobs.start(LOADING, job, partial(ending, on_result), on_error=fail)
        self.loading.emit(label)

    def stop_loading(self) -> None:
        self.jobs.cancel(LOADING)
        self.loading.emit("")

    @property
    def origin(self) -> Origin | None:
        """The step of an episode that the state in Explain came from, until it is edited."""
        return self.stage.origin

    def take_to_review(self, request: object) -> None:
        self.review_wanted.emit(request)

    def take_to_explain(
        self,
        state: State,
        target: int | None = None,
        agent: Agent | None = None,
        origin: Origin | None = None,
    ) -> None:
        """Show a state of the present world in Explain, and ask about it."""
        self.stage.select(self.stage.world, agent or self.stage.agent, state, origin)
        if target is not None:
            self.inquiry.set_target(target)
        self.inquiry.ask()
        self.explain_wanted.emit()
