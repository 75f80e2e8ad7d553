"""Stochastic GridWorld: shoot the dragon past a hedge that grows back."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import filterfalse
from types import MappingProxyType
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from raccer.core.arrays import Floats
from raccer.core.board import ERASE, BoardWorld, Piece
from raccer.core.english import counted, in_words
from raccer.core.errors import InputError
from raccer.core.rollouts import GOAL, TIME_LIMIT, Rollout
from raccer.core.world import Inputs, Outcome, State, whole_numbers
from raccer.simulate.graph import ListsItself, RowFinder, Rows
from raccer.simulate.space import ENDED
from raccer.worlds.rules import (
    Chance,
    FixedDrawsRollout,
    Reward,
    Rules,
    costs_or_earns,
    moved_cell,
    place_names,
    signed,
)

EMPTY, AGENT, DRAGON, TREE, WALL = range(5)
KINDS = (ERASE, "agent", "dragon", "tree", "wall")
LETTERS = ".ADTW"
HEDGE_KINDS = ("nothing", "a tree", "a wall")
CHOP, SHOOT = 4, 5

Seedbeds = tuple[tuple[int, int, float], ...]
"""The (cell, obstacle, chance) of each cell that can regrow in a step."""


class GridRules(Rules, frozen=True, kw_only=True):
    tree_regrowth: Chance = 0.2
    wall_regrowth: Chance = 0.1
    step_reward: Reward = -1.0
    tree_reward: Reward = -1.0
    wall_reward: Reward = -5.0
    hit_reward: Reward = 10.0


PUBLISHED_GRID = GridRules(wall_regrowth=0.2, wall_reward=-1.0, hit_reward=1.0)


class GridWorld(BoardWorld, ListsItself):
    action_names = ("RIGHT", "DOWN", "LEFT", "UP", "CHOP", "SHOOT")
    tools = (*KINDS[1:], ERASE)
    hint = "Click or drag. Obstacles grow in the middle column."
    time_limit = 100
    lists_outcomes = True
    endings = MappingProxyType({GOAL: True, TIME_LIMIT: False})

    def __init__(self, name: str, rules: GridRules) -> None:
        self.name, self.rules, self.arguments = name, rules, msgspec.structs.asdict(rules)
        side = self.rows = self.columns = rules.size
        self.cells = side * side
        self.categories = (len(KINDS),) * self.cells + (1,)
        self.feature_ranges = np.full(self.cells + 1, self.cells - 1.0)
        tree, wall = (TREE, rules.tree_regrowth), (WALL, rules.wall_regrowth)
        self._hedge: Seedbeds = tuple(
            (row * side + side // 2, *(tree if row in (0, side - 1) else wall))
            for row in range(side)
        )
        self.fertile_cells = frozenset(cell for cell, _, _ in self._hedge)
        self._column = slice(side // 2, self.cells, side)
        self.summary = _summary(rules)
        self._neighbours = [
            [self.neighbour(cell, move) for move in range(4)] for cell in range(self.cells)
        ]
        self.inputs = GridInputs(self)

    def start(self, rng: np.random.Generator) -> State:
        side = self.columns
        board = [EMPTY] * (self.cells + 1)
        width = min(2, (side - 1) // 2)
        board[rng.integers(side) * side + rng.integers(width)] = AGENT
        board[rng.integers(side) * side + side - 1 - rng.integers(width)] = DRAGON
        for cell, obstacle, _ in self._hedge:
            board[cell] = obstacle if rng.random() < 0.5 else EMPTY
        return tuple(board)

    def step(self, state: State, action: int, rng: np.random.Generator) -> Outcome:
        return self._stepped(state, action, lambda row: rng.random())

    def rollout(self, seed: int, state: State | None = None) -> Rollout:
        return FixedDrawsRollout(self, seed, state, self._drawn_step, self.rows)

    def _drawn_step(self, state: State, action: int, draws: Sequence[float]) -> Outcome:
        """`draws` has a number for each row, so one cell's luck never depends on another cell."""
        return self._stepped(state, action, draws.__getitem__)

    def _stepped(self, state: State, action: int, draw: Callable[[int], float]) -> Outcome:
        state, reward, ended, chopped = self._act(state, action)
        for row, (cell, obstacle, chance) in enumerate(() if ended else self._hedge):
            if not state[cell] and cell != chopped and draw(row) < chance:
                state = (*state[:cell], obstacle, *state[cell + 1 :])
        return Outcome(state, reward, ended)

    def ending(self, outcome: Outcome) -> str:
        return GOAL

    def outcomes(self, state: State, action: int) -> Sequence[Outcome]:
        acted, reward, ended, chopped = self._act(state, action)
        if ended:
            return (Outcome(acted, reward, True),)
        ways = zip(*_regrown(self._hedge, acted[self._column], chopped), strict=True)
        return tuple(Outcome(self._with(acted, hedge), reward, False, p) for hedge, p in ways)

    def _with(self, state: State, hedge: State) -> State:
        board = list(state)
        board[self._column] = hedge
        return tuple(board)

    def row_finder(self, rows: Rows) -> RowFinder:
        """States are looked up by their hedge, so that each board is built only once."""
        column, bare, start = self._column, (EMPTY,) * self.rows, rows.states[1]
        numbers = {self._with(start, bare): {start[column]: 1}}
        known: dict[tuple[State, float, bool, int | None], int] = {}

        def row_of(state: State, action: int) -> int:
            if (row := known.get(key := self._act(state, action))) is not None:
                return row
            acted, reward, ended, chopped = key
            if ended:
                rows.note_ending(GOAL, row := rows.add([ENDED], [1.0], reward), 1.0)
            else:
                hedges, chances = _regrown(self._hedge, acted[column], chopped)
                met = numbers.setdefault(self._with(acted, bare), {})
                for hedge in filterfalse(met.__contains__, hedges):
                    met[hedge] = rows.number(self._with(acted, hedge))
                row = rows.add(map(met.__getitem__, hedges), chances, reward)
            known[key] = row
            return row

        return row_of

    def _act(self, state: State, action: int) -> tuple[State, float, bool, int | None]:
        """The board, reward and end by the action itself, and the cell that it chopped."""
        agent, rules = state.index(AGENT), self.rules
        if action == SHOOT:
            if self._clear_shot(state, agent):
                return state, rules.hit_reward, True, None
        elif action == CHOP:
            for cell in sorted(self._neighbours[agent]):
                if state[cell] >= TREE:
                    reward = rules.tree_reward if state[cell] == TREE else rules.wall_reward
                    return (*state[:cell], EMPTY, *state[cell + 1 :]), reward, False, cell
        elif state[ahead := self._neighbours[agent][action]] == EMPTY:
            board = list(state)
            board[agent], board[ahead] = EMPTY, AGENT
            state = tuple(board)
        return state, rules.step_reward, False, None

    def _clear_shot(self, state: State, agent: int) -> bool:
        first, last = sorted((agent, state.index(DRAGON)))
        side = self.columns
        if first // side == last // side:
            return not any(state[first + 1 : last])
        return first % side == last % side and not any(state[first + side : last : side])

    def least_states(self) -> int:
        return (self.cells - self.rows - 1) << sum(chance > 0 for _, _, chance in self._hedge)

    def checked(self, numbers: Sequence[float]) -> State:
        if len(numbers) not in (self.cells, self.cells + 1):
            raise InputError(
                f"A {self.rows}×{self.rows} GridWorld state has {self.cells + 1} numbers "
                f"({self.cells} cells, then 0), not {len(numbers)}."
            )
        if any(numbers[self.cells :]):
            raise InputError(f"A GridWorld state's last number is always 0, not {numbers[-1]:g}.")
        state = (*whole_numbers(numbers[: self.cells], len(KINDS), "A GridWorld cell"), 0)
        if fault := self._fault(state):
            raise InputError(fault)
        return state

    def realistic(self, state: State) -> bool:
        return not self._fault(state)

    def _fault(self, state: State) -> str:
        for piece in (AGENT, DRAGON):
            if (count := state.count(piece)) != 1:
                return f"The board needs exactly one {KINDS[piece]}, and this one has {count}."
        for cell, kind in enumerate(state):
            if kind >= TREE and cell not in self.fertile_cells:
                return (
                    f"A {KINDS[int(kind)]} can stand only in the middle column, not in row "
                    f"{cell // self.columns + 1}, column {cell % self.columns + 1}."
                )
        return ""

    def numbers_in(self, text: str) -> Sequence[float]:
        if re.search(r"\d", text):
            return super().numbers_in(text)
        rows = re.findall(r"[^/\s]+", text.upper().replace("…", "..."))
        for letter in sorted(set("".join(rows)) - set(LETTERS)):
            raise InputError(f"A board is written with the letters . A D T W, not {letter!r}.")
        if [len(row) for row in rows] != [self.columns] * self.rows:
            raise InputError(
                f"This board needs {self.rows} rows of {self.columns} cells, separated by '/'. It "
                f"has {counted(len(rows), 'row')} with lengths {[len(row) for row in rows[:12]]}."
            )
        return [LETTERS.index(letter) for row in rows for letter in row]

    def write_state(self, state: State) -> str:
        letters = "".join(LETTERS[int(kind)] for kind in state[: self.cells])
        return "/".join(re.findall("." * self.columns, letters))

    def pieces(self, state: State) -> list[Piece]:
        return [Piece(cell, KINDS[int(kind)]) for cell, kind in enumerate(state) if kind]

    def place(self, state: State, tool: str, cell: int, origin: int | None = None) -> State:
        piece, there = KINDS.index(tool), int(state[cell])
        if there in (AGENT, DRAGON) and there != piece:
            raise InputError(
                f"The {KINDS[there]} is there. The board needs it, so drag it away first."
            )
        if piece in (AGENT, DRAGON):
            if there >= TREE:
                raise InputError(f"A {KINDS[there]} is in the way. Erase it first.")
            origin = state.index(piece)
        board = list(state)
        if origin is not None:
            board[origin] = EMPTY
        board[cell] = piece
        return self.checked(board)


