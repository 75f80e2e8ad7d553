"""Gymnasium's FrozenLake and CliffWalking as boards, from their transition tables."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raccer.core.board import AGENT, BoardWorld, Piece
from raccer.core.errors import InputError
from raccer.core.rollouts import GOAL
from raccer.core.world import Outcome, Reading, State, whole_numbers
from raccer.worlds.gym.fields import FieldWorld
from raccer.worlds.gym.layers import Env
from raccer.worlds.gym.making import Recipe
from raccer.worlds.gym.tasks import LAKE, REACHING
from raccer.worlds.rules import costs_or_earns, signed


class TableWorld(FieldWorld, BoardWorld):
    """A state is the observation's number."""

    lists_outcomes = True
    endings: Mapping[str, bool | None] = REACHING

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

    def _library_step(self, state: State, action: int, rng: np.random.Generator) -> Outcome:
        """`step` merges repeated successors, which changes what a draw leads to."""
        number, draw, cumulative = int(state[0]), rng.random(), 0.0
        if self._is_over(number):
            return Outcome((number,), 0.0, True)
        entries = self._core.P[number][action]
        for entry in entries:
            cumulative += entry[0]
            if cumulative > draw:
                break
        else:
            entry = entries[0]
        return Outcome((int(entry[1]),), float(entry[2]), bool(entry[3]))

    def ending(self, outcome: Outcome) -> str:
        return GOAL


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

    def ending(self, outcome: Outcome) -> str:
        return "hole" if self._ground[int(outcome.state[0])] == "hole" else GOAL

    def readings(self, state: State) -> tuple[Reading, ...]:
        return (Reading("cell", str(int(state[0]))),)

    def _slip_sentence(self) -> str:
        most = max(len(entries) for row in self._core.P.values() for entries in row.values())
        if self.deterministic or most == 1:
            return "Every move goes where it is meant to."
        free = next(cell for cell in range(len(self._ground)) if not self._is_over(cell))
        return f"{1 - self._core.P[free][0][1][0]:.0%} of moves slip to one side."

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
    endings = LAKE.endings

    def __init__(self, recipe: Recipe, env: Env) -> None:
        core: Any = env.unwrapped
        kinds = {b"H": "hole", b"G": "goal"}
        ground = [kinds.get(letter, "ice") for letter in core.desc.ravel().tolist()]
        self.map = tuple(b"".join(row).decode() for row in core.desc.tolist())
        super().__init__(recipe, env, core.nrow, ground)
        rewards = {
            ground[int(outcome.state[0])]: outcome.reward
            for number, row in enumerate(self._table)
            if not self._is_over(number)
            for outcomes in row
            for outcome in outcomes
        }
        hole, step = rewards.get("hole"), rewards.get("ice")
        falling = f"A hole ends the episode{f': {signed(hole)}' if hole else ''}."
        self.summary = (
            f"Cross the ice to the goal: {signed(rewards.get('goal', 0))}.",
            f"{falling} A step {costs_or_earns(step)}." if step else falling,
            self._slip_sentence(),
        )

    def pieces(self, state: State) -> list[Piece]:
        *ground, agent = super().pieces(state)
        starts = [cell for cell, letter in enumerate("".join(self.map)) if letter == "S"]
        return [*ground, *(Piece(cell, "start") for cell in starts), agent]


class Cliff(_Walk):
    moves = ("up", "right", "down", "left")

    def __init__(self, recipe: Recipe, env: Env) -> None:
        core: Any = env.unwrapped
        ground = ["cliff" if drop else "" for drop in core._cliff.ravel()]
        super().__init__(recipe, env, core.shape[0], [*ground[:-1], "goal"])
        self.summary = (
            "Walk to the goal. A step costs 1.",
            "The cliff costs 100, and leads back to the start.",
            self._slip_sentence(),
        )
