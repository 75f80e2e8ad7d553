"""What every search for a rescue does: keep its best, measure it, and fill in the map."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np

from raccer.core.jobs import Work
from raccer.core.rollouts import MOST_STEPS
from raccer.core.settings import Settings, Unstated
from raccer.documents.reviews import Chance, OtherLuck
from raccer.reviews.chances import Estimate, Race, Sampler
from raccer.reviews.luck import CURVE, Luck
from raccer.reviews.what_ifs import LOCKSTEP, Holds, Trials, WhatIfs, hands_off

FIRST_LABEL = "Looking for a rescue"
LONG_HOLDS = (40, 80)
GOOD_CHANCE = 0.9
"""Below it, the long holds are tried too, unless the user has limited the length."""
PREVIEW_RUNS = 16
COARSE_COLUMNS = 32
"""The most steps in the first pass over the map."""
STUCK_COLUMNS = 24
"""The map is fine only this far into being stuck, since the rest repeats it."""
CURVE_RUNS, CURVE_POINTS = 16, 33
COMPLETED = 3
"""How many of the equally sure rescues are played to their ends, where the goal is to last."""

Scope = Literal["surest", "rescues", "map"]
"""How far a review goes: the surest rescue, also the smallest, or also the curve and the map."""


class Search(ABC):
    """It can be stopped at any yield, and then holds its best so far."""

    curve_cost = 40_000
    map_cost = 250_000
    """Each stays coarser, rather than cost more."""
    coarse_columns = COARSE_COLUMNS
    mapped_steps = MOST_STEPS
    """How far back from the end the map and the curve reach."""
    curve_runs = CURVE_RUNS
    smallest_runs: int | None = None

    def __init__(
        self, what_ifs: WhatIfs, luck: Luck, settings: Settings, stuck_from: int | None
    ) -> None:
        self._what_ifs, self._luck, self._settings = what_ifs, luck, settings
        self._stuck_from = stuck_from
        self._usual_hold = max(1, round(0.6 * settings.max_actions))
        self._long_holds = LONG_HOLDS if settings.max_actions is Unstated.MAX_ACTIONS else ()
        self.trials = Trials(what_ifs, settings.max_actions)
        self._race = Race(what_ifs, self.trials, luck, settings.simulations)
        self._own = Sampler(what_ifs, self.trials, luck, CURVE)
        self._curve_steps: list[int] = []
        self.impossible = False
        self.tried_every_single = False
        """Of up to `max_actions` steps, but for those that could not be the smallest rescue."""
        self.label, self.done, self.total = FIRST_LABEL, 0, 1

    @abstractmethod
    def finding(self, scope: Scope) -> Work[None]: ...

    def smallest(self) -> Holds:
        return min(self.trials.candidates(), key=self.trials.smallness)

    def surest(self) -> Holds:
        return self._race.leader()

    def estimate(self, holds: Holds) -> Estimate | None:
        return self._race.measured(holds)

    def other_luck(self, holds: Holds) -> OtherLuck:
        return self._luck.kind(holds[0].step)

    def needs_runs(self) -> bool:
        """Whether the rescues so far have yet to be measured, by playing them under other luck."""
        if self._luck.is_exact or not self.trials.rescues:
            return False
        return self.other_luck(self.surest()) != "none"

    def measuring(self, scope: Scope) -> Work[None]:
        """For the surest alone, a few runs do if they leave no doubt of a mistake."""
        trials, race = self.trials, self._race
        if not trials.rescues:
            return
        self._begin("Measuring the chances")
        leaders = race.leaders()[:COMPLETED] or [race.leader()]
        yield from trials.completing(leaders)
        race.choose(surest := min(leaders, key=trials.final_rank))
        if scope != "surest":
            yield from race.settling(self.smallest(), self.smallest_runs)
            yield from trials.completing([self.smallest()])
            return
        yield from race.measuring([surest], self._few_runs)
        if not race.is_clear_mistake(surest):
            yield from race.measuring([surest])

    @property
    def _few_runs(self) -> int:
        return self._settings.simulations or PREVIEW_RUNS

    def _begin(self, label: str) -> None:
        self.label, self.done, self.total = label, 0, 1

    def curve(self) -> tuple[Chance, ...]:
        points = {step: self._own.of(hands_off(step)) for step in self._curve_steps}
        exact = self._luck.is_exact
        return tuple(
            Chance(step, tally.mean, 0 if exact else tally.runs)
            for step, tally in sorted(points.items())
            if tally.runs
        )

    def drawing_curve(self, points: int = CURVE_POINTS) -> Work[None]:
        """Coarse to fine: each new point halves the gap in which the chance changes most."""
        self._begin("Measuring the agent's own chance")
        last = self.trials.starts - 1
        lead = self.surest()[0].step if self.trials.rescues else last
        first = max(0, self.trials.starts - self.mapped_steps)
        waiting = [last, lead, first, (first + last) // 2]
        runs = self._settings.simulations or self.curve_runs
        while len(self._curve_steps) < min(points, last + 1 - first):
            if len(self._curve_steps) >= 3 and self._own.cost > self.curve_cost:
                return
            step = waiting.pop(0) if waiting else self._widest_gap()
            if step not in self._curve_steps:
                self._curve_steps.append(step)
                self.done, self.total = len(self._curve_steps), points
                yield from self._own.sampling(hands_off(step), runs)

    def _widest_gap(self) -> int:
        steps = sorted(self._curve_steps)
        chances = [self._own.of(hands_off(step)).mean for step in steps]
        gap = int(((np.diff(steps) - 1) * (0.2 + np.abs(np.diff(chances)))).argmax())
        return (steps[gap] + steps[gap + 1]) // 2

    def holds(self) -> tuple[int, ...]:
        """The map shows single steps, and holds as long as the surest, if that is one change."""
        return tuple(sorted({1, self.surest()[0].steps if self.trials.least_single else 1}))

    def mapping(self, lengths: Sequence[int] | None = None, passes: int = 99) -> Work[None]:
        """Coarse to fine. Each pass includes the surest's step, near which most was tried."""
        self.label, trials, began = "Filling in the map", self.trials, self._what_ifs.cost
        anchor = self.surest()[0].step if trials.rescues else 0
        first, end = max(0, trials.starts - self.mapped_steps), trials.starts
        halvings = ((end - first - 1) // self.coarse_columns).bit_length()
        for power in range(halvings, max(-1, halvings - passes), -1):
            columns = range(first + (anchor - first) % 2**power, end, 2**power)
            for length in reversed(lengths or self.holds()):
                for steps in self._chunks(columns):
                    yield from trials.trying(trials.singles(length, steps))
                    if self._what_ifs.cost - began > self.map_cost:
                        return
            if 2 * (self._what_ifs.cost - began) > self.map_cost:
                return
            if self._stuck_from is not None and not self._what_ifs.simulator.listed_policy:
                end = min(end, self._stuck_from + STUCK_COLUMNS)

    def _chunks(self, steps: Sequence[int]) -> Iterable[Sequence[int]]:
        """From the end backwards, as many steps at a time as fill a lockstep batch."""
        size = -(-LOCKSTEP // len(self.trials.choices))
        for self.done in range(0, len(steps), size):
            self.total = len(steps)
            yield steps[::-1][self.done : self.done + size]
