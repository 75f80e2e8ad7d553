import json
from functools import cache
from pathlib import Path
from types import MappingProxyType

import gymnasium
import numpy as np
import pytest
from scipy import stats

import flawed
import raccer
from flawed import Raffle, Ridge, Shelf, greedy, meek, one_sided, own_loop, pair, steady
from raccer.core.jobs import finish, stopped_early
from raccer.diagnosis.diagnosing import diagnosing

FILE = flawed.__file__
STORED = Path(FILE).with_name("stored")


@pytest.fixture(autouse=True)
def no_reviews(monkeypatch):
    """They take most of a small world's time, and only the lead on inputs needs them."""
    monkeypatch.setattr("raccer.diagnosis.diagnosing.REVIEWED", 0)


@cache
def ridge():
    return raccer.diagnose(*pair(Ridge, one_sided), range(60), jobs=1)


def of_kind(diagnosis, kind):
    return [finding for finding in diagnosis.findings if finding.kind == kind]


def holds(conditions, seen):
    signs = {"<": -1, "=": 0, ">": 1}
    return all(np.sign(np.ravel(seen)[c.index] - c.value) == signs[c.op] for c in conditions)


def test_every_figure_is_that_of_a_plain_loop_on_the_test_seeds():
    diagnosis, seeds = ridge(), range(60, 120)
    rule, start = diagnosis.findings[0], of_kind(diagnosis, "start")[0]
    before = own_loop(Ridge, greedy(one_sided), seeds)

    def ruled(seen):
        return rule.action if holds(rule.conditions, seen) else greedy(one_sided)(seen)

    pairs = [(a[1], b[1]) for a, b in zip(before, own_loop(Ridge, ruled, seeds), strict=True)]
    assert diagnosis.failures == sum(failed for _, failed, _ in before) > 10
    assert (rule.fixed, rule.broken) == (pairs.count((True, False)), pairs.count((False, True)))
    assert rule.fixed >= 0.9 * diagnosis.failures and rule.broken == 0
    assert f"Fixes {rule.fixed} and breaks 0 of 60" in rule.evidence
    assert [(c.index, c.op) for c in start.conditions] == [(1, "<")]
    inside = [failed for first, failed, _ in before if holds(start.conditions, first)]
    assert (start.episodes, start.failures) == (len(inside), sum(inside))
    outside = diagnosis.failures - sum(inside)
    table = [[sum(inside), inside.count(False)], [outside, 60 - len(inside) - outside]]
    assert start.p_value == pytest.approx(stats.fisher_exact(table, "greater").pvalue)


@pytest.mark.parametrize(
    ("env", "policy", "change"),
    [(flawed.SmoothRidge, flawed.limp, "offset"), (flawed.LeverRidge, flawed.stiff, "part")],
)
def test_a_rule_for_other_kinds_of_action_holds_on_fresh_seeds(env, policy, change):
    world, agent = pair(env, policy)
    finding = raccer.diagnose(world, agent, range(30), jobs=1).findings[0]
    stored = json.loads(ridge().to_json())["findings"][0]
    assert "action" in stored and change not in stored
    assert finding.kind == "rule" and getattr(finding, change) is not None
    ruled = raccer.load_agent(policy, world, rule=finding.rule)
    old, new = raccer.compare(world, agent, ruled, range(500, 540), jobs=1).agents
    assert new.failures <= old.failures / 4


def test_the_worst_returns_are_the_failures_where_no_ending_is_named():
    diagnosis = raccer.diagnose(*pair(Shelf, meek), range(40), jobs=1)
    rule = diagnosis.findings[0]
    assert diagnosis.worst_return == 0
    assert (rule.action, rule.fixed, rule.broken) == (1, diagnosis.failures, 0)
    assert [holds(rule.conditions, level) for level in range(1, 6)] == [True] * 3 + [False] * 2


def test_pure_luck_gives_no_rule_and_no_start():
    world, agent = pair(Raffle, steady)
    found = [
        raccer.diagnose(world, agent, range(first, first + 30), jobs=1).findings
        for first in range(0, 600, 60)
    ]
    assert sum(any(each.kind in ("rule", "start") for each in some) for some in found) <= 1


