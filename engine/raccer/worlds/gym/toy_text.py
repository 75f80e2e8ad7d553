"""Gymnasium's toy text: FrozenLake, CliffWalking and Taxi as boards, and Blackjack."""

import random
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from types import MappingProxyType
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from raccer.core.arrays import Bools, Floats
from raccer.core.board import AGENT, BoardWorld, Piece
from raccer.core.choices import Action
from raccer.core.english import in_words
from raccer.core.errors import InputError
from raccer.core.rollouts import GOAL, TIME_LIMIT, Rollout
from raccer.core.world import HiddenDraws, Inputs, Outcome, Reading, State, whole_numbers
from raccer.worlds.gym.adapter import REACHING, Adapter
from raccer.worlds.gym.base import FieldRollout, FieldWorld
from raccer.worlds.gym.layers import Env, user_classes, wrappers
from raccer.worlds.gym.making import Factory
from raccer.worlds.gym.runs import Run
from raccer.worlds.rules import costs_or_earns, signed

SIDE = 5
STOPS = (0, 4, 20, 23)
STOP_NAMES = ("top left", "top right", "bottom left", "bottom right")
ABOARD = 4
FEATURES = ("row", "column", "passenger", "destination")


class Packed(Inputs):
    """One number that packs several. Rows and columns count from 1, as they do on the board."""

    def __init__(self, plain: Inputs, values: Mapping[str, Sequence[str] | int]) -> None:
        """For each input, its values' names or their count."""
        super().__init__(list(values))
        self._plain, self._values = plain, list(values.values())
        self._sizes = [each if isinstance(each, int) else len(each) for each in self._values]
        self._firsts = np.array([isinstance(each, int) for each in self._values], dtype=float)

    def read(self, observation: NDArray[Any]) -> Floats:
        number = int(self._plain.read(observation)[0])
        return np.asarray(np.unravel_index(number, self._sizes) + self._firsts)

    def changed(self, observation: NDArray[Any], index: int, value: float) -> NDArray[Any] | None:
        parts = self.read(observation) - self._firsts
        parts[index] = value - self._firsts[index]
        if parts[index] not in range(self._sizes[index]):
            return None
        number = np.ravel_multi_index(tuple(parts.astype(int)), self._sizes)
        return self._plain.changed(observation, 0, int(number))

    def text(self, index: int, value: float) -> str:
        names = self._values[index]
        if isinstance(names, int) or value not in range(len(names)):
            return super().text(index, value)
        return names[int(value)]


class Table(Adapter):
    endings = REACHING
    hidden_draws: HiddenDraws = "none"
    observations: tuple[str, ...] = ("cell",)

    def packed(self) -> Mapping[str, Sequence[str] | int]:
        rows, columns = getattr(self.core, "shape", None) or self.core.desc.shape
        return {"row": int(rows), "column": int(columns)}

    def inputs(self, plain: Inputs) -> Inputs:
        return Packed(plain, self.packed()) if self.is_library and len(plain.names) == 1 else plain


class LakeTable(Table):
    actions = ("LEFT", "DOWN", "RIGHT", "UP")
    endings = MappingProxyType({GOAL: True, "hole": False, TIME_LIMIT: False})

    def ending(self, core: Any, reward: float) -> str:
        return "hole" if core.desc.flat[core.s] == b"H" else GOAL


class CliffTable(Table):
    actions = ("UP", "RIGHT", "DOWN", "LEFT")


class TaxiTable(Table):
    actions = ("SOUTH", "NORTH", "EAST", "WEST", "PICKUP", "DROPOFF")
    observations = ("observation",)

    def __init__(self, env: Env) -> None:
        super().__init__(env)
        if self.core.fickle_passenger:
            self.hidden_draws = "unknown"

    def packed(self) -> Mapping[str, Sequence[str] | int]:
        return dict(zip(FEATURES, (SIDE, SIDE, (*STOP_NAMES, "aboard"), STOP_NAMES), strict=True))


