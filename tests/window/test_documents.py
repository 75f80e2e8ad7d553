import asyncio
import shutil

import pytest
from msgspec.structs import replace
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog, QLabel, QMenu

import raccer
from raccer.agents.named import named_agents
from raccer_explorer.shell.edits import AUTOSAVE_MS
from raccer_explorer.window.documents import last_work_path

KEY = Qt.Key
ODD_NAME = '<b>&"x'


async def explained(user):
    user.inquiry.set_target(5)
    user.inquiry.ask(instant=True)
    await user.idle()
    return user.inquiry.explanation()


def test_save_then_drop_loses_nothing(in_window, tmp_path):
    async def scenario(user):
        saved = await explained(user)
        consequences = user.inquiry.preferences.consequences.current
        assert consequences
        user.click(user.window.save_button)
        user.choose_file(tmp_path / "why.json")
        user.pick(user.window.selectors.worlds, "Frozen Lake")
        await user.idle()
        user.drop(tmp_path / "why.json")
        await user.idle()
        assert user.inquiry.explanation() == saved
        assert user.inquiry.playback.replay.best is not None
        assert user.inquiry.preferences.consequences.current == consequences
        assert user.window.documents.recent() == [tmp_path / "why.json"]

    in_window(scenario)


@pytest.mark.parametrize(
    ("fate", "words"), [("deleted", "is missing"), ("replaced", "has changed")]
)
def test_a_document_outlives_its_agent(in_window, tmp_path, fate, words):
    world = raccer.load_world("gridworld")
    file = shutil.copy(named_agents(world)["careful"], tmp_path / f"{ODD_NAME}.safetensors")
    saved = raccer.explain(
        world, raccer.load_agent(file, world), "..T.D/A.W../..W../..W../..T..", 5
    )
    saved.save(tmp_path / "why.json")
    file.unlink()
    if fate == "replaced":
        shutil.copy(named_agents(world)["novice"], file)

    async def scenario(user):
        user.pick(user.window.selectors.agents, "hasty")
        await user.idle()
        user.window.open(tmp_path / "why.json")
        await user.idle()
        assert f"{ODD_NAME}” {words}" in user.message
        user.press(user.window.explain.ask.bars, KEY.Key_Down)
        user.press(user.window.explain.watch.weights.sliders[0], KEY.Key_End)
        assert user.window.explain.answer.result == saved.results[0]
        # A document names its agent's file without the folder, which is lost with the file.
        shown = user.inquiry.explanation()
        assert shown.agent.checksum == saved.agent.checksum
        assert replace(shown, agent=saved.agent) == saved
        named = [label for label in user.window.findChildren(QLabel) if ODD_NAME in label.text()]
        assert named and all(label.textFormat() == Qt.TextFormat.PlainText for label in named)

    in_window(scenario)


def test_the_last_work_is_kept_without_closing_and_comes_back(in_window):
    kept = []

    async def work(user):
        user.stage.edit(user.stage.world.read_state("..T../A..../..W.D/...../....."))
        kept.append(await explained(user))
        await user.until(
            lambda: (
                last_work_path().exists() and raccer.Explanation.open(last_work_path()) == kept[0]
            )
        )

        user.window.close()
        user.inquiry.cancel()
        await asyncio.sleep(1.5 * AUTOSAVE_MS / 1000)

    async def return_later(user):
        user.window.documents.restore()
        await user.idle()
        assert user.inquiry.explanation() == kept[0]

    in_window(work)
    in_window(return_later)


def test_open_asks_for_a_file_at_once_until_there_is_a_recent_one(in_window, tmp_path):
    async def scenario(user):
        user.click(user.window.open_button)
        user.dialog(QFileDialog).reject()
        user.inquiry.ask(instant=True)
        await user.idle()
        user.save(tmp_path / "why.json")
        user.stage.select(user.stage.world, None, user.stage.state)
        user.click(user.window.open_button)
        menu = user.dialog(QMenu)
        assert menu.actions()[1].text() == "why.json"
        user.click(menu, menu.actionGeometry(menu.actions()[1]).center())
        await user.idle()
        assert user.stage.agent.name == "careful"

    in_window(scenario)
