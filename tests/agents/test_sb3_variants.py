"""Masks, Dict observations, stacks and statistics, against the library's own play."""

import pickle
import re
import sys
import textwrap

import cloudpickle
import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces
from sb3_contrib import ARS, MaskablePPO
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.torch_layers import FlattenExtractor
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack, VecNormalize

from raccer import InputError, load_agent, load_world, play
from raccer.agents import UnclearAgent
from raccer.agents.matching_worlds import fitting_worlds
from raccer.core.jobs import finish
from raccer.simulate.returns import estimated_return


class Corridor(gymnasium.Env):
    observation_space, action_space = spaces.Discrete(6), spaces.Discrete(3)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.cell, self.steps = int(self.np_random.integers(5)), 0
        return self.see(), {}

    def see(self):
        return self.cell

    def step(self, action):
        self.cell, self.steps = min(max(self.cell + self.move(action), 0), 5), self.steps + 1
        return self.see(), float(self.cell == 5), self.cell == 5, self.steps == 8, {}

    def move(self, action):
        return int(action) - 1


class Masked(Corridor):
    def action_masks(self):
        return np.arange(3) != self.cell % 3


class Signed(Corridor):
    action_space = spaces.Discrete(3, start=-1)

    def move(self, action):
        return int(action)


class Described(Corridor):
    observation_space = spaces.Dict(
        where=spaces.Discrete(6), clock=spaces.Box(0, 9, (2,)), flags=spaces.MultiDiscrete([2, 3])
    )

    def see(self):
        clock = np.array([self.steps, self.cell], np.float32)
        return {
            "where": self.cell,
            "clock": clock,
            "flags": np.array([self.cell % 2, self.steps % 3]),
        }


class Grid(Corridor):
    observation_space = spaces.Box(-9, 9, (2, 3))

    def see(self):
        return np.float32([[self.cell, 1, -self.steps], [self.steps % 2, -self.cell, 2]])


def varied(model):
    torch.manual_seed(0)
    for parameter in model.policy.parameters():
        parameter.data = torch.randn_like(parameter) * (0.5 if parameter.ndim == 2 else 0.1)
    model.set_logger(Logger(None, []))
    return model


def assert_same_play(model, envs, world, tmp_path, masked=False):
    """The live model and its zip, in our world, against `predict` in the library's environment."""
    model.save(tmp_path / "agent.zip")
    agents, played = (
        [load_agent(source, world) for source in (model, tmp_path / "agent.zip")],
        set(),
    )
    agents.append(pickle.loads(cloudpickle.dumps(agents[1])))  # As a worker gets it.
    for seed in range(4):
        envs.seed(seed)
        seen, over, expected = envs.reset(), False, []
        while not over and len(expected) < 25:
            masks = {"action_masks": np.array(envs.env_method("action_masks"))} if masked else {}
            action, _ = model.predict(seen, deterministic=True, **masks)
            seen, _, [over], _ = envs.step(action)
            expected.append(int(action[0]))
        played |= set(expected)
        for agent in agents:
            assert list(play(world, agent, seed).actions[:25]) == expected
    assert len(played) > 1


def test_maskable_ppo_obeys_the_environment_s_masks(tmp_path):
    envs = DummyVecEnv([Masked])
    model = varied(MaskablePPO("MlpPolicy", envs))
    assert_same_play(model, envs, load_world(Masked()), tmp_path, masked=True)
    for source in (model, tmp_path / "agent.zip"):
        with pytest.raises(InputError, match="trained with action masks"):
            load_agent(source, load_world(Corridor()))
    only_last = load_agent(model, load_world(Corridor()), mask=lambda s: [[0, 0, 1]] * len(s))
    assert only_last.policy(np.arange(6)).argmax(axis=1).tolist() == [2] * 6


@pytest.mark.parametrize("algorithm", [PPO, DQN])
@pytest.mark.parametrize("normalised", [False, True])
def test_dict_observations(algorithm, normalised, tmp_path):
    envs = DummyVecEnv([Described])
    envs = VecNormalize(envs, norm_obs_keys=["clock"]) if normalised else envs
    options = {"n_steps": 64, "n_epochs": 1} if algorithm is PPO else {"buffer_size": 99}
    model = varied(varied(algorithm("MultiInputPolicy", envs, seed=0, **options)).learn(20))
    if normalised:
        envs.training = False
        envs.save(tmp_path / "vecnormalize.pkl")
    assert_same_play(model, envs, load_world(Described()), tmp_path)
    with pytest.raises(InputError, match="takes a Dict of where, clock and flags"):
        load_agent(tmp_path / "agent.zip", load_world(Corridor()))


@pytest.mark.parametrize("policy", ["LinearPolicy", "MlpPolicy"])
def test_ars(policy, tmp_path):
    envs = DummyVecEnv([Corridor])
    model = varied(ARS(policy, envs))
    if policy == "MlpPolicy":  # A random ReLU network has one favourite action.
        model.policy.action_net[-1].bias.data -= model.policy.action_net(torch.eye(6)).mean(0).data
    assert_same_play(model, envs, load_world(Corridor()), tmp_path)


