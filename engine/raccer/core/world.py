"""A world is a function of (state, action, random generator)."""

import functools
import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from itertools import groupby
from types import FunctionType, MappingProxyType
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from raccer.core.arrays import Bools, Floats
from raccer.core.choices import Action, Actions, Choices, index_of
from raccer.core.english import counted, in_words
from raccer.core.errors import InputError
from raccer.core.goals import Endings
from raccer.core.rollouts import CUT_OFF, ENDED_UNNAMED, MOST_STEPS, TIME_LIMIT, Rollout

State = tuple[float, ...]
"""The numbers that identify a state, as they are typed and saved."""


Numbers = tuple[int | float, ...]
"""A State, spelt so that whole numbers stay whole through JSON."""


class EpisodeState(tuple[float, ...]):
    """A state that was taken from an episode. It keeps its clock, and the agent's memory."""

    seed: int
    step: int
    agent: str
    """The checksum of the agent whose memory this is."""
    memory: Any

    def __new__(
        cls, numbers: State = (), seed: int = 0, step: int = 0, agent: str = "", memory: Any = None
    ) -> Self:
        state = super().__new__(cls, numbers)
        state.seed, state.step, state.agent, state.memory = seed, step, agent, memory
        return state


class Inputs:
    """The named parts of an observation. A world that packs them decodes them in a subclass."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = tuple(names)

    def read(self, observation: NDArray[Any], /) -> Floats:
        return np.ravel(observation)[: len(self.names)].astype(np.float64)

    def changed(
        self, observation: NDArray[Any], /, index: int, value: float
    ) -> NDArray[Any] | None:
        """With one input set to a value, or None if no observation says that."""
        other = np.array(observation)
        other.flat[index] = value
        return other

    def text(self, index: int, value: float) -> str:
        """A value as people read it."""
        return f"{value:.3g}".replace("-", "−")


class Outcome(NamedTuple):
    state: State
    reward: float
    ended: bool
    probability: float = 1.0


class Reading(NamedTuple):
    """One part of what the agent sees, as people read it."""

    name: str
    text: str


def _flat(observation: NDArray[Any]) -> Floats:
    return np.ravel(observation).astype(np.float64)


class Spaces(NamedTuple):
    """What an agent that was trained in a Gymnasium environment needs to know of it."""

    observation: Any = None
    """Gymnasium's space. `observe` flattens a Dict or a Tuple in its order."""
    categories: tuple[int, ...] | None = None
    """How many values each number of an observation takes, in a Discrete or MultiDiscrete space."""
    flat: Callable[[NDArray[Any]], Floats] = _flat
    """A row of `observe` as people type it: flat, and with no part one-hot."""
    names: tuple[str, ...] = ()
    """A name for each of those numbers, where they are not the state's own."""
    first_action: int = 0
    """What the environment calls our action 0."""
    is_normalised: bool = False
    """Whether the world applies VecNormalize statistics itself, so that the agent must not."""


HiddenDraws = Literal["none", "kept", "unknown"]
"""Whether a fork under other luck keeps earlier draws that the agent has not seen."""


class Traits(NamedTuple):
    """What we know of a kind of world beyond its rules. It tunes the searches and the reviews."""

    samples_per_action: int = 20
    runs_per_sequence: int = 10
    """Runs that estimate a sequence's scores, unless `simulations` says otherwise."""
    step_cost: int = 1
    """Roughly, in steps of the lander. A review scales its counts by it."""
    survival: bool = False
    """Whether the task is to keep going, so that a review's default goal is to last."""
    hidden_draws: HiddenDraws = "unknown"


class WorldError(InputError):
    """The world's own code failed, so the agent is not to blame."""


def failure(world: str, method: str, error: BaseException) -> WorldError:
    cause = f"{type(error).__name__}: {str(error)[:300]}"
    return WorldError(f"The method {method} of {world} fails. {cause}")