def _summary(rules: GridRules) -> tuple[str, ...]:
    rewards = [f"A step {costs_or_earns(rules.step_reward)}"] + [
        f"chopping a {kind} {costs_or_earns(reward)}"
        for kind, reward in (("tree", rules.tree_reward), ("wall", rules.wall_reward))
        if reward != rules.step_reward
    ]
    growing = [
        kinds
        for kinds, chance in (("trees", rules.tree_regrowth), ("walls", rules.wall_regrowth))
        if chance
    ]
    return (
        f"Shoot the dragon along a clear line: {signed(rules.hit_reward)}.",
        f"{in_words(rewards)}.",
        f"{in_words(growing).capitalize()} regrow in the green column."
        if growing
        else "Nothing regrows.",
    )


@lru_cache(maxsize=4_096)
def _regrown(
    beds: Seedbeds, hedge: State, chopped: int | None
) -> tuple[tuple[State, ...], tuple[float, ...]]:
    """Each way that the hedge can be after a step, and the chance of each."""
    ways = [(hedge, 1.0)]
    for row, (cell, obstacle, chance) in enumerate(beds):
        if not hedge[row] and cell != chopped:
            bare = [(way, p * (1 - chance)) for way, p in ways if chance < 1]
            grown = [((*w[:row], obstacle, *w[row + 1 :]), p * chance) for w, p in ways if chance]
            ways = bare + grown
    hedges, chances = zip(*ways, strict=True)
    return hedges, chances


