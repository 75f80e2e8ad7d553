"""VecNormalize statistics, which Stable-Baselines3 saves apart from the agent."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from raccer.agents.arguments import NO_STATISTICS
from raccer.agents.loading import Loading, digest
from raccer.agents.trials import trial
from raccer.core.agent import Agent
from raccer.core.arrays import Floats
from raccer.core.errors import InputError
from raccer.storage.data_files import refuse_placeholder
from raccer.storage.disk import read_bytes
from raccer.storage.pickles import read_pickle

LIMIT_MB = 32


class Statistics(NamedTuple):
    mean: Floats
    deviation: Floats
    clip: float

    def __call__(self, observations: NDArray[Any]) -> Floats:
        """In the shape given. Statistics of one frame apply to each frame of a stack."""
        frames = observations.reshape(len(observations), -1, self.mean.size)
        scaled = (frames - self.mean.ravel()) / self.deviation.ravel()
        scaled = np.minimum(np.maximum(scaled, -self.clip), self.clip)
        if frames.shape[1] > 1:
            scaled *= frames.any(axis=2, keepdims=True)  # A stack is padded after normalising.
        return np.asarray(scaled.reshape(observations.shape), dtype=np.float64)

    def fits(self, shape: tuple[int, ...]) -> bool:
        is_stack = self.mean.ndim == 1 and shape[-1:] != () and shape[-1] % self.mean.size == 0
        return self.mean.size == prod(shape) or is_stack


ByKey = Mapping[str, Statistics]
"""For each part of a Dict observation that is normalised. Any other has the one key ""."""
Shapes = Mapping[str, tuple[int, ...]]
"""Of the parts of an observation, under the same keys."""


class Evidence(NamedTuple):
    """What a model remembers of its training."""

    is_normalised: bool | None
    """None if it does not show."""
    before: Any = None
    after: Any = None
    """A DQN's last observation before and after normalising, or else its last two observations."""
    frame: Shapes | None = None
    """The shapes that VecNormalize saw, if known."""

    def distance(self, statistics: ByKey | None) -> float:
        """From `after` to `before` under these statistics."""
        parts = statistics or {}
        return sum(
            float(np.abs((parts[k](seen) if k in parts else seen) - self.after[k]).sum())
            for k, seen in self.before.items()
        )


def read_statistics(path: Path) -> ByKey:
    """Empty if only rewards were normalised."""
    refuse_placeholder(path)
    content = read_bytes(path, LIMIT_MB)
    try:
        fields = read_pickle(content)
        if not fields["norm_obs"]:
            return {}
        parts = {"": fields["obs_rms"]} if hasattr(fields["obs_rms"], "name") else fields["obs_rms"]
        return {
            key: _checked(part["mean"], part["var"], fields["epsilon"], fields["clip_obs"])
            for key, part in parts.items()
        }
    except Exception:
        raise InputError(
            f"{path.name} is damaged, or holds no VecNormalize statistics. Save them again with "
            "env.save(…)."
        ) from None


def _checked(mean: NDArray[Any], variance: NDArray[Any], epsilon: float, clip: float) -> Statistics:
    mean, variance = mean.astype(np.float64), variance.astype(np.float64) + float(epsilon)
    if not (
        mean.size and np.isfinite([mean, variance]).all() and (variance > 0).all() and clip > 0
    ):
        raise ValueError("they are unusable")
    return Statistics(mean, np.sqrt(variance), float(clip))


def _fit(statistics: ByKey, shapes: Shapes, frame: Shapes | None = None) -> bool:
    if frame is not None and any(s.mean.shape != frame.get(k) for k, s in statistics.items()):
        return False
    return all(key in shapes and part.fits(shapes[key]) for key, part in statistics.items())


def files_beside(path: Path, world_name: str) -> list[Path]:
    """By the agent's name, as CheckpointCallback and the RL Zoo name them, then the usual ones."""
    checkpoint = re.sub(r"_(\d+_steps)$", r"_vecnormalize_\1", path.stem)
    names = [f"{path.stem}_vecnormalize", *[checkpoint] * (checkpoint != path.stem)]
    names += [f"{path.stem}/vecnormalize", f"{world_name}/vecnormalize"]
    places = [path.parent / f"{name}.pkl" for name in [*names, "vecnormalize", "vec_normalize"]]
    if present := list(dict.fromkeys(filter(os.path.isfile, places))):
        return present
    others = [
        file
        for pattern in ("*.pkl", "*/vecnormalize.pkl")
        for file in path.parent.glob(pattern)
        if re.search(r"vec_?norm", file.name, re.IGNORECASE)
        and not re.search(r"\d_steps$", file.stem)
        and (file.parent == path.parent or re.search(r"-v\d+$", file.parent.name))
    ]
    return others if len(others) == 1 else []


