"""Results as CSV, written so that a run can stop at any moment and go on later."""

import csv
import hashlib
import re
from collections import defaultdict, deque
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from raccer.core.agent import Agent
from raccer.core.errors import InputError
from raccer.core.settings import Settings
from raccer.core.world import State, World
from raccer.documents.questions import stored_settings
from raccer.documents.results import Result
from raccer.documents.stored import plain_value
from raccer.storage.disk import check_writable, read_bytes, write_bytes, writing
from raccer.storage.tables import csv_line, inert_text, refuse_newer, versioned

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


class Evaluation(list[Row]):
    """The rows of an evaluation, in the order asked."""

    def __init__(
        self, rows: Iterable[Row] = (), action_names: Sequence[str] = (), temperature: float = 1.0
    ) -> None:
        super().__init__(rows)
        self._action_names, self.temperature = action_names, temperature

    def records(self) -> list[dict[str, Any]]:
        """A flat dictionary for each row, with actions by name, as `pandas.DataFrame` takes."""
        names = self._action_names
        return [
            {
                "state": _spaced(state),
                "target": names[target],
                **{name: getattr(result, name) for name in ("method", "status", "proved")},
                "actions": " ".join(names[action] for action in result.actions),
                "length": len(result.actions) or None,
                "counterfactual": _spaced(result.counterfactual or ()),
                **{name: getattr(result, name) for name in (*FLAGS, *MEASURES, "note")},
            }
            for state, target, result in self
        ]


class Written(NamedTuple):
    row: Row
    line: str


class RowFile:
    """The last column is a fingerprint of the world and its code, the agent, settings and method.

    It also shows the temperature, unless that is 1.
    """

    def __init__(self, path: Path, world: World, agent: Agent, settings: Settings) -> None:
        self._path = path
        self._names = [inert_text(name).replace(" ", "_") for name in world.action_names]
        identity = [world.name, dict(world.arguments), agent.checksum, stored_settings(settings)]
        identity += [world.fingerprint] if world.fingerprint else []
        digest = hashlib.sha256(msgspec.json.encode(identity, order="sorted", enc_hook=plain_value))
        self._run = versioned(digest.hexdigest()[:12], VERSION)
        self._plain_run = self._run + (
            "" if settings.temperature == 1 else f"-T{settings.temperature!r}"
        )
        self._runs: dict[str, str] = {}

    def use_versions(self, checksums: Mapping[str, str], earlier: Iterable[Written]) -> None:
        """By method, the checksum of its learned model or of its code."""
        self._runs = {
            name: f"{self._plain_run}-{checksum[:8]}" for name, checksum in checksums.items()
        }
        for (_, _, result), line in earlier:
            run = self._runs.get(result.method)
            if run and result.status != "error" and not line.endswith(f"{run[-9:]}\n"):
                raise self._refusal(f"holds rows of another {result.method} model or version")

    def read(self) -> list[Written]:
        """The rows of an earlier run, each with its line. Any other file is refused."""
        check_writable(self._path)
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
        raise self._refusal(
            "holds rows of another world or agent, of an earlier version of their files, or of "
            "other settings, such as the temperature"
        )

    def _parsed(self, cells: Mapping[str, str]) -> Row:
        fields: dict[str, Any] = {name: cells[name] or None for name in (*FLAGS, *MEASURES)}
        fields |= {name: cells[name] for name in ("method", "status", "proved", "note")}
        fields["actions"] = [self._action(name) for name in cells["actions"].split()]
        fields["counterfactual"] = _numbers(cells["counterfactual"]) or None
        result = msgspec.convert(fields, Result, strict=False)
        return Row(_numbers(cells["state"]), self._action(cells["target"]), result)

    def _action(self, name: str) -> int:
        """An action that had no name when the row was written is there by its number."""
        numbers = list(map(str, range(len(self._names))))
        return (self._names if name in self._names else numbers).index(name)

    def _refusal(self, reason: str) -> InputError:
        return InputError(
            f"{self._path} {reason}, so it is left as it is. Choose another file, or delete it."
        )

    def line(self, row: Row) -> str:
        state, target, result = row
        values = [getattr(result, name) for name in (*FLAGS, *MEASURES)]
        return csv_line(
            [
                *(_spaced(state), self._names[target], inert_text(result.method), result.status),
                _cell(result.proved),
                " ".join(self._names[action] for action in result.actions),
                _spaced(result.counterfactual or ()),
                *map(_cell, values),
                *(inert_text(result.note), self._runs.get(result.method, self._plain_run)),
            ]
        )

    def replace(self, lines: Iterable[str]) -> None:
        write_bytes(self._path, "".join([HEADER, *lines]).encode())

    def append(self, line: str) -> None:
        with writing(self._path), self._path.open("ab") as stream:
            stream.write(line.encode())


def temperature_of_rows(path: Path) -> float | None:
    """That of an earlier run, if its first row shows one."""
    with suppress(OSError, ValueError), path.open("rb") as stream:
        stream.readline(len(HEADER) + 8)
        if found := re.search(rb",v\d+-\w+-T([\d.]+(?:e[-+]\d+)?)[^,]*$", stream.readline(2**20)):
            return float(found[1])
    return None


def _spaced(state: State) -> str:
    return " ".join(map(str, state))


def _numbers(cell: str) -> State:
    return tuple(int(word) if word.lstrip("-").isdigit() else float(word) for word in cell.split())


def _cell(value: float | bool | None) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else f"{value:.9f}"


class Query(NamedTuple):
    state: State
    target: int
    method: str


class Ledger:
    """A question may be asked twice. One that failed in an earlier run is asked again."""

    def __init__(
        self, questions: Sequence[Query], file: RowFile | None, earlier: Iterable[Written]
    ) -> None:
        self._questions, self._file = questions, file
        self._open: dict[Query, deque[int]] = defaultdict(deque)
        for place, question in enumerate(questions):
            self._open[question].append(place)
        self._done: dict[int, Written] = {}
        self._unasked: list[str] = []
        """The file's lines about other states or methods, which are kept."""
        for written in earlier:
            state, target, result = written.row
            if not (places := self._open[Query(state, target, result.method)]):
                self._unasked.append(written.line)
            elif result.status != "error":
                self._done[places.popleft()] = written
        self._rewrite()

    def pending(self) -> list[Query]:
        return [question for n, question in enumerate(self._questions) if n not in self._done]

    def add(self, question: Query, result: Result) -> Row:
        row, line = Row(question.state, question.target, result), ""
        if self._file is not None:
            self._file.append(line := self._file.line(row))
        self._done[self._open[question].popleft()] = Written(row, line)
        return row

    def close(self) -> list[Row]:
        """Puts the file's rows in the order asked, so that it is the same whoever wrote them."""
        self._rewrite()
        return [self._done[place].row for place in sorted(self._done)]

    def _rewrite(self) -> None:
        if self._file is not None:
            self._file.replace([*self._unasked, *(self._done[n].line for n in sorted(self._done))])
