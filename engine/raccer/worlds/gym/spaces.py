"""Gymnasium's spaces as rows for agents, numbers for states, and names for people."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from enum import Enum, EnumMeta
from math import inf, prod
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from raccer.core.arrays import Bools, Floats
from raccer.core.choices import Action, Actions, Choices, Parts, Pushes
from raccer.core.english import counted
from raccer.core.errors import InputError
from raccer.core.world import Inputs, whole_numbers
from raccer.worlds.gym.layers import Env, offered, own_globals, parts, user_classes, wrappers

MAX_ACTIONS = 1_000
MAX_FEATURES = 1_024
"""More numbers than this are treated as an image."""
UNBOUNDED = 1e30
"""Environments write "no bound" as infinity or as the largest float32."""
UNNAMED = "observation"
ACTION_NAMES = "action_names"
OBSERVATION_NAMES = "observation_names"
"""The arguments by which a user gives names."""
ACTION_ATTRIBUTES = (
    *("get_action_meanings", ACTION_NAMES, "action_meanings", "action_labels", "actions"),
    *("ACTION_NAMES", "ACTION_MEANINGS", "ACTIONS", "Actions", "Action"),
)
OBSERVATION_ATTRIBUTES = (OBSERVATION_NAMES, "feature_names", "state_names", "OBSERVATION_NAMES")
SAME_MEANING = ("StickyAction", "StochasticActionWrapper", "ClipAction", "RescaleAction")
"""These wrappers change an action, and leave each action or dimension its name."""
MAX_NAME = 40


class ActionLayout:
    """Our actions count from 0 and are flat, whatever the space's start and shape."""

    def __init__(self, name: str, space: Any) -> None:
        self._name, self._space = name, space
        self.is_discrete = isinstance(space, spaces.Discrete)
        self.sizes: tuple[int, ...] = ()
        """How many values each part takes. Empty in a Box."""
        if self.is_discrete:
            self.sizes = (int(space.n),)
        elif isinstance(space, spaces.MultiDiscrete):
            self.sizes = tuple(space.nvec.ravel().tolist())
        elif isinstance(space, spaces.MultiBinary):
            self.sizes = (2,) * prod(space.shape)
        elif not isinstance(space, spaces.Box):
            raise InputError(
                f"The actions of {name} are a {type(space).__name__}. They must be Discrete, "
                "MultiDiscrete, MultiBinary or a Box. An ActionWrapper can make them so."
            )
        self.width = len(self.sizes) or prod(space.shape)
        """The numbers in one action."""
        if not 2 <= (count := sum(self.sizes) or 2 * self.width) <= MAX_ACTIONS:
            raise InputError(f"{name} has {count:,} actions, and needs 2 to {MAX_ACTIONS:,}.")
        self.start = int(space.start) if self.is_discrete else getattr(space, "start", 0)
        self._is_whole = space.dtype.kind != "f"

    def choices(self, names: tuple[str, ...]) -> Choices:
        """From a name for each action or, where an action has several parts, for each part."""
        if self.is_discrete:
            return Actions(names)
        if self.sizes:
            return Parts(names, self.sizes)
        low, high = (
            tuple(bound if abs(bound) < UNBOUNDED else None for bound in map(float, bounds.flat))
            for bounds in (self._space.low, self._space.high)
        )
        bounds = zip(low, high, strict=True)
        halves = (1.0 if a is None or b is None or a == b else (b - a) / 2 for a, b in bounds)
        return Pushes(names, low, high, tuple(halves))

    def checked(self, action: Any) -> Action:
        try:
            if self.is_discrete:
                if 0 <= action < self.sizes[0] and action == int(action):
                    return int(action)
                return whole_numbers([action], self.sizes[0], f"An action of {self._name}")[0]
            numbers = tuple(map(float, action if type(action) is tuple else np.ravel(action)))
        except InputError:
            raise
        except (TypeError, ValueError, OverflowError):
            raise InputError(f"{str(action)[:80]} is no action of {self._name}.") from None
        if len(numbers) != self.width:
            raise InputError(
                f"An action of {self._name} has {counted(self.width, 'number')}, "
                f"not {len(numbers)}."
            )
        if not sum(map(abs, numbers)) < UNBOUNDED:
            raise InputError(f"An action of {self._name} must be finite, unlike {list(numbers)}.")
        if not self.sizes:
            return numbers
        return tuple(
            whole_numbers([number], size, f"Part {part} of an action of {self._name}")[0]
            for part, (number, size) in enumerate(zip(numbers, self.sizes, strict=True))
        )

    def given(self, action: Action) -> Any:
        """A checked action, as the environment takes it."""
        if isinstance(action, int):
            return self.start + action
        space = self._space
        if self._is_whole:
            return (np.rint(action).reshape(space.shape) + self.start).astype(space.dtype)
        return np.array(action, space.dtype).reshape(space.shape)

    def mask(self, offer: Any) -> Bools | None:
        """The masks of all parts side by side, or None if this is no mask for these actions."""
        with suppress(TypeError, ValueError):
            flat = offer if isinstance(offer, np.ndarray) else np.hstack(offer)
            if self.sizes and flat.size == sum(self.sizes):
                return np.ravel(flat).astype(bool)
        return None

    def random(self, rng: np.random.Generator, mask: Bools | None = None) -> Action:
        if not self.sizes:
            low, high = np.ravel(self._space.low), np.ravel(self._space.high)
            near = np.clip(0.0, low, high)
            low, high = (
                np.where(abs(low) < UNBOUNDED, low, near - 1),
                np.where(abs(high) < UNBOUNDED, high, near + 1),
            )
            return tuple(rng.uniform(low, high).tolist())
        allowed = np.ones(sum(self.sizes), dtype=bool) if mask is None else mask
        options = [part.nonzero()[0] for part in np.split(allowed, np.cumsum(self.sizes)[:-1])]
        values = [int(each[rng.integers(len(each))]) if len(each) else 0 for each in options]
        return values[0] if self.is_discrete else tuple(values)


