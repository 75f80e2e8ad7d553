import os
import subprocess
import sys
from xml.etree import ElementTree

import msgspec
import numpy as np
import pytest
from PIL import Image

import raccer
from raccer.core.jobs import finish
from raccer.reporting.metrics import table_text
from raccer_explorer import export_figure
from raccer_explorer.cli import main
from raccer_explorer.figures.files import Look, saving
from raccer_explorer.figures.layouts import methods_figure
from raccer_explorer.figures.making import LAYOUTS

pytestmark = pytest.mark.usefixtures("qapp")


def explained(state, target, method="raccer", **settings):
    world = raccer.load_world("gridworld")
    agent = raccer.load_agent("careful", world)
    return raccer.explain(world, agent, state, target, method, raccer.Settings(**settings))


@pytest.fixture(scope="module")
def paths():
    short = explained(".AT.D/..W../..W../..W../..T..", "shoot", ["raccer", "ganterfactual"])
    long = explained(
        "...../A..../....D/...../.....", "chop", "exact", weights=(0, 0, 1), budget=200
    )
    return {len(each.results[0].actions): each for each in (short, long)}


def svg_text(path):
    return " ".join(" ".join(ElementTree.parse(path).getroot().itertext()).split())


@pytest.mark.parametrize("length", [1, 20])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_vectors_hold_no_bitmap_and_nothing_is_clipped(paths, tmp_path, layout, length):
    for extension in ("png", "svg", "pdf"):
        export_figure(
            paths[length], tmp_path / f"f.{extension}", layout=layout, style="transparent", dpi=96
        )
    assert "<image" not in (tmp_path / "f.svg").read_text(encoding="utf-8")
    assert b"/Subtype /Image" not in (tmp_path / "f.pdf").read_bytes()
    assert "…" not in svg_text(tmp_path / "f.svg")
    with Image.open(tmp_path / "f.png") as image:
        left, top, right, bottom = image.getchannel("A").getbbox()
        assert min(left, top, image.width - right, image.height - bottom) >= 5


def test_size_dpi_and_style(paths, tmp_path):
    export_figure(paths[1], tmp_path / "f.PNG", width=800, dpi=600, style="Dark")
    with Image.open(tmp_path / "f.PNG") as image:
        assert (image.width, round(image.info["dpi"][0])) == (800, 600)
        assert np.asarray(image.convert("L")).mean() < 60


@pytest.mark.parametrize("layout", ["storyboard", "tree"])
def test_a_gif_moves(paths, tmp_path, layout):
    export_figure(paths[1], tmp_path / "f.gif", layout=layout, width=200)
    with Image.open(tmp_path / "f.gif") as image:
        assert image.n_frames > 5 and image.info["loop"] == 0
        image.seek(image.n_frames - 1)
        assert image.info["duration"] >= 2000


def test_a_figure_without_frames_is_a_still_gif(paths, tmp_path):
    figure = methods_figure(raccer.load_world("gridworld"), paths[1])
    with Image.open(finish(saving(figure, tmp_path / "f.gif", Look()))) as image:
        assert image.n_frames == 1


def test_a_name_appears_as_typed(paths, tmp_path):
    odd = msgspec.structs.replace(paths[1].agent, name='<b>&"x')
    export_figure(msgspec.structs.replace(paths[1], agent=odd), tmp_path / "f.svg")
    assert '<b>&"x plays CHOP' in svg_text(tmp_path / "f.svg")
    rows = [["a|b", "50%_&"], ['x,"y"', "<b>"]]
    assert table_text(rows, "csv") == 'a|b,50%_&\n"x,""y""",<b>\n'
    assert table_text(rows, "markdown").splitlines()[::2] == [
        r"| a\|b | 50%\_\& |",
        r'| x,"y" | \<b\> |',
    ]
    assert r"50\%\_\& \\" in table_text(rows, "latex")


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