@pytest.mark.parametrize("normalised", [False, True])
def test_the_wrapper_in_the_refusal_stacks_frames_as_the_library_does(normalised, tmp_path):
    inner = VecNormalize(make_vec_env("CartPole-v1")) if normalised else make_vec_env("CartPole-v1")
    envs = VecFrameStack(inner, 4)
    model = varied(varied(PPO("MlpPolicy", envs, n_steps=64, n_epochs=1, seed=0)).learn(64))
    model.save(tmp_path / "agent.zip")
    if normalised:
        inner.training = False
        inner.save(tmp_path / "vecnormalize.pkl")
    with pytest.raises(InputError, match="stacked frames") as refusal:
        load_agent(tmp_path / "agent.zip", load_world("CartPole-v1"))
    wrapper = re.search(r'"wrapper=(.*)"', str(refusal.value))[1]
    assert fitting_worlds(tmp_path / "agent.zip")[0][:2] == ("CartPole-v1", {"wrapper": wrapper})
    assert_same_play(model, envs, load_world("CartPole-v1", wrapper=wrapper), tmp_path)
    assert_same_play(model, envs, load_world(envs), tmp_path)


def test_frames_of_two_axes_are_joined_on_the_last(tmp_path):
    envs = VecFrameStack(DummyVecEnv([Grid]), 3)
    world = load_world(gymnasium.wrappers.FrameStackObservation(Grid(), 3, padding_type="zero"))
    assert_same_play(varied(PPO("MlpPolicy", envs)), envs, world, tmp_path)


def test_an_index_is_sent_unshifted(tmp_path):
    model, world = PPO("MlpPolicy", Signed()), load_world(Signed())
    model.policy.action_net.bias.data = torch.tensor([0.0, 2, 0])
    model.save(tmp_path / "agent.zip")
    for source in (model, tmp_path / "agent.zip"):
        agent = load_agent(source, world)
        assert agent.action(world, world.rollout(0).state) + world.spaces.first_action == 1
        assert finish(estimated_return(world, agent, 0.1)).mean == 1


class ScaledFlattenExtractor(FlattenExtractor):
    def forward(self, observations):
        return -10 * super().forward(observations)


def test_an_extractor_of_one_s_own_is_refused_with_lines_that_load_it(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    options, world = {"features_extractor_class": ScaledFlattenExtractor}, load_world("CartPole-v1")
    model = varied(PPO("MlpPolicy", "CartPole-v1", policy_kwargs=options))
    model.save(tmp_path / "agent.zip")
    with pytest.raises(InputError, match="features extractor of its own") as refusal:
        load_agent(tmp_path / "agent.zip", world)
    (tmp_path / "my_agent.py").write_text(textwrap.dedent(str(refusal.value).split("\n\n")[1]))
    seen = np.random.default_rng(0).normal(size=(99, 4)).astype(np.float32)
    played = load_agent(f"{tmp_path}/my_agent.py:agent", world).policy(seen).argmax(axis=1)
    assert played.tolist() == model.predict(seen, deterministic=True)[0].tolist()


@pytest.mark.parametrize("needs_them", [False, True])
def test_statistics_are_asked_about_when_a_zip_was_saved_again(needs_them, tmp_path):
    model = DQN("MlpPolicy", "MountainCar-v0", buffer_size=99, policy_kwargs={"net_arch": []})
    varied(model).learn(10)
    # It pushes the way that the car moves, if its speed is centred as it expects.
    model.q_net.q_net[0].weight.data = torch.tensor([[0.0, -1], [0, 0], [0, 1]])
    model.q_net.q_net[0].bias.data = torch.tensor([-1.0, -9, 1]) * needs_them
    model.save(tmp_path / "dqn.zip")
    DQN.load(tmp_path / "dqn.zip", env=model.get_env()).save(tmp_path / "dqn.zip")
    wrapper = VecNormalize(make_vec_env("MountainCar-v0"))
    wrapper.obs_rms.mean[:] = 0, 1
    wrapper.save(tmp_path / "vecnormalize.pkl")
    world = load_world("MountainCar-v0")
    with pytest.raises(UnclearAgent, match="whether the VecNormalize statistics") as unclear:
        load_agent(tmp_path / "dqn.zip", world)
    with_them, without = (reading.arguments for reading in unclear.value.readings)
    assert (with_them, without) == ({"statistics": "vecnormalize.pkl"}, {"statistics": "none"})
    agent = load_agent(tmp_path / "dqn.zip", world, **(with_them if needs_them else without))
    assert finish(estimated_return(world, agent, 0.1)).mean > -150
    assert load_agent(agent.source, world, **agent.arguments).checksum == agent.checksum


@pytest.mark.parametrize("saved_again", [False, True])
def test_a_loaded_dqn_s_statistics_are_asked_for(saved_again, tmp_path):
    envs, world = VecNormalize(make_vec_env("MountainCar-v0")), load_world("MountainCar-v0")
    model = varied(varied(DQN("MlpPolicy", envs, buffer_size=99, seed=0)).learn(40))
    model.save(tmp_path / "dqn.zip")
    envs.save(tmp_path / "moments.pkl")
    loaded = DQN.load(
        tmp_path / "dqn.zip", env=make_vec_env("MountainCar-v0") if saved_again else None
    )
    if saved_again:
        assert "No VecNormalize statistics were applied" in load_agent(loaded, world).notes[0]
    else:
        with pytest.raises(InputError, match="statistics are missing"):
            load_agent(loaded, world)
    seen = np.random.default_rng(0).uniform(-0.07, 0.07, (50, 2))
    agent = load_agent(loaded, world, statistics=tmp_path / "moments.pkl")
    assert agent.policy(seen) == pytest.approx(load_agent(model, world).policy(seen))
