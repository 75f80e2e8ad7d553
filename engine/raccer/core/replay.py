"""A search tree as it was at any step, rebuilt from its log."""

from math import inf

from raccer.core.tree import ROOT, Iteration, Phase, SearchTree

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
        best = iteration.best
        if best is not None and (not found or best != found[-1][1]):
            if found and tree.terms(best).loss == tree.terms(found[-1][1]).loss:
                continue
            found.append((number * PHASES + Phase.EVALUATE + 1, best))
    return found
