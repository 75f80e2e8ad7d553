import json
import os
import subprocess
import sys

import pytest

import raccer
from raccer.cli.options import keys_and_values

BOARD = "..T.D/A.W../..W../..W../..T.."
QUESTION = {"--world": "gridworld", "--agent": "careful", "--state": BOARD, "--target": "shoot"}


def words(**changes):
    options = QUESTION | {f"--{key.replace('_', '-')}": value for key, value in changes.items()}
    return ["explain", *(word for pair in options.items() for word in pair)]


def test_it_answers_in_words_and_in_a_table(raccer_command):
    code, output, _ = raccer_command(*words(), "--method", "raccer", "--method", "EXACT")
    assert code == 0
    assert "Why not SHOOT?" in output and "→ CHOP" in output and "Proved best" in output
    assert [line.split()[-2:] for line in output.splitlines() if "Reachability" in line] == [
        ["0.15"] * 2
    ]


def test_json_is_the_document_that_python_gives(raccer_command):
    code, output, _ = raccer_command(*words(seed="4", weights="1, 2, 3", fidelity="Mean"), "--json")
    world = raccer.load_world("gridworld")
    settings = raccer.Settings(seed=4, weights=(1, 2, 3), fidelity="mean")
    explanation = raccer.explain(
        world, raccer.load_agent("careful", world), BOARD, 5, settings=settings
    )
    printed, expected = json.loads(output), json.loads(explanation.to_json())
    for document in (printed, expected):
        del document["results"][0]["seconds"]
    assert (code, printed) == (0, expected)


@pytest.mark.parametrize(
    ("changes", "status"),
    [
        ({"iterations": "1"}, "not-found"),
        ({"max_actions": "2", "method": "exact"}, "impossible"),
        ({"state": ".A..D/...../...../...../....."}, "already"),
    ],
)
def test_no_answer_is_a_result(raccer_command, changes, status):
    code, output, _ = raccer_command(*words(**changes), "--json")
    [result] = json.loads(output)["results"]
    assert (code, result["status"], result["counterfactual"]) == (0, status, None)
    assert result["note"]


def test_min_certainty_gives_up_loss_for_reliability(raccer_command):
    def uncertainty(least):
        options = words(state="A...D/...../...../...../.....", target="chop", method="exact")
        output = raccer_command(
            *options, "--weights", "5,1,0.1", "--min-certainty", least, "--json"
        )[1]
        return json.loads(output)["results"][0]["uncertainty"]

    assert uncertainty(0.5) <= 0.5 < uncertainty(0)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"state": "..T.D"}, "5 rows of 5"),
        ({"target": "jump"}, "no action 'jump'"),
        ({"target": "6"}, "0 to 5"),
        ({"world": "gridwrld"}, "no world 'gridwrld'"),
        ({"world_arg": "size=99"}, "<= 12"),
        ({"world_arg": "colour=red"}, "no rule 'colour'"),
        ({"world_arg": "size"}, "KEY=VALUE"),
        ({"agent": "nobody"}, "no agent 'nobody'"),
        ({"agent": "missing.zip"}, "missing.zip"),
        ({"method": "magic"}, "no method 'magic'"),
        ({"fidelity": "sum"}, "'product' or 'mean'"),
        ({"weights": "-1,-1,-1"}, "1,1,1 here"),
        ({"weights": "1,nan,1"}, "three numbers"),
        ({"weights": "0,0,0"}, "above 0"),
        ({"iterations": "0"}, "Iterations"),
        ({"iterations": "20001"}, "to 20,000"),
        ({"max_actions": "51"}, "to 50"),
        ({"min_certainty": "90"}, "from 0 to 1"),
        ({"seed": "-1"}, "Seed"),
    ],
)
def test_bad_input_exits_2_with_its_cause(raccer_command, changes, cause):
    code, output, message = raccer_command(*words(**changes))
    assert (code, output) == (2, "")
    assert cause in message and "Traceback" not in message


def test_explaining_with_a_bundled_agent_needs_neither_torch_nor_qt_nor_a_unicode_locale():
    arguments = [*words(), "--method", "exact", "--method", "ganterfactual"]
    command = [sys.executable, "-X", "importtime", "-m", "raccer", *arguments]
    windows = os.environ | {"PYTHONIOENCODING": "cp1252"}
    imports = subprocess.run(
        command, env=windows, capture_output=True, check=True, encoding="utf-8"
    ).stderr
    assert not {"torch", "PySide6"} & {line.split("|")[-1].strip() for line in imports.splitlines()}


@pytest.mark.parametrize(
    ("typed", "value"), [('"it\'s"', "it's"), ("['a', 'b']", ["a", "b"]), ("it's", "it's")]
)
def test_an_argument_may_hold_either_kind_of_quote(typed, value):
    assert keys_and_values([f"key={typed}"]) == {"key": value}


def test_text_gets_a_second_opinion_and_json_does_not(raccer_command):
    output = raccer_command(*words(iterations="1"))[1]
    assert "No answer found" in output and "Second opinion, exact search: " in output
    assert "→ CHOP" in output
    assert len(json.loads(raccer_command(*words(iterations="1"), "--json")[1])["results"]) == 1


def test_where_exact_does_not_apply_the_second_opinion_is_the_beam(raccer_command, tmp_path):
    (tmp_path / "lean.py").write_text("def lean(seen):\n    return seen[:, 1:] * [-30, 0, 30]\n")
    car = words(world="MountainCar-v0", agent=f"{tmp_path}/lean.py:lean", target="left")
    output = raccer_command(*car, "--state=-0.5,0.012", "--iterations", "5")[1]
    assert "No answer found" in output and "Second opinion, beam search: LEFT ×" in output


def test_a_state_is_named_by_its_episode_and_step(raccer_command):
    question = ["explain", "--world", "Taxi-v4", "--agent", "optimal", "--target", "dropoff"]
    output = raccer_command(*question, "--episode", "3", "--step", "2", "--json")[1]
    world = raccer.load_world("Taxi-v4")
    episode = raccer.play(world, raccer.load_agent("optimal", world), 3)
    assert tuple(json.loads(output)["state"]) == episode.states[2]
    for wrong in (["--episode", "3"], ["--state", "1", "--observation", "1"], []):
        assert raccer_command(*question, *wrong)[0] == 2
