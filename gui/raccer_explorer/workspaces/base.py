"""What the window asks of the workspace in front."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from PySide6.QtWidgets import QWidget

from raccer_explorer.figures.figure import FigureChoice
from raccer_explorer.state.app_state import AppState


class Document(NamedTuple):
    """Something that Save can write."""

    title: str
    """To follow "Save", such as "the review"."""
    file_name: str
    save: Callable[[Path], object]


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

    def document(self) -> Document | None:
        """What Save writes now."""
        return None

    def open_document(self, path: Path, trusted: bool) -> None:
        """Show a file of this workspace's format. Only a `trusted` one may run code it names."""

    def open_file(self, path: Path) -> bool:
        """Take a dropped or opened file, if it is of this workspace's kind."""
        return False

    def receive(self, request: object) -> None:
        """Take what another workspace sent here."""

    def presentation(self) -> QWidget | None:
        """The page that Present shows, the same one each time. With None, the workspace itself."""
        return None
