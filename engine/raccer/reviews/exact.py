"""The exact chance that a changed episode meets its goal, where transitions are listed."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np

from raccer.core.arrays import Bools, Floats, Ints
from raccer.core.rollouts import TIME_LIMIT, Rollout
from raccer.reviews.tests import EndsIn, Plays, ReturnAtLeast
from raccer.reviews.what_ifs import Changes, Simulator, Work
from raccer.simulate.graph import StateGraph, quickest
from raccer.simulate.space import ENDED

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MAX_NODES = 150_000
MAX_RETURNS = 500
BLOCK_ENTRIES = 2_000_000
"""How many values are kept at once, so that memory does not grow with the episode."""
DIGITS = 9

Sparse: TypeAlias = "csr_array[np.float64]"


class Chain(NamedTuple):
    """A node is a state, paired with the return so far if the goal depends on that."""

    row_of: Ints
    """(nodes, actions)"""
    transitions: Sparse
    """(rows, nodes), without the runs that can no longer meet the goal."""
    wins: Floats
    """(rows,): the chance of ending with the goal met."""
    final: Bools
    """(nodes,): whether being there at the horizon meets the goal."""
    returns: dict[float, int] | None = None
    """The index of each return so far. A node is that index × states + the state's number."""


@dataclass(frozen=True)
class Chances:
    held: Floats
    """(steps, actions, lengths): of each single change."""
    without: Floats
    """(steps,): the agent's own."""


