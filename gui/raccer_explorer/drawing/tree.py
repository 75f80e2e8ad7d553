"""The search tree at one step."""

from collections.abc import Sequence
from itertools import pairwise

from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QPainterPath

from raccer.core.replay import Replay
from raccer.core.tree import ROOT, Phase
from raccer_explorer.drawing.pen import RIGHT, Pen, text_width
from raccer_explorer.drawing.tree_layout import MAX_BEADS, Branch, TreeLayout

CHANCE_AT = 0.8
"""How far along a column an action's chance node lies."""
BEAD_GAP = 9.0
BEAD_ROOM = MAX_BEADS * BEAD_GAP + 24


def _link(path: QPainterPath, start: QPointF, end: QPointF) -> None:
    middle = start.x() + (end.x() - start.x()) * 0.35
    path.moveTo(start)
    path.cubicTo(
        QPointF(middle, start.y()), QPointF(start.x() + (middle - start.x()) * 0.6, end.y()), end
    )


class TreeDrawing:
    """One frame. `area` is where the whole layout lies, and `window` the part that can be seen."""

    def __init__(
        self,
        replay: Replay,
        layout: TreeLayout,
        area: QRectF,
        action_names: Sequence[str],
        window: QRectF | None = None,
        size: int = 11,
    ) -> None:
        self._replay, self._tree, self._names = replay, replay.tree, action_names
        self._window, self._size = window or area, size
        self._area = area.adjusted(12, size, -BEAD_ROOM, -4)
        self._column = self._area.width() / layout.depth
        self._row = self._area.height() / max(layout.rows, 1)
        self._small = min(size, max(size - 2, int(self._row)))
        """The type of minor labels: as large as the rows allow."""
        self._longest = max(action_names, key=text_width)
        self._initials_differ = len({name[:1] for name in action_names}) == len(action_names)
        self._radius = min(4.0, max(2.4, self._row * 0.42))
        self.nodes = {
            node: self._at(*place) for node, place in layout.places.items() if node < replay.nodes
        }
        """Where each node that is shown lies."""
        self._chances: dict[int, QPointF] = {}
        self._branches = [b for b in layout.branches if b.edge < len(replay.edge_visits)]
        self._bead_ends: dict[int, QPointF] = {}
        self._beads: set[int] = set()
        self._labelled: list[QRectF] = []
        for branch in self._branches:
            self._chances[branch.edge] = self._at(branch.depth + CHANCE_AT, branch.row)
            for place, bead in enumerate(branch.beads):
                spot = self._at(branch.depth + 1, branch.bead_row) + QPointF(place * BEAD_GAP, 0)
                self.nodes[bead] = self._bead_ends[branch.edge] = spot
            self._beads.update(branch.beads)

    def _at(self, depth: float, row: float) -> QPointF:
        return self._area.topLeft() + QPointF(depth * self._column, row * self._row)

    def node_near(self, point: QPointF) -> int | None:
        def distance(node: int) -> float:
            return (self.nodes[node] - point).manhattanLength()

        nearest = min(self.nodes, key=distance)
        return nearest if distance(nearest) <= 16 else None

    def draw(self, pen: Pen, marked: Sequence[int] = (), stepping: bool = False) -> None:
        """`marked` nodes get a ring. When stepping, the phase is lit and the rest recedes."""
        theme, replay = pen.theme, self._replay
        colour = theme.method(self._tree.method)
        best = self._tree.path(replay.best) if replay.best is not None else []
        best = [node for node in best if node in self.nodes]
        for branch in self._branches:
            self._draw_branch(pen, branch)
        self._draw_route(pen, best, colour, 2.6)
        for node in marked:
            self._draw_route(pen, self._tree.path(node), theme.muted, 1.6)
        for at in self._chances.values():
            pen.dot(at, self._radius * 0.55, theme.ink)
        for node, at in self.nodes.items():
            if self._window.contains(at):
                self._draw_node(pen, node, at, colour if node in best else None)
        for node in best[1:]:
            self._label_action(pen, self._tree.node_edge[node], colour, always=True)
        for branch in sorted(self._branches, key=lambda branch: branch.depth):
            if not any(node in best for node in branch.spread):
                self._label_action(pen, branch.edge, theme.muted)
        self._draw_counts(pen)
        if stepping and replay.iteration is not None:
            self._draw_step(pen, replay.iteration.path)
        for node in marked:
            if node in self.nodes:
                pen.dot(self.nodes[node], self._radius + 4.5, None, theme.ink, 1.6)

    def _draw_branch(self, pen: Pen, branch: Branch) -> None:
        path, chance = QPainterPath(), self._chances[branch.edge]
        _link(path, self.nodes[self._tree.edge_parent[branch.edge]], chance)
        for node in (*branch.spread, *branch.beads[:1]):
            _link(path, chance, self.nodes[node])
        if branch.beads:
            path.lineTo(self._bead_ends[branch.edge])
        # Little-visited actions fade.
        visits = self._replay.edge_visits[branch.edge] / self._replay.node_visits[ROOT]
        pen.curve(path, pen.theme.tint(pen.theme.muted, min(0.75, 0.3 + visits * 2)), 1)

    def _draw_route(self, pen: Pen, nodes: Sequence[int], colour: str, width: float) -> None:
        path = QPainterPath()
        for parent, node in pairwise(nodes):
            if node not in self.nodes or self._tree.node_edge[node] not in self._chances:
                break
            chance = self._chances[self._tree.node_edge[node]]
            _link(path, self.nodes[parent], chance)
            _link(path, chance, self.nodes[node])
        pen.curve(path, colour, width)

    def _draw_node(self, pen: Pen, node: int, at: QPointF, colour: str | None) -> None:
        theme, radius = pen.theme, self._radius
        if self._tree.node_valid[node]:
            pen.diamond(at, 8 if colour else radius + 1.4, theme.good)
        elif colour or node == ROOT:
            pen.dot(at, 5, theme.card, colour or theme.ink, 1.8)
        else:
            grown = self._replay.descendants[node]
            pen.dot(at, radius, theme.tint(theme.accent, 0.5) if grown else theme.card, theme.faint)

    def _claim(self, area: QRectF) -> bool:
        """Labels are placed most important first, and none may cover another."""
        if not self._window.contains(area) or any(map(area.intersects, self._labelled)):
            return False
        self._labelled.append(area)
        return True

    def _label_action(self, pen: Pen, edge: int, colour: str, always: bool = False) -> None:
        name, at = self._names[self._tree.edge_actions[edge][-1]], self._chances[edge]
        size = self._size if always else self._small
        # In narrow columns all names are cut, so that the short ones do not stand out.
        longest = name if always else self._longest
        if text_width(longest, size, always) > self._column * CHANCE_AT - 12:
            name = name[:1] if always or self._initials_differ else ""
        # A name lies on its own line, so that it cannot be taken for its neighbour's.
        width, height = text_width(name, size, always) + 1, size * 0.8
        area = QRectF(at.x() - width - 7, at.y() - height / 2, width, height)
        if name and (always or self._row >= height) and self._claim(area):
            pen.box(area.adjusted(-3, -0.5, 3, 0.5), pen.theme.card, radius=2)
            pen.text(area, name, colour, size, always, RIGHT)

    def _draw_counts(self, pen: Pen) -> None:
        sizes, counts = self._replay.descendants, []
        for branch in self._branches:
            hidden = sum(sizes[node] + 1 for node in branch.folded) - len(branch.beads)
            if hidden and branch.beads:
                counts.append((hidden, self._bead_ends[branch.edge]))
        size = self._small
        for hidden, at in sorted(counts, key=lambda count: -count[0]):
            text = f"+{hidden:,}"
            area = QRectF(at.x() + 7, at.y() - size * 0.4, text_width(text, size) + 1, size * 0.8)
            if self._claim(area):
                pen.text(area, text, pen.theme.muted, size)

    def _draw_step(self, pen: Pen, path: Sequence[int]) -> None:
        """The selected path, carried on past any fold, and the new nodes in a fan at its end."""
        theme, tree, replay = pen.theme, self._tree, self._replay
        pen.painter.setOpacity(0.62)
        pen.box(self._window, theme.card, radius=0)
        pen.painter.setOpacity(1)
        colour = theme.orange if replay.phase == Phase.BACK_UP else theme.ink
        shown = [node for node in path if node in self.nodes]
        at = self.nodes[shown[-1]]
        hidden = path[len(shown) :]
        room = self._window.right() - BEAD_ROOM - 70 - at.x()
        gap = max(4.0, min(60.0, room / (len(hidden) + 1)))
        for node in hidden:
            self._chances.setdefault(tree.node_edge[node], at + QPointF(gap * CHANCE_AT, 0))
            self.nodes[node] = at = at + QPointF(gap, 0)
        self._draw_route(pen, path, colour, 2.2)
        self._labelled = []
        for node in path:
            self._draw_node(pen, node, self.nodes[node], colour)
            if node != ROOT and (node in shown or gap > 45):
                self._label_action(pen, tree.node_edge[node], colour, always=True)
        edges = tree.node_edges[path[-1]]
        if replay.phase != Phase.SELECT and replay.descendants[path[-1]]:
            self._draw_fan(pen, at, edges)

    def _draw_fan(self, pen: Pen, at: QPointF, edges: range) -> None:
        theme, tree, pitch = pen.theme, self._tree, self._size + 4.0
        names = [self._names[tree.edge_actions[edge][-1]] for edge in edges]
        label = max(text_width(name, self._size) for name in names) + 8
        beads = min(MAX_BEADS, max(len(tree.edge_nodes[edge]) for edge in edges))
        panel = QRectF(
            0, 0, label + beads * BEAD_GAP + 24 + self._size * 3.6, pitch * len(edges) + 8
        )
        panel.moveCenter(QPointF(at.x() + 22 + panel.width() / 2, at.y()))
        if panel.right() > self._window.right():
            panel.moveRight(self._window.right() - 1)
            below = at.y() < self._window.center().y()
            panel.moveTop(at.y() + 12 if below else at.y() - 12 - panel.height())
        top = max(
            self._window.top() + 1, min(panel.top(), self._window.bottom() - panel.height() - 1)
        )
        panel.moveTop(top)
        nearest = QPointF(max(panel.left(), at.x()), min(max(at.y(), top), panel.bottom()))
        pen.line([at, nearest], theme.ink, 1.2, dashed=True)
        pen.box(panel, theme.card, theme.muted)
        for row, (edge, name) in enumerate(zip(edges, names, strict=True)):
            line = QRectF(panel.left() + 6, top + 4 + row * pitch, panel.width() - 12, pitch)
            pen.text(line, name, theme.muted, self._size)
            start = QPointF(line.left() + label, line.center().y())
            pen.dot(start, 2, theme.ink)
            for place, node in enumerate(tree.edge_nodes[edge][:MAX_BEADS], 1):
                self.nodes[node] = start + QPointF(place * BEAD_GAP, 0)
                self._draw_node(pen, node, self.nodes[node], None)
            if self._replay.phase != Phase.EXPAND:
                pen.text(line, f"{tree.edge_terms[edge].loss:.2f}", None, self._size, align=RIGHT)


def draw_legend(pen: Pen, area: QRectF, method: str, target: str, size: int = 11) -> None:
    theme = pen.theme
    entries = ("state", "chance", f"plays {target}", "best so far", "+12 folded states")
    widths = [text_width(entry, size) + 32 for entry in entries]
    scale = min(1.0, area.width() / (sum(widths) - 26))
    with pen.moved(QPointF(area.left(), area.center().y()), scale):
        spots = [QPointF(sum(widths[:place]) + 8, 0) for place in range(len(entries))]
        pen.dot(spots[0], 4, theme.card, theme.muted)
        pen.dot(spots[1], 2.2, theme.ink)
        pen.diamond(spots[2], 5.5, theme.good)
        pen.line([spots[3] - QPointF(8, 0), spots[3] + QPointF(5, 0)], theme.method(method), 2.6)
        spots[4] -= QPointF(18, 0)
        for entry, spot, width in zip(entries, spots, widths, strict=True):
            pen.text(QRectF(spot.x() + 10, -10, width - 28, 20), entry, theme.muted, size)
