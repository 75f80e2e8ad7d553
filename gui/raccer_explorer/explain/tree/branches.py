"""What the branches of a search tree stand for, before they have a place in the picture.

A branch is an action, an outcome of chance, or a group of either that shares one line.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property

from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QPainterPath

from raccer.core.english import counted
from raccer.core.world import World
from raccer.documents.questions import goal_of, own_text, target_text
from raccer.text.events import Event, events, in_brief
from raccer.text.wording import short_percent
from raccer.whynot.tree import Phase, Replay, SearchTree, TreeKind
from raccer_explorer.paint.states import presenter_of


class Tip(Enum):
    """What is drawn at the end of a branch."""

    WEDGE = auto()
    CHANCE = auto()
    STATE = auto()
    GROUP = auto()
    """Nothing: a group of actions has opened into its members."""
    BOARD = auto()
    BEAD = auto()
    """A state on the path, where there is no room for its board or its branches."""


@dataclass(eq=False)
class Branch:
    label: str
    nodes: Sequence[int]
    """The nodes that it leads to."""
    edges: Sequence[int] = ()
    """Its actions. A branch of chance has none."""
    tip: Tip = Tip.WEDGE
    on_path: bool = False
    children: list["Branch"] = field(default_factory=list)

    start: QPointF = field(default_factory=QPointF)
    end: QPointF = field(default_factory=QPointF)
    fork: float = 0.0
    bend: float = 0.0
    """The x at which it starts to curve, and that at which it has levelled out."""
    label_area: QRectF = field(default_factory=QRectF)
    room: QRectF = field(default_factory=QRectF)
    """For its board, or for its wedge and the wedge's count."""
    numbers_area: QRectF | None = None
    """For its mean loss and its visits, which then stand in place of a wedge."""
    stacked: bool = False
    """Whether its label stands over its wedge, for lack of width."""

    @cached_property
    def curve(self) -> QPainterPath:
        path, fork = QPainterPath(self.start), max(self.fork, self.start.x())
        path.lineTo(fork, self.start.y())
        middle = (fork + self.bend) / 2
        level = QPointF(self.bend, self.end.y())
        path.cubicTo(QPointF(middle, self.start.y()), QPointF(middle, level.y()), level)
        path.lineTo(self.end)
        return path


