"""The statistics that normalised an agent's observations, which its network does not hold."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from math import prod
from pathlib import Path
from time import thread_time
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from raccer.agents.arguments import NO_STATISTICS, Reading
from raccer.agents.loading import Loading, digest, probed, with_inputs
from raccer.core.agent import Agent
from raccer.core.arrays import Floats
from raccer.core.errors import InputError
from raccer.simulate.branches import Simulator
from raccer.storage.data_files import read_data
from raccer.storage.pickles import read_pickle

LIMIT_MB = 32
EPSILON = 1e-8
"""Added to a variance, by every library that we know."""
COMPARED_STEPS, COMPARED_STARTS, COMPARING_SECONDS = 600, 12, 3.0
STEP_MARGIN = 1.5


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


Batches = dict[str, NDArray[Any]]
"""A batch of each part, under the same keys."""


class Evidence(NamedTuple):
    """What a model remembers of its training."""

    is_normalised: bool | None
    """None if it does not show."""
    last: Batches | None = None
    """The last observation that its network was given."""
    before: Batches | None = None
    """In a DQN or a SAC: that one before it was normalised, or else the one a step earlier."""
    frame: Shapes | None = None
    """The shapes that VecNormalize saw, if known."""
    is_beyond_one_step: Callable[[], bool] = lambda: False

    def distance(self, statistics: ByKey, seen: Batches) -> float:
        """From `last` to some raw observations under these statistics."""
        total = 0.0
        for key, part in seen.items():
            last = (self.last or {}).get(key, np.zeros(0))
            given = statistics[key](part) if key in statistics else part
            # In a stack of frames, the newest comes last.
            last = last[..., -given.shape[-1] :] if last.ndim == given.ndim > 1 else last
            total += float(np.abs(given - last).mean()) if last.shape == given.shape else np.inf
        return total


class SavedStatistics(NamedTuple):
    by_key: ByKey
    """Empty if only rewards were normalised."""
    last: Batches
    """The last observation that they saw, before normalising."""


def read_statistics(path: Path) -> SavedStatistics:
    content = read_data(path, LIMIT_MB)
    try:
        fields = read_pickle(content)
        seen = fields.get("old_obs")
        seen = seen if isinstance(seen, dict) else {"": seen}
        last = {
            key: part for key, part in seen.items() if isinstance(part, np.ndarray) and part.size
        }
        if not fields["norm_obs"]:
            return SavedStatistics({}, last)
        parts = {"": fields["obs_rms"]} if hasattr(fields["obs_rms"], "name") else fields["obs_rms"]
        by_key = {
            key: from_variance(part["mean"], part["var"], fields["epsilon"], fields["clip_obs"])
            for key, part in parts.items()
        }
        for key in by_key.keys() & last.keys():
            by_key[key](last[key])
        return SavedStatistics(by_key, last)
    except Exception:
        raise InputError(
            f"{path.name} is damaged, or holds no VecNormalize statistics. Save them again with "
            "env.save(…)."
        ) from None


def from_variance(mean: Any, variance: Any, epsilon: float, clip: float) -> Statistics:
    """Unusable ones raise a ValueError."""
    mean, variance = mean.astype(np.float64), variance.astype(np.float64) + float(epsilon)
    if not (
        mean.size and np.isfinite([mean, variance]).all() and (variance > 0).all() and clip > 0
    ):
        raise ValueError("they are unusable")
    return Statistics(mean, np.sqrt(variance), float(clip))


def live_statistics(wrapper: Any) -> ByKey:
    if not wrapper.norm_obs:
        return {}
    moments = wrapper.obs_rms if isinstance(wrapper.obs_rms, Mapping) else {"": wrapper.obs_rms}
    return {
        key: Statistics(part.mean.copy(), np.sqrt(part.var + wrapper.epsilon), wrapper.clip_obs)
        for key, part in moments.items()
    }


def is_beyond_one_step(
    evidence: Evidence, agent: Agent, split: Callable[[Any], Batches], loading: Loading
) -> bool:
    """Whether a model's two last observations cannot have followed each other in this world.

    Without VecNormalize they are one step of the agent's own play, with some exploration, or the
    second starts an episode. So they are held against such steps, and against such starts.
    """
    if not evidence.before or not evidence.last or "" not in evidence.before:
        return False
    before, last = (batch[""][0].ravel() for batch in (evidence.before, evidence.last))
    if not (last % 1).any():
        return False

    def seen(branch: Any) -> Floats:
        return np.ravel(split(branch.rollout.observation[None])[""]).astype(np.float64)

    simulator = Simulator(loading.world, probed(agent, loading), breaks_ties=False)
    rng = np.random.default_rng(0)
    branch, deadline = simulator.start(0), thread_time() + COMPARING_SECONDS
    if (now := seen(branch)).shape != last.shape:
        return False
    jump, longest = np.abs(last - before), np.zeros(len(last))
    enough = max(1.0, np.count_nonzero(jump) / 4)
    for step in range(1, COMPARED_STEPS + 1):
        explores = rng.random() < 0.2
        branch.step(int(rng.integers(len(loading.choices.names))) if explores else None)
        now, earlier = seen(branch), now
        longest = np.fmax(longest, np.abs(now - earlier))
        if (jump > STEP_MARGIN * longest).sum() < enough or thread_time() > deadline:
            return False
        if branch.rollout.ending:
            now = seen(branch := simulator.start(step))
    # A number that never changed in this play may be a flag for a rare event.
    if ((jump > STEP_MARGIN * longest) & (longest > 0)).sum() < enough:
        return False
    starts = np.array([seen(simulator.start(seed)) for seed in range(COMPARED_STARTS)])
    reach = STEP_MARGIN * np.ptp(starts, axis=0) + 1e-3
    return bool((np.abs(last - starts.mean(axis=0)) > reach).sum() >= enough)


def _fit(statistics: ByKey, shapes: Shapes, frame: Shapes | None = None) -> bool:
    if frame is not None and any(s.mean.shape != frame.get(k) for k, s in statistics.items()):
        return False
    return all(key in shapes and part.fits(shapes[key]) for key, part in statistics.items())


def _named_for(path: Path, world_name: str) -> list[Path]:
    """The places that CheckpointCallback and the RL Zoo give an agent's statistics."""
    checkpoint = re.sub(r"_(\d+_steps)$", r"_vecnormalize_\1", path.stem)
    names = [f"{path.stem}_vecnormalize", *[checkpoint] * (checkpoint != path.stem)]
    names += [f"{path.stem}/vecnormalize", f"{world_name}/vecnormalize"]
    return [path.parent / f"{name}.pkl" for name in names]


