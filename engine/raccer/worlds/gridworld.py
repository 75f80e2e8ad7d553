"""Stochastic GridWorld: shoot the dragon past a hedge that grows back."""

import re
from collections.abc import Hashable, Sequence
from types import MappingProxyType

import msgspec
import numpy as np

from raccer.core.board import ERASE, BoardWorld, Piece
from raccer.core.english import counted, in_words
from raccer.core.errors import InputError
from raccer.core.rollouts import GOAL, TIME_LIMIT, Rollout
from raccer.core.world import Outcome, State, whole_numbers
from raccer.worlds.rules import Chance, FixedDrawsRollout, Reward, Rules, costs_or_earns, signed

EMPTY, AGENT, DRAGON, TREE, WALL = range(5)
KINDS = (ERASE, "agent", "dragon", "tree", "wall")
LETTERS = ".ADTW"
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


class GridWorld(BoardWorld):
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
        self.summary = _summary(rules)
        self._neighbours = [
            [self.neighbour(cell, move) for move in range(4)] for cell in range(self.cells)
        ]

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
        acted, seedbeds = self._act(state, action)
        board = list(acted.state)
        for cell, obstacle, chance in seedbeds:
            if rng.random() < chance:
                board[cell] = obstacle
        return Outcome(tuple(board), acted.reward, acted.ended)

    def rollout(self, seed: int, state: State | None = None) -> Rollout:
        return FixedDrawsRollout(self, seed, state, self._drawn_step, self.rows)

    def _drawn_step(self, state: State, action: int, draws: Sequence[float]) -> Outcome:
        """`draws` has a number for each row, so one cell's luck never depends on another cell."""
        acted, seedbeds = self._act(state, action)
        for cell, obstacle, chance in seedbeds:
            if draws[cell // self.columns] < chance:
                grown = (*acted.state[:cell], obstacle, *acted.state[cell + 1 :])
                acted = Outcome(grown, acted.reward, False)
        return acted

    def ending(self, outcome: Outcome) -> str:
        return GOAL

    def outcomes(self, state: State, action: int) -> Sequence[Outcome]:
        return _regrown(*self._act(state, action))

    def outcomes_key(self, state: State, action: int) -> Hashable:
        return self._act(state, action)

    def _act(self, state: State, action: int) -> tuple[Outcome, Seedbeds]:
        """What the action itself does, and where something may grow afterwards."""
        board, agent = list(state), state.index(AGENT)
        reward, chopped = self.rules.step_reward, None
        if action == SHOOT:
            if self._clear_shot(state, agent):
                return Outcome(state, self.rules.hit_reward, True), ()
        elif action == CHOP:
            chopped = min((c for c in self._neighbours[agent] if state[c] >= TREE), default=None)
            if chopped is not None:
                is_tree = state[chopped] == TREE
                reward = self.rules.tree_reward if is_tree else self.rules.wall_reward
                board[chopped] = EMPTY
        elif state[ahead := self._neighbours[agent][action]] == EMPTY:
            board[agent], board[ahead] = EMPTY, AGENT
        seedbeds = tuple(bed for bed in self._hedge if not board[bed[0]] and bed[0] != chopped)
        return Outcome(tuple(board), reward, False), seedbeds

    def _clear_shot(self, state: State, agent: int) -> bool:
        first, last = sorted((agent, state.index(DRAGON)))
        side = self.columns
        if first // side == last // side:
            return not any(state[first + 1 : last])
        return first % side == last % side and not any(state[first + side : last : side])

    def least_states(self, state: State) -> int:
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


def _regrown(acted: Outcome, seedbeds: Seedbeds) -> tuple[Outcome, ...]:
    boards = [(acted.state, 1.0)]
    for cell, obstacle, chance in seedbeds:
        bare = [(board, p * (1 - chance)) for board, p in boards if chance < 1]
        grown = [
            ((*board[:cell], obstacle, *board[cell + 1 :]), p * chance)
            for board, p in boards
            if chance > 0
        ]
        boards = bare + grown
    return tuple(Outcome(board, acted.reward, acted.ended, p) for board, p in boards)