class Field(NamedTuple):
    """One space inside a Dict or a Tuple, or the whole space."""

    names: list[str]
    widths: Sequence[float]
    values: Sequence[range] = ()
    """Those that each number can take, in a space that Gymnasium flattens to one-hot."""


class Layout(Inputs):
    """Between an observation, its row for an agent, and its named numbers."""

    def __init__(self, space: spaces.Space[Any], is_flattened: bool = False) -> None:
        """With `is_flattened`, a wrapper has applied Gymnasium's `flatten` to the space."""
        keys = set(space.spaces) if isinstance(space, spaces.Dict) else set()
        self._sees_grid = {"image", "mission"} <= keys  # MiniGrid's mission is text.
        self.space = space["image"] if isinstance(space, spaces.Dict) and self._sees_grid else space
        self.categories = _categories(space)
        nested = isinstance(self.space, spaces.Dict | spaces.Tuple)
        self._flattens = is_flattened or (nested and not self.categories)
        found = list(_fields(self.space, ""))
        self.is_image = None in found
        fields = [] if self.is_image else [field for field in found if field]
        super().__init__([name for field in fields for name in field.names])
        self.widths = np.array([width for field in fields for width in field.widths], dtype=float)
        """The distance between each feature's bounds."""
        self._values = [each for f in fields for each in f.values or [range(0)] * len(f.names)]
        lengths = [len(each) if each and self._flattens else 1 for each in self._values]
        self._starts = np.cumsum([0, *lengths]).tolist()
        self._one_hot = [
            (n, each) for n, each in enumerate(self._values) if each and self._flattens
        ]

    def row(self, observation: Any) -> NDArray[Any]:
        if self._sees_grid and isinstance(observation, Mapping):
            observation = observation["image"]
        elif self._flattens:
            observation = spaces.flatten(self.space, observation)
        return np.array(observation)

    def read(self, row: NDArray[Any]) -> Floats:
        """The row as it is typed: a number for each name, and none for an image."""
        if self.is_image:
            return np.zeros(0)
        flat = np.ravel(row).astype(np.float64)
        if not self._one_hot:
            return flat
        numbers: Floats = flat[self._starts[:-1]]
        for index, values in self._one_hot:
            numbers[index] = values[flat[self._starts[index] : self._starts[index + 1]].argmax()]
        return numbers

    def changed(self, row: NDArray[Any], index: int, value: float) -> NDArray[Any] | None:
        values, other, start = self._values[index], np.array(row), self._starts[index]
        if values and value not in values:
            return None
        if values and self._flattens:
            other.flat[start : start + len(values)] = np.equal(values, value)
        else:
            other.flat[start] = value
        return other


def _fields(space: spaces.Space[Any], name: str) -> Iterator[Field | None]:
    """None for a part that has no readable numbers."""
    if isinstance(space, spaces.Dict):
        for key, part in space.spaces.items():
            yield from _fields(part, f"{name} {key}".strip())
    elif isinstance(space, spaces.Tuple):
        for place, part in enumerate(space.spaces):
            yield from _fields(part, f"{name or UNNAMED}[{place}]")
    elif isinstance(space, spaces.Discrete):
        yield Field(
            [name or UNNAMED], [int(space.n) - 1], [range(space.start, space.start + space.n)]
        )
    elif space.shape is None or prod(space.shape) > MAX_FEATURES or _is_picture(space):
        yield None
    else:
        label = name or UNNAMED
        indices = [", ".join(map(str, index)) for index in np.ndindex(space.shape)]
        names = [f"{label}[{index}]" for index in indices] if len(indices) > 1 else [label]
        if isinstance(space, spaces.MultiDiscrete):
            values = list(map(range, space.start.flat, (space.start + space.nvec).flat))
            yield Field(names, [len(each) - 1 for each in values], values)
        elif isinstance(space, spaces.Box):
            yield Field(names, (space.high.astype(np.float64) - space.low).ravel().tolist())
        else:
            yield Field(names, [1 if isinstance(space, spaces.MultiBinary) else inf] * len(names))


def _is_picture(space: spaces.Space[Any]) -> bool:
    return len(space.shape or ()) >= 3 and space.dtype == np.uint8


