"""The search for rules that prevent failures. Its work is bounded by counts.

Conditions are fitted to recorded inputs, which is cheap: they hold at some time before the
failures, and seldom in good episodes. The rules are then raced by successive halving, each only
in the episodes whose actions it changes. The winner's neighbours are raced in the same way.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice, product, zip_longest
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from raccer.agents.rules import Condition, Rule, holding
from raccer.core.arrays import Floats
from raccer.core.choices import Actions, Choice, Choices, Op, Pushes
from raccer.core.jobs import Job, Progress
from raccer.diagnosis.comparing import sign_test
from raccer.diagnosis.traces import Merit, Thresholds, Trace, thinned, tightest

MOST_CONDITIONS = 3
POOL = 48
"""The most failures, and the most other episodes, that rules are played in."""
ROWS = 160
"""The most of one episode that conditions are fitted to."""
WINDOWS = ((-4, None), (-16, -4), (0, None), (-64, -16), (-1, None), (0, 8), (0, -64))
"""When a rule may have to act in a failure, as slices of its steps."""
CAUTIONS = (3.0, 30.0)
"""How much more it counts that a rule holds in a good episode than in a failure."""
QUARTERS: tuple[tuple[Op, float], ...] = ((">", 0.75), ("<", 0.25))
FIRST_RACE = ((72, 3, 0), (20, 8, 4), (8, 16, 12))
NEXT_RACES = ((24, 5, 0), (8, 12, 6), (3, 24, 24))
"""In each round: the rules, and each one's episodes of those to mend and of those to keep."""
REFINEMENTS = 1
"""Of the best rule, after that of the boldest."""
TRADE_COST = 8
"""How many fixed failures it takes to outweigh one more of any one bad ending."""
MOST_STEPS = 800_000
"""No refinement begins after this many steps of play."""
SUGGESTED = 0.1
"""The level at which the first seeds must support a rule, for it to be worth a test."""

Play = Callable[[Sequence[tuple[Rule, int]]], Job[list[Trace]]]
"""Plays each rule on its seed. A trace has only rows in which the rule's conditions held."""


class _Stratum(NamedTuple):
    episodes: Sequence[Trace]
    prior: float
    """The gain to expect in one of them, before it is played."""
    to_mend: bool


