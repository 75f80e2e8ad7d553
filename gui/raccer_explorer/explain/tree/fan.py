"""The branches that leave one node of the path, laid out in a column of their own.

Every line ends in a row that no other shares, and labels lie on the level part of their line,
so nothing can overlap. Spare rows go to opening the largest folded subtrees.
Lengths are in units in which the type is TYPE high.
"""

import heapq
from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF, QSizeF

from raccer_explorer.explain.tree.branches import Branch, Branches, Tip
from raccer_explorer.paint.pen import text_width

TYPE = 10
LINE = 12.0
"""The height of a label."""
LIFT = 2.6
"""From a line up to its label."""
HALF_WEDGE = 6.0
ROW = LINE + LIFT + HALF_WEDGE
STACKED_ROW = LINE + 2 * HALF_WEDGE
WIDEST_GAP = 26.0
WIDEST_HALF_WEDGE = 13.0
BEND, CHANCE_BEND, LONGEST_BEND = 22.0, 13.0, 84.0
LONGEST_LABEL = 128.0
TAIL = 46.0
"""The least room for a wedge and its count."""
MOST_OUTCOMES = 3
MOST_ROWS = 60
LINES_TO_OPEN_GROUP = 12
"""Spare rows: so many that actions which share a stub part only in a zoomed view."""
AIR = 0.07
"""The share of the height that opened subtrees leave free."""
PATH_LIFT = 4.5
"""As LIFT, over the path's wider line."""


def label_width(label: str, bold: bool = False) -> float:
    return min(LONGEST_LABEL, text_width(label, TYPE, bold) + 1) if label else 0.0


class Needs(NamedTuple):
    """The least widths of a column."""

    before_board: float
    in_all: float

    def width(self, board: QSizeF) -> float:
        return max(self.in_all, self.before_board + board.width())


def needs(branches: Branches, node: int, onward: int | None) -> Needs:
    """Of the column after `node`, whose path goes on to the node `onward`, if any."""
    tree = branches.tree
    names = BEND + max(label_width(branches.name(edge), True) for edge in tree.node_edges[node]) + 5
    if onward is None or not branches.has_chance(edge := tree.node_edge[onward]):
        return Needs(names + 6, names + TAIL + 8)
    others = [other for other in tree.edge_nodes[edge] if other != onward]
    labels = [label_width(branch.label) + 4 for branch in branches.outcomes(others, 1)]
    ours = label_width(branches.outcome_label(onward)) + 10
    return Needs(names + ours, names + CHANCE_BEND + max([TAIL, *labels]))