class ExactChances:
    def __init__(
        self, simulator: Simulator, graph: StateGraph, chain: Chain, numbers: Sequence[int]
    ) -> None:
        self._graph, self._chain, self._pace = graph, chain, simulator.pace
        step, episode = simulator.goal.step, simulator.episode
        self._horizon = simulator.world.horizon if step is None else step
        totals = accumulate(episode.rewards, initial=0.0)
        self._nodes = np.array(list(map(self._node, numbers, totals)))[: self._horizon]
        rows = chain.row_of
        if simulator.agent.obeys_masks:  # Row 0 leads nowhere.
            rows = rows * np.resize(np.isfinite(graph.scores), rows.shape)
        own = rows[np.arange(len(rows)), np.resize(graph.greedy, len(rows))]
        self._own, self._own_wins = quickest(chain.transitions[own]), chain.wins[own]
        self._moves = [(chain.transitions[each], chain.wins[each]) for each in rows.T]
        self._viable = self._viable_nodes()

    def _node(self, number: int, total: float) -> int:
        if self._chain.returns is None:
            return number
        index = self._chain.returns.get(round(total, DIGITS))
        return ENDED if index is None else index * len(self._graph.states) + number

    def _viable_nodes(self) -> Bools:
        chain = self._chain
        viable, rows = chain.final, chain.row_of.T.copy()
        for _ in range(self._horizon):
            useful = chain.wins + chain.transitions @ viable.astype(float) > 0
            viable, earlier = viable | useful[rows].any(axis=0), viable
            if np.array_equal(viable, earlier):
                break
        return viable

    def viable(self, rollout: Rollout) -> bool:
        """False if no actions could meet the goal from here, whatever the luck."""
        return bool(self._viable[self._node(self._graph.numbers[rollout.state], rollout.total)])

    def of_single_changes(self, longest: int) -> Work[Chances]:
        """Backward induction for the agent, met by a forward push of each hold from each step."""
        count, size = len(self._nodes), len(self._chain.final)
        chances = Chances(np.zeros((count, len(self._moves), longest)), np.zeros(count))
        block = max(1, BLOCK_ENTRIES // size)
        values, step = self._chain.final.astype(float), self._horizon
        window = np.zeros((min(block, count) + longest, size))
        """Row i holds the agent's own chances at the block's first step + i."""
        for first in reversed(range(0, count, block)):
            window[block:] = window[: len(window[block:])].copy()
            while True:
                if step - first < len(window):
                    window[step - first] = values
                if step == first:
                    break
                values, step = self._own_wins + self._own @ values, step - 1
                if self._pace.due():
                    yield
            steps = slice(first, min(first + block, count))
            nodes = self._nodes[steps]
            chances.without[steps] = window[np.arange(len(nodes)), nodes]
            for action in range(len(self._moves)):
                yield from self._holding(action, nodes, window, chances.held[steps, action])
        ends = np.add.outer(np.arange(count), np.arange(1, longest + 1))
        chances.held[:] *= (ends <= self._horizon)[:, None, :]
        return chances

    def _holding(self, action: int, nodes: Ints, window: Floats, out: Floats) -> Work[None]:
        from scipy.sparse import csr_array

        (move, wins), count = self._moves[action], len(nodes)
        shape = (count, len(wins))
        spread = csr_array((np.ones(count), nodes, np.arange(count + 1)), shape=shape)
        won = np.zeros(count)
        for length in range(1, out.shape[1] + 1):
            if not spread.nnz:
                out[:, length - 1 :] = won[:, None]
                break
            won += spread @ wins
            spread = spread @ move
            rows = np.repeat(np.arange(count), np.diff(spread.indptr))
            later = spread.data * window[rows + length, spread.indices]
            out[:, length - 1] = won + np.bincount(rows, later, count)
            if self._pace.due():
                yield

    def of_pairs(self, pairs: Sequence[Changes]) -> Work[list[float]]:
        held = defaultdict(list)
        for column, changes in enumerate(pairs):
            for change in changes:
                for step in range(change.step, change.end):
                    held[step].append((column, change.action))
        values, chances = self._chain.final.astype(float)[:, None], [0.0] * len(pairs)
        for step in reversed(range(min(held), self._horizon)):
            if step in held:
                values = np.broadcast_to(values, (len(values), len(pairs)))
            values, later = self._own_wins[:, None] + self._own @ values, values
            for column, action in held.get(step, ()):
                move, wins = self._moves[action]
                values[:, column] = wins + move @ later[:, column]
                if step == pairs[column][0].step:
                    chances[column] = float(values[self._nodes[step], column])
            if self._pace.due():
                yield
        return chances


def chain_for(simulator: Simulator, graph: StateGraph) -> Work[Chain | None]:
    """None for a function, and for a return that can take too many values."""
    test, wins = simulator.goal.test, np.zeros(len(graph.rewards))
    if isinstance(test, Plays):
        return Chain(graph.row_of, graph.transitions, wins, graph.greedy == test.action)
    if isinstance(test, EndsIn):
        wins = sum(
            (chances for name, chances in graph.endings.items() if name in test.endings), wins
        )
        final = (np.arange(len(graph.states)) != ENDED) & (TIME_LIMIT in test.endings)
        return Chain(graph.row_of, graph.transitions, wins, final)
    if isinstance(test, ReturnAtLeast):
        return (yield from _chain_of_returns(simulator, graph, test.least - 10**-DIGITS))
    return None


def _chain_of_returns(simulator: Simulator, graph: StateGraph, least: float) -> Work[Chain | None]:
    from scipy.sparse import csr_array, kron

    if "outcomes" not in graph.cache:
        graph.cache["outcomes"] = yield from _outcomes(simulator, graph)
    rows, successors, chances, rewards = graph.cache["outcomes"]
    ends, limit = successors == ENDED, simulator.world.horizon
    step_rewards = np.unique(rewards[~ends]).tolist()
    most_to_come = rewards[ends].max(initial=0) + limit * max([0, *step_rewards])
    returns, newest = {0.0: 0}, {0.0}
    for _ in range(limit):
        reached = {round(total + reward, DIGITS) for total in newest for reward in step_rewards}
        newest = {total for total in reached if total + most_to_come >= least} - returns.keys()
        returns |= {total: index for index, total in enumerate(sorted(newest), len(returns))}
        if len(returns) > min(MAX_RETURNS, MAX_NODES // len(graph.states)):
            return None
    count, (row_count, state_count) = len(returns), graph.transitions.shape
    transitions = csr_array((count * row_count, count * state_count))
    for reward in step_rewards:
        shift, these = np.zeros((count, count)), ~ends & (rewards == reward)
        for total, index in returns.items():
            if (after := returns.get(round(total + reward, DIGITS))) is not None:
                shift[index, after] = 1
        entries = (chances[these], (rows[these], successors[these]))
        moves = csr_array(entries, shape=(row_count, state_count))
        transitions = transitions + kron(csr_array(shift), moves, format="csr")
        yield
    rows, chances, rewards = rows[ends], chances[ends], rewards[ends]
    wins = [np.bincount(rows, chances * (total + rewards >= least), row_count) for total in returns]
    return Chain(
        np.concatenate([graph.row_of + index * row_count for index in range(count)]),
        transitions,
        np.concatenate(wins),
        np.outer(np.array(list(returns)) >= least, np.arange(state_count) != ENDED).ravel(),
        returns,
    )


def _outcomes(simulator: Simulator, graph: StateGraph) -> Work[tuple[Ints, Ints, Floats, Floats]]:
    """The row, successor, chance and reward of each. The graph holds only mean rewards."""
    found = []
    rows, places = np.unique(graph.row_of, return_index=True)
    for row, place in zip(rows[1:].tolist(), places[1:].tolist(), strict=True):
        number, action = divmod(place, graph.row_of.shape[1])
        for state, reward, ended, chance in simulator.world.outcomes(graph.states[number], action):
            found.append((row, ENDED if ended else graph.numbers[state], chance, reward))
        if simulator.pace.due():
            yield
    table = np.array(found, dtype=float)
    return table[:, 0].astype(np.intp), table[:, 1].astype(np.intp), table[:, 2], table[:, 3]
