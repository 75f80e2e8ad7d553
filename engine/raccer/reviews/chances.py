"""How sure each rescue is under other luck, and which is the surest."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from raccer.core.goals import ROUNDING
from raccer.core.jobs import Work
from raccer.documents.reviews import MISTAKE_GAIN, Verdict
from raccer.reviews.luck import CONFIRMING, MEASURING, PICKING, Luck
from raccer.reviews.what_ifs import LOCKSTEP, Holds, Line, Run, Trials, WhatIfs, hands_off
from raccer.simulate.intervals import wilson_interval

NEAR = 0.02
"""Chances this close count as equal."""
SURE = 0.95
"""The search for a surer rescue ends at a mistake whose rescue has this chance."""
SIGNIFICANT = 2.58
"""Standard errors by which a gain must exceed none, to be a mistake."""
SLIGHT_GAIN = 0.02
"""Of what the leader adds to the return. A rescue that adds less is not worth racing."""
RUNGS = (2, 4, 8, 16, 32)
"""A rescue gets the next number of runs for as long as it could still be the surest."""
BASELINE_RUNS = 16
OPTIMISM = 1.28
"""Standard errors, in the upper confidence bound that decides who gets more runs."""
LEAST_RUNS, USUAL_RUNS, MOST_RUNS = 48, 64, 1_000
"""Behind a reported chance. One near 0 or 1 needs fewer, and short runs allow more."""
COSTLY_RUNS, COSTLY = 32, 20_000
"""This many do, if they have cost this much."""
DOUBTFUL_COST = 50_000
"""The most that goes to a gain which may lie on either side of a mistake's."""
ENOUGH_PRECISION = 0.04
SHORT_COST = 10_000
"""Runs count as short until they add up to this."""
FORK_STEPS = 10
"""What a run costs besides its steps."""


class Estimate(NamedTuple):
    chance: float
    without: float
    runs: int = 0
    """The fewer of those behind the two chances, or 0 if both are exact."""
    error: float = 0.0
    """The standard error of the gain, from the pairs of runs that had the same luck."""

    @property
    def gain(self) -> float:
        return self.chance - self.without

    @property
    def verdict(self) -> Verdict:
        least = max(MISTAKE_GAIN - ROUNDING, SIGNIFICANT * self.error)
        return "mistake" if self.gain >= least else "luck"

    @property
    def in_doubt(self) -> bool:
        unproved = self.gain >= MISTAKE_GAIN and self.verdict == "luck"
        return unproved or abs(self.gain - MISTAKE_GAIN) < 2 * self.error


def equally_sure(estimates: Mapping[Holds, Estimate]) -> list[Holds]:
    """Those near the highest chance, among the mistakes if there are any."""
    mistakes = {h: estimate for h, estimate in estimates.items() if estimate.verdict == "mistake"}
    pool = mistakes or estimates
    least = max(estimate.chance for estimate in pool.values()) - NEAR - ROUNDING
    return [holds for holds, estimate in pool.items() if estimate.chance >= least]


@dataclass
class Tally:
    outcomes: list[bool] = field(default_factory=list)
    """In the order of the runs' luck."""
    wins: int = 0
    cost: int = 0
    is_final: bool = False
    """Whether there are no more runs to be had."""

    @property
    def runs(self) -> int:
        return len(self.outcomes)

    @property
    def mean(self) -> float:
        return self.wins / max(self.runs, 1)

    @property
    def is_enough(self) -> bool:
        """To be reported."""
        share = (self.wins + 2) / (self.runs + 4)  # Agresti and Coull's standard error.
        error = math.sqrt(share * (1 - share) / (self.runs + 4))
        precise = self.runs >= (LEAST_RUNS if error <= ENOUGH_PRECISION else USUAL_RUNS)
        is_costly = self.runs >= COSTLY_RUNS and self.cost >= COSTLY
        is_unanimous = self.runs >= USUAL_RUNS and self.wins in (0, self.runs)
        return is_costly or is_unanimous or (precise and self.cost >= SHORT_COST)

    def bounds(self) -> tuple[float, float]:
        if self.is_final or not self.runs:
            return (self.mean, self.mean) if self.runs else (0.0, 1.0)
        low, high = wilson_interval(self.mean, self.runs, OPTIMISM)
        return round(low, 9), round(high, 9)


