"""Where the parts of a search tree lie.

One path runs from left to right. Each of its steps has a column to itself, with a fan of
branches and the next board. Where the width does not suffice, steps shrink to beads on a string.
Every line ends in a row that no other shares, and labels lie on the level part of their line,
so nothing can overlap. The layout is made for the whole search and earlier steps show a part of
it, so nothing moves while a subtree grows. Lengths are in units in which the type is TYPE high.
"""

import heapq
import math
from collections.abc import Collection, Iterator, Sequence
from itertools import count, groupby
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF, QSizeF

from raccer.whynot.tree import ROOT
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
NUMBERS = 62.0
"""The room for a mean loss and its visits."""
MOST_OUTCOMES = 3
MOST_ROWS = 60
LINES_TO_OPEN_GROUP = 12
"""The spare rows that a group of actions needs to open. Only a zoomed view has so many."""
AIR = 0.07
"""The share of the height that opened subtrees leave free."""
PATH_LIFT = 4.5
"""As LIFT, over the path's wider line."""


def label_width(label: str, bold: bool = False) -> float:
    return min(LONGEST_LABEL, text_width(label, TYPE, bold) + 1) if label else 0.0


class ColumnWidths(NamedTuple):
    """The least widths of a column."""

    before_board: float
    in_all: float

    def width(self, board: QSizeF) -> float:
        return max(self.in_all, self.before_board + board.width())


def _least_widths(
    branches: Branches, node: int, onward: int | None, numbered: bool
) -> ColumnWidths:
    """Of the column after `node`, whose path goes on to the node `onward`, if any."""
    tree = branches.tree
    longest = max(label_width(branches.name(edge), True) for edge in tree.node_edges[node])
    if onward is None:
        return ColumnWidths(0, BEND + longest + 5 + (NUMBERS if numbered else TAIL + 8))
    names = BEND + max(longest, NUMBERS * numbered) + 5
    if not branches.has_chance(edge := tree.node_edge[onward]):
        return ColumnWidths(names + 6, names + TAIL + 8)
    others = [other for other in tree.edge_nodes[edge] if other != onward]
    labels = [label_width(branch.label) + 4 for branch in branches.outcomes(others, 1)]
    ours = label_width(branches.outcome_label(onward)) + 10
    return ColumnWidths(names + ours, names + CHANCE_BEND + max([TAIL, *labels]))


