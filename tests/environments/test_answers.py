"""Each answer is played again in the real environment, which knows nothing of our worlds."""

import json
from math import sqrt

import gymnasium
import numpy as np
import pytest

from raccer import Settings, explain, load_agent, load_world

RUNS = 300
SETTINGS = Settings(iterations=8)


def arbitrary_agent(world):
    seen = world.observe([world.start(np.random.default_rng(0))])
    weights = np.random.default_rng(1).normal(size=(seen.size, len(world.action_names)))
    return load_agent(lambda batch: np.sin(90.0 * batch.reshape(len(batch), -1) @ weights), world)


def set_number(env, state, run):
    env.reset(seed=run)
    env.unwrapped.s = state[0]


def set_fields(env, state, run):
    env.reset(seed=run)
    env.unwrapped.state = np.array(state)


def replay_from_seed(env, state, run):
    env.reset(seed=state[0])
    for action in state[1:]:
        env.step(action)
    env.unwrapped.np_random = np.random.default_rng(run)


def succeeds(env, agent, actions, target):
    for action in actions:
        seen, _, ended, _, _ = env.step(action)
        if ended:
            return False
    seen = seen["image"] if isinstance(seen, dict) else seen
    return agent.policy(np.array([seen]))[0].argmax() == target


@pytest.mark.parametrize(
    ("name", "arguments", "state", "put", "is_random"),
    [
        ("FrozenLake-v1", {}, [6], set_number, True),
        ("FrozenLake-v1", {"map_name": "8x8"}, [27], set_number, True),
        ("FrozenLake-v1", {"desc": ["SFFH", "FFFF", "HFFG"]}, [5], set_number, True),
        ("FrozenLake-v1", {"is_slippery": False}, [0], set_number, False),
        ("CliffWalking-v1", {}, [36], set_number, False),
        ("CliffWalking-v1", {"is_slippery": True}, [26], set_number, True),
        ("Taxi-v4", {}, [241], set_number, False),
        ("Taxi-v4", {"is_rainy": True}, [241], set_number, True),
        ("Taxi-v4", {"fickle_passenger": True}, [17], set_number, True),
        ("CartPole-v1", {}, [0, 0, 0.1, 0], set_fields, False),
        ("MountainCar-v0", {}, [-0.5, 0.01], set_fields, False),
        ("Acrobot-v1", {}, [0.3, -0.2, 0.5, 0], set_fields, False),
        ("MiniGrid-DoorKey-5x5-v0", {}, [3, 0, 2], replay_from_seed, False),
        ("MiniGrid-Dynamic-Obstacles-5x5-v0", {"agent_view_size": 3}, [4], replay_from_seed, True),
    ],
)
def test_the_reported_uncertainty_is_the_real_one(name, arguments, state, put, is_random):
    world = load_world(name, **arguments)
    agent, env = arbitrary_agent(world), gymnasium.make(name, **arguments)
    assert world.deterministic != is_random
    results = [
        (target, explain(world, agent, state, target, settings=SETTINGS).results[0])
        for target in range(min(4, len(world.action_names)))
    ]
    found = [(target, result) for target, result in results if result.status == "found"]
    target, result = min(found, key=lambda pair: abs(pair[1].uncertainty - 0.5))
    assert result.valid
    assert world.read_state(world.write_state(result.counterfactual)) == result.counterfactual
    assert (0 < result.uncertainty < 1) == is_random

    runs, failures = RUNS if is_random else 1, 0
    for run in range(runs):
        put(env, state, run)
        failures += not succeeds(env, agent, result.actions, target)
    share = result.uncertainty
    error = sqrt(share * (1 - share) * (1 / runs + bool(result.uncertainty_interval) / 400))
    assert failures / runs == pytest.approx(share, abs=3.5 * error + 1e-9)


def test_the_zoo_s_cartpole_from_the_command_line(shared, raccer_command):
    path = shared / "zoo/dqn-CartPole-v1/CartPole-v1.zip"
    question = ["--world", "CartPole-v1", "--agent", path, "--state", "0,0,0.1,0", "--target", 0]
    code, output, messages = raccer_command("explain", *question, "--json")
    (result,) = json.loads(output)["results"]
    assert code == 0 and "mean return 500" in messages and result["uncertainty"] == 0
    set_fields(env := gymnasium.make("CartPole-v1"), [0, 0, 0.1, 0], 0)
    assert succeeds(env, load_agent(path, load_world("CartPole-v1")), result["actions"], 0)


@pytest.mark.parametrize(("fickle", "status"), [(False, "found"), (True, "unsupported")])
def test_only_a_complete_table_is_searched_exactly(fickle, status):
    world = load_world("Taxi-v4", is_rainy=True, fickle_passenger=fickle)
    agent = arbitrary_agent(world)
    target = (agent.action(world, world.read_state(241)) + 1) % 6
    (result,) = explain(world, agent, 241, target, "exact").results
    assert (result.status, result.proved) == (status, not fickle)


def test_a_deterministic_world_is_simulated_once(monkeypatch):
    world, played = load_world("CartPole-v1"), []
    agent, step = load_agent(lambda seen: np.tile([1.0, 0], (len(seen), 1)), world), world.step
    monkeypatch.setattr(world, "step", lambda *given: played.append(given) or step(*given))
    explain(world, agent, [0, 0, 0, 0], "right", settings=Settings(iterations=15, temperature=1))
    # Once to expand a node, and once to score it.
    assert len(played) <= 2 * 15 * len(world.action_names)
