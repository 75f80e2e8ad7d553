"""Names for actions and for the numbers of an observation, from wherever they are offered."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from enum import Enum, EnumMeta
from typing import Any

import gymnasium

from raccer.core.errors import InputError
from raccer.worlds.gym.layers import Env, offered, parts, user_classes, wrappers
from raccer.worlds.gym.spaces import Layout
from raccer.worlds.gym.tasks import task_of

ACTION_NAMES = "action_names"
OBSERVATION_NAMES = "observation_names"
"""The arguments by which a user gives names."""
ACTION_ATTRIBUTES = (
    *("get_action_meanings", ACTION_NAMES, "action_meanings", "action_labels", "actions"),
    *("ACTION_NAMES", "ACTION_MEANINGS", "ACTIONS", "Actions", "Action"),
)
OBSERVATION_ATTRIBUTES = (OBSERVATION_NAMES, "feature_names", "state_names", "OBSERVATION_NAMES")
NOISE = ("StickyAction", "StochasticActionWrapper")
"""These wrappers sometimes play another action, and leave each one its meaning."""
MAX_NAME = 40


def action_names(env: Env) -> tuple[str, ...]:
    space: Any = env.action_space
    numbers = range(int(space.start), int(space.start + space.n))
    for offer in _action_offers(env):
        with suppress(Exception):  # An attribute of that name may be anything.
            if _are_names(names := _in_order(offer, numbers), len(numbers)):
                return names
    return tuple(map(str, range(len(numbers))))


def _action_offers(env: Env) -> Iterator[Any]:
    """From the outside in, as far as the first wrapper that gives actions another meaning."""
    for part in parts(env):
        for attribute in ACTION_ATTRIBUTES:
            yield getattr(part, attribute, None)
        remaps = isinstance(part, gymnasium.ActionWrapper) and type(part).__name__ not in NOISE
        if remaps or vars(part).get("_action_space"):
            return
    core = env.unwrapped
    yield core.metadata.get(ACTION_NAMES)
    yield getattr(getattr(core, "action_type", None), "actions", None)  # highway-env
    yield (task := task_of(core)) and task.actions
    for kind in user_classes(env):
        beside = vars(sys.modules[kind.__module__]) if kind.__module__ in sys.modules else {}
        names_used = {name for m in vars(kind).values() for name in _names_in(m)}
        yield from (beside.get(name) for name in ACTION_ATTRIBUTES if name in names_used)


def _names_in(method: Any) -> tuple[str, ...]:
    return method.__code__.co_names if hasattr(method, "__code__") else ()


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


def observation_names(env: Env, layout: Layout) -> tuple[str, ...]:
    offers = [offered(env, attribute) for attribute in OBSERVATION_ATTRIBUTES]
    offers += [env.unwrapped.metadata.get(OBSERVATION_NAMES)]
    offers += [(task := task_of(env.unwrapped)) and task.observations]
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
    return (*names, "time") if type(wrapper).__name__ == "TimeAwareObservation" else names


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
