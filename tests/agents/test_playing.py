"""The agent `optimal`, functions and Python files, and what is said about an agent's play."""

import itertools
import pickle
import re
import sys

import cloudpickle
import gymnasium
import numpy as np
import pytest

import raccer
from raccer import InputError, load_agent, load_world
from raccer.agents import agent_names, is_agent_file
from raccer.core.jobs import Events, finish
from raccer.simulate import returns
from raccer.storage.user_code import is_python_file
from raccer.text.wording import ties_note

LAKE = ["--world", "FrozenLake-v1", "--world-arg", "is_slippery=false", "--state", 0]
TABLE = np.tile([0.0, 1, 0, 0], (16, 1))
TABLE[1] = [0, 0, 2, 0]


@pytest.fixture(scope="module")
def lake():
    return load_world("FrozenLake-v1", is_slippery=False)


@pytest.fixture(scope="module")
def pole():
    return load_world("CartPole-v1")


@pytest.mark.parametrize(
    "name", ["FrozenLake-v1", "FrozenLake8x8-v1", "CliffWalking-v1", "Taxi-v4"]
)
def test_optimal_values_satisfy_bellman_s_equation_in_gymnasium_s_table(name):
    world, table = load_world(name), gymnasium.make(name).unwrapped.P
    assert agent_names(world) == ["optimal"]
    agent, rng = load_agent("Optimal", world), np.random.default_rng(0)
    for seed in range(20):
        rollout = world.rollout(seed)
        while not rollout.ending and rollout.steps < 10:
            for action, value in enumerate(agent.scores(world, [rollout.state])[0]):
                expected = sum(
                    chance * (reward + (0 if ends else 0.999 * agent.scores(world, [(to,)]).max()))
                    for chance, to, reward, ends in table[rollout.state[0]][action]
                )
                assert value == pytest.approx(expected, abs=1e-7)
            rollout.step(int(rng.integers(len(world.action_names))))


def test_optimal_ties_are_exact_and_it_prefers_to_end_sooner(lake):
    scores = load_agent("optimal", lake).scores(lake, [(0,)])[0]
    assert scores.tolist() == pytest.approx([0.999**6, 0.999**5, 0.999**5, 0.999**6])
    assert ties_note(lake, scores).startswith("RIGHT ties with DOWN here.")


def test_optimal_plays_any_ice_and_travels_to_a_worker():
    world = load_world("frozen-lake")
    agent = pickle.loads(cloudpickle.dumps(load_agent("optimal", world)))
    assert agent.checksum == load_agent("optimal", world).checksum
    on_land, on_ice = (0, 1, 20, 21, 22, 23, 24), (0, 1, 0, 21, 22, 23, 24)
    # One move and the exit. On ice, half of the moves fail.
    expected = [-1 + 0.999 * 10, (-1 + 0.999 * 5) / (1 - 0.999 / 2)]
    assert agent.scores(world, [on_land, on_ice])[:, 0].tolist() == pytest.approx(expected)


class Blind(raccer.World):
    """Every cell looks the same. The exit is to the left of cell 0 and to the right of cell 3."""

    name, action_names, lists_outcomes = "blind", ("LEFT", "RIGHT"), True

    def start(self, rng):
        return (1,)

    def outcomes(self, state, action):
        cell = state[0] + 2 * action - 1
        return [raccer.Outcome((cell,), -1.0, cell in (-1, 4))]

    def step(self, state, action, rng):
        return self.outcomes(state, action)[0]

    def checked(self, numbers):
        return (int(numbers[0]),)

    def observe(self, states):
        return np.zeros((len(states), 1))


def test_optimal_sees_states_where_observations_hide_them(pole):
    world = Blind()
    assert raccer.explain(world, load_agent("optimal", world), [1], "right").results[0].actions == (
        1,
    )
    with pytest.raises(InputError, match="does not list"):
        load_agent("optimal", pole)
    assert agent_names(pole) == []


def test_a_world_s_failure_is_not_blamed_on_the_agent(tmp_path):
    class Broken(Blind):
        def observe(self, states):
            raise KeyError("sensor")

    np.save(tmp_path / "q.npy", np.ones((4, 2)))
    for source in (tmp_path / "q.npy", lambda seen: np.ones((len(seen), 2))):
        with pytest.raises(InputError, match=r"observe.*KeyError"):
            load_agent(source, Broken())


@pytest.mark.parametrize("shares", [[0.9, 0.1], [1.0, 0.0]])
def test_probabilities_are_the_policy(shares, pole):
    def constant(seen):
        return np.tile(shares, (len(seen), 1))

    agent = load_agent(constant, pole)
    explanation = raccer.explain(pole, agent, [0, 0, 0, 0], "left")
    assert explanation.policy == pytest.approx(shares) and not agent.has_values
    assert load_agent(constant, pole, scores="logits").policy(np.zeros((1, 4))).tolist() == [shares]


def test_a_function_that_explores_is_reported(pole):
    rng = np.random.default_rng(0)
    assert "other scores each time" in load_agent(lambda s: rng.random((len(s), 2)), pole).notes[0]


