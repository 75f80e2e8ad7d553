"""What the workspaces share, and what the window asks of the one in front."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple, TypeVar

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from raccer.api.demos import Originals
from raccer.api.reopening import Subject
from raccer.core.agent import Agent
from raccer.core.goals import Goal
from raccer.core.jobs import Job, as_job
from raccer.core.settings import Settings
from raccer.core.world import State, World
from raccer.documents.demos import Page
from raccer.simulate.episodes import EpisodeRecord
from raccer.whynot.registry import METHODS, Method, available_methods, described_method, find_method
from raccer.whynot.tree import SearchTree
from raccer_explorer.paint.layout import FigureChoice, Slide
from raccer_explorer.paint.pictures import PICTURES
from raccer_explorer.shell.jobs import Jobs
from raccer_explorer.shell.selection import Origin, Stage

T = TypeVar("T")

LOADING = "loading"
"""The channel of every job that ends by changing the world or the agent, so that the last wins."""


class ReviewRequest(NamedTuple):
    """What another workspace sends to Review."""

    episode: EpisodeRecord | int
    """Or the seed of the agent's own."""
    goal: Goal | str | None = None


class ExplainRequest(NamedTuple):
    """What another workspace asks of Explain. What it leaves out stays as it is there."""

    target: int | str | None = None
    method: str | None = None
    settings: Settings | None = None


class MethodCatalogue(QObject):
    """The why-not methods on offer: built in, installed, or loaded from the user's file."""

    added = Signal(str)

    def __init__(self, jobs: Jobs) -> None:
        super().__init__()
        self._jobs = jobs
        self._methods: dict[str, Method] = dict(METHODS)
        # Finding plug-ins reads every installed package's metadata.
        jobs.start("plug-ins", as_job(available_methods), self._add_installed)

    def __getitem__(self, name: str) -> Method:
        return self._methods.get(name) or described_method(name)

    def add(self, method: Method) -> None:
        self._methods[method.name] = method
        self.added.emit(method.name)

    def load(self, source: str, on_error: Callable[[Exception], object]) -> None:
        """Add the function that FILE.py:function names. This runs the file."""
        job = as_job(lambda: find_method(source))
        self._jobs.start("loading a method", job, self.add, on_error=on_error)

    def all(self) -> list[Method]:
        return list(self._methods.values())

    def watchable(self) -> list[Method]:
        """One of these leads: its tree is shown, and its answer is in the headline."""
        return [method for method in self._methods.values() if method.grows_tree]

    def rivals(self, stage: Stage) -> list[str]:
        """The others that apply. Each has a card beside the leading one."""
        return [
            name
            for name, method in self._methods.items()
            if not method.grows_tree and not method.unsupported(stage.world, stage.agent)
        ]

    def _add_installed(self, methods: list[Method]) -> None:
        for method in methods:
            if method.name not in self._methods:
                self.add(method)


class AppState(QObject):
    """What all workspaces share: the stage, the jobs, and signals for the window to act on."""

    noticed = Signal(str)
    """Good news, which fades."""
    warned = Signal(str)
    """A message that stays until it is closed."""
    assumed = Signal(str)
    """What had to be assumed to load the world or the agent."""
    loading = Signal(str)
    """What is being loaded, or "" once nothing is."""
    open_wanted = Signal(object)
    """The window should open the file at this path, as if it were dropped."""
    workspace_wanted = Signal(str, object)
    """The workspace of this name should come to the front, and `receive` any request."""

    def __init__(self, world: World, agent: Agent | None, state: State) -> None:
        super().__init__()
        self.jobs = Jobs()
        PICTURES.serve_window()
        self.jobs.closing.connect(PICTURES.leave_window)
        self.stage = Stage(world, agent, state, self.jobs)
        self.catalogue = MethodCatalogue(self.jobs)
        self.originals = Originals()
        self.stage.selection_changed.connect(self._keep_originals)
        self._keep_originals()

    def _keep_originals(self) -> None:
        world, agent, _, _ = self.stage.scene
        if agent is not None:
            job = as_job(partial(self.originals.keep, world, agent))
            self.jobs.start("copying the agent's files", job, lambda _: None)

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

    def show_workspace(self, name: str) -> None:
        self.workspace_wanted.emit(name, None)

    def take_to_review(self, request: ReviewRequest) -> None:
        self.workspace_wanted.emit("Review", request)

    def take_to_explain(
        self,
        state: State,
        target: int | str | None = None,
        agent: Agent | None = None,
        origin: Origin | None = None,
        method: str | None = None,
        settings: Settings | None = None,
    ) -> None:
        """Show a state of the present world in Explain, and ask about it."""
        self.stage.select(self.stage.world, agent or self.stage.agent, state, origin)
        self.workspace_wanted.emit("Explain", ExplainRequest(target, method, settings))


class Shown(NamedTuple):
    """What is on screen: as a slide for Present, and as a page for a demo."""

    slide: Slide
    page: Page | None
    """None until the work on it has a result."""
    caption: str = ""
    step: int | None = None
    """Where the slide stands. None is its end."""
    playing: bool = False
    subject: Subject | None = None
    tree: SearchTree | None = None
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
    keys: Mapping[str, str] = MappingProxyType({})
    """What each of its keys does, for F1."""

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

    def exports(self) -> Mapping[str, Callable[[], object]]:
        """What Export offers as a menu, in place of `figures`."""
        return {}

    def keep(self) -> None:
        """Store unsaved work, as the window closes."""
