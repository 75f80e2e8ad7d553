"""Worlds that are pieces on a grid. The window can draw and edit any of them."""

from abc import abstractmethod
from collections import Counter, defaultdict
from typing import NamedTuple

from raccer.core.english import in_words
from raccer.core.world import Reading, State, World

AGENT = "agent"
ERASE = "erase"


class Piece(NamedTuple):
    cell: int
    """Counted row by row from the top left."""
    kind: str
    """The piece's name in sentences, and the name of its sprite."""


class BoardWorld(World):
    """Its rules are this project's own, and cannot change once it is made."""

    rows: int
    columns: int
    tools: tuple[str, ...]
    """The kinds of piece that a user may place, and perhaps ERASE."""
    hint: str
    """One line on how to edit this board."""
    mover = AGENT
    """The kind of the piece that the agent steers."""
    fertile_cells: frozenset[int] = frozenset()
    fences: tuple[tuple[int, int], ...] = ()
    """Pairs of neighbouring cells with a barrier between them."""
    moves: tuple[str, ...] = ("right", "down", "left", "up")
    """The direction of each of the first actions. The actions after them are no moves."""

    @abstractmethod
    def pieces(self, state: State) -> list[Piece]:
        """Everything on the board, lowest first. Works for unrealistic states too."""

    @abstractmethod
    def place(self, state: State, tool: str, cell: int, origin: int | None = None) -> State:
        """Use a tool on a cell, or drag its piece there from `origin`.

        An illegal placement raises an InputError with the reason.
        """

    def agent_cell(self, state: State) -> int | None:
        return next((cell for cell, kind in self.pieces(state) if kind == self.mover), None)

    def readings(self, state: State) -> tuple[Reading, ...]:
        """Where each kind of piece is that a user may place."""
        pieces = self.pieces(state)
        return tuple(
            Reading(tool, self._positions([cell for cell, kind in pieces if kind == tool]))
            for tool in self.tools
            if tool != ERASE
        )

    def _positions(self, cells: list[int]) -> str:
        places = [f"row {c // self.columns + 1}, column {c % self.columns + 1}" for c in cells]
        return "; ".join(places) or "none"

    def neighbour(self, cell: int, move: int) -> int:
        """The cell that a move leads to, or the same cell at the edge."""
        down, right = DIRECTIONS[self.moves[move]]
        row, column = cell // self.columns + down, cell % self.columns + right
        inside = 0 <= row < self.rows and 0 <= column < self.columns
        return row * self.columns + column if inside else cell

    def changed_cells(self, before: State, after: State) -> set[int]:
        return {cell for cell, _ in set(self.pieces(before)) ^ set(self.pieces(after))}

    def describe_change(self, before: State, after: State) -> str:
        old, new = set(self.pieces(before)), set(self.pieces(after))
        changes: dict[str, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for piece in sorted(old ^ new, key=lambda piece: (piece.kind != self.mover, piece)):
            changes[piece.kind][piece in new].append(piece.cell)
        counts = Counter(piece.kind for piece in old)
        clauses = [self._clause(kind, counts[kind], *cells) for kind, cells in changes.items()]
        return in_words(clauses) or "nothing changed"

    def _clause(self, kind: str, count: int, gone: list[int], come: list[int]) -> str:
        noun = "patch of ice" if kind == "ice" else kind
        one = f"the {noun}" if count == 1 else f"a {noun}"
        several = "patches of ice" if kind == "ice" else f"{kind}s"
        if len(gone) == len(come) == 1:
            down = come[0] // self.columns - gone[0] // self.columns
            right = come[0] % self.columns - gone[0] % self.columns
            offsets = [
                f"{abs(steps)} {names[steps > 0]}"
                for steps, names in ((down, ("up", "down")), (right, ("left", "right")))
                if steps
            ]
            return f"{one} were {', '.join(offsets)}"
        if gone and come:
            if (left := count - len(gone) + len(come)) == count:
                return f"{len(gone)} {several} were elsewhere"
            if left == 1:
                return f"there were only one {noun}, elsewhere"
            return f"there were {left} {several}, in other places"
        if gone:
            return f"{one if len(gone) == 1 else f'{len(gone)} {several}'} were gone"
        if len(come) == 1:
            return f"there were {'another' if count else 'a'} {noun}"
        return f"there were {len(come)} {'more ' * bool(count)}{several}"


DIRECTIONS = {"right": (0, 1), "down": (1, 0), "left": (0, -1), "up": (-1, 0)}
"""Steps in (row, column)."""
