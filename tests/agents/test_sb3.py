import base64
import io
import json
import pickle
import zipfile

import gymnasium
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sb3_contrib import QRDQN
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

from playing import mean_return
from raccer import InputError, load_agent, load_world
from raccer.agents.normalisation import read_statistics
from raccer.core.mlp import ACTIVATIONS
from raccer.storage import data_files as saved

SHORT_TRAINING = {
    DQN: {"learning_starts": 99, "buffer_size": 200},
    QRDQN: {"learning_starts": 99, "buffer_size": 200},
    PPO: {"n_steps": 64, "n_epochs": 1},
    A2C: {},
}


def trained(algorithm, env, normalised=False, **policy):
    envs = DummyVecEnv([lambda: gymnasium.make(env) if isinstance(env, str) else env])
    envs = VecNormalize(envs) if normalised else envs
    model = algorithm("MlpPolicy", envs, seed=0, policy_kwargs=policy, **SHORT_TRAINING[algorithm])
    model.set_logger(Logger(None, []))
    return model.learn(64)


def observations(space, count=1000):
    space.seed(0)
    return np.array([space.sample() for _ in range(count)])


def assert_same_actions(agent, model, seen):
    normaliser = model.get_vec_normalize_env()
    inputs = normaliser.normalize_obs(seen) if normaliser else seen
    expected, _ = model.predict(inputs, deterministic=True)
    assert len(set(expected.tolist())) > 1
    assert agent.policy(seen).argmax(axis=1).tolist() == expected.tolist()


def rezipped(source, target, changes):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            new.writestr(name, changes.get(name, lambda content: content)(old.read(name)))
    return target


@pytest.fixture(scope="module")
def cartpole():
    return load_world("CartPole-v1")


@pytest.fixture(scope="module")
def normalised(tmp_path_factory):
    folder = tmp_path_factory.mktemp("normalised")
    model = trained(PPO, "CartPole-v1", normalised=True, net_arch=[8])
    model.save(folder / "ppo.zip")
    model.get_env().save(folder / "vecnormalize.pkl")
    return folder


@pytest.mark.parametrize("algorithm", SHORT_TRAINING)
@pytest.mark.parametrize(
    ("name", "normalise"), [("Acrobot-v1", False), ("Acrobot-v1", True), ("Taxi-v4", False)]
)
def test_a_zip_and_a_live_model_play_as_the_library_does(algorithm, name, normalise, tmp_path):
    world, model = load_world(name), trained(algorithm, name, normalise)
    for parameter in model.policy.parameters():
        # So short a training leaves some policies with a single favourite action.
        parameter.data += 0.3 * torch.randn_like(parameter) * (parameter.ndim == 2)
    model.save(tmp_path / "agent.zip")
    if normalise:
        model.get_env().save(tmp_path / "vec_normalize.pkl")
    seen = observations(model.observation_space)
    for source in (tmp_path / "agent.zip", model):
        agent = load_agent(source, world)
        assert_same_actions(agent, model, seen)
        assert agent.has_values == (algorithm in (DQN, QRDQN))


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_each_activation_gives_the_library_s_values(activation, cartpole, tmp_path):
    layers = {"activation_fn": getattr(torch.nn, activation)}
    model = DQN("MlpPolicy", "CartPole-v1", buffer_size=1, policy_kwargs=layers)
    model.save(tmp_path / "agent")
    seen = observations(model.observation_space, 50)
    expected = model.q_net(torch.tensor(seen)).detach().numpy()
    assert load_agent(tmp_path / "agent", cartpole).policy(seen) == pytest.approx(
        expected, abs=1e-5
    )


@pytest.mark.parametrize("scaled", [True, False])
def test_an_image_is_transposed_and_scaled(scaled, tmp_path):
    world = load_world("MiniGrid-Empty-5x5-v0")
    from minigrid.wrappers import ImgObsWrapper

    env = ImgObsWrapper(gymnasium.make(world.name))
    model = trained(PPO, env, normalize_images=scaled, net_arch={"pi": [16, 8], "vf": [4]})
    model.save(tmp_path / "agent.zip")
    for source in (tmp_path / "agent.zip", model):
        assert_same_actions(load_agent(source, world), model, observations(env.observation_space))


@pytest.mark.parametrize(
    ("folder", "listed"),
    [
        ("dqn-CartPole-v1", 500),
        ("a2c-CartPole-v1", 500),
        ("dqn-Acrobot-v1", -77),
        ("ppo-MountainCar-v0", -106),
    ],
)
def test_the_zoo_s_agents_get_their_listed_returns(shared, folder, listed):
    world = load_world(folder.partition("-")[2])
    agent = load_agent(shared / "zoo" / folder / f"{world.name}.zip", world)
    assert mean_return(world, agent, 5) == pytest.approx(listed, abs=12)


