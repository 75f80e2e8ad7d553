"""What is known about a kind of environment, and how any environment is drawn."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from types import MappingProxyType
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from raccer.core.arrays import Floats
from raccer.core.goals import Endings
from raccer.core.rollouts import ENDED_UNNAMED, GOAL, TIME_LIMIT
from raccer.core.world import HiddenDraws, Inputs, Reading, State, World, WorldError
from raccer.worlds.gym.layers import LIBRARIES, Adapted, Env, package_of, takes
from raccer.worlds.gym.restoring import ByReplay, BySnapshot, ByTurns, Engine, Restorer, Unsaveable
from raccer.worlds.gym.runs import Run, Setup

Picture = NDArray[np.uint8]

FELL, FAILED, CRASHED = "fell", "failed", "crashed"
REACHING: Endings = MappingProxyType({GOAL: True, TIME_LIMIT: False})
STAYING_UP: Endings = MappingProxyType({TIME_LIMIT: True, FELL: False})
UNJUDGED: Endings = MappingProxyType({TIME_LIMIT: None})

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


class Adapter:
    """This one knows nothing. A subclass says what one library's environment adds.

    Names and pictures also serve a user's subclass of that environment. Its endings and its
    randomness may differ, so there they are used only if it `is_library`.
    """

    actions: tuple[str, ...] = ()
    """A name for each action or, where an action has several parts, for each part."""
    observations: tuple[str, ...] = ()
    endings: Endings = World.endings
    deterministic = False
    setback = ""
    hidden_draws: HiddenDraws = "unknown"
    survival = False
    samples_per_action, step_cost = 10, 1
    checked_episodes, checked_steps = 4, 24
    pool_size = 32
    """Environments that are kept for replaying in."""
    reuses = True
    """Whether an environment that has been played gives the episodes of a new one."""
    redraw: Callable[[Any, int], None] | None = None
    """Draws afresh, from a seed, what the unwrapped environment has hidden from the agent."""
    film_steps = 0
    """The last steps before a picture that must really be played, rather than restored."""
    readings_in_a_line = 12
    reads_core = False
    """Whether `readings` needs the environment to stand in the state."""
    has_distances = True
    """Whether the numbers of an observation are quantities, rather than codes."""
    subject = ""
    """Stands before the clauses of a change, where they have none."""

    def __init__(self, env: Env) -> None:
        self.core: Any = env.unwrapped
        self.is_library = package_of(type(self.core)) in LIBRARIES
        self.names_endings = self.is_library

    def prepare(self, env: Env) -> None:
        """Each environment, before its first reset."""

    def engine(self) -> Engine | None:
        return None

    def fast_restorer(self, setup: Setup, env: Env) -> Restorer | None:
        with suppress(Unsaveable):
            return BySnapshot(setup, env, self.engine())
        return None

    def restorers(self, setup: Setup, env: Env) -> Iterator[Restorer]:
        """The fastest first."""
        if (fast := self.fast_restorer(setup, env)) is not None:
            yield fast
        if self.reuses:
            yield ByReplay(setup, self.pool_size, reuses=True)
        yield ByReplay(setup, self.pool_size, reuses=False)
        yield ByTurns(setup)

    def summary(self, time_limit: int | None) -> tuple[str, ...]:
        return ()

    def ending(self, core: Any, reward: float) -> str:
        """Once the environment itself has terminated, with its own last reward."""
        return next((name for name in (GOAL, FELL) if name in self.endings), ENDED_UNNAMED)

    def clock(self, core: Any) -> tuple[float, float] | None:
        """The time gone and the time allowed, in an environment that keeps its own."""
        return None

    def setbacks(self, core: Any) -> int:
        return 0

    def essence(self, run: Run) -> bytes | None:
        """All that tells the present situation from another, if less than its snapshot does."""
        return None

    def widths(self, of_space: Floats) -> Floats:
        """The distance between the bounds of each number of an observation."""
        return of_space

    def inputs(self, plain: Inputs) -> Inputs:
        return plain

    def readings(self, core: Any, numbers: Floats) -> tuple[Reading, ...] | None:
        """None to show the observation's numbers by their names."""
        return None

    def clause(self, reading: Reading) -> str | None:
        return None

    def film(self, run: Run, state: State) -> None:
        """Play on to a state that is about to be drawn."""
        run.play_on(state)

    def rendered(self, core: Any) -> Picture | None:
        frame = _render(core, "rgb_array")
        if frame is None:
            return None
        if np.ndim(frame) != 3 or np.shape(frame)[2] < 3:
            raise TypeError(f"it gives the shape {np.shape(frame)}, and not (height, width, 3)")
        return np.array(np.asarray(frame)[..., :3], dtype=np.uint8, order="C")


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