def files_beside(path: Path, world_name: str) -> list[Path]:
    """Those that are named for the agent, then the usual ones."""
    usual = [path.with_name(name) for name in ("vecnormalize.pkl", "vec_normalize.pkl")]
    if present := list(dict.fromkeys(filter(os.path.isfile, _named_for(path, world_name) + usual))):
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
    agent_with: Callable[[ByKey], Agent],
    shapes: Shapes,
    evidence: Evidence,
    path: Path | None,
    loading: Loading,
) -> Agent:
    """The agent with the statistics that it needs, and a note on which."""
    folder, given = path.parent if path else Path.cwd(), loading.arguments.get("statistics")

    def label(file: Path) -> str:
        is_near = path and file.is_relative_to(folder)
        return file.relative_to(folder).as_posix() if is_near else str(file)

    def applying(file: Path, statistics: ByKey) -> Agent:
        note = f"The VecNormalize statistics in {label(file)} were applied."
        if not statistics:
            note = f"{label(file)} normalises only rewards, so no statistics were applied."
        return _noted(agent_with(statistics), label(file), note)

    if loading.world.spaces.is_normalised:
        return replace(agent := agent_with({}), notes=(*agent.notes, _BY_THE_WORLD))
    if given is not None and given.casefold() == NO_STATISTICS:
        return _noted(agent_with({}), NO_STATISTICS)
    if given is not None:
        file = Path(given).expanduser()
        file = folder / file if os.path.isfile(folder / file) else file.absolute()  # noqa: PTH113
        if not _fit(statistics := read_statistics(file).by_key, shapes):
            raise InputError(f"The statistics in {file.name} are for other observations.")
        agent = applying(file, statistics)
        return replace(agent, arguments={**agent.arguments, "statistics": label(file)})
    files, unsure = files_beside(path, loading.world.name) if path else [], []
    named = _named_for(path, loading.world.name) if path else []
    for file in files if evidence.is_normalised is not False else ():
        saved = read_statistics(file)
        if _fit(saved.by_key, shapes, evidence.frame):
            is_own = _is_own(saved, evidence)
            if is_own or (is_own is None and evidence.is_normalised and file in named):
                return applying(file, saved.by_key)
            if is_own is None and (saved.by_key or evidence.is_normalised):
                unsure.append(label(file))
    name, none = path.name if path else "This model", {"statistics": NO_STATISTICS}
    if unsure:
        # A network that was exported may have its statistics built in.
        is_likely = evidence.frame is not None
        readings = [Reading(f"with {file}", {"statistics": file}) for file in unsure]
        readings.insert(len(readings) * is_likely, Reading("with no statistics", none))
        text = f"{name} does not show whether the VecNormalize statistics beside it are its own."
        loading.ask(text, readings[0]._replace(usual=True), *readings[1:])
    elif evidence.is_normalised or evidence.is_beyond_one_step():
        shown = f"{name} was trained under VecNormalize"
        if not evidence.is_normalised:
            shown = f"The two last observations of {name} show that it was normalised"
        stranger = f" ({files[0].name} is of another agent)" if files else ""
        saving = f'Save them beside it: env.save("{path.stem}_vecnormalize.pkl").' if path else ""
        loading.ask(
            f"{shown}, and its statistics are missing{stranger}. {saving}".strip(),
            Reading("with their file", {}, True, {"statistics": "FILE"}, ("statistics",)),
            Reading("if its observations were not normalised", none),
        )
    notes = [
        f"The VecNormalize statistics in {file.name} were not applied: the agent was not trained "
        "with them."
        for file in files[:1]
    ]
    return _noted(agent_with({}), NO_STATISTICS, *notes)


