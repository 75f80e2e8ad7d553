"""The mean return of the agent on the stage, by which a user checks that it loaded as it should."""

from PySide6.QtCore import QObject, QTimer, Signal

from raccer.simulate.returns import ENOUGH_EPISODES, ReturnEstimate, estimated_return
from raccer_explorer.shell.app_state import AppState

RETURN = "return"
QUICK_SECONDS, THOROUGH_SECONDS = 1.5, 15.0
PATIENCE_MS = 10_000
FEW_EPISODES = 10


class MeanReturn(QObject):
    """A quick estimate, then a thorough one if it had too few episodes.

    Playing slows a search down, so both wait until none runs: the first for a while at most.
    """

    changed = Signal()

    def __init__(self, app: AppState) -> None:
        super().__init__()
        self._app = app
        self.brief = self.text = ""
        self._budgets: list[float] = []
        self._patience = QTimer(self, singleShot=True, interval=PATIENCE_MS)
        self._patience.timeout.connect(self.play_more)
        # Whatever chose the agent may be about to ask it something, so look a moment later.
        self._look = QTimer(self, singleShot=True)
        self._look.timeout.connect(self._play_if_free)
        app.stage.selection_changed.connect(self._restart)
        app.inquiry.changed.connect(self._look.start)
        self._restart()

    def play_more(self) -> None:
        (world, agent), jobs = self._app.stage.scene[:2], self._app.jobs
        if agent is not None and self._budgets and not jobs.busy(RETURN):
            self._patience.stop()
            job = estimated_return(world, agent, self._budgets.pop(0))
            jobs.start(RETURN, job, self._estimated, on_error=self._failed)

    def _restart(self) -> None:
        self._app.jobs.cancel(RETURN)
        self._budgets = [QUICK_SECONDS, THOROUGH_SECONDS]
        self._patience.start()
        self._look.start()
        if self._app.stage.agent is None:
            self._show("no agent", "")
        else:
            self._show("return …", "It has yet to play some episodes.")

    def _play_if_free(self) -> None:
        if not (self._app.inquiry.running or self._app.stage.moving):
            self.play_more()

    def _estimated(self, estimate: ReturnEstimate) -> None:
        if estimate.episodes >= ENOUGH_EPISODES:
            self._budgets = []
        if estimate.episodes or not self._budgets:
            check = " Check that against your own results." * bool(estimate.episodes)
            self._show(_brief(estimate), f"Playing greedily: {estimate.text}.{check}")
        self._play_if_free()

    def _failed(self, error: Exception) -> None:
        self._budgets = []
        self._show("return unknown", f"It could not play whole episodes. {error}")
        self._app.jobs.failed.emit(error)

    def _show(self, brief: str, text: str) -> None:
        self.brief, self.text = brief, text
        self.changed.emit()


def _brief(estimate: ReturnEstimate) -> str:
    """The mean, with the standard deviation of one episode's return or how few there were."""
    if not estimate.episodes:
        return "return unknown"
    few = estimate.episodes < FEW_EPISODES
    figures = [estimate.mean] if few else [estimate.mean, estimate.deviation]
    largest = max(map(abs, figures))
    form = "z.2f" if largest < 2 else "z.1f" if largest < 20 else "z.0f" if largest < 1e5 else ".0e"
    text = " ± ".join(format(figure, form) for figure in figures).replace("-", "−")
    return f"return {text}" + f" (n = {estimate.episodes})" * few
