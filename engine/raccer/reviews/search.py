"""The stages of a review: the surest, a coarse map, the smallest, the map."""

from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np

from raccer.core.arrays import Bools, Floats
from raccer.core.settings import Settings
from raccer.documents.reviews import MISTAKE_GAIN
from raccer.reviews.chances import (
    NEAR,
    ROUNDING,
    SURE,
    Estimate,
    Race,
    surest_of,
)
from raccer.reviews.exact import ExactChances
from raccer.reviews.pairs import pairs_in, sampling_pairs, unfolding
from raccer.reviews.trials import Trials, size_of
from raccer.reviews.what_ifs import LOCKSTEP, Changes, Simulator, Work
from raccer.simulate.episodes import Change

FIRST_LABEL = "Looking for a rescue"
LAST_STEPS = 8
"""Single steps this near the end are the cheapest lines, and are tried first."""
SCOUTED_STEPS = 64
"""The most steps from which one coarse sweep tries a hold."""
ALL_CHANGES_UP_TO = 1_500
CLIMBS = 3
PREVIEW_RUNS = 16
COARSE_COLUMNS = 32
"""The most steps in the first pass over the map."""

Scope = Literal["surest", "rescues", "map"]
"""How far a review goes: the surest rescue, also the smallest, or also the whole map."""


