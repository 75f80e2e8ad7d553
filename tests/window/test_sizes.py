"""The window on small and large screens."""

import asyncio

from raccer_explorer.window.application import show_on_screen


def test_a_large_window_magnifies_and_clicks_still_land(in_window, no_training):
    async def scenario(user):
        window, explain = user.window, user.window.explain
        board, bars = explain.build.board, explain.ask.bars
        for size, scale, pixels, cell in (((1920, 1080), 1.25, 16, 21), ((1280, 720), 1, 13, 0)):
            window.resize(*size)
            await asyncio.sleep(0.05)
            assert (window.width(), window.height()) == size
            assert window.save_button.font().pixelSize() == pixels
            assert explain.build.undo.width() == 24 * scale
            user.click(board, board.cell_centre(cell) * scale)
            assert user.stage.world.agent_cell(user.stage.state) == cell
            await user.until(user.inquiry.explanation)
            user.click(bars, bars.row_area(5).center() * scale)
            assert user.inquiry.target == 5

    in_window(scenario)


def test_the_window_leaves_room_for_its_frame_on_a_small_screen(in_window):
    async def scenario(user):
        assert user.window.screen().availableSize().height() < 900
        user.window.hide()
        show_on_screen(user.window)
        assert user.window.isMaximized()

    in_window(scenario)
