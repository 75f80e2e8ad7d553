"""Two agents on the same seeds: which is better, and where they disagree."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from raccer.batch.many import Pool
from raccer.core.agent import Agent
from raccer.core.choices import Action, Choices, Pushes
from raccer.core.goals import Returns
from raccer.core.jobs import Job, Pace, Progress
from raccer.core.world import State, World
from raccer.diagnosis.traces import Task, Trace, tracing
from raccer.documents.diagnoses import Comparison, Paired, Side
from raccer.documents.questions import AgentName, WorldName
from raccer.reviews.goals import Failing
from raccer.simulate.branches import Decision, Simulator
from raccer.simulate.intervals import mean_interval

LEVEL = 0.05
BATCHES = 100
"""Many seeds go to the workers in about so many parcels."""


def sign_test(wins: int, losses: int, side: Literal["greater", "two-sided"] = "two-sided") -> float:
    from scipy.stats import binomtest  # Slow to import.

    return float(binomtest(wins, wins + losses, alternative=side).pvalue) if wins + losses else 1.0


def failures_among(
    world: World, episodes: Sequence[Trace]
) -> tuple[Callable[[Trace], bool], float | None]:
    """Which episodes fail, and the highest return that does so where no ending is good."""
    failing = Failing.of(world, episodes)
    if not failing.has_rate:  # All tie, so any higher return is a gain.
        failing = failing._replace(bar=Returns(episodes[0].total, strictly=True).least)
    return failing.holds, None if failing.bar is None else round(failing.bar, 5)


def paired(
    names: Sequence[str], old: Sequence[Trace], new: Sequence[Trace], fails: Callable[[Trace], bool]
) -> Paired:
    from scipy.stats import rankdata, wilcoxon

    pairs = list(zip(old, new, strict=True))
    fixed = tuple(before.seed for before, after in pairs if fails(before) and not fails(after))
    broken = tuple(before.seed for before, after in pairs if fails(after) and not fails(before))
    # Sums of the same rewards in another order differ by rounding, which is no difference.
    changes = np.array([after.total - before.total for before, after in pairs]).round(9)
    differing = changes[changes != 0]
    decided_by: Literal["failures", "returns"] | None = None
    lead = 0.0
    if sign_test(len(fixed), len(broken)) < LEVEL:
        decided_by, lead = "failures", len(fixed) - len(broken)
    elif len(differing) > 1 and wilcoxon(differing).pvalue < LEVEL:
        decided_by, lead = "returns", float(np.sign(differing) @ rankdata(np.abs(differing)))
    first, second = (
        Side(
            name=name,
            endings=dict(Counter(each.ending for each in episodes).most_common()),
            failures=sum(map(fails, episodes)),
            mean_return=float(np.mean([each.total for each in episodes])),
            returns=tuple(each.total for each in episodes),
        )
        for name, episodes in zip(names, (old, new), strict=True)
    )
    return Paired(
        verdict="better" if lead > 0 else "worse" if lead < 0 else "same",
        decided_by=decided_by,
        fixed=fixed,
        broken=broken,
        return_change=float(changes.mean()),
        return_interval=mean_interval(changes) if len(changes) > 1 else None,
        agents=(first, second),
        seeds=tuple(each.seed for each in old),
    )


def comparing(
    world: World,
    old: Agent,
    new: Agent,
    seeds: Sequence[int],
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Job[Comparison]:
    """Where no ending is good, the old agent's episodes say which returns are failures."""
    with Pool((world, old, new), jobs, scheduler) as pool:
        both = yield from pool.each("Playing both", _playing_both, seeds, len(seeds) // BATCHES + 1)
    before, after = zip(*both, strict=True)
    fails, worst_return = failures_among(world, before)
    names = (old.name, new.name) if old.name != new.name else (f"old {old.name}", f"new {new.name}")
    result = paired(names, before, after, fails)
    return Comparison(
        **{name: getattr(result, name) for name in Paired.__struct_fields__},
        world=WorldName.of(world),
        agent=AgentName.of(old),
        against=AgentName.of(new),
        endings=world.possible_endings,
        worst_return=worst_return,
    )


def _playing_both(subject: tuple[World, Agent, Agent], seed: int) -> Job[tuple[Trace, Trace]]:
    world, old, new = subject
    before = yield from tracing((world, old), Task(seed, rows=0))
    return before, (yield from tracing((world, new), Task(seed, rows=0)))


class Disagreement(NamedTuple):
    seed: int
    step: int
    state: State
    """Of the first agent's episode."""
    actions: tuple[Action, Action]
    stakes: float


def disagreeing(
    world: World, first: Agent, second: Agent, seeds: Sequence[int], most: int
) -> Job[list[Disagreement]]:
    """The step of each of the first agent's episodes where most is at stake, in distinct states."""
    found: dict[bytes, Disagreement] = {}
    for seed in seeds:
        if (each := (yield from _greatest_disagreement(world, first, second, seed))) is not None:
            found.setdefault(world.observe([each.state]).tobytes(), each)
        if len(found) == most:
            break
    return sorted(found.values(), key=lambda each: -each.stakes)


def _greatest_disagreement(
    world: World, first: Agent, second: Agent, seed: int
) -> Job[Disagreement | None]:
    leader, follower = (Simulator(world, agent).start(seed) for agent in (first, second))
    greatest, pace = None, Pace()
    while not leader.rollout.ending:
        if pace.due():
            yield Progress("Looking for disagreements", 0, 1)
        mine, theirs = leader.decision, follower.decision
        if mine.action != theirs.action:
            stakes = _stakes(world.choices, mine, theirs)
            if greatest is None or stakes > greatest.stakes:
                actions = mine.action, theirs.action
                greatest = Disagreement(seed, leader.rollout.steps, leader.state, actions, stakes)
        follower.play(leader.step().action)
    return greatest


def _stakes(choices: Choices, one: Decision, other: Decision) -> float:
    """The geometric mean of what each agent thinks that the other's action loses.

    Where actions have parts, it is how far apart the two are.
    """
    if isinstance(one.action, int) and isinstance(other.action, int):
        assert one.scores is not None and other.scores is not None
        mine, theirs = one.scores, other.scores
        losses = (mine.max() - mine[other.action]) * (theirs.max() - theirs[one.action])
        return math.sqrt(losses) if np.isfinite(losses) else 0.0
    apart = np.abs(np.subtract(one.action, other.action))
    if isinstance(choices, Pushes):
        return float(np.max(apart / choices.half_ranges))
    return float(np.count_nonzero(apart))
