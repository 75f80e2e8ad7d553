"""What one action did on a board. The words and the marks of a picture both come from here."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from raccer.core.board import DIRECTIONS, BoardWorld, Piece
from raccer.core.english import counted
from raccer.core.world import State, World
from raccer.documents.results import EndState

Kind = Literal[
    "moved",
    "blocked",
    "slipped",
    "fell",
    "idle",
    "chopped",
    "picked up",
    "dropped off",
    "grew",
    "changed",
]

PASSABLE = frozenset({"ice", "goal", "hole", "cliff", "stop", "destination", "passenger"})
"""Kinds of piece that stop no move."""


class Event(NamedTuple):
    kind: Kind
    cell: int
    """Where the piece stands that it happened to. For the agent, where it stood before."""
    piece: str
    direction: tuple[int, int] | None = None
    """The (row, column) step that the agent tried to take."""

    @property
    def words(self) -> str:
        return _words(self.kind, self.piece, 1)

    @property
    def by_chance(self) -> bool:
        """Whether the world did it, rather than the action."""
        return self.kind in ("slipped", "grew", "changed")


def events(world: World, before: State, action: int, after: State) -> list[Event]:
    """The action's own effect first, then what the world added. Empty where there is no board."""
    if not isinstance(world, BoardWorld):
        return []
    old, new = world.pieces(before), world.pieces(after)
    found = list(_changes_to_pieces(world, old, new))
    start, end = _mover_cell(world, old), _mover_cell(world, new)
    if start is None or end is None:
        return found
    if action < len(world.moves):
        kind = _how_move_went(world, old, start, action, end)
        return [Event(kind, start, world.mover, DIRECTIONS[world.moves[action]]), *found]
    if end != start:
        return [Event("slipped", start, world.mover), *found]
    if all(event.by_chance for event in found):
        return [Event("idle", start, world.mover), *found]
    return found


def in_brief(happened: Sequence[Event]) -> str:
    """Such as "wall chopped, 2 trees grew"."""
    counts = Counter((event.kind, event.piece) for event in happened)
    return ", ".join(_words(kind, piece, count) for (kind, piece), count in counts.items())


def happenings(world: World, before: State, action: int, after: State) -> str:
    """In words, what one action did beyond moving as asked or doing nothing."""
    happened = events(world, before, action, after)
    return in_brief([event for event in happened if event.kind not in ("moved", "idle")])


def spoiling_cells(
    world: World, counterfactual: State, endings: Sequence[EndState], target: int
) -> list[int]:
    """The bare cells of a counterfactual whose growth alone makes one of `endings` fail."""
    if not isinstance(world, BoardWorld):
        return []

    def overgrown(state: State) -> frozenset[int]:
        taken = {cell for cell, kind in world.pieces(state) if kind != world.mover}
        return world.fertile_cells & taken

    failures = (end.state for end in endings if end.state is not None and end.action != target)
    growths = (overgrown(state) - overgrown(counterfactual) for state in failures)
    return sorted({cell for growth in growths if len(growth) == 1 for cell in growth})


def _words(kind: Kind, piece: str, count: int) -> str:
    if kind in ("moved", "blocked", "slipped", "fell"):
        return kind
    if kind == "idle":
        return "no effect"
    return f"{piece if count == 1 else counted(count, piece)} {kind}"


def _mover_cell(world: BoardWorld, pieces: Sequence[Piece]) -> int | None:
    return next((cell for cell, kind in pieces if kind == world.mover), None)


def _how_move_went(
    world: BoardWorld, pieces: Sequence[Piece], start: int, move: int, end: int
) -> Kind:
    aimed = world.neighbour(start, move)
    if end == aimed != start:
        return "moved"
    around = {world.neighbour(start, each) for each in range(len(world.moves))}
    if (end == start or end not in around) and Piece(aimed, "cliff") in pieces:
        return "fell"
    if end != start:
        by_cliff = any(Piece(cell, "cliff") in pieces for cell in around)
        return "fell" if by_cliff and end not in around else "slipped"
    fenced = (start, aimed) in world.fences or (aimed, start) in world.fences
    occupied = any(cell == aimed and kind not in PASSABLE for cell, kind in pieces)
    return "blocked" if aimed == start or fenced or occupied or world.deterministic else "slipped"


def _carried(world: BoardWorld, pieces: Sequence[Piece]) -> list[Piece]:
    """What lies on top of the mover rides with it."""
    for place, (cell, kind) in enumerate(pieces):
        if kind == world.mover:
            return [piece for piece in pieces[place + 1 :] if piece.cell == cell]
    return []


def _changes_to_pieces(
    world: BoardWorld, old: Sequence[Piece], new: Sequence[Piece]
) -> Iterator[Event]:
    had, has = _carried(world, old), _carried(world, new)
    for piece in has:
        if all(piece.kind != other.kind for other in had):
            yield Event("picked up", *piece)
    for piece in had:
        if all(piece.kind != other.kind for other in has):
            yield Event("dropped off", *piece)
    riding = {world.mover, *(piece.kind for piece in had + has)}
    for piece in sorted(set(old) - set(new)):
        if piece.kind not in riding and piece.cell in world.fertile_cells:
            yield Event("chopped", *piece)
    for piece in sorted(set(new) - set(old)):
        if piece.kind not in riding:
            yield Event("grew" if piece.cell in world.fertile_cells else "changed", *piece)
