"""Beside the tree: a node in detail, the present step, or else where the search has gone."""

from functools import partial

from PySide6.QtCore import QRectF, QTimer

from raccer.whynot.tree import Replay
from raccer_explorer.explain.inquiry import Inquiry
from raccer_explorer.explain.tree.narration import OUTLINES, describe, is_one_run, narrate, overview
from raccer_explorer.explain.tree.steps import Narration, draw_overview, draw_step
from raccer_explorer.paint.pen import Pen
from raccer_explorer.paint.states import aspect_of, draw_state, presenter_of
from raccer_explorer.shell.controls import Canvas
from raccer_explorer.shell.stage import Stage

GLANCE_MS = 120
LEAST_READINGS = 30
DESIGN_WIDTH, DESIGN_HEIGHT, MOST_ENLARGED = 270, 400, 1.2


class Inspector(Canvas):
    def __init__(self, stage: Stage, inquiry: Inquiry) -> None:
        super().__init__()
        self._stage, self._inquiry = stage, inquiry
        self.node: int | None = None
        self._soon = QTimer(self, singleShot=True, interval=GLANCE_MS)
        self._soon.timeout.connect(self.update)
        inquiry.playback.moved.connect(self._moved)

    def _moved(self) -> None:
        """While the tree grows fast, the frames are left to it."""
        playback = self._inquiry.playback
        if playback.readable or not playback.playing:
            self.update()
        elif not self._soon.isActive():
            self._soon.start()

    def show_node(self, node: int | None) -> None:
        self.node = node
        self.update()

    def narration(self) -> Narration | None:
        inquiry, world = self._inquiry, self._stage.world
        replay, weights = inquiry.playback.replay, inquiry.settings.weights
        if replay is None:
            return None
        if self.node is not None and self.node < replay.nodes:
            return describe(replay, world, self.node, weights)
        if inquiry.playback.stepping:
            return narrate(replay, world, inquiry.target, weights)
        return overview(replay, world)

    def draw(self, pen: Pen, area: QRectF) -> None:
        playback, told = self._inquiry.playback, self.narration()
        if told is None or (replay := playback.replay) is None:
            return
        scale = min(MOST_ENLARGED, area.width() / DESIGN_WIDTH, area.height() / DESIGN_HEIGHT)
        scale = max(1.0, scale)
        tree, inner = replay.tree, QRectF(0, 0, area.width() / scale, area.height() / scale)
        colour, outline = pen.theme.method(tree.method), OUTLINES[tree.kind]
        phase = replay.phase if playback.readable else None
        with pen.moved(area.topLeft(), scale):
            if told.node is None:
                draw_overview(pen, inner, told, outline, phase, colour)
            else:
                aspect = aspect_of(self._stage.world, tree.state(told.node))
                board = partial(self._draw_node, pen, replay, told.node, colour)
                rest = draw_step(pen, inner, told, outline, phase, colour, board, aspect)
                self._draw_readings(pen, rest.adjusted(5, 8, -5, 0), replay, told.node, colour)

    def _draw_readings(
        self, pen: Pen, area: QRectF, replay: Replay, node: int, colour: str
    ) -> None:
        """Pictures of nearby states look alike, so their numbers follow where there is room."""
        presenter, tree = presenter_of(self._stage.world), replay.tree
        pictured = presenter.board is None and presenter.has_picture(tree.state(node))
        if pictured and area.height() >= LEAST_READINGS:
            presenter.draw_readings(pen, area, tree.state(node), None, colour)

    def _draw_node(self, pen: Pen, replay: Replay, node: int, colour: str, area: QRectF) -> None:
        tree, world = replay.tree, self._stage.world
        presenter = presenter_of(world)
        if presenter.board is not None and is_one_run(tree, node):
            states = [tree.state(each) for each in tree.path(node)]
            presenter.draw_journey(pen, area, states, len(states) - 1, colour, tree.actions(node))
        else:
            draw_state(pen, area, world, tree.state(node), numbered=False)
