"""The growing search tree, its timeline, and the panel that explains each step."""

import math

from PySide6.QtCore import QEvent, QPointF, QRectF, QSizeF, Qt, QTimer, QVariantAnimation, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent, QWheelEvent

from raccer.whynot.tree import ROOT, Phase, Replay, improvements
from raccer_explorer.explain.terms import ExplainedCanvas
from raccer_explorer.explain.tree.branches import backed_up
from raccer_explorer.explain.tree.layout import BOARD_SHARES, LARGEST_BOARD
from raccer_explorer.explain.tree.narration import (
    Narration,
    describe,
    draw_narration,
    narrate,
    overview,
    progress_line,
)
from raccer_explorer.explain.tree.painting import (
    Arranger,
    Key,
    TreeDrawing,
    scale_for,
    shows_numbers,
)
from raccer_explorer.explain.tree.playback import Playback
from raccer_explorer.paint.pen import RIGHT, Pen
from raccer_explorer.paint.theme import SMALL
from raccer_explorer.shell.controls import fix_size, tip

MOST_ZOOM = 12.0
ZOOM_STEP = 1.4
SHORT_PATH = 6
SMALLEST_TYPE, LARGEST_TYPE = 11, 14
DRAG_PIXELS = 5
CARRY_SECONDS, LONGEST_CARRY_SECONDS = 0.6, 4.0
"""What Back up takes to pass one action, and the whole path."""
_KEY = Qt.Key


