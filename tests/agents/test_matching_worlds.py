"""The worlds offered for a file are those that it then loads in."""

import json
import pickle
import warnings

import gymnasium
import numpy as np
import pytest
import torch

from raccer import InputError, load_agent, load_world, play
from raccer.agents import UnclearAgent
from raccer.agents.matching_worlds import KNOWN_WORLDS, Spaces, fitting_worlds
from raccer.agents.named import named_agents

STACK = "FrameStackObservation(stack_size=4, padding_type='zero')"


def linear(inputs, outputs):
    return {"fc.weight": torch.ones(outputs, inputs)}


@pytest.mark.parametrize("name", KNOWN_WORLDS)
def test_the_listed_spaces_are_the_real_ones(name):
    if name.startswith("highway") or KNOWN_WORLDS[name].is_box:  # A world is slower to make.
        with warnings.catch_warnings(action="ignore"):  # MuJoCo's -v4 are out of date.
            env = gymnasium.make("highway_env:" * name.startswith("highway") + name)
        assert KNOWN_WORLDS[name] == Spaces.of(env.observation_space, env.action_space)
        return
    world = load_world(name)
    shape = world.observe([world.start(np.random.default_rng(0))]).shape[1:]
    real = Spaces(len(world.action_names), shape, world.spaces.categories or ())
    assert KNOWN_WORLDS[name] == real


@pytest.mark.parametrize(
    ("file", "value", "world", "arguments"),
    [
        ("q.pkl", np.ones((500, 6)), "Taxi-v4", {}),
        ("q.pkl", np.ones((64, 4)), "FrozenLake8x8-v1", {}),
        ("q.pkl", np.ones((4, 12, 4)), "CliffWalking-v1", {}),
        ("q.pkl", np.ones((20, 20, 3)), "MountainCar-v0", {}),
        ("q.pkl", {(21, 10, True): [0.0, 1.0]}, "Blackjack-v1", {}),
        ("q.pkl", {(36, 3): 1.0}, "CliffWalking-v1", {}),
        ("q.pkl", {14: np.ones(4)}, "FrozenLake-v1", {}),
        (
            "q.pkl",
            {
                "env_id": "FrozenLake-v1",
                "map_name": "8x8",
                "slippery": False,
                "q": np.ones((64, 4)),
            },
            "FrozenLake8x8-v1",
            {"is_slippery": False},
        ),
        ("q-4x4-noSlippery/q.pkl", np.ones((16, 4)), "FrozenLake-v1", {"is_slippery": False}),
        ("a.pt", linear(8, 4), "LunarLander-v3", {}),
        ("a.pt", linear(16, 4), "FrozenLake-v1", {}),
        ("a.pt", linear(16, 2), "CartPole-v1", {"wrapper": STACK}),
        ("a.pt", linear(6, 3), "Acrobot-v1", {}),
        ("cartpole/a.pt", linear(2, 3), "MountainCar-v0", {}),
        ("MiniGrid-DoorKey-5x5-v0/a.pt", linear(147, 7), "MiniGrid-DoorKey-5x5-v0", {}),
    ],
    ids=range(15),
)
def test_the_best_world_loads_the_agent(file, value, world, arguments, tmp_path):
    (path := tmp_path / file).parent.mkdir(exist_ok=True)
    path.write_bytes(pickle.dumps(value))
    best = fitting_worlds(path)[0]
    assert (best.name, best.arguments) == (world, arguments)
    place = load_world(best.name, **best.arguments)
    try:
        agent = load_agent(path, place)
    except UnclearAgent as unclear:
        agent = load_agent(path, place, **unclear.readings[0].arguments)
    assert agent.source == str(path)


def test_records_beside_the_file_outrank_shapes_but_name_no_code(tmp_path):
    torch.save(linear(4, 2), path := tmp_path / "best.pt")
    (tmp_path / "args.yml").write_text("algo: ppo\nenv: CartPole-v1\n")
    assert fitting_worlds(path)[0].reason.startswith("The args.yml beside it records it")
    (tmp_path / "args.yml").write_text("env: os:CartPole-v1")
    torch.save(linear(9, 9), path)
    assert fitting_worlds(path) == []


def test_highway_s_config_is_its_argument(tmp_path):
    config = {"observation": {"type": "Kinematics", "vehicles_count": 3, "features": ["x", "y"]}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    torch.save(linear(6, 5), tmp_path / "a.pt")
    assert fitting_worlds(tmp_path / "a.pt")[0][:2] == ("highway-fast-v0", {"config": config})


def test_text_our_own_files_and_damaged_ones(tmp_path):
    np.savetxt(tmp_path / "q.csv", np.ones((48, 4)), delimiter=",")
    assert fitting_worlds(tmp_path / "q.csv")[0].name == "CliffWalking-v1"
    assert fitting_worlds(named_agents(load_world("gridworld"))["careful"])[0].name == "gridworld"
    (tmp_path / "a.zip").write_text("nothing")
    with pytest.raises(InputError, match="damaged"):
        fitting_worlds(tmp_path / "a.zip")


@pytest.mark.parametrize(
    ("file", "world", "endings"),
    [
        ("a2c-LunarLander-v2/LunarLander-v2.zip", "LunarLander-v3", {0: "landed", 18: "crashed"}),
        ("dqn-highway-fast-v0/highway.zip", "highway-fast-v0", {6: "crashed"}),
    ],
)
def test_the_zoo_s_agents_play_their_known_episodes(shared, file, world, endings):
    best = fitting_worlds(shared / "zoo" / file)[0]
    assert best.name == world
    place = load_world(best.name, **best.arguments)
    agent = load_agent(shared / "zoo" / file, place)
    for seed, ending in endings.items():
        assert play(place, agent, seed).ending == ending
