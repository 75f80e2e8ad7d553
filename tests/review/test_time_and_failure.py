"""Which episodes are failures, how long they last, and which rescue leads."""

import json

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete, MultiDiscrete

import raccer
from raccer.core.jobs import finish
from raccer.reviews.reviewer import reviewing
from raccer.text import reviews as words


class Walk(gymnasium.Env):
    """Cells in a row, with no time limit. Only the reward says that the last one is good."""

    observation_space, action_space = Discrete(6), Discrete(2)

    def __init__(self, starts=(0,), drop=None):
        self.starts, self.drop = starts, drop

    def reset(self, *, seed=None, options=None):
        self.cell = self.starts[seed % len(self.starts)]
        return self.cell, {}

    def step(self, action):
        self.cell = max(0, self.cell + 2 * action - 1)
        return self.cell, float(self.cell == 5), self.cell in (5, self.drop), False, {}


def playing(world, rule):
    """An agent that plays `rule` of each observation."""
    one_hot = np.eye(len(world.action_names))
    return raccer.load_agent(lambda seen: one_hot[[int(rule(row)) for row in seen]], world)


def test_an_agent_that_paces_for_ever_is_stuck_and_its_first_wrong_step_leads():
    world = raccer.load_world(Walk())
    agent = playing(world, lambda cell: cell != 3)
    episode = raccer.play(world, agent, 0)
    assert (episode.steps, episode.ending) == (10_000, "cut off")
    review = finish(reviewing(world, agent, episode, scope="surest"))
    rescue = review.rescues[0]
    assert (review.goal, review.stuck_from, review.complete) == ("return>0", 2, True)
    assert [(c.step, c.action, c.steps) for c in rescue.changes] == [(3, 1, 1)]
    assert (rescue.total, rescue.chance, rescue.chance_without) == (1, 1, 0) and rescue.runs
    assert words.headline(review).startswith("It was stuck from step 2")
    assert (review.flip.seen, review.flip.instead, review.flip.steps_ago) == ("3", "2", 1)


WALK_FILE = """
import numpy as np
from review.test_time_and_failure import Walk
def make(starts): return Walk(starts, drop=0)
def shy(cells): return np.eye(2)[(np.ravel(cells) >= 3).astype(int)]
"""


@pytest.mark.parametrize(
    ("starts", "reviewed"),
    [([1, 2, 3], [0, 1, 3, 4]), ([1], [0, 1, 2, 3, 4, 5]), ([4, 4, 4, 4, 4, 2], [5])],
)
def test_where_no_ending_is_good_the_worst_are_reviewed(starts, reviewed, raccer_command, tmp_path):
    (path := tmp_path / "walk.py").write_text(WALK_FILE)
    asked = ["review", "--world", f"{path}:make", "--world-arg", f"starts={starts}"]
    asked += ["--agent", f"{path}:shy", "--count", 6, "--jobs", 1, "--simulations", 16]
    reviews = list(map(json.loads, raccer_command(*asked, "--json")[1].splitlines()))
    assert [each["episode"]["seed"] for each in reviews] == reviewed
    assert all(each["rescues"][0]["return"] == 1 for each in reviews)
    assert "None of them" not in raccer_command(*asked)[1]


class Sprint(gymnasium.Env):
    """Ten steps, of which action 1 moves on four times in five. It needs to have moved thrice."""

    observation_space, action_space = Box(0, 10, (2,)), Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.at = np.zeros(2, np.float32)
        return self.at, {}

    def step(self, action):
        self.at = self.at + np.float32([1, action and self.np_random.random() < 0.8])
        return self.at, 0.0, self.at[0] == 10, False, {"is_success": bool(self.at[1] >= 3)}


def test_a_hold_ends_with_its_episode_and_the_curve_falls_to_nothing():
    world = raccer.load_world(Sprint())
    agent = playing(world, lambda seen: seen[0] < 2)
    review = raccer.review(
        world, agent, raccer.play(world, agent, 0), None, raccer.Settings(simulations=32)
    )
    assert all(change.end <= 10 for rescue in review.rescues for change in rescue.changes)
    assert [(p.step, p.chance, p.runs) for p in review.curve] == [(t, 0, 32) for t in range(10)]


def test_the_highest_return_leads_and_the_last_step_is_the_smallest():
    world = raccer.load_world("gridworld")
    agent = raccer.load_agent("novice", world)
    review = raccer.review(world, agent, raccer.play(world, agent, 5))
    surest, smallest = review.rescues
    assert (surest.changes[0].step, surest.total, smallest.changes[0].step) == (1, 6, 96)
    assert surest.total == max(trial.total for trial in review.trials)
    assert words.lead(review).startswith("It was stuck from step 2, playing RIGHT.")


