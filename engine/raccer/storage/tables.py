"""CSV as people save it: the one reader of tables, and cells that are safe to write."""

import csv
import io
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

from raccer.core.errors import InputError
from raccer.storage.data_files import read_data

LIMIT_MB = 32
MAX_LINES = 200_000
MAX_LINE_LENGTH = 130_000
MAX_CELLS = 4_000_000
OPENING_LINES = 40
"""The header is looked for within these."""
SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
INDEX_NAMES = ("", "index", "unnamed: 0", "id", "#", "no", "no.", "row")

_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?|[-+]?(nan|inf)", re.IGNORECASE)
_COMMENT = re.compile(r"#(\s|[a-z#])")
_VALUE = re.compile(r"[\[(\s]*[-+]?[.,]?\d|[^\s/]+/[^\s/]+/\S+$|(?i:[-+]?(nan|inf))$|#[A-Z]\S+$")
"""No title: what starts as a number, is written as a board, or is a spreadsheet's #N/A."""


class Line(NamedTuple):
    number: int
    cells: tuple[str, ...]
    """Stripped, and with no empty ones at the end."""

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


@dataclass(frozen=True)
class Table:
    name: str
    header: tuple[str, ...]
    """In lower case. Empty if the file has none."""
    lines: tuple[Line, ...]

    @contextmanager
    def at(self, line: Line) -> Iterator[None]:
        """Make an InputError name the line."""
        try:
            yield
        except InputError as error:
            raise InputError(f"{self.name}, line {line.number}: {error}") from None

    def columns(self, names: Iterable[object]) -> Self | None:
        """Only these columns, in this order, or None if one is missing."""
        wanted = tuple(str(name).casefold() for name in names)
        if not wanted or not set(wanted) <= set(self.header):
            return None
        for name in wanted:
            if self.header.count(name) > 1:
                raise InputError(f"{self.name} has two columns called {name!r}. Remove one.")
        for line in self.lines:
            if len(line.cells) > len(self.header):
                with self.at(line):
                    raise InputError("It has more cells than the header. Quote a cell with commas.")
        places = [self.header.index(name) for name in wanted]
        lines = (Line(line.number, tuple(map(line.cell, places))) for line in self.lines)
        return replace(self, header=wanted, lines=tuple(lines))

    def without_first_column(self) -> Self:
        lines = (Line(line.number, line.cells[1:]) for line in self.lines)
        return replace(self, header=self.header[1:], lines=tuple(lines))

    def split_at_spaces(self) -> Self:
        lines = (Line(line.number, tuple(" ".join(line.cells).split())) for line in self.lines)
        return replace(self, lines=tuple(lines))

    def has_index(self) -> bool:
        """Whether the header says that the first column only labels the rows."""
        return len(self.header) > 1 and self.header[0] in INDEX_NAMES

    def counts_rows(self) -> bool:
        """Whether the first column runs 0, 1, 2, … or 1, 2, 3, …"""
        firsts = [re.sub(r"[.,]0*$", "", line.cell(0)) for line in self.lines]
        return any(firsts == [str(n + start) for n in range(len(firsts))] for start in (0, 1))


def read_table(path: Path, names: Collection[str] = ()) -> Table:
    """`names` are columns that the header may have, which tell it from a title."""
    lines, comments = _lines(path)
    wanted = {name.casefold() for name in names}
    width = Counter(len(line.cells) for line in lines[::-1]).most_common(1)[0][0] if lines else 0
    first = _first_values(lines, wanted, width)
    header, body = lines[first - 1].cells if first else (), lines[first:]
    if body and len(body[0].cells) == 1:  # Named columns may be parted by spaces.
        spaced = Table(path.name, (), tuple(body)).split_at_spaces()
        top, above = spaced.lines[0], [Line(0, header)] if header else comments
        are_numbers = len(top.cells) > 1 and all(map(_NUMBER.fullmatch, top.cells))
        if are_numbers and (headings := _commented_header(above, top, wanted)):
            return replace(spaced, header=tuple(name.casefold() for name in headings))
    if body and wanted.isdisjoint(cell.casefold() for cell in header):
        commented = _commented_header(comments, body[0], wanted)
        # A row of units may lie between the names and the values.
        if len(header) < width or not wanted.isdisjoint(name.casefold() for name in commented):
            header = commented or header
    if _is_numbered_header(header):
        header = tuple(f"{number(c):g}" if _NUMBER.fullmatch(c) else c for c in header)
    else:
        body = [line for line in body if line.cells != header]  # Files joined end to end.
    header = tuple(cell.casefold() for cell in header)
    if len(header) == width - 1 > 1 and set(header) <= wanted:
        header = ("", *header)  # R gives its index column no name.
    elif len(header) < width and (len(header) == 1 or wanted.isdisjoint(header)):
        header = ()  # It was a title.
    if not body:
        raise InputError(f"{path.name} has no rows of values.")
    table = _without_empty_columns(Table(path.name, header, tuple(body)), wanted)
    _check_decimal_marks(table)
    return table


def _commented_header(comments: Sequence[Line], first: Line, wanted: set[str]) -> tuple[str, ...]:
    """np.savetxt writes its header as a comment, with whatever separator the user typed."""
    width = len(first.cells)
    for comment in reversed([line for line in comments if line.number < first.number]):
        text = ",".join(comment.cells).removeprefix("#").strip()
        marked = tuple(cell.strip() for cell in re.split(r"[,;\t|]", text))
        if len(marked) == width > 1 or (len(marked) == width and text.casefold() in wanted):
            return marked
        # Between spaces, the words of a remark could be taken for names.
        words = tuple(text.split())
        parts = re.split(r"[\W_]+", text.casefold())
        if len(words) == width and not wanted.isdisjoint([*parts, *text.casefold().split()]):
            return words
    return ()


