"""Chooses between readings of an agent's file by playing each of them."""

from collections.abc import Mapping
from time import perf_counter, thread_time
from typing import NamedTuple

import numpy as np

from raccer.agents.loading import Loading, probed
from raccer.core.agent import Agent
from raccer.simulate.returns import greedy_steps

LEAST_EPISODES = 3
MOST_EPISODES = 40
STEPS = 2_000
"""For each reading. After this many, play stops as soon as the choice is clear."""
CPU_SECONDS = 3.0
SECONDS = 15.0
"""Processor time is the usual limit, so that a busy machine makes the same choice."""
MARGIN = 0.1
"""A clear gain is at least this share of the return that it improves on."""


class Trial(NamedTuple):
    chosen: str
    evidence: str
    """A sentence for a note."""


def trial(readings: Mapping[str, Agent], loading: Loading) -> Trial:
    """The first reading, unless another plays clearly better than both it and random play.

    A key completes "Its mean return is 200 …", as "with ReLU" does.
    """
    world, first = loading.world, next(iter(readings))
    agents = {label: probed(agent, loading) for label, agent in readings.items()}
    returns: dict[str, list[float]] = {label: [] for label in readings}
    steps, seed, started, cpu_started = 0, 0, perf_counter(), thread_time()

    def is_late() -> bool:
        return thread_time() - cpu_started > CPU_SECONDS or perf_counter() - started > SECONDS

    while seed < MOST_EPISODES:
        if seed >= LEAST_EPISODES and steps >= STEPS * len(agents) and _is_settled(returns):
            break
        totals = {}
        for label, agent in agents.items():
            rollout = world.rollout(seed)
            if any(is_late() for _ in greedy_steps(agent, world, rollout)):
                break
            totals[label], steps = rollout.total, steps + rollout.steps
        if len(totals) < len(agents):
            break
        for label, total in totals.items():
            returns[label].append(total)
        seed += 1
    if seed < LEAST_EPISODES:
        return Trial(first, f"{world.name} is too slow to compare the choices by playing.")
    means = {label: float(np.mean(totals)) for label, totals in returns.items()}
    best = max(means, key=means.__getitem__)
    if not (
        _is_clear_gain(returns[best], returns[first])
        and _is_clear_gain(returns[best], _random_returns(loading, seed))
    ):
        best = first
    others = [label for label in readings if label != best]
    is_clear = best != first or all(_is_clear_gain(returns[best], returns[o]) for o in others)
    figures = ", and ".join(f"{means[label]:.4g} {label}" for label in (best, *others))
    doubt = "" if is_clear else ", which does not settle it"
    return Trial(best, f"Over {seed} episodes it scores {figures}{doubt}.")


def _is_settled(returns: Mapping[str, list[float]]) -> bool:
    """Whether the best reading is clearly ahead of each other one, or too close to it to matter."""
    best = max(returns.values(), key=sum)
    return all(
        _is_clear_gain(best, other) or np.mean(best) - np.mean(other) <= _margin(other)
        for other in returns.values()
    )


def _margin(returns: list[float]) -> float:
    return MARGIN * abs(float(np.mean(returns)))


def _is_clear_gain(returns: list[float], others: list[float]) -> bool:
    gains = np.subtract(returns, others)
    student_t = 2 + 4 / (len(gains) - 1)  # Close to its 97.5% quantile.
    error = gains.std(ddof=1) / np.sqrt(len(gains))
    return bool(gains.mean() > max(student_t * error, _margin(others)))


def _random_returns(loading: Loading, episodes: int) -> list[float]:
    rng = np.random.default_rng(0)
    player = Agent(
        "random", "", "", lambda seen: rng.random((len(seen), loading.actions)), obeys_masks=True
    )
    rollouts = (loading.world.rollout(seed) for seed in range(episodes))
    return [
        rollout.total for rollout in rollouts if list(greedy_steps(player, loading.world, rollout))
    ]
