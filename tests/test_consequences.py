import json
from functools import cache

import gymnasium
import numpy as np
import pytest

import raccer

TABLE = np.random.default_rng(3).random((16, 4))


def lake():
    world = raccer.load_world("FrozenLake-v1")
    return world, raccer.load_agent(TABLE, world)


def by_recursion(state, action):
    """The chance of the goal within 100 steps, from Gymnasium's own table."""
    transitions = gymnasium.make("FrozenLake-v1").unwrapped.P

    @cache
    def value(state, action, left):
        return left and sum(
            chance * (reward if ended else value(after, TABLE[after].argmax(), left - 1))
            for chance, after, reward, ended in transitions[state][action]
        )

    return value(state, action, 100)


@pytest.mark.parametrize("state", [0, 10, 14])
def test_listed_consequences_equal_dynamic_programming(state):
    for action, found in enumerate(raccer.consequences(*lake(), state)):
        assert found.expected_return == pytest.approx(by_recursion(state, action))
        assert found.bad_ending == pytest.approx(1 - by_recursion(state, action))
        assert found.runs is found.return_interval is None


def test_simulated_consequences_hold_the_exact_ones_in_their_intervals():
    simulated = raccer.consequences(*lake(), 14, raccer.Settings(simulations=300))
    for action, found in enumerate(simulated):
        low, high = found.return_interval
        assert found.runs == 300 and 0 < high - low < 0.13
        assert abs(found.expected_return - by_recursion(14, action)) < high - low


def test_in_cartpole_they_equal_plain_gymnasium():
    world, state = raccer.load_world("CartPole-v1"), [0, 0, 0.17, 0.6]
    agent = raccer.load_agent(lambda seen: np.outer(seen[:, 2] + seen[:, 3], [-1, 1]), world)
    for action, found in enumerate(raccer.consequences(world, agent, state)):
        env = gymnasium.make("CartPole-v1")
        env.reset(seed=0)
        env.unwrapped.state = np.array(state)
        total, fell, stopped = 0, False, False
        while not (fell or stopped):
            seen, reward, fell, stopped, _ = env.step(action)
            total, action = total + reward, int(seen[2] + seen[3] > 0)
        assert (found.expected_return, found.bad_ending, found.runs) == (total, fell, None)


def test_the_command_gives_a_table_or_json(raccer_command):
    words = ["consequences", "--world", "gridworld", "--agent", "careful"]
    words += ["--state", "A...D/..W../..W../..W../..T.."]
    code, output, _ = raccer_command(*words)
    assert code == 0 and ["SHOOT", "10.00", "0%"] in [line.split() for line in output.splitlines()]
    assert json.loads(raccer_command(*words, "--json")[1])[5]["expected_return"] == 10