class Fan:
    def __init__(
        self,
        branches: Branches,
        node: int,
        start: QPointF,
        column: QRectF,
        onward: int | None = None,
        board: QSizeF | None = None,
        caption: float = 0.0,
        balanced: bool = False,
    ) -> None:
        """The path goes on to the node `onward`, whose `board` has a `caption` this high below.

        Actions keep their order, unless the path is to have as much above it as below: `balanced`.
        """
        self._source, self._column = branches, column
        self._board, self._caption = board or QSizeF(0, 0), caption
        self._spare = min(column.height(), MOST_ROWS * ROW)
        self.onward: Branch | None = None
        """The branch that ends in the next board."""
        if onward is None:
            self._top = branches.actions(node, max(1, int(self._spare // STACKED_ROW)))
            self._spread(self._top, column.left())
        else:
            self._top = self._around_path(node, onward, column.left())
        self._spare -= sum(self._height(row) for row in _rows(self._top))
        self._open_largest()
        if balanced and self.onward is not None:
            self._balance()
        self._place_rows(start.y())
        for branch in self._top:
            self._connect(branch, start)

    def __iter__(self) -> Iterator[Branch]:
        return _walk(self._top)

    def _around_path(self, node: int, onward: int, left: float) -> list[Branch]:
        source, taken = self._source, self._source.tree.node_edge[onward]
        others = [other for other in source.tree.edge_nodes[taken] if other != onward]
        free = self._spare - self._board.height() - self._caption - 4
        top = source.actions(node, max(1, int(free // STACKED_ROW) - bool(others)), taken)
        action = next(branch for branch in top if taken in branch.edges)
        action.on_path, board_left = True, self._column.right() - self._board.width()
        slack = self._column.right() - left - needs(source, node, onward).width(self._board)
        self._spread(top, left, min(LONGEST_BEND, BEND + max(0.0, slack) * 0.3))
        self.onward = action
        if source.has_chance(taken):
            self.onward = Branch(source.outcome_label(onward), [onward], on_path=True)
            lines = min(MOST_OUTCOMES, max(1, int(free // STACKED_ROW) - len(top) + 1))
            siblings = source.outcomes(others, lines)
            bend = CHANCE_BEND + min(36, max(0.0, slack) * 0.2)
            room = self._column.right() - action.end.x() - bend
            if any(label_width(branch.label) > room for branch in siblings):
                siblings = source.outcomes(others, 1)
            self._spread(siblings, action.end.x(), bend)
            action.tip, action.children = Tip.CHANCE, [self.onward, *siblings]
            width = label_width(self.onward.label)
            self.onward.bend = action.end.x()
            self.onward.label_area = QRectF(board_left - width - 4, 0, width, LINE)
        self.onward.tip = Tip.BOARD
        self.onward.end.setX(board_left)
        return top

    def _spread(self, siblings: Sequence[Branch], left: float, bend: float | None = None) -> None:
        """Give the branches from one point their places across the column."""
        right = self._column.right()
        widths = [label_width(branch.label, branch.on_path) for branch in siblings]
        # A group's long label does not push out the ends of the single actions.
        singles = [w for b, w in zip(siblings, widths, strict=True) if len(b.edges) <= 1]
        aligned = max(singles, default=0.0) + 5
        if bend is None:
            bend = min(LONGEST_BEND * 0.7, BEND + max(0.0, right - left - aligned - 130) * 0.12)
        for branch, width in zip(siblings, widths, strict=True):
            branch.fork, branch.bend = left, left + bend
            end = branch.bend + max(aligned, width + 5)
            if end + TAIL > right:
                end = branch.bend + width + 5
            branch.stacked = end + TAIL > right and not branch.on_path
            if branch.stacked:
                branch.end.setX(branch.bend + 4)
                branch.label_area = QRectF(branch.bend, 0, min(width, right - branch.bend), LINE)
            else:
                branch.end.setX(end)
                branch.label_area = QRectF(end - 5 - width, 0, width, LINE)

    def _extent(self, row: Branch) -> tuple[float, float]:
        """How far a row reaches above and below its line."""
        if row.tip is Tip.BOARD:
            half = self._board.height() / 2 + 2
            return max(half, LINE + PATH_LIFT), half + self._caption
        return (STACKED_ROW if row.stacked else ROW) - HALF_WEDGE, HALF_WEDGE

    def _height(self, row: Branch) -> float:
        return sum(self._extent(row))

    def _open_largest(self) -> None:
        source, order = self._source, count()

        def entry(branch: Branch) -> tuple[int, int, Branch]:
            return -source.size(branch.nodes), next(order), branch

        waiting = sorted(entry(row) for row in _rows(self._top) if row.tip is Tip.WEDGE)
        while waiting:
            *_, branch = heapq.heappop(waiting)
            if opened := self._opened(branch):
                branch.tip, branch.children = opened
                self._spare -= sum(map(self._height, branch.children)) - self._height(branch)
                for child in branch.children:
                    heapq.heappush(waiting, entry(child))

    def _opened(self, branch: Branch) -> tuple[Tip, list[Branch]] | None:
        """What a folded branch would show next, if that fits."""
        source, nodes = self._source, branch.nodes
        lines = int((self._spare - self._column.height() * AIR) // ROW) + 1
        room = self._column.right() - branch.end.x()
        if branch.stacked or room < BEND + TAIL + 20:
            return None
        if len(branch.edges) > 1:
            if lines < len(branch.edges) + LINES_TO_OPEN_GROUP:
                return None
            tip, children = Tip.GROUP, [source.action(edge) for edge in branch.edges]
        elif len(nodes) > 1:
            # An action opens into groups of outcomes, and a group only into all of its members.
            if lines < (2 if branch.edges else len(nodes) + 4):
                return None
            most = (2 if lines < 6 else MOST_OUTCOMES) if branch.edges else len(nodes)
            tip, children = Tip.CHANCE, source.outcomes(nodes, most, alike=bool(branch.edges))
        elif nodes[0] in source.below and lines >= min(3, len(source.tree.node_edges[nodes[0]])):
            tip, children = Tip.STATE, source.actions(nodes[0], lines)
        else:
            return None
        self._spread(children, branch.end.x())
        return None if any(child.stacked for child in children) else (tip, children)

    def _balance(self) -> None:
        [path] = [branch for branch in self._top if branch.on_path]
        sides = [branch for branch in self._top if not branch.on_path]
        heights = [sum(map(self._height, _rows([branch]))) for branch in sides]
        total = sum(heights) + sum(map(self._height, _rows(path.children[1:])))
        # A lone branch changes sides from step to step.
        depth = len(self._source.tree.actions(path.nodes[0]))
        natural = self._top.index(path) if len(sides) != 1 else depth % 2
        above = min(
            range(len(sides) + 1),
            key=lambda n: (abs(2 * sum(heights[:n]) - total) // ROW, abs(n - natural)),
        )
        self._top = [*sides[:above], path, *sides[above:]]

    def _place_rows(self, level: float) -> None:
        """The path stays as near to `level` as the rows on either side of it allow."""
        rows, column = list(_rows(self._top)), self._column
        if self.onward is None:
            total = sum(map(self._height, rows))
            gap = min(WIDEST_GAP, (column.height() - total) / len(rows))
            total += gap * len(rows)
            self._stack(
                rows, min(max(level - total / 2, column.top()), column.bottom() - total), gap
            )
            return
        place = rows.index(self.onward)
        above, below = rows[:place], rows[place + 1 :]
        up, down = self._extent(self.onward)
        over, under = sum(map(self._height, above)), sum(map(self._height, below))
        level = min(max(level, column.top() + over + up), column.bottom() - under - down)
        gap = min(WIDEST_GAP, (level - up - over - column.top()) / max(1, len(above)))
        self._stack(above, level - up - over - gap * len(above), gap)
        gap = min(WIDEST_GAP, (column.bottom() - level - down - under) / max(1, len(below)))
        self._stack(below, level + down, gap)
        self.onward.end.setY(level)
        corner = self.onward.end - QPointF(0, self._board.height() / 2)
        self.onward.room = QRectF(corner, self._board)

    def _stack(self, rows: Sequence[Branch], top: float, gap: float) -> None:
        for row in rows:
            row.end.setY(y := top + gap / 2 + self._extent(row)[0])
            half = HALF_WEDGE if row.stacked else min(WIDEST_HALF_WEDGE, HALF_WEDGE + gap / 2)
            row.room = QRectF(row.end.x(), y - half, self._column.right() - row.end.x(), 2 * half)
            top += self._height(row) + gap

    def _connect(self, branch: Branch, start: QPointF) -> None:
        """A fork lies midway between its rows, or on the path if it is part of it."""
        branch.start = start
        for child in branch.children:
            self._connect(child, branch.end)
        if children := branch.children:
            last = children[0 if branch.on_path else -1]
            branch.end.setY((children[0].end.y() + last.end.y()) / 2)
        lift = HALF_WEDGE if branch.stacked else PATH_LIFT if branch.on_path else LIFT
        branch.label_area.moveBottom(branch.end.y() - lift)


def _walk(branches: Sequence[Branch]) -> Iterator[Branch]:
    for branch in branches:
        yield branch
        yield from _walk(branch.children)


def _rows(branches: Sequence[Branch]) -> Iterator[Branch]:
    return (branch for branch in _walk(branches) if not branch.children)
