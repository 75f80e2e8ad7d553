"""Whether an agent ran out of time by going in circles, or by standing still."""

import numpy as np

from raccer.core.arrays import Floats
from raccer.core.rollouts import CUT_OFF, TIME_LIMIT
from raccer.core.world import World
from raccer.reviews.goals import UsualPlay
from raccer.simulate.episodes import EpisodeRecord

LEAST_STEPS = 20
STILL_SHARE = 0.05
"""Of an input's range in usual play: how far it may stray and still count as standing still."""
NEW_IN_A_ROW = 3
"""This many observations that never recur are progress. Fewer are the world changing around it."""


def may_be_stuck(world: World, episode: EpisodeRecord) -> bool:
    ran_out = episode.ending in (TIME_LIMIT, CUT_OFF)
    return (
        ran_out and episode.steps >= LEAST_STEPS and not world.possible_endings.get(episode.ending)
    )


def stuck_from(world: World, episode: EpisodeRecord, seen: Floats, usual: UsualPlay) -> int | None:
    """The step from which what it saw, an `Episode`'s inputs, only repeated or hardly moved."""
    if not seen.size or not may_be_stuck(world, episode):
        return None
    seen = _finite(seen)
    played = np.vstack([seen, *map(_finite, usual.inputs)])
    tolerance = STILL_SHARE * np.ptp(played, axis=0)
    # A contact flickers while a body is at rest, so flags count only if there is nothing else.
    flags = ((played == played.min(axis=0)) | (played == played.max(axis=0))).all(axis=0)
    if (played != played.round()).any():
        tolerance[flags] = np.inf
    step = min(_repeating_from(seen), _still_from(seen, tolerance))
    if episode.steps - step < LEAST_STEPS:
        return None
    is_neutral = world.possible_endings.get(episode.ending) is None
    return None if is_neutral and _rests_as_the_better_do(seen, tolerance, usual) else step


def _rests_as_the_better_do(seen: Floats, tolerance: Floats, usual: UsualPlay) -> bool:
    """As a balanced pendulum does."""
    rest = np.median(seen[-LEAST_STEPS:], axis=0)
    better = [
        _finite(inputs)
        for total, inputs in zip(usual.totals, usual.inputs, strict=True)
        if total >= usual.median and total > min(usual.totals)
    ]
    resting = [len(each) - _still_from(each, 2 * tolerance, rest) >= LEAST_STEPS for each in better]
    return 2 * sum(resting) >= len(better) > 0


def _finite(inputs: Floats) -> Floats:
    return np.nan_to_num(inputs, posinf=0.0, neginf=0.0)


def _repeating_from(seen: Floats) -> int:
    _, kinds, counts = np.unique(seen, axis=0, return_inverse=True, return_counts=True)
    kinds = kinds.ravel()
    first = len(seen)
    for step in reversed(np.flatnonzero(counts[kinds] > 1).tolist()):
        if first - step > NEW_IN_A_ROW:
            break
        first = step
    return first if 2 * len(set(kinds[first:].tolist())) <= len(seen) - first else len(seen)


def _still_from(seen: Floats, tolerance: Floats, rest: Floats | None = None) -> int:
    """From when every input stays near `rest`, which by default is where it ends up."""
    if rest is None:
        rest = np.median(seen[-LEAST_STEPS:], axis=0)
    strays = np.flatnonzero((np.abs(seen - rest) > tolerance).any(axis=1))
    return int(strays[-1]) + 1 if len(strays) else 0