class RuleSearch:
    def __init__(
        self,
        names: Sequence[str],
        choices: Choices,
        episodes: Sequence[Trace],
        fails: Callable[[Trace], bool],
        play: Play,
    ) -> None:
        self._names, self._choices, self._fails, self._play = names, choices, fails, play
        failures = [each for each in episodes if fails(each)]
        others = [each for each in episodes if not fails(each)]
        self._failures, self._others = failures[:POOL], others[:POOL]
        self._pool = self._failures + self._others
        self._stands_for = {
            True: len(failures) / max(1, len(self._failures)),
            False: len(others) / max(1, len(self._others)),
        }
        self._spread = float(np.std([each.total for each in episodes])) or 1.0
        self._rows = [thinned(len(each.at), ROWS) for each in self._pool]
        rows = [each.inputs[kept] for each, kept in zip(self._pool, self._rows, strict=True)]
        self._inputs = np.vstack(rows)
        self._thresholds = Thresholds(names, self._inputs)
        self._changed: dict[Rule, set[int]] = {}
        self._trials: dict[tuple[Rule, int], Trace] = {}

    def searching(self) -> Job[list[Rule]]:
        """The best rule, and one that fixes other failures or else one to fall back on."""
        strata = [_Stratum(self._failures, 0.0, True), _Stratum(self._others, -0.15, False)]
        ranked = yield from self._racing((yield from self._fitting()), strata, FIRST_RACE)
        if not ranked:
            return []
        rivals = [rule for rule in ranked if rule.choice != ranked[0].choice][:1]
        everywhere = ((3, POOL, POOL),)
        best, *others = yield from self._racing([*rivals, *ranked[:2]], strata, everywhere)
        # A rule that fixes more but does some harm may be the better one, once it is refined.
        boldest = max([best, *others], key=lambda rule: self._worth(rule, strata, trade_cost=0))
        refined: set[Rule] = set()
        for rule in (boldest, *[None] * REFINEMENTS):
            spent = sum(trial.steps for trial in self._trials.values())
            if (rule := rule or best) in refined or spent > MOST_STEPS:
                break
            refined.add(rule)
            rules = [best, *others, (yield from self._refining(rule))]
            best, *others = yield from self._racing(rules, strata, ((len(rules), POOL, POOL),))
        second = [
            rule
            for rule in others
            if rule.choice != best.choice
            and len(self._fixed(rule) - self._fixed(best)) > len(self._fixed(rule)) / 2
        ]
        second += [rule for rule in others if rule.choice == best.choice]
        return list(filter(self._is_suggested, [best, *second]))[:2]

    def _fitting(self) -> Job[list[Rule]]:
        """Candidates, taken in turn from each window, so that late ones crowd out no others."""
        endings = Counter(each.ending for each in self._failures)
        common = [ending for ending, count in endings.items() if 5 * count >= endings.total()]
        # Where every episode fails, a rule need only be narrow.
        good = self._by_row(e.weights * (not (self._others and self._fails(e))) for e in self._pool)
        good /= good.sum() * (1 if self._others else 10)
        steps = self._by_row(each.weights for each in self._pool)
        changes = {
            rule.choice: self._by_row(
                e.overridden(self._choices, rule) * e.weights for e in self._pool
            )
            / steps
            for rule in (Rule((), choice) for choice in self._all_choices())
        }
        lists: list[list[Rule]] = []
        for window, ending in product(WINDOWS, common):
            timely = self._by_row(self._within(each, window, ending) for each in self._pool)
            merits: dict[Rule, float] = {}
            for choice, change in changes.items():
                yield Progress("Looking for rules", len(lists), len(WINDOWS) * len(common))
                wanted, unwanted = timely * change / endings[ending], good * change
                for caution in CAUTIONS if wanted.any() else ():
                    merit = _precise_and_wide(caution)
                    found = self._thresholds.best(wanted, unwanted, merit, MOST_CONDITIONS, 1.05)
                    inside = holding(found, self._inputs)
                    value = _precise_and_wide(CAUTIONS[0])(inside @ wanted, inside @ unwanted)
                    merits[Rule(found, choice)] = float(value)
            lists.append(sorted(merits, key=lambda rule: -merits[rule]))
        in_turn = (rule for turn in zip_longest(*lists) for rule in turn)
        fitted = list(dict.fromkeys(rule for rule in in_turn if rule and rule.conditions))
        narrowed = (each for rule in fitted for each in self._narrowed(rule, changes[rule.choice]))
        return list(islice(chain(fitted, narrowed), FIRST_RACE[0][0]))

    def _narrowed(self, rule: Rule, change: Floats) -> Iterator[Rule]:
        """To the outer quarters of each other input.

        Recorded play shows where failures go, but only a trial shows what is wrong there.
        """
        rows = self._inputs[holding(rule.conditions, self._inputs) & (change > 0)]
        used = {each.index for each in rule.conditions}
        if len(rule.conditions) == MOST_CONDITIONS or not len(rows):
            return
        for (index, name), (op, share) in product(enumerate(self._names), QUARTERS):
            if index not in used:
                value = float(np.quantile(rows[:, index], share, method="nearest"))
                condition = self._thresholds.moved(Condition(index, name, op, value), 0)
                if math.isfinite(condition.value):
                    yield Rule(tightest([*rule.conditions, condition]), rule.choice)

    def _all_choices(self) -> list[Choice]:
        choices = self._choices
        numbers = range(0 if isinstance(choices, Actions) else 1, len(choices.names))
        if isinstance(choices, Pushes):
            return [_scaled(choices.offset(number), 1) for number in numbers]
        return list(numbers)

    def _by_row(self, values: Iterable[NDArray[Any]]) -> Floats:
        """Each episode's values, summed into the rows that conditions are fitted to."""
        parts = map(np.add.reduceat, values, self._rows)
        return np.concatenate(list(parts)).astype(np.float64)

    def _within(self, episode: Trace, window: tuple[int, int | None], ending: str) -> Floats:
        steps = range(episode.steps)[slice(*window)]
        if not (steps and self._fails(episode) and episode.ending == ending):
            return np.zeros(len(episode.at))
        return (
            episode.weights * ((episode.at >= steps.start) & (episode.at < steps.stop)) / len(steps)
        )

    def _refining(self, rule: Rule) -> Job[Rule]:
        """Its neighbours are first played where it does no good, or does harm."""
        gains = {each.seed: round(self._gain(rule, each)) for each in self._pool}
        strata = [
            _Stratum([e for e in episodes if gains[e.seed] == gain], prior, to_mend)
            for episodes, gain, prior, to_mend in (
                (self._failures, 0, 0.0, True),
                (self._pool, -1, -1.0, True),
                (self._failures, 1, 0.95, False),
                (self._others, 0, -0.02, False),
            )
        ]
        neighbours = [each for each in dict.fromkeys(self._neighbours(rule)) if each != rule]
        ranked = yield from self._racing(neighbours, strata, NEXT_RACES)
        return (yield from self._racing([rule, *ranked[:1]], strata, ((2, POOL, POOL),)))[0]

    def _neighbours(self, rule: Rule) -> Iterator[Rule]:
        conditions, choice = rule
        without = [conditions[:at] + conditions[at + 1 :] for at in range(len(conditions))]
        yield from (Rule(rest, choice) for rest in without if rest)
        for rest in (conditions, *without):
            yield from (Rule(found, choice) for found in self._sparing(rule, rest))
        if isinstance(choice, tuple):
            yield from (Rule(conditions, _scaled(choice, factor)) for factor in (2, 0.5))
        for places in (3, -3, 8, -8, 1, -1):
            for condition, rest in zip(conditions, without, strict=True):
                yield Rule(tightest([*rest, self._thresholds.moved(condition, places)]), choice)

    def _sparing(self, rule: Rule, given: Sequence[Condition]) -> list[tuple[Condition, ...]]:
        """With a further condition, which holds where the rule helped and not where it harmed."""
        played = [
            (self._trials.get((rule, e.seed)), round(self._gain(rule, e))) for e in self._pool
        ]
        trials = [
            (trial.inputs, gain) for trial, gain in played if trial and gain and len(trial.at)
        ]
        if len(given) == MOST_CONDITIONS or len({gain for _, gain in trials}) < 2:
            return []
        weights = np.concatenate([np.full(len(rows), gain / len(rows)) for rows, gain in trials])
        helped, harmed = (side / side.sum() for side in (weights.clip(0), (-weights).clip(0)))
        thresholds = Thresholds(self._names, np.vstack([rows for rows, _ in trials]))
        return [thresholds.best(helped, harmed, _precise_and_wide(2), len(given) + 1, 1, given)]

    def _racing(
        self, rules: list[Rule], strata: Sequence[_Stratum], rounds: Sequence[tuple[int, int, int]]
    ) -> Job[list[Rule]]:
        """The rules of the last round, best first."""
        for kept, to_mend, to_keep in rounds:
            rules = list(dict.fromkeys(rules))[:kept]
            tasks = [
                (rule, episode.seed)
                for rule in rules
                for stratum in strata
                for episode in self._changes(rule, stratum)[
                    : to_mend if stratum.to_mend else to_keep
                ]
                if (rule, episode.seed) not in self._trials
            ]
            self._trials.update(zip(tasks, (yield from self._play(tasks)), strict=True))
            rules.sort(key=lambda rule: -self._worth(rule, strata))
        return rules

    def _changes(self, rule: Rule, stratum: _Stratum) -> list[Trace]:
        if rule not in self._changed:
            pool, choices = self._pool, self._choices
            self._changed[rule] = {e.seed for e in pool if e.overridden(choices, rule).any()}
        return [each for each in stratum.episodes if each.seed in self._changed[rule]]

    def _worth(self, rule: Rule, strata: Sequence[_Stratum], trade_cost: int = TRADE_COST) -> float:
        """How many failures fewer to expect. A further condition must be worth half of one."""
        worth, more = -0.5 * len(rule.conditions), defaultdict[str, float](float)
        for stratum in strata:
            episodes = self._changes(rule, stratum)
            played = [each for each in episodes if (rule, each.seed) in self._trials]
            # Each played episode, and the prior as one more, stands for some of the others.
            share = (len(episodes) - len(played)) / (len(played) + 1)
            worth += sum(stratum.prior * share * self._weight(each) for each in episodes[:1])
            for before in played:
                after, weight = self._trials[rule, before.seed], (1 + share) * self._weight(before)
                worth += weight * self._gain(rule, before)
                more[before.ending] -= weight * self._fails(before)
                more[after.ending] += weight * self._fails(after)
        # To trade one way of failing for another would not pass the test, whatever it fixes.
        return worth - trade_cost * sum(max(0.0, each) for each in more.values())

    def _weight(self, episode: Trace) -> float:
        return self._stands_for[self._fails(episode)]

    def _gain(self, rule: Rule, before: Trace) -> float:
        """1 if it is fixed, and −1 if it has a new way to fail. The return breaks ties."""
        after = self._trials.get((rule, before.seed), before)
        tie_break = 0.2 * math.tanh((after.total - before.total) / self._spread)
        if not self._fails(after):
            return self._fails(before) + tie_break
        return tie_break - (not self._fails(before) or after.ending != before.ending)

    def _fixed(self, rule: Rule) -> set[int]:
        return {each.seed for each in self._failures if round(self._gain(rule, each)) == 1}

    def _is_suggested(self, rule: Rule) -> bool:
        broken = sum(round(self._gain(rule, each)) == -1 for each in self._others)
        scale = self._stands_for[False] / self._stands_for[True]
        return sign_test(len(self._fixed(rule)), round(broken * scale), "greater") < SUGGESTED


def _precise_and_wide(caution: float) -> Merit:
    """Precision times recall."""
    return lambda wanted, unwanted: wanted**2 / (wanted + caution * unwanted + 1e-12)


def _scaled(offset: tuple[float, ...], factor: float) -> tuple[float, ...]:
    return tuple(float(f"{each * factor:.3g}") for each in offset)
