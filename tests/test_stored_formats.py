"""A file of each released format still opens. The study's are opened in tests/study."""

import json
import shutil
from pathlib import Path

import pytest

import raccer
from raccer.api.models import model_path
from raccer.api.reopening import reopen
from raccer.digits.api import sample_digits
from raccer.digits.search import load_explainer
from raccer.documents.demos import read_demo
from raccer.documents.states import read_states
from raccer.storage.weights import read_weights
from raccer.study.answers import read_answers

STORED = Path(__file__).with_name("stored")


@pytest.fixture
def lake():
    world = raccer.load_world("frozen-lake", size=3)
    return world, raccer.load_agent(STORED / "agent-1.safetensors", world)


def keeps_all_of(explanation, name):
    old, new = json.loads((STORED / name).read_text()), json.loads(explanation.to_json())
    return new == old | {"version": 3, "settings": new["settings"] | old["settings"]}


def test_explanation():
    explanation = raccer.Explanation.open(STORED / "explanation-1.json")
    assert keeps_all_of(explanation, "explanation-1.json") and explanation.settings.temperature == 1
    simulated, exact, *_ = explanation.results
    assert simulated.alternatives and simulated.uncertainty_interval
    assert exact.uncertainty == pytest.approx(1 - 0.8**2)


def test_explanation_with_a_temperature_and_an_agents_arguments():
    explanation = raccer.Explanation.open(STORED / "explanation-2.json")
    assert keeps_all_of(explanation, "explanation-2.json")
    assert explanation.settings.temperature == 0.5
    assert reopen(explanation, STORED).agent.name == "the careful one"


def test_explanation_of_a_step_with_continuous_actions():
    explanation = raccer.Explanation.open(path := STORED / "explanation-3.json")
    assert json.loads(explanation.to_json()) == json.loads(path.read_text())
    assert (explanation.episode, explanation.step, explanation.target) == (3, 190, "torque<-0.5")
    assert not explanation.is_met(explanation.action) and explanation.settings.exploration == 1.5
    assert explanation.is_met(explanation.results[0].endings[0].action)
    assert reopen(explanation, STORED).world.name == "Pendulum-v1"


def test_a_diagnosis_reopens_with_its_agent_or_else_shows_what_was_saved(tmp_path):
    stored, renamed = STORED / "diagnosis-1.json", tmp_path / "renamed.json"
    assert reopen(raccer.Diagnosis.open(stored), STORED).agent.name == "novice"
    renamed.write_text(stored.read_text().replace("agent row", "no such input"))
    world, agent, _ = subject = reopen(raccer.Diagnosis.open(renamed), tmp_path)
    assert (world.name, agent) == ("gridworld", None)
    assert subject.warning == "This shows what was saved. Its findings do not fit gridworld."


def test_digit_networks():
    explainer = load_explainer(STORED / "digits-1.safetensors")
    assert explainer.predict(sample_digits()) == list(range(10))


def test_demo():
    assert read_demo(STORED / "demo-1.json").pages[-1].settings.min_certainty == 0.9
    demo = read_demo(STORED / "demo-2.json")
    assert [page.view for page in demo.pages] == ["search", "risk", "review"]
    assert list(demo.files.values()) == [(STORED / "agent-1.safetensors").read_bytes()]
    text, question, diagnosis = read_demo(STORED / "demo-3.json").pages
    assert (text.view, question.explanation().target, question.episode) == (
        "text",
        "torque>0.5",
        (0, 3),
    )
    assert diagnosis.diagnosis.findings[diagnosis.finding].kind == "start"


def test_agent(lake):
    world, agent = lake
    assert agent.scores(world, [(0, 8, 1, 2, 3)])[0] == pytest.approx(
        [-10.62934, -10.62239, -10.65888, -10.67509, -10.6221], abs=1e-4
    )


@pytest.mark.parametrize("method", ["ganterfactual", "prototype"])
def test_a_cached_model_is_used_without_training(lake, method, monkeypatch):
    model_path(method, *lake).parent.mkdir(parents=True)
    shutil.copy(STORED / f"{method}-1.safetensors", model_path(method, *lake))
    monkeypatch.delattr(f"raccer.whynot.training.{method}.train")
    rows = raccer.evaluate(*lake, [(0, 8, 1, 2, 3)], method)
    assert any(row.result.valid for row in rows)


def test_result_rows_resume(lake, tmp_path):
    path = shutil.copy(STORED / "rows-1.csv", tmp_path / "rows.csv")
    states = read_states(path, lake[0])
    assert (
        len(raccer.evaluate(*lake, states, "exact", raccer.Settings(temperature=1), out=path)) == 8
    )
    assert path.read_bytes() == (STORED / "rows-1.csv").read_bytes()


def test_newer_versions_are_refused_by_name(lake, tmp_path):
    for name, old, new, read in (
        ("rows-1.csv", b",v1-", b",v2-", lambda path: raccer.evaluate(*lake, 2, out=path)),
        ("study-answers.csv", b"\nv1-", b"\nv2-", read_answers),
        ("demo-3.json", b'"version": 3', b'"version": 4', read_demo),
        (
            "agent-1.safetensors",
            b'"version":"1"',
            b'"version":"2"',
            lambda path: read_weights(path, "agent"),
        ),
    ):
        (tmp_path / name).write_bytes((STORED / name).read_bytes().replace(old, new))
        with pytest.raises(raccer.InputError, match=r"(?s)version [24].*Upgrade"):
            read(tmp_path / name)
