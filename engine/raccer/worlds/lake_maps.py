"""Edits to the map of Gymnasium's FrozenLake, which is its argument `desc`."""

from collections.abc import Sequence

from raccer.core.errors import InputError

LakeMap = Sequence[str]
"""A row of letters for each row of cells."""

LETTERS = {"hole": "H", "ice": "F", "start": "S", "goal": "G"}
SIDES = range(2, 13)


def painted(rows: LakeMap, kind: str, cell: int) -> list[str]:
    """The start and the goal move to the cell, and nothing is painted over them."""
    cells, letter = "".join(rows), LETTERS[kind]
    for fixed in ("start", "goal"):
        if cells[cell] == LETTERS[fixed] != letter and cells.count(cells[cell]) == 1:
            raise InputError(f"That is the {fixed}. Move it first.")
    if letter in "SG":
        cells = cells.replace(letter, "F")
    return _in_rows(cells[:cell] + letter + cells[cell + 1 :], len(rows[0]))


def resized(rows: LakeMap, change: int) -> list[str]:
    """With so many more rows and columns. A goal in the far corner stays in the far corner."""
    height, width = len(rows) + change, len(rows[0]) + change
    if (min(height, width) < SIDES[0] and change < 0) or (
        max(height, width) > SIDES[-1] and change > 0
    ):
        raise InputError(f"A lake has {SIDES[0]} to {SIDES[-1]} cells a side.")
    if rows[-1].endswith("G"):
        rows = [*rows[:-1], rows[-1][:-1] + "F"]
    cells = "".join(row.ljust(width, "F")[:width] for row in rows[:height])
    cells = cells.ljust(height * width, "F")
    for letter, places in (("G", range(len(cells))[::-1]), ("S", range(len(cells)))):
        if letter not in cells:
            place = next((each for each in places if cells[each] not in "SG"), places[0])
            cells = cells[:place] + letter + cells[place + 1 :]
    return _in_rows(cells, width)


def carried_cell(before: LakeMap, cell: int, after: LakeMap) -> int:
    """Where an agent stands after an edit: where it stood if it can, or else at the start."""
    row, column = divmod(cell, len(before[0]))
    inside = row < len(after) and column < len(after[0])
    if inside and before[row][column] != "S" and after[row][column] in "SF":
        return row * len(after[0]) + column
    return max(0, "".join(after).find("S"))


def _in_rows(cells: str, width: int) -> list[str]:
    return [cells[first : first + width] for first in range(0, len(cells), width)]
