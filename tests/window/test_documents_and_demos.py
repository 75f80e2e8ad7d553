import asyncio
import json
import re
import shutil

import pytest
from msgspec.structs import replace
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLabel

import raccer
from raccer.agents.trained import named_agents
from raccer_explorer.state import demos
from raccer_explorer.window.documents import AUTOSAVE_MS, last_work_path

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
        user.click(user.window.save_button)
        user.choose_file(tmp_path / "why.json")
        user.pick(user.window.selectors.worlds, "Frozen Lake")
        await user.idle()
        user.drop(tmp_path / "why.json")
        await user.idle()
        assert user.inquiry.explanation() == saved
        assert user.inquiry.playback.replay.best is not None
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


def test_there_are_at_least_six_demos():
    assert len(demos.demo_files()) >= 6


@pytest.mark.parametrize("path", demos.demo_files(), ids=lambda path: path.stem)
def test_each_demo_runs_to_its_end_and_its_claims_are_true(in_window, path):
    async def scenario(user):
        bar, player = user.window.demo_bar, user.window.demos
        user.window.explain.watch.transport.speed.setValue(100)
        menu = user.window.demos_button.menu()
        menu.aboutToShow.emit()
        menu.actions()[demos.demo_files().index(path)].trigger()
        for step in player.demo.steps:
            await user.idle()
            assert step.claims != demos.Claims()
            assert demos.untrue_claims(step, user.stage.world, user.inquiry.explanation()) == []
            assert "$" not in bar.caption.text()
            assert all(words in bar.caption.text() for words in re.split(r"\$\w+", step.caption))
            user.click(bar.next)
        assert not bar.isVisible()

    in_window(scenario)


def test_a_users_demo_cannot_show_a_false_caption(in_window, tmp_path):
    demo = json.loads(demos.demo_files()[0].read_text())
    demo["steps"][0] |= {"caption": "It always plays LEFT.", "claims": {"plays": "left"}}
    (path := tmp_path / "mine.json").write_text(
        json.dumps(demo, indent=2), encoding="utf-8-sig", newline="\r\n"
    )

    async def scenario(user):
        user.window.open(path)
        await user.idle()
        assert "claim about plays is untrue" in user.window.demo_bar.caption.text()
        demo["steps"][0]["caption"] = "$secret"
        path.write_text(json.dumps(demo))
        user.window.open(path)
        assert "cannot use $secret" in user.message

    in_window(scenario)


def test_presenting_with_a_clicker(in_window):
    async def scenario(user):
        await explained(user)
        user.click(user.window.present_button)
        await asyncio.sleep(0.05)
        stage, replay = user.window.presentation, user.inquiry.playback.replay
        assert user.window.isFullScreen()
        for key in (KEY.Key_Space, KEY.Key_PageDown, KEY.Key_Right, KEY.Key_Down, KEY.Key_PageUp):
            user.press(stage, key)
            stage.repaint()
        assert replay.step == 3
        user.window.open(demos.demo_files()[0])
        user.press(stage, KEY.Key_PageDown)
        assert user.window.demos.place == 1
        user.press(stage, KEY.Key_Escape)
        assert not user.window.isFullScreen()

    in_window(scenario)


def test_a_presented_demo_shows_the_view_that_its_caption_speaks_of(in_window):
    async def scenario(user):
        window = user.window
        [path] = [p for p in demos.demo_files() if demos.read_demo(p).title == "Slipping on ice"]
        window.open(path)
        user.click(window.present_button)
        trial = window.presentation.trial
        assert not trial.isVisible()
        user.press(window.presentation, Qt.Key.Key_Space)
        await user.until(lambda: "Try it" in window.demos.caption and trial.try_it.isEnabled())
        user.click(trial.try_it)
        await user.until(lambda: trial.tally.text().endswith("of 1"))
        for _ in range(2):
            user.press(window.presentation, Qt.Key.Key_Space)
        assert window.demos.demo is None and not trial.isVisible()

    in_window(scenario)
