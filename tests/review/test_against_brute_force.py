"""Reviews of small random worlds, against the definitions worked out the slow way."""

from functools import cache
from itertools import product

import numpy as np
import pytest
from msgspec.structs import astuple

import raccer
from raccer.reviews import exact

LONGEST = 3


class Maze(raccer.World):
    """Six rooms and three actions. Room 6 is the goal, and room 7 a hole."""

    name = "maze"
    action_names = ("A", "B", "C")
    endings = {"goal": True, "hole": False, "time limit": False}  # noqa: RUF012
    time_limit = 7

    def __init__(self, seed, listed):
        rng, self.lists_outcomes = np.random.default_rng(seed), listed
        self.scores = rng.normal(size=(8, 3))
        self.table = {}
        for room, action in product(range(6), range(3)):
            odds = np.array([3, 3, 3, 3, 3, 3, 6 * (room >= 4), 2])
            rooms = rng.choice(8, size=rng.integers(1, 3), replace=False, p=odds / odds.sum())
            chances = rng.dirichlet(np.ones(len(rooms)))
            self.table[room, action] = [
                raccer.Outcome((int(r),), 5.0 * (r == 6) - rng.integers(3) / 2, r >= 6, chance)
                for r, chance in zip(rooms, chances, strict=True)
            ]

    def start(self, rng):
        return (0,)

    def checked(self, numbers):
        return (int(numbers[0]),)

    def outcomes(self, state, action):
        return self.table[state[0], action]

    def step(self, state, action, rng):
        first, *others = self.outcomes(state, action)
        return first if not others or rng.random() < first.probability else others[0]

    def ending(self, outcome):
        return "goal" if outcome.state == (6,) else "hole"

    def greedy(self, state):
        return int(self.scores[state[0]].argmax())


class Oracle:
    def __init__(self, world, episode, goal):
        self.world, self.episode, self.goal = world, episode, goal
        self.horizon = 3 if goal.startswith("plays") else world.time_limit
        self.chance, self.after = cache(self.chance), cache(self.after)

    def after(self, *actions):
        if not actions:
            return self.world.rollout(self.episode.seed)
        rollout = self.after(*actions[:-1]).fork()
        rollout.step(actions[-1])
        return rollout

    def ends_well(self, ending, total):
        return total >= 1.5 if self.goal.startswith("return") else ending == self.goal

    def outcome(self, forced):
        """(met, return, actions) under the same luck."""
        rollout, actions, chose = self.after(), [], False
        while not rollout.ending:
            own = self.world.greedy(rollout.state)
            chose |= self.goal == "plays=B@3" and (rollout.steps, own) == (3, 1)
            actions.append(forced.get(rollout.steps, own))
            rollout = self.after(*actions)
        return chose or self.ends_well(rollout.ending, rollout.total), rollout.total, actions

    def changed(self, changes):
        forced = dict(enumerate(self.episode.actions[: changes[0][0]]))
        return self.outcome(forced | {t + i: a for t, a, n in changes for i in range(n)})

    def chance(self, step, state, total, changes):
        if step == self.horizon:
            plays = self.goal.startswith("plays")
            return self.world.greedy(state) == 1 if plays else self.ends_well("time limit", total)
        held = [a for t, a, n in changes if t <= step < t + n]
        return sum(
            each.probability
            * (
                self.ends_well(self.world.ending(each), total + each.reward)
                if each.ended
                else self.chance(step + 1, each.state, total + each.reward, changes)
            )
            for each in self.world.outcomes(state, held[0] if held else self.world.greedy(state))
        )

    def chances(self, changes):
        step = changes[0][0]
        there = step, self.episode.states[step], sum(self.episode.rewards[:step])
        return self.chance(*there, changes), self.chance(*there, ())

    def changes(self, steps):
        every = product(steps, range(3), range(1, LONGEST + 1))
        return [(t, a, n) for t, a, n in every if t + n <= self.horizon]

    def rescues(self):
        firsts = self.changes(range(self.episode.steps))
        singles = [(first,) for first in firsts if self.changed([first])[0]]
        pairs = ((c, d) for c in firsts for d in self.changes(range(c[0] + c[2], self.horizon)))
        found = singles or [pair for pair in pairs if self.changed(pair)[0]]
        return [each for each in found if sum(each[-1][::2]) <= len(self.changed(each)[2])]

    def possible(self):
        def search(*actions):
            rollout = self.after(*actions)
            if rollout.ending:
                return self.ends_well(rollout.ending, rollout.total)
            if rollout.steps == self.horizon:
                return self.world.greedy(rollout.state) == 1
            return any(search(*actions, action) for action in range(3))

        return search()

    def smallness(self, changes):
        return sum(n for _, _, n in changes), -changes[0][0], -self.changed(changes)[1]


