"""The methods that the window can use, sorted by what they declare."""

from collections.abc import Callable

from PySide6.QtCore import QObject, Signal

from raccer.api.methods import METHODS, Method, available_methods, described_method, find_method
from raccer.core.jobs import as_job
from raccer.core.world import World
from raccer_explorer.shell.jobs import Jobs


class Lineup(QObject):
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

    def rivals(self, world: World) -> list[str]:
        """The others that apply. Each has a card beside the leading one."""
        return [
            name
            for name, method in self._methods.items()
            if not method.grows_tree and not method.unsupported(world)
        ]

    def _add_installed(self, methods: list[Method]) -> None:
        for method in methods:
            if method.name not in self._methods:
                self.add(method)
