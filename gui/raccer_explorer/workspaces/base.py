from pathlib import Path

from PySide6.QtWidgets import QWidget

from raccer_explorer.figures.figure import FigureChoice
from raccer_explorer.state.app_state import AppState


class Workspace(QWidget):
    """A page of the window. It is built when it is first shown."""

    uses_stage = True
    """Whether it is about the chosen world and agent."""

    def __init__(self, app: AppState) -> None:
        super().__init__()
        self.app = app

    def figures(self) -> list[FigureChoice]:
        """What "Export figure" offers now, the likeliest wish first."""
        return []

    def open_file(self, path: Path) -> bool:
        """Take a dropped or opened file, if it is of this workspace's kind."""
        return False
