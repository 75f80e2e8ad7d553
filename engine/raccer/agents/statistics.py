"""VecNormalize statistics, which Stable-Baselines3 saves apart from the agent."""

import base64
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from raccer.agents.pickles import pickled_numbers, read_pickle
from raccer.core.arrays import Floats
from raccer.core.errors import InputError
from raccer.core.world import World
from raccer.storage.disk import read_bytes

LIMIT_MB = 32


class Statistics(NamedTuple):
    mean: Floats
    deviation: Floats
    clip: float

    def __call__(self, observations: NDArray[Any]) -> Floats:
        scaled: Floats = (observations - self.mean) / self.deviation
        return scaled.clip(-self.clip, self.clip)


def statistics_for(
    path: Path, data: Mapping[str, Any], world: World, on_policy: bool
) -> Statistics | None:
    """Those that the zip was trained with, or None if it was trained without.

    PPO and A2C keep an original observation only under VecNormalize. DQN always keeps one: the
    last observation before it was normalised, or else the one before the last.
    """
    if (plain := _array(data.get("_last_original_obs"))) is None:
        return None
    seen = None if on_policy else _array(data.get("_last_obs"))
    places = _places(path, world)
    present = list(filter(Path.is_file, places))
    for place in present:
        if (found := read_statistics(place)) is None:
            if on_policy:
                return None
        elif found.mean.shape == plain.shape[1:] and (
            seen is None or np.abs(found(plain) - seen).sum() < np.abs(plain - seen).sum()
        ):
            return found
    if not on_policy and (seen is None or not _left_the_space(plain, seen, data)):
        return None
    stranger = f" ({present[0].name} is of another agent)" if present else ""
    raise InputError(
        f"{path.name} was trained under VecNormalize, and its statistics are missing{stranger}. "
        f'Save them beside it: env.save("{places[0].name}").'
    )


def _places(path: Path, world: World) -> list[Path]:
    """By the zip's name, as CheckpointCallback and the RL Zoo name them, then by the usual ones."""
    checkpoint = re.sub(r"_(\d+_steps)$", r"_vecnormalize_\1", path.stem)
    names = [f"{path.stem}_vecnormalize", checkpoint, f"{path.stem}/vecnormalize"]
    names += [f"{world.name}/vecnormalize", "vecnormalize", "vec_normalize"]
    return [path.parent / f"{name}.pkl" for name in names]


def _array(field: Any) -> Floats | None:
    if field is None:
        return None
    return pickled_numbers(read_pickle(base64.b64decode(field[":serialized:"])))


def _left_the_space(plain: Floats, seen: Floats, data: Mapping[str, Any]) -> bool:
    space = read_pickle(base64.b64decode(data["observation_space"][":serialized:"])).state
    if "low" not in space:
        return False
    low, high = pickled_numbers(space["low"]), pickled_numbers(space["high"])
    return bool(((low <= plain) & (plain <= high)).all() and ((seen < low) | (seen > high)).any())


def read_statistics(path: Path) -> Statistics | None:
    """None if only rewards were normalised."""
    content = read_bytes(path, LIMIT_MB)
    try:
        fields = read_pickle(content).state
        if not fields["norm_obs"]:
            return None
        moments = fields["obs_rms"].state
        mean = pickled_numbers(moments["mean"])
        variance = pickled_numbers(moments["var"]) + pickled_numbers(fields["epsilon"])
        clip = float(pickled_numbers(fields["clip_obs"]))
        usable = np.isfinite([mean, variance]).all() and (variance > 0).all() and clip > 0
    except Exception:
        usable = False
    if not usable:
        raise InputError(
            f"{path.name} is damaged, or holds no VecNormalize statistics. Save them again with "
            "env.save(…)."
        )
    return Statistics(mean, np.sqrt(variance), clip)
