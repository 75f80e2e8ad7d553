"""Where transitions are listed: the exact chance of each change, and each step's cost and luck."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np

from raccer.core.arrays import Bools, Floats, Ints
from raccer.core.goals import EndsIn, Lasts, PlaysAt, Returns
from raccer.core.jobs import Work
from raccer.core.rollouts import Rollout
from raccer.reviews.what_ifs import Hold, Holds, WhatIfs
from raccer.simulate.graph import StateGraph, quickest
from raccer.simulate.space import ENDED
from raccer.simulate.values import backups, optimal_backups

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
    most_rewards: tuple[float, float]
    """Of a step after which the episode goes on, and of one that ends it."""
    returns: dict[float, int] | None = None
    """The index of each return so far. A node is that index × states + the state's number."""


class Chances(NamedTuple):
    held: Floats
    """(steps, actions, lengths): of each single change."""
    without: Floats
    """(steps,): the agent's own."""


class ExactChances:
    def __init__(
        self, what_ifs: WhatIfs, graph: StateGraph, chain: Chain, numbers: Sequence[int]
    ) -> None:
        self._graph, self._chain, self._pace = graph, chain, what_ifs.pace
        self._what_ifs, self._horizon = what_ifs, what_ifs.horizon
        self._totals = totals = list(accumulate(what_ifs.episode.rewards, initial=0.0))
        self._nodes = np.array(list(map(self._node, numbers, totals)))[: self._horizon]
        rows = chain.row_of
        if what_ifs.simulator.agent.obeys_masks:  # Row 0 leads nowhere.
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

    def highest_return(self, hold: Hold) -> float:
        """No luck could give the episode more than this, if it plays the whole hold."""
        per_step, at_end = self._chain.most_rewards
        steps = hold.steps - 1 if per_step < 0 else self._what_ifs.world.horizon - hold.step - 1
        return self._totals[hold.step] + steps * per_step + max(per_step, at_end)

    def of_single_changes(self, longest: int) -> Work[Chances]:
        """Backward induction for the agent, met by a forward push of each hold from each step."""
        count, size = len(self._nodes), len(self._chain.final)
        chances = Chances(np.zeros((count, len(self._moves), longest)), np.zeros(count))
        block = max(1, BLOCK_ENTRIES // size)
        values, step = self._chain.final.astype(float), self._horizon
        series = backups(self._own, self._own_wins, values)
        window = np.zeros((min(block, count) + longest, size))
        """Row i holds the agent's own chances at the block's first step + i."""
        for first in reversed(range(0, count, block)):
            window[block:] = window[: len(window[block:])].copy()
            while True:
                if step - first < len(window):
                    window[step - first] = values
                if step == first:
                    break
                values, step = next(series).by_state, step - 1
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

    def of_pairs(self, pairs: Sequence[Holds]) -> Work[list[float]]:
        held: dict[int, list[tuple[int, int]]] = defaultdict(list)
        for column, changes in enumerate(pairs):
            for change in changes:
                assert isinstance(change.choice, int)
                for step in range(change.step, change.end):
                    held[step].append((column, change.choice))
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


def chain_for(what_ifs: WhatIfs, graph: StateGraph) -> Work[Chain | None]:
    """None for a function, and for a return that can take too many values."""
    goal, endings, timeout = what_ifs.goal, what_ifs.endings, what_ifs.world.timeout
    if "outcomes" not in graph.cache:
        graph.cache["outcomes"] = yield from _outcomes(what_ifs, graph)
    _, successors, _, rewards = graph.cache["outcomes"]
    ends, alive = successors == ENDED, np.arange(len(graph.states)) != ENDED
    most = (float(rewards[~ends].max(initial=-1e9)), float(rewards[ends].max(initial=-1e9)))
    match goal:
        case PlaysAt():
            good, final = [], goal.target.met(graph.greedy)
        case EndsIn():
            good, final = list(goal.endings), alive & (timeout in goal.endings)
        case Lasts():
            good = [name for name in graph.endings if endings.get(name) is not False]
            final = alive & (
                goal.step <= what_ifs.world.horizon or endings.get(timeout) is not False
            )
        case Returns():
            return (yield from _chain_of_returns(what_ifs, graph, goal.least, most))
        case _:
            return None
    wins = np.zeros(len(graph.rewards))
    for name in graph.endings.keys() & good:
        wins += graph.endings[name]
    return Chain(graph.row_of, graph.transitions, wins, final, most)


def _chain_of_returns(
    what_ifs: WhatIfs, graph: StateGraph, least: float, most: tuple[float, float]
) -> Work[Chain | None]:
    from scipy.sparse import csr_array, kron

    rows, successors, chances, rewards = graph.cache["outcomes"]
    ends, limit = successors == ENDED, what_ifs.world.horizon
    step_rewards = np.unique(rewards[~ends]).tolist()
    most_to_come = max(0, most[1]) + limit * max(0, most[0])
    returns, newest = {0.0: 0}, {0.0}
    for _ in range(limit):
        reached = {round(total + reward, DIGITS) for total in newest for reward in step_rewards}
        newest = {total for total in reached if total + most_to_come >= least} - returns.keys()
        returns |= {total: index for index, total in enumerate(sorted(newest), len(returns))}
        if not newest:
            break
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
        most,
        returns,
    )


def _outcomes(what_ifs: WhatIfs, graph: StateGraph) -> Work[tuple[Ints, Ints, Floats, Floats]]:
    """The row, successor, chance and reward of each. The graph holds only mean rewards."""
    found = []
    rows, places = np.unique(graph.row_of, return_index=True)
    for row, place in zip(rows[1:].tolist(), places[1:].tolist(), strict=True):
        number, action = divmod(place, graph.row_of.shape[1])
        for state, reward, ended, chance in what_ifs.world.outcomes(graph.states[number], action):
            found.append((row, ENDED if ended else graph.numbers[state], chance, reward))
        if what_ifs.pace.due():
            yield
    table = np.array(found, dtype=float)
    return table[:, 0].astype(np.intp), table[:, 1].astype(np.intp), table[:, 2], table[:, 3]


class Skill(NamedTuple):
    expected_return: float
    costs: tuple[float, ...]
    luck: tuple[float, ...]


def skill_and_luck(what_ifs: WhatIfs, graph: StateGraph, numbers: Sequence[int]) -> Work[Skill]:
    """Splits the return into what optimal play could expect, the mistakes and the luck.

    `numbers` are the graph's for the state at each step.
    """
    episode, actions = what_ifs.episode, np.array(what_ifs.episode.actions)
    best, played = np.zeros(episode.steps + 1), np.zeros(episode.steps)
    steps = reversed(range(what_ifs.world.horizon))
    for step, backup in zip(steps, optimal_backups(graph), strict=False):
        if step < episode.steps:
            best[step] = backup.by_state[numbers[step]]
            played[step] = backup.by_row[graph.row_of[numbers[step], actions[step]]]
        if what_ifs.pace.due():
            yield
    costs, luck = best[:-1] - played, np.array(episode.rewards) + best[1:] - played
    return Skill(float(best[0]), tuple(costs.tolist()), tuple(luck.tolist()))
