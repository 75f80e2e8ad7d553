"""A shared document gives away none of the user's folders, and still finds its agent."""

import json
import shutil

import numpy as np
import pytest

import raccer
from raccer.api.reopening import reopen


@pytest.fixture
def explanation(tmp_path):
    (tmp_path / "secret" / "agents").mkdir(parents=True)
    np.save(tmp_path / "secret/agents/lake.npy", np.eye(4)[np.arange(16) % 4])
    world = raccer.load_world("FrozenLake-v1")
    return raccer.explain(
        world, raccer.load_agent(tmp_path / "secret/agents/lake.npy", world), 0, 1
    )


def test_an_agent_elsewhere_is_named_alone_and_found_again_on_this_computer(explanation, tmp_path):
    (tmp_path / "talk").mkdir()
    explanation.save(path := tmp_path / "talk/why.json")
    assert "secret" not in path.read_text() + explanation.to_json()
    assert raccer.Explanation.open(path) == explanation


def test_an_agent_below_the_document_travels_with_it(explanation, tmp_path, monkeypatch):
    explanation.save(tmp_path / "secret/why.json")
    moved = shutil.move(tmp_path / "secret", tmp_path / "elsewhere") / "why.json"
    monkeypatch.setenv("RACCER_HOME", str(tmp_path / "another computer"))
    assert json.loads(moved.read_text())["agent"]["source"] == "agents/lake.npy"
    assert reopen(raccer.Explanation.open(moved), None).agent.checksum == explanation.agent.checksum


def test_the_temperature_is_used_and_stored():
    world = raccer.load_world("gridworld")
    agent, state = raccer.load_agent("careful", world), "....D/..W../A.W../..W../..T.."
    warm = raccer.explain(world, agent, state, "shoot", "exact", raccer.Settings(temperature=2))
    document = json.loads(warm.to_json())
    assert (document["version"], document["settings"]["temperature"]) == (3, 2)
    odds = np.exp(agent.scores(world, [warm.state, warm.results[0].path[0]]) / 2)
    assert warm.policy == pytest.approx(odds[0] / odds[0].sum())
    plain = raccer.score(world, agent, state, "shoot", [3])
    tempered = raccer.score(world, agent, state, "shoot", [3], warm.settings)
    assert tempered.fidelity == pytest.approx(1 - warm.policy[3]) != plain.fidelity