class TreeView(ExplainedCanvas):
    """Zooming lays the tree out in more room at the same size of type, so more of it opens."""

    looked_at = Signal(object)
    """The node under the pointer, else the selected one, else None."""
    carried = Signal(float)
    """How many actions Back up has passed on its way to the root."""

    def __init__(self, playback: Playback) -> None:
        super().__init__()
        self._playback = playback
        self.selected: int | None = None
        self.drawing: TreeDrawing | None = None
        self.zoom = 1.0
        self._arranger: Arranger | None = None
        self._hovered: int | None = None
        self._scale = 1.0
        self._window = QRectF()
        """The part of the layout that is on show."""
        self._press: QPointF | None = None
        self._dragged = False
        self._shown_step = self._followed_step = 0
        self._carried, self._carrying = math.inf, QVariantAnimation(self)
        self._carrying.setStartValue(0.0)
        self._carrying.valueChanged.connect(self._carry_to)
        self.setMouseTracking(True)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAccessibleName("Search tree. Arrows walk it, + and − zoom, and Escape returns.")
        self.setMinimumSize(200, 100)
        self._playback.replaced.connect(self._reset)
        self._playback.moved.connect(self._moved)
        self._reset()

    def _reset(self) -> None:
        replay, problem = self._playback.replay, self._playback.problem
        self._arranger = (
            Arranger(problem.world, replay.tree, problem.target) if replay and problem else None
        )
        self.drawing, self.zoom, self._window = None, 1.0, QRectF()
        self.select(None)

    def _moved(self) -> None:
        """A step takes the tree and the inspector back from the user's node."""
        replay = self._playback.replay
        step = replay.step if replay else 0
        if step != self._shown_step:
            is_gone = replay is None or (self.selected or ROOT) >= replay.nodes
            if (self.selected, self._hovered) != (None, None) and (
                self._playback.stepping or is_gone
            ):
                self.select(None)
            self._start_carrying(forwards=step == self._shown_step + 1)
        self._shown_step = step
        self.update()

    def _start_carrying(self, forwards: bool) -> None:
        """A step on to Back up changes its numbers one by one. A jump shows them all at once."""
        playback, animation = self._playback, self._carrying
        animation.stop()
        count = len(backed_up(playback.replay)) if playback.replay and playback.stepping else 0
        if not (count and forwards):
            self._carry_to(math.inf)
            return
        longest = 0.8 / playback.rate if playback.playing else LONGEST_CARRY_SECONDS
        animation.setEndValue(float(count))
        animation.setDuration(round(1000 * min(longest, CARRY_SECONDS * count)))
        animation.start()
        self._carry_to(0.0)

    def _carry_to(self, carried: float) -> None:
        if carried != self._carried:
            self._carried = carried
            self.carried.emit(carried)
            self.update()

    def fit(self) -> None:
        """Back to the whole tree."""
        self.select(None)
        self._zoom_by(0)

    def _arrange(self) -> TreeDrawing | None:
        playback, replay, arranger = self._playback, self._playback.replay, self._arranger
        if replay is None or arranger is None:
            return None
        seen, taller = self._window.size(), math.sqrt(self.zoom)
        # A long path needs its room lengthwise.
        wider = self.zoom if len(replay.tree.actions(replay.best or ROOT)) > SHORT_PATH else taller
        room = QSizeF(seen.width() * wider, seen.height() * taller)
        board = min(LARGEST_BOARD, seen.height() * BOARD_SHARES[0])
        settled = playback.finished or not playback.playing
        layout = arranger.layout(replay, room, playback.stepping, self.selected, settled, board)
        self._pan_to(self._window.topLeft(), room)
        self.drawing = TreeDrawing(replay, layout, self._selecting(replay))
        return self.drawing

    def _selecting(self, replay: Replay) -> bool:
        if self.selected is None:
            return self._playback.stepping and replay.step > 0
        return self.selected not in replay.tree.path(replay.best or ROOT)

    def draw(self, pen: Pen, area: QRectF) -> None:
        replay, problem = self._playback.replay, self._playback.problem
        if replay is None or problem is None or self._arranger is None:
            return
        size = min(LARGEST_TYPE, max(SMALLEST_TYPE, min(area.height() / 34, area.width() / 80)))
        self._scale = scale_for(area.size(), round(size))
        room, world, target = area.size() / self._scale, problem.world, problem.target
        numbered = self.selected is None and shows_numbers(replay, self._playback.stepping)
        key = Key(self._arranger.branches, room.width(), self._selecting(replay), numbered)
        self._window.setSize(room - QSizeF(0, key.height + 3))
        if (drawing := self._arrange()) is None:
            return
        marked = self.selected if self._hovered is None else self._hovered
        if marked is None and self._playback.stepping:
            marked = narrate(replay, world, target).node
            if replay.step != self._followed_step and marked is not None:
                self._bring_into_view(drawing, marked)
        self._followed_step = replay.step
        with pen.moved(area.topLeft(), self._scale):
            key.draw(pen, QPointF(0, self._window.height() + 3))
            pen.painter.translate(-self._window.topLeft())
            pen.painter.setClipRect(self._window)
            drawing.draw(pen, marked, self._window if self.zoom > 1 else None, self._carried)

    def place_of(self, node: int) -> QPointF | None:
        """In the widget's pixels, of a node that is drawn by itself."""
        at = self.drawing.place_of(node) if self.drawing else None
        if at is None:
            return None
        return (at - self._window.topLeft()) * self._scale * self.magnification

    def _in_layout(self, pixel: QPointF) -> QPointF:
        return pixel / (self._scale * self.magnification) + self._window.topLeft()

    def _node_at(self, pixel: QPointF) -> int | None:
        point = self._in_layout(pixel)
        if self.drawing is None or self._arranger is None or not self._window.contains(point):
            return None
        nodes = self.drawing.nodes_at(point)
        return self._arranger.branches.largest(nodes) if nodes else None

    def _pan_to(self, corner: QPointF, room: QSizeF | None = None) -> None:
        if room is None:
            room = self.drawing.layout.size if self.drawing else self._window.size()
        x = max(0.0, min(corner.x(), room.width() - self._window.width()))
        y = max(0.0, min(corner.y(), room.height() - self._window.height()))
        self._window.moveTopLeft(QPointF(x, y))

    def _zoom_by(self, factor: float, pixel: QPointF | None = None) -> None:
        """The board nearest to `pixel`, or else the selected node, stays where it is."""
        if self.drawing is None:
            return
        boards = self.drawing.boards
        point = self._window.center() if pixel is None else self._in_layout(pixel)
        anchor = min(boards, key=lambda node: abs(boards[node].center().x() - point.x()))
        if pixel is None and self.selected in boards:
            anchor = self.selected
        offset = boards[anchor].center() - self._window.topLeft()
        self.zoom = min(MOST_ZOOM, max(1.0, self.zoom * factor))
        if (drawing := self._arrange()) and (at := drawing.place_of(anchor)) is not None:
            self._pan_to(at - offset)
        self.update()

    def _hover(self, hovered: int | None) -> None:
        self._hovered = hovered
        shape = Qt.CursorShape
        self.setCursor(shape.ArrowCursor if hovered is None else shape.PointingHandCursor)
        self.looked_at.emit(self.selected if hovered is None else hovered)
        self.update()

    def select(self, node: int | None) -> None:
        """The tree is drawn around the way to this node, with its own branches open."""
        self.selected = node
        if node is not None and self.zoom > 1 and (drawing := self._arrange()):
            self._bring_into_view(drawing, node)
        self._hover(None)

    def _bring_into_view(self, drawing: TreeDrawing, node: int) -> None:
        at = drawing.place_of(node)
        if at is not None and not self._window.contains(at):
            self._pan_to(self._window.topLeft() + at - self._window.center())

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._press, self._dragged = event.position(), False

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._press is None:
            if (node := self._node_at(event.position())) != self._hovered:
                self._hover(node)
        elif self._dragged or (event.position() - self._press).manhattanLength() >= DRAG_PIXELS:
            shift = self._in_layout(self._press) - self._in_layout(event.position())
            self._press, self._dragged = event.position(), True
            self._pan_to(self._window.topLeft() + shift)
            self.update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self._press is not None and not self._dragged:
            self.select(self._node_at(event.position()))
        self._press = None

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if self.selected is None:
            self._zoom_by(0)

    def wheelEvent(self, event: QWheelEvent) -> None:
        self._zoom_by(ZOOM_STEP ** (event.angleDelta().y() / 120), event.position())

    def leaveEvent(self, event: QEvent) -> None:
        self._hover(None)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        replay, key = self._playback.replay, event.key()
        if key in (_KEY.Key_Plus, _KEY.Key_Equal, _KEY.Key_Minus):
            self._zoom_by(1 / ZOOM_STEP if key == _KEY.Key_Minus else ZOOM_STEP)
        elif key == _KEY.Key_Escape and (self.selected is not None or self.zoom > 1):
            self.fit()
        elif replay is not None and _KEY.Key_Left <= key <= _KEY.Key_Down:
            self.select(_walked(replay, self.selected, _KEY(key)))
        else:
            event.ignore()


