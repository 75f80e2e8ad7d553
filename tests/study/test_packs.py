import csv
import shutil
from pathlib import Path

import pytest
from PIL import Image

import raccer
from raccer.core.jobs import finish
from raccer.study import building
from raccer.study.pack import OPTIONS, TARGETS, read_pack, screens, state_of, study_world

STORED = Path(__file__).parents[1] / "stored" / "study.json"


def test_the_stored_pack_opens_and_asks_every_question_once():
    shown = screens(read_pack(STORED.parent))
    assert sorted(screen.question for screen in shown if screen.question) == sorted(OPTIONS)
    assert sum(screen.lesson is not None for screen in shown) == 20


def test_a_built_pack_agrees_with_its_agents(tmp_path, raccer_command, monkeypatch):
    # Filtering by the two slower methods as well would take five times as long.
    monkeypatch.setattr(building, "FILTERS", ("ganterfactual",))
    monkeypatch.setattr(building, "EPISODES", 60)
    assert (
        raccer_command("study", "build", "--method", "RACCER", "--seed", 3, "--out", tmp_path)[0]
        == 0
    )
    world, pack = study_world(), read_pack(tmp_path)
    agents = {name: raccer.load_agent(name, world) for name in ("careful", "hasty")}

    def played(name, board):
        return world.action_names[agents[name].action(world, state_of(board))]

    with (tmp_path / "key.csv").open() as stream:
        key = list(csv.DictReader(stream))
    assert [row["agent"] for row in key] == ["careful"] * 10 + ["hasty"] * 10
    for row in key:
        assert row["action"] == played(row["agent"], row["state"])
        with Image.open(tmp_path / row["figure"]) as picture:
            assert len(picture.getcolors(2**20)) > 50
    assert len(list(tmp_path.glob("figures/learn-*.png"))) == 20
    assert (pack.cheaper, pack.quicker) == ("A", "B")

    other = finish(building.making_pack("ganterfactual", 3))
    for part, same in zip(pack.parts, other.parts, strict=True):
        assert len({fact.state for fact in (*part.lessons, *part.predictions)}) == 20
        assert part.predictions == same.predictions
        assert [each.state for each in part.lessons] == [each.state for each in same.lessons]
        for lesson in part.lessons:
            for target, board in zip(TARGETS, lesson.counterfactuals, strict=True):
                assert played(part.agent, board or lesson.state) == target
        boards = [board for lesson in same.lessons for board in lesson.counterfactuals if board]
        assert all(world.realistic(state_of(board)) for board in boards)


def test_another_pack_is_never_overwritten(tmp_path, raccer_command):
    shutil.copy(STORED, tmp_path)
    code, _, err = raccer_command("study", "build", "--seed", 1, "--out", tmp_path)
    assert (code, (tmp_path / "study.json").read_bytes()) == (2, STORED.read_bytes())
    assert "another study" in err


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 2', "newer release"),
        ('"raccer"', '"magic"', "no method 'magic'"),
        ('"SHOOT"', '"FLY"', "Invalid enum value 'FLY'"),
        ("..W..", "..A..", "exactly one agent"),
        ("]", "", "not valid JSON"),
    ],
)
def test_a_damaged_pack_is_refused(tmp_path, old, new, message):
    (tmp_path / "study.json").write_text(STORED.read_text().replace(old, new))
    with pytest.raises(raccer.InputError, match=message):
        read_pack(tmp_path)