def _without_empty_columns(table: Table, wanted: set[str]) -> Table:
    """One whose name is wanted stays, since its being empty may mean something."""
    used = {column for line in table.lines for column, cell in enumerate(line.cells) if cell}
    used |= {column for column, name in enumerate(table.header) if name in wanted}
    if len(used) == max(len(table.header), max(used) + 1):
        return table
    kept = sorted(used)
    lines = tuple(
        Line(line.number, tuple(line.cells[c] for c in kept[: bisect_left(kept, len(line.cells))]))
        for line in table.lines
    )
    header = tuple(table.header[column] for column in kept if column < len(table.header))
    return replace(table, header=header, lines=lines)


def _first_values(lines: Sequence[Line], wanted: set[str], width: int) -> int:
    """The place of the first line after the titles and the header."""
    opening = lines[:OPENING_LINES]
    for place, line in enumerate(opening):
        values = [bool(_VALUE.match(cell)) for cell in line.cells if cell]
        is_named = not wanted.isdisjoint(cell.casefold() for cell in line.cells)
        if (is_named and len(line.cells) >= width) or _is_numbered_header(line.cells):
            return place + 1
        is_title = not values[0] and len(values) <= 2 < width
        if any(values) and not is_title:
            return place
    return len(opening)


def _lines(path: Path) -> tuple[list[Line], list[Line]]:
    """Those with cells, and the first comments."""
    if path.suffix.lower() in SPREADSHEETS:
        raise InputError(
            f"{path.name} is a spreadsheet's own file. In the spreadsheet, choose Save As and "
            "“CSV UTF-8”, and give that file."
        )
    try:
        text = read_data(path, LIMIT_MB).decode("utf-8-sig").replace("−", "-")
    except UnicodeDecodeError:
        raise InputError(f"{path.name} is not UTF-8 text. Save it as UTF-8.") from None
    if max(text.count("\n"), text.count("\r")) > MAX_LINES:
        raise InputError(f"{path.name} is over the limit of {MAX_LINES:,} lines.")
    delimiter, unparsed = _delimiter(text), io.StringIO(text, newline=None).readlines()
    if max(map(len, unparsed), default=0) > MAX_LINE_LENGTH or text.count(delimiter) > MAX_CELLS:
        raise InputError(
            f"{path.name} is over the limit of {MAX_CELLS:,} cells, or of {MAX_LINE_LENGTH:,} "
            "characters on a line."
        )
    reader = csv.reader(unparsed, delimiter=delimiter, skipinitialspace=True)
    lines: list[Line] = []
    comments: list[Line] = []
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            while cells and not cells[-1]:
                cells.pop()
            if cells and not cells[0].startswith("sep="):
                is_comment = _COMMENT.match(cells[0])
                (comments if is_comment else lines).append(Line(reader.line_num, tuple(cells)))
    except csv.Error as error:
        raise InputError(f"{path.name}, line {reader.line_num}: {error}.") from None
    return lines, comments[:OPENING_LINES]


def _delimiter(text: str) -> str:
    """The commonest, not counting quoted text, nor commas that may be decimal marks."""
    sample = re.sub(r'"[^"]*"|(?<=\d),(?=\d)', "", text[:50_000])
    lines = [line for line in sample.splitlines() if re.search(r"[\d/]", line)] or [sample]
    usual = [mark for mark in "\t;|" if 2 * sum(mark in line for line in lines) > len(lines)]
    return max([",", *usual], key=sample.count)


def _is_numbered_header(cells: Sequence[str]) -> bool:
    """What pandas writes over unnamed columns. A bare "0" or "0,1" may as well be values."""
    numbered = [number(cell) for cell in cells if _NUMBER.fullmatch(cell)]
    if not numbered or numbered != list(range(len(numbered))):
        return False
    return len(numbered) > 2 or cells[0].casefold() in INDEX_NAMES


def _check_decimal_marks(table: Table) -> None:
    """Beside 0.5, the cell 1,234 may be a thousand or one, and so may 1.234 beside 0,5."""
    found: dict[str, tuple[Line, str]] = {}
    for line in table.lines:
        for cell in line.cells:
            mark = "," if "," in cell else "."
            if mark not in found and mark in cell and _NUMBER.fullmatch(cell):
                found[mark] = line, cell
    if len(found) == 2:
        (_, earlier), (line, cell) = found.values()
        with table.at(line):
            raise InputError(
                f"{cell} and {earlier} have different marks. Use one decimal mark throughout, and "
                "no thousands separator."
            )


def number(cell: str) -> float:
    if not _NUMBER.fullmatch(cell):
        raise InputError(f"{cell[:40]!r} is not a number." if cell else "A cell is empty.")
    return float(cell.replace(",", "."))


def inert_text(text: str) -> str:
    """Text on one line, which a spreadsheet will not take for a formula."""
    line = " ".join(text.split())
    return f"'{line}" if line.startswith(("=", "+", "-", "@")) else line


def csv_line(cells: Iterable[str]) -> str:
    stream = io.StringIO()
    csv.writer(stream, lineterminator="\n").writerow(cells)
    return stream.getvalue()


def versioned(code: str, version: int) -> str:
    """A table's version leads a code in each row, where it survives sorting and joining."""
    return f"v{version}-{code}"


def refuse_newer(code: str, version: int) -> None:
    if (found := re.match(r"v(\d{1,9})-", code, re.IGNORECASE)) and int(found[1]) > version:
        raise InputError(
            f"A row has format version {found[1]}, from a newer release. This one reads up to "
            f"version {version}. Upgrade raccer-explorer."
        )