class Fan:
    """The branches that leave one node of the path. Spare rows open the largest subtrees."""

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
        numbered: bool = False,
    ) -> None:
        """The path goes on to the node `onward`, whose `board` has a `caption` this high below.

        Actions keep their order, unless the path is to have as much above it as below: `balanced`.
        If it is `numbered`, branches end in their numbers, and none opens.
        """
        self._source, self._column, self._numbered = branches, column, numbered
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
        if not numbered:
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
        free = self._spare - sum(self._board_extent())
        top = source.actions(node, max(1, int(free // STACKED_ROW) - bool(others)), taken)
        action = next(branch for branch in top if taken in branch.edges)
        action.on_path, board_left = True, self._column.right() - self._board.width()
        least = _least_widths(source, node, onward, self._numbered).width(self._board)
        slack = self._column.right() - left - least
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
        right, tail = self._column.right(), NUMBERS if self._numbered else TAIL
        widths = [label_width(branch.label, branch.on_path) for branch in siblings]
        # A group's long label does not push out the ends of the single actions.
        singles = [w for b, w in zip(siblings, widths, strict=True) if len(b.edges) <= 1]
        aligned = max(singles, default=0.0) + 5
        if bend is None:
            bend = min(LONGEST_BEND * 0.7, BEND + max(0.0, right - left - aligned - 130) * 0.12)
        for branch, width in zip(siblings, widths, strict=True):
            branch.fork, branch.bend = left, left + bend
            reach = 5 + max(width, NUMBERS * (self._numbered and branch.on_path))
            end = branch.bend + max(aligned, reach)
            if end + tail > right:
                end = branch.bend + reach
            branch.stacked = end + tail > right and not branch.on_path
            if branch.stacked:
                branch.end.setX(branch.bend + 4)
                branch.label_area = QRectF(branch.bend, 0, min(width, right - branch.bend), LINE)
            else:
                branch.end.setX(end)
                branch.label_area = QRectF(end - 5 - width, 0, width, LINE)

    def _board_extent(self) -> tuple[float, float]:
        half, numbers = self._board.height() / 2 + 2, (PATH_LIFT + 2 * LINE) * self._numbered
        return max(half, LINE + PATH_LIFT), max(half + self._caption, numbers)

    def _extent(self, row: Branch) -> tuple[float, float]:
        """How far a row reaches above and below its line."""
        if row.tip is Tip.BOARD:
            return self._board_extent()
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
        if self._numbered and not branch.on_path:
            branch.numbers_area = QRectF(branch.end + QPointF(6, -LINE / 2), QSizeF(0, LINE))
            branch.numbers_area.setRight(self._column.right())
        elif self._numbered and branch.edges:
            corner = QPointF(branch.label_area.right() - NUMBERS, branch.end.y() + PATH_LIFT)
            branch.numbers_area = QRectF(corner, QSizeF(NUMBERS, 2 * LINE))


def _walk(branches: Sequence[Branch]) -> Iterator[Branch]:
    for branch in branches:
        yield branch
        yield from _walk(branch.children)


def _rows(branches: Sequence[Branch]) -> Iterator[Branch]:
    return (branch for branch in _walk(branches) if not branch.children)


BEAD_PITCH, NUMBERED_PITCH = 9.0, 32.0
NUMBERED_STRING_SHARE = 0.36
"""Of the width: the most that beads may take to make room for their numbers."""
LEAST_STRING = 50.0
LAST_FAN_SHARE = 0.27
"""Of the width: the most that the last node's branches may take from the path."""
LONGEST_HANGING_WEDGE = 48.0
BOARD_SHARES = (0.30, 0.27, 0.24, 0.21)
"""Of the height: the sides that are tried for a board, largest first."""
SHARE_BESIDE_BEADS = 0.25
"""Where not every step can have its board, the few that do may be larger."""
SMALLEST_BOARD, LARGEST_BOARD = 40.0, 150.0
CAPTION_GAP = 3.0
DIAMOND = 11.0


class Label(NamedTuple):
    text: str
    area: QRectF
    node: int
    """It shows once this node exists."""


class TreeLayout:
    def __init__(
        self,
        branches: Branches,
        path: Sequence[int],
        size: QSizeF,
        aspect: float,
        unfolded: Collection[int],
        balanced: bool,
        largest_board: float,
        numbered: bool,
    ) -> None:
        """Lays out the tree around `path`, with boards of this `aspect`.

        The fans of the `unfolded` nodes come first, that of the path's last node included.
        """
        self.world, self.path, self.size = branches.world, list(path), size
        self._source = branches
        self.numbered = numbered
        """Whether branches have room for their mean losses and visits."""
        self._aspect, self._balanced, self._largest_board = aspect, balanced, largest_board
        self._last_fans = path[-1] in branches.below and (path[-1] in unfolded or len(path) == 1)
        self._widths: dict[int, ColumnWidths] = {}
        self.branches: list[Branch] = []
        self.boards: dict[int, QRectF] = {}
        self.captions: dict[int, list[Label]] = {}
        self.labels: list[Label] = []
        for share in BOARD_SHARES:
            self._size_boards(share)
            if self._width(range(len(path) - 1)) <= size.width():
                break
        else:
            self._size_boards(SHARE_BESIDE_BEADS)
        self._place(self._wide_steps(unfolded))
        wedges = [branches.size(b.nodes) for b in self.branches if b.tip is Tip.WEDGE]
        self.largest_wedge = max(wedges, default=1)

    def _size_boards(self, share: float) -> None:
        side = min(self.size.height() * share, self.size.width() * share * 0.55)
        side = max(SMALLEST_BOARD, min(self._largest_board, side))
        stretch = math.sqrt(self._aspect)
        side = min(side, self.size.height() * 0.4 * stretch, self.size.width() * 0.24 / stretch)
        self._board = QSizeF(side * stretch, side / stretch)

    def _slot(self, node: int) -> QSizeF:
        """The room for a board. Those at the ends of the path are as wide as their captions."""
        width = self._board.width()
        if node in (ROOT, self.path[-1]):
            width = max(width, min(self._caption(node)[1], self.size.width() * 0.24))
        return QSizeF(width, self._board.height())

    def _caption(self, node: int) -> tuple[list[str], float]:
        """Its lines and its width. One that is much wider than the board breaks in two."""
        tree = self._source.tree
        name, valid = self._source.plays(node), tree.node_valid[node]
        width = label_width(f"plays {name}", valid) + DIAMOND * valid
        if width <= min(self._board.width() + 24, self.size.width() * 0.24):
            return [f"plays {name}"], width
        return ["plays", name], max(label_width(name, valid), label_width("plays", valid) + DIAMOND)

    def _fan_width(self, step: int) -> float:
        onward = self.path[step + 1] if step + 1 < len(self.path) else None
        if step not in self._widths:
            self._widths[step] = _least_widths(self._source, self.path[step], onward, self.numbered)
        return self._widths[step].width(QSizeF(0, 0) if onward is None else self._slot(onward))

    def _columns(self, wide: Collection[int]) -> list[tuple[list[int], bool, float]]:
        """Each column's steps, whether it is a fan, and its least width."""
        steps, columns = len(self.path) - 1, []
        for is_wide, run in groupby(range(steps), wide.__contains__):
            if is_wide:
                columns += [([step], True, self._fan_width(step)) for step in run]
            else:
                beads = list(run)
                numbers = min(NUMBERED_PITCH, self.size.width() * NUMBERED_STRING_SHARE / steps)
                pitch = max(BEAD_PITCH, numbers * self.numbered)
                width = max(self._least_string(beads), pitch * len(beads))
                board = self._slot(self.path[-1]).width() if beads[-1] + 1 == steps else 0
                columns.append((beads, False, width + board))
        if self._last_fans:
            width = min(self._fan_width(steps), self.size.width() * LAST_FAN_SHARE)
            columns.append(([steps], True, width))
        return columns

    def _least_string(self, steps: Sequence[int]) -> float:
        """Wide enough to list its actions."""
        names = {self._source.name(self._source.tree.node_edge[self.path[s + 1]]) for s in steps}
        repeats = " ×9" if len(steps) > 1 else ""
        return max(LEAST_STRING, *(label_width(name + repeats, True) + 5 for name in names))

    def _width(self, wide: Collection[int]) -> float:
        if len(wide) * self._board.width() > self.size.width():
            return math.inf
        return self._slot(ROOT).width() + sum(width for *_, width in self._columns(wide)) + 2

    def _wide_steps(self, unfolded: Collection[int]) -> set[int]:
        """After those asked for and the two ends come the riskiest, and then an even spread."""
        steps, source = len(self.path) - 1, self._source
        wide: set[int] = set()

        def priority(step: int) -> tuple[bool, bool, bool, float, int]:
            risk = 1 - source.chance(self.path[step + 1])
            distance = min((abs(step - other) for other in wide), default=0)
            is_unfolded = self.path[step] in unfolded
            return is_unfolded, step == 0, step == steps - 1, round(risk, 1), distance

        waiting = set(range(steps))
        if self._width(waiting) <= self.size.width():
            return waiting
        refusals = 0
        while waiting and refusals < 3:
            waiting.remove(step := max(waiting, key=priority))
            if self._width(wide | {step}) <= self.size.width():
                wide.add(step)
            else:
                refusals += 1
        return wide

    def _place(self, wide: Collection[int]) -> None:
        columns, slot = self._columns(wide), self._slot(ROOT)
        at = QPointF(1, (self.size.height() - LINE) / 2)
        at = self._add_board(ROOT, QRectF(at - QPointF(0, slot.height() / 2), slot))
        left = 1 + slot.width()
        spare = self.size.width() - 1 - left - sum(width for *_, width in columns)
        boarded = set()
        for steps, is_fan, _ in columns[:-1]:
            if not is_fan and spare >= self._board.width():
                spare -= self._board.width()
                boarded.add(steps[-1])
        # Strings of beads take the most of what is spare, and give up all that is lacking.
        weights = [
            (spare >= 0) if is_fan else max(1, len(steps) / 3) for steps, is_fan, _ in columns
        ]
        for (steps, is_fan, width), weight in zip(columns, weights, strict=True):
            width += spare * weight / (sum(weights) or 1)
            width += self._board.width() * (steps[-1] in boarded)
            column = QRectF(left, 0, width, self.size.height())
            if is_fan:
                at = self._add_fan(steps[0], at, column)
            else:
                ends_path = steps[-1] + 2 == len(self.path)
                at = self._add_string(steps, at, column, ends_path or steps[-1] in boarded)
            left += width

    def _caption_height(self, node: int) -> float:
        if node not in (ROOT, self.path[-1]):
            return 0.0
        return CAPTION_GAP + LINE * len(self._caption(node)[0])

    def _add_board(self, node: int, slot: QRectF) -> QPointF:
        """Returns the point that the path goes on from."""
        board = QRectF(QPointF(), self._board)
        board.moveCenter(slot.center())
        self.boards[node] = board
        if self._caption_height(node):
            first = QRectF(slot.x(), slot.bottom() + CAPTION_GAP, slot.width(), LINE)
            self.captions[node] = [
                Label(text, first.translated(0, LINE * place), node)
                for place, text in enumerate(self._caption(node)[0])
            ]
        return QPointF(board.right(), board.center().y())

    def _add_fan(self, step: int, start: QPointF, column: QRectF) -> QPointF:
        node = self.path[step]
        if step + 1 == len(self.path):
            self.branches += Fan(self._source, node, start, column, numbered=self.numbered)
            return start
        onward = self.path[step + 1]
        slot, caption = self._slot(onward), self._caption_height(onward)
        fan = Fan(
            self._source, node, start, column, onward, slot, caption, self._balanced, self.numbered
        )
        self.branches += fan
        assert fan.onward is not None
        return self._end_in_board(fan.onward, fan.onward.room)

    def _add_string(
        self, steps: Sequence[int], start: QPointF, column: QRectF, with_board: bool
    ) -> QPointF:
        """Each bead's other branches hang from it as one wedge. The actions are listed opposite."""
        tree, nodes = self._source.tree, [self.path[step + 1] for step in steps]
        slot = self._slot(nodes[-1]) if with_board else QSizeF(0, 0)
        length, y = column.width() - slot.width(), start.y()
        lowest = self.size.height() - slot.height() / 2 - self._caption_height(nodes[-1]) - 2
        y, pitch = min(y, lowest), length / len(nodes)
        listed_above = y >= self.size.height() * 0.42
        hang = min(LONGEST_HANGING_WEDGE, (self.size.height() - y if listed_above else y) - 8)
        for place, node in enumerate(nodes, 1):
            bead = Branch("", [node], [tree.node_edge[node]], Tip.BEAD, on_path=True)
            bead.start, bead.end = start, QPointF(column.left() + pitch * place, y)
            bead.bend, width = bead.end.x(), min(pitch - 2, 16.0)
            top = y + 5 if listed_above else y - 5 - hang
            bead.room = QRectF(bead.end.x() - (pitch + width) / 2, top, width, hang)
            # Of beads that stand close together, only every so many have numbers.
            if self.numbered and not place % (every := math.ceil(0.8 * NUMBERED_PITCH / pitch)):
                left = bead.end.x() - every * pitch
                bead.numbers_area = QRectF(left, top, every * pitch, hang)
            self.branches.append(bead)
            start = bead.end
        edge = y - 7 if listed_above else y + 7
        room = QRectF(column.left() + 2, 0, length - 4, edge)
        if not listed_above:
            room = QRectF(room.x(), edge, room.width(), self.size.height() - edge)
        self._list_actions(nodes, room, from_foot=listed_above)
        if not with_board:
            return start
        return self._end_in_board(bead, QRectF(start - QPointF(0, slot.height() / 2), slot))

    def _end_in_board(self, branch: Branch, slot: QRectF) -> QPointF:
        onward = self._add_board(branch.nodes[0], slot)
        branch.end = QPointF(self.boards[branch.nodes[0]].left(), onward.y())
        return onward

    def _list_actions(self, nodes: Sequence[int], room: QRectF, from_foot: bool) -> None:
        source, lines = self._source, list[tuple[str, int]]()

        def add(words: str, node: int, joint: str) -> None:
            joined = f"{lines[-1][0]}{joint}{words}" if lines else ""
            if joined and text_width(joined, TYPE, True) <= room.width():
                lines[-1] = joined, node
            else:
                lines.append((words, node))

        def step(node: int) -> tuple[str, str]:
            return source.name(source.tree.node_edge[node]), source.chance_words(node)

        for (name, luck), run in groupby(nodes, step):
            alike = list(run)
            add(name if len(alike) == 1 else f"{name} ×{len(alike)}", alike[-1], " → ")
            for word in f"({luck})".split() if luck else ():
                add(word, alike[-1], " ")
        most = max(1, int(room.height() // LINE))
        if len(lines) > most:
            lines[most - 1 :] = [("…", nodes[-1])]
        top = room.bottom() - LINE * len(lines) if from_foot else room.top()
        for place, (text, node) in enumerate(lines):
            area = QRectF(room.x(), top + place * LINE, room.width(), LINE)
            self.labels.append(Label(text, area, node))