class TableWorld(FieldWorld, BoardWorld):
    """A state is the observation's number."""

    lists_outcomes = True

    def __init__(self, factory: Factory, env: Env, adapter: Adapter, limit: int | None) -> None:
        super().__init__(factory, env, adapter, limit)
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

    def step(self, state: State, action: Any, rng: np.random.Generator) -> Outcome:
        """From the library's table, since merged successors change what a draw leads to."""
        number, draw, cumulative = int(state[0]), rng.random(), 0.0
        if self._is_over(number):
            return Outcome((number,), 0.0, True)
        entries = self._core.P[number][int(action)]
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

    def __init__(self, factory: Factory, env: Env, adapter: Adapter, limit: int | None) -> None:
        kinds = self._kinds(env.unwrapped)
        self._ground: list[str] = kinds.ravel().tolist()
        self.rows, self.columns = kinds.shape
        super().__init__(factory, env, adapter, limit)
        self.categories = (self.rows, self.columns)
        self.feature_ranges = np.maximum(np.array(self.categories) - 1.0, 1.0)
        self.summary = (*self._rules(), self._slip_sentence())

    @abstractmethod
    def _kinds(self, core: Any) -> NDArray[np.str_]:
        """(rows, columns): the kind of piece on each cell, or ""."""

    @abstractmethod
    def _rules(self) -> tuple[str, str]: ...

    def _is_over(self, number: int) -> bool:
        return self._ground[number] in ("goal", "hole")

    def ending(self, outcome: Outcome) -> str:
        return "hole" if self._ground[int(outcome.state[0])] == "hole" else GOAL

    def readings(self, state: State) -> tuple[Reading, ...]:
        return (Reading("cell", str(int(state[0]))),)

    def _slip_sentence(self) -> str:
        if self.deterministic:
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

    @cached_property
    def map(self) -> tuple[str, ...]:
        return tuple(b"".join(row).decode() for row in self._core.desc.tolist())

    def _kinds(self, core: Any) -> NDArray[np.str_]:
        return np.select([core.desc == b"H", core.desc == b"G"], ["hole", "goal"], "ice")

    def _rules(self) -> tuple[str, str]:
        rewards = {
            self._ground[int(outcome.state[0])]: outcome.reward
            for number, row in enumerate(self._table)
            if not self._is_over(number)
            for outcomes in row
            for outcome in outcomes
        }
        hole, step = rewards.get("hole"), rewards.get("ice")
        falling = f"A hole ends the episode{f': {signed(hole)}' if hole else ''}."
        return (
            f"Cross the ice to the goal: {signed(rewards.get('goal', 0))}.",
            f"{falling} A step {costs_or_earns(step)}." if step else falling,
        )

    def pieces(self, state: State) -> list[Piece]:
        *ground, agent = super().pieces(state)
        starts = [cell for cell, letter in enumerate("".join(self.map)) if letter == "S"]
        return [*ground, *(Piece(cell, "start") for cell in starts), agent]


class Cliff(_Walk):
    moves = ("up", "right", "down", "left")

    def _kinds(self, core: Any) -> NDArray[np.str_]:
        kinds = np.where(core._cliff, "cliff", "")
        kinds[-1, -1] = "goal"
        return kinds

    def _rules(self) -> tuple[str, str]:
        return (
            "Walk to the goal. A step costs 1.",
            "The cliff costs 100, and leads back to the start.",
        )


def _decoded(number: float) -> tuple[int, int, int]:
    """The taxi's cell, the passenger's stop or ABOARD, and the destination's stop."""
    return int(number) // 20, int(number) // 4 % 5, int(number) % 4


def _encoded(cell: int, passenger: int, destination: int) -> int:
    return int(cell * 20 + passenger * 4 + destination)