def _categories(space: spaces.Space[Any]) -> tuple[int, ...] | None:
    if isinstance(space, spaces.MultiDiscrete) and not space.start.any():
        return tuple(space.nvec.ravel().tolist())
    parts = space.spaces if isinstance(space, spaces.Tuple) else (space,)
    sizes = [int(part.n) for part in parts if isinstance(part, spaces.Discrete) and not part.start]
    return tuple(sizes) if len(sizes) == len(parts) else None


def written(number: float) -> str:
    return str(int(number)) if number.is_integer() and abs(number) < 1e15 else f"{number:.4g}"


def action_names(env: Env, layout: ActionLayout, known: Sequence[str]) -> tuple[str, ...]:
    """Of each action or, where an action has several parts, of each part."""
    numbers = range(layout.width)
    if layout.is_discrete:
        numbers = range(layout.start, layout.start + layout.sizes[0])
    for offer in _action_offers(env, known):
        with suppress(Exception):  # An attribute of that name may be anything.
            if _are_names(names := _in_order(offer, numbers), len(numbers)):
                return names
    return tuple(map(str, range(len(numbers))))


def _action_offers(env: Env, known: Sequence[str]) -> Iterator[Any]:
    """From the outside in, as far as the first wrapper that gives actions another meaning."""
    for part in parts(env):
        for attribute in ACTION_ATTRIBUTES:
            yield getattr(part, attribute, None)
        remaps = isinstance(part, gymnasium.ActionWrapper) or vars(part).get("_action_space")
        if remaps and type(part).__name__ not in SAME_MEANING:
            return
    yield env.unwrapped.metadata.get(ACTION_NAMES)
    yield known
    for kind in user_classes(env):
        beside = own_globals(kind)
        if sum(_is_task_of(kind.__module__, value) for value in beside.values()) == 1:
            yield from (beside.get(name) for name in ACTION_ATTRIBUTES)


def _is_task_of(module: str, value: Any) -> bool:
    """Names that stand beside several environments may be those of any of them."""
    is_own = isinstance(value, type) and value.__module__ == module
    return (
        is_own
        and hasattr(value, "step")
        and not issubclass(value, gymnasium.Wrapper)
        and all(base.__module__ != module for base in value.__bases__)
    )


def _in_order(offer: Any, numbers: range) -> tuple[Any, ...]:
    if isinstance(offer, EnumMeta):
        members: list[Any] = list(offer)
        # MiniGrid offers more than some of its tasks allow.
        by_value = {m.value: m.name.upper() for m in members if isinstance(m.value, int)}
        offer = by_value if by_value.keys() >= set(numbers) else members
    elif callable(offer):
        offer = offer()
    if isinstance(offer, Mapping):
        if numbers[0] in offer:
            offer = [offer[number] for number in numbers]
        elif all(isinstance(value, int) for value in offer.values()):
            by_value = {value: name for name, value in offer.items()}
            offer = [by_value[number] for number in numbers]
    listed = () if isinstance(offer, str | set) else offer
    return tuple(name.name.upper() if isinstance(name, Enum) else name for name in listed)


def _are_names(names: tuple[Any, ...], count: int) -> bool:
    """A name is never a number, because an action stays known by its own."""
    usable = all(isinstance(name, str) and name.strip() and not name.isdigit() for name in names)
    return usable and len(names) == len({name.casefold() for name in names}) == count


def observation_names(env: Env, layout: Layout, known: Sequence[str]) -> tuple[str, ...]:
    offers = [offered(env, attribute) for attribute in OBSERVATION_ATTRIBUTES]
    offers += [env.unwrapped.metadata.get(OBSERVATION_NAMES), known]
    for offer in offers:
        if isinstance(offer, list | tuple):
            names = tuple(offer)
            for wrapper in reversed(wrappers(env)):
                names = _wrapped(names, wrapper)
            if _are_names(names, len(layout.names)):
                return names
    return layout.names


def _wrapped(names: tuple[str, ...], wrapper: Any) -> tuple[str, ...]:
    if type(wrapper).__name__ in ("FrameStackObservation", "StackedFrames"):
        ages = reversed(range(wrapper.stack_size))
        return tuple(f"{name} (t−{age})" if age else name for age in ages for name in names)
    added = {"TimeAwareObservation": ("time",), "TimeFeatureWrapper": ("time left",)}
    return (*names, *added.get(type(wrapper).__name__, ()))


def given_names(given: Any, count: int, argument: str) -> tuple[str, ...]:
    """From a list, or from text with commas or else spaces between the names."""
    if not isinstance(given, list | tuple):
        given = str(given).strip("[]()").split("," if "," in str(given) else None)
    names = tuple(str(name).strip() for name in given)
    if len(names) != count:
        raise InputError(f"{argument} needs {count} names, separated by commas, not {len(names)}.")
    renamed = tuple(name for place, name in enumerate(names) if name != str(place))
    if not _are_names(renamed, len(renamed)) or max(map(len, names), default=0) > MAX_NAME:
        raise InputError(
            f"The names in {argument} must differ, have 1 to {MAX_NAME} letters, and not be "
            "numbers."
        )
    return names
