"""The manual's examples run as written, and its links lead somewhere."""

import re
import runpy
import shlex
from pathlib import Path

import pytest

import raccer.cli
import raccer_explorer.cli
from raccer.api.demos import Library
from raccer.core.jobs import finish
from raccer.documents.demos import read_demo
from raccer_explorer.demos.pages import preparing

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PROGRAMS = {"raccer": raccer.cli.main, "raccer-explorer": raccer_explorer.cli.main}
# The commands of the other pages need the user's own files, or train for minutes.
SELF_CONTAINED = ("README.md", "command-line.md", "figures.md", "review.md")
TESTED_WITH_THEIR_FEATURES = ("evaluate.md", "own-agents.md", "own-environments.md")


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def pages(condition):
    return pytest.mark.parametrize(
        "page", list(filter(condition, PAGES)), ids=lambda page: page.name
    )


@pytest.fixture(autouse=True)
def in_an_empty_folder(qapp, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pages(lambda page: blocks(page, "python") and page.name not in TESTED_WITH_THEIR_FEATURES)
def test_python_examples(page, tmp_path, capsys):
    for code in blocks(page, "python"):
        (tmp_path / "example.py").write_text(code, encoding="utf-8")
        runpy.run_path("example.py", run_name="__main__")
        assert capsys.readouterr().out or len(list(tmp_path.iterdir())) > 1


@pages(lambda page: page.name in SELF_CONTAINED)
def test_commands(page, capsys):
    lines = [line for block in blocks(page, "sh") for line in block.splitlines()]
    for line in (line for line in lines if not line.startswith("make")):
        command, _, file = line.partition(" > ")
        program, *arguments = shlex.split(command)
        with pytest.raises(SystemExit) as stop:
            PROGRAMS[program](arguments)
        output, messages = capsys.readouterr()
        assert stop.value.code == 0, messages
        if file:
            Path(file).write_text(output, encoding="utf-8")


def test_the_example_demo_is_true():
    [text] = blocks(ROOT / "docs" / "demos.md", "json")
    Path("demo.json").write_text(text, encoding="utf-8")
    [page] = read_demo(Path("demo.json")).pages
    prepared = finish(preparing(page, {}, Library()))
    assert prepared.words(page).caption == "Without a chop, UP ×2 works only 64% of the time."


@pages(lambda page: True)
def test_links(page):
    for file, anchor in re.findall(
        r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")
    ):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
