"""The searches for a rescue that holds an action or a part: by runs, or by exact chances."""

from collections.abc import Iterable, Sequence
from itertools import chain, cycle

import numpy as np

from raccer.core.arrays import Bools, Floats
from raccer.core.goals import ROUNDING
from raccer.core.jobs import Work
from raccer.core.settings import Settings
from raccer.documents.reviews import MISTAKE_GAIN, Chance, OtherLuck
from raccer.reviews.chances import NEAR, SURE, Estimate, equally_sure
from raccer.reviews.exact import ExactChances
from raccer.reviews.luck import Luck
from raccer.reviews.pairs import pairs_in, sampling_pairs, unfolding
from raccer.reviews.search import FIRST_LABEL, GOOD_CHANCE, PREVIEW_RUNS, Scope, Search
from raccer.reviews.what_ifs import Hold, Holds, WhatIfs

LAST_STEPS = 8
"""Single steps this near the end are the cheapest lines, and are tried first."""
SCOUTED_STEPS = 64
"""The most steps from which one coarse sweep tries a hold."""
ALL_CHANGES_UP_TO = 1_500
CLIMBS = 3
RACE_RUNS, RACE_COST = 300, 60_000
"""The race for a sure rescue ends when it has spent both."""
IMPROVING_COST = 8_000
"""What may go to looking for a higher return, and as much again to racing what that finds."""
IMPROVING_STEPS = 12
FIRST_CURVE_POINTS = 9
MOST_TIES = 3_000
"""How many equally sure changes are tried for their return, where the chances are exact."""