POLICY = """
import numpy as np

WEIGHTS = np.array([[0, 0], [0, 0], [-1, 1], [-0.5, 0.5]])

def lean(seen):
    return seen @ WEIGHTS

class Learner: ...
"""


def test_a_python_file_s_checksum_follows_its_text_and_not_its_place(pole, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.chdir(tmp_path)
    for name, text in {"a": POLICY, "b": POLICY, "c": POLICY.replace("0.5", "0.6")}.items():
        (tmp_path / f"{name}.py").write_text(text)
    first, moved, changed = (load_agent(f"{name}.py:lean", pole) for name in "abc")
    assert first.checksum == moved.checksum != changed.checksum
    assert (first.name, first.action(pole, (0, 0, 0.1, 0))) == ("lean", 1)
    assert (
        is_python_file(first.source) and load_agent(first.source, pole).checksum == first.checksum
    )
    assert pickle.loads(cloudpickle.dumps(first)).action(pole, (0, 0, -0.1, 0)) == 0
    with pytest.raises(InputError, match="Choose from WEIGHTS, lean"):
        load_agent("a.py", pole)
    with pytest.raises(InputError, match="Learner is a class"):
        load_agent("a.py:Learner", pole)


def test_a_python_file_with_one_table_needs_no_name(lake, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    (tmp_path / "mine.py").write_text(f"Q = {dict(enumerate(TABLE.tolist()))}")
    assert load_agent(tmp_path / "mine.py", lake).checksum == load_agent(TABLE, lake).checksum


def test_a_document_is_no_agent(tmp_path):
    (tmp_path / "a.json").write_text('{"format": "raccer-explanation"}')
    (tmp_path / "q.json").write_text("[[1, 2]]")
    names = ("a.json", "q.json", "absent.json", "Q.PKL", "a.png")
    assert [is_agent_file(tmp_path / name) for name in names] == [False, True, False, True, False]
    assert not is_python_file("optimal") and not is_python_file("a.pkl")


def test_only_ties_for_the_best_are_reported(lake):
    assert ties_note(lake, TABLE[0]) == ""
    assert ties_note(lake, np.zeros(4)).startswith("DOWN, RIGHT and UP tie with LEFT here.")


def test_the_estimate_is_that_of_gymnasium_s_own_loop(monkeypatch):
    monkeypatch.setattr(returns, "MOST_EPISODES", 40)
    world, env, totals = load_world("FrozenLake-v1"), gymnasium.make("FrozenLake-v1"), []
    agent = load_agent("optimal", world)
    for seed in range(40):
        (cell, _), over = env.reset(seed=seed), False
        while not over:
            cell, reward, ended, cut, _ = env.step(agent.action(world, (cell,)))
            over = ended or cut
        totals.append(reward)
    estimate = finish(returns.estimated_return(world, agent, seconds=600))
    assert estimate == pytest.approx((np.mean(totals), np.std(totals, ddof=1), 40))
    assert re.fullmatch(
        r"mean return \S+ over 40 episodes \(standard deviation \S+\)", estimate.text
    )


def test_a_quick_worlds_return_does_not_depend_on_the_machines_speed(monkeypatch):
    world, estimates = load_world("frozen-lake"), set()
    for tick in (1e-6, 1e-3):
        monkeypatch.setattr(returns, "perf_counter", itertools.count(0, tick).__next__)
        estimates.add(finish(returns.estimated_return(world, load_agent("trained", world))))
    assert [estimate.episodes for estimate in estimates] == [returns.MOST_EPISODES]


def test_waiting_for_other_work_does_not_cost_a_return_its_episodes(lake, monkeypatch):
    clock = [0]
    monkeypatch.setattr(returns, "perf_counter", lambda: clock[0])
    for _ in (events := Events(returns.estimated_return(lake, load_agent("optimal", lake)))):
        clock[0] += 60
    assert clock[0] and events.result.episodes >= returns.ENOUGH_EPISODES


def test_a_slow_world_plays_fewer_episodes_and_says_so(lake, monkeypatch):
    monkeypatch.setattr(returns, "perf_counter", itertools.count().__next__)
    estimate = finish(returns.estimated_return(lake, load_agent("optimal", lake), seconds=50))
    assert 1 < estimate.episodes < 10 and "too slow" in estimate.text


@pytest.mark.parametrize(
    ("table", "said"),
    [
        (np.vstack([[0, 1, 1, 0], TABLE[1:]]), "RIGHT ties with DOWN"),
        ({0: TABLE[0], 1: TABLE[1]}, "values for 2 of the 16 states"),
    ],
    ids=range(2),
)
def test_the_command_says_it(table, said, raccer_command, tmp_path):
    np.save(tmp_path / "q.npy", table)
    code, *output = raccer_command(
        "explain", *LAKE, "--target", "right", "--agent", tmp_path / "q.npy"
    )
    assert code == 0 and said in " ".join(output) and "standard deviation" in output[1]