@pytest.mark.parametrize(("risk", "is_kept"), [(0.0, True), (0.3, False)])
def test_a_rule_that_makes_a_bad_ending_more_frequent_is_dropped(risk, is_kept):
    class Gamble(raccer.World):
        """To wait runs out of time. To jump wins, but from seed 40 on it may crash."""

        name, action_names, time_limit = "gamble", ("wait", "jump"), 2
        endings = MappingProxyType({"won": True, "crashed": False, "time limit": False})

        def rollout(self, seed, state=None):
            return super().rollout(seed, (seed % 3, seed >= 40))

        def start(self, rng):
            return 0, 0

        def checked(self, numbers):
            return tuple(numbers)

        def step(self, state, action, rng):
            won = action and not (state[1] and rng.random() < risk)
            return raccer.Outcome(state, float(won), bool(action))

        def ending(self, outcome):
            return "won" if outcome.reward else "crashed"

    agent = raccer.load_agent(lambda seen: np.tile([5.0, 0], (len(seen), 1)), world := Gamble())
    diagnosis = raccer.diagnose(world, agent, range(40), jobs=1)
    assert bool(of_kind(diagnosis, "rule")) == is_kept != bool(diagnosis.dropped)
    for sentence in diagnosis.dropped[:1]:
        ruled = raccer.load_agent(agent.policy, world, rule=sentence.split("“")[1].split("”")[0])
        endings = [raccer.play(world, ruled, seed).ending for seed in diagnosis.test_seeds]
        assert f"fixes {endings.count('won')}," in sentence and sentence in str(diagnosis)
        assert sentence.endswith(f"“crashed” from 0 to {endings.count('crashed')}.")


def test_sampling_is_tested_in_both_directions():
    def wavering(seen):
        return steady(seen) / 20

    for play, more in (("greedy", "broken"), ("sampled", "fixed")):
        world, agent = pair(Ridge, wavering, scores="logits", play=play)
        [finding] = of_kind(raccer.diagnose(world, agent, range(40), jobs=1), "sampling")
        assert "worse when its actions are sampled" in finding.text
        assert getattr(finding, more) == finding.fixed + finding.broken > 7


def test_stuck_is_counted_with_what_it_keeps_playing():
    world = raccer.load_world("FrozenLake-v1", is_slippery=False)
    agent = raccer.load_agent(lambda seen: np.tile([0.0, 0, 0, 1], (len(seen), 1)), world)
    [finding] = of_kind(raccer.diagnose(world, agent, range(4), jobs=1), "stuck")
    assert finding.text == "It is stuck in 4 of 4 failures, mostly playing UP."


def test_the_input_that_misleads_it_is_a_lead(monkeypatch):
    monkeypatch.setattr("raccer.diagnosis.diagnosing.REVIEWED", 3)
    world, agent = pair(Ridge, one_sided)
    [lead] = of_kind(raccer.diagnose(world, agent, range(30), jobs=1), "input")
    assert (lead.failures, lead.episodes) == (3, 3)
    assert f"“{world.inputs.names[1]}”" in lead.text


def test_workers_find_the_same():
    assert raccer.diagnose(*pair(Ridge, one_sided), range(60), jobs=2).findings == ridge().findings


def test_a_stop_keeps_what_was_confirmed_and_says_what_was_not_reached():
    labels = []
    job = diagnosing(*pair(Ridge, one_sided), range(60), jobs=1)
    stopped = finish(
        stopped_early(job, lambda: "Trying rules" in labels), lambda p: labels.append(p.label)
    )
    assert list(stopped.findings) == of_kind(ridge(), "start")
    assert stopped.unfinished[0] == "rule" and "Not reached: a rule" in repr(stopped)


def test_a_comparison_is_that_of_a_plain_loop():
    world, old = pair(Ridge, one_sided)
    new, seeds = raccer.load_agent(steady, world), range(10, 60)
    before, after = (own_loop(Ridge, greedy(each), seeds) for each in (one_sided, steady))
    forward, back = (raccer.compare(world, *two, seeds, jobs=1) for two in ((old, new), (new, old)))
    fixed = tuple(s for s, a, b in zip(seeds, before, after, strict=True) if a[1] and not b[1])
    assert (forward.verdict, forward.fixed, forward.broken) == ("better", fixed, ())
    assert (back.verdict, back.fixed, back.broken) == ("worse", (), fixed)
    test = stats.ttest_rel([each[2] for each in after], [each[2] for each in before])
    assert forward.return_interval == pytest.approx(tuple(test.confidence_interval()))
    same = raccer.compare(world, old, old, seeds, jobs=1)
    assert (same.verdict, same.fixed, same.broken) == ("same", (), ())


