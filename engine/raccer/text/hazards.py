"""Why a path does not always work: the event that best tells its failures from its successes."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from raccer.core.board import BoardWorld, Piece
from raccer.core.english import action_name
from raccer.core.world import State, World
from raccer.documents.results import EndState, Result


class Event(NamedTuple):
    clause: str
    """Such as "a tree grows beside it"."""
    cell: int | None = None
    """Where something may grow."""
    needed: bool = False
    """Whether the path fails without it, rather than with it."""


class Hazard(NamedTuple):
    event: Event
    share: float
    """Of the path's failures, the part that it is known to account for."""
    decisive: bool
    """Whether it accounts for every failure, and no known run works in spite of it."""


def hazard(world: World, start: State, target: int, result: Result) -> Hazard | None:
    """From the result's endings. None if the path always works, or no ending shows a failure."""
    if not result.uncertainty or result.counterfactual is None:
        return None
    failures: dict[Event, float] = defaultdict(float)
    successes: dict[Event, float] = defaultdict(float)
    for ending in result.endings:
        tally = successes if ending.action == target else failures
        for event in _events(world, (start, *result.path), ending):
            tally[event] += ending.chance
    if not failures:
        return None
    event = max(failures, key=lambda each: round(failures[each] - successes[each], 9))
    share = min(1.0, failures[event] / result.uncertainty)
    return Hazard(event, share, share > 0.995 and not successes[event])


def _events(world: World, run: Sequence[State], ending: EndState) -> list[Event]:
    """How an ending differs from the end of the run that is shown, the plainest account first."""
    if ending.state is None or ending.action is None:
        return [Event("the episode ends on the way")]
    preferred = action_name(world.action_names, ending.action)
    elsewhere = Event(f"chance leads to a state where it prefers {preferred}")
    if not isinstance(world, BoardWorld):
        return [elsewhere]
    shown, other = world.pieces(run[-1]), world.pieces(ending.state)
    events = []
    for pieces, without, needed in ((other, shown, False), (shown, other, True)):
        for piece in pieces:
            grows = piece.cell in world.fertile_cells and piece.kind != world.mover
            if grows and piece not in without:
                place = _place(world, run, piece)
                events.append(Event(f"a {piece.kind} grows {place}", piece.cell, needed))
    if world.agent_cell(ending.state) != world.agent_cell(run[-1]):
        events.append(Event(_detour(world, shown)))
    return events or ([] if ending.state == run[-1] else [elsewhere])


def _detour(world: BoardWorld, pieces: Sequence[Piece]) -> str:
    if world.fertile_cells:
        return "something grows in its way"
    return "it slips on the ice" if any(kind == "ice" for _, kind in pieces) else "it slips"


def _place(world: BoardWorld, run: Sequence[State], piece: Piece) -> str:
    row, column = divmod(piece.cell, world.columns)
    own_row, own_column = divmod(world.agent_cell(run[-1]) or 0, world.columns)
    for cell, kind in world.pieces(run[-1]):
        far_row, far_column = divmod(cell, world.columns)
        across = row == own_row == far_row and (column - own_column) * (far_column - column) > 0
        down = column == own_column == far_column and (row - own_row) * (far_row - row) > 0
        if (across or down) and cell not in world.fertile_cells:
            return f"between it and the {kind}"
    if piece.cell in map(world.agent_cell, run[1:]):
        return "in its way"
    if abs(row - own_row) + abs(column - own_column) == 1:
        return "beside it"
    return {0: "in the top row", world.rows - 1: "in the bottom row"}.get(row, f"in row {row + 1}")
