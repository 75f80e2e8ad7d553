"""Present, outside a demo: the view in front fills the screen. And "Add page", which keeps it."""

from collections.abc import Callable

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QHideEvent, QKeyEvent

from raccer.core.jobs import Job
from raccer.documents.demos import LONGEST_TITLE, Page
from raccer_explorer.demos.pages import IMAGE_WIDTH
from raccer_explorer.export.files import Look, png_of
from raccer_explorer.paint.layout import (
    SIZES,
    FigureChoice,
    FigureOptions,
    Words,
    figure_slide,
    message_slide,
)
from raccer_explorer.shell.jobs import Jobs
from raccer_explorer.shell.playhead import SlideView, turn_of
from raccer_explorer.shell.workspace import Shown, Workspace

REFRESH_MS = 250
DRAWING = "drawing the slide"
NOTHING = message_slide("There is nothing to show yet", "Esc goes back to the window.")
WORKING = message_slide("Getting ready…")
_KEY = Qt.Key


def capture(
    workspace: Workspace,
    jobs: Jobs,
    channel: str,
    then: Callable[[Shown | None], object],
    view: str = "",
) -> None:
    """A workspace that has no slide of its own is shown by its first figure."""
    jobs.cancel(channel)
    shown = workspace.shown(view)
    if shown is None and (choices := workspace.figures()):
        jobs.start(channel, _pictured(choices[0]), then)
    else:
        then(shown)


def _pictured(choice: FigureChoice) -> Job[Shown]:
    ticked = [place for place, (_, is_ticked) in enumerate(choice.options) if is_ticked]
    figure = yield from choice.make(FigureOptions(SIZES["slide"], "", ticked=ticked))
    picture = png_of(figure, Look(width=IMAGE_WIDTH))
    page = Page(view="picture", title=figure.title[:LONGEST_TITLE], picture=picture)
    return Shown(figure_slide(figure), page)


class Presentation(SlideView):
    """A clicker steps through the view. While the workspace is at work, the slide follows it."""

    def __init__(self, jobs: Jobs) -> None:
        super().__init__()
        self._jobs, self.view = jobs, ""
        self._workspace: Workspace | None = None
        self._shown: Shown | None = None
        self._was_busy = self._was_steered = False
        self._refresher = QTimer(self, interval=REFRESH_MS)
        self._refresher.timeout.connect(self._follow_work)
        self.stepped.connect(self._take_back)

    def present(self, workspace: Workspace, view: str = "") -> None:
        self._workspace, self.view, self._was_steered = workspace, view, False
        self._was_busy = self._jobs.busy()
        self._show(None)
        capture(workspace, self._jobs, DRAWING, self._show, view)
        self._refresher.start()

    def hideEvent(self, event: QHideEvent) -> None:
        super().hideEvent(event)
        self._refresher.stop()

    def _follow_work(self) -> None:
        if self._workspace is None or self._jobs.busy(DRAWING):
            return
        was_busy, self._was_busy = self._was_busy, self._jobs.busy()
        if was_busy or self._was_busy:
            capture(self._workspace, self._jobs, DRAWING, self._show, self.view)

    def _show(self, shown: Shown | None) -> None:
        earlier, self._shown = self._shown, shown
        if shown is None:
            self.show_slide(WORKING if self._jobs.busy() else NOTHING)
            self.show_words(Words())
            return
        slide = shown.slide
        if earlier is not None and (self._was_steered or slide.last == earlier.slide.last):
            self.update_slide(slide)
        else:
            self.show_slide(slide, shown.step, shown.playing)
        keys = ["Space, ← →: step", "K: play"] * bool(slide.last)
        keys += ["V: another view"] * (len(shown.views) > 1)
        self.show_words(Words(slide.title, shown.caption, "      ".join([*keys, "Esc: leave"])))

    def _take_back(self, step: int) -> None:
        """The workspace is found where the presentation left off."""
        self._was_steered = True
        if self._shown is not None and self._shown.seek is not None:
            self._shown.seek(step)

    def mousePressEvent(self, event: object) -> None:
        self.toggle()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key, shown = event.key(), self._shown
        if direction := turn_of(event):
            self.step(direction)
        elif key in (_KEY.Key_Home, _KEY.Key_End):
            self.seek(0 if key == _KEY.Key_Home else self.slide.last)
        elif key == _KEY.Key_V and self._workspace and shown and len(shown.views) > 1:
            self.present(self._workspace, shown.views[1])
        else:
            super().keyPressEvent(event)
