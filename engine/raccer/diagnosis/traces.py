"""What a diagnosis keeps of each episode, and the thresholds that tell rows of inputs apart."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from raccer.agents.rules import Condition, Rule, holding, with_rules
from raccer.core.agent import Agent
from raccer.core.arrays import Floats
from raccer.core.choices import Choices, Op, Parts, Pushes
from raccer.core.errors import InputError
from raccer.core.jobs import Job
from raccer.core.world import World
from raccer.reviews.goals import usual_play
from raccer.reviews.stuck import may_be_stuck, stuck_from
from raccer.simulate.episodes import playing

CUTS = 48
"""The most thresholds that are tried for one input."""
LAST_STEPS = 64


class Trace(NamedTuple):
    """An episode, with a row for each step or, if that takes too much memory, for some."""

    seed: int
    steps: int
    total: float
    ending: str
    at: NDArray[np.int_]
    """The step of each row."""
    inputs: NDArray[Any]
    actions: NDArray[Any]
    stuck_from: int | None = None

    @property
    def weights(self) -> NDArray[np.int_]:
        """How many steps each row stands for."""
        return np.diff(self.at, append=self.steps)

    def overridden(self, choices: Choices, rule: Rule) -> Floats:
        """How much the rule would change each row's action, from 0 to 1."""
        choice, holds = rule.choice, holding(rule.conditions, self.inputs)
        if isinstance(choices, Pushes):
            offset = np.array(choices.offset(choice))
            moved = np.clip(self.actions + offset, *choices.bounds) - self.actions
            change = np.abs(moved).sum(axis=1) / np.abs(offset).sum()
        elif isinstance(choices, Parts):
            assert isinstance(choice, int)
            part, value = choices.settings[choice - 1]
            change = self.actions[:, part] != value
        else:
            change = self.actions != choice
        return np.where(holds, change, 0.0)


class Task(NamedTuple):
    seed: int
    rows: int
    """The most that its trace keeps."""
    rule: Rule | None = None
    """If the agent plays with one, only the rows in which it holds are kept."""
    other_way: bool = False
    """Whether a greedy agent samples, or a sampled one is greedy."""
    may_be_stuck: bool = False
    most_steps: float = math.inf


def tracing(subject: tuple[World, Agent], task: Task) -> Job[Trace]:
    world, agent = subject
    if task.rule is not None:
        agent = with_rules(world, agent, [task.rule])
    if task.other_way:
        agent = replace(agent, sampled=not agent.sampled)
    episode = yield from playing(
        world, agent, task.seed, keep_states=False, most_steps=task.most_steps
    )
    assert episode.inputs is not None
    stuck = None
    if task.may_be_stuck and may_be_stuck(world, episode):
        stuck = stuck_from(world, episode, episode.inputs, (yield from usual_play(world, agent)))
    at = np.flatnonzero(holding(task.rule.conditions if task.rule else (), episode.inputs[:-1]))
    at = at[thinned(len(at), task.rows)]
    rows = episode.inputs[at], np.array(episode.actions)[at]
    ending = episode.ending or world.timeout
    return Trace(task.seed, episode.steps, episode.total, ending, at, *rows, stuck)


def trying(subject: tuple[World, Agent], task: Task) -> Job[Trace]:
    """A rule may lead where the world's own code fails. That counts as the worst of endings."""
    try:
        return (yield from tracing(subject, task))
    except InputError:
        return Trace(task.seed, 0, -math.inf, "error", np.zeros(0, int), np.zeros(0), np.zeros(0))


