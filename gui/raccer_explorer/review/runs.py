"""One run of an episode at a step: its picture, what was played, and the agent's scores."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from PySide6.QtCore import QEvent, QPointF, QRectF, Qt
from PySide6.QtGui import QKeyEvent, QMouseEvent
from PySide6.QtWidgets import QPushButton, QSizePolicy

from raccer.core.agent import softmax
from raccer.core.board import BoardWorld
from raccer.core.choices import Actions, Choices, Parts, action_text
from raccer.core.english import counted
from raccer.core.goals import Endings
from raccer.core.world import World
from raccer.text.events import events
from raccer.text.reviews import number
from raccer_explorer.paint.board import KEY_LINE, Journey, draw_key
from raccer_explorer.paint.pen import CENTRE, RIGHT, Pen, fitted, inset, text_width
from raccer_explorer.paint.pictures import PICTURES
from raccer_explorer.paint.states import presenter_of
from raccer_explorer.paint.theme import BODY, SMALL, TITLE
from raccer_explorer.review.model import Player
from raccer_explorer.review.scene import ReviewScene, Run, ending_colour, outcome_words
from raccer_explorer.review.timeline import share_of_range
from raccer_explorer.shell.controls import Canvas, Card, fix_size, row, tip

TILE_GAP, MOST_TILES = 3, 8
TRAIL_MOVES, TRAIL_STEPS = 14, 100
KEY_WIDTH, LEAST_KEYED_BOARD = 108, 80
READINGS_WIDTH, READING_HEIGHT = 112, 14
ARROWS: dict[int, str] = {
    Qt.Key.Key_Right: "right",
    Qt.Key.Key_Down: "down",
    Qt.Key.Key_Left: "left",
    Qt.Key.Key_Up: "up",
}


def draw_heading(pen: Pen, area: QRectF, size: int, title: str, run: Run, endings: Endings) -> None:
    """The title on the left, and how the run ends on the right."""
    outcome, colour = outcome_words(run.played, endings), ending_colour(run.played.ending, endings)
    width = min(text_width(outcome, size, True), area.width() * 0.68)
    pen.text(area.adjusted(0, 0, -width - 6, 0), title, None, size, True)
    right = area.adjusted(area.width() - width, 0, 0, 0)
    pen.text(right, outcome, getattr(pen.theme, colour), size, True, RIGHT)


def draw_run(
    pen: Pen, area: QRectF, world: World, run: Run, position: float, numbered: bool = False
) -> None:
    """A run that has ended stays on its last state."""
    if not run.states:
        frame = fitted(area, 4 / 3)
        pen.box(frame, pen.theme.cell)
        words = "No picture, as its world is not loaded."
        pen.paragraph(inset(frame, 8), words, pen.theme.muted, SMALL, align=CENTRE)
        return
    colour = pen.theme.accent if run.changes else pen.theme.muted
    presenter, position = presenter_of(world), min(position, run.steps)
    step = int(position)
    if (board := presenter.board) is not None:
        first = _trail_start(board, run, step)
        states, actions = run.states[first : step + 2], _marked_actions(board, run)[first:]
        picture, key = _beside_key(area, board)
        presenter.draw_journey(pen, picture, Journey(states, position - first, actions), colour)
        if key is not None:
            draw_key(pen, key, board, states[: step - first + 1], actions, colour)
        return
    last = run.states[-1]
    if numbered and presenter.readings(last) and (fault := PICTURES.faults.get(world)):
        area = area.adjusted(0, pen.paragraph(area, fault, pen.theme.muted, SMALL) + 4, 0, 0)
    count = len(presenter.readings(last) or ()) if numbered and presenter.has_picture(last) else 0
    spare = area.width() - fitted(area, presenter.aspect(last)).width() - 8
    width = min(max(spare, READINGS_WIDTH), 1.7 * READINGS_WIDTH)
    picture = fitted(area.adjusted(0, 0, -width - 8, 0), presenter.aspect(last))
    height = (count + 1) * READING_HEIGHT
    fits = count > 0 and height <= area.height() < 1.35 * picture.height()
    presenter.draw_journey(pen, picture if fits else area, Journey(run.states, step), colour)
    if fits:
        heading = QRectF(picture.right() + 8, area.center().y() - height / 2, width, READING_HEIGHT)
        pen.text(heading, "At this step", pen.theme.muted, SMALL - 1, align=CENTRE)
        table = heading.adjusted(0, READING_HEIGHT, 0, count * READING_HEIGHT)
        presenter.draw_readings(pen, table, run.states[step])


def _marked_actions(board: BoardWorld, run: Run) -> list[int]:
    """An action that ends the episode may change no piece, and is not one without effect."""
    actions = [action for action in run.actions if isinstance(action, int)]
    last = events(board, run.states[-2], actions[-1], run.states[-1])
    ends = run.played.ending != board.timeout and any(event.kind == "idle" for event in last)
    return actions[:-1] if ends else actions


def _beside_key(area: QRectF, board: BoardWorld) -> tuple[QRectF, QRectF | None]:
    """The board, and the key to its marks: on the right if there is room to spare, or below."""
    aspect = board.columns / board.rows
    whole = fitted(area, aspect)
    if whole.height() < LEAST_KEYED_BOARD:
        return area, None
    if area.width() - whole.width() >= KEY_WIDTH:
        whole.moveLeft(min(whole.left(), area.right() - KEY_WIDTH - whole.width()))
        return whole, QRectF(whole.right() + 5, whole.top() + 2, KEY_WIDTH - 5, whole.height())
    height = KEY_LINE * (1 if whole.width() >= 2.2 * KEY_WIDTH else 2)
    picture = fitted(area.adjusted(0, 0, 0, -height - 2), aspect)
    return picture, QRectF(
        picture.left(), picture.bottom() + 2, area.right() - picture.left(), height
    )


def _trail_start(board: BoardWorld, run: Run, step: int) -> int:
    """A trail shows only the latest moves, or a long wander would hide the board.

    Once a change has begun, the trail starts there, as the other run shows what came before.
    """
    moves, cell = 0, board.agent_cell(run.states[step])
    begun = [change.step for change in run.changes[:1] if change.step < step]
    earliest = max(0, step - TRAIL_STEPS, *begun)
    for first in range(step, earliest, -1):
        earlier = board.agent_cell(run.states[first - 1])
        moves, cell = moves + (earlier != cell), earlier
        if moves > TRAIL_MOVES:
            return first
    return earliest


def step_words(choices: Choices, run: Run, step: int, given: int = 0) -> str:
    """What was played at a step, and by whom."""
    if step >= run.steps:
        return (
            f"{'Over' if run.played.ending else 'Still going'} after {counted(run.steps, 'step')}"
        )
    if (change := run.change_at(step)) is not None:
        changed = "changed to " * isinstance(choices, Actions)
        return f"Step {step}: {changed}{choices.label(change.choice(choices))}"
    name = action_text(choices, run.actions[step]) if isinstance(choices, Actions) else "its action"
    if step < min([given, *(change.step for change in run.changes)]):
        return f"Step {step}: {name} was given"
    return f"Step {step}: it played {name}" if isinstance(choices, Actions) else f"Step {step}"


class Tile(NamedTuple):
    """An action with its score, or a part of the action with its value."""

    title: str
    text: str
    bar: tuple[float, float]
    """From 0 to 1."""
    choices: Sequence[int]
    """What a click plays, from its left to its right."""
    played: bool = False


def tiles_of(choices: Choices, run: Run, step: int) -> list[Tile]:
    """Of many actions, the played one and those with the highest scores."""
    if run.scores is None or step >= run.steps:
        return []
    scores, action = run.scores[step], run.actions[step]
    if isinstance(choices, Actions):
        ranked = sorted(range(len(scores)), key=lambda each: (each != action, -scores[each]))
        texts = [number(score) if math.isfinite(score) else "masked" for score in scores]
        shares = softmax(scores).tolist()
        return [
            Tile(choices.names[each], texts[each], (0, shares[each]), [each], each == action)
            for each in sorted(ranked[:MOST_TILES])
        ]
    assert isinstance(action, tuple)
    tiles = []
    for part, (name, value) in enumerate(zip(choices.parts[:MOST_TILES], action, strict=False)):
        if isinstance(choices, Parts):
            size = choices.sizes[part]
            bar = value / size, (value + 1) / size
            tiles.append(
                Tile(name, str(value), bar, [choices.choice(part, n) for n in range(size)])
            )
        else:
            share = float(share_of_range(choices, [action])[0, part])
            bar = min(share, 0.5), max(share, 0.5)
            tiles.append(Tile(name, number(value), bar, [2 * part + 2, 2 * part + 1]))
    return tiles


class RunCard(Card):
    def __init__(self, player: Player, is_changed: bool, extra: QPushButton | None = None) -> None:
        super().__init__(gap=3)
        self.player, self.is_changed = player, is_changed
        self.scene: ReviewScene | None = None
        self.title = self.message = self._scores_name = ""
        self._heading, self._words = Canvas(self._draw_heading), Canvas(self._draw_words)
        self.picture, self.scores = _Picture(self), _Scores(self)
        for canvas, height in ((self._heading, 20), (self._words, 22), (self.scores, 36)):
            fix_size(canvas, height=height)
        self.body.addWidget(self._heading)
        self.body.addWidget(self.picture, 1)
        self.body.addLayout(row((self._words, 1), *filter(None, [extra])))
        self.body.addWidget(self.scores)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Expanding)
        for canvas in (self.picture, self._words, self.scores):
            player.playhead.moved.connect(canvas.update)

    def show_scene(
        self, scene: ReviewScene | None, title: str, message: str, scores_name: str
    ) -> None:
        """`message` stands in for a run that the scene lacks."""
        self.scene, self.title, self.message, self._scores_name = scene, title, message, scores_name
        self.update()

    @property
    def run(self) -> Run | None:
        return self.scene and (self.scene.changed if self.is_changed else self.scene.happened)

    @property
    def words(self) -> str:
        if self.scene is None or self.run is None:
            return ""
        return step_words(self.scene.choices, self.run, self.player.step, self.scene.episode.given)

    def _draw_heading(self, pen: Pen, area: QRectF) -> None:
        if self.scene is None or self.run is None:
            pen.text(area, self.title, None, TITLE, True)
        else:
            draw_heading(pen, area, TITLE, self.title, self.run, self.scene.endings)

    def _draw_words(self, pen: Pen, area: QRectF) -> None:
        changed = bool(self.run and self.run.change_at(self.player.step))
        spare = area.width() - text_width(self.words, BODY, changed)
        if spare > text_width(self._scores_name, SMALL) + 8 and self.scores.tiles():
            pen.text(area, self._scores_name, pen.theme.muted, SMALL, align=RIGHT)
        pen.text(area, self.words, pen.theme.accent if changed else None, BODY, changed)


class _Picture(Canvas):
    def __init__(self, card: RunCard) -> None:
        super().__init__()
        self._card = card
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAccessibleName("The run. Arrows and digits take over.")

    def draw(self, pen: Pen, area: QRectF) -> None:
        card, position = self._card, self._card.player.playhead.position
        if card.scene is None or card.run is None:
            pen.paragraph(inset(area, 12), card.message, pen.theme.muted, align=CENTRE)
        else:
            draw_run(pen, inset(area, 2), card.scene.world, card.run, position, numbered=True)
        if self.hasFocus():
            pen.box(inset(area, 0.5), line=pen.theme.faint)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        scene, player = self._card.scene, self._card.player
        if scene is None or event.key() not in ARROWS:
            event.ignore()
            return
        board = presenter_of(scene.world).board
        names = board.moves if board else [name.casefold() for name in scene.choices.names]
        if ARROWS[event.key()] in names:
            player.take_over(names.index(ARROWS[event.key()]), afresh=not player.by_user)


class _Scores(Canvas):
    def __init__(self, card: RunCard) -> None:
        super().__init__()
        self._card = card
        self._lit: int | None = None
        self.setMouseTracking(True)

    def tiles(self) -> list[tuple[QRectF, Tile]]:
        card, area = self._card, self.area()
        if card.scene is None or card.run is None:
            return []
        tiles = tiles_of(card.scene.choices, card.run, card.player.step)
        needs = [max(36.0, text_width(tile.title, SMALL - 1, True)) + 8 for tile in tiles]
        if max(needs, default=0) * len(needs) <= area.width():
            needs = [1.0] * len(needs)
        placed, left, unit = [], area.left(), (area.width() + TILE_GAP) / (sum(needs) or 1)
        for tile, need in zip(tiles, needs, strict=True):
            placed.append((QRectF(left, area.top(), need * unit - TILE_GAP, area.height()), tile))
            left += need * unit
        return placed

    def places(self) -> dict[int, QRectF]:
        """Where a click makes each choice."""
        return {
            choice: QRectF(box.left() + place * width, box.top(), width, box.height())
            for box, tile in self.tiles()
            for width in [box.width() / len(tile.choices)]
            for place, choice in enumerate(tile.choices)
        }

    def draw(self, pen: Pen, area: QRectF) -> None:
        theme, card = pen.theme, self._card
        colour = theme.accent if card.run and card.run.change_at(card.player.step) else theme.ink
        for box, tile in self.tiles():
            pen.box(inset(box, 0.7), theme.cell, colour if tile.played else None, width=1.4)
            if self._lit in tile.choices:
                pen.box(inset(self.places()[self._lit or 0], 1.5), theme.tint(theme.accent, 0.25))
            line = QRectF(box.left() + 2, box.top() + 2, box.width() - 4, (box.height() - 8) / 2)
            pen.text(line, tile.title, None, SMALL - 1, tile.played, CENTRE)
            line.translate(0, line.height())
            pen.text(line, tile.text, theme.muted, SMALL - 1, align=CENTRE)
            left, right = (box.left() + 5 + (box.width() - 10) * share for share in tile.bar)
            if right - left >= 1:
                bar = QRectF(QPointF(left, box.bottom() - 6), QPointF(right, box.bottom() - 3))
                pen.box(bar, theme.muted, radius=1.5)

    def _choice_under(self, event: QMouseEvent) -> int | None:
        under = (c for c, box in self.places().items() if box.contains(self.point(event)))
        return next(under, None)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._lit, scene, hint = self._choice_under(event), self._card.scene, ""
        if self._lit is not None and scene is not None:
            hint = f"Click to take over at this step with {scene.choices.label(self._lit)}."
            if isinstance(scene.choices, Actions):
                hint = f"The agent's score, with its confidence as a bar. {hint}"
        self.setToolTip(tip(hint))
        self.setCursor(Qt.CursorShape.PointingHandCursor if hint else Qt.CursorShape.ArrowCursor)
        self.update()

    def leaveEvent(self, event: QEvent) -> None:
        self._lit = None
        self.update()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if (choice := self._choice_under(event)) is not None:
            self._card.player.take_over(choice, afresh=not self._card.is_changed)