def _is_own(saved: SavedStatistics, evidence: Evidence) -> bool | None:
    """Whether they are this agent's. None if that does not show, as for an early checkpoint."""
    if saved.last and evidence.distance(saved.by_key, saved.last) < 1e-5:
        return True
    if evidence.before is None:
        return None
    distance, otherwise = (evidence.distance(each, evidence.before) for each in (saved.by_key, {}))
    return False if distance >= otherwise else True if distance < otherwise / 10 else None


_BY_THE_WORLD = "The world applies its own VecNormalize statistics, so the agent applies none."


def _noted(agent: Agent, option: str, *notes: str) -> Agent:
    options = {**agent.options, "statistics": option}
    return replace(agent, notes=(*agent.notes, *notes), options=options)


def normalising(agent: Agent, statistics: Statistics) -> Agent:
    checksum = digest(agent.checksum, *statistics)
    return replace(with_inputs(agent, statistics.__call__), checksum=checksum)


def with_statistics_beside(agent: Agent, path: Path, loading: Loading) -> Agent:
    """For a network that was exported from its model, and so remembers nothing of training."""

    def agent_with(statistics: ByKey) -> Agent:
        return normalising(agent, statistics[""]) if statistics else agent

    return with_statistics(agent_with, {"": loading.shape}, Evidence(None), path, loading)
