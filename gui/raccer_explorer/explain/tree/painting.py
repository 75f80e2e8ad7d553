"""The search tree at one step: one drawing for the window, figures and animations."""

import math
from collections.abc import Callable, Sequence
from statistics import fmean

from PySide6.QtCore import QPointF, QRectF, QSizeF

from raccer.core.world import State, World
from raccer.whynot.tree import ROOT, Replay, SearchTree, TreeKind, better_sibling
from raccer_explorer.explain.tree.branches import Branch, Branches, Tip, backed_up
from raccer_explorer.explain.tree.layout import (
    DIAMOND,
    LARGEST_BOARD,
    LINE,
    NUMBERS,
    TYPE,
    TreeLayout,
)
from raccer_explorer.paint.pen import CENTRE, LEFT, RIGHT, Pen, inset, text_width
from raccer_explorer.paint.states import presenter_of
from raccer_explorer.paint.theme import Theme, mixed

SHADES = 6
KEY_LINE = 15.0
_KEY_MARK, _KEY_GAP = 17.0, 9.0

KeyMark = Callable[[Pen, QPointF], None]


def shade(theme: Theme, colour: str, merit: float | None) -> str:
    """From grey for a merit of 0 towards `colour` for 1. None is a branch not yet evaluated."""
    level = round((merit or 0) * (SHADES - 1)) / (SHADES - 1)
    return mixed(theme.tint(colour, 0.72), theme.tint(theme.faint, 0.8), level)


def draw_chance(pen: Pen, at: QPointF) -> None:
    pen.dot(at, 2.8, pen.theme.ink, pen.theme.card, 0.8)


def draw_node(pen: Pen, at: QPointF, colour: str) -> None:
    pen.dot(at, 2.7, pen.theme.card, colour, 1.4)


def draw_answer(pen: Pen, at: QPointF) -> None:
    pen.diamond(at, 4.4, pen.theme.good)


def draw_cut(pen: Pen, at: QPointF) -> None:
    for slope in (QPointF(2.6, 2.6), QPointF(2.6, -2.6)):
        pen.line([at - slope, at + slope], pen.theme.bad, 1.3)


def draw_wedge(pen: Pen, apex: QPointF, base: QPointF, half: QPointF, colour: str) -> None:
    pen.polygon([apex, base + half, base - half], pen.theme.tint(colour, 0.5))


def draw_small_state(pen: Pen, frame: QRectF, world: World, state: State) -> None:
    presenter_of(world).draw_thumbnail(pen, inset(frame, 2), state)


class Key:
    """What the tree's marks mean. It wraps to the width that it is given."""

    def __init__(self, branches: Branches, width: float, selecting: bool, numbered: bool) -> None:
        world, tree, target = branches.world, branches.tree, branches.target_name
        self._method, is_uct = tree.method, tree.kind is TreeKind.UCT
        estimated = not (world.lists_outcomes or world.deterministic)
        chance = "chance (≈ partial sample)" if estimated else "chance"
        sizes: list[tuple[KeyMark, str]] = [
            (self._widths, "more visits" if is_uct else "more tries"),
            (self._shades, "lower loss" if is_uct else "lower bound"),
            (self._wedge, "folded nodes"),
        ]
        entries: list[tuple[KeyMark, str]] = [
            (self._best_path, "best"),
            *([(self._selected_path, "selected")] if selecting else []),
            *([(self._numbers, "mean loss (visits)")] if numbered else sizes),
            (self._node, "state" if is_uct else "sequence"),
            (draw_chance, chance) if is_uct else (draw_cut, "cut"),
            (draw_answer, f"plays {target}"),
        ]
        self._entries: list[tuple[KeyMark, str, QRectF]] = []
        x = y = 0.0
        for mark, words in entries:
            lead = 10 if mark in (self._node, draw_chance, draw_cut, draw_answer) else _KEY_MARK
            lead = 38 if mark == self._numbers else lead
            text = min(text_width(words, TYPE) + 1, width - lead - 3)
            if x and x + lead + 3 + text > width:
                x, y = 0.0, y + KEY_LINE
            self._entries.append((mark, words, QRectF(x + lead + 3, y, text, KEY_LINE)))
            x += lead + 3 + text + _KEY_GAP
        self.height = y + KEY_LINE

    def draw(self, pen: Pen, corner: QPointF) -> None:
        for mark, words, place in self._entries:
            area = place.translated(corner)
            mark(pen, QPointF(area.left() - 8, area.center().y()))
            pen.text(area, words, pen.theme.muted, TYPE)

    def _best_path(self, pen: Pen, at: QPointF) -> None:
        pen.line([at - QPointF(10, 0), at + QPointF(3, 0)], pen.theme.method(self._method), 3)

    def _selected_path(self, pen: Pen, at: QPointF) -> None:
        pen.line([at - QPointF(10, 0), at + QPointF(3, 0)], pen.theme.orange, 3)

    def _numbers(self, pen: Pen, at: QPointF) -> None:
        pen.text(
            QRectF(at.x() - 35, at.y() - LINE / 2, 40, LINE), "1.25 (3)", None, TYPE, align=RIGHT
        )

    def _widths(self, pen: Pen, at: QPointF) -> None:
        for left, width in ((-11, 1.0), (-6, 2.6), (-1, 5.0)):
            step = QRectF(at.x() + left, at.y() - width / 2, 5.5, width)
            pen.box(step, pen.theme.faint, radius=0)

    def _shades(self, pen: Pen, at: QPointF) -> None:
        for place in range(3):
            colour = shade(pen.theme, pen.theme.method(self._method), place / 2)
            pen.box(QRectF(at.x() - 11 + 5 * place, at.y() - 2.5, 5.5, 5), colour, radius=0)

    def _node(self, pen: Pen, at: QPointF) -> None:
        draw_node(pen, at, pen.theme.muted)

    def _wedge(self, pen: Pen, at: QPointF) -> None:
        colour = shade(pen.theme, pen.theme.method(self._method), 1)
        draw_wedge(pen, at - QPointF(12, 0), at + QPointF(4, 0), QPointF(0, 4.5), colour)


