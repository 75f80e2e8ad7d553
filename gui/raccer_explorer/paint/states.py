"""How a world's states are drawn: as a board, a picture or their readings."""

import math
from collections.abc import Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary, ref

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QImage, QPaintEngine, QPainter

from raccer.core.board import BoardWorld
from raccer.core.world import Reading, State, World
from raccer_explorer.paint.board import Grid, Journey, board_bitmap, draw_board, draw_board_journey
from raccer_explorer.paint.pen import CENTRE, SMALLEST_TYPE, Pen, fitted, inset, text_width
from raccer_explorer.paint.pictures import PICTURES
from raccer_explorer.paint.tables import CELL_GAP, Cell, Table, draw_table
from raccer_explorer.paint.theme import BODY, LARGE, SMALL

MAX_COLUMNS = 4
USUAL_NUMBER = "−0.00000"
"""Values get at least its room, so that the layout holds still while an episode plays."""


class Change(NamedTuple):
    name: str
    before: str
    after: str

    @property
    def changed(self) -> bool:
        return self.before != self.after


def compared(before: Sequence[Reading], after: Sequence[Reading]) -> list[Change]:
    """Every reading of `after`. One that `before` lacks counts as unchanged."""
    earlier = dict(before)
    return [Change(name, _typeset(earlier.get(name, text)), _typeset(text)) for name, text in after]


def _typeset(text: str) -> str:
    return "−" + text[1:] if text[:1] == "-" and text[1:2].isdigit() else text


def _line(size: int) -> int:
    return round(size * 1.35)


def _column_width(rows: Sequence[Change], size: int) -> float:
    values = max(text_width(text, size, True) for text in (USUAL_NUMBER, *(r.after for r in rows)))
    return max(text_width(row.name, size) for row in rows) + values + 2 * CELL_GAP


