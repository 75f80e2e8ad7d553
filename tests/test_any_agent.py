"""Why-not questions with a clock, a memory, actions in parts, and luck that is not declared."""

import json
from dataclasses import replace

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete, MultiDiscrete
from hypothesis import given, settings
from hypothesis import strategies as st

import raccer
from raccer.api.explaining import answering, asking_again, growing
from raccer.core.jobs import finish
from raccer.core.world import EpisodeState
from raccer.text import headline
from raccer.whynot.problem import Problem
from raccer.whynot.registry import RACCER
from toys import TableWorld, brute_answers, queries, table_agent

SEARCHES = ["raccer", "beam"]


class Dial(gymnasium.Env):
    """The first part of an action turns it down, not at all, or up. The second does nothing."""

    observation_space, action_space = Box(-20, 20, (1,)), MultiDiscrete([3, 2])

    def reset(self, *, seed=None, options=None):
        self.angle = 0.0
        return np.float32([0]), {}

    def step(self, action):
        self.angle += action[0] - 1
        return np.float32([self.angle]), 0.0, abs(self.angle) > 9, False, {}


class Cart(Dial):
    action_space = Box(-1, 1, (2,))

    def step(self, action):
        return super().step([action[0] + 1])


class Lamp(gymnasium.Env):
    """It shows the last action, and nothing else."""

    observation_space, action_space = Discrete(2), Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return 0, {}

    def step(self, action):
        self.steps += 1
        return int(action), 0.0, self.steps == 12, False, {}


class Gauge(Lamp):
    observation_space = Box(0, np.inf, (2,))

    def reset(self, *, seed=None, options=None):
        return np.float32([super().reset()[0], np.inf]), {}

    def step(self, action):
        seen, _, *rest = super().step(action)
        return np.float32([seen, np.inf]), np.nan, *rest


def counter(observations, memory):
    """Plays 1 once it has seen the lamp lit three times in all."""
    lit = np.reshape(observations, (-1, 1)) + (0 if memory is None else memory)
    return np.hstack([2.5 - lit, lit - 2.5]), lit


def follower(observations):
    lit = np.reshape(observations, (len(observations), -1))[:, :1]
    return 3 * np.hstack([1 - lit, lit])


@settings(max_examples=40)
@given(queries(), st.integers(0, 3), st.sampled_from(["exact", "beam", "raccer"]))
def test_a_state_from_an_episode_has_only_the_time_left(query, left, method):
    query.world.time_limit = 10
    answers = {
        actions: loss for actions, loss in brute_answers(query).items() if len(actions) <= left
    }
    result = finish(answering(replace(query, state=EpisodeState((0,), 0, 9 - left)), method))
    if result.status == "found":
        assert result.loss == pytest.approx(answers[result.actions])
    if method == "exact" or result.proved:
        assert result.proved and result.loss == (
            pytest.approx(min(answers.values())) if answers else None
        )


def test_a_typed_state_ignores_the_limit_and_a_stored_one_keeps_its_clock(tmp_path):
    world = TableWorld([[[(1.0, n)], [(1.0, min(n + 1, 3))]] for n in range(4)])
    world.time_limit, agent = 4, table_agent([[1, 0]] * 3 + [[0, 1]])
    states = raccer.play(world, agent, 7).states
    for state in ((0,), states[0]):
        assert raccer.explain(world, agent, state, "B", "exact").results[0].actions == (1, 1, 1)
    raccer.explain(world, agent, states[1], "B", "exact").save(tmp_path / "e.json")
    late = raccer.Explanation.open(tmp_path / "e.json")
    assert (late.episode, late.step, late.results[0].status) == (7, 1, "impossible")
    assert "3 actions away, and the episode has time for 2" in late.results[0].note
    assert "time that this episode has left" in headline.answer(world, late, late.results[0])
    assert finish(asking_again(world, agent, late)).longest == 2
    with pytest.raises(raccer.InputError, match="the time left"):
        raccer.score(world, agent, states[1], "B", [1, 1, 1])


@pytest.mark.parametrize("method", SEARCHES)
def test_situations_that_look_alike_are_told_apart_by_the_memory(method):
    world = raccer.load_world(Lamp())
    agent = raccer.load_agent(counter, world)
    state = raccer.play(world, agent, 0, actions=[1]).states[3]
    explanation = raccer.explain(world, agent, state, 1, method)
    [result] = explanation.results
    assert (result.actions, result.valid, explanation.step) == ((1, 1), True, 3)
    assert result.fidelity == pytest.approx(1 - 1 / (1 + np.exp(3)) / (1 + np.exp(1)))
    with pytest.raises(raccer.InputError, match="does not come to this state"):
        finish(asking_again(world, agent, explanation))


def test_what_needs_no_memory_says_so():
    world = raccer.load_world("FrozenLake-v1")
    agent = raccer.load_agent(lambda seen, memory: (np.eye(4)[seen % 4], seen[:, None]), world)
    state = raccer.play(world, agent, 0).states[0]
    for result in raccer.explain(world, agent, state, 1, ["exact", "prototype"]).results:
        assert result.status == "unsupported" and "has a memory" in result.note
    for asking in (
        lambda: raccer.explain(world, agent, 0, 1),
        lambda: raccer.evaluate(world, agent, 2),
    ):
        with pytest.raises(raccer.InputError, match="has a memory"):
            asking()


@pytest.mark.parametrize("method", SEARCHES)
def test_a_target_may_name_one_part(method):
    world = raccer.load_world(Dial())
    agent = raccer.load_agent(lambda seen: [0, 1, 0, 2.5, 0] + seen * [0, 0, 0, -1, 0], world)
    explanation = raccer.explain(world, agent, [0], "1=1", method)
    [result] = explanation.results
    assert [explanation.action_names[choice] for choice in result.actions] == ["0=2"] * 3
    assert explanation.target == "1=1" and explanation.is_met(result.endings[0].action)
    assert headline.question(explanation).endswith("plays part 1 = 0. Why not part 1 = 1?")


