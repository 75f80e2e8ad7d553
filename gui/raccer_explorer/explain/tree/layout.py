"""Where the parts of a search tree lie.

One path runs from left to right. Each of its steps has a column to itself, with a fan of
branches and the next board. Where the width does not suffice, steps shrink to beads on a string.
The layout is made for the whole search and earlier steps show a part of it, so nothing moves
while a subtree grows.
"""

import math
from collections.abc import Collection, Sequence
from itertools import groupby
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF, QSizeF

from raccer.whynot.tree import ROOT
from raccer_explorer.explain.tree.branches import Branch, Branches, Tip
from raccer_explorer.explain.tree.fan import LINE, TYPE, Fan, Needs, label_width, needs
from raccer_explorer.paint.pen import text_width

BEAD_PITCH = 9.0
LEAST_STRING = 50.0
LAST_FAN_SHARE = 0.27
"""Of the width: the most that the last node's branches may take from the path."""
LONGEST_HANGING_WEDGE = 44.0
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
        unfolded: Collection[int] = (),
        balanced: bool = True,
        largest_board: float = LARGEST_BOARD,
    ) -> None:
        """Lays out the tree around `path`, with boards of this `aspect`.

        The fans of the `unfolded` nodes come first, that of the path's last node included.
        """
        self._source, self.path, self.size = branches, list(path), size
        self._aspect, self._balanced, self._largest_board = aspect, balanced, largest_board
        self._last_fans = path[-1] in branches.below and (path[-1] in unfolded or len(path) == 1)
        self._needs: dict[int, Needs] = {}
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
        name, valid = self._source.world.action_names[tree.plays(node)], tree.node_valid[node]
        width = label_width(f"plays {name}", valid) + DIAMOND * valid
        if width <= min(self._board.width() + 24, self.size.width() * 0.24):
            return [f"plays {name}"], width
        return ["plays", name], max(label_width(name, valid), label_width("plays", valid) + DIAMOND)

    def _fan_width(self, step: int) -> float:
        onward = self.path[step + 1] if step + 1 < len(self.path) else None
        if step not in self._needs:
            self._needs[step] = needs(self._source, self.path[step], onward)
        return self._needs[step].width(QSizeF(0, 0) if onward is None else self._slot(onward))

    def _columns(self, wide: Collection[int]) -> list[tuple[list[int], bool, float]]:
        """Each column's steps, whether it is a fan, and its least width."""
        steps, columns = len(self.path) - 1, []
        for is_wide, run in groupby(range(steps), wide.__contains__):
            if is_wide:
                columns += [([step], True, self._fan_width(step)) for step in run]
            else:
                beads = list(run)
                width = max(self._least_string(beads), BEAD_PITCH * len(beads))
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

        def urgency(step: int) -> tuple[bool, bool, bool, float, int]:
            risk = 1 - source.chance(self.path[step + 1])
            distance = min((abs(step - other) for other in wide), default=0)
            return (
                self.path[step] in unfolded,
                step == 0,
                step == steps - 1,
                round(risk, 1),
                distance,
            )

        waiting = set(range(steps))
        if self._width(waiting) <= self.size.width():
            return waiting
        refusals = 0
        while waiting and refusals < 3:
            waiting.remove(step := max(waiting, key=urgency))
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
            self.branches += Fan(self._source, node, start, column)
            return start
        onward = self.path[step + 1]
        slot, caption = self._slot(onward), self._caption_height(onward)
        fan = Fan(self._source, node, start, column, onward, slot, caption, self._balanced)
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
            return source.name(source.tree.node_edge[node]), source.luck(node)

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