def _naming_failures(name: str, method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def guarded(self: "World", *arguments: Any, **named: Any) -> Any:
        try:
            return method(self, *arguments, **named)
        except (InputError, NotImplementedError):
            raise
        except Exception as error:
            raise failure(getattr(self, "name", type(self).__name__), name, error) from error

    return guarded


_GUARDED = (
    *("start", "step", "step_many", "checked", "outcomes", "ending", "action_masks", "identity"),
    *("observe", "features", "from_features", "realistic", "picture", "readings"),
    *("describe_change", "write_state", "show_state", "rollout"),
)


class World(ABC):
    """Subclass it with `start`, `step` and `checked`. The manual's "Write a world" has the rest."""

    name: str
    action_names: tuple[str, ...]
    field_names: tuple[str, ...] = ()
    """A name for each number of a state, where a user can sensibly type them."""
    time_limit: int | None = None
    """The most steps in an episode, if the world declares that."""
    lists_outcomes = False
    """Whether `outcomes` gives every outcome of an action, so that scores can be exact."""
    deterministic = False
    """Declared, never inferred: no step draws a random number."""
    feature_ranges: Floats | None = None
    """The scale of each feature for proximity, or None where distance has no meaning."""
    categories: tuple[int, ...] | None = None
    """How many values each feature takes, if all are categories. Learned methods need them."""
    endings: Endings = MappingProxyType({ENDED_UNNAMED: None, TIME_LIMIT: None})
    summary: tuple[str, ...] = ()
    """The rules of the game, in up to three short sentences."""

    # Loading and the adapters set these.
    arguments: Mapping[str, Any] = MappingProxyType({})
    """With `name`, all that `load_world` needs to make this world again. JSON values only."""
    fingerprint = ""
    """Changes when the user's files that define it do. Empty for a world of ours."""
    notes: tuple[str, ...] = ()
    """What had to be assumed to load it, in sentences for the user."""
    setback = ""
    """What a lost life or point is called, where the episode goes on after one."""
    spaces = Spaces()
    traits = Traits()

    def __init_subclass__(cls, **options: Any) -> None:
        """An error in a user's world says which of its methods failed."""
        super().__init_subclass__(**options)
        if not cls.__module__.startswith("raccer."):
            for name in _GUARDED:
                if isinstance(method := vars(cls).get(name), FunctionType):
                    setattr(cls, name, _naming_failures(name, method))

    @property
    def choices(self) -> Choices:
        """Their names are `action_names`."""
        return Actions(tuple(self.action_names))

    @functools.cached_property
    def inputs(self) -> Inputs:
        """An image has none."""
        first = self.rollout(0).observation
        count = 0 if is_image(first) else len(self.spaces.flat(first))
        names = self.spaces.names or self.field_names
        return Inputs(names if len(names) == count else [f"input {n}" for n in range(count)])

    @property
    def horizon(self) -> int:
        """No episode is played for longer."""
        return self.time_limit or MOST_STEPS

    @property
    def timeout(self) -> str:
        """The ending of an episode that reaches the horizon."""
        return TIME_LIMIT if self.time_limit else CUT_OFF

    @property
    def possible_endings(self) -> dict[str, bool | None]:
        """`endings`, in which being cut off counts as the time limit would, and a setback."""
        endings = dict(self.endings)
        if not self.time_limit and TIME_LIMIT in endings:
            endings[CUT_OFF] = endings[TIME_LIMIT]
        return endings | ({self.setback: False} if self.setback else {})

    @abstractmethod
    def start(self, rng: np.random.Generator) -> State:
        """Draw the first state of an episode."""

    @abstractmethod
    def step(self, state: State, action: Any, rng: np.random.Generator) -> Outcome:
        """Draw one outcome of an `Action`, with all randomness from `rng`, in any thread."""

    @abstractmethod
    def checked(self, numbers: Sequence[float]) -> State:
        """The legal state that these finite numbers stand for, or an InputError with the reason."""

    def outcomes(self, state: State, action: int) -> Sequence[Outcome]:
        raise NotImplementedError(f"{self.name} does not list its transitions")

    def step_many(
        self, states: Sequence[State], actions: Sequence[Action], rng: np.random.Generator
    ) -> list[Outcome]:
        """`step` for each pair of a state and an action. A world may do it faster in one go."""
        return [self.step(state, a, rng) for state, a in zip(states, actions, strict=True)]

    def ending(self, outcome: Outcome) -> str:
        """Which of `endings` it is, for an outcome that ended the episode."""
        return ENDED_UNNAMED

    def rollout(self, seed: int, state: State | None = None) -> Rollout:
        """The episode of a seed, or one that begins in `state` with the seed for its draws."""
        return SteppedRollout(self, seed, state)

    def history(self, state: State) -> tuple[int, Sequence[Action]] | None:
        """The seed and the actions that a state stands for, in a world that is replayed."""
        return None

    def action_masks(self, states: Sequence[State]) -> Bools | None:
        """(states, actions): what the world allows, if it says."""
        return None

    def readings(self, state: State) -> tuple[Reading, ...]:
        """What the agent sees, by name. Every state gives the same names. Empty for an image."""
        names = self.field_names if len(self.field_names) == len(state) else range(len(state))
        return tuple(Reading(str(n), f"{value:.4g}") for n, value in zip(names, state, strict=True))

    def identity(self, state: State) -> Hashable:
        """Equal for two states exactly when they are the same situation."""
        return state

    def observe(self, states: Sequence[State]) -> NDArray[Any]:
        """What the agent sees, one row for each state."""
        return np.array(states, dtype=np.float64)

    def features(self, state: State) -> Floats:
        """What proximity, sparsity and the learned methods work on."""
        return np.array(state, dtype=np.float64)

    def from_features(self, features: Sequence[int]) -> State:
        """The state with these categories, realistic or not."""
        return tuple(features)

    def realistic(self, state: State) -> bool | None:
        """Whether the rules allow this state, or None where that has no meaning."""
        return None

    def picture(self, state: State) -> NDArray[np.uint8] | None:
        """An RGB image (height, width, 3), for a world that is no board."""
        return None

    def describe_change(self, before: State, after: State) -> str:
        """A clause to follow "if", such as "the agent stood 1 up"."""
        changes = [
            f"{name} were {new:.3g}"
            for name, old, new in zip(self.field_names, before, after, strict=False)
            if old != new
        ]
        return in_words(changes) or "it were in this state"

    def read_state(self, given: str | Sequence[float] | float) -> State:
        """A legal state from text, numbers or an array."""
        if isinstance(given, EpisodeState):
            return EpisodeState(self.read_state(tuple(given)), **vars(given))
        try:
            numbers = self.numbers_in(given) if isinstance(given, str) else np.ravel(given)
            values = [float(number) for number in numbers]
        except InputError:
            raise
        except (TypeError, ValueError, OverflowError) as error:
            raise InputError(f"A state of {self.name} is a list of numbers: {error}") from None
        if not all(map(math.isfinite, values)):
            raise InputError("A state's numbers must be finite.")
        return self.checked(values)

    def numbers_in(self, text: str) -> Sequence[float]:
        return [float(word) for word in re.findall(r"[^\s,;\[\]()]+", text.replace("−", "-"))]

    def write_state(self, state: State) -> str:
        """Text that `read_state` reads back."""
        return " ".join(map(str, state))

    def show_state(self, state: State) -> str:
        """One line for people to read, which `read_state` may not take."""
        return self.write_state(state)

    def read_action(self, given: str | int) -> int:
        """An action's index from its name, in any letter case, or its index."""
        return index_of(self.action_names, given, "action")


class SteppedRollout(Rollout):
    """Through `World.step`. Each step has its own generator, so no action shifts later draws."""

    def __init__(self, world: World, seed: int, state: State | None) -> None:
        self._world, self._luck = world, (0, seed)
        self._state = world.start(np.random.default_rng(seed)) if state is None else state

    @property
    def state(self) -> State:
        return self._state

    @property
    def observation(self) -> NDArray[Any]:
        row: NDArray[Any] = self._world.observe([self._state])[0]
        return row

    @property
    def action_mask(self) -> Bools | None:
        masks = self._world.action_masks([self._state])
        return None if masks is None else masks[0]

    @property
    def key(self) -> Hashable:
        return self.steps, self._state

    def _outcome(self, action: Action) -> Outcome:
        rng = np.random.default_rng([*self._luck, self.steps, 1])
        unmoved = None if self.drew or self._world.deterministic else rng.bit_generator.state
        outcome = self._world.step(self._state, action, rng)
        if unmoved is not None:
            self.drew = rng.bit_generator.state != unmoved
        return outcome

    def step(self, action: Action) -> float:
        outcome = self._outcome(action)
        self._state = outcome.state
        self.steps += 1
        self.total += outcome.reward
        if outcome.ended:
            self.ending = self._world.ending(outcome)
        elif self.steps >= self._world.horizon:
            self.ending = self._world.timeout
        return outcome.reward

    def fork(self, luck: int | None = None) -> Self:
        twin = object.__new__(type(self))  # A tenth of the time of copy.copy.
        vars(twin).update(vars(self))
        if luck is not None:
            twin._luck, twin.drew = (1, luck), False
        return twin


def observed_numbers(world: World, state: State) -> tuple[float, ...] | None:
    """What the agent sees, as `--observation` takes it. None for an image."""
    row = world.observe([state])[0]
    numbers = world.spaces.flat(row)
    if not numbers.size or is_image(row):
        return None
    if row.dtype == np.float32:  # The fewest digits that give the same number: 0.1 stays 0.1.
        return tuple(float(str(number)) for number in numbers.astype(np.float32))
    return tuple(int(n) if row.dtype.kind in "biu" else n for n in numbers.tolist())


def describe_state(world: World, state: State) -> str:
    """A sentence on what typed numbers stood for, or "" where they speak for themselves."""
    if (history := world.history(state)) is None:
        return ""
    seed, played = history
    holds = [(action, len(list(same))) for action, same in groupby(played)]
    names = [
        world.action_names[action] + f" ×{count}" * (count > 1)
        for action, count in holds
        if isinstance(action, int)
    ]
    steps = ", ".join(names) if 0 < len(names) <= 6 else counted(len(played), "action")
    then = f", then {steps}" if played else ""
    seen = f" The agent sees {world.show_state(state)}." if world.readings(state) else ""
    return f"This state is the reset with seed {seed}{then}.{seen}"


def is_image(observation: NDArray[Any]) -> bool:
    return observation.ndim >= 3 and observation.dtype == np.uint8


def whole_numbers(numbers: Sequence[float], limit: int, what: str) -> tuple[int, ...]:
    """Check that each number is one of 0 … limit − 1."""
    for number in numbers:
        if number != int(number) or not 0 <= number < limit:
            raise InputError(f"{what} is a whole number from 0 to {limit - 1}, not {number:g}.")
    return tuple(map(int, numbers))
