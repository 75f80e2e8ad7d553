"""What the window asks of the workspace in front."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from PySide6.QtWidgets import QMenu, QWidget

from raccer_explorer.export.figure import FigureChoice
from raccer_explorer.shell.app_state import AppState

if TYPE_CHECKING:
    from raccer.api.demos import Subject
    from raccer.documents.demos import Page
    from raccer.whynot.tree import SearchTree
    from raccer_explorer.paint.slide import Slide


class Shown(NamedTuple):
    """What is on screen: as a slide for Present, and as a page for a demo."""

    slide: "Slide"
    page: "Page | None"
    """None until the work on it has a result."""
    caption: str = ""
    step: int | None = None
    """Where the slide stands. None is its end."""
    playing: bool = False
    subject: "Subject | None" = None
    tree: "SearchTree | None" = None
    views: Sequence[str] = ()
    """What `Workspace.shown` can be asked for, beginning with this one."""
    seek: Callable[[int], object] | None = None
    """Moves the workspace to a step of the slide."""
    lacking: str = ""
    """What the user might expect the page to hold, and it does not."""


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
        """What "Export" offers now, the likeliest wish first."""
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

    def shown(self, view: str = "") -> Shown | None:
        """For Present and Add page. With None, they use the first of `figures`.

        The slides are imported inside it, since they would delay the first paint.
        """
        return None

    def presentation(self) -> QWidget | None:
        """What Present shows in place of `shown`, the same widget each time."""
        return None

    def export_menu(self) -> QMenu | None:
        """What Export offers in place of `figures`."""
        return None

    def keep(self) -> None:
        """Store unsaved work, as the window closes."""