def thinned(count: int, most: int) -> NDArray[np.int_]:
    """At most so many of the numbers below `count`: the last ones, and others evenly spread."""
    if count <= most:
        return np.arange(count)
    last = min(LAST_STEPS, most // 2)
    spread = np.linspace(0, count - last, most - last, endpoint=False).astype(int)
    return np.concatenate([spread, np.arange(count - last, count)])


Merit = Callable[[Floats, Floats], Floats]
"""Of conditions, from the weight of the wanted rows and of the unwanted rows where they hold."""


class Thresholds:
    """Finds the conditions that hold in wanted rows and not in unwanted ones, by histograms."""

    def __init__(self, names: Sequence[str], rows: NDArray[Any]) -> None:
        self._rows = rows
        self._conditions: list[Condition] = []
        """All that are tried. Those of one input and one `op` are adjacent, by rising value."""
        spans, bins = [], []
        for index, name in enumerate(names):
            cuts, options = _options(rows[:, index].astype(np.float64))
            first = index * (CUTS + 1)
            bins.append(first + np.searchsorted(cuts, rows[:, index]))
            for op, value, low, high in options:
                self._conditions.append(Condition(index, name, op, value))
                spans.append((first + low, first + high))
        self._bins, self._spans = np.column_stack(bins), np.array(spans, dtype=int).reshape(-1, 2)

    def best(
        self,
        wanted: Floats,
        unwanted: Floats,
        merit: Merit,
        most: int,
        gain: float,
        given: Sequence[Condition] = (),
    ) -> tuple[Condition, ...]:
        """Adds each condition that multiplies the merit by `gain`, then fits the others again."""
        chosen, reached = list(given), 0.0
        while len(chosen) < most and self._conditions:
            condition, value = self._next(wanted, unwanted, merit, chosen)
            if value <= reached * gain or condition in chosen:
                break
            chosen, reached = [*chosen, condition], value
            for place in range(len(given), len(chosen) - 1):
                others = chosen[:place] + chosen[place + 1 :]
                chosen[place], reached = self._next(wanted, unwanted, merit, others)
        return tightest(chosen)

    def _next(
        self, wanted: Floats, unwanted: Floats, merit: Merit, chosen: Sequence[Condition]
    ) -> tuple[Condition, float]:
        inside, sums = holding(chosen, self._rows), []
        for weights in (wanted, unwanted):
            bins = self._bins[rows := inside & (weights > 0)]
            width = bins.shape[1]
            counts = np.bincount(bins.ravel(), weights[rows].repeat(width), width * (CUTS + 1))
            below = np.concatenate([[0], counts.cumsum()])
            sums.append((below[self._spans[:, 1]] - below[self._spans[:, 0]]).round(9))
        merits = merit(*sums)
        tied = [self._conditions[place] for place in np.flatnonzero(merits == merits.max())]
        # Where several thresholds do alike, one near the wanted rows says the most.
        alike = [each for each in tied if (each.index, each.op) == (tied[0].index, tied[0].op)]
        room = (len(alike) - 1) // 3
        return alike[room if tied[0].op == "<" else -1 - room], float(merits.max())

    def moved(self, condition: Condition, places: int) -> Condition:
        """The same condition, with a threshold so many places higher or lower."""
        kind = condition.index, condition.op
        alike = [each for each in self._conditions if (each.index, each.op) == kind] or [condition]
        here = int(np.abs([each.value - condition.value for each in alike]).argmin())
        return alike[min(max(here + places, 0), len(alike) - 1)]


def tightest(conditions: Sequence[Condition]) -> tuple[Condition, ...]:
    """In the order of the inputs, without those that another implies."""
    by_slack = sorted(conditions, key=lambda each: -each.value if each.op == "<" else each.value)
    return tuple(sorted({(each.index, each.op): each for each in by_slack}.values()))


def _options(column: Floats) -> tuple[list[float], list[tuple[Op, float, int, int]]]:
    """The cuts between an input's bins, and each condition with the bins in which it holds."""
    finite = column[np.isfinite(column)]
    if len(values := np.unique(finite)) < 2:
        return [], []
    if len(values) <= CUTS and np.array_equal(values, values.round()):
        whole = list(enumerate(values.tolist()))
        options: list[tuple[Op, float, int, int]] = [("=", v, at, at + 1) for at, v in whole]
        options += [("<", value, 0, at) for at, value in whole[2:]]
        options += [(">", value, at + 1, len(whole)) for at, value in whole[:-2]]
        return (values[:-1] + 0.5).tolist(), options
    if len(values) > CUTS:
        # Finer in the tails, where failures often are.
        shares = (1 - np.cos(np.linspace(0, np.pi, CUTS + 1))) / 2
        values = np.unique(np.quantile(finite, shares, method="nearest"))
    cuts = [_roundest(low, high) for low, high in pairwise(values)]
    options = [("<", cut, 0, at + 1) for at, cut in enumerate(cuts)]
    return cuts, options + [(">", cut, at + 1, CUTS + 1) for at, cut in enumerate(cuts)]


def _roundest(low: float, high: float) -> float:
    """A number between the two, with few digits."""
    middle, coarsest = float(low / 2 + high / 2), -math.ceil(math.log10(high - low)) - 3
    rounded = (round(middle, digits) + 0.0 for digits in range(coarsest, coarsest + 6))
    return next((each for each in rounded if low < each < high), middle)
