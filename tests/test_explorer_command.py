import os
import re
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import raccer
from printing import check_printed, svg_text
from raccer_explorer.cli import main
from raccer_explorer.exporting import export_figure

pytestmark = pytest.mark.usefixtures("qapp")
BOARD = ".AT.D/..W../..W../..W../..T.."


def test_from_explain_to_export_with_no_display(raccer_command, tmp_path):
    question = [
        "--world",
        "frozen-lake",
        "--agent",
        "trained",
        "--state",
        "0 2 5 6 7 8 9",
        "--target",
        "exit",
    ]
    (tmp_path / "e.json").write_text(raccer_command("explain", *question, "--json")[1])
    bare = {
        key: value for key, value in os.environ.items() if key not in ("DISPLAY", "QT_QPA_PLATFORM")
    }
    command = [sys.executable, "-m", "raccer_explorer", "e.json", "--export", "e.svg"]
    subprocess.run(command, cwd=tmp_path, env=bare, check=True)
    assert "RIGHT ×2" in svg_text(tmp_path / "e.svg")


def explorer(capsys, *arguments):
    with pytest.raises(SystemExit) as stop:
        main([str(argument) for argument in arguments])
    return stop.value.code, capsys.readouterr().err


def test_a_figure_for_each_state_of_a_file(tmp_path, capsys):
    states = tmp_path / "states.csv"
    states.write_text(".AT.D/..W../..W../..W../..T..\n.A..D/...../...../...../.....\n")
    options = ("--states", states, "--target", "shoot", "--layout", "storyboard")
    code, message = explorer(capsys, *options, "--export", tmp_path / "f.svg")
    assert code == 0 and "No figure for state 2" in message and "already plays SHOOT" in message
    assert "1. CHOP" in svg_text(tmp_path / "f-1.svg")


def test_the_command_and_python_take_the_same_choices(tmp_path, capsys):
    world = raccer.load_world("gridworld")
    explanation = raccer.explain(world, raccer.load_agent("careful", world), BOARD, "shoot")
    explanation.save(tmp_path / "e.json")
    choices = {"size": "column", "title": '<b>&"x', "captions": False, "table": False, "dpi": 100}
    export_figure(explanation, tmp_path / "python.png", **choices)
    flags = ("--size", "Column", "--title", '<b>&"x', "--no-captions", "--no-table", "--dpi", 100)
    assert explorer(capsys, tmp_path / "e.json", *flags, "--export", tmp_path / "f.png") == (0, "")
    assert (tmp_path / "f.png").read_bytes() == (tmp_path / "python.png").read_bytes()
    with Image.open(tmp_path / "f.png") as image:
        assert image.width == 330


CORRIDOR = """
import gymnasium
import re

import numpy as np

class Corridor(gymnasium.Env):
    observation_space = gymnasium.spaces.Dict({"door": gymnasium.spaces.Discrete(9)})
    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.door = 0
        return {"door": 0}, {}

    def step(self, action):
        self.door += int(action)
        return {"door": self.door}, 0.0, self.door == 8, False, {}

def walker(observations):
    doors = observations.argmax(axis=1)
    return np.stack([doors == 5, np.full(len(doors), 0.5)], axis=1)

def stride(world, agent, state, target, settings):
    return [1] * 3
"""


def test_a_world_an_agent_and_a_method_of_ones_own(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "corridor.py").write_text(CORRIDOR)
    question = ("corridor.py:walker", "--world", "corridor.py", "--method", "corridor.py:stride")
    for named in (("--episode", 0, "--step", 2), ("--observation", 2)):
        code, message = explorer(capsys, *question, *named, "--size", "column", "--export", "f.pdf")
        assert code == 0, message
        text = check_printed(tmp_path / "f.pdf", "column").text
        assert re.search("Original.{0,9}(door2|2door).*(door5|5door)", text) and "stride" in text
        assert "Whynotaction0?" in text and "afteraction1(3times)" in text
        assert "Theworldiscorridor.py" in text


def test_a_document_runs_only_the_code_that_is_named(tmp_path, capsys, monkeypatch, raccer_command):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "corridor.py").write_text(CORRIDOR)
    code_flags = ("--world", "corridor.py", "--agent", "corridor.py:walker")
    document = raccer_command("explain", *code_flags, "--state", 0, "--target", 0, "--json")[1]
    (tmp_path / "e.json").write_text(document)
    code, message = explorer(capsys, "e.json", "--export", "f.svg")
    assert code == 0 and "would run its code" in message
    assert "could not be loaded" in svg_text(tmp_path / "f.svg")
    assert explorer(capsys, "e.json", *code_flags, "--layout", "tree", "--export", "f.svg")[0] == 0
    assert "folded nodes" in svg_text(tmp_path / "f.svg")


