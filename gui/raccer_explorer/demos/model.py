"""The demo that is open: its pages and their undo, its autosaved draft, and its slides."""

import os
from collections.abc import Hashable, Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace
from PySide6.QtCore import QObject, QRectF, Signal
from PySide6.QtGui import QColor, QImage, QPainter

from raccer.api.demos import Library, key_of
from raccer.core.errors import InputError
from raccer.core.jobs import Job
from raccer.documents.demos import MOST_PAGES, Demo, Page, demo_files, own_folder
from raccer.documents.paths import Files
from raccer.storage.disk import make_folder
from raccer_explorer.demos.pages import Prepared, preparing
from raccer_explorer.paint import theme
from raccer_explorer.paint.layout import HEIGHT, WIDTH, Moment, Words, draw_slide, message_slide
from raccer_explorer.paint.pen import Pen
from raccer_explorer.shell.edits import Autosave, History, Write
from raccer_explorer.shell.jobs import Jobs

UNTITLED = "My demo"


class _Version(NamedTuple):
    demo: Demo
    place: int


class OpenDemo(QObject):
    changed = Signal()
    """The demo, or the page on show."""
    edited = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.demo, self.place = Demo(UNTITLED), 0
        self.past_end = False
        """Whether the user has tried to go on from the last page, which stays on show."""
        self.history = History(self._show, self)

    @property
    def page(self) -> Page | None:
        return self.demo.pages[self.place] if self.demo.pages else None

    def open(self, demo: Demo) -> None:
        self.demo = demo
        self.history.clear()
        self.go_to(0)

    def go_to(self, place: int) -> None:
        count = len(self.demo.pages)
        self.place, self.past_end = max(0, min(place, count - 1)), place >= count > 0
        self.changed.emit()

    def turn(self, direction: int) -> None:
        self.go_to(self.place + direction)

    def add(self, page: Page, files: dict[str, bytes]) -> None:
        """After the page on show."""
        pages = list(self.demo.pages)
        if len(pages) >= MOST_PAGES:
            raise InputError(f"A demo has at most {MOST_PAGES} pages. Start another for the rest.")
        place = self.place + 1 if pages else 0
        pages.insert(place, page)
        self._edit(Demo(self.demo.title, tuple(pages), self.demo.files | files), place)

    def delete(self) -> None:
        if pages := self.demo.pages:
            self._arrange(pages[: self.place] + pages[self.place + 1 :], self.place)

    def move_to(self, place: int) -> None:
        pages = list(self.demo.pages)
        if place != self.place and 0 <= place < len(pages):
            pages.insert(place, pages.pop(self.place))
            self._arrange(pages, place)

    def change(self, **fields: Any) -> None:
        """Of the page on show. Changes in a row to the same fields are undone together."""
        if self.page is not None and (page := replace(self.page, **fields)) != self.page:
            pages = list(self.demo.pages)
            pages[self.place] = page
            self._edit(replace(self.demo, pages=tuple(pages)), self.place, (self.place, *fields))

    def rename(self, title: str) -> None:
        if title != self.demo.title:
            self._edit(replace(self.demo, title=title), self.place, "name")

    def _arrange(self, pages: Sequence[Page], place: int) -> None:
        self._edit(replace(self.demo, pages=tuple(pages)), min(place, len(pages) - 1))

    def _edit(self, demo: Demo, place: int, merge: Hashable = None) -> None:
        self.history.record(_Version(self.demo, self.place), _Version(demo, place), merge=merge)
        self._show(_Version(demo, place))

    def _show(self, version: _Version) -> None:
        self.demo = version.demo
        self.go_to(version.place)
        self.edited.emit()


PREFIX = "draft-"


def is_draft(path: Path) -> bool:
    return path.name.startswith(PREFIX) and path.absolute().parent == own_folder().absolute()


def latest_draft() -> Path | None:
    return max(filter(is_draft, demo_files()), key=_stamp, default=None)


def _stamp(path: Path) -> tuple[int, int]:
    with suppress(OSError):
        status = os.stat(path)  # noqa: PTH116
        return status.st_mtime_ns, status.st_size
    return 0, 0


class Drafts(QObject):
    """Each demo that is edited gets a draft of its own in the data folder.

    It replaces only a draft that it has read or written itself, and that is still as it was.
    """

    def __init__(self, opened: OpenDemo) -> None:
        super().__init__()
        self._opened = opened
        self.path: Path | None = None
        self._known_stamp = (0, 0)
        self._saved = opened.demo
        self.autosave = Autosave(self._snapshot, self)
        opened.edited.connect(self.autosave.note_edit)

    def open(self, demo: Demo, path: Path | None) -> None:
        """Show another demo, which was read from `path`."""
        self.autosave.flush()
        self._saved, self.path = demo, path if path is not None and is_draft(path) else None
        self._known_stamp = _stamp(self.path) if self.path else (0, 0)
        self._opened.open(demo)

    def _snapshot(self) -> Write | None:
        demo = self._opened.demo
        return None if demo is self._saved else partial(self._save, demo)

    def _save(self, demo: Demo) -> None:
        path = self.path
        if path is None or _stamp(path) != self._known_stamp:
            moment = datetime.now().astimezone().strftime("%Y-%m-%d-%H%M%S-%f")
            path = make_folder(own_folder()) / f"{PREFIX}{moment}.json"
        demo.save(path)
        self.path, self._known_stamp, self._saved = path, _stamp(path), demo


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
    """Makes each page's slide and thumbnail, one page at a time."""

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

        def key(page: Page) -> bytes:
            return known.get(id(page)) or key_of(replace(page, title="", caption="", playing=False))

        self._keys = [(page, key(page)) for page in self._opened.demo.pages]
        return [each for _, each in self._keys]

    def go_on(self) -> None:
        """With the page on show, then those after it, and then those before it."""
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
        self._jobs.start(
            CHANNEL, job, partial(self._finished, key), on_error=failed, workspace="Demos"
        )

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
