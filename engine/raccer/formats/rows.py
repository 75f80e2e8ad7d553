"""Results as CSV, written so that a run can stop at any moment and go on later."""

import csv
import hashlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from raccer.core.agent import Agent
from raccer.core.errors import InputError
from raccer.core.results import Result
from raccer.core.settings import Settings
from raccer.core.world import State, World
from raccer.formats.questions import stored_settings
from raccer.storage.disk import read_bytes, write_bytes, writing
from raccer.storage.tables import csv_line, inert_text, refuse_newer, versioned
from raccer.storage.weights import Weights

VERSION = 1
LIMIT_MB = 1024
FLAGS = ("valid", "realistic")
MEASURES = ("proximity", "sparsity", "reachability", "fidelity", "uncertainty", "loss", "seconds")
COLUMNS = (
    *("state", "target", "method", "status", "proved", "actions", "counterfactual"),
    *(*FLAGS, *MEASURES, "note", "run"),
)
HEADER = csv_line(COLUMNS)


class Row(NamedTuple):
    state: State
    target: int
    result: Result


class Written(NamedTuple):
    row: Row
    line: str


class RowFile:
    """The last column is a fingerprint of the world, agent, settings and any learned model."""

    def __init__(self, path: Path, world: World, agent: Agent, settings: Settings) -> None:
        self._path = path
        self._names = [inert_text(name).replace(" ", "_") for name in world.action_names]
        identity = [world.name, dict(world.arguments), agent.checksum, stored_settings(settings)]
        digest = hashlib.sha256(msgspec.json.encode(identity, order="sorted"))
        self._run = versioned(digest.hexdigest()[:12], VERSION)
        self._runs: dict[str, str] = {}

    def use_models(self, models: Mapping[str, Weights], earlier: Iterable[Written]) -> None:
        self._runs = {name: f"{self._run}-{model.checksum()[:8]}" for name, model in models.items()}
        for (_, _, result), line in earlier:
            run = self._runs.get(result.method)
            if run and result.status != "error" and not line.endswith(f",{run}\n"):
                raise self._refusal(f"holds rows of another {result.method} model")

    def read(self) -> list[Written]:
        """The rows of an earlier run, each with its line. Any other file is refused."""
        content = read_bytes(self._path, LIMIT_MB) if self._path.exists() else b""
        # What follows the last line break was being written when the run stopped.
        *whole, torn = content.split(b"\n")
        lines = [f"{line.decode('utf-8-sig', 'replace').rstrip()}\n" for line in whole]
        if not lines and HEADER.encode().startswith(torn):
            return []
        if lines[:1] != [HEADER]:
            raise self._refusal("exists, and is not as `raccer evaluate` wrote it")
        numbered = [(n, line) for n, line in enumerate(lines[1:], 2) if line.strip()]
        return [Written(self._row(number, line), line) for number, line in numbered]

    def _row(self, number: int, line: str) -> Row:
        try:
            cells = dict(zip(COLUMNS, next(csv.reader([line])), strict=True))
            if cells["run"].startswith(self._run):
                return self._parsed(cells)
        except (ValueError, csv.Error):
            raise self._refusal(f"is damaged on line {number}") from None
        refuse_newer(cells["run"], VERSION)
        raise self._refusal("holds rows of another world or agent, or of other settings")

    def _parsed(self, cells: Mapping[str, str]) -> Row:
        fields: dict[str, Any] = {name: cells[name] or None for name in (*FLAGS, *MEASURES)}
        fields |= {name: cells[name] for name in ("method", "status", "proved", "note")}
        fields["actions"] = [self._names.index(name) for name in cells["actions"].split()]
        fields["counterfactual"] = _numbers(cells["counterfactual"]) or None
        result = msgspec.convert(fields, Result, strict=False)
        return Row(_numbers(cells["state"]), self._names.index(cells["target"]), result)

    def _refusal(self, reason: str) -> InputError:
        return InputError(
            f"{self._path} {reason}, so it is left as it is. Choose another file, or delete it."
        )

    def line(self, row: Row) -> str:
        state, target, result = row
        values = [getattr(result, name) for name in (*FLAGS, *MEASURES)]
        return csv_line(
            [
                *(_spaced(state), self._names[target], result.method, result.status),
                _cell(result.proved),
                " ".join(self._names[action] for action in result.actions),
                _spaced(result.counterfactual or ()),
                *map(_cell, values),
                *(inert_text(result.note), self._runs.get(result.method, self._run)),
            ]
        )

    def replace(self, lines: Iterable[str]) -> None:
        write_bytes(self._path, "".join([HEADER, *lines]).encode())

    def append(self, line: str) -> None:
        with writing(self._path), self._path.open("ab") as stream:
            stream.write(line.encode())


def _spaced(state: State) -> str:
    return " ".join(map(str, state))


def _numbers(cell: str) -> State:
    return tuple(int(word) if word.lstrip("-").isdigit() else float(word) for word in cell.split())


def _cell(value: float | bool | None) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else f"{value:.9f}"