class GridInputs(Inputs):
    """Rows and columns count from 1, as they do on the board."""

    def __init__(self, world: GridWorld) -> None:
        hedge = (f"hedge row {row + 1}" for row in range(world.rows))
        super().__init__([*place_names("agent", "dragon"), *hedge])
        self._side, self._hedge = world.columns, sorted(world.fertile_cells)

    def read(self, observation: NDArray[Any]) -> Floats:
        board = observation.tolist()
        places = (n + 1 for kind in (AGENT, DRAGON) for n in divmod(board.index(kind), self._side))
        hedge = (max(0, board[cell] - DRAGON) for cell in self._hedge)
        return np.array([*places, *hedge], dtype=np.float64)

    def changed(self, observation: NDArray[Any], index: int, value: float) -> NDArray[Any] | None:
        board = np.array(observation)
        if index >= 4:
            cell = self._hedge[index - 4]
            if board[cell] in (AGENT, DRAGON) or value not in range(len(HEDGE_KINDS)):
                return None
            board[cell] = value and value + DRAGON
            return board
        start = board.tolist().index(piece := (AGENT, DRAGON)[index // 2])
        end, board[start] = moved_cell(start, index % 2, value, self._side), EMPTY
        if end is None or board[end] != EMPTY:
            return None
        board[end] = piece
        return board

    def text(self, index: int, value: float) -> str:
        is_kind = index >= 4 and value in range(len(HEDGE_KINDS))
        return HEDGE_KINDS[int(value)] if is_kind else super().text(index, value)
