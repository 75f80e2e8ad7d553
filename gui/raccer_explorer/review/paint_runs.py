"""One run of an episode at a playhead, and the agent's scores there."""

import math
from collections.abc import Mapping, Sequence

from PySide6.QtCore import QRectF

from raccer.core.agent import softmax
from raccer.core.board import BoardWorld
from raccer.core.english import action_name
from raccer.core.rollouts import TIME_LIMIT
from raccer.core.world import State, World
from raccer.text.events import events
from raccer.text.reviews import number
from raccer_explorer.paint.board import KEY_LINE, draw_key
from raccer_explorer.paint.pen import CENTRE, RIGHT, Pen, fitted, inset, text_width
from raccer_explorer.paint.states import Presenter, presenter_of
from raccer_explorer.paint.theme import SMALL, Theme
from raccer_explorer.review.scene import Run, outcome_words

HEADING = 1.6
"""In units of the type's size."""
TILE_GAP = 3
MOST_TILES = 8
READING_HEIGHT = 14
TRAIL_MOVES, TRAIL_STEPS = 14, 100
KEY_WIDTH, LEAST_KEYED_BOARD = 108, 80


def ending_colour(theme: Theme, ending: str, endings: Mapping[str, bool | None]) -> str:
    return {True: theme.good, False: theme.bad, None: theme.muted}[endings.get(ending)]


def draw_heading(
    pen: Pen, area: QRectF, size: int, title: str, run: Run, endings: Mapping[str, bool | None]
) -> None:
    """The title on the left, and how the run ends on the right."""
    outcome = outcome_words(run, endings)
    width = min(text_width(outcome, size, True), area.width() * 0.68)
    pen.text(area.adjusted(0, 0, -width - 6, 0), title, None, size, True)
    right = area.adjusted(area.width() - width, 0, 0, 0)
    pen.text(right, outcome, ending_colour(pen.theme, run.ending, endings), size, True, RIGHT)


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
    if presenter.board is None:
        picture, table = _split(area, presenter, run.states[-1]) if numbered else (area, None)
        presenter.draw_journey(pen, picture, run.states, position, colour, numbered=False)
        if table is not None:
            presenter.draw_readings(pen, table, run.states[round(position)])
    else:
        board, step = presenter.board, int(position)
        first = _trail_start(board, run, step)
        states, actions = run.states[first : step + 2], _marked_actions(board, run)[first:]
        picture, key = _beside_key(area, board)
        presenter.draw_journey(pen, picture, states, position - first, colour, actions)
        if key is not None:
            draw_key(pen, key, board, states[: step - first + 1], actions, colour)


def _marked_actions(board: BoardWorld, run: Run) -> Sequence[int]:
    """An action that ends the episode may change no piece, and is not one without effect."""
    last = events(board, run.states[-2], run.actions[-1], run.states[-1])
    ends = run.ending != TIME_LIMIT and any(event.kind == "idle" for event in last)
    return run.actions[:-1] if ends else run.actions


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


def _split(area: QRectF, presenter: Presenter, state: State) -> tuple[QRectF, QRectF | None]:
    """The picture above its readings. Their values play no part, so it stays still as they run."""
    count = len(presenter.readings(state) or ())
    if not count or not presenter.has_picture(state):
        return area, None
    height = min(math.ceil(count / 2) * READING_HEIGHT, area.height() * 0.45)
    picture = fitted(area.adjusted(0, 0, 0, -height - 4), presenter.aspect(state))
    return picture, QRectF(area.left(), picture.bottom() + 4, area.width(), height)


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


def step_words(run: Run, step: int, action_names: Sequence[str], given: int = 0) -> str:
    """What was played at a step, and by whom."""
    if step >= run.steps:
        return f"Over after step {run.steps - 1}"
    name = action_name(action_names, run.actions[step])
    if run.is_changed(step):
        return f"Step {step}: changed to {name}"
    was_given = step < min([given, *(change.step for change in run.changes)])
    return f"Step {step}: {f'{name} was given' if was_given else f'it played {name}'}"


def score_tiles(
    area: QRectF, run: Run, step: int, action_names: Sequence[str]
) -> dict[int, QRectF]:
    """Where each action's tile lies. Of many actions, those with the highest scores have one."""
    if run.scores is None or step >= run.steps:
        return {}
    scores, played = run.scores[step], run.actions[step]
    ranked = sorted(range(len(scores)), key=lambda action: (action != played, -scores[action]))
    actions = sorted(ranked[:MOST_TILES])
    needs = [max(36.0, text_width(action_names[a], SMALL - 1, True)) + 8 for a in actions]
    if max(needs) * len(needs) <= area.width():
        needs = [1.0] * len(needs)
    tiles, left, unit = {}, area.left(), (area.width() + TILE_GAP) / sum(needs)
    for action, need in zip(actions, needs, strict=True):
        tiles[action] = QRectF(left, area.top(), need * unit - TILE_GAP, area.height())
        left += need * unit
    return tiles


def draw_scores(
    pen: Pen, area: QRectF, run: Run, step: int, action_names: Sequence[str], lit: int | None = None
) -> None:
    """Each action's score, above a bar for its share of the softmax. The played one is framed."""
    tiles, theme = score_tiles(area, run, step, action_names), pen.theme
    if run.scores is None or not tiles:
        return
    scores, shares = run.scores[step], softmax(run.scores[step])
    colour = theme.accent if run.is_changed(step) else theme.ink
    for action, tile in tiles.items():
        played, score = action == run.actions[step], float(scores[action])
        fill = theme.tint(theme.accent, 0.2) if action == lit else theme.cell
        pen.box(inset(tile, 0.7), fill, colour if played else None, width=1.4)
        line = QRectF(tile.left() + 2, tile.top() + 2, tile.width() - 4, (tile.height() - 8) / 2)
        pen.text(line, action_names[action], None, SMALL - 1, played, CENTRE)
        text = number(score) if math.isfinite(score) else "masked"
        pen.text(line.translated(0, line.height()), text, theme.muted, SMALL - 1, align=CENTRE)
        width = (tile.width() - 10) * float(shares[action])
        if width >= 1:
            pen.box(QRectF(tile.left() + 5, tile.bottom() - 6, width, 3), theme.muted, radius=1.5)
