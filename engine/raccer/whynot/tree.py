"""The search tree, as flat lists in creation order, so that an earlier tree is a prefix."""

from collections.abc import Sequence
from enum import Enum, IntEnum, auto
from math import inf
from typing import NamedTuple

import numpy as np

from raccer.core.arrays import Bools, Floats
from raccer.core.choices import Action
from raccer.core.world import State
from raccer.simulate.space import ENDED, StateSpace

Actions = tuple[int, ...]

ROOT = 0
MAX_RECORDED = 3_000
"""Expansions in a recorded tree. Past these, only the way to each better answer is added."""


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

    def __init__(
        self, method: str, kind: TreeKind, space: StateSpace, root: int, exploration: float = 0.0
    ) -> None:
        self.method, self.kind, self._space = method, kind, space
        self.exploration = exploration
        """C in the UCT formula."""
        self.log: list[Iteration] = []

        self.node_number = [root]
        """The state's number in the search's space."""
        self.node_edge = [-1]
        self.node_valid = [False]
        self.node_edges = [range(0)]
        self.node_value = [0.0]
        self.node_visits = [1]
        self.node_share: dict[int, float] = {}
        """In a beam: the share of a sequence's runs that end in the state on show."""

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

    def plays(self, node: int) -> Action:
        """The agent's own action in a node's state."""
        return self._space.action(self.node_number[node])

    def chance(self, node: int) -> float:
        """That the last action leads from the parent's state to this node's."""
        if node in self.node_share:
            return self.node_share[node]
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


class Recorder:
    """Grows a tree for a search that works on whole sequences, with a node for each."""

    def __init__(self, method: str, kind: TreeKind, space: StateSpace, root: State) -> None:
        self.tree = SearchTree(method, kind, space, space.number(root))
        self.nodes: dict[Actions, int] = {(): ROOT}
        self.best: int | None = None

    @property
    def is_full(self) -> bool:
        return len(self.tree.log) >= MAX_RECORDED

    def is_leaf(self, actions: Actions) -> bool:
        return actions in self.nodes and not self.tree.node_edges[self.nodes[actions]]

    def expand(
        self, prefix: Actions, shown: list[int], answers: Bools, terms: Floats, bounds: Floats
    ) -> None:
        """By action: the state to show or ENDED, whether it is an answer, its terms and bound."""
        tree, node = self.tree, self.nodes[prefix]
        outcomes = [[] if number == ENDED else [number] for number in shown]
        edges = tree.grow(node, outcomes, answers[np.not_equal(shown, ENDED)].tolist())
        tree.score(edges, [Terms(*values) for values in terms.tolist()])
        for edge in edges:
            [child], actions = tree.edge_nodes[edge], tree.edge_actions[edge]
            self.nodes[actions] = child
            tree.edge_bound.append(float(bounds[actions[-1]]))

    def log(self, node: int) -> None:
        counts = len(self.tree.node_value), len(self.tree.edge_value)
        self.tree.log.append(Iteration(self.tree.path(node), *counts, [], [], self.best))


PHASES = len(Phase)
TIE = 1e-7
"""Losses this close count as equal."""


