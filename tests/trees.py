"""Search trees to draw, and a pen that records what is drawn where."""

from contextlib import contextmanager
from unittest import mock

import numpy as np
from PySide6.QtCore import QRectF
from PySide6.QtGui import QFontMetricsF, QImage, QPainter

import raccer
from raccer.api.explaining import answering
from raccer.core.world import Outcome
from raccer.whynot.problem import Problem
from raccer.whynot.tree import Replay, SearchTree
from raccer_explorer.explain.tree import painting
from raccer_explorer.explain.tree.painting import draw_tree
from raccer_explorer.paint import theme
from raccer_explorer.paint.pen import Pen


class Corridor(raccer.World):
    """Only the first action goes on. With `noise`, no outcome comes up twice."""

    name = "corridor"
    field_names = ("x", "y")

    def __init__(self, names, noise=0.0):
        self.action_names, self.noise, self.deterministic = tuple(names), noise, not noise

    def start(self, rng):
        return (0.0, 0.0)

    def checked(self, numbers):
        return tuple(numbers)

    def step(self, state, action, rng):
        x, y = state
        return Outcome((x + (action == 0), y + action + self.noise * rng.random()), -1.0, False)

    def agent(self, distance):
        """Plays the first action until it has come this far, and then the second."""

        def scores(seen):
            table = np.zeros((len(seen), len(self.action_names)))
            table[:, 0], table[:, 1] = 9, 18 * (seen[:, 0] >= distance)
            return table

        return raccer.load_agent(scores, self)


def searched(world, agent, state, target, method="raccer", **settings):
    """A Replay at its end, or None if the question needed no search."""
    problem, tree = Problem(world, agent, state, target, raccer.Settings(**settings)), None
    for progress in answering(problem, method, watched=True):
        tree = progress.detail if isinstance(progress.detail, SearchTree) else tree
    if tree is None:
        return None
    replay = Replay(tree)
    replay.seek(replay.last_step)
    return replay


class RecordingPen(Pen):
    """Keeps the place of each text's ink, and of each board, wedge and line."""

    def __init__(self, painter):
        super().__init__(painter, theme.LIGHT)
        self.texts, self.boards, self.wedges, self.curves = [], [], [], []
        self.bold_words = []

    @property
    def words(self):
        return [text for text, _ in self.texts]

    def _write(self, area, text, colour, size, bold, flags):
        metrics = QFontMetricsF(theme.font(size, bold))
        ink = metrics.boundingRect(area, flags, text)
        margin = (metrics.height() - size) / 2
        ink.adjust(0, margin, 0, -margin)
        self.bold_words += [text] * bold
        if text:
            self.texts.append((text, self.painter.transform().mapRect(ink)))

    def curve(self, path, colour, width=1, dashed=False):
        self.curves.append((self.painter.transform().map(path), colour, width))

    def note_board(self, frame, world, state):
        self.boards.append((state, self.painter.transform().mapRect(frame)))

    def note_wedge(self, apex, base, half, colour):
        extent = QRectF(apex - half, base + half).normalized()
        self.wedges.append(self.painter.transform().mapRect(extent))


@contextmanager
def recording():
    image = QImage(1, 1, QImage.Format.Format_RGB32)
    with (
        QPainter(image) as painter,
        mock.patch.object(painting, "draw_small_state", RecordingPen.note_board),
        mock.patch.object(painting, "draw_wedge", RecordingPen.note_wedge),
    ):
        yield RecordingPen(painter)


def drawn(world, replay, target, width=670, height=280, size=11, key=True, **options):
    draw_key = painting.Key.draw if key else mock.Mock()
    with recording() as pen, mock.patch.object(painting.Key, "draw", draw_key):
        arranger = painting.Arranger(world, replay.tree, target)
        draw_tree(pen, QRectF(0, 0, width, height), arranger, replay, size, **options)
    return pen