def with_statistics(
    reading: Callable[[ByKey], Agent],
    shapes: Shapes,
    evidence: Evidence,
    path: Path | None,
    loading: Loading,
    is_likely: bool = True,
) -> Agent:
    """The agent with the statistics that it needs, and a note on which.

    `is_likely` says whether to apply those beside it when neither evidence nor play can tell.
    """
    folder, given = path.parent if path else Path.cwd(), loading.arguments.get("statistics")

    def applying(file: Path, statistics: ByKey, remark: str = "") -> Agent:
        label = str(file.relative_to(folder) if path and file.is_relative_to(folder) else file)
        note = f"The VecNormalize statistics in {label} were applied.{remark}"
        if not statistics:
            note = f"{label} normalises only rewards, so no statistics were applied."
        return _noted(reading(statistics), label, note)

    if loading.world.normalises:
        return replace(agent := reading({}), notes=(*agent.notes, _BY_THE_WORLD))
    if given is not None and given.casefold() == NO_STATISTICS:
        return _noted(reading({}), NO_STATISTICS)
    if given is not None:
        file = Path(given).expanduser()
        file = folder / file if os.path.isfile(folder / file) else file.absolute()  # noqa: PTH113
        if not _fit(statistics := read_statistics(file), shapes):
            raise InputError(f"The statistics in {file.name} are for other observations.")
        agent = applying(file, statistics)
        return replace(
            agent, arguments={**agent.arguments, "statistics": agent.options["statistics"]}
        )
    files = files_beside(path, loading.world.name) if path else []
    for file in files if evidence.is_normalised is not False else ():
        statistics = read_statistics(file)
        if not _fit(statistics, shapes, evidence.frame):
            continue
        if evidence.after is not None:
            distance, otherwise = evidence.distance(statistics), evidence.distance(None)
            if distance >= otherwise:
                continue
            if distance < otherwise / 10:
                return applying(file, statistics)
        if evidence.is_normalised:
            return applying(file, statistics)
        if statistics:
            readings = {"with them": reading(statistics), "without them": reading({})}
            chosen, remark = trial(
                readings if is_likely else dict(reversed(readings.items())), loading
            )
            unknown = f" The agent's file does not show whether it needs them. {remark}"
            agent = applying(file, statistics, unknown)
            if chosen == "without them":
                note = f"The VecNormalize statistics in {file.name} were not applied.{unknown}"
                agent = _noted(reading({}), NO_STATISTICS, note)
            settled = {"statistics": agent.options["statistics"]}
            return replace(agent, arguments={**agent.arguments, **settled})
    if evidence.is_normalised:
        raise _missing(path, files)
    notes = [
        f"The VecNormalize statistics in {file.name} were not applied: the agent was not trained "
        "with them."
        for file in files[:1]
    ]
    return _noted(reading({}), NO_STATISTICS, *notes)


_BY_THE_WORLD = "The world applies its own VecNormalize statistics, so the agent applies none."


def _noted(agent: Agent, option: str, *notes: str) -> Agent:
    options = {**agent.options, "statistics": option}
    return replace(agent, notes=(*agent.notes, *notes), options=options)


def _missing(path: Path | None, files: list[Path]) -> InputError:
    if path is None:
        return InputError(
            "This model was trained under VecNormalize, and its statistics are missing. Give "
            'their file as the agent\'s argument statistics, or "none" if only rewards were '
            "normalised."
        )
    stranger = f" ({files[0].name} is of another agent)" if files else ""
    return InputError(
        f"{path.name} was trained under VecNormalize, and its statistics are missing{stranger}. "
        f'Save them beside it: env.save("{path.stem}_vecnormalize.pkl"). Or give --agent-arg '
        f"statistics=FILE, or statistics={NO_STATISTICS} if only rewards were normalised."
    )


def with_statistics_beside(agent: Agent, path: Path, loading: Loading) -> Agent:
    """For a network that was exported from its model, and so remembers nothing of training."""
    network = agent.policy

    def reading(statistics: ByKey) -> Agent:
        if not statistics:
            return agent
        normalised, checksum = statistics[""], digest(agent.checksum, *statistics[""])
        return replace(agent, policy=lambda seen: network(normalised(seen)), checksum=checksum)

    shapes = {"": loading.shape}
    return with_statistics(reading, shapes, Evidence(None), path, loading, is_likely=False)
