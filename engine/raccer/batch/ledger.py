"""Which questions have their row, in memory and in the file."""

from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from raccer.core.world import State
from raccer.documents.results import Result
from raccer.documents.rows import Row, RowFile, Written


class Question(NamedTuple):
    state: State
    target: int
    method: str


class Ledger:
    """A question may be asked twice. One that failed in an earlier run is asked again."""

    def __init__(
        self, questions: Sequence[Question], file: RowFile | None, earlier: Iterable[Written]
    ) -> None:
        self._questions, self._file = questions, file
        self._open: dict[Question, deque[int]] = defaultdict(deque)
        for place, question in enumerate(questions):
            self._open[question].append(place)
        self._done: dict[int, Written] = {}
        self._unasked: list[str] = []
        """The file's lines about other states or methods, which are kept."""
        for written in earlier:
            state, target, result = written.row
            if not (places := self._open[Question(state, target, result.method)]):
                self._unasked.append(written.line)
            elif result.status != "error":
                self._done[places.popleft()] = written
        self._rewrite()

    def pending(self) -> list[Question]:
        return [question for n, question in enumerate(self._questions) if n not in self._done]

    def add(self, question: Question, result: Result) -> Row:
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
