"""The demo that is open: its pages, the one on show, and undo."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace
from PySide6.QtCore import QObject, Signal

from raccer.core.errors import InputError
from raccer.documents.demos import MOST_PAGES, Demo, Page

UNTITLED = "My demo"
UNDO_DEPTH = 200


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
        self._past: list[_Version] = []
        self._future: list[_Version] = []
        self._typing: object = None

    @property
    def page(self) -> Page | None:
        return self.demo.pages[self.place] if self.demo.pages else None

    @property
    def can_undo(self) -> bool:
        return bool(self._past)

    @property
    def can_redo(self) -> bool:
        return bool(self._future)

    def open(self, demo: Demo) -> None:
        self.demo, self._past, self._future = demo, [], []
        self.go_to(0)

    def go_to(self, place: int) -> None:
        count = len(self.demo.pages)
        self.place, self.past_end = max(0, min(place, count - 1)), place >= count > 0
        self._typing = None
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

    def duplicate(self) -> None:
        if self.page is not None:
            self.add(self.page, {})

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
            self._edit(replace(self.demo, pages=tuple(pages)), self.place, tuple(fields))

    def rename(self, title: str) -> None:
        if title != self.demo.title:
            self._edit(replace(self.demo, title=title), self.place, "name")

    def undo(self) -> None:
        self._travel(self._past, self._future)

    def redo(self) -> None:
        self._travel(self._future, self._past)

    def _travel(self, source: list[_Version], other: list[_Version]) -> None:
        if source:
            other.append(_Version(self.demo, self.place))
            self._show(*source.pop())

    def _arrange(self, pages: Sequence[Page], place: int) -> None:
        self._edit(replace(self.demo, pages=tuple(pages)), min(place, len(pages) - 1))

    def _edit(self, demo: Demo, place: int, typing: object = None) -> None:
        if typing is None or typing != self._typing:
            self._past = [*self._past[1 - UNDO_DEPTH :], _Version(self.demo, self.place)]
        self._future = []
        self._show(demo, place)
        self._typing = typing

    def _show(self, demo: Demo, place: int) -> None:
        self.demo = demo
        self.go_to(place)
        self.edited.emit()
