"""The search tree, as flat lists in creation order, so that an earlier tree is a prefix."""

from collections.abc import Sequence
from enum import Enum, IntEnum, auto
from typing import NamedTuple, Protocol

from raccer.core.arrays import Ints
from raccer.core.world import State

Actions = tuple[int, ...]

ROOT = 0
EXPLORATION = 0.7
"""C in the UCT formula."""


class Terms(NamedTuple):
    reachability: float
    fidelity: float
    uncertainty: float
    loss: float


class Phase(IntEnum):
    SELECT = 0
    EXPAND = 1
    EVALUATE = 2
    BACK_UP = 3


class TreeKind(Enum):
    """Which algorithm's steps a tree's log holds."""

    UCT = auto()
    """Nodes are sampled outcomes, with visits and values that are backed up."""
    BRANCH_AND_BOUND = auto()
    """A node is a sequence, shown by its likeliest state. Edges have bounds and no visits."""
    BEAM = auto()
    """As branch and bound, but a length at a time, and some sequences are set aside."""


class NumberedStates(Protocol):
    states: list[State]
    greedy: Ints

    def chance(self, number: int, action: int, successor: int) -> float: ...


class Iteration(NamedTuple):
    """What one finished iteration did: enough to play it again."""

    path: list[int]
    """The nodes selected, from the root to a leaf."""
    nodes: int
    edges: int
    """How many of each there were afterwards."""
    node_values: list[tuple[int, float]]
    edge_values: list[tuple[int, float]]
    """The values that were backed up, leaf first."""
    best: int | None
    """The node of the best answer afterwards."""


class SearchTree:
    """Nodes are states. An edge is an action, with the chance node that holds its outcomes.

    Another thread may read all that `log` covers while the search goes on, except the visits and
    values, which it must rebuild from the log.
    """

    def __init__(self, method: str, kind: TreeKind, space: NumberedStates, root: int) -> None:
        self.method, self.kind, self._space = method, kind, space
        self.log: list[Iteration] = []

        self.node_number = [root]
        """The state's number in the search's space."""
        self.node_edge = [-1]
        self.node_valid = [False]
        self.node_edges = [range(0)]
        self.node_value = [0.0]
        self.node_visits = [1]

        self.edge_parent: list[int] = []
        self.edge_actions: list[Actions] = []
        """The whole sequence from the root."""
        self.edge_nodes: list[range] = []
        self.edge_terms: list[Terms] = []
        self.edge_value: list[float] = []
        self.edge_visits: list[int] = []
        self.edge_bound: list[float] = []
        """In an exact search: the least loss that any longer sequence could have."""

    def state(self, node: int) -> State:
        return self._space.states[self.node_number[node]]

    def plays(self, node: int) -> int:
        """The agent's own action in a node's state."""
        return int(self._space.greedy[self.node_number[node]])

    def chance(self, node: int) -> float:
        """That the last action leads from the parent's state to this node's."""
        before, action = self.node_number[self.parent(node)], self.actions(node)[-1]
        return self._space.chance(before, action, self.node_number[node])

    def actions(self, node: int) -> Actions:
        return self.edge_actions[self.node_edge[node]] if node != ROOT else ()

    def terms(self, node: int) -> Terms:
        return self.edge_terms[self.node_edge[node]]

    def parent(self, node: int) -> int:
        return self.edge_parent[self.node_edge[node]]

    def path(self, node: int) -> list[int]:
        nodes = [node]
        while nodes[-1] != ROOT:
            nodes.append(self.parent(nodes[-1]))
        return nodes[::-1]

    def grow(self, node: int, outcomes: Sequence[Sequence[int]], valid: list[bool]) -> range:
        """Give a leaf an edge for each action that has outcomes. `valid` covers all new nodes."""
        first_edge, prefix = len(self.edge_parent), self.actions(node)
        edge, count = first_edge, len(self.node_number)
        for action, numbers in enumerate(outcomes):
            if numbers:
                self.edge_actions.append((*prefix, action))
                self.edge_nodes.append(range(count, count := count + len(numbers)))
                self.node_number += numbers
                self.node_edge += [edge] * len(numbers)
                edge += 1
        self.edge_parent += [node] * (edge - first_edge)
        self.edge_visits += [1] * (edge - first_edge)
        self.node_valid += valid
        self.node_edges += [range(0)] * len(valid)
        self.node_visits += [1] * len(valid)
        self.node_edges[node] = range(first_edge, edge)
        return self.node_edges[node]

    def score(self, edges: range, terms_by_action: Sequence[Terms]) -> None:
        for edge in edges:
            terms = terms_by_action[self.edge_actions[edge][-1]]
            self.edge_terms.append(terms)
            self.edge_value.append(-terms.loss)
            self.node_value += [-terms.loss] * len(self.edge_nodes[edge])