LEAST_SIZE = QSizeF(300, 130)
"""In the layout's units. A smaller area gets smaller type."""
WIDEST_PATH, WIDEST_BRANCH, THINNEST = 6.5, 4.2, 0.9
LONGEST_WEDGE = 96.0


def draw_tree(
    pen: Pen,
    area: QRectF,
    arranger: "Arranger",
    replay: Replay,
    size: float,
    stepping: bool = False,
) -> None:
    """The tree at `replay.step`, filling `area`, in type of this `size`.

    It is drawn around the best path so far or, when `stepping`, the iteration's selected path.
    """
    scale = scale_for(area.size(), size)
    room = area.size() / scale
    with pen.moved(area.topLeft(), scale):
        key = Key(arranger.branches, room.width(), stepping, shows_numbers(replay, stepping))
        room -= QSizeF(0, key.height + 3)
        key.draw(pen, QPointF(0, room.height() + 3))
        TreeDrawing(replay, arranger.layout(replay, room, stepping), stepping).draw(pen)


def scale_for(area: QSizeF, size: float) -> float:
    """From the layout's units to those of `area`."""
    fitting = min(area.width() / LEAST_SIZE.width(), area.height() / LEAST_SIZE.height())
    return max(0.05, min(size / TYPE, fitting))


def shows_numbers(replay: Replay, stepping: bool) -> bool:
    """Only UCT has visits and mean losses."""
    return stepping and replay.step > 0 and replay.tree.kind is TreeKind.UCT


class Arranger:
    """Chooses the path to draw a tree around, and keeps the layout for as long as it serves."""

    def __init__(self, world: World, tree: SearchTree, target: int | str) -> None:
        self.branches = Branches(world, tree, target)
        self.branches.catch_up()
        self._kept: tuple[object, TreeLayout] | None = None

    def layout(
        self,
        replay: Replay,
        size: QSizeF,
        stepping: bool = False,
        selected: int | None = None,
        settled: bool = True,
        largest_board: float = LARGEST_BOARD,
    ) -> TreeLayout:
        """Unless `settled`, a running search moves the branches only when it has grown by much."""
        branches, tree = self.branches, replay.tree
        best = tree.path(replay.best) if replay.best is not None else []
        unfolded: tuple[int, ...] = ()
        if selected is not None:
            path, unfolded = best if selected in best else tree.path(selected), (selected,)
        elif stepping and replay.iteration is not None:
            path = replay.iteration.path
            unfolded = tuple(path[-2:] if replay.expands else path[-2:-1])
        else:
            path = best
        outgrown = any(node not in branches.below for node in (*path[:-1], *unfolded))
        if settled or outgrown or len(tree.log) > 1.3 * branches.iterations:
            branches.catch_up()
        balanced = not unfolded or (selected is not None and path == best)
        if not path:
            path = self._path_ahead()
            unfolded = () if tree.node_valid[path[-1]] else (path[-1],)
        aspect = presenter_of(branches.world).aspect(tree.state(ROOT))
        numbered = selected is None and shows_numbers(replay, stepping)
        options = unfolded, balanced, largest_board, numbered
        key = path, size.toTuple(), aspect, options, branches.iterations
        kept = self._kept
        if kept is None or kept[0] != key:
            layout = TreeLayout(branches, path, size, aspect, *options)
            self._kept = kept = key, layout
        return kept[1]

    def _path_ahead(self) -> list[int]:
        """Before any answer: to the first that is to come, or else to the busiest first step."""
        branches, tree = self.branches, self.branches.tree
        known = tree.log[: branches.iterations]
        if known and known[-1].best is not None:
            return tree.path(next(done.best for done in known if done.best is not None))
        edges = tree.node_edges[ROOT] if ROOT in branches.below else ()
        children = [node for edge in edges for node in tree.edge_nodes[edge]]
        return [ROOT, branches.largest(children)] if children else [ROOT]