class _HoldSearch(Search):
    def _finding_pairs(self, exact: ExactChances | None = None) -> Work[None]:
        self._begin("Trying two changes")
        what_ifs, trials = self._what_ifs, self.trials
        branches = yield from unfolding(what_ifs, exact.viable if exact else lambda _: True)
        if branches is None:
            scouted = range(trials.starts - 1, -1, -(trials.starts // SCOUTED_STEPS + 1))
            for length in (1, self._usual_hold):
                yield from trials.trying(trials.singles(length, scouted))
            if not trials.rescues:
                yield from sampling_pairs(what_ifs, trials, self._settings)
        elif branches.can_win:
            longest = self._settings.max_actions
            yield from trials.trying((yield from pairs_in(branches, what_ifs, trials, longest)))
        else:
            self.impossible = True

    def _finding_smallest(self, longest: int) -> Work[None]:
        """Each size in turn, from the end backwards, as far as the first rescue."""
        self.label, trials = "Looking for the smallest rescue", self.trials
        for length in range(1, longest + 1):
            for steps in self._chunks(range(trials.starts)):
                least = trials.least_single
                if not (steps := [s for s in steps if least is None or (length, -s) <= least]):
                    return
                yield from trials.trying(filter(self._has_a_chance, trials.singles(length, steps)))
        self.tried_every_single |= longest == self._settings.max_actions

    def _has_a_chance(self, holds: Holds) -> bool:
        return True


class SampledSearch(_HoldSearch):
    """Changes are tried under the same luck, and those that work are raced under other luck."""

    def finding(self, scope: Scope) -> Work[None]:
        trials, race = self.trials, self._race
        race.allow(RACE_RUNS // min(self._what_ifs.world.traits.step_cost, 3), RACE_COST)
        if self._stuck_from is not None:
            yield from self._unsticking(self._stuck_from)
        yield from self._scouting(scope)
        yield from race.racing(SURE)
        if race.best().chance < GOOD_CHANCE:
            yield from self._holding_longer(self._spread(IMPROVING_STEPS))
        if not trials.rescues:
            yield from self._finding_pairs()
        if trials.rescues:
            yield from self._racing_briefly() if race.is_sure() else race.racing()
            yield from self._improving(IMPROVING_COST // (3 if scope == "surest" else 1))
        if scope == "surest" or self.impossible:
            return
        if trials.rescues:
            yield from race.measuring([race.leader()], min(PREVIEW_RUNS, self._few_runs))
        if scope == "map":
            yield from self.drawing_curve(FIRST_CURVE_POINTS)
            if trials.least_single:
                yield from self.mapping(self.holds()[-1:], passes=1)
        yield from self._finding_smallest(self._settings.max_actions)
        self._begin("Comparing the rescues")
        yield from self._racing_briefly()

    def _racing_briefly(self) -> Work[None]:
        self._race.allow(0, IMPROVING_COST)
        yield from self._race.racing()

    def _spread(self, count: int) -> list[int]:
        """Steps all over the episode, but few of those where it was stuck."""
        end = self.trials.starts
        if self._stuck_from is not None:
            end = min(end, self._stuck_from + count)
        return sorted(set(np.linspace(0, end - 1, count).round().astype(int).tolist()))

    def _unsticking(self, stuck_from: int) -> Work[None]:
        """Where it repeats itself, a few steps stand for all."""
        trials, longest = self.trials, self._settings.max_actions
        later = [stuck_from + longest, trials.horizon - 2 * max((longest, *self._long_holds))]
        for length, steps in ((1, range(stuck_from, stuck_from + 4)), (longest, later)):
            if not self._race.is_sure():
                yield from trials.trying(trials.singles(length, steps))
                yield from self._race.racing(SURE)
        if self._race.best().chance < GOOD_CHANCE:
            yield from self._holding_longer(later)

    def _holding_longer(self, steps: Sequence[int]) -> Work[None]:
        for length in self._long_holds:
            if not self._race.is_sure():
                self.trials.longest = max(self.trials.longest, length)
                yield from self.trials.trying(self.trials.singles(length, steps))
                if self._race.spent:
                    self._race.allow(0, IMPROVING_COST)
                yield from self._race.racing(GOOD_CHANCE)

    def _scouting(self, scope: Scope) -> Work[None]:
        """Ever wider sweeps, until one finds a sure rescue or the race has no runs left."""
        trials, race, usual = self.trials, self._race, self._usual_hold
        every, longest = range(trials.starts), self._settings.max_actions
        for step in reversed(every[-LAST_STEPS:]):
            if race.is_sure():
                return
            yield from trials.trying(trials.singles(1, [step]))
            yield from race.racing(SURE)
        lengths: Iterable[int] = dict.fromkeys([usual, longest, max(1, usual // 3)])
        stride = max(usual // 3, -(-trials.starts // SCOUTED_STEPS), 1)
        if self._are_few():
            lengths, stride = dict.fromkeys([usual, *range(1, longest + 1)]), 1
        for sweep, length in enumerate(lengths):
            last = min(trials.starts - 1, trials.horizon - length)
            offset = sweep * (stride // 2) % stride
            for steps in self._chunks(range(last - offset, -1, -stride)[::-1]):
                if not self._has_scouted_enough():
                    yield from trials.trying(trials.singles(length, steps))
                    yield from race.racing(SURE)
            if self._has_scouted_enough():
                return
            if sweep == 0 and scope != "surest":
                # The rest may take all the time there is, so single steps come first.
                yield from self._finding_smallest(1)
                self.label = "Looking for a surer rescue" if trials.rescues else FIRST_LABEL
            if sweep < CLIMBS:
                yield from self._climbing()

    def _are_few(self) -> bool:
        trials = self.trials
        return trials.starts * len(trials.choices) * self._settings.max_actions <= ALL_CHANGES_UP_TO

    def _has_scouted_enough(self) -> bool:
        return self._race.spent or self._race.is_sure()

    def _climbing(self) -> Work[None]:
        """Try the neighbours of the best rescues, for as long as that gives a better one."""
        race, shift = self._race, max(1, self._usual_hold // 6)
        climbed: set[Holds] = set()
        for _ in range(CLIMBS):
            yield from race.racing()
            best = [holds for holds in race.ranking()[:2] if holds not in climbed]
            if self._has_scouted_enough() or not best:
                return
            climbed.update(best)
            moves = [(-1, 0), (1, 0), (0, 2), (-2, 2), (0, -2), (0, 4)]
            yield from self._trying_near(best, [(s * shift, n * shift) for s, n in moves])
        yield from race.racing()

    def _improving(self, budget: int) -> Work[None]:
        """The last-second fix is found first. An earlier one often returns more."""
        trials, race, what_ifs = self.trials, self._race, self._what_ifs
        if not trials.least_single:
            return
        self._begin("Looking for a higher return")
        (leader,), limit = race.leader(), what_ifs.cost + budget
        nearer = [leader.step - back for back in (1, 2, 4, 8, 16, 32, 64)]
        pairs = zip(nearer, cycle(self._spread(len(nearer))))
        steps = list(dict.fromkeys(chain.from_iterable(pairs)))
        # Its own choice comes first, in case there is time for no more.
        batches: list[list[Holds]] = [[(leader._replace(step=step),)] for step in steps]
        batches += [
            trials.singles(length, [step]) for length in (1, leader.steps) for step in steps
        ]
        if self._are_few():
            lengths = range(1, self._settings.max_actions + 1)
            batches += [trials.singles(n, [step]) for n in lengths for step in range(trials.starts)]
            limit += 2 * IMPROVING_COST
        for first in range(0, len(batches), 4):
            if what_ifs.cost < limit:
                batch = [holds for some in batches[first : first + 4] for holds in some]
                yield from trials.trying(holds for holds in batch if trials.allows(holds[0]))
        yield from self._racing_briefly()
        if budget < IMPROVING_COST and not self._are_few():
            return
        length = race.leader()[0].steps
        cuts = {length // 3, 2 * length // 3, length - 1} - {0}
        yield from self._trying_near([race.leader()], [(0, -cut) for cut in sorted(cuts)])
        yield from race.racing()

    def _trying_near(self, rescues: list[Holds], moves: list[tuple[int, int]]) -> Work[None]:
        """A move shifts the first step, and changes the length."""
        near = (
            Hold(hold.step + shift, hold.choice, hold.steps + growth)
            for hold, *_ in rescues
            for shift, growth in moves
        )
        yield from self.trials.trying((hold,) for hold in near if self.trials.allows(hold))


class ExactSearch(_HoldSearch):
    """Every chance is known, so changes are tried under the same luck in order of merit."""

    def __init__(
        self,
        what_ifs: WhatIfs,
        luck: Luck,
        settings: Settings,
        stuck_from: int | None,
        exact: ExactChances,
    ) -> None:
        super().__init__(what_ifs, luck, settings, stuck_from)
        self._exact = exact
        self._held, self._without = np.zeros((0, 0, 0)), np.zeros(0)
        self._pair_chances: dict[Holds, float] = {}
        self.coarse_columns = max(1, self.trials.starts)

    def finding(self, scope: Scope) -> Work[None]:
        exact, trials, longest = self._exact, self.trials, self._settings.max_actions
        self.impossible = not exact.viable((yield from self._what_ifs.branch_at(0)).rollout)
        self._held, self._without = yield from exact.of_single_changes(longest)
        if self.impossible:
            return
        best = yield from self._ranking(self._held > 0)
        self.tried_every_single = True
        long_holds = [length for length in self._long_holds if length <= trials.horizon]
        if long_holds and best < GOOD_CHANCE:
            trials.longest = long_holds[-1]
            self._held, _ = yield from exact.of_single_changes(trials.longest)
            is_long = np.isin(np.arange(1, trials.longest + 1), long_holds)
            yield from self._ranking(is_long & (self._held > (best + NEAR if best else 0)))
        if not trials.rescues:
            yield from self._finding_pairs(exact)
            if pairs := [holds for holds in trials.rescues if len(holds) == 2]:
                self._pair_chances = dict(
                    zip(pairs, (yield from exact.of_pairs(pairs)), strict=True)
                )
        if scope != "surest" and not self.impossible:
            yield from self._finding_smallest(longest)

    def _ranking(self, allowed: Bools) -> Work[float]:
        """Finds the surest among these changes, and gives its chance."""
        held = self._held
        mistakes = held - self._without[:, None, None] >= MISTAKE_GAIN - ROUNDING
        for pool in (allowed & mistakes, allowed & ~mistakes):
            for hold, chance in self._in_order(pool, held):
                yield from self.trials.trying([(hold,)])
                if (hold,) in self.trials.rescues:
                    yield from self._trying_ties(pool & (held >= chance - NEAR - ROUNDING))
                    return chance
        return 0.0

    def _trying_ties(self, ties: Bools) -> Work[None]:
        """The smallest and earliest come first, so a later one needs a higher return to lead."""
        trials, best, tried = self.trials, -np.inf, 0
        for hold, _ in self._in_order(ties, np.zeros(ties.shape)):
            if self._exact.highest_return(hold) > best + ROUNDING:
                yield from trials.trying([(hold,)])
                if (run := trials.rescues.get((hold,))) is not None:
                    best = max(best, run.total)
                if (tried := tried + 1) == MOST_TIES:
                    return

    def _in_order(self, pool: Bools, merits: Floats) -> Iterable[tuple[Hold, float]]:
        """By falling merit, then the shortest, then the earliest."""
        steps, actions, lengths = np.nonzero(pool)
        order = np.lexsort((steps, lengths, -merits[pool].round(9)))
        holds = map(Hold, *(each[order].tolist() for each in (steps, actions, lengths + 1)))
        return zip(holds, merits[pool][order].tolist(), strict=True)

    def _has_a_chance(self, holds: Holds) -> bool:
        return (estimate := self.estimate(holds)) is None or estimate.chance > 0

    def surest(self) -> Holds:
        known = {h: estimate for h in self.trials.candidates() if (estimate := self.estimate(h))}
        return min(equally_sure(known), key=self.trials.final_rank) if known else self.smallest()

    def estimate(self, holds: Holds) -> Estimate | None:
        (step, action, steps), chance = holds[0], self._pair_chances.get(holds)
        if len(holds) == 1 and isinstance(action, int):
            chance = float(self._held[step, action, steps - 1])
        if chance is None:
            return None
        return Estimate(min(chance, 1.0), min(float(self._without[step]), 1.0))

    def other_luck(self, holds: Holds) -> OtherLuck:
        return "all"

    def needs_runs(self) -> bool:
        return False

    def measuring(self, scope: Scope) -> Work[None]:
        yield from self.trials.completing(self.trials.candidates())

    def curve(self) -> tuple[Chance, ...]:
        chances = self._without.clip(0, 1).round(9).tolist()
        return tuple(Chance(step, chance, 0) for step, chance in enumerate(chances))

    def drawing_curve(self, points: int = 0) -> Work[None]:
        yield from ()