def readings_height(readings: Sequence[Reading], width: float) -> float:
    """At which all of them are drawn."""
    columns = int(width // _column_width(compared((), readings), SMALLEST_TYPE))
    return math.ceil(len(readings) / min(MAX_COLUMNS, max(1, columns))) * _line(SMALL)


def _draw_readings(
    pen: Pen, area: QRectF, rows: Sequence[Change], colour: str, largest: int = BODY
) -> None:
    """In the largest type that holds every row. Failing that, changed rows go first."""
    if not rows or area.height() < _line(SMALLEST_TYPE):
        return
    for size in range(largest, SMALLEST_TYPE - 1, -1):
        lines, width = int(area.height() // _line(size)), _column_width(rows, size)
        columns = min(MAX_COLUMNS, int((area.width() + 0.5) // width))
        if lines * columns >= len(rows):
            break
    shown, places = list(rows), lines * max(1, columns)
    if places < len(rows):
        counts = places > 1
        kept = sorted(range(len(rows)), key=lambda place: not rows[place].changed)
        shown = [rows[place] for place in sorted(kept[: places - counts])]
        shown += [Change(f"{len(rows) - len(shown)} more", "", "")] * counts
    count = math.ceil(len(shown) / lines)
    lines = math.ceil(len(shown) / count)
    earlier = max(text_width(f"{row.before} →", size) + CELL_GAP + 1 for row in shown)
    roomy = any(row.changed for row in shown) and count * (width + earlier) <= area.width()
    width = min(area.width() / count, width + earlier * roomy + size)
    block = QRectF(0, 0, width, lines * _line(size))
    block.moveCenter(area.center() - QPointF(width * (count - 1) / 2, 0))
    if not columns:
        _draw_values(pen, block, shown, colour)
        return
    cells: list[list[str | Cell]] = [
        [row.name, Cell(f"{row.before} →", "muted"), Cell(row.after, colour, bold=True)]
        if row.changed
        else [row.name, "", row.after]
        for row in shown
    ]
    for place in range(count):
        table = Table(cells[place * lines :][:lines], ruled=False).columns([1, 2][not roomy :])
        draw_table(pen, block.translated(place * width, 0), table, size, _line(size))


def _draw_values(pen: Pen, area: QRectF, rows: Sequence[Change], colour: str) -> None:
    """A thumbnail has no room for a table: a line for each value, named where that fits."""
    size = SMALLEST_TYPE
    named = all(text_width(f"{r.name} {r.after}", size, True) <= area.width() for r in rows)
    for place, row in enumerate(rows):
        strip = QRectF(area.x(), area.y() + place * _line(size), area.width(), _line(size))
        text = f"{row.name} {row.after}" if named else row.after or row.name
        pen.text(
            strip,
            text,
            pen.theme.named(colour if row.changed else "ink"),
            size,
            row.changed,
            CENTRE,
        )


CARD_ASPECT = 4 / 3
"""Of a state without a picture, and of a picture that has not loaded yet."""
PREFETCHED = 30
"""States ahead of the one on show."""

_aspects: WeakKeyDictionary[World, float] = WeakKeyDictionary()


class Presenter:
    """Shows a state as its picture or, if it has none, as its observation by name.

    On the window's thread it never calls the world. What has not loaded yet is drawn as a
    placeholder, or given as None. On any other thread, and with no window, it loads at once.
    """

    board: BoardWorld | None = None
    """The world, if its states are edited by placing pieces on cells."""

    def __init__(self, world: World) -> None:
        self.world = world

    def aspect(self, state: State) -> float:
        """Width over height of a state's picture."""
        if self.world not in _aspects and (rendering := PICTURES.get(self.world, state)):
            picture = rendering.picture
            _aspects[self.world] = picture.width() / picture.height() if picture else CARD_ASPECT
        return _aspects.get(self.world, CARD_ASPECT)

    def has_picture(self, state: State) -> bool | None:
        rendering = PICTURES.get(self.world, state)
        return None if rendering is None else rendering.picture is not None

    def readings(self, state: State) -> tuple[Reading, ...] | None:
        rendering = PICTURES.get(self.world, state)
        return None if rendering is None else rendering.readings

    def hides_readings(self, state: State) -> bool | None:
        """Whether the state is drawn as a picture, from which its numbers cannot be read."""
        return self.has_picture(state)

    def load(self, state: State) -> None:
        """For a job to call, so that the state is drawn with no placeholder first."""
        PICTURES.get(self.world, state)

    def draw(
        self,
        pen: Pen,
        area: QRectF,
        state: State,
        before: State | None = None,
        colour: str = "accent",
    ) -> None:
        """What differs from `before` is marked, in a colour that `Theme.named` takes."""
        rendering = PICTURES.get(self.world, state, pen.painter.device())
        if rendering is None:
            pen.box(fitted(area, _aspects.get(self.world, CARD_ASPECT)), pen.theme.cell)
        elif rendering.picture is not None:
            _draw_picture(pen, fitted(area, self.aspect(state)), rendering.picture)
        elif rendering.readings:
            frame = fitted(area, min(2.5, max(0.8, area.width() / max(1.0, area.height()))))
            pen.box(frame, pen.theme.cell)
            earlier = before and PICTURES.get(self.world, before, pen.painter.device())
            rows = compared(earlier.readings if earlier else (), rendering.readings)
            _draw_readings(pen, inset(frame, min(10, frame.width() / 16)), rows, colour, LARGE)
        else:
            frame = fitted(area, CARD_ASPECT)
            pen.box(frame, pen.theme.cell)
            words = rendering.fault or "No picture"
            pen.paragraph(inset(frame, 6), words, pen.theme.muted, SMALL, align=CENTRE)

    def draw_thumbnail(self, pen: Pen, area: QRectF, state: State) -> None:
        self.draw(pen, area, state)

    def draw_readings(self, pen: Pen, area: QRectF, state: State) -> None:
        if (rendering := PICTURES.get(self.world, state, pen.painter.device())) is not None:
            _draw_readings(pen, area, compared((), rendering.readings), "accent")

    def draw_journey(self, pen: Pen, area: QRectF, journey: Journey, colour: str) -> None:
        states = journey.states
        place = min(round(journey.position), len(states) - 1)
        ahead = range(place + 1, min(place + 1 + PREFETCHED, len(states)))
        PICTURES.prefetch(self.world, (states[later] for later in ahead))
        if PICTURES.get(self.world, states[place], pen.painter.device()) is None:
            # A frame that is a little late is better than a blank one.
            recent = range(place, max(-1, place - PREFETCHED), -1)
            place = next((p for p in recent if PICTURES.loaded(self.world, states[p])), place)
        self.draw(pen, area, states[place], states[0] if place else None, colour)


class BoardPresenter(Presenter):
    """A board of sprites, which needs no loading."""

    board: BoardWorld

    def __init__(self, world: BoardWorld) -> None:
        super().__init__(world)
        self.board = world

    def aspect(self, state: State) -> float:
        return self.board.columns / self.board.rows

    def has_picture(self, state: State) -> bool:
        return True

    def hides_readings(self, state: State) -> bool:
        return False

    def draw_thumbnail(self, pen: Pen, area: QRectF, state: State) -> None:
        """On screen it comes from a cache of bitmaps. In a vector file it stays shapes."""
        painter = pen.painter
        if painter.paintEngine().type() != QPaintEngine.Type.Raster:
            self.draw(pen, area, state)
            return
        to_device = painter.deviceTransform()
        pixels = to_device.mapRect(area)
        size, corner = pixels.size().toSize(), pixels.topLeft().toPoint()
        bitmap = board_bitmap(ref(self.board), state, size.width(), size.height(), pen.theme)
        # Whole pixels keep the bitmap sharp.
        painter.drawImage(to_device.inverted()[0].mapRect(QRectF(corner, size)), bitmap)

    def load(self, state: State) -> None:
        pass

    def draw(
        self,
        pen: Pen,
        area: QRectF,
        state: State,
        before: State | None = None,
        colour: str = "accent",
    ) -> None:
        draw_board(pen, grid := Grid(self.board, area), state)
        if before is not None and (changed := self.board.changed_cells(before, state)):
            pen.marks.add("outline")
            grid.outline(pen, sorted(changed), pen.theme.named(colour))

    def draw_journey(self, pen: Pen, area: QRectF, journey: Journey, colour: str) -> None:
        draw_board_journey(pen, Grid(self.board, area), journey, pen.theme.named(colour))


def presenter_of(world: World) -> Presenter:
    return BoardPresenter(world) if isinstance(world, BoardWorld) else Presenter(world)


def _draw_picture(pen: Pen, frame: QRectF, picture: QImage) -> None:
    # A painter that shrinks a picture by much drops its thin lines. A vector file keeps them all.
    device, engine = pen.painter.deviceTransform(), pen.painter.paintEngine()
    width = max(1, round(device.mapRect(frame).width()))
    if width < picture.width() and engine.type() == QPaintEngine.Type.Raster:
        picture = picture.scaledToWidth(width, Qt.TransformationMode.SmoothTransformation)
    pen.painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
    pen.painter.drawImage(frame, picture)
    pen.box(frame, line=pen.theme.border, radius=0)
