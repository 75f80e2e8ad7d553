"""The search for a rescue in a Box: an offset to the agent's own action, for some steps."""

from collections.abc import Iterable, Iterator
from itertools import cycle, product
from typing import NamedTuple

import numpy as np

from raccer.core.choices import Pushes
from raccer.core.goals import Lasts
from raccer.core.jobs import Work
from raccer.reviews.chances import Estimate
from raccer.reviews.search import GOOD_CHANCE, Scope, Search
from raccer.reviews.what_ifs import Hold, Holds

STEPS_BACK = (8, 16, 24, 32, 48, 64, 96, 128, 192)
"""From the failure: where a change begins."""
SINGLE_FIRST = 8
SPREAD_STEPS = 6
"""Further steps, all over the episode."""
RANDOM_OFFSETS, GENERATIONS, PARENTS, CHILDREN = 8, 2, 2, 3
MUTATION = 0.35
"""Of half a dimension's range."""
FINDING_COST, RACE_COST, STEP_RACE_COST, SHRINKING_COST = 60_000, 20_000, 10_000, 8_000
RUNGS = (2, 4, 8, 16)
SLACK = 0.07
"""How much of its chance a rescue may seem to lose by being made smaller: one run in sixteen."""


WHOLE_RANGE = 2
"""In half ranges. Only such a push reverses an agent that plays at a bound."""


class _Round(NamedTuple):
    step: int
    length: int
    strength: int = 1
    breeds: bool = False


