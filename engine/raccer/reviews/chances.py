"""How sure each rescue is under other luck, and which is the surest."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from raccer.core.settings import Settings
from raccer.documents.reviews import MISTAKE_GAIN, Verdict
from raccer.reviews.trials import Trials, size_of
from raccer.reviews.what_ifs import LOCKSTEP, Changes, Line, Run, Simulator, Work
from raccer.simulate.episodes import Change

NEAR = 0.02
"""Chances this close count as equal."""
ROUNDING = 1e-9
SURE = 0.95
"""The search ends early at a mistake whose rescue has this chance."""

RUNGS = (2, 4, 8, 16, 32)
"""A rescue gets the next number of runs for as long as it could still be the surest."""
BASELINE_RUNS = 16
OPTIMISM = 1.28
"""Standard errors, in the upper confidence bound that decides who gets more runs."""
RACE_RUNS, RACE_STEPS = 300, 60_000
"""The race ends when it has spent both."""
LEAST_RUNS, USUAL_RUNS, MOST_RUNS = 48, 64, 1_000
"""Behind a reported chance. One near 0 or 1 needs fewer, and short runs allow more."""
DOUBTFUL_RUNS = 192
"""The most that go to a gain which would be a mistake, but for its margin of error."""
ENOUGH_PRECISION = 0.04
FRESH_STEPS = 10_000
"""Runs count as short until they add up to this."""


class Estimate(NamedTuple):
    chance: float
    without: float
    runs: int = 0
    """The fewer of those behind the two chances, or 0 if both are exact."""

    @property
    def gain(self) -> float:
        return self.chance - self.without

    @property
    def in_doubt(self) -> bool:
        return self.gain >= MISTAKE_GAIN and self.verdict == "luck"

    @property
    def verdict(self) -> Verdict:
        error = 0.0
        if self.runs:  # Agresti and Caffo's 95% interval for a difference of proportions.
            shares = [(share * self.runs + 1) / (self.runs + 2) for share in self[:2]]
            error = 1.96 * math.sqrt(sum(p * (1 - p) for p in shares) / (self.runs + 2))
        return "mistake" if self.gain >= max(MISTAKE_GAIN - ROUNDING, error) else "luck"


def surest_of(trials: Trials, estimates: Mapping[Changes, Estimate]) -> Changes:
    mistakes = {c: estimate for c, estimate in estimates.items() if estimate.verdict == "mistake"}
    pool = mistakes or estimates
    least = max(estimate.chance for estimate in pool.values()) - NEAR - ROUNDING
    near = [changes for changes, estimate in pool.items() if estimate.chance >= least]
    return min(near, key=lambda changes: (-round(pool[changes].gain, 9), trials.smallness(changes)))


@dataclass
class Tally:
    wins: int = 0
    runs: int = 0
    steps: int = 0
    """From the start of the episode, since some worlds replay that for every run."""
    exact: bool = False
    """Whether a run drew nothing at random, so that all others would be the same."""

    @property
    def mean(self) -> float:
        return self.wins / max(self.runs, 1)

    @property
    def error(self) -> float:
        """Agresti and Coull's standard error."""
        share = (self.wins + 2) / (self.runs + 4)
        return math.sqrt(share * (1 - share) / (self.runs + 4))

    @property
    def is_enough(self) -> bool:
        """To be reported."""
        precise = self.runs >= (LEAST_RUNS if self.error <= ENOUGH_PRECISION else USUAL_RUNS)
        return self.exact or self.runs >= MOST_RUNS or (precise and self.steps >= FRESH_STEPS)

    def bound(self, errors: float) -> float:
        """Wilson's, above the mean or, for negative `errors`, below it."""
        if self.exact or not self.runs:
            return self.mean if self.exact else float(errors > 0)
        spread = errors * math.sqrt(self.wins * (1 - self.mean) + errors**2 / 4)
        return round((self.wins + errors**2 / 2 + spread) / (self.runs + errors**2), 9)


class Sampler:
    """Runs under other luck. Run i of every change has the same draws: common random numbers."""

    def __init__(self, simulator: Simulator, trials: Trials, seed: int, stream: int) -> None:
        self._simulator, self._trials = simulator, trials
        self._first_luck = ((seed + 1) << 28) + (stream << 24)
        self._tallies: dict[Changes, Tally] = defaultdict(Tally)
        self.runs = self.steps = 0

    def of(self, changes: Changes) -> Tally:
        if changes not in self._tallies:
            if changes in self._trials.rescues:
                if not self._trials.rescues[changes].drew:
                    return Tally(1, 1, exact=True)
            elif not self._simulator.drew and changes[0].step >= self._simulator.episode.given:
                return Tally(0, 1, exact=True)
        return self._tallies[changes]

    def estimate(self, changes: Changes) -> Estimate | None:
        changed, own = self.of(changes), self.of(baseline(changes))
        runs = min((tally.runs for tally in (changed, own) if not tally.exact), default=0)
        return Estimate(changed.mean, own.mean, runs) if changed.runs and own.runs else None

    def sampling(self, changes: Changes, runs: int) -> Work[None]:
        """Until there are this many. Short runs end first, so only whole batches count."""
        tally = self.of(changes)
        while tally.runs < runs and not tally.exact:
            # Batches begin small, so that a slow world has an estimate when time runs out.
            batch = range(tally.runs, min(runs, tally.runs + min(max(tally.runs, 2), LOCKSTEP)))
            outcomes = yield from self._running(changes, batch)
            tally.wins += sum(run is not None and run.met for run in outcomes)
            tally.runs += len(outcomes)
            tally.steps += sum(run.actions.end for run in outcomes if run is not None)
            tally.exact = any(run is not None and not run.drew for run in outcomes)

    def _running(self, changes: Changes, batch: range) -> Work[list[Run | None]]:
        outcomes: list[Run | None] = []
        lines = [Line(changes, self._first_luck + index) for index in batch]
        before = self._simulator.steps_simulated
        yield from self._simulator.running(lines, lambda _, run: outcomes.append(run))
        self.runs += len(lines)
        self.steps += self._simulator.steps_simulated - before
        return outcomes


