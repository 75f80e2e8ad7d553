"""The stage changes while the user is in the middle of something."""

import pytest
from PySide6.QtCore import QPoint
from PySide6.QtTest import QTest

from driving import LEFT, NO_MODIFIER
from raccer_explorer.views.board_editor import BoardEditor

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