class PushSearch(Search):
    curve_cost, curve_runs = 10_000, 8
    map_cost, coarse_columns, mapped_steps = 12_000, 6, STEPS_BACK[-1]
    smallest_runs = RUNGS[-1]

    @property
    def _pushes(self) -> Pushes:
        choices = self._what_ifs.simulator.choices
        assert isinstance(choices, Pushes)
        return choices

    def finding(self, scope: Scope) -> Work[None]:
        trials, race, what_ifs = self.trials, self._race, self._what_ifs
        race.rungs, self._rng = RUNGS, np.random.default_rng(self._settings.seed)
        self.total = FINDING_COST
        for step, length, strength, breeds in self._rounds():
            self.done = min(what_ifs.cost, FINDING_COST)
            if race.is_sure(GOOD_CHANCE) or (trials.rescues and what_ifs.cost > FINDING_COST):
                break
            trials.longest = max(trials.longest, length)
            tried = yield from self._pushing(step, length, strength)
            if breeds:
                yield from self._breeding(tried, strength)
        if trials.rescues:
            race.allow(0, 0 if race.is_sure(GOOD_CHANCE) else RACE_COST)
            yield from race.racing()
            yield from self._shrinking()

    def _rounds(self) -> Iterator[_Round]:
        """Small single pushes are easier to read, so others come once those have fallen short."""
        steps = list(dict.fromkeys(self._first_steps()))
        first = steps[:SINGLE_FIRST]
        yield from (_Round(step, self._usual_hold) for step in first)
        yield from (_Round(step, self._settings.max_actions, WHOLE_RANGE) for step in steps)
        for length, step in product(self._long_holds, first[1::2]):
            if self._race.best().chance < GOOD_CHANCE:
                yield _Round(step, length)
        for hold, *_ in self._race.ranking()[:1]:
            yield _Round(hold.step, hold.steps, WHOLE_RANGE, breeds=True)
        for strength, step in zip(cycle((WHOLE_RANGE, 1)), steps):
            yield _Round(step, self._usual_hold, strength, breeds=True)

    def _first_steps(self) -> Iterator[int]:
        """Back from the end where that was the failure, since late steps are cheap to try."""
        what_ifs, last, stuck_from = self._what_ifs, self.trials.starts - 1, self._stuck_from
        ended_badly = what_ifs.endings.get(what_ifs.episode.ending) is False
        if ended_badly or last < what_ifs.episode.steps - 1:
            # What ran out of time needs some time left.
            spare = STEPS_BACK[-1] // 2 * (what_ifs.episode.ending == what_ifs.world.timeout)
            yield from (max(0, last + 1 - spare - back) for back in STEPS_BACK)
        if stuck_from is not None:
            yield from (min(last, stuck_from + later) for later in (0, self._usual_hold))
        yield from (last * place // SPREAD_STEPS for place in range(SPREAD_STEPS))

    def _pushing(self, step: int, length: int, strength: int) -> Work[list[Holds]]:
        """Each single push from this step. Those that work are raced."""
        tried = self.trials.singles(min(length, self.trials.horizon - step), [step])
        if strength != 1:
            pushes = self._pushes
            offsets = (strength * np.array(pushes.offset(hold.choice)) for (hold,) in tried)
            tried = [
                (hold._replace(choice=_rounded(offset, pushes.half_ranges)),)
                for (hold,), offset in zip(tried, offsets, strict=True)
            ]
        yield from self._trying(tried)
        return tried

    def _trying(self, candidates: list[Holds]) -> Work[None]:
        yield from self.trials.trying(candidates)
        self._race.allow(0, STEP_RACE_COST)
        yield from self._race.racing(GOOD_CHANCE)

    def _breeding(self, tried: list[Holds], strength: int) -> Work[None]:
        """Random offsets from the same step, and then mutations of the best."""
        halves = np.array(self._pushes.half_ranges)
        offsets = self._rng.uniform(-strength, strength, (RANDOM_OFFSETS, len(halves))) * halves
        for _ in range(1 + GENERATIONS):
            if not tried or self._race.is_sure(GOOD_CHANCE):
                return
            hold = tried[0][0]
            children: list[Holds] = [
                (hold._replace(choice=_rounded(each, halves)),) for each in offsets
            ]
            yield from self._trying(children)
            tried = sorted([*tried, *children], key=self._merit, reverse=True)
            parents = np.array([self._pushes.offset(best[0].choice) for best in tried[:PARENTS]])
            offsets = parents.repeat(CHILDREN, axis=0)
            offsets += self._rng.normal(0, MUTATION, offsets.shape) * halves

    def _merit(self, holds: Holds) -> tuple[bool, float, float]:
        fate = self.trials.fates[holds]
        assert fate is not None
        lasting = isinstance(self._what_ifs.goal, Lasts)
        progress = fate.steps if lasting else fate.total
        return fate.rescue is not None, self._race.least_chance(holds), progress

    def _shrinking(self) -> Work[None]:
        """Fewer dimensions, a smaller offset and a shorter hold, while the chance stays."""
        self._begin("Making the rescue smaller")
        trials, race, what_ifs = self.trials, self._race, self._what_ifs
        limit, best, leader = what_ifs.cost + SHRINKING_COST, race.best(), race.leader()
        waiting = self._smaller(leader[0])
        while waiting and what_ifs.cost < limit:
            yield from trials.trying([holds := (waiting.pop(0),)])
            stays = holds in trials.rescues and (
                yield from race.qualifying(holds, best.chance - SLACK)
            )
            if stays and _is_as_good(race.finalists[holds], best):
                leader, waiting = holds, self._smaller(holds[0])
        if leader != race.leader():
            race.choose(leader)

    def _smaller(self, hold: Hold) -> list[Hold]:
        halves = np.array(self._pushes.half_ranges)
        offset = np.array(self._pushes.offset(hold.choice))
        sizes = np.abs(offset / halves)
        pushed = int(np.count_nonzero(sizes))
        kept = [sizes >= np.sort(sizes)[-count] for count in sorted({1, (pushed + 1) // 2})]
        offsets = [_rounded(offset * each, halves) for each in kept if each.sum() < pushed]
        if sizes.max() > 0.25:
            offsets.append(_rounded(0.6 * offset, halves))
        shorter = [hold._replace(steps=2 * hold.steps // 3)] if hold.steps > 2 else []
        return [*(hold._replace(choice=each) for each in offsets), *shorter]

    def holds(self) -> tuple[int, ...]:
        """One step's push shows only chaos, so the map has the usual hold alone."""
        return (min(self._usual_hold, max(1, self.trials.horizon)),)


def _is_as_good(estimate: Estimate, best: Estimate) -> bool:
    return estimate.verdict == "mistake" or best.verdict == "luck"


def _rounded(offset: Iterable[float], halves: Iterable[float]) -> tuple[float, ...]:
    """To numbers that a sentence can give in full."""
    pairs = zip(offset, halves, strict=True)
    return tuple(
        float(f"{np.clip(round(x / half, 1), -2, 2) * half:.2g}") + 0.0 for x, half in pairs
    )