class Kettle(gymnasium.Env):
    """It boils after 30 steps of action 1 in a row, and says nothing until then."""

    observation_space, action_space = Discrete(1), Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.heat = 0
        return 0, {}

    def step(self, action):
        self.heat = action * (self.heat + 1)
        return 0, -1.0, self.heat == 30, False, {"is_success": self.heat == 30}


def test_long_holds_are_tried_unless_the_length_was_limited():
    world = raccer.load_world(gymnasium.wrappers.TimeLimit(Kettle(), 45), deterministic=True)
    agent = playing(world, lambda _: 0)
    episode = raccer.play(world, agent, 0)
    (change,) = finish(reviewing(world, agent, episode, scope="surest")).rescues[0].changes
    assert (change.step, change.action, change.steps) == (0, 1, 30)
    limited = reviewing(
        world, agent, episode, None, raccer.Settings(max_actions=20), scope="surest"
    )
    assert all(c.steps <= 20 for rescue in finish(limited).rescues for c in rescue.changes)


@pytest.mark.parametrize(("step", "left"), [(499, 1), (490, 10)])
def test_a_state_from_an_episode_has_only_the_time_left(step, left):
    world = raccer.load_world("CartPole-v1")
    agent = playing(world, lambda seen: seen @ [0.1, 0.3, 3, 1] > 0)
    state = raccer.play(world, agent, 0).states[step]
    assert [each.expected_return for each in raccer.consequences(world, agent, state)] == [left] * 2
    assert raccer.consequences(world, agent, list(state))[0].expected_return == 500


def test_listed_consequences_keep_the_clock_too():
    world = raccer.load_world("FrozenLake-v1", desc=["SG"], max_episode_steps=3)
    agent = playing(world, lambda _: 2)
    state = raccer.play(world, agent, 0, actions="LEFT LEFT").states[2]
    assert raccer.consequences(world, agent, state)[2].expected_return == pytest.approx(1 / 3)


def test_the_exact_curve_is_the_chance_from_each_step():
    world = raccer.load_world("FrozenLake-v1", desc=["SG"], max_episode_steps=3)
    agent = playing(world, lambda _: 2)
    episodes = (raccer.play(world, agent, seed) for seed in range(30))
    review = raccer.review(world, agent, next(e for e in episodes if e.ending == "time limit"))
    assert [point.chance for point in review.curve] == pytest.approx([19 / 27, 15 / 27, 9 / 27])


def test_a_lasting_rescue_says_how_the_whole_episode_ends():
    world = raccer.load_world("CartPole-v1")
    agent = playing(world, lambda seen: seen[2] > 0)
    episode = raccer.play(world, agent, 0)
    job = reviewing(world, agent, episode, f"lasts>={episode.steps + 5}", scope="surest")
    review = finish(job)
    rescue = review.rescues[0]
    assert len(rescue.actions) >= episode.steps + 5 and rescue.ending == "fell"
    assert f"it fell at step {len(rescue.actions)}" in words.review_text(review)


class Dam(gymnasium.Env):
    """Two gates. It floods at step 2 unless the first is half open."""

    observation_space, action_space = Discrete(6), MultiDiscrete([3, 2])

    def reset(self, *, seed=None, options=None):
        self.clock = 0
        return 0, {}

    def step(self, action):
        flood, self.clock = self.clock == 2 and action[0] != 1, self.clock + 1
        return self.clock, 0.0, flood or self.clock == 5, False, {"is_success": self.clock == 5}


def test_a_rescue_holds_one_part(tmp_path):
    world = raccer.load_world(Dam())
    agent = raccer.load_agent(lambda seen: np.tile([2.0, 0, 0, 0, 2], (len(seen), 1)), world)
    review = raccer.review(world, agent, raccer.play(world, agent, 0))
    stored = json.loads(review.to_json())["rescues"][0]
    assert stored["changes"] == [{"step": 2, "steps": 1, "part": 0, "value": 1}]
    assert stored["actions"] == [[0, 1], [0, 1], [1, 1], [0, 1], [0, 1]]
    review.save(tmp_path / "dam.json")
    assert raccer.Review.open(tmp_path / "dam.json").rescues == review.rescues


class Password(gymnasium.Env):
    """Action 1 at step 1 shows the password, which step 3 asks for. It is always 1."""

    observation_space, action_space = Box(0, 4, (2,)), Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.clock = 0
        return np.zeros(2, np.float32), {}

    def step(self, action):
        self.clock += 1
        seen, won = np.float32([self.clock == 2 and action, self.clock]), self.clock == 4 and action
        return seen, float(won), self.clock == 4, False, {"is_success": bool(won)}


