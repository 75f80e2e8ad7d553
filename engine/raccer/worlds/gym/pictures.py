"""How any environment is drawn: by its own `render`, from its text, or from its observation."""

import os
import re
from collections.abc import Iterator
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from raccer.core.world import WorldError
from raccer.worlds.gym.layers import Adapted, takes

Picture = NDArray[np.uint8]

MAX_BOARD_SIDE = 64
MAX_BOARD_LAYERS = 16
BOARD_PIXELS = 384
BOARD_COLOURS = np.array(
    [
        *((238, 240, 243), (0, 114, 178), (230, 159, 0), (0, 158, 115), (213, 94, 0)),
        *((204, 121, 167), (86, 180, 233), (240, 228, 66), (60, 64, 72)),
    ]
)
"""The first is for an empty cell. The others differ also to the colour-blind."""
GRID_COLOUR = 128
ANSI_COLOURS = ("gray", "red", "green", "orange", "blue", "magenta", "darkcyan", "darkgray")
LETTER_PIXELS = (14, 26)
MAX_TEXT = (100, 50)
"""The columns and the lines of a text that are drawn."""


def keep_pygame_off_screen() -> None:
    """Pictures are drawn from any thread, and SDL must leave Ctrl-C alone."""
    os.environ.setdefault("SDL_VIDEODRIVER", "offscreen")
    os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")


def render_modes(core: Any) -> tuple[str, ...]:
    described = core.metadata
    return tuple(described.get("render_modes") or described.get("render.modes") or ())


def _render(core: Any, mode: str) -> Any:
    if mode not in render_modes(core):
        return None
    keep_pygame_off_screen()
    core = core.inner if isinstance(core, Adapted) else core
    before, core.render_mode = getattr(core, "render_mode", None), mode
    try:
        return core.render(mode=mode) if takes(core.render, "mode") else core.render()
    except NotImplementedError:
        return None
    except (gymnasium.error.DependencyNotInstalled, ImportError) as error:
        raise WorldError(f"Its pictures need a package that is missing: {error}") from error
    finally:
        core.render_mode = before


def rgb_picture(core: Any) -> Picture | None:
    frame = _render(core, "rgb_array")
    if frame is None:
        return None
    if np.ndim(frame) != 3 or np.shape(frame)[2] < 3:
        raise TypeError(f"it gives the shape {np.shape(frame)}, and not (height, width, 3)")
    return np.array(np.asarray(frame)[..., :3], dtype=np.uint8, order="C")


def text_picture(core: Any) -> Picture | None:
    """What an environment renders as `ansi`, with each letter in a cell of its own."""
    from PIL import Image, ImageDraw, ImageFont

    text = _render(core, "ansi")
    text = text.getvalue() if hasattr(text, "getvalue") else text
    if not isinstance(text, str) or not text.strip():
        return None
    lines = [list(_coloured(line)) for line in text.expandtabs().strip("\n").splitlines()]
    lines = [line[: MAX_TEXT[0]] for line in lines[: MAX_TEXT[1]]]
    (width, height), columns = LETTER_PIXELS, max(map(len, lines))
    size = (width * (columns + 2), height * (len(lines) + 1))
    image = Image.new("RGB", size, "white")
    font: Any
    try:
        font = ImageFont.truetype("DejaVuSansMono.ttf", height - 4)
    except OSError:
        font = ImageFont.load_default(height - 6)
    pen = ImageDraw.Draw(image)
    for row, line in enumerate(lines):
        for column, (letter, ink, paper) in enumerate(line):
            left, top = width * (column + 1), height * (row + 0.5)
            pen.rectangle((left, top, left + width, top + height), paper)
            pen.text((left + width / 2, top + height / 2), letter, ink, font, anchor="mm")
    return np.asarray(image)


def _coloured(line: str) -> Iterator[tuple[str, str, str]]:
    """Each letter with its colour and its background. Often only these mark the agent."""
    ink, paper = "black", "white"
    for codes, letter in re.findall(r"\x1b\[([\d;]*)[A-Za-z]|(.)", line):
        if letter:
            yield letter, ink, paper
        for code in () if letter else codes.split(";"):
            if re.fullmatch("[34][0-7]", code):
                colour = ANSI_COLOURS[int(code[1])]
                ink, paper = (colour, paper) if code[0] == "3" else (ink, colour)
            elif not code.strip("0"):
                ink, paper = "black", "white"


def board_picture(space: spaces.Space[Any], row: NDArray[Any]) -> Picture | None:
    """An observation that is an image or a grid of cells. Of a Dict, its first such part."""
    if isinstance(space, spaces.Dict):
        seen: Any = spaces.unflatten(space, row)
        pictures = (board_picture(part, seen[key]) for key, part in space.spaces.items())
        return next((picture for picture in pictures if picture is not None), None)
    colours = _cell_colours(space, np.asarray(row))
    if colours is None:
        return None
    side = max(1, BOARD_PIXELS // max(colours.shape[:2]))
    picture = colours.round().astype(np.uint8).repeat(side, axis=0).repeat(side, axis=1)
    if max(colours.shape[:2]) <= MAX_BOARD_SIDE // 2:
        picture = np.pad(picture, ((0, 1), (0, 1), (0, 0)))
        picture[::side] = picture[:, ::side] = GRID_COLOUR
    return picture


def _cell_colours(space: spaces.Space[Any], cells: NDArray[Any]) -> NDArray[Any] | None:
    if cells.ndim not in (2, 3):
        return None
    cells = np.nan_to_num(np.atleast_3d(cells))
    if len(space.shape or ()) == 3 and cells.shape[0] < min(cells.shape[1:]):
        cells = cells.transpose(1, 2, 0)
    rows, columns, depth = cells.shape
    low, high = np.min(getattr(space, "low", 0)), np.max(getattr(space, "high", np.inf))
    is_image = (low, high) == (0, 255) and cells.dtype == np.uint8
    if min(rows, columns) < 3 or depth > MAX_BOARD_LAYERS:
        return None
    if depth == 3 and low == 0 and high in (1, 255):
        return np.asarray(np.clip(cells * (255 / high), 0, 255))
    if max(rows, columns) > MAX_BOARD_SIDE:
        return cells[..., -1:].repeat(3, axis=2) if is_image else None
    if depth == 1 and (cells.dtype.kind in "biu" or (low, high) != (0, 1)):
        if not np.array_equal(cells, cells.round()):
            return None
        kinds = cells[..., 0].astype(int)
        kinds = np.where(kinds, 1 + (kinds - (kinds > 0)) % (len(BOARD_COLOURS) - 1), 0)
        return BOARD_COLOURS[kinds]
    if cells.dtype.kind == "f" and (low, high) != (0, 1):
        return None
    # Each layer has a colour, as strong as its value, and the last lies on top.
    colours = np.tile(BOARD_COLOURS[0].astype(float), (rows, columns, 1))
    for layer in range(depth):
        colour = BOARD_COLOURS[1 + layer % (len(BOARD_COLOURS) - 1)]
        colours += np.clip(cells[..., layer, None], 0, 1) * (colour - colours)
    return colours
