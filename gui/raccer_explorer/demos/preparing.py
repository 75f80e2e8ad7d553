"""Makes the slides of the open demo, one at a time, starting with the page on show."""

from functools import partial
from typing import NamedTuple

from msgspec.structs import replace
from PySide6.QtCore import QObject, QRectF, Signal
from PySide6.QtGui import QColor, QImage, QPainter

from raccer.api.demos import Library, key_of
from raccer.core.errors import InputError
from raccer.core.jobs import Job
from raccer.documents.attachments import Files
from raccer.documents.demos import Page
from raccer_explorer.demos.model import OpenDemo
from raccer_explorer.demos.pages import Prepared, preparing
from raccer_explorer.paint import theme
from raccer_explorer.paint.layout import HEIGHT, WIDTH, Moment, Words, draw_slide, message_slide
from raccer_explorer.paint.pen import Pen
from raccer_explorer.shell.jobs import Jobs

CHANNEL = "preparing a page"
THUMBNAIL_SCALE = 0.5
WAITING = Prepared(message_slide("Preparing this page…"), stands_in=True)


class Ready(NamedTuple):
    prepared: Prepared
    thumbnail: QImage | None = None


def _making(page: Page, files: Files, library: Library) -> Job[Ready]:
    prepared, look = (yield from preparing(page, files, library)), theme.current()
    area = QRectF(0, 0, WIDTH * THUMBNAIL_SCALE, HEIGHT * THUMBNAIL_SCALE)
    image = QImage(area.size().toSize(), QImage.Format.Format_RGB32)
    image.fill(QColor(look.card))
    with QPainter(image) as painter:
        moment = Moment(prepared.slide.end(page.step))
        draw_slide(Pen(painter, look), area, prepared.slide, Words(), moment)
    return Ready(prepared, image)


class Preparer(QObject):
    changed = Signal()
    refused = Signal(str)
    """Why a page cannot be shown, with its number."""

    def __init__(self, opened: OpenDemo, jobs: Jobs) -> None:
        super().__init__()
        self._opened, self._jobs = opened, jobs
        self.library = Library()
        self._ready: dict[bytes, Ready] = {}
        self._keys: list[tuple[Page, bytes]] = []
        self._working_on: bytes | None = None

    def begin(self, library: Library) -> None:
        """For another demo."""
        self._jobs.cancel(CHANNEL)
        self.library, self._ready, self._working_on = library, {}, None

    def ready(self, place: int) -> Ready | None:
        return self._ready.get(self._page_keys()[place])

    def prepared(self, place: int) -> Prepared:
        return ready.prepared if (ready := self.ready(place)) else WAITING

    def _page_keys(self) -> list[bytes]:
        """What each page's slide depends on. Its words are drawn over it."""
        known = {id(page): key for page, key in self._keys}
        self._keys = [
            (
                page,
                known.get(id(page)) or key_of(replace(page, title="", caption="", playing=False)),
            )
            for page in self._opened.demo.pages
        ]
        return [key for _, key in self._keys]

    def go_on(self) -> None:
        keys, shown = self._page_keys(), self._opened.place
        self._ready = {key: self._ready[key] for key in keys if key in self._ready}
        order = [*range(shown, len(keys)), *reversed(range(shown))]
        place = next((each for each in order if keys[each] not in self._ready), None)
        if place is None or keys[place] == self._working_on:
            return
        if self._working_on in keys and place != shown:
            return
        demo, key = self._opened.demo, keys[place]
        self._working_on = key
        job = _making(demo.pages[place], demo.files, self.library)
        failed = partial(self._failed, key, place + 1)
        self._jobs.start(CHANNEL, job, partial(self._finished, key), on_error=failed)

    def _finished(self, key: bytes, ready: Ready) -> None:
        self._ready[key], self._working_on = ready, None
        self.changed.emit()

    def _failed(self, key: bytes, number: int, error: Exception) -> None:
        slide = message_slide("This page cannot be shown", str(error))
        self._finished(key, Ready(Prepared(slide, stands_in=True)))
        if isinstance(error, InputError):
            self.refused.emit(f"Page {number} cannot be shown. {error}")
        else:
            self._jobs.failed.emit(error)
