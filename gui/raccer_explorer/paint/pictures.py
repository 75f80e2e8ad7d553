"""The picture and the readings of each state, loaded without holding up the window."""

import threading
from collections import OrderedDict
from collections.abc import Iterable
from typing import NamedTuple
from weakref import WeakKeyDictionary, ref

from PySide6.QtCore import QObject, Qt, QTimer, Signal
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QApplication, QWidget
from shiboken6 import isValid

from raccer.core.world import Reading, State, World

CACHE_BYTES = 160 * 2**20
MAX_SIDE = 1_600
"""Larger pictures are scaled down, so that the cache always holds a screenful of them."""
MAX_WAITING = 256
"""Requests for each world. Older ones are dropped, and made again if they are still drawn."""
REPAINT_MS = 10


class Rendering(NamedTuple):
    picture: QImage | None
    readings: tuple[Reading, ...]
    fault: str = ""
    """Why the world could not give one of them."""


def _look(world: World, state: State) -> Rendering:
    readings: tuple[Reading, ...] = ()
    picture, fault = None, ""
    try:
        readings = tuple(world.readings(state))
        if (pixels := world.picture(state)) is not None:
            height, width, _ = pixels.shape
            picture = QImage(
                pixels.tobytes(), width, height, 3 * width, QImage.Format.Format_RGB888
            ).convertToFormat(QImage.Format.Format_RGB32)
            if max(width, height) > MAX_SIDE:
                picture = picture.scaled(
                    MAX_SIDE,
                    MAX_SIDE,
                    Qt.AspectRatioMode.KeepAspectRatio,
                    Qt.TransformationMode.SmoothTransformation,
                )
    except Exception as error:
        fault = f"No picture. {error}"
    return Rendering(picture, readings, fault)


def _size(state: State, rendering: Rendering) -> int:
    picture = rendering.picture.sizeInBytes() if rendering.picture else 0
    return picture + 200 * (2 + len(rendering.readings)) + 8 * len(state)


class PictureCache(QObject):
    """A cache bounded in bytes. Each world has its own loader, so a stuck one stops no other."""

    arrived = Signal()
    """On the window's thread, after something that was asked for has loaded."""
    _loaded = Signal()

    def __init__(self, capacity: int = CACHE_BYTES) -> None:
        super().__init__()
        self.capacity, self.bytes = capacity, 0
        self._lock = threading.Lock()
        self._cache: OrderedDict[tuple[ref[World], State], Rendering] = OrderedDict()
        self.faults: WeakKeyDictionary[World, str] = WeakKeyDictionary()
        """Why each world's latest picture failed, or "" if it did not."""
        self._worlds: set[ref[World]] = set()
        """Held weakly, since a world keeps its environments and their caches alive."""
        self._waiting: dict[World, OrderedDict[State, bool]] = {}
        """Each loader's states, the next one last, and whether something waits to draw each."""
        self._window_thread: threading.Thread | None = None
        self._viewers: set[QWidget | None] = set()
        self._repainter: QTimer | None = None

    def serve_window(self) -> None:
        """From here on, the calling thread is never made to wait for a world."""
        self._window_thread = threading.current_thread()
        if self._repainter is None:
            self._repainter = QTimer(self, singleShot=True, interval=REPAINT_MS)
            self._repainter.timeout.connect(self._repaint)
            self._loaded.connect(self._repaint_soon, Qt.ConnectionType.QueuedConnection)

    def leave_window(self) -> None:
        self._window_thread = None
        self._viewers.clear()
        with self._lock:
            for waiting in self._waiting.values():
                waiting.clear()

    @property
    def busy(self) -> bool:
        return bool(self._waiting)

    def loaded(self, world: World, state: State) -> Rendering | None:
        with self._lock:
            if (rendering := self._cache.get(key := (ref(world), state))) is not None:
                self._cache.move_to_end(key)
            return rendering

    def get(self, world: World, state: State, viewer: object = None) -> Rendering | None:
        """None only on the window's thread, while it loads.

        Then `viewer` is repainted on arrival, or every widget if `viewer` is no widget.
        """
        if (rendering := self.loaded(world, state)) is not None:
            return rendering
        if threading.current_thread() is not self._window_thread:
            return self._load(world, state)
        self._viewers.add(viewer if isinstance(viewer, QWidget) else None)
        self._request(world, [state], awaited=True)
        return None

    def prefetch(self, world: World, states: Iterable[State]) -> None:
        """Load these in order, after whatever is waiting to be drawn."""
        if threading.current_thread() is self._window_thread:
            missing = [state for state in states if self.loaded(world, state) is None]
            if missing:
                self._request(world, missing, awaited=False)

    def _request(self, world: World, states: list[State], awaited: bool) -> None:
        with self._lock:
            idle = world not in self._waiting
            waiting = self._waiting.setdefault(world, OrderedDict())
            for state in reversed(states):
                waiting[state] = waiting.pop(state, False) or awaited
            while len(waiting) > MAX_WAITING:
                waiting.popitem(last=False)
        if idle:
            threading.Thread(
                target=self._serve, args=(world,), name="pictures", daemon=True
            ).start()

    def _serve(self, world: World) -> None:
        while True:
            with self._lock:
                waiting = self._waiting[world]
                if not waiting:
                    del self._waiting[world]
                    return
                state = max(reversed(waiting), key=waiting.__getitem__)
            if self.loaded(world, state) is None:
                self._load(world, state)
            with self._lock:
                awaited = waiting.pop(state, False)
            if awaited:
                self._loaded.emit()

    def _load(self, world: World, state: State) -> Rendering:
        rendering = _look(world, state)
        with self._lock:
            self._drop_gone_worlds()
            self.faults[world] = rendering.fault
            if (key := (ref(world), state)) not in self._cache:
                self._worlds.add(key[0])
                self._cache[key] = rendering
                self.bytes += _size(state, rendering)
            while self.bytes > self.capacity and len(self._cache) > 1:
                (_, oldest), dropped = self._cache.popitem(last=False)
                self.bytes -= _size(oldest, dropped)
        return rendering

    def _drop_gone_worlds(self) -> None:
        if gone := {world for world in self._worlds if world() is None}:
            self._worlds -= gone
            for key in [key for key in self._cache if key[0]() is None]:
                self.bytes -= _size(key[1], self._cache.pop(key))

    def _repaint_soon(self) -> None:
        if self._repainter is not None and not self._repainter.isActive():
            self._repainter.start()

    def _repaint(self) -> None:
        # A viewer whose state has not come yet asks again as it repaints.
        viewers, self._viewers = self._viewers, set()
        for widget in QApplication.allWidgets() if None in viewers else viewers:
            if widget is not None and isValid(widget):
                QWidget.update(widget)
        self.arrived.emit()


PICTURES = PictureCache()
