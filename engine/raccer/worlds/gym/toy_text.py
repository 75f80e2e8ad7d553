"""Gymnasium's FrozenLake and CliffWalking as boards, from their transition tables."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raccer.core.board import AGENT, BoardWorld, Piece
from raccer.core.errors import InputError
from raccer.core.world import Outcome, State, whole_numbers
from raccer.worlds.gym.base import FieldWorld
from raccer.worlds.gym.making import Env, Recipe


class TableWorld(FieldWorld, BoardWorld):
    """A state is the observation's number."""

    lists_outcomes = True

    def __init__(self, recipe: Recipe, env: Env) -> None:
        super().__init__(recipe, env)
        self._table = [
            [self._listed(number, row[action]) for action in sorted(row)]
            for number, row in sorted(self._core.P.items())
        ]
        self.deterministic = all(len(outcomes) == 1 for row in self._table for outcomes in row)

    def _listed(self, number: int, entries: Sequence[Any]) -> tuple[Outcome, ...]:
        """The library may list a successor twice, and lets play go on after the end."""
        if self._is_over(number):
            return (Outcome((number,), 0.0, True),)
        chances: dict[Outcome, float] = {}
        for chance, successor, reward, ended in entries:
            if not 0 <= chance <= 1:
                raise InputError(f"These arguments give {self.name} a chance of {chance:g}.")
            outcome = Outcome((int(successor),), float(reward), bool(ended))
            chances[outcome] = chances.get(outcome, 0.0) + chance
        return tuple(outcome._replace(probability=p) for outcome, p in chances.items() if p)

    @abstractmethod
    def _is_over(self, number: int) -> bool: ...

    def _read(self, core: Any) -> State:
        return (int(core.s),)

    def _write(self, state: State) -> None:
        self._core.s = int(state[0])

    def _unwrapped_observations(self, states: Sequence[State]) -> NDArray[Any]:
        return np.array([state[0] for state in states], dtype=np.int64)

    def outcomes(self, state: State, action: int) -> Sequence[Outcome]:
        return self._table[int(state[0])][action]

    def step(self, state: State, action: int, rng: np.random.Generator) -> Outcome:
        draw = rng.random()
        for outcome in self._table[int(state[0])][action]:
            draw -= outcome.probability
            if draw < 0:
                break
        return outcome


class _Walk(TableWorld):
    """Only the agent moves, so the observation is its cell."""

    tools = (AGENT,)
    hint = "Click or drag to place the agent."
    field_names = ("cell",)

    def __init__(self, recipe: Recipe, env: Env, rows: int, ground: Sequence[str]) -> None:
        self._ground = ground
        """The kind of piece on each cell, or ""."""
        super().__init__(recipe, env)
        self.rows, self.columns = rows, len(ground) // rows
        self.action_names = tuple(move.upper() for move in self.moves)
        self.categories = (self.rows, self.columns)
        self.feature_ranges = np.maximum(np.array(self.categories) - 1.0, 1.0)

    def _is_over(self, number: int) -> bool:
        return self._ground[number] in ("goal", "hole")

    def checked(self, numbers: Sequence[float]) -> State:
        if len(numbers) != 1:
            raise InputError(
                f"A state of {self.name} is one number, the agent's cell, not {len(numbers)}."
            )
        state = whole_numbers(numbers, len(self._ground), f"A cell of {self.name}")
        if self._ground[state[0]] == "cliff":
            raise InputError(f"Cell {state[0]} is the cliff, where the agent never stands.")
        return state

    def features(self, state: State) -> NDArray[np.float64]:
        return np.array(divmod(state[0], self.columns), dtype=np.float64)

    def from_features(self, features: Sequence[int]) -> State:
        return (int(features[0] * self.columns + features[1]),)

    def realistic(self, state: State) -> bool:
        return self._ground[int(state[0])] in ("", "ice")

    def pieces(self, state: State) -> list[Piece]:
        ground = [Piece(cell, kind) for cell, kind in enumerate(self._ground) if kind]
        return [*ground, Piece(int(state[0]), AGENT)]

    def place(self, state: State, tool: str, cell: int, origin: int | None = None) -> State:
        if tool != AGENT:
            raise InputError(f"The {tool} is part of the map. Only the agent can be moved.")
        if self._is_over(cell):
            raise InputError(f"The episode ends at the {self._ground[cell]}. Choose another cell.")
        return self.checked([cell])


class Lake(_Walk):
    moves = ("left", "down", "right", "up")

    def __init__(self, recipe: Recipe, env: Env) -> None:
        core: Any = env.unwrapped
        kinds = {b"H": "hole", b"G": "goal"}
        ground = [kinds.get(letter, "ice") for letter in core.desc.ravel().tolist()]
        super().__init__(recipe, env, core.nrow, ground)


class Cliff(_Walk):
    moves = ("up", "right", "down", "left")

    def __init__(self, recipe: Recipe, env: Env) -> None:
        core: Any = env.unwrapped
        ground = ["cliff" if drop else "" for drop in core._cliff.ravel()]
        super().__init__(recipe, env, core.shape[0], [*ground[:-1], "goal"])
