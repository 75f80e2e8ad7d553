"""What a participant sees. It looks the same whichever method made it."""

from functools import partial

from PySide6.QtCore import QRectF

from raccer.study.pack import TARGETS, Screen, state_of, study_world
from raccer_explorer.paint.decisions import Picture, Tile, draw_move
from raccer_explorer.paint.pen import Pen, draw_message, fitted
from raccer_explorer.paint.states import draw_state


def _draw_already(pen: Pen, area: QRectF, target: str) -> None:
    draw_message(pen, fitted(area, 1), "No change needed", f"It plays {target} here already.")


def screen_tiles(screen: Screen) -> list[Tile]:
    world, lesson = study_world(), screen.lesson
    if lesson is None:
        boards = [screen.board] if screen.board else []
        return [Tile("", partial(draw_state, world=world, state=state_of(b))) for b in boards]
    state, action = state_of(lesson.state), world.read_action(lesson.action)
    picture: Picture = partial(draw_move, world=world, state=state, action=action)
    tiles = [Tile(f"It plays {lesson.action}", picture)]
    for target, board in zip(TARGETS, lesson.counterfactuals, strict=True):
        if board is None:
            picture = partial(_draw_already, target=target)
        else:
            picture = partial(draw_state, world=world, state=state_of(board), since=[state])
        tiles.append(Tile(f"It would {target}", picture))
    return tiles