class Sampler:
    """One stream of runs under other luck."""

    def __init__(self, what_ifs: WhatIfs, trials: Trials, luck: Luck, stream: int) -> None:
        self._what_ifs, self._trials, self._luck, self._stream = what_ifs, trials, luck, stream
        self._tallies: dict[Holds, Tally] = defaultdict(Tally)
        self.runs = self.cost = 0

    def of(self, holds: Holds) -> Tally:
        if self._luck.is_exact and holds not in self._tallies:
            if holds in self._trials.rescues:
                return Tally([True], 1, is_final=True)
            if holds[0].step >= self._what_ifs.episode.given:
                return Tally([False], is_final=True)
        return self._tallies[holds]

    def estimate(self, holds: Holds) -> Estimate | None:
        changed, own = self.of(holds), self.of(hands_off(holds[0].step))
        if not (runs := min(changed.runs, own.runs)):
            return None
        if self._luck.is_exact:
            return Estimate(changed.mean, own.mean)
        differing = sum(a != b for a, b in zip(changed.outcomes, own.outcomes, strict=False))
        return Estimate(changed.mean, own.mean, runs, math.sqrt(max(differing, 1)) / runs)

    def sampling(self, holds: Holds, runs: int) -> Work[None]:
        """Until there are this many. Short runs end first, so only whole batches count."""
        tally, what_ifs = self.of(holds), self._what_ifs
        while tally.runs < runs and not tally.is_final:
            # Batches begin small, so that a slow world has an estimate when time runs out.
            size = 1 if self._luck.is_exact else min(max(tally.runs, 2), LOCKSTEP)
            batch = range(tally.runs, min(runs, tally.runs + size))
            lines = yield from self._luck.lines(holds, self._stream, batch)
            before, ended = what_ifs.cost, dict[Line, Run | None]()
            yield from what_ifs.running(lines, ended.__setitem__)
            outcomes = [(run := ended[line]) is not None and run.met for line in lines]
            tally.outcomes += outcomes
            tally.wins += sum(outcomes)
            tally.is_final = self._luck.is_exact or len(lines) < len(batch)
            self.runs += len(lines)
            self.cost += (cost := what_ifs.cost - before)
            # Some worlds replay the episode from its start for every run.
            tally.cost += (
                cost + len(lines) * (holds[0].step + FORK_STEPS) * what_ifs.world.traits.step_cost
            )