class Taxi(TableWorld):
    """A fickle passenger adds a number to the state: 1 while a change of mind is still to come.

    Gymnasium decides that in secret at the start. Deciding when it would show has the same odds.
    """

    moves = ("down", "up", "right", "left")
    mover = "taxi"
    tools = ("taxi", "passenger", "destination")
    hint = "Click or drag. Put the passenger on the taxi to ride in it."
    rows = columns = SIDE
    categories: tuple[int, ...] = (SIDE, SIDE, len(STOPS) + 1, len(STOPS))

    def __init__(self, factory: Factory, env: Env, adapter: Adapter, limit: int | None) -> None:
        super().__init__(factory, env, adapter, limit)
        core = self._core
        self.feature_ranges = np.array(self.categories) - 1.0
        self.fences = tuple(
            (row * SIDE + column, row * SIDE + column + 1)
            for row in range(SIDE)
            for column in range(SIDE - 1)
            if core.desc[row + 1, 2 * column + 2] == b"|"
        )
        self._fickleness = float(core.fickle_probability) if core.fickle_passenger else 0.0
        if not 0 <= self._fickleness <= 1:
            raise InputError(f"fickle_probability is from 0 to 1, not {self._fickleness:g}.")
        chances = [] if self.deterministic else ["rain can push the taxi to one side"]
        if self._hides_nothing:  # A fork draws the fickle passenger's secret afresh.
            self.traits = self.traits._replace(hidden_draws="none")
        if self._fickleness:
            self.lists_outcomes = self.deterministic = False
            chances.append("the passenger may change destination")
        self.summary = (
            "Take the passenger to the destination: +20.",
            "A step costs 1, and a wrong PICKUP or DROPOFF 10.",
            f"{in_words(chances).capitalize() or 'The taxi cannot cross a fence'}.",
        )

    def _is_over(self, number: int) -> bool:
        _, passenger, destination = _decoded(number)
        return passenger == destination

    def _state(self, number: int) -> State:
        """Away from the stops, a passenger who is aboard has had their chance to change."""
        cell, passenger, _ = _decoded(number)
        undecided = passenger != ABOARD or cell in STOPS
        return (number, int(undecided)) if self._fickleness else (number,)

    def _read(self, core: Any) -> State:
        return self._state(int(core.s))

    def outcomes(self, state: State, action: int) -> Sequence[Outcome]:
        if self._fickleness:
            raise NotImplementedError("Taxi's table leaves out the fickle passenger")
        return super().outcomes(state, action)

    def step(self, state: State, action: Any, rng: np.random.Generator) -> Outcome:
        return self._driven(state, action, rng, lambda: rng.random() < self._fickleness)

    def _driven(
        self, state: State, action: Any, rng: np.random.Generator, changes_mind: Callable[[], bool]
    ) -> Outcome:
        outcome = super().step(state, action, rng)
        if not self._fickleness:
            return outcome
        start, rider, _ = _decoded(state[0])
        cell, passenger, destination = _decoded(outcome.state[0])
        undecided = state[1]
        if undecided and rider == ABOARD and cell != start:
            undecided = 0
            if changes_mind():
                destination = int(rng.choice([n for n in range(len(STOPS)) if n != destination]))
        return outcome._replace(state=(_encoded(cell, passenger, destination), undecided))

    def rollout(self, seed: int, state: State | None = None) -> Rollout:
        return (_FickleRollout if self._fickleness else FieldRollout)(self, seed, state)

    @cached_property
    def _masks(self) -> Bools:
        return np.array([self._core.action_mask(n) for n in range(len(self._table))], dtype=bool)

    def action_masks(self, states: Sequence[State]) -> Bools:
        return self._masks[[int(state[0]) for state in states]]

    def readings(self, state: State) -> tuple[Reading, ...]:
        cell, passenger, destination = _decoded(state[0])
        return (
            Reading("taxi", self._positions([cell])),
            Reading("passenger", (*STOP_NAMES, "aboard")[passenger]),
            Reading("destination", STOP_NAMES[destination]),
        )

    def show_state(self, state: State) -> str:
        """With its number, which is what the agent sees and what `--state` takes."""
        taxi, passenger, destination = (reading.text for reading in self.readings(state))
        parts = f"taxi at {taxi}; passenger {passenger}; destination {destination}"
        return f"state {self.write_state(state)} ({parts})"

    def checked(self, numbers: Sequence[float]) -> State:
        if len(numbers) == len(self.categories):
            parts = zip(numbers, self.categories, FEATURES, strict=True)
            features = [whole_numbers([n], limit, f"The {what}")[0] for n, limit, what in parts]
            numbers = self.from_features(features)
        if not 1 <= len(numbers) <= 1 + bool(self._fickleness):
            raise InputError(
                f"A state of {self.name} is the observation's one number, or four: the "
                f"{in_words(FEATURES)}. This has {len(numbers)}."
            )
        (number,) = whole_numbers(numbers[:1], len(self._table), f"A state of {self.name}")
        cell, _, destination = _decoded(number)
        if self._is_over(number) and cell != STOPS[destination]:
            raise InputError(f"In state {number} the passenger is at the destination already.")
        if len(numbers) == 1:
            return self._state(number)
        return (number, *whole_numbers(numbers[1:], 2, "The fickle passenger's flag"))

    def features(self, state: State) -> Floats:
        cell, passenger, destination = _decoded(state[0])
        return np.array((*divmod(cell, SIDE), passenger, destination), dtype=np.float64)

    def from_features(self, features: Sequence[int]) -> State:
        row, column, passenger, destination = features
        return self._state(_encoded(row * SIDE + column, passenger, destination))

    def realistic(self, state: State) -> bool:
        return not self._is_over(int(state[0]))

    def pieces(self, state: State) -> list[Piece]:
        cell, passenger, destination = _decoded(state[0])
        stops = [*(Piece(stop, "stop") for stop in STOPS), Piece(STOPS[destination], "destination")]
        # A passenger who waits is under the taxi, and one who rides is over it.
        if passenger == ABOARD:
            return [*stops, Piece(cell, "taxi"), Piece(cell, "passenger")]
        return [*stops, Piece(STOPS[passenger], "passenger"), Piece(cell, "taxi")]

    def place(self, state: State, tool: str, cell: int, origin: int | None = None) -> State:
        taxi, passenger, destination = _decoded(state[0])
        if tool not in self.tools:
            raise InputError(f"The {tool} is part of the map, and cannot be moved.")
        if tool == "taxi" or (tool == "passenger" and passenger == ABOARD and cell not in STOPS):
            taxi = cell
        elif tool == "passenger" and cell == taxi and passenger != ABOARD:
            passenger = ABOARD
        elif cell not in STOPS:
            also = ", or in the taxi" if tool == "passenger" else ""
            raise InputError(f"The {tool} must be at one of the four stops{also}.")
        elif tool == "passenger":
            passenger = STOPS.index(cell)
        else:
            destination = STOPS.index(cell)
        if passenger == destination:
            raise InputError("The passenger would be at the destination already.")
        return self._state(_encoded(taxi, passenger, destination))

    def changed_cells(self, before: State, after: State) -> set[int]:
        (_, was, _), (cell, now, _) = _decoded(before[0]), _decoded(after[0])
        boarded_or_left = {cell} if (was == ABOARD) != (now == ABOARD) else set()
        return super().changed_cells(before, after) | boarded_or_left

    def describe_change(self, before: State, after: State) -> str:
        (start, rider, goal), (cell, passenger, destination) = map(_decoded, (before[0], after[0]))
        clauses = [self._clause("taxi", 1, [start], [cell])] if cell != start else []
        if passenger != rider:
            where = "aboard" if passenger == ABOARD else f"at the {STOP_NAMES[passenger]} stop"
            clauses.append(f"the passenger were {where}")
        if destination != goal:
            clauses.append(f"the destination were the {STOP_NAMES[destination]} stop")
        return in_words(clauses) or "nothing changed"


