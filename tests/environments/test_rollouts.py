"""Rollouts and batches of the known worlds, beside plain Gymnasium."""

import copy

import gymnasium
import numpy as np
import pytest

from raccer import load_world

KNOWN = [
    ("FrozenLake-v1", {}),
    ("FrozenLake-v1", {"map_name": "8x8", "success_rate": 0.6, "max_episode_steps": 9}),
    ("CliffWalking-v1", {"is_slippery": True, "max_episode_steps": 50}),
    ("Taxi-v4", {"is_rainy": True, "fickle_passenger": True, "fickle_probability": 0.7}),
    ("CartPole-v1", {}),
    ("MountainCar-v0", {"max_episode_steps": 30}),
    ("Acrobot-v1", {"max_episode_steps": 30}),
]


@pytest.mark.parametrize(("name", "arguments"), KNOWN)
def test_a_rollout_and_its_forks_equal_a_plain_loop(name, arguments):
    world, env = load_world(name, **arguments), gymnasium.make(name, **arguments)
    for seed in range(8):
        choices, rollout, total = np.random.default_rng(seed), world.rollout(seed), 0
        seen, info = env.reset(seed=seed)
        while not rollout.ending:
            assert np.array_equal(rollout.observation, seen)
            if "action_mask" in info:  # Legal moves alone, so that the passenger gets a ride.
                assert np.array_equal(rollout.action_mask, info["action_mask"])
                action = 4 if info["action_mask"][4] else int(choices.integers(4))
            else:
                action = int(choices.integers(env.action_space.n))
            if rollout.steps % 5 == 2:
                rollout, original = rollout.fork(), rollout
                original.step(0)
            seen, reward, ended, cut, info = env.step(action)
            total += reward
            assert rollout.step(action) == reward and bool(rollout.ending) == (ended or cut)
        assert rollout.total == total and rollout.ending in world.endings
        assert (rollout.ending == "time limit") == (not ended)
        assert np.array_equal(world.observe([rollout.state])[0], seen)


@pytest.mark.parametrize(
    ("name", "state", "action", "ending", "good"),
    [
        ("FrozenLake-v1", 14, "right", "goal", True),
        ("FrozenLake-v1", 4, "right", "hole", False),
        ("CliffWalking-v1", 35, "down", "goal", True),
        ("Taxi-v4", "0 0 4 0", "dropoff", "goal", True),
        ("CartPole-v1", "0 0 0.2 2", "left", "fell", False),
        ("MountainCar-v0", "0.49 0.05", "right", "goal", True),
        ("Acrobot-v1", "3 0 0 0", "coast", "goal", True),
        ("gridworld", "A...D/...../...../...../.....", "shoot", "goal", True),
        ("frozen-lake", "0 0 1 2 3 4 5", "exit", "goal", True),
    ],
)
def test_endings(name, state, action, ending, good):
    world = load_world(name, **({"is_slippery": False} if name == "FrozenLake-v1" else {}))
    rollout = world.rollout(0, world.read_state(state))
    rollout.step(world.read_action(action))
    assert (rollout.ending, world.endings[ending]) == (ending, good)
    assert len(world.summary) == 3 and world.readings(rollout.state)


@pytest.mark.parametrize(
    ("name", "state", "action"),
    [
        ("FrozenLake-v1", 6, 1),
        ("gridworld", "A..../...../...../...../....D", 2),
        ("frozen-lake-published", "12 0 2 12 23 15 14", 0),
    ],
)
def test_other_luck_has_the_listed_chances(name, state, action):
    world = load_world(name)
    start, reached = world.rollout(3, state := world.read_state(state)), []
    for luck in range(1500):
        (fork := start.fork(luck)).step(action)
        reached.append(fork.state)
    for successor in set(reached):
        chance = sum(o.probability for o in world.outcomes(state, action) if o.state == successor)
        assert reached.count(successor) / 1500 == pytest.approx(chance, abs=0.04)


def test_cells_that_a_change_does_not_touch_regrow_as_before():
    world = load_world("gridworld")
    for seed in range(30):
        idle = world.rollout(seed, world.read_state(".AT../...../...../...../....D"))
        chopping = idle.fork()
        for _ in range(40):
            idle.step(world.read_action("up"))
            chopping.step(world.read_action("chop"))
            assert idle.state[7::5] == chopping.state[7::5]


def test_the_summary_follows_the_rules():
    assert load_world("gridworld", wall_reward=-2, hit_reward=3, tree_regrowth=0).summary == (
        "Shoot the dragon along a clear line: +3.",
        "A step costs 1 and chopping a wall costs 2.",
        "Walls regrow in the green column.",
    )
    assert load_world("FrozenLake-v1", success_rate=0.8, reward_schedule=[5, -2, -1]).summary == (
        "Cross the ice to the goal: +5.",
        "A hole ends the episode: −2. A step costs 1.",
        "20% of moves slip to one side.",
    )


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("CartPole-v1", {}),
        ("CartPole-v1", {"gravity": 3, "kinematics_integrator": "", "_sutton_barto_reward": True}),
        ("MountainCar-v0", {}),
        ("MountainCar-v0", {"force": 0.003, "goal_velocity": 0.02}),
        ("Acrobot-v1", {}),
        ("Acrobot-v1", {"LINK_MASS_2": 1.5, "book_or_nips": "nips", "dt": 0.1}),
    ],
)
def test_a_batch_steps_as_gymnasium_does(name, changes, monkeypatch):
    env = gymnasium.make(name).unwrapped
    vars(env).update(changes)
    world, rng = load_world(copy.deepcopy(env)), np.random.default_rng(0)
    low, high = np.clip(world._adapter.bounds(), -6, 6)
    states = list(map(tuple, rng.uniform(low, high, (200, len(low))).tolist()))
    actions = rng.integers(env.action_space.n, size=200).tolist()
    monkeypatch.setattr(world, "step", None)
    outcomes = world.step_many(states, actions, rng)
    observations = world.observe([outcome.state for outcome in outcomes])
    for state, action, outcome, row in zip(states, actions, outcomes, observations, strict=True):
        env.state, env.steps_beyond_terminated = np.array(state), None
        seen, reward, ended, _, _ = env.step(action)
        assert outcome.state == pytest.approx(tuple(env.state), abs=1e-9)
        assert (outcome.reward, outcome.ended) == (reward, ended)
        assert np.allclose(row, seen, atol=1e-6) and row.dtype == seen.dtype
