"""Worlds that the user draws, edits and keeps."""

import random
import shutil
from contextlib import suppress
from pathlib import Path

import gymnasium
import pytest

import raccer
from raccer.worlds.lake_maps import LETTERS, carried_cell, painted, resized
from raccer_explorer.window.agent_dialogs import TrainingDialog
from raccer_explorer.window.world_dialogs import RulesDialog

pytestmark = pytest.mark.usefixtures("no_training")
STORED = Path(__file__).parents[1] / "stored"


@pytest.mark.parametrize("seed", range(5))
def test_any_edits_leave_a_lake_that_gymnasium_starts_where_we_do(seed):
    rng, rows, cell = random.Random(seed), ["SF", "FG"], 0
    for _ in range(200):
        before = rows
        with suppress(raccer.InputError):
            if rng.random() < 0.3:
                rows = resized(rows, rng.choice([-1, 1]))
            else:
                rows = painted(rows, rng.choice(list(LETTERS)), rng.randrange(len(rows) ** 2))
        cell, cells = carried_cell(before, cell, rows), "".join(rows)
        assert cells.count("S") == cells.count("G") == 1 and cells[cell] in "SF"
        assert {len(row) for row in rows} == {len(rows)} and 2 <= len(rows) <= 12
    assert gymnasium.make("FrozenLake-v1", desc=rows).reset(seed=0)[0] == cells.index("S")


async def drawn_lake(user):
    user.pick(user.window.selectors.worlds, "Draw a lake")
    await user.idle()
    user.stage.resize_map(1)
    user.stage.resize_map(1)
    await user.idle()
    for cell in (2, 8, 14):
        user.stage.paint("hole", cell, continued=cell > 2)
    await user.idle()


def test_a_drawn_lake_is_undone_by_strokes_and_found_again(in_window):
    drawn = ("SFHFFF", "FHHFFF", "FFHFFF", "FFFFFF", "FFFFFF", "FFFFFG")

    async def draw(user):
        await drawn_lake(user)
        assert (user.stage.world.map, user.stage.agent.name) == (drawn, "optimal")
        user.stage.undo()
        assert "".join(user.stage.map).count("H") == 1
        user.stage.redo()
        with pytest.raises(raccer.InputError, match="That is the goal"):
            user.stage.paint("hole", 35)
        user.pick(user.window.selectors.worlds, "Rules and name")
        user.type((dialog := user.dialog(RulesDialog)).name, "Homework <1>")
        user.click(dialog.apply)
        await user.idle()

    async def return_later(user):
        assert list(user.stage.kept.worlds) == ["Homework <1>"]
        user.pick(user.window.selectors.worlds, "Homework <1>")
        await user.idle()
        assert user.stage.world.map == drawn and user.stage.world.deterministic
        user.pick(user.window.selectors.worlds, "Remove from this list")

    async def return_again(user):
        assert not user.stage.kept.worlds

    for scenario in (draw, return_later, return_again):
        in_window(scenario)


def test_a_documents_world_never_replaces_a_kept_one_of_its_name(in_window, data_folder, tmp_path):
    (data_folder / "worlds").mkdir()
    shutil.copy(STORED / "world-1.json", data_folder / "worlds")
    theirs = raccer.load_world("FrozenLake-v1", desc=["SF", "FG"], world_title="My lake")
    raccer.explain(theirs, raccer.load_agent("optimal", theirs), "0", 0).save(tmp_path / "why.json")

    async def scenario(user):
        user.drop(tmp_path / "why.json")
        await user.idle()
        assert user.window.selectors.worlds.currentText() == "My lake *"
        user.stage.paint("hole", 1)
        await user.idle()
        maps = {title: each.arguments["desc"] for title, each in user.stage.kept.worlds.items()}
        assert maps == {"My lake": ["SFH", "FFF", "HFG"], "My lake 2": ["SH", "FG"]}

    in_window(scenario)


def test_one_saved_file_takes_a_lake_and_its_trained_agent_to_another_computer(
    in_window, tmp_path, monkeypatch
):
    handed_in = []

    async def student(user):
        await drawn_lake(user)
        user.pick(user.window.selectors.agents, "Train")
        user.type((training := user.dialog(TrainingDialog)).steps, "1000")
        user.click(training.start)
        await user.until(lambda: user.stage.agent.name == "mine")
        training.reject()
        await user.idle()
        user.click(user.window.save_button)
        user.choose_file(tmp_path / "homework.json")
        handed_in.extend([user.stage.map, user.stage.agent.checksum])

    async def teacher(user):
        user.drop(tmp_path / "homework.json")
        await user.idle()
        selectors = user.window.selectors
        assert [user.stage.map, user.stage.agent.checksum] == handed_in and not user.message
        assert (selectors.worlds.currentText(), selectors.agents.currentText()) == (
            "My lake",
            "mine",
        )

    in_window(student)
    monkeypatch.setenv("RACCER_HOME", str(tmp_path / "teacher"))
    in_window(teacher)