def cases(seeds, goal, listed):
    for seed in seeds:
        world = Maze(seed, listed)
        agent = raccer.Agent("maze", "", "", lambda seen, w=world: w.scores[seen[:, 0].astype(int)])
        given = ["C", "A"] if seed % 3 == 0 else []
        try:
            episode = raccer.play(world, agent, seed, actions=given)
        except raccer.InputError:
            continue
        if episode.steps > 3 or not goal.startswith("plays"):
            settings = raccer.Settings(max_actions=LONGEST, simulations=None if listed else 100)
            yield raccer.review(world, agent, episode, goal, settings), Oracle(world, episode, goal)


def plain(rescue):
    return tuple((change.step, change.action, change.steps) for change in rescue.changes)


def check_smallest(review, oracle):
    """Gives every rescue there is."""
    if oracle.outcome(dict(enumerate(oracle.episode.actions)))[0]:
        assert review.status == "already"
        return []
    for trial in review.trials:
        assert trial.met == oracle.changed([(trial.step, trial.action, trial.steps)])[0]
    for rescue in review.rescues:
        met, total, actions = oracle.changed(plain(rescue))
        assert (met, total, actions) == (True, rescue.total, list(rescue.actions))
    rescues = oracle.rescues()
    if not rescues:
        assert review.status == "not-found" or not oracle.possible()
        return []
    assert [rescue.kind for rescue in review.rescues] == ["surest", "smallest"]
    smallest = plain(review.rescues[1])
    assert len(smallest) == len(rescues[0])
    if len(smallest) == 1:
        assert oracle.smallness(smallest) == min(map(oracle.smallness, rescues))
    return rescues


@pytest.mark.parametrize("goal", ["goal", "time limit", "return>=1.5", "plays=B@3"])
def test_listed_worlds(goal, monkeypatch):
    monkeypatch.setattr(exact, "BLOCK_ENTRIES", 20)  # Several blocks, as in a long episode.
    met = set()
    for review, oracle in cases(range(30), goal, listed=True):
        rescues = check_smallest(review, oracle)
        met.add((review.status, len(rescues[0]) if rescues else 0))
        if review.status == "not-found":
            assert oracle.possible()
        for step, chance, runs in map(astuple, review.curve):
            assert (chance, runs) == (
                pytest.approx(oracle.chances(((step, 0, 0),))[1], abs=1e-8),
                0,
            )
        for rescue in review.rescues:
            chance, without = oracle.chances(plain(rescue))
            assert (rescue.chance, rescue.chance_without) == pytest.approx((chance, without))
            assert rescue.verdict == ("mistake" if chance - without >= 0.1 else "luck")
            assert rescue.runs == 0
        if rescues and len(rescues[0]) == 1:
            chances = {changes: oracle.chances(changes) for changes in rescues}
            pool = {c: both for c, both in chances.items() if both[0] - both[1] >= 0.1} or chances
            best = max(chance for chance, _ in pool.values())
            merit = {
                changes: (-oracle.changed(changes)[1], changes[0][2], changes[0][0])
                for changes, (chance, _) in pool.items()
                if chance >= best - 0.02
            }
            assert merit[plain(review.rescues[0])] == min(merit.values())
        elif rescues:
            least = min(map(oracle.smallness, rescues))
            assert oracle.smallness(plain(review.rescues[1]))[:2] == least[:2]
    assert {("found", 1), ("already", 0)} <= met
    assert goal != "goal" or {("found", 2), ("impossible", 0)} <= met


@pytest.mark.parametrize("goal", ["goal", "plays=B@3"])
def test_worlds_that_only_simulate(goal):
    errors, regrets = [], []
    for review, oracle in cases(range(9), goal, listed=False):
        rescues = check_smallest(review, oracle)
        assert review.costs is review.luck is review.expected_return is None
        for rescue in review.rescues:
            measured = rescue.chance, rescue.chance_without
            errors += np.subtract(measured, oracle.chances(plain(rescue))).tolist()
        if rescues and review.rescues[0].verdict == "mistake":
            chances = [oracle.chances(changes) for changes in rescues]
            best = max(chance for chance, without in chances if chance - without >= 0.1)
            regrets.append(best - oracle.chances(plain(review.rescues[0]))[0])
    assert np.abs(errors).max() < 0.17 and abs(np.mean(errors)) < 0.03
    assert np.mean(regrets) < 0.05