def baseline(changes: Changes) -> Changes:
    """The agent's own play from the same step."""
    return (Change(changes[0].step, 0, 0),)


class Race:
    """Successive elimination among the rescues. The winner is then measured on other runs."""

    def __init__(self, simulator: Simulator, trials: Trials, settings: Settings) -> None:
        self._trials, self._settings = trials, settings
        self._picking, self._fresh, self._confirming = (
            Sampler(simulator, trials, settings.seed, stream) for stream in range(3)
        )
        self._finalists: dict[Changes, Estimate] = {}
        self._winner: Changes | None = None

    @property
    def spent(self) -> bool:
        return self._picking.runs >= RACE_RUNS and self._picking.steps >= RACE_STEPS

    def ranking(self) -> list[Changes]:
        """By the lower confidence bound."""
        return sorted(
            self._trials.candidates(),
            key=lambda c: (-self._picking.of(c).bound(-OPTIMISM), self._trials.smallness(c)),
        )

    def _current_finalists(self) -> dict[Changes, Estimate]:
        return {c: self._finalists[c] for c in self._trials.candidates() if c in self._finalists}

    def leader(self) -> Changes:
        finalists = self._current_finalists()
        return self._winner or (
            surest_of(self._trials, finalists) if finalists else self.ranking()[0]
        )

    def is_sure(self) -> bool:
        best = self._finalists.get(self.leader()) if self._trials.rescues else None
        return best is not None and best.chance >= SURE and best.verdict == "mistake"

    def racing(self, bar: float = 0.0) -> Work[None]:
        """Give runs to the most promising rescue, while any could pass `bar` and the leader."""
        while challengers := self._challengers(bar):
            changes = max(challengers, key=self._promise)
            if self.spent and self._finalists and not self._picking.of(changes).exact:
                return
            runs = self._picking.of(changes).runs
            yield from self._picking.sampling(changes, next(n for n in RUNGS if n > runs))
            tally = self._picking.of(changes)
            if tally.exact or tally.runs >= RUNGS[-1]:
                own = baseline(changes)
                yield from self._picking.sampling(own, BASELINE_RUNS)
                if self._picking.of(own).mean > MISTAKE_GAIN:
                    yield from self._picking.sampling(own, RUNGS[-1])
                self._finalists[changes] = self._picking.estimate(changes) or Estimate(0, 0)
            yield

    def _promise(self, changes: Changes) -> tuple[float, int, int, int, float]:
        tally, (size, earliness, loss, _) = (
            self._picking.of(changes),
            self._trials.smallness(changes),
        )
        return tally.bound(OPTIMISM), tally.runs, -size, -earliness, -loss

    def _challengers(self, bar: float) -> list[Changes]:
        candidates = [c for c in self._trials.candidates() if c not in self._finalists]
        if not candidates or not self._current_finalists():
            return [c for c in candidates if self._picking.of(c).bound(OPTIMISM) > bar]
        leader = self.leader()
        return [c for c in candidates if self._could_beat(c, leader, bar)]

    def _could_beat(self, changes: Changes, leader: Changes, bar: float) -> bool:
        tally, best = self._picking.of(changes), self._finalists[leader]
        most = tally.bound(OPTIMISM)
        most_gain = most - self._picking.of(baseline(changes)).mean
        if most <= bar:
            return False
        if most > best.chance + NEAR or (best.verdict == "luck" and most_gain >= 3 * MISTAKE_GAIN):
            return True
        if tally.runs and tally.mean < best.chance - NEAR:
            return False
        if tally.exact:
            return self._trials.smallness(changes) < self._trials.smallness(leader) or (
                most_gain > best.gain
            )
        return size_of(changes) < size_of(leader) or most_gain > best.gain + 2 * MISTAKE_GAIN

    def measured(self, changes: Changes) -> Estimate | None:
        """From runs that played no part in choosing it."""
        return (self._confirming if changes == self._winner else self._fresh).estimate(changes)

    def measuring(self, rescues: Iterable[Changes], runs: int | None = None) -> Work[None]:
        """All in step, so that each has an estimate when time runs out."""
        wanted = runs or self._settings.simulations
        most, done = wanted or MOST_RUNS, 0
        while done < most:
            done = min(most, done + min(max(done, 2), LOCKSTEP))
            for changes in rescues:
                sampler = self._confirming if changes == self._winner else self._fresh
                known = sampler.estimate(changes)
                in_doubt = known is not None and known.in_doubt and done <= DOUBTFUL_RUNS
                for each in (changes, baseline(changes)):
                    if wanted or in_doubt or not sampler.of(each).is_enough:
                        yield from sampler.sampling(each, done)

    def settling(self, smallest: Changes) -> Work[None]:
        """If the smallest measures as the surer one, it leads, and is measured once more."""
        leader = self.leader()
        yield from self.measuring([leader, smallest])
        both = {c: estimate for c in (leader, smallest) if (estimate := self.measured(c))}
        if smallest != leader and surest_of(self._trials, both) == smallest:
            self._winner = smallest
            yield from self.measuring([smallest])
