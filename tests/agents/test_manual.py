"""The examples in docs/own-agents.md run, and their ONNX files play as their models do."""

import re
import warnings
from pathlib import Path

import numpy as np
import pytest
import torch
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

from raccer import load_agent, load_world
from raccer.agents import UnclearAgent

PAGE = (Path(__file__).parents[2] / "docs" / "own-agents.md").read_text(encoding="utf-8")
FUNCTION, DQN_RECIPE, CNN_RECIPE = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)


@pytest.fixture
def run(tmp_path, monkeypatch):
    def run(code):
        torch.manual_seed(0)
        with warnings.catch_warnings(action="ignore"):  # torch's exporter has much to say.
            exec(code, names := {})
        return names

    monkeypatch.chdir(tmp_path)
    return run


def test_the_first_example(run):
    assert run(FUNCTION)["result"].actions


def test_a_dqn_as_onnx_and_statistics_beside_it(run):
    model, world = run(DQN_RECIPE)["model"], load_world("CartPole-v1")
    seen = np.random.default_rng(0).normal(size=(99, 4)).astype(np.float32)
    agent = load_agent("dqn.onnx", world)
    assert agent.policy(seen) == pytest.approx(model.q_net(torch.tensor(seen)).detach(), abs=1e-5)

    envs = VecNormalize(make_vec_env("CartPole-v1"))
    envs.obs_rms.mean += 0.3
    envs.save("vecnormalize.pkl")
    with pytest.raises(UnclearAgent, match=r"statistics=vecnormalize\.pkl"):
        load_agent("dqn.onnx", world)
    normalised = load_agent("dqn.onnx", world, statistics="vecnormalize.pkl")
    assert normalised.policy(seen) == pytest.approx(
        agent.policy(envs.normalize_obs(seen)), abs=1e-5
    )
    assert normalised.checksum != agent.checksum


def test_a_cnn_as_onnx(run):
    model = run(CNN_RECIPE)["model"]
    name, wrapper = re.search(r"`--world (MiniGrid\S+) --world-arg wrapper=(\S+)`", PAGE).groups()
    world = load_world(name, wrapper=wrapper)
    seen = np.random.default_rng(0).integers(256, size=(9, 56, 56, 3), dtype=np.uint8)
    logits = model.policy.get_distribution(model.policy.obs_to_tensor(seen)[0]).distribution.logits
    agent = load_agent("ppo.onnx", world)
    assert agent.policy(seen) == pytest.approx(logits.detach(), abs=1e-5) and not agent.has_values
    played = load_agent(model, world).policy(seen).argmax(axis=1)
    assert played.tolist() == model.predict(seen, deterministic=True)[0].tolist()
