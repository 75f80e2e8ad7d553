import errno
import json
import os
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

import raccer
from raccer.api.reopening import reopen
from raccer.core.jobs import finish
from raccer_explorer.explain.figures.making import making_figure
from raccer_explorer.export.files import Look, image_of
from raccer_explorer.paint.layout import FigureOptions

STORED = Path(__file__).with_name("stored")
EXPLANATION = STORED / "explanation-1.json"


def changed(tmp_path, **fields):
    path = tmp_path / "changed.json"
    path.write_text(json.dumps(json.loads(EXPLANATION.read_text()) | fields))
    return path


@pytest.mark.parametrize(
    ("name", "state"), [("frozen-lake", "3 4 0 1 2 8 9"), ("CartPole-v1", "0 0 0.013 0")]
)
def test_saving_and_opening_loses_nothing(tmp_path, name, state):
    world = raccer.load_world(name)
    agent = raccer.load_agent(
        "trained" if name == "frozen-lake" else lambda seen: seen[:, 2:3] * [-1, 1], world
    )
    saved = raccer.explain(
        world, agent, state, 0 if name == "CartPole-v1" else 4, ["raccer", "exact"]
    )
    saved.save(tmp_path / "e.json")
    assert saved.results[0].path and raccer.Explanation.open(tmp_path / "e.json") == saved


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_as_windows_redirects_it(tmp_path, encoding):
    text = EXPLANATION.read_text().replace('"target": 5', '"target": 5.0')
    (tmp_path / "e.json").write_text(text, encoding=encoding, newline="\r\n")
    assert raccer.Explanation.open(tmp_path / "e.json") == raccer.Explanation.open(EXPLANATION)


def test_a_failed_save_leaves_the_old_file_whole(tmp_path, monkeypatch):
    explanation, path = raccer.Explanation.open(EXPLANATION), tmp_path / "e.json"
    path.write_text("old")
    with pytest.raises(raccer.InputError, match="there is no folder"):
        explanation.save(tmp_path / "missing" / "e.json")

    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(raccer.InputError, match="No space left"):
        explanation.save(path)
    assert [(each, each.read_text()) for each in tmp_path.iterdir()] == [(path, "old")]


def test_what_could_not_be_opened_again_replaces_no_file(tmp_path):
    explanation, path = raccer.Explanation.open(EXPLANATION), tmp_path / "e.json"
    explanation.save(path)
    with pytest.raises(raccer.InputError, match="not saved: it would be over the limit of 40 MB"):
        replace(explanation, state=(0.1234567890123456,) * 2_400_000).save(path)
    assert raccer.Explanation.open(path) == explanation


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"version": 4, "state": "new"}, "raccer-explanation version 4, from a newer release"),
        ({"format": "other"}, 'lacks "format"'),
        ({"target": 6}, "not one of 0 to 5"),
        ({"policy": [1]}, "each of the 6 actions"),
        ({"settings": {"iterations": 10**9}}, "to 20,000"),
        ({"state": [0] * 26}, "exactly one agent"),
    ],
)
def test_a_bad_document_names_its_fault(tmp_path, fields, cause):
    with pytest.raises(raccer.InputError, match=cause):
        reopen(raccer.Explanation.open(changed(tmp_path, **fields)), tmp_path)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (EXPLANATION.read_text()[:900], "not valid JSON: .* line 1"),
        ('{"x":' + "[" * 10**6, "nested too deeply"),
        (" " * 2**26, "limit of 40 MB"),
    ],
    ids=["truncated", "deep", "large"],
)
def test_broken_files_are_refused(tmp_path, text, cause):
    (tmp_path / "e.json").write_text(text)
    with pytest.raises(raccer.InputError, match=cause):
        raccer.Explanation.open(tmp_path / "e.json")


def test_opening_imports_no_module_that_the_file_names(tmp_path, monkeypatch):
    (tmp_path / "planted.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    opened = reopen(
        raccer.Explanation.open(changed(tmp_path, world={"name": "planted:World-v0"})), tmp_path
    )
    assert "would run its code" in opened.warning and "planted" not in sys.modules


def places(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in list(value if isinstance(value, dict) else range(len(value)))[
            : 30 if isinstance(value, dict) else 3
        ]:
            yield from places(value[key], (*path, key))


@settings(max_examples=150)
@given(
    st.sampled_from(list(places(json.loads(EXPLANATION.read_text())))[1:]),
    st.sampled_from(
        [None, -1, 0, 1, 2.5, 99, 1e300, 10**30, "", "x", "nan", "\0", [], [1], {}, True]
    ),
)
def test_a_garbled_document_is_refused_or_can_be_drawn(qapp, tmp_path_factory, place, value):
    part = document = json.loads(EXPLANATION.read_text())
    for key in place[:-1]:
        part = part[key]
    part[place[-1]] = value
    (path := tmp_path_factory.getbasetemp() / "garbled.json").write_text(json.dumps(document))
    with suppress(raccer.InputError):
        world, agent, _ = reopen(explanation := raccer.Explanation.open(path), None)
        for layout in ("methods", "storyboard"):
            figure = finish(
                making_figure(world, agent, explanation, layout, (), False, FigureOptions())
            )
            assert image_of(figure, Look(width=100)).width() == 100