class Branches:
    """Groups and names the branches of one tree, as far as it had grown at `catch_up`."""

    def __init__(self, world: World, tree: SearchTree, target: int | str) -> None:
        self.world, self.tree = world, tree
        self._goal = goal_of(world.choices, target)
        self.target_name = target_text(world.choices, self._goal)
        self.iterations = 0
        self.below: dict[int, int] = {}
        """How many descendants each expanded node has."""
        self._events: dict[tuple[int, int, int], list[Event]] = {}
        self._chance_words: dict[int, str] = {}
        self._chances: dict[int, float] = {}

    def catch_up(self) -> None:
        log, below = self.tree.log, self.below
        nodes = log[self.iterations - 1].nodes if self.iterations else 1
        for done in log[self.iterations :]:
            if done.nodes > nodes:
                for node in done.path:
                    below[node] = below.get(node, 0) + done.nodes - nodes
            nodes = done.nodes
            self.iterations += 1

    def size(self, nodes: Sequence[int]) -> int:
        return len(nodes) + sum(self.below.get(node, 0) for node in nodes)

    def largest(self, nodes: Sequence[int]) -> int:
        """The node that stands for a group: the one searched most, or else an answer."""
        return max(nodes, key=lambda node: (self.below.get(node, 0), self.tree.node_valid[node]))

    def name(self, edge: int) -> str:
        return self.world.action_names[self.tree.edge_actions[edge][-1]]

    def plays(self, node: int) -> str:
        """The agent's own action there, or the part of it that is asked about."""
        return own_text(self.world.choices, self.tree.plays(node), self._goal)

    def chance(self, node: int) -> float:
        """Where nodes are whole sequences, chance makes no branches."""
        if self.tree.kind is not TreeKind.UCT:
            return 1.0
        if node not in self._chances:
            self._chances[node] = self.tree.chance(node)
        return self._chances[node]

    def has_chance(self, edge: int) -> bool:
        nodes = self.tree.edge_nodes[edge]
        return len(nodes) > 1 or self.chance(nodes[0]) < 1 - 1e-9

    def chance_words(self, node: int) -> str:
        """What chance did on the way into a node, such as "tree grew"."""
        if self.tree.kind is not TreeKind.UCT:
            return ""
        if node not in self._chance_words:
            happened = self._by_chance(node)
            mixed = len({event.piece for event in happened if event.kind == "grew"}) > 1
            self._chance_words[node] = f"{len(happened)} regrew" if mixed else in_brief(happened)
        return self._chance_words[node]

    def never_repeats(self, node: int) -> bool:
        """Whether its action's outcomes never came up twice, as where states are continuous.

        Their shares of the draws are then no estimate of a chance.
        """
        if self.world.lists_outcomes or not self.has_chance(self.tree.node_edge[node]):
            return False
        outcomes = self.tree.edge_nodes[self.tree.node_edge[node]]
        return max(map(self.chance, outcomes)) <= 1 / self.world.traits.samples_per_action + 1e-9

    def outcome_label(self, node: int) -> str:
        if self.never_repeats(node):
            return f"outcome {self.tree.edge_nodes[self.tree.node_edge[node]].index(node) + 1}"
        return f"{self.chance_words(node)} {self._percent(self.chance(node))}".strip()

    def action(self, edge: int) -> Branch:
        return Branch(self.name(edge), self.tree.edge_nodes[edge], [edge])

    def actions(self, node: int, most: int, taken: int | None = None) -> list[Branch]:
        """In the order of the actions, on at most `most` lines besides that of the edge `taken`."""
        edges = [edge for edge in self.tree.node_edges[node] if edge != taken]
        idle = [edge for edge in edges if self._changes_nothing(edge)]
        groups = [("stays put ×", idle)] if len(idle) > 1 else []
        single = [edge for edge in edges if not groups or edge not in idle]
        if len(single) + len(groups) > most:
            single.sort(key=lambda edge: -self.size(self.tree.edge_nodes[edge]))
            single = single[: max(0, most - 1)]
            groups = [("others ×", [edge for edge in edges if edge not in single])]
        single = sorted(single if taken is None else [*single, taken])
        return [
            *map(self.action, single),
            *(
                Branch(f"{words}{len(group)}", self._nodes_of(group), group)
                for words, group in groups
                if group
            ),
        ]

    def outcomes(self, nodes: Sequence[int], most: int, alike: bool = True) -> list[Branch]:
        """Likeliest first, on at most `most` lines. Those that read `alike` can share one."""
        by_words: dict[object, list[int]] = defaultdict(list)
        for node in nodes:
            by_words[(alike and self.chance_words(node)) or node].append(node)
        groups = sorted(
            by_words.values(), key=lambda group: (-round(self._total(group), 9), -self.size(group))
        )
        if len(groups) > most:
            groups[most - 1 :] = [sorted(node for group in groups[most - 1 :] for node in group)]
        return [Branch(self._group_label(group), group) for group in groups]

    def _group_label(self, nodes: Sequence[int]) -> str:
        if len(nodes) == 1:
            return f"{self._uneventful_words(nodes[0])} {self.outcome_label(nodes[0])}".strip()
        if self.never_repeats(nodes[0]):
            return counted(len(nodes), "outcome")
        words = {self.chance_words(node) for node in nodes}
        shared = words.pop() if len(words) == 1 else ""
        if not shared and all(e.kind == "grew" for n in nodes for e in self._by_chance(n)):
            shared = "regrowth" if all(map(self.chance_words, nodes)) else ""
        return f"{shared or 'else'} {self._percent(self._total(nodes))}"

    def _uneventful_words(self, node: int) -> str:
        """Words for the outcome in which chance did nothing. On the path, its board shows that."""
        board = presenter_of(self.world).board
        if board is None or self.chance_words(node) or self.never_repeats(node):
            return ""
        return "none grew" if board.fertile_cells else in_brief(self._happened(node))

    def _percent(self, chance: float) -> str:
        text = short_percent(chance)
        return f"≈{text}" if text[0].isdigit() and not self.world.lists_outcomes else text

    def _total(self, nodes: Sequence[int]) -> float:
        return sum(map(self.chance, nodes))

    def _nodes_of(self, edges: Sequence[int]) -> list[int]:
        return [node for edge in edges for node in self.tree.edge_nodes[edge]]

    def _by_chance(self, node: int) -> list[Event]:
        return [event for event in self._happened(node) if event.by_chance]

    def _happened(self, node: int) -> list[Event]:
        tree = self.tree
        parent, action = tree.parent(node), tree.actions(node)[-1]
        move = tree.node_number[parent], action, tree.node_number[node]
        if move not in self._events:
            self._events[move] = events(self.world, tree.state(parent), action, tree.state(node))
        return self._events[move]

    def _changes_nothing(self, edge: int) -> bool:
        """Two outcomes suffice: if one is a slip, the first or the last is."""
        tree = self.tree
        nodes = {tree.edge_nodes[edge][0], tree.edge_nodes[edge][-1]}
        here = tree.node_number[tree.edge_parent[edge]]
        return all(
            tree.node_number[node] == here
            or any(event.kind in ("blocked", "idle") for event in self._happened(node))
            for node in nodes
        )


def bonus(replay: Replay, edge: int) -> float:
    """What UCT adds to an action's value, so that it also tries those that it knows little of."""
    visits = replay.node_visits[replay.tree.edge_parent[edge]]
    return replay.tree.exploration * math.sqrt(math.log(visits) / replay.edge_visits[edge])


def ranked_by_uct(replay: Replay, node: int) -> list[int]:
    """A node's actions, beginning with the one that the search would select."""
    edges = replay.tree.node_edges[node]
    return sorted(edges, key=lambda edge: -(replay.edge_value[edge] + bonus(replay, edge)))


def backed_up(replay: Replay) -> dict[int, float]:
    """The actions that the latest step gave a new value, the leaf's first, with their old ones."""
    if replay.phase != Phase.BACK_UP or replay.iteration is None:
        return {}
    edges = (edge for edge, _ in replay.iteration.edge_values)
    return dict(zip(edges, replay.overwritten[-1][1], strict=True))