class Search:
    """It can be stopped at any yield, and then holds its best so far."""

    def __init__(
        self, simulator: Simulator, settings: Settings, exact: ExactChances | None
    ) -> None:
        self._simulator, self._settings, self._exact = simulator, settings, exact
        self.trials = Trials(simulator, settings.max_actions)
        self._race = Race(simulator, self.trials, settings)
        self._held: Floats | None = None
        self._without = np.zeros(0)
        self._pair_chances: dict[Changes, float] = {}
        self._middle_hold = max(1, round(0.6 * settings.max_actions))
        self.impossible = False
        self.label, self.done, self.total = FIRST_LABEL, 0, 1

    def smallest(self) -> Changes:
        return min(self.trials.candidates(), key=self.trials.smallness)

    def surest(self) -> Changes:
        if self._exact is None:
            return self._race.leader()
        known = {c: estimate for c in self.trials.candidates() if (estimate := self.estimate(c))}
        return surest_of(self.trials, known) if known else self.smallest()

    def estimate(self, changes: Changes) -> Estimate | None:
        if self._held is None:
            return self._race.measured(changes)
        first = changes[0]
        chance = self._pair_chances.get(changes)
        if len(changes) == 1:
            chance = float(self._held[first.step, first.action, first.steps - 1])
        if chance is None:
            return None
        return Estimate(min(chance, 1.0), min(float(self._without[first.step]), 1.0))

    def needs_runs(self) -> bool:
        """Whether the rescues so far have yet to be measured, by playing them under other luck."""
        if self._exact is not None or not self.trials.rescues:
            return False
        estimates = map(self.estimate, (self.surest(), self.smallest()))
        return any(estimate is None or estimate.runs for estimate in estimates)

    def finding(self, scope: Scope) -> Work[None]:
        start = yield from self._simulator.rollout_at(0)
        if not self.trials.starts or (self._exact is not None and not self._exact.viable(start)):
            self.impossible = True
            return
        yield from self._scouting(scope) if self._exact is None else self._ranking(self._exact)
        if not self.trials.rescues:
            yield from self._finding_pairs()
        if self._exact is None:
            yield from self._race.racing()
        if scope != "surest" and not self.impossible:
            if scope == "map" and self._exact is None and self.trials.least_single:
                yield from self._mapping(self.holds()[-1:], self._strides()[:1])
            yield from self._finding_smallest(self.trials.longest)
            if self._exact is None and not self._race.is_sure():
                self.label, self.done, self.total = "Comparing the rescues", 0, 1
                yield from self._race.racing()

    def measuring(self, scope: Scope) -> Work[None]:
        """For the surest alone, a few runs do if they leave no doubt of a mistake."""
        if self._exact is not None or not self.trials.rescues:
            return
        self.label, self.done, self.total = "Measuring the chances", 0, 1
        surest = self.surest()
        if scope != "surest":
            yield from self._race.settling(self.smallest())
            return
        yield from self._race.measuring([surest], self._most_runs)
        if (estimate := self.estimate(surest)) is None or estimate.verdict != "mistake":
            yield from self._race.measuring([surest])

    def holds(self) -> tuple[int, ...]:
        """The map shows single steps, and holds as long as the surest, if that is one change."""
        return tuple(sorted({1, self.surest()[0].steps if self.trials.least_single else 1}))

    def mapping(self) -> Work[None]:
        """Coarse to fine. Where that takes no time to speak of, in one pass."""
        return self._mapping(self.holds(), self._strides() if self._exact is None else [1])

    def _strides(self) -> list[int]:
        halvings = ((self.trials.starts - 1) // COARSE_COLUMNS).bit_length()
        return [2**power for power in range(halvings, -1, -1)]

    def _mapping(self, lengths: Sequence[int], strides: Sequence[int]) -> Work[None]:
        """Each pass includes the step of the surest, near which most has been tried already."""
        self.label, trials = "Filling in the map", self.trials
        anchor = self.surest()[0].step if trials.rescues else 0
        for length in reversed(lengths):
            for stride in strides:
                for steps in self._chunks(range(anchor % stride, trials.starts, stride)):
                    yield from trials.trying(trials.singles(length, steps))

    def probing(self) -> Work[None]:
        """In place of the map: does the surest change also work at other times?"""
        if not self.trials.least_single:
            return
        change, places = self.surest()[0], (np.arange(9) + 0.5) / 9 * self.trials.starts
        thirds = places.astype(int).reshape(3, 3)[::-1].tolist()
        # Where transitions are listed, every step is cheap to try.
        for steps in thirds if self._exact is None else [range(self.trials.starts)[::-1]]:
            probes = [
                c for c in self.trials.singles(change.steps, steps) if c[0].action == change.action
            ]
            yield from self.trials.trying(probes)
            if 2 * sum(probe in self.trials.rescues for probe in probes) < len(probes):
                return

    def _chunks(self, steps: Sequence[int]) -> Iterable[Sequence[int]]:
        """From the end backwards, as many steps at a time as fill a lockstep batch."""
        size = -(-LOCKSTEP // len(self._simulator.world.action_names))
        for self.done in range(0, len(steps), size):
            self.total = len(steps)
            yield steps[::-1][self.done : self.done + size]

    def _ranking(self, exact: ExactChances) -> Work[None]:
        """Every chance is known, so changes are tried under the same luck in order of merit."""
        chances = yield from exact.of_single_changes(self.trials.longest)
        held, self._without = chances.held, chances.without
        self._held, gains = held, held - self._without[:, None, None]
        mistakes = (gains >= MISTAKE_GAIN - ROUNDING) & (held > 0)
        for pool in (mistakes, (held > 0) & ~mistakes):
            if (best := (yield from self._best_rescue(pool, held))) is not None:
                yield from self._best_rescue(pool & (held >= best - NEAR - ROUNDING), gains)
                return

    def _best_rescue(self, pool: Bools, merits: Floats) -> Work[float | None]:
        """The greatest merit of any rescue in the pool. Of equals, the smallest is found."""
        steps, actions, lengths = np.nonzero(pool)
        rounded = merits[pool].round(9)
        found = None
        for index in np.lexsort((-steps, lengths, -rounded)):
            rank = (float(rounded[index]), int(lengths[index]), int(steps[index]))
            if found not in (None, rank):
                break
            changes = (Change(rank[2], int(actions[index]), rank[1] + 1),)
            yield from self.trials.trying([changes])
            if changes in self.trials.rescues:
                found = rank
        return None if found is None else found[0]

    def _scouting(self, scope: Scope) -> Work[None]:
        """Ever wider sweeps, until one finds a sure rescue or the race has no runs left."""
        trials, race, middle = self.trials, self._race, self._middle_hold
        every, longest = range(trials.starts), trials.longest
        for step in reversed(every[-LAST_STEPS:]):
            yield from trials.trying(trials.singles(1, [step]))
            yield from race.racing(SURE)
            if race.is_sure():
                return
        lengths: Iterable[int] = dict.fromkeys([middle, longest, max(1, middle // 3)])
        stride = max(middle // 3, -(-trials.starts // SCOUTED_STEPS), 1)
        if len(trials.singles(1, every)) * longest <= ALL_CHANGES_UP_TO:
            lengths, stride = dict.fromkeys([middle, *range(1, longest + 1)]), 1
        for sweep, length in enumerate(lengths):
            last = min(trials.starts - 1, trials.horizon - length)
            offset = sweep * (stride // 2) % stride
            for steps in self._chunks(range(last - offset, -1, -stride)[::-1]):
                if not self._has_scouted_enough():
                    yield from trials.trying(trials.singles(length, steps))
                    yield from race.racing(SURE)
            if self._has_scouted_enough():
                break
            if sweep == 0 and scope != "surest":
                # The rest may take all the time there is, so single steps come first.
                yield from self._finding_smallest(1)
                self.label = "Looking for a surer rescue" if trials.rescues else FIRST_LABEL
            if sweep < CLIMBS:
                yield from self._climbing()
        if trials.rescues and scope != "surest":
            yield from race.racing()
            yield from self._shortening()
            yield from race.measuring([race.leader()], min(PREVIEW_RUNS, self._most_runs))

    def _has_scouted_enough(self) -> bool:
        return self._race.spent or self._race.is_sure()

    @property
    def _most_runs(self) -> int:
        return self._settings.simulations or PREVIEW_RUNS

    def _climbing(self) -> Work[None]:
        """Try the neighbours of the best rescues, for as long as that gives a better one."""
        race, shift = self._race, max(1, self._middle_hold // 6)
        climbed: set[Changes] = set()
        for _ in range(CLIMBS):
            yield from race.racing()
            best = [changes for changes in race.ranking()[:2] if changes not in climbed]
            if race.is_sure() or race.spent or not best:
                return
            climbed.update(best)
            moves = [(-1, 0), (1, 0), (0, 2), (-2, 2), (0, -2), (0, 4)]
            yield from self._trying_near(best, [(s * shift, n * shift) for s, n in moves])
        yield from race.racing()

    def _shortening(self) -> Work[None]:
        """Of equally sure rescues, the smaller leads."""
        leader = self._race.leader()
        cuts = {size_of(leader) // 3, 2 * size_of(leader) // 3} - {0}
        yield from self._trying_near([leader], [(0, -cut) for cut in sorted(cuts)])
        yield from self._race.racing()

    def _trying_near(self, rescues: list[Changes], moves: list[tuple[int, int]]) -> Work[None]:
        """A move shifts the first step, and changes the length."""
        yield from self.trials.trying(
            near
            for (change,) in rescues
            for shift, growth in moves
            for near in self.trials.singles(change.steps + growth, [change.step + shift])
            if near[0].action == change.action
        )

    def _finding_pairs(self) -> Work[None]:
        self.label, self.done, self.total = "Trying two changes", 0, 1
        simulator, trials, exact = self._simulator, self.trials, self._exact
        branches = yield from unfolding(simulator, exact.viable if exact else lambda _: True)
        if branches is None:
            scouted = range(trials.starts - 1, -1, -(trials.starts // SCOUTED_STEPS + 1))
            for length in (1, self._middle_hold):
                yield from trials.trying(trials.singles(length, scouted))
            if not trials.rescues:
                yield from sampling_pairs(simulator, trials, self._settings.seed)
        elif branches.can_win:
            yield from trials.trying((yield from pairs_in(branches, simulator, trials)))
        else:
            self.impossible = True
        if exact is not None and (pairs := [c for c in trials.rescues if len(c) == 2]):
            self._pair_chances = dict(zip(pairs, (yield from exact.of_pairs(pairs)), strict=True))

    def _finding_smallest(self, longest: int) -> Work[None]:
        """Each size in turn, from the end backwards, as far as the first rescue."""
        self.label, trials = "Looking for the smallest rescue", self.trials
        for length in range(1, longest + 1):
            for steps in self._chunks(range(trials.starts)):
                steps = [step for step in steps if not self._has_smaller_than(length, step)]
                if not steps:
                    return
                singles = trials.singles(length, steps)
                yield from trials.trying(filter(self._has_a_chance, singles))

    def _has_a_chance(self, changes: Changes) -> bool:
        (change,), held = changes, self._held
        return held is None or bool(held[change.step, change.action, change.steps - 1] > 0)

    def _has_smaller_than(self, length: int, step: int) -> bool:
        return self.trials.least_single is not None and self.trials.least_single < (length, -step)