def test_an_agents_file_alone_says_which_world_it_assumed(tmp_path, capsys):
    table = np.tile([0.0, 1, 0, 0], (16, 1))
    table[1] = [0, 0, 1, 0]
    np.save(tmp_path / "FrozenLake-v1.npy", table)
    flags = ("--state", 0, "--target", "right", "--agent-arg", "name=skater")
    code, message = explorer(
        capsys, tmp_path / "FrozenLake-v1.npy", *flags, "--export", tmp_path / "f.svg"
    )
    assert code == 0 and "Assuming the world FrozenLake-v1" in message
    assert "skater plays DOWN. Why not RIGHT?" in svg_text(tmp_path / "f.svg")


def test_a_method_that_fails_is_reported_and_not_drawn(tmp_path, capsys):
    (tmp_path / "mine.py").write_text("def broken(*question):\n    return 1 / 0\n")
    flags = ("--method", f"{tmp_path / 'mine.py'}:broken", "--export", tmp_path / "f.png")
    code, message = explorer(capsys, *flags)
    assert code == 2 and "division by zero" in message and not (tmp_path / "f.png").exists()


def test_a_saved_review(tmp_path, capsys):
    world = raccer.load_world("gridworld")
    agent = raccer.load_agent("careful", world)
    review = raccer.review(world, agent, raccer.play(world, agent, 0, BOARD), "plays=LEFT@1")
    review.save(tmp_path / "r.json")
    flags = ("--size", "column", "--title", "Mine", "--export", tmp_path / "f.pdf")
    assert explorer(capsys, tmp_path / "r.json", *flags) == (0, "")
    export_figure(review, tmp_path / "python.pdf", size="column", title="Mine")
    page = check_printed(tmp_path / "f.pdf", "column")
    assert page == check_printed(tmp_path / "python.pdf", "column")
    assert page.text.startswith("Mine") and "seed0" in page.text
    code, message = explorer(capsys, tmp_path / "r.json", "--layout", "tree", *flags)
    assert code == 2 and "timeline" in message


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--export", "f.jpg"], ".png, .svg, .pdf or .gif"),
        (["--export", "missing/f.png"], "no folder"),
        (["--export", "f.png", "--layout", "pie"], "not 'pie'"),
        (["--export", "f.png", "--style", "blue"], "not 'blue'"),
        (["--export", "f.png", "--width", "99999"], "to 10,000"),
        (["--export", "f.png", "--state", "1 2"], "26 numbers"),
        (["--export", "f.png", "--world", "CartPole-v1"], "--agent"),
        (["--export", "f.png", "nothing.json"], "nothing.json"),
        (["--target", "jump"], "no action 'jump'"),
        (["--export", "f.png", "--size", "poster"], "column, page, slide, not 'poster'"),
        (["--export", "f.png", "--title", "x" * 301], "at most 300"),
        (["--size", "column"], "go with --export"),
        (["--export", "f.png", "--episode", "3"], "--step"),
        (["--export", "f.png", "--agent-arg", "name=x"], "goes with --agent"),
        (["--export", "f.png", "missing.npy"], "missing.npy"),
        (["--export", "f.png", "a.npy", "--agent", "careful"], "not both"),
        (["--export", "f.png", "nothing.json", "--agent", "careful"], "its own question"),
    ],
)
def test_bad_options_exit_2(options, cause, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    method = [] if "nothing.json" in options else ["--method", "raccer"]
    code, message = explorer(capsys, *options, *method)
    assert code == 2 and cause in message and not list(tmp_path.iterdir())


def test_a_figure_without_its_pictures_says_why(tmp_path, capsys, monkeypatch):
    def broken(env):
        raise RuntimeError("no video device")

    monkeypatch.setattr("gymnasium.envs.classic_control.CartPoleEnv.render", broken)
    (tmp_path / "a.py").write_text("def agent(seen):\n    return seen[:, 2:3] * [-1, 1]\n")
    options = ("--world", "CartPole-v1", "--agent", f"{tmp_path}/a.py:agent", "--state", "0 0 0 0")
    code, message = explorer(capsys, *options, "--export", tmp_path / "f.svg")
    assert code == 0 and message.count("no video device") == 1
