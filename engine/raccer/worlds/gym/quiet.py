"""Keeps what an environment prints off standard output, which is for results."""

import sys
import threading
from functools import lru_cache
from typing import Any


class _Filter:
    """Stands in for sys.stdout, and drops only what the quiet threads write."""

    def __init__(self, stream: Any) -> None:
        self.stream = stream

    def write(self, text: str) -> int:
        if threading.get_ident() in _depths or self.stream is None:
            return len(text)
        return int(self.stream.write(text) or 0)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)


class _Quiet:
    """Unlike redirect_stdout it leaves other threads alone, even if this one never returns."""

    def __enter__(self) -> None:
        thread = threading.get_ident()
        with _lock:
            _depths[thread] = _depths.get(thread, 0) + 1
            if not isinstance(sys.stdout, _Filter):
                sys.stdout = _filter_for(sys.stdout)

    def __exit__(self, *error: object) -> None:
        thread = threading.get_ident()
        with _lock:
            if depth := _depths.pop(thread) - 1:
                _depths[thread] = depth
            elif not _depths and isinstance(sys.stdout, _Filter):
                sys.stdout = sys.stdout.stream


@lru_cache(maxsize=8)
def _filter_for(stream: Any) -> Any:
    """Kept alive, because `print` in another thread may still be writing to it."""
    return _Filter(stream)


_lock = threading.Lock()
_depths: dict[int, int] = {}
QUIET = _Quiet()