def test_returns_decide_where_failures_do_not():
    class Toll(Ridge):
        def step(self, action):
            seen, reward, *rest = super().step(action)
            return seen, reward - 0.1 * action, *rest

    world, old = pair(Toll, steady)
    new = raccer.load_agent(steady, world, rule="0<0.3, 0>-0.1: 1")
    comparison = raccer.compare(world, old, new, range(40), jobs=1)
    assert (comparison.verdict, comparison.decided_by) == ("worse", "returns")


@pytest.mark.parametrize("seeds", [[], [1, 1], [-1], 5, [0.5], [2**32 - 1]])
def test_bad_seeds_are_refused(seeds):
    with pytest.raises(raccer.InputError, match="seed"):
        raccer.diagnose(*pair(Ridge, steady), seeds)


def test_the_commands(raccer_command, tmp_path):
    given = "--world", f"{FILE}:Ridge", "--agent", f"{FILE}:one_sided", "--jobs", 1
    out = tmp_path / "found.json"
    code, text, _ = raccer_command("diagnose", *given, "--count", 60, "--json", "--out", out)
    document = json.loads(text)
    assert (code, document["format"], document["version"]) == (0, "raccer-diagnosis", 1)
    assert raccer.Diagnosis.open(out).findings == ridge().findings
    assert str(Path(FILE).parent) not in text
    rule = f"rule={document['findings'][0]['rule']}"
    compare = "compare", *given, "--against", f"{FILE}:one_sided", "--seeds", "60-119", "--check"
    code, text, _ = raccer_command(*compare, "--against-arg", rule, "--json")
    assert (code, json.loads(text)["fixed"]) == (0, document["findings"][0]["seeds"])
    code, text, _ = raccer_command(*compare, "--agent-arg", rule)
    assert (code, text.splitlines()[-1]) == (1, "Verdict: worse")
    code, text, said = raccer_command("diagnose", *given, "--seconds", 1e-9)
    assert code == 0 and "Not reached" in text and "--seconds" in said
    assert raccer_command("diagnose", *given, "--out", tmp_path / "found.txt")[0] == 2


def test_stored_documents_open_whole(tmp_path):
    for kind, name in ((raccer.Diagnosis, "diagnosis-1"), (raccer.Comparison, "comparison-1")):
        stored = json.loads((STORED / f"{name}.json").read_text())
        assert json.loads(kind.open(STORED / f"{name}.json").to_json()) == stored
    stored["agents"][0]["returns"].pop()
    (tmp_path / "cut.json").write_text(json.dumps(stored))
    with pytest.raises(raccer.InputError, match="a return for each seed"):
        raccer.Comparison.open(tmp_path / "cut.json")


def test_trying_rules_counts_on_through_its_rounds_and_promises_no_total():
    job = diagnosing(*pair(Ridge, one_sided), range(30), jobs=1)
    events = [each for each in job if each.label == "Trying rules"]
    counts = [each.done for each in events]
    assert counts == sorted(counts) and counts[-1] > counts[0]
    assert all(each.extent.endswith("so far") for each in events)


class Gusts(gymnasium.Env):
    """On a high start, it must brace in every strong gust and in no lull. Only the end tells."""

    observation_space, action_space = (
        gymnasium.spaces.Box(-1, 1, (2,)),
        gymnasium.spaces.Discrete(2),
    )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.height, self.hurt = self.np_random.choice([-0.5, 0.5]), False
        self.gusts = self.np_random.permutation(np.linspace(-1, 1, 12)).tolist()
        return np.float32([self.height, self.gusts[-1]]), {}

    def step(self, action):
        gust = self.gusts.pop()
        self.hurt |= self.height > 0 and (gust < 0 if action else gust > 0.8)
        seen, over = np.float32([self.height, (self.gusts or [0])[-1]]), not self.gusts
        return seen, 0.0, over, False, {"is_success": not self.hurt}


def test_a_rule_is_narrowed_by_an_input_in_which_the_failures_do_not_differ():
    world = raccer.load_world(Gusts())
    agent = raccer.load_agent(lambda seen: np.tile([5.0, 0], (len(seen), 1)), world)
    diagnosis = raccer.diagnose(world, agent, range(40), jobs=1)
    rule = of_kind(diagnosis, "rule")[0]
    assert (rule.fixed, rule.broken) == (diagnosis.failures, 0)
