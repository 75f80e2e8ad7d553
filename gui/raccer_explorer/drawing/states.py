"""A state of any world: a board of sprites, the world's own picture, or its numbers."""

from collections.abc import Sequence
from functools import lru_cache

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QImage, QPaintEngine, QPainter

from raccer.core.board import BoardWorld
from raccer.core.world import State, World
from raccer_explorer.drawing.board import draw_board, draw_board_journey
from raccer_explorer.drawing.pen import CENTRE, RIGHT, Pen, fitted, inset, text_width
from raccer_explorer.theme import DARK, LIGHT, SMALL, Theme


def aspect_of(world: World, state: State) -> float:
    """Width over height of a state's drawing."""
    if isinstance(world, BoardWorld):
        return world.columns / world.rows
    picture = _picture(world, state)
    return picture.width() / picture.height() if picture else 1.0


def draw_state(
    pen: Pen,
    area: QRectF,
    world: World,
    state: State,
    since: Sequence[State] = (),
    colour: str | None = None,
    numbered: bool = True,
) -> None:
    """`since` holds the states that led here. What differs from its first is marked."""
    if isinstance(world, BoardWorld):
        draw_board(pen, area, world, state, since, colour)
    else:
        _draw_picture(pen, area, world, state, numbered)


def draw_journey(
    pen: Pen,
    area: QRectF,
    world: World,
    states: Sequence[State],
    position: float,
    colour: str,
    actions: Sequence[int] = (),
) -> None:
    """A run through `states`, `position` actions in. With its `actions`, events are marked."""
    if isinstance(world, BoardWorld):
        draw_board_journey(pen, area, world, states, position, colour, actions)
    else:
        _draw_picture(pen, area, world, states[min(round(position), len(states) - 1)])


@lru_cache(maxsize=48)
def _picture(world: World, state: State) -> QImage | None:
    pixels = world.picture(state)
    if pixels is None:
        return None
    height, width, _ = pixels.shape
    return QImage(pixels.tobytes(), width, height, 3 * width, QImage.Format.Format_RGB888).copy()


def _draw_picture(
    pen: Pen, area: QRectF, world: World, state: State, numbered: bool = True
) -> None:
    picture = _picture(world, state)
    frame = fitted(area, aspect_of(world, state))
    if picture is None:
        pen.box(frame, pen.theme.cell)
        names = world.field_names if len(world.field_names) == len(state) else [""] * len(state)
        pairs = zip(names, state, strict=True)
        text = ",  ".join(f"{name} {number:.4g}".strip() for name, number in pairs)
        pen.paragraph(inset(frame, 6), text[:400], size=SMALL, align=CENTRE)
        return
    # A painter that shrinks a picture by much drops its thin lines. A vector file keeps them all.
    device, engine = pen.painter.deviceTransform(), pen.painter.paintEngine()
    width = max(1, round(device.mapRect(frame).width()))
    if width < picture.width() and engine.type() == QPaintEngine.Type.Raster:
        picture = picture.scaledToWidth(width, Qt.TransformationMode.SmoothTransformation)
    pen.painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
    pen.painter.drawImage(frame, picture)
    if numbered and len(world.field_names) == len(state):
        look = LIGHT if picture.pixelColor(0, 0).lightness() > 127 else DARK
        _draw_numbers(pen, frame, world.field_names, state, look)
    pen.box(frame, line=pen.theme.border, radius=0)


def _draw_numbers(pen: Pen, frame: QRectF, names: Sequence[str], state: State, look: Theme) -> None:
    """In a corner, if they fit. States that differ only in speed have the same picture."""
    size = round(min(SMALL, max(9, frame.width() / 20)))
    line = size + 2
    width = max(text_width(f"{name}  −0.0000", size) for name in names)
    if width + 8 > frame.width() or line * len(names) > frame.height() * 0.42:
        return
    for place, (name, number) in enumerate(zip(names, state, strict=True)):
        strip = QRectF(frame.x() + 4, frame.y() + 2 + place * line, width, line)
        pen.text(strip, name, look.muted, size)
        text = f"{number:z.4f}" if abs(number) < 10 else f"{number:.4g}"
        pen.text(strip, text.replace("-", "−"), look.ink, size, align=RIGHT)
