"""Beside the tree: a node in detail, or the present step within the algorithm."""

from PySide6.QtCore import QRectF, QTimer

from raccer.core.replay import Replay
from raccer.core.tree import ROOT
from raccer.reporting.metrics import METRICS
from raccer.reporting.wording import route
from raccer_explorer.controls import Canvas
from raccer_explorer.drawing.pen import RIGHT, Pen, text_width
from raccer_explorer.drawing.states import draw_journey
from raccer_explorer.state.inquiry import Inquiry
from raccer_explorer.state.narration import OUTLINES, Narration, narrate
from raccer_explorer.state.stage import Stage
from raccer_explorer.theme import SMALL

LINE = 17.0
GLANCE_MS = 120


def _take(area: QRectF, height: float) -> QRectF:
    """Cut a strip off the top."""
    strip = QRectF(area.x(), area.y(), area.width(), height)
    area.setTop(strip.bottom())
    return strip


class Inspector(Canvas):
    def __init__(self, stage: Stage, inquiry: Inquiry) -> None:
        super().__init__()
        self._stage, self._inquiry = stage, inquiry
        self.node: int | None = None
        self._soon = QTimer(self, singleShot=True, interval=GLANCE_MS)
        self._soon.timeout.connect(self.update)
        inquiry.playback.moved.connect(self._moved)
        inquiry.changed.connect(self.update)

    def _moved(self) -> None:
        """While the tree grows fast, the frames are left to it."""
        playback = self._inquiry.playback
        if playback.stepping or not playback.playing:
            self.update()
        elif not self._soon.isActive():
            self._soon.start()

    def show_node(self, node: int | None) -> None:
        self.node = node
        self.update()

    def draw(self, pen: Pen, area: QRectF) -> None:
        playback = self._inquiry.playback
        replay = playback.replay
        if replay is not None and self.node is not None and self.node < replay.nodes:
            self._draw_node(pen, area, replay, self.node, "This node")
        elif replay is not None and not playback.stepping and replay.best is not None:
            title = "The answer" if playback.at_end else "Best so far"
            self._draw_node(pen, area, replay, replay.best, title)
        else:
            self._draw_outline(pen, area, replay if playback.stepping else None)
            if replay is not None and playback.stepping:
                names = self._stage.world.action_names
                self._draw_narration(pen, area, narrate(replay, names, self._inquiry.target))

    def _draw_node(self, pen: Pen, area: QRectF, replay: Replay, node: int, title: str) -> None:
        tree, theme, world = replay.tree, pen.theme, self._stage.world
        heading = _take(area, LINE)
        pen.text(heading, title, theme.muted, SMALL, True)
        if tree.node_valid[node]:
            plays = f"plays {world.action_names[self._inquiry.target]}"
            pen.text(heading.adjusted(85, 0, 0, 0), plays, theme.good, SMALL, True, RIGHT)
        states = [tree.state(each) for each in tree.path(node)]
        board = _take(area, area.height() - 7 * LINE).adjusted(0, 4, 0, -4)
        draw_journey(pen, board, world, states, len(states) - 1, theme.method(tree.method))
        way = route(world.action_names, tree.actions(node)) or "The state you asked about"
        pen.paragraph(_take(area, 2 * LINE), way, None, SMALL, True)
        rows = [("Visits", str(replay.node_visits[node]))] if tree.method != "exact" else []
        if node != ROOT and node < len(replay.node_value):
            labels = (metric.field.capitalize() for metric in METRICS[-4:])
            rows += zip(labels, (f"{term:.3f}" for term in tree.terms(node)), strict=True)
        for name, value in rows:
            line, bold = _take(area, LINE), name == "Loss"
            pen.text(line, name, None if bold else theme.muted, SMALL, bold)
            pen.text(line, value, None, SMALL, bold, RIGHT)

    def _draw_outline(self, pen: Pen, area: QRectF, replay: Replay | None) -> None:
        theme, method = pen.theme, self._inquiry.method
        colour, exact = theme.method(method), method == "exact"
        until = (
            "until no bound is lower" if exact else f"{self._inquiry.settings.iterations:,} times"
        )
        pen.text(_take(area, LINE), f"Repeat {until}:", theme.muted, SMALL, True)
        for phase, text in enumerate(OUTLINES[method]):
            line, now = _take(area, LINE), replay is not None and replay.phase == phase
            if now:
                pen.box(line, theme.tint(colour), radius=4)
                pen.text(line.adjusted(3, 0, 0, 0), "▸", colour, SMALL)
            pen.text(line.adjusted(15, 0, 0, 0), text, colour if now else theme.muted, SMALL, now)
        pen.text(
            _take(area, LINE), "Return the valid path of least loss.", theme.muted, SMALL, True
        )
        _take(area, 5)
        if replay is None:
            hint = (
                "Pause or step to follow each phase with its numbers. Hover over a node to see it."
            )
            pen.paragraph(area.adjusted(0, 6, 0, 0), hint, theme.muted, SMALL)

    def _draw_narration(self, pen: Pen, area: QRectF, narration: Narration) -> None:
        table = [narration.header, *narration.rows] if narration.rows else []
        line = min(LINE, (area.height() - 40) / max(1, len(table)))
        room = QRectF(area.x(), area.y(), area.width(), area.height() - line * len(table) - 2)
        _take(area, pen.paragraph(room, narration.text, None, SMALL) + 2)
        size = SMALL if line >= 15 else 10
        widths = [
            max(text_width(cell, size, True) for cell in cells) + 2
            for cells in zip(*table, strict=True)
        ]
        spare = (area.width() - 6 - sum(widths)) / max(1, len(widths) - 1)
        for place, cells in enumerate(table):
            strip, lit = _take(area, line), place - 1 == narration.lit_row
            if lit:
                pen.box(strip, pen.theme.tint(pen.theme.good), radius=4)
            colour = None if place else pen.theme.muted
            pen.text(strip.adjusted(3, 0, 0, 0), cells[0], pen.theme.muted, size, lit)
            for column in range(1, len(cells)):
                right = 3 + sum(widths[: column + 1]) + spare * column
                cell = QRectF(strip.x(), strip.y(), right, line)
                pen.text(cell, cells[column], colour, size, lit, RIGHT)