class TreeDrawing:
    """One frame, in the layout's units."""

    def __init__(self, replay: Replay, layout: TreeLayout, selecting: bool) -> None:
        """When `selecting`, the layout's path is one that the search or the user has chosen."""
        self._replay, self._tree, self.layout = replay, replay.tree, layout
        self._best = set(self._tree.path(replay.best)) if replay.best is not None else set()
        self._selecting = selecting
        self.branches = [branch for branch in layout.branches if branch.nodes[0] < replay.nodes]
        self.boards = {node: at for node, at in layout.boards.items() if node < replay.nodes}
        self._values = {branch: self._value(branch) for branch in self.branches}
        known = [value for value in self._values.values() if value is not None]
        self._worst = min(known, default=0)
        self._span = max(known, default=0) - self._worst

    def place_of(self, node: int) -> QPointF | None:
        """Where a node is drawn by itself, if it is."""
        if node in self.boards:
            return self.boards[node].center()
        alone = (b for b in self.branches if b.tip is not Tip.CHANCE and list(b.nodes) == [node])
        return next((branch.end for branch in alone), None)

    def nodes_at(self, point: QPointF) -> Sequence[int]:
        """Those of the board, label, wedge or node under a point."""
        for node, board in self.boards.items():
            if board.contains(point):
                return [node]
        for branch in self.branches:
            wedge = branch.tip is Tip.WEDGE and branch.room.contains(point)
            wedge = wedge and point.x() < branch.end.x() + self._wedge_length(branch) + 30
            near = (branch.end - point).manhattanLength() <= 8
            if near or wedge or branch.label_area.contains(point):
                on_path = [node for node in branch.nodes if node in self.layout.path]
                return on_path or branch.nodes
        return ()

    def draw(
        self,
        pen: Pen,
        marked: int | None = None,
        window: QRectF | None = None,
        carried: float = math.inf,
    ) -> None:
        """The `marked` node gets a ring. Only what lies in `window` needs to be drawn.

        Back up has `carried` its value past this many actions, counted from the leaf.
        """
        theme = pen.theme
        shown = [b for b in self.branches if window is None or self._reaches(b, window)]
        shown.sort(key=lambda branch: branch.on_path)
        colours = [self._colour(pen, branch) for branch in shown]
        for branch, colour in zip(shown, colours, strict=True):
            pen.curve(branch.curve, colour, self._width(branch))
        for branch, colour in zip(shown, colours, strict=True):
            self._draw_tip(pen, branch, colour)
            if branch.label:
                strong = branch.on_path and bool(branch.edges)
                ink = self._path_ink(pen, branch.nodes) if strong else theme.muted
                align = LEFT if branch.stacked else RIGHT
                pen.text(branch.label_area, branch.label, ink, TYPE, strong, align)
        for text, area, node in self.layout.labels:
            if node < self._replay.nodes:
                pen.text(area, text, self._path_ink(pen, [node]), TYPE, True, CENTRE)
        for node, frame in self.boards.items():
            if window is None or window.intersects(inset(frame, -2 * LINE)):
                self._draw_board(pen, node, frame)
        if self.layout.numbered:
            self._draw_numbers(pen, shown, carried)
        if marked in self.boards:
            pen.box(inset(self.boards[marked], -0.4), None, theme.ink, 4, 2)
        elif marked is not None:
            holders = [b for b in self.branches if marked in b.nodes and b.tip is not Tip.CHANCE]
            for branch in holders[-1:]:
                pen.dot(branch.end, 5.2, None, theme.ink, 1.3)

    def numbers(self, branch: Branch, carried: float = math.inf) -> list[tuple[str, str]]:
        """Its mean loss and visits. On the path, a second line says what happened to them."""
        replay = self._replay
        if branch.nodes[0] >= len(replay.node_value):
            return []
        if not branch.edges:
            return [(f"{-fmean(replay.node_value[node] for node in branch.nodes):z.2f}", "")]
        edge = max(branch.edges, key=replay.edge_value.__getitem__)
        visits, earlier = replay.edge_visits[edge], backed_up(replay)
        now = f"{-replay.edge_value[edge]:z.2f}", f"({visits:,})"
        if edge in earlier:
            before = f"{-earlier[edge]:z.2f}", f"({visits - 1:,})"
            return [before, now] if list(earlier).index(edge) + 1 <= carried else [before]
        explores = branch.on_path and better_sibling(replay, edge) is not None
        return [now, ("by", "bonus")] if explores else [now]

    def _draw_numbers(self, pen: Pen, shown: Sequence[Branch], carried: float) -> None:
        theme, changed = pen.theme, len(backed_up(self._replay))
        for branch in shown:
            if (area := branch.numbers_area) is None:
                continue
            wide = area.width() >= NUMBERS - 8 or not branch.on_path
            align = CENTRE if branch.tip is Tip.BEAD else RIGHT if branch.on_path else LEFT
            lines = [
                (text, place > 0)
                for place, pair in enumerate(self.numbers(branch, carried))
                for text in ([" ".join(pair).strip()] if wide else pair)
            ]
            for place, (text, is_new) in enumerate(lines[-max(1, int(area.height() // LINE)) :]):
                line = QRectF(area.x(), area.y() + place * LINE, area.width(), LINE)
                ink = theme.orange if is_new else theme.ink if branch.on_path else theme.muted
                arrow = "→" if is_new and changed and wide else ""
                pen.text(line, arrow + text, ink, TYPE, is_new, align)
        if carried < changed:
            self._draw_carried(pen, carried)

    def _draw_carried(self, pen: Pen, carried: float) -> None:
        """A state's loss, on its way to the action that leads to that state."""
        child, parent = self.layout.path[::-1][int(carried) : int(carried) + 2]
        start, end = self.place_of(child), self.place_of(parent)
        if start is not None and end is not None:
            text = f"← {-self._replay.node_value[child]:z.2f}"
            chip = QRectF(0, 0, text_width(text, TYPE + 1, True) + 10, LINE + 6)
            chip.moveCenter(start + (end - start) * (carried % 1))
            pen.box(chip, pen.theme.orange, pen.theme.card, chip.height() / 2)
            pen.text(chip, text, pen.theme.card, TYPE + 1, True, CENTRE)

    def is_cut(self, branch: Branch) -> bool:
        replay = self._replay
        return bool(branch.edges) and all(map(replay.is_cut, branch.edges))

    def folded(self, branch: Branch) -> int:
        """How many nodes a branch's wedge stands for at this step."""
        below = self._replay.descendants
        if branch.tip is Tip.BEAD:
            [node] = branch.nodes
            return below[self._tree.parent(node)] - below[node] - 1
        return sum(below[node] for node in branch.nodes) + len(branch.nodes)

    @staticmethod
    def _reaches(branch: Branch, window: QRectF) -> bool:
        extent = QRectF(branch.start, branch.end).normalized().united(branch.room)
        return window.intersects(inset(extent, -2 * LINE))

    def _value(self, branch: Branch) -> float | None:
        replay, tree = self._replay, self._tree
        if branch.nodes[0] >= len(replay.node_value):
            return None
        if not branch.edges:
            return max(replay.node_value[node] for node in branch.nodes)
        if tree.kind is TreeKind.UCT:
            return max(replay.edge_value[edge] for edge in branch.edges)
        least = min(tree.edge_bound[edge] for edge in branch.edges)
        answers = [tree.terms(node).loss for node in branch.nodes if tree.node_valid[node]]
        return None if math.isinf(least := min([least, *answers])) else -least

    def _path_ink(self, pen: Pen, nodes: Sequence[int]) -> str:
        if self._selecting:
            return pen.theme.orange
        on_best = not self._best.isdisjoint(nodes)
        return pen.theme.method(self._tree.method) if on_best else pen.theme.muted

    def _colour(self, pen: Pen, branch: Branch) -> str:
        if branch.on_path and self._selecting:
            return pen.theme.orange
        if not self._best.isdisjoint(branch.nodes):
            return pen.theme.method(self._tree.method)
        return self._shade(pen, branch)

    def _shade(self, pen: Pen, branch: Branch) -> str:
        value = self._values[branch]
        merit = None if value is None else (value - self._worst) / self._span if self._span else 1
        return shade(pen.theme, pen.theme.method(self._tree.method), merit)

    def _width(self, branch: Branch) -> float:
        """Against the search's last iteration, so that lines swell until then."""
        visits = self._replay.node_visits
        share = sum(visits[node] - 1 for node in branch.nodes) / max(1, len(self._tree.log))
        least, widest = (1.8, WIDEST_PATH) if branch.on_path else (THINNEST, WIDEST_BRANCH)
        return min(widest, round((least + WIDEST_PATH * math.sqrt(share)) * 8) / 8)

    def _swell(self, count: int) -> float:
        return float(min(1.0, count / max(12, self.layout.largest_wedge)) ** 0.45)

    def _wedge_length(self, branch: Branch) -> float:
        count = self.folded(branch)
        most = branch.room.width() - 7 - text_width("0" * len(f"{count:,}"), TYPE)
        full = min(LONGEST_WEDGE, branch.room.width() - 30)
        return min(most, 8 + (full - 8) * self._swell(count))

    def _draw_tip(self, pen: Pen, branch: Branch, colour: str) -> None:
        at, room = branch.end, branch.room
        wedged = branch.tip in (Tip.WEDGE, Tip.BEAD) and not self.layout.numbered
        count = self.folded(branch) if wedged else 0
        if branch.tip is Tip.WEDGE and count > max(1, len(branch.edges)):
            base = at + QPointF(self._wedge_length(branch), 0)
            half = QPointF(0, 1.5 + (room.height() / 2 - 1.5) * self._swell(count))
            draw_wedge(pen, at, base, half, self._shade(pen, branch))
            number = QRectF(base.x() + 3, at.y() - LINE / 2, room.right() - base.x() - 3, LINE)
            pen.text(number, f"{count:,}", pen.theme.muted, TYPE)
        elif branch.tip is Tip.BEAD and count:
            swell, down = 0.2 + 0.8 * self._swell(count), 1 if room.top() > at.y() else -1
            apex = QPointF(room.center().x(), at.y() + down * 3)
            # Beads that stand close together leave no room for a count.
            pitch = 2 * (at.x() - room.center().x())
            counted = text_width(f"{count:,}", TYPE) + 4 <= pitch and room.height() > 2 * LINE
            base = apex + QPointF(0, down * (room.height() - LINE * counted) * swell)
            half = QPointF(room.width() / 2 * swell, 0)
            draw_wedge(pen, apex, base, half, self._shade(pen, branch))
            if counted:
                number = QRectF(0, 0, pitch - 2, LINE)
                number.moveCenter(base + QPointF(0, down * (LINE / 2 + 1)))
                pen.text(number, f"{count:,}", pen.theme.muted, TYPE, align=CENTRE)
        at_board = branch.tip is not Tip.CHANCE and branch.nodes[0] in self.boards
        if at_board or branch.tip is Tip.GROUP:
            return
        if branch.tip is not Tip.CHANCE and any(self._tree.node_valid[n] for n in branch.nodes):
            draw_answer(pen, at)
        elif branch.tip is Tip.CHANCE or len(branch.nodes) > max(1, len(branch.edges)):
            draw_chance(pen, at)
        elif self.is_cut(branch):
            draw_cut(pen, at)
        else:
            draw_node(pen, at, colour)

    def _draw_board(self, pen: Pen, node: int, frame: QRectF) -> None:
        theme, tree = pen.theme, self._tree
        valid = tree.node_valid[node]
        ink = theme.good if valid else theme.ink if node == ROOT else self._path_ink(pen, [node])
        pen.box(frame, theme.card, radius=4)
        draw_small_state(pen, frame, self.layout.world, tree.state(node))
        pen.box(frame, None, ink, 4, 1.3)
        for place, (words, area, _) in enumerate(self.layout.captions.get(node, ())):
            if valid and not place:
                width = min(area.width() - DIAMOND, text_width(words, TYPE, True) + 1)
                area = QRectF(area.center().x() + (DIAMOND - width) / 2, area.y(), width, LINE)
                draw_answer(pen, QPointF(area.left() - 6, area.center().y()))
            pen.text(area, words, theme.good if valid else theme.muted, TYPE, valid, CENTRE)