def _walked(replay: Replay, node: int | None, key: Qt.Key) -> int:
    """Right goes along the best path where it can, and else to the child that was searched most."""
    tree = replay.tree
    if node is None:
        return ROOT
    if key == _KEY.Key_Right:
        best = tree.path(replay.best or ROOT)
        edges = tree.node_edges[node] if replay.descendants[node] else ()
        children = [child for edge in edges for child in tree.edge_nodes[edge]]
        return max(children, key=lambda c: (c in best, replay.descendants[c]), default=node)
    if node == ROOT:
        return ROOT
    if key == _KEY.Key_Left:
        return tree.parent(node)
    sibling = node + (1 if key == _KEY.Key_Down else -1)
    related = ROOT < sibling < replay.nodes and tree.parent(sibling) == tree.parent(node)
    return sibling if related else node


TIMELINE_HEIGHT = 20
LABEL_WIDTH = 196


class Timeline(ExplainedCanvas):
    def __init__(self, playback: Playback) -> None:
        super().__init__()
        self._playback = playback
        self._improvements: tuple[int, list[tuple[int, int]]] = (0, [])
        fix_size(self, height=TIMELINE_HEIGHT)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setAccessibleName("Timeline. Left and right step; with Shift, a whole iteration.")
        self.setToolTip(tip("Drag through the search. Each diamond is a better answer (B)."))
        playback.replaced.connect(self._forget)
        playback.moved.connect(self.update)

    def _forget(self) -> None:
        self._improvements = (0, [])

    def _track(self) -> QRectF:
        return self.area().adjusted(8, 0, -LABEL_WIDTH, 0)

    def draw(self, pen: Pen, area: QRectF) -> None:
        replay, track, theme = self._playback.replay, self._track(), pen.theme
        if replay is None or not (last := replay.last_step):
            return
        if self._improvements[0] != last:
            self._improvements = last, improvements(replay.tree)
        colour = theme.method(replay.tree.method)

        def place(step: int) -> QPointF:
            return QPointF(track.left() + track.width() * min(1.0, step / last), track.center().y())

        pen.line([place(0), place(last)], theme.border, 4)
        pen.line([place(0), place(replay.step)], theme.tint(colour, 0.55), 4)
        for step, _ in self._improvements[1]:
            pen.diamond(place(step), 5.5, theme.good)
        pen.dot(place(replay.step), 5.5, colour if self.hasFocus() else theme.card, colour, 2)
        label = QRectF(track.right() + 12, 0, LABEL_WIDTH - 12, area.height())
        pen.text(label, progress_line(replay), theme.muted, SMALL, align=RIGHT)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._playback.scrubbing = True
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        replay, track = self._playback.replay, self._track()
        if replay is not None and track.width() > 0:
            share = (self.point(event).x() - track.left()) / track.width()
            self._playback.seek(round(share * replay.last_step))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._playback.scrubbing = False
        self.mouseMoveEvent(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        whole = bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier)
        if event.key() in (Qt.Key.Key_Left, Qt.Key.Key_Right):
            self._playback.step(1 if event.key() == Qt.Key.Key_Right else -1, whole)
        elif event.key() == Qt.Key.Key_Home:
            self._playback.seek(0)
        elif event.key() == Qt.Key.Key_End:
            self._playback.skip_to_end()
        else:
            super().keyPressEvent(event)


