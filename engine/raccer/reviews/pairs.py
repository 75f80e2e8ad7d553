"""When no single change helps: a proof that nothing could, or rescues of two changes."""

from collections.abc import Callable, Hashable
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from raccer.core.rollouts import Rollout
from raccer.reviews.tests import Plays, ReturnAtLeast
from raccer.reviews.trials import Trials, size_of
from raccer.reviews.what_ifs import LOCKSTEP, Changes, Simulator, Work
from raccer.simulate.episodes import Change

MAX_MERGED_STEPS = 400_000
MIN_TREE_STEPS, MAX_TREE_STEPS = 300, 3_000
MERGING = 0.7
"""Branches count as merging while less than this share of all steps lead to a new node."""
SAMPLED_PAIRS = 2_000
COMPARED_PAIRS = 24

WON, LOST = 0, 1


class Branches(NamedTuple):
    """Every way in which the episode could go under the same luck. A node follows its parents."""

    after: list[list[int]]
    """For each node and action: a node, WON or LOST."""
    choices: list[int]
    steps: list[int]
    root: int = 2

    @property
    def can_win(self) -> bool:
        return any(WON in successors for successors in self.after[self.root :])


def unfolding(simulator: Simulator, viable: Callable[[Rollout], bool]) -> Work[Branches | None]:
    """Breadth first, merging equal situations. None if there are too many."""
    goal, actions = simulator.goal, range(len(simulator.world.action_names))
    layer = [(yield from simulator.rollout_at(0))]
    if callable(goal.test):
        return None
    # Where branches do not merge they rarely fit, and get less work than the search has had.
    most_unmerged = min(max(simulator.steps_simulated // 2, MIN_TREE_STEPS), MAX_TREE_STEPS)
    by_return = isinstance(goal.test, ReturnAtLeast)
    branches = Branches([[], []], [0, 0], [0, 0])
    while layer:
        first_child = len(branches.after) + len(layer)
        merging = simulator.policy is not None or first_child < MERGING * len(branches.after) * len(
            actions
        )
        if first_child * len(actions) > (MAX_MERGED_STEPS if merging else most_unmerged):
            return None
        children: list[Rollout] = []
        numbers: dict[Hashable, int] = {}
        for parent in layer:
            successors = []
            for action in actions:
                child = parent.fork()
                child.step(action)
                if not simulator.allows(parent, action):
                    node = LOST
                elif child.ending:
                    node = WON if simulator.met_at_end(child.ending, child.total) else LOST
                elif child.steps == goal.step:
                    node = WON if goal.test == Plays(simulator.choices([child])[0]) else LOST
                else:
                    key: Hashable = child.key
                    key = (
                        len(numbers) if key is None else (key, by_return and round(child.total, 9))
                    )
                    if key not in numbers:
                        numbers[key] = first_child + len(children) if viable(child) else LOST
                        children += [child] * (numbers[key] != LOST)
                    node = numbers[key]
                successors.append(node)
                if simulator.pace.due():
                    yield
            branches.after.append(successors)
            branches.choices.extend(simulator.choices([parent]))
            branches.steps.append(parent.steps)
        layer = children
    return branches


def pairs_in(branches: Branches, simulator: Simulator, trials: Trials) -> Work[list[Changes]]:
    """The smallest pairs that are rescues, and some of the others to compare for sureness."""
    seconds = yield from _smallest_single_changes(branches, simulator, trials.longest)
    pairs: list[Changes] = []
    node = branches.root
    for step, played in enumerate(simulator.episode.actions[: trials.starts]):
        for action in range(len(branches.after[node])):
            held = node
            for length in range(1, trials.longest + 1):
                if (held := branches.after[held][action]) in (WON, LOST):
                    break
                if (second := seconds[held]) is not None:
                    pairs.append((Change(step, action, length), second))
        if (node := branches.after[node][played]) in (WON, LOST):
            break
        if simulator.pace.due():
            yield
    third = COMPARED_PAIRS // 3
    by_size = sorted(pairs, key=lambda pair: (size_of(pair), -pair[0].step))
    by_start = sorted(pairs, key=lambda pair: (pair[0].step, size_of(pair)))
    spread = by_size[:: len(pairs) // third + 1]
    return [*by_size[:third], *by_start[:third], *spread, *by_start[-1:]]


def _smallest_single_changes(
    branches: Branches, simulator: Simulator, longest: int
) -> Work[list[Change | None]]:
    """For each node, the least hold that wins, at that node or later in the agent's own play."""
    count = len(branches.after)
    agent_wins = [node == WON for node in range(count)]
    best: list[Change | None] = [None] * count
    lengths = [[longest] * len(branches.after[-1])] * count
    """For each node and action: the steps to hold it so that the agent then wins."""
    lengths[LOST] = [longest + 1] * len(branches.after[-1])
    for node in reversed(range(branches.root, count)):
        successors = branches.after[node]
        own = successors[branches.choices[node]]
        agent_wins[node], later = agent_wins[own], best[own]
        lengths[node] = [
            1 if agent_wins[after] else 1 + lengths[after][action]
            for action, after in enumerate(successors)
        ]
        least = min(lengths[node])
        if least < (longest + 1 if later is None else later.steps):
            later = Change(branches.steps[node], lengths[node].index(least), least)
        best[node] = later
        if simulator.pace.due():
            yield
    return best


def sampling_pairs(simulator: Simulator, trials: Trials, seed: int) -> Work[None]:
    """All pairs of single steps if they are few, and then pairs at random.

    The first change is more often one with a high return, and the second more often a late one.
    """
    rng, actions = np.random.default_rng(seed), len(simulator.world.action_names)
    firsts = [
        (changes[0], min(fate.steps, trials.horizon), fate.total)
        for changes, fate in trials.fates.items()
        if fate is not None and changes[0].end < min(fate.steps, trials.horizon)
    ]
    single_steps = [(first, end) for first, end, _ in firsts if first.steps == 1]
    if sum(end - first.end for first, end in single_steps) * actions <= SAMPLED_PAIRS:
        yield from trials.trying(
            (first, Change(step, action))
            for first, end in single_steps
            for step in range(first.end, end)
            for action in range(actions)
        )
    firsts = [firsts[index] for index in rng.permutation(len(firsts))]
    firsts.sort(key=lambda first: -first[2])
    for _ in range(SAMPLED_PAIRS // LOCKSTEP if firsts else 0):
        if trials.rescues:
            break
        pairs = []
        for rank, place, reach in rng.random((LOCKSTEP, 3)).tolist():
            first, end, _total = firsts[int(rank**3 * len(firsts))]
            step = end - 1 - int(place**2 * (end - first.end))
            length = min(int((trials.longest + 1) ** reach), trials.horizon - step)
            pairs.append((first, Change(step, int(rng.integers(actions)), length)))
        yield from trials.trying(pairs)
    if trials.rescues:
        yield from _shrinking(trials)


def _shrinking(trials: Trials) -> Work[None]:
    """Take steps off either end of either change, while the pair is still a rescue."""
    shrunk = None
    while shrunk != (pair := min(trials.rescues, key=trials.smallness)):
        shrunk, (first, second) = pair, pair
        yield from trials.trying(
            [(shorter, second) for shorter in _shorter(first)]
            + [(first, shorter) for shorter in _shorter(second)]
        )


def _shorter(change: Change) -> list[Change]:
    cuts = sorted({1, change.steps // 2} - {0, change.steps})
    return [replace(change, steps=change.steps - cut) for cut in cuts]
