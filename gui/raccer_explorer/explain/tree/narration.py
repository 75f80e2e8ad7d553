"""Each step of a search in words, with its formula and its real numbers."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from PySide6.QtCore import QRectF

from raccer.core.english import counted
from raccer.core.world import World
from raccer.text.metrics import METRICS
from raccer.text.wording import route
from raccer.whynot.registry import described_method
from raccer.whynot.tree import (
    ROOT,
    Iteration,
    Phase,
    Replay,
    SearchTree,
    Terms,
    TreeKind,
    better_sibling,
)
from raccer_explorer.explain.tree.branches import (
    Branches,
    backed_up,
    bonus,
    ranked_by_uct,
)
from raccer_explorer.paint.board import Journey
from raccer_explorer.paint.pen import Pen, text_height, text_width
from raccer_explorer.paint.states import presenter_of
from raccer_explorer.paint.tables import LONGEST_UNBROKEN, Cell, Table, draw_table
from raccer_explorer.paint.theme import BODY, SMALL

TIGHTEST_ROW, LOOSEST_ROW = 14.0, 24.0
OUTLINE_WIDTH, LEAST_READINGS = 92.0, 38.0
LEAST_PICTURE, LARGEST_PICTURE = 76.0, 230.0
HINT = "Point at a node to see it, click to open it, and scroll to zoom."
TEXT_AND_TABLE = 182.0
"""The height kept under the board, the same in every phase so that the board stays put."""


class PhaseWords(NamedTuple):
    name: str
    detail: str


class Narration(NamedTuple):
    text: str
    formula: str = ""
    header: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()
    lit_row: int | None = None
    node: int | None = None
    """The node that it is about."""
    caption: str = ""
    facts: Sequence[str] = ()
    """What stands beside the board in place of the algorithm."""


def draw_narration(
    pen: Pen, area: QRectF, world: World, tree: SearchTree, narration: Narration, phase: int | None
) -> None:
    """Under the node that it is about, or else under the whole algorithm. `phase` is lit."""
    area, muted, colour = QRectF(area), pen.theme.muted, described_method(tree.method).colour
    outline = OUTLINES[tree.kind]
    if narration.node is None:
        pen.text(_take(area, 22), "Each iteration", None, BODY, True)
        lines = _take(area, min(LOOSEST_ROW + 2, area.height() / 12) * len(outline))
        _draw_outline(pen, lines, outline, phase, colour, detailed=True)
        _take(area, 8)
        _draw_arithmetic(pen, area, narration, colour)
        hint = text_height(HINT, area.width(), SMALL)
        if narration.rows and area.height() >= hint + 4:
            pen.paragraph(area.adjusted(0, area.height() - hint, 0, 0), HINT, muted, SMALL)
        return
    beside = _draw_board(pen, area, world, tree, narration.node)
    if not narration.facts:
        _draw_outline(pen, beside, outline, phase, colour, detailed=False)
    for fact in narration.facts:
        if beside.height() >= 14:
            _take(beside, pen.paragraph(beside, fact, muted, SMALL) + 3)
    pen.text(_take(area, 21), narration.caption, muted, SMALL)
    _draw_arithmetic(pen, area, narration, colour)
    # Pictures of nearby states look alike, so their numbers follow where there is room.
    presenter, state = presenter_of(world), tree.state(narration.node)
    if area.height() >= LEAST_READINGS and presenter.hides_readings(state):
        presenter.draw_readings(pen, area.adjusted(5, 8, -5, 0), state)


def _draw_board(pen: Pen, area: QRectF, world: World, tree: SearchTree, node: int) -> QRectF:
    """In a strip that it cuts off the top. Returns the room beside it."""
    aspect = presenter_of(world).aspect(tree.state(node))
    height = min(LARGEST_PICTURE, max(LEAST_PICTURE, area.height() - TEXT_AND_TABLE - 18))
    width = min(height * aspect, area.width() - OUTLINE_WIDTH - 10)
    top = _take(area, max(LEAST_PICTURE, width / aspect))
    draw_node_state(pen, QRectF(top.x(), top.y(), width, top.height()), world, tree, node)
    return top.adjusted(width + 10, 0, 0, 0)


def draw_node_state(pen: Pen, area: QRectF, world: World, tree: SearchTree, node: int) -> None:
    """With the way there, if its states are those of one run."""
    path = tree.path(node) if _is_one_run(tree, node) else [node]
    steps = len(path) - 1
    journey = Journey([tree.state(each) for each in path], steps, tree.actions(node)[:steps])
    presenter_of(world).draw_journey(pen, area, journey, pen.theme.method(tree.method))


def _take(area: QRectF, height: float) -> QRectF:
    """Cut a strip off the top."""
    strip = QRectF(area.x(), area.y(), area.width(), height)
    area.setTop(strip.bottom())
    return strip


def _draw_outline(
    pen: Pen,
    area: QRectF,
    outline: Sequence[PhaseWords],
    phase: int | None,
    colour: str,
    detailed: bool,
) -> None:
    theme, height = pen.theme, min(LOOSEST_ROW + 2, area.height() / len(outline))
    indent = 16 + max(text_width(line.name, BODY, True) for line in outline) + 6
    for place, (name, detail) in enumerate(outline):
        strip, now = _take(area, height), place == phase
        if now:
            pen.box(strip.adjusted(0, 1, 0, -1), theme.tint(theme.named(colour)), radius=6)
        pen.text(strip.adjusted(4, 0, 0, 0), "▸" if now else f"{place + 1}", theme.muted, SMALL - 1)
        ink = theme.named(colour) if now else None if detailed else theme.muted
        pen.text(strip.adjusted(16, 0, 0, 0), name, ink, BODY, now)
        if detailed:
            pen.text(strip.adjusted(indent, 0, 0, 0), detail, theme.muted, SMALL)


def _on_one_line(name: str) -> str:
    return name if len(name) <= LONGEST_UNBROKEN else f"{name[:8]}…{name[-6:]}"


def _draw_arithmetic(pen: Pen, area: QRectF, narration: Narration, colour: str) -> None:
    kept = TIGHTEST_ROW * min(4, len(narration.rows))
    for text, bold in ((narration.text, False), (narration.formula, True)):
        if text and area.height() - kept >= TIGHTEST_ROW:
            # A line that is a little too long shrinks, which leaves the table its rows.
            if text_width(text, SMALL - 1, bold) <= area.width():
                pen.text(_take(area, 17), text, None, SMALL, bold)
            else:
                height = min(text_height(text, area.width(), SMALL, bold), area.height() - kept)
                pen.paragraph(_take(area, height), text, None, SMALL, bold)
                _take(area, 2)
    if narration.rows:
        _take(area, 3)
        lit = () if narration.lit_row is None else {narration.lit_row}
        rows: list[list[str | Cell]] = [
            [Cell(_on_one_line(name), "" if place in lit else "ink"), *numbers]
            for place, (name, *numbers) in enumerate(narration.rows)
        ]
        height = min(area.height(), LOOSEST_ROW * (len(rows) + bool(narration.header)))
        table = Table(rows, narration.header, lit, colour, ruled=False)
        draw_table(pen, _take(area, height), table, SMALL - 1, LOOSEST_ROW)


Weights = Sequence[float]

_EXPAND = PhaseWords("Expand", "it by every action")
MEAN_LOSS = "A mean counts unlucky outcomes too:"
OUTLINES = {
    TreeKind.UCT: (
        PhaseWords("Select", "a leaf: low loss or few visits"),
        _EXPAND,
        PhaseWords("Evaluate", "each, with no rollout"),
        PhaseWords("Back up", "the losses to the root"),
    ),
    TreeKind.BRANCH_AND_BOUND: (
        PhaseWords("Select", "a promising sequence"),
        _EXPAND,
        PhaseWords("Evaluate", "each exactly"),
        PhaseWords("Bound", "what could follow"),
    ),
    TreeKind.BEAM: (
        PhaseWords("Select", "a sequence of the beam"),
        _EXPAND,
        PhaseWords("Evaluate", "each by playing it"),
        PhaseWords("Bound", "what could follow"),
    ),
}
COSTS = [each.title.lower() for each in METRICS if each.field in Terms._fields[:3]]


def progress_line(replay: Replay) -> str:
    """Nodes, not states: the search meets one state along many paths."""
    return f"Iteration {replay.iteration_number:,} · {counted(replay.nodes, 'node')}"


def narrate(
    replay: Replay,
    world: World,
    target: int | str,
    weights: Weights = (1, 1, 1),
    fork: int | None = None,
) -> Narration:
    """The step that has just been done. Select is told at this `fork` of its path, if given."""
    done, branches = replay.iteration, Branches(world, replay.tree, target)
    if done is None:
        text = "The tree starts as one node: the state that you asked about."
        return Narration(text, node=ROOT, caption=_caption(branches, ROOT))
    narrator = _Narrator(replay, done, branches)
    is_uct = replay.tree.kind is TreeKind.UCT
    if replay.phase == Phase.SELECT:
        told = narrator.select(fork) if is_uct else narrator.pick()
    elif replay.phase == Phase.BACK_UP and is_uct:
        told = narrator.back_up()
    elif not replay.expands:
        told = narrator.dead_end()
    elif replay.phase == Phase.EXPAND:
        told = narrator.expand()
    else:
        told = narrator.evaluate(weights) if replay.phase == Phase.EVALUATE else narrator.bound()
    node = done.path[-1] if told.node is None else told.node
    return told._replace(node=node, caption=_caption(branches, node))


def overview(replay: Replay, world: World) -> Narration:
    """How the search has shared its effort among the first actions."""
    tree = replay.tree
    edges = [edge for edge in tree.node_edges[ROOT] if edge < len(replay.edge_value)]
    if not edges:
        return Narration("")
    is_uct = tree.kind is TreeKind.UCT
    edges.sort(key=lambda edge: -replay.edge_visits[edge])
    rows = [
        (
            world.action_names[tree.edge_actions[edge][-1]],
            f"{replay.edge_visits[edge] - (not is_uct):,}",
            _number(-replay.edge_value[edge]) if is_uct else _bound(tree.edge_bound[edge]),
        )
        for edge in edges
    ]
    header = ("First action", *(("visits", "mean loss") if is_uct else ("tried", "bound")))
    first = None if replay.best is None else tree.node_edge[tree.path(replay.best)[1]]
    lit = edges.index(first) if first in edges else None
    return Narration(MEAN_LOSS if is_uct else "", "", header, rows, lit)


def describe(
    replay: Replay, world: World, target: int | str, node: int, weights: Weights = (1, 1, 1)
) -> Narration:
    """One node: how it is reached, and how its loss adds up."""
    tree, branches = replay.tree, Branches(world, replay.tree, target)
    caption = _caption(branches, node)
    facts = [counted(replay.descendants[node], "node") + " below"]
    if tree.kind is TreeKind.UCT:
        facts.insert(0, counted(replay.node_visits[node], "visit"))
    if node == ROOT:
        return Narration("The state that you asked about.", node=node, caption=caption, facts=facts)
    way = route(world.action_names, tree.actions(node))
    text = "" if way in caption else way
    if branches.has_chance(tree.node_edge[node]):
        facts.append(f"chance: {branches.outcome_label(node)}")
    if node >= len(replay.node_value):
        return Narration(text, node=node, caption=caption, facts=facts)
    *costs, loss = _weighted(tree.terms(node), weights)
    names = (f"{sign}{name}" for sign, name in zip(("", "+ ", "+ "), _terms(weights), strict=True))
    rows = [*zip(names, costs, strict=True), ("= loss", loss)]
    return Narration(text, "", (), rows, len(rows) - 1, node, caption, facts)


def _is_one_run(tree: SearchTree, node: int) -> bool:
    """Whether each state on the way to a node can follow the one before.

    A sequence is shown by its likeliest state, which need not come from its parent's.
    """
    if tree.kind is TreeKind.UCT:
        return True
    least = 0 if tree.kind is TreeKind.BRANCH_AND_BOUND else 0.5
    return all(tree.chance(each) > least for each in tree.path(node)[1:])


def _caption(branches: Branches, node: int) -> str:
    world, tree = branches.world, branches.tree
    way = f"after {route(world.action_names, tree.actions(node))}" if node != ROOT else "the root"
    if len(way) > 26:
        way = f"after {counted(len(tree.actions(node)), 'action')}"
    return f"{way} · it plays {branches.plays(node)}"


def _number(value: float, decimals: int = 2) -> str:
    return f"{value:z.{decimals}f}".replace("-", "−")


def _bound(bound: float) -> str:
    return "none" if math.isinf(bound) else _number(bound, 3)


def _terms(weights: Weights) -> list[str]:
    return [name if w == 1 else f"{w:g} × {name}" for w, name in zip(weights, COSTS, strict=True)]


def _weighted(terms: Terms, weights: Weights) -> list[str]:
    costs = (weight * term for weight, term in zip(weights, terms, strict=False))
    return [_number(each) for each in (*costs, terms.loss)]


class _Narrator:
    def __init__(self, replay: Replay, done: Iteration, branches: Branches) -> None:
        self._replay, self._tree, self._done = replay, replay.tree, done
        self._world, self._name, self._target = branches.world, branches.name, branches.target_name
        self._leaf, self._edges = done.path[-1], replay.new_edges

    def select(self, fork: int | None) -> Narration:
        """Without a `fork`, at the first where the bonus decided, or else at the last."""
        if self._leaf == ROOT:
            return Narration("The root is the only leaf, so it is selected.")
        replay, tree = self._replay, self._tree
        taken = {parent: tree.node_edge[child] for parent, child in pairwise(self._done.path)}
        if fork is None:
            exploring = (node for node in taken if better_sibling(replay, taken[node]) is not None)
            fork = next(exploring, tree.parent(self._leaf))
        chosen, edges = taken[fork], ranked_by_uct(replay, fork)
        text = f"{self._name(chosen)} scores highest, and no action has a lower loss."
        if (better := better_sibling(replay, chosen)) is not None:
            text = (
                f"{self._name(better)} has a lower loss, but {self._name(chosen)} has had fewer "
                "visits, so its bonus wins."
            )
        rows = [
            (self._name(edge), f"{replay.edge_visits[edge]:,}", *map(_number, (*pair, sum(pair))))
            for edge in edges
            for pair in [(replay.edge_value[edge], bonus(replay, edge))]
        ]
        formula = (
            f"bonus = {replay.tree.exploration:g} "
            f"√(ln({replay.node_visits[fork]:,} visits here) / its visits)"
        )
        header = ("", "visits", "−loss", "+ bonus", "= score")
        return Narration(text, formula, header, rows, edges.index(chosen), fork)

    def pick(self) -> Narration:
        if self._leaf == ROOT:
            return Narration("The search starts from the empty sequence.")
        bound = _bound(self._tree.edge_bound[self._tree.node_edge[self._leaf]])
        length = counted(len(self._done.path) - 1, "action")
        text = (
            f"The beam kept this sequence of {length}. All of one length are expanded in turn."
            if self._tree.kind is TreeKind.BEAM
            else f"Of the sequences of {length}, those with the lowest bounds go on first."
        )
        return Narration(text, f"any longer sequence loses ≥ {bound}")

    def dead_end(self) -> Narration:
        if self._tree.node_valid[self._leaf] and self._tree.kind is TreeKind.UCT:
            if self._replay.phase == Phase.EVALUATE:
                return Narration("No node is new, so there is no loss to work out.")
            return Narration(f"The agent plays {self._target} here, so this leaf is not expanded.")
        if self._replay.descendants[self._leaf]:
            return Narration("Nothing is added. More runs have settled which answer is best.")
        return Narration("This leaf is as deep as allowed, or every action ends the episode.")

    def expand(self) -> Narration:
        tree, is_uct = self._tree, self._tree.kind is TreeKind.UCT
        rows: list[tuple[str, ...]] = []
        for edge in self._edges:
            nodes, name = tree.edge_nodes[edge], self._name(edge)
            hits = sum(tree.node_valid[nodes.start : nodes.stop])
            rows.append(
                (name, str(len(nodes)), str(hits)) if is_uct else (name, "yes" if hits else "no")
            )
        text = {
            TreeKind.UCT: "Try every action. Each distinct outcome becomes a node.",
            TreeKind.BRANCH_AND_BOUND: "Each action moves the whole distribution over states on.",
            TreeKind.BEAM: "Every run of this sequence goes on by each action.",
        }[tree.kind]
        if len(rows) < len(self._world.action_names):
            text += " One that ends the episode is dropped."
        header = ("", "outcomes", f"play {self._target}") if is_uct else ("", "an answer")
        return Narration(text, "", header, rows)

    def evaluate(self, weights: Weights) -> Narration:
        tree, best = self._tree, self._done.best
        edges = sorted(self._edges, key=lambda edge: tree.edge_terms[edge].loss)
        rows = [(self._name(e), *_weighted(tree.edge_terms[e], weights)) for e in edges]
        text, lit = "A short, likely, reliable way has the least loss.", None
        if tree.kind is TreeKind.UCT:
            text = "The loss takes the place of a random rollout."
        if best is not None and tree.node_edge[best] in edges:
            lit = edges.index(tree.node_edge[best])
            text += f" {rows[lit][0]} is the best answer so far."
        header = ("", "reach.", "+ fid.", "+ unc.", "= loss")
        return Narration(text, f"loss = {' + '.join(_terms(weights))}", header, rows, lit)

    def back_up(self) -> Narration:
        replay, tree = self._replay, self._tree
        text = (
            "A state takes its best action's loss, and an action the mean of its outcomes, "
            "each counted once."
        )
        rows = []
        for edge, old in backed_up(replay).items():
            losses = [_number(-replay.node_value[node]) for node in tree.edge_nodes[edge]]
            outcomes = ", ".join(losses) if len(losses) < 3 else f"{len(losses)} of them"
            rows.append(
                (self._name(edge), outcomes, *map(_number, (-old, -replay.edge_value[edge])))
            )
        ranked = ranked_by_uct(replay, ROOT)
        effect = f"The root would now select {self._name(ranked[0])}." if ranked else ""
        return Narration(text, effect, ("", "outcomes", "before", "after"), rows)

    def bound(self) -> Narration:
        replay, tree = self._replay, self._tree
        going_on = "kept" if tree.kind is TreeKind.BRANCH_AND_BOUND else "may go on"
        rows = [
            (self._name(e), _bound(tree.edge_bound[e]), "cut" if replay.is_cut(e) else going_on)
            for e in self._edges
        ]
        rule = "cut if no answer can follow"
        if replay.best is not None:
            rule = f"cut if bound ≥ {_bound(replay.best_loss)}, the best so far"
        return Narration(
            "The bound is the least loss that could follow.", rule, ("", "bound", ""), rows
        )