GLANCE_MS = 120
DESIGN_WIDTH, DESIGN_HEIGHT, MOST_ENLARGED = 270, 400, 1.2


class Inspector(ExplainedCanvas):
    def __init__(self, playback: Playback) -> None:
        super().__init__()
        self._playback = playback
        self.node: int | None = None
        self._carried = math.inf
        self._soon = QTimer(self, singleShot=True, interval=GLANCE_MS)
        self._soon.timeout.connect(self.update)
        playback.moved.connect(self._moved)

    def _moved(self) -> None:
        """While the tree grows fast, the frames are left to it."""
        playback = self._playback
        if playback.readable or not playback.playing:
            self.update()
        elif not self._soon.isActive():
            self._soon.start()

    def show_node(self, node: int | None) -> None:
        self.node = node
        self.update()

    def show_carried(self, carried: float) -> None:
        self._carried = carried
        self.update()

    def narration(self) -> Narration | None:
        replay, problem = self._playback.replay, self._playback.problem
        if replay is None or problem is None:
            return None
        world, weights = problem.world, problem.settings.weights
        stepping, done = self._playback.stepping, replay.iteration
        selecting = shows_numbers(replay, stepping) and replay.phase == Phase.SELECT
        if selecting and done is not None and self.node in done.path[:-1]:
            return narrate(replay, world, problem.target, weights, self.node)
        if self.node is not None and self.node < replay.nodes:
            return describe(replay, world, problem.target, self.node, weights)
        if stepping:
            told = narrate(replay, world, problem.target, weights)
            if self._carried >= len(told.rows):
                return told
            passing = int(self._carried)
            waiting = [(name, "", before, "") for name, _, before, _ in told.rows[passing + 1 :]]
            return told._replace(rows=[*told.rows[: passing + 1], *waiting], lit_row=passing)
        return overview(replay, world)

    def draw(self, pen: Pen, area: QRectF) -> None:
        playback, told = self._playback, self.narration()
        if told is None or (replay := playback.replay) is None or playback.problem is None:
            return
        scale = min(MOST_ENLARGED, area.width() / DESIGN_WIDTH, area.height() / DESIGN_HEIGHT)
        scale, phase = max(1.0, scale), replay.phase if playback.readable else None
        with pen.moved(area.topLeft(), scale):
            inner = QRectF(QPointF(), area.size() / scale)
            draw_narration(pen, inner, playback.problem.world, replay.tree, told, phase)