def test_memory_goes_on_through_a_change():
    def attentive(seen, memory):
        memory = np.maximum(seen[:, :1], 0 if memory is None else memory)
        return np.eye(2)[((seen[:, 1] == 3) & (memory[:, 0] == 1)).astype(int)], memory

    world = raccer.load_world(Password())
    agent = raccer.load_agent(attentive, world)
    review = raccer.review(world, agent, raccer.play(world, agent, 0))
    assert {trial.step for trial in review.trials if trial.met and trial.steps == 1} == {1, 3}
    assert review.rescues[0].actions == (0, 1, 0, 1)
    with pytest.raises(raccer.InputError, match="has a memory"):
        raccer.consequences(world, agent, [0])


class Beam(gymnasium.Env):
    """A gust at step 20 sends it sideways, and it falls beyond 1. The second control is idle."""

    observation_space, action_space = Box(-9, 99, (2,)), Box(-1, 1, (2,))

    def reset(self, *, seed=None, options=None):
        self.side, self.clock = 0.0, 0
        return np.zeros(2, np.float32), {}

    def step(self, action):
        self.clock += 1
        self.side += 0.1 * float(action[0]) + 0.15 * (20 < self.clock <= 30)
        seen, fell = np.float32([self.side, self.clock]), abs(self.side) > 1
        return seen, 1.0, fell or self.clock == 40, False, {"is_success": not fell}


def test_a_rescue_in_a_box_pushes_the_dimension_that_matters(tmp_path):
    world = raccer.load_world(Beam())
    agent = raccer.load_agent(lambda seen: np.zeros((len(seen), 2)), world)
    review = raccer.review(world, agent, raccer.play(world, agent, 0))
    rescue = review.rescues[0]
    (change,) = rescue.changes
    assert change.offset[0] < 0 == change.offset[1] and change.action is None
    assert (rescue.verdict, rescue.chance_without) == ("mistake", 0) and rescue.chance > 0.9
    env = Beam()
    env.reset()
    assert [env.step(np.float32(action)) for action in rescue.actions][-1][4]["is_success"]
    review.save(tmp_path / "beam.json")
    assert raccer.Review.open(tmp_path / "beam.json").rescues == review.rescues


class Brake(gymnasium.Env):
    """It stops only if the lever is reversed in the last five of its 30 steps."""

    observation_space = gymnasium.spaces.Box(0, 30, (1,))
    action_space = gymnasium.spaces.Box(-1, 1, (3,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.clock = self.braked = 0
        return np.float32([0]), {}

    def step(self, action):
        self.clock += 1
        self.braked += self.clock > 25 and action[1] < -0.8
        over = self.clock == 30
        return np.float32([self.clock]), 0.0, over, False, {"is_success": self.braked == 5}


def test_a_rescue_can_reverse_an_agent_that_plays_at_a_bound():
    world = raccer.load_world(Brake())
    agent = raccer.load_agent(lambda seen: np.ones((len(seen), 3)), world)
    rescue = raccer.review(world, agent, raccer.play(world, agent, 0)).rescues[0]
    (change,) = rescue.changes
    assert change.offset == (0, -2, 0) and change.step <= 25 and change.end == 30
    assert rescue.chance == 1


def test_a_balanced_pendulum_is_not_stuck_and_a_hanging_one_is():
    class Swing(gymnasium.Env):
        observation_space, action_space = Box(-2, 2, (1,)), Discrete(2)

        def reset(self, *, seed=None, options=None):
            self.rest, self.height = 1.0 if seed % 4 else -1.0, 0.001 * seed
            return np.float32([self.height]), {}

        def step(self, action):
            self.height += 0.3 * (self.rest - self.height)
            return np.float32([self.height]), self.height, False, False, {}

    world = raccer.load_world(gymnasium.wrappers.TimeLimit(Swing(), 50))
    agent, brief = playing(world, lambda _: 0), raccer.Settings(seconds=0.05)
    hanging, balanced = (
        raccer.review(world, agent, raccer.play(world, agent, seed), None, brief) for seed in (0, 1)
    )
    assert hanging.stuck_from < 10 and balanced.stuck_from is None


def test_a_sampled_agent_repeats_by_its_seed_and_draws_afresh_under_other_luck():
    world = raccer.load_world("FrozenLake-v1", desc=["HSG"], is_slippery=False)
    logits = np.log([0.25, 1e-9, 0.75, 1e-9])
    agent = raccer.Agent("coin", "", "", lambda seen: np.tile(logits, (len(seen), 1)), sampled=True)
    episodes = [raccer.play(world, agent, seed) for seed in range(200)]
    assert np.mean([each.total for each in episodes]) == pytest.approx(0.75, abs=0.1)
    assert [raccer.play(world, agent, seed).total for seed in range(9)] == [
        e.total for e in episodes[:9]
    ]
    rescue = raccer.review(world, agent, next(e for e in episodes if not e.total)).rescues[0]
    assert (rescue.chance, rescue.chance_without) == pytest.approx((1, 0.75), abs=0.06)
    assert rescue.runs > 0
