"""What the workspaces share."""

from PySide6.QtCore import QObject, Signal

from raccer.core.agent import Agent
from raccer.core.world import State, World
from raccer_explorer.jobs import Jobs
from raccer_explorer.state.inquiry import Inquiry
from raccer_explorer.state.stage import Stage

LOADING = "loading"
"""The channel of every job that ends by changing the world or the agent, so that the last wins."""


class AppState(QObject):
    noticed = Signal(str)
    """Good news, which fades."""
    warned = Signal(str)
    """A message that stays until it is closed."""
    explain_wanted = Signal()
    """The Explain workspace should come to the front."""

    def __init__(self, world: World, agent: Agent | None, state: State) -> None:
        super().__init__()
        self.jobs = Jobs()
        self.stage = Stage(world, agent, state)
        self.inquiry = Inquiry(self.stage, self.jobs)

    def take_to_explain(
        self, state: State, target: int | None = None, agent: Agent | None = None
    ) -> None:
        """Show a state of the present world in Explain, and ask about it."""
        self.stage.select(self.stage.world, agent or self.stage.agent, state)
        if target is not None:
            self.inquiry.set_target(target)
        self.inquiry.ask()
        self.explain_wanted.emit()