def test_missing_statistics_are_asked_for(normalised, cartpole, tmp_path):
    path = rezipped(normalised / "ppo.zip", tmp_path / "run_64_steps.zip", {})
    with pytest.raises(InputError, match=r"statistics are missing.*env\.save"):
        load_agent(path, cartpole)
    statistics = (normalised / "vecnormalize.pkl").read_bytes()
    (tmp_path / "run_vecnormalize_64_steps.pkl").write_bytes(statistics)
    assert load_agent(path, cartpole).checksum == load_agent(normalised / "ppo", cartpole).checksum


def test_missing_statistics_of_a_dqn_are_noticed(tmp_path):
    trained(DQN, "MountainCar-v0", normalised=True).save(tmp_path / "dqn.zip")
    with pytest.raises(InputError, match="statistics are missing"):
        load_agent(tmp_path / "dqn.zip", load_world("MountainCar-v0"))


@pytest.mark.parametrize("algorithm", [DQN, PPO])
def test_another_agent_s_statistics_are_left_alone(algorithm, normalised, cartpole, tmp_path):
    trained(algorithm, "CartPole-v1").save(tmp_path / "plain.zip")
    alone = load_agent(tmp_path / "plain.zip", cartpole).checksum
    (tmp_path / "vecnormalize.pkl").write_bytes((normalised / "vecnormalize.pkl").read_bytes())
    assert load_agent(tmp_path / "plain.zip", cartpole).checksum == alone


@pytest.mark.parametrize("victim", ["data", "policy.pth", "vecnormalize.pkl"])
def test_no_pickle_is_run(victim, normalised, cartpole, tmp_path):
    marker = tmp_path / "marker"

    class Trap:
        def __reduce__(self):
            return marker.touch, ()

    def in_every_field(content):
        data = json.loads(content)
        for field in data.values():
            if isinstance(field, dict) and ":serialized:" in field:
                field[":serialized:"] = base64.b64encode(pickle.dumps(Trap())).decode()
        return json.dumps(data)

    torch.save({"weight": Trap()}, tensors := io.BytesIO())
    traps = {"data": in_every_field, "policy.pth": lambda _: tensors.getvalue()}
    path = rezipped(normalised / "ppo.zip", tmp_path / "ppo.zip", {victim: traps.get(victim)})
    (tmp_path / "vecnormalize.pkl").write_bytes(pickle.dumps(Trap()))
    with pytest.raises(InputError, match="damaged"):
        load_agent(path, cartpole)
    assert not marker.exists()
    pickle.loads(pickle.dumps(Trap()))
    assert marker.exists()


@pytest.mark.parametrize(
    ("name", "message"),
    [("MountainCar-v0", "2 actions, and MountainCar-v0 has 3"), ("Blackjack-v1", r"shape \(4,\)")],
)
def test_another_world_is_refused(normalised, name, message):
    with pytest.raises(InputError, match=message):
        load_agent(normalised / "ppo.zip", load_world(name))


def test_another_map_is_refused(tmp_path):
    trained(A2C, "FrozenLake-v1").save(tmp_path / "small.zip")
    with pytest.raises(InputError, match=r"one of 16 .* one of 64"):
        load_agent(tmp_path / "small.zip", load_world("FrozenLake8x8-v1"))


def test_an_unsupported_policy_is_named(cartpole, tmp_path):
    trained(PPO, "CartPole-v1", activation_fn=torch.nn.Softsign).save(tmp_path / "odd.zip")
    with pytest.raises(InputError, match=r"Softsign.*my_agent.py:agent"):
        load_agent(tmp_path / "odd.zip", cartpole)


def test_a_zip_that_unpacks_past_the_limit_is_refused(normalised, cartpole, tmp_path, monkeypatch):
    monkeypatch.setattr(saved, "LIMIT_MB", 1)
    path = rezipped(normalised / "ppo.zip", tmp_path / "bomb.zip", {"data": lambda _: bytes(2**21)})
    with pytest.raises(InputError, match="unpacks to over the limit"):
        load_agent(path, cartpole)


def test_a_cut_zip_is_refused(normalised, cartpole, tmp_path):
    (tmp_path / "cut.zip").write_bytes((normalised / "ppo.zip").read_bytes()[:5000])
    with pytest.raises(InputError, match="cut short"):
        load_agent(tmp_path / "cut.zip", cartpole)


@given(changes=st.lists(st.tuples(st.integers(0, 10**6), st.integers(0, 255)), max_size=4))
def test_garbled_statistics_load_or_are_refused(normalised, changes):
    content = bytearray((normalised / "vecnormalize.pkl").read_bytes())
    for place, value in changes:
        content[place % len(content)] = value
    (path := normalised / "garbled.pkl").write_bytes(content)
    try:
        read_statistics(path)
    except InputError as error:
        assert changes and "garbled.pkl" in str(error)
