"""How Stable-Baselines3 sees a world's observations and numbers its actions."""

import base64
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from math import prod
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from raccer.agents.loading import Loading, digest
from raccer.agents.normalisation import Evidence
from raccer.agents.observations import SAME_WORLD, Shape, layout, mismatch_advice, unflattened
from raccer.core.agent import Agent
from raccer.core.arrays import Floats
from raccer.core.english import in_words
from raccer.core.errors import InputError
from raccer.storage.pickles import read_pickle

Parts = dict[str, NDArray[Any]]
"""A batch for each key of a Dict observation. Any other has the one key ""."""


class Space(NamedTuple):
    """One part of an observation, as the model knows it."""

    shape: Shape
    categories: Shape = ()
    """How many values each number takes, if it is made one-hot."""
    is_image: bool = False
    low: NDArray[Any] | None = None
    high: NDArray[Any] | None = None


def unpickled(field: Any) -> Any:
    """A field of a zip's JSON."""
    return None if field is None else read_pickle(base64.b64decode(field[":serialized:"]))


def space_kind(field: Mapping[str, Any]) -> str:
    return str(re.findall(r"\w+", field[":type:"])[-1])


def observation_spaces(space: Any) -> dict[str, Space]:
    """From a live space, or from the attributes of a pickled one."""
    fields = space if isinstance(space, dict) else vars(space)
    if "spaces" in fields:
        return {str(key): observation_spaces(part)[""] for key, part in fields["spaces"].items()}
    shape = tuple(map(int, fields.get("_shape", fields.get("shape")) or ()))
    if "nvec" in fields or ("n" in fields and not shape):
        return {
            "": Space(shape, tuple(np.ravel(fields["nvec" if "nvec" in fields else "n"]).tolist()))
        }
    if "low" not in fields:
        return {"": Space(shape)}
    low, high = np.asarray(fields["low"]), np.asarray(fields["high"])
    is_image = len(shape) == 3 and low.dtype == np.uint8 and not low.any() and (high == 255).all()
    return {"": Space(shape, (), bool(is_image), low, high)}


def splitter(taken: Mapping[str, Space], name: str, loading: Loading) -> Callable[[Any], Parts]:
    """From a world's rows to the batches that the model's own environment gave it."""
    world, space = loading.world, loading.world.observation_space
    if "" in taken:
        convert = _converter(taken[""], loading.shape, world.observation_categories)
        if convert is None:
            given = world.observation_categories
            advice = SAME_WORLD if given else mismatch_advice(taken[""].shape, loading)
            raise InputError(
                f"{name} takes {_described(taken[''].shape, taken[''].categories)}, and "
                f"{world.name} gives {_described(loading.shape, given)}. {advice}"
            )
        return lambda rows: {"": convert(rows)}
    if not (isinstance(space, spaces.Dict) and space.is_np_flattenable) or (
        set(taken) != set(space.spaces)
    ):
        raise InputError(
            f"{name} takes a Dict of {in_words(list(taken)[:10])}, which {world.name} does not "
            f"give. {SAME_WORLD}"
        )
    converters = {}
    for key, part in observation_spaces(space).items():
        if (found := _converter(taken[key], part.shape, part.categories or None)) is None:
            raise InputError(
                f"For {key}, {name} takes {_described(taken[key].shape, taken[key].categories)}, "
                f"and {world.name} gives {_described(part.shape, part.categories)}. {SAME_WORLD}"
            )
        converters[key] = found

    def split(rows: NDArray[Any]) -> Parts:
        parts = unflattened(space, rows)
        return {key: converters[key](parts[key]) for key in taken}

    return split


def _converter(taken: Space, shape: Shape, categories: Shape | None) -> Any:
    if taken.categories:
        is_same = categories is None and len(taken.categories) == prod(shape)
        if not (is_same or categories == taken.categories):
            return None
        return lambda rows: rows.reshape(len(rows), *taken.shape)
    return layout(taken.shape, shape)


def _described(shape: Shape, categories: Shape | None) -> str:
    if categories:
        return f"one of {' × '.join(map(str, categories))} observations"
    return f"observations of shape {shape}"


def evidence_in(
    original: Any, last: Any, taken: Mapping[str, Space], is_off_policy: bool, is_trained: bool
) -> Evidence:
    """From a model's `_last_original_obs` and `_last_obs`.

    PPO and A2C keep an original observation only under VecNormalize. DQN always keeps one: the
    last observation before it was normalised, or else the one before the last.
    """
    if original is None:
        return Evidence(False if is_trained else None)
    before, after = (
        {
            key: np.asarray(v, np.float64)
            for key, v in (x if isinstance(x, dict) else {"": x}).items()
        }
        for x in (original, {} if last is None else last)
    )
    frame = {key: part.shape[1:] for key, part in before.items()}
    if not is_off_policy:
        return Evidence(True, frame=frame)
    if frame != {key: part.shape[1:] for key, part in after.items()}:
        return Evidence(None, frame=frame)
    has_left = any(
        _is_within(before[key], space) and not _is_within(after[key], space)
        for key, space in taken.items()
    )
    return Evidence(has_left or None, before, after, frame)


def _is_within(batch: Floats, space: Space) -> bool:
    if space.low is None or space.high is None or batch.shape[1:] != space.shape:
        return True
    return bool(((space.low <= batch) & (batch <= space.high)).all())


def check_actions(kind: str, count: Any, name: str, loading: Loading) -> None:
    if kind != "Discrete":
        what = "continuous" if kind == "Box" else kind
        raise InputError(f"{name} has {what} actions. Only Discrete ones are handled.")
    if int(count) != loading.actions:
        raise InputError(
            f"{name} has {count} actions and {loading.world.name} has {loading.actions}. Choose "
            "the world that it was trained on."
        )


def with_actions_as_sent(agent: Agent, start: int, loading: Loading) -> Agent:
    """The library sends its index as the action, even if the space's `start` is not 0."""
    if start == 0 or start != loading.world.first_action:
        return agent
    indices = np.arange(loading.actions) + start
    is_sent, unshifted = (indices >= 0) & (indices < loading.actions), agent.policy
    if not is_sent.any():
        raise InputError(f"{agent.name} sends 0 to {loading.actions - 1}, and none is an action.")

    def policy(observations: NDArray[Any]) -> Floats:
        return np.where(is_sent, unshifted(observations)[:, indices % len(indices)], -np.inf)

    never = in_words([loading.world.action_names[a] for a in np.flatnonzero(~is_sent)])
    note = (
        f"The actions start at {start}, but Stable-Baselines3 sends 0 to {loading.actions - 1} "
        f"unshifted. So the agent never plays {never}, and where it would send a number that is no "
        "action, it plays its best that is one."
    )
    checksum = digest(agent.checksum, f"start {start}")
    return replace(agent, policy=policy, checksum=checksum, notes=(*agent.notes, note))


def with_masks(agent: Agent, loading: Loading) -> Agent:
    """MaskablePPO is evaluated with the environment's `action_masks()`."""
    notes = agent.notes
    if loading.ask("action_masks", loading.states[:1]) is None:
        notes += (
            f"{agent.name} was trained with action masks, and {loading.world.name} has no method "
            "action_masks, so every action is allowed.",
        )
    return replace(agent, obeys_masks=True, notes=notes)
