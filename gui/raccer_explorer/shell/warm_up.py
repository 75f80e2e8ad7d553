"""Slow imports in a worker, so that they do not stall the window."""

import ctypes
import gc
import os
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TypeVar

from raccer.core.jobs import Job, Progress
from raccer_explorer.shell.edits import remove_abandoned_writes

T = TypeVar("T")


def importing_review() -> Job[None]:
    """Its first opening would otherwise hold up the window for over 100 ms."""
    yield Progress("Loading", 0, 1)
    import_module("raccer_explorer.review.workspace")
    remove_abandoned_writes()


def after_torch(job: Job[T]) -> Job[T]:
    if "torch" not in sys.modules:
        yield Progress("Loading torch", 0, 1)
        spec = find_spec("torch")
        if sys.platform == "linux" and spec is not None and spec.origin is not None:
            # Python keeps its lock while it loads a library, here for 200 ms. A C call does not.
            library = Path(spec.origin).with_name("lib") / "libtorch_cpu.so"
            ctypes.CDLL(None).dlopen(bytes(library), os.RTLD_NOW)
        # The collector would pause every thread to look through torch's many lasting objects.
        gc.disable()
        try:
            import_module("torch")
        finally:
            gc.freeze()
            gc.enable()
    return (yield from job)
