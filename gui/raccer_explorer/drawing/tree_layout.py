"""Which parts of a search tree are shown, and where.

The layout is made for the whole search so far, and earlier steps show a part of it, so no node
moves while a search plays. Each action of an open node has a row. Outcomes that are not opened
lie along that row like beads, and whatever is below them is folded into a count.
"""

import heapq
from collections.abc import Collection
from dataclasses import dataclass, field

from raccer.core.replay import Replay, improvements
from raccer.core.tree import ROOT

MAX_BEADS = 7


@dataclass
class Branch:
    """An edge that is shown."""

    edge: int
    depth: int
    """Of the node that it leaves."""
    row: float = 0.0
    spread: list[int] = field(default_factory=list)
    """Outcomes with rows of their own."""
    beads: list[int] = field(default_factory=list)
    folded: list[int] = field(default_factory=list)
    """Every outcome without a row, the beads included."""
    bead_row: float = 0.0


class TreeLayout:
    def __init__(
        self,
        whole: Replay,
        rows: int,
        opened: Collection[int] = (),
        closed: Collection[int] = (),
        selected: int | None = None,
    ) -> None:
        """Opens the largest subtrees that fit in `rows`, besides the user's own choices."""
        whole.seek(whole.last_step)
        self._tree, self._sizes = whole.tree, whole.descendants
        self.step = whole.step
        bests = [node for step, node in improvements(whole.tree) if step <= whole.step]
        ends = [ROOT, *bests, *opened, *(node for node in (whole.best, selected) if node)]
        self._pinned = {node for end in ends for node in self._tree.path(end)}
        self.open = {node for node in (ROOT, *opened) if self._sizes[node]}
        self._open_largest(rows, closed, set(self._tree.path(whole.best or ROOT)))
        self.branches: list[Branch] = []
        self.places: dict[int, tuple[int, float]] = {}
        """The depth and row of each node that has its own."""
        self.rows = 0
        self._place(ROOT, 0)
        self.depth = max((branch.depth for branch in self.branches), default=0) + 1

    def _children(self, node: int) -> range:
        if not self._sizes[node]:
            return range(0)
        edges, nodes = self._tree.node_edges[node], self._tree.edge_nodes
        return range(nodes[edges[0]].start, nodes[edges[-1]].stop)

    def _cost(self, node: int) -> int:
        tree = self._tree
        has_siblings = node != ROOT and len(tree.edge_nodes[tree.node_edge[node]]) > 1
        return len(tree.node_edges[node]) - 1 + has_siblings

    def _open_largest(self, rows: int, closed: Collection[int], favoured: set[int]) -> None:
        """The user's openings are extra, so that one click changes one place."""
        rows -= len(self._pinned) // 2
        waiting = [(False, 0, ROOT)]
        while waiting and rows > 0:
            *_, node = heapq.heappop(waiting)
            rows -= self._cost(node)
            if node in closed or not self._sizes[node]:
                continue
            self.open.add(node)
            for child in self._children(node):
                if self._sizes[child]:
                    heapq.heappush(waiting, (child not in favoured, -self._sizes[child], child))

    def _place(self, node: int, depth: int) -> float:
        tree, rows = self._tree, []
        for edge in tree.node_edges[node] if self._sizes[node] else ():
            branch = Branch(edge, depth)
            for child in tree.edge_nodes[edge]:
                has_row = child in self.open or child in self._pinned
                (branch.spread if has_row else branch.folded).append(child)
            if node not in self.open and not branch.spread:
                continue
            self.branches.append(branch)
            spanned = [self._place(child, depth + 1) for child in branch.spread]
            if branch.folded and node in self.open:
                weighty = sorted(
                    branch.folded, key=lambda n: (not tree.node_valid[n], -self._sizes[n])
                )
                branch.beads = sorted(weighty[:MAX_BEADS])
                branch.bead_row = self._new_row()
            branch.row = (spanned[0] + spanned[-1]) / 2 if spanned else branch.bead_row
            rows.append(branch.row)
        row = (rows[0] + rows[-1]) / 2 if rows else self._new_row()
        self.places[node] = depth, row
        return row

    def _new_row(self) -> float:
        self.rows += 1
        return self.rows - 0.5
