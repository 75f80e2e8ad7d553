"""Training a learned method's model when an agent is first asked about."""

from functools import partial

from PySide6.QtCore import QObject, Signal

from raccer.api.methods import Method
from raccer.api.models import stored_model, train_model
from raccer.core.jobs import Progress
from raccer_explorer.shell.jobs import Jobs
from raccer_explorer.shell.stage import Stage
from raccer_explorer.shell.warm_up import after_torch


class FirstUse(QObject):
    """It takes a minute, so it goes on through edits and new questions, until the agent changes."""

    progressed = Signal()
    finished = Signal(str)
    failed = Signal(str, object)

    def __init__(self, stage: Stage, jobs: Jobs) -> None:
        super().__init__()
        self._stage, self._jobs = stage, jobs
        self.progress: dict[str, Progress] = {}
        """Of each method that is training."""
        stage.selection_changed.connect(self.cancel)

    def holds_up(self, method: Method) -> bool:
        """Whether the method must wait for a model. If so, its training is under way."""
        world, agent, name = self._stage.world, self._stage.agent, method.name
        if name in self.progress:
            return True
        if agent is None or not method.learned or stored_model(name, world, agent):
            return False
        self.progress[name] = Progress("Getting ready", 0, 1)
        self._jobs.start(
            f"first use of {name}",
            after_torch(train_model(name, world, agent)),
            lambda _: self._end(name, None),
            partial(self._progressed, name),
            partial(self._end, name),
        )
        return True

    def cancel(self) -> None:
        self._jobs.cancel(*(f"first use of {method}" for method in self.progress))
        self.progress = {}

    def _progressed(self, method: str, progress: Progress) -> None:
        self.progress[method] = progress
        self.progressed.emit()

    def _end(self, method: str, error: Exception | None) -> None:
        del self.progress[method]
        if error is None:
            self.finished.emit(method)
        else:
            self.failed.emit(method, error)