class Replay:
    """Step 0 is the bare root, and each iteration takes a step for each of its phases.

    The lists mean what the tree's do. Values exist only for what has been evaluated.
    """

    def __init__(self, tree: SearchTree) -> None:
        self.tree = tree
        self.step = 0
        self.node_value, self.node_visits = [0.0], [1]
        self.edge_value: list[float] = []
        self.edge_visits: list[int] = []
        self.descendants = [0]
        self.overwritten: list[tuple[list[float], list[float]]] = []
        """For each iteration that was backed up, the node and edge values that it replaced."""

    @property
    def last_step(self) -> int:
        return len(self.tree.log) * PHASES

    @property
    def iteration_number(self) -> int:
        """From 1, of the iteration that the latest step belongs to."""
        return -(-self.step // PHASES)

    @property
    def iteration(self) -> Iteration | None:
        return self.tree.log[self.iteration_number - 1] if self.step else None

    @property
    def phase(self) -> Phase | None:
        """The phase that has just been done."""
        return Phase((self.step - 1) % PHASES) if self.step else None

    @property
    def nodes(self) -> int:
        return len(self.node_visits)

    @property
    def best(self) -> int | None:
        evaluated = (self.step + 1) // PHASES
        return self.tree.log[evaluated - 1].best if evaluated else None

    @property
    def best_loss(self) -> float:
        return inf if self.best is None else self.tree.terms(self.best).loss

    @property
    def new_edges(self) -> range:
        """Those that the latest step's iteration adds, whether or not it has yet."""
        return added_edges(self.tree, self.iteration_number - 1) if self.step else range(0)

    @property
    def expands(self) -> bool:
        return bool(self.new_edges)

    def is_cut(self, edge: int) -> bool:
        """Whether its bound is known by now, and no longer sequence could beat the best so far."""
        tree, bounded = self.tree, self.step // PHASES
        if not tree.edge_bound or not bounded or edge >= tree.log[bounded - 1].edges:
            return False
        expanded = any(self.descendants[node] for node in tree.edge_nodes[edge])
        return not expanded and tree.edge_bound[edge] >= self.best_loss - TIE

    def seek(self, step: int) -> None:
        step = max(0, min(step, self.last_step))
        while self.step < step:
            self._change(self.step, +1)
            self.step += 1
        while self.step > step:
            self.step -= 1
            self._change(self.step, -1)

    def _change(self, step: int, sign: int) -> None:
        """Do, or undo, the phase that follows `step`."""
        number, phase = divmod(step, PHASES)
        tree, done = self.tree, self.tree.log[number]
        if phase == Phase.BACK_UP:
            for node in done.path:
                self.node_visits[node] += sign
                if node != ROOT:
                    self.edge_visits[tree.node_edge[node]] += sign
            self._write_values(done, undo=sign < 0)
            return
        nodes, edges = tree.log[number - 1][1:3] if number else (1, 0)
        if phase == Phase.SELECT or done.nodes == nodes:
            return
        new_edges = range(edges, done.edges if sign > 0 else edges)
        if phase == Phase.EXPAND:
            new_nodes = done.nodes - nodes if sign > 0 else 0
            self.node_visits[nodes:] = [1] * new_nodes
            self.edge_visits[edges:] = [1] * len(new_edges)
            self.descendants[nodes:] = [0] * new_nodes
            for node in done.path:
                self.descendants[node] += sign * (done.nodes - nodes)
        else:
            del self.node_value[nodes:], self.edge_value[edges:]
            for edge in new_edges:
                self.edge_value.append(value := -tree.edge_terms[edge].loss)
                self.node_value += [value] * len(tree.edge_nodes[edge])

    def _write_values(self, done: Iteration, undo: bool) -> None:
        changes = ((self.node_value, done.node_values), (self.edge_value, done.edge_values))
        if undo:
            for (values, written), earlier in zip(changes, self.overwritten.pop(), strict=True):
                for (place, _), value in zip(written, earlier, strict=True):
                    values[place] = value
            return
        nodes, edges = ([values[place] for place, _ in written] for values, written in changes)
        self.overwritten.append((nodes, edges))
        for values, written in changes:
            for place, value in written:
                values[place] = value


def added_edges(tree: SearchTree, number: int) -> range:
    """By the iteration at this place in the log."""
    return range(tree.log[number - 1].edges if number else 0, tree.log[number].edges)


def next_expansion(tree: SearchTree, step: int) -> int | None:
    """The first step after `step` that adds nodes."""
    for number in range(step // PHASES, len(tree.log)):
        expanded = number * PHASES + Phase.EXPAND + 1
        if expanded > step and added_edges(tree, number):
            return expanded
    return None


def improvements(tree: SearchTree) -> list[tuple[int, int]]:
    """The step at which each better answer was found, and its node."""
    found: list[tuple[int, int]] = []
    for number, iteration in enumerate(tree.log[:]):
        best, before = iteration.best, tree.terms(found[-1][1]).loss if found else None
        if best is not None and tree.terms(best).loss != before:
            found.append((number * PHASES + Phase.EVALUATE + 1, best))
    return found


def better_sibling(replay: Replay, edge: int) -> int | None:
    """The action beside this one with the least mean loss, if that is less than its own."""
    tree, values = replay.tree, replay.edge_value
    best = max(tree.node_edges[tree.edge_parent[edge]], key=values.__getitem__)
    return best if values[best] > values[edge] + TIE else None
