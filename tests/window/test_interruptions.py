"""Things change in the middle of a drag or a slide, and dialogs come and go."""

import gc
import weakref

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QDialog

import raccer
from driving import LEFT, NO_MODIFIER
from raccer_explorer.diagnose import workspace as diagnose
from raccer_explorer.explain.state_card import BoardEditor
from raccer_explorer.paint.layout import message_slide
from raccer_explorer.shell.playhead import SlideView
from raccer_explorer.shell.selection import UNDO_AGENTS

pytestmark = pytest.mark.usefixtures("no_training")


@pytest.mark.parametrize("world", ["CartPole-v1", "frozen-lake"])
def test_a_world_that_arrives_during_a_drag_is_not_edited_by_it(in_window, world):
    async def scenario(user):
        board = user.window.findChild(BoardEditor)
        agent_cell = user.stage.world.agent_cell(user.stage.state)
        QTest.mousePress(board, LEFT, NO_MODIFIER, board.cell_centre(agent_cell).toPoint())
        user.window.opener.choose_world(world, {})
        await user.until(lambda: user.stage.world.name == world)
        arrived = user.stage.state
        QTest.mouseMove(board, middle := board.rect().center() + QPoint(5, 5))
        QTest.mouseRelease(board, LEFT, NO_MODIFIER, middle)
        assert user.stage.state == arrived and board.refused_cell is None

    in_window(scenario)


def test_a_slide_that_shrinks_while_it_plays_comes_to_rest(qtbot):
    qtbot.addWidget(view := SlideView())
    view.show_slide(message_slide("Long")._replace(last=9, seconds=5.0))
    view.seek(4)
    view.toggle()
    view.update_slide(message_slide("Longer")._replace(last=20, seconds=9.0))
    assert (view.position, view.playing) == (4, True)
    view.update_slide(message_slide("Still"))
    assert (view.position, view.playing) == (0, False)


def test_closed_dialogs_are_freed(in_window, tmp_path):
    async def scenario(user):
        window, app, closed = user.window, user.app, []
        user.inquiry.ask(instant=True)
        await user.idle()
        for opening in (
            window.export,
            window.selectors.show_assumptions,
            lambda: window.opener.open_code(tmp_path / "mine.py"),
            lambda: user.pick(window.selectors.agents, "Train"),
            lambda: user.pick(window.selectors.worlds, "Gymnasium id"),
            lambda: user.pick(window.selectors.worlds, "Rules and name"),
        ):
            opening()
            closed.append(weakref.ref(await user.opened(QDialog)))
            await user.until(lambda: not app.jobs.busy())
            user.press(closed[-1](), Qt.Key.Key_Escape)
            await user.until(lambda: not window.findChildren(QDialog))
        gc.collect()
        assert [type(dialog()).__name__ for dialog in closed if dialog()] == []

    in_window(scenario)


@pytest.mark.parametrize(("name", "agent"), [("CartPole-v1", None), ("CliffWalking-v1", "optimal")])
def test_a_world_is_freed_once_undo_no_longer_leads_to_it(
    in_window, no_training, monkeypatch, name, agent
):
    monkeypatch.setattr(diagnose, "SEEDS", range(4))

    async def scenario(user):
        stage, home = user.stage, user.stage.scene
        world = raccer.load_world(name, max_episode_steps=15)
        player = raccer.load_agent(agent or (lambda seen: seen[:, 2:3] * [-1, 1]), world)
        stage.select(world, player, world.rollout(0).state)
        user.window.opener.ask_something()
        for workspace in ("Review", "Diagnose", "Highlights", "Explain"):
            await user.idle()
            user.go_to(workspace)
            user.window.grab()
        gone = [weakref.ref(world), weakref.ref(player)]
        del world, player
        for _ in range(UNDO_AGENTS + 1):
            stage.select(home.world, raccer.load_agent("careful", home.world), home.state)
        await user.idle()
        gc.collect()
        assert [each() for each in gone] == [None, None]

    in_window(scenario)