class Race:
    """Successive elimination among the rescues. The winner is then measured on other runs."""

    def __init__(self, what_ifs: WhatIfs, trials: Trials, luck: Luck, runs: int | None) -> None:
        self._trials, self._wanted_runs, self._episode_total = trials, runs, what_ifs.episode.total
        self._picking, self._fresh, self._confirming = (
            Sampler(what_ifs, trials, luck, stream) for stream in (PICKING, MEASURING, CONFIRMING)
        )
        self.finalists: dict[Holds, Estimate] = {}
        self.withdrawn: set[Holds] = set()
        self.rungs: tuple[int, ...] = RUNGS
        self._winner: Holds | None = None
        self._most_runs = self._most_cost = 0

    def allow(self, runs: int, cost: int) -> None:
        """From now on, it goes on until it has spent both."""
        self._most_runs, self._most_cost = self._picking.runs + runs, self._picking.cost + cost

    @property
    def spent(self) -> bool:
        return self._picking.runs >= self._most_runs and self._picking.cost >= self._most_cost

    def _candidates(self) -> list[Holds]:
        return [holds for holds in self._trials.candidates() if holds not in self.withdrawn]

    def ranking(self) -> list[Holds]:
        """By the lower confidence bound."""
        return sorted(self._candidates(), key=self._standing)

    def _standing(self, holds: Holds) -> tuple[float, object]:
        return -self.least_chance(holds), self._trials.rank(holds)

    def least_chance(self, holds: Holds) -> float:
        return self._picking.of(holds).bounds()[0]

    def leaders(self) -> list[Holds]:
        """The equally sure finalists, the best first."""
        finalists = {h: self.finalists[h] for h in self._candidates() if h in self.finalists}
        return sorted(equally_sure(finalists), key=self._trials.rank) if finalists else []

    def leader(self) -> Holds:
        if self._winner is not None:
            return self._winner
        return next(iter(self.leaders()), None) or min(self._candidates(), key=self._standing)

    def best(self) -> Estimate:
        """The leader's, from the runs that picked it."""
        return next((self.finalists[holds] for holds in self.leaders()), Estimate(0, 0))

    def is_sure(self, chance: float = SURE) -> bool:
        return (best := self.best()).chance >= chance and best.verdict == "mistake"

    def racing(self, bar: float = 0.0) -> Work[None]:
        """Give runs to the most promising rescue, while any could pass the leader.

        With a `bar`, only to those that could pass that too, and only until one has.
        """
        while not (bar and self.is_sure(bar)) and (challengers := self._challengers(bar)):
            holds = min(challengers, key=self._promise)
            if self.spent and self.finalists and not self._picking.of(holds).is_final:
                return
            yield from self._advancing(holds)

    def qualifying(self, holds: Holds, bar: float) -> Work[bool]:
        """Whether it becomes a finalist with this chance. It is dropped as soon as it cannot."""
        while holds not in self.finalists and self._picking.of(holds).bounds()[1] >= bar:
            yield from self._advancing(holds)
        return holds in self.finalists and self.finalists[holds].chance >= bar

    def _advancing(self, holds: Holds) -> Work[None]:
        picking, most = self._picking, self.rungs[-1]
        yield from picking.sampling(
            holds, next(n for n in self.rungs if n > picking.of(holds).runs)
        )
        if (tally := picking.of(holds)).is_final or tally.runs >= most:
            own = hands_off(holds[0].step)
            yield from picking.sampling(own, min(BASELINE_RUNS, most))
            if picking.of(own).mean > MISTAKE_GAIN:
                yield from picking.sampling(own, most)
            self.finalists[holds] = picking.estimate(holds) or Estimate(0, 0)
        yield

    def _promise(self, holds: Holds) -> tuple[float, int, object]:
        tally = self._picking.of(holds)
        return -tally.bounds()[1], -tally.runs, self._trials.rank(holds)

    def _challengers(self, bar: float) -> list[Holds]:
        waiting = [
            holds
            for holds in self._candidates()
            if holds not in self.finalists and self._picking.of(holds).bounds()[1] > bar
        ]
        if not waiting or not (leaders := self.leaders()):
            return waiting
        return [holds for holds in waiting if self._could_beat(holds, leaders[0])]

    def _could_beat(self, holds: Holds, leader: Holds) -> bool:
        tally, best = self._picking.of(holds), self.finalists[leader]
        most = tally.bounds()[1]
        most_gain = most - self._picking.of(hands_off(holds[0].step)).mean
        if best.verdict == "mistake" and most_gain < MISTAKE_GAIN:
            return False
        if most > best.chance + NEAR or (best.verdict == "luck" and most_gain >= 3 * MISTAKE_GAIN):
            return True
        keeps_up = not tally.runs or tally.mean >= best.chance - NEAR
        if not keeps_up or self._trials.rank(holds) > self._trials.rank(leader):
            return False
        total, lead = (self._trials.rescues[each].total for each in (holds, leader))
        is_slight = 0 < total - lead < SLIGHT_GAIN * abs(lead - self._episode_total)
        return (
            tally.is_final or not is_slight or self._trials.size(holds) < self._trials.size(leader)
        )

    def measured(self, holds: Holds) -> Estimate | None:
        """From runs that played no part in choosing it."""
        return self._measurer(holds).estimate(holds)

    def _measurer(self, holds: Holds) -> Sampler:
        return self._confirming if holds == self._winner else self._fresh

    def measuring(self, rescues: Iterable[Holds], runs: int | None = None) -> Work[None]:
        """All in step, so that each has an estimate when time runs out."""
        wanted = runs or self._wanted_runs
        most, done = wanted or MOST_RUNS, 0
        while done < most:
            done = min(most, done + min(max(done, 2), LOCKSTEP))
            for holds in rescues:
                sampler, pair = self._measurer(holds), (holds, hands_off(holds[0].step))
                known, (tally, own) = sampler.estimate(holds), map(sampler.of, pair)
                affordable = done <= USUAL_RUNS or tally.cost < DOUBTFUL_COST
                in_doubt = known is not None and known.in_doubt and affordable
                if (
                    wanted
                    or in_doubt
                    or not (tally.is_enough and (tally.cost >= SHORT_COST or own.is_enough))
                ):
                    for each in pair:
                        yield from sampler.sampling(each, done)

    def is_clear_mistake(self, holds: Holds) -> bool:
        """Whether its few runs leave no doubt, and more would not be cheap."""
        known, tally = self.measured(holds), self._fresh.of(holds)
        clear = known is not None and known.verdict == "mistake" and not known.in_doubt
        return clear and tally.cost >= SHORT_COST / 10

    def choose(self, winner: Holds) -> None:
        """Among the leaders, by what the race does not know."""
        self.withdrawn |= set(self._trials.rescues) - {winner}

    def settling(self, smallest: Holds, runs: int | None) -> Work[None]:
        """If the smallest measures as the surer one, it leads, and is measured once more.

        With `runs`, it gets only so many, and never leads.
        """
        leader = self.leader()
        if runs is not None:
            yield from self.measuring([leader])
            yield from self.measuring([smallest], self._wanted_runs or runs)
            return
        yield from self.measuring([leader, smallest])
        both = {h: estimate for h in (leader, smallest) if (estimate := self.measured(h))}
        if both and leader not in equally_sure(both):
            self._winner = smallest
            yield from self.measuring([smallest])
