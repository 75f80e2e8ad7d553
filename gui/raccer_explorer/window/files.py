"""Decides what a dropped or opened file is, and asks before any code that it names runs."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QWidget

from raccer.agents import READERS
from raccer.core.errors import InputError
from raccer.documents.explanations import format_of
from raccer.storage.user_code import is_python_file
from raccer_explorer.shell import consent
from raccer_explorer.shell.app_state import AppState
from raccer_explorer.shell.choice_dialog import ConsentDialog
from raccer_explorer.shell.dialogs import choose_file
from raccer_explorer.shell.selectors import AGENT_PATTERNS
from raccer_explorer.window.opener import Opener

DEMO = "raccer-demo"
KINDS = (
    f"Agents, Python files, saved work and demos (*.py {AGENT_PATTERNS});;"
    "Saved work and demos (*.json);;All files (*)"
)


class Files:
    """`show` opens a document: it takes its path, its format, and whether its code may run."""

    def __init__(
        self,
        window: QWidget,
        app: AppState,
        opener: Opener,
        show: Callable[[Path, str, bool], object],
    ) -> None:
        self._window, self._app, self._opener, self._show = window, app, opener, show

    def open_together(self, paths: Sequence[Path]) -> bool:
        """An agent's file with the Python file of its world. False if they are no such pair."""
        code = [path for path in paths if is_python_file(str(path))]
        agents = [path for path in paths if _may_be_agent(path)]
        paired = len(code) == 1 and bool(agents)
        if paired:
            self._opener.open_code(code[0], str(main_file(agents).absolute()))
        return paired

    def open(self, path: Path) -> None:
        if not os.path.exists(path):  # noqa: PTH110  Path.exists raises in a locked folder.
            raise InputError(f"Cannot read {path}: there is no such file, or it is locked away.")
        if path.is_dir():
            choose_file(self._window, "Open", KINDS, self.open, folder=path)
        elif is_python_file(str(path)):
            self._opener.open_code(path)
        elif kind := _document_format(path):
            self._open_document(path, kind)
        elif _may_be_agent(path):
            self._opener.offer_worlds(str(path.absolute()))
        else:
            raise InputError(
                f"{path.name} is not a kind of file that opens here. Drop an agent "
                f"({', '.join(READERS)}), a .py file, or a saved explanation, review or demo."
            )

    def _open_document(self, path: Path, kind: str) -> None:
        run, without = partial(self._show, path, kind, True), partial(self._show, path, kind, False)
        is_demo = kind == DEMO
        if is_demo:
            from raccer.api.demos import code_in
            from raccer.documents.demos import read_demo

            code = code_in(read_demo(path).pages)
        else:
            code = consent.code_in_document(path, kind, self._app.stage)
        if not code:
            without()
            return
        lead = f"{path.name} needs this Python code to " + ("play." if is_demo else "answer again.")
        ConsentDialog(self._window, lead, code, run, without).open()


def main_file(paths: Sequence[Path]) -> Path:
    """Of files dropped together. An agent finds its statistics and its settings beside it."""
    return min(paths, key=lambda path: path.suffix.lower() in (".json", ".pkl"))


def _may_be_agent(path: Path) -> bool:
    """By its name alone, since reading it belongs in a job."""
    return path.suffix.lower() in READERS


def _document_format(path: Path) -> str:
    """Empty for any other file. JSON may also hold a Q-table, which may be a list, or large."""
    try:
        kind = format_of(path) if path.suffix.lower() == ".json" or not _may_be_agent(path) else ""
    except InputError:
        with suppress(OSError), path.open("rb") as stream:
            if b'"raccer-' in stream.read(200):
                raise
        return ""
    return kind if kind.startswith("raccer-") else ""
