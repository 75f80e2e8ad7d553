"""What an agent's failures share. Some seeds suggest hypotheses, and as many again test them."""

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from typing import Any

import numpy as np
from msgspec.structs import replace

from raccer.agents.rules import Condition, Rule, holding, read_rules, rule_text, with_rules
from raccer.batch.many import Pool
from raccer.core.agent import Agent
from raccer.core.arrays import Floats
from raccer.core.choices import Actions
from raccer.core.errors import InputError
from raccer.core.jobs import Events, Job, Progress, relayed
from raccer.core.settings import Settings
from raccer.core.world import World
from raccer.diagnosis.comparing import BATCHES, LEVEL, failures_among, paired, sign_test
from raccer.diagnosis.rule_search import RuleSearch
from raccer.diagnosis.traces import Task, Thresholds, Trace, tracing, trying
from raccer.documents.diagnoses import KINDS, Diagnosis, Finding, Kind, Played, Trail, Trails
from raccer.documents.questions import AgentName, WorldName
from raccer.documents.reviews import Flip, Review
from raccer.reviews.many import Broken, playing_many, reviewing_many
from raccer.simulate.branches import Simulator
from raccer.simulate.episodes import MAX_SEED, Change
from raccer.text import diagnoses as words
from raccer.text.reviews import gains_nothing

HYPOTHESES = 4
"""Two rules, one start and sampling. Each must pass at 5% over this number."""
LEAST_FAILURES = 3
"""That a lead covers, and that suggest a hypothesis."""
REVIEWED = 8
"""The most failures that are reviewed for the input that misleads the agent."""
KEPT_NUMBERS = 8_000_000
"""Of inputs and actions, over all the traces of one range of seeds."""
TRIAL_ROWS = 24
TRAIL_STEPS, TRAIL_EPISODES, TRAIL_INPUTS = 30, 40, 8
REVIEW_SETTINGS = Settings(max_actions=20, simulations=16, seconds=1e6)
"""No long holds and few runs, since only a rescue is needed, and no limit by the clock."""


