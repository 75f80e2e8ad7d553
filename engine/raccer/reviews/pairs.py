"""When no single change helps: a proof that nothing could, or rescues of two changes."""

from collections.abc import Callable, Hashable
from typing import NamedTuple

import numpy as np

from raccer.core.goals import Lasts, PlaysAt, Returns, Satisfies, met_at_end
from raccer.core.jobs import Work
from raccer.core.rollouts import Rollout
from raccer.core.settings import Settings
from raccer.reviews.what_ifs import LOCKSTEP, Hold, Holds, Trials, WhatIfs
from raccer.simulate.branches import Branch

MAX_MERGED_STEPS = 400_000
MIN_TREE_STEPS, MAX_TREE_STEPS = 300, 3_000
MERGING = 0.7
"""Branches count as merging while less than this share of all steps lead to a new node."""
SAMPLED_PAIRS = 2_000
COMPARED_PAIRS = 24

WON, LOST = 0, 1


class Unfolding(NamedTuple):
    """Every way in which the episode could go under the same luck. A node follows its parents."""

    after: list[list[int]]
    """For each node and action: a node, WON or LOST."""
    choices: list[int]
    steps: list[int]
    root: int = 2

    @property
    def can_win(self) -> bool:
        return any(WON in successors for successors in self.after[self.root :])


def unfolding(what_ifs: WhatIfs, viable: Callable[[Rollout], bool]) -> Work[Unfolding | None]:
    """Breadth first, merging equal situations. None if there are too many."""
    goal, simulator = what_ifs.goal, what_ifs.simulator
    if isinstance(goal, Satisfies) or not simulator.is_discrete or what_ifs.world.setback:
        return None
    layer, actions = [(yield from what_ifs.branch_at(0))], range(len(simulator.choices.names))
    # Where branches do not merge they rarely fit, and get less work than the search has had.
    most_unmerged = min(max(what_ifs.steps_simulated // 2, MIN_TREE_STEPS), MAX_TREE_STEPS)
    tree = Unfolding([[], []], [0, 0], [0, 0])
    while layer:
        first_child = len(tree.after) + len(layer)
        merging = first_child < MERGING * len(tree.after) * len(actions)
        most = MAX_MERGED_STEPS if merging or simulator.listed_policy else most_unmerged
        if first_child * len(actions) > most:
            return None
        children: list[Branch] = []
        numbers: dict[Hashable, int] = {}
        simulator.decide(layer)
        for parent in layer:
            successors = []
            for action in actions:
                child = parent.fork()
                child.step(action)
                if (node := _decided(what_ifs, child) if parent.allows(action) else LOST) is None:
                    total = isinstance(goal, Returns) and round(child.rollout.total, 9)
                    key = len(numbers) if (own := child.key) is None else (own, total)
                    if key not in numbers:
                        numbers[key] = (
                            first_child + len(children) if viable(child.rollout) else LOST
                        )
                        children += [child] * (numbers[key] != LOST)
                    node = numbers[key]
                successors.append(node)
                if what_ifs.pace.due():
                    yield
            played = parent.decision.action
            assert isinstance(played, int)
            tree.after.append(successors)
            tree.choices.append(played)
            tree.steps.append(parent.rollout.steps)
        layer = children
    return tree


def _decided(what_ifs: WhatIfs, branch: Branch) -> int | None:
    goal, rollout = what_ifs.goal, branch.rollout
    if rollout.ending:
        met = met_at_end(goal, what_ifs.endings, rollout.ending, rollout.total, rollout.steps)
    elif isinstance(goal, PlaysAt | Lasts) and rollout.steps == goal.step:
        met = isinstance(goal, Lasts) or what_ifs.plays_target(branch)
    else:
        return None
    return WON if met else LOST


def pairs_in(
    branches: Unfolding, what_ifs: WhatIfs, trials: Trials, longest: int
) -> Work[list[Holds]]:
    """The smallest pairs that are rescues, and some of the others to compare for sureness."""
    seconds = yield from _smallest_single_changes(branches, what_ifs, longest)
    pairs: list[Holds] = []
    node = branches.root
    for step, played in enumerate(what_ifs.episode.actions[: trials.starts]):
        for action in range(len(branches.after[node])):
            held = node
            for length in range(1, longest + 1):
                if (held := branches.after[held][action]) in (WON, LOST):
                    break
                if (second := seconds[held]) is not None:
                    pairs.append((Hold(step, action, length), second))
        assert isinstance(played, int)
        if (node := branches.after[node][played]) in (WON, LOST):
            break
        if what_ifs.pace.due():
            yield
    third = COMPARED_PAIRS // 3
    by_size = sorted(pairs, key=lambda pair: (trials.size(pair), -pair[0].step))
    by_start = sorted(pairs, key=lambda pair: (pair[0].step, trials.size(pair)))
    spread = by_size[:: len(pairs) // third + 1]
    return [*by_size[:third], *by_start[:third], *spread, *by_start[-1:]]


def _smallest_single_changes(
    branches: Unfolding, what_ifs: WhatIfs, longest: int
) -> Work[list[Hold | None]]:
    """For each node, the least hold that wins, at that node or later in the agent's own play."""
    count = len(branches.after)
    agent_wins = [node == WON for node in range(count)]
    best: list[Hold | None] = [None] * count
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
            later = Hold(branches.steps[node], lengths[node].index(least), least)
        best[node] = later
        if what_ifs.pace.due():
            yield
    return best


def sampling_pairs(what_ifs: WhatIfs, trials: Trials, settings: Settings) -> Work[None]:
    """All pairs of single steps if they are few, and then pairs at random.

    The first change is more often one with a high return, and the second more often a late one.
    """
    rng, actions = np.random.default_rng(settings.seed), trials.choices
    firsts = [
        (holds[0], min(fate.steps, trials.horizon), fate.total)
        for holds, fate in trials.fates.items()
        if fate is not None and holds[0].end < min(fate.steps, trials.horizon)
    ]
    single_steps = [(first, end) for first, end, _ in firsts if first.steps == 1]
    if sum(end - first.end for first, end in single_steps) * len(actions) <= SAMPLED_PAIRS:
        yield from trials.trying(
            (first, Hold(step, action))
            for first, end in single_steps
            for step in range(first.end, end)
            for action in actions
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
            length = min(int((settings.max_actions + 1) ** reach), trials.horizon - step)
            pairs.append((first, Hold(step, actions[rng.integers(len(actions))], length)))
        yield from trials.trying(pairs)
    if trials.rescues and not trials.least_single:
        yield from _shrinking(trials)


def _shrinking(trials: Trials) -> Work[None]:
    """Take steps off either end of either change, while the pair is still a rescue."""
    shrunk = None
    while shrunk != (pair := min(trials.rescues, key=trials.smallness)) and len(pair) == 2:
        shrunk, (first, second) = pair, pair
        yield from trials.trying(
            [(shorter, second) for shorter in _shorter(first)]
            + [(first, shorter) for shorter in _shorter(second)]
        )


def _shorter(change: Hold) -> list[Hold]:
    cuts = sorted({1, change.steps // 2} - {0, change.steps})
    return [change._replace(steps=change.steps - cut) for cut in cuts]
