"""A shared document gives away none of the user's folders, and still finds its agent."""

import json
import shutil

import numpy as np
import pytest
from msgspec.structs import replace

import raccer
from raccer.api.demos import gathered, question_page
from raccer.api.models import new_agent_path, train_agent
from raccer.api.reopening import reopen, with_weights
from raccer.core.jobs import finish
from raccer.documents.demos import Demo, read_demo
from raccer.documents.questions import AgentName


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


ROPE = """
import gymnasium

class Rope(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Discrete(9), gymnasium.spaces.Discrete(2)

    def __init__(self, **anything):
        pass

    def reset(self, seed=None, options=None):
        self.knot = 0
        return 0, {}

    def step(self, action):
        self.knot = min(8, self.knot + STRIDE * int(action))
        return self.knot, 0.0, self.knot == 8, False, {}
"""


def rope_explanation(folder, stride, **arguments):
    folder.mkdir(exist_ok=True)
    (folder / "env.py").write_text(f"{ROPE}\nSTRIDE = {stride}\n")
    np.save(table := folder.parent / "rope.npy", np.eye(2)[[1] * 3 + [0] * 6])
    world = raccer.load_world(str(folder / "env.py"), **arguments)
    return raccer.explain(world, raccer.load_agent(table, world), 0, 0, "beam")


@pytest.mark.parametrize("saved_in", ["its folder", "another folder", "a pipe"])
def test_files_of_one_name_in_two_projects_are_told_apart(tmp_path, saved_in):
    documents = {}
    for name, stride in (("short", 1), ("long", 3)):
        explanation = rope_explanation(tmp_path / name, stride)
        path = tmp_path / name / "why.json"
        if saved_in == "another folder":
            (tmp_path / "talk").mkdir(exist_ok=True)
            path = tmp_path / "talk" / f"{name}.json"
            (tmp_path / "talk/env.py").write_text("raise SystemExit")
        path.write_text(explanation.to_json()) if saved_in == "a pipe" else explanation.save(path)
        documents[name] = path
    staged = raccer.load_world(str(tmp_path / "long/env.py"))
    for name, path in documents.items():
        opened = reopen(raccer.Explanation.open(path), path.parent, staged, trusted=True)
        assert str(tmp_path / name) in opened.world.name and not opened.warning


def test_a_copied_project_opens_with_its_own_copy(tmp_path):
    rope_explanation(tmp_path / "first", 1).save(tmp_path / "first/why.json")
    copy = shutil.copytree(tmp_path / "first", tmp_path / "second")
    assert str(copy) in raccer.Explanation.open(copy / "why.json").world.name


def test_whole_paths_among_the_arguments_give_away_no_folder(tmp_path):
    (secret := tmp_path / "secret").mkdir()
    for name in ("map.txt", "LEVELS"):
        (secret / name).touch()
    (tmp_path / "talk").mkdir()
    arguments = {
        "config": {"maps": [{"file": str(secret / "map.txt")}], str(secret / "map.txt"): 1},
        "levels": str(secret / "LEVELS"),
        "data": str(secret),
        "log": str(secret / "not yet" / "run"),
        "twin": str(tmp_path / "map.txt"),
        "topic": "/robot/speed",
    }
    explanation = rope_explanation(secret, 1, **arguments)
    network = f"{secret}/model.py:Net({{'k': 1}}, '{secret}/map.txt')"
    explanation = replace(
        explanation, agent=replace(explanation.agent, arguments={"network": network})
    )
    explanation.save(path := tmp_path / "talk/why.json")
    page = question_page("methods", explanation, ["beam"])
    Demo("Mine", (page,)).save(demo := tmp_path / "talk/demo.json")
    for text in (path.read_text(), explanation.to_json(), demo.read_text()):
        assert "secret" not in text and tmp_path.name not in text and "/robot/speed" in text
    assert raccer.Explanation.open(path) == explanation
    assert gathered(read_demo(demo), demo.parent).pages == (page,)


def test_a_trained_agent_that_travels_in_a_document_gives_away_no_folder(tmp_path):
    secret = tmp_path / "secret"
    saved = rope_explanation(secret, 1, data=str(secret), max_episode_steps=9).world
    world = raccer.load_world(saved.name, **saved.arguments)
    finish(train_agent(world, new_agent_path("mine", world), steps=20))
    agent = raccer.load_agent("mine", world)
    weights = with_weights(AgentName.of(agent), world).weights
    assert b"env.py" in weights and b"secret" not in weights