class _FickleRollout(FieldRollout):
    """Keeps the secret that Gymnasium draws at the reset: whether the passenger will change."""

    _world: Taxi

    def __init__(self, world: Taxi, seed: int, state: State | None) -> None:
        with world._lock:
            super().__init__(world, seed, state)
            self._will_change = bool(world._core.fickle_step)

    def fork(self, luck: int | None = None) -> Self:
        twin = super().fork(luck)
        if luck is not None:
            twin._will_change = twin._rng.random() < self._world._fickleness
        return twin

    def _outcome(self, action: Action) -> Outcome:
        self.drew, action = True, self._world._actions.checked(action)
        return self._world._driven(self._state, action, self._rng, lambda: self._will_change)


class Blackjack(Adapter):
    actions = ("STICK", "HIT")
    observations = ("hand", "dealer shows", "usable ace")
    endings = MappingProxyType({"won": True, "drew": True, "lost": False})
    hidden_draws: HiddenDraws = "none"
    reads_core = True

    def __init__(self, env: Env) -> None:
        super().__init__(env)
        self._is_bare = self.is_library and not wrappers(env)
        may_show_more = user_classes(env) and env.observation_space != self.core.observation_space
        if self.is_library and not may_show_more:
            self.redraw = _deal_the_hidden_card
        else:
            self.hidden_draws = "unknown"

    def summary(self, time_limit: int | None) -> tuple[str, ...]:
        natural = self.core.natural and not self.core.sab
        return (
            "Get nearer to 21 than the dealer, without going over.",
            f"A win earns 1{', or 1.5 with a natural' * natural}, and a loss costs 1.",
            "The dealer draws to 17. An ace counts 1 or 11.",
        )

    def ending(self, core: Any, reward: float) -> str:
        return "won" if reward > 0 else "lost" if reward < 0 else "drew"

    def fingerprint(self, run: Run) -> bytes | None:
        """Hands with the same sum play alike, whatever their cards and suits."""
        natural = sorted(run.core.player) == [1, 10]
        return repr((natural, run.core.dealer)).encode() if self._is_bare else None

    def readings(self, core: Any, numbers: Floats) -> tuple[Reading, ...] | None:
        if not self.is_library:
            return None
        total, dealer, usable_ace = core._get_obs()
        cards = " + ".join(map(_card, core.player))
        texts = (f"{total} ({cards})", _card(dealer), "yes" if usable_ace else "no")
        return tuple(map(Reading, self.observations, texts))

    def clause(self, reading: Reading) -> str | None:
        clauses = {
            "hand": f"the hand were {reading.text}",
            "dealer shows": f"the dealer showed {reading.text}",
            "usable ace": f"it held {'a' if reading.text == 'yes' else 'no'} usable ace",
        }
        return clauses.get(reading.name)


def _deal_the_hidden_card(core: Any, draw: int) -> None:
    """From a stream of its own, so that a draw deals the other cards as it always has."""
    core.dealer[1] = min(10, 1 + random.Random(draw).randrange(13))


def _card(value: Any) -> str:
    return "A" if value == 1 else str(value)