def diagnosing(
    world: World,
    agent: Agent,
    seeds: Sequence[int],
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Job[Diagnosis]:
    """The `best` of each progress event is the diagnosis so far."""
    if max(seeds) + len(seeds) > MAX_SEED:
        raise InputError(f"A diagnosis tests on the seeds that follow, and the last is {MAX_SEED}.")
    with Pool((world, agent), jobs, scheduler) as pool:
        diagnoser = _Diagnoser(pool, seeds)
        yield from relayed(diagnoser.running(), lambda each: each._replace(best=diagnoser.so_far))
    return diagnoser.so_far


def treated(world: World, agent: Agent, finding: Finding) -> Agent:
    """The agent with a finding's rule or, for one about sampling, playing the other way."""
    if finding.rule is None:
        return dataclasses.replace(agent, sampled=not agent.sampled)
    return with_rules(world, agent, read_rules(world, finding.rule))


class _Diagnoser:
    def __init__(self, pool: Pool[tuple[World, Agent]], seeds: Sequence[int]) -> None:
        self._pool, (self._world, self._agent) = pool, pool.shared
        world, agent = pool.shared
        self._names = world.inputs.names
        finders: dict[Kind, tuple[object, Callable[[], Job[None]]]] = {
            "start": (self._names, self._start),
            "stuck": (world.possible_endings.get(world.timeout) is not True, self._stuck),
            "rule": (self._names, self._rules),
            "sampling": (agent.can_sample, self._sampling),
            "input": (self._names, self._input),
        }
        self._finders = {kind: find for kind, (applies, find) in finders.items() if applies}
        self._first: list[Trace] = []
        self._test: list[Trace] = []
        self.so_far = Diagnosis(
            world=WorldName.of(world),
            agent=AgentName.of(agent),
            unfinished=tuple(kind for kind in KINDS if kind in self._finders),
            endings=world.possible_endings,
            seeds=tuple(seeds),
            test_seeds=tuple(range(max(seeds) + 1, max(seeds) + 1 + len(seeds))),
        )

    def running(self) -> Job[None]:
        seeds, test_seeds = self.so_far.seeds, self.so_far.test_seeds
        width = len(self._names) + self._world.choices.outputs
        rows = max(8, KEPT_NUMBERS // (len(seeds) * width))
        seen: list[Trace] = []
        with closing(Events(self._playing("Playing", [Task(s, rows) for s in seeds]))) as events:
            for progress in events:
                if isinstance(progress.detail, Trace):
                    seen.append(progress.detail)
                    if len(seen) > len(self.so_far.played) * 1.02:
                        self._judge_by(seen)
                        self._count(seen)
                yield progress
        self._first = events.result
        self._judge_by(self._first)
        self._count(self._first)
        self._update(trails=self._trails(self._first))
        tasks = [Task(seed, rows, may_be_stuck="stuck" in self._finders) for seed in test_seeds]
        self._test = yield from self._playing("Playing the test seeds", tasks)
        self._failures = list(filter(self._fails, self._test))
        self._count(self._test)
        self._update(trails=self._trails(self._test))
        for kind, finding in self._finders.items():
            yield from finding()
            done = self.so_far
            in_vain = {*done.nothing_for, kind} - {each.kind for each in done.findings}
            self._update(
                nothing_for=tuple(each for each in KINDS if each in in_vain),
                unfinished=tuple(each for each in done.unfinished if each != kind),
            )

    def _playing(self, label: str, tasks: Sequence[Task]) -> Job[list[Trace]]:
        return self._pool.each(label, tracing, tasks, min(len(tasks) // BATCHES + 1, 20))

    def _update(self, **fields: Any) -> None:
        self.so_far = replace(self.so_far, **fields)

    def _judge_by(self, episodes: Sequence[Trace]) -> None:
        self._fails, worst_return = failures_among(self._world, episodes)
        self._update(worst_return=worst_return)

    def _count(self, episodes: Sequence[Trace]) -> None:
        played = (Played(e.seed, e.steps, e.total, e.ending, self._fails(e)) for e in episodes)
        self._update(played=tuple(played))

    def _confirm(
        self, kind: Kind, said: tuple[str, str], seeds: Sequence[int], **more: Any
    ) -> None:
        text, evidence = said
        found = Finding(
            kind=kind, text=text, evidence=evidence, failures=len(seeds), seeds=tuple(seeds), **more
        )
        findings = [*self.so_far.findings, found]
        findings.sort(key=lambda each: (KINDS.index(each.kind), -each.failures))
        self._update(findings=tuple(findings))

    def _start(self) -> Job[None]:
        yield Progress("Looking at the starts", 0, 1)
        failed = np.array([self._fails(each) for each in self._first], dtype=float)
        if not LEAST_FAILURES <= (bad := failed.sum()) < (count := len(failed)):
            return

        def chi_squared(failures: Floats, others: Floats) -> Floats:
            """Of the two-by-two table, where more fail inside than outside."""
            inside = failures + others
            excess = (failures * count - inside * bad).clip(0)
            scale: Floats = inside * (count - inside) * bad * (count - bad)
            statistic: Floats = count * np.square(excess) / (scale + 1e-9)
            return statistic

        thresholds = Thresholds(self._names, _distinct_starts(self._first))
        conditions = thresholds.best(failed, 1 - failed, chi_squared, most=2, gain=1.4)
        inside = holding(conditions, np.array([each.inputs[0] for each in self._test]))
        fails = np.array([self._fails(each) for each in self._test])
        table = [[int((side & way).sum()) for way in (fails, ~fails)] for side in (inside, ~inside)]
        from scipy.stats import fisher_exact  # Slow to import.

        if (p_value := fisher_exact(np.array(table), "greater").pvalue) < LEVEL / HYPOTHESES:
            self._confirm(
                "start",
                words.start_finding(self._world.inputs, conditions, table),
                [self._test[place].seed for place in np.flatnonzero(inside & fails)],
                episodes=int(inside.sum()),
                p_value=float(p_value),
                conditions=conditions,
                trails=self._trails(self._test, conditions, lambda _: [0], most=200),
            )

    def _stuck(self) -> Job[None]:
        yield Progress("Looking for stuck episodes", 0, 1)
        stuck = [each for each in self._failures if each.stuck_from is not None]
        if len(stuck) < max(LEAST_FAILURES, len(self._failures) / 2):
            return
        played: Counter[int] = Counter()
        for each in stuck if isinstance(self._world.choices, Actions) else ():
            played.update(each.actions[each.at >= (each.stuck_from or 0)].tolist())
        since = int(np.median([each.stuck_from or 0 for each in stuck]))
        self._confirm(
            "stuck",
            words.stuck_finding(
                self._world.choices, len(stuck), len(self._failures), since, played
            ),
            [each.seed for each in stuck],
            episodes=len(self._failures),
            trails=self._trails(self._test, rows=lambda e: _evenly(len(e.at))),
        )

    def _rules(self) -> Job[None]:
        if sum(map(self._fails, self._first)) < LEAST_FAILURES:
            return

        # With no time limit, a rule that sends the agent in circles would take most of the work.
        patience = self._world.time_limit or max(200, 4 * max(each.steps for each in self._first))

        tried = 0

        def play(tasks: Sequence[tuple[Rule, int]]) -> Job[list[Trace]]:
            """Each round decides the next, so the total is not known."""
            nonlocal tried
            earlier, tried = tried, tried + len(tasks)
            trials = [Task(seed, TRIAL_ROWS, rule, most_steps=patience) for rule, seed in tasks]
            job = self._pool.each("Trying rules", trying, trials)
            return relayed(job, lambda each: each._replace(done=earlier + each.done, total=0))

        choices = Simulator(self._world, self._agent).choices
        search = RuleSearch(self._names, choices, self._first, self._fails, play)
        for rule in (yield from search.searching()):
            if choices.label(rule.choice) not in [each.plays for each in self.so_far.findings]:
                yield from self._testing(rule)

    def _testing(self, rule: Rule) -> Job[None]:
        world, test = self._world, self._test
        changes = {each.seed: each.overridden(world.choices, rule) > 0 for each in test}
        # A rule that changes no step of an episode leaves it as it is.
        tasks = [
            Task(e.seed, 0, rule) for e in test if len(e.at) < e.steps or changes[e.seed].any()
        ]
        again = {each.seed: each for each in (yield from self._playing("Testing a rule", tasks))}
        ruled = [again.get(each.seed, each) for each in test]
        result = paired(("As it is", "With the rule"), test, ruled, self._fails)
        p_value = sign_test(len(result.fixed), len(result.broken), "greater")
        if p_value >= LEVEL / HYPOTHESES:
            return
        if ending := _worsened_ending(test, ruled, self._fails):
            before, after = (
                sum(each.ending == ending and self._fails(each) for each in side)
                for side in (test, ruled)
            )
            dropped = words.dropped_rule(world, rule, len(result.fixed), ending, before, after)
            self._update(dropped=(*self.so_far.dropped, dropped))
            return

        def around_first_change(episode: Trace) -> Sequence[int]:
            first = np.append(np.flatnonzero(changes[episode.seed]), len(episode.at))[0]
            return _around(int(first), len(episode.at))

        share = sum(e.weights @ changes[e.seed] for e in test) / sum(e.steps for e in test)
        change = Change.of(world.choices, 0, rule.choice)
        self._confirm(
            "rule",
            words.rule_finding(world, rule, result, float(share)),
            result.fixed,
            episodes=len(test),
            p_value=p_value,
            conditions=rule.conditions,
            rule=rule_text(world, rule),
            plays=world.choices.label(rule.choice),
            **{name: getattr(change, name) for name in ("action", "offset", "part", "value")},
            fixed=len(result.fixed),
            broken=len(result.broken),
            paired=result,
            trails=self._trails(test, rule.conditions, around_first_change),
        )

    def _sampling(self) -> Job[None]:
        ways = ("Sampled", "Greedy") if self._agent.sampled else ("Greedy", "Sampled")
        tasks = [Task(each.seed, 0, other_way=True) for each in self._test]
        other = yield from self._playing(f"Playing {ways[1].lower()}", tasks)
        result = paired(ways, self._test, other, self._fails)
        fixed, broken = len(result.fixed), len(result.broken)
        if (p_value := sign_test(fixed, broken)) < LEVEL / HYPOTHESES:
            self._confirm(
                "sampling",
                words.sampling_finding(result, self._agent.sampled),
                result.fixed,
                episodes=len(other),
                p_value=p_value,
                fixed=fixed,
                broken=broken,
                paired=result,
            )

    def _input(self) -> Job[None]:
        seeds = [each.seed for each in self._failures if each.stuck_from is None][:REVIEWED]
        if len(seeds) < LEAST_FAILURES:
            return
        by_input: dict[int, dict[int, Flip]] = defaultdict(dict)
        for some in (seeds[: REVIEWED // 2], seeds[REVIEWED // 2 :]):
            played = yield from playing_many(self._pool, some)
            records = [each for each in played if not isinstance(each, Broken)]
            for each in (yield from reviewing_many(self._pool, records, None, REVIEW_SETTINGS)):
                if isinstance(each, Review) and each.flip and not gains_nothing(each.rescues[0]):
                    by_input[each.flip.index][each.episode.seed] = each.flip
            # Reviews are dear, so the second half is worth it only after a promising first.
            if 2 * max(map(len, by_input.values()), default=0) < len(some):
                break
        for index, found in sorted(by_input.items()):
            if len(found) >= max(LEAST_FAILURES, len(seeds) / 2):
                steps = {seed: flip.step for seed, flip in found.items()}

                def around_flip(episode: Trace, steps: Mapping[int, int] = steps) -> Sequence[int]:
                    step = steps.get(episode.seed, episode.steps)
                    return _around(int(np.searchsorted(episode.at, step)), len(episode.at))

                shown = [e for e in self._test if e.seed in found or not self._fails(e)]
                self._confirm(
                    "input",
                    words.input_finding(list(found.values()), len(seeds)),
                    list(found),
                    episodes=len(seeds),
                    trails=self._trails(shown, [Condition(index, "", "=", 0)], around_flip),
                )

    def _trails(
        self,
        episodes: Sequence[Trace],
        conditions: Sequence[Condition] = (),
        rows: Callable[[Trace], Sequence[int]] = lambda e: _around(len(e.at), len(e.at)),
        most: int = TRAIL_EPISODES,
    ) -> Trails:
        """The conditions' inputs come first, then those in which failures differ most."""
        if not self._names:
            return Trails()
        sides = [[e for e in episodes if self._fails(e) == way][:most] for way in (True, False)]
        seen = [np.vstack([e.inputs[rows(e)] for e in side]) for side in sides if side]
        seen = [np.nan_to_num(each, posinf=0, neginf=0) for each in seen]
        shares = np.linspace(0.05, 0.95, 10)
        apart = np.abs(np.quantile(seen[0], shares, 0) - np.quantile(seen[-1], shares, 0)).mean(0)
        spread = np.vstack(seen).std(axis=0)
        is_switch = np.array([len(np.unique(column)) <= 2 for column in np.vstack(seen).T])
        telling = np.lexsort((-apart / (spread + 1e-12), is_switch, spread == 0)).tolist()
        named = [each.index for each in conditions]
        inputs = list(dict.fromkeys([*sorted(named, key=is_switch.__getitem__), *telling]))
        inputs = inputs[:TRAIL_INPUTS]
        trails = (
            Trail(
                each.seed,
                self._fails(each),
                tuple(each.at[rows(each)].tolist()),
                tuple(tuple(map(_short, values)) for values in each.inputs[rows(each)].T[inputs]),
            )
            for side in sides
            for each in side
        )
        return Trails(tuple(inputs), tuple(self._names[at] for at in inputs), tuple(trails))


def _distinct_starts(episodes: Sequence[Trace]) -> Floats:
    """Of inputs that start in proportion, as a place and a speed do, the freer one is kept."""
    starts = np.array([each.inputs[0] for each in episodes])
    with np.errstate(all="ignore"):
        freedom = starts.std(axis=0) / np.vstack([e.inputs for e in episodes[:50]]).std(axis=0)
        alike = np.abs(np.atleast_2d(np.corrcoef(starts.T))) > 0.995
    distinct: Floats = np.where((alike & (freedom > 2 * freedom[:, None])).any(axis=1), 0, starts)
    return distinct


def _worsened_ending(
    before: Sequence[Trace], after: Sequence[Trace], fails: Callable[[Trace], bool]
) -> str:
    """A way of failing that became more frequent beyond chance, or ""."""
    old, new = ([each.ending if fails(each) else "" for each in side] for side in (before, after))
    moves = [move for move in zip(old, new, strict=True) if move[0] != move[1]]
    out_of, into = Counter(was for was, _ in moves), Counter(now for _, now in moves if now)
    worse = (each for each in into if sign_test(into[each], out_of[each], "greater") < LEVEL)
    return next(worse, "")


def _around(row: int, count: int) -> Sequence[int]:
    last = min(count, max(row + TRAIL_STEPS // 2, TRAIL_STEPS))
    return range(max(0, last - TRAIL_STEPS), last)


def _evenly(count: int) -> Sequence[int]:
    return sorted(set(np.linspace(0, count - 1, TRAIL_STEPS).astype(int).tolist()))


def _short(value: float) -> float | None:
    return float(f"{value:.4g}") if np.isfinite(value) else None