@pytest.mark.parametrize("method", SEARCHES)
def test_pushes_lead_to_a_continuous_target(method, tmp_path):
    def policy(seen):
        return np.hstack([-0.1 * seen, 0.2 * seen])

    world = raccer.load_world(Cart())
    agent = raccer.load_agent(policy, world)
    explanation = raccer.explain(world, agent, [0], "1 > 0.5", [method, "exact"])
    result, exact = explanation.results
    env = Cart()
    seen, _ = env.reset()
    for choice in result.actions:
        push = {"own": 0, "more action 0": 1}[explanation.action_names[choice]]
        seen, *_ = env.step(np.clip(policy(seen[None])[0] + [push, 0], -1, 1))
    assert policy(seen[None])[0, 1] > 0.5 and len(result.actions) == 3 and not result.proved
    push = np.exp(-2) / (1 + 4 * np.exp(-2))
    assert result.fidelity == pytest.approx(1 - push**3)
    assert exact.status == "unsupported" and "continuous" in exact.note
    explanation.save(tmp_path / "e.json")
    assert raccer.Explanation.open(tmp_path / "e.json") == explanation
    with pytest.raises(raccer.InputError, match="NAME>VALUE"):
        raccer.explain(world, agent, [0], 1)


@pytest.mark.parametrize("method", SEARCHES)
def test_a_generator_that_did_not_move_proves_nothing(method):
    world = raccer.load_world(Lamp())
    explanation = raccer.explain(world, raccer.load_agent(follower, world), [0], 1, method)
    [result] = explanation.results
    assert (result.proved, result.gap, result.runs) == (False, None, 1)
    assert headline.answer(world, explanation, result).endswith("in the one run that was tried.")
    never = raccer.load_agent(lambda seen: [[1.0, 0]] * len(seen), world)
    [result] = raccer.explain(world, never, [0], 1, method, raccer.Settings(max_actions=3)).results
    assert (result.status, result.proved) == ("not-found", False)


def test_sticky_actions_give_no_proof():
    pytest.importorskip("ale_py")
    world = raccer.load_world("ALE/Breakout-v5", obs_type="ram")
    steady = gymnasium.make("ALE/Breakout-v5", obs_type="ram", repeat_action_probability=0)
    steady.reset(seed=0)
    # Byte 72 holds the paddle's place. It fires once no frame of a step to the right has stuck.
    moved = float(steady.step(2)[0][72])
    agent = raccer.load_agent(lambda ram: np.outer(ram[:, 72] + 0.5 - moved, [0, 1, 0, 0]), world)
    options = raccer.Settings(max_actions=1, temperature=1)
    [result] = raccer.explain(world, agent, [0], 1, "beam", options).results
    assert result.actions == (2,) and not result.proved and result.runs == 400
    assert result.uncertainty == pytest.approx(0.25, abs=0.07)


@pytest.mark.parametrize(("gap", "expected"), [(0.01, 0.005), (0.49, 0.24), (0.5, 1), (0, 1)])
def test_the_temperature_is_one_unless_the_scores_are_flat(gap, expected):
    world, scores = TableWorld([[[(0.5, 0), (0.5, None)]] * 2]), np.array([[gap, 0]])
    agent = table_agent(scores)
    explanation = raccer.explain(world, agent, [0], "B", "exact")
    assert json.loads(explanation.to_json())["settings"]["temperature"] == expected
    assert explanation.policy[0] == pytest.approx(1 / (1 + np.exp(-gap / expected)))
    scores[0, 0] = 3  # A live agent learns.
    assert raccer.explain(world, agent, [0], "B", "exact").settings.temperature == 1


def test_an_infinite_observation_and_a_nan_reward_are_saved_and_open_again(tmp_path):
    world = raccer.load_world(Gauge())
    explanation = raccer.explain(world, raccer.load_agent(follower, world), [0], 1)
    explanation.save(path := tmp_path / "e.json")
    json.loads(path.read_text(), parse_constant=pytest.fail)
    assert raccer.Explanation.open(path) == explanation
    assert explanation.results[0].observation == (1, np.inf)


def test_a_second_opinion_that_ran_out_of_time_says_so(raccer_command, tmp_path, monkeypatch):
    (tmp_path / "lean.py").write_text("def lean(seen):\n    return seen[:, 1:] * [-99, 0, 99]\n")
    question = ["explain", "--world", "MountainCar-v0", "--agent", f"{tmp_path}/lean.py:lean"]
    question += ["--state=-0.5,0.002", "--target", "left", "--temperature", "1"]
    clock = iter(range(0, 10**9, 100))
    monkeypatch.setattr("raccer.whynot.judging.perf_counter", lambda: next(clock))
    for options, seconds in (([], 5), (["--seconds", "30"], 30)):
        output = raccer_command(*question, *options)[1]
        assert "not fully checked" in output and f"out of time after {seconds} s" in output
        assert "as good as" not in output


def test_more_exploration_spreads_the_visits():
    world = raccer.load_world("gridworld", size=4)
    agent = raccer.load_agent("optimal", world)

    def spread(exploration):
        options = raccer.Settings(exploration=exploration, iterations=120)
        problem = Problem(world, agent, world.read_state("...D/..../A.../...."), 5, options)
        tree = finish(growing(problem, RACCER))
        return np.ptp([tree.edge_visits[edge] for edge in tree.node_edges[0]])

    assert spread(100) <= 2 and spread(0) > 60
