"""Frozen Lake: cross the ice to the goal, and exit there."""

from collections.abc import Iterable, Sequence
from types import MappingProxyType
from typing import Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from raccer.core.arrays import Floats
from raccer.core.board import AGENT, BoardWorld, Piece
from raccer.core.errors import InputError
from raccer.core.rollouts import GOAL, TIME_LIMIT, Rollout
from raccer.core.world import Inputs, Outcome, State, Traits, whole_numbers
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

EXIT = 4
CACHED_OUTCOMES = 2_000
PUBLISHED_ICE = (2, 12, 23, 15, 14)


class LakeRules(Rules, frozen=True, kw_only=True):
    slip_chance: Chance = 0.5
    slip: Literal["stay", "random-move"] = "stay"
    step_reward: Reward = -1.0
    wrong_exit_reward: Reward = -1.0
    goal_reward: Reward = 10.0


PUBLISHED_LAKE = LakeRules(slip="random-move", wrong_exit_reward=-3.0)


class FrozenLake(BoardWorld):
    action_names = ("RIGHT", "DOWN", "LEFT", "UP", "EXIT")
    tools = (AGENT, "goal", "ice")
    hint = "Click or drag. New ice moves the nearest patch."
    traits = Traits(samples_per_action=5)
    lists_outcomes = True
    time_limit = 200
    endings = MappingProxyType({GOAL: True, TIME_LIMIT: False})

    def __init__(self, name: str, rules: LakeRules, fixed_ice: tuple[int, ...] = ()) -> None:
        self.name, self.rules, self.arguments = name, rules, msgspec.structs.asdict(rules)
        side = self.rows = self.columns = rules.size
        self.cells = side * side
        self.categories = (self.cells,) * (side + 2)
        self.feature_ranges = np.full(side + 2, self.cells - 1.0)
        self._fixed_ice = fixed_ice if len(fixed_ice) == side else ()
        self._recent_outcomes: dict[tuple[State, int], Sequence[Outcome]] = {}
        self.summary, self.inputs = _summary(rules), LakeInputs(side)

    def start(self, rng: np.random.Generator) -> State:
        ice = self._fixed_ice or rng.choice(self.cells, self.rows, replace=False).tolist()
        return (*rng.integers(self.cells, size=2).tolist(), *self._in_order(ice))

    def _in_order(self, ice: Iterable[int]) -> tuple[int, ...]:
        """Agents see the list of ice cells, so one lake must always be listed the same way."""
        rising = tuple(sorted(ice))
        return self._fixed_ice if rising == tuple(sorted(self._fixed_ice)) else rising

    def step(self, state: State, action: int, rng: np.random.Generator) -> Outcome:
        return self._drawn_step(state, action, (rng.random(),))

    def rollout(self, seed: int, state: State | None = None) -> Rollout:
        return FixedDrawsRollout(self, seed, state, self._drawn_step, 1)

    def ending(self, outcome: Outcome) -> str:
        return GOAL

    def _drawn_step(self, state: State, action: int, draws: Sequence[float]) -> Outcome:
        if (outcomes := self._recent_outcomes.get((state, action))) is None:
            if len(self._recent_outcomes) >= CACHED_OUTCOMES:
                self._recent_outcomes.clear()
            outcomes = self._recent_outcomes[state, action] = self.outcomes(state, action)
        draw = draws[0]
        for outcome in outcomes:
            draw -= outcome.probability
            if draw < 0:
                break
        return outcome

    def outcomes(self, state: State, action: int) -> Sequence[Outcome]:
        slip = self.rules.slip_chance if state[0] in state[2:] else 0.0
        outcomes = [self._played(state, action, 1 - slip)]
        if self.rules.slip == "stay":
            outcomes.append(Outcome(state, self.rules.step_reward, False, slip))
        elif slip:
            outcomes += [self._played(state, move, slip / 4) for move in range(4)]
        return [outcome for outcome in outcomes if outcome.probability > 0]

    def _played(self, state: State, action: int, chance: float) -> Outcome:
        if action != EXIT:
            moved = (self.neighbour(int(state[0]), action), *state[1:])
            return Outcome(moved, self.rules.step_reward, False, chance)
        if state[0] == state[1]:
            return Outcome(state, self.rules.goal_reward, True, chance)
        return Outcome(state, self.rules.wrong_exit_reward, False, chance)

    def checked(self, numbers: Sequence[float]) -> State:
        if len(numbers) != self.rows + 2:
            raise InputError(
                f"A {self.rows}×{self.rows} lake's state has {self.rows + 2} numbers (the agent, "
                f"the goal and {self.rows} ice cells), not {len(numbers)}."
            )
        agent, goal, *ice = whole_numbers(numbers, self.cells, "A cell of the lake")
        if len(set(ice)) != len(ice):
            raise InputError(f"The lake's {self.rows} ice cells must all differ, unlike {ice}.")
        return (agent, goal, *self._in_order(ice))

    def realistic(self, state: State) -> bool:
        return all(0 <= cell < self.cells for cell in state)

    def pieces(self, state: State) -> list[Piece]:
        agent, goal, *ice = map(int, state)
        patches = [Piece(cell, "ice") for cell in dict.fromkeys(ice)]
        return [*patches, Piece(goal, "goal"), Piece(agent, AGENT)]

    def place(self, state: State, tool: str, cell: int, origin: int | None = None) -> State:
        numbers = list(map(int, state))
        if tool != "ice":
            numbers[self.tools.index(tool)] = cell
        elif cell not in numbers[2:]:
            if origin is None:
                origin = min(numbers[2:], key=lambda ice: self._distance(ice, cell))
            numbers[numbers.index(origin, 2)] = cell
        elif origin not in (None, cell):
            raise InputError("That cell is ice already.")
        return self.checked(numbers)

    def _distance(self, first: int, second: int) -> int:
        side = self.columns
        return abs(first // side - second // side) + abs(first % side - second % side)


class LakeInputs(Inputs):
    """Rows and columns count from 1, as they do on the board."""

    def __init__(self, side: int) -> None:
        super().__init__([*place_names("agent", "goal"), "on ice"])
        self._side = side

    def read(self, observation: NDArray[Any]) -> Floats:
        agent, goal, *ice = observation.tolist()
        places = (n + 1 for cell in (agent, goal) for n in divmod(cell, self._side))
        return np.array([*places, agent in ice], dtype=np.float64)

    def changed(self, observation: NDArray[Any], index: int, value: float) -> NDArray[Any] | None:
        """No one number of an observation says whether the agent is on ice."""
        piece, axis = divmod(index, 2)
        if (
            piece > 1
            or (cell := moved_cell(int(observation[piece]), axis, value, self._side)) is None
        ):
            return None
        return super().changed(observation, piece, cell)


def _summary(rules: LakeRules) -> tuple[str, ...]:
    steps = f"A step {costs_or_earns(rules.step_reward)}"
    if rules.wrong_exit_reward != rules.step_reward:
        steps += f" and EXIT elsewhere {costs_or_earns(rules.wrong_exit_reward)}"
    slip = "fail" if rules.slip == "stay" else "become a random move"
    return (
        f"Reach the goal and EXIT there: {signed(rules.goal_reward)}.",
        f"{steps}.",
        f"On ice, {rules.slip_chance:.0%} of actions {slip}."
        if rules.slip_chance
        else "The ice is not slippery.",
    )
