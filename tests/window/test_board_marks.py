import pytest
from PySide6.QtCore import QRectF
from PySide6.QtGui import QImage, QPainter

import raccer
from raccer_explorer.paint.board import AHEAD_STRENGTH, Grid, Journey, draw_board_journey
from raccer_explorer.paint.pen import Pen, inset
from raccer_explorer.paint.theme import LIGHT
from trees import recording

pytestmark = pytest.mark.usefixtures("qapp")

RIGHT, DOWN, LEFT, UP, CHOP, SHOOT = range(6)
AREA = QRectF(0, 0, 250, 250)


def colours_in(cell, name, boards, actions, position=None):
    world, image = raccer.load_world(name), QImage(250, 250, QImage.Format.Format_RGB32)
    image.fill("white")
    states = [world.read_state(board) for board in boards]
    with QPainter(image) as painter:
        pen = Pen(painter, LIGHT)
        position = len(actions) if position is None else position
        draw_board_journey(pen, Grid(world, AREA), Journey(states, position, actions), LIGHT.accent)
    part = image.copy(inset(Grid(world, AREA).cell(cell), -2).toRect())
    return {part.pixelColor(x, y).name() for x in range(part.width()) for y in range(part.height())}


def test_a_blocked_move_and_a_chop_are_marked():
    before, after = ".AT../..W../..W.D/..W../..T..", ".A.../..W../..W.D/..W../..T.."
    run, axe_handle = ("gridworld", [before, before, after], [RIGHT, CHOP]), "#b0733a"
    assert LIGHT.bad in colours_in(1, *run) and axe_handle in colours_in(2, *run)
    assert LIGHT.bad not in colours_in(1, "gridworld", [before, after], [CHOP])
    assert axe_handle not in colours_in(2, "gridworld", [before, before], [RIGHT])


def test_regrowth_and_a_slip_are_marked():
    bare, grown = "A..../..W../..W.D/..W../..T..", "A.T../..W../..W.D/..W../..T.."
    assert LIGHT.good in colours_in(2, "gridworld", [bare, grown], [SHOOT])
    assert LIGHT.good not in colours_in(2, "gridworld", [grown, grown], [SHOOT])
    start, moved = "0 24 0 1 2 7 12", "1 24 0 1 2 7 12"
    assert LIGHT.orange in colours_in(0, "frozen-lake", [start, start, moved], [RIGHT, RIGHT])
    assert LIGHT.orange not in colours_in(0, "frozen-lake", [start, moved], [RIGHT])


def test_may_grow_is_written_in_its_cell_at_the_end_of_the_run():
    world = raccer.load_world("gridworld")
    boards = "....D/A.W../..W../..W../..T..", "A...D/..W../..W../..W../..T.."
    states = [world.read_state(board) for board in boards]
    for position, words in ((0.5, []), (1, ["may", "grow"])):
        with recording() as pen:
            draw_board_journey(
                pen, Grid(world, AREA), Journey(states, position, [UP], [2]), LIGHT.accent
            )
        assert pen.words == words
        assert all(Grid(world, AREA).cell(2).contains(at) for _, at in pen.texts)


def test_the_way_ahead_stays_drawn_when_a_path_plays_again():
    rest = "/..W../..W../..W../..T.."
    run = "gridworld", [f"A...D{rest}", f".A..D{rest}", f"..A.D{rest}"], [RIGHT, RIGHT]
    faint = LIGHT.tint(LIGHT.accent, AHEAD_STRENGTH)
    assert faint in colours_in(1, *run, position=0)
    assert LIGHT.accent not in colours_in(1, *run, position=0)
    assert LIGHT.accent in colours_in(1, *run)
