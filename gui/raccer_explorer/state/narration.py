"""Each step of a search in words, with its real numbers."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from raccer.core.replay import Replay
from raccer.core.tree import EXPLORATION, ROOT, Iteration, Phase
from raccer.english import counted
from raccer.reporting.wording import route

OUTLINES = {
    "raccer": (
        "Select a leaf by UCT",
        "Expand all its actions",
        "Evaluate the new states",
        "Back up their values",
    ),
    "exact": (
        "Select a promising sequence",
        "Expand it by each action",
        "Evaluate each exactly",
        "Bound what could follow",
    ),
}
MAX_ROWS = 7


class Narration(NamedTuple):
    text: str
    header: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()
    lit_row: int | None = None


def _signed(value: float) -> str:
    return f"{value:.2f}".replace("-", "−")


def narrate(replay: Replay, names: Sequence[str], target: int) -> Narration:
    done = replay.iteration
    if done is None:
        return Narration("The tree starts as one node: the state that you asked about.")
    narrator = _Narrator(replay, done, names, names[target])
    exact = replay.tree.method == "exact"
    if replay.phase == Phase.SELECT:
        return narrator.pick() if exact else narrator.select()
    if replay.phase == Phase.BACK_UP:
        return narrator.bound() if exact else narrator.back_up()
    if not narrator.edges:
        return Narration(narrator.dead_end())
    return narrator.expand() if replay.phase == Phase.EXPAND else narrator.evaluate()


class _Narrator:
    def __init__(self, replay: Replay, done: Iteration, names: Sequence[str], target: str) -> None:
        self._replay, self._tree, self._done = replay, replay.tree, done
        self._names, self._target, self._leaf = names, target, done.path[-1]
        earlier = (
            self._tree.log[replay.iteration_number - 2] if replay.iteration_number > 1 else None
        )
        self.edges = range(earlier.edges if earlier else 0, done.edges)
        self._earlier_best = earlier.best if earlier else None
        self._way = route(names, self._tree.actions(self._leaf))

    def _name(self, edge: int) -> str:
        return self._names[self._tree.edge_actions[edge][-1]]

    def select(self) -> Narration:
        if self._leaf == ROOT:
            return Narration("The root is the only leaf, so it is selected.")
        replay, parent = self._replay, self._done.path[-2]
        edges, chosen = self._tree.node_edges[parent], self._tree.node_edge[self._leaf]
        rows = []
        for edge in edges:
            value, visits = replay.edge_value[edge], replay.edge_visits[edge]
            bonus = EXPLORATION * math.sqrt(math.log(replay.node_visits[parent]) / visits)
            rows.append(
                (self._name(edge), str(visits), *map(_signed, (value, bonus, value + bonus)))
            )
        place = "the root" if parent == ROOT else "the last fork"
        text = f"{self._way}. At {place}, {self._name(chosen)} has the greatest value plus bonus."
        return Narration(text, ("", "N", "Q", "bonus", "UCT"), rows, edges.index(chosen))

    def pick(self) -> Narration:
        if self._leaf == ROOT:
            return Narration("The search starts from the empty sequence.")
        bound = self._tree.edge_bound[self._tree.node_edge[self._leaf]]
        return Narration(
            f"{self._way} is next: going on from it could lose as little as {bound:.3f}."
        )

    def dead_end(self) -> str:
        if self._tree.node_valid[self._leaf]:
            return f"The agent plays {self._target} here, so this leaf is not expanded."
        return "This leaf is as deep as allowed, or every action ends the episode. Nothing is new."

    def expand(self) -> Narration:
        tree, rows = self._tree, []
        for edge in self.edges:
            nodes = tree.edge_nodes[edge]
            hits = sum(tree.node_valid[nodes.start : nodes.stop])
            rows.append((self._name(edge), str(len(nodes)), str(hits)))
        if tree.method == "exact":
            answers = [(name, "yes" if hits != "0" else "no") for name, _, hits in rows]
            text = "Each action moves the whole distribution over states on. Nothing is sampled."
            return Narration(text, ("", "an answer"), answers)
        new = sum(len(tree.edge_nodes[edge]) for edge in self.edges)
        text = f"Sampling every action gives {counted(new, 'distinct outcome')}."
        if len(rows) < len(self._names):
            text += " An action that ends the episode is dropped."
        return Narration(text, ("", "outcomes", f"play {self._target}"), rows)

    def evaluate(self) -> Narration:
        tree, best = self._tree, self._done.best
        rows = [(self._name(edge), *map(_signed, tree.edge_terms[edge])) for edge in self.edges]
        text, lit = "Reachability, fidelity and uncertainty add up to each new state's loss.", None
        if best is not None and best != self._earlier_best:
            way, lit = (
                route(self._names, tree.actions(best)),
                self.edges.index(tree.node_edge[best]),
            )
            text = f"The best answer so far: {way}, with a loss of {tree.terms(best).loss:.3f}."
        return Narration(text, ("", "R", "F", "S", "loss"), rows, lit)

    def back_up(self) -> Narration:
        (old_nodes, old_edges), done = self._replay.overwritten[-1], self._done
        rows = [
            (f"Q of {self._name(edge)}", _signed(old), _signed(new))
            for (edge, new), old in zip(done.edge_values, old_edges, strict=True)
        ][: MAX_ROWS - 1]
        if done.node_values:
            before = _signed(old_nodes[-1]) if self._leaf != ROOT else "–"
            rows.append(("The root", before, _signed(done.node_values[-1][1])))
        text = "An action takes the mean of its outcomes, and a state the best of its actions."
        return Narration(text, ("", "before", "after"), rows)

    def bound(self) -> Narration:
        tree, best = self._tree, self._done.best
        record = math.inf if best is None else tree.terms(best).loss
        rows = []
        for edge in self.edges:
            bound = tree.edge_bound[edge]
            shown = "no answer" if math.isinf(bound) else f"{bound:.3f}"
            rows.append((self._name(edge), shown, "kept" if bound < record - 1e-7 else "cut"))
        text = "A branch is cut if it can give no answer"
        text += "." if best is None else f" below the best loss so far, {record:.3f}."
        return Narration(text, ("", "least loss", ""), rows)
