"""What an action did on a board, and which event of chance decides whether a path works.

The words and the marks of a picture both come from here.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Literal, NamedTuple

from raccer.core.board import DIRECTIONS, BoardWorld, Piece
from raccer.core.english import action_name, counted
from raccer.core.world import State, World
from raccer.documents.explanations import Explanation
from raccer.documents.results import EndState, Result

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
MOST_TRANSITIONS = 20_000
"""That are followed to find what a path's success hangs on."""
NEVER = 1e-9
ENDS = "the episode ends on the way"
SLIPS = ("it slips", "it slips on the ice")
PLACES = (
    "between",
    "in its way",
    "beside",
    "row",
    "slips up",
    "slips down",
    "slips left",
    "slips right",
)
"""In the order of preference."""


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
    world: World, counterfactual: State, endings: Sequence[EndState], target: int | str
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


class Risk(NamedTuple):
    """How an event bears on a path.

    "unless": it fails exactly when the event happens. "only if": it works exactly then. "needs":
    it never works without it. "helps": it works more often with it. "mostly" and "for example": it
    fails more often with it, which accounts for most of its failures, or for some.
    """

    relation: Literal["unless", "only if", "needs", "mostly", "helps", "for example"]
    clause: str
    """Such as "a tree grows beside it"."""


def risk_of(world: World, explanation: Explanation, result: Result) -> Risk | None:
    """The event that best tells a path's failures from its successes, if one is known."""
    if not (failure := result.uncertainty or 0.0):
        return None
    runs = _runs_on_board(world, explanation, result) if isinstance(world, BoardWorld) else {}
    if not runs:
        return _commonest_failure(explanation, result, failure)
    risks: list[tuple[float, Risk]] = []
    for clause in sorted({clause for clauses, _ in runs for clause in clauses}):
        # The shares of the successes and of the failures in which it happens.
        wins, losses = (
            sum(p for (clauses, met), p in runs.items() if met == works and clause in clauses)
            / total
            for works, total in ((True, max(1 - failure, NEVER)), (False, failure))
        )
        if losses > wins + NEVER:
            is_decisive = losses > 1 - NEVER and wins < NEVER
            risk = Risk(
                "unless" if is_decisive else "mostly" if losses > 0.5 + NEVER else "for example",
                clause,
            )
        elif wins > losses + NEVER:
            needed = Risk("only if" if losses < NEVER else "needs", clause)
            risk = needed if wins > 1 - NEVER else Risk("helps", clause)
        else:
            continue
        risks.append((round(abs(wins - losses), 9), risk))
    best = max(risks, key=lambda each: (each[0], _plainness(each[1])), default=None)
    return None if best is None else best[1]


def _plainness(risk: Risk) -> tuple[bool, int]:
    """Of equally telling events, a cause before its effect, and then the usual way to say it."""
    if risk.relation in ("unless", "mostly", "for example") and risk.clause in SLIPS:
        return True, len(PLACES)
    return risk.clause != ENDS, max(
        (-n for n, words in enumerate(PLACES) if words in risk.clause), default=-len(PLACES)
    )


def _commonest_failure(explanation: Explanation, result: Result, failure: float) -> Risk | None:
    """From the endings alone, so the event is a way to fail."""
    failures: dict[str, float] = defaultdict(float)
    for chance, action in ((each.chance, each.action) for each in result.endings):
        if action is None:
            failures[ENDS] += chance
        elif isinstance(action, int) and not explanation.is_met(action):
            preferred = action_name(explanation.action_names, action)
            failures[f"chance leads to a state where it prefers {preferred}"] += chance
    if not failures:
        return None
    clause = max(failures, key=failures.__getitem__)
    share = failures[clause] / failure
    if share > 1 - 1e-6 and result.uncertainty_interval is None:
        return Risk("unless", clause)
    return Risk("mostly" if share > 0.5 + NEVER else "for example", clause)


def _runs_on_board(
    world: BoardWorld, explanation: Explanation, result: Result
) -> dict[tuple[frozenset[str], bool], float]:
    """The chance of each set of events with success or failure. Empty if that is not known."""
    verdicts = {each.state: explanation.is_met(each.action) for each in result.endings}
    known = [sum(e.chance for e in result.endings if verdicts[e.state] == met) for met in (0, 1)]
    failure = result.uncertainty or 0.0
    # A result may lack some endings. They are failures if it has every success, and vice versa.
    others_work = abs(known[0] - failure) < NEVER
    if not (others_work or abs(known[1] - 1 + failure) < NEVER):
        return {}
    if not world.lists_outcomes or result.uncertainty_interval is not None:
        return {}
    pieces, shown = (
        cache(lambda state: frozenset(world.pieces(state))),
        (explanation.state, *result.path),
    )
    growth = cache(
        lambda piece: [f"a {piece.kind} grows {where}" for where in _places(world, shown, piece)]
    )
    going: dict[tuple[State, frozenset[str]], float] = {(explanation.state, frozenset()): 1.0}
    runs: dict[tuple[frozenset[str], bool], float] = defaultdict(float)
    followed = 0
    for action in result.actions:
        earlier, going = going, defaultdict(float)
        for (state, happened), chance in earlier.items():
            outcomes = world.outcomes(state, action)
            if (followed := followed + len(outcomes)) > MOST_TRANSITIONS:
                return {}
            for after, _, ended, probability in outcomes:
                new = pieces(after) - pieces(state)
                clauses = [
                    c
                    for p in new
                    if p.cell in world.fertile_cells and p.kind != world.mover
                    for c in growth(p)
                ]
                if len(outcomes) > 1 and not world.fertile_cells:
                    clauses += _slips(world, state, action, after)
                if ended:
                    runs[happened.union(clauses, [ENDS]), False] += chance * probability
                else:
                    going[after, happened.union(clauses)] += chance * probability
    for (state, happened), chance in going.items():
        runs[happened, verdicts.get(state, others_work)] += chance
    return runs


def _slips(world: BoardWorld, before: State, action: int, after: State) -> list[str]:
    own = events(world, before, action, after)[:1]
    start, end = world.agent_cell(before), world.agent_cell(after)
    if not own or own[0].kind not in ("slipped", "fell") or start is None:
        return []
    if own[0].kind == "fell":
        return ["it falls off the cliff"]
    ways = [
        way for move, way in enumerate(world.moves) if world.neighbour(start, move) == end != start
    ]
    return [
        SLIPS[Piece(start, "ice") in world.pieces(before)],
        *(f"it slips {way}" for way in ways),
    ]


def _places(world: BoardWorld, run: Sequence[State], piece: Piece) -> Iterator[str]:
    """Each true way to say where a piece is, seen from the run on show."""
    row, column = divmod(piece.cell, world.columns)
    own_row, own_column = divmod(world.agent_cell(run[-1]) or 0, world.columns)
    for cell, kind in world.pieces(run[-1]):
        far_row, far_column = divmod(cell, world.columns)
        across = row == own_row == far_row and (column - own_column) * (far_column - column) > 0
        down = column == own_column == far_column and (row - own_row) * (far_row - row) > 0
        if (across or down) and cell not in world.fertile_cells:
            yield f"between it and the {kind}"
    if piece.cell in map(world.agent_cell, run[1:]):
        yield "in its way"
    if abs(row - own_row) + abs(column - own_column) == 1:
        yield "beside it"
    yield {0: "in the top row", world.rows - 1: "in the bottom row"}.get(row, f"in row {row + 1}")
