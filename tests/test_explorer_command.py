import os
import subprocess
import sys

import pytest

from printing import svg_text
from raccer_explorer.cli import main

pytestmark = pytest.mark.usefixtures("qapp")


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
    ],
)
def test_bad_options_exit_2(options, cause, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    method = [] if "nothing.json" in options else ["--method", "raccer"]
    code, message = explorer(capsys, *options, *method)
    assert code == 2 and cause in message and not list(tmp_path.iterdir())
