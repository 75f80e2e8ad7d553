"""The manual's examples run as written, in order, and its links lead somewhere.

A `text` block is part of what the block before it prints, and `…` in it skips lines. A Python block
whose first line is `# NAME.py` is that file. The reader's own files have small stand-ins.
"""

import re
import runpy
import shlex
import shutil
import tomllib
import warnings
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from stable_baselines3 import DQN
from typer.main import get_command

import raccer.cli.commands
import raccer_explorer.cli
from raccer.api.demos import Library
from raccer.core.jobs import finish
from raccer.documents.demos import read_demo
from raccer_explorer.demos.pages import preparing

ROOT = Path(__file__).parents[1]
README, MANUAL = ROOT / "README.md", sorted((ROOT / "docs").glob("*.md"))
PAGES = [README, *MANUAL, ROOT / "CHANGELOG.md", *sorted((ROOT / "benchmarks").glob("*.md"))]
PROGRAMS = {"raccer": raccer.cli.main, "raccer-explorer": raccer_explorer.cli.main}
ONLY_PARSED = ("raccer study build", "raccer train digits")
"""These take too long, and are run with their features' tests."""
SHORTENED = {"raccer digits evaluate": " --count 2", "raccer diagnose": " --jobs 1"}
"""Flags that make a command cheaper, and change nothing that the manual shows."""
DUELING = """
import torch

class Dueling(torch.nn.Module):
    def __init__(self, inputs, actions):
        super().__init__()
        self.value, self.advantage = torch.nn.Linear(inputs, 1), torch.nn.Linear(inputs, actions)

    def forward(self, seen):
        return self.value(seen) + self.advantage(seen)
"""


def agents():
    model = DQN("MlpPolicy", "CartPole-v1", seed=0, device="cpu", buffer_size=1)
    model.save("dqn.zip")
    torch.save(model.q_net.q_net.state_dict(), "mlp.pth")
    Path("model.py").write_text(DUELING)
    torch.save(runpy.run_path("model.py")["Dueling"](4, 2).state_dict(), "dueling.pth")
    np.save("q.npy", np.random.default_rng(0).normal(size=(6, 6, 6, 6, 2)))


def corridor_table():
    np.save("q.npy", [[0, 1]] * 7 + [[1, 0]] * 3)


def digits():
    stroke = np.zeros((28, 28), np.uint8)
    stroke[4:24, 13:16] = 255
    Image.fromarray(stroke).save("three.png")
    Path("mnist").mkdir()
    images, labels = np.array([2051, 2, 28, 28], ">u4"), np.array([2049, 2], ">u4")
    Path("mnist/t10k-images-idx3-ubyte").write_bytes(images.tobytes() + stroke.tobytes() * 2)
    Path("mnist/t10k-labels-idx1-ubyte").write_bytes(labels.tobytes() + bytes([1, 1]))


def answers():
    for group in ("group-1", "group-2"):
        Path(group, "answers").mkdir(parents=True)
        shutil.copy(ROOT / "tests/stored/study-answers.csv", Path(group, "answers"))


STAND_INS = {
    "own-agents.md": agents,
    "own-environments.md": corridor_table,
    "evaluate.md": digits,
    "teach.md": answers,
}


def text_of(page):
    return page.read_text(encoding="utf-8")


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", text_of(page), re.DOTALL | re.MULTILINE)


def run_command(line, capsys):
    command, _, file = line.partition(" > ")
    command += "".join(more for start, more in SHORTENED.items() if line.startswith(start))
    program, *words = shlex.split(command, comments=True)
    if program == "make":
        assert f"\n{words[0]}:" in text_of(ROOT / "Makefile")
    elif program == "pip":
        extras = tomllib.loads(text_of(ROOT / "pyproject.toml"))["project"]["optional-dependencies"]
        assert set(re.fullmatch(r"\.\[(.*)\]", words[1])[1].split(",")) <= set(extras)
    elif line.startswith(ONLY_PARSED):
        group = get_command(raccer.cli.commands.app).commands[words[0]]
        group.commands[words[1]].make_context(program, words[2:])
    elif words:  # With none, it opens the window.
        words = [each for w in words for each in (map(str, Path().glob(w)) if "*" in w else [w])]
        with pytest.raises(SystemExit) as stop:
            PROGRAMS[program](words)
        output, messages = capsys.readouterr()
        assert stop.value.code == 0, f"{line}\n{messages}"
        for flag in {"--out", "--export", "--plot"} & set(words):
            assert Path(words[words.index(flag) + 1]).stat().st_size
        if file:
            Path(file).write_text(output, encoding="utf-8")
        return output
    return ""


def run_python(code, capsys):
    named = re.match(r"# (\w+\.py)\n", code)
    file = Path(named[1] if named else "example.py")
    file.write_text(code, encoding="utf-8")
    with warnings.catch_warnings(action="ignore" if "torch.onnx" in code else "error"):
        runpy.run_path(str(file), run_name="__main__")
    return capsys.readouterr().out


@pytest.fixture(autouse=True)
def in_an_empty_folder(qapp, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", list(filter(blocks, PAGES)), ids=lambda page: page.name)
def test_examples(page, capsys):
    STAND_INS.get(page.name, lambda: None)()
    run_elsewhere = "".join(map(text_of, MANUAL)).splitlines() if page == README else ()
    printed = ""
    for language, block in blocks(page):
        if language == "sh":
            lines = [x for x in block.replace("\\\n", "").splitlines() if x not in run_elsewhere]
            printed = "".join(run_command(line, capsys) for line in lines)
        elif language == "python":
            printed = run_python(block, capsys)
        elif language == "json":
            Path("lecture.json").write_text(block, encoding="utf-8")
        elif language == "toml":
            assert "raccer.methods" in tomllib.loads(block)["project"]["entry-points"]
        else:
            assert language == "text"
            for shown in block.split("…\n"):
                _, found, rest = f"\n{printed}".partition(f"\n{shown}")
                assert found, f"The manual shows\n{shown}\nbut it prints\n{printed}"
                printed = rest


def test_the_example_demo_has_the_caption_that_is_shown():
    manual = ROOT / "docs" / "teach.md"
    Path("demo.json").write_text(dict(blocks(manual))["json"], encoding="utf-8")
    [page] = read_demo(Path("demo.json")).pages
    caption = finish(preparing(page, {}, Library())).words(page).caption
    assert f'Its caption reads "{caption}"' in text_of(manual)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text_of(page)):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", text_of(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_every_page_and_picture_is_linked():
    linked = "".join(map(text_of, PAGES))
    for file in (*MANUAL, *(ROOT / "docs" / "images").iterdir()):
        assert f"{file.name})" in linked


def test_the_source_points_at_pages_that_exist():
    for source in (*ROOT.glob("engine/**/*.py"), *ROOT.glob("gui/**/*.py")):
        for page in re.findall(r"docs/[\w-]+\.md", text_of(source)):
            assert (ROOT / page).exists(), source
